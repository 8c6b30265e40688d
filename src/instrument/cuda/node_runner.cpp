#include "instrument/cuda/node_runner.hpp"

#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "base/scope_exit.hpp"
#include "instrument/cuda/nccl.hpp"
#include "instrument/cuda/stream_event.hpp"
#include "instrument/graph_order.hpp"

namespace warpstack::instrument {
namespace {

/// A graph runs with the shared memory that it was made with, even if the program has lowered the function's limit
/// since. A launch in a stream does not, so this raises the limit for as long as its result exists.
auto raise_shared_limit(const Driver& driver, const KernelNode& node) {
  constexpr CUfunction_attribute attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  const auto limit = [&driver, &node] {
    int bytes = 0;
    driver.cuFuncGetAttribute(&bytes, attribute, node.launch.function);
    return bytes;
  };
  // Once a function's own limit is set, the driver ignores its kernel's, which is the one that the runtime sets.
  const auto set = [&driver, &node, limit](int bytes) {
    const auto device = static_cast<CUdevice>(node.launch.queue.device);
    if (node.parameters.kern != nullptr) driver.cuKernelSetAttribute(attribute, bytes, node.parameters.kern, device);
    if (limit() != bytes) driver.cuFuncSetAttribute(node.launch.function, attribute, bytes);
  };
  const int usual = limit();
  const auto needed = static_cast<int>(node.launch.dynamic_shared_bytes);
  if (usual < needed) set(needed);
  return ScopeExit([=] {
    if (usual < needed) set(usual);
  });
}

/// Null for a node that runs wherever its graph is launched.
CUcontext context_of(const Driver& driver, const GraphNode& node) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) driver.cuGraphKernelNodeGetParams(node.handle, &kernel);
  return kernel.ctx;
}

}  // namespace

void NodeRunner::record(EventKey event, Queue queue) const {
  listener_.ordered([=](StreamOrder& order) { order.record(event, queue); });
}

void NodeRunner::wait(Queue queue, EventKey event) const {
  listener_.ordered([=](StreamOrder& order) { order.wait(queue, event); });
}

void NodeRunner::run_all(std::span<const GraphNode> nodes) const {
  run_in_chains(
      nodes, queue_of(driver_, stream_), [this](const auto& change) { listener_.ordered(change); },
      [this](const GraphNode& node, Queue queue) {
        if (CUcontext context = context_of(driver_, node)) queue.device = driver_.device_of(context);
        if (node.collective) queue.device = node.collective->device;
        return queue;
      },
      [this](const GraphNode& node, Queue queue) { run(node, queue); });
}

void NodeRunner::run(const GraphNode& node, Queue queue) const {
  if (node.collective) {
    listener_.communicated(*node.collective, queue);
  } else if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    run_kernel(node, queue);
  } else if (node.type == CU_GRAPH_NODE_TYPE_MEMSET) {
    run_fill(node, queue);
  } else if (node.type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    run_copy(node, queue);
  } else if (node.type == CU_GRAPH_NODE_TYPE_HOST) {
    CUDA_HOST_NODE_PARAMS call{};
    check(driver_.cuGraphHostNodeGetParams(node.handle, &call));
    check(driver_.cuLaunchHostFunc(stream_, call.fn, call.userData));
  } else if (CUevent event = nullptr; node.type == CU_GRAPH_NODE_TYPE_EVENT_RECORD) {
    check(driver_.cuGraphEventRecordNodeGetEvent(node.handle, &event));
    check(driver_.cuEventRecord(event, stream_));
    record(reinterpret_cast<EventKey>(event), queue);
  } else if (node.type == CU_GRAPH_NODE_TYPE_WAIT_EVENT) {
    check(driver_.cuGraphEventWaitNodeGetEvent(node.handle, &event));
    check(driver_.cuStreamWaitEvent(stream_, event, 0));
    wait(queue, reinterpret_cast<EventKey>(event));
  }
}

