#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "executor/updates.hpp"
#include "trace/tensor_map.hpp"

/// The 128 bytes of a `CUtensorMap`, laid out as the card has them, so that kernels which make or edit maps work.
namespace warpstack::executor {

using TensorMapBytes = std::array<std::uint8_t, 128>;

/// The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col`, with the driver's numbers for each choice.
struct TensorMapRequest {
  std::uint32_t type = 0;
  Address address = 0;
  /// One for each dimension, but the strides lack the first.
  std::span<const std::uint64_t> sizes;
  std::span<const std::uint64_t> strides;
  std::span<const std::uint32_t> steps;
  /// For im2col, the channels and the pixels.
  std::span<const std::uint32_t> box;
  bool im2col = false;
  std::span<const int> lower_corner;
  std::span<const int> upper_corner;
  std::uint32_t swizzle = 0;
  std::uint32_t promotion = 0;
  bool fills_with_nan = false;
};

/// Throws InputError for what the driver would refuse.
TensorMapBytes encode_tensor_map(const TensorMapRequest& request);

/// What a map says of the elements and their places in shared memory.
struct TileFormat {
  explicit TileFormat(const TensorMapBytes& bytes);

  Update::Type type = Update::Type::u8;
  /// 0, 32, 64 or 128.
  std::uint32_t swizzle_bytes = 0;
  /// What the swizzle moves as one.
  std::uint32_t atom_bytes = 16;
  bool fills_with_nan = false;
  bool rounds_to_tf32 = false;
};

/// Where a byte of shared memory really lies: the number of its 128-byte line permutes the atoms of a row.
constexpr std::uint32_t swizzled(std::uint32_t address, std::uint32_t swizzle_bytes, std::uint32_t atom_bytes = 16) {
  return swizzle_bytes == 0 ? address : address ^ (address / 128 * atom_bytes & (swizzle_bytes - atom_bytes));
}

}  // namespace warpstack::executor
