// Waits whose end the simulation decides. The trace holds only the turn of a polling loop that succeeded, so the warp
// is held before that instruction until it could succeed.

#include <fmt/core.h>

#include <utility>

#include "gpu/sm/sm.hpp"
#include "trace/values.hpp"

namespace warpstack::gpu {

void Sm::set_gate(Warp& warp) {
  const Operation& operation = *warp.operation;
  const trace::LaneMask mask = warp.cursor.step().mask;
  warp.gate = operation.is_gate && mask != 0 ? operation.action : Action::compute;
  warp.is_gated = true;
  if (operation.action != Action::mbarrier_wait) return;

  read_operands(warp, mask);
  const trace::MaskAndLanes check(values_);
  const trace::LaneMask succeeded = check.mask & mask;
  // A check that failed is not repeated here. The program itself checks again later.
  warp.check_succeeded = succeeded != 0;
  if (succeeded == 0 || operation.checks_ahead) warp.gate = Action::compute;
  const auto nth_active =
      static_cast<std::size_t>(std::popcount(mask & ((succeeded & (0 - succeeded)) - 1)) % trace::warp_size);
  warp.awaited_mbarrier = SharedAddress(addresses_[nth_active]);
  warp.awaited_parity = (check.lanes[nth_active] >> 31 & 1) != 0;
}

bool Sm::pass_gates(int slot) {
  Warp& warp = warps_[slot];
  Wait wait = pass_flags(warp);
  if (!wait.is_open_ended()) wait = longer(wait, pass_gate(warp));
  if (wait.is_open_ended()) {
    warp.ready = wait;
    gated_warps_ |= SmWarpSet{1} << slot;
    return false;
  }
  warp.earliest = longer(warp.earliest, wait);
  warp.is_gated = false;
  return true;
}

void Sm::start_check(int slot) {
  Warp& warp = warps_[slot];
  warp.dependences.begin(*warp.operation);
  warp.dependences.read_sources(*warp.operation, now_ + warp.operation->interval);
  const Check check{warp.operation, slot, warp.awaited_mbarrier, warp.awaited_parity, now_};
  if (!answer(check)) open_checks_.push_back(check);
}

bool Sm::answer(const Check& check) {
  Warp& warp = warps_[check.warp];
  const Mbarriers::PhaseEnd end = ctas_[warp.cta].mbarriers.end_of(check.mbarrier, check.parity);
  if (end.at == never) return false;
  warp.dependences.finish(*check.operation, Wait(std::max(end.at, check.issued_at) + check.operation->latency,
                                                 end.waited_for_flash ? Stall::flash : Stall::mbarrier));
  if (warp.state == Warp::State::blocked) gated_warps_ |= SmWarpSet{1} << check.warp;
  return true;
}

void Sm::drop_checks(int warp) {
  std::erase_if(open_checks_, [&](const Check& check) {
    if (check.warp == warp) warps_[warp].dependences.finish(*check.operation, {});
    return check.warp == warp;
  });
}

void Sm::retry_gates() {
  std::erase_if(open_checks_, [this](const Check& check) { return answer(check); });
  for (const int warp : SetBits(std::exchange(gated_warps_, 0))) {
    if (warps_[warp].state == Warp::State::blocked) offer(warp);
  }
}

Wait Sm::pass_gate(Warp& warp) {
  Cta& cta = ctas_[warp.cta];
  switch (warp.gate) {
    case Action::mbarrier_wait: {
      const Mbarriers::PhaseEnd end = cta.mbarriers.end_of(warp.awaited_mbarrier, warp.awaited_parity);
      return {end.at, end.waited_for_flash ? Stall::flash : Stall::mbarrier};
    }
    case Action::cluster_wait:
      return {cta.cluster_barrier.released_at(warp.number_in_cta), Stall::barrier};
    case Action::take_registers:
      return {cta.registers.resize(warp.number_in_cta, warp.operation->count) ? now_ : never, Stall::barrier};
    case Action::predecessor_wait:
      return {poll(warp, FlagBoard::predecessor, 1), Stall::polling};
    default:
      return {};
  }
}

Wait Sm::pass_flags(Warp& warp) {
  for (; warp.flag_step == warp.step; warp.drop_flag_event()) {
    const FlagBoard::Event& event = warp.flag_events.front();
    const Cycle ready = poll(warp, event.flag, event.writes);
    if (ready == never) return Wait::open_ended(Stall::polling);
    warp.earliest = longer(warp.earliest, Wait(ready, Stall::polling));
  }
  return {};
}

Cycle Sm::poll(Warp& warp, std::uint32_t flag, std::uint64_t writes) {
  const Cycle ready = warp.launch->flags.ready_at(flag, writes);
  if (ready == never && !warp.is_on_board) flag_notes_.push_back({warp.launch->slot, flag, writes});
  warp.is_on_board = ready == never;
  return ready;
}

void Sm::post_flag_writes(Warp& warp) {
  for (; warp.flag_step == warp.step && warp.flag_events.front().writes == 0; warp.drop_flag_event()) {
    flag_notes_.push_back({warp.launch->slot, warp.flag_events.front().flag, 0, now_ + settings_.sync.poll_latency});
  }
}

std::string Sm::describe_gate(const Warp& warp) const {
  const Cta& cta = ctas_[warp.cta];
  if (warp.flag_step == warp.step) {
    return warp.launch->flags.describe(warp.flag_events.front().flag, warp.flag_events.front().writes);
  }
  switch (warp.gate) {
    case Action::mbarrier_wait:
      return cta.mbarriers.describe(warp.awaited_mbarrier);
    case Action::cluster_wait:
      return fmt::format("the cluster's barrier, where {} of {} CTAs have arrived",
                         cta.cluster_barrier.ctas_level_with(warp.number_in_cta), warp.launch->kernel.cluster.volume());
    case Action::take_registers:
      return fmt::format("{} registers, of which it has {} and its CTA can spare {}", warp.operation->count,
                         cta.registers.held_by(warp.number_in_cta), cta.registers.free());
    default:
      return warp.launch->flags.describe(FlagBoard::predecessor, 1);
  }
}

}  // namespace warpstack::gpu
