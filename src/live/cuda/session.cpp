#include "live/cuda/session.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/process.hpp"

namespace warpstack::live {
namespace {

class GatedLaunch : public probe::Substitute {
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
  static auto* const session = new Session(probe::attached());
  return *session;
}

void Session::start(const Options& options) {
  const std::lock_guard lock(mutex_);
  if (options_) throw InputError("this process already has a flash context");
  if (probe_.tracer.listening()) throw InputError("this process is being traced");
  static_cast<void>(options.load_profile());
  rules_ = options.rules();
  record_ = options.folder.empty() ? &(own_record_ = {}) : &record_in(options.folder);
  is_assigned_ = !options.folder.empty();
  options_ = options;
  started_ = std::chrono::steady_clock::now();
  probe_.interceptor.report_to(*this);
}

void Session::stop() {
  const std::lock_guard lock(mutex_);
  const probe::Interceptor::OwnCalls own(probe_.driver);
  if (running_ && !has_lost_context_) {
    Emulator& flash = running_->emulator;
    for (const Address first : flash.ranges().within({0, ~Address{0}})) flash.remove(first);
    running_->gpu.finish();
  }
  to_warn_ = nullptr;
  has_ranges_ = has_lost_context_ = false;
  running_.reset();
  options_.reset();
  allocations_.clear();
  probe_.interceptor.report_to(probe_.tracer);
}

Emulator& Session::emulator() {
  if (!options_) throw InputError("there is no flash context");
  if (has_lost_context_) throw Failure("the CUDA context of the ranges has been destroyed");
  if (!running_) {
    running_ = std::make_unique<Running>(probe_, *options_, *record_);
    to_warn_ = running_.get();
    // This runs before the runtime's own, which destroys the context.
    static const int registered = std::atexit([] { of_process().end_with_process(); });
    static_cast<void>(registered);
  }
  return running_->emulator;
}

void Session::end_with_process() {
  if (probe_.process != ::getpid()) return;
  const std::unique_lock lock(mutex_, std::chrono::seconds(2));
  if (!lock || !running_) return;
  try {
    if (!has_lost_context_) running_->emulator.flush();
  } catch (const std::exception& error) {
    failed(error.what());
  }
  running_->emulator.timing().stop();
  has_ranges_ = false;
}

void Session::with_emulator(const std::function<void(Emulator&)>& use) {
  probe_.driver.check(probe_.driver.cuInit(0), "start CUDA");
  const std::lock_guard lock(mutex_);
  const probe::Interceptor::OwnCalls own(probe_.driver);
  Emulator& flash = emulator();
  use(flash);
  has_ranges_ = flash.ranges().size() > 0;
}

Span Session::allocation_of(Span span) {
  const probe::Driver& driver = probe_.driver;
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

std::unique_ptr<probe::Substitute> Session::launching(const probe::Launch& launch) {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  if (!running_ || has_lost_context_) return nullptr;
  Emulator& flash = running_->emulator;
  const std::chrono::nanoseconds rewriting_before = running_->kernels.time_spent();
  const bool has_files = flash.has_files();
  CUfunction substitute = nullptr;
  const Candidate candidate = running_->kernels.describe(launch, substitute);
  const Verdict verdict = flash.admit(candidate);
  const std::chrono::nanoseconds rewriting = running_->kernels.time_spent() - rewriting_before;
  const std::chrono::nanoseconds rest = std::chrono::steady_clock::now() - start - rewriting;
  flash.count({.rewriting_ns = static_cast<std::uint64_t>(rewriting.count()),
               .gate_ns = has_files ? 0 : static_cast<std::uint64_t>(rest.count())});
  if (verdict == Verdict::native || verdict == Verdict::unmodeled) return nullptr;
  if (verdict == Verdict::refused) return std::make_unique<GatedLaunch>(nullptr, [](CUresult) {});

  auto gated = std::make_unique<GatedLaunch>(substitute, [this, kernel = candidate.kernel](CUresult result) {
    has_news_ = true;
    probe_.driver.check(result, fmt::format("launch {} with its probes", kernel));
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
    emulator().add({{allocation.address, allocation.address + allocation.bytes}});
    has_ranges_ = true;
  } else if (allocation.kind == trace::Allocation::Kind::release) {
    const auto known = allocations_.extract(allocation.address);
    const std::uint64_t bytes = std::max<std::uint64_t>(allocation.bytes, known ? known.mapped() : 1);
    if (!running_) return;
    synchronised(std::nullopt);
    running_->emulator.forget({allocation.address, allocation.address + bytes});
    has_ranges_ = running_->emulator.ranges().size() > 0;
  }
}

void Session::copied(const trace::Copy& copy, probe::Queue /*queue*/) {
  if (copy.kind == trace::Copy::Kind::device_to_host) return;
  const std::lock_guard lock(mutex_);
  if (!running_) return;
  running_->emulator.note_written({copy.destination, copy.destination + copy.bytes});
  if (copy.kind == trace::Copy::Kind::device_to_device)
    running_->emulator.note_read({copy.source, copy.source + copy.bytes});
}

void Session::event_awaited(probe::EventKey /*event*/, std::optional<probe::Queue> queue) {
  if (!queue) synchronised(queue);
}

/// A worker may leave without running any handler, so the record is brought up to date whenever the program waits.
void Session::synchronised(std::optional<probe::Queue> /*queue*/) {
  if (!has_news_.exchange(false)) return;
  const std::lock_guard lock(mutex_);
  if (!running_ || has_lost_context_) return;
  const Record record = running_->emulator.update_record();
  if (!record.error.text().empty()) running_->emulator.complain(record.error.text());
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
  if (record_->error.text().empty()) write_all(STDERR_FILENO, fmt::format("warpstack: error: {}\n", problem));
  if (record_->error.text().empty()) record_->error.set(problem);
}

}  // namespace warpstack::live
