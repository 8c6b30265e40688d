#include "gpu/sm/tensor_unit.hpp"

namespace warpstack::gpu {

/// The MMA is queued for the tensor cores when the last warp of its group has issued it. A warp goes on at once, but
/// waits for that after the last MMA of a batch: programs whose warpgroups share a barrier rely on their keeping step.
Release TensorUnit::issue(int warp, trace::LaneMask mask) {
  Warp& issuing = sm_.warps[warp];
  const Operation& operation = *issuing.operation;
  if (operation.has_control_bits) issuing.dependences.run_from(operation, sm_.now);
  sm_.sub_cores[sub_core_of(warp)].set_free_at(Pipe::tensor, sm_.now + 1, sm_.now);
  if (operation.closes_group) issuing.mmas.commit();
  ++issuing.mmas_issued;
  SmWarpSet group = 0;
  for (const int other : SetBits(sm_.cta_of(issuing).warps)) {
    if (sm_.warps[other].number_in_cta / warps_per_warpgroup != issuing.number_in_cta / warps_per_warpgroup) continue;
    if (sm_.warps[other].mmas_issued < issuing.mmas_issued) {
      if (operation.closes_group) issuing.earliest = Wait::open_ended(Stall::tensor);
      return {};
    }
    group |= SmWarpSet{1} << other;
  }
  if (mask != 0) enqueue(operation, sm_.counts_of(issuing));
  if (!operation.closes_group) return {};
  for (const int member : SetBits(group))
    sm_.warps[member].mmas.finish(Wait(free_at_ + operation.latency, Stall::tensor));
  return {group & ~(SmWarpSet{1} << warp), Wait(sm_.now + 1, Stall::tensor)};
}

void TensorUnit::enqueue(const Operation& operation, Counts& counts) {
  occupy(operation.count, operation.interval, sm_.now, counts);
  const Cycle room = free_at_ - Cycle{sm_.settings.tensor.warpgroup_queue - 1} * operation.interval;
  for (SubCore& sub_core : sm_.sub_cores) {
    sub_core.set_free_at(Pipe::tensor, std::max(sm_.now + 1, room), sm_.now);
    sub_core.share_with_mmas(free_at_);
  }
}

}  // namespace warpstack::gpu
