#include "gpu/collective/algorithm.hpp"

namespace warpstack::gpu::collective {

/// Each piece goes straight to its receiver, and all at once.
Schedule direct(const Task& task, const Settings& machine) {
  if (task.kind != Kind::all_to_all && task.kind != Kind::send_receive) return {};
  const double piece = task.kind == Kind::all_to_all ? task.shard() : task.bytes;
  return {.protocols = {&machine.collective.p2p},
          .steps = task.nodes == 1 ? 1 : 0,
          .network_steps = task.nodes == 1 ? 0 : 1,
          .link_bytes = piece * (task.ranks_per_node() - 1),
          .network_bytes = piece * (task.ranks - task.ranks_per_node()),
          .chunk_bytes = piece,
          .separate_peers = task.ranks - 1,
          .staged_bytes = piece * (task.ranks - 1)};
}

}  // namespace warpstack::gpu::collective
