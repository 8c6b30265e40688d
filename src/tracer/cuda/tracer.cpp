#include "tracer/cuda/tracer.hpp"

#include <chrono>
#include <cmath>
#include <set>
#include <thread>

#include "base/process.hpp"
#include "instrument/cuda/interceptor.hpp"
#include "trace/kernel_name.hpp"
#include "tracer/cuda/self_test.hpp"
#include "tracer/record/kernel_recorder.hpp"
#include "tracer/record/logging_code.hpp"

namespace warpstack::tracer {

/// Reads the log from before the launch until the kernel has ended.
class Tracer::TracedLaunch : public instrument::Substitute {
 public:
  TracedLaunch(Tracer& tracer, Context& context, const Plan& plan, const instrument::Launch& launch,
               trace::Kernel kernel, CUfunction copy)
      : tracer_(tracer),
        context_(context),
        launch_(launch),
        kernel_(std::move(kernel)),
        copy_(copy),
        recorder_(plan, kernel_, tracer.session_.writer(), std::bind_front(&LogRings::grant, &*context.log)) {
    reader_.emplace(
        *context.log, plan, kernel_.grid.volume(), [this](const Record& record) { recorder_.take(record); },
        [this] { recorder_.serve_queue(); });
  }

  void hold(std::shared_lock<std::shared_timed_mutex> recording, std::unique_lock<std::mutex> context) {
    recording_lock_ = std::move(recording);
    context_lock_ = std::move(context);
  }
  [[nodiscard]] CUfunction function() const override { return copy_; }

  void launched(CUresult result) override {
    const instrument::Driver& driver = tracer_.driver_;
    try {
      driver.check(result, "launch it");
      const CUresult ended = driver.cuStreamSynchronize(launch_.stream);
      if (ended == CUDA_SUCCESS) reader_->finish();
      driver.check(ended, "finish it");
      tracer_.with_session(&Session::add_kernel, kernel_, launch_.queue, recorder_.finish());
      if (recorder_.lost_flags()) {
        tracer_.with_session(&Session::warn, trace::short_name(kernel_.name) +
                                                 " uses too many flags for all its waits on memory to be kept");
      }
    } catch (const std::exception& error) {
      reader_.reset();
      context_.log_is_dirty = true;
      // The program hears from the driver of a launch that was refused, and nothing ran.
      if (result != CUDA_SUCCESS) return tracer_.failed(fmt::format("kernel {}: {}", kernel_.id, error.what()));
      tracer_.with_session(&Session::add_untraced, kernel_, launch_.queue, error.what());
    }
  }

