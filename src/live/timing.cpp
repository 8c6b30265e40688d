#include "live/timing.hpp"

#include <algorithm>
#include <bit>

#include "live/device/pages.hpp"

namespace warpstack::live {
namespace {

using std::chrono::nanoseconds;

/// Warps that want a page together come to ask for it within about this time.
constexpr nanoseconds spread_of_warps = std::chrono::microseconds(20);
constexpr nanoseconds longest_silence = std::chrono::seconds(2);
/// After so long without requests the ring's thread stops spinning.
constexpr nanoseconds spin_time = std::chrono::milliseconds(200);

/// Pages that are in L2 or in the page cache cost nothing. In the reference mode, the host models the page cache.
std::uint32_t frames_in_tag_cache(Gpu& gpu, const Options& options, const flash::Settings& settings) {
  constexpr double most_frames = 1 << 26;
  const double cached = options.mode == flash::Mode::reference ? 0 : settings.front_end.bytes();
  const double bytes = std::max(static_cast<double>(gpu.l2_bytes()), cached);
  // The rows of a matrix lie a power of two apart, and would take each other's frames as they are read in step.
  const double skew = options.by_line ? 23 : 0;
  return static_cast<std::uint32_t>(std::clamp(bytes / options.request_bytes(settings) - skew, 1.0, most_frames));
}

Constants constants_for(Gpu& gpu, const Options& options, const flash::Settings& settings) {
  const FastModel model(settings);
  const flash::HybridSettings& hybrid = settings.hybrid;
  const double sample_period = std::min(hybrid.window / std::max(hybrid.sample_rate, 1e-12), 4e9);
  return {.asks_host = options.mode == flash::Mode::reference ? 1U : 0U,
          .frames = Divisor(frames_in_tag_cache(gpu, options, settings)),
          .page_shift = static_cast<std::uint32_t>(std::countr_zero(options.request_bytes(settings))),
          .grace = static_cast<std::uint32_t>(spread_of_warps.count()),
          .stacks = Divisor(static_cast<std::uint32_t>(settings.geometry.stacks)),
          .state_size = model.state_size(),
          .wiring = model.wiring,
          .sample_window = static_cast<std::uint32_t>(options.mode == flash::Mode::hybrid ? hybrid.window : 0),
          .sample_period = Divisor(static_cast<std::uint32_t>(sample_period)),
          .picoseconds_per_ns = 1e3 / options.time_scale,
          .ns_per_picosecond = options.time_scale / 1e3,
          .page_cache_latency = settings.front_end.latency.count(),
          .ring_shift = static_cast<std::uint32_t>(std::countr_zero(options.ring_slots)),
          .timeout = options.timeout.count(),
          .heartbeat_timeout = std::min(options.timeout / 2, longest_silence).count()};
}

std::unique_lock<std::mutex> lock_ahead(std::mutex& mutex, std::atomic<int>& wanted) {
  ++wanted;
  std::unique_lock lock(mutex);
  --wanted;
  return lock;
}

}  // namespace

Timing::Timing(Gpu& gpu, const Options& options, const flash::Settings& settings,
               std::function<void(const Record&)> listener)
    : gpu_(gpu),
      options_(options),
      settings_(settings),
      world_{.constants = constants_for(gpu, options, settings)},
      world_memory_(gpu, sizeof(World)),
      shared_(gpu, sizeof(Shared)),
      tag_cache_(gpu, world_.frames().value * sizeof(Cell)),
      state_(gpu, std::size_t{world_.stacks().value} * world_.state_size() * sizeof(Picoseconds)),
      tables_(gpu, 2 * sizeof(RangeTable)),
      mailbox_(gpu, sizeof(Mailbox)),
      ring_(gpu, options.ring_slots * sizeof(RingSlot)),
      listener_(std::move(listener)),
      service_(options, settings, *mailbox_.on_host<Mailbox>(), {ring_.on_host<RingSlot>(), options.ring_slots}),
      calibrator_(world_.asks_host() ? nullptr : flash::Calibrator::for_gpu(settings)),
      junction_(settings) {
  world_.table = tables_.as<RangeTable>();
  world_.constants.shared = shared_.as<Shared>();
  world_.constants.tag_cache = tag_cache_.as<Cell>();
  world_.constants.state = state_.as<Picoseconds>();
  world_.constants.mailbox = mailbox_.on_gpu<Mailbox>();
  world_.constants.ring = ring_.on_gpu<RingSlot>();
  gpu.write(world(), &world_, sizeof world_);
  update_model({});
  ring_thread_ = std::thread([this] { serve_ring(); });
  watch_thread_ = std::thread([this] { watch(); });
}

void Timing::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  ending_.notify_all();
  if (ring_thread_.joinable()) ring_thread_.join();
  if (watch_thread_.joinable()) watch_thread_.join();
}

