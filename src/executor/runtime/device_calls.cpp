// The runtime's functions that describe or control the one GPU.

#include <cstring>

#include "executor/runtime/runtime.hpp"
#include "isa/features.hpp"

namespace warpstack::executor::runtime {
namespace {

/// What is left at 0 is a feature that the executor lacks, such as textures.
cudaDeviceProp properties_of(const DeviceProperties& device) {
  cudaDeviceProp properties{
      .totalGlobalMem = static_cast<std::size_t>(device.memory_bytes),
      .sharedMemPerBlock = static_cast<std::size_t>(std::min<std::int64_t>(48 * kib, device.most_shared_bytes())),
      .regsPerBlock = static_cast<int>(device.sm.registers),
      .warpSize = warp_size,
      .memPitch = INT32_MAX,
      .maxThreadsPerBlock = 1024,
      .maxThreadsDim = {1024, 1024, 64},
      .maxGridSize = {INT32_MAX, UINT16_MAX, UINT16_MAX},
      .totalConstMem = 64 * kib,
      .major = static_cast<int>(device.architecture / 10),
      .minor = static_cast<int>(device.architecture % 10),
      .textureAlignment = 512,
      .texturePitchAlignment = 32,
      .multiProcessorCount = device.sms(),
      .canMapHostMemory = 1,
      .concurrentKernels = 1,
      .asyncEngineCount = 3,
      .unifiedAddressing = 1,
      .memoryBusWidth = device.memory_bus_bits,
      .l2CacheSize = static_cast<int>(std::min<std::int64_t>(device.l2_bytes, INT32_MAX)),
      .persistingL2CacheMaxSize = static_cast<int>(std::min<std::int64_t>(device.l2_bytes * 5 / 8, INT32_MAX)),
      .maxThreadsPerMultiProcessor = static_cast<int>(device.sm.warps * warp_size),
      .streamPrioritiesSupported = 1,
      .globalL1CacheSupported = 1,
      .localL1CacheSupported = 1,
      .sharedMemPerMultiprocessor = static_cast<std::size_t>(device.sm.shared_bytes),
      .regsPerMultiprocessor = static_cast<int>(device.sm.registers),
      .managedMemory = 1,
      .concurrentManagedAccess = 1,
      .computePreemptionSupported = 1,
      .canUseHostPointerForRegisteredMem = 1,
      .cooperativeLaunch = 1,
      .sharedMemPerBlockOptin = static_cast<std::size_t>(device.most_shared_bytes()),
      .maxBlocksPerMultiProcessor = static_cast<int>(device.sm.ctas),
      .accessPolicyMaxWindowSize = 128 * mib,
      .reservedSharedMemPerBlock = static_cast<std::size_t>(device.sm.reserved_shared_bytes),
      .hostRegisterSupported = 1,
      .memoryPoolsSupported = 1,
      .clusterLaunch = isa::has_feature(device.architecture, isa::Feature::clusters) ? 1 : 0,
      .unifiedFunctionPointers = 1};
  device.name.copy(properties.name, sizeof properties.name - 1);
  return properties;
}

std::int64_t attribute_of(const DeviceProperties& device, cudaDeviceAttr attribute) {
  const cudaDeviceProp p = properties_of(device);
  const std::initializer_list<std::pair<cudaDeviceAttr, std::int64_t>> values{
      {cudaDevAttrMaxThreadsPerBlock, p.maxThreadsPerBlock},
      {cudaDevAttrMaxBlockDimX, p.maxThreadsDim[0]},
      {cudaDevAttrMaxBlockDimY, p.maxThreadsDim[1]},
      {cudaDevAttrMaxBlockDimZ, p.maxThreadsDim[2]},
      {cudaDevAttrMaxGridDimX, p.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, p.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, p.maxGridSize[2]},
      {cudaDevAttrMaxSharedMemoryPerBlock, p.sharedMemPerBlock},
      {cudaDevAttrTotalConstantMemory, p.totalConstMem},
      {cudaDevAttrWarpSize, p.warpSize},
      {cudaDevAttrMaxPitch, p.memPitch},
      {cudaDevAttrMaxRegistersPerBlock, p.regsPerBlock},
      {cudaDevAttrClockRate, device.sm_megahertz * 1000},
      {cudaDevAttrTextureAlignment, p.textureAlignment},
      {cudaDevAttrTexturePitchAlignment, p.texturePitchAlignment},
      {cudaDevAttrGpuOverlap, 1},
      {cudaDevAttrMultiProcessorCount, p.multiProcessorCount},
      {cudaDevAttrCanMapHostMemory, p.canMapHostMemory},
      {cudaDevAttrConcurrentKernels, p.concurrentKernels},
      {cudaDevAttrMemoryClockRate, device.memory_megahertz * 1000},
      {cudaDevAttrGlobalMemoryBusWidth, p.memoryBusWidth},
      {cudaDevAttrL2CacheSize, p.l2CacheSize},
      {cudaDevAttrMaxThreadsPerMultiProcessor, p.maxThreadsPerMultiProcessor},
      {cudaDevAttrAsyncEngineCount, p.asyncEngineCount},
      {cudaDevAttrUnifiedAddressing, p.unifiedAddressing},
      {cudaDevAttrComputeCapabilityMajor, p.major},
      {cudaDevAttrComputeCapabilityMinor, p.minor},
      {cudaDevAttrStreamPrioritiesSupported, p.streamPrioritiesSupported},
      {cudaDevAttrGlobalL1CacheSupported, p.globalL1CacheSupported},
      {cudaDevAttrLocalL1CacheSupported, p.localL1CacheSupported},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, p.sharedMemPerMultiprocessor},
      {cudaDevAttrMaxRegistersPerMultiprocessor, p.regsPerMultiprocessor},
      {cudaDevAttrManagedMemory, p.managedMemory},
      {cudaDevAttrSingleToDoublePrecisionPerfRatio, 2},
      {cudaDevAttrConcurrentManagedAccess, p.concurrentManagedAccess},
      {cudaDevAttrComputePreemptionSupported, p.computePreemptionSupported},
      {cudaDevAttrCanUseHostPointerForRegisteredMem, p.canUseHostPointerForRegisteredMem},
      {cudaDevAttrCooperativeLaunch, p.cooperativeLaunch},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, p.sharedMemPerBlockOptin},
      {cudaDevAttrHostRegisterSupported, p.hostRegisterSupported},
      {cudaDevAttrMaxBlocksPerMultiprocessor, p.maxBlocksPerMultiProcessor},
      {cudaDevAttrMaxPersistingL2CacheSize, p.persistingL2CacheMaxSize},
      {cudaDevAttrMaxAccessPolicyWindowSize, p.accessPolicyMaxWindowSize},
      {cudaDevAttrReservedSharedMemoryPerBlock, p.reservedSharedMemPerBlock},
      {cudaDevAttrMemoryPoolsSupported, p.memoryPoolsSupported},
      {cudaDevAttrClusterLaunch, p.clusterLaunch}};
  const auto* const found = std::ranges::find(values, attribute, &std::pair<cudaDeviceAttr, std::int64_t>::first);
  return found == values.end() ? 0 : found->second;
}

