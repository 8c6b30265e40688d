#include "probe/cuda/graph_copy.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "probe/cuda/copies.hpp"

namespace warpstack::probe {
namespace {

std::vector<CUgraphNode> nodes_of(const Driver& driver, CUgraph graph) {
  std::size_t count = 0;
  driver.check(driver.cuGraphGetNodes(graph, nullptr, &count), "list a graph's nodes");
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) driver.check(driver.cuGraphGetNodes(graph, nodes.data(), &count), "list a graph's nodes");
  return nodes;
}

struct Dependencies {
  std::vector<CUgraphNode> nodes;
  bool programmatic = false;
};

Dependencies dependencies_of(const Driver& driver, CUgraphNode node) {
  std::size_t count = 0;
  driver.check(driver.cuGraphNodeGetDependencies(node, nullptr, nullptr, &count), "list a graph's edges");
  if (count == 0) return {};
  std::vector<CUgraphNode> nodes(count);
  std::vector<CUgraphEdgeData> edges(count);
  driver.check(driver.cuGraphNodeGetDependencies(node, nodes.data(), edges.data(), &count), "list a graph's edges");
  return {nodes, std::any_of(edges.begin(), edges.end(), [](const CUgraphEdgeData& edge) {
            return edge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
          })};
}

/// Events of our own, one for each node. No handle is this small.
EventKey end_of_node(std::size_t position) { return position + 1; }
constexpr EventKey start_of_graph = 0;

}  // namespace

GraphCopy::GraphCopy(const Driver& driver, CUgraph original) : driver_(driver) {
  std::vector<Node> nodes;
  list_nodes(original, {}, nodes);
  const auto can_run_alone = [](const Node& node) { return node.type <= CU_GRAPH_NODE_TYPE_EVENT_RECORD; };
  if (!std::all_of(nodes.begin(), nodes.end(), can_run_alone) ||
      driver.cuGraphClone(&clone_, original) != CUDA_SUCCESS) {
    obstacle_ = "its graph has nodes other than kernels, copies, events and host functions";
    last_known_kernels_ = describe_kernels(nodes);
    return;
  }
  for (CUgraphNode node : nodes_of(driver, original)) {
    driver.check(driver.cuGraphNodeFindInClone(&clone_of_[node], node, clone_), "clone a graph");
    original_of_[clone_of_[node]] = node;
  }
}

GraphCopy::~GraphCopy() {
  if (clone_ != nullptr) driver_.cuGraphDestroy(clone_);
}

void GraphCopy::change(CUgraphNode original, const std::function<CUresult(CUgraphNode)>& apply) {
  if (!clone_of_.contains(original) || apply(clone_of_[original]) != CUDA_SUCCESS) lose_track();
}

void GraphCopy::set_enabled(CUgraphNode original, bool enabled) {
  change(original, [&](CUgraphNode node) {
    disabled_.erase(node);
    if (!enabled) disabled_.insert(node);
    return CUDA_SUCCESS;
  });
}

void GraphCopy::lose_track() {
  if (!obstacle_.empty()) return;
  std::vector<Node> nodes;
  list_nodes(clone_, {}, nodes);
  last_known_kernels_ = describe_kernels(nodes);
  obstacle_ = "its graph was changed in a way that the probe cannot follow";
}

void GraphCopy::list_nodes(CUgraph graph, const std::vector<std::size_t>& after, std::vector<Node>& nodes) const {
  const std::vector<CUgraphNode> handles = nodes_of(driver_, graph);
  std::map<CUgraphNode, std::size_t> position_of;
  // A depth-first search with a stack of its own, since a chain may be very long.
  for (std::vector<CUgraphNode> stack(handles.rbegin(), handles.rend()); !stack.empty();) {
    Node node{.handle = stack.back(), .after = after};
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
    if (!disabled_.contains(node.handle))
      driver_.check(driver_.cuGraphNodeGetType(node.handle, &node.type), "read a node");
    if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) {
      CUgraph child = nullptr;
      driver_.check(driver_.cuGraphChildGraphNodeGetGraph(node.handle, &child), "read a node");
      std::size_t inner = nodes.size();
      list_nodes(child, node.after, nodes);
      while (inner < nodes.size()) node.after.push_back(inner++);
    }
    position_of[node.handle] = nodes.size();
    nodes.push_back(node);
  }
}

