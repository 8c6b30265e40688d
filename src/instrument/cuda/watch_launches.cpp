#include <span>
#include <utility>

#include "base/error.hpp"
#include "instrument/cuda/interceptor.hpp"
#include "instrument/cuda/nccl.hpp"

namespace warpstack::instrument {
namespace {

/// What a launch's exit needs from its entry.
struct LaunchUnderWay {
  CUfunction original = nullptr;
  CUstream stream = nullptr;
  bool captured = false;
  std::unique_ptr<Substitute> substitute;
};

/// For any of the structs that give a launch's shape under the same names.
Launch launch_from(const auto& shape) {
  return {.grid = {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
          .block = {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
          .dynamic_shared_bytes = shape.sharedMemBytes,
          .stream = shape.hStream};
}

Launch launch_with_attributes(const CUlaunchConfig& config) {
  Launch launch = launch_from(config);
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.attrs == nullptr ? 0 : config.numAttrs)) {
    launch.take_attribute(attribute);
  }
  return launch;
}

}  // namespace

void Interceptor::watch_launches() {
  const auto watch = [this](auto api, auto describe) {
    before(api, [this, describe](auto& parameters, const Call& call) {
      *call.data.correlationData = 0;
      Launch launch = describe(parameters);
      if constexpr (requires { parameters.kernelParams; }) launch.parameters = parameters.kernelParams;
      if constexpr (requires { parameters.extra; }) launch.extra = parameters.extra;
      begin_launch(call, parameters.f, std::move(launch));
    });
    add(api.id, api.per_thread_id, &Handlers::on_exit, [this](const Call& call) { end_launch(call); });
  };
  watch(STREAM_API(cuLaunchKernel, ptsz), [](const auto& parameters) { return launch_from(parameters); });
  watch(STREAM_API(cuLaunchKernelEx, ptsz), [](const auto& parameters) {
    return parameters.config == nullptr ? Launch{.grid = {0}} : launch_with_attributes(*parameters.config);
  });
  watch(STREAM_API(cuLaunchCooperativeKernel, ptsz), [](const auto& parameters) {
    Launch launch = launch_from(parameters);
    launch.cooperative = true;
    return launch;
  });

  const auto deprecated = [](const auto& /*parameters*/) {
    return Launch{.obstacle = "it was started with the deprecated cuLaunch or cuLaunchGrid"};
  };
  watch(API(cuLaunch), deprecated);
  watch(API(cuLaunchGrid), deprecated);
  watch(API(cuLaunchGridAsync), deprecated);
  add(CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernelMultiDevice, 0, &Handlers::on_entry,
      [this](const Call& /*call*/) {
        if (listener().listening())
          throw Failure("a kernel that cuLaunchCooperativeKernelMultiDevice started runs uninstrumented");
      });

  after(API(cuFuncSetCacheConfig), [this](const auto& p) { cache_configs_.set(p.hfunc, p.config); });
  after(API(cuKernelSetCacheConfig),
        [this](const auto& p) { cache_configs_.set(reinterpret_cast<CUfunction>(p.kernel), p.config); });

  const auto watch_profiler = [this](CUpti_CallbackId id, bool on) {
    add(id, 0, &Handlers::on_entry, [this, on](const Call& /*call*/) { listener().profiling(on); });
  };
  watch_profiler(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart, true);
  watch_profiler(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop, false);
}

void Interceptor::begin_launch(const Call& call, CUfunction& function, Launch launch) {
  // The driver will refuse these.
  if (function == nullptr || launch.grid.volume() == 0 || launch.block.volume() == 0) return;
  launch.function = function;
  launch.stream = call.stream(launch.stream);
  auto under_way =
      std::make_unique<LaunchUnderWay>(LaunchUnderWay{function, launch.stream, is_capturing(launch.stream)});
  if (!under_way->captured && listener().listening()) {
    const char* name = call.data.symbolName;
    if (name == nullptr)
      driver_.check(driver_.cuFuncGetName(&name, driver_.function_of(function)), "read a kernel's name");
    launch.name = name;
    if (nccl::is_kernel(name)) {
      if (!is_hidden()) listener().missed_collective(nccl::obstacle());
    } else if (!is_standing_in()) {
      launch.queue = queue_of(driver_, launch.stream);
      launch.cache_config = cache_configs_.of(function);
      under_way->substitute = listener().launching(launch);
      if (under_way->substitute) function = under_way->substitute->function();
    }
  }
  *call.data.correlationData = reinterpret_cast<std::uint64_t>(under_way.release());
}

void Interceptor::end_launch(const Call& call) {
  const std::unique_ptr<LaunchUnderWay> launch(reinterpret_cast<LaunchUnderWay*>(*call.data.correlationData));
  if (!launch) return;
  if (launch->substitute) launch->substitute->launched(call.result());
  if (call.result() != CUDA_SUCCESS) return;
  if (launch->substitute && launch->substitute->function() == nullptr)
    throw Failure("the driver ran a kernel that was refused");
  if (Modules::has_unclaimed()) modules_.claim(driver_.module_of(launch->original));
  if (!launch->substitute && !listener().listening() && !is_hidden())
    listener().launched_unheard(launch->original, call.data.symbolName);
  if (launch->captured) note_captured(launch->stream);
}

void Interceptor::note_captured(CUstream stream) {
  CUstreamCaptureStatus status{};
  const CUgraphNode* last_nodes = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  std::size_t count = 0;
  driver_.cuStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &last_nodes, &edges, &count);
  if (count == 1) notes_.add(last_nodes[0], {listener().origin(), is_hidden()});
}

}  // namespace warpstack::instrument
