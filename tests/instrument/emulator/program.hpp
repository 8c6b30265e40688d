#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>

/// What the files of driver_program share.
namespace warpstack::test::program {

using Steps = std::map<std::string, std::function<void()>>;
/// Those with NCCL and with several GPUs.
Steps steps_with_ranks();

inline CUmodule module = nullptr;

template <class Handle>
Handle handle(std::uintptr_t number) {
  return reinterpret_cast<Handle>(number << 32);
}

inline CUfunction function_named(const char* name, CUmodule from = module) {
  CUfunction function = nullptr;
  cuModuleGetFunction(&function, from, name);
  return function;
}

/// Multiplies one number by a factor, from as many CTAs as the launch has.
struct Scaling {
  explicit Scaling(CUdeviceptr value, float by) : parameters{value, value, by, 1} {}

  void launch(unsigned ctas, CUstream stream = nullptr, CUmodule from = module) {
    cuLaunchKernel(function_named("scale", from), ctas, 1, 1, 32, 1, 1, 0, stream, nullptr, extra.data());
  }
  CUDA_KERNEL_NODE_PARAMS node(unsigned ctas) {
    return {function_named("scale"), ctas, 1, 1, 32, 1, 1, 0, nullptr, extra.data()};
  }

  struct {
    CUdeviceptr in, out;
    float factor;
    int count;
  } parameters;
  std::size_t bytes = sizeof parameters;
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, &parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes};
};

inline CUdeviceptr new_one() {
  const float one = 1;
  CUdeviceptr address = 0;
  cuMemAlloc(&address, sizeof one);
  // A copy would leave its page in the caches of `live`.
  if (std::getenv("PROGRAM_MAKES_NO_COPIES") != nullptr) {
    *reinterpret_cast<float*>(address) = one;
  } else {
    cuMemcpyHtoD(address, &one, sizeof one);
  }
  return address;
}

}  // namespace warpstack::test::program
