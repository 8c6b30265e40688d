#include "executor/tensor_maps.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace warpstack::executor {
namespace {

struct ElementType {
  /// In the map.
  std::uint32_t code;
  std::uint32_t bytes;
  bool is_float;
  bool is_tf32 = false;
  /// Numbers of 4 or 6 bits take `bytes` of shared memory together.
  std::uint32_t numbers = 1;
};

/// In the order of `CUtensorMapDataType`.
constexpr std::array<ElementType, 16> element_types{{{0, 1, false},
                                                     {1, 2, false},
                                                     {2, 4, false},
                                                     {3, 4, false},
                                                     {4, 8, false},
                                                     {5, 8, false},
                                                     {6, 2, true},
                                                     {7, 4, true},
                                                     {9, 8, true},
                                                     {10, 2, true},
                                                     {8, 4, true},
                                                     {7, 4, true, true},
                                                     {8, 4, true, true},
                                                     {11, 1, false, false, 2},
                                                     {12, 16, false, false, 16},
                                                     {13, 16, false, false, 16}}};

/// `CUtensorMapSwizzle` goes on after 128 bytes with three kinds of larger atoms.
constexpr std::uint32_t widest_swizzle = 3;
constexpr std::uint32_t flipping_swizzle = 5;

void require(bool condition, const char* rule) {
  if (!condition) throw InputError("a tensor map is not valid: {}", rule);
}

void check_request(const TensorMapRequest& request) {
  const std::size_t rank = request.sizes.size();
  require(request.type < element_types.size() && request.swizzle < 7 && request.swizzle != flipping_swizzle &&
              request.promotion < 4,
          "a choice is out of range");
  require(rank >= (request.im2col ? 3 : 1) && rank <= 5, "its rank is out of range");
  require(request.address % 16 == 0, "its address must be a multiple of 16");
  require(!request.fills_with_nan || element_types.at(request.type).is_float, "only floats can be filled with NaN");
  for (const std::uint64_t size : request.sizes)
    require(size > 0 && size <= std::uint64_t{1} << 32, "a size is out of range");
  for (const std::uint64_t stride : request.strides)
    require(stride % 16 == 0 && stride >> 40 == 0, "strides must be multiples of 16 bytes");
  for (const std::uint32_t step : request.steps) require(step > 0 && step <= 8, "element strides must be from 1 to 8");
  for (std::size_t d = 0; d < request.box.size(); ++d) {
    require(request.box[d] > 0 && request.box[d] <= (request.im2col && d == 1 ? 1024 : 256),
            "a side of the box is out of range");
  }
  const ElementType type = element_types.at(request.type);
  const std::uint32_t row_bytes = request.box[0] * type.bytes / type.numbers;
  require(row_bytes % 16 == 0, "a row of the box must be a multiple of 16 bytes");
  require(request.swizzle == 0 || row_bytes <= 16U << std::min(request.swizzle, widest_swizzle),
          "a row of the box must fit its swizzle");
}

}  // namespace

TensorMapBytes encode_tensor_map(const TensorMapRequest& request) {
  check_request(request);
  TensorMapBytes bytes{};
  const auto put = [&](std::size_t byte, std::size_t bit, std::size_t bits, std::uint64_t value) {
    for (std::size_t n = 0; n < bits; ++n) bytes.at(byte + (bit + n) / 8) |= (value >> n & 1) << (bit + n) % 8;
  };
  const ElementType type = element_types.at(request.type);
  const std::size_t rank = request.sizes.size();
  put(0, 0, 64, request.address);
  put(8, 0, 1, request.im2col ? 1 : 0);
  put(8, 4, 3, rank - 1);
  put(8, 7, 4, type.code);
  const std::uint32_t swizzle = std::min(request.swizzle, widest_swizzle);
  put(8, 13, 2, swizzle);
  put(8, 19, 2, request.swizzle - swizzle);
  put(8, 15, 1, request.fills_with_nan ? 1 : 0);
  put(8, 16, 1, type.is_tf32 ? 1 : 0);
  put(8, 17, 2, request.promotion);
  std::uint64_t tile_bytes = type.bytes;
  for (std::size_t d = 0; d < rank; ++d) {
    if (d > 0) put(8 + 4 * d, 0, 32, request.strides[d - 1] / 16);
    if (d > 0) put(28, 4 * (d - 1), 4, request.strides[d - 1] / 16 >> 32);
    put(32 + 4 * d, 0, 32, request.sizes[d] - 1);
    put(52, 3 * d, 3, request.steps[d] - 1);
    if (d > 0 && request.im2col) continue;
    put(55 + d, 0, 8, request.box[d] - 1);
    tile_bytes *= request.box[d] / request.steps[d];
  }
  if (request.im2col) {
    const std::size_t bits = 16 / (rank - 2);
    for (std::size_t d = 0; d + 2 < rank; ++d) {
      put(56, bits * d, bits, static_cast<std::uint64_t>(request.lower_corner[d]));
      put(58, bits * d, bits, static_cast<std::uint64_t>(request.upper_corner[d]));
    }
    put(60, 0, 10, request.box[1] - 1);
    tile_bytes *= request.box[1];
  }
  put(64, 0, 32, tile_bytes / type.numbers);
  put(72, 0, 32, swizzle == 0 ? 16 : 128U << swizzle);
  return bytes;
}

TileFormat::TileFormat(const TensorMapBytes& bytes) {
  using enum Update::Type;
  constexpr std::array by_code{u8, u16, u32, s32, u64, s64, half, f32, f32_flushed, f64, bfloat};
  const std::uint32_t flags = bytes[8] | bytes[9] << 8 | bytes[10] << 16;
  type = by_code.at((flags >> 7 & 15) % by_code.size());
  swizzle_bytes = (flags >> 13 & 3) == 0 ? 0 : 16U << (flags >> 13 & 3);
  atom_bytes = std::array{16U, 32U, 32U, 64U}.at(flags >> 19 & 3);
  fills_with_nan = (flags >> 15 & 1) != 0;
  rounds_to_tf32 = (flags >> 16 & 1) != 0;
}

}  // namespace warpstack::executor