 private:
  std::shared_lock<std::shared_timed_mutex> recording_lock_;
  std::unique_lock<std::mutex> context_lock_;
  Tracer& tracer_;
  Context& context_;
  instrument::Launch launch_;
  trace::Kernel kernel_;
  CUfunction copy_;
  KernelRecorder recorder_;
  std::optional<LogReader> reader_;
};

void Tracer::start(const std::filesystem::path& path, Selection selection, std::filesystem::path success_marker) {
  const std::lock_guard lock(mutex_);
  session_.start(path, std::move(selection), std::move(success_marker));
  started_ = true;
}

Session::Totals Tracer::stop() {
  const std::scoped_lock lock(recording_mutex_, mutex_);
  started_ = false;
  return session_.stop();
}

void Tracer::stop_if_idle() {
  const std::unique_lock lock(recording_mutex_, std::chrono::seconds(2));
  if (lock && started_.exchange(false)) with_session(&Session::stop);
}

std::unique_ptr<instrument::Substitute> Tracer::launching(const instrument::Launch& launch) {
  std::shared_lock recording_lock(recording_mutex_);
  Label label = label_of(launch);
  const std::optional<std::uint64_t> id = with_session(&Session::choose, launch.name, !label.layer.empty());
  if (!id) return nullptr;
  trace::Kernel kernel = describe(launch, *id, std::move(label));
  with_session(&Session::classify, std::ref(kernel));
  try {
    if (kernel.is_repeat && launch.function != nullptr) {
      add_attributes(launch, kernel);
      with_session(&Session::add_unrecorded, kernel, launch.queue);
      return nullptr;
    }
    if (!launch.obstacle.empty()) throw Failure("{}", launch.obstacle);
    wait_until_idle(launch.stream);
    Context& context = current_context();
    std::unique_lock context_lock(context.mutex);
    prepare_log(context, launch.stream);
    Instrumented& instrumented = instrument(context, launch);
    add_attributes(launch, kernel);
    if (!instrumented.copy) throw Failure("{}", instrumented.obstacle);
    kernel.architecture = instrumented.plan->kernel.generation->architecture;
    auto traced = std::make_unique<TracedLaunch>(*this, context, *instrumented.plan, launch, kernel,
                                                 instrumented.copy->prepare(launch));
    traced->hold(std::move(recording_lock), std::move(context_lock));
    return traced;
  } catch (const std::exception& error) {
    with_session(&Session::add_untraced, kernel, launch.queue, error.what());
    return nullptr;
  }
}

Label Tracer::label_of(const instrument::Launch& launch) {
  if (!with_session(&Session::in_window, true)) return {};
  Label label = labels_.current();
  if (launch.origin != instrument::Origin()) {
    label.layer = launch.origin.layer;
    label.phase = launch.origin.phase;
  }
  // With an obstacle, the parameters may be gone.
  if (launch.obstacle.empty() && labels_.has_owners())
    labels_.refine(label, launch.packed_parameters(driver_.parameters_of(driver_.function_of(launch.function))));
  return label;
}

trace::Kernel Tracer::describe(const instrument::Launch& launch, std::uint64_t id, Label label) {
  return {.id = id,
          .name = launch.name,
          .grid = launch.grid,
          .block = launch.block,
          .shared_bytes = launch.dynamic_shared_bytes,
          .cooperative = launch.cooperative,
          .dependent_launch = launch.dependent,
          .launch = launch.in_graph ? trace::LaunchKind::graph : trace::LaunchKind::stream,
          .layer = std::move(label.layer),
          .phase = label.phase,
          .ranges = std::move(label.ranges)};
}

void Tracer::add_attributes(const instrument::Launch& launch, trace::Kernel& kernel) const {
  CUfunction function = driver_.function_of(launch.function);
  const auto attribute = [&](CUfunction_attribute wanted) {
    return static_cast<std::uint32_t>(driver_.attribute(function, wanted));
  };
  kernel.registers_per_thread = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);
  kernel.shared_bytes += attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  kernel.cluster =
      launch.cluster.value_or(trace::Dim3{std::max(1U, attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)),
                                          std::max(1U, attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)),
                                          std::max(1U, attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH))});
  const auto of_gpu = [&](CUdevice_attribute wanted) {
    int value = 0;
    driver_.check(driver_.cuDeviceGetAttribute(&value, wanted, static_cast<CUdevice>(launch.queue.device)),
                  "identify the GPU");
    return static_cast<std::uint32_t>(value);
  };
  if (const std::optional<int> percent = launch.wanted_carveout(driver_)) {
    kernel.carveout_bytes = of_gpu(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) * *percent / 100;
  }
  if (CUdevResource share{.type = CU_DEV_RESOURCE_TYPE_SM};
      driver_.cuCtxGetDevResource(driver_.context_of(launch.stream), &share, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS &&
      share.sm.smCount < of_gpu(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)) {
    kernel.context_sms = share.sm.smCount;
    kernel.context = reinterpret_cast<std::uintptr_t>(driver_.context_of(launch.stream));
  }
  CUstreamAttrValue of_stream{};
  driver_.cuStreamGetAttribute(launch.stream, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, &of_stream);
  const CUaccessPolicyWindow window = launch.access_policy.value_or(of_stream.accessPolicyWindow);
  if (window.num_bytes > 0 && window.hitProp == CU_ACCESS_PROPERTY_PERSISTING) {
    kernel.access_policy = {reinterpret_cast<Address>(window.base_ptr), window.num_bytes,
                            static_cast<std::uint32_t>(std::lround(1000 * window.hitRatio))};
  }
}

void Tracer::wait_until_idle(CUstream stream) const {
  using namespace std::chrono_literals;
  const bool drives_ranks = instrument::Interceptor::thread_drives_several_ranks();
  if (!has_value_waits_ && !drives_ranks) return static_cast<void>(driver_.cuStreamSynchronize(stream));

  thread_local std::set<CUstream> stalled_streams;
  const auto deadline = std::chrono::steady_clock::now() + (stalled_streams.erase(stream) > 0 ? 0s : 5s);
  while (driver_.cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) {
    if (std::chrono::steady_clock::now() >= deadline) {
      stalled_streams.insert(stream);
      throw Failure("its stream waits for {}", drives_ranks ? "a rank whose collective this thread has yet to start"
                                                            : "a value in memory that the program has yet to write");
    }
    std::this_thread::sleep_for(100us);
  }
}

Tracer::Context& Tracer::current_context() {
  const unsigned long long id = driver_.context_id();
  const std::lock_guard lock(mutex_);
  return contexts_[id];
}

