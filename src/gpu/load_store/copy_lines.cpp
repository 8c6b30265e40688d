#include "gpu/load_store/copy_lines.hpp"

#include <algorithm>

namespace warpstack::gpu {
namespace {

SectorMask sectors_between(std::int64_t first, std::int64_t end) {
  return first < end ? static_cast<SectorMask>((1U << end) - (1U << first)) : 0;
}

}  // namespace

void append_range(Address first, std::int64_t bytes, Fifo<LineAccess>& lines) {
  for (LineAddress line = line_of(first); bytes > 0; line = line + 1) {
    const auto begin = static_cast<std::int64_t>(first % line_bytes);
    const std::int64_t end = std::min<std::int64_t>(begin + bytes, line_bytes);
    const SectorMask touched = sectors_between(begin / sector_bytes, divide_up<std::int64_t>(end, sector_bytes));
    const SectorMask whole = sectors_between(divide_up<std::int64_t>(begin, sector_bytes), end / sector_bytes);
    lines.push({line, touched, without(touched, whole), static_cast<std::uint8_t>(count_of(touched))});
    bytes -= end - begin;
    first = 0;
  }
}

std::int64_t append_tile(const trace::TensorMap& map, const trace::TensorCopy& copy, Fifo<LineAccess>& lines) {
  std::int64_t rows_outside = map.bytes_of(copy) / (map.box[0] * map.element_bytes);
  map.for_each_row(copy, [&](Address first, std::int64_t bytes) {
    append_range(first, bytes, lines);
    --rows_outside;
  });
  return std::max<std::int64_t>(rows_outside, 0);
}

}  // namespace warpstack::gpu
