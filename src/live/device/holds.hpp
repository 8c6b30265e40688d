#pragma once

#include "live/device/platform.hpp"
#include "live/device/thread.hpp"

/// An mbarrier is held shut by making it expect one byte more than its copies bring. See `BarrierSlots`.
namespace warpstack::live {

/// The content of a slot: an mbarrier's offset in its CTA, above the token of the latest job that it is held for.
struct Hold {
  Cell bits = 0;

  WARPSTACK_PROBE static Hold of(std::uint32_t offset, std::uint32_t token) { return {Cell{offset} << 32 | token}; }
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t offset() const { return static_cast<std::uint32_t>(bits >> 32); }
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t token() const { return static_cast<std::uint32_t>(bits); }
};

/// Holds an mbarrier of any CTA in the cluster for a job. Returns the token of the job that it was held for, or 0.
WARPSTACK_PROBE std::uint32_t hold(std::uint32_t shared_window, std::uint32_t mbarrier, std::uint32_t token) {
  std::uint32_t offset = mbarrier & BarrierSlots::offset_bits;
  std::uint32_t number = BarrierSlots::home_of(mbarrier);
  std::uint32_t moves = 0;
  Hold expected;
  WARPSTACK_ROLLED
  for (;;) {
    const Hold found{platform::swap_in_cluster_if(shared_window, BarrierSlots::slot_of(mbarrier, number), expected.bits,
                                                  Hold::of(offset, token).bits)};
    if (found.bits == expected.bits) break;
    expected = found;
    if (found.token() == 0) offset = mbarrier & BarrierSlots::offset_bits;
    if (found.token() == 0 || found.offset() == offset) continue;
    if (++moves >= BarrierSlots::count) {
      // With no slot left, the job is at least booked, with that of another mbarrier.
      offset = found.offset();
    } else {
      number = number + 1 == BarrierSlots::count ? 0 : number + 1;
      expected = {};
    }
  }
  // Should this come after its release, the count is odd meanwhile, which no copy's bytes can cancel.
  if (expected.token() == 0) platform::expect_byte_in_cluster((mbarrier & BarrierSlots::rank_bits) | offset);
  platform::set_bits_in_cluster(shared_window, BarrierSlots::fresh_of(mbarrier),
                                1U << number % BarrierSlots::fresh_bits | (moves == 0 ? 0 : BarrierSlots::is_crowded));
  return expected.token();
}

/// The address of a slot that holds an mbarrier of this CTA, or 0.
WARPSTACK_PROBE std::uint32_t slot_holding(std::uint32_t mbarrier) {
  const auto holds_it = [&](std::uint32_t slot) {
    return Hold{platform::load_shared_cell(slot)}.offset() == (mbarrier & BarrierSlots::offset_bits);
  };
  const std::uint32_t home = BarrierSlots::slot_of(mbarrier, BarrierSlots::home_of(mbarrier));
  if (holds_it(home)) return home;
  if ((platform::load_shared(BarrierSlots::fresh_of(mbarrier)) & BarrierSlots::is_crowded) == 0) return 0;
  WARPSTACK_ROLLED
  for (std::uint32_t number = 0; number < BarrierSlots::count; ++number) {
    if (holds_it(BarrierSlots::slot_of(mbarrier, number))) return BarrierSlots::slot_of(mbarrier, number);
  }
  return 0;
}

/// Lets an mbarrier of this CTA go, unless another warp has done so or it has got a later job.
WARPSTACK_PROBE void release(const platform::Lanes& lanes, std::uint32_t slot, Hold held) {
  if (lanes.rank() == 0 && platform::swap_shared_if(slot, held.bits, 0) == held.bits)
    platform::deliver_byte((slot & BarrierSlots::rank_bits) | held.offset());
}

WARPSTACK_PROBE bool has_fresh(std::uint32_t address) {
  return (platform::load_shared(address) & ~BarrierSlots::is_crowded) != 0;
}

/// Takes the bits that say which of the CTA's slots may have new jobs.
WARPSTACK_PROBE std::uint64_t take_fresh(const platform::Lanes& lanes, std::uint32_t address) {
  const std::uint32_t bits = lanes.first_of(
      lanes.rank() == 0 ? platform::keep_bits_in_shared(address, BarrierSlots::is_crowded) & ~BarrierSlots::is_crowded
                        : 0);
  return (std::uint64_t{bits} << BarrierSlots::fresh_bits | bits) & ((std::uint64_t{1} << BarrierSlots::count) - 1);
}

}  // namespace warpstack::live
