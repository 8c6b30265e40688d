#include <cstring>
#include <utility>

#include "base/error.hpp"
#include "instrument/cuda/interceptor.hpp"

namespace warpstack::instrument {
namespace {

/// What a launch's exit needs from its entry.
struct GraphUnderWay {
  std::shared_ptr<GraphCopy> graph;
  CUstream stream = nullptr;
  bool is_refused = false;
};

/// While it is set, it takes the place of the graph that this thread launches.
thread_local CUgraphExec trial_graph = nullptr;

}  // namespace

void Interceptor::watch_graphs() {
  const auto keep = [this](CUgraphExec executable, CUgraph graph, std::uint64_t flags) {
    std::shared_ptr<GraphCopy> copy;
    {
      const std::lock_guard lock(graphs_mutex_);
      copy = std::move(graphs_[executable]);
      graphs_.erase(executable);
    }
    if (graph == nullptr) return;
    copy = std::make_shared<GraphCopy>(driver_, notes_, graph, flags);
    const std::lock_guard lock(graphs_mutex_);
    graphs_[executable] = std::move(copy);
  };
  after(API(cuGraphInstantiate_v2), [keep](const auto& p) { keep(*p.phGraphExec, p.hGraph, 0); });
  after(API(cuGraphInstantiateWithFlags), [keep](const auto& p) { keep(*p.phGraphExec, p.hGraph, p.flags); });
  after(STREAM_API(cuGraphInstantiateWithParams, ptsz),
        [keep](const auto& p) { keep(*p.phGraphExec, p.hGraph, p.instantiateParams->flags); });
  before(API(cuGraphExecDestroy), [this, keep](const auto& p) {
    if (const auto graph = graph_of(p.hGraphExec)) graph->wait_for_nodes();
    keep(p.hGraphExec, nullptr, 0);
  });

  before(API(cuGraphDestroy), [this](const auto& p) {
    if (p.hGraph == nullptr) return;
    for (CUgraphNode node : nodes_of(driver_, p.hGraph)) notes_.forget(node);
  });

  const auto follow = [this](auto api, auto change) {
    after(api, [this, change](const auto& p) {
      if (const auto graph = graph_of(p.hGraphExec)) change(*graph, p);
    });
  };
  const auto updated = [](GraphCopy& graph, const auto& p) { graph.update(p.hGraph); };
  follow(API(cuGraphExecUpdate), updated);
  follow(API(cuGraphExecUpdate_v2), updated);
  follow(API(cuGraphExecChildGraphNodeSetParams),
         [](GraphCopy& graph, const auto& p) { graph.update(p.childGraph, p.hNode); });
  follow(API(cuGraphNodeSetEnabled),
         [](GraphCopy& graph, const auto& p) { graph.set_enabled(p.hNode, p.isEnabled != 0); });
  follow(API(cuGraphExecNodeSetParams), [this](GraphCopy& graph, const auto& p) {
    if (p.nodeParams->type == CU_GRAPH_NODE_TYPE_GRAPH) return graph.update(p.nodeParams->graph.graph, p.hNode);
    graph.change(p.hNode, [&](CUgraphNode node) { return driver_.cuGraphNodeSetParams(node, p.nodeParams); });
  });
  follow(API(cuGraphExecKernelNodeSetParams), [this](GraphCopy& graph, const auto& p) {
    // The later struct only adds members.
    CUDA_KERNEL_NODE_PARAMS kernel{};
    std::memcpy(&kernel, p.nodeParams, sizeof *p.nodeParams);
    graph.change(p.hNode, [&](CUgraphNode node) { return driver_.cuGraphKernelNodeSetParams(node, &kernel); });
  });
  const auto repeat = [follow](auto api, auto set, auto value) {
    follow(api, [set, value](GraphCopy& graph, const auto& p) {
      graph.change(p.hNode, [&](CUgraphNode node) { return set(node, p.*value); });
    });
  };
#define REPEAT(name, set, value) repeat(API(name), driver_.set, &name##_params::value)
  REPEAT(cuGraphExecKernelNodeSetParams_v2, cuGraphKernelNodeSetParams, nodeParams);
  REPEAT(cuGraphExecMemcpyNodeSetParams, cuGraphMemcpyNodeSetParams, copyParams);
  REPEAT(cuGraphExecMemsetNodeSetParams, cuGraphMemsetNodeSetParams, memsetParams);
  REPEAT(cuGraphExecHostNodeSetParams, cuGraphHostNodeSetParams, nodeParams);
  REPEAT(cuGraphExecEventRecordNodeSetEvent, cuGraphEventRecordNodeSetEvent, event);
  REPEAT(cuGraphExecEventWaitNodeSetEvent, cuGraphEventWaitNodeSetEvent, event);
#undef REPEAT

  // A node's context cannot be made current before this conversion, if it is a green one.
  after(API(cuGreenCtxCreate), [this](const auto& p) {
    CUcontext context = nullptr;
    driver_.cuCtxFromGreenCtx(&context, *p.phCtx);
  });

  constexpr auto launch = STREAM_API(cuGraphLaunch, ptsz);
  before(launch, [this](auto& p, const Call& call) { begin_graph(call, p.hGraph, call.stream(p.hStream)); });
  add(launch.id, launch.per_thread_id, &Handlers::on_exit, [this](const Call& call) { end_graph(call); });
}

void Interceptor::begin_graph(const Call& call, CUgraphExec& executable, CUstream stream) {
  *call.data.correlationData = 0;
  if (!observes(stream)) return;
  auto under_way = std::make_unique<GraphUnderWay>(GraphUnderWay{graph_of(executable), stream});
  if (const std::shared_ptr<GraphCopy>& graph = under_way->graph) {
    CUgraphExec nothing = empty_graph(stream);
    std::call_once(graph_swap_tried_, [&] {
      trial_graph = nothing;
      can_swap_graphs_ = driver_.cuGraphLaunch(nullptr, stream) == CUDA_SUCCESS;
      trial_graph = nullptr;
    });
    // The graph would run as well as its nodes.
    if (!can_swap_graphs_) graph->mark_unsupported("this driver does not let warpstack take a graph's place");
    const GraphCopy::Outcome outcome = graph->launch(stream, listener(), cache_configs_);
    if (outcome == GraphCopy::Outcome::queued) executable = nothing;
    under_way->is_refused = outcome == GraphCopy::Outcome::refused;
  } else {
    const auto substitute = listener().launching({.name = "a graph",
                                                  .stream = stream,
                                                  .queue = queue_of(driver_, stream),
                                                  .in_graph = true,
                                                  .obstacle = "it was instantiated before warpstack was loaded"});
    under_way->is_refused = substitute && substitute->function() == nullptr;
  }
  if (under_way->is_refused) executable = nullptr;
  *call.data.correlationData = reinterpret_cast<std::uint64_t>(under_way.release());
}

void Interceptor::end_graph(const Call& call) {
  const std::unique_ptr<GraphUnderWay> launch(reinterpret_cast<GraphUnderWay*>(*call.data.correlationData));
  if (!launch || call.result() != CUDA_SUCCESS) return;
  if (launch->is_refused) throw Failure("the driver ran a graph that was refused");
  if (launch->graph) launch->graph->launched(launch->stream, listener());
}

void Interceptor::on_own_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (trial_graph == nullptr || id != CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch) return;
  static_cast<cuGraphLaunch_params*>(const_cast<void*>(data.functionParams))->hGraph = trial_graph;
}

std::shared_ptr<GraphCopy> Interceptor::graph_of(CUgraphExec executable) {
  const std::lock_guard lock(graphs_mutex_);
  const auto found = graphs_.find(executable);
  return found == graphs_.end() ? nullptr : found->second;
}

/// Launches of one executable follow each other, so each stream has its own.
CUgraphExec Interceptor::empty_graph(CUstream stream) {
  const std::lock_guard lock(graphs_mutex_);
  CUgraphExec& executable = empty_graphs_[{driver_.context_id(), queue_of(driver_, stream).stream}];
  if (CUgraph graph = nullptr; executable == nullptr) {
    driver_.check(driver_.cuGraphCreate(&graph, 0), "make a graph");
    driver_.check(driver_.cuGraphInstantiate(&executable, graph, 0), "make a graph");
  }
  return executable;
}

}  // namespace warpstack::instrument
