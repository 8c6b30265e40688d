#pragma once

#include "executor/lanes.hpp"
#include "executor/number_formats.hpp"

/// Narrow numbers in the low bits of each lane, to and from floats. x86 has instructions of its own for halves.
namespace warpstack::executor {

/// For arithmetic: a NaN may change its payload.
template <const FloatFormat& format>
HWY_INLINE Lanes<float> widened(const Row& codes) {
  if constexpr (format == f16 && HWY_ARCH_X86) {
    constexpr simd::Rebind<std::uint16_t, decltype(Row::tag)> words;
    constexpr simd::Rebind<hwy::float16_t, decltype(Row::tag)> halves;
    return Lanes<float>::from_vectors([&](int lane) {
      return simd::PromoteTo(Lanes<float>::tag, simd::BitCast(halves, simd::TruncateTo(words, codes.vector(lane))));
    });
  } else {
    return per_lane([](std::uint32_t code) { return format.widen(code); }, codes);
  }
}

/// To the nearest, or to infinity.
template <const FloatFormat& format>
HWY_INLINE Row narrowed(const Lanes<float>& values) {
  if constexpr (format == f16 && HWY_ARCH_X86) {
    constexpr simd::Rebind<std::uint16_t, decltype(Row::tag)> words;
    constexpr simd::Rebind<hwy::float16_t, decltype(Row::tag)> halves;
    const Lanes<float> plain = per_lane([](float x) { return canonical(x); }, values);
    return Row::from_vectors([&](int lane) {
      return simd::PromoteTo(Row::tag, simd::BitCast(words, simd::DemoteTo(halves, plain.vector(lane))));
    });
  } else {
    return per_lane(
        [](float x) { return format.narrow_to_nearest(x, static_cast<std::int32_t>(format.largest() + 1)); }, values);
  }
}

}  // namespace warpstack::executor
