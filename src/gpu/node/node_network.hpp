#pragma once

#include <map>
#include <set>
#include <vector>

#include "gpu/common/packet.hpp"
#include "gpu/node/matching.hpp"

namespace warpstack::gpu {

/// Carries what the simulated GPUs tell each other, and so decides how far each may run ahead.
///
/// Each GPU has a time of its own, and one runs at a time. Every message takes the link's latency, so a GPU that may
/// get one can run that far beyond the earliest event of any other. One that can get none runs freely, which keeps its
/// state in the host's caches. Messages are ordered by time and sender, so results do not depend on who ran first.
class NodeNetwork {
 public:
  /// A load or a store on its way to the GPU that holds the line, or the reply.
  struct PeerPacket {
    Packet packet;
    bool is_reply = false;

    void serialize(auto& archive) { archive(packet, is_reply); }
  };

  struct Mailbox {
    /// When each rendezvous lets the GPU go on, and its id.
    std::set<std::pair<Time, std::uint64_t>> releases;
    /// By arrival, sender, and the sender's count of packets.
    std::map<std::tuple<Time, int, std::uint64_t>, PeerPacket> packets;
    /// Rendezvous at which the GPU waits, and which others have yet to reach.
    int waits = 0;
    std::uint64_t sent_packets = 0;

    void serialize(auto& archive) { archive(releases, packets, waits, sent_packets); }
  };

  NodeNetwork(int gpus, Time latency) : latency_(latency), mailboxes_(gpus), next_events_(gpus) {}

  [[nodiscard]] Time latency() const { return latency_; }
  Mailbox& mailbox_of(int gpu) { return mailboxes_[gpu]; }
  /// From now on, any GPU may get a packet at any time.
  void expect_packets() { has_packets_ = mailboxes_.size() > 1; }
  [[nodiscard]] bool has_packets() const { return has_packets_; }

  /// A GPU that `waits` is released one latency after the last has arrived.
  void arrive(int gpu, Rendezvous rendezvous, Time at, bool waits);
  /// It leaves the sender at `packet.at`.
  void send(int from, int to, PeerPacket sent);

  /// Picks the GPU that is furthest behind. There is none if no GPU has anything to do.
  std::optional<int> take_turn();
  /// The GPU whose turn it is must not simulate anything beyond this. It changes as that GPU sends and waits.
  [[nodiscard]] const Time& horizon() const { return horizon_; }
  void set_next_event(int gpu, Time at) { next_events_[gpu] = at; }

  void serialize(auto& archive) { archive(mailboxes_, gathering_); }

 private:
  struct Gathering {
    int arrived = 0;
    Time latest{};
    std::vector<int> waiting;

    void serialize(auto& archive) { archive(arrived, latest, waiting); }
  };

  void wake(int gpu, Time at);
  void update_horizon();

  Time latency_;
  bool has_packets_ = false;
  std::vector<Mailbox> mailboxes_;
  /// By `Rendezvous::id`.
  std::map<std::uint64_t, Gathering> gathering_;
  std::vector<Time> next_events_;
  int running_ = 0;
  Time next_of_others_ = end_of_time;
  Time horizon_ = Time::max();
};

}  // namespace warpstack::gpu
