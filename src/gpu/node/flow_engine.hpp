#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "engine/inbox.hpp"
#include "gpu/common/statistics.hpp"
#include "gpu/node/peer_link.hpp"
#include "gpu/tier/engine_port.hpp"
#include "trace/kernel.hpp"

namespace warpstack::gpu {

/// One GPU's part in a collective or a message: all that it moves, at the pace of its plan.
struct Flow {
  /// So many bytes of reads or writes, which go round in a buffer.
  struct Access {
    Address buffer = 0;
    std::uint64_t buffer_bytes = 0;
    std::uint64_t bytes = 0;
    RequestType type = RequestType::write;
  };

  KernelSlot slot = 0;
  int channels = 1;
  /// Its buffers are in flash, which counts every access.
  bool uses_tier = false;
  /// It is the sender's end of a message.
  bool is_send = false;
  Time transfer{};
  Time latency{};
  /// How long it keeps each port busy.
  Time sending{};
  Time receiving{};
  Time sending_to_network{};
  Time receiving_from_network{};
  std::int64_t link_sectors = 0;
  std::int64_t network_sectors = 0;
  Access source;
  Access staged;
  Access destination;
};

/// Runs flows step by step. Each step takes its share of the ports, and reads and writes its share of lines through L2.
/// So flows slow each other on the link, and flows and kernels slow each other in L2 and DRAM.
///
/// While nothing else uses memory there is nothing to compete with, and the lines are only counted.
class FlowEngine {
 public:
  struct End {
    PoolIndex id = 0;
    Time at{};
  };
  /// Leaves what a copy writes in L2.
  using Preload = std::function<void(const trace::Copy& copy)>;

  FlowEngine(const Settings& settings, PeerLink& link);

  void start(PoolIndex id, const Flow& flow, Time at);
  void receive(const Packet& reply) { inbox_.push(port_.from_l2(reply)); }
  /// Stops early when a flow ends.
  std::optional<End> run_until(Time end, bool is_alone, Statistics& statistics, const Preload& preload);
  [[nodiscard]] Time next_event() const;

  /// For slices. Whoever delivers these clears it.
  std::vector<Packet> outbox;

  void serialize(auto& archive) { archive(running_, agenda_, inbox_); }

 private:
  struct Running {
    Flow flow;
    std::int64_t steps = 1;
    std::int64_t done = 0;
    std::int64_t in_flight = 0;
    /// When it can take its next step.
    Time ready_at{};
    Time answered_at{};
    /// Its latest step only counted its lines.
    bool has_skipped = false;

    /// How much of `whole` belongs to the first so many steps.
    [[nodiscard]] std::int64_t part_of(std::int64_t whole, std::int64_t first_steps) const;
    /// The same for the next `count` steps.
    [[nodiscard]] std::int64_t share_of(std::int64_t whole, std::int64_t count) const {
      return part_of(whole, done + count) - part_of(whole, done);
    }
  };

  [[nodiscard]] Time next_event(const Running& running) const;
  void schedule(PoolIndex id, const Running& running);
  void take_reply(const Packet& reply);
  void take_step(PoolIndex id, Running& running, bool is_alone, Counts& counts);
  void send_lines(PoolIndex id, Running& running);
  void count_lines(const Running& running, std::int64_t steps, Counts& counts) const;
  void use_ports(Running& running, std::int64_t steps, Counts& counts);

  const Settings& settings_;
  PeerLink& link_;
  EnginePort port_;
  std::map<PoolIndex, Running> running_;
  /// The next event of each flow that is not waiting for replies.
  std::set<std::pair<Time, PoolIndex>> agenda_;
  Inbox<Packet> inbox_;
  std::vector<Packet> due_;
};

}  // namespace warpstack::gpu
