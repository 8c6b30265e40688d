// The runtime's functions that launch kernels, or tell how they would fit.

#include <cmath>

#include "base/scope_exit.hpp"
#include "executor/runtime/commands.hpp"
#include "trace/kernel_name.hpp"

namespace warpstack::executor::runtime {
namespace {

using Refused = LaunchRefusal::Kind;

/// More than these must be asked for with `cudaFuncSetAttribute`.
constexpr int portable_shared_bytes = 48 * kib;
constexpr int portable_cluster = 8;

trace::Dim3 shape_of(dim3 sides) { return {sides.x, sides.y, sides.z}; }

int most_dynamic_shared_bytes(const Registry::Kernel& kernel, const Function& function) {
  return kernel.most_dynamic_shared_bytes.value_or(portable_shared_bytes -
                                                   static_cast<int>(function.static_shared_bytes));
}

Launch launch_of(Function& function, const cudaLaunchConfig_t& config) {
  Launch launch{
      .function = &function,
      .grid = shape_of(config.gridDim),
      .block = shape_of(config.blockDim),
      .dynamic_shared_bytes = static_cast<std::uint32_t>(std::min<std::size_t>(config.dynamicSmemBytes, INT32_MAX))};
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    const auto& cluster = attribute.val.clusterDim;
    if (attribute.id == cudaLaunchAttributeCooperative) launch.cooperative = attribute.val.cooperative != 0;
    if (attribute.id == cudaLaunchAttributeClusterDimension && cluster.x != 0)
      launch.cluster = {cluster.x, cluster.y, cluster.z};
  }
  return launch;
}

LaunchHints hints_of(Runtime& runtime, const Registry::Kernel& kernel, const cudaLaunchConfig_t& config) {
  LaunchHints hints;
  for (const std::optional<int>& percent : {runtime.carveout_percent, kernel.cache_percent, kernel.carveout_percent}) {
    if (percent) hints.carveout_percent = percent;
  }
  cudaAccessPolicyWindow window = runtime.streams[config.stream].access_policy;
  for (const auto& [id, padding, value] : std::span(config.attrs, config.numAttrs)) {
    if (id == cudaLaunchAttributeProgrammaticStreamSerialization)
      hints.dependent = value.programmaticStreamSerializationAllowed != 0;
    if (id == cudaLaunchAttributePreferredSharedMemoryCarveout && value.sharedMemCarveout <= 100)
      hints.carveout_percent = value.sharedMemCarveout;
    if (id == cudaLaunchAttributeAccessPolicyWindow) window = value.accessPolicyWindow;
  }
  if (window.num_bytes > 0 && window.hitProp == cudaAccessPropertyPersisting) {
    hints.access_policy = {address_of(window.base_ptr), window.num_bytes,
                           static_cast<std::uint32_t>(std::lround(1000 * window.hitRatio))};
  }
  return hints;
}

void check(Runtime& runtime, const Registry::Kernel& kernel, const Launch& launch) try {
  if (const int most = most_dynamic_shared_bytes(kernel, *launch.function);
      std::cmp_greater(launch.dynamic_shared_bytes, most)) {
    throw LaunchRefusal(Refused::shared_memory, "more than {} bytes of dynamic shared memory need cudaFuncSetAttribute",
                        most);
  }
  if (launch.cluster_shape().volume() > portable_cluster && !kernel.allows_large_clusters) {
    throw LaunchRefusal(Refused::cluster, "a cluster of more than {} CTAs needs cudaFuncSetAttribute",
                        portable_cluster);
  }
  check_launch(runtime.device(), launch);
} catch (const LaunchRefusal& refusal) {
  throw LaunchRefusal(refusal.kind(), "{} cannot be launched: {}", trace::short_name(kernel.name), refusal.what());
}

/// The shares are those of CUDA's occupancy calculator.
std::optional<int> percent_for(cudaFuncCache config) {
  if (config == cudaFuncCachePreferNone) return std::nullopt;
  return config == cudaFuncCachePreferShared ? 100 : config == cudaFuncCachePreferEqual ? 50 : 0;
}

/// Those of `<<<...>>>`, whose arguments may hold other launches.
std::vector<cudaLaunchConfig_t>& pushed_configs() {
  thread_local std::vector<cudaLaunchConfig_t> configs;
  return configs;
}

}  // namespace

