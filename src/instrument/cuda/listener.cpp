#include "instrument/cuda/listener.hpp"

#include <unistd.h>

namespace warpstack::instrument {

void Launch::take_attribute(const CUlaunchAttribute& attribute) {
  const auto& [id, padding, value] = attribute;
  if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) cooperative = value.cooperative != 0;
  if (id == CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) carveout_percent = value.sharedMemCarveout;
  if (id == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW) access_policy = value.accessPolicyWindow;
  if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
    dependent = value.programmaticStreamSerializationAllowed != 0;
  }
  if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && value.clusterDim.x != 0) {
    cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
  }
}

std::string Launch::packed_parameters(const ParameterPlaces& places) const {
  std::string bytes;
  for (std::size_t n = 0; parameters != nullptr && n < places.size(); ++n) {
    bytes.resize(places[n].first);
    bytes.append(static_cast<const char*>(parameters[n]), places[n].second);
  }
  const char* buffer = nullptr;
  std::size_t size = 0;
  for (void** entry = extra; entry != nullptr && *entry != CU_LAUNCH_PARAM_END; entry += 2) {
    if (*entry == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const char*>(entry[1]);
    if (*entry == CU_LAUNCH_PARAM_BUFFER_SIZE) size = *static_cast<const std::size_t*>(entry[1]);
  }
  return buffer == nullptr ? bytes : bytes.append(buffer, size);
}

/// The order and the shares are those of CUDA's occupancy calculator.
std::optional<int> Launch::wanted_carveout(const Driver& driver) const {
  const int percent = carveout_percent.value_or(
      driver.attribute(driver.function_of(function), CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT));
  if (percent >= 0) return percent;
  CUfunc_cache config = cache_config;
  if (config == CU_FUNC_CACHE_PREFER_NONE) driver.cuCtxGetCacheConfig(&config);
  if (config == CU_FUNC_CACHE_PREFER_NONE) return std::nullopt;
  return config == CU_FUNC_CACHE_PREFER_SHARED ? 100 : config == CU_FUNC_CACHE_PREFER_EQUAL ? 50 : 0;
}

Queue queue_of(const Driver& driver, CUstream stream) {
  CUcontext context = driver.context_of(stream);
  Queue queue{.device = driver.device_of(context), .context = reinterpret_cast<std::uint64_t>(context)};
  if (stream == CU_STREAM_PER_THREAD) {
    // No handle is as small as a thread's number.
    queue.stream = ::gettid();
  } else if (stream != nullptr && stream != CU_STREAM_LEGACY) {
    unsigned flags = 0;
    driver.cuStreamGetFlags(stream, &flags);
    queue.stream = reinterpret_cast<std::uint64_t>(stream);
    queue.non_blocking = (flags & CU_STREAM_NON_BLOCKING) != 0;
  }
  return queue;
}

}  // namespace warpstack::instrument
