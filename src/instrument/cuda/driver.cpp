#include "instrument/cuda/driver.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "base/cuda_files.hpp"
#include "base/error.hpp"
#include "base/process.hpp"

namespace warpstack::instrument {
namespace {

template <class Function>
void look_up(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(::dlsym(library, name));
  if (function == nullptr) throw Failure("the NVIDIA driver or CUPTI is too old: it lacks {}", name);
}

}  // namespace

Driver::Driver() {
  void* library = ::dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) throw Failure("this needs NVIDIA's driver, and libcuda.so.1 cannot be loaded");
#define WARPSTACK_QUOTE(name) #name
#define WARPSTACK_LOOK_UP(function) look_up(library, WARPSTACK_QUOTE(function), function);
  WARPSTACK_DRIVER_FUNCTIONS(WARPSTACK_LOOK_UP)
  look_up(library, "cuEventElapsedTime", milliseconds_between);
  library_of = reinterpret_cast<decltype(library_of)>(::dlsym(library, "cuKernelGetLibrary"));
  int version = 0;
  cuDriverGetVersion(&version);
  const std::string folders =
      fmt::format("{}:{}:{}/lib", environment("WARPSTACK_CUDA_LIBRARIES"), cuda_library_folders(), WARPSTACK_CUDA_ROOT);
  library = load_cupti(version, folders).handle;
  WARPSTACK_CUPTI_FUNCTIONS(WARPSTACK_LOOK_UP)
}

void Driver::check(CUresult result, std::string_view action) const {
  if (result == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  cuGetErrorString(result, &cause);
  throw Failure("cannot {}: {}", action, cause == nullptr ? "unknown error" : cause);
}

CUfunction Driver::function_of(CUfunction handle) const {
  CUfunction function = nullptr;
  return cuKernelGetFunction(&function, reinterpret_cast<CUkernel>(handle)) == CUDA_SUCCESS ? function : handle;
}

CUmodule Driver::module_of(CUfunction handle) const {
  CUmodule module = nullptr;
  check(cuFuncGetModule(&module, function_of(handle)), "find a kernel's module");
  return module;
}

int Driver::attribute(CUfunction function, CUfunction_attribute wanted) const {
  int value = 0;
  check(cuFuncGetAttribute(&value, wanted, function), "read a kernel's attributes");
  return value;
}

ParameterPlaces Driver::parameters_of(CUfunction function) const {
  ParameterPlaces places;
  for (std::size_t offset = 0, bytes = 0;;) {
    const CUresult result = cuFuncGetParamInfo(function, places.size(), &offset, &bytes);
    if (result == CUDA_ERROR_INVALID_VALUE) return places;
    check(result, "list its parameters");
    places.emplace_back(offset, bytes);
  }
}

unsigned long long Driver::context_id() const {
  unsigned long long id = 0;
  check(cuCtxGetId(nullptr, &id), "identify the context");
  return id;
}

CUcontext Driver::context_of(CUstream stream) const {
  CUcontext context = nullptr;
  cuStreamGetCtx(stream, &context);
  return context;
}

std::uint32_t Driver::device_of(CUcontext context) const {
  const CurrentContext current(*this, context);
  CUdevice device = 0;
  cuCtxGetDevice(&device);
  return device;
}

std::optional<std::uint32_t> Driver::device_of(Address address) const {
  int device = -1;
  cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
  return device < 0 ? std::nullopt : std::optional<std::uint32_t>(device);
}

trace::Device Driver::describe_device(std::uint32_t number) const {
  const auto device = static_cast<CUdevice>(number);
  const auto attribute = [&](CUdevice_attribute wanted) {
    int value = 0;
    cuDeviceGetAttribute(&value, wanted, device);
    return static_cast<std::uint32_t>(value);
  };
  std::array<char, 256> name{};
  std::size_t memory_bytes = 0;
  CUuuid uuid{};
  cuDeviceGetName(name.data(), name.size() - 1, device);
  cuDeviceTotalMem(&memory_bytes, device);
  cuDeviceGetUuid(&uuid, device);
  return {.number = number,
          .name = name.data(),
          .architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                          attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .sms = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
          .memory_bytes = memory_bytes,
          .uuid = fmt::format("{:02x}", fmt::join(std::bit_cast<std::array<std::uint8_t, sizeof uuid>>(uuid), ""))};
}

CurrentContext::CurrentContext(const Driver& driver, CUcontext context) : driver_(driver) {
  CUcontext current = nullptr;
  driver.cuCtxGetCurrent(&current);
  is_pushed_ = context != nullptr && context != current && driver.cuCtxPushCurrent(context) == CUDA_SUCCESS;
}

CurrentContext::~CurrentContext() {
  if (CUcontext popped = nullptr; is_pushed_) driver_.cuCtxPopCurrent(&popped);
}

}  // namespace warpstack::instrument
