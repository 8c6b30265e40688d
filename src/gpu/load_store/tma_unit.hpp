#pragma once

#include <array>
#include <vector>

#include "base/fifo.hpp"
#include "gpu/common/statistics.hpp"
#include "gpu/load_store/coalescer.hpp"
#include "gpu/load_store/load_tracker.hpp"
#include "gpu/noc/sm_port.hpp"
#include "gpu/sync/messages.hpp"

namespace warpstack::gpu {

/// An SM's tensor memory accelerator. It works through its copies in order, a line at a time, and bypasses L1.
///
/// Like the load/store unit, it works ahead of the SM's clock for as long as it has credits.
class TmaUnit {
 public:
  /// Where a load's bytes count once they are all in.
  struct Delivery {
    CtaHandle cta;
    SharedAddress mbarrier;
    std::int32_t bytes = 0;
    /// A bit for each rank that gets the data. With none, the mbarrier's address says which does.
    std::uint32_t multicast = 0;
    Cycle at = 0;
    bool waited_for_flash = false;
    /// Of each receiver's pair, the CTA hears of the data whose rank is as even or odd as the mbarrier's.
    bool is_paired = false;
  };

  struct Job {
    /// `bulk_read`, `prefetch`, `write` or `reduction`.
    RequestType type = RequestType::prefetch;
    KernelSlot kernel = 0;
    Origin origin;
    /// Where its tensor map is, or 0.
    Address descriptor = 0;
    Delivery delivery;
    /// An instruction that completes once all earlier requests have left.
    Completion flush{};
    /// Where the tensor map is read from.
    LineAddress descriptor_line{};
    /// As in `Reliefs`.
    bool runs_ahead = false;

    void serialize(auto& archive) {
      archive(type, kernel, origin, descriptor, delivery, flush, descriptor_line, runs_ahead);
    }
  };

  TmaUnit(const TmaSettings& settings, const Clock& clock, SmPort& port, std::vector<Completion>& completions);

  /// The next job's lines are appended here before it is submitted.
  Fifo<LineAccess>& lines() { return lines_; }
  /// A row outside its tensor is filled with zeros, which TMA asks some slice of L2 for.
  void append_zeros(std::int64_t rows);
  void submit(const Job& job, Cycle now, Statistics& statistics);

  [[nodiscard]] static bool owns(const Packet& reply) {
    return returns_data(reply.type) ? reply.type == RequestType::bulk_read : reply.token != no_index;
  }
  void receive(const Packet& reply, Cycle now, Statistics& statistics);
  [[nodiscard]] bool is_writing(KernelSlot kernel) const { return writes_of_kernel_[kernel] > 0; }
  void forget_descriptors() { descriptors_.clear(); }

  /// The SM takes these and clears it.
  std::vector<Delivery> delivered;

  void serialize(auto& archive) {
    archive(delivered, queue_, lines_, submitted_lines_, loads_, descriptors_, free_at_, next_start_, zeros_read_,
            reads_in_flight_, writes_in_flight_, writes_of_kernel_, filled_up_to_);
  }

 private:
  static constexpr PoolIndex descriptor_token = no_index - 1;

  struct Queued {
    Job job;
    Time earliest{};
    std::size_t lines_left = 0;
    PoolIndex load = 0;
    bool started = false;

    void serialize(auto& archive) { archive(job, earliest, lines_left, load, started); }
  };
  struct Load {
    Delivery delivery;
    std::size_t lines_due = 0;
    bool is_delivered = false;
  };
  struct Descriptor {
    Address address = 0;
    LineAddress line{};
    bool arrived = false;
  };

  void advance(Cycle now, Statistics& statistics);
  /// Each returns false if it has to wait for a reply.
  bool start(Queued& next, Counts& counts);
  bool send_lines(Queued& next, Counts& counts);
  /// Makes it the most recently used, and asks for it if it is not here.
  const Descriptor& descriptor_of(const Job& job, Counts& counts);
  void deliver(Delivery delivery, Cycle at);

  const TmaSettings& settings_;
  Clock clock_;
  Time line_time_;
  SmPort& port_;
  std::vector<Completion>& completions_;
  Fifo<Queued> queue_;
  Fifo<LineAccess> lines_;
  std::size_t submitted_lines_ = 0;
  Pool<Load> loads_;
  /// The most recently used is last.
  std::vector<Descriptor> descriptors_;
  Time free_at_{};
  Time next_start_{};
  /// The serial number of the youngest CTA that has had a load delivered.
  std::int64_t filled_up_to_ = 0;
  std::uint32_t zeros_read_ = 0;
  int reads_in_flight_ = 0;
  int writes_in_flight_ = 0;
  std::array<int, kernel_slots> writes_of_kernel_{};
};

}  // namespace warpstack::gpu
