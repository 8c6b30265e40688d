#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "instrument/cuda/cache_configs.hpp"
#include "instrument/cuda/graph_nodes.hpp"
#include "instrument/cuda/stream_event.hpp"

namespace warpstack::instrument {

/// A clone of an instantiated graph. An executable graph cannot be looked into, and programs destroy the graph that it
/// came from, so this is what lets its nodes run one by one with other kernels in their place.
///
/// Whatever updates follow, the program names a node by its handle in the graph that was instantiated: the `original`.
class GraphCopy {
 public:
  /// `flags` are those of the instantiation.
  GraphCopy(const Driver& driver, const CaptureNotes& notes, CUgraph original, std::uint64_t flags);
  GraphCopy(const GraphCopy&) = delete;
  GraphCopy& operator=(const GraphCopy&) = delete;
  ~GraphCopy();

  /// Repeats a change that the program made to the executable graph. `apply` gets the clone of the program's node.
  void change(CUgraphNode original, const std::function<CUresult(CUgraphNode)>& apply);
  void set_enabled(CUgraphNode original, bool enabled);
  /// The whole graph, or the child graph in one node, takes the parameters of another with the same shape.
  void update(CUgraph source, CUgraphNode original = nullptr);
  /// From now on it cannot run node by node. The reason completes "the kernel is not traced:".
  void mark_unsupported(std::string reason);

  enum class Outcome : std::uint8_t {
    left_alone,
    queued,  ///< Node by node, so that the graph itself must not run
    refused,
  };
  /// Offers a launch of the graph to the listener.
  Outcome launch(CUstream stream, Listener& listener, const CacheConfigs& cache_configs);
  /// The launch is in its stream, whichever way it went. The next one must follow it, in any stream.
  void launched(CUstream stream, Listener& listener);
  /// The driver frees what a graph owns as soon as it has no launch of its own under way.
  void wait_for_nodes() const;
  /// It runs inside the driver.
  void context_ending(CUcontext context) {
    if (last_launch_) last_launch_->context_ending(context);
  }

 private:
  using NodePairs = std::map<CUgraphNode, CUgraphNode>;

  [[nodiscard]] CUgraph child_of(CUgraphNode node) const;
  /// Adds each node of `from` with its counterpart in `to`, by the rule of `cuGraphExecUpdate`.
  void pair_nodes(CUgraph from, CUgraph to, NodePairs& pairs) const;
  /// Returns the clone, after copying the notes on its nodes.
  CUgraph clone(CUgraph source);
  /// Appends a graph's nodes in an order that respects its edges, with those of its children in their place.
  void list_nodes(CUgraph graph, const std::vector<std::size_t>& after, std::vector<GraphNode>& nodes) const;
  [[nodiscard]] std::vector<GraphNode> list_nodes(CUgraph graph) const;
  /// Without those that a collective stands for.
  [[nodiscard]] std::vector<Launch> kernels_among(const std::vector<GraphNode>& nodes) const;
  void keep_last_known(const std::vector<GraphNode>& nodes);
  [[nodiscard]] std::string obstacle_among(const std::vector<GraphNode>& nodes) const;
  [[nodiscard]] EventKey end_of_launch() const { return reinterpret_cast<EventKey>(this); }

  const Driver& driver_;
  const CaptureNotes& capture_notes_;
  std::uint64_t flags_;
  /// The graphs that we own: the whole one under null, and children that were updated under their nodes.
  std::map<CUgraphNode, CUgraph> clones_;
  /// From the original nodes to ours.
  NodePairs clone_of_;
  /// From ours to those that gave them their parameters.
  NodePairs source_of_;
  /// On ours, since the program's nodes may be gone.
  std::map<CUgraphNode, NodeNote> notes_;
  std::set<CUgraphNode> disabled_;
  /// Why the nodes cannot run one by one, and the kernels as they were when that became so.
  std::string obstacle_;
  std::vector<Launch> last_known_kernels_;
  bool had_collectives_ = false;
  std::optional<StreamEvent> last_launch_;
  bool has_run_nodes_ = false;
};

}  // namespace warpstack::instrument