void Tracer::prepare_log(Context& context, CUstream stream) {
  if (!context.log) {
    log_layout::Place place;
    void* memory = nullptr;
    CUdeviceptr mapped = 0;
    CUdeviceptr cursors = 0;
    driver_.check(driver_.cuMemAlloc(&cursors, log_layout::cursor_bytes), "allocate the log");
    driver_.check(driver_.cuMemHostAlloc(&memory, place.host_bytes(), CU_MEMHOSTALLOC_DEVICEMAP), "allocate the log");
    driver_.check(driver_.cuMemHostGetDevicePointer(&mapped, memory, 0), "allocate the log");
    place.host_memory = mapped;
    place.cursors = cursors;
    context.log.emplace(static_cast<std::byte*>(memory), place);
  } else if (context.log_is_dirty) {
    context.log->reset();
  }
  if (!context.log_is_dirty) return;
  driver_.check(driver_.cuMemsetD8Async(context.log->place().cursors, 0, log_layout::cursor_bytes, stream),
                "clear the log");
  driver_.check(driver_.cuStreamSynchronize(stream), "clear the log");
  context.log_is_dirty = false;
}

Tracer::Instrumented& Tracer::instrument(Context& context, const instrument::Launch& launch) {
  const auto known = context.kernels.find(launch.function);
  if (known != context.kernels.end() && !known->second.image.expired()) return known->second;
  // The program has unloaded these, and their handles may be used again.
  for (auto entry = context.kernels.begin(); entry != context.kernels.end();) {
    const bool gone = entry->second.image.expired();
    if (gone && entry->second.copy) entry->second.copy->unload();
    entry = gone ? context.kernels.erase(entry) : std::next(entry);
  }

  const instrument::Modules::Image image = modules_.image_of(launch.function, launch.name);
  Instrumented& instrumented = context.kernels[launch.function];
  instrumented.image = image;
  try {
    isa::Cubin cubin(*image);
    const Plan& plan = instrumented.plan.emplace(isa::read_kernel(cubin, launch.name, isa::Disassembler()));
    require_sound_probes(context, *plan.kernel.generation, launch.stream);
    add_logging(cubin, plan, context.log->place());
    instrumented.copy.emplace(driver_, driver_.function_of(launch.function), std::move(cubin), launch.name);
    if (plan.kernel.calls_stored_pointers) {
      with_session(&Session::warn,
                   trace::short_name(launch.name) +
                       " may call functions through pointers in variables, and the trace leaves those out");
    }
  } catch (const std::exception& error) {
    instrumented.obstacle = error.what();
  }
  return instrumented;
}

void Tracer::require_sound_probes(Context& context, const isa::Generation& generation, CUstream stream) {
  if (generation.was_run_on_a_card && environment("WARPSTACK_TEST_PROBES").empty()) return;
  if (!context.probes_are_sound.has_value()) {
    try {
      test_probes(driver_, modules_, *context.log, stream);
      context.probes_are_sound = true;
    } catch (const std::exception& error) {
      context.probes_are_sound = false;
      failed(fmt::format(
          "the tracer does not work on this GPU, as a test kernel shows: {}; please report that, and meanwhile "
          "record sm_{} code with 'warpstack execute'",
          error.what(), generation.architecture));
    }
  }
  if (context.probes_are_sound == false) throw Failure("the tracer failed its test on this GPU");
}

instrument::Origin Tracer::origin() {
  Label label = labels_.current();
  return {std::move(label.layer), label.phase};
}

void Tracer::communicated(const instrument::CollectiveCall& call, instrument::Queue queue) {
  instrument::CollectiveCall labelled = call;
  Label label{call.collective.layer, call.collective.phase};
  labels_.refine(label, {});
  labelled.collective.layer = std::move(label.layer);
  with_session(&Session::add_collective, labelled, queue);
}

void Tracer::copied(const trace::Copy& copy, instrument::Queue queue) {
  const auto peer_at = [&](Address address) {
    const std::optional<std::uint32_t> device = driver_.device_of(address);
    return copy.kind == trace::Copy::Kind::device_to_device && device != queue.device ? device : std::nullopt;
  };
  trace::Copy located = copy;
  located.destination_peer = peer_at(copy.destination);
  located.source_peer = peer_at(copy.source);
  with_session(&Session::add_copy, located, queue);
}

void Tracer::allocated(const trace::Allocation& allocation) {
  const std::optional<std::uint32_t> holder =
      allocation.kind == trace::Allocation::Kind::peer ? std::nullopt : driver_.device_of(allocation.address);
  with_session(&Session::add_allocation, allocation, holder ? *holder : driver_.device_of(CUcontext{}));
}

}  // namespace warpstack::tracer
