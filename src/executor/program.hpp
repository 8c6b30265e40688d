#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "executor/module.hpp"
#include "executor/operation.hpp"
#include "isa/kernel_code.hpp"

namespace warpstack::executor {

/// The rows that hold a kernel's immediates, and the constants whose places are known before it runs.
class Literals {
 public:
  struct Constant {
    std::uint32_t row = 0;
    int bank = 0;
    std::uint32_t offset = 0;
  };

  /// Each returns the first of two rows. The second has the upper half.
  std::uint32_t add_immediate(std::uint64_t value);
  std::uint32_t add_constant(int bank, std::uint32_t offset);

  /// One for each row. Those of constants are for a launch to fill in.
  [[nodiscard]] const std::vector<std::uint32_t>& values() const { return values_; }
  [[nodiscard]] const std::vector<Constant>& constants() const { return constants_; }

 private:
  std::vector<std::uint32_t> values_ = std::vector<std::uint32_t>(rows::widest_zero);
  std::vector<Constant> constants_;
  std::map<std::pair<int, std::uint64_t>, std::uint32_t> known_;
};

/// A kernel and the functions that it may call, ready to run.
struct Program {
  struct Section {
    Address address = 0;
    std::uint32_t first = 0;
    std::uint32_t end = 0;
  };

  /// An instruction that the executor does not know becomes one that stops the kernel if it is reached.
  Program(const Module& module, isa::KernelCode kernel);

  /// The position of the instruction at an address, if there is one.
  [[nodiscard]] std::optional<std::uint32_t> position_at(Address address) const;

  const isa::Generation* generation = nullptr;
  /// As the trace holds it.
  trace::Code code;
  /// By position, and one more for running off the end.
  std::vector<Operation> operations;
  std::vector<Section> sections;
  Literals literals;
  std::size_t row_count = rows::general;
  std::size_t uniform_rows = 0;
  /// Its CTAs may see each other's work, so the order in which they run can matter.
  bool communicates = false;
  /// Functions that it calls take stack beyond what the cubin says.
  bool grows_stack = false;
  bool uses_heap = false;
  bool uses_tensor_memory = false;
  bool cancels_clusters = false;
};

}  // namespace warpstack::executor
