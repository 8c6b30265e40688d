#pragma once

#include "executor/memory_access.hpp"
#include "executor/tensor_maps.hpp"

namespace warpstack::executor {

/// An MMA's operand in shared memory, as PTX's matrix descriptor gives it. Its lines run along K or, if it is
/// transposed, along M or N, and are made of pieces of 16 bytes.
class SharedMatrix {
 public:
  static constexpr std::uint32_t piece_bytes = 16;

  SharedMatrix(std::uint64_t descriptor, bool transposed)
      : start_(field(descriptor, 0)),
        leading_(field(descriptor, 16)),
        stride_(field(descriptor, 32)),
        atom_(descriptor >> 61 == 1 ? 32 : 16),
        swizzle_(atom_ == 32 ? 128 : (descriptor >> 62 == 0 ? 0 : 256 >> (descriptor >> 62))),
        pitch_(std::max(swizzle_, piece_bytes)),
        pattern_start_((descriptor >> 49 & 7) * 128),
        transposed_(transposed) {}

  [[nodiscard]] bool is_transposed() const { return transposed_; }

  /// Where a piece would lie with no swizzle. Those of the next few lines follow, each a `pitch` further on.
  [[nodiscard]] std::uint32_t plain_address(std::uint32_t line, std::uint32_t piece) const {
    const std::uint32_t lines = atom_ == 32 ? 4 : 8;
    const std::uint32_t in_group = start_ + line % lines * pitch_;
    if (!transposed_) return in_group + line / lines * stride_ + piece * (swizzle_ == 0 ? leading_ : piece_bytes);
    if (swizzle_ == 0) return in_group + line / lines * leading_ + piece * stride_;
    const std::uint32_t offset = piece * piece_bytes;
    return in_group + line / lines * stride_ + offset / pitch_ * leading_ + offset % pitch_;
  }
  [[nodiscard]] std::uint32_t pitch() const { return pitch_; }

  /// The piece in that CTA's shared memory, or null if it is missing.
  [[nodiscard]] HWY_INLINE const std::byte* piece_at(Warp& warp, const Cta& cta, std::uint32_t plain) const {
    const std::uint32_t address = swizzled(plain - pattern_start_, swizzle_, atom_) + pattern_start_;
    const Range range = address + piece_bytes <= warp.launch().shared_bytes
                            ? Range{cta.shared_memory() + address, piece_bytes}
                            : find_range(warp, isa::MemorySpace::shared, in_cta(cta.rank(), address), piece_bytes, 0);
    return range.is_known(warp) ? range.data : nullptr;
  }

 private:
  static std::uint32_t field(std::uint64_t descriptor, int first) { return (descriptor >> first & 0x3fff) * 16; }

  std::uint32_t start_;
  std::uint32_t leading_;
  std::uint32_t stride_;
  std::uint32_t atom_;
  std::uint32_t swizzle_;
  std::uint32_t pitch_;
  std::uint32_t pattern_start_;
  bool transposed_;
};

/// The n-th number of that many bits in a piece.
inline std::uint32_t number_in(const std::byte* piece, int n, int bits) {
  unsigned __int128 all = 0;
  std::memcpy(&all, piece, sizeof all);
  return static_cast<std::uint32_t>(all >> n * bits) & ~0U >> (32 - bits);
}

}  // namespace warpstack::executor
