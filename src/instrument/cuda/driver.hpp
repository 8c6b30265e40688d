#pragma once

#include <cuda.h>
#include <cupti.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/units.hpp"
#include "trace/device.hpp"

// cuda.h turns many of these names into those of the latest versions, such as cuMemAlloc_v2.
// clang-format off
#define WARPSTACK_DRIVER_FUNCTIONS(X) \
  X(cuCtxGetCurrent) X(cuCtxGetDevice) X(cuCtxGetId) X(cuDeviceGetAttribute) X(cuEventRecord) X(cuFuncGetAttribute) \
  X(cuFuncGetModule) X(cuFuncGetName) X(cuFuncSetAttribute) X(cuGetErrorString) X(cuGraphChildGraphNodeGetGraph) \
  X(cuGraphClone) X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphEventRecordNodeGetEvent) \
  X(cuGraphEventRecordNodeSetEvent) X(cuGraphEventWaitNodeGetEvent) X(cuGraphEventWaitNodeSetEvent) \
  X(cuGraphGetNodes) X(cuGraphHostNodeGetParams) X(cuGraphHostNodeSetParams) X(cuGraphInstantiate) \
  X(cuGraphKernelNodeGetAttribute) X(cuGraphKernelNodeGetParams) X(cuGraphKernelNodeSetParams) \
  X(cuGraphMemcpyNodeGetParams) X(cuGraphMemcpyNodeSetParams) X(cuGraphMemsetNodeGetParams) \
  X(cuGraphMemsetNodeSetParams) X(cuGraphNodeFindInClone) X(cuGraphNodeGetDependencies) X(cuGraphNodeGetType) \
  X(cuGraphNodeSetParams) X(cuKernelGetFunction) X(cuLaunchHostFunc) X(cuLaunchKernelEx) X(cuLibraryGetModule) \
  X(cuMemAlloc) X(cuMemHostAlloc) X(cuMemHostGetDevicePointer) X(cuMemcpy3DAsync) X(cuMemcpyDtoDAsync) \
  X(cuMemsetD2D16Async) X(cuMemsetD2D32Async) X(cuMemsetD2D8Async) X(cuMemsetD8Async) X(cuModuleGetFunction) \
  X(cuModuleGetFunctionCount) X(cuModuleGetGlobal) X(cuModuleLoadData) X(cuModuleUnload) X(cuPointerGetAttribute) \
  X(cuStreamGetCaptureInfo) X(cuStreamIsCapturing) X(cuStreamSynchronize) X(cuStreamWaitEvent) \
  X(cuThreadExchangeStreamCaptureMode) X(cuCtxGetLimit) X(cuCtxPopCurrent) X(cuCtxPushCurrent) X(cuCtxSetCurrent) \
  X(cuCtxSetLimit) X(cuCtxSynchronize) X(cuDevicePrimaryCtxRetain) X(cuFuncGetParamInfo) X(cuInit) \
  X(cuMemAddressFree) X(cuMemAddressReserve) X(cuMemCreate) X(cuMemFree) X(cuMemGetAddressRange) \
  X(cuMemHostRegister) X(cuMemHostUnregister) X(cuMemMap) X(cuMemRelease) X(cuMemSetAccess) X(cuMemUnmap) \
  X(cuMemcpyDtoHAsync) X(cuMemcpyHtoDAsync) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamGetFlags) \
  X(cuCtxFromGreenCtx) X(cuCtxGetCacheConfig) X(cuCtxGetDevResource) X(cuDeviceGetName) X(cuDeviceGetUuid) \
  X(cuDeviceTotalMem) X(cuDriverGetVersion) X(cuEventCreate) X(cuEventDestroy) X(cuEventSynchronize) X(cuGraphLaunch) \
  X(cuKernelSetAttribute) X(cuStreamGetAttribute) X(cuStreamGetCtx) X(cuStreamQuery) X(cuArray3DGetDescriptor) \
  X(cuEventRecordWithFlags) X(cuEventQuery) X(cuLinkAddData) X(cuLinkComplete) X(cuLinkCreate) X(cuLinkDestroy)
// clang-format on
#define WARPSTACK_CUPTI_FUNCTIONS(X) \
  X(cuptiEnableCallback) X(cuptiGetResultString) X(cuptiSubscribe) X(cuptiUnsubscribe)

namespace warpstack::instrument {

/// The offset and size of each parameter of a kernel.
using ParameterPlaces = std::vector<std::pair<std::size_t, std::size_t>>;

/// The functions of NVIDIA's driver and of CUPTI, found at run time so that ours loads where they are missing.
struct Driver {
  /// Throws Failure if a library is missing or too old.
  Driver();

  // NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define WARPSTACK_POINTER(function) decltype(&::function) function = nullptr;
  WARPSTACK_DRIVER_FUNCTIONS(WARPSTACK_POINTER)
  WARPSTACK_CUPTI_FUNCTIONS(WARPSTACK_POINTER)
#undef WARPSTACK_POINTER
  // NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

  /// The first version of `cuEventElapsedTime`, which older drivers have too.
  CUresult (*milliseconds_between)(float* result, CUevent start, CUevent end) = nullptr;
  /// `cuKernelGetLibrary`, or null before CUDA 12.5.
  CUresult (*library_of)(CUlibrary* result, CUkernel kernel) = nullptr;

  /// Throws Failure unless a call succeeded. `action` completes "cannot ...".
  void check(CUresult result, std::string_view action) const;
  /// The runtime often passes a `CUkernel` where a `CUfunction` is declared. This takes either, and loads its module.
  [[nodiscard]] CUfunction function_of(CUfunction handle) const;
  [[nodiscard]] CUmodule module_of(CUfunction handle) const;
  [[nodiscard]] int attribute(CUfunction function, CUfunction_attribute wanted) const;
  [[nodiscard]] ParameterPlaces parameters_of(CUfunction function) const;
  /// Tells the current context from all others, also from those that had its handle before.
  [[nodiscard]] unsigned long long context_id() const;

  // These four do not fail. What the driver cannot tell is 0, or nothing.
  [[nodiscard]] CUcontext context_of(CUstream stream) const;
  [[nodiscard]] std::uint32_t device_of(CUcontext context) const;
  [[nodiscard]] std::optional<std::uint32_t> device_of(Address address) const;
  [[nodiscard]] trace::Device describe_device(std::uint32_t number) const;
};

/// Makes a context the calling thread's for as long as it exists. Null changes nothing.
class CurrentContext {
 public:
  CurrentContext(const Driver& driver, CUcontext context);
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext();

 private:
  const Driver& driver_;
  bool is_pushed_ = false;
};

}  // namespace warpstack::instrument
