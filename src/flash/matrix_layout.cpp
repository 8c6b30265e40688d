#include "flash/matrix_layout.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace warpstack::flash {
namespace {

/// One line of each of these rows holds a square of 16-bit numbers, which takes as many lines when it is transposed.
constexpr std::uint64_t rows_of_square = 64;

}  // namespace

MatrixLayout::MatrixLayout(Order order, std::uint64_t row, std::uint64_t page) {
  if (order == Order::row_major || row == 0) return;
  order_ = order;
  row_ = row;
  tile_rows_ = order == Order::tiled ? page : rows_of_square;
}

std::uint64_t MatrixLayout::place_of(std::uint64_t line, std::uint64_t size) const {
  if (!moves_lines()) return line;
  const std::uint64_t bands = size / band();
  const std::uint64_t own_band = line / band();
  if (own_band >= bands) return line;
  const std::uint64_t in_band = line % row_ * tile_rows_ + line / row_ % tile_rows_;
  return order_ == Order::tiled ? own_band * band() + in_band : in_band * bands + own_band;
}

std::pair<std::uint64_t, std::uint64_t> MatrixLayout::extent_of(std::uint64_t first, std::uint64_t end,
                                                                std::uint64_t size) const {
  if (order_ == Order::column_major) return {0, size};
  return {first - first % band(), std::min(round_up(end, band()), size)};
}

}  // namespace warpstack::flash
