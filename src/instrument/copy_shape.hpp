#pragma once

#include <cstdint>
#include <vector>

#include "trace/kernel.hpp"

namespace warpstack::instrument {

using Copies = std::vector<trace::Copy>;

/// Where a copy reads or writes.
struct CopySide {
  /// 0 for an array.
  Address first = 0;
  std::uint64_t pitch = 0;
  /// The rows from one plane to the next.
  std::uint64_t height = 0;

  [[nodiscard]] std::uint64_t offset_of(std::uint64_t plane, std::uint64_t row = 0) const {
    return (plane * height + row) * pitch;
  }
};

struct CopyExtent {
  std::uint64_t row_bytes = 0;
  std::uint64_t rows = 1;
  std::uint64_t planes = 1;
};

/// A box as the trace's copies. Planes that have gaps between them become a copy each.
Copies rows_of(trace::Copy::Kind kind, CopySide to, CopySide from, CopyExtent extent);

}  // namespace warpstack::instrument
