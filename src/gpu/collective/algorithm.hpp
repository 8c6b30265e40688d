#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "gpu/config/settings.hpp"
#include "trace/collective.hpp"

// Each algorithm is a function in a file of its own, and plan.cpp lists them.
namespace warpstack::gpu::collective {

using Kind = trace::Collective::Kind;

/// What an algorithm has to do. A message is a `send_receive` of two ranks.
struct Task {
  Kind kind = Kind::all_reduce;
  /// As in `trace::Collective`.
  double bytes = 0;
  std::string_view type;
  int ranks = 1;
  int nodes = 1;

  [[nodiscard]] int ranks_per_node() const { return divide_up(ranks, nodes); }
  [[nodiscard]] double shard() const { return bytes / ranks; }
};

/// What an algorithm asks of each GPU. It receives as much as it sends.
struct Schedule {
  /// Those that it can use. It cannot do the task if there is none.
  std::vector<const ProtocolSettings*> protocols;
  /// Hops from GPU to GPU that follow one another, within a node and between nodes.
  int steps = 0;
  int network_steps = 0;
  double link_bytes = 0;
  double network_bytes = 0;
  /// What one step moves, which decides the number of channels.
  double chunk_bytes = 0;
  /// Peers that each get channels of their own.
  int separate_peers = 1;
  /// Peers that one channel reads from at once.
  int parallel_peers = 1;
  /// What a last step copies into the result while it sends nothing.
  double copied_bytes = 0;
  /// What arrives in the channels' buffers, and is read from there.
  double staged_bytes = 0;
  /// How often the input is read, by the GPU itself or by its peers.
  int source_reads = 1;
};

Schedule ring(const Task& task, const Settings& machine);
Schedule tree(const Task& task, const Settings& machine);
Schedule in_switch(const Task& task, const Settings& machine);
Schedule one_shot(const Task& task, const Settings& machine);
Schedule two_shot(const Task& task, const Settings& machine);
Schedule direct(const Task& task, const Settings& machine);

/// Those of LL, LL128 and Simple that the machine allows.
std::vector<const ProtocolSettings*> ring_protocols(const Settings& machine);
/// Adds the all-reduce of a double binary tree between the nodes, for which each GPU of a node takes a share.
void add_tree_of_nodes(const Task& task, Schedule& schedule);

}  // namespace warpstack::gpu::collective