std::vector<Launch> GraphCopy::describe_kernels(const std::vector<Node>& nodes) const {
  std::vector<Launch> kernels;
  for (const Node& node : nodes) {
    if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) kernels.push_back(describe_kernel(node));
  }
  return kernels;
}

Launch GraphCopy::describe_kernel(const Node& node) const {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  driver_.check(driver_.cuGraphKernelNodeGetParams(node.handle, &kernel), "read a node");
  const auto original = original_of_.find(node.handle);
  Launch launch{
      .function = driver_.function_of(kernel.func != nullptr ? kernel.func : reinterpret_cast<CUfunction>(kernel.kern)),
      .grid = {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
      .block = {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
      .dynamic_shared_bytes = kernel.sharedMemBytes,
      .dependent = node.dependent,
      .in_graph = true,
      .node = original == original_of_.end() ? nullptr : original->second};
  const char* name = "";
  driver_.check(driver_.cuFuncGetName(&name, launch.function), "read a kernel's name");
  launch.name = name;

  const auto attribute = [&](CUlaunchAttributeID id) {
    CUlaunchAttributeValue value{};
    driver_.check(driver_.cuGraphKernelNodeGetAttribute(node.handle, id, &value), "read a node");
    return value;
  };
  launch.cooperative = attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative != 0;
  const auto cluster = attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim;
  if (cluster.x != 0) launch.cluster = {cluster.x, cluster.y, cluster.z};
  return launch;
}

GraphCopy::Outcome GraphCopy::launch(CUstream stream, Listener& listener) {
  std::vector<Node> nodes;
  if (obstacle_.empty()) list_nodes(clone_, {}, nodes);
  std::vector<Launch> kernels = obstacle_.empty() ? describe_kernels(nodes) : last_known_kernels_;
  std::vector<std::string> names;
  names.reserve(kernels.size());
  for (const Launch& kernel : kernels) names.push_back(kernel.name);
  if (!listener.wants_graph(names)) return Outcome::left_alone;

  if (obstacle_.empty()) {
    // Once any node has run, the graph must not run as well.
    try {
      run_all(nodes, stream, listener);
    } catch (const std::exception& error) {
      listener.failed(fmt::format("a graph ran only in part: {}", error.what()));
      return Outcome::refused;
    }
    return Outcome::queued;
  }
  for (Launch& kernel : kernels) {
    kernel.stream = stream;
    kernel.queue = queue_of(driver_, stream);
    kernel.obstacle = obstacle_;
    const std::unique_ptr<Substitute> substitute = listener.launching(kernel);
    if (substitute && substitute->function() == nullptr) return Outcome::refused;
  }
  return Outcome::left_alone;
}

/// The nodes run in one stream, but the listener hears of chains that are as independent as the graph allows.
void GraphCopy::run_all(const std::vector<Node>& nodes, CUstream stream, Listener& listener) const {
  const Queue launcher = queue_of(driver_, stream);
  listener.event_recorded(start_of_graph, launcher);
  std::vector<std::size_t> chain_ends;
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    const std::vector<std::size_t>& after = nodes[position].after;
    const auto chain = static_cast<std::uint32_t>(
        std::find_first_of(chain_ends.begin(), chain_ends.end(), after.begin(), after.end()) - chain_ends.begin());
    chain_ends.resize(std::max<std::size_t>(chain_ends.size(), chain + 1));
    chain_ends[chain] = position;

    const Queue queue{launcher.stream, chain + 1, launcher.non_blocking};
    listener.event_awaited(start_of_graph, queue);
    for (const std::size_t earlier : after) listener.event_awaited(end_of_node(earlier), queue);
    run(nodes[position], stream, queue, listener);
    listener.event_recorded(end_of_node(position), queue);
  }
  for (const std::size_t last : chain_ends) listener.event_awaited(end_of_node(last), launcher);
}

void GraphCopy::run(const Node& node, CUstream stream, Queue queue, Listener& listener) const {
  const auto check = [&](CUresult result) { driver_.check(result, "run a node"); };
  if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    run_kernel(node, stream, queue, listener);
  } else if (node.type == CU_GRAPH_NODE_TYPE_MEMSET) {
    run_fill(node, stream, queue, listener);
  } else if (node.type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    CUDA_MEMCPY3D copy{};  // NOLINT(bugprone-invalid-enum-default-initialization): the driver fills it
    check(driver_.cuGraphMemcpyNodeGetParams(node.handle, &copy));
    check(driver_.cuMemcpy3DAsync(&copy, stream));
    if (const auto described = describe_copy(driver_, copy)) listener.copied(*described, queue);
  } else if (node.type == CU_GRAPH_NODE_TYPE_HOST) {
    CUDA_HOST_NODE_PARAMS call{};
    check(driver_.cuGraphHostNodeGetParams(node.handle, &call));
    check(driver_.cuLaunchHostFunc(stream, call.fn, call.userData));
  } else if (CUevent event = nullptr; node.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
    check(driver_.cuGraphEventRecordNodeGetEvent(node.handle, &event));
    check(driver_.cuEventRecord(event, stream));
    listener.event_recorded(reinterpret_cast<EventKey>(event), queue);
  } else if (node.type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
    check(driver_.cuGraphEventWaitNodeGetEvent(node.handle, &event));
    check(driver_.cuStreamWaitEvent(stream, event, 0));
    listener.event_awaited(reinterpret_cast<EventKey>(event), queue);
  }
}

