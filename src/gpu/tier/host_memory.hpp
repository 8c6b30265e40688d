#pragma once

#include <map>
#include <span>

#include "engine/inbox.hpp"
#include "gpu/common/memory_tier.hpp"
#include "gpu/config/settings.hpp"
#include "gpu/tier/address_ranges.hpp"
#include "gpu/tier/host_link.hpp"
#include "trace/kernel.hpp"

namespace warpstack::gpu {

/// The memory of the host that kernels reach over PCIe. Pinned memory stays there, and L2 does not cache it. A block of
/// managed memory moves to the GPU when it is first used, and stays.
class HostMemory final : public MemoryTier {
 public:
  /// The commands must outlive it.
  HostMemory(std::span<const trace::Command> commands, const Settings& machine);

  /// Whether any kernel of the trace could reach it.
  [[nodiscard]] bool is_used() const { return is_used_; }
  /// Takes in the allocations and copies before this command, unless it has already.
  void follow_until(std::size_t command);
  /// Connects a new GPU, whose time starts at 0. A profiler's kernels find their managed memory there already.
  void attach(bool is_profiled);
  HostLink& link() { return link_; }

  [[nodiscard]] bool holds(LineAddress line) const override;
  [[nodiscard]] bool is_cached() const override { return false; }
  [[nodiscard]] Counter counter_of(const Packet& request) const override {
    return modifies(request.type) ? Counter::host_write_sectors : Counter::host_read_sectors;
  }
  void receive(const Packet& request) override { inbox_.push(request); }
  void run_until(Time end) override;
  [[nodiscard]] Time next_event() const override;

  void serialize(auto& archive) {
    archive(followed_, ranges_, migrations_, driver_free_at_, link_, recent_reads_, inbox_);
  }

 private:
  using Kind = trace::Allocation::Kind;

  struct RecentRead {
    LineAddress line{};
    Time arrives{};
    SectorMask sectors = 0;
  };

  /// The host answers reads of one sector one after another.
  Time in_turn(const Packet& read, Time arrives);
  void note_host_side(const trace::Copy& copy);
  /// Returns when the block of this address is in the GPU.
  Time migrate(Address address, Time now);

  std::span<const trace::Command> commands_;
  const HostSettings& settings_;
  Address block_bytes_;
  HostLink link_;
  bool is_used_ = false;
  bool migrates_ = true;
  std::size_t followed_ = 0;
  /// Each is `pinned` or `managed`.
  AddressRanges<Kind> ranges_;
  /// When each block that is on its way will have arrived, by its address.
  std::map<Address, Time> migrations_;
  Time driver_free_at_{};
  std::array<RecentRead, 64> recent_reads_{};
  Inbox<Packet> inbox_;
  std::vector<Packet> due_;
};

}  // namespace warpstack::gpu
