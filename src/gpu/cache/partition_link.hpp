#pragma once

#include <array>
#include <vector>

#include "base/bits.hpp"
#include "gpu/common/link.hpp"
#include "gpu/config/memory_settings.hpp"

namespace warpstack::gpu {

/// The link from one slice of L2 to its peers in the other partitions.
class PartitionLink {
 public:
  PartitionLink(const L2Settings& l2, int slice, std::vector<Packet>& outbox)
      : partition_(static_cast<std::uint8_t>(slice % l2.partitions)),
        first_peer_(slice - partition_),
        settings_(l2),
        link_(Unit::fabric, time_per_sector(Clock(l2.clock), l2.fabric_width), Time{}),
        outbox_(outbox) {}

  [[nodiscard]] Time latency() const { return clock_.time_of(settings_.fabric_latency); }

  /// `sectors` of data travel with the packet.
  void send(const Packet& packet, Route route, int partition, Time ready, int sectors, Counts& counts) {
    const Time leaves = sectors > 0 ? link_.reserve(ready, sectors, counts) : ready;
    counts[Counter::l2_fabric_sectors] += sectors;
    Packet& sent = post(outbox_, packet, leaves + latency());
    sent.route = route;
    sent.partition = partition_;
    sent.slice = static_cast<std::uint16_t>(first_peer_ + partition);
  }

  /// A write joins an earlier one to its sectors that still waits for the link. New sectors go into the slice's own
  /// copy too, through its `write_port`.
  void forward_write(const Packet& write, int partition, Link& write_port, Counts& counts) {
    WaitingWrite& earlier = waiting_writes_[hash_of(number_of(write.line)) % waiting_writes_.size()];
    if (earlier.line != write.line || earlier.leaves <= write.at) earlier = {.line = write.line};
    const int sectors = count_of(without(write.sectors, earlier.sectors));
    if (sectors > 0) {
      const int payload = sectors + (write.partial != 0 ? 1 : 0);
      const Time copied = write_port.reserve(write.at, payload, counts);
      earlier.leaves = std::max(copied, link_.reserve(write.at, payload, counts));
    }
    earlier.sectors |= write.sectors;
    counts[Counter::l2_fabric_sectors] += sectors;
    send(write, Route::forwarded, partition, earlier.leaves, 0, counts);
  }

  void serialize(auto& archive) { archive(link_, waiting_writes_); }

 private:
  struct WaitingWrite {
    LineAddress line{};
    Time leaves{};
    SectorMask sectors = 0;
  };

  std::uint8_t partition_;
  int first_peer_;
  const L2Settings& settings_;
  Clock clock_{settings_.clock};
  Link link_;
  std::vector<Packet>& outbox_;
  std::array<WaitingWrite, 16> waiting_writes_{};
};

}  // namespace warpstack::gpu
