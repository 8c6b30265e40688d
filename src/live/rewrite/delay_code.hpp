#pragma once

#include <vector>

#include "base/units.hpp"
#include "isa/cubin.hpp"
#include "live/device/thread.hpp"
#include "live/ranges.hpp"
#include "live/rewrite/register_allocator.hpp"
#include "live/rewrite/runtime_code.hpp"
#include "live/rewrite/sites.hpp"

namespace warpstack::live {

/// What a rewritten kernel is made for.
struct DelayTarget {
  /// Of the `World`.
  Address world = 0;
  Constants constants;
  RegisterLimits register_limits{};
  /// Of both `RangeTable`s.
  Address tables = 0;
  /// The offsets of the parameters that point to a range's array.
  std::vector<std::uint32_t> pointers;
  /// Accesses to these addresses must fetch their pages.
  Span paged;
};

/// Rewrites a kernel so that its accesses wait for the flash.
void add_delays(isa::Cubin& cubin, const isa::KernelCode& kernel, const Sites& sites, const RuntimeCode& runtime,
                const DelayTarget& target);

}  // namespace warpstack::live
