#pragma once

#include "base/counters.hpp"

namespace warpstack::live {

// Probes on the GPU count those up to `late_ns`.
#define WARPSTACK_LIVE_COUNTERS(X)                                                                               \
  X(filter_misses, "pages", "Reads and writes of a page that missed in the tag cache.")                          \
  X(page_reads, "pages", "Pages read from the flash.")                                                           \
  X(page_writes, "pages", "Dirty pages written to the flash.")                                                   \
  X(latency_ps, "ps", "Modelled latency, added up over requests.")                                               \
  X(booking_ns, "ns", "Real time that probes took to run the fast model or to post requests, added up.")         \
  X(waits, "waits", "Accesses that had to wait for the flash, once for each warp.")                              \
  X(waited_ns, "ns", "How long the model wanted accesses to wait, added up.")                                    \
  X(late_ns, "ns", "How much longer accesses waited than the model wanted, added up.")                           \
  X(busy_ps, "ps", "Modelled time in which the flash had a request.")                                            \
  X(modeled_launches, "launches", "Launches that could reach a range in flash, and ran with probes.")            \
  X(unmodeled_launches, "launches",                                                                              \
    "Launches that could reach a range in flash, and were allowed to run without probes.")                       \
  X(refused_launches, "launches", "Launches that were not allowed to run.")                                      \
  X(native_launches, "launches", "Launches that could not reach any range in flash.")                            \
  X(paged_launches, "launches", "Modelled launches that fetched the pages of mapped files as they needed them.") \
  X(ptx_launches, "launches", "Modelled launches whose probes were put into their PTX.")                         \
  X(modeled_copies, "copies", "Copies and fills that waited for the flash.")                                     \
  X(untimed_copies, "copies", "Copies and fills that read or write a range in flash, and could not be timed.")   \
  X(untimed_collectives, "collectives", "Collectives that read or write a range in flash. No probe sees them.")  \
  X(thinned_launches, "launches", "Launches whose probes took registers, so that fewer CTAs ran at once.")       \
  X(rewritten_kernels, "kernels", "Copies of kernels that got probes.")                                          \
  X(covered_instructions, "instructions", "Instructions of rewritten kernels that may reach a range in flash.")  \
  X(most_ranges, "ranges", "The most ranges in flash at any time.")                                              \
  X(most_placed_bytes, "bytes", "The most memory in flash at any time.")                                         \
  X(reference_requests, "requests", "Requests that the reference model served or checked.")                      \
  X(cache_hits, "granules", "In capacity mode, granules that a launch found in the cache.")                      \
  X(cache_misses, "granules", "In capacity mode, granules that were read from their file.")                      \
  X(evictions, "granules", "In capacity mode, granules that lost their frame.")                                  \
  X(write_backs, "granules", "In capacity mode, dirty granules that were written to their file.")                \
  X(page_faults, "pages", "In capacity mode, pages of 64 KiB that a running kernel had read from their file.")   \
  X(page_outs, "pages", "In capacity mode, changed pages of 64 KiB that were written to their file.")            \
  X(service_ns, "ns", "Host time spent on the ring, on calibration and on files.")                               \
  X(rewriting_ns, "ns", "Host time spent on reading and rewriting kernels.")                                     \
  X(reading_ahead_ns, "ns", "Time that other threads spent on reading kernels before anything was in flash.")    \
  X(gate_ns, "ns", "Host time added to launches, apart from `service_ns` and `rewriting_ns`.")

WARPSTACK_DECLARE_COUNTERS(Counter, all_counters, WARPSTACK_LIVE_COUNTERS);

}  // namespace warpstack::live
