#include "gpu/sm/sync_unit.hpp"

#include <bit>
#include <utility>

namespace warpstack::gpu {

Release SyncUnit::arrive_at_barrier(int warp, const Operands& operands) {
  Warp& arriving = sm_.warps[warp];
  Operation operation = *arriving.operation;
  if (operation.has_values) {
    const auto named = trace::from_values<trace::NamedBarrier>(operands.values);
    operation.barrier = static_cast<std::uint8_t>(named.number % barriers_per_cta);
    operation.count = static_cast<std::uint16_t>(named.threads / trace::warp_size);
    operation.barrier_unknown = false;
  }
  barrier_unit_free_ = std::max(barrier_unit_free_, sm_.now) + sm_.settings.sm.barrier_interval;
  if (operation.action == Action::barrier_wait) arriving.earliest = Wait::open_ended(Stall::barrier);
  return released(sm_.cta_of(arriving).barriers.arrive(operation, warp, arriving.number_in_cta),
                  barrier_unit_free_ + operation.latency);
}

Release SyncUnit::leave_barriers(int warp) {
  return released(sm_.cta_of(sm_.warps[warp]).barriers.leave(warp), sm_.now);
}

Release SyncUnit::released(SmWarpSet warps, Cycle at) const {
  return {warps, Wait(at + sm_.settings.sm.barrier_latency, Stall::barrier)};
}

void SyncUnit::leave_cluster(int warp) {
  const Warp& leaving = sm_.warps[warp];
  Cta& cta = sm_.cta_of(leaving);
  waits_.drop_checks(warp);
  announce(cta, cta.cluster_barrier.leave(leaving.number_in_cta));
  cta.registers.resize(leaving.number_in_cta, 0);
  waits_.retry();
}

void SyncUnit::create_mbarriers(const Warp& warp, trace::LaneMask mask, const Operands& operands) {
  const trace::LaneValues states = trace::MaskAndLanes(operands.values).lanes;
  for (int n = 0; n < std::popcount(mask); ++n)
    sm_.cta_of(warp).mbarriers.create(SharedAddress(operands.addresses[n]), states[n]);
}

void SyncUnit::update_mbarriers(const Warp& warp, trace::LaneMask mask, const Operands& operands) {
  Cta& cta = sm_.cta_of(warp);
  const MbarrierEffect& effect = warp.operation->mbarrier;
  const trace::LaneValues amounts = trace::MaskAndLanes(operands.values).lanes;
  for (int n = 0; n < std::popcount(mask); ++n) {
    const SharedAddress barrier(operands.addresses[n]);
    update_mbarrier(cta, effect.reaches_cluster ? barrier.rank() : cta.rank, {effect.update(barrier, amounts[n])},
                    sm_.now + sm_.settings.sync.mbarrier_latency);
  }
}

void SyncUnit::update_mbarrier(Cta& from, int rank, const RemoteUpdate& update, Cycle at) {
  if (rank != from.rank && rank < std::ssize(from.cluster)) return send(from.cluster[rank], at, update);
  if (from.mbarriers.apply(update.update, at)) waits_.retry();
}

void SyncUnit::arrive_at_cluster_barrier(const Warp& warp) {
  Cta& cta = sm_.cta_of(warp);
  announce(cta, cta.cluster_barrier.arrive(warp.number_in_cta));
}

void SyncUnit::give_registers(const Warp& warp) {
  sm_.cta_of(warp).registers.resize(warp.number_in_cta, warp.operation->count);
  waits_.retry();
}

void SyncUnit::trigger_dependents(const Warp& warp) {
  if (std::exchange(sm_.cta_of(warp).triggered, true)) return;
  sm_.outbox.emplace_back(DispatchMessage{
      .kind = DispatchMessage::Kind::triggered, .kernel = warp.launch->slot, .sm = sm_.id, .at = sm_.now});
}

void SyncUnit::cancel_cluster(const Warp& warp, const Operands& operands) {
  constexpr int answer_bytes = 16;
  Cta& cta = sm_.cta_of(warp);
  const RemoteUpdate answer{{SharedAddress(operands.addresses[0]), 0, -answer_bytes}};
  const Cycle at = sm_.now + sm_.settings.launch.cancel_latency;
  if (!warp.operation->multicasts || cta.cluster.empty()) return update_mbarrier(cta, cta.rank, answer, at);
  for (int rank = 0; rank < std::ssize(cta.cluster); ++rank) update_mbarrier(cta, rank, answer, at);
}

void SyncUnit::announce(Cta& cta, std::optional<ClusterBarrier::Round> round) {
  if (!round) return;
  if (cta.cluster.empty()) send(cta.handle, sm_.now, ClusterArrival{0, *round});
  for (const CtaHandle& member : cta.cluster) send(member, sm_.now, ClusterArrival{cta.rank, *round});
}

void SyncUnit::send(const CtaHandle& to, Cycle leaves, const decltype(ClusterMessage::content)& content) {
  if (to.sm != CtaHandle::nowhere)
    sm_.outbox.emplace_back(ClusterMessage{to, leaves + sm_.settings.sync.cluster_latency, content});
}

void SyncUnit::read_messages() {
  if (inbox_.empty()) return;
  for (const ClusterMessage& message : inbox_) {
    Cta* const cta = sm_.resident(message.to);
    if (cta == nullptr) continue;
    if (const auto* remote = std::get_if<RemoteUpdate>(&message.content)) {
      cta->mbarriers.apply(remote->update, message.at);
      shared_memory_.share_banks(remote->data_bytes, sm_.now, sm_.counts_of(sm_.warps[*SetBits(cta->warps)]));
    } else if (const auto* arrival = std::get_if<ClusterArrival>(&message.content)) {
      cta->cluster_barrier.hear(arrival->rank, arrival->round, message.at);
    } else if (const auto* work = std::get_if<PairedWork>(&message.content)) {
      tensor_.occupy(work->shared_passes, work->duration, message.at - sm_.settings.sync.cluster_latency,
                     sm_.counts_of(sm_.warps[*SetBits(cta->warps)]));
    }
  }
  inbox_.clear();
  next_message_ = never;
  waits_.retry();
}

}  // namespace warpstack::gpu
