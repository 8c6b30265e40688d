#pragma once

#include "live/device/rows.hpp"

/// From the operands of a TMA instruction to its rows.
namespace warpstack::live {

/// The fields of a `CUtensorMap` that decide which bytes a tile covers. Dimension 0 is the innermost.
class MapView {
 public:
  /// Reads all of them at once, and past the SM's cache if the map may have changed since the kernel started.
  WARPSTACK_PROBE void load(std::uint64_t address, bool may_have_changed) {
    const Cell* const map = platform::global(reinterpret_cast<const Cell*>(address));
    WARPSTACK_UNROLLED
    for (int n = 0; n < cells; ++n) cells_[n] = may_have_changed ? platform::load(map[n]) : platform::peek(map[n]);
  }

  [[nodiscard]] WARPSTACK_PROBE std::uint64_t base() const { return cells_[0]; }
  [[nodiscard]] WARPSTACK_PROBE std::uint64_t stride(std::uint32_t dimension) const {
    constexpr std::uint64_t bytes_of_types = 0x1111'1284'4288'4421;
    return dimension == 0 ? bytes_of_types >> 4 * (word(2) >> 7 & 15) & 15 : std::uint64_t{word(2 + dimension)} * 16;
  }
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t last(std::uint32_t dimension) const { return word(8 + dimension); }
  [[nodiscard]] WARPSTACK_PROBE int box(std::uint32_t dimension) const {
    const std::uint32_t byte = 55 + dimension;
    return static_cast<int>(word(byte / 4) >> byte % 4 * 8 & 0xff) + 1;
  }
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t step(std::uint32_t dimension) const {
    return dimension == 0 ? 1 : (word(13) >> 3 * dimension & 7) + 1;
  }
  /// Whether tiles are one element thick beyond two dimensions, and skip no elements.
  [[nodiscard]] WARPSTACK_PROBE bool has_flat_tiles() const { return (word(14) >> 8 | (word(13) & 0x7ff8)) == 0; }
  /// Of the whole tensor.
  [[nodiscard]] WARPSTACK_PROBE std::uint64_t end(std::uint32_t rank) const {
    std::uint64_t end = base() + stride(0);
    WARPSTACK_UNROLLED
    for (std::uint32_t dimension = 0; dimension < Copy::most_dimensions; ++dimension) {
      if (dimension < rank) end += last(dimension) * stride(dimension);
    }
    return end;
  }

 private:
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t word(std::uint32_t n) const {
    return static_cast<std::uint32_t>(cells_[n / 2] >> n % 2 * 32);
  }

  static constexpr int cells = 8;
  Cell cells_[cells];
};

/// The part of a tile that lies inside its tensor, along one dimension.
struct Side {
  WARPSTACK_PROBE Side(const MapView& map, const Copy& copy, std::uint32_t dimension) {
    const std::int32_t from = copy.coordinates[dimension];
    const std::int32_t more = map.box(dimension) - 1 + (from < 0 ? from : 0);
    first = from < 0 ? 0 : static_cast<std::uint32_t>(from);
    const std::uint32_t room = map.last(dimension) - first;
    const std::uint32_t after_first = static_cast<std::uint32_t>(more) < room ? more : room;
    count = more < 0 || first > map.last(dimension) ? 0 : steps_in(after_first, map.step(dimension)) + 1;
  }

