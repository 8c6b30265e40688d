// The stand-in driver's CUPTI, devices, contexts and streams, and the functions that it only has by name.

#include "emulator/driver.hpp"

#include <dlfcn.h>

#include <atomic>
#include <set>
#include <thread>

using namespace warpstack;
using namespace test::driver;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): the names are
// CUDA's.

namespace {

struct Subscriber {
  CUpti_CallbackFunc callback = nullptr;
  void* data = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> enabled;
};

Subscriber& subscriber() {
  static auto* const only = new Subscriber;
  return *only;
}

/// A context's handle is the number of its GPU.
thread_local CUdevice current_device = 0;

}  // namespace

void test::driver::tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (subscriber().enabled.contains({domain, id})) subscriber().callback(subscriber().data, domain, id, data);
}

extern "C" {

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*handle*/, CUpti_CallbackFunc callback, void* data) {
  if (!environment("EMULATOR_HAS_PROFILER").empty()) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  subscriber().callback = callback;
  subscriber().data = data;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t /*on*/, CUpti_SubscriberHandle /*handle*/, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (environment("EMULATOR_REFUSES_CALLBACK") == std::to_string(id)) return CUPTI_ERROR_INVALID_PARAMETER;
  subscriber().enabled.emplace(domain, id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle /*handle*/) {
  subscriber().enabled.clear();
  return CUPTI_SUCCESS;
}

CUresult cuInit(unsigned /*flags*/) {
  static std::atomic<bool> has_started = false;
  if (has_started.exchange(true)) return CUDA_SUCCESS;
  const std::string path = environment("CUDA_INJECTION64_PATH");
  if (!path.empty()) reinterpret_cast<int (*)()>(::dlsym(::dlopen(path.c_str(), RTLD_NOW), "InitializeInjection"))();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) return give(value, 2);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return give(value, 9);
  return attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE ? give(value, mib) : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::string_view("Emulated GPU").copy(name, size);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return give(uuid->bytes, device); }
CUresult cuDriverGetVersion(int* version) { return give(version, CUDA_VERSION); }
CUresult cuCtxGetDevice(CUdevice* device) { return give(device, current_device); }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&current_device, reinterpret_cast<std::uintptr_t>(context)); }
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  const auto work = [](const auto& /*p*/) {
    const CUpti_ResourceData resource{};
    tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &resource);
  };
  return REPORTED(cuDevicePrimaryCtxReset_v2, work, device);
}

CUresult cuProfilerStart() { return reported(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, 0, nothing); }
CUresult cuProfilerStop() { return reported(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, 0, nothing); }
CUresult cuEventRecord(CUevent event, CUstream stream) { return REPORTED(cuEventRecord, nothing, event, stream); }
CUresult cuStreamSynchronize(CUstream stream) {
  const auto work = [](const auto& p) {
    while (is_busy(p.hStream)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  return REPORTED(cuStreamSynchronize, work, stream);
}
CUresult cuStreamQuery(CUstream stream) { return is_busy(stream) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  return give(event, reinterpret_cast<CUevent>(&Objects<char>::make()));
}
#undef cuEventElapsedTime
/// Everything takes a millisecond.
CUresult cuEventElapsedTime(float* time, CUevent /*start*/, CUevent /*end*/) { return give(time, 1); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return REPORTED(cuStreamWaitEvent, nothing, stream, event, flags);
}

CUresult cuCtxGetCurrent(CUcontext* context) { return give(context, nullptr); }
CUresult cuCtxGetId(CUcontext /*context*/, unsigned long long* id) { return give(id, 1 + current_device); }
/// Streams with odd numbers are non-blocking.
CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return give(flags,
              (reinterpret_cast<std::uintptr_t>(stream) >> 32) % 2 == 1 ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT);
}

/// Every other function that the library looks up is this one.
int unsupported() { return CUDA_ERROR_NOT_SUPPORTED; }
/// Or this one, where there is nothing to do.
int succeeds() { return CUDA_SUCCESS; }

}  // extern "C"

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

#define QUOTE(name) #name
#define UNSUPPORTED(name) asm(".globl " QUOTE(name) "\n.set " QUOTE(name) ", unsupported")
#define SUCCEEDS(name) asm(".globl " QUOTE(name) "\n.set " QUOTE(name) ", succeeds")
SUCCEEDS(cuCtxGetLimit);
SUCCEEDS(cuCtxPopCurrent);
SUCCEEDS(cuCtxPushCurrent);
SUCCEEDS(cuCtxSetLimit);
SUCCEEDS(cuCtxSynchronize);
SUCCEEDS(cuDevicePrimaryCtxRetain);
SUCCEEDS(cuEventDestroy);
SUCCEEDS(cuEventQuery);
SUCCEEDS(cuEventSynchronize);
SUCCEEDS(cuLinkDestroy);
SUCCEEDS(cuMemAddressFree);
SUCCEEDS(cuMemHostRegister);
SUCCEEDS(cuMemHostUnregister);
SUCCEEDS(cuMemRelease);
SUCCEEDS(cuMemSetAccess);
SUCCEEDS(cuStreamCreate);
SUCCEEDS(cuStreamDestroy);
UNSUPPORTED(cuArray3DGetDescriptor);
UNSUPPORTED(cuCtxFromGreenCtx);
UNSUPPORTED(cuCtxGetCacheConfig);
UNSUPPORTED(cuCtxGetDevResource);
UNSUPPORTED(cuDeviceTotalMem);
UNSUPPORTED(cuFuncSetAttribute);
UNSUPPORTED(cuGetErrorString);
UNSUPPORTED(cuGraphChildGraphNodeGetGraph);
UNSUPPORTED(cuGraphEventRecordNodeSetEvent);
UNSUPPORTED(cuGraphEventWaitNodeGetEvent);
UNSUPPORTED(cuGraphEventWaitNodeSetEvent);
UNSUPPORTED(cuGraphHostNodeGetParams);
UNSUPPORTED(cuGraphHostNodeSetParams);
UNSUPPORTED(cuGraphMemcpyNodeGetParams);
UNSUPPORTED(cuGraphMemcpyNodeSetParams);
UNSUPPORTED(cuGraphMemsetNodeGetParams);
UNSUPPORTED(cuGraphMemsetNodeSetParams);
UNSUPPORTED(cuGraphNodeSetParams);
UNSUPPORTED(cuKernelGetFunction);
UNSUPPORTED(cuKernelSetAttribute);
UNSUPPORTED(cuLaunchHostFunc);
UNSUPPORTED(cuLibraryGetModule);
UNSUPPORTED(cuMemcpy3DAsync);
UNSUPPORTED(cuMemsetD2D16Async);
UNSUPPORTED(cuMemsetD2D32Async);
UNSUPPORTED(cuMemsetD2D8Async);
UNSUPPORTED(cuModuleGetFunctionCount);
UNSUPPORTED(cuModuleUnload);
UNSUPPORTED(cuStreamGetAttribute);
UNSUPPORTED(cuStreamGetCtx);
UNSUPPORTED(cuThreadExchangeStreamCaptureMode);
UNSUPPORTED(cuptiGetResultString);