std::uint64_t Timing::pages() const {
  const std::uint64_t pieces =
      std::min(std::uint64_t{1} << 32, std::uint64_t{world_.frames().value} * TagEntry::most_tags);
  return std::min<std::uint64_t>(settings_.geometry.total_bytes(), pieces << world_.page_shift()) /
         settings_.geometry.page_bytes;
}

void Timing::set_ranges(const Ranges& ranges) {
  const auto table = std::make_unique<RangeTable>();
  ranges.fill(*table, options_.request_bytes(settings_));
  const Address place = tables_.address() + (1 - table_in_use_) * sizeof(RangeTable);
  gpu_.write(place, table.get(), offsetof(RangeTable, ranges) + ranges.size() * sizeof(DeviceRange));
  gpu_.write(world() + offsetof(World, table), &place, sizeof place);
  table_in_use_ = 1 - table_in_use_;
}

void Timing::note_range(FlashPage first, FlashPage end) {
  const auto lock = lock_ahead(service_mutex_, service_wanted_);
  service_.note_range(first, end);
}

void Timing::set_paging(Address paging) {
  if (reinterpret_cast<Address>(world_.paging) == paging) return;
  gpu_.write(world() + offsetof(World, paging), &paging, sizeof paging);
  world_.paging = reinterpret_cast<const Paging*>(paging);
}

std::vector<FlashPage> Timing::take_changed_pages() {
  std::vector<Cell> entries(world_.frames().value);
  gpu_.read(entries.data(), tag_cache_.address(), entries.size() * sizeof(Cell));
  const auto is_changed = [](Cell entry) {
    return (entry & TagEntry::is_changed) != 0 && (entry & TagEntry::due_bits) != Due::unknown;
  };
  std::vector<FlashPage> pages;
  for (std::size_t frame = 0; frame < entries.size(); ++frame) {
    const std::size_t first = frame;
    for (; frame < entries.size() && is_changed(entries[frame]); ++frame) {
      pages.push_back(((entries[frame] >> TagEntry::tag_shift) - 1) * entries.size() + frame);
      entries[frame] &= ~TagEntry::is_changed;
    }
    if (frame > first)
      gpu_.write(tag_cache_.address() + first * sizeof(Cell), &entries[first], (frame - first) * sizeof(Cell));
  }
  std::ranges::sort(pages);
  return pages;
}

Record Timing::write_back() {
  const std::vector<FlashPage> pages = take_changed_pages();
  const Clock::time_point start = Clock::now();
  Record record;
  Time taken{};
  if (world_.asks_host()) {
    const auto lock = lock_ahead(service_mutex_, service_wanted_);
    taken = service_.write_back(pages, start - started_);
  } else if (!pages.empty()) {
    // The fast model is on the GPU, so the reference one stands in for it.
    Mailbox unused;
    RingService detailed({.mode = flash::Mode::reference}, settings_, unused, {ring_.on_host<RingSlot>(), 1});
    taken = detailed.write_back(pages, {});
    detailed.add_to(record);
  }
  std::this_thread::sleep_until(start + nanoseconds(std::llround(to_nanoseconds(taken) * options_.time_scale)));
  return record;
}

void Timing::fail(std::string_view problem) {
  const std::lock_guard lock(mutex_);
  if (problem_.empty()) problem_ = problem;
}

Fault Timing::gpu_fault() const {
  return static_cast<Fault>(platform::load(mailbox_.on_host<Mailbox>()->fault) >> Mailbox::fault_shift);
}

std::string Timing::fault() const {
  if (const std::lock_guard lock(mutex_); !problem_.empty()) return problem_;
  const Cell word = platform::load(mailbox_.on_host<Mailbox>()->fault);
  const double seconds = std::chrono::duration<double>(options_.timeout).count();
  switch (static_cast<Fault>(word >> Mailbox::fault_shift)) {
    case Fault::read_only:
      return fmt::format("a kernel wrote to {:#x}, which is in a read-only range", word & Access::address_bits);
    case Fault::timed_out:
      return fmt::format("a wait for the flash would have taken more than the timeout of {} s", seconds);
    case Fault::service_lost:
      return "the GPU lost the heartbeat of the host service";
    case Fault::cache_too_small:
      return fmt::format(
          "a kernel was stopped at {:#x}: the cache is too small for one warp, since a TMA copy needs two pages in the "
          "same frame; raise front_end.cache",
          word & Access::address_bits);
    case Fault::paging_failed:
      return "a kernel was stopped at a page fault";
    case Fault::none:
      break;
  }
  const bool is_too_long = Clock::now() - started_ > nanoseconds(Due::longest_run) - 2 * options_.timeout;
  return is_too_long ? "a live run cannot last longer than 17 hours" : "";
}

