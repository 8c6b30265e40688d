#include "gpu/node/node_network.hpp"

#include <algorithm>

namespace warpstack::gpu {

void NodeNetwork::arrive(int gpu, Rendezvous rendezvous, Time at, bool waits) {
  Gathering& gathering = gathering_[rendezvous.id];
  gathering.latest = std::max(gathering.latest, at);
  if (waits) {
    gathering.waiting.push_back(gpu);
    ++mailboxes_[gpu].waits;
  }
  if (++gathering.arrived == rendezvous.parties) {
    for (const int released : gathering.waiting) {
      mailboxes_[released].releases.emplace(gathering.latest + latency_, rendezvous.id);
      --mailboxes_[released].waits;
      wake(released, gathering.latest + latency_);
    }
    gathering_.erase(rendezvous.id);
  }
  update_horizon();
}

void NodeNetwork::send(int from, int to, PeerPacket sent) {
  sent.packet.at += latency_;
  mailboxes_[to].packets.emplace(std::tuple(sent.packet.at, from, mailboxes_[from].sent_packets++), sent);
  wake(to, sent.packet.at);
  update_horizon();
}

void NodeNetwork::wake(int gpu, Time at) {
  if (gpu == running_) return;
  next_events_[gpu] = std::min(next_events_[gpu], at);
  next_of_others_ = std::min(next_of_others_, at);
}

std::optional<int> NodeNetwork::take_turn() {
  const auto earliest = std::ranges::min_element(next_events_);
  if (*earliest >= end_of_time) return std::nullopt;
  running_ = static_cast<int>(earliest - next_events_.begin());
  *earliest = end_of_time;
  next_of_others_ = std::ranges::min(next_events_);
  update_horizon();
  return running_;
}

void NodeNetwork::update_horizon() {
  const bool may_hear = has_packets_ || mailboxes_[running_].waits > 0;
  horizon_ = may_hear ? std::min(next_of_others_ + latency_, end_of_time) : Time::max();
}

}  // namespace warpstack::gpu
