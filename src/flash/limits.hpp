#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "flash/device.hpp"

namespace warpstack::flash {

// What can hold a run back.
#define WARPSTACK_FLASH_LIMITS(X)                                                                                      \
  X(queue_depth, "", "The mean share of `queue.depth` that requests took.")                                            \
  X(channels, "", "The share of the time that the busiest channel was busy.")                                          \
  X(banks, "", "The share of the time that the busiest bank was busy.")                                                \
  X(bandwidth_cap, "", "The share of `queue.bandwidth_cap` that was used.")                                            \
  X(pending_writes, "", "The mean share of `sequential.pending_writes` that writes took.")                             \
  X(temperature, "", "The share of the time in which a stack was throttled or shut down.")                             \
  X(buffer, "",                                                                                                        \
    "The share of the time in which a page waited for room in the page cache, or of its pages that were `refetches`, " \
    "whichever is larger.")

WARPSTACK_DECLARE_COUNTERS(Limit, all_limits, WARPSTACK_FLASH_LIMITS);
using PerLimit = CounterSet<double, 0, Limit>;

/// With no limit in the device, a run is bound by its own demand.
constexpr std::string_view name_of(std::optional<Limit> limit) {
  return limit ? declaration_of(*limit).name : "demand";
}

/// The bandwidth that each limit alone allows to requests for one page, in bytes per second over all stacks. It
/// follows from the settings, and is infinite where the limit does not apply.
PerLimit ceilings_of(const Settings& settings, Direction direction, double speed = 1);
Limit lowest_of(const PerLimit& ceilings);
/// The page reads that must be under way to reach the lowest ceiling, with half as many again for uneven queues.
std::uint64_t busy_reads_of(const Settings& settings);

struct Bottleneck {
  /// From 0 to 1, on the stack where it is highest.
  PerLimit use;
  std::optional<Limit> binding;
};

Bottleneck bottleneck_of(const Settings& settings, std::span<const StackRecord> stacks, Time duration,
                         const CacheCounts& page_cache);

}  // namespace warpstack::flash
