#pragma once

#include <cuda.h>
#include <cupti.h>

#include <string_view>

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
  X(cuMemcpyDtoHAsync) X(cuMemcpyHtoDAsync) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamGetFlags)
// clang-format on
#define WARPSTACK_CUPTI_FUNCTIONS(X) X(cuptiEnableCallback) X(cuptiGetResultString) X(cuptiSubscribe)

namespace warpstack::probe {

/// The functions of NVIDIA's driver and of CUPTI, found at run time so that the probe loads where they are missing.
struct Driver {
  /// Throws Failure if a library is missing or too old.
  Driver();

  // NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define WARPSTACK_POINTER(function) decltype(&::function) function = nullptr;
  WARPSTACK_DRIVER_FUNCTIONS(WARPSTACK_POINTER)
  WARPSTACK_CUPTI_FUNCTIONS(WARPSTACK_POINTER)
#undef WARPSTACK_POINTER
  // NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

  /// Throws Failure unless a call succeeded. `action` completes "cannot ...".
  void check(CUresult result, std::string_view action) const;
  /// The runtime often passes a `CUkernel` where a `CUfunction` is declared. This takes either, and loads its module.
  [[nodiscard]] CUfunction function_of(CUfunction handle) const;
  [[nodiscard]] CUmodule module_of(CUfunction handle) const;
  [[nodiscard]] int attribute(CUfunction function, CUfunction_attribute wanted) const;
  /// Tells the current context from all others, also from those that had its handle before.
  [[nodiscard]] unsigned long long context_id() const;
};

}  // namespace warpstack::probe
