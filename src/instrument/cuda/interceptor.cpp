#include "instrument/cuda/interceptor.hpp"

#include <utility>

#include "base/error.hpp"

namespace warpstack::instrument {
namespace {

thread_local bool in_own_calls = false;

}  // namespace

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
  watch_peer_memory();
  watch_modules();
  watch_sources();
  watch_copies();
  watch_tensor_maps();
  watch_events();
  watch_host_waits();
  watch_values();

  const CUptiResult result = driver.cuptiSubscribe(&subscriber_, callback, this);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw Failure("another profiler is attached, and a process can have only one");
  }
  if (const char* cause = "unknown error"; result != CUPTI_SUCCESS) {
    driver.cuptiGetResultString(result, &cause);
    throw Failure("cannot start CUPTI: {}", cause);
  }
  try {
    for (const auto& [id, handlers] : handlers_) enable(CUPTI_CB_DOMAIN_DRIVER_API, id);
    for (const CUpti_CallbackId id : {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
                                      CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING}) {
      enable(CUPTI_CB_DOMAIN_RESOURCE, id);
    }
  } catch (const Failure&) {
    detach();
    throw;
  }
  the_attached = this;
}

void Interceptor::enable(CUpti_CallbackDomain domain, CUpti_CallbackId id) const {
  // An older CUPTI refuses the numbers of functions that its programs cannot call.
  constexpr CUpti_CallbackId last_of_cuda_12_0 = CUPTI_DRIVER_TRACE_CBID_cuGraphExecUpdate_v2;
  if (driver_.cuptiEnableCallback(1, subscriber_, domain, id) == CUPTI_SUCCESS || id > last_of_cuda_12_0) return;
  throw Failure("CUPTI refuses its callback number {}, so warpstack would miss some of the program's work", id);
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
  } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    in_own_calls ? on_own_call(id, call) : interceptor.on_call(id, call);
  }
}

void Interceptor::on_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const auto found = handlers_.find(id);
  if (found == handlers_.end()) return;
  const bool entering = data.callbackSite == CUPTI_API_ENTER;
  if (entering) modules_.claim(nullptr);
  const std::vector<Handler>& handlers = entering ? found->second.on_entry : found->second.on_exit;
  const Call call{data, found->second.per_thread_stream};
  for (const Handler& handler : handlers) guarded([&] { handler(call); });
}

void Interceptor::guarded(const std::function<void()>& action) {
  const OwnCalls own(driver_);
  try {
    action();
  } catch (const std::exception& error) {
    listener().failed(error.what());
  }
}

void Interceptor::on_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    listener().context_ending(data.context);
    const std::lock_guard lock(graphs_mutex_);
    for (const auto& [executable, graph] : graphs_) graph->context_ending(data.context);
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

bool Interceptor::observes(CUstream stream) const {
  return listener().listening() && !is_capturing(stream) && !is_hidden();
}

}  // namespace warpstack::instrument
