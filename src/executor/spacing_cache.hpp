#pragma once

#include <memory>

#include "executor/addresses.hpp"
#include "trace/writer.hpp"

namespace warpstack::executor {

/// Lanes that are not evenly spaced mostly lie in one of a few ways, so each way is encoded for the trace only once.
class SpacingCache {
 public:
  static SpacingCache& of_this_thread() {
    thread_local const auto cache = std::make_unique_for_overwrite<SpacingCache>();
    return *cache;
  }

  /// It lasts until the next call. `mask` is not empty.
  const trace::native::LaneSpacing& spacing_of(const Addresses& addresses, LaneMask mask) {
    const int leader = first_lane(mask);
    Row distances = addresses.low - addresses.low[leader];
    // Within 2 GiB, 32 bits tell one distance from another.
    Row far = (addresses.high ^ addresses.high[leader]) | (addresses.low ^ addresses.low[leader]) >> 31;
    if (mask != all_lanes) {
      distances = select(mask, distances, 0);
      far = select(mask, far, 0);
    }
    const std::uint32_t hash =
        (mask + distances[1] + 3 * distances[6] + 7 * distances[19] + 17 * distances[28]) * 0x9e3779b1;
    Entry& entry = entries_[hash >> 24];
    if (entry.mask != mask || !is_zero(far | (entry.distances ^ distances))) {
      addresses.list(mask, listed_);
      std::construct_at(&entry.spacing, listed_, std::popcount(mask));
      entry.distances = distances;
      entry.mask = is_zero(far) ? mask : 0;
    }
    return entry.spacing;
  }

 private:
  struct Entry {
    Row distances;
    LaneMask mask = 0;
    trace::native::LaneSpacing spacing;
  };

  std::array<Entry, 256> entries_;
  trace::LaneAddresses listed_;
};

}  // namespace warpstack::executor
