#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>

#include "flash/page_cache/host_ftl.hpp"
#include "live/capacity/mapped_files.hpp"
#include "live/options.hpp"
#include "live/record.hpp"

namespace warpstack::live {

/// Says when the flash would have finished the transfers between files and the cache. Threads may share it.
class TransferClock {
 public:
  using Clock = std::chrono::steady_clock;

  /// Transfers that someone waits for together.
  struct Errand {
    Clock::time_point started;
    std::atomic<std::int64_t> requests_left = 0;
    /// In real time. It is valid once no request is left.
    Clock::time_point ends;

    void start() { started = ends = Clock::now(); }
  };

  TransferClock(const Options& options, const flash::Settings& settings);

  /// The flash holds data up to this page.
  void fill_until(FlashPage end);
  void add(Errand& errand, const MappedFiles::File& file, Span piece, flash::Direction direction);
  /// Runs the flash up to the present if need be.
  bool is_over(Errand& errand);
  void wait_for(Errand& errand);
  /// Counts the wait for an errand that is over, and that the host has worked on for so long.
  void count_wait(const Errand& errand, Clock::duration worked);
  [[nodiscard]] Record record();

 private:
  [[nodiscard]] Time modeled(Clock::time_point time) const;
  void submit(Errand& errand, std::uint64_t page, flash::Direction direction);
  void take_completions();

  const Options& options_;
  const flash::Settings& settings_;
  const Clock::time_point epoch_ = Clock::now();
  std::mutex mutex_;
  std::optional<flash::Device> device_;
  /// Pages leave the cache in any order, which a device with ordered blocks cannot take.
  std::optional<flash::HostFtl> ftl_;
  Time latest_arrival_{};
  Time busy_until_{};
  Counts counts_;
  Note error_;
};

}  // namespace warpstack::live
