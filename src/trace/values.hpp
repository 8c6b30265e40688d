#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/units.hpp"
#include "isa/instruction.hpp"
#include "trace/step.hpp"

/// What a step's values mean. Each struct is made from the list that `WarpCursor::read_values` gives, and turns back
/// into it. A step with an empty mask has an empty list.
///
/// A shared address has 32 bits, of which the top 8 are the rank of its CTA in the cluster.
namespace warpstack::trace {

using Values = std::vector<std::uint64_t>;
using RangeVisitor = std::function<void(Address first, std::int64_t bytes)>;

enum class ValueLayout : std::uint8_t {
  none,
  tensor_copy,
  bulk_copy,
  warpgroup_mma,
  named_barrier,
  mbarrier,
  async_copy,
  async_store,
  sleep,
  tcgen_mma,
  tcgen_operand,
};

ValueLayout value_layout(const isa::Instruction& instruction);

/// One value for each active lane, lowest first, or a single one if they all agree.
struct LaneValues {
  std::span<const std::uint64_t> values;

  [[nodiscard]] std::uint64_t operator[](std::size_t nth_active) const {
    return values.empty() ? 0 : values[std::min(nth_active, values.size() - 1)];
  }
};

/// `UTMALDG`, `UTMASTG`, `UTMAREDG` and `UTMAPF`.
struct TensorCopy {
  /// Position in `Kernel::tensor_maps`.
  std::uint64_t tensor_map = 0;
  /// Where the program keeps that map.
  Address map_address = 0;
  Address shared = 0;
  /// Only loads have an mbarrier and may have a mask of the CTAs that receive the tile.
  Address mbarrier = 0;
  std::uint64_t multicast = 0;
  /// For im2col loads, packed as the machine code has them.
  std::uint64_t im2col_offsets = 0;
  /// Innermost first. Those past the tensor's rank are 0.
  std::array<std::int64_t, 5> coordinates{};
  /// 1 if it gathers or scatters: the coordinates are then a column and four rows.
  std::uint64_t has_four_rows = 0;

  bool operator==(const TensorCopy&) const = default;
};

/// `UBLKCP`, `UBLKRED` and `UBLKPF`. The opcode says which addresses are global. A prefetch has only a source.
struct BulkCopy {
  Address destination = 0;
  Address source = 0;
  std::uint64_t bytes = 0;
  /// For a copy into shared memory.
  Address mbarrier = 0;
  std::uint64_t multicast = 0;

  bool operator==(const BulkCopy&) const = default;
};

/// `HGMMA` and its kin: PTX's matrix descriptors. That of A is 0 when A is in registers.
struct WarpgroupMma {
  std::uint64_t a = 0;
  std::uint64_t b = 0;

  bool operator==(const WarpgroupMma&) const = default;
};

/// In completed code, the first immediate of a `BAR` whose number the trace lost.
inline constexpr std::int64_t unknown_barrier = -1;

/// A `BAR` that takes an operand from a register.
struct NamedBarrier {
  /// The bits of each operand that count.
  static constexpr std::int64_t number_bits = 0xf;
  static constexpr std::int64_t thread_bits = 0xfff;

  std::uint64_t number = 0;
  /// 0 for the whole CTA.
  std::uint64_t threads = 0;

  bool operator==(const NamedBarrier&) const = default;
};

// The other layouts end with a value for each lane:
//
// - `mbarrier` (`SYNCS`; the barrier is the step's address): the lanes for which a `PHASECHK` came out true, then the
//   operand, which is the initial state, a count of bytes or arrivals, or a phase in bit 31.
// - `async_copy` (`LDGSTS`; the step's address is the global one): the lanes that read, since the others only store
//   zeros, then the shared address.
// - `async_store` (`STAS`, `REDAS`): the mbarrier.
// - `sleep` (`NANOSLEEP` with a register): the nanoseconds.
//
// These two have a single value:
//
// - `tcgen_mma` (`UTCHMMA` and its kin): the `isa::MmaDescriptor`.
// - `tcgen_operand`: the CTAs that a `UTCBAR` tells, the blocks of columns that `UTCATOMSWS` asks for, or the mask
//   that it keeps.

/// The `mbarrier` and `async_copy` layouts.
struct MaskAndLanes {
  LaneMask mask = 0;
  LaneValues lanes;

  explicit MaskAndLanes(std::span<const std::uint64_t> values)
      : mask(values.empty() ? 0 : static_cast<LaneMask>(values[0])), lanes{values.subspan(values.empty() ? 0 : 1)} {}
};

/// For the structs above that are nothing but 64-bit fields. Fields that the list lacks are 0.
template <class Fields>
Fields from_values(std::span<const std::uint64_t> values) {
  std::array<std::uint64_t, sizeof(Fields) / sizeof(std::uint64_t)> fields{};
  std::copy_n(values.begin(), std::min(values.size(), fields.size()), fields.begin());
  return std::bit_cast<Fields>(fields);
}

template <class Fields>
void to_values(const Fields& fields, Values& out) {
  const auto list = std::bit_cast<std::array<std::uint64_t, sizeof(Fields) / sizeof(std::uint64_t)>>(fields);
  out.assign(list.begin(), list.end());
  while (!out.empty() && out.back() == 0) out.pop_back();
}

}  // namespace warpstack::trace
