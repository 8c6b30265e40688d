#pragma once

#include <array>
#include <cstring>
#include <vector>

#include "executor/operation.hpp"

namespace warpstack::executor {

/// A warp's registers and predicates.
class Registers {
 public:
  /// `literals` must outlast it.
  Registers(std::size_t row_count, std::size_t uniform_rows, const Row* literals)
      : rows_(row_count), uniform_rows_(uniform_rows), literals_(literals) {}

  /// Zeros make a program that reads what it never wrote do the same every time.
  void clear() {
    std::fill(&rows_[rows::convergence], &rows_[rows::uniform] + uniform_rows_, Row(0));
    std::fill(rows_.begin() + rows::general, rows_.end(), Row(0));
    predicates_ = {};
    predicates_[isa::true_predicate] = predicates_[predicates::uniform + isa::true_predicate] = all_lanes;
  }

  /// Without its modifiers.
  [[nodiscard]] HWY_INLINE const Row& row(Source source, int n = 0) const {
    return (source.is_literal ? literals_ : rows_.data())[source.row + n];
  }
  [[nodiscard]] HWY_INLINE Row& row(Result result) { return rows_[result.row]; }

  /// A type of 64 bits takes two rows.
  template <class Value = std::uint32_t>
  [[nodiscard]] HWY_INLINE Lanes<Value> read(Source source) const {
    if constexpr (std::is_same_v<Value, float>) {
      return ((row(source) & source.keep) ^ source.flip).as<float>();
    } else if constexpr (std::is_same_v<Value, double>) {
      return join_words(row(source), (row(source, 1) & source.keep) ^ source.flip).template as<double>();
    } else if constexpr (sizeof(Value) == 8) {
      return (join_words(row(source) ^ source.flip, row(source, 1) ^ source.flip) + source.increment)
          .template as<Value>();
    } else {
      return (((row(source) & source.keep) ^ source.flip) + source.increment).template as<Value>();
    }
  }
  [[nodiscard]] LaneMask read(Predicate predicate) const { return predicates_[predicate.index] ^ predicate.flip; }
  /// What one lane holds.
  [[nodiscard]] std::uint32_t word(Source source, int lane = 0) const { return row(source)[lane]; }
  [[nodiscard]] std::uint64_t pair(Source source, int lane = 0) const {
    return std::uint64_t{row(source, 1)[lane]} << 32 | row(source)[lane];
  }

  template <class Value>
  HWY_INLINE void write(Result result, LaneMask mask, const Lanes<Value>& values) {
    if constexpr (sizeof(Value) == 8) {
      const auto bits = values.template as<std::uint64_t>();
      write(result, mask, per_lane([](std::uint64_t x) { return static_cast<std::uint32_t>(x); }, bits));
      write(result.plus_rows(1), mask,
            per_lane([](std::uint64_t x) { return static_cast<std::uint32_t>(x >> 32); }, bits));
    } else if (Row& target = row(result); mask == all_lanes) {
      target = values.template as<std::uint32_t>();
    } else {
      target = select(mask, values.template as<std::uint32_t>(), target);
    }
  }
  void write(PredicateResult result, LaneMask mask, LaneMask values) {
    predicates_[result.index] = (predicates_[result.index] & ~mask) | (values & mask);
  }

 private:
  std::vector<Row> rows_;
  std::size_t uniform_rows_;
  const Row* literals_;
  std::array<LaneMask, predicates::count> predicates_{};
};

}  // namespace warpstack::executor
