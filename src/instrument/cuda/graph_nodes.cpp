#include "instrument/cuda/graph_nodes.hpp"

#include <algorithm>
#include <set>

namespace warpstack::instrument {
namespace {

/// Zeros if the driver is too old for that attribute.
CUlaunchAttribute attribute_of(const Driver& driver, CUgraphNode node, CUlaunchAttributeID id) {
  CUlaunchAttribute attribute{.id = id, .value = {.pad = {}}};
  driver.cuGraphKernelNodeGetAttribute(node, id, &attribute.value);
  return attribute;
}

}  // namespace

std::vector<CUgraphNode> nodes_of(const Driver& driver, CUgraph graph) {
  std::size_t count = 0;
  driver.check(driver.cuGraphGetNodes(graph, nullptr, &count), "list a graph's nodes");
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) driver.check(driver.cuGraphGetNodes(graph, nodes.data(), &count), "list a graph's nodes");
  return nodes;
}

std::vector<CUgraphNode> sinks_of(const Driver& driver, CUgraph graph) {
  std::vector<CUgraphNode> nodes = nodes_of(driver, graph);
  std::set<CUgraphNode> followed;
  for (CUgraphNode node : nodes) {
    for (CUgraphNode earlier : dependencies_of(driver, node).nodes) followed.insert(earlier);
  }
  std::erase_if(nodes, [&](CUgraphNode node) { return followed.contains(node); });
  return nodes;
}

Dependencies dependencies_of(const Driver& driver, CUgraphNode node) {
  std::size_t count = 0;
  driver.check(driver.cuGraphNodeGetDependencies(node, nullptr, nullptr, &count), "list a graph's edges");
  if (count == 0) return {};
  std::vector<CUgraphNode> nodes(count);
  std::vector<CUgraphEdgeData> edges(count);
  driver.check(driver.cuGraphNodeGetDependencies(node, nodes.data(), edges.data(), &count), "list a graph's edges");
  return {nodes, std::ranges::any_of(edges, [](const CUgraphEdgeData& edge) {
            return edge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
          })};
}

CUgraphNodeType type_of(const Driver& driver, CUgraphNode node) {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  driver.check(driver.cuGraphNodeGetType(node, &type), "read a node");
  return type;
}

bool is_device_updatable(const Driver& driver, CUgraphNode node) {
  return attribute_of(driver, node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
             .value.deviceUpdatableKernelNode.deviceUpdatable != 0;
}

KernelNode::KernelNode(const Driver& driver, const GraphNode& node) {
  driver.check(driver.cuGraphKernelNodeGetParams(node.handle, &parameters), "read a node");
  const CUDA_KERNEL_NODE_PARAMS& kernel = parameters;
  launch = {
      .function = driver.function_of(kernel.func != nullptr ? kernel.func : reinterpret_cast<CUfunction>(kernel.kern)),
      .grid = {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
      .block = {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
      .dynamic_shared_bytes = kernel.sharedMemBytes,
      .parameters = kernel.kernelParams,
      .extra = kernel.kernelParams != nullptr ? nullptr : kernel.extra,
      .access_policy = CUaccessPolicyWindow{.hitProp = CU_ACCESS_PROPERTY_NORMAL},
      .dependent = node.dependent,
      .in_graph = true,
      .origin = node.note.origin};
  const char* name = "";
  driver.check(driver.cuFuncGetName(&name, launch.function), "read a kernel's name");
  launch.name = name;

  for (const CUlaunchAttributeID id :
       {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
        CU_LAUNCH_ATTRIBUTE_PRIORITY, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
        CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT}) {
    const CUlaunchAttribute attribute = attribute_of(driver, node.handle, id);
    // What was never set reads as zeros, apart from the policy for clusters.
    if (std::ranges::all_of(attribute.value.pad, [](char byte) { return byte == 0; })) continue;
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE && !launch.cluster) continue;
    launch.take_attribute(attributes.emplace_back(attribute));
  }
}

}  // namespace warpstack::instrument
