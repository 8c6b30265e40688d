#pragma once

#include <cstddef>
#include <vector>

#include "instrument/cuda/capture_notes.hpp"
#include "instrument/cuda/listener.hpp"

/// Reading a CUDA graph.
namespace warpstack::instrument {

/// One of a list in which each node comes after those that it depends on.
struct GraphNode {
  CUgraphNode handle = nullptr;
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  /// Positions of earlier nodes.
  std::vector<std::size_t> after;
  bool dependent = false;
  NodeNote note;
  /// If the node only marks the place of one.
  std::shared_ptr<const CollectiveCall> collective;
};

struct Dependencies {
  std::vector<CUgraphNode> nodes;
  bool programmatic = false;
};

std::vector<CUgraphNode> nodes_of(const Driver& driver, CUgraph graph);
/// The nodes that no other depends on.
std::vector<CUgraphNode> sinks_of(const Driver& driver, CUgraph graph);
Dependencies dependencies_of(const Driver& driver, CUgraphNode node);
CUgraphNodeType type_of(const Driver& driver, CUgraphNode node);
/// Whether kernels may change this kernel node, which no call of the host's would show.
bool is_device_updatable(const Driver& driver, CUgraphNode node);

struct KernelNode {
  KernelNode(const Driver& driver, const GraphNode& node);

  CUDA_KERNEL_NODE_PARAMS parameters{};
  /// Those that a launch in a stream needs in order to do the same.
  std::vector<CUlaunchAttribute> attributes;
  /// It has no stream yet.
  Launch launch;
};

}  // namespace warpstack::instrument
