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
    for (const std::uint16_t slot : operation.reads) lanes |= slots_[slot];
    return lanes;
  }

  /// Of the lanes in `written`, those in `missing` are now missing and the others are not.
  void set(Result result, int row_count, LaneMask written, LaneMask missing) {
    for (LaneMask& slot : std::span(slots_).subspan(slot_of_row(result.row), row_count)) update(slot, written, missing);
  }
  void set_results(const Operation& operation, LaneMask written, LaneMask missing) {
    for (const std::uint16_t slot : operation.writes) update(slots_[slot], written, missing);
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
    if (!is_empty()) std::fill(&known_[first_], known_.data() + end_, 0);
    first_ = SIZE_MAX;
    end_ = 0;
  }
  /// This is the usual state of a kernel whose tensors all have only shapes.
  [[nodiscard]] bool is_empty() const { return end_ == 0; }

  [[nodiscard]] bool all(const std::byte* place, std::size_t bytes) const {
    const std::size_t at = place - memory_.data();
    return at >= first_ && at + bytes <= end_ && std::memchr(&known_[at], 0, bytes) == nullptr;
  }
  void mark(const std::byte* place, std::size_t bytes, bool known) {
    const std::size_t at = place - memory_.data();
    if (!known && (at >= end_ || at + bytes <= first_)) return;
    if (known) {
      known_.resize(memory_.size());
      first_ = std::min(first_, at);
      end_ = std::max(end_, at + bytes);
    }
    std::fill_n(&known_[at], bytes, known ? 1 : 0);
  }

 private:
  std::span<const std::byte> memory_;
  std::vector<std::uint8_t> known_;
  /// No byte outside this range is known.
  std::size_t first_ = SIZE_MAX;
  std::size_t end_ = 0;
};

}  // namespace warpstack::executor
