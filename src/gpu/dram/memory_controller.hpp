#pragma once

#include <memory>
#include <vector>

#include "base/fifo.hpp"
#include "gpu/common/statistics.hpp"
#include "gpu/config/memory_settings.hpp"

namespace warpstack::gpu {

/// One HBM pseudo-channel: its queues, its banks and its data bus. Turning the bus is slow, so reads and writes take
/// turns in batches. Within a batch, the scheduler picks the next request.
class MemoryController final : private DramQueue {
 public:
  /// `refresh_phase`, from 0 to 1, keeps the pseudo-channels of a GPU from all refreshing at once. Its rates are
  /// those of `share` pseudo-channels.
  MemoryController(const DramSettings& settings, double refresh_phase, double share = 1);

  /// Requests must come in order of `Packet::at`.
  void enqueue(const Packet& packet, const AddressMap::DramAddress& address);
  /// Data of a memory behind this one takes the bus ahead of the queues, and no bank. Call `run_until` next.
  void relay(const Packet& packet) { relayed_.push(packet); }

  /// Serves what can start before `end`. A read is appended to `fills`, timed for its arrival in L2, unless it
  /// is a `prefetch`, whose data goes elsewhere.
  void run_until(Time end, std::vector<Packet>& fills, Statistics& statistics);

  [[nodiscard]] Time next_event() const { return next_decision_; }
  [[nodiscard]] int queued_writes() const { return static_cast<int>(writes_.size()); }

  void serialize(auto& archive) {
    archive(banks_, reads_, writes_, writing_, served_in_batch_, bus_free_at_, next_activation_, next_refresh_,
            next_group_, next_decision_, *scheduler_, *row_policy_);
  }

 private:
  static constexpr std::uint64_t no_row = ~std::uint64_t{0};

  struct Request {
    Packet packet;
    std::uint64_t row = 0;
    int bank = 0;

    void serialize(auto& archive) { archive(packet, row, bank); }
  };
  struct Bank {
    std::uint64_t open_row = no_row;
    /// When the open row may be closed, or a closed bank opened.
    Time changeable_at{};
  };

  [[nodiscard]] const Fifo<Request>& queue() const { return writing_ ? writes_ : reads_; }
  [[nodiscard]] int size() const override;
  [[nodiscard]] DramRequest request(int position) const override;
  [[nodiscard]] bool is_row_hit(int position) const override;
  [[nodiscard]] Time ready_at(int position) const override;

  [[nodiscard]] Time row_ready_at(const Request& request) const;
  void refresh_until(Time now);
  void choose_direction(Time now);
  void use_bus(const Packet& packet, Time now, std::vector<Packet>& fills, Counts& counts);
  void serve(int position, Time now, std::vector<Packet>& fills, Counts& counts);

  const DramSettings& settings_;
  Time sector_time_;
  Time activate_gap_;
  std::vector<Bank> banks_;
  std::unique_ptr<DramScheduler> scheduler_;
  std::unique_ptr<RowPolicy> row_policy_;
  Fifo<Request> reads_;
  Fifo<Request> writes_;
  Fifo<Packet> relayed_;
  bool writing_ = false;
  std::int64_t served_in_batch_ = 0;
  Time bus_free_at_{};
  Time next_activation_{};
  Time next_refresh_;
  std::size_t next_group_ = 0;
  Time next_decision_ = end_of_time;
};

}  // namespace warpstack::gpu