void Timing::serve_ring() {
  try {
    for (Clock::time_point last_work = Clock::now() - spin_time; !is_ending_;) {
      while (service_wanted_ > 0) std::this_thread::yield();
      const Clock::time_point start = Clock::now();
      std::unique_lock lock(service_mutex_);
      const bool has_work = service_.serve(start - started_);
      lock.unlock();
      if (has_work) {
        last_work = Clock::now();
        service_ns_ += nanoseconds(last_work - start).count();
      } else if (!world_.asks_host() || start - last_work > spin_time) {
        std::this_thread::sleep_for(std::chrono::microseconds(world_.asks_host() ? 20 : 1000));
      }
    }
  } catch (const std::exception& error) {
    // Kernels notice that the heartbeat has stopped.
    fail(error.what());
  }
}

Record Timing::record() {
  std::array<GpuCounts, Shared::stripes> stripes;
  gpu_.read(stripes.data(), shared_.address() + offsetof(Shared, counts), sizeof stripes);
  Cell busy_until = 0;
  gpu_.read(&busy_until, shared_.address() + offsetof(Shared, busy_until), sizeof busy_until);
  Record record;
  record.counts[Counter::busy_ps] = busy_until;
  for (const GpuCounts& stripe : stripes) {
    record.counts[Counter::busy_ps] -= stripe.idle_ps;
    for (int n = 0; n < GpuCounts::counters; ++n) record.counts[all_counters[n].key] += stripe.cells[n];
  }
  record.counts[Counter::service_ns] = service_ns_;
  record.error.set(fault());
  {
    const auto lock = lock_ahead(service_mutex_, service_wanted_);
    service_.add_to(record);
  }
  const std::lock_guard lock(mutex_);
  record.merge(watched_);
  return record;
}

Counts Timing::publish() {
  const std::uint64_t reading = ++readings_;
  const Record latest = record();
  const std::lock_guard lock(listener_mutex_);
  if (reading > last_told_) listener_(last_record_ = latest);
  last_told_ = std::max(last_told_, reading);
  return latest.counts;
}

void Timing::watch() {
  const bool follows_heat = settings_.thermal.enabled && !world_.asks_host();
  const std::chrono::duration<double> period(
      follows_heat ? std::clamp(settings_.thermal.step * options_.time_scale, 1e-3, 0.1) : 0.1);
  try {
    for (std::unique_lock lock(mutex_); !ending_.wait_for(lock, period, [&] { return is_ending_.load(); });
         lock.lock()) {
      lock.unlock();
      update_model(publish());
    }
  } catch (const std::exception& error) {
    if (is_ending_) return;
    // A kernel that has trapped makes every call fail.
    fail(gpu_fault() == Fault::none ? error.what() : fault());
    const std::lock_guard lock(listener_mutex_);
    last_record_.error.set(fault());
    listener_(last_record_);
  }
}

void Timing::update_model(const Counts& counts) {
  if (world_.asks_host()) return;
  const Clock::time_point now = Clock::now();
  Record watched = watched_;
  std::vector<flash::Request> window = [&] {
    const auto lock = lock_ahead(service_mutex_, service_wanted_);
    return service_.take_window();
  }();
  if (!window.empty()) {
    calibrator_->check(window);
    watched.agreement = calibrator_->agreement();
    service_ns_ += nanoseconds(Clock::now() - now).count();
    watched.counts[Counter::reference_requests] = watched.agreement->requests;
  }
  if (settings_.thermal.enabled) {
    // Pages take the stacks in turn, so one stands for all.
    const double seconds = std::chrono::duration<double>(now - updated_).count() / options_.time_scale;
    flash::Work work{
        .pages_sensed = static_cast<std::int64_t>(counts[Counter::page_reads] - counts_at_update_[Counter::page_reads]),
        .pages_programmed =
            static_cast<std::int64_t>(counts[Counter::page_writes] - counts_at_update_[Counter::page_writes])};
    work.channel_bytes = (work.pages_sensed + work.pages_programmed) << world_.page_shift();
    junction_.step(seconds, settings_.energy.idle + joules_of(work, settings_) / world_.stacks().value / seconds,
                   settings_.thermal.gpu);
    watched.thermal = junction_.record();
    if (junction_.record().state == flash::ThermalState::shutdown) fail("the flash has overheated and shut down");
  }
  updated_ = now;
  counts_at_update_ = counts;

  const bool is_hot = settings_.thermal.enabled && junction_.record().state != flash::ThermalState::normal;
  const FastModel model(settings_, calibrator_->factor(), is_hot ? junction_.speed() : 1);
  const World::Timing timing{model.read, model.write,
                             is_hot && !junction_.admits() ? flash::from_seconds(settings_.thermal.step).count() : 0};
  if (timing != world_.timing) {
    world_.timing = timing;
    gpu_.write(world() + offsetof(World, timing), &timing, sizeof timing);
  }
  const std::lock_guard lock(mutex_);
  watched_ = watched;
}

}  // namespace warpstack::live
