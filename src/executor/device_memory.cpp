#include "executor/device_memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <new>

namespace warpstack::executor {
namespace {

constexpr std::uint64_t largest_allocation = std::uint64_t{1} << 43;

/// Aligns as the driver does, and leaves a gap, so that an access past one allocation does not land in the next.
Address take_addresses(Address& next, std::uint64_t bytes) {
  if (bytes > largest_allocation) throw std::bad_alloc();
  const Address unit = bytes < mib ? 4 * kib : 2 * mib;
  const Address first = round_up(next, unit) + unit;
  next = first + bytes;
  return first;
}

}  // namespace

DeviceMemory::~DeviceMemory() {
  while (!by_end_.empty()) release(by_end_.begin()->second.address);
}

const DeviceMemory::Allocation& DeviceMemory::allocate(std::uint64_t bytes, Kind kind) {
  const bool on_host = kind != Kind::device;
  const Address wanted = take_addresses(on_host ? next_host_ : next_device_, bytes);
  // The hint keeps the addresses in a trace the same from run to run.
  void* const data = ::mmap(on_host ? reinterpret_cast<void*>(wanted) : nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  return add({on_host ? reinterpret_cast<Address>(data) : wanted, bytes, static_cast<std::byte*>(data), kind, true});
}

const DeviceMemory::Allocation& DeviceMemory::adopt(std::byte* data, std::uint64_t bytes) {
  return add({take_addresses(next_device_, bytes), bytes, data});
}

const DeviceMemory::Allocation& DeviceMemory::pin(std::byte* data, std::uint64_t bytes) {
  return add({reinterpret_cast<Address>(data), bytes, data, Kind::pinned});
}

const DeviceMemory::Allocation& DeviceMemory::add(const Allocation& allocation) {
  count(allocation, 1);
  return by_end_[allocation.address + allocation.bytes] = allocation;
}

void DeviceMemory::release(Address address) {
  const Allocation allocation = by_end_.extract(by_end_.upper_bound(address)).mapped();
  count(allocation, -1);
  if (allocation.owns_data) ::munmap(allocation.data, allocation.bytes);
}

void DeviceMemory::count(const Allocation& allocation, int times) {
  if (allocation.data == nullptr) shapes_ += times;
  if (allocation.kind != Kind::device) host_allocations_ += times;
  if (allocation.kind == Kind::device) device_bytes_ += allocation.bytes * static_cast<std::uint64_t>(times);
}

bool DeviceMemory::overlaps(Address first, std::uint64_t bytes) const {
  const auto next = by_end_.upper_bound(first);
  return next != by_end_.end() && next->second.address < first + bytes;
}

std::string DeviceMemory::describe(Address address) const {
  constexpr Address near = 64 * mib;
  const auto next = by_end_.upper_bound(address);
  const Allocation* nearest = next == by_end_.end() ? nullptr : &next->second;
  Address distance = nearest == nullptr ? near : nearest->address - std::min(address, nearest->address);
  if (next != by_end_.begin() && address - std::prev(next)->first <= distance) {
    nearest = &std::prev(next)->second;
    distance = address - std::prev(next)->first;
  }
  if (nearest == nullptr || distance >= near) return "far from every allocation";
  return fmt::format("at offset {} of an allocation of {} bytes", static_cast<std::int64_t>(address - nearest->address),
                     nearest->bytes);
}

}  // namespace warpstack::executor
