#pragma once

#include <span>

#include "instrument/cuda/cache_configs.hpp"
#include "instrument/cuda/copies.hpp"
#include "instrument/cuda/graph_nodes.hpp"

namespace warpstack::instrument {

/// Does what one launch of a graph would do, node by node in the launch's stream, and tells a listener of each.
class NodeRunner {
 public:
  /// Unless `uses_node_priorities`, kernels have their stream's priority, as in a graph.
  NodeRunner(const Driver& driver, const CacheConfigs& cache_configs, Listener& listener, CUstream stream,
             bool uses_node_priorities)
      : driver_(driver),
        cache_configs_(cache_configs),
        listener_(listener),
        stream_(stream),
        uses_node_priorities_(uses_node_priorities) {}

  /// The listener hears of chains that are as independent as the graph allows. Throws Failure.
  void run_all(std::span<const GraphNode> nodes) const;

 private:
  void run(const GraphNode& node, Queue queue) const;
  void run_kernel(const GraphNode& node, Queue queue) const;
  void run_copy(const GraphNode& node, Queue queue) const;
  void run_fill(const GraphNode& node, Queue queue) const;
  void run_reported(const GraphNode& node, Copies copies, Queue queue, const std::function<void()>& run) const;
  void record(EventKey event, Queue queue) const;
  void wait(Queue queue, EventKey event) const;
  void check(CUresult result) const { driver_.check(result, "run a node"); }

  const Driver& driver_;
  const CacheConfigs& cache_configs_;
  Listener& listener_;
  CUstream stream_;
  bool uses_node_priorities_;
};

}  // namespace warpstack::instrument
