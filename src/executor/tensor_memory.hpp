#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "executor/fault.hpp"
#include "executor/lanes.hpp"
#include "isa/tensor_memory.hpp"

namespace warpstack::executor {

/// One CTA's tensor memory. A warp of each four reaches one quarter of its lanes.
class TensorMemory {
 public:
  static constexpr std::uint32_t columns = 512;
  static constexpr int quarters = isa::tensor_memory_lanes / warp_size;

  struct Place {
    explicit Place(std::uint32_t address) : lane(static_cast<int>(address >> 16)), column(address & 0xffff) {}

    int lane;
    std::uint32_t column;
  };

  /// Columns side by side, in one quarter. For each, `missing` has the lanes that hold no value.
  struct Columns {
    std::span<Row> words;
    std::span<LaneMask> missing;

    [[nodiscard]] bool lacks(LaneMask lanes) const {
      return std::ranges::any_of(missing, [&](LaneMask absent) { return (absent & lanes) != 0; });
    }
    void mark(LaneMask lanes, bool known) const {
      for (LaneMask& absent : missing) absent = known ? absent & ~lanes : absent | lanes;
    }
  };

  void start() {
    words_.assign(std::size_t{quarters} * columns, Row(0));
    missing_.assign(words_.size(), 0);
    taken_blocks = 0;
  }

  /// Throws LaneFault unless the CTA has allocated them all.
  Columns at(int quarter, std::uint32_t first, std::uint32_t count) {
    const std::uint32_t end = divide_up<std::uint32_t>(first + count, isa::columns_per_block);
    if (first + count > columns || (((1U << end) - (1U << first / isa::columns_per_block)) & ~taken_blocks) != 0) {
      throw LaneFault(FaultKind::address, 0,
                      "accesses columns {} to {} of tensor memory, and has not allocated them all", first,
                      first + count - 1);
    }
    const std::size_t start = std::size_t{columns} * (quarter % quarters) + first;
    return {std::span(words_).subspan(start, count), std::span(missing_).subspan(start, count)};
  }

  /// A bit for each block of columns.
  std::uint32_t taken_blocks = 0;

 private:
  std::vector<Row> words_;
  std::vector<LaneMask> missing_;
};

}  // namespace warpstack::executor
