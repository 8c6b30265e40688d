#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "flash/fast/calibrator.hpp"
#include "live/gpu.hpp"
#include "live/ranges.hpp"
#include "live/ring_service.hpp"

namespace warpstack::live {

/// The timing mode: the `World` that probes work in, and the two threads that keep it going. One serves the ring. The
/// other follows the GPU's counters, and from them temperature and calibration.
class Timing {
 public:
  /// `listener` hears of all that has happened from time to time, on another thread.
  Timing(Gpu& gpu, const Options& options, const flash::Settings& settings,
         std::function<void(const Record&)> listener);
  ~Timing() { stop(); }

  [[nodiscard]] Address world() const { return world_memory_.address(); }
  /// Of both `RangeTable`s, one after the other.
  [[nodiscard]] Address tables() const { return tables_.address(); }
  [[nodiscard]] const Constants& constants() const { return world_.constants; }
  /// How many pages of the flash probes can tell apart.
  [[nodiscard]] std::uint64_t pages() const;
  /// Kernels that start from now on see these ranges.
  void set_ranges(const Ranges& ranges);
  /// Tells prefetchers of the pages that a range has.
  void note_range(FlashPage first, FlashPage end);
  /// It may change only while no kernel that pages runs.
  void set_paging(Address paging);

  /// With no kernel running: programs the pages that stores have changed, and returns when the flash would have.
  /// The result has what `listener` will not hear of.
  Record write_back();

  /// Why no more can be timed, if that is so. It does not call the GPU.
  [[nodiscard]] std::string fault() const;
  [[nodiscard]] Fault gpu_fault() const;
  /// Whether a fault may have ended a kernel that pages, and the context with it.
  [[nodiscard]] bool has_stopped_kernel() const { return world_.paging != nullptr && gpu_fault() != Fault::none; }
  /// The first problem is what `fault` says from then on.
  void fail(std::string_view problem);
  /// Tells the listener now, and returns the counts.
  Counts publish();
  /// Ends both threads. `abandon` does not wait for that.
  void stop();
  void abandon() { is_ending_ = true; }

 private:
  using Clock = std::chrono::steady_clock;

  /// Takes the marks off them, and returns them in order.
  std::vector<FlashPage> take_changed_pages();
  void serve_ring();
  void watch();
  [[nodiscard]] Record record();
  void update_model(const Counts& counts);

  Gpu& gpu_;
  const Options& options_;
  const flash::Settings& settings_;
  const Clock::time_point started_ = Clock::now();
  World world_;
  DeviceMemory world_memory_;
  DeviceMemory shared_;
  DeviceMemory tag_cache_;
  DeviceMemory state_;
  /// Two, so that a running kernel's table is left alone.
  DeviceMemory tables_;
  int table_in_use_ = 0;
  MappedMemory mailbox_;
  MappedMemory ring_;

  /// Readings are numbered, so that an older one cannot overtake a newer.
  std::atomic<std::uint64_t> readings_ = 0;
  std::mutex listener_mutex_;
  std::uint64_t last_told_ = 0;
  Record last_record_;
  std::function<void(const Record&)> listener_;

  mutable std::mutex mutex_;
  std::string problem_;
  std::condition_variable ending_;
  std::atomic<bool> is_ending_ = false;

  /// Guards the service. Its thread holds it nearly all the time, and steps aside while others want it.
  std::mutex service_mutex_;
  std::atomic<int> service_wanted_ = 0;
  RingService service_;
  std::atomic<std::int64_t> service_ns_ = 0;

  // Only the watching thread changes these.
  std::unique_ptr<flash::Calibrator> calibrator_;
  flash::Junction junction_;
  Clock::time_point updated_ = started_;
  Counts counts_at_update_;
  /// Guarded by `mutex_`.
  Record watched_;

  std::thread ring_thread_;
  std::thread watch_thread_;
};

}  // namespace warpstack::live
