#include <algorithm>
#include <array>

#include "gpu/collective/algorithm.hpp"

namespace warpstack::gpu::collective {

/// NVLS. Each rank has the switch read and add up one shard from all ranks, and then multicast the sum.
Schedule in_switch(const Task& task, const Settings& machine) {
  constexpr std::array<std::string_view, 8> added_types{"float16", "bfloat16", "float32", "float64",
                                                        "int32",   "uint32",   "int64",   "uint64"};
  if (task.kind != Kind::all_reduce || task.ranks_per_node() == 1 || std::ranges::count(added_types, task.type) == 0 ||
      !machine.node.has_nvlink || !machine.node.switch_reduces)
    return {};
  const double shard = task.bytes / task.ranks_per_node();
  Schedule schedule{.protocols = {&machine.collective.nvls},
                    .steps = 2,
                    .link_bytes = task.bytes + shard,
                    .chunk_bytes = shard,
                    .staged_bytes = 2 * task.bytes};
  add_tree_of_nodes(task, schedule);
  return schedule;
}

}  // namespace warpstack::gpu::collective
