#pragma once

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>

/// Floating-point formats narrower than a float, and rounding. The functions do not branch, so that loops over them
/// become vector code.
namespace warpstack::executor {

inline constexpr std::uint32_t float_sign = 0x80000000;
/// What every instruction on floats gives for a NaN.
inline constexpr std::uint32_t float_nan = 0x7fffffff;

enum class Rounding : std::uint16_t {
  nearest = FE_TONEAREST,
  down = FE_DOWNWARD,
  up = FE_UPWARD,
  to_zero = FE_TOWARDZERO
};

/// While it lives, the host rounds that way. Operands must be read after it is made, and results written before its
/// end.
class RoundingScope {
 public:
  explicit RoundingScope(Rounding rounding) : changes_(rounding != Rounding::nearest) {
    if (changes_) std::fesetround(static_cast<int>(rounding));
  }
  RoundingScope(const RoundingScope&) = delete;
  RoundingScope& operator=(const RoundingScope&) = delete;
  ~RoundingScope() {
    if (changes_) std::fesetround(FE_TONEAREST);
  }

 private:
  bool changes_;
};

/// What `.FTZ` does to an operand or a result.
inline float flush_denormal(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return std::bit_cast<float>((bits & 0x7f800000) == 0 ? bits & float_sign : bits);
}

inline float canonical(float x) { return x != x ? std::bit_cast<float>(float_nan) : x; }

/// What `.SAT` does to a result.
template <class Real>
Real saturated(Real x) {
  return x > 0 ? (x < 1 ? x : 1) : 0;
}

/// A NaN loses to a number, and -0 is less than +0.
inline float min_or_max(bool is_min, float a, float b) {
  const auto rank = [](float x) {
    const auto bits = std::bit_cast<std::int32_t>(x);
    return bits ^ (bits >> 31 & 0x7fffffff);
  };
  const float chosen = (rank(a) < rank(b)) == is_min ? a : b;
  return canonical(a != a ? b : (b != b ? a : chosen));
}

/// The same with the modifiers `.NAN` and `.XORSIGN`.
struct MinMax {
  bool keeps_nan = false;
  bool joins_signs = false;

  /// The top bit of `signs` is the exclusive or of the operands' signs, before their absolute values were taken.
  float operator()(std::uint32_t is_min, float a, float b, std::uint32_t signs) const {
    const float chosen = min_or_max(is_min != 0, a, b);
    const bool is_nan = (chosen != chosen) | (keeps_nan & ((a != a) | (b != b)));
    const auto bits = std::bit_cast<std::uint32_t>(chosen);
    return std::bit_cast<float>(is_nan ? float_nan
                                       : (joins_signs ? (bits & ~float_sign) | (signs & float_sign) : bits));
  }
};

struct FloatFormat {
  int exponent_bits = 0;
  int mantissa_bits = 0;
  /// Without infinities, the highest exponent holds numbers too, and only all ones is a NaN.
  bool has_infinity = true;
  /// Without NaNs too, all ones is the largest number, which a NaN then becomes.
  bool has_nan = true;

  bool operator==(const FloatFormat&) const = default;
  [[nodiscard]] constexpr int bits() const { return 1 + exponent_bits + mantissa_bits; }
  [[nodiscard]] constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  [[nodiscard]] constexpr std::uint32_t sign() const { return 1U << (bits() - 1); }
  [[nodiscard]] constexpr std::uint32_t nan() const { return sign() - 1; }
  [[nodiscard]] constexpr std::uint32_t least_normal() const { return 1U << mantissa_bits; }
  [[nodiscard]] constexpr std::uint32_t largest() const {
    return (has_infinity ? sign() - least_normal() : has_nan ? nan() : sign()) - 1;
  }

  /// Of the number in the low bits. A NaN keeps its sign and payload.
  [[nodiscard]] float widen(std::uint32_t code) const {
    const std::uint32_t magnitude = code & nan();
    const std::uint32_t shifted = magnitude << (23 - mantissa_bits);
    const std::uint32_t normal = shifted + ((127U - bias()) << 23);
    // A denormal is a normal number of the lowest exponent, less its implicit one.
    const auto least = std::bit_cast<float>((128U - bias()) << 23);
    const auto denormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(normal + (1U << 23)) - least);
    const std::uint32_t finite = magnitude < least_normal() && exponent_bits < 8 ? denormal & ~float_sign : normal;
    return std::bit_cast<float>((magnitude > largest() ? shifted | 0x7f800000 : finite) | (code & sign())
                                                                                              << (32 - bits()));
  }

