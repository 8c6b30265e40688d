// Barriers of a CTA and of a cluster, fences and sleep. Every copy and MMA ends as it is issued, so the instructions
// that wait for those have nothing to do.

#include "executor/instructions/decoders.hpp"

namespace warpstack::executor {
namespace {

Action barrier(Form& form) {
  form.allow({"DEFER_BLOCKING"});
  const bool waits = form.require_one_of({"ARV", "SYNC", "RED"}) != 0;
  const auto reduction = static_cast<BarrierArrival::Reduction>(form.take_one_of({"POPC", "AND", "OR"}).value_or(0));
  form.set_flow(DataFlow::decisive);
  const Source number = form.integer();
  const Source threads = form.has_operand() && !form.next_is_predicate() ? form.integer() : Source{};
  // One register can hold both, with the count in its upper half.
  const int shift = !number.is_literal && !threads.is_literal ? 16 : 0;
  return [=, vote = form.predicate_or(never_true)](Warp& warp, LaneMask mask) {
    const int lane = first_lane(mask);
    const BarrierArrival arrival{
        static_cast<std::uint32_t>(warp.word(number, lane) & trace::NamedBarrier::number_bits),
        static_cast<std::uint32_t>(warp.word(threads, lane) >> shift & trace::NamedBarrier::thread_bits), reduction,
        mask, mask & warp.read(vote)};
    trace::to_values(trace::NamedBarrier{arrival.number, arrival.threads}, warp.values());
    waits ? warp.wait_at_barrier(arrival) : warp.cta().arrive(warp, arrival, false);
  };
}

Action read_barrier_result(Form& form) {
  form.require_one_of({"RESULT"});
  const Result d = form.result();
  const PredicateResult is_true = form.predicate_result();
  return [=, result = form.implicit_source(rows::barrier_result)](Warp& warp, LaneMask mask) {
    warp.write(d, mask, warp.row(result));
    warp.write(is_true, mask, ~where_equal(warp.row(result), 0));
  };
}

void arrive_in_cluster(Warp& warp, LaneMask /*mask*/) {
  if (warp.cluster_arrival != warp.cluster().barrier_openings())
    warp.cluster_arrival = warp.cluster().arrive_at_barrier();
}

void wait_for_cluster(Warp& warp, LaneMask /*mask*/) {
  if (warp.cluster_arrival == warp.cluster().barrier_openings()) warp.retry_later();
}

/// What follows a fence must not be seen before the updates that wait for the cluster's turn.
Action memory_fence(Form& form) {
  form.allow({"ALL", "SC", "MMIO"});
  if (form.require_one_of({"CTA", "SM", "GPU", "SYS", "VC"}) < 2) return do_nothing;
  return [](Warp& warp, LaneMask /*mask*/) {
    if (!warp.cluster().updates().empty()) warp.waits_for_turn();
  };
}

Action sleep(Form& form) {
  form.allow({"SYNCS", "WARP", "RAND"});
  form.set_flow(DataFlow::decisive);
  return [time = form.integer()](Warp& warp, LaneMask mask) {
    constexpr std::uint32_t longest = 1'000'000;
    warp.cluster().sleep(std::min(warp.word(time, first_lane(mask)), longest));
    warp.values().clear();
    add_lane_values(warp.values(), warp.row(time), mask);
    warp.yield();
  };
}

/// A warp always gets the registers that it asks for.
Action set_register_count(Form& form) {
  form.allow({"DEALLOC", "TRY_ALLOC", "CTAPOOL"});
  const PredicateResult got_them = form.predicate_result();
  form.immediate();
  return [=](Warp& warp, LaneMask /*mask*/) { warp.write(got_them, all_lanes, all_lanes); };
}

/// These change no register and no memory, whatever their modifiers and operands.
Action only_timing(Form& form) {
  form.ignore_all();
  return do_nothing;
}

/// A prefetch cannot fault, but its addresses belong in the trace.
Action control_cache(Form& form) {
  form.ignore_all();
  if (form.decoded().addresses.empty()) return do_nothing;
  return [address = form.address()](Warp& warp, LaneMask mask) { warp.addresses.compute(warp, address, mask); };
}

}  // namespace

void add_synchronisation(DecoderTable& table) {
  table.add({Op::BAR}, barrier);
  table.add({Op::B2R}, read_barrier_result);
  table.add({Op::UCGABAR_ARV}, [](Form& /*form*/) -> Action { return arrive_in_cluster; });
  table.add({Op::UCGABAR_WAIT}, [](Form& /*form*/) -> Action { return wait_for_cluster; });
  table.add({Op::MEMBAR}, memory_fence);
  table.add({Op::NANOSLEEP}, sleep);
  table.add({Op::USETMAXREG}, set_register_count);
  table.add({Op::CCTL, Op::CCTLL, Op::UTMACCTL}, control_cache);
  table.add({Op::NOP, Op::PMTRIG, Op::FENCE, Op::ERRBAR, Op::CGAERRBAR, Op::DEPBAR, Op::LDGDEPBAR, Op::UTMACMDFLUSH,
             Op::WARPGROUP, Op::WARPGROUPSET, Op::USETSHMSZ, Op::PREEXIT, Op::ACQBULK, Op::UVIRTCOUNT, Op::ACQSHMINIT},
            only_timing);
}

}  // namespace warpstack::executor
