#include "gpu/node/peer_memory.hpp"

#include <algorithm>

namespace warpstack::gpu {

PeerMemory::PeerMemory(std::span<const trace::Command> commands, std::span<const trace::Device> gpus, int gpu,
                       bool is_alone, const Settings& machine, NodeNetwork& network, PeerLink& link)
    : commands_(commands),
      gpus_(gpus),
      gpu_(gpu),
      is_alone_(is_alone),
      network_(network),
      link_(link),
      port_(machine),
      inbox_(Clock(machine.l2.clock)) {
  is_used_ = std::ranges::any_of(commands, [this](const trace::Command& command) {
    const auto* copy = std::get_if<trace::Copy>(&command.action);
    const auto* memory = std::get_if<trace::Allocation>(&command.action);
    return (copy != nullptr && copy->is_between_gpus()) || (memory != nullptr && owner_of(*memory));
  });
}

std::optional<int> PeerMemory::owner_of(const trace::Allocation& memory) const {
  if (memory.kind != trace::Allocation::Kind::peer) return std::nullopt;
  for (int other = 0; other < std::ssize(gpus_); ++other) {
    if (other != gpu_ && gpus_[other].uuid == memory.owner) return other;
  }
  return !gpus_.empty() && gpus_[gpu_].uuid == memory.owner ? std::nullopt : std::optional(gpu_);
}

int PeerMemory::place_of(std::uint32_t device) const {
  const auto found = std::ranges::find(gpus_, device, &trace::Device::number);
  return found == gpus_.end() ? gpu_ : static_cast<int>(found - gpus_.begin());
}

void PeerMemory::follow_until(std::size_t command) {
  for (; followed_ < command; ++followed_) {
    if (const auto* copy = std::get_if<trace::Copy>(&commands_[followed_].action)) {
      if (copy->source_peer) owners_.set(copy->source, copy->extent(copy->source_pitch), place_of(*copy->source_peer));
      if (copy->destination_peer)
        owners_.set(copy->destination, copy->extent(copy->destination_pitch), place_of(*copy->destination_peer));
    }
    const auto* memory = std::get_if<trace::Allocation>(&commands_[followed_].action);
    if (memory == nullptr || !memory->name.empty()) continue;
    const std::optional<int> owner = owner_of(*memory);
    owner ? owners_.set(memory->address, memory->bytes, *owner) : owners_.forget(memory->address, memory->bytes);
  }
}

Time PeerMemory::next_event() const {
  const auto& packets = network_.mailbox_of(gpu_).packets;
  return std::min(inbox_.next_event(), packets.empty() ? end_of_time : packets.begin()->second.packet.at);
}

void PeerMemory::run_until(Time end) {
  inbox_.take_before(end, due_);
  for (const Packet& packet : due_) {
    if (packet.route == Route::reply) {
      auto [request, asker] = served_[packet.token];
      served_.remove(packet.token);
      request.at = packet.at;
      send(request, true, asker, packet.kernel);
    } else {
      // The range may have been released since L2 looked.
      const auto* const range = owners_.at(address_of(packet.line));
      send(packet, false, range == nullptr || is_alone_ ? gpu_ : range->value, packet.kernel);
    }
  }
  auto& packets = network_.mailbox_of(gpu_).packets;
  for (; !packets.empty() && packets.begin()->second.packet.at < end; packets.erase(packets.begin()))
    take(packets.begin()->second, std::get<int>(packets.begin()->first), end);
}

Time PeerMemory::time_on_link(const Packet& packet, bool is_reply) const {
  const bool has_data = is_reply ? returns_data(packet.type) : modifies(packet.type);
  return has_data ? link_.time_of(std::uint64_t{sector_bytes} * count_of(packet.sectors)) : Time{};
}

void PeerMemory::send(Packet packet, bool is_reply, int to, KernelSlot slot) {
  packet.at = link_.send(packet.at, time_on_link(packet, is_reply), (*statistics_)[slot]);
  network_.send(gpu_, to, {packet, is_reply});
}

void PeerMemory::take(const NodeNetwork::PeerPacket& arrived, int sender, Time end) {
  const auto& [packet, is_reply] = arrived;
  const KernelSlot slot = slot_for(packet, is_reply ? gpu_ : sender);
  const Time at = link_.receive(packet.at, time_on_link(packet, is_reply), (*statistics_)[slot]);
  if (is_reply) return static_cast<void>(post(outbox, packet, std::max(at, end)).route = Route::reply);
  // Where the address is a peer's here too, the owner has the line somewhere else.
  const LineAddress line =
      holds(packet.line) ? line_of(stand_in_base + address_of(packet.line) % stand_in_bytes) : packet.line;
  Packet request = port_.to_l2(Engine::peer, {.at = at,
                                              .line = line,
                                              .token = served_.add({packet, sender}),
                                              .passes = packet.passes,
                                              .type = modifies(packet.type) ? packet.type : RequestType::coherent_read,
                                              .sectors = packet.sectors,
                                              .partial = packet.partial,
                                              .kernel = slot,
                                              .floating = packet.floating});
  post(outbox, request, std::max(request.at, end));
}

}  // namespace warpstack::gpu