  /// Rounds as the host is set to, which `rounding` repeats. With `finite`, what is too large becomes the largest
  /// number.
  [[nodiscard]] std::uint32_t narrow(double x, Rounding rounding = Rounding::nearest, bool finite = false) const {
    const auto pattern = std::bit_cast<std::int64_t>(x);
    const std::int64_t lowest = 1024 - bias();
    const std::int64_t own = pattern >> 52 & 0x7ff;
    const std::int64_t exponent = own < lowest ? lowest : (own > 1500 ? 1500 : own);
    // Adding this leaves the format's last place in the double's, so the sum's low bits count those places.
    const std::int64_t offset = (exponent + 52 - mantissa_bits) << 52 | (pattern & INT64_MIN);
    const std::int64_t places = std::bit_cast<std::int64_t>(x + std::bit_cast<double>(offset)) - offset;
    const std::int64_t code = places + ((exponent - lowest) << mantissa_bits);
    const Rounding inwards = pattern < 0 ? Rounding::up : Rounding::down;
    const bool stops = finite | ((own != 0x7ff) & ((rounding == Rounding::to_zero) | (rounding == inwards)));
    const std::int64_t limit = largest() + (stops ? 0 : 1);
    const std::int64_t signed_code = (code < limit ? code : limit) | (pattern < 0 ? sign() : 0);
    return static_cast<std::uint32_t>(x != x ? nan() : signed_code);
  }

  /// The same for the usual case, in half as many bits. What is too large gets the code `limit`.
  [[nodiscard]] std::uint32_t narrow_to_nearest(float x, std::int32_t limit) const {
    const auto pattern = std::bit_cast<std::uint32_t>(x);
    const auto size = static_cast<std::int32_t>(pattern & ~float_sign);
    const int dropped = 23 - mantissa_bits;
    const std::int32_t finite_size = std::min(size, 0x7f800000);
    std::int32_t code = ((finite_size + (1 << (dropped - 1)) - 1 + (finite_size >> dropped & 1)) >> dropped) -
                        ((127 - bias()) << mantissa_bits);
    if (exponent_bits < 8) {
      const std::int32_t offset = (128 - bias() + dropped) << 23;
      const auto denormal =
          std::bit_cast<std::int32_t>(std::bit_cast<float>(size) + std::bit_cast<float>(offset)) - offset;
      code = size < (128 - bias()) << 23 ? denormal : code;
    }
    return size > 0x7f800000 ? nan()
                             : static_cast<std::uint32_t>(std::min(code, limit)) | (pattern >> (32 - bits()) & sign());
  }
};

inline constexpr FloatFormat f16{5, 10};
inline constexpr FloatFormat bf16{8, 7};
inline constexpr FloatFormat tf32{8, 10};
inline constexpr FloatFormat e4m3{4, 3, false};
inline constexpr FloatFormat e5m2{5, 2};
inline constexpr FloatFormat e2m3{2, 3, false, false};
inline constexpr FloatFormat e3m2{3, 2, false, false};
inline constexpr FloatFormat e2m1{2, 1, false, false};

/// The scale of a block of an MMA's operand, in the low byte. It has no sign, and may be only an exponent.
inline float widen_scale(std::uint32_t code, bool is_exponent) {
  if (!is_exponent) return e4m3.widen(code & 0x7f);
  const std::uint32_t exponent = code & 0xff;
  return std::bit_cast<float>(exponent == 0xff ? float_nan : std::max(exponent << 23, 1U << 22));
}

/// a + b, with the last bit set if it is not exact. Rounding that again gives what one rounding would.
template <class Real>
Real add_rounding_to_odd(Real a, Real b) {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::int32_t, std::int64_t>;
  const Real sum = a + b;
  const Real part = sum - a;
  const Real error = (a - (sum - part)) + (b - part);
  const auto bits = std::bit_cast<Bits>(sum);
  const Bits truncated = bits - ((bits ^ std::bit_cast<Bits>(error)) < 0 ? 1 : 0);
  return std::bit_cast<Real>(((error < 0) | (error > 0)) ? truncated | 1 : bits);
}

}  // namespace warpstack::executor
