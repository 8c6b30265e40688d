#include "trace/tensor_map.hpp"

namespace warpstack::trace {
namespace {

using Coordinates = TensorMap::Sides;

/// The little-endian field of `bits` bits that starts at bit `first`.
std::int64_t map_field(std::span<const std::uint8_t> bytes, int first, int bits) {
  std::uint64_t value = 0;
  for (int byte = (first + bits - 1) / 8; byte >= first / 8; --byte) value = value << 8 | bytes[byte];
  return static_cast<std::int64_t>(value >> first % 8 & ~std::uint64_t{0} >> (64 - bits));
}

void visit_row(const TensorMap& map, const Coordinates& start, const RangeVisitor& visit) {
  const std::int64_t first = std::max<std::int64_t>(start[0], 0);
  Address address = map.base + first * map.element_bytes;
  for (int d = 1; d < map.rank; ++d) {
    if (start[d] < 0 || start[d] >= map.sizes[d]) return;
    address += static_cast<Address>(start[d]) * map.strides[d];
  }
  const std::int64_t end = std::min(start[0] + map.box[0], map.sizes[0]);
  if (end <= first) return;
  if (map.steps[0] == 1) return visit(address, (end - first) * map.element_bytes);
  for (std::int64_t at = start[0]; at < end; at += map.steps[0]) {
    if (at >= first) visit(address + (at - first) * map.element_bytes, map.element_bytes);
  }
}

/// Goes to the next row in the part of the tensor from `first` to `end`, as an odometer does.
void next_row(const TensorMap& map, const Coordinates& first, const Coordinates& end, Coordinates& row) {
  for (int d = 1; d < map.rank; ++d) {
    row[d] += map.steps[d];
    if (row[d] < end[d] || d + 1 == map.rank) return;
    row[d] = first[d];
  }
}

Coordinates filter_offsets(const TensorMap& map, std::uint64_t packed) {
  Coordinates offsets{};
  const int bits = map.bits_per_offset();
  for (int d = 1; d + 1 < map.rank; ++d)
    offsets[d] = static_cast<std::int64_t>(packed >> bits * (d - 1) & ((1U << bits) - 1));
  return offsets;
}

}  // namespace

TensorMap::TensorMap(std::span<const std::uint8_t, 128> bytes) {
  constexpr std::array<int, 16> bytes_of_type{1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2, 1, 8, 12, 1, 1};
  constexpr std::array<int, 16> numbers_of_type{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 16, 16, 1, 1};
  constexpr int stride_unit = 16;
  const auto field = [&](int byte, int bit, int bits) { return map_field(bytes, 8 * byte + bit, bits); };

  base = static_cast<Address>(field(0, 0, 64));
  im2col = field(8, 0, 1) != 0;
  rank = std::min<int>(static_cast<int>(field(8, 4, 3)) + 1, most_dimensions);
  const std::int64_t interleave = field(8, 11, 2);
  interleaved = interleave != 0;
  element_bytes = interleaved ? 16 * interleave : bytes_of_type[field(8, 7, 4)];
  numbers_per_element = interleaved ? 1 : numbers_of_type[field(8, 7, 4)];
  tile_bytes = element_bytes;
  for (int d = 0; d < most_dimensions; ++d) {
    const bool used = d < rank;
    strides[d] = d == 0 ? element_bytes : stride_unit * (field(8 + 4 * d, 0, 32) | field(28, 4 * (d - 1), 4) << 32);
    sizes[d] = used ? field(32 + 4 * d, 0, 32) + 1 : 1;
    steps[d] = used && (d > 0 || interleaved) ? field(52, 3 * d, 3) + 1 : 1;
    // The card takes one group of channels, whatever the box says.
    box[d] = used && !(interleaved && d == rank - 2) ? field(55 + d, 0, 8) + 1 : 1;
    if (d == 0) {
      sizes[d] = divide_up(sizes[d], numbers_per_element);
      box[d] = divide_up(box[d], numbers_per_element);
    }
    tile_bytes *= divide_up(box[d], steps[d]);
  }
  if (!im2col) return;
  tile_bytes = box[0] * element_bytes * (field(60, 0, 10) + 1);
  const int bits = bits_per_offset();
  const auto corner = [&](int byte, int d) { return field(byte, bits * (d - 1), bits) << (64 - bits) >> (64 - bits); };
  for (int d = 1; d + 1 < rank; ++d) {
    lower_corner[d] = corner(56, d);
    upper_corner[d] = corner(58, d);
  }
}

void TensorMap::for_each_row(const TensorCopy& copy, const RangeVisitor& visit) const {
  for_each_row_start(copy, [&](const Coordinates& row) { visit_row(*this, row, visit); });
}

/// A tile's rows fill its box. Those of im2col are consecutive pixels, which wrap at the map's corners.
void TensorMap::for_each_row_start(const TensorCopy& copy, const std::function<void(const Sides&)>& visit) const {
  Coordinates row{};
  Coordinates first{};
  Coordinates end{};
  const Coordinates offsets = im2col ? filter_offsets(*this, copy.im2col_offsets) : Coordinates{};
  for (int d = 0; d < rank; ++d) {
    row[d] = static_cast<std::int32_t>(copy.coordinates[d]) + offsets[d];
    first[d] = im2col ? lower_corner[d] + offsets[d] : row[d];
    end[d] = im2col ? sizes[d] + upper_corner[d] + offsets[d] : row[d] + box[d];
  }
  row[0] /= numbers_per_element;
  if (copy.has_four_rows != 0) {
    for (const std::int64_t number : std::span(copy.coordinates).subspan(1))
      visit({row[0], static_cast<std::int32_t>(number)});
    return;
  }
  for (std::int64_t rows = tile_bytes / (divide_up(box[0], steps[0]) * element_bytes); rows > 0; --rows) {
    visit(row);
    next_row(*this, first, end, row);
  }
}

}  // namespace warpstack::trace
