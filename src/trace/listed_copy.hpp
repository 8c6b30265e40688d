#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/values.hpp"

namespace warpstack::trace {

/// A TMA copy as Accel-Sim knows it: by the global memory that it touches, with no tensor map. These are the values of
/// every TMA instruction in a trace with `async_operands`.
class ListedCopy {
 public:
  ListedCopy(Address its_mbarrier, std::uint64_t its_multicast, std::uint64_t its_bytes)
      : mbarrier(its_mbarrier), multicast(its_multicast), bytes(its_bytes) {}
  explicit ListedCopy(std::span<const std::uint64_t> values);
  void to_values(Values& out) const;

  /// Adds a range after those so far.
  void add(Address first, std::uint64_t range_bytes);
  /// Stops after `max_copy_bytes`, which only a damaged file can exceed.
  void for_each_range(const RangeVisitor& visit) const;

  Address mbarrier = 0;
  std::uint64_t multicast = 0;
  /// What it moves in shared memory, fill included.
  std::uint64_t bytes = 0;

 private:
  /// Equal ranges at equal distances, as a tile has them.
  struct Rows {
    Address first = 0;
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
    Address stride = 0;
  };

  std::vector<Rows> rows_;
};

}  // namespace warpstack::trace
