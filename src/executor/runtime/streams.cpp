#include "executor/runtime/streams.hpp"

#include "executor/runtime/runtime.hpp"

namespace warpstack::executor::runtime {

using instrument::StreamOrder;

void refuse_handle() { throw Refusal(cudaErrorInvalidResourceHandle); }

bool& null_stream_is_per_thread() {
  thread_local bool is_per_thread = false;
  return is_per_thread;
}

cudaStream_t Streams::create(bool non_blocking, int priority) {
  cudaStream_t handle = created.add({.priority = priority});
  created[handle].queue = {.stream = address_of(handle), .non_blocking = non_blocking};
  return handle;
}

Streams::Stream& Streams::operator[](cudaStream_t handle) {
  if (handle == nullptr) handle = null_stream_is_per_thread() ? cudaStreamPerThread : cudaStreamLegacy;
  if (handle == cudaStreamLegacy) return legacy_;
  if (handle != cudaStreamPerThread) return created[handle];
  cudaStream_t& own = of_threads_[std::this_thread::get_id()];
  if (own == nullptr) own = create(false, 0);
  return created[own];
}

void Streams::submit(cudaStream_t handle, Work work) {
  Stream& stream = (*this)[handle];
  if (!stream.capture) return work.run(stream.queue);
  stream.capture->last = {graphs[stream.capture->graph].add(std::move(work), stream.capture->last).position};
}

void Streams::record(cudaEvent_t event, cudaStream_t stream) {
  const Stream& source = (*this)[stream];
  events[event].capture = source.capture;
  if (source.capture) return;
  events[event].recorded = std::chrono::steady_clock::now();
  context_.session().change_order(
      [event, queue = source.queue](StreamOrder& order) { order.record(address_of(event), queue); });
}

void Streams::wait(cudaStream_t stream, cudaEvent_t event) {
  Stream& waiting = (*this)[stream];
  const std::optional<Capture>& awaited = events[event].capture;
  if (!awaited) {
    require(!waiting.capture || !events[event].recorded, cudaErrorStreamCaptureIsolation);
    return context_.session().change_order(
        [event, queue = waiting.queue](StreamOrder& order) { order.wait(queue, address_of(event)); });
  }
  require(&waiting != &legacy_, cudaErrorStreamCaptureImplicit);
  if (!waiting.capture) waiting.capture = {awaited->graph};
  require(waiting.capture->graph == awaited->graph, cudaErrorStreamCaptureMerge);
  std::vector<std::size_t>& last = waiting.capture->last;
  for (const std::size_t node : awaited->last) {
    if (std::ranges::count(last, node) == 0) last.push_back(node);
  }
}

void Streams::host_waits(cudaStream_t stream) {
  const Stream& awaited = (*this)[stream];
  require(!awaited.capture, cudaErrorStreamCaptureUnsupported);
  context_.session().change_order([queue = awaited.queue](StreamOrder& order) { order.host_waits(queue); });
}

void Streams::host_waits(cudaEvent_t event) {
  require(!events[event].capture, cudaErrorCapturedEvent);
  context_.session().change_order([event](StreamOrder& order) { order.host_waits(address_of(event)); });
}

cudaGraph_t Streams::end_capture(cudaStream_t stream) {
  Stream& origin = (*this)[stream];
  if (!origin.capture) throw Refusal(cudaErrorIllegalState);
  require(std::exchange(origin.began_capture, false), cudaErrorStreamCaptureUnmatched);
  cudaGraph_t graph = origin.capture->graph;
  const auto leave = [&](auto& all) {
    for (auto& [handle, member] : all) {
      if (member.capture && member.capture->graph == graph) member.capture.reset();
    }
  };
  leave(created);
  leave(events);
  return graph;
}

}  // namespace warpstack::executor::runtime