cudaError_t on_device(int device, const std::function<void(Runtime&)>& body) {
  return call_even_after_fault([&](Runtime& runtime) {
    require(device == 0, cudaErrorInvalidDevice);
    body(runtime);
  });
}

cudaError_t give(int* place, int value) {
  return call_even_after_fault([&](Runtime&) { at(place) = value; });
}

/// The program may read back those that mean nothing to the executor.
std::map<cudaLimit, std::size_t>& limits() {
  static auto* const values =
      new std::map<cudaLimit, std::size_t>{{cudaLimitPrintfFifoSize, mib}, {cudaLimitMaxL2FetchGranularity, 64}};
  return *values;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's headers have their own style.
extern "C" {

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }

cudaError_t cudaGetDevice(int* device) { return give(device, 0); }

cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* /*wanted*/) { return give(device, 0); }

cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }

cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDART_VERSION); }

cudaError_t cudaDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/) { return give(can, 0); }

cudaError_t cudaSetDevice(int device) {
  return on_device(device, [](Runtime&) {});
}

cudaError_t cudaInitDevice(int device, unsigned /*device_flags*/, unsigned /*flags*/) { return cudaSetDevice(device); }

/// They choose how the host waits, and it never has to.
cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return call([&](Runtime&) { require((flags & ~cudaDeviceMask) == 0); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return on_device(device, [&](Runtime& runtime) { at(properties) = properties_of(runtime.device()); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return on_device(device,
                   [&](Runtime& runtime) { at(value) = static_cast<int>(attribute_of(runtime.device(), attribute)); });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, std::size_t value) {
  return call([&](Runtime& runtime) {
    Gpu& gpu = runtime.context.gpu();
    if (limit == cudaLimitStackSize) {
      require(value <= Gpu::most_stack_bytes);
      gpu.stack_bytes = static_cast<std::uint32_t>(value);
    }
    if (limit == cudaLimitMallocHeapSize) gpu.system().heap_bytes = value;
    limits()[limit] = value;
  });
}

cudaError_t cudaDeviceGetLimit(std::size_t* value, cudaLimit limit) {
  return call([&](Runtime& runtime) {
    Gpu& gpu = runtime.context.gpu();
    at(value) = limit == cudaLimitStackSize        ? gpu.stack_bytes
                : limit == cudaLimitMallocHeapSize ? gpu.system().heap_bytes
                                                   : limits()[limit];
  });
}

cudaError_t cudaCtxResetPersistingL2Cache() {
  return call([](Runtime&) {});
}

cudaError_t cudaDeviceSynchronize() {
  return call(
      [](Runtime& runtime) { runtime.context.session().change_order(&instrument::StreamOrder::host_waits_for_all); });
}

cudaError_t cudaDeviceReset() {
  return call_even_after_fault([](Runtime& runtime) {
    runtime.context.session().change_order(&instrument::StreamOrder::host_waits_for_all);
    for (const Address address : std::exchange(runtime.allocations, {})) runtime.context.release(address);
    runtime.graph_allocations.clear();
    runtime.registry.reset();
    runtime.fault = last_error() = cudaSuccess;
  });
}

cudaError_t cudaProfilerStart() {  // NOLINT(readability-identifier-naming)
  return call([](Runtime& runtime) { runtime.context.session().set_profiling(true); });
}

cudaError_t cudaProfilerStop() {  // NOLINT(readability-identifier-naming)
  return call([](Runtime& runtime) { runtime.context.session().set_profiling(false); });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}  // namespace warpstack::executor::runtime
