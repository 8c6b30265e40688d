#pragma once

#include "gpu/load_store/tma_unit.hpp"
#include "gpu/sm/sync_unit.hpp"

namespace warpstack::gpu {

/// Turns Hopper's asynchronous copy instructions into work for TMA or for the link to the cluster, and tells their
/// mbarriers when the data has come.
class AsyncCopies {
 public:
  AsyncCopies(SmState& sm, TmaUnit& tma, LoadStoreUnit& shared_memory, SyncUnit& sync)
      : sm_(sm), tma_(tma), shared_memory_(shared_memory), sync_(sync) {}

  void copy_tensor(const Warp& warp, const Operands& operands);
  void copy_bulk(const Warp& warp, const Operands& operands);
  /// A copy that the trace gives as a list of address ranges.
  void copy_listed(const Warp& warp, const Operands& operands);
  void store_remotely(const Warp& warp, trace::LaneMask mask, const Operands& operands);
  /// Fills in where the job comes from.
  void submit(const Warp& warp, TmaUnit::Job job);
  void receive(const Packet& reply);

 private:
  void copy_in_cluster(const Warp& warp, SharedAddress mbarrier, std::int32_t bytes);
  void start(const Warp& warp, Address descriptor, TmaUnit::Delivery delivery, std::uint64_t multicast);
  void deliver();
  void deliver_to_pairs(Cta& cta, const TmaUnit::Delivery& load, const MbarrierUpdate& update);

  SmState& sm_;
  TmaUnit& tma_;
  LoadStoreUnit& shared_memory_;
  SyncUnit& sync_;
};

}  // namespace warpstack::gpu
