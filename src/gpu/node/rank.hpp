#pragma once

#include <optional>
#include <set>
#include <span>

#include "gpu/node/call_planner.hpp"
#include "gpu/node/collective_unit.hpp"
#include "gpu/node/peer_memory.hpp"

namespace warpstack::gpu {

/// What the simulated GPUs of a trace share.
struct Node {
  /// Throws `InputError` as `match_ranks` does. A profiler runs kernels alone, so in a `cold` run no GPU meets another.
  Node(const trace::Trace& trace, const Settings& machine, bool is_cold);

  bool cold;
  /// Empty if the trace names none.
  std::vector<trace::Device> gpus;
  Matching matching;
  NodeNetwork network;
  CallPlanner planner;
  /// Only if there are collectives.
  std::optional<trace::Trace> channel_kernel;
};

/// One GPU's dealings with the others. Commands are positions in that GPU's own trace.
class Rank {
 public:
  /// `positions` has the place of each command in the whole trace, or is empty if that is the same. All must outlive
  /// it.
  Rank(const trace::Trace& trace, std::span<const std::size_t> positions, Node& node, int gpu, const Settings& machine,
       HostLink& host);

  // What to connect the GPU to. Each is null if nothing would use it.
  CollectiveUnit* collectives() { return node_.matching.empty() ? nullptr : &collectives_; }
  PeerMemory* peers() { return peers_.is_used() || node_.network.has_packets() ? &peers_ : nullptr; }
  /// Connects a new GPU, whose time starts at 0.
  void attach() { link_.reset(); }

  /// If the command follows some of other GPUs, it is `Released` when those have ended, and must wait no more then.
  bool must_wait(std::size_t command, Time now);
  /// For a collective whose CTAs are resident. It is `Released` when its flows are over.
  void start(std::size_t command, std::span<const Flow> flows, Time now);
  void on_end(std::size_t command, Time now);

  [[nodiscard]] bool is_idle() const { return collectives_.is_idle(); }
  /// What it waits for, for the message about a deadlock. Empty if that is nothing.
  [[nodiscard]] std::string describe_wait() const;

  void serialize(auto& archive) { archive(link_, collectives_, peers_, has_waited_); }

 private:
  [[nodiscard]] const Ties* ties_of(std::size_t command) const;

  const trace::Trace& trace_;
  std::span<const std::size_t> positions_;
  Node& node_;
  int gpu_;
  PeerLink link_;
  CollectiveUnit collectives_;
  PeerMemory peers_;
  std::set<std::size_t> has_waited_;
};

}  // namespace warpstack::gpu
