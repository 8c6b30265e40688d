#include "live/cuda/session.hpp"

#include <unistd.h>

#include <algorithm>

#include "instrument/cuda/nccl.hpp"
#include "live/chosen_profile.hpp"

namespace warpstack::live {
namespace {

class GatedLaunch : public instrument::Substitute {
 public:
  GatedLaunch(CUfunction function, std::function<void(CUresult)> after)
      : function_(function), after_(std::move(after)) {}

  [[nodiscard]] CUfunction function() const override { return function_; }
  void launched(CUresult result) override { after_(result); }

  std::unique_lock<std::recursive_timed_mutex> lock;

 private:
  CUfunction function_;
  std::function<void(CUresult)> after_;
};

}  // namespace

Session& Session::of_process() {
  static auto* const session = new Session(tracer::attached());
  return *session;
}

void Session::start(const Options& options) {
  const std::lock_guard lock(mutex_);
  if (options_) throw InputError("this process already has a flash context");
  if (library_.tracer.listening()) throw InputError("this process is being traced");
  static_cast<void>(options.load_profile());
  rules_ = options.rules();
  record_ = options.folder.empty() ? &(own_record_ = {}) : &record_in(options.folder);
  is_assigned_ = !options.folder.empty();
  options_ = options;
  started_ = std::chrono::steady_clock::now();
  library_.interceptor.report_to(*this);
}

void Session::change_options(const Options& options) {
  const std::lock_guard lock(mutex_);
  const instrument::Interceptor::OwnCalls own(library_.driver);
  const FlashChoice choice = choice_of(options, options.load_profile());
  std::vector<FlashRange> ranges;
  if (running_) {
    Emulator& flash = running_->emulator;
    const Record record = flash.update_record();
    if (record.counts[Counter::modeled_launches] > 0 || record.was_used_earlier || flash.has_files()) {
      if (record.choice == choice) return;
      throw InputError(
          "the flash has been used with the profile {}, so the program cannot choose another now; give 'warpstack "
          "live' the --profile, --mode and --time-scale that it should have",
          flash.profile().settings.name);
    }
    for (const Address first : flash.ranges().within({0, ~Address{0}}))
      ranges.push_back(*flash.ranges().holding(first));
    to_warn_ = nullptr;
    running_.reset();
  }
  options_ = options;
  for (const FlashRange& range : ranges) emulator().add(range);
}

void Session::stop() {
  const std::lock_guard lock(mutex_);
  const instrument::Interceptor::OwnCalls own(library_.driver);
  if (running_ && !has_lost_context_) {
    Emulator& flash = running_->emulator;
    for (const Address first : flash.ranges().within({0, ~Address{0}})) flash.remove(first);
    running_->gpu.finish();
  }
  to_warn_ = nullptr;
  has_ranges_ = has_lost_context_ = false;
  files_end_ = 0;
  running_.reset();
  options_.reset();
  allocations_.clear();
  library_.interceptor.report_to(library_.tracer);
}

Emulator& Session::emulator() {
  if (!options_) throw InputError("there is no flash context");
  if (has_lost_context_) throw Failure("the CUDA context of the ranges has been destroyed");
  if (!running_) {
    const flash::Profile profile = options_->load_profile();
    if (is_assigned_) leave_profile(*options_, profile);
    record_->choice = choice_of(*options_, profile);
    running_ = std::make_unique<Running>(library_, *options_, *record_);
    to_warn_ = running_.get();
    // This runs before the runtime's own, which destroys the context.
    static const int registered = std::atexit([] { of_process().end_with_process(); });
    static_cast<void>(registered);
  }
  return running_->emulator;
}

void Session::end_with_process() {
  if (library_.process != ::getpid()) return;
  const std::unique_lock lock(mutex_, std::chrono::seconds(2));
  if (!lock || !running_) return;
  try {
    const instrument::Interceptor::OwnCalls own(library_.driver);
    if (!has_lost_context_) running_->emulator.flush();
    if (!has_lost_context_) leave_breakdown();
  } catch (const std::exception& error) {
    failed(error.what());
  }
  running_->emulator.timing().stop();
  is_exiting_ = true;
  has_ranges_ = false;
}

void Session::with_emulator(const std::function<void(Emulator&)>& use) {
  library_.driver.check(library_.driver.cuInit(0), "start CUDA");
  const std::lock_guard lock(mutex_);
  const instrument::Interceptor::OwnCalls own(library_.driver);
  Emulator& flash = emulator();
  use(flash);
  has_ranges_ = flash.ranges().size() > 0;
  files_first_ = flash.addresses_of_files().first;
  files_end_ = flash.addresses_of_files().end;
}

void Session::reset_statistics() {
  running_->emulator.reset_counts();
  running_->timer.reset();
  leave_breakdown();
}

void Session::leave_breakdown() {
  breakdown_left_ = std::chrono::steady_clock::now();
  if (is_assigned_) breakdown().leave_in(options_->folder);
}

void Session::launched_unheard(CUfunction function, const char* name) {
  std::unique_lock lock(mutex_);
  if (!options_ || is_exiting_ || (name != nullptr && instrument::nccl::is_kernel(name))) return;
  const bool asks_host = options_->mode == flash::Mode::reference;
  lock.unlock();
  read_ahead_.add(function, name, asks_host);
}

Span Session::allocation_of(Span span) {
  const instrument::Driver& driver = library_.driver;
  // Pieces that were mapped side by side make one array.
  Span whole{span.first, span.first};
  while (whole.end < span.end) {
    CUdeviceptr base = 0;
    std::size_t bytes = 0;
    if (driver.cuMemGetAddressRange(&base, &bytes, whole.end) != CUDA_SUCCESS || base + bytes <= whole.end) {
      throw InputError("{} bytes at {:#x} are not device memory", span.bytes(), span.first);
    }
    whole = {std::min<Address>(whole.first, base), base + bytes};
  }
  return whole;
}

std::unique_ptr<instrument::Substitute> Session::launching(const instrument::Launch& launch) {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  if (!running_ || has_lost_context_) return nullptr;
  Emulator& flash = running_->emulator;
  const std::chrono::nanoseconds rewriting_before = running_->kernels.time_spent();
  const bool has_files = flash.has_files();
  CUfunction substitute = nullptr;
  const Candidate candidate = running_->kernels.describe(launch, substitute, unreadable_maps_);
  const Verdict verdict = flash.admit(candidate);
  const std::chrono::nanoseconds rewriting = running_->kernels.time_spent() - rewriting_before;
  const std::chrono::nanoseconds rest = std::chrono::steady_clock::now() - start - rewriting;
  flash.count(Counter::rewriting_ns, rewriting.count());
  flash.count(Counter::reading_ahead_ns, read_ahead_.take_time().count());
  if (!has_files) flash.count(Counter::gate_ns, rest.count());
  if (verdict == Verdict::native || verdict == Verdict::unmodeled) return nullptr;
  if (verdict == Verdict::refused) return std::make_unique<GatedLaunch>(nullptr, [](CUresult) {});

  LaunchTimer::Timed timed{candidate.kernel};
  for (const FlashRange* range : flash.ranges().reached_from(candidate.parameters))
    timed.tensors.push_back({range->name, range->span.bytes()});
  running_->timer.start(timed, launch.stream);
  auto gated = std::make_unique<GatedLaunch>(substitute, [this, timed, stream = launch.stream](CUresult result) {
    has_unread_counters_ = true;
    if (result != CUDA_SUCCESS) library_.driver.check(result, fmt::format("launch {} with its probes", timed.kernel));
    const std::lock_guard again(mutex_);
    if (running_) running_->timer.end(timed, stream);
  });
  // No other thread may evict what was staged before the kernel is in its queue.
  if (has_files) gated->lock = std::move(lock);
  return gated;
}

void Session::allocated(const trace::Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  if (!options_) return;
  if (allocation.kind == trace::Allocation::Kind::allocate) {
    allocations_[allocation.address] = allocation.bytes;
    ++allocations_made_;
    const auto chooses = [&](const flash::PlaceRule& rule) {
      return rule.chooses_allocation(allocations_made_, allocation.bytes);
    };
    if (allocation.bytes == 0 || std::none_of(rules_.begin(), rules_.end(), chooses)) return;
    emulator().add({.span = {allocation.address, allocation.address + allocation.bytes},
                    .name = fmt::format("allocation {}", allocations_made_)});
    has_ranges_ = true;
  } else if (allocation.kind == trace::Allocation::Kind::release) {
    const auto known = allocations_.extract(allocation.address);
    const std::uint64_t bytes = allocation.bytes > 0 ? allocation.bytes : known ? known.mapped() : 0;
    unreadable_maps_.erase(unreadable_maps_.lower_bound(allocation.address),
                           unreadable_maps_.lower_bound(allocation.address + bytes));
    if (!running_) return;
    catch_up();
    // Memory from before the session has no known size, and ends with its ranges.
    const FlashRange* range = bytes == 0 ? running_->emulator.ranges().holding(allocation.address) : nullptr;
    running_->emulator.forget({allocation.address, range != nullptr ? range->object.end : allocation.address + bytes});
    has_ranges_ = running_->emulator.ranges().size() > 0;
  }
}

void Session::copying(const trace::Copy& copy, CUstream stream) {
  const std::lock_guard lock(mutex_);
  if (!running_ || has_lost_context_) return;
  CUcontext context = nullptr;
  library_.driver.cuCtxGetCurrent(&context);
  for (const Transfer& side : running_->emulator.prepare_copy(copy, context == running_->gpu.context())) {
    running_->kernels.wait_for_pages(side, stream);
    has_unread_counters_ = true;
  }
}

void Session::asking_about(Address address) {
  const std::lock_guard lock(mutex_);
  if (running_ && !has_lost_context_) running_->emulator.back(address);
}

void Session::preparing(const instrument::CollectiveCall& call) {
  const std::lock_guard lock(mutex_);
  if (running_) running_->emulator.stage_collective(call);
}

void Session::communicated(const instrument::CollectiveCall& call, instrument::Queue /*queue*/) {
  const std::lock_guard lock(mutex_);
  if (running_) running_->emulator.note_collective(call);
}

/// Its buffers are unknown, and so may be in flash.
void Session::missed_collective(std::string_view /*reason*/) {
  const std::lock_guard lock(mutex_);
  if (running_) running_->emulator.count(Counter::unmodeled_launches);
}

/// The probes spare the registers that such maps would take.
void Session::tensor_map_encoded(const trace::TensorMap& map) {
  constexpr std::int64_t longest_stride = (std::int64_t{1} << 36) - 1;
  if (!map.interleaved && std::ranges::max(map.strides) <= longest_stride) return;
  const std::lock_guard lock(mutex_);
  unreadable_maps_.insert(map.base);
}

/// The frames and the counters go with the context.
void Session::context_may_end(bool surely) {
  const std::lock_guard lock(mutex_);
  if (!running_ || has_lost_context_ || is_exiting_) return;
  surely || running_->emulator.has_files() ? running_->emulator.flush() : catch_up();
  leave_breakdown();
}

/// A worker may leave without running any handler, so the record is brought up to date whenever the program waits.
void Session::catch_up() {
  if (!has_unread_counters_.exchange(false)) return;
  const std::lock_guard lock(mutex_);
  if (!running_ || has_lost_context_) return;
  const Record record = running_->emulator.update_record();
  if (!record.error.text().empty()) running_->emulator.complain(record.error.text());
  constexpr std::chrono::milliseconds time_between_files(200);
  if (std::chrono::steady_clock::now() - breakdown_left_ > time_between_files) leave_breakdown();
}

void Session::context_ending(CUcontext context) {
  Running* const running = to_warn_;
  if (running == nullptr || running->gpu.context() != context) return;
  has_lost_context_ = true;
  has_ranges_ = false;
  running->emulator.timing().abandon();
  running->gpu.lose_context();
}

void Session::failed(std::string_view problem) {
  const std::lock_guard lock(mutex_);
  if (running_) return running_->emulator.complain(problem);
  if (record_->error.text().empty()) print_error(problem);
  if (record_->error.text().empty()) record_->error.set(problem);
}

}  // namespace warpstack::live