Work kernel_work(Runtime& runtime, const void* key, const cudaLaunchConfig_t& config, void** arguments) {
  const Registry::Kernel& kernel = runtime.registry.kernel(key);
  Function& function = runtime.registry.function_of(kernel);
  Launch launch = launch_of(function, config);
  check(runtime, kernel, launch);
  require(arguments != nullptr || function.parameters.empty());
  launch.parameters.resize(function.parameter_bytes);
  for (const auto& [offset, bytes] : function.parameters)
    launch.parameters.replace(offset, bytes, &at(static_cast<const char*>(*arguments++)), bytes);

  return {cudaGraphNodeTypeKernel,
          [&runtime, launch = std::move(launch), hints = hints_of(runtime, kernel, config)](instrument::Queue queue) {
            const ScopeExit print([&] { runtime.context.gpu().system().flush_output(); });
            runtime.context.launch(launch, hints, queue);
          }};
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): CUDA's headers have their own style.
extern "C" {

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  return call([&](Runtime& runtime) {
    runtime.streams.submit(at(config).stream, kernel_work(runtime, kernel, at(config), arguments));
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                             cudaStream_t stream) {
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        std::size_t shared_bytes, cudaStream_t stream) {
  cudaLaunchAttribute cooperative{.id = cudaLaunchAttributeCooperative, .val = {.cooperative = 1}};
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream, &cooperative, 1};
  return cudaLaunchKernelExC(&config, kernel, arguments);
}

/// A kernel's handle is its address in the host.
cudaError_t cudaGetKernel(cudaKernel_t* handle, const void* kernel) {
  return call_even_after_fault([&](Runtime&) { at(handle) = static_cast<cudaKernel_t>(const_cast<void*>(kernel)); });
}

// What nvcc makes of `<<<...>>>`.
// NOLINTBEGIN(readability-identifier-naming)

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream) {
  pushed_configs().push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes, cudaStream_t* stream) {
  if (pushed_configs().empty()) return last_error() = cudaErrorMissingConfiguration;
  const cudaLaunchConfig_t config = pushed_configs().back();
  pushed_configs().pop_back();
  std::tie(*grid, *block, *shared_bytes, *stream) =
      std::tie(config.gridDim, config.blockDim, config.dynamicSmemBytes, config.stream);
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* handle, const void* kernel) { return cudaGetKernel(handle, kernel); }

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                                    std::size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes,
                          stream == nullptr ? cudaStreamPerThread : stream);
}

// NOLINTEND(readability-identifier-naming)

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* key) {
  return call([&](Runtime& runtime) {
    const Registry::Kernel& kernel = runtime.registry.kernel(key);
    Function& function = runtime.registry.function_of(kernel);
    Launch largest{.function = &function, .block = {static_cast<std::uint32_t>(function.most_threads)}};
    while (largest.block.x > warp_size && resident_ctas(runtime.device(), largest) == 0) largest.block.x -= warp_size;
    const trace::Dim3 cluster = function.required_cluster.value_or(trace::Dim3{0, 0, 0});
    const auto architecture = static_cast<int>(runtime.device().architecture);
    at(attributes) = {.sharedSizeBytes = function.static_shared_bytes,
                      .localSizeBytes = function.stack_bytes,
                      .maxThreadsPerBlock = static_cast<int>(largest.block.x),
                      .numRegs = static_cast<int>(function.registers),
                      .ptxVersion = architecture,
                      .binaryVersion = architecture,
                      .maxDynamicSharedSizeBytes = most_dynamic_shared_bytes(kernel, function),
                      .preferredShmemCarveout = kernel.carveout_percent.value_or(-1),
                      .requiredClusterWidth = static_cast<int>(cluster.x),
                      .requiredClusterHeight = static_cast<int>(cluster.y),
                      .requiredClusterDepth = static_cast<int>(cluster.z),
                      .nonPortableClusterSizeAllowed = kernel.allows_large_clusters ? 1 : 0};
  });
}

cudaError_t cudaFuncSetAttribute(const void* key, cudaFuncAttribute attribute, int value) {
  return call([&](Runtime& runtime) {
    Registry::Kernel& kernel = runtime.registry.kernel(key);
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      require(value >= 0 &&
              value <= runtime.device().most_shared_bytes() - runtime.registry.function_of(kernel).static_shared_bytes);
      kernel.most_dynamic_shared_bytes = value;
    } else if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) {
      require(value >= -1 && value <= 100);
      kernel.carveout_percent = value < 0 ? std::nullopt : std::optional(value);
    } else if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) {
      kernel.allows_large_clusters = value != 0;
    } else if (attribute != cudaFuncAttributeClusterSchedulingPolicyPreference) {
      runtime.lacks(fmt::format("attribute {} of cudaFuncSetAttribute", static_cast<int>(attribute)));
    }
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* kernel, cudaFuncCache config) {
  return call([&](Runtime& runtime) { runtime.registry.kernel(kernel).cache_percent = percent_for(config); });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache config) {
  return call([&](Runtime& runtime) { runtime.carveout_percent = percent_for(config); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* ctas, const void* key, int threads,
                                                          std::size_t shared_bytes) {
  return call([&](Runtime& runtime) {
    const Registry::Kernel& kernel = runtime.registry.kernel(key);
    Function& function = runtime.registry.function_of(kernel);
    require(threads > 0);
    const bool fits = std::cmp_less_equal(threads, function.most_threads) &&
                      std::cmp_less_equal(shared_bytes, most_dynamic_shared_bytes(kernel, function));
    at(ctas) = fits ? resident_ctas(runtime.device(), launch_of(function, {{}, dim3(threads), shared_bytes})) : 0;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* ctas, const void* kernel, int threads,
                                                                   std::size_t shared_bytes, unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(ctas, kernel, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* key, const cudaLaunchConfig_t* config) {
  return call([&](Runtime& runtime) {
    const Launch launch = launch_of(runtime.registry.function_of(runtime.registry.kernel(key)), at(config));
    require(launch.block.volume() > 0 && launch.cluster_shape().volume() > 0);
    at(clusters) = resident_clusters(runtime.device(), launch);
  });
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* key, const cudaLaunchConfig_t* /*config*/) {
  return call([&](Runtime& runtime) {
    const int most = runtime.registry.kernel(key).allows_large_clusters ? 2 * portable_cluster : portable_cluster;
    at(size) = std::min(most, std::ranges::max(runtime.device().cluster_groups));
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
}  // namespace warpstack::executor::runtime
