#pragma once

#include <cstdint>

#include "isa/opcode.hpp"

/// The operands of Blackwell's `tcgen05` instructions. Tensor memory has 128 lanes of 32-bit columns.
namespace warpstack::isa {

inline constexpr int tensor_memory_lanes = 128;
/// `UTCATOMSWS` counts columns in blocks, and has a bit for each block in its lower half.
inline constexpr int columns_per_block = 32;
inline constexpr std::uint32_t all_column_blocks = 0xffff;

/// What the modifiers of `LDTM`, `STTM` or `UTCCP` say, such as `.16dp256bit.x2` or `.4x32dp128bit`.
struct TensorMemoryShape {
  explicit TensorMemoryShape(const Opcode& opcode);

  int lanes = 0;
  /// Of each lane.
  int bits = 0;
  /// Side by side.
  int repeats = 1;

  [[nodiscard]] int bytes() const { return lanes * bits / 8 * repeats; }
};

enum class MatrixFormat : std::uint8_t { invalid, f16, bf16, tf32, e4m3, e5m2, e2m3, e3m2, e2m1, u8, s8 };

/// PTX's instruction descriptor, which gives a `tcgen_mma` its shape and types as it runs.
struct MmaDescriptor {
  struct Operand {
    MatrixFormat format = MatrixFormat::invalid;
    bool is_negated = false;
    /// Its rows follow each other along M or N, and not along K.
    bool is_transposed = false;
    /// The first byte of each word of scales that counts.
    int first_scale = 0;
  };

  MmaDescriptor(Op op, std::uint32_t bits);

  /// Of a pair of CTAs, if they share it.
  MatrixShape shape;
  MatrixType type = MatrixType::fp16;
  Operand a;
  Operand b;
  bool is_sparse = false;
  /// These two are for an MMA without scales, and the last is for one with them.
  bool saturates = false;
  bool has_half_accumulator = false;
  bool has_exponent_scales = false;
};

}  // namespace warpstack::isa
