#include "tracer/session/allocation_log.hpp"

#include <algorithm>
#include <utility>

namespace warpstack::tracer {

using Kind = trace::Allocation::Kind;

void AllocationLog::add(const Entry& entry) {
  const auto& [kind, address, bytes, name, owner] = entry.allocation;
  if (kind == Kind::allocate || kind == Kind::pinned || kind == Kind::managed || kind == Kind::peer) {
    held_[address] = {bytes, entry.device, false, kind, owner};
    has_new_allocations_ = true;
    has_managed_in_host_ |= kind == Kind::managed;
  } else if (kind == Kind::tensor) {
    tensors_.push_back(entry);
  } else {
    name.empty() ? release_memory(address, bytes) : release_tensor(entry);
  }
}

void AllocationLog::release_tensor(const Entry& entry) {
  std::erase_if(tensors_,
                [&](const Entry& unreported) { return unreported.allocation.address == entry.allocation.address; });
  releases_.push_back(entry);
}

void AllocationLog::release_memory(Address first, std::uint64_t bytes) {
  const auto whole = held_.find(first);
  const Address end = first + (bytes == 0 && whole != held_.end() ? whole->second.bytes : bytes);
  auto next = held_.upper_bound(first);
  if (next != held_.begin()) --next;
  while (next != held_.end() && next->first < end) {
    const auto [start, held] = *next;
    const Address stop = start + held.bytes;
    if (stop <= first) {
      ++next;
      continue;
    }
    next = held_.erase(next);
    if (start < first) held_[start] = {first - start, held.device, held.is_reported, held.kind, held.owner};
    if (stop > end) held_[end] = {stop - end, held.device, held.is_reported, held.kind, held.owner};
    const Address from = std::max(start, first);
    if (held.is_reported) releases_.push_back({{Kind::release, from, std::min(stop, end) - from}, held.device});
  }
}

void AllocationLog::note_unrecorded_launch() {
  if (!std::exchange(has_managed_in_host_, false)) return;
  for (auto& [address, held] : held_) {
    if (held.kind == Kind::managed) held.kind = Kind::allocate;
  }
}

void AllocationLog::rewind() {
  releases_.clear();
  tensors_.clear();
  for (auto& [address, held] : held_) held.is_reported = false;
  has_new_allocations_ = true;
}

std::vector<AllocationLog::Entry> AllocationLog::take_pending() {
  std::vector<Entry> pending = std::exchange(releases_, {});
  if (std::exchange(has_new_allocations_, false)) {
    for (auto& [address, held] : held_) {
      if (std::exchange(held.is_reported, true)) continue;
      if (held.kind == Kind::managed) pending.push_back({{Kind::allocate, address, held.bytes}, held.device});
      pending.push_back({{held.kind, address, held.bytes, "", held.owner}, held.device});
    }
  }
  for (Entry& tensor : std::exchange(tensors_, {})) pending.push_back(std::move(tensor));
  return pending;
}

}  // namespace warpstack::tracer
