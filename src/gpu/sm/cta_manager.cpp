#include "gpu/sm/cta_manager.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace warpstack::gpu {

CtaHandle CtaManager::accept(Launch& launch, const trace::TracedCta& traced, Cycle at) {
  const auto warp_count = static_cast<int>(launch.kernel.warps_per_cta());
  opened_cursors_.resize(std::max<std::size_t>(opened_cursors_.size(), warp_count));
  const std::uint64_t position = traced.position;
  launch.reader->open_cta(traced, std::span(opened_cursors_).first(warp_count));

  const auto free = std::ranges::find(sm_.ctas, SmWarpSet{0}, &Cta::warps);
  const auto cta = static_cast<int>(free - sm_.ctas.begin());
  free->reset({sm_.id, cta, launched_warps_ + 1}, position, launch.kernel);
  for (int number = 0; number < warp_count; ++number) {
    const int slot = take_warp_slot();
    free->warps |= SmWarpSet{1} << slot;
    Warp& warp = sm_.warps[slot];
    std::swap(warp.cursor, opened_cursors_[number]);
    warp.launch = &launch;
    warp.state = Warp::State::starting;
    warp.cta = static_cast<std::uint8_t>(cta);
    warp.number_in_cta = static_cast<std::uint8_t>(number);
    warp.watched = launch.profiles_stalls || launch.watches_all_warps || launch.watches(position, number);
    warp.set_flag_events(launch.spin_waits.events_of(position, number));
    warp.dependences.reserve(launch.program.scoreboard_size());
    sm_.sub_cores[sub_core_of(slot)].launch(slot_in_sub_core(slot), launched_warps_ + number, launched_warps_,
                                            launch.slot);
  }
  launched_warps_ += warp_count;
  const LaunchSettings& settings = sm_.settings.launch;
  const Cycle taken = std::max(launcher_free_, at);
  const Cycle all_warps = std::llround(warp_count * settings.warp_interval);
  launcher_free_ = taken + std::max<Cycle>(all_warps, settings.sm_interval);
  starts_.push({taken + all_warps + settings.cta_latency, cta});
  return free->handle;
}

void CtaManager::join_cluster(const CtaHandle& cta, int rank, std::span<const CtaHandle> members) {
  Cta& joining = sm_.ctas[cta.place];
  joining.rank = rank;
  joining.cluster.assign(members.begin(), members.end());
  for (int other = 0; other < std::ssize(members); ++other) {
    if (members[other].sm == CtaHandle::nowhere) joining.cluster_barrier.hear(other, ClusterBarrier::gone, 0);
  }
}

/// Warps go round the sub-cores, skipping those that are full.
int CtaManager::take_warp_slot() {
  const SmSettings& settings = sm_.settings.sm;
  while (true) {
    const int first = next_sub_core_ * most_warps_per_sub_core;
    if (++next_sub_core_ == settings.sub_cores) next_sub_core_ = 0;
    const int slot = std::countr_one(occupied_warps_ >> first);
    if (slot * settings.sub_cores >= settings.warps) continue;
    occupied_warps_ |= SmWarpSet{1} << (first + slot);
    return first + slot;
  }
}

SmWarpSet CtaManager::start_next() {
  Cta& cta = sm_.ctas[starts_.front().cta];
  starts_.pop();
  const Warp& first = sm_.warps[*SetBits(cta.warps)];
  Residence& residence = residences_[first.launch->slot];
  if (residence.running_ctas++ == 0)
    residence.active_since = std::max(residence.active_since, sm_.now - sm_.settings.launch.cta_latency);
  ++sm_.counts_of(first)[Counter::ctas];
  sm_.counts_of(first)[Counter::warps] += std::popcount(cta.warps);
  cta.started_at = sm_.now;
  return cta.warps;
}

void CtaManager::end_warp(Warp& warp, Cycle at) {
  warp.state = Warp::State::ended;
  Cta& cta = sm_.cta_of(warp);
  cta.ended_at = std::max(cta.ended_at, at);
  if (--cta.running_warps == 0) end_cta(cta, *warp.launch);
}

void CtaManager::end_cta(Cta& cta, const Launch& launch) {
  const KernelSlot kernel = launch.slot;
  sm_.outbox.emplace_back(CtaRun{.command = launch.command,
                                 .cta = cta.position,
                                 .sm = sm_.id,
                                 .place = cta.handle.place,
                                 .start = sm_.clock.time_of(cta.started_at),
                                 .end = sm_.clock.time_of(cta.ended_at)});
  for (const int warp : SetBits(cta.warps)) sm_.warps[warp].state = Warp::State::free;
  occupied_warps_ &= ~std::exchange(cta.warps, 0);
  sm_.outbox.emplace_back(DispatchMessage{.kind = DispatchMessage::Kind::cta_ended,
                                          .kernel = kernel,
                                          .sm = sm_.id,
                                          .at = cta.ended_at,
                                          .triggers = !cta.triggered});

  Residence& residence = residences_[kernel];
  ++residence.ended_ctas;
  if (--residence.running_ctas > 0) return;
  const Cycle occupied = std::max<Cycle>(cta.ended_at - residence.active_since, 0);
  residence.active_cycles += occupied;
  (*sm_.statistics)[kernel][Counter::occupied_sm_cycles] += occupied;
  residence.active_since = cta.ended_at;
  report_if_drained(kernel);
}

void CtaManager::report_if_drained(KernelSlot kernel) {
  Residence& residence = residences_[kernel];
  if (residence.running_ctas > 0 || residence.ended_ctas == 0 || l1_.is_writing(kernel) || tma_.is_writing(kernel))
    return;
  sm_.outbox.emplace_back(DispatchMessage{.kind = DispatchMessage::Kind::drained,
                                          .kernel = kernel,
                                          .sm = sm_.id,
                                          .at = sm_.now,
                                          .ctas = std::exchange(residence.ended_ctas, 0),
                                          .active_cycles = std::exchange(residence.active_cycles, 0)});
}

Cycle CtaManager::uncounted_occupied_cycles(KernelSlot kernel) const {
  const Residence& residence = residences_[kernel];
  return residence.running_ctas > 0 ? std::max<Cycle>(sm_.now - residence.active_since, 0) : 0;
}

void CtaManager::serialize(Archive& archive) {
  archive(occupied_warps_, next_sub_core_, launched_warps_, launcher_free_, starts_, residences_);
  for (const int slot : SetBits(occupied_warps_)) {
    Warp& warp = sm_.warps[slot];
    if (archive.restores()) {
      opened_cursors_.resize(warp.launch->kernel.warps_per_cta());
      warp.launch->reader->open_cta(sm_.cta_of(warp).position, opened_cursors_);
      std::swap(warp.cursor, opened_cursors_[warp.number_in_cta]);
    }
    archive(warp.cursor);
  }
}

}  // namespace warpstack::gpu
