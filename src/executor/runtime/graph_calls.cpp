// The runtime's functions for graphs.

#include <memory>

#include "executor/runtime/commands.hpp"

namespace warpstack::executor::runtime {
namespace {

Graph::Node& node_of(cudaGraphNode_t handle) { return at(reinterpret_cast<Graph::Node*>(handle)); }
cudaGraphNode_t handle_of(Graph::Node& node) { return reinterpret_cast<cudaGraphNode_t>(&node); }

std::size_t position_in(const Graph& graph, cudaGraphNode_t handle) {
  require(node_of(handle).graph == &graph);
  return node_of(handle).position;
}

Work work_for(Runtime& runtime, const cudaKernelNodeParams* given) {
  const cudaKernelNodeParams& kernel = at(given);
  if (kernel.extra != nullptr) runtime.lacks("a kernel node whose arguments are in 'extra'");
  return kernel_work(runtime, kernel.func, {kernel.gridDim, kernel.blockDim, kernel.sharedMemBytes},
                     kernel.kernelParams);
}

Work work_for(Runtime& runtime, const cudaMemcpy3DParms* copy) { return copy_work(runtime, at(copy)); }

Work work_for(Runtime& runtime, void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return copy_work(runtime, to, from, bytes, kind);
}

Work work_for(Runtime& runtime, const cudaMemsetParams* fill) { return fill_work(runtime, at(fill)); }

Work work_for(Runtime& /*runtime*/, const cudaHostNodeParams* given) {
  require(at(given).fn != nullptr);
  return host_work([host = *given] { host.fn(host.userData); });
}

Work launch_work(Runtime& runtime, const Graph& graph) {
  const auto copy = std::make_shared<Graph>();
  copy->copy_from(graph);
  return {cudaGraphNodeTypeGraph, [&runtime, copy](instrument::Queue queue) { copy->launch(runtime.context, queue); }};
}

Work work_for(Runtime& runtime, cudaGraph_t child) { return launch_work(runtime, runtime.streams.graphs[child]); }

Work work_for(Runtime& /*runtime*/) { return {}; }

cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t handle, const cudaGraphNode_t* after, std::size_t count,
                     auto... arguments) {
  return call([&](Runtime& runtime) {
    Graph& graph = runtime.streams.graphs[handle];
    require(node != nullptr && (after != nullptr || count == 0));
    std::vector<std::size_t> positions;
    for (cudaGraphNode_t earlier : std::span(after, count)) positions.push_back(position_in(graph, earlier));
    *node = handle_of(graph.add(work_for(runtime, arguments...), std::move(positions)));
  });
}

/// With no executable graph, it is the node itself that changes.
cudaError_t set_node(cudaGraphExec_t executable, cudaGraphNode_t handle, auto... arguments) {
  return call([&](Runtime& runtime) {
    Graph::Node& node =
        executable == nullptr ? node_of(handle) : runtime.streams.executables[executable].copy_of(&node_of(handle));
    Work work = work_for(runtime, arguments...);
    require(work.type == node.work.type);
    node.work = std::move(work);
  });
}

cudaError_t list_nodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count, bool only_roots) {
  return call([&](Runtime& runtime) {
    const std::size_t room = nodes == nullptr ? SIZE_MAX : at(count);
    if (nodes != nullptr) std::fill_n(nodes, room, nullptr);
    at(count) = 0;
    for (Graph::Node& node : runtime.streams.graphs[graph].nodes) {
      if (*count == room || (only_roots && !node.after.empty())) continue;
      if (nodes != nullptr) nodes[*count] = handle_of(node);
      ++*count;
    }
  });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's headers have their own style.
extern "C" {

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned /*flags*/) {
  return call([&](Runtime& runtime) { at(graph) = runtime.streams.graphs.add(); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call([&](Runtime& runtime) { runtime.streams.graphs.remove(graph); });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  return call([&](Runtime& runtime) {
    const Graph& original = runtime.streams.graphs[graph];
    runtime.streams.graphs[at(clone) = runtime.streams.graphs.add()].copy_from(original);
  });
}

cudaError_t cudaGraphNodeFindInClone(cudaGraphNode_t* node, cudaGraphNode_t original, cudaGraph_t clone) {
  return call(
      [&](Runtime& runtime) { at(node) = handle_of(runtime.streams.graphs[clone].copy_of(&node_of(original))); });
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                  std::size_t count) {
  return add_node(node, graph, after, count);
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                     std::size_t count, void* to, const void* from, std::size_t bytes,
                                     cudaMemcpyKind kind) {
  return add_node(node, graph, after, count, to, from, bytes, kind);
}

cudaError_t cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t executable, cudaGraphNode_t node, void* to,
                                               const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return set_node(executable, node, to, from, bytes, kind);
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                       std::size_t count, cudaGraph_t child) {
  return add_node(node, graph, after, count, child);
}

/// As in a capture, the memory is allocated at once.
cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                     std::size_t count, cudaMemAllocNodeParams* wanted) {
  const cudaError_t error = call([&](Runtime& runtime) {
    require(at(wanted).bytesize > 0);
    const Address address = runtime.context.allocate(wanted->bytesize, DeviceMemory::Kind::device);
    runtime.allocations.insert(address);
    runtime.graph_allocations.insert(address);
    wanted->dptr = reinterpret_cast<void*>(address);
  });
  return error != cudaSuccess ? error : add_node(node, graph, after, count);
}

cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                                    std::size_t count, void* /*pointer*/) {
  return add_node(node, graph, after, count);
}

