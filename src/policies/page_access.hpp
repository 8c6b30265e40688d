#pragma once

#include <cstdint>

#include "base/units.hpp"

namespace warpstack {

/// The instruction that caused an access to flash. All is 0 where that is not known, as in `flash replay` and `live`.
struct Requester {
  /// The launch's id, as results show it.
  std::uint64_t kernel = 0;
  std::uint32_t pc = 0;
  int sm = 0;
  /// Its slot in the SM.
  int warp = 0;
  /// Counts the run's launches from 1, so that it tells the passes of a loop apart.
  std::uint64_t launch = 0;
};

/// A read or a store that reaches the flash's page cache. A GPU makes many for each page, one for each line.
struct PageAccess {
  /// The address in flash, divided by the size of a page.
  std::uint64_t page = 0;
  Time at{};
  Requester by;
  bool is_write = false;
  /// The prefetcher asked for the page, after a read of `by`.
  bool is_prefetch = false;
};

}  // namespace warpstack
