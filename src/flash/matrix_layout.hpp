#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace warpstack::flash {

/// The order in flash of a matrix that a program addresses row by row. It moves whole lines of the GPU's caches, and
/// all its numbers count those. Rows at the end that fill no whole tile stay where they are.
class MatrixLayout {
 public:
  enum class Order : std::uint8_t {
    row_major,
    /// A page holds a tile that is one line wide, and the tiles of the same rows follow each other.
    tiled,
    /// As the transpose of a matrix of 16-bit numbers would lie.
    column_major,
  };
  static constexpr std::array<std::string_view, 3> order_names{"row-major", "tiled", "column-major"};

  MatrixLayout() = default;
  /// A `row` of 0 stands for data that is no matrix.
  MatrixLayout(Order order, std::uint64_t row, std::uint64_t page);

  /// The rows of a tile, together.
  [[nodiscard]] std::uint64_t band() const { return row_ * tile_rows_; }
  [[nodiscard]] bool moves_lines() const { return order_ != Order::row_major; }
  /// Where a line of a matrix of `size` lines lies.
  [[nodiscard]] std::uint64_t place_of(std::uint64_t line, std::uint64_t size) const;
  /// A stretch that holds all lines from `first` to before `end`.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> extent_of(std::uint64_t first, std::uint64_t end,
                                                                  std::uint64_t size) const;

 private:
  Order order_ = Order::row_major;
  std::uint64_t row_ = 1;
  std::uint64_t tile_rows_ = 1;
};

}  // namespace warpstack::flash
