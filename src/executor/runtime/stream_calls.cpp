// The runtime's functions for streams and events.

#include "executor/runtime/commands.hpp"

namespace warpstack::executor::runtime {
namespace {

constexpr int greatest_priority = -5;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's headers have their own style.
extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return call([&](Runtime& runtime) {
    at(stream) =
        runtime.streams.create((flags & cudaStreamNonBlocking) != 0, std::clamp(priority, greatest_priority, 0));
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&](Runtime& runtime) { runtime.streams.created.remove(stream); });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = greatest_priority;
  return cudaSuccess;
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return call([&](Runtime& runtime) { at(priority) = runtime.streams[stream].priority; });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return call(
      [&](Runtime& runtime) { at(flags) = runtime.streams[stream].queue.non_blocking ? cudaStreamNonBlocking : 0; });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return call([&](Runtime& runtime) { at(id) = runtime.streams[stream].queue.stream; });
}

cudaError_t cudaStreamGetDevice(cudaStream_t /*stream*/, int* device) { return cudaGetDevice(device); }

cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaStreamAttrID attribute, const cudaStreamAttrValue* value) {
  return call([&](Runtime& runtime) {
    if (attribute == cudaStreamAttributeAccessPolicyWindow)
      runtime.streams[stream].access_policy = at(value).accessPolicyWindow;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&](Runtime& runtime) { runtime.streams.host_waits(stream); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call([&](Runtime& runtime) { runtime.streams.wait(stream, event); });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return call([&](Runtime& runtime) {
    require(function != nullptr);
    runtime.streams.submit(stream, host_work([=] { function(data); }));
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data, unsigned /*flags*/) {
  return call([&](Runtime& runtime) {
    require(callback != nullptr);
    runtime.streams.submit(stream, host_work([=] { callback(stream, cudaSuccess, data); }));
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return call([&](Runtime& runtime) {
    Streams::Stream& captured = runtime.streams[stream];
    require(captured.queue.stream != 0, cudaErrorStreamCaptureUnsupported);
    require(!captured.capture, cudaErrorIllegalState);
    captured.capture = {runtime.streams.graphs.add()};
    captured.began_capture = true;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return call([&](Runtime& runtime) { at(graph) = runtime.streams.end_capture(stream); });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return call([&](Runtime& runtime) {
    at(status) = runtime.streams[stream].capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  });
}

/// The modes only forbid calls that are harmless here.
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  thread_local cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
  return call([&](Runtime&) { std::swap(at(mode), current); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call(
      [&](Runtime& runtime) { at(event) = runtime.streams.events.add({(flags & cudaEventDisableTiming) == 0}); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&](Runtime& runtime) { runtime.streams.events.remove(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&](Runtime& runtime) { runtime.streams.record(event, stream); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return call([&](Runtime& runtime) {
    if (flags != 0 && runtime.streams[stream].capture) runtime.lacks("events that a graph records for others");
    runtime.streams.record(event, stream);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&](Runtime& runtime) { runtime.streams.host_waits(event); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

/// It is the time that the executor took.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call([&](Runtime& runtime) {
    const auto time_of = [&](cudaEvent_t handle) {
      const Streams::Event& event = runtime.streams.events[handle];
      if (!event.is_timed || !event.recorded) refuse_handle();
      return *event.recorded;
    };
    at(milliseconds) = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}  // namespace warpstack::executor::runtime
