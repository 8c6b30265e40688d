// Logic on predicates, and moving them to and from registers.

#include "executor/instructions/decoders.hpp"
#include "executor/instructions/truth_table.hpp"

namespace warpstack::executor {
namespace {

/// A predicate, or the sign of a register.
struct Condition {
  explicit Condition(Form& form) : is_sign(!form.next_is_predicate()) {
    if (!is_sign) predicate = form.predicate();
    if (is_sign) reg = form.integer();
    if (is_sign) form.take_suffix({"SIGN"});
  }

  [[nodiscard]] LaneMask in(const Warp& warp) const {
    return is_sign ? where_less(warp.read<std::int32_t>(reg), 0) : warp.read(predicate);
  }

  bool is_sign;
  Predicate predicate;
  Source reg;
};

Action predicate_logic(Form& form) {
  form.require_one_of({"LUT"});
  const std::array results{form.predicate_result(), form.predicate_result()};
  const std::array in{Condition(form), Condition(form), Condition(form)};
  const std::array functions{TruthTable(form.immediate()), TruthTable(form.immediate())};
  return [=](Warp& warp, LaneMask mask) {
    const std::array values{in[0].in(warp), in[1].in(warp), in[2].in(warp)};
    warp.write(results[0], mask, functions[0](values[0], values[1], values[2]));
    warp.write(results[1], mask, functions[1](values[0], values[1], values[2]));
  };
}

Action select_pair(Form& form) {
  const Result d = form.result(2);
  const Source a = form.integer(2);
  const Source b = form.integer(2);
  return [=, takes_a = form.predicate()](Warp& warp, LaneMask mask) {
    warp.write(d, mask, select(warp.read(takes_a), warp.read<std::uint64_t>(a), warp.read<std::uint64_t>(b)));
  };
}

Action select_by_predicate(Form& form) {
  if (form.take("64")) return select_pair(form);
  const bool is_float = form.opcode().is(Op::FSEL, Op::UFSEL);
  const bool flushes = is_float && form.take("FTZ");
  const Result d = form.result();
  const Source a = is_float ? form.real() : form.integer();
  const Source b = is_float ? form.real() : form.integer();
  return [=, takes_a = form.predicate()](Warp& warp, LaneMask mask) {
    const Lanes<float> chosen = select(warp.read(takes_a), warp.read(a), warp.read(b)).as<float>();
    warp.write(d, mask, flushes ? per_lane([](float x) { return flush_denormal(x); }, chosen) : chosen);
  };
}

/// The predicates that the last operand chooses become bits of one byte of a register.
Action predicates_to_register(Form& form) {
  const int shift = 8 * form.take_one_of({"B0", "B1", "B2", "B3"}).value_or(0);
  const Result d = form.result();
  std::vector<Predicate> chosen;
  while (form.next_is_predicate()) chosen.push_back(form.predicate());
  const Source rest = form.integer();
  const auto replaced = static_cast<std::uint32_t>((form.immediate() & 0xff) << shift);
  return [=](Warp& warp, LaneMask mask) {
    Row bits = warp.read(rest) & ~replaced;
    for (const Predicate predicate : chosen)
      bits = select(warp.read(predicate), bits | 1U << (shift + predicate.index % 8), bits);
    warp.write(d, mask, bits);
  };
}

Action register_to_predicates(Form& form) {
  std::vector<PredicateResult> chosen;
  while (form.next_is_predicate()) chosen.push_back(form.predicate_result());
  const Source bits = form.integer();
  const int shift = 8 * form.take_suffix({"B0", "B1", "B2", "B3"}).value_or(0);
  form.immediate();
  return [=](Warp& warp, LaneMask mask) {
    for (const PredicateResult predicate : chosen) {
      warp.write(predicate, mask, ~where_equal(warp.read(bits) & 1U << (shift + predicate.index % 8), 0));
    }
  };
}

}  // namespace

void add_predicate_instructions(DecoderTable& table) {
  table.add({Op::PLOP3, Op::UPLOP3}, predicate_logic);
  table.add({Op::SEL, Op::USEL, Op::FSEL, Op::UFSEL}, select_by_predicate);
  table.add({Op::P2R, Op::UP2UR}, predicates_to_register);
  table.add({Op::R2P, Op::UR2UP}, register_to_predicates);
}

}  // namespace warpstack::executor
