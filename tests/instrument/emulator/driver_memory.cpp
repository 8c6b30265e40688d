// The stand-in driver's memory and copies.

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "emulator/driver.hpp"

using namespace warpstack;
using namespace test::driver;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): the names are
// CUDA's.

namespace {

struct alignas(256) Block {
  char bytes[256];
};

/// The GPU that was current as each allocation was made.
struct Owner {
  CUdeviceptr address = 0;
  CUdevice device = 0;
};

}  // namespace

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  const auto work = [](const auto& p) {
    *p.dptr = reinterpret_cast<CUdeviceptr>(Objects<std::vector<Block>>::make(p.bytesize / sizeof(Block) + 1).data());
    cuCtxGetDevice(&Objects<Owner>::make(Owner{*p.dptr}).device);
  };
  return REPORTED(cuMemAlloc_v2, work, address, bytes);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  const auto work = [&](const auto& /*p*/) { std::memcpy(reinterpret_cast<void*>(to), from, bytes); };
  return REPORTED(cuMemcpyHtoD_v2, work, to, from, bytes);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  const auto work = [&](const auto& /*p*/) {
    std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes);
  };
  return REPORTED(cuMemcpyDtoDAsync_v2, work, to, from, bytes, stream);
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const std::lock_guard lock(Objects<Owner>::mutex);
  for (const Owner& owner : Objects<Owner>::all) {
    if (owner.address == address && attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
      return give(static_cast<int*>(value), owner.device);
  }
  return CUDA_ERROR_INVALID_VALUE;
}

/// A handle holds an address.
CUresult cuIpcOpenMemHandle(CUdeviceptr* address, CUipcMemHandle handle, unsigned flags) {
  const auto work = [&](const auto& /*p*/) { std::memcpy(address, handle.reserved, sizeof *address); };
  return REPORTED(cuIpcOpenMemHandle_v2, work, address, handle, flags);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream /*stream*/) {
  std::memset(reinterpret_cast<void*>(to), value, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return cuMemcpyDtoDAsync(to, reinterpret_cast<CUdeviceptr>(from), bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cuMemcpyDtoDAsync(reinterpret_cast<CUdeviceptr>(to), from, bytes, stream);
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  const std::lock_guard lock(Objects<std::vector<Block>>::mutex);
  for (const std::vector<Block>& memory : Objects<std::vector<Block>>::all) {
    const auto first = reinterpret_cast<CUdeviceptr>(memory.data());
    if (address < first || address >= first + memory.size() * sizeof(Block)) continue;
    *base = first;
    return give(bytes, memory.size() * sizeof(Block));
  }
  return CUDA_ERROR_NOT_FOUND;
}

// A frame of virtual memory is a file in memory, so that an access to what is not mapped is a fault here too.

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr /*wish*/,
                             unsigned long long /*flags*/) {
  void* const room = ::mmap(nullptr, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return give(address, round_up(reinterpret_cast<size_t>(room), alignment));
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* frame, size_t bytes, const CUmemAllocationProp* /*kind*/,
                     unsigned long long /*flags*/) {
  *frame = ::memfd_create("frame", MFD_CLOEXEC);
  return ::ftruncate(static_cast<int>(*frame), static_cast<off_t>(bytes)) == 0 ? CUDA_SUCCESS
                                                                               : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t /*offset*/, CUmemGenericAllocationHandle frame,
                  unsigned long long /*flags*/) {
  if (::mmap(reinterpret_cast<void*>(address), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
             static_cast<int>(frame), 0) == MAP_FAILED)
    std::abort();
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  if (::mmap(reinterpret_cast<void*>(address), bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
      MAP_FAILED)
    std::abort();
  return CUDA_SUCCESS;
}

CUresult cuMemsetD2D8(CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height) {
  const auto work = [&](const auto& /*p*/) {
    for (size_t row = 0; row < height; ++row) cuMemsetD8Async(to + row * pitch, value, width, nullptr);
  };
  return REPORTED(cuMemsetD2D8_v2, work, to, pitch, value, width, height);
}

CUresult cuMemFree(CUdeviceptr address) { return REPORTED(cuMemFree_v2, nothing, address); }
CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return give(memory, Objects<std::vector<Block>>::make(bytes / sizeof(Block) + 1).data());
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned /*flags*/) {
  return give(address, reinterpret_cast<CUdeviceptr>(memory));
}

}  // extern "C"

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
