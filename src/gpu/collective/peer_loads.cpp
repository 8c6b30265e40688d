// vLLM's all-reduces, whose threads load from all peers' buffers at once.

#include "gpu/collective/algorithm.hpp"

namespace warpstack::gpu::collective {
namespace {

bool can_load_from_peers(const Task& task, const Settings& machine) {
  const CollectiveSettings& library = machine.collective;
  const bool is_wanted = library.has_vllm_kernels || library.algorithm.ends_with("_shot");
  return is_wanted && task.kind == Kind::all_reduce && task.nodes == 1 &&
         task.bytes <= static_cast<double>(library.vllm_buffer * kib) && (machine.node.has_nvlink || task.ranks == 2);
}

}  // namespace

/// Each rank loads and adds up everything.
Schedule one_shot(const Task& task, const Settings& machine) {
  if (!can_load_from_peers(task, machine)) return {};
  return {.protocols = {&machine.collective.vllm},
          .steps = 1,
          .link_bytes = (task.ranks - 1) * task.bytes,
          .chunk_bytes = task.bytes,
          .parallel_peers = task.ranks - 1,
          .source_reads = task.ranks};
}

/// Each rank adds up one shard, and then loads the others' sums.
Schedule two_shot(const Task& task, const Settings& machine) {
  if (!can_load_from_peers(task, machine)) return {};
  return {.protocols = {&machine.collective.vllm},
          .steps = 2,
          .link_bytes = 2 * (task.ranks - 1) * task.shard(),
          .chunk_bytes = task.shard(),
          .parallel_peers = task.ranks - 1,
          .staged_bytes = task.shard()};
}

}  // namespace warpstack::gpu::collective
