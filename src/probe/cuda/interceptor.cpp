#include "probe/cuda/interceptor.hpp"

#include <unistd.h>

#include <utility>

#include "base/error.hpp"

namespace warpstack::probe {
namespace {

thread_local bool in_own_calls = false;

}  // namespace

Queue queue_of(const Driver& driver, CUstream stream) {
  // No handle is as small as a thread's number.
  if (stream == CU_STREAM_PER_THREAD) return {static_cast<std::uint64_t>(::gettid())};
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return {};
  unsigned flags = 0;
  driver.cuStreamGetFlags(stream, &flags);
  return {.stream = reinterpret_cast<std::uint64_t>(stream), .non_blocking = (flags & CU_STREAM_NON_BLOCKING) != 0};
}

Interceptor::OwnCalls::OwnCalls(const Driver& driver) : driver_(driver), is_nested_(std::exchange(in_own_calls, true)) {
  driver_.cuThreadExchangeStreamCaptureMode(&mode_);
}

Interceptor::OwnCalls::~OwnCalls() {
  driver_.cuThreadExchangeStreamCaptureMode(&mode_);
  in_own_calls = is_nested_;
}

Interceptor::Interceptor(const Driver& driver, Modules& modules, Listener& listener)
    : driver_(driver), modules_(modules), listener_(&listener) {
  watch_launches();
  watch_graphs();
  watch_memory();
  watch_modules();
  watch_order();

  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult result = driver.cuptiSubscribe(&subscriber, callback, this);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw Failure("another profiler is attached, and a process can have only one");
  }
  if (const char* cause = "unknown error"; result != CUPTI_SUCCESS) {
    driver.cuptiGetResultString(result, &cause);
    throw Failure("cannot start CUPTI: {}", cause);
  }
  // An older CUPTI refuses the numbers of functions that its programs cannot call.
  for (const auto& [id, handlers] : handlers_)
    driver.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
  for (const CUpti_CallbackId id : {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
                                    CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING}) {
    driver.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  }
}

void Interceptor::add(CUpti_CallbackId id, CUpti_CallbackId per_thread_id, std::vector<Handler> Handlers::*list,
                      const Handler& handler) {
  (handlers_[id].*list).push_back(handler);
  if (per_thread_id == 0) return;
  (handlers_[per_thread_id].*list).push_back(handler);
  handlers_[per_thread_id].per_thread_stream = true;
}

void Interceptor::callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  auto& interceptor = *static_cast<Interceptor*>(self);
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    interceptor.on_resource(id, *static_cast<const CUpti_ResourceData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API && !in_own_calls) {
    interceptor.on_call(id, *static_cast<const CUpti_CallbackData*>(data));
  }
}

void Interceptor::on_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const auto found = handlers_.find(id);
  if (found == handlers_.end()) return;
  const bool entering = data.callbackSite == CUPTI_API_ENTER;
  if (entering) modules_.claim(nullptr);
  const std::vector<Handler>& handlers = entering ? found->second.on_entry : found->second.on_exit;
  if (handlers.empty()) return;

  const OwnCalls own(driver_);
  for (const Handler& handler : handlers) {
    try {
      handler({data, found->second.per_thread_stream});
    } catch (const std::exception& error) {
      listener().failed(error.what());
    }
  }
}

void Interceptor::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    listener().context_ending(data.context);
    return modules_.context_ending(data.context);
  }
  const auto& module = *static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) modules_.loaded(data.context, module);
  if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) modules_.unloading(data.context, module.moduleId);
}

bool Interceptor::is_capturing(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver_.cuStreamIsCapturing(stream, &status) != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool Interceptor::hears(CUstream stream) const { return listener().listening() && !is_capturing(stream); }

}  // namespace warpstack::probe
