#pragma once

#include <span>

#include "base/pool.hpp"
#include "engine/inbox.hpp"
#include "gpu/common/memory_tier.hpp"
#include "gpu/common/statistics.hpp"
#include "gpu/node/node_network.hpp"
#include "gpu/node/peer_link.hpp"
#include "gpu/tier/address_ranges.hpp"
#include "gpu/tier/engine_port.hpp"

namespace warpstack::gpu {

/// The memory of other GPUs, which L2 does not cache, and this GPU's answers to theirs. A request crosses the link, is
/// served by the owner's L2, and its reply comes back.
///
/// A GPU stands in for an owner that is not simulated. It then serves what it asks for, as its peers would ask of it.
class PeerMemory final : public MemoryTier {
 public:
  /// `gpus` are those that are simulated, and `gpu` is this one's place among them. One that `is_alone` stands in for
  /// all the others. All must outlive it.
  PeerMemory(std::span<const trace::Command> commands, std::span<const trace::Device> gpus, int gpu, bool is_alone,
             const Settings& machine, NodeNetwork& network, PeerLink& link);

  /// Whether any command of the trace could reach it.
  [[nodiscard]] bool is_used() const { return is_used_; }
  /// Takes in the allocations and copies before this command, unless it has already.
  void follow_until(std::size_t command);
  /// Connects a new GPU.
  void attach(Statistics& statistics) { statistics_ = &statistics; }
  /// From this GPU's L2.
  void receive_reply(const Packet& reply) { inbox_.push(port_.from_l2(reply)); }

  [[nodiscard]] bool holds(LineAddress line) const override { return owners_.at(address_of(line)) != nullptr; }
  [[nodiscard]] bool is_cached() const override { return false; }
  [[nodiscard]] Counter counter_of(const Packet& request) const override {
    return modifies(request.type) ? Counter::peer_write_sectors : Counter::peer_read_sectors;
  }
  void receive(const Packet& request) override { inbox_.push(request); }
  void run_until(Time end) override;
  [[nodiscard]] Time next_event() const override;

  void serialize(auto& archive) { archive(followed_, owners_, served_, inbox_); }

 private:
  struct Served {
    Packet request;
    int asker = 0;

    void serialize(auto& archive) { archive(request, asker); }
  };

  /// None if the memory is this GPU's own, as when processes share a card.
  [[nodiscard]] std::optional<int> owner_of(const trace::Allocation& memory) const;
  [[nodiscard]] int place_of(std::uint32_t device) const;
  [[nodiscard]] Time time_on_link(const Packet& packet, bool is_reply) const;
  /// What a GPU does for another is no kernel's of its own.
  [[nodiscard]] KernelSlot slot_for(const Packet& request, int asker) const {
    return asker == gpu_ ? request.kernel : copy_slot;
  }
  void send(Packet packet, bool is_reply, int to, KernelSlot slot);
  void take(const NodeNetwork::PeerPacket& arrived, int sender, Time end);

  std::span<const trace::Command> commands_;
  std::span<const trace::Device> gpus_;
  int gpu_;
  bool is_alone_;
  NodeNetwork& network_;
  PeerLink& link_;
  EnginePort port_;
  Statistics* statistics_ = nullptr;
  bool is_used_ = false;
  std::size_t followed_ = 0;
  AddressRanges<int> owners_;
  Pool<Served> served_;
  /// From L2: requests for other GPUs, and replies to theirs.
  Inbox<Packet> inbox_;
  std::vector<Packet> due_;
};

}  // namespace warpstack::gpu
