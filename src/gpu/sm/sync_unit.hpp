#pragma once

#include <vector>

#include "gpu/load_store/load_store_unit.hpp"
#include "gpu/sm/blocking_waits.hpp"
#include "gpu/sm/tensor_unit.hpp"

namespace warpstack::gpu {

/// An SM's named barriers and mbarriers, and its messages to and from the other CTAs of a cluster.
class SyncUnit {
 public:
  SyncUnit(SmState& sm, BlockingWaits& waits, LoadStoreUnit& shared_memory, TensorUnit& tensor)
      : sm_(sm), waits_(waits), shared_memory_(shared_memory), tensor_(tensor) {}

  Release arrive_at_barrier(int warp, const Operands& operands);
  /// A warp that has issued everything is no longer waited for: first at named barriers, and then everywhere else.
  Release leave_barriers(int warp);
  void leave_cluster(int warp);

  void create_mbarriers(const Warp& warp, trace::LaneMask mask, const Operands& operands);
  void update_mbarriers(const Warp& warp, trace::LaneMask mask, const Operands& operands);
  /// Of the CTA with that rank in the cluster of `from`.
  void update_mbarrier(Cta& from, int rank, const RemoteUpdate& update, Cycle at);
  void arrive_at_cluster_barrier(const Warp& warp);
  void give_registers(const Warp& warp);
  void trigger_dependents(const Warp& warp);
  /// Cluster launch control. The trace says which work the cluster got, so only the answer's time is left to model.
  void cancel_cluster(const Warp& warp, const Operands& operands);
  void send(const CtaHandle& to, Cycle leaves, const decltype(ClusterMessage::content)& content);

  void receive(const ClusterMessage& message) {
    inbox_.push_back(message);
    next_message_ = std::min(next_message_, message.at);
  }
  [[nodiscard]] Cycle next_message() const { return next_message_; }
  void read_messages();

  void serialize(auto& archive) { archive(barrier_unit_free_, inbox_, next_message_); }

 private:
  [[nodiscard]] Release released(SmWarpSet warps, Cycle at) const;
  void announce(Cta& cta, std::optional<ClusterBarrier::Round> round);

  SmState& sm_;
  BlockingWaits& waits_;
  LoadStoreUnit& shared_memory_;
  TensorUnit& tensor_;
  Cycle barrier_unit_free_ = 0;
  std::vector<ClusterMessage> inbox_;
  Cycle next_message_ = never;
};

}  // namespace warpstack::gpu
