// Conversions between integers and the floating-point formats. A double can hold any float on the way.

#include "executor/instructions/decoders.hpp"
#include "executor/instructions/narrow_lanes.hpp"

namespace warpstack::executor {
namespace {

/// The modifier that names a floating-point type, and how to read and write that.
class FloatType {
 public:
  explicit FloatType(Form& form)
      : kind_(static_cast<Kind>(form.take_one_of({"F32", "F64", "F16", "BF16"}).value_or(0))) {}

  [[nodiscard]] bool is_double() const { return kind_ == Kind::wide; }
  [[nodiscard]] int rows() const { return is_double() ? 2 : 1; }

  void take_source(Form& form) {
    source_ = form.real(rows(), kind_ >= Kind::half ? 0x80008000 : float_sign);
    shift_ = 16 * form.take_suffix({"H0", "H1"}).value_or(0);
  }
  [[nodiscard]] Lanes<double> read(const Warp& warp, bool flushes) const {
    if (is_double()) return warp.read<double>(source_);
    const Lanes<float> values =
        kind_ == Kind::single
            ? warp.read<float>(source_)
            : per_lane([&](std::uint32_t code) { return format().widen(code); }, warp.read(source_) >> shift_);
    return per_lane([=](float x) { return double{flushes ? flush_denormal(x) : x}; }, values);
  }
  /// The host must be set to that rounding.
  void write(Warp& warp, Result d, LaneMask mask, const Lanes<double>& values, Rounding rounding,
             bool flushes = false) const {
    if (is_double()) return warp.write(d, mask, values);
    if (kind_ != Kind::single)
      return warp.write(d, mask, per_lane([&](double x) { return format().narrow(x, rounding); }, values));
    warp.write(
        d, mask,
        per_lane([=](double x) { return flushes ? flush_denormal(static_cast<float>(x)) : static_cast<float>(x); },
                 values));
  }
  /// The NaN of a double keeps its sign and the top of its payload. The host has seen to that for a float.
  void keep_payloads(Warp& warp, Result d, LaneMask nans, const Lanes<double>& values) const {
    if (nans == 0 || kind_ < Kind::half) return;
    const auto narrow = [to = format()](std::uint64_t nan) {
      const auto payload = static_cast<std::uint32_t>(nan >> (52 - to.mantissa_bits)) % to.least_normal();
      return (nan >> 63 != 0 ? to.sign() : 0) | (to.largest() + 1) | to.least_normal() / 2 | payload;
    };
    warp.write(d, nans, per_lane(narrow, values.as<std::uint64_t>()));
  }

 private:
  enum class Kind : std::uint8_t { single, wide, half, bfloat };

  [[nodiscard]] FloatFormat format() const { return kind_ == Kind::half ? f16 : bf16; }

  Kind kind_;
  Source source_;
  int shift_ = 0;
};

struct IntegerType {
  explicit IntegerType(Form& form) {
    const int named = form.take_one_of({"U8", "S8", "U16", "S16", "U32", "S32", "U64", "S64"}).value_or(5);
    bits = 8 << named / 2;
    is_signed = named % 2 == 1;
  }

  [[nodiscard]] int rows() const { return bits == 64 ? 2 : 1; }
  /// Of a whole number or an infinity.
  [[nodiscard]] std::uint64_t saturate(double x) const {
    const std::uint64_t most = ~std::uint64_t{0} >> (64 - bits + (is_signed ? 1 : 0));
    const std::int64_t least = is_signed ? -static_cast<std::int64_t>(most) - 1 : 0;
    if (x >= static_cast<double>(most)) return most;
    if (x >= 0) return static_cast<std::uint64_t>(x);
    return static_cast<std::uint64_t>(x > static_cast<double>(least) ? static_cast<std::int64_t>(x) : least);
  }

