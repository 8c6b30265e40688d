#include "gpu/collective/algorithm.hpp"

namespace warpstack::gpu::collective {

std::vector<const ProtocolSettings*> ring_protocols(const Settings& machine) {
  const CollectiveSettings& library = machine.collective;
  std::vector protocols{&library.ll, &library.ll128, &library.simple};
  // LL128 relies on stores of 128 bytes arriving whole.
  if (!machine.node.has_nvlink) std::erase(protocols, &library.ll128);
  if (library.protocol != "auto")
    std::erase_if(protocols, [&](const ProtocolSettings* one) { return one->name != library.protocol; });
  return protocols;
}

/// Each rank passes a shard to the next in every step. An all-reduce goes round twice, to reduce and then to gather.
Schedule ring(const Task& task, const Settings& machine) {
  if (task.kind == Kind::all_to_all || task.kind == Kind::send_receive) return {};
  const int rounds = task.kind == Kind::all_reduce ? 2 : 1;
  const int steps = rounds * (task.ranks - 1);
  // With a root, the whole buffer passes through every rank.
  const bool has_root = trace::has_root(task.kind);
  const double sent = has_root ? task.bytes : steps * task.shard();
  // Each ring leaves a node by another GPU's port.
  const double to_network = task.nodes > 1 ? sent / task.ranks_per_node() : 0;
  const int network_steps = rounds * (task.nodes - 1);
  return {.protocols = ring_protocols(machine),
          .steps = steps - network_steps,
          .network_steps = network_steps,
          .link_bytes = sent - to_network,
          .network_bytes = to_network,
          .chunk_bytes = has_root ? task.bytes : task.shard(),
          .copied_bytes = has_root ? 0 : task.shard(),
          .staged_bytes = sent};
}

}  // namespace warpstack::gpu::collective
