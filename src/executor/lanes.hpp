#pragma once

#include <hwy/highway.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "trace/step.hpp"

/// A value for each lane of a warp, and arithmetic on all 32 at once.
namespace warpstack::executor {

namespace simd = hwy::HWY_NAMESPACE;

using isa::warp_size;
using trace::all_lanes;
using trace::LaneMask;

constexpr LaneMask lane_bit(int lane) { return LaneMask{1} << lane; }
constexpr bool has_lane(LaneMask mask, int lane) { return (mask >> lane & 1) != 0; }
constexpr int first_lane(LaneMask mask) { return std::countr_zero(mask); }

template <class Value>
class alignas(32) Lanes {
 public:
  /// One of the host's vectors holds `step` lanes.
  static constexpr simd::CappedTag<Value, 32 / sizeof(Value)> tag{};
  static constexpr int step = static_cast<int>(simd::MaxLanes(tag));

  /// Calls `visit` with the first lane of each vector.
  static HWY_INLINE void for_each_vector(const auto& visit) {
#pragma GCC unroll 32
    for (int lane = 0; lane < warp_size; lane += step) visit(lane);
  }
  /// `make` gives the vector that starts at a lane.
  static HWY_INLINE Lanes from_vectors(const auto& make) {
    Lanes made;
    for_each_vector([&](int lane) { made.set_vector(lane, make(lane)); });
    return made;
  }
  static HWY_INLINE Lanes load(const Value* from) {
    return from_vectors([&](int lane) { return simd::LoadU(tag, from + lane); });
  }

  Lanes() = default;
  /// The same in every lane.
  HWY_INLINE Lanes(Value value) {
    for_each_vector([&](int lane) { set_vector(lane, simd::Set(tag, value)); });
  }
  // The compiler's own copy moves narrower pieces, and a vector that is then loaded has to wait for them.
  HWY_INLINE Lanes(const Lanes& other) { *this = other; }
  HWY_INLINE Lanes& operator=(const Lanes& other) {  // NOLINT(bugprone-unhandled-self-assignment, cert-oop54-cpp)
    for_each_vector([&](int lane) { set_vector(lane, other.vector(lane)); });
    return *this;
  }
  ~Lanes() = default;

  Value& operator[](int lane) { return values_[lane]; }
  const Value& operator[](int lane) const { return values_[lane]; }
  [[nodiscard]] const Value* data() const { return values_.data(); }
  [[nodiscard]] HWY_INLINE auto vector(int lane) const { return simd::Load(tag, &values_[lane]); }
  HWY_INLINE void set_vector(int lane, auto vector) { simd::Store(vector, tag, &values_[lane]); }

  /// The same bits as another type.
  template <class Other>
  [[nodiscard]] HWY_INLINE Lanes<Other> as() const {
    return Lanes<Other>::from_vectors([&](int lane) { return simd::BitCast(Lanes<Other>::tag, vector(lane)); });
  }

#define WARPSTACK_LANEWISE(name, function)                                                         \
  friend HWY_INLINE Lanes name(const Lanes& a, const Lanes& b) {                                   \
    return from_vectors([&](int lane) { return simd::function(a.vector(lane), b.vector(lane)); }); \
  }
  WARPSTACK_LANEWISE(operator+, Add)
  WARPSTACK_LANEWISE(operator-, Sub)
  WARPSTACK_LANEWISE(operator*, Mul)
  WARPSTACK_LANEWISE(operator&, And)
  WARPSTACK_LANEWISE(operator|, Or)
  WARPSTACK_LANEWISE(operator^, Xor)
  WARPSTACK_LANEWISE(lesser, Min)
  WARPSTACK_LANEWISE(greater, Max)
#undef WARPSTACK_LANEWISE

  friend HWY_INLINE Lanes operator<<(const Lanes& a, int bits) {
    return from_vectors([&](int lane) { return simd::ShiftLeftSame(a.vector(lane), bits); });
  }
  friend HWY_INLINE Lanes operator>>(const Lanes& a, int bits) {
    return from_vectors([&](int lane) { return simd::ShiftRightSame(a.vector(lane), bits); });
  }
  friend HWY_INLINE LaneMask where_less(const Lanes& a, const Lanes& b) {
    return where([&](int lane) { return simd::Lt(a.vector(lane), b.vector(lane)); });
  }
  friend HWY_INLINE LaneMask where_equal(const Lanes& a, const Lanes& b) {
    return where([&](int lane) { return simd::Eq(a.vector(lane), b.vector(lane)); });
  }
  /// `a` in the lanes of `mask`, and `b` in the others.
  friend HWY_INLINE Lanes select(LaneMask mask, const Lanes& a, const Lanes& b) {
    using Bits = hwy::MakeUnsigned<Value>;
    static constexpr auto bits = [] {
      std::array<Bits, warp_size> all{};
      for (int lane = 0; lane < warp_size; ++lane) all[lane] = lane_bit(lane);
      return all;
    }();
    return from_vectors([&](int lane) {
      const auto chosen = simd::TestBit(simd::Set(Lanes<Bits>::tag, mask), simd::LoadU(Lanes<Bits>::tag, &bits[lane]));
      return simd::IfThenElse(simd::RebindMask(tag, chosen), a.vector(lane), b.vector(lane));
    });
  }

