#include "live/cuda/cuda_gpu.hpp"

#include "instrument/cuda/interceptor.hpp"
#include "live/device/world.hpp"

// A driver call that is to be made later.
#define CALL(...) [&] { return driver_.__VA_ARGS__; }

namespace warpstack::live {

template <class... Calls>
CUresult CudaGpu::attempt(Calls... calls) const noexcept {
  if (is_lost_) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  const instrument::Interceptor::OwnCalls own(driver_);
  CUresult result = driver_.cuCtxPushCurrent(context_);
  if (result != CUDA_SUCCESS) return result;
  static_cast<void>((((result = calls()) == CUDA_SUCCESS) && ...));
  CUcontext popped = nullptr;
  driver_.cuCtxPopCurrent(&popped);
  return result;
}

CudaGpu::CudaGpu(const instrument::Driver& driver) : driver_(driver) {
  driver.check(driver.cuCtxGetCurrent(&context_), "find the GPU");
  if (context_ == nullptr) {
    driver.check(driver.cuDevicePrimaryCtxRetain(&context_, 0), "find the GPU");
    driver.check(driver.cuCtxSetCurrent(context_), "find the GPU");
  }
  perform("make a stream", CALL(cuCtxGetDevice(&device_)), CALL(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING)));
  perform("identify the GPU", CALL(cuDeviceGetAttribute(&sms_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device_)));
}

CudaGpu::~CudaGpu() { attempt(CALL(cuStreamDestroy(stream_))); }

void CudaGpu::reserve_stack(std::size_t bytes) {
  std::size_t present = 0;
  perform("read the stack's size", CALL(cuCtxGetLimit(&present, CU_LIMIT_STACK_SIZE)));
  if (present < bytes) perform("enlarge the stack", CALL(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes)));
}

std::uint64_t CudaGpu::l2_bytes() {
  int bytes = 0;
  perform("identify the GPU", CALL(cuDeviceGetAttribute(&bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device_)));
  return static_cast<std::uint64_t>(bytes);
}

Address CudaGpu::allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  perform("allocate device memory", CALL(cuMemAlloc(&address, bytes)),
          CALL(cuMemsetD8Async(address, 0, bytes, stream_)), CALL(cuStreamSynchronize(stream_)));
  return address;
}

void CudaGpu::free(Address address) noexcept { attempt(CALL(cuMemFree(address))); }

Address CudaGpu::share(void* memory, std::size_t bytes) {
  CUdeviceptr address = 0;
  perform("share memory with the GPU", CALL(cuMemHostRegister(memory, bytes, CU_MEMHOSTREGISTER_DEVICEMAP)),
          CALL(cuMemHostGetDevicePointer(&address, memory, 0)));
  return address;
}

void CudaGpu::unshare(void* memory) noexcept { attempt(CALL(cuMemHostUnregister(memory))); }

void CudaGpu::write(Address to, const void* from, std::size_t bytes) {
  perform("write to the GPU", CALL(cuMemcpyHtoDAsync(to, from, bytes, stream_)), CALL(cuStreamSynchronize(stream_)));
}

void CudaGpu::read(void* to, Address from, std::size_t bytes) {
  perform("read from the GPU", CALL(cuMemcpyDtoHAsync(to, from, bytes, stream_)), CALL(cuStreamSynchronize(stream_)));
}

void CudaGpu::finish() { perform("wait for the GPU", CALL(cuCtxSynchronize())); }

Address CudaGpu::reserve(std::uint64_t bytes) {
  CUdeviceptr address = 0;
  perform("reserve addresses", CALL(cuMemAddressReserve(&address, bytes, granule_bytes, 0, 0)));
  return address;
}

void CudaGpu::release(Address address, std::uint64_t bytes) noexcept {
  attempt(CALL(cuMemAddressFree(address, bytes)));
}

Gpu::Frame CudaGpu::new_frame(std::uint64_t bytes) {
  const CUmemAllocationProp kind{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device_}};
  CUmemGenericAllocationHandle frame = 0;
  perform("allocate the cache of files", CALL(cuMemCreate(&frame, bytes, &kind, 0)));
  return frame;
}

void CudaGpu::delete_frame(Frame frame) noexcept { attempt(CALL(cuMemRelease(frame))); }

void CudaGpu::map(Address address, Frame frame, std::uint64_t bytes) {
  // A store to a read-only range is reported by its probe, which is clearer than a fault that ends the context.
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, device_}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  perform("map a frame", CALL(cuMemMap(address, bytes, 0, frame, 0)));
  const CUresult result = attempt(CALL(cuMemSetAccess(address, bytes, &access, 1)));
  if (result != CUDA_SUCCESS) unmap(address, bytes);
  driver_.check(result, "map a frame");
}

void CudaGpu::unmap(Address address, std::uint64_t bytes) noexcept { attempt(CALL(cuMemUnmap(address, bytes))); }

}  // namespace warpstack::live

#undef CALL
