// Mbarriers, and the stores to another CTA that report to one.

#include "executor/instructions/mbarrier.hpp"

#include "executor/instructions/decoders.hpp"
#include "executor/instructions/update_form.hpp"

namespace warpstack::executor {
namespace {

void note_mbarrier_values(Warp& warp, LaneMask mask, LaneMask passed, Source operand) {
  warp.values().assign(1, passed);
  add_lane_values(warp.values(), warp.row(operand), mask);
}

Action initialise_mbarrier(Form& form) {
  form.require_one_of({"64"});
  const Result old = form.result(2);
  const AddressOperand address = form.address();
  return [=, state = form.integer(2)](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    const Mbarrier barrier(warp, warp.addresses[first_lane(mask)], first_lane(mask));
    warp.values() = {0, warp.pair(state)};
    warp.write(old, all_lanes, Lanes<std::uint64_t>(barrier.state()));
    barrier.set_state(warp.values()[1]);
  };
}

/// A modifier says how many arrivals each lane makes (A), and how many bytes it expects (T). R stands for the operand,
/// and X for the operand as bytes that have landed. With `.TMASK`, the result's lower word holds the lanes.
Action arrive_at_mbarrier(Form& form) {
  form.allow({"TRANS64", "RED"});
  const int mode = form.take_one_of({"A1TR", "A1T0", "ART0", "A0TR", "A0TX", "A0T1"}).value_or(0);
  const bool leaves = form.take("OPTOUT");
  const bool gives_lanes = form.take("TMASK");
  const Result token = form.result(2);
  const AddressOperand address = form.address();
  return [=, operand = form.integer()](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    note_mbarrier_values(warp, mask, 0, operand);
    Row states = 0;
    for (const int lane : SetBits(mask)) states[lane] = Mbarrier(warp, warp.addresses[lane], lane).state() >> 32;
    for (const int lane : SetBits(mask)) {
      const std::uint32_t given = warp.word(operand, lane);
      const std::uint32_t arrivals = mode < 2 ? 1 : (mode == 2 ? given : 0);
      const std::array<std::int64_t, 6> landed{-std::int64_t{given}, 0, 0, -std::int64_t{given}, given, -1};
      Mbarrier(warp, warp.addresses[lane], lane).update(arrivals, landed.at(mode), leaves ? arrivals : 0);
    }
    warp.write(token, mask, Row(gives_lanes ? mask : 0));
    warp.write(token.plus_rows(1), mask, states);
  };
}

/// True once the phase differs from the operand's top bit. A `.TRYWAIT` waits, and gives up only if nothing else could
/// go on, so that the path does not depend on the order of warps.
Action check_phase(Form& form) {
  form.allow({"TRANS64"});
  const bool waits = form.take("TRYWAIT");
  const PredicateResult has_passed = form.predicate_result();
  const AddressOperand address = form.address();
  return [=, parity = form.integer()](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    LaneMask odd = 0;
    for (LaneMask left = mask; left != 0;) {
      const int lane = first_lane(left);
      const LaneMask same = left & where_equal(warp.addresses.low, warp.addresses.low[lane]);
      odd |= Mbarrier(warp, warp.addresses[lane], lane).phase() ? same : 0;
      left &= ~same;
    }
    const LaneMask passed = mask & (odd ^ where_less(warp.read<std::int32_t>(parity), 0));
    if (passed != mask && waits && !warp.cluster().is_stalled()) return warp.retry_later();
    if (passed != mask) warp.note_poll(warp.addresses[first_lane(mask)]);
    note_mbarrier_values(warp, mask, passed, parity);
    warp.write(has_passed, mask, passed);
  };
}

/// Mbarriers have no cache here.
Action invalidate_mbarrier(Form& form) {
  form.allow({"IV", "IVALL", "WB", "WBALL"});
  if (form.decoded().addresses.empty()) return do_nothing;
  return [address = form.address()](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    note_mbarrier_values(warp, mask, 0, {});
  };
}

Action mbarrier_instruction(Form& form) {
  constexpr std::array<Decoder, 4> kinds{initialise_mbarrier, arrive_at_mbarrier, check_phase, invalidate_mbarrier};
  return kinds.at(form.require_one_of({"EXCH", "ARRIVE", "PHASECHK", "CCTL"}))(form);
}

/// Once its earlier copies have landed, each lane arrives, or takes back the one byte that it said to expect.
Action arrive_after_copies(Form& form) {
  form.allow({"LDGSTSBAR", "64"});
  if (!form.opcode().has(isa::Mod::TRANSCNT, isa::Mod::ARVCNT)) return arrive_before_hopper(form);
  const bool arrives = form.require_one_of({"TRANSCNT", "ARVCNT"}) == 1;
  return [=, address = form.address()](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    for (const int lane : SetBits(mask))
      Mbarrier(warp, warp.addresses[lane], lane).update(arrives ? 1 : 0, arrives ? 0 : 1);
  };
}

/// Cluster launch control answers with the first CTA of the cluster that it has cancelled, and whether there was one.
Action cancel_cluster(Form& form) {
  const bool tells_all = form.require_one_of({"SELFCAST", "BROADCAST"}) == 1;
  const AddressOperand answer = form.address();
  return [=, barrier = form.address()](Warp& warp, LaneMask mask) {
    const int lane = first_lane(mask);
    warp.addresses.compute(warp, barrier, mask);
    const std::optional<std::uint64_t> work = warp.cluster().take_work();
    const trace::Dim3 first = warp.cluster().first_cta_of(work.value_or(0));
    const std::array<std::uint32_t, 4> words{first.x, first.y | first.z << 16, work ? 1U : 0U};
    const Address place = warp.word(answer.uniform) + answer.offset;
    check_alignment(place, sizeof words, lane);
    const std::uint64_t all = (std::uint64_t{1} << warp.launch().shape.cluster_shape().volume()) - 1;
    for (const int rank : SetBits(tells_all ? all : std::uint64_t{1} << warp.cta().rank())) {
      const Range range = find_range(warp, isa::MemorySpace::shared, in_cta(rank, place), sizeof words, lane);
      if (range.prepare_write(warp, true, lane)) std::memcpy(range.data, words.data(), sizeof words);
      Mbarrier(warp, in_cta(rank, warp.addresses[lane]), lane).update(0, sizeof words);
    }
  };
}

/// `STAS` and `REDAS`. The address is a pair: where the data go, and the mbarrier that hears of them.
Action store_asynchronously(Form& form) {
  const Update update = take_update(form, take_update_kind(form).value_or(Update::Kind::exchange));
  const int words = update.bytes / 4;
  AddressOperand address = form.address();
  if (!address.wide_reg) throw UnknownForm("its address");
  address.is_wide = false;
  return [=, data = form.data(words)](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    warp.values().clear();
    add_lane_values(warp.values(), warp.row(address.reg, 1), mask);
    const LaneMask missing = warp.launch().has_shapes ? warp.missing.in(data, words) : 0;
    for (const int lane : SetBits(mask)) {
      check_alignment(warp.addresses[lane], update.bytes, lane);
      const Range range = find_range(warp, isa::MemorySpace::shared, warp.addresses[lane], update.bytes, lane);
      std::array<std::uint32_t, 4> given{};
      for (int n = 0; n < words; ++n) given.at(n) = warp.row(data, n)[lane];
      if (range.prepare_write(warp, !has_lane(missing, lane), lane)) {
        update.apply(range.data, reinterpret_cast<const std::byte*>(given.data()), nullptr, false);
      }
      Mbarrier(warp, warp.row(address.reg, 1)[lane], lane).update(0, update.bytes);
    }
  };
}

}  // namespace

Action arrive_before_hopper(Form& form) {
  form.allow({"64"});
  const Result token = form.has_operand() ? form.result(2) : Result{};
  return [=, address = form.address()](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    Lanes<std::uint64_t> states = 0;
    for (const int lane : SetBits(mask)) {
      const Mbarrier barrier(warp, warp.addresses[lane], lane);
      states[lane] = barrier.state();
      barrier.arrive_before_hopper();
    }
    warp.write(token, mask, states);
  };
}

void add_mbarrier_instructions(DecoderTable& table) {
  table.add({Op::SYNCS}, mbarrier_instruction);
  table.add({Op::UGETNEXTWORKID}, cancel_cluster);
  table.add({Op::ARRIVES}, arrive_after_copies);
  table.add({Op::STAS, Op::REDAS}, store_asynchronously);
}

}  // namespace warpstack::executor
