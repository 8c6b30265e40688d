#include "executor/memory_access.hpp"

#include "base/bits.hpp"

namespace warpstack::executor {
namespace {

using isa::MemorySpace;

/// Memory that is contiguous both for the GPU and for the host.
struct Region {
  Address first = 0;
  std::uint64_t bytes = 0;
  std::byte* data = nullptr;
  /// Local memory: from that of one lane to the next one's.
  std::uint32_t lane_pitch = 0;
  bool is_global = false;
  bool is_read_only = false;
};

MemorySpace space_of(MemorySpace space, Address address) {
  if (space != MemorySpace::generic) return space;
  if (address - DeviceMemory::shared_window < DeviceMemory::window_bytes) return MemorySpace::shared;
  return address - DeviceMemory::local_window < DeviceMemory::window_bytes ? MemorySpace::local : MemorySpace::global;
}

/// It is empty if there is no memory at the address.
HWY_INLINE Region region_at(Warp& warp, MemorySpace space, Address address, bool own_cta) {
  const RunningLaunch& launch = warp.launch();
  constexpr Address rank_unit = Address{1} << 24;
  switch (space_of(space, address)) {
    case MemorySpace::shared: {
      const Cta* const cta =
          own_cta ? &warp.cta() : warp.cluster().cta_of_rank(static_cast<std::uint32_t>(address) / rank_unit);
      return cta == nullptr ? Region{}
                            : Region{address / rank_unit * rank_unit, launch.shared_bytes, cta->shared_memory()};
    }
    case MemorySpace::local:
      return {address / DeviceMemory::window_bytes * DeviceMemory::window_bytes + LaunchConstants::stack_top -
                  launch.local_bytes,
              launch.local_bytes, warp.local_memory(), launch.local_bytes};
    default:
      const DeviceMemory::Allocation* const found = warp.cluster().find_allocation(address);
      return found == nullptr ? Region{}
                              : Region{found->address, found->bytes, found->data, 0, true, found->is_read_only};
  }
}

[[noreturn]] void out_of_bounds(Warp& warp, MemorySpace space, Address address, std::uint64_t bytes, int lane) {
  const RunningLaunch& launch = warp.launch();
  const auto low = static_cast<std::uint32_t>(address);
  const auto reserved = static_cast<std::int32_t>(launch.program.generation->first_shared_address);
  const std::string where = [&] {
    if (space_of(space, address) == MemorySpace::global)
      return fmt::format("{:#x}, {}", address, launch.memory.describe(address));
    if (space_of(space, address) == MemorySpace::local) {
      return fmt::format("{:#x} in local memory, outside the thread's stack of {} bytes", low, launch.local_bytes);
    }
    if (warp.cluster().cta_of_rank(low >> 24) == nullptr)
      return fmt::format("{:#x} in shared memory, which no CTA of its cluster has", low);
    return fmt::format("offset {} of {} bytes of shared memory", static_cast<std::int32_t>(low & 0xffffff) - reserved,
                       launch.shape.shared_bytes());
  }();
  throw LaneFault(FaultKind::address, lane, "accesses {} bytes out of bounds, at {}", bytes, where);
}

[[noreturn]] void refuse_write(int lane) {
  throw LaneFault(FaultKind::address, lane, "writes to an array that is read-only");
}

bool fits_in(const Region& region, Address address, std::uint64_t bytes) {
  return address - region.first <= region.bytes && bytes <= region.bytes - (address - region.first);
}

}  // namespace

bool Range::prepare_write(Warp& warp, bool known, int lane) const {
  if (is_read_only) refuse_write(lane);
  if (data == nullptr || !warp.launch().has_shapes) return data != nullptr;
  if (!is_global) warp.cluster().known_bytes().mark(data, bytes, known);
  if (is_global && !known) {
    throw LaneFault(FaultKind::missing_data, lane,
                    "stores a value that is missing into a tensor that has values; give that tensor by its shape too");
  }
  return known;
}

Range find_range(Warp& warp, MemorySpace space, Address address, std::uint64_t bytes, int lane) {
  const Region region = region_at(warp, space, address, false);
  if (!fits_in(region, address, bytes)) out_of_bounds(warp, space, address, bytes, lane);
  return Range{region.data, 0, region.is_global, region.is_read_only}.part(
      address - region.first + Address{region.lane_pitch} * lane, bytes);
}

void check_alignment(Address address, std::uint64_t alignment, int lane) {
  if (address % alignment == 0) return;
  throw LaneFault(FaultKind::alignment, lane, "uses the address {:#x}, which is not a multiple of {}", address,
                  alignment);
}

LaneMask AccessPart::missing_lanes(Warp& warp, int bytes) const {
  if (origin == nullptr) return lanes;
  if (is_global || !warp.launch().has_shapes) return 0;
  const KnownBytes& known = warp.cluster().known_bytes();
  LaneMask missing = lanes;
  for (const int lane : SetBits(lanes & known.candidates(origin, offsets, bytes))) {
    missing &= known.all(origin + offsets[lane], bytes) ? ~lane_bit(lane) : all_lanes;
  }
  return missing;
}

LaneMask AccessPart::prepare_write(Warp& warp, int bytes, LaneMask missing) const {
  if (is_read_only) refuse_write(first_lane(lanes));
  if (origin == nullptr) return 0;
  if (!warp.launch().has_shapes) return lanes;
  if (is_global) {
    for (const int lane : SetBits(lanes & missing)) range(lane, bytes).prepare_write(warp, false, lane);
    return lanes;
  }
  KnownBytes& known = warp.cluster().known_bytes();
  for (const int lane : SetBits(lanes & (~missing | known.candidates(origin, offsets, bytes)))) {
    known.mark(origin + offsets[lane], bytes, !has_lane(missing, lane));
  }
  return lanes & ~missing;
}

AccessPart first_part(Warp& warp, MemorySpace space, const Addresses& addresses, int bytes, LaneMask lanes) {
  const int leader = first_lane(lanes);
  const Address address = addresses[leader];
  const Region region = region_at(warp, space, address, space == MemorySpace::shared);
  if (!fits_in(region, address, bytes)) out_of_bounds(warp, space, address, bytes, leader);

  // Offsets have 32 bits, so a part ends where the upper half of the address changes.
  const Address first = std::max(region.first, address >> 32 << 32);
  const Address last = std::min(region.first + region.bytes - bytes, address | UINT32_MAX);
  AccessPart part;
  part.lanes = lanes;
  part.origin = region.data == nullptr ? nullptr : region.data + (first - region.first);
  part.is_global = region.is_global;
  part.is_read_only = region.is_read_only;
  const Row offsets = addresses.low - static_cast<std::uint32_t>(first);
  const auto limit = static_cast<std::uint32_t>(last - first);
  const auto alignment = static_cast<std::uint32_t>(bytes - 1);

  if (lanes == all_lanes && addresses.stride != Addresses::uneven && region.lane_pitch == 0 &&
      addresses.low[warp_size - 1] - static_cast<std::uint32_t>(first) <= limit &&
      ((address | addresses.stride) & alignment) == 0) {
    part.offsets = offsets;
    part.stride = addresses.stride;
    return part;
  }
  const Row outside = (addresses.high ^ addresses.high[leader]) | (greater(offsets, limit) ^ limit);
  if (lanes == all_lanes && is_zero(outside | (addresses.low & alignment))) {
    part.offsets = offsets;
  } else {
    part.lanes &= where_equal(outside, 0);
    if (const LaneMask misaligned = part.lanes & ~where_equal(addresses.low & alignment, 0); misaligned != 0) {
      check_alignment(addresses[first_lane(misaligned)], bytes, first_lane(misaligned));
    }
    part.offsets = select(part.lanes, offsets, static_cast<std::uint32_t>(address - first));
  }
  if (region.lane_pitch != 0) part.offsets = part.offsets + lane_numbers() * region.lane_pitch;
  return part;
}

LaneMask global_lanes(MemorySpace space, const Addresses& addresses, LaneMask lanes) {
  if (space != MemorySpace::generic) return space == MemorySpace::global ? lanes : 0;
  return lanes & ~where_equal(addresses.high, DeviceMemory::shared_window >> 32) &
         ~where_equal(addresses.high, DeviceMemory::local_window >> 32);
}

bool waits_for_updates(Warp& warp, MemorySpace space, const Addresses& addresses, int bytes, LaneMask lanes) {
  const UpdateQueue& queue = warp.cluster().updates();
  if (queue.empty()) return false;
  for (const int lane : SetBits(global_lanes(space, addresses, lanes))) {
    if (queue.may_touch(addresses[lane], addresses[lane] + bytes)) return warp.waits_for_turn();
  }
  return false;
}

void post_update(Warp& warp, const Update& update, Address address, std::byte* place, const std::byte* operand) {
  if (!warp.cluster().has_turn()) return warp.cluster().updates().add(update, address, place, operand);
  update.apply(place, operand, nullptr, warp.launch().memory.is_shared_with_host());
}

}  // namespace warpstack::executor