void NodeRunner::run_kernel(const GraphNode& node, Queue queue) const {
  KernelNode kernel(driver_, node);
  if (!uses_node_priorities_) {
    std::erase_if(kernel.attributes,
                  [](const CUlaunchAttribute& one) { return one.id == CU_LAUNCH_ATTRIBUTE_PRIORITY; });
  }
  CUcontext context = kernel.parameters.ctx;
  // A node of another context than the launch, another GPU's or a green one, runs in a stream of that context.
  CUstream side = nullptr;
  const ScopeExit destroy_side([&] {
    if (side != nullptr) driver_.cuStreamDestroy(side);
  });
  if (context != nullptr && context != driver_.context_of(stream_)) {
    {
      const CurrentContext current(driver_, context);
      driver_.check(driver_.cuStreamCreate(&side, CU_STREAM_NON_BLOCKING), "make a stream");
      if (driver_.context_of(side) != context) throw Failure("cannot make a stream in a node's context");
    }
    StreamEvent(driver_, stream_).make_wait(side);
  }
  Launch& launch = kernel.launch;
  launch.stream = side != nullptr ? side : stream_;
  launch.queue = queue;
  launch.cache_config = cache_configs_.of(launch.function);

  // A green context shares the modules and memory of its GPU's context, so that one may stay current.
  const bool is_elsewhere = launch.queue.device != driver_.device_of(CUcontext{});
  const CurrentContext current(driver_, is_elsewhere ? context : nullptr);
  const auto restore_limit = raise_shared_limit(driver_, kernel);
  const auto& [grid, block] = std::tie(launch.grid, launch.block);
  CUlaunchConfig config{grid.x, grid.y, grid.z, block.x, block.y, block.z, launch.dynamic_shared_bytes, launch.stream};
  config.attrs = kernel.attributes.data();
  config.numAttrs = static_cast<unsigned>(kernel.attributes.size());
  const bool is_hidden = node.note.is_hidden || nccl::is_kernel(launch.name);
  const std::unique_ptr<Substitute> substitute = is_hidden ? nullptr : listener_.launching(launch);
  const CUresult result = driver_.cuLaunchKernelEx(&config, substitute ? substitute->function() : launch.function,
                                                   launch.parameters, launch.extra);
  if (substitute) substitute->launched(result);
  check(result);
  if (side != nullptr) StreamEvent(driver_, side).make_wait(stream_);
}

void NodeRunner::run_reported(const GraphNode& node, Copies copies, Queue queue,
                              const std::function<void()>& run) const {
  if (node.note.is_hidden) copies.clear();
  for (const trace::Copy& copy : copies) listener_.copying(copy, stream_);
  run();
  for (const trace::Copy& copy : copies) listener_.copied(copy, queue);
}

void NodeRunner::run_copy(const GraphNode& node, Queue queue) const {
  CUDA_MEMCPY3D copy{};  // NOLINT(bugprone-invalid-enum-default-initialization): the driver fills it
  check(driver_.cuGraphMemcpyNodeGetParams(node.handle, &copy));
  run_reported(node, describe_copy(driver_, copy), queue, [&] { check(driver_.cuMemcpy3DAsync(&copy, stream_)); });
}

void NodeRunner::run_fill(const GraphNode& node, Queue queue) const {
  CUDA_MEMSET_NODE_PARAMS fill{};
  check(driver_.cuGraphMemsetNodeGetParams(node.handle, &fill));
  const std::size_t row_bytes = fill.width * fill.elementSize;
  const std::size_t pitch = fill.height > 1 ? fill.pitch : row_bytes;
  const auto run_with = [&](auto set) { check(set(fill.dst, pitch, fill.value, fill.width, fill.height, stream_)); };
  run_reported(node, describe_fill(fill.dst, row_bytes, fill.height, pitch), queue, [&] {
    if (fill.elementSize == 1) run_with(driver_.cuMemsetD2D8Async);
    if (fill.elementSize == 2) run_with(driver_.cuMemsetD2D16Async);
    if (fill.elementSize == 4) run_with(driver_.cuMemsetD2D32Async);
  });
}

}  // namespace warpstack::instrument
