#pragma once

#include <cstddef>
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
  static constexpr std::uint32_t is_tma = 64;

  /// A kernel's memory instructions take the slots in turn.
  static constexpr int slots = 16;
};

/// Lets a probe see at once that an `Access` needs nothing beyond an earlier one.
struct AccessMemo {
  [[nodiscard]] WARPSTACK_HOST_DEVICE bool knows(Cell access) const {
    return access >> 32 == high && static_cast<std::uint32_t>(access) + minus_first < span;
  }

  std::uint32_t span = 0;
  std::uint32_t high = 0;
  std::uint32_t minus_first = 0;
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
  /// The upper half of shared memory's generic addresses.
  std::uint32_t shared_window = 0;
};

/// What is known of a TMA instruction before it runs.
struct CopyForm {
  static constexpr std::uint32_t memo_bits = 0xff;
  static constexpr std::uint32_t is_bulk = 1 << 8;
  static constexpr std::uint32_t is_multicast = 1 << 9;
  /// The kernel rewrites tensor maps, so a map's address does not say what it holds.
  static constexpr std::uint32_t maps_change = 1 << 10;
  /// The map is a parameter, and its tensor starts in a range.
  static constexpr std::uint32_t is_in_flash = 1 << 11;
  static constexpr std::uint32_t is_store = 1 << 12;
  /// The instruction has just run.
  static constexpr std::uint32_t is_issued = 1 << 13;
  static constexpr int rank_shift = 16;
};

/// A lane's part in an instruction that runs once for each page of a file that its lanes need.
struct PagedAccess {
  /// 0 if the lane reaches no memory.
  Cell address = 0;
  /// 1 while the lane has yet to run the instruction.
  std::uint32_t is_left = 0;
  /// 1 if it is to run it now.
  std::uint32_t goes = 0;
  /// The page that the warp has pinned.
  FilePage held = no_page;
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

/// Which of `RangeTable::by_start` a kernel's accesses most likely go to.
struct Guesses {
  static constexpr int count = 2;

  std::uint32_t numbers[count] = {};
};

/// What a thread keeps for as long as it runs, at the top of its stack.
struct ThreadState {
  static constexpr std::uint32_t most_pending = 8;

  AccessMemo memos[Access::slots];
  TileMemo tiles[TileMemo::slots];
  Guesses guesses;
  /// The CTA's rank in its cluster, as it stands in shared addresses.
  std::uint32_t cta = 0;
  /// The thread's `cp.async` copies that are not known to have arrived, oldest first.
  std::uint32_t pending = 0;
  std::uint32_t groups_closed = 0;
  Cell dues[most_pending] = {};
  std::uint32_t groups[most_pending] = {};
};

constexpr std::size_t offset_of_memo(int slot) { return offsetof(ThreadState, memos) + slot * sizeof(AccessMemo); }
constexpr std::size_t offset_of_tile(int memo) { return offsetof(ThreadState, tiles) + memo * sizeof(TileMemo); }

/// The upper half of the kilobyte that every CTA reserves at the start of its shared memory, which no kernel uses. It
/// is a hash table of the mbarriers that are held shut, and starts as zeros.
struct BarrierSlots {
  /// A prime, so that the mbarriers of an array do not meet.
  static constexpr std::uint32_t count = 53;
  static constexpr std::uint32_t start = 0x200;
  static constexpr std::uint32_t bytes = 0x200;
  /// The top byte of a shared address is the CTA's rank in its cluster.
  static constexpr std::uint32_t rank_bits = 0xff00'0000;
  static constexpr std::uint32_t offset_bits = 0x3'fff8;
  /// In this word, bit `n % fresh_bits` says that slot n has a job that nobody has booked.
  static constexpr std::uint32_t fresh = start + 8 * count;
  static constexpr std::uint32_t fresh_bits = 31;
  /// Its last bit says that some mbarrier has had to take another slot than its own.
  static constexpr std::uint32_t is_crowded = 1U << fresh_bits;
  /// A copy of the CTA's latest `Job`, which is much nearer than the job itself.
  static constexpr std::uint32_t latest_job = fresh + 8;

  WARPSTACK_HOST_DEVICE static std::uint32_t home_of(std::uint32_t mbarrier) {
    return (mbarrier & offset_bits) / 8 % count;
  }
  WARPSTACK_HOST_DEVICE static std::uint32_t number_of(std::uint32_t slot) { return (slot - start) % bytes / 8; }
  // These are in the mbarrier's CTA.
  WARPSTACK_HOST_DEVICE static std::uint32_t slot_of(std::uint32_t mbarrier, std::uint32_t number) {
    return (mbarrier & rank_bits) | (start + 8 * number);
  }
  WARPSTACK_HOST_DEVICE static std::uint32_t latest_job_of(std::uint32_t mbarrier) {
    return (mbarrier & rank_bits) | latest_job;
  }
  WARPSTACK_HOST_DEVICE static std::uint32_t fresh_of(std::uint32_t mbarrier) { return (mbarrier & rank_bits) | fresh; }
};

}  // namespace warpstack::live
