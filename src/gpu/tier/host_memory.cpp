#include "gpu/tier/host_memory.hpp"

#include <algorithm>

#include "trace/host_side.hpp"

namespace warpstack::gpu {

HostMemory::HostMemory(std::span<const trace::Command> commands, const Settings& machine)
    : commands_(commands),
      settings_(machine.host),
      block_bytes_(settings_.migration_size * kib),
      link_(settings_),
      inbox_(Clock(machine.l2.clock)) {
  for (const trace::Command& command : commands) {
    if (const auto* copy = std::get_if<trace::Copy>(&command.action)) note_host_side(*copy);
    const auto* memory = std::get_if<trace::Allocation>(&command.action);
    is_used_ |= memory != nullptr && (memory->kind == Kind::pinned || memory->kind == Kind::managed);
  }
  if (is_used_) ranges_ = {};
  is_used_ |= !ranges_.empty();
}

/// For traces that name no pinned memory: what a kernel finds beside the host's end of a copy is pinned.
void HostMemory::note_host_side(const trace::Copy& copy) {
  const std::optional<Address> page = trace::host_page_of(copy);
  if (page) ranges_.set(*page, trace::large_page_bytes, Kind::pinned);
}

void HostMemory::attach(bool is_profiled) {
  link_ = HostLink(settings_);
  recent_reads_ = {};
  migrates_ = !is_profiled;
}

void HostMemory::follow_until(std::size_t command) {
  for (; followed_ < command; ++followed_) {
    if (const auto* copy = std::get_if<trace::Copy>(&commands_[followed_].action)) {
      // A prefetch of managed memory is a copy onto itself.
      const auto* const range = ranges_.at(copy->destination);
      if (range != nullptr && range->value == Kind::managed && copy->kind != trace::Copy::Kind::device_to_host)
        ranges_.forget(copy->destination, copy->extent(copy->destination_pitch));
    }
    const auto* memory = std::get_if<trace::Allocation>(&commands_[followed_].action);
    if (memory == nullptr || !memory->name.empty()) continue;
    ranges_.forget(memory->address, memory->bytes);
    if (memory->kind == Kind::pinned || (memory->kind == Kind::managed && migrates_))
      ranges_.set(memory->address, memory->bytes, memory->kind);
  }
}

bool HostMemory::holds(LineAddress line) const { return ranges_.at(address_of(line)) != nullptr; }

Time HostMemory::next_event() const {
  Time next = inbox_.next_event();
  for (const auto& [block, arrives] : migrations_) next = std::min(next, arrives);
  return next;
}

void HostMemory::run_until(Time end) {
  inbox_.take_before(end, due_);
  for (const Packet& packet : due_) {
    const auto* const range = ranges_.at(address_of(packet.line));
    if (range == nullptr || range->value == Kind::managed) {
      // After a page fault, the access is made again.
      const Time arrived = range == nullptr ? end : migrate(address_of(packet.line), packet.at);
      post(outbox, packet, std::max(arrived, end)).route = Route::request;
      continue;
    }
    const std::uint64_t bytes = std::uint64_t{sector_bytes} * count_of(packet.sectors);
    Time done = modifies(packet.type) ? link_.write(packet.at, bytes) : packet.at;
    if (returns_data(packet.type)) done = in_turn(packet, link_.read(done, bytes));
    post(outbox, packet, std::max(done, end)).route = Route::reply;
  }
  std::erase_if(migrations_, [&](const auto& migration) {
    const auto& [block, arrives] = migration;
    if (arrives < end) ranges_.forget(block, block_bytes_);
    return arrives < end;
  });
}

Time HostMemory::in_turn(const Packet& read, Time arrives) {
  RecentRead& latest = recent_reads_[hash_of(number_of(read.line)) % recent_reads_.size()];
  if (latest.line == read.line && (latest.sectors & read.sectors) != 0)
    arrives = std::max(arrives, latest.arrives + settings_.same_sector_interval);
  latest = {read.line, arrives, read.sectors};
  return arrives;
}

Time HostMemory::migrate(Address address, Time now) {
  const Address block = address - address % block_bytes_;
  const auto [migration, is_new] = migrations_.try_emplace(block);
  if (!is_new) return migration->second;
  const auto& range = *ranges_.at(address);
  const std::uint64_t bytes = std::min(range.end, block + block_bytes_) - std::max(range.first, block);
  driver_free_at_ = link_.read(std::max(driver_free_at_, now) + settings_.fault_latency, bytes);
  return migration->second = driver_free_at_;
}

}  // namespace warpstack::gpu