  /// Divides a number below 256 by one from 1 to 8, in a quarter of the usual instructions.
  WARPSTACK_PROBE static std::uint32_t steps_in(std::uint32_t length, std::uint32_t step) {
    // 2^15 / step, rounded up.
    const std::uint64_t reciprocals = step <= 4 ? 0x2000'2aab'4000'8000 : 0x1000'124a'1556'199a;
    return length * (static_cast<std::uint32_t>(reciprocals >> (step - 1) % 4 * 16) & 0xffff) >> 15;
  }

  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

/// A copy as `planes` sets of rows, of which the first is `rows`.
struct Tile {
  Rows rows;
  std::uint32_t planes = 0;
  /// The dimension that the rows follow.
  std::uint32_t along = 0;
  /// If there are no planes, a dimension in which the tile misses its tensor.
  std::uint32_t outside_in = 0;
};

WARPSTACK_PROBE Tile tile_of(const MapView& map, const Copy& copy, std::uint32_t rank) {
  Tile tile{{map.base()}, 1};
  WARPSTACK_UNROLLED
  for (std::uint32_t dimension = 0; dimension < Copy::most_dimensions; ++dimension) {
    if (dimension == rank) break;
    const Side side(map, copy, dimension);
    const std::uint64_t stride = map.stride(dimension);
    tile.rows.address += side.first * stride;
    if (side.count == 0) tile.outside_in = dimension;
    if (dimension == 0) {
      tile.rows.row_bytes = side.count * static_cast<std::uint32_t>(stride);
      tile.planes = side.count == 0 ? 0 : 1;
    } else if (side.count > tile.rows.count) {
      tile.planes *= tile.rows.count;
      tile.rows.count = side.count;
      tile.rows.stride = stride * map.step(dimension);
      tile.along = dimension;
    } else {
      tile.planes *= side.count;
    }
  }
  return tile;
}

WARPSTACK_PROBE std::uint64_t offset_of_plane(const MapView& map, const Copy& copy, const Tile& tile,
                                              std::uint32_t plane) {
  std::uint64_t offset = 0;
  WARPSTACK_UNROLLED
  for (std::uint32_t dimension = 1; dimension < Copy::most_dimensions; ++dimension) {
    if (plane == 0) break;
    if (dimension == tile.along) continue;
    const Side side(map, copy, dimension);
    offset += plane % side.count * map.stride(dimension) * map.step(dimension);
    plane /= side.count;
  }
  return offset;
}

/// Notes that a tile may move up by less than `span` bytes. `stride(dimension)` is the bytes for one step.
template <class Stride>
WARPSTACK_PROBE void remember_tile(TileMemo& memo, const Copy& copy, std::uint32_t rank, std::uint32_t span,
                                   Stride stride) {
  std::uint32_t first = 0;
  WARPSTACK_UNROLLED
  for (std::uint32_t dimension = 0; dimension < Copy::most_dimensions; ++dimension) {
    memo.strides[dimension] = dimension < rank ? static_cast<std::uint32_t>(stride(dimension)) : 0;
    first += memo.strides[dimension] * static_cast<std::uint32_t>(copy.coordinates[dimension]);
  }
  memo.span = span;
  memo.map = static_cast<std::uint32_t>(copy.address);
  memo.minus_first = 0 - first;
}

/// Whether a flat tile is the memo's, but for having moved along its rows, and into the next period.
WARPSTACK_PROBE bool has_moved_one_period(const World& world, const TileMemo& memo, const Copy& copy,
                                          const MapView& map, const Rows& rows) {
  const std::uint32_t moved = static_cast<std::uint32_t>(rows.address - map.base()) + memo.minus_first;
  return memo.span != 0 && memo.map == static_cast<std::uint32_t>(copy.address) &&
         memo.strides[1] == static_cast<std::uint32_t>(rows.stride) && moved - memo.span < period_of(world, rows) &&
         rows.row_bytes == map.box(0) * map.stride(0);
}

/// As `for_each_rows`, in a third of the instructions, for the usual tile: a flat one that starts inside a tensor in
/// flash. For any other it does nothing, and returns false.
template <class Visit>
WARPSTACK_PROBE bool for_flat_rows(const World& world, ThreadState& thread, const Copy& copy, std::uint32_t form,
                                   Visit visit) {
  const std::uint32_t rank = form >> CopyForm::rank_shift;
  if ((form & CopyForm::is_in_flash) == 0 || rank < 2) return false;
  MapView map;
  map.load(copy.address, false);
  bool is_usual = map.has_flat_tiles();
  Rows rows{map.base(), map.stride(1)};
  WARPSTACK_UNROLLED
  for (std::uint32_t dimension = 0; dimension < Copy::most_dimensions; ++dimension) {
    const std::int32_t from = dimension < rank ? copy.coordinates[dimension] : 0;
    const std::uint32_t room = map.last(dimension) - static_cast<std::uint32_t>(from);
    is_usual &= from >= 0 && static_cast<std::uint32_t>(from) <= map.last(dimension);
    rows.address += static_cast<std::uint32_t>(from) * map.stride(dimension);
    const std::uint32_t box = map.box(dimension);
    const std::uint32_t count = box <= room ? box : room + 1;
    if (dimension == 0) rows.row_bytes = count * static_cast<std::uint32_t>(map.stride(0));
    if (dimension == 1) rows.count = count;
  }
  if (!is_usual) return false;
  rows = joined(world, rows);
  TileMemo& memo = thread.tiles[form & CopyForm::memo_bits];
  const Rows news =
      rows.count > 1 && has_moved_one_period(world, memo, copy, map, rows) ? entering_pages(world, rows) : rows;
  if (news.count > 0) visit(news);
  remember_tile(memo, copy, rank, slack_of(world, rows) + 1,
                [&](std::uint32_t dimension) { return map.stride(dimension); });
  return true;
}

/// Calls `visit` with each set of rows of a copy that may lie in flash, and brings the instruction's memo up to date.
template <class Visit>
WARPSTACK_PROBE void for_each_rows(const World& world, ThreadState& thread, const Copy& copy, std::uint32_t form,
                                   Visit visit) {
  const bool is_bulk = (form & CopyForm::is_bulk) != 0;
  const std::uint32_t rank = form >> CopyForm::rank_shift;
  TileMemo& memo = thread.tiles[form & CopyForm::memo_bits];
  const bool has_memo = (form & (CopyForm::is_bulk | CopyForm::maps_change)) == 0;
  const bool is_in_flash = (form & CopyForm::is_in_flash) != 0;

  MapView map;
  Tile tile;
  if (is_bulk) {
    const std::uint32_t units = (form & CopyForm::is_multicast) != 0 ? copy.extra & 0xffff : copy.extra;
    if (units == 0) return;
    tile = {{copy.address, 0, units * 16}, 1};
  } else {
    map.load(copy.address, !is_in_flash);
    tile = tile_of(map, copy, rank);
  }
  if (!is_in_flash &&
      !overlaps_a_range(world, is_bulk ? copy.address : map.base(), is_bulk ? tile.rows.end() : map.end(rank))) {
    // With strides of 0, this covers every tile.
    if (has_memo) memo = {.span = 1, .map = static_cast<std::uint32_t>(copy.address)};
    return;
  }

  std::uint32_t span = tile.planes == 0 ? 1 : ~0U;
  WARPSTACK_ROLLED
  for (std::uint32_t plane = 0; plane < tile.planes; ++plane) {
    Rows rows = joined(world, tile.rows);
    if (plane != 0) rows.address += offset_of_plane(map, copy, tile, plane);
    if (slack_of(world, rows) < span) span = slack_of(world, rows) + 1;
    visit(rows);
  }
  if (!has_memo) return;
  // A tile that misses its tensor goes on missing it, wherever it moves in the other dimensions.
  remember_tile(memo, copy, rank, span, [&](std::uint32_t dimension) {
    return tile.planes != 0 ? map.stride(dimension) : dimension == tile.outside_in ? 1 : 0;
  });
}

}  // namespace warpstack::live
