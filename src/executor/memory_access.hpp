#pragma once

#include "executor/addresses.hpp"
#include "executor/fault.hpp"
#include "executor/updates.hpp"
#include "executor/warp.hpp"

/// From addresses to the host's memory. Every access is checked here, and a bad one is a LaneFault.
namespace warpstack::executor {

/// Bytes that lie side by side in one allocation, one CTA's shared memory or one thread's local memory.
struct Range {
  /// Null in a tensor that has only a shape.
  std::byte* data = nullptr;
  std::uint64_t bytes = 0;
  bool is_global = false;
  bool is_read_only = false;

  [[nodiscard]] Range part(std::uint64_t offset, std::uint64_t count) const {
    return {data == nullptr ? nullptr : data + offset, count, is_global, is_read_only};
  }
  [[nodiscard]] bool is_known(Warp& warp) const {
    return data != nullptr && (is_global || !warp.launch().has_shapes || warp.cluster().known_bytes().all(data, bytes));
  }
  /// Before it is written. Returns whether there is anything to write. Only a shape can take what is missing.
  bool prepare_write(Warp& warp, bool known, int lane) const;
};

/// The same place in the shared memory of the cluster's CTA of that rank.
constexpr Address in_cta(Address rank, Address shared) { return rank << 24 | (shared & 0xffffff); }

/// A shared address names a CTA of the cluster in its top byte.
Range find_range(Warp& warp, isa::MemorySpace space, Address address, std::uint64_t bytes, int lane);
void check_alignment(Address address, std::uint64_t alignment, int lane);

/// Those of a warp's lanes whose addresses lie in the same such memory.
struct AccessPart {
  LaneMask lanes = 0;
  /// Null in a tensor that has only a shape.
  std::byte* origin = nullptr;
  /// From the origin. That of a lane which takes no part is valid too.
  Row offsets;
  bool is_global = false;
  bool is_read_only = false;
  /// The same as in `Addresses`, if all lanes take part.
  std::int64_t stride = Addresses::uneven;

  [[nodiscard]] Range range(int lane, int bytes) const {
    return Range{origin, 0, is_global}.part(offsets[lane], bytes);
  }
  [[nodiscard]] LaneMask missing_lanes(Warp& warp, int bytes) const;
  /// Returns the lanes that have something to write.
  LaneMask prepare_write(Warp& warp, int bytes, LaneMask missing) const;
};

/// The part that the first of `lanes` is in. Here a shared address means the warp's own CTA, whatever its top byte.
AccessPart first_part(Warp& warp, isa::MemorySpace space, const Addresses& addresses, int bytes, LaneMask lanes);

void for_each_part(Warp& warp, isa::MemorySpace space, const Addresses& addresses, int bytes, LaneMask lanes,
                   const auto& visit) {
  while (lanes != 0) {
    const AccessPart part = first_part(warp, space, addresses, bytes, lanes);
    lanes &= ~part.lanes;
    visit(part);
  }
}

/// The lanes whose addresses are in global memory.
LaneMask global_lanes(isa::MemorySpace space, const Addresses& addresses, LaneMask lanes);

/// If the cluster's queue holds updates that an access may depend on, has the warp try again at its turn, and says so.
bool waits_for_updates(Warp& warp, isa::MemorySpace space, const Addresses& addresses, int bytes, LaneMask lanes);

/// Applies an update to global memory that returns nothing, now or at the cluster's turn.
void post_update(Warp& warp, const Update& update, Address address, std::byte* place, const std::byte* operand);

}  // namespace warpstack::executor
