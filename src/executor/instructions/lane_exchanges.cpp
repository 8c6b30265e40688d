// Instructions in which lanes see each other's values.

#include "base/bits.hpp"
#include "executor/instructions/decoders.hpp"

namespace warpstack::executor {
namespace {

/// After `WARPSYNC.COLLECTIVE`, the partners of an exchange may stand at different instructions. Then each group first
/// leaves its operand and waits for the others. Returns the lanes that take part, or 0 if it must be executed again.
LaneMask gather_partners(Warp& warp, LaneMask mask, Row& values) {
  Warp::Collective& collective = warp.collective;
  if ((collective.lanes & mask) == 0) return mask;
  const LaneMask partners = collective.partners[first_lane(mask)] & warp.lanes.live();
  if ((partners & ~warp.lanes.active) == 0) return mask;
  collective.have_brought ^= mask;
  if ((collective.have_brought & mask) == 0) {
    values = collective.brought;
    return partners;
  }
  collective.brought = select(mask, values, collective.brought);
  warp.undo();
  warp.lanes.meet(warp.lanes.active, Divergence::meeting_of(partners), partners);
  warp.settle();
  return 0;
}

/// A uniform result is written in all lanes.
LaneMask lanes_to_write(bool is_uniform, LaneMask mask) { return is_uniform ? all_lanes : mask; }

/// The last operand holds a bound for the source lane, and above that the bits which divide the warp into segments.
Action shuffle(Form& form) {
  enum Mode : std::uint8_t { index, up, down, butterfly };
  const auto mode = static_cast<Mode>(form.require_one_of({"IDX", "UP", "DOWN", "BFLY"}));
  const PredicateResult is_in_range = form.predicate_result();
  const Result d = form.result();
  const std::array in{form.integer(), form.integer(), form.integer()};
  form.set_flow(DataFlow::across_lanes);
  return [=](Warp& warp, LaneMask mask) {
    Row values = warp.read(in[0]);
    if (gather_partners(warp, mask, values) == 0) return;
    const Row lane = lane_numbers();
    const Row b = warp.read(in[1]) & 31;
    const Row within = (warp.read(in[2]) >> 8 & 31) ^ 31;
    const Row segment = lane & (within ^ 31);
    const auto bound = (segment | (warp.read(in[2]) & within)).as<std::int32_t>();
    const Row source =
        mode == index ? segment | (b & within) : (mode == up ? lane - b : (mode == down ? lane + b : lane ^ b));
    const LaneMask outside =
        mode == up ? where_less(source.as<std::int32_t>(), bound) : where_less(bound, source.as<std::int32_t>());
    warp.write(
        d, mask,
        per_lane([&](std::uint32_t from) { return values[static_cast<int>(from)]; }, select(outside, lane, source)));
    warp.write(is_in_range, mask, ~outside);
  };
}

Action vote(Form& form) {
  enum Mode : std::uint8_t { all, any, same };
  const auto mode = static_cast<Mode>(form.require_one_of({"ALL", "ANY", "EQ"}));
  const bool is_uniform = form.opcode().is(Op::VOTEU);
  const Result ballot = form.next_is_predicate() ? Result{} : form.result();
  const PredicateResult outcome = form.predicate_result();
  form.set_flow(DataFlow::across_lanes);
  return [=, given = form.predicate()](Warp& warp, LaneMask mask) {
    Row values = select(warp.read(given), Row(1), Row(0));
    const LaneMask voters = gather_partners(warp, mask, values);
    if (voters == 0) return;
    const LaneMask votes = voters & where_equal(values, 1);
    const bool passes = mode == any ? votes != 0 : votes == voters || (mode == same && votes == 0);
    warp.write(ballot, lanes_to_write(is_uniform, mask), Row(votes));
    warp.write(outcome, lanes_to_write(is_uniform, mask), passes ? all_lanes : 0);
  };
}

Action match(Form& form) {
  const bool needs_all = form.require_one_of({"ANY", "ALL"}) == 1;
  const bool is_wide = form.take("U64");
  const PredicateResult all_agree = form.predicate_result();
  const Result d = form.result();
  form.set_flow(DataFlow::across_lanes);
  return [=, a = form.integer(is_wide ? 2 : 1)](Warp& warp, LaneMask mask) {
    Row low = warp.row(a);
    const Row high = is_wide ? warp.row(a, 1) : 0;
    const LaneMask partners = gather_partners(warp, mask, low);
    if (partners == 0) return;
    if (is_wide && partners != mask)
      throw LaneFault(FaultKind::instruction, first_lane(mask),
                      "matches 64 bits with lanes that are elsewhere, which the executor cannot");
    const Row peers = per_lane(
        [&](std::uint32_t x, std::uint32_t y) { return partners & where_equal(low, x) & where_equal(high, y); }, low,
        high);
    const bool agree = peers[first_lane(mask)] == partners;
    warp.write(d, mask, needs_all && !agree ? 0 : peers);
    warp.write(all_agree, mask, agree ? all_lanes : 0);
  };
}

Action reduce_floats(Form& form) {
  const int mode = form.require_one_of({"MIN", "MAX", "MINABS", "MAXABS"});
  const MinMax choice{.keeps_nan = form.take("NAN")};
  const Result d = form.result();
  form.set_flow(DataFlow::across_lanes);
  return [=, a = form.integer()](Warp& warp, LaneMask mask) {
    Row values = warp.read(a) & (mode < 2 ? ~0U : ~float_sign);
    const LaneMask partners = gather_partners(warp, mask, values);
    if (partners == 0) return;
    const Lanes<float> numbers = values.as<float>();
    float all = numbers[first_lane(partners)];
    for (const int lane : SetBits(partners)) all = choice(1 - mode % 2, all, numbers[lane], 0);
    warp.write(d, all_lanes, Lanes<float>(all));
  };
}

Action reduce_lanes(Form& form) {
  if (form.take("F32")) return reduce_floats(form);
  enum Mode : std::uint8_t { bit_and, bit_or, bit_xor, sum, min, max };
  const auto mode = static_cast<Mode>(form.take_one_of({"AND", "OR", "XOR", "SUM", "MIN", "MAX"}).value_or(0));
  const std::uint32_t bias = form.take("S32") ? float_sign : 0;
  const Result d = form.result();
  form.set_flow(DataFlow::across_lanes);
  return [=, a = form.integer()](Warp& warp, LaneMask mask) {
    Row values = warp.read(a);
    const LaneMask partners = gather_partners(warp, mask, values);
    if (partners == 0) return;
    std::uint32_t all = values[first_lane(partners)];
    for (const int lane : SetBits(partners & (partners - 1))) {
      const std::uint32_t x = values[lane];
      const bool is_less = (x ^ bias) < (all ^ bias);
      all = std::array{all & x, all | x, all ^ x, all + x, is_less ? x : all, is_less ? all : x}.at(mode);
    }
    warp.write(d, all_lanes, Row(all));
  };
}

Action elect(Form& form) {
  const PredicateResult is_chosen = form.predicate_result();
  const Result d = form.result();
  form.set_flow(DataFlow::across_lanes);
  return [=, stands = form.predicate()](Warp& warp, LaneMask mask) {
    const LaneMask candidates = mask & warp.read(stands);
    warp.write(d, all_lanes, Row(first_lane(candidates)));
    warp.write(is_chosen, mask, candidates & (0 - candidates));
  };
}

/// Takes the first lane's value. The predicate is true in the lanes that hold another, or with `.OR` was true already.
Action move_to_uniform(Form& form) {
  const bool accumulates = form.take("OR");
  // These say why the compiler knows that all lanes agree.
  form.take_one_of({"BROADCAST", "FILL"});
  const PredicateResult differs = form.predicate_result();
  const Result d = form.result();
  form.set_flow(DataFlow::across_lanes);
  return [=, a = form.integer()](Warp& warp, LaneMask mask) {
    const Row value = warp.word(a, first_lane(mask));
    warp.write(differs, mask,
               ~where_equal(warp.row(a), value) | (accumulates ? warp.read(Predicate{differs.index}) : 0));
    warp.write(d, all_lanes, value);
  };
}

/// Eight rows of 32 numbers of 4 bits become bytes, in two registers. Four lanes hold each row.
Action widen_matrix(Form& form) {
  const std::uint32_t sign = form.require_one_of({"U4TO8", "S4TO8"}) == 1 ? 8 : 0;
  const Result d = form.result(2);
  form.set_flow(DataFlow::across_lanes);
  return [=, a = form.integer()](Warp& warp, LaneMask mask) {
    const Row given = warp.read(a);
    for (int half = 0; half < 2; ++half) {
      const auto of_lane = [&](std::uint32_t lane) {
        const std::uint32_t numbers = given[static_cast<int>(lane / 4 * 4 + lane / 2 % 2) + 2 * half] >> lane % 2 * 16;
        std::uint32_t bytes = 0;
        for (int n = 0; n < 4; ++n) bytes |= ((((numbers >> 4 * n & 15) ^ sign) - sign) & 0xff) << 8 * n;
        return bytes;
      };
      warp.write(d.plus_rows(half), mask, per_lane(of_lane, lane_numbers()));
    }
  };
}

Action transpose_matrix(Form& form) {
  if (form.take("M832")) return widen_matrix(form);
  form.require_one_of({"16"});
  form.require_one_of({"MT88"});
  const Result d = form.result();
  form.set_flow(DataFlow::across_lanes);
  return [=, a = form.integer()](Warp& warp, LaneMask mask) { warp.write(d, mask, transposed_8x8(warp.read(a))); };
}

}  // namespace

void add_lane_exchanges(DecoderTable& table) {
  table.add({Op::SHFL}, shuffle);
  table.add({Op::VOTE, Op::VOTEU}, vote);
  table.add({Op::MATCH}, match);
  table.add({Op::REDUX, Op::CREDUX}, reduce_lanes);
  table.add({Op::ELECT}, elect);
  table.add({Op::R2UR}, move_to_uniform);
  table.add({Op::MOVM}, transpose_matrix);
}

}  // namespace warpstack::executor
