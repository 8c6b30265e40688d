#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

#include "executor/operation.hpp"

/// A tensor may have only a shape. What is loaded from it is missing, and so is all that is computed from that.
namespace warpstack::executor {

/// For each of a warp's predicates and rows, the lanes in which its value is missing.
class MissingValues {
 public:
  static constexpr std::uint16_t slot_of_row(std::uint32_t row) {
    return static_cast<std::uint16_t>(predicates::count + row);
  }

  explicit MissingValues(std::size_t row_count) : slots_(slot_of_row(static_cast<std::uint32_t>(row_count))) {}

  void clear() { std::ranges::fill(slots_, 0); }

  [[nodiscard]] LaneMask in(Predicate predicate) const { return slots_[predicate.index]; }
  [[nodiscard]] LaneMask in(Source source, int row_count = 1) const {
    LaneMask lanes = 0;
    for (int n = 0; !source.is_literal && n < row_count; ++n) lanes |= slots_[slot_of_row(source.row) + n];
    return lanes;
  }
  [[nodiscard]] LaneMask in_sources(const Operation& operation) const {
    LaneMask lanes = 0;
    operation.reads.for_each([&](std::uint16_t slot) { lanes |= slots_[slot]; });
    return lanes;
  }

  /// Of the lanes in `written`, those in `missing` are now missing and the others are not.
  void set(Result result, int row_count, LaneMask written, LaneMask missing) {
    for (LaneMask& slot : std::span(slots_).subspan(slot_of_row(result.row), row_count)) update(slot, written, missing);
  }
  void set_results(const Operation& operation, LaneMask written, LaneMask missing) {
    if (written == all_lanes) return operation.writes.for_each([&](std::uint16_t slot) { slots_[slot] = missing; });
    operation.writes.for_each([&](std::uint16_t slot) { update(slots_[slot], written, missing); });
  }

 private:
  static void update(LaneMask& slot, LaneMask written, LaneMask missing) {
    slot = (slot & ~written) | (missing & written);
  }

  std::vector<LaneMask> slots_;
};

/// Which bytes of a cluster's shared and local memory hold values. At first none do.
class KnownBytes {
 public:
  explicit KnownBytes(std::span<const std::byte> memory) : memory_(memory) {}

  void clear() {
    if (!is_empty()) std::fill(&bits_[first_ / 64], &bits_[(end_ - 1) / 64] + 1, 0);
    first_ = SIZE_MAX;
    end_ = 0;
  }
  /// This is the usual state of a kernel whose tensors all have only shapes.
  [[nodiscard]] bool is_empty() const { return end_ == 0; }
  /// The lanes whose bytes lie where some may be known.
  [[nodiscard]] LaneMask candidates(const std::byte* origin, const Row& offsets, int bytes) const {
    if (is_empty()) return 0;
    const Row starts = offsets + static_cast<std::uint32_t>(origin - memory_.data());
    return where_less(starts, static_cast<std::uint32_t>(end_)) &
           where_less(Row(static_cast<std::uint32_t>(first_)), starts + bytes);
  }
  [[nodiscard]] bool all(const std::byte* place, std::size_t bytes) const {
    const std::size_t at = place - memory_.data();
    bool known = at >= first_ && at + bytes <= end_;
    if (known)
      for_each_word(at, bytes, [&](std::size_t word, std::uint64_t mask) { known &= (bits_[word] & mask) == mask; });
    return known;
  }
  void mark(const std::byte* place, std::size_t bytes, bool known) {
    const std::size_t at = place - memory_.data();
    if (bytes == 0 || (!known && (at >= end_ || at + bytes <= first_))) return;
    if (known) {
      if (bits_.empty()) bits_.resize(memory_.size() / 64 + 1);
      first_ = std::min(first_, at);
      end_ = std::max(end_, at + bytes);
    }
    for_each_word(at, bytes, [&](std::size_t word, std::uint64_t mask) {
      bits_[word] = known ? bits_[word] | mask : bits_[word] & ~mask;
    });
  }

 private:
  static void for_each_word(std::size_t at, std::size_t bytes, const auto& visit) {
    for (const std::size_t end = at + bytes; at < end; at = (at | 63) + 1) {
      visit(at / 64, UINT64_MAX >> (64 - std::min<std::size_t>(end - at, 64)) << at % 64);
    }
  }

  std::span<const std::byte> memory_;
  /// One for each byte.
  std::vector<std::uint64_t> bits_;
  /// No byte outside this range is known.
  std::size_t first_ = SIZE_MAX;
  std::size_t end_ = 0;
};

}  // namespace warpstack::executor
