#pragma once

#include <functional>
#include <optional>

#include "base/fifo.hpp"
#include "base/pool.hpp"
#include "engine/inbox.hpp"
#include "gpu/common/statistics.hpp"
#include "gpu/copy/transfer.hpp"
#include "gpu/tier/engine_port.hpp"
#include "gpu/tier/host_link.hpp"

namespace warpstack::gpu {

struct CopyEnd {
  std::size_t command = 0;
  Time queued_at{};
  Time at{};
};

/// Three engines, for copies from the host, for copies to it, and for copies and fills within the GPU. Each works on
/// one at a time, and reads and writes through L2 line by line, so it competes with kernels there and in DRAM.
///
/// While no kernel runs there is nothing to compete with. A copy across the link then only takes the link's time, and
/// the middle of a long one within the GPU goes at the rate that its start had.
class CopyEngines {
 public:
  /// `preload(copy, first, end)` leaves that part of a copy's bytes in L2.
  using Preload = std::function<void(const trace::Copy& copy, std::uint64_t first, std::uint64_t end)>;

  CopyEngines(const Settings& settings, HostLink& link, Preload preload);

  /// `launch_delay` is that of a kernel in its place, since the driver launches work within the GPU in the same way.
  void start(Transfer transfer, Time launch_delay);
  void receive(const Packet& reply) { inbox_.push(port_.from_l2(reply)); }
  /// Stops early when a copy ends, because that may let other commands start.
  std::optional<CopyEnd> run_until(Time end, bool kernels_run, Counts& counts);
  [[nodiscard]] Time next_event() const;

  [[nodiscard]] bool is_idle() const {
    return std::ranges::all_of(engines_, [](const Fifo<Transfer>& queue) { return queue.empty(); });
  }

  /// For slices. Whoever delivers these clears it.
  std::vector<Packet> outbox;

  void serialize(auto& archive) { archive(engines_, writes_, inbox_); }

 private:
  void take_reply(const Packet& reply);
  [[nodiscard]] Time next_event(const Transfer& transfer) const;
  void skip_link_copy(Transfer& transfer, Counts& counts);
  void skip_middle(Transfer& transfer, Counts& counts) const;
  void send_piece(Transfer& transfer, int engine);
  void send(RequestType type, Address first, std::uint64_t bytes, Time at, int engine, PoolIndex token);

  const Settings& settings_;
  HostLink& link_;
  Preload preload_;
  EnginePort port_;
  Clock clock_;
  std::uint64_t l2_bytes_;
  /// Lines in flight: as many as the SMs could have, or across the link enough to keep it busy.
  int credits_;
  int link_credits_;
  /// Each works on the first of its queue.
  std::array<Fifo<Transfer>, 3> engines_;
  /// What each read in flight is for.
  Pool<Transfer::Piece> writes_;
  Inbox<Packet> inbox_;
  std::vector<Packet> due_;
};

}  // namespace warpstack::gpu
