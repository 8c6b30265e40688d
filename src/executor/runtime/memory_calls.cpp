// The runtime's functions that allocate memory, or tell what a pointer is.

#include "executor/runtime/runtime.hpp"

namespace warpstack::executor::runtime {
namespace {

using Kind = DeviceMemory::Kind;

constexpr std::size_t pitch_step = 512;

cudaError_t allocate(void** pointer, std::size_t bytes, Kind kind) {
  return call([&](Runtime& runtime) {
    at(pointer) = nullptr;
    if (bytes > 0)
      *pointer = reinterpret_cast<void*>(*runtime.allocations.insert(runtime.context.allocate(bytes, kind)).first);
  });
}

void release(Runtime& runtime, const void* pointer, bool of_host) {
  if (pointer == nullptr) return;
  const Address address = address_of(pointer);
  require(runtime.allocations.contains(address) && runtime.context.is_on_device(address) != of_host);
  if (runtime.graph_allocations.contains(address)) return;
  runtime.allocations.erase(address);
  runtime.context.release(address);
}

/// The executor has one memory, so advice on where pages should lie changes no result.
cudaError_t take_advice(const void* pointer) {
  return call([&](Runtime& runtime) { require(runtime.memory().find(address_of(pointer)) != nullptr); });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's headers have their own style.
extern "C" {

cudaError_t cudaMalloc(void** pointer, std::size_t bytes) { return allocate(pointer, bytes, Kind::device); }

cudaError_t cudaMallocAsync(void** pointer, std::size_t bytes, cudaStream_t stream) {
  if (const cudaError_t error = cudaMalloc(pointer, bytes); error != cudaSuccess) return error;
  return call([&](Runtime& runtime) {
    if (runtime.streams[stream].capture) runtime.graph_allocations.insert(address_of(*pointer));
  });
}

cudaError_t cudaMallocManaged(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return allocate(pointer, bytes, Kind::managed);
}

cudaError_t cudaMallocHost(void** pointer, std::size_t bytes) { return allocate(pointer, bytes, Kind::pinned); }

cudaError_t cudaHostAlloc(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return cudaMallocHost(pointer, bytes);
}

cudaError_t cudaMallocPitch(void** pointer, std::size_t* pitch, std::size_t row_bytes, std::size_t rows) {
  std::size_t bytes = 0;
  const std::size_t rounded = round_up(std::min(row_bytes, SIZE_MAX / 2), pitch_step);
  if (pitch != nullptr) *pitch = rounded;
  return cudaMalloc(pitch == nullptr ? nullptr : pointer,
                    __builtin_mul_overflow(rounded, rows, &bytes) ? SIZE_MAX : bytes);
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, cudaExtent extent) {
  if (pointer == nullptr) return cudaMalloc(nullptr, 0);
  *pointer = {.xsize = extent.width, .ysize = extent.height};
  return cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width, extent.height * extent.depth);
}

cudaError_t cudaFree(void* pointer) {
  return call([&](Runtime& runtime) { release(runtime, pointer, false); });
}

/// Memory that a graph allocates and frees stays, so that every launch of the graph finds it.
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return call([&](Runtime& runtime) {
    if (!runtime.streams[stream].capture) release(runtime, pointer, false);
  });
}

cudaError_t cudaFreeHost(void* pointer) {
  return call([&](Runtime& runtime) { release(runtime, pointer, true); });
}

cudaError_t cudaHostRegister(void* pointer, std::size_t bytes, unsigned /*flags*/) {
  return call([&](Runtime& runtime) {
    require(pointer != nullptr && bytes > 0 && !DeviceMemory::is_device_address(address_of(pointer)));
    require(!runtime.memory().overlaps(address_of(pointer), bytes), cudaErrorHostMemoryAlreadyRegistered);
    runtime.context.pin(static_cast<std::byte*>(pointer), bytes);
    runtime.allocations.insert(address_of(pointer));
  });
}

cudaError_t cudaHostUnregister(void* pointer) { return cudaFreeHost(pointer); }

cudaError_t cudaHostGetDevicePointer(void** on_device, void* pointer, unsigned /*flags*/) {
  return call([&](Runtime& runtime) {
    require(runtime.memory().find(address_of(pointer)) != nullptr);
    at(on_device) = pointer;
  });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  return call([&](Runtime& runtime) {
    const auto capacity = static_cast<std::size_t>(runtime.device().memory_bytes);
    if (total != nullptr) *total = capacity;
    if (free != nullptr) *free = capacity - std::min(capacity, runtime.memory().device_bytes());
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return call([&](Runtime& runtime) {
    void* const same = const_cast<void*>(pointer);
    const DeviceMemory::Allocation* allocation = runtime.memory().find(address_of(pointer));
    if (allocation == nullptr) {
      at(attributes) = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, same};
    } else if (allocation->kind == Kind::device) {
      at(attributes) = {cudaMemoryTypeDevice, 0, same, nullptr};
    } else {
      at(attributes) = {allocation->kind == Kind::managed ? cudaMemoryTypeManaged : cudaMemoryTypeHost, 0, same, same};
    }
  });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return call(
      [&](Runtime& runtime) { at(pointer) = reinterpret_cast<void*>(runtime.registry.variable(symbol).address); });
}

cudaError_t cudaGetSymbolSize(std::size_t* bytes, const void* symbol) {
  return call([&](Runtime& runtime) { at(bytes) = runtime.registry.variable(symbol).bytes; });
}

cudaError_t cudaMemPrefetchAsync(const void* pointer, std::size_t /*bytes*/, cudaMemLocation /*place*/,
                                 unsigned /*flags*/, cudaStream_t /*stream*/) {
  return take_advice(pointer);
}

cudaError_t cudaMemAdvise(const void* pointer, std::size_t /*bytes*/, cudaMemoryAdvise /*advice*/,
                          cudaMemLocation /*place*/) {
  return take_advice(pointer);
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t /*stream*/, void* pointer, std::size_t /*bytes*/,
                                     unsigned /*flags*/) {
  return take_advice(pointer);
}

/// The one pool keeps nothing back, so its settings change nothing.
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return call([&](Runtime& runtime) {
    require(device == 0, cudaErrorInvalidDevice);
    at(pool) = reinterpret_cast<cudaMemPool_t>(&runtime.memory());
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr /*attribute*/, void* value) {
  return call([&](Runtime&) { require(pool != nullptr && value != nullptr); });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}  // namespace warpstack::executor::runtime
