// Arithmetic on pairs of 16-bit floats, of either format.

#include "executor/instructions/comparison.hpp"
#include "executor/instructions/decoders.hpp"
#include "executor/instructions/narrow_lanes.hpp"

namespace warpstack::executor {
namespace {

/// A register's two halves, as its suffix picks them.
struct HalfPair {
  HalfPair() = default;
  explicit HalfPair(Form& form) {
    const bool is_immediate = form.next_is(isa::OperandKind::immediate);
    source = form.real(1, 0x80008000);
    // The text has a number for each half, and the source holds both.
    if (is_immediate && form.next_is(isa::OperandKind::immediate)) form.immediate();
    const int picks = form.take_suffix({"H0_H0", "H0_H1", "H1_H0", "H1_H1"}).value_or(2);
    shifts = {16 * (picks % 2), 16 * (picks / 2)};
  }

  template <const FloatFormat& format>
  [[nodiscard]] HWY_INLINE Lanes<float> read(const Warp& warp, int half, bool flushes) const {
    if (!flushes) return widened<format>(warp.read(source) >> shifts[half]);
    const std::uint32_t exponent = format.sign() - format.least_normal();
    return per_lane(
        [=](std::uint32_t code) { return format.widen((code & exponent) == 0 ? code & format.sign() : code); },
        warp.read(source) >> shifts[half]);
  }

  Source source;
  std::array<int, 2> shifts{0, 16};
};

/// `HADD2.F32` is how a half becomes a float.
Action widen_half(Form& form) {
  const bool flushes = form.take("FTZ");
  const Result d = form.result();
  const HalfPair a(form);
  const HalfPair b(form);
  return [=](Warp& warp, LaneMask mask) {
    warp.write(
        d, mask,
        per_lane([](float x) { return canonical(x); }, a.read<f16>(warp, 0, flushes) + b.read<f16>(warp, 0, flushes)));
  };
}

/// A product of 16-bit numbers is exact as a float, unless it leaves the range of floats.
bool are_exact(const Lanes<float>& products, const Lanes<float>& x, const Lanes<float>& y) {
  const Lanes<float> sizes = (products.as<std::uint32_t>() & ~float_sign).as<float>();
  return ((where_less(0x1p-100F, sizes) & where_less(sizes, 0x1p100F)) | where_equal(x, 0.F) | where_equal(y, 0.F)) ==
         all_lanes;
}

/// x × y + z with one rounding, and the modifiers that act on the result.
template <const FloatFormat& format>
struct HalfMultiplyAdd {
  explicit HalfMultiplyAdd(Form& form)
      : flushes(form.take("FTZ")), saturates(form.take("SAT")), rectifies(form.take("RELU")) {}

  [[nodiscard]] bool is_plain() const { return !flushes && !saturates && !rectifies; }

  HWY_INLINE Row operator()(const Lanes<float>& x, const Lanes<float>& y, const Lanes<float>& z) const {
    if (const Lanes<float> products = x * y; is_plain() && (format == f16 || are_exact(products, x, y))) {
      return narrowed<format>(per_lane([](float a, float b) { return add_rounding_to_odd(a, b); }, products, z));
    }
    // What is less would not round to the least normal number if the exponent had no bound.
    const double flush_limit = format.widen(format.least_normal()) * (1 - 0.25 / format.least_normal());
    const auto of_lane = [&, *this](float a, float b, float c) {
      const auto exact = add_rounding_to_odd<double>(double{a} * b, c);
      const std::uint32_t code = format.narrow(saturates ? saturated(exact) : (rectifies && exact <= 0 ? 0 : exact));
      return (flushes & (std::abs(exact) < flush_limit)) ? code & format.sign() : code;
    };
    return per_lane(of_lane, x, y, z);
  }

