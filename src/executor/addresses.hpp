#pragma once

#include <optional>

#include "executor/registers.hpp"

namespace warpstack::executor {

/// The address of each lane, in two halves.
struct Addresses {
  Row low;
  Row high;
  /// From each lane to the next, if all lanes are active and that is the same for all.
  std::optional<std::int32_t> stride;

  [[nodiscard]] Address operator[](int lane) const { return Address{high[lane]} << 32 | low[lane]; }

  void compute(const Registers& registers, const AddressOperand& operand, LaneMask mask) {
    const Address base = (operand.is_wide ? registers.pair(operand.uniform) : registers.word(operand.uniform)) +
                         static_cast<Address>(operand.offset);
    const Row own = registers.row(operand.reg) << operand.shift;
    low = own + static_cast<std::uint32_t>(base);
    high = 0;
    if (operand.is_wide) {
      const Row upper = (operand.wide_reg ? registers.row(operand.reg, 1) : 0) + static_cast<std::uint32_t>(base >> 32);
      high = select(where_less(low, own), upper + 1, upper);
    }
    find_stride(mask);
  }

  void find_stride(LaneMask mask) {
    const auto step = static_cast<std::int32_t>(low[1] - low[0]);
    const bool is_even = mask == all_lanes &&
                         (*this)[31] - (*this)[0] == static_cast<Address>(std::int64_t{step} * 31) &&
                         (where_equal(low, lane_numbers() * step + low[0]) & where_equal(high, high[0])) == all_lanes;
    stride = is_even ? std::optional(step) : std::nullopt;
  }
};

}  // namespace warpstack::executor
