#include "gpu/sm/issue_stage.hpp"

#include <bit>
#include <utility>

#include "gpu/decode/operation_timing.hpp"
#include "gpu/load_store/shared_banks.hpp"

namespace warpstack::gpu {
namespace {

constexpr std::uint32_t longest_instruction_bytes = 16;

bool falls_through(const Operation& from, const Operation& to) {
  return to.pc - from.pc - 1 < longest_instruction_bytes;
}

Stall wait_for_pipe(const Operation& operation) {
  return operation.pipe == Pipe::memory ? Stall::memory_queue : Stall::pipe_busy;
}

/// Whether a warp of regrouped threads leaves its next step out. Each warp of a CTA follows another lane, and the first
/// follows thread 0, so that the work of a CTA's leader stays.
bool is_for_other_lanes(const Warp& warp) {
  if (warp.cursor.done() || warp.flag_step == warp.step || warp.cursor.is_inserting()) return false;
  constexpr std::uint64_t lane_stride = 13;
  const std::uint64_t threads =
      warp.launch->kernel.block.volume() - std::uint64_t{trace::warp_size} * warp.number_in_cta;
  const std::uint64_t lane = lane_stride * warp.number_in_cta % std::min<std::uint64_t>(threads, trace::warp_size);
  const auto [instruction, mask] = warp.cursor.step();
  return warp.launch->program.operations()[instruction].reliefs.is_regrouped && (mask >> lane & 1) == 0;
}

/// The warp's instruction will end with a `Completion`.
void begin_access(Warp& warp) {
  ++warp.accesses_in_flight;
  warp.dependences.begin(*warp.operation);
}

/// The other lanes of an async copy only fill in zeros.
trace::LaneMask keep_reading_lanes(trace::LaneMask mask, Operands& operands) {
  const trace::LaneMask reading = mask & trace::MaskAndLanes(operands.values).mask;
  if (reading == mask) return mask;
  std::size_t nth_active = 0;
  std::size_t kept = 0;
  for (const int lane : SetBits(mask)) {
    const Address address = operands.addresses[nth_active++];
    if ((reading >> lane & 1) != 0) operands.addresses.listed[kept++] = address;
  }
  operands.addresses.strided = false;
  return reading;
}

}  // namespace

void IssueStage::start_warps(SmWarpSet warps) {
  for (const int slot : SetBits(warps)) {
    sm_.warps[slot].start(sm_.now);
    if (sm_.warps[slot].watched) causes_.forget(slot);
    load_next_step(slot);
  }
}

[[gnu::always_inline]] inline void IssueStage::load_next_step(int warp) {
  Warp& next = sm_.warps[warp];
  if (next.flag_step == next.step) units_.waits.pass_events(next);
  if (next.cursor.done()) return finish_issuing(warp);
  const trace::Step step = next.cursor.step();
  const Operation* previous = std::exchange(next.operation, &next.launch->program.operations()[step.instruction]);
  next.guarded = (next.last_mask & ~step.mask) != 0 && next.launch->program.infers_guards();
  if (previous != nullptr && (previous->is_branch || !falls_through(*previous, *next.operation))) {
    if (next.operation->reliefs.is_regrouped && is_for_other_lanes(next)) [[unlikely]] {
      next.operation = previous;
      return skip_other_lanes(warp);
    }
    next.guarded = false;
    const bool diverges = next.last_mask != 0 && step.mask != 0 && (next.last_mask & step.mask) == 0;
    const Cycle latency = (falls_through(*previous, *next.operation) ? 0 : sm_.settings.sm.jump_latency) +
                          (diverges ? sm_.settings.sm.divergence_latency : 0);
    next.earliest = longer(next.earliest, Wait(sm_.now + latency, Stall::branch));
  }
  if (next.operation->may_block || next.flag_step == next.step) units_.waits.prepare(next);
  check_ready(warp);
}

[[gnu::noinline]] void IssueStage::skip_other_lanes(int warp) {
  for (Warp& skipping = sm_.warps[warp]; is_for_other_lanes(skipping); ++skipping.step) skipping.cursor.advance();
  load_next_step(warp);
}

void IssueStage::check_ready(int warp) {
  SmState& sm = sm_;
  Warp& waiting = sm.warps[warp];
  waiting.state = Warp::State::blocked;
  if (waiting.earliest.is_open_ended() || !fetch(warp)) return;
  if (waiting.may_block && !units_.waits.lets_through(warp)) return;

  const Operation& operation = *waiting.operation;
  Wait ready = longer(waiting.earliest, waiting.dependences.wait_for(operation, waiting.guarded, sm.settings.sm));
  if (operation.action == Action::warpgroup_wait) {
    ready = longer(ready, Wait(waiting.mmas.at_most(operation.count).until(), Stall::tensor));
  }
  // A load that completed just now may have been the last of several, of which another ended earlier.
  waiting.ready = longer(ready, Wait(sm.now, ready.reason()));
  if (ready.is_open_ended()) return;
  waiting.state = Warp::State::runnable;
  sm.sub_cores[sub_core_of(warp)].mark_ready(slot_in_sub_core(warp), waiting.ready.until(), operation);
}

inline bool IssueStage::fetch(int warp) {
  Warp& fetching = sm_.warps[warp];
  const Operation& operation = *fetching.operation;
  const auto waits_for_l2 = [&](Cycle ready, Stall reason) {
    fetching.earliest = longer(fetching.earliest, Wait(ready, reason));
    if (ready == never) fetching_warps_ |= SmWarpSet{1} << warp;
    return ready == never;
  };
  if (const std::uint32_t line = operation.pc / line_bytes;
      line != fetching.code_line && !operation.reliefs.is_fetched) {
    if (waits_for_l2(units_.fetch.code_ready(operation.pc, reader_for(fetching)), Stall::instruction_fetch))
      return false;
    fetching.code_line = line;
  }
  return !operation.reads_constant ||
         !waits_for_l2(units_.fetch.constant_ready(operation, reader_for(fetching)), Stall::constant);
}

void IssueStage::run_until(Cycle end) {
  SmState& sm = sm_;
  for (Cycle cycle = next_issue(); cycle < end; cycle = next_issue()) {
    sm.now = cycle;
    unsigned due = 0;
    for (std::size_t n = 0; n < sm.sub_cores.size(); ++n) due |= (sm.sub_cores[n].next_issue() <= cycle ? 1U : 0U) << n;
    for (const int sub_core : SetBits(due)) {
      const int slot = sm.sub_cores[sub_core].select(cycle, *sm.statistics);
      if (slot != SubCore::no_warp) issue(sub_core * most_warps_per_sub_core + slot);
    }
  }
}

[[gnu::always_inline]] inline void IssueStage::issue(int warp) {
  SmState& sm = sm_;
  Warp& issuing = sm.warps[warp];
  const Operation& operation = *issuing.operation;
  const auto [instruction, mask] = issuing.cursor.step();
  const Cycle now = sm.now;
  const Cycle ready = issuing.ready.until();
  const Cycle passed_over =
      std::min(sm.sub_cores[sub_core_of(warp)].occupy(slot_in_sub_core(warp), operation, now), now - ready);

  Counts& counts = sm.counts_of(issuing);
  ++counts[Counter::warp_instructions];
  counts[issuing.ready.reason()] += ready - issuing.last_issue - 1;
  counts[Stall::not_selected] += passed_over;
  counts[wait_for_pipe(operation)] += now - ready - passed_over;
  if (flash_stalls_.is_needed()) [[unlikely]] {
    flash_stalls_.reassign(issuing.ready.reason(), issuing.last_issue + 1, ready, counts);
    if (operation.pipe == Pipe::memory) flash_stalls_.reassign(Stall::memory_queue, ready + passed_over, now, counts);
  }
  sm.statistics->of_instruction(issuing.launch->slot, instruction) +=
      {1, std::popcount(mask), now - issuing.last_issue - 1};
  if (issuing.watched) report_issue(warp, passed_over);

  issuing.last_issue = now;
  issuing.last_mask = mask;
  issuing.earliest = Wait(now + operation.issue_gap, operation.gap_stall);
  issuing.state = Warp::State::issuing;
  operation.is_plain ? issuing.dependences.run_from(operation, now) : execute(warp, mask);
  issuing.cursor.advance();
  ++issuing.step;
  load_next_step(warp);
}

void IssueStage::profile_stalls(int warp, Cycle passed_over) {
  const Warp& issuing = sm_.warps[warp];
  std::vector<StallCounts>& code = sm_.statistics->profile_of(issuing.launch->slot).stalls;
  auto& waited = code[issuing.cursor.step().instruction].waited;
  const Cycle unready = issuing.ready.until() - issuing.last_issue - 1;
  waited[issuing.ready.reason()] += unready;
  waited[Stall::not_selected] += passed_over;
  waited[wait_for_pipe(*issuing.operation)] += sm_.now - issuing.ready.until() - passed_over;
  if (const auto cause = causes_.take_cause(warp, issuing, sm_.now)) code[*cause].caused += unready;
}

[[gnu::noinline]] void IssueStage::report_issue(int warp, Cycle passed_over) {
  const Warp& issuing = sm_.warps[warp];
  const Launch& launch = *issuing.launch;
  if (launch.profiles_stalls) profile_stalls(warp, passed_over);
  if (!launch.watches_all_warps && !launch.watches(sm_.cta_of(issuing).position, issuing.number_in_cta)) return;
  const auto [instruction, mask] = issuing.cursor.step();
  sm_.outbox.emplace_back(WarpIssue{.command = issuing.launch->command,
                                    .cta = sm_.cta_of(issuing).position,
                                    .warp = issuing.number_in_cta,
                                    .instruction = &issuing.launch->reader->code().instructions[instruction],
                                    .reason = issuing.ready.reason(),
                                    .waits_from = sm_.clock.time_of(issuing.last_issue + 1),
                                    .ready = sm_.clock.time_of(issuing.ready.until()),
                                    .at = sm_.clock.time_of(sm_.now),
                                    .slot = warp,
                                    .active_lanes = mask});
}

void IssueStage::execute(int warp, trace::LaneMask mask) {
  Warp& issuing = sm_.warps[warp];
  const Operation& operation = *issuing.operation;
  if (operation.action != Action::mbarrier_wait) units_.waits.read_operands(issuing, mask, operands_);
  if (operation.checks_ahead && issuing.check_succeeded) return units_.waits.start_check(warp);
  if (operation.pipe == Pipe::memory) return access_memory(warp, mask);
  if (operation.action == Action::constant_load) return load_constant(warp, mask != 0 ? take_turn(operation) : sm_.now);
  if (operation.action == Action::warpgroup_mma) return resume(units_.tensor.issue(warp, mask));
  if (operation.action == Action::tma_commit && mask != 0) {
    begin_access(issuing);
  } else {
    issuing.dependences.run_from(operation, operation.is_sm_wide && mask != 0 ? take_turn(operation) : sm_.now);
  }
  if (mask == 0) return;
  execute_in_unit(warp, mask);
  take_completions();
}

void IssueStage::execute_in_unit(int warp, trace::LaneMask mask) {
  Warp& issuing = sm_.warps[warp];
  switch (issuing.operation->action) {
    case Action::barrier_wait:
    case Action::barrier_arrive:
      return resume(units_.sync.arrive_at_barrier(warp, operands_));
    case Action::mbarrier_create:
      return units_.sync.create_mbarriers(issuing, mask, operands_);
    case Action::mbarrier_update:
      return units_.sync.update_mbarriers(issuing, mask, operands_);
    case Action::cluster_arrive:
      return units_.sync.arrive_at_cluster_barrier(issuing);
    case Action::give_registers:
      return units_.sync.give_registers(issuing);
    case Action::trigger_dependents:
      return units_.sync.trigger_dependents(issuing);
    case Action::tensor_copy:
      return units_.copies.copy_tensor(issuing, operands_);
    case Action::bulk_copy:
      return units_.copies.copy_bulk(issuing, operands_);
    case Action::listed_copy:
      return units_.copies.copy_listed(issuing, operands_);
    case Action::remote_store:
      return units_.copies.store_remotely(issuing, mask, operands_);
    case Action::descriptor_prefetch:
      return units_.copies.submit(issuing, {.descriptor = operands_.addresses[0]});
    case Action::tma_commit:
      return units_.copies.submit(issuing, {.flush = {issuing.operation, warp}});
    case Action::invalidate_l1:
      return units_.load_store.l1().invalidate();
    case Action::tcgen_mma:
      return units_.tcgen.multiply(issuing, operands_);
    case Action::tcgen_copy:
      return units_.tcgen.copy(issuing);
    case Action::tcgen_commit:
      return units_.tcgen.commit(issuing, operands_);
    case Action::take_columns:
      return units_.tcgen.take_columns(warp, operands_);
    case Action::give_columns:
      return resume(units_.tcgen.give_columns(issuing, operands_));
    case Action::cancel_cluster:
      return units_.sync.cancel_cluster(issuing, operands_);
    default:
      if (issuing.operation->gap_stall != Stall::sleep) return;
      issuing.earliest =
          Wait(sm_.now + sleep_cycles(trace::LaneValues{operands_.values}[0], sm_.settings.sm), Stall::sleep);
  }
}

void IssueStage::access_memory(int warp, trace::LaneMask mask) {
  Warp& issuing = sm_.warps[warp];
  const Operation& operation = *issuing.operation;
  const int sub_core = sub_core_of(warp);
  memory_handover_free_[sub_core] = sm_.now + operation.interval;
  if (mask != 0) {
    int copy_passes = 0;
    if (operation.action == Action::async_copy) {
      copy_passes =
          async_copy_passes(operation, mask, trace::MaskAndLanes(operands_.values).lanes, sm_.settings.shared);
      if (operation.has_values) mask = keep_reading_lanes(mask, operands_);
    }
    if (operation.action == Action::async_arrive) {
      const int lanes = std::popcount(mask);
      issuing.arrivals.push({SharedAddress(operands_.addresses[0]), lanes * operation.mbarrier.arrivals,
                             lanes * operation.mbarrier.bytes});
    }
    begin_access(issuing);
    units_.load_store.issue(
        {operation, *issuing.launch, warp, sub_core, mask, operands_.addresses, sm_.cta_of(issuing).rank, copy_passes},
        sm_.now, *sm_.statistics);
    take_completions();
  } else if (operation.has_addresses) {
    ++(*sm_.statistics)[issuing.launch->slot][Counter::shared_wavefronts];
  }
  update_memory_pipe(sub_core);
}

Cycle IssueStage::take_turn(const Operation& operation) {
  const Cycle turn = std::max(sm_wide_unit_free_, sm_.now);
  sm_wide_unit_free_ = turn + operation.interval;
  return turn;
}

void IssueStage::load_constant(int warp, Cycle turn) {
  Warp& loading = sm_.warps[warp];
  const Cycle ready = units_.fetch.constant_ready(*loading.operation, reader_for(loading));
  if (ready != never) return loading.dependences.run_from(*loading.operation, std::max(ready, turn));
  begin_access(loading);
  constant_loads_.push_back({loading.operation, warp, never});
}

void IssueStage::update_memory_pipe(int sub_core) {
  const Cycle free = std::max(memory_handover_free_[sub_core], units_.load_store.room_at(sub_core));
  sm_.sub_cores[sub_core].set_free_at(Pipe::memory, free, sm_.now);
}

void IssueStage::receive(const Packet& reply) {
  if (is_fetch(reply.type)) return receive_fetched(reply);
  const std::size_t stalled = TmaUnit::owns(reply) ? 0 : units_.load_store.stalled_instructions();
  if (reply.waited_for_flash) flash_stalls_.note(reply, stalled > 0, sm_.now);
  TmaUnit::owns(reply) ? units_.copies.receive(reply) : units_.load_store.receive(reply, sm_.now, *sm_.statistics);
  take_completions();
  if (units_.load_store.stalled_instructions() < stalled) {
    for (int sub_core = 0; sub_core < sm_.settings.sm.sub_cores; ++sub_core) update_memory_pipe(sub_core);
  }
  if (!returns_data(reply.type)) units_.ctas.report_if_drained(reply.kernel);
}

void IssueStage::receive_fetched(const Packet& reply) {
  units_.fetch.receive(reply, sm_.now);
  std::erase_if(constant_loads_, [this](const Completion& load) {
    const Cycle ready = units_.fetch.constant_ready(*load.operation, reader_for(sm_.warps[load.warp]));
    if (ready == never) return false;
    sm_.warps[load.warp].dependences.read_sources(*load.operation, sm_.now);
    units_.load_store.completions().push_back(
        {load.operation, load.warp, std::max(ready, sm_.now) + load.operation->latency});
    return true;
  });
  take_completions();
  for (const int warp : SetBits(std::exchange(fetching_warps_, 0)))
    resume({SmWarpSet{1} << warp, Wait(sm_.now, sm_.warps[warp].earliest.reason())});
}

void IssueStage::take_completions() {
  for (const auto& [operation, warp, at, is_early, waited_for_flash] : units_.load_store.completions()) {
    Warp& loading = sm_.warps[warp];
    const Wait ends(at, waited_for_flash ? Stall::flash : operation->result_stall);
    if (loading.watched && loading.launch->profiles_stalls) [[unlikely]]
      causes_.note(warp, loading, *operation, ends);
    if (is_early) {
      loading.dependences.read_sources(*operation, at);
    } else {
      loading.dependences.finish(*operation, ends);
      --loading.accesses_in_flight;
    }
    if (operation->action == Action::async_arrive && !is_early) {
      loading.arrivals.front().waited_for_flash = waited_for_flash;
      Cta& cta = sm_.cta_of(loading);
      units_.sync.update_mbarrier(cta, cta.rank, {loading.arrivals.front()}, at);
      loading.arrivals.pop();
    }
    if (loading.state == Warp::State::blocked) check_ready(warp);
    if (loading.state == Warp::State::draining && loading.accesses_in_flight == 0) end_warp(loading, at);
  }
  units_.load_store.completions().clear();
}

void IssueStage::resume(const Release& release) {
  for (const int warp : SetBits(release.warps)) {
    sm_.warps[warp].earliest = release.earliest;
    if (sm_.warps[warp].state == Warp::State::blocked) check_ready(warp);
  }
}

void IssueStage::finish_issuing(int warp) {
  Warp& finished = sm_.warps[warp];
  finished.state = Warp::State::draining;
  resume(units_.sync.leave_barriers(warp));
  if (finished.launch->program.has_blocking_waits()) units_.sync.leave_cluster(warp);
  if (finished.accesses_in_flight == 0) end_warp(finished, sm_.now + 1);
}

void IssueStage::end_warp(Warp& warp, Cycle at) {
  // Its last stores may have waited for flash, with no later instruction to count that.
  if (flash_stalls_.is_needed())
    sm_.counts_of(warp)[Stall::flash] += flash_stalls_.cycles_of(Stall::memory_queue, warp.last_issue + 1, at);
  units_.ctas.end_warp(warp, at);
}

}  // namespace warpstack::gpu
