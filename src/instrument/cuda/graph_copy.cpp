#include "instrument/cuda/graph_copy.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "instrument/cuda/nccl.hpp"
#include "instrument/cuda/node_runner.hpp"

namespace warpstack::instrument {
namespace {

constexpr const char* lost_track = "its graph was changed in a way that warpstack cannot follow";

bool has_collectives(const std::vector<GraphNode>& nodes) {
  return std::ranges::any_of(nodes, [](const GraphNode& node) { return node.collective != nullptr; });
}

}  // namespace

GraphCopy::GraphCopy(const Driver& driver, const CaptureNotes& notes, CUgraph original, std::uint64_t flags)
    : driver_(driver), capture_notes_(notes), flags_(flags) {
  const std::vector<GraphNode> nodes = list_nodes(original);
  obstacle_ = obstacle_among(nodes);
  if (!obstacle_.empty()) {
    keep_last_known(nodes);
    return;
  }
  clones_[nullptr] = clone(original);
  for (const auto& [ours, source] : source_of_) clone_of_[source] = ours;
}

GraphCopy::~GraphCopy() {
  for (const auto& [node, graph] : clones_) driver_.cuGraphDestroy(graph);
}

std::string GraphCopy::obstacle_among(const std::vector<GraphNode>& nodes) const {
  if ((flags_ & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) return "its graph may be launched by kernels";
  for (const GraphNode& node : nodes) {
    if (node.type > CU_GRAPH_NODE_TYPE_EVENT_RECORD)
      return "its graph has nodes other than kernels, copies, events and host functions";
    if (node.type == CU_GRAPH_NODE_TYPE_KERNEL && is_device_updatable(driver_, node.handle))
      return "kernels may change its graph";
  }
  return "";
}

CUgraph GraphCopy::child_of(CUgraphNode node) const {
  if (const auto updated = clones_.find(node); updated != clones_.end()) return updated->second;
  CUgraph child = nullptr;
  driver_.check(driver_.cuGraphChildGraphNodeGetGraph(node, &child), "read a node");
  return child;
}

/// Sinks pair in their order, and so do the dependencies of each pair.
void GraphCopy::pair_nodes(CUgraph from, CUgraph to, NodePairs& pairs) const {
  std::vector<std::pair<CUgraphNode, CUgraphNode>> unvisited;
  const auto pair_lists = [&](const std::vector<CUgraphNode>& first, const std::vector<CUgraphNode>& second) {
    if (first.size() != second.size()) throw Failure("two graphs differ in their shape");
    for (std::size_t n = 0; n < first.size(); ++n) {
      const auto [pair, is_new] = pairs.emplace(first[n], second[n]);
      if (pair->second != second[n]) throw Failure("two graphs differ in their shape");
      if (is_new) unvisited.emplace_back(*pair);
    }
  };
  pair_lists(sinks_of(driver_, from), sinks_of(driver_, to));
  while (!unvisited.empty()) {
    const auto [first, second] = unvisited.back();
    unvisited.pop_back();
    pair_lists(dependencies_of(driver_, first).nodes, dependencies_of(driver_, second).nodes);
    if (type_of(driver_, first) == CU_GRAPH_NODE_TYPE_GRAPH) pair_nodes(child_of(first), child_of(second), pairs);
  }
}

CUgraph GraphCopy::clone(CUgraph source) {
  CUgraph graph = nullptr;
  driver_.check(driver_.cuGraphClone(&graph, source), "clone a graph");
  NodePairs sources;
  for (CUgraphNode node : nodes_of(driver_, source)) {
    CUgraphNode ours = nullptr;
    driver_.check(driver_.cuGraphNodeFindInClone(&ours, node, graph), "clone a graph");
    sources[ours] = node;
    if (type_of(driver_, node) == CU_GRAPH_NODE_TYPE_GRAPH) pair_nodes(child_of(ours), child_of(node), sources);
  }
  for (const auto& [ours, node] : sources) {
    source_of_[ours] = node;
    notes_[ours] = capture_notes_.of(node);
  }
  return graph;
}

void GraphCopy::change(CUgraphNode original, const std::function<CUresult(CUgraphNode)>& apply) {
  if (!clone_of_.contains(original) || apply(clone_of_[original]) != CUDA_SUCCESS) mark_unsupported(lost_track);
}

void GraphCopy::set_enabled(CUgraphNode original, bool enabled) {
  change(original, [&](CUgraphNode node) {
    disabled_.erase(node);
    if (!enabled) disabled_.insert(node);
    return CUDA_SUCCESS;
  });
}

void GraphCopy::update(CUgraph source, CUgraphNode original) {
  if (original != nullptr && !clone_of_.contains(original)) mark_unsupported(lost_track);
  if (std::string obstacle = obstacle_among(list_nodes(source)); !obstacle.empty())
    mark_unsupported(std::move(obstacle));
  if (!obstacle_.empty()) {
    if (original == nullptr) keep_last_known(list_nodes(source));
    return;
  }
  CUgraphNode owner = original == nullptr ? nullptr : clone_of_[original];
  NodePairs successors;
  CUgraph fresh = nullptr;
  try {
    fresh = clone(source);
    pair_nodes(child_of(owner), fresh, successors);
  } catch (const Failure&) {
    return mark_unsupported(lost_track);
  }

  std::set<CUgraphNode> disabled;
  for (auto& [name, ours] : clone_of_) {
    const bool is_disabled = disabled_.contains(ours);
    if (const auto successor = successors.find(ours); successor != successors.end()) ours = successor->second;
    if (is_disabled) disabled.insert(ours);
  }
  disabled_ = std::move(disabled);
  for (const auto& [old, successor] : successors) {
    source_of_.erase(old);
    notes_.erase(old);
  }
  std::erase_if(clones_, [&](const auto& entry) {
    const bool is_replaced = entry.first == owner || successors.contains(entry.first);
    if (is_replaced) driver_.cuGraphDestroy(entry.second);
    return is_replaced;
  });
  clones_[owner] = fresh;
}

void GraphCopy::mark_unsupported(std::string reason) {
  if (!obstacle_.empty()) return;
  obstacle_ = std::move(reason);
  keep_last_known(list_nodes(clones_.at(nullptr)));
}

void GraphCopy::keep_last_known(const std::vector<GraphNode>& nodes) {
  last_known_kernels_ = kernels_among(nodes);
  had_collectives_ = has_collectives(nodes);
}

std::vector<GraphNode> GraphCopy::list_nodes(CUgraph graph) const {
  std::vector<GraphNode> nodes;
  list_nodes(graph, {}, nodes);
  return nodes;
}

void GraphCopy::list_nodes(CUgraph graph, const std::vector<std::size_t>& after, std::vector<GraphNode>& nodes) const {
  const std::vector<CUgraphNode> handles = nodes_of(driver_, graph);
  std::map<CUgraphNode, std::size_t> position_of;
  // A depth-first search with a stack of its own, since a chain may be very long.
  for (std::vector<CUgraphNode> stack(handles.rbegin(), handles.rend()); !stack.empty();) {
    GraphNode node{.handle = stack.back(), .after = after};
    if (position_of.contains(node.handle)) {
      stack.pop_back();
      continue;
    }
    const Dependencies dependencies = dependencies_of(driver_, node.handle);
    for (CUgraphNode earlier : dependencies.nodes) {
      const auto found = position_of.find(earlier);
      found == position_of.end() ? stack.push_back(earlier) : node.after.push_back(found->second);
    }
    if (stack.back() != node.handle) continue;

    node.dependent = dependencies.programmatic;
    const auto note = notes_.find(node.handle);
    node.note = note == notes_.end() ? capture_notes_.of(node.handle) : note->second;
    if (!disabled_.contains(node.handle)) node.type = type_of(driver_, node.handle);
    if (CUevent event = nullptr; node.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
      driver_.check(driver_.cuGraphEventRecordNodeGetEvent(node.handle, &event), "read a node");
      node.collective = capture_notes_.marked_by(event);
    }
    if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) {
      std::size_t inner = nodes.size();
      list_nodes(child_of(node.handle), node.after, nodes);
      while (inner < nodes.size()) node.after.push_back(inner++);
    }
    position_of[node.handle] = nodes.size();
    nodes.push_back(node);
  }
}

std::vector<Launch> GraphCopy::kernels_among(const std::vector<GraphNode>& nodes) const {
  std::vector<Launch> kernels;
  for (const GraphNode& node : nodes) {
    if (node.type == CU_GRAPH_NODE_TYPE_KERNEL && !node.note.is_hidden)
      kernels.push_back(KernelNode(driver_, node).launch);
    // Its body cannot be looked into.
    if (node.type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
      kernels.push_back({.name = "a conditional node", .in_graph = true});
  }
  return kernels;
}

GraphCopy::Outcome GraphCopy::launch(CUstream stream, Listener& listener, const CacheConfigs& cache_configs) {
  const std::vector<GraphNode> nodes = obstacle_.empty() ? list_nodes(clones_.at(nullptr)) : std::vector<GraphNode>();
  std::vector<Launch> kernels = obstacle_.empty() ? kernels_among(nodes) : last_known_kernels_;
  const Queue queue = queue_of(driver_, stream);
  listener.ordered([queue, event = end_of_launch()](StreamOrder& order) { order.wait(queue, event); });
  if (last_launch_) last_launch_->make_wait(stream);
  const bool communicates = obstacle_.empty() ? has_collectives(nodes) : had_collectives_;
  const bool has_nccl_kernels = std::erase_if(kernels, [](const Launch& one) { return nccl::is_kernel(one.name); }) > 0;
  // A clone of a graph keeps the marks of its collectives, but not the notes on their kernels.
  if (has_nccl_kernels && !communicates) listener.missed_collective(nccl::obstacle());
  if (!listener.wants_graph(list_of(kernels, &Launch::name), communicates)) return Outcome::left_alone;

  if (obstacle_.empty()) {
    has_run_nodes_ = true;
    // Once any node has run, the graph must not run as well.
    try {
      const bool uses_node_priorities = (flags_ & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) != 0;
      NodeRunner(driver_, cache_configs, listener, stream, uses_node_priorities).run_all(nodes);
    } catch (const std::exception& error) {
      listener.failed(fmt::format("a graph ran only in part: {}", error.what()));
      return Outcome::refused;
    }
    return Outcome::queued;
  }
  if (communicates) listener.missed_collective(obstacle_);
  for (Launch& kernel : kernels) {
    kernel.stream = stream;
    kernel.queue = queue;
    kernel.obstacle = obstacle_;
    const std::unique_ptr<Substitute> substitute = listener.launching(kernel);
    if (substitute && substitute->function() == nullptr) return Outcome::refused;
  }
  return Outcome::left_alone;
}

void GraphCopy::launched(CUstream stream, Listener& listener) {
  last_launch_.emplace(driver_, stream);
  listener.ordered(
      [queue = queue_of(driver_, stream), event = end_of_launch()](StreamOrder& order) { order.record(event, queue); });
}

void GraphCopy::wait_for_nodes() const {
  if (has_run_nodes_ && last_launch_) last_launch_->wait();
}

}  // namespace warpstack::instrument
