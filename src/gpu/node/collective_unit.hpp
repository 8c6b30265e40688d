#pragma once

#include <map>
#include <optional>

#include "base/pool.hpp"
#include "gpu/node/flow_engine.hpp"
#include "gpu/node/node_network.hpp"

namespace warpstack::gpu {

/// The other GPUs no longer hold a command up.
struct Released {
  std::size_t command = 0;
  Time at{};
  /// Of a collective: how long it waited for other ranks to start.
  Time waited{};
};

/// Takes one GPU's commands through their rendezvous with other GPUs. A flow starts when all its ranks are ready, and
/// is over when all have moved their part, so the slowest sets the pace.
class CollectiveUnit {
 public:
  CollectiveUnit(const Settings& machine, NodeNetwork& network, int gpu, PeerLink& link)
      : network_(network), gpu_(gpu), buffer_bytes_(machine.collective.buffer * kib), flows_(machine, link) {}

  /// For a collective whose CTAs are resident. There is a rendezvous for each flow.
  void start(std::size_t command, std::span<const Flow> flows, std::span<const Rendezvous> starts, Time now);
  /// For a command that follows some of other GPUs, and for those when they end.
  void await(std::size_t command, std::span<const Rendezvous> edges, Time now);
  void signal(std::span<const Rendezvous> edges, Time now);

  /// Stops early when a command is released.
  std::optional<Released> run_until(Time end, bool is_alone, Statistics& statistics,
                                    const FlowEngine::Preload& preload);
  [[nodiscard]] Time next_event() const;
  FlowEngine& flows() { return flows_; }

  /// The commands that have yet to be released.
  [[nodiscard]] std::vector<std::size_t> held() const;
  [[nodiscard]] bool is_idle() const { return held_.empty(); }

  void serialize(auto& archive) { archive(held_, parts_, waiting_, flows_); }

 private:
  struct Held {
    Time since{};
    Time waited{};
    std::size_t open_parts = 0;
  };
  /// A flow of a command, or an edge, which has only an end.
  struct Part {
    std::size_t command = 0;
    Flow flow;
    Rendezvous start;
    bool has_started = false;
    /// A send that fits its receiver's buffer waits for nobody.
    bool is_eager = false;
  };

  void wait_at(Rendezvous rendezvous, PoolIndex part, Time now);
  std::optional<Released> close(PoolIndex part, Time at);

  NodeNetwork& network_;
  int gpu_;
  std::uint64_t buffer_bytes_;
  /// By command.
  std::map<std::size_t, Held> held_;
  Pool<Part> parts_;
  /// By `Rendezvous::id`.
  std::map<std::uint64_t, PoolIndex> waiting_;
  FlowEngine flows_;
};

}  // namespace warpstack::gpu
