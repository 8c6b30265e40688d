#pragma once

#include <compare>
#include <cstdint>

#include "live/device/world.hpp"

/// What the machine code of a probe hands to the functions of runtime.cu. It lies in the thread's local memory.
namespace warpstack::live {

/// An address, with what is done there in its top byte.
struct Access {
  static constexpr int kind_shift = 56;
  static constexpr Cell address_bits = (Cell{1} << kind_shift) - 1;
  // The kind is the logarithm of the size, and these.
  static constexpr std::uint32_t size_bits = 7;
  static constexpr std::uint32_t reads = 8;
  static constexpr std::uint32_t writes = 16;
  static constexpr std::uint32_t is_async = 32;

  /// A kernel's memory instructions take the slots in turn.
  static constexpr int slots = 16;
};

/// Lets a probe see at once that an `Access` needs nothing beyond an earlier one. That is so if its upper half is
/// `high` and its lower half, plus `minus_first`, is below `span`.
struct AccessMemo {
  std::uint32_t span = 0;
  std::uint32_t high = 0;
  std::uint32_t minus_first = 0;
};

/// What the host has found out about the tensor maps among a launch's parameters. Bit n stands for one that starts
/// `n × alignment` bytes into the launch's constants.
struct KnownMaps {
  static constexpr std::uint32_t alignment = 64;
  static constexpr std::uint32_t count = 64;

  Cell in_flash = 0;
  Cell outside = 0;

  auto operator<=>(const KnownMaps&) const = default;
};

/// The operands of a TMA instruction.
struct Copy {
  static constexpr int most_dimensions = 5;

  /// Of the tensor map, or of a bulk copy's bytes in global memory.
  Cell address = 0;
  std::uint32_t mbarrier = 0;
  /// The receivers of a multicast in the upper half. A bulk copy's size, in units of 16 bytes, starts at bit 0.
  std::uint32_t extra = 0;
  std::int32_t coordinates[most_dimensions] = {};
  /// The generic address of the launch's constants.
  Cell constants = 0;
  KnownMaps known;
};

/// What is known of a TMA instruction before it runs.
struct CopyForm {
  static constexpr std::uint32_t memo_bits = 0xff;
  static constexpr std::uint32_t is_bulk = 1 << 8;
  static constexpr std::uint32_t is_multicast = 1 << 9;
  /// The kernel rewrites tensor maps, so a map's address does not say what it holds.
  static constexpr std::uint32_t maps_change = 1 << 10;
  static constexpr int rank_shift = 16;
};

/// Lets a probe see at once that a tile needs no page beyond those of an earlier one. That is so if the map is the same
/// and `sum(coordinates × strides) + minus_first`, in 32 bits, is below `span`.
struct TileMemo {
  static constexpr int slots = 8;

  std::uint32_t span = 0;
  std::uint32_t map = 0;
  std::uint32_t minus_first = 0;
  std::uint32_t strides[Copy::most_dimensions] = {};
};

/// What a thread keeps for as long as it runs, at the top of its stack.
struct ThreadState {
  static constexpr std::uint32_t most_pending = 8;

  AccessMemo memos[Access::slots];
  TileMemo tiles[TileMemo::slots];
  /// The CTA's rank in its cluster, as it stands in shared addresses.
  std::uint32_t cta = 0;
  /// All ones once the thread has issued a TMA load. It then leaves jobs to others unless it is idle.
  std::uint32_t is_issuer = 0;
  /// The thread's `cp.async` copies that are not known to have arrived, oldest first.
  std::uint32_t pending = 0;
  std::uint32_t groups_closed = 0;
  Cell dues[most_pending] = {};
  std::uint32_t groups[most_pending] = {};
};

/// The upper half of the kilobyte that every CTA reserves at the start of its shared memory, which no kernel uses. It
/// has a word for each mbarrier with the token of its latest job. Nothing needs to clear it.
struct BarrierSlots {
  static constexpr std::uint32_t count = 64;
  static constexpr std::uint32_t start = 0x200;
  /// The top byte of a shared address is the CTA's rank in its cluster.
  static constexpr std::uint32_t rank_bits = 0xff00'0000;
  static constexpr std::uint32_t slot_bits = (count - 1) * 8;
  /// Bit n says that slot n or n + 32 has a job that nobody has booked.
  static constexpr std::uint32_t fresh = start + 4;

  WARPSTACK_HOST_DEVICE static std::uint32_t slot_of(std::uint32_t mbarrier) {
    return (mbarrier & (rank_bits | slot_bits)) | start;
  }
  WARPSTACK_HOST_DEVICE static std::uint32_t fresh_of(std::uint32_t mbarrier) { return (mbarrier & rank_bits) | fresh; }
};

}  // namespace warpstack::live
