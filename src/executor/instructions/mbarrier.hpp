#pragma once

#include <cstring>

#include "executor/memory_access.hpp"

namespace warpstack::executor {

/// An mbarrier, in the 64 bits of shared memory that the card uses too: compiled code writes its first state, and reads
/// the phase and the count from what an arrival returns. Each count is kept negative, and goes up to 0.
class Mbarrier {
 public:
  Mbarrier(Warp& warp, Address address, int lane)
      : place_(find_range(warp, isa::MemorySpace::shared, address, 8, lane).data) {
    check_alignment(address, 8, lane);
  }

  static constexpr std::uint64_t first_state(std::uint32_t arrivals) {
    return isa::Word{}.with(expected, 0 - arrivals).with(pending, 0 - arrivals).low;
  }

  [[nodiscard]] std::uint64_t state() const {
    std::uint64_t bits = 0;
    std::memcpy(&bits, place_, sizeof bits);
    return bits;
  }
  void set_state(std::uint64_t bits) const { std::memcpy(place_, &bits, sizeof bits); }
  [[nodiscard]] bool phase() const { return state() >> 63 != 0; }

  /// Before sm_90 there are no bytes to expect. The upper word counts up until it carries into the phase, and then
  /// starts again from the lower.
  void arrive_before_hopper() const {
    constexpr std::uint32_t phase_bit = 1U << 31;
    const auto lower = static_cast<std::uint32_t>(state());
    auto upper = static_cast<std::uint32_t>(state() >> 32) + 1;
    if (upper % phase_bit == 0) upper += lower + phase_bit / 2;
    set_state(std::uint64_t{upper} << 32 | lower);
  }

  /// Bytes that are expected count as negative. Those that `leave` are not expected in later phases.
  void update(std::uint32_t arrivals, std::int64_t landed_bytes, std::uint32_t leave = 0) const {
    isa::Word bits{state()};
    bits = bits.with(expected, bits.get(expected) + leave)
               .with(transactions, bits.get(transactions) + static_cast<std::uint64_t>(landed_bytes))
               .with(pending, bits.get(pending) + arrivals);
    const bool completes = bits.get(pending) == 0 && bits.get(transactions) == 0;
    set_state(completes ? bits.with(pending, bits.get(expected)).low ^ std::uint64_t{1} << 63 : bits.low);
  }

 private:
  static constexpr isa::BitField expected{1, 20};
  static constexpr isa::BitField transactions{21, 21};
  static constexpr isa::BitField pending{43, 20};

  std::byte* place_;
};

}  // namespace warpstack::executor
