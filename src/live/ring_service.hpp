#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "flash/page_cache/page_cache.hpp"
#include "live/options.hpp"
#include "live/record.hpp"
#include "live/request_log.hpp"
#include "live/sm_ports.hpp"

namespace warpstack::live {

/// The host's end of the ring. In the reference mode it passes the GPU's requests through the page cache and the
/// reference model, and answers each as it ends. In the hybrid mode it only collects them. It never calls the driver,
/// which may be blocked by a kernel that is waiting for it.
class RingService {
 public:
  RingService(const Options& options, const flash::Settings& settings, Mailbox& mailbox, std::span<RingSlot> ring);

  /// Does all that can be done at this time of the host's clock, and returns whether there was or is work. Throws if
  /// the model fails.
  bool serve(std::chrono::nanoseconds host_time);

  /// In the reference mode, with no kernel running: programs these pages, and all that the page cache has changed.
  /// Returns the modelled time that this takes.
  Time write_back(std::span<const FlashPage> pages, std::chrono::nanoseconds host_time);

  /// Sampled requests of the first stack, at its own addresses and in order of arrival, once there is a whole window.
  std::vector<flash::Request> take_window();
  void note_range(FlashPage first, FlashPage end);
  /// Adds what the GPU cannot know, and brings the log up to date.
  void add_to(Record& record);

 private:
  [[nodiscard]] RingSlot& slot_of(Cell ticket) const { return ring_[ticket & (ring_.size() - 1)]; }
  bool take_request(std::chrono::nanoseconds host_time);
  void answer_completions();
  /// Does the next thing that happens up to `limit`, and returns whether there was one.
  bool step_until(Time limit);
  [[nodiscard]] Time horizon_at(std::chrono::nanoseconds host_time) const;

  const flash::Settings& settings_;
  /// A page or a line.
  std::uint32_t request_bytes_;
  Mailbox& mailbox_;
  std::span<RingSlot> ring_;
  std::uint32_t ring_shift_;
  double picoseconds_per_ns_;

  std::unique_ptr<flash::Device> device_;
  std::unique_ptr<flash::PageCache> page_cache_;
  std::optional<SmPorts> ports_;
  /// With ports, the reads and the writes that have reached the flash.
  std::array<std::uint64_t, 2> page_requests_{};
  std::vector<flash::Request> samples_;
  std::optional<RequestLog> log_;

  Cell next_ticket_ = 0;
  std::int64_t unanswered_ = 0;
  /// For each ticket from `Mailbox::answered` on, whether it has been answered.
  std::deque<bool> is_answered_;
  /// How far the host's clock is ahead of the GPU's, at most, and when that was so.
  std::optional<std::chrono::nanoseconds> clock_lead_;
  std::chrono::nanoseconds clock_lead_seen_{};
  Time busy_until_{};
  Counts counts_;
};

}  // namespace warpstack::live