void GraphCopy::run_kernel(const Node& node, CUstream stream, Queue queue, Listener& listener) const {
  Launch launch = describe_kernel(node);
  launch.stream = stream;
  launch.queue = queue;
  CUDA_KERNEL_NODE_PARAMS kernel{};
  driver_.check(driver_.cuGraphKernelNodeGetParams(node.handle, &kernel), "read a node");
  launch.parameters = kernel.kernelParams;
  launch.extra = kernel.extra;

  std::vector<CUlaunchAttribute> attributes;
  if (launch.cooperative) attributes.push_back({.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}});
  if (const auto& cluster = launch.cluster) {
    attributes.push_back(
        {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {.clusterDim = {cluster->x, cluster->y, cluster->z}}});
  }
  const CUlaunchConfig config{launch.grid.x,
                              launch.grid.y,
                              launch.grid.z,
                              launch.block.x,
                              launch.block.y,
                              launch.block.z,
                              launch.dynamic_shared_bytes,
                              stream,
                              attributes.data(),
                              static_cast<unsigned>(attributes.size())};
  const std::unique_ptr<Substitute> substitute = listener.launching(launch);
  const CUresult result =
      driver_.cuLaunchKernelEx(&config, substitute ? substitute->function() : launch.function, kernel.kernelParams,
                               kernel.kernelParams != nullptr ? nullptr : kernel.extra);
  if (substitute) substitute->launched(result);
  driver_.check(result, "run a node");
}

void GraphCopy::run_fill(const Node& node, CUstream stream, Queue queue, Listener& listener) const {
  CUDA_MEMSET_NODE_PARAMS fill{};
  driver_.check(driver_.cuGraphMemsetNodeGetParams(node.handle, &fill), "read a node");
  const std::size_t row_bytes = fill.width * fill.elementSize;
  const auto run_with = [&](auto set) {
    driver_.check(set(fill.dst, fill.height > 1 ? fill.pitch : row_bytes, fill.value, fill.width, fill.height, stream),
                  "run a node");
  };
  if (fill.elementSize == 1) run_with(driver_.cuMemsetD2D8Async);
  if (fill.elementSize == 2) run_with(driver_.cuMemsetD2D16Async);
  if (fill.elementSize == 4) run_with(driver_.cuMemsetD2D32Async);
  listener.copied(describe_fill(fill.dst, row_bytes * fill.height), queue);
}

}  // namespace warpstack::probe
