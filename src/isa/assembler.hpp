#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "isa/generation.hpp"

namespace warpstack::isa {

struct Register {
  std::uint16_t index = zero_register;

  constexpr Register operator+(int n) const { return {static_cast<std::uint16_t>(index + n)}; }
  bool operator==(const Register&) const = default;
};

struct Uniform {
  std::uint16_t index = 0;
};

struct Predicate {
  std::uint16_t index = true_predicate;
  bool negated = false;

  constexpr Predicate operator!() const { return {index, !negated}; }
  bool operator==(const Predicate&) const = default;
};

inline constexpr Register no_register;
inline constexpr Register stack_pointer{1};
inline constexpr Predicate always;

inline Predicate predicate_of(const std::optional<Operand>& operand) {
  return operand ? Predicate{operand->index, operand->negated} : always;
}

/// Writes the few instructions that probes are made of. Each finishes before the next starts, so callers need not
/// think about latencies. Results come first, as in assembly, and a 64-bit value is named by its lower register.
class Assembler {
 public:
  /// The dependence counter that all slow instructions use.
  static constexpr std::uint8_t counter = 5;
  static constexpr std::uint8_t all_counters = 0x3f;
  static constexpr std::uint8_t all_predicates = 0x7f;

  // The values are those of the machine code.
  enum class Size : std::uint8_t { bits32 = 4, bits64 = 5, bits128 = 6 };
  enum class Scope : std::uint8_t { cached = 0, gpu = 7, system = 10 };
  enum class Comparison : std::uint8_t { less = 1, equal = 2, not_equal = 5 };

  explicit Assembler(const Generation& generation) : generation_(&generation) {}

  [[nodiscard]] const Generation& generation() const { return *generation_; }
  [[nodiscard]] const std::vector<Word>& words() const { return words_; }
  /// The position of the next instruction.
  [[nodiscard]] std::size_t here() const { return words_.size(); }

  /// Guards the next instruction.
  Assembler& when(Predicate guard);
  /// Lets the next instruction start while earlier loads and stores are under way.
  Assembler& overlapped();
  /// Sets the cycles from the next instruction to the one after it, for a caller who knows that they are enough.
  Assembler& stalling(std::uint8_t cycles);
  /// Makes the next instruction wait for those counters too.
  Assembler& after(std::uint8_t counters);
  /// From now on, instructions wait only for the slow ones of this code, and not for the program's.
  void ignore_program() { ignores_program_ = true; }
  /// Adds an instruction from elsewhere, with its own guard and control bits.
  void copy(Word word) { words_.push_back(word); }
  /// Waits until every earlier instruction has finished, provided that the slow ones use one of `counters`.
  void drain(std::uint8_t counters = all_counters);
  void nop();
  /// `target` is a position, negative for one before this code.
  void branch(std::ptrdiff_t target);
  /// Makes the branch at position `from` go to the next instruction.
  void land(std::size_t from);
  /// Calls a function that returns through the pair `link`. Its distance is left to whoever places the code: the call
  /// reaches position `target` if it stands at position 0.
  void call(Register link, std::size_t target);
  /// Gives the address that the instruction after the next has.
  void own_address(Register to);
  /// Waits for the lanes whose bits are set, and goes on together with them.
  void sync_lanes(Register mask);
  /// Waits for all threads of the CTA, at its barrier 0.
  void sync_cta();

  void move(Register to, Register from);
  void move(Register to, std::uint32_t value);
  void move_address(Register to, std::uint64_t address);
  void move_uniform(Register to, std::uint16_t uniform_register);
  void move_uniform(Predicate to, std::uint16_t uniform_predicate);
  /// Bit n stands for Pn.
  void save_predicates(Register to);
  void restore_predicates(Register from, std::uint8_t which = all_predicates);
  void read_special(Register to, std::uint16_t special_register);
  /// Nanoseconds, in 64 bits, on a clock that all SMs share. It ends with a `drain`.
  void read_timer(Register to, std::uint8_t counters = all_counters);
  void load_constant(Register to, std::uint32_t offset);

  void add(Register to, Register a, std::int32_t b);
  void multiply_add(Register to, Register a, Register b, Register addend);
  void multiply_add(Register to, Register a, std::int32_t b, Register addend);
  void multiply_add(Register to, Register a, Uniform b, Register addend);
  /// The addend and the result have 64 bits.
  void multiply_add_wide(Register to, Register a, std::uint32_t b, Register addend);
  void multiply_add_signed_wide(Register to, Register a, std::int32_t b, Register addend);
  void bit_and(Register to, Register a, std::uint32_t b);
  void bit_or(Register to, Register a, std::uint32_t b);
  void highest_bit(Register to, Register a);
  /// Signed. The result is false where `also` is.
  void compare(Predicate to, Register a, Comparison comparison, Register b, Predicate also = always);
  void compare(Predicate to, Register a, Comparison comparison, std::int32_t b, Predicate also = always);
  void compare(Predicate to, Register a, Comparison comparison, Uniform b, Predicate also = always);
  void is_below(Predicate to, Register a, Register b, Predicate also = always);

  // These involve the lanes that are active, and wait for no others.
  void ballot(Register to, Predicate source);
  void any(Predicate to, Predicate source);
  void shuffle(Register to, Register value, Register lane);

  void load_local(Size size, Register to, Register address, std::int32_t offset);
  void store_local(Size size, Register address, std::int32_t offset, Register value);
  // These three are for generations before Blackwell.
  void load_local(Size size, Register to, Uniform address, std::int32_t offset);
  void store_local(Size size, Uniform address, std::int32_t offset, Register value);
  void load_constant(Uniform to, std::uint32_t offset);
  void load_shared(Size size, Register to, Register address, std::int32_t offset);
  void store_shared(Size size, Register address, std::int32_t offset, Register value);
  void load_global(Size size, Scope scope, Register to, Register address, std::int32_t offset);
  /// Brings an address into the caches, and does not wait for it.
  void touch(Register address, std::int32_t offset = 0);
  /// Into L2 only. The address may be any.
  void prefetch(Register address, std::int32_t offset);
  void store_global(Size size, Scope scope, Register address, std::int32_t offset, Register value);
  /// 64 bits, atomic across the GPU.
  void fetch_add(Register to, Register address, Register value);

 private:
  /// What the next instruction has to wait for.
  enum class Latency : std::uint8_t { arithmetic, longest_fixed, until_written, until_read };
  using enum Latency;

  /// What goes into the fields of a template. The others keep the template's bits.
  struct Operands {
    std::optional<Register> result, a, b, c;
    /// Signed or not.
    std::optional<std::int64_t> immediate;
    std::optional<Predicate> predicate_result, predicate_source;
    std::optional<Size> size;
    std::optional<std::int32_t> offset;
    std::optional<Scope> scope;
    std::optional<Comparison> comparison;
  };

  void emit(Word word, Latency latency, const Operands& operands);
  /// Sets a rarer field of the last instruction.
  void amend(BitField field, std::uint64_t value) { words_.back() = words_.back().with(field, value); }
  void logic(Register to, Register a, std::uint32_t b, std::uint8_t truth_table);

  const Generation* generation_;
  const Generation::Templates* form_ = &generation_->templates;
  const Generation::OperandFields* field_ = &generation_->operand;
  std::vector<Word> words_;
  Predicate guard_;
  bool overlaps_ = false;
  std::uint8_t stall_ = 0;
  std::uint8_t also_awaited_ = 0;
  bool ignores_program_ = false;
  bool has_slow_under_way_ = false;
};

}  // namespace warpstack::isa
