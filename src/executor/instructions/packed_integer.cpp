// Integer instructions that may treat a register as several small numbers: minima and maxima, dot products, absolute
// differences and saturation.

#include "executor/instructions/decoders.hpp"

namespace warpstack::executor {
namespace {

/// The n-th field of that many bits in a word.
std::int64_t field_of(std::uint32_t word, int n, int bits, bool is_signed) {
  const std::uint32_t top = word << (32 - bits * (n + 1));
  return is_signed ? std::int64_t{static_cast<std::int32_t>(top) >> (32 - bits)} : std::int64_t{top >> (32 - bits)};
}

HWY_INLINE Row add_halves(const Row& a, const Row& b) {
  return ((a + b) & 0xffff) | ((a & 0xffff0000) + (b & 0xffff0000));
}

/// Applies a function to each pair of a and b's elements, which a sign before the register negates.
Action of_elements(Result d, Source a, Source b, int bits, bool is_signed, Predicate choice, auto function) {
  return [=](Warp& warp, LaneMask mask) {
    const auto of_lane = [&](std::uint32_t x, std::uint32_t y, std::uint32_t is_chosen) {
      std::uint32_t result = 0;
      for (int n = 0; n < 32 / bits; ++n) {
        const std::int64_t value =
            function(field_of(x, n, bits, is_signed) * (a.increment != 0 ? -1 : 1),
                     field_of(y, n, bits, is_signed) * (b.increment != 0 ? -1 : 1), is_chosen != 0);
        result |= (static_cast<std::uint32_t>(value) & ~0U >> (32 - bits)) << bits * n;
      }
      return result;
    };
    warp.write(d, mask, per_lane(of_lane, warp.row(a), warp.row(b), select(warp.read(choice), Row(1), Row(0))));
  };
}

/// sm_120 names the elements' type, and may clamp their sums to it.
Action add_elements(Form& form, int bits, bool is_signed) {
  const bool saturates = form.take("ISAT");
  const std::int64_t least = is_signed ? -(std::int64_t{1} << (bits - 1)) : 0;
  const Result d = form.result();
  const Source a = form.integer();
  const Source b = form.integer();
  return of_elements(d, a, b, bits, is_signed, always, [=](std::int64_t x, std::int64_t y, bool /*unused*/) {
    return saturates ? std::clamp(x + y, least, least + (std::int64_t{1} << bits) - 1) : x + y;
  });
}

Action add_two(Form& form) {
  if (const std::optional<int> type = form.take_one_of({"U8x4", "S8x4", "U16x2", "S16x2", "U32", "S32"}))
    return add_elements(form, 8 << *type / 2, *type % 2 == 1);
  const bool packed = form.take("16x2");
  const Result d = form.result();
  const Source a = form.integer();
  const Source b = form.integer();
  return [=](Warp& warp, LaneMask mask) {
    warp.write(d, mask, packed ? add_halves(warp.read(a), warp.read(b)) : warp.read(a) + warp.read(b));
  };
}

/// Blackwell's minima could also say which operand they took, and no compiled code has been seen to ask.
void take_unused_predicates(Form& form) {
  for (int n = 0; n < 2; ++n) {
    if (!form.predicate_result().is_discarded()) throw UnknownForm("its predicates");
  }
}

Action min_max_of_bytes(Form& form, bool is_signed) {
  const Result d = form.result();
  take_unused_predicates(form);
  const Source a = form.integer();
  const Source b = form.integer();
  return of_elements(d, a, b, 8, is_signed, form.predicate(),
                     [](std::int64_t x, std::int64_t y, bool is_min) { return (x < y) == is_min ? x : y; });
}

template <class Value>
Action min_max_of_pairs(Form& form) {
  take_unused_predicates(form);
  const Result d = form.result(2);
  const Source a = form.integer(2);
  const Source b = form.integer(2);
  const Predicate takes_min = form.predicate();
  form.predicate();
  return [=](Warp& warp, LaneMask mask) {
    const Lanes<Value> x = warp.read<Value>(a);
    const Lanes<Value> y = warp.read<Value>(b);
    warp.write(d, mask, select(where_less(x, y) ^ warp.read(takes_min), y, x));
  };
}

/// The minimum where the last predicate is true, and otherwise the maximum: of two, of three, or of a sum and a third.
Action integer_min_max(Form& form) {
  if (form.take("S64")) return min_max_of_pairs<std::int64_t>(form);
  if (form.take("U64")) return min_max_of_pairs<std::uint64_t>(form);
  if (const std::optional<int> bytes = form.take_one_of({"U8x4", "S8x4"})) return min_max_of_bytes(form, *bytes == 1);
  const int type = form.take_one_of({"S32", "U32", "S16x2", "U16x2"}).value_or(0);
  const bool packed = type >= 2;
  const std::uint32_t bias = type % 2 == 1 ? float_sign : 0;
  const bool rectifies = form.take("RELU");
  const bool adds = form.opcode().is(Op::VIADDMNMX);
  const Result d = form.result();
  take_unused_predicates(form);
  const Source a = form.integer();
  const Source b = form.integer();
  const Source c = adds || form.opcode().is(Op::VIMNMX3) ? form.integer() : b;
  const Predicate takes_min = form.predicate();
  return [=](Warp& warp, LaneMask mask) {
    const auto choose = [&](const Row& x, const Row& y) {
      const auto first = (x ^ bias).as<std::int32_t>();
      const auto second = (y ^ bias).as<std::int32_t>();
      return select(warp.read(takes_min), lesser(first, second), greater(first, second)).as<std::uint32_t>() ^ bias;
    };
    // It works on the top of a word, whatever the width of an element.
    const auto of_tops = [&](const Row& x, const Row& y, const Row& z) {
      const Row chosen = choose(adds ? x + y : choose(x, y), z);
      return rectifies ? greater(chosen.as<std::int32_t>(), 0).as<std::uint32_t>() : chosen;
    };
    const Row x = warp.read(a);
    const Row y = warp.read(b);
    const Row z = warp.read(c);
    const Row upper = packed ? 0xffff0000 : ~0U;
    const Row result = of_tops(x & upper, y & upper, z & upper);
    warp.write(d, mask, packed ? result | of_tops(x << 16, y << 16, z << 16) >> 16 : result);
  };
}

Action dot_product(Form& form) {
  const int terms = form.require_one_of({"4A", "2A"}) == 0 ? 4 : 2;
  const int first_byte = 2 * form.take_one_of({"LO", "HI"}).value_or(0);
  const bool a_signed = form.require_one_of({"U8", "S8", "U16", "S16"}) % 2 == 1;
  const bool b_signed = form.require_one_of({"U8", "S8"}) == 1;
  const Result d = form.result();
  const std::array in{form.integer(), form.integer(), form.integer()};
  return [=](Warp& warp, LaneMask mask) {
    const auto field = [&](Source source, int n, int bits, bool is_signed) {
      const Row top = warp.read(source) << (32 - bits * (n + 1));
      return is_signed ? (top.as<std::int32_t>() >> (32 - bits)).as<std::uint32_t>() : top >> (32 - bits);
    };
    Row sum = warp.read(in[2]);
    for (int n = 0; n < terms; ++n)
      sum = sum + field(in[0], n, 32 / terms, a_signed) * field(in[1], first_byte + n, 8, b_signed);
    warp.write(d, mask, sum);
  };
}

Action absolute_difference(Form& form) {
  const int bits = form.opcode().is(Op::VABSDIFF4) ? 8 : 32;
  const bool is_signed = !form.take_one_of({"U32", "U8"});
  const bool accumulates = form.take("ACC") || bits == 32;
  const Result d = form.result();
  const std::array in{form.integer(), form.integer(), form.integer()};
  const auto of_lane = [=](std::uint32_t a, std::uint32_t b, std::uint32_t c) {
    std::uint32_t result = accumulates ? c : 0;
    for (int n = 0; n < 32 / bits; ++n) {
      const auto difference =
          static_cast<std::uint32_t>(std::abs(field_of(a, n, bits, is_signed) - field_of(b, n, bits, is_signed)));
      result += accumulates ? difference : difference << (bits * n);
    }
    return result;
  };
  return [=](Warp& warp, LaneMask mask) {
    warp.write(d, mask, per_lane(of_lane, warp.read(in[0]), warp.read(in[1]), warp.read(in[2])));
  };
}

/// `I2I` clamps one integer to a narrower type. `I2IP` clamps two, and shifts them into a third from below.
Action saturate_integers(Form& form) {
  const int type = form.require_one_of({"U8", "S8", "U16", "S16"});
  form.require_one_of({"S32"});
  form.require_one_of({"SAT"});
  const int bits = type < 2 ? 8 : 16;
  const std::int32_t least = type % 2 == 1 ? -(1 << (bits - 1)) : 0;
  const std::int32_t most = least + (1 << bits) - 1;
  const bool packs = form.opcode().is(Op::I2IP, Op::UI2IP);
  const Result d = form.result();
  const Source a = form.integer();
  const Source b = packs ? form.integer() : a;
  const Source c = packs ? form.integer() : a;
  return [=](Warp& warp, LaneMask mask) {
    const auto clamped = [&](Source source) {
      return lesser(greater(warp.read<std::int32_t>(source), least), most).as<std::uint32_t>();
    };
    const Row field = (1U << bits) - 1;
    warp.write(d, mask,
               packs ? (warp.read(c) << bits | (clamped(a) & field)) << bits | (clamped(b) & field) : clamped(a));
  };
}

}  // namespace

void add_packed_integer_instructions(DecoderTable& table) {
  table.add({Op::VIADD, Op::UVIADD}, add_two);
  table.add({Op::IMNMX, Op::VIMNMX, Op::VIMNMX3, Op::VIADDMNMX, Op::UIMNMX, Op::UVIMNMX}, integer_min_max);
  table.add({Op::IDP}, dot_product);
  table.add({Op::VABSDIFF, Op::VABSDIFF4}, absolute_difference);
  table.add({Op::I2I, Op::I2IP, Op::UI2I, Op::UI2IP}, saturate_integers);
}

}  // namespace warpstack::executor
