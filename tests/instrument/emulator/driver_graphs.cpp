// The stand-in driver's graphs. They have only kernels and events to record, and an executable graph is a clone.

#include <span>
#include <utility>

#include "emulator/driver.hpp"

using namespace warpstack;
using namespace test::driver;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): the names are
// CUDA's.

struct CUgraphNode_st {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  std::string parameters;
  std::size_t parameter_bytes = 0;
  std::array<void*, 5> extra{};
  std::vector<std::size_t> after;
  CUgraph graph = nullptr;
  std::size_t position = 0;
  bool is_enabled = true;
  CUevent event = nullptr;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};

namespace {

CUgraph clone(const CUgraph_st& graph) {
  CUgraph_st& copy = Objects<CUgraph_st>::make(graph);
  for (CUgraphNode_st& node : copy.nodes) node.graph = &copy;
  return &copy;
}

/// One stream at a time is captured, into a chain.
CUstream captured_stream = nullptr;
CUgraph captured = nullptr;
CUgraphNode last_captured = nullptr;

}  // namespace

bool test::driver::capture(CUstream stream, const CUDA_KERNEL_NODE_PARAMS& kernel) {
  if (captured == nullptr || stream != captured_stream) return false;
  CUgraphNode earlier = last_captured;
  return cuGraphAddKernelNode(&last_captured, captured, &earlier, earlier == nullptr ? 0 : 1, &kernel) == CUDA_SUCCESS;
}

extern "C" {

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  captured_stream = stream;
  last_captured = nullptr;
  return cuGraphCreate(&captured, 0);
}
CUresult cuStreamEndCapture(CUstream /*stream*/, CUgraph* graph) {
  return give(graph, std::exchange(captured, nullptr));
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return give(status, captured != nullptr && stream == captured_stream);
}
CUresult cuStreamGetCaptureInfo(CUstream /*stream*/, CUstreamCaptureStatus* /*status*/, cuuint64_t* /*id*/,
                                CUgraph* /*graph*/, const CUgraphNode** last, const CUgraphEdgeData** /*edges*/,
                                size_t* count) {
  *last = &last_captured;
  return give(count, 1);
}
CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned /*flags*/) {
  if (capture(stream, {})) last_captured->event = event;
  return CUDA_SUCCESS;
}
CUresult cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent* event) { return give(event, node->event); }

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) { return give(graph, &Objects<CUgraph_st>::make()); }
CUresult cuGraphClone(CUgraph* copy, CUgraph graph) { return give(copy, clone(*graph)); }
CUresult cuGraphNodeFindInClone(CUgraphNode* found, CUgraphNode node, CUgraph copy) {
  return give(found, &copy->nodes[node->position]);
}
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return give(type, node->event == nullptr ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_EVENT_RECORD);
}
CUresult cuGraphKernelNodeGetAttribute(CUgraphNode /*node*/, CUkernelNodeAttrID /*id*/,
                                       CUkernelNodeAttrValue* /*value*/) {
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  return REPORTED(
      cuGraphDestroy, [](const auto& p) { p.hGraph->nodes.clear(); }, graph);
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  node->kernel = *kernel;
  if (kernel->extra != nullptr) node->parameters = parameters_in(kernel->extra);
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* kernel) {
  node->parameter_bytes = node->parameters.size();
  node->extra = {CU_LAUNCH_PARAM_BUFFER_POINTER, node->parameters.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                 &node->parameter_bytes};
  node->kernel.extra = node->extra.data();
  return give(kernel, node->kernel);
}

CUresult cuGraphAddKernelNode(CUgraphNode* added, CUgraph graph, const CUgraphNode* after, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS* kernel) {
  *added = &graph->nodes.emplace_back(CUgraphNode_st{.graph = graph, .position = graph->nodes.size()});
  for (CUgraphNode earlier : std::span(after, count)) (*added)->after.push_back(earlier->position);
  return cuGraphKernelNodeSetParams(*added, kernel);
}

/// Last to first, since no order is promised.
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  for (std::size_t n = 0; nodes != nullptr && n < *count; ++n) nodes[n] = &graph->nodes[*count - 1 - n];
  return give(count, graph->nodes.size());
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* after, CUgraphEdgeData* /*edges*/, size_t* count) {
  for (std::size_t n = 0; after != nullptr && n < *count; ++n) after[n] = &node->graph->nodes[node->after[n]];
  return give(count, node->after.size());
}

CUresult cuGraphInstantiate(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  const auto work = [](const auto& p) { *p.phGraphExec = reinterpret_cast<CUgraphExec>(clone(*p.hGraph)); };
  return REPORTED(cuGraphInstantiateWithFlags, work, executable, graph, flags);
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* kernel) {
  const auto work = [&](const auto& /*p*/) {
    cuGraphKernelNodeSetParams(&reinterpret_cast<CUgraph>(executable)->nodes[node->position], kernel);
  };
  return REPORTED(cuGraphExecKernelNodeSetParams_v2, work, executable, node, kernel);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned on) {
  const auto work = [&](const auto& /*p*/) {
    reinterpret_cast<CUgraph>(executable)->nodes[node->position].is_enabled = on != 0;
  };
  return REPORTED(cuGraphNodeSetEnabled, work, executable, node, on);
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo* outcome) {
  const auto work = [&](const auto& /*p*/) {
    for (CUgraphNode_st& node : reinterpret_cast<CUgraph>(executable)->nodes) {
      node.kernel = graph->nodes[node.position].kernel;
      node.parameters = graph->nodes[node.position].parameters;
    }
  };
  return REPORTED(cuGraphExecUpdate_v2, work, executable, graph, outcome);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  const auto work = [](const auto& p) {
    for (const CUgraphNode_st& node : reinterpret_cast<CUgraph>(p.hGraph)->nodes) {
      if (node.is_enabled && node.event == nullptr) run(node.kernel.func, node.kernel, node.parameters, p.hStream);
    }
  };
  return REPORTED(cuGraphLaunch, work, executable, stream);
}

}  // extern "C"

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
