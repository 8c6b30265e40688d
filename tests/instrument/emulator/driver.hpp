#pragma once

#include <cupti.h>

#include <array>
#include <deque>
#include <mutex>
#include <string>
#include <type_traits>

#include "base/process.hpp"
#include "base/units.hpp"

/// A stand-in for NVIDIA's driver and CUPTI. Kernels run on the executor, at once, and device memory is the host's. As
/// with the real ones, a subscriber hears of each call, and what it writes into the parameters is used.
namespace warpstack::test::driver {

/// The driver's objects of one type. They are never destroyed, since a program may use them while it exits.
template <class Item>
struct Objects {
  static inline auto& all = *new std::deque<Item>;
  static inline std::mutex mutex;

  template <class... Parts>
  static Item& make(Parts&&... parts) {
    const std::lock_guard lock(mutex);
    return all.emplace_back(std::forward<Parts>(parts)...);
  }
};

/// Calls the subscriber, if it has asked for that callback.
void tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

template <class Parameters, class Work>
CUresult reported(CUpti_CallbackId id, Parameters parameters, Work work, const char* symbol = nullptr) {
  CUresult result = CUDA_SUCCESS;
  std::uint64_t correlation = 0;
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER,
                          .functionParams = &parameters,
                          .functionReturnValue = &result,
                          .symbolName = symbol,
                          .correlationData = &correlation};
  const Parameters given = parameters;
  tell(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  if (!environment("EMULATOR_IGNORES_CHANGES").empty()) parameters = given;
  if constexpr (std::is_same_v<Parameters, cuLaunchKernel_params> ||
                std::is_same_v<Parameters, cuLaunchKernelEx_params>) {
    if (parameters.f == nullptr) result = CUDA_ERROR_INVALID_HANDLE;
  } else if constexpr (std::is_same_v<Parameters, cuGraphLaunch_params>) {
    if (parameters.hGraph == nullptr) result = CUDA_ERROR_INVALID_VALUE;
  }
  if (result == CUDA_SUCCESS) work(parameters);
  data.callbackSite = CUPTI_API_EXIT;
  tell(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  return result;
}

#define REPORTED(name, work, ...) reported(CUPTI_DRIVER_TRACE_CBID_##name, name##_params{__VA_ARGS__}, work)
inline const auto nothing = [](const auto& /*parameters*/) {};

template <class Out, class Value>
CUresult give(Out* out, Value value) {
  if (out != nullptr) *out = static_cast<Out>(value);
  return CUDA_SUCCESS;
}

/// Parameters always come as one buffer.
inline std::string parameters_in(void** extra) {
  return {static_cast<const char*>(extra[1]), *static_cast<std::size_t*>(extra[3])};
}

/// A kernel of NCCL's only counts down the `std::atomic<int>` that its parameter points to, and keeps its stream busy
/// until that is 0.
void run_kernel(CUfunction function, std::array<unsigned, 3> grid, std::array<unsigned, 3> block,
                const std::string& parameters, CUstream stream);
bool is_busy(CUstream stream);
/// Adds a node if the stream is being captured.
bool capture(CUstream stream, const CUDA_KERNEL_NODE_PARAMS& kernel);

template <class Shape>
void run(CUfunction function, const Shape& shape, const std::string& parameters, CUstream stream) {
  run_kernel(function, {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
             {shape.blockDimX, shape.blockDimY, shape.blockDimZ}, parameters, stream);
}

}  // namespace warpstack::test::driver
