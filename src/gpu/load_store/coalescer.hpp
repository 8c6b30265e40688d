#pragma once

#include <array>

#include "gpu/common/packet.hpp"
#include "trace/step.hpp"

namespace warpstack::gpu {

/// The part of one instruction that falls in one line.
struct LineAccess {
  LineAddress line{};
  SectorMask sectors = 0;
  /// Sectors of which only some bytes are touched.
  SectorMask partial = 0;
  /// As `Packet::passes`.
  std::uint8_t passes = 0;
};

struct LineAccesses {
  /// A lane can touch one line, or in local memory one for each of its four words.
  std::array<LineAccess, std::size_t{4} * trace::warp_size> lines;
  int count = 0;
  /// Passes through the data banks, which L1 shares with shared memory.
  int data_passes = 0;
  /// The sectors that the lanes touch, and the fewest that could hold their bytes.
  int sectors = 0;
  int needed_sectors = 0;
};

/// Groups the accesses of `lanes` active lanes by line, in order of first use.
void coalesce(const trace::LaneAddresses& addresses, int lanes, int bytes, LineAccesses& out);

/// The same for an atomic, filling in `passes`.
void coalesce_atomic(const trace::LaneAddresses& addresses, int lanes, int bytes, LineAccesses& out);

/// The same for local memory, where each lane gives an offset into its own stack. The stacks of a warp are interleaved
/// word by word from `stack` on, so that lanes at one offset fill one line.
void coalesce_local(const trace::LaneAddresses& offsets, trace::LaneMask mask, int bytes, Address stack,
                    LineAccesses& out);

/// Makes it what the lanes would access if their bytes were consecutive. `item` is the first lane's address in units of
/// the access size. Neighbouring items pick different lines among those touched, so that strided accesses which
/// together cover some lines still do.
void make_consecutive(std::uint64_t item, LineAccesses& accesses);

/// Address space that one warp's stacks may take.
inline constexpr Address local_bytes_per_warp = Address{16} * mib * trace::warp_size;

}  // namespace warpstack::gpu