 private:
  static HWY_INLINE LaneMask where(const auto& test) {
    LaneMask mask = 0;
    for_each_vector([&](int lane) {
      std::array<std::uint8_t, 8> bits{};
      simd::StoreMaskBits(tag, test(lane), bits.data());
      mask |= LaneMask{bits[0]} << lane;
    });
    return mask;
  }

  std::array<Value, warp_size> values_;
};

/// What a register holds.
using Row = Lanes<std::uint32_t>;

/// Applies a function of plain values to each lane. The compiler makes vector code of the simple ones.
HWY_INLINE auto per_lane(const auto& function, const auto&... inputs) {
  Lanes<decltype(function(inputs[0]...))> results;
  for (int lane = 0; lane < warp_size; ++lane) results[lane] = function(inputs[lane]...);
  return results;
}

/// The lanes for which such a function is true.
HWY_INLINE LaneMask lanes_where(const auto& test, const auto&... inputs) {
  return where_equal(per_lane([&](auto... values) { return test(values...) ? 1U : 0U; }, inputs...), 1U);
}

HWY_INLINE bool is_zero(const Row& row) {
  auto bits = simd::Zero(Row::tag);
  Row::for_each_vector([&](int lane) { bits = simd::Or(bits, row.vector(lane)); });
  return simd::AllTrue(Row::tag, simd::Eq(bits, simd::Zero(Row::tag)));
}

/// 1 in the lanes in which adding `term` to something has wrapped round to `sum`, and 0 in the others.
HWY_INLINE Row carries(const Row& sum, const Row& term) {
  return Row::from_vectors([&](int lane) {
    return simd::ShiftRight<31>(simd::VecFromMask(Row::tag, simd::Lt(sum.vector(lane), term.vector(lane))));
  });
}

/// The upper 32 bits of each product.
template <class Factor>
HWY_INLINE Row upper_products(const Lanes<Factor>& a, const Lanes<Factor>& b) {
  return Row::from_vectors([&](int lane) {
    const auto even = simd::MulEven(a.vector(lane), b.vector(lane));
    const auto odd = simd::MulEven(simd::DupOdd(a.vector(lane)), simd::DupOdd(b.vector(lane)));
    return simd::OddEven(simd::BitCast(Row::tag, odd), simd::DupOdd(simd::BitCast(Row::tag, even)));
  });
}

HWY_INLINE Row lane_numbers() {
  return Row::from_vectors([](int lane) { return simd::Iota(Row::tag, lane); });
}

HWY_INLINE Lanes<std::uint64_t> join_words(const Row& low, const Row& high) {
  return per_lane([](std::uint64_t lower, std::uint64_t upper) { return upper << 32 | lower; }, low, high);
}

/// Of a matrix of 16-bit elements, each row of which lies in four lanes.
inline Row transposed_8x8(const Row& matrix) {
  Row result;
  for (int lane = 0; lane < warp_size; ++lane) {
    const int from = lane % 4 * 8 + lane / 8;
    const int shift = lane / 4 % 2 * 16;
    result[lane] = (matrix[from] >> shift & 0xffff) | matrix[from + 4] >> shift << 16;
  }
  return result;
}

/// a × b + c with one rounding.
template <class Real>
HWY_INLINE Lanes<Real> fused_multiply_add(const Lanes<Real>& a, const Lanes<Real>& b, const Lanes<Real>& c) {
  if constexpr (HWY_NATIVE_FMA) {
    return Lanes<Real>::from_vectors([&](int n) { return simd::MulAdd(a.vector(n), b.vector(n), c.vector(n)); });
  } else {
    return per_lane([](Real x, Real y, Real z) { return std::fma(x, y, z); }, a, b, c);
  }
}

}  // namespace warpstack::executor
