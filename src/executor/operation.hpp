#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "executor/lanes.hpp"
#include "isa/generation.hpp"

/// An instruction as the executor keeps it: decoded once, into a function that knows where its operands are.
namespace warpstack::executor {

class Warp;

/// A warp keeps every kind of register as rows of 32 lanes, uniform ones too, so that an instruction need not know
/// which kind it has. These are where each kind starts.
namespace rows {
/// What is written to RZ goes here.
inline constexpr std::uint16_t discarded = 0;
inline constexpr std::uint16_t widest_zero = 8;
inline constexpr std::uint16_t convergence = widest_zero;
/// The two halves of `Rpc`, and what `BAR.RED` worked out.
inline constexpr std::uint16_t return_address = convergence + isa::convergence_barriers;
inline constexpr std::uint16_t barrier_result = return_address + 2;
inline constexpr std::uint16_t uniform = barrier_result + 1;
inline constexpr std::uint16_t general = uniform + isa::max_uniform_registers;
}  // namespace rows

/// The same for predicates, each of which is a mask of lanes.
namespace predicates {
inline constexpr std::uint8_t uniform = 8;
inline constexpr std::uint8_t discarded = 16;
inline constexpr std::uint8_t count = 17;
}  // namespace predicates

/// A value is read as `((bits & keep) ^ flip) + increment`, which covers every operand modifier.
struct Source {
  std::uint32_t row = 0;
  /// Its rows are the launch's literals: immediates, constants and RZ.
  bool is_literal = true;
  std::uint32_t keep = ~0U;
  std::uint32_t flip = 0;
  std::uint32_t increment = 0;

  [[nodiscard]] bool is_zero() const { return is_literal && row == 0; }
  [[nodiscard]] Source plus_rows(std::uint32_t count) const { return {row + count, is_literal, keep, flip, increment}; }
  [[nodiscard]] Source without_increment() const { return {row, is_literal, keep, flip}; }
};

struct Result {
  std::uint16_t row = rows::discarded;

  [[nodiscard]] Result plus_rows(int count) const { return {static_cast<std::uint16_t>(row + count)}; }
};

struct Predicate {
  std::uint8_t index = isa::true_predicate;
  LaneMask flip = 0;
};
inline constexpr Predicate always;
inline constexpr Predicate never_true{.flip = all_lanes};

struct PredicateResult {
  std::uint8_t index = predicates::discarded;

  [[nodiscard]] bool is_discarded() const { return index == predicates::discarded; }
};

/// What stands in brackets.
struct AddressOperand {
  Source reg;
  Source uniform;
  bool wide_reg = false;
  /// Otherwise the address has 32 bits.
  bool is_wide = false;
  int shift = 0;
  std::int64_t offset = 0;
};

/// Executes an instruction in some lanes, of which there is at least one.
using Action = std::function<void(Warp&, LaneMask)>;

/// What becomes of an instruction whose sources are missing, because they come from a tensor that has only a shape.
enum class DataFlow : std::uint8_t {
  lanewise,      ///< The same lanes of its results are missing
  across_lanes,  ///< All lanes of its results are
  decisive,      ///< They decide an address or a branch, so it cannot go on
};

/// Positions in `MissingValues`. The first few have fixed places, which are padded, so that most instructions need no
/// branch to visit them all.
template <std::size_t count, std::uint16_t padding>
class Slots {
 public:
  Slots() { first_.fill(padding); }

  void push_back(std::uint16_t slot) {
    if (size_ < count) first_[size_] = slot;
    if (size_++ >= count) others_.push_back(slot);
  }
  HWY_INLINE void for_each(const auto& visit) const {
    for (const std::uint16_t slot : first_) visit(slot);
    if (size_ > count) std::ranges::for_each(others_, visit);
  }

 private:
  std::array<std::uint16_t, count> first_;
  std::uint16_t size_ = 0;
  std::vector<std::uint16_t> others_;
};

struct Operation {
  /// Bits of `marks`.
  static constexpr std::uint8_t outside_polling_loop = 1;
  static constexpr std::uint8_t has_effect = 2;

  Action action;
  Predicate guard;
  /// All ones if it runs on the uniform datapath, so that all lanes of its results stay alike.
  LaneMask uniform_lanes = 0;
  std::uint8_t marks = 0;
  bool has_addresses = false;
  bool has_values = false;
  /// It may be part of a wait, so the recorder must see it.
  bool may_synchronise = false;
  bool starts_polling_loop = false;
  bool reads_flag = false;
  bool writes_flag = false;

  DataFlow flow = DataFlow::lanewise;
  bool writes_uniform = false;
  /// The data that an instruction moves to or from memory are its own concern.
  Slots<5, isa::true_predicate> reads;
  Slots<2, predicates::discarded> writes;
};

}  // namespace warpstack::executor