#define WARPSTACK_NODE_CALLS(Kind, Parameters)                                                                 \
  cudaError_t cudaGraphAdd##Kind##Node(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after, \
                                       std::size_t count, const Parameters* parameters) {                      \
    return add_node(node, graph, after, count, parameters);                                                    \
  }                                                                                                            \
  cudaError_t cudaGraph##Kind##NodeSetParams(cudaGraphNode_t node, const Parameters* parameters) {             \
    return set_node(nullptr, node, parameters);                                                                \
  }                                                                                                            \
  cudaError_t cudaGraphExec##Kind##NodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,             \
                                                 const Parameters* parameters) {                               \
    return set_node(executable, node, parameters);                                                             \
  }
WARPSTACK_NODE_CALLS(Kernel, cudaKernelNodeParams)
WARPSTACK_NODE_CALLS(Memcpy, cudaMemcpy3DParms)
WARPSTACK_NODE_CALLS(Memset, cudaMemsetParams)
WARPSTACK_NODE_CALLS(Host, cudaHostNodeParams)
#undef WARPSTACK_NODE_CALLS

/// An edge with data of its own is taken as a whole dependency, which it allows.
cudaError_t cudaGraphAddDependencies(cudaGraph_t handle, const cudaGraphNode_t* from, const cudaGraphNode_t* to,
                                     const cudaGraphEdgeData* /*edges*/, std::size_t count) {
  return call([&](Runtime& runtime) {
    Graph& graph = runtime.streams.graphs[handle];
    require(count == 0 || (from != nullptr && to != nullptr));
    for (std::size_t n = 0; n < count; ++n)
      graph.nodes[position_in(graph, to[n])].after.push_back(position_in(graph, from[n]));
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
  return list_nodes(graph, nodes, count, false);
}

cudaError_t cudaGraphGetRootNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
  return list_nodes(graph, nodes, count, true);
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  return call([&](Runtime&) { at(type) = node_of(node).work.type; });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long /*flags*/) {
  return call([&](Runtime& runtime) {
    const Graph& original = runtime.streams.graphs[graph];
    static_cast<void>(original.in_order());
    runtime.streams.executables[at(executable) = runtime.streams.executables.add()].copy_from(original);
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return call([&](Runtime& runtime) { runtime.streams.executables.remove(executable); });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* result) {
  return call([&](Runtime& runtime) {
    std::deque<Graph::Node>& nodes = runtime.streams.executables[executable].nodes;
    const std::deque<Graph::Node>& wanted = runtime.streams.graphs[graph].nodes;
    const bool alike = std::ranges::equal(nodes, wanted, [](const Graph::Node& a, const Graph::Node& b) {
      return a.work.type == b.work.type && a.after == b.after;
    });
    at(result) = {alike ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged};
    require(alike, cudaErrorGraphExecUpdateFailure);
    for (Graph::Node& node : nodes) node.work = wanted[node.position].work;
  });
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t executable, cudaGraphNode_t node, unsigned enabled) {
  return call([&](Runtime& runtime) {
    runtime.streams.executables[executable].copy_of(&node_of(node)).enabled = enabled != 0;
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t /*stream*/) {
  return call([&](Runtime& runtime) { runtime.streams.executables[executable]; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return call([&](Runtime& runtime) {
    runtime.streams.submit(stream, launch_work(runtime, runtime.streams.executables[executable]));
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}  // namespace warpstack::executor::runtime
