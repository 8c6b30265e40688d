#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "base/units.hpp"
#include "live/device/thread.hpp"
#include "live/rewrite/register_allocator.hpp"

namespace warpstack::live {

/// Writes one probe: a fast path, and a call if that finds work.
///
/// The thread's `ThreadState` lies at the top of its stack, with the kernel's own frames moved down. The rest lies
/// just below R1, and so lasts only while R1 stays as it is.
class ProbeBuilder {
 public:
  static constexpr std::int32_t state_bytes = round_up<std::int32_t>(sizeof(ThreadState), 16);
  // Offsets from R1.
  static constexpr std::int32_t accesses = -8 * Access::slots;
  static constexpr std::int32_t copy = accesses - round_up<std::int32_t>(sizeof(Copy), 8);
  static constexpr std::int32_t saved_registers = copy - 88;
  static constexpr std::int32_t saved_for_call = saved_registers - 8;
  static constexpr std::int32_t bytes_below = round_up(-saved_for_call, 16);

  // Stalls that are enough if the next instruction does not use the result, or only as an operand of arithmetic.
  static constexpr std::uint8_t unrelated = 2;
  static constexpr std::uint8_t for_arithmetic = 6;
  /// After a product of 64 bits, and after a comparison whose result is a guard or is voted on.
  static constexpr std::uint8_t for_wide = 8;
  static constexpr std::uint8_t for_guard = 13;

  /// The probe may use `word`, `test` and two registers from `spare` on, and `load_state` so many words at once. It may
  /// read what `instruction` does, once it has waited for that. `counters` are those that guard registers.
  ProbeBuilder(const isa::Generation& generation, RegisterAllocator& allocator, const isa::Instruction& instruction,
               std::uint8_t counters, int words_of_state);

  /// The register that has the program's value of one. If that is borrowed, the value is fetched into `otherwise`.
  isa::Register original_value(isa::Register wanted, isa::Register otherwise);
  /// The registers that have so many words of the `ThreadState`, from an offset on.
  std::vector<isa::Register> load_state(std::size_t offset, int words);
  /// The call may change that word.
  void expect_change(std::size_t offset) { changing_.insert(offset); }

  // Several probes at one instruction can hand `test` on. The first keeps the program's value at an offset from R1,
  // each leaves its own value there, and the last gives the program's back.
  [[nodiscard]] bool borrows_test() const { return borrowed_predicates_ != 0; }
  void take_test(std::int32_t place);
  void leave_test() { borrowed_predicates_ = 0; }
  void give_back_test(std::int32_t place);

  /// The rest of the probe runs only if `fact` is true in some lane, or `flag` is not 0.
  void continue_if_any(isa::Predicate fact);
  void continue_if_any(isa::Register flag);
  /// `operands` is an offset from R1, and `function` a position among the kernel's functions. The function is told
  /// that it was entered `lead` earlier.
  void call(std::size_t function, Address world, std::int32_t operands, Nanoseconds lead);
  std::vector<isa::Word> finish();

  isa::Assembler code;
  /// What a call passes to its function.
  const isa::Register word;
  /// It is aligned for a pair.
  const isa::Register spare;
  const isa::Predicate test;

 private:
  static std::int32_t place_of(int index) { return saved_registers + 4 * index; }
  static std::int32_t in_state(std::size_t offset) { return static_cast<std::int32_t>(offset) - state_bytes; }
  [[nodiscard]] bool is_borrowed(int index) const { return index >= predicates_.index && index < borrowed_end_; }
  void load_stack_top(isa::Register to) { code.load_constant(to, code.generation().constants.stack_top); }
  enum class Direction : std::uint8_t { save, restore };
  /// Moves the registers that the probe borrows for its fast path, or the others that a function uses.
  void transfer(Direction direction, bool borrowed);
  void restore_predicates();

  RegisterAllocator& allocator_;
  std::uint8_t counters_;
  isa::Register predicates_;
  /// Bit n stands for Pn.
  std::uint8_t borrowed_predicates_ = 0;
  int borrowed_end_ = 0;
  bool has_stack_top_ = false;
  std::set<std::size_t> changing_;
  std::optional<std::size_t> skip_;
};

}  // namespace warpstack::live
