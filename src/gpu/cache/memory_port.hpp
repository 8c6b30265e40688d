#pragma once

#include <span>
#include <vector>

#include "engine/inbox.hpp"
#include "gpu/common/events.hpp"
#include "gpu/common/memory_tier.hpp"
#include "gpu/config/address_decoder.hpp"
#include "gpu/dram/memory_controller.hpp"

namespace warpstack::gpu {

/// What lies behind one slice of L2: its own DRAM channel, and the way to the other memory tiers.
class MemoryPort {
 public:
  /// Requests for the tiers go to `outbox`.
  MemoryPort(const Settings& settings, int slice, const AddressDecoder& decoder, std::span<MemoryTier* const> tiers,
             std::vector<Packet>& outbox);

  /// A miss or a write-back goes to wherever its line lives.
  void send(const Packet& packet, const AddressDecoder::Home& home, Counts& counts);
  /// Returns whether the request is for a tier that L2 does not cache, and has gone there.
  bool bypasses_l2(const Packet& packet, Counts& counts) { return !tiers_.empty() && send_if_uncached(packet, counts); }
  /// What a tier sends on `Route::tier`, `Route::staged` or `Route::relayed`.
  void receive(const Packet& packet, const AddressDecoder::Home& home);
  void run_until(Time end, Inbox<Packet>& fills, Statistics& statistics);
  [[nodiscard]] Time next_event() const;

  /// More writes wait than `dram.write_queue`.
  [[nodiscard]] bool is_backed_up() const;
  [[nodiscard]] bool is_backed_up_by_tiers() const { return 2 * tier_writes_ > write_queue_; }

  /// If set, gets each request that enters a DRAM queue.
  std::vector<LoggedRequest>* dram_log = nullptr;

  void serialize(auto& archive) { archive(controllers_, tier_writes_); }

 private:
  [[nodiscard]] std::optional<std::size_t> tier_of(LineAddress line, bool is_cached) const;
  bool send_if_uncached(const Packet& packet, Counts& counts);
  void to_tier(const Packet& packet, std::size_t tier, Counts& counts);
  void to_dram(const Packet& packet, const AddressDecoder::Home& home);

  int slice_;
  int write_queue_;
  const AddressDecoder& decoder_;
  std::span<MemoryTier* const> tiers_;
  std::vector<Packet>& outbox_;
  std::vector<MemoryController> controllers_;
  std::vector<Packet> fills_;
  int tier_writes_ = 0;
};

}  // namespace warpstack::gpu
