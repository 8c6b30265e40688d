#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "base/units.hpp"
#include "trace/values.hpp"

namespace warpstack::trace {

/// The fields of a `CUtensorMap` that decide which bytes a copy touches. Dimension 0 is the innermost.
struct TensorMap {
  static constexpr int most_dimensions = 5;
  using Sides = std::array<std::int64_t, most_dimensions>;

  explicit TensorMap(std::span<const std::uint8_t, 128> bytes);

  /// The corners and filter offsets of im2col share 16 bits among the dimensions between the channels and the batch.
  [[nodiscard]] int bits_per_offset() const { return 16 / std::max(rank - 2, 1); }

  /// Visits the rows of global memory that a copy touches, in order. Elements outside the tensor are left out.
  void for_each_row(const TensorCopy& copy, const RangeVisitor& visit) const;
  /// Visits the coordinates at which each row of a copy starts, in order, whether or not they lie inside the tensor.
  void for_each_row_start(const TensorCopy& copy, const std::function<void(const Sides&)>& visit) const;

  /// What a copy reports to its mbarrier.
  [[nodiscard]] std::int64_t bytes_of(const TensorCopy& copy) const {
    return copy.has_four_rows != 0 ? 4 * tile_bytes : tile_bytes;
  }

  Address base = 0;
  int rank = 1;
  bool im2col = false;
  bool interleaved = false;
  /// In an interleaved layout, an element is a pixel's group of channels, of 16 or 32 bytes.
  std::int64_t element_bytes = 1;
  /// Numbers of 4 or 6 bits count in elements of several: two to a byte, or 16 that are padded to 16 bytes in shared
  /// memory.
  std::int64_t numbers_per_element = 1;
  /// In elements. The box is what one copy covers, and it takes every `steps[d]`-th element of that.
  Sides sizes{};
  Sides box{};
  Sides steps{};
  /// Of im2col: how far the pixels that a copy goes through start before the tensor's, and end after them.
  Sides lower_corner{};
  Sides upper_corner{};
  /// In bytes.
  Sides strides{};
  /// What one box holds, with fill and without padding.
  std::int64_t tile_bytes = 0;
};

}  // namespace warpstack::trace
