// `MUFU`. The card's results are approximate, and these are nearer the truth, so they keep to the same bounds.

#include <numbers>

#include "executor/instructions/decoders.hpp"

namespace warpstack::executor {
namespace {

enum class Special : std::uint8_t { reciprocal, reciprocal_root, root, exp2, log2, sine, cosine, tanh };

/// An angle is in whole turns.
double radians(float turns) { return 2 * std::numbers::pi * (double{turns} - std::round(turns)); }

Lanes<float> evaluate(Special function, const Lanes<float>& given) {
  using enum Special;
  if (function == tanh) return per_lane([](float x) { return canonical(std::tanh(x)); }, given);
  const auto apply = [&](auto of_lane) {
    return per_lane([&](float x) { return canonical(flush_denormal(static_cast<float>(of_lane(flush_denormal(x))))); },
                    given);
  };
  if (function == reciprocal) return apply([](float x) { return 1 / x; });
  if (function == reciprocal_root) return apply([](float x) { return 1 / std::sqrt(double{x}); });
  if (function == root) return apply([](float x) { return std::sqrt(x); });
  if (function == exp2) return apply([](float x) { return std::exp2(x); });
  if (function == log2) return apply([](float x) { return std::log2(x); });
  return apply([&](float x) { return function == sine ? std::sin(radians(x)) : std::cos(radians(x)); });
}

/// The first guess for a double: from its upper word to that of the result.
Action guess_for_double(Form& form, bool takes_root) {
  const auto of_lane = [=](std::uint32_t upper) {
    const auto flush = [](std::uint32_t word) { return (word & 0x7ff00000) == 0 ? word & float_sign : word; };
    const auto x = std::bit_cast<double>(std::uint64_t{flush(upper)} << 32);
    const double result = 1 / (takes_root ? std::sqrt(x) : x);
    return result != result ? float_nan : flush(static_cast<std::uint32_t>(std::bit_cast<std::uint64_t>(result) >> 32));
  };
  const Result d = form.result();
  return [=, a = form.real()](Warp& warp, LaneMask mask) { warp.write(d, mask, per_lane(of_lane, warp.read(a))); };
}

Action special_function(Form& form) {
  if (const std::optional<int> guess = form.take_one_of({"RCP64H", "RSQ64H"}))
    return guess_for_double(form, *guess == 1);
  const auto function =
      static_cast<Special>(form.require_one_of({"RCP", "RSQ", "SQRT", "EX2", "LG2", "SIN", "COS", "TANH"}));
  const std::optional<int> narrow = form.take_one_of({"F16", "BF16"});
  const Result d = form.result();
  const Source a = form.real(1, narrow ? 0x80008000 : float_sign);
  if (!narrow) return [=](Warp& warp, LaneMask mask) { warp.write(d, mask, evaluate(function, warp.read<float>(a))); };
  const int shift = 16 * form.take_suffix({"H0", "H1"}).value_or(0);
  return [=, format = *narrow == 0 ? f16 : bf16](Warp& warp, LaneMask mask) {
    const Lanes<float> given = per_lane([&](std::uint32_t code) { return format.widen(code); }, warp.read(a) >> shift);
    warp.write(d, mask, per_lane([&](float x) { return format.narrow(x); }, evaluate(function, given)));
  };
}

}  // namespace

void add_special_functions(DecoderTable& table) { table.add({Op::MUFU}, special_function); }

}  // namespace warpstack::executor
