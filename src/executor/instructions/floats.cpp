// Arithmetic on floats and doubles.

#include "executor/instructions/comparison.hpp"
#include "executor/instructions/decoders.hpp"

namespace warpstack::executor {
namespace {

using Floats = Lanes<float>;
using Doubles = Lanes<double>;

constexpr float least_normal = std::numeric_limits<float>::min();

HWY_INLINE Floats flushed(const Floats& values) {
  return per_lane([](float x) { return flush_denormal(x); }, values);
}

HWY_INLINE Floats read_floats(const Warp& warp, Source source, bool flushes) {
  return flushes ? flushed(warp.read<float>(source)) : warp.read<float>(source);
}

/// `.FTZ` also flushes a product that became normal only because it was rounded as a denormal. Twice the product
/// shows that.
Floats flush_if_rounded_up(const Floats& result, const auto& compute_twice) {
  if (lanes_where([](float x) { return std::abs(x) == least_normal; }, result) == 0) return result;
  return per_lane([](float x, float twice) { return std::abs(twice) < 2 * least_normal ? std::copysign(0.F, x) : x; },
                  result, compute_twice());
}

/// `FADD2` and its kin work on two floats. A source is a pair of registers in either order, or one for both.
template <std::size_t count>
std::array<std::array<Source, 3>, 2> take_pairs(Form& form) {
  std::array<std::array<Source, 3>, 2> halves;
  for (std::size_t n = 0; n < count; ++n) {
    const bool is_pair = form.next_has("F32x2");
    const Source source = form.real(is_pair ? 2 : 1);
    const bool swaps = form.take_suffix({"F32", "F32x2HI_LO", "F32x2LO_HI"}) == 2;
    halves[0].at(n) = source.plus_rows(swaps ? 1 : 0);
    halves[1].at(n) = source.plus_rows(is_pair && !swaps ? 1 : 0);
  }
  return halves;
}

/// `function` takes the warp's sources as floats. It is inlined twice, since most instructions have no modifier.
template <std::size_t count>
Action float_arithmetic(Form& form, auto function) {
  using Sources = std::array<Source, 3>;
  const bool flushes = form.take("FTZ");
  const bool saturates = form.take("SAT");
  const Rounding rounding = form.rounding();
  const auto compute = [=](const Warp& warp, const Sources& in, bool flush) {
    return per_lane(
        [](float x) { return canonical(x); },
        function(read_floats(warp, in[0], flush), read_floats(warp, in[1], flush), read_floats(warp, in[2], flush)));
  };
  const bool flushes_product = flushes && !form.opcode().is(Op::FADD, Op::FADD2, Op::UFADD);
  const auto with_modifiers = [=](const Warp& warp, const Sources& in) {
    Floats result = flushes ? flushed(compute(warp, in, true)) : compute(warp, in, false);
    if (flushes_product) {
      const auto given = [&](int n) { return read_floats(warp, in.at(n), true); };
      result = flush_if_rounded_up(result, [&] { return function(given(0) * 2, given(1), given(2) * 2); });
    }
    return saturates ? per_lane([](float x) { return saturated(x); }, result) : result;
  };
  if (form.opcode().is(isa::Trait::two_floats)) {
    const Result d = form.result(2);
    return [=, in = take_pairs<count>(form)](Warp& warp, LaneMask mask) {
      const RoundingScope scope(rounding);
      const std::array results{with_modifiers(warp, in[0]), with_modifiers(warp, in[1])};
      for (int n = 0; n < 2; ++n) warp.write(d.plus_rows(n), mask, results.at(n));
    };
  }
  const Result d = form.result();
  Sources in;
  for (std::size_t n = 0; n < count; ++n) in.at(n) = form.real();
  if (!flushes && !saturates && rounding == Rounding::nearest) {
    return [=](Warp& warp, LaneMask mask) { warp.write(d, mask, compute(warp, in, false)); };
  }
  return [=](Warp& warp, LaneMask mask) {
    const RoundingScope scope(rounding);
    warp.write(d, mask, with_modifiers(warp, in));
  };
}

Action add_floats(Form& form) {
  return float_arithmetic<2>(form, [](const Floats& a, const Floats& b, const Floats& /*unused*/) { return a + b; });
}

Action multiply_floats(Form& form) {
  if (const std::optional<int> scale = form.take_one_of({"D8", "D4", "D2", "M1", "M2", "M4", "M8"})) {
    const auto scaled = [factor = std::ldexp(1.0, *scale - 3)](float a, float b) {
      return static_cast<float>(factor * a * b);
    };
    return float_arithmetic<2>(
        form, [=](const Floats& a, const Floats& b, const Floats& /*unused*/) { return per_lane(scaled, a, b); });
  }
  return float_arithmetic<2>(form, [](const Floats& a, const Floats& b, const Floats& /*unused*/) { return a * b; });
}

Action multiply_add_floats(Form& form) {
  return float_arithmetic<3>(
      form, [](const Floats& a, const Floats& b, const Floats& c) { return fused_multiply_add(a, b, c); });
}

Action float_min_max(Form& form) {
  const bool flushes = form.take("FTZ");
  const MinMax choice{.keeps_nan = form.take("NAN"), .joins_signs = form.take("XORSIGN")};
  const Result d = form.result();
  const Source a = form.real();
  const Source b = form.real();
  if (form.opcode().is(Op::FMNMX3)) {
    const Source c = form.real();
    return [=, takes_min = form.predicate()](Warp& warp, LaneMask mask) {
      const Row is_min = select(warp.read(takes_min), Row(1), Row(0));
      const Floats first =
          per_lane(choice, is_min, read_floats(warp, a, flushes), read_floats(warp, b, flushes), Row(0));
      warp.write(d, mask, per_lane(choice, is_min, first, read_floats(warp, c, flushes), Row(0)));
    };
  }
  return [=, takes_min = form.predicate()](Warp& warp, LaneMask mask) {
    const Lanes<float> x = read_floats(warp, a, flushes);
    const Lanes<float> y = read_floats(warp, b, flushes);
    if (!choice.joins_signs && (where_equal(x, x) & where_equal(y, y)) == all_lanes) {
      // With this, integers are in the order of the numbers. It is its own inverse.
      const auto rank = [](const Lanes<std::int32_t>& bits) { return bits ^ (bits >> 31 & INT32_MAX); };
      const Lanes<std::int32_t> first = rank(x.as<std::int32_t>());
      const Lanes<std::int32_t> second = rank(y.as<std::int32_t>());
      return warp.write(d, mask, rank(select(warp.read(takes_min), lesser(first, second), greater(first, second))));
    }
    const Row is_min = select(warp.read(takes_min), Row(1), Row(0));
    const Row signs = warp.row(a) ^ warp.row(b) ^ (a.flip ^ b.flip);
    warp.write(d, mask, per_lane(choice, is_min, x, y, signs));
  };
}

/// `FSET` gives 1.0 or 0, and `FSETP` two predicates.
Action compare_floats(Form& form) {
  const Comparison comparison(form);
  const bool flushes = form.take("FTZ");
  const bool gives_number = form.opcode().is(Op::FSET, Op::UFSET) && form.take("BF");
  const Result d = gives_number ? form.result() : Result{};
  const std::array results{form.predicate_result(), form.predicate_result()};
  const Source a = form.real();
  const Source b = form.real();
  return [=, other = form.predicate()](Warp& warp, LaneMask mask) {
    const LaneMask outcome = comparison.of(read_floats(warp, a, flushes), read_floats(warp, b, flushes));
    const LaneMask joined_with = warp.read(other);
    if (gives_number) warp.write(d, mask, select(comparison.joined(outcome, joined_with), Floats(1), Floats(0)));
    warp.write(results[0], mask, comparison.joined(outcome, joined_with));
    warp.write(results[1], mask, comparison.joined(~outcome, joined_with));
  };
}

/// Whether a / b needs the slow path, because the quick one could overflow or lose bits.
Action check_division(Form& form) {
  const PredicateResult is_hard = form.predicate_result();
  const Source a = form.real();
  const Source b = form.real();
  const auto of_lane = [](std::uint32_t dividend, std::uint32_t divisor) {
    const int x = static_cast<int>(dividend >> 23 & 0xff) - 127;
    const int y = static_cast<int>(divisor >> 23 & 0xff) - 127;
    return x <= -103 || x >= 128 || y <= -126 || y >= 125 || x - y <= -125 || x - y >= 127;
  };
  return [=](Warp& warp, LaneMask mask) { warp.write(is_hard, mask, lanes_where(of_lane, warp.row(a), warp.row(b))); };
}

/// A NaN among the operands comes out quiet, with its payload. One that the operation makes is negative.
double with_payload(double result, double a, double b, double c) {
  constexpr std::uint64_t quiet = std::uint64_t{1} << 51;
  const double given = b != b ? b : (c != c ? c : a);
  const std::uint64_t nan = given != given ? std::bit_cast<std::uint64_t>(given) | quiet : 0xfff8'0000'0000'0000;
  return result != result ? std::bit_cast<double>(nan) : result;
}

Action double_arithmetic(Form& form) {
  const Op op = form.opcode().op();
  const Rounding rounding = form.rounding();
  const Result d = form.result(2);
  const Source a = form.real(2);
  const Source b = form.real(2);
  const Source c = op == Op::DFMA ? form.real(2) : Source{};
  return [=](Warp& warp, LaneMask mask) {
    const RoundingScope scope(rounding);
    const Doubles x = warp.read<double>(a);
    const Doubles y = warp.read<double>(b);
    const Doubles z = warp.read<double>(c);
    Doubles result = op == Op::DFMA ? fused_multiply_add(x, y, z) : (op == Op::DADD ? x + y : x * y);
    if (where_equal(result, result) != all_lanes) {
      // The signs before operands do not act on a NaN.
      const auto plain = [&](Source source) { return warp.read<double>({source.row, source.is_literal}); };
      result = per_lane(with_payload, result, plain(a), plain(b), plain(c));
    }
    warp.write(d, mask, result);
  };
}

/// With `.MIN` or `.MAX`, the first predicate says that a is the one to take, and the second that both are NaNs.
Action compare_doubles(Form& form) {
  const std::optional<int> extreme = form.take_one_of({"MIN", "MAX"});
  const Comparison comparison(form);
  const std::array results{form.predicate_result(), form.predicate_result()};
  const Source a = form.real(2);
  const Source b = form.real(2);
  const auto takes_first = [is_min = extreme == 0](double x, double y) {
    return x == x && (y != y || (x == y ? std::signbit(x) : x < y) == is_min);
  };
  return [=, other = form.predicate()](Warp& warp, LaneMask mask) {
    const Doubles x = warp.read<double>(a);
    const Doubles y = warp.read<double>(b);
    const LaneMask first = extreme ? lanes_where(takes_first, x, y) : comparison.of(x, y);
    const LaneMask second = extreme ? ~where_equal(x, x) & ~where_equal(y, y) : ~first;
    const LaneMask joined_with = warp.read(other);
    warp.write(results[0], mask, comparison.joined(first, joined_with));
    warp.write(results[1], mask, comparison.joined(second, joined_with));
  };
}

}  // namespace

void add_float_instructions(DecoderTable& table) {
  table.add({Op::FADD, Op::FADD2, Op::UFADD}, add_floats);
  table.add({Op::FMUL, Op::FMUL2, Op::UFMUL}, multiply_floats);
  table.add({Op::FFMA, Op::FFMA2, Op::UFFMA}, multiply_add_floats);
  table.add({Op::FMNMX, Op::FMNMX3, Op::UFMNMX}, float_min_max);
  table.add({Op::FSET, Op::FSETP, Op::UFSET, Op::UFSETP}, compare_floats);
  table.add({Op::FCHK}, check_division);
  table.add({Op::DADD, Op::DMUL, Op::DFMA}, double_arithmetic);
  table.add({Op::DSETP}, compare_doubles);
}

}  // namespace warpstack::executor
