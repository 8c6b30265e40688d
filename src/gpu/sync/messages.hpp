#pragma once

#include <variant>

#include "gpu/common/packet.hpp"
#include "gpu/sync/cluster_barrier.hpp"
#include "gpu/sync/mbarriers.hpp"

namespace warpstack::gpu {

/// Names a resident CTA. Once that has ended, it names nothing.
struct CtaHandle {
  static constexpr int nowhere = -1;

  int sm = nowhere;
  int place = 0;
  std::int64_t serial = 0;
};

/// Data, an arrival or both from another CTA of the cluster.
struct RemoteUpdate {
  MbarrierUpdate update;
  int data_bytes = 0;
};

/// What a pair's first CTA has started in the other's tensor cores.
struct PairedWork {
  int shared_passes = 0;
  int duration = 0;
};

struct ClusterArrival {
  int rank = 0;
  ClusterBarrier::Round round = 0;
};

/// A word that one of the SM's warps spins on has been written.
struct RetrySpinWaits {};

/// What passes between SMs. The receiver may act on it early, as long as the effect bears the time `at`.
struct ClusterMessage {
  CtaHandle to;
  Cycle at = 0;
  std::variant<RemoteUpdate, ClusterArrival, RetrySpinWaits, PairedWork> content;

  void serialize(auto& archive) { archive.bytes_of(this); }
};

/// What an SM tells `SpinWaits`: a write that polls can see from `at` on, or that a warp waits for `writes`.
struct SpinWaitMessage {
  KernelSlot kernel = 0;
  std::uint32_t flag = 0;
  std::uint64_t writes = 0;
  Cycle at = 0;
};

/// What an SM tells `SwapOutcomes`: these lanes of a passage swap at `at` what they read at `read_at`.
struct SwapAttempt {
  KernelSlot kernel = 0;
  std::uint32_t passage = 0;
  std::uint32_t lanes = 0;
  Cycle read_at = 0;
  Cycle at = 0;
};

}  // namespace warpstack::gpu
