#include "instrument/copy_shape.hpp"

namespace warpstack::instrument {

Copies rows_of(trace::Copy::Kind kind, CopySide to, CopySide from, CopyExtent extent) {
  if (extent.row_bytes * extent.rows == 0) return {};
  const auto has_no_gaps = [&](const CopySide& side) { return side.first == 0 || side.height == extent.rows; };
  if (has_no_gaps(to) && has_no_gaps(from)) extent = {extent.row_bytes, extent.rows * extent.planes};
  Copies copies;
  for (std::uint64_t plane = 0; plane < extent.planes && extent.rows > 0; ++plane) {
    const auto start = [&](const CopySide& side) { return side.first + side.offset_of(plane); };
    trace::Copy& copy = copies.emplace_back(trace::Copy{kind, start(to), start(from), extent.row_bytes * extent.rows});
    const auto is_dense = [&](const CopySide& side) { return side.first == 0 || side.pitch == extent.row_bytes; };
    if (extent.rows == 1 || (is_dense(to) && is_dense(from))) continue;
    copy.rows = extent.rows;
    copy.destination_pitch = to.pitch;
    copy.source_pitch = from.pitch;
  }
  return copies;
}

}  // namespace warpstack::instrument
