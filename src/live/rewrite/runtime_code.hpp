#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "isa/decoded.hpp"
#include "isa/disassembler.hpp"
#include "live/device/world.hpp"

namespace warpstack::live {

/// The functions of device/runtime.cu.
enum class Routine : std::uint8_t { accesses, group, load, blocking_copy, barrier, paged_access, paged_copy };
inline constexpr std::array<std::string_view, 7> routine_names{"accesses", "group",        "load",      "blocking_copy",
                                                               "barrier",  "paged_access", "paged_copy"};

/// The machine code of those functions, changed so that it can run in the middle of any kernel.
///
/// Uniform registers and convergence barriers cannot be saved, since lanes that took another path go on using them. So
/// the code loses its uniform registers, and its barriers are numbered from the top. Nor may it yield to those lanes;
/// see `platform::nap`.
class RuntimeCode {
 public:
  /// R0 to R21, which probes can borrow in any kernel.
  static constexpr std::uint16_t few_registers = isa::guaranteed_registers;
  /// What each build of the code takes. With more registers, it keeps less on the stack.
  static constexpr std::array<std::uint16_t, 3> builds{few_registers, 62, 94};
  /// The pair through which a function returns.
  static constexpr std::uint16_t link = 14;
  /// The code saves all other barriers that it uses.
  static constexpr std::uint16_t first_clobbered_barrier = isa::convergence_barriers - 6;

  /// The registers that a function runs in: `base` is added to all but R0 and R1.
  struct Window {
    std::uint16_t base = 0;
    std::uint16_t registers = few_registers;
  };

  /// Throws Failure if this build lacks the code, or if its compiler has produced something that cannot be changed so.
  RuntimeCode(const isa::Disassembler& disassembler, bool asks_host);

  /// The cubin as the compiler wrote it.
  static std::string_view image(std::uint16_t registers = few_registers, bool asks_host = false);
  [[nodiscard]] std::vector<isa::Word> of(Routine routine, Window window, const Constants& constants) const;
  [[nodiscard]] std::uint32_t stack_bytes(Routine routine, Window window) const {
    return function(routine, window).stack_bytes;
  }

 private:
  struct Function {
    std::vector<isa::Word> words;
    /// For each word, the fields that name a register other than R0 and R1.
    std::vector<std::vector<isa::BitField>> register_fields;
    /// From the position of each move that stands for a word of `Constants`, to its offset there.
    std::map<std::size_t, std::uint32_t> constants;
    std::uint32_t stack_bytes = 0;
  };

  [[nodiscard]] Function adapted(std::span<const isa::Decoded> code) const;
  [[nodiscard]] const Function& function(Routine routine, Window window) const;

  /// The one that the code was compiled for.
  const isa::Generation* generation_ = nullptr;
  std::array<Function, builds.size() * routine_names.size()> functions_;
};

}  // namespace warpstack::live
