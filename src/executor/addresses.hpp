#pragma once

#include "base/bits.hpp"
#include "executor/registers.hpp"

namespace warpstack::executor {

/// The address of each lane, in two halves.
struct Addresses {
  static constexpr std::int64_t uneven = INT64_MIN;

  Row low;
  Row high;
  /// From each lane to the next, if all lanes are active and that is the same for all.
  std::int64_t stride = uneven;

  [[nodiscard]] Address operator[](int lane) const { return Address{high[lane]} << 32 | low[lane]; }

  void compute(const Registers& registers, const AddressOperand& operand, LaneMask mask) {
    const Address base = (operand.is_wide ? registers.pair(operand.uniform) : registers.word(operand.uniform)) +
                         static_cast<Address>(operand.offset);
    const Row& given = registers.row(operand.reg);
    const Row own = given << operand.shift;
    const Row lower = own + static_cast<std::uint32_t>(base);
    low = lower;

    const std::uint32_t first = (given[0] << operand.shift) + static_cast<std::uint32_t>(base);
    const auto step = static_cast<std::int32_t>((given[1] - given[0]) << operand.shift);
    Row differences = lower ^ (lane_numbers() * step + first);
    if (operand.is_wide) {
      Row upper = static_cast<std::uint32_t>(base >> 32);
      if (operand.wide_reg) upper = upper + registers.row(operand.reg, 1);
      high = upper = upper + carries(lower, own);
      differences = differences | (upper ^ high[0]);
    } else {
      high = 0;
    }
    const bool wraps = static_cast<std::uint64_t>(first + std::int64_t{step} * (warp_size - 1)) > UINT32_MAX;
    stride = mask == all_lanes && !wraps && is_zero(differences) ? step : uneven;
  }

  /// As a trace takes them.
  void list(LaneMask mask, trace::LaneAddresses& out) const {
    out.strided = stride != uneven;
    out.base = (*this)[0];
    out.stride = stride;
    if (out.strided) return;
    if (mask == all_lanes) {
      for (int lane = 0; lane < warp_size; ++lane) out.listed[lane] = (*this)[lane];
    } else {
      std::size_t n = 0;
      for (const int lane : SetBits(mask)) out.listed[n++] = (*this)[lane];
    }
  }
};

}  // namespace warpstack::executor
