#include <bit>

#include "gpu/collective/algorithm.hpp"

namespace warpstack::gpu::collective {

void add_tree_of_nodes(const Task& task, Schedule& schedule) {
  if (task.nodes == 1) return;
  schedule.network_steps = 2 * static_cast<int>(std::bit_width(task.nodes - 1U));
  // Each tree carries half of the data. A node is a leaf of one, and sends to a parent and two children in the other.
  schedule.network_bytes = (task.nodes == 2 ? 1 : 2) * task.bytes / task.ranks_per_node();
  schedule.staged_bytes += schedule.network_bytes;
}

/// Sums go up a chain within each node and a tree between the nodes, and the result comes down the same way.
Schedule tree(const Task& task, const Settings& machine) {
  if (task.kind != Kind::all_reduce) return {};
  const int chain = task.ranks_per_node();
  const double sent = chain > 1 ? 2 * task.bytes : 0;
  Schedule schedule{.protocols = ring_protocols(machine),
                    .steps = 2 * (chain - 1),
                    .link_bytes = sent,
                    .chunk_bytes = task.bytes / chain,
                    .copied_bytes = task.shard(),
                    .staged_bytes = sent};
  add_tree_of_nodes(task, schedule);
  return schedule;
}

}  // namespace warpstack::gpu::collective
