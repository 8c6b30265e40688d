#include "gpu/sm/blocking_waits.hpp"

#include <fmt/core.h>

#include <utility>

namespace warpstack::gpu {

void BlockingWaits::prepare(Warp& warp) {
  const Operation& operation = *warp.operation;
  const trace::LaneMask mask = warp.cursor.step().mask;
  warp.blocking_action = operation.may_block && mask != 0 ? operation.action : Action::compute;
  warp.may_block = true;
  if (operation.action != Action::mbarrier_wait) return;

  operands_.read(warp, mask);
  const trace::MaskAndLanes check(operands_.values);
  const trace::LaneMask succeeded = check.mask & mask;
  // A check that failed is not repeated here. The program itself checks again later.
  warp.check_succeeded = succeeded != 0;
  if (succeeded == 0 || operation.checks_ahead) warp.blocking_action = Action::compute;
  const auto nth_active =
      static_cast<std::size_t>(std::popcount(mask & ((succeeded & (0 - succeeded)) - 1)) % trace::warp_size);
  warp.awaited_mbarrier = SharedAddress(operands_.addresses[nth_active]);
  warp.awaited_parity = (check.lanes[nth_active] >> 31 & 1) != 0;
}

bool BlockingWaits::lets_through(int slot) {
  Warp& warp = sm_.warps[slot];
  Wait wait = wait_for_flags(warp);
  if (!wait.is_open_ended()) wait = longer(wait, wait_for_instruction(warp));
  if (wait.is_open_ended()) {
    warp.ready = wait;
    blocked_warps_ |= SmWarpSet{1} << slot;
    return false;
  }
  warp.earliest = longer(warp.earliest, wait);
  warp.may_block = false;
  return true;
}

void BlockingWaits::start_check(int slot) {
  Warp& warp = sm_.warps[slot];
  warp.dependences.begin(*warp.operation);
  warp.dependences.read_sources(*warp.operation, sm_.now + warp.operation->interval);
  const Check check{warp.operation, slot, warp.awaited_mbarrier, warp.awaited_parity, sm_.now};
  if (!answer(check)) open_checks_.push_back(check);
}

bool BlockingWaits::answer(const Check& check) {
  Warp& warp = sm_.warps[check.warp];
  const Mbarriers::PhaseEnd end = sm_.ctas[warp.cta].mbarriers.end_of(check.mbarrier, check.parity);
  if (end.at == never) return false;
  warp.dependences.finish(*check.operation, Wait(std::max(end.at, check.issued_at) + check.operation->latency,
                                                 end.waited_for_flash ? Stall::flash : Stall::mbarrier));
  if (warp.state == Warp::State::blocked) blocked_warps_ |= SmWarpSet{1} << check.warp;
  return true;
}

void BlockingWaits::drop_checks(int slot) {
  std::erase_if(open_checks_, [&](const Check& check) {
    if (check.warp == slot) sm_.warps[slot].dependences.finish(*check.operation, {});
    return check.warp == slot;
  });
}

void BlockingWaits::retry() {
  std::erase_if(open_checks_, [this](const Check& check) { return answer(check); });
  for (const int warp : SetBits(std::exchange(blocked_warps_, 0))) {
    if (sm_.warps[warp].state == Warp::State::blocked) wake_(warp);
  }
}

Wait BlockingWaits::wait_for_instruction(Warp& warp) {
  Cta& cta = sm_.ctas[warp.cta];
  switch (warp.blocking_action) {
    case Action::mbarrier_wait: {
      const Mbarriers::PhaseEnd end = cta.mbarriers.end_of(warp.awaited_mbarrier, warp.awaited_parity);
      return {end.at, end.waited_for_flash ? Stall::flash : Stall::mbarrier};
    }
    case Action::cluster_wait:
      return {cta.cluster_barrier.released_at(warp.number_in_cta), Stall::barrier};
    case Action::take_registers:
      return {cta.registers.resize(warp.number_in_cta, warp.operation->count) ? sm_.now : never, Stall::barrier};
    case Action::predecessor_wait:
      return {poll(warp, SpinWaits::predecessor, 1), Stall::polling};
    default:
      return {};
  }
}

Wait BlockingWaits::wait_for_flags(Warp& warp) {
  for (; warp.flag_step == warp.step; warp.drop_flag_event()) {
    const SpinWaits::Event& event = warp.flag_events.front();
    const Cycle ready = poll(warp, event.flag, event.writes);
    if (ready == never) return Wait::open_ended(Stall::polling);
    warp.earliest = longer(
        warp.earliest, Wait(ready + (warp.launch->spin_waits.is_data(event.flag) ? read_latency_ : 0), Stall::polling));
  }
  return wait_for_tiles(warp);
}

Wait BlockingWaits::wait_for_tiles(Warp& warp) {
  Cycle ready = 0;
  for (const std::vector<std::uint32_t>& tile : turns_.awaited_tiles(warp)) {
    for (const std::uint32_t flag : tile) {
      ready = std::max(ready, poll(warp, SpinWaits::number_of_traced(flag), 1));
      if (ready == never) return Wait::open_ended(Stall::polling);
    }
  }
  return {ready, Stall::polling};
}

Cycle BlockingWaits::poll(Warp& warp, std::uint32_t flag, std::uint64_t writes) {
  const Cycle ready = warp.launch->spin_waits.ready_at(flag, writes);
  if (ready == never && !warp.is_listed_as_waiter)
    sm_.outbox.emplace_back(SpinWaitMessage{warp.launch->slot, flag, writes});
  warp.is_listed_as_waiter = ready == never;
  return ready;
}

void BlockingWaits::pass_events(Warp& warp) {
  while (warp.flag_step == warp.step && warp.flag_events.front().writes == 0) {
    const SpinWaits::Event& event = warp.flag_events.front();
    if (event.passage && turns_.go_on(warp, *event.passage)) return;
    warp.drop_flag_event();
    event.skipped > 0 ? skip(warp, event.skipped) : publish(warp, event);
  }
}

void BlockingWaits::publish(const Warp& warp, const SpinWaits::Event& write) {
  sm_.outbox.emplace_back(SpinWaitMessage{warp.launch->slot, write.flag, 0, sm_.now + sm_.settings.sync.poll_latency});
}

void BlockingWaits::skip(Warp& warp, std::uint64_t steps) {
  const Operation* const latest = warp.operation;
  for (const std::uint64_t end = warp.step + steps; warp.step < end; ++warp.step, warp.cursor.advance()) {
    warp.operation = &warp.launch->program.operations()[warp.cursor.step().instruction];
    operands_.read(warp, warp.cursor.step().mask);
  }
  warp.operation = latest;
  // The tracer may have taken the polls for reads of flags, and others may wait for the swaps.
  for (; warp.flag_step < warp.step; warp.drop_flag_event()) {
    const SpinWaits::Event& event = warp.flag_events.front();
    if (event.writes == 0 && event.skipped == 0) publish(warp, event);
  }
}

std::string BlockingWaits::describe(int slot, Stall reason) const {
  const Warp& warp = sm_.warps[slot];
  const Cta& cta = sm_.ctas[warp.cta];
  if ((blocked_warps_ >> slot & 1) == 0) {
    const auto check = std::ranges::find(open_checks_, slot, &Check::warp);
    if (reason != Stall::mbarrier || check == open_checks_.end()) return {};
    return fmt::format("its check at pc {:#06x} of {}", check->operation->pc, cta.mbarriers.describe(check->mbarrier));
  }
  if (warp.flag_step == warp.step) {
    return warp.launch->spin_waits.describe(warp.flag_events.front().flag, warp.flag_events.front().writes);
  }
  if (warp.cursor.is_inserting()) return "the status of an earlier tile";
  switch (warp.blocking_action) {
    case Action::mbarrier_wait:
      return cta.mbarriers.describe(warp.awaited_mbarrier);
    case Action::cluster_wait:
      return fmt::format("the cluster's barrier, where {} of {} CTAs have arrived",
                         cta.cluster_barrier.ctas_level_with(warp.number_in_cta), warp.launch->kernel.cluster.volume());
    case Action::take_registers:
      return fmt::format("{} registers, of which it has {} and its CTA can spare {}", warp.operation->count,
                         cta.registers.held_by(warp.number_in_cta), cta.registers.free());
    default:
      return warp.launch->spin_waits.describe(SpinWaits::predecessor, 1);
  }
}

}  // namespace warpstack::gpu