  bool flushes;
  bool saturates;
  bool rectifies;
};

template <const FloatFormat& format>
Action half_arithmetic(Form& form) {
  form.allow({"MMA"});
  const Op op = form.opcode().op();
  const HalfMultiplyAdd<format> multiply_add(form);
  const bool flushes = multiply_add.flushes;
  const Result d = form.result();
  const HalfPair a(form);
  const HalfPair b(form);
  const HalfPair c = op == Op::HFMA2 ? HalfPair(form) : HalfPair();
  // The compiler loads constants with -0 × 0 + c.
  const bool only_moves = op == Op::HFMA2 && a.source.is_zero() && a.source.flip != 0 && b.source.is_zero() &&
                          b.source.flip == 0 && c.shifts == HalfPair().shifts && multiply_add.is_plain();
  return [=](Warp& warp, LaneMask mask) {
    if (only_moves && c.source.is_literal) {
      const std::uint32_t both = warp.read(c.source)[0];
      if (std::max(both & format.nan(), both >> 16 & format.nan()) <= format.largest())
        return warp.write(d, mask, Row(both));
    }
    Row result = 0;
    for (int half = 0; half < 2; ++half) {
      const Lanes<float> second = b.read<format>(warp, half, flushes);
      const Lanes<float> addend =
          op == Op::HFMA2 ? c.read<format>(warp, half, flushes) : (op == Op::HADD2 ? second : -0.F);
      result = result | multiply_add(a.read<format>(warp, half, flushes), op == Op::HADD2 ? 1.F : second, addend)
                            << 16 * half;
    }
    warp.write(d, mask, result);
  };
}

template <const FloatFormat& format>
Action half_min_max(Form& form) {
  const bool flushes = form.take("FTZ");
  const MinMax choice{.keeps_nan = form.take("NAN"), .joins_signs = form.take("XORSIGN")};
  const Result d = form.result();
  const HalfPair a(form);
  const HalfPair b(form);
  const std::optional<HalfPair> c = form.opcode().is(Op::VHMNMX) ? std::optional(HalfPair(form)) : std::nullopt;
  return [=, takes_min = form.predicate()](Warp& warp, LaneMask mask) {
    const Row is_min = select(warp.read(takes_min), Row(1), Row(0));
    Row result = 0;
    for (int half = 0; half < 2; ++half) {
      const auto sign = [&](const HalfPair& pair) {
        return (warp.row(pair.source) ^ pair.source.flip) << (16 - pair.shifts[half]);
      };
      Lanes<float> chosen = per_lane(choice, is_min, a.read<format>(warp, half, flushes),
                                     b.read<format>(warp, half, flushes), sign(a) ^ sign(b));
      if (c)
        chosen = per_lane(choice, is_min, chosen, c->read<format>(warp, half, flushes), sign(a) ^ sign(b) ^ sign(*c));
      result = result | per_lane([](float x) { return format.narrow(x); }, chosen) << 16 * half;
    }
    warp.write(d, mask, result);
  };
}

/// `HSETP2` gives a predicate for each half, or with `.H_AND` one for both. `HSET2` gives 1.0 or all ones.
template <const FloatFormat& format>
Action compare_halves(Form& form) {
  const Comparison comparison(form);
  const bool flushes = form.take("FTZ");
  const bool needs_both = form.take("H_AND");
  const std::uint32_t truth = form.take("BF") ? format.narrow(1) : 0xffff;
  const Result d = form.opcode().is(Op::HSET2) ? form.result() : Result{};
  const std::array results{form.predicate_result(), form.predicate_result()};
  const HalfPair a(form);
  const HalfPair b(form);
  return [=, other = form.predicate()](Warp& warp, LaneMask mask) {
    const auto of_half = [&](int half) {
      return comparison.of(a.read<format>(warp, half, flushes), b.read<format>(warp, half, flushes));
    };
    const LaneMask low = of_half(0);
    const LaneMask high = of_half(1);
    const std::array outcomes{comparison.joined(needs_both ? low & high : low, warp.read(other)),
                              comparison.joined(needs_both ? ~(low & high) : high, warp.read(other))};
    warp.write(d, mask, select(outcomes[0], Row(truth), Row(0)) | select(outcomes[1], Row(truth << 16), Row(0)));
    warp.write(results[0], mask, outcomes[0]);
    warp.write(results[1], mask, outcomes[1]);
  };
}

/// `FHADD` and `FHFMA` add a 16-bit number, or the product of two, to a float.
Action mixed_arithmetic(Form& form) {
  const FloatFormat format = form.take("BF16") ? bf16 : f16;
  const bool saturates = form.take("SAT");
  const Rounding rounding = form.rounding();
  const Result d = form.result();
  const auto take_half = [&] {
    const Source source = form.real(1, 0x80008000);
    return std::pair(source, 16 * form.take_suffix({"H0", "H1"}).value_or(0));
  };
  const auto a = take_half();
  const auto b = form.opcode().is(Op::FHFMA) ? take_half() : std::pair(Source{.flip = format.narrow(1)}, 0);
  return [=, c = form.real()](Warp& warp, LaneMask mask) {
    const RoundingScope scope(rounding);
    const auto read = [&](const std::pair<Source, int>& half) {
      return per_lane([&](std::uint32_t code) { return format.widen(code); }, warp.read(half.first) >> half.second);
    };
    warp.write(d, mask,
               per_lane([=](float x) { return saturates ? saturated(x) : canonical(x); },
                        fused_multiply_add(read(a), read(b), warp.read<float>(c))));
  };
}

template <Decoder for_halves, Decoder for_bfloats>
Action by_format(Form& form) {
  if (form.opcode().is(Op::HADD2) && form.take("F32")) return widen_half(form);
  return form.take("BF16_V2") ? for_bfloats(form) : for_halves(form);
}

}  // namespace

void add_half_instructions(DecoderTable& table) {
  table.add({Op::HADD2, Op::HMUL2, Op::HFMA2}, by_format<half_arithmetic<f16>, half_arithmetic<bf16>>);
  table.add({Op::FHADD, Op::FHFMA}, mixed_arithmetic);
  table.add({Op::HMNMX2, Op::VHMNMX}, by_format<half_min_max<f16>, half_min_max<bf16>>);
  table.add({Op::HSET2, Op::HSETP2}, by_format<compare_halves<f16>, compare_halves<bf16>>);
}

}  // namespace warpstack::executor
