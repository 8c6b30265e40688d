#include "gpu/cache/memory_port.hpp"

#include <algorithm>

namespace warpstack::gpu {

MemoryPort::MemoryPort(const Settings& settings, int slice, const AddressDecoder& decoder,
                       std::span<MemoryTier* const> tiers, std::vector<Packet>& outbox)
    : slice_(slice),
      write_queue_(divide_up(settings.dram.write_queue * settings.dram.channels, settings.l2.slices)),
      decoder_(decoder),
      tiers_(tiers),
      outbox_(outbox) {
  const int slices = settings.l2.slices;
  const int pseudo_channels = settings.controllers_per_slice();
  controllers_.reserve(pseudo_channels);
  for (int n = 0; n < pseudo_channels; ++n)
    controllers_.emplace_back(settings.dram, static_cast<double>(n * slices + slice) / (slices * pseudo_channels),
                              settings.pseudo_channels_per_controller());
}

std::optional<std::size_t> MemoryPort::tier_of(LineAddress line, bool is_cached) const {
  const auto holds = [&](const MemoryTier* tier) { return tier->is_cached() == is_cached && tier->holds(line); };
  const auto tier = std::ranges::find_if(tiers_, holds);
  return tier == tiers_.end() ? std::nullopt : std::optional(tier - tiers_.begin());
}

void MemoryPort::send(const Packet& packet, const AddressDecoder::Home& home, Counts& counts) {
  const std::optional<std::size_t> tier = tier_of(packet.line, true);
  if (!tier) return to_dram(packet, home);
  tier_writes_ += packet.type == RequestType::write ? 1 : 0;
  to_tier(packet, *tier, counts);
}

bool MemoryPort::send_if_uncached(const Packet& packet, Counts& counts) {
  const std::optional<std::size_t> tier = tier_of(packet.line, false);
  if (tier) to_tier(packet, *tier, counts);
  return tier.has_value();
}

void MemoryPort::to_tier(const Packet& packet, std::size_t tier, Counts& counts) {
  counts[tiers_[tier]->counter_of(packet)] += count_of(packet.sectors);
  Packet& sent = outbox_.emplace_back(packet);
  sent.route = Route::tier;
  sent.tier = static_cast<std::uint8_t>(tier);
  sent.slice = static_cast<std::uint16_t>(slice_);
}

void MemoryPort::receive(const Packet& packet, const AddressDecoder::Home& home) {
  if (packet.route == Route::tier) return static_cast<void>(--tier_writes_);
  Packet staged = packet;
  staged.route = Route::fill;
  if (packet.route == Route::staged) return to_dram(staged, home);
  controllers_[decoder_.dram_address_of(home).pseudo_channel].relay(staged);
}

void MemoryPort::to_dram(const Packet& packet, const AddressDecoder::Home& home) {
  if (dram_log != nullptr)
    dram_log->emplace_back(LoggedRequest{packet}).packet.slice = static_cast<std::uint16_t>(slice_);
  const AddressMap::DramAddress address = decoder_.dram_address_of(home);
  controllers_[address.pseudo_channel].enqueue(packet, address);
}

void MemoryPort::run_until(Time end, Inbox<Packet>& fills, Statistics& statistics) {
  for (MemoryController& controller : controllers_) controller.run_until(end, fills_, statistics);
  for (const Packet& fill : fills_) fills.push(fill);
  fills_.clear();
}

Time MemoryPort::next_event() const {
  Time next = end_of_time;
  for (const MemoryController& controller : controllers_) next = std::min(next, controller.next_event());
  return next;
}

bool MemoryPort::is_backed_up() const {
  int writes = tier_writes_;
  for (const MemoryController& controller : controllers_) writes += controller.queued_writes();
  return writes > write_queue_;
}

}  // namespace warpstack::gpu