  int bits;
  bool is_signed;
};

Lanes<double> to_whole(const Lanes<double>& values, Rounding rounding) {
  return Lanes<double>::from_vectors([&](int lane) {
    const auto x = values.vector(lane);
    if (rounding == Rounding::to_zero) return simd::Trunc(x);
    return rounding == Rounding::nearest ? simd::Round(x)
                                         : (rounding == Rounding::down ? simd::Floor(x) : simd::Ceil(x));
  });
}

Action float_to_float(Form& form) {
  const bool flushes = form.take("FTZ");
  const FloatType to(form);
  FloatType from(form);
  const Rounding rounding = form.rounding();
  const Result d = form.result(to.rows());
  from.take_source(form);
  return [=](Warp& warp, LaneMask mask) {
    const RoundingScope scope(rounding);
    const Lanes<double> values = from.read(warp, flushes);
    to.write(warp, d, mask, values, rounding, flushes);
    if (from.is_double()) to.keep_payloads(warp, d, mask & ~where_equal(values, values), values);
  };
}

Action round_to_whole(Form& form) {
  const bool flushes = form.take("FTZ");
  FloatType type(form);
  const Rounding rounding = form.rounding();
  const Result d = form.result(type.rows());
  type.take_source(form);
  return [=](Warp& warp, LaneMask mask) {
    const auto plain_nan = [&](double x) { return x != x && !type.is_double() ? std::bit_cast<double>(INT64_MAX) : x; };
    type.write(warp, d, mask, per_lane(plain_nan, to_whole(type.read(warp, flushes), rounding)), Rounding::nearest);
  };
}

/// A NaN becomes 0 with `.NTZ`, and otherwise the type's top bit.
Action float_to_integer(Form& form) {
  const bool flushes = form.take("FTZ");
  const IntegerType to(form);
  const std::uint64_t nan = form.take("NTZ") ? 0 : std::uint64_t{1} << (to.bits - 1);
  FloatType from(form);
  const Rounding rounding = form.rounding();
  const Result d = form.result(to.rows());
  from.take_source(form);
  return [=](Warp& warp, LaneMask mask) {
    const auto whole =
        per_lane([&](double x) { return x != x ? nan : to.saturate(x); }, to_whole(from.read(warp, flushes), rounding));
    if (to.bits == 64) return warp.write(d, mask, whole);
    warp.write(d, mask, per_lane([](std::uint64_t x) { return static_cast<std::uint32_t>(x); }, whole));
  };
}

/// `F2IP` converts two floats to bytes, and shifts them into a third operand from below.
Action floats_to_bytes(Form& form) {
  const IntegerType to(form);
  if (to.bits != 8) throw UnknownForm("its type");
  FloatType high(form);
  FloatType low = high;
  const bool rectifies = form.take("RELU");
  const std::uint64_t nan = form.take("NTZ") ? 0 : 0x80;
  const Rounding rounding = form.rounding();
  const Result d = form.result();
  high.take_source(form);
  low.take_source(form);
  return [=, rest = form.integer()](Warp& warp, LaneMask mask) {
    const auto byte = [&](double x) {
      return static_cast<std::uint32_t>(x != x ? nan : to.saturate(rectifies && x < 0 ? 0 : x) & 0xff);
    };
    const auto bytes = [&](const FloatType& from) {
      return per_lane(byte, to_whole(from.read(warp, false), rounding));
    };
    warp.write(d, mask, warp.read(rest) << 16 | bytes(high) << 8 | bytes(low));
  };
}

Action integer_to_float(Form& form) {
  const FloatType to(form);
  const IntegerType from(form);
  const Rounding rounding = form.rounding();
  const Result d = form.result(to.rows());
  const Source a = form.integer(from.rows());
  const int place = form.take_suffix({"B0", "B1", "B2", "B3"}).value_or(2 * form.take_suffix({"H0", "H1"}).value_or(0));
  const auto of_long = [=](std::uint64_t x) {
    // Rounding twice must not show, so the bits that a double has no room for become one.
    const bool is_long = (from.is_signed ? x + (std::uint64_t{1} << 52) : x) >> 53 != 0;
    if (!to.is_double() && is_long && x % 2048 != 0) x = (x & ~std::uint64_t{2047}) | 2048;
    // Clang converts an unsigned number with a subtraction, which gives -0 when rounding down.
    return from.is_signed ? static_cast<double>(static_cast<std::int64_t>(x)) : std::abs(static_cast<double>(x));
  };
  return [=](Warp& warp, LaneMask mask) {
    const RoundingScope scope(rounding);
    if (from.bits == 64) return to.write(warp, d, mask, per_lane(of_long, warp.read<std::uint64_t>(a)), rounding);
    const Row top = warp.read(a) >> 8 * place << (32 - from.bits);
    const auto exactly = [](auto x) { return static_cast<double>(x); };
    // Adding nothing after a subtraction would give -0 when rounding down.
    const auto positive = [&](std::uint32_t x) { return std::abs(exactly(x)); };
    to.write(warp, d, mask,
             from.is_signed ? per_lane(exactly, top.as<std::int32_t>() >> (32 - from.bits))
                            : per_lane(positive, top >> (32 - from.bits)),
             rounding);
  };
}

/// Numbers of 6 bits take a byte.
constexpr int room_for(FloatFormat format) { return format.bits() == 6 ? 8 : format.bits(); }

/// `F2FP` makes two narrow numbers side by side: from two floats, or from two narrow numbers in one register. If those
/// leave room, they are shifted into a last operand from below. Ampere's has only floats as sources, and names none.
template <const FloatFormat& to>
Action pack_as(Form& form) {
  const bool finite = form.take("SATFINITE");
  const bool rectifies = form.take("RELU");
  const int from = form.take_one_of({"F32", "F16", "E4M3", "E5M2", "E2M3", "E3M2", "E2M1"}).value_or(0);
  const FloatFormat source_format = std::array{f16, f16, e4m3, e5m2, e2m3, e3m2, e2m1}.at(from);
  const int layout = form.require_one_of({"PACK_AB", "PACK_AB_MERGE_C", "UNPACK_B", "UNPACK_B_MERGE_C", "PACK_B"});
  const Rounding rounding = form.rounding();
  const Result d = form.result();
  const Source a = layout < 2 ? form.real() : Source{};
  const Source b = from == 0 ? form.real() : form.integer();
  const int shift =
      8 * form.take_suffix({"B0", "B1", "B2", "B3"}).value_or(2 * form.take_suffix({"H0", "H1"}).value_or(0));
  const Source rest = layout % 2 == 1 ? form.integer() : Source{};
  const int rest_shift = 16 * form.take_suffix({"H0", "H1"}).value_or(0);
  return [=](Warp& warp, LaneMask mask) {
    const RoundingScope scope(rounding);
    const auto convert = [&](Source whole, int element) {
      if (from == 0 && rounding == Rounding::nearest && !rectifies) {
        if (!finite) return narrowed<to>(warp.read<float>(whole));
        return per_lane([](float x) { return to.narrow_to_nearest(x, static_cast<std::int32_t>(to.largest())); },
                        warp.read<float>(whole));
      }
      const auto widen = [&](std::uint32_t code) { return source_format.widen(code); };
      return per_lane([&](float x) { return to.narrow(rectifies && x <= 0 ? 0 : x, rounding, finite); },
                      from == 0 ? warp.read<float>(whole)
                                : per_lane(widen, warp.read(b) >> (shift + element * room_for(source_format))));
    };
    if constexpr (to == tf32) {
      warp.write(d, mask, convert(b, 0) << (32 - to.bits()));
    } else {
      warp.write(d, mask,
                 ((warp.read(rest) >> rest_shift << room_for(to)) | convert(a, 1)) << room_for(to) | convert(b, 0));
    }
  };
}

/// Two scales that are only exponents become bfloats.
Action unpack_exponents(Form& form) {
  form.require_one_of({"UNPACK_B"});
  const Result d = form.result();
  const Source b = form.integer();
  const int shift = 16 * form.take_suffix({"H0", "H1"}).value_or(0);
  const auto of_lane = [](std::uint32_t both) {
    return bf16.narrow(widen_scale(both >> 8, true)) << 16 | bf16.narrow(widen_scale(both, true));
  };
  return [=](Warp& warp, LaneMask mask) { warp.write(d, mask, per_lane(of_lane, warp.read(b) >> shift)); };
}

/// And back, or from two floats. The sign is dropped.
Action pack_exponents(Form& form) {
  const std::uint32_t largest = form.take("SATFINITE") ? 0xfe : 0xff;
  const bool from_floats = form.require_one_of({"F32", "BF16"}) == 0;
  form.require_one_of({from_floats ? "PACK_AB_MERGE_C" : "UNPACK_B_MERGE_C"});
  const bool rounds_up = form.require_one_of({"RZ", "RP"}) == 1;
  const Result d = form.result();
  const Source a = form.real();
  const Source b = from_floats ? form.real() : a;
  const auto of_lane = [=](std::uint32_t bits) {
    const std::uint32_t size = bits & ~float_sign;
    // The least scale is a denormal as a float.
    const bool goes_up = rounds_up && size % (1U << 23) != 0 && size > 1U << 22;
    return size > 0x7f800000 ? 0xff : std::min((size >> 23) + (goes_up ? 1 : 0), largest);
  };
  return [=, rest = form.integer()](Warp& warp, LaneMask mask) {
    const Row upper = per_lane(of_lane, warp.read(a) & (from_floats ? ~0U : 0xffff0000));
    warp.write(d, mask, warp.read(rest) << 16 | upper << 8 | per_lane(of_lane, warp.read(b) << (from_floats ? 0 : 16)));
  };
}

Action pack_floats(Form& form) {
  constexpr std::array<Decoder, 9> by_result{pack_as<f16>,  pack_as<bf16>, pack_as<tf32>, pack_as<e4m3>, pack_as<e5m2>,
                                             pack_as<e2m3>, pack_as<e3m2>, pack_as<e2m1>, pack_exponents};
  const int result =
      form.take_one_of({"F16", "BF16", "TF32", "E4M3", "E5M2", "E2M3", "E3M2", "E2M1", "E8"}).value_or(0);
  return by_result.at(result) == pack_as<bf16> && form.take("E8") ? unpack_exponents(form) : by_result.at(result)(form);
}

}  // namespace

void add_conversions(DecoderTable& table) {
  table.add({Op::F2F, Op::UF2F}, float_to_float);
  table.add({Op::FRND, Op::UFRND}, round_to_whole);
  table.add({Op::F2I, Op::UF2I}, float_to_integer);
  table.add({Op::F2IP, Op::UF2IP}, floats_to_bytes);
  table.add({Op::I2F, Op::I2FP, Op::UI2F, Op::UI2FP}, integer_to_float);
  table.add({Op::F2FP, Op::UF2FP}, pack_floats);
}

}  // namespace warpstack::executor
