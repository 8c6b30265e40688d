// Integer arithmetic. The uniform datapath has the same instructions, with a U before their names.

#include "executor/instructions/comparison.hpp"
#include "executor/instructions/decoders.hpp"

namespace warpstack::executor {
namespace {

/// Adds with carries, of which there may be two. A negated term is its complement plus one, so it carries unless it
/// borrows.
class CarryChain {
 public:
  HWY_INLINE explicit CarryChain(const Row& first) : sum_(first) {}

  HWY_INLINE void add(const Row& term) {
    sum_ = sum_ + term;
    const LaneMask carries = where_less(sum_, term);
    twice_ |= once_ & carries;
    once_ |= carries;
  }
  [[nodiscard]] const Row& sum() const { return sum_; }
  [[nodiscard]] LaneMask once() const { return once_; }
  [[nodiscard]] LaneMask twice() const { return twice_; }

 private:
  Row sum_;
  LaneMask once_ = 0;
  LaneMask twice_ = 0;
};

HWY_INLINE Row ones_in(LaneMask lanes) { return select(lanes, Row(1), Row(0)); }

/// `IADD.64` has two terms and may carry, and `UIADD3.64` has three.
Action add_wide(Form& form) {
  const bool extended = form.take("X");
  const Result d = form.result(2);
  const PredicateResult carry_out = form.predicate_result();
  if (!form.predicate_result().is_discarded()) throw UnknownForm("its second carry");
  const std::array terms{form.integer(2), form.integer(2), form.opcode().is(Op::IADD) ? Source{} : form.integer(2)};
  const Predicate carry_in = extended ? form.predicate() : never_true;
  if (extended || !carry_out.is_discarded()) {
    if (!terms[2].is_zero()) throw UnknownForm("its carries");
    return [=](Warp& warp, LaneMask mask) {
      CarryChain lower(warp.read(terms[0].without_increment()));
      lower.add(warp.read(terms[1].without_increment()));
      lower.add(ones_in(warp.read(carry_in)) + (terms[0].increment + terms[1].increment));
      CarryChain upper(warp.read(terms[0].plus_rows(1).without_increment()));
      upper.add(warp.read(terms[1].plus_rows(1).without_increment()));
      upper.add(ones_in(lower.once()) + ones_in(lower.twice()));
      warp.write(d, mask, lower.sum());
      warp.write(d.plus_rows(1), mask, upper.sum());
      warp.write(carry_out, mask, upper.once());
    };
  }
  return [=](Warp& warp, LaneMask mask) {
    Row low = terms[0].increment + terms[1].increment + terms[2].increment;
    Row high = 0;
    for (const Source& term : terms) {
      const Row added = warp.row(term) ^ term.flip;
      low = low + added;
      high = high + (warp.row(term, 1) ^ term.flip) + carries(low, added);
    }
    warp.write(d, mask, low);
    warp.write(d.plus_rows(1), mask, high);
  };
}

Action add_three(Form& form) {
  if (form.take("64")) return add_wide(form);
  const bool extended = form.take("X");
  const Result d = form.result();
  const std::array carries_out{form.predicate_result(), form.predicate_result()};
  const Source a = form.integer();
  const Source b = form.integer();
  const Source c = form.opcode().is(Op::IADD) ? Source{} : form.integer();
  if (!extended && carries_out[0].is_discarded() && carries_out[1].is_discarded()) {
    return [=](Warp& warp, LaneMask mask) { warp.write(d, mask, warp.read(a) + warp.read(b) + warp.read(c)); };
  }
  const std::array carries_in{form.predicate_or(never_true), form.predicate_or(never_true)};
  const std::uint32_t increments = a.increment + b.increment + c.increment;
  return [=](Warp& warp, LaneMask mask) {
    CarryChain chain(warp.read(a.without_increment()));
    chain.add(warp.read(b.without_increment()));
    if (!c.is_zero() || c.flip != 0) chain.add(warp.read(c.without_increment()));
    if (extended) chain.add(ones_in(warp.read(carries_in[0])) + ones_in(warp.read(carries_in[1])));
    if (increments != 0) chain.add(increments);
    warp.write(d, mask, chain.sum());
    warp.write(carries_out[0], mask, chain.once());
    warp.write(carries_out[1], mask, chain.twice());
  };
}

template <class Factor>
Action multiply_add_wide(Form& form, bool high, bool extended) {
  const Result d = form.result(high ? 1 : 2);
  const PredicateResult carry_out = form.predicate_result();
  const Source a = form.integer();
  const Source b = form.integer();
  const Source c = form.integer(2);
  const Predicate carry_in = extended ? form.predicate() : never_true;
  // Most addresses are made so.
  const bool only_adds = !high && !extended && carry_out.is_discarded() && c.flip == 0;
  return [=](Warp& warp, LaneMask mask) {
    const Row low = warp.read(a) * warp.read(b);
    const Row upper = upper_products(warp.read<Factor>(a), warp.read<Factor>(b));
    if (only_adds) {
      const Row sum = low + warp.row(c);
      const Row upper_sum = upper + warp.row(c, 1) + carries(sum, low);
      warp.write(d, mask, sum);
      return warp.write(d.plus_rows(1), mask, upper_sum);
    }
    CarryChain lower(low);
    lower.add(warp.read(c.without_increment()));
    if (extended || c.increment != 0) lower.add(ones_in(warp.read(carry_in)) + c.increment);
    CarryChain higher(upper);
    higher.add(warp.read(c.plus_rows(1).without_increment()));
    higher.add(ones_in(lower.once()));
    if (!high) warp.write(d, mask, lower.sum());
    warp.write(d.plus_rows(high ? 0 : 1), mask, higher.sum());
    warp.write(carry_out, mask, higher.once());
  };
}

Action multiply_add(Form& form) {
  // These three only say what the operands come to.
  form.allow({"MOV", "IADD", "SHL"});
  const bool is_signed = !form.take("U32");
  const bool extended = form.take("X");
  if (const std::optional<int> part = form.take_one_of({"WIDE", "HI"})) {
    return (is_signed ? multiply_add_wide<std::int32_t> : multiply_add_wide<std::uint32_t>)(form, *part == 1, extended);
  }
  const Result d = form.result();
  const Source a = form.integer();
  const Source b = form.integer();
  const Source c = form.integer();
  if (extended) {
    return [=, carry = form.predicate()](Warp& warp, LaneMask mask) {
      warp.write(d, mask, warp.read(a) * warp.read(b) + warp.read(c) + ones_in(warp.read(carry)));
    };
  }
  if (a.is_zero() && a.flip == 0) return [=](Warp& warp, LaneMask mask) { warp.write(d, mask, warp.read(c)); };
  return [=](Warp& warp, LaneMask mask) { warp.write(d, mask, warp.read(a) * warp.read(b) + warp.read(c)); };
}

/// `LEA`: (a << shift) + b, or with `.HI` the upper word of the shifted pair c:a. A sign before a acts after the shift.
Action shift_and_add(Form& form) {
  const bool high = form.take("HI");
  const bool extended = form.take("X");
  const bool extends_sign = form.take("SX32");
  const Result d = form.result();
  const PredicateResult carry_out = form.predicate_result();
  const Source a = form.integer();
  const Source b = form.integer();
  const Source c = high && !extends_sign ? form.integer() : Source{};
  const auto shift = static_cast<int>(form.immediate() & 31);
  const Predicate carry_in = extended ? form.predicate() : never_true;
  const std::uint32_t increments = a.increment + b.increment;
  return [=](Warp& warp, LaneMask mask) {
    const Row& low = warp.row(a);
    Row shifted = (extends_sign ? (low.as<std::int32_t>() >> 31).as<std::uint32_t>() : (high ? warp.row(c) : low))
                  << shift;
    if (high && shift != 0) shifted = shifted | low >> (32 - shift);
    CarryChain chain(shifted ^ a.flip);
    chain.add(warp.read(b.without_increment()));
    if (extended || increments != 0) chain.add(ones_in(warp.read(carry_in)) + increments);
    warp.write(d, mask, chain.sum());
    warp.write(carry_out, mask, chain.once());
  };
}

Action absolute_value(Form& form) {
  const Result d = form.result();
  return [=, a = form.integer()](Warp& warp, LaneMask mask) {
    warp.write(d, mask, greater(warp.read<std::int32_t>(a), (Row(0) - warp.read(a)).as<std::int32_t>()));
  };
}

template <class Value>
Action compare_pairs(Form& form, const Comparison& comparison) {
  const std::array results{form.predicate_result(), form.predicate_result()};
  const Source a = form.integer(2);
  const Source b = form.integer(2);
  return [=, other = form.predicate()](Warp& warp, LaneMask mask) {
    const LaneMask outcome = comparison.of(warp.read<Value>(a), warp.read<Value>(b));
    const LaneMask joined_with = warp.read(other);
    warp.write(results[0], mask, comparison.joined(outcome, joined_with));
    warp.write(results[1], mask, comparison.joined(~outcome, joined_with));
  };
}

/// With `.EX` it compares the upper words of two pairs, and a last predicate says how the lower words compared.
Action compare_integers(Form& form) {
  const Comparison comparison(form);
  if (form.take("S64")) return compare_pairs<std::int64_t>(form, comparison);
  if (form.take("U64")) return compare_pairs<std::uint64_t>(form, comparison);
  const std::uint32_t bias = form.take("U32") ? float_sign : 0;
  const bool extended = form.take("EX");
  const std::array results{form.predicate_result(), form.predicate_result()};
  const Source a = form.integer();
  const Source b = form.integer();
  const Predicate other = form.predicate();
  const Predicate lower = extended ? form.predicate() : always;
  return [=](Warp& warp, LaneMask mask) {
    const auto x = (warp.read(a) ^ bias).as<std::int32_t>();
    const auto y = (warp.read(b) ^ bias).as<std::int32_t>();
    const LaneMask tied = extended ? where_equal(x, y) : 0;
    const LaneMask outcome = (comparison.of(x, y) & ~tied) | (warp.read(lower) & tied);
    const LaneMask joined_with = warp.read(other);
    warp.write(results[0], mask, comparison.joined(outcome, joined_with));
    warp.write(results[1], mask, comparison.joined(~outcome, joined_with));
  };
}

}  // namespace

void add_integer_instructions(DecoderTable& table) {
  table.add({Op::IADD, Op::IADD3, Op::UIADD3}, add_three);
  table.add({Op::IMAD, Op::UIMAD}, multiply_add);
  table.add({Op::LEA, Op::ULEA}, shift_and_add);
  table.add({Op::IABS, Op::UIABS}, absolute_value);
  table.add({Op::ISETP, Op::UISETP}, compare_integers);
}

}  // namespace warpstack::executor
