#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "executor/device_memory.hpp"
#include "isa/cubin.hpp"
#include "trace/kernel.hpp"

namespace warpstack::executor {

class Module;
struct Program;

/// A kernel, as its cubin describes it to a launch.
struct Function {
  struct Parameter {
    std::uint32_t offset = 0;
    std::uint32_t bytes = 0;
  };

  const Module* module = nullptr;
  std::size_t symbol = 0;
  std::string name;
  std::vector<Parameter> parameters;
  /// Where they start in constant bank 0, and their size with padding.
  std::uint32_t parameter_base = 0;
  std::uint32_t parameter_bytes = 0;
  std::uint32_t registers = 0;
  std::uint32_t stack_bytes = 0;
  /// Without the part that the system reserves.
  std::uint32_t static_shared_bytes = 0;
  std::uint64_t most_threads = 1024;
  std::optional<trace::Dim3> required_block;
  std::optional<trace::Dim3> required_cluster;
  /// Where in shared memory a pair of CTAs meets to allocate tensor memory.
  std::optional<std::uint64_t> pair_mbarrier;
  /// Decoded at its first launch.
  std::shared_ptr<const Program> program;
};

/// A cubin whose variables and constants have their places in memory. Damage is an InputError.
class Module {
 public:
  /// What the driver supplies to kernels.
  static constexpr std::array<std::string_view, 4> system_functions{"vprintf", "malloc", "free", "__assertfail"};
  static constexpr Address address_of_system_function(std::size_t n) { return DeviceMemory::code_window + n; }

  /// `number` tells its functions' addresses from those of other modules.
  Module(isa::Cubin cubin, std::uint32_t number, DeviceMemory& memory);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  [[nodiscard]] const isa::Cubin& cubin() const { return cubin_; }
  /// Gives its variables and constants their first values.
  void initialise_data();

  /// Null if it has no such kernel or variable.
  Function* find_function(const std::string& name);
  [[nodiscard]] const isa::Symbol* find_variable(std::string_view name) const;

  [[nodiscard]] Address address_of(const isa::Symbol& symbol) const;
  [[nodiscard]] Address address_of_section(std::size_t section) const;
  /// The memory of a constant bank other than 0, or null.
  [[nodiscard]] const DeviceMemory::Allocation* constant_bank(int bank, const std::string& kernel) const;

 private:
  void relocate(std::size_t section);

  isa::Cubin cubin_;
  Address code_address_;
  DeviceMemory& memory_;
  std::map<std::size_t, DeviceMemory::Allocation> data_sections_;
  std::map<std::string, Function> functions_;
};

}  // namespace warpstack::executor
