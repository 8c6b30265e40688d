// The few functions of the driver that programs of the runtime use: those that make tensor maps.

#include <cuda.h>

#include <cstring>

#include "executor/runtime/runtime.hpp"
#include "executor/tensor_maps.hpp"

namespace warpstack::executor::runtime {
namespace {

/// The two sets of errors have the same numbers. The driver's do not become the runtime's last error.
CUresult driver_call(const std::function<void(Runtime&)>& body) {
  const cudaError_t before = last_error();
  const cudaError_t error = call_even_after_fault(body);
  last_error() = before;
  return static_cast<CUresult>(error);
}

CUresult encode(CUtensorMap* map, CUtensorMapInterleave interleave, std::uint32_t rank,
                const std::function<TensorMapRequest()>& request) {
  return driver_call([&](Runtime& runtime) {
    if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE) runtime.lacks("interleaved tensor maps");
    require(rank >= 1 && rank <= 5);
    try {
      std::memcpy(&at(map), encode_tensor_map(request()).data(), sizeof *map);
    } catch (const InputError& error) {
      // The real driver refuses it too, and the program may have another way.
      runtime.context.session().warn(error.what());
      throw Refusal(cudaErrorInvalidValue);
    }
  });
}

/// NVIDIA's runtime and libraries begin with this, and go on to check that the driver is genuine. It is not, so they
/// are refused here.
CUresult refuse_nvidia_library() {
  return driver_call([](Runtime& runtime) {
    runtime.report(
        "the program has started NVIDIA's own runtime, which works only with NVIDIA's driver. If it is linked "
        "statically, as nvcc does by default, build it with 'nvcc -cudart shared'. If it uses cuBLAS, cuDNN or another "
        "of NVIDIA's libraries, replace those calls with kernels from CUTLASS, CUB or Triton, or record it on a GPU "
        "with 'warpstack trace'");
    throw Refusal(cudaErrorNotSupported);
  });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's headers have their own style.
extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return encode(map, interleave, rank, [&] {
    return TensorMapRequest{.type = type,
                            .address = address_of(address),
                            .sizes = {&at(sizes), rank},
                            .strides = {rank > 1 ? &at(strides) : strides, rank - 1},
                            .steps = {&at(steps), rank},
                            .box = {&at(box), rank},
                            .swizzle = swizzle,
                            .promotion = promotion,
                            .fills_with_nan = fill != 0};
  });
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                 const cuuint64_t* sizes, const cuuint64_t* strides, const int* lower_corner,
                                 const int* upper_corner, cuuint32_t channels, cuuint32_t pixels,
                                 const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  const std::array box{channels, pixels};
  return encode(map, interleave, rank, [&] {
    require(rank >= 3);
    return TensorMapRequest{.type = type,
                            .address = address_of(address),
                            .sizes = {&at(sizes), rank},
                            .strides = {&at(strides), rank - 1},
                            .steps = {&at(steps), rank},
                            .box = box,
                            .im2col = true,
                            .lower_corner = {&at(lower_corner), rank - 2},
                            .upper_corner = {&at(upper_corner), rank - 2},
                            .swizzle = swizzle,
                            .promotion = promotion,
                            .fills_with_nan = fill != 0};
  });
}

CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult error, const char** name) {
  return driver_call([&](Runtime&) { at(name) = cudaGetErrorName(static_cast<cudaError_t>(error)); });
}

CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

CUresult cuGetProcAddress(const char* /*name*/, void** function, int /*version*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* status) {
  if (function != nullptr) *function = nullptr;
  if (status != nullptr) *status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return refuse_nvidia_library();
}

CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) { return refuse_nvidia_library(); }

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/, cudaDriverEntryPointQueryResult* status) {
  return call([&](Runtime& runtime) {
    const std::map<std::string_view, void*> functions{
        {"cuTensorMapEncodeTiled", reinterpret_cast<void*>(cuTensorMapEncodeTiled)},
        {"cuTensorMapEncodeIm2col", reinterpret_cast<void*>(cuTensorMapEncodeIm2col)}};
    const auto found = functions.find(&at(name));
    at(function) = found == functions.end() ? nullptr : found->second;
    if (status != nullptr)
      *status = *function == nullptr ? cudaDriverEntryPointSymbolNotFound : cudaDriverEntryPointSuccess;
    if (*function == nullptr) runtime.lacks(name);
  });
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int refuse_function(const char* name) {
  return call_even_after_fault([&](Runtime& runtime) { runtime.lacks(name); });
}

}  // namespace warpstack::executor::runtime
