#pragma once

#include "policies/choice.hpp"
#include "policies/cta_scheduler/cta_scheduler.hpp"

namespace warpstack::gpu {

struct LaunchSettings {
  Section in;
  Time profiled = in.time("profiled", {0, 1e9},
                          "The delay before the first CTA of a kernel that a profiler measures, as with --cold.");
  Time profiled_dependent =
      in.time("profiled_dependent", {0, 1e9}, "Added to launch.profiled for a programmatic dependent launch.");
  int profiler_writes = in.integer("profiler_writes", "KiB", {0, 1 << 20},
                                   "Dirty data that the profiler leaves in L2, for the kernel to write back.");
  Time stream = in.time("stream", {0, 1e9},
                        "The delay before the first CTA of a kernel that is queued behind another in a stream.");
  Time graph = in.time("graph", {0, 1e9}, "The delay before the first CTA of a kernel in a CUDA graph.");
  Time per_cta = in.time("per_cta", {0, 1e6}, "Added to a launch's delay for each CTA of its grid.");
  Time completion = in.time("completion", {0, 1e9},
                            "From the last CTA retiring to the kernel's end, unless its last write lands even later.");
  int code_prefetch =
      in.integer("code_prefetch", "KiB", {0, 4096}, "Code that a launch prefetches into every GPC's cache.");
  Time prefetch_lead = in.time(
      "prefetch_lead", {0, 1e9},
      "How long before the first CTA a launch starts to prefetch its code and, outside a graph, its parameters.");
  int concurrent_kernels = in.integer("concurrent_kernels", "kernels", {1, 128}, "Kernels that can run at once.");
  PolicyChoice<CtaScheduler> scheduler{in, "scheduler", "The CTA scheduler, which picks the SM for each CTA."};
  int loose_sms = in.integer(
      "loose_sms", "SMs", {0, 64},
      "SMs of the first GPC, up to half of it, that get CTAs first and accept only clusters of one or two CTAs.");
  double cta_interval =
      in.number("cta_interval", "SM cycles", {0.01, 1e4}, "The least time between two CTA launches in the whole GPU.");
  double warp_interval =
      in.number("warp_interval", "SM cycles", {0, 1e4}, "The time between two warp launches on one SM.");
  int sm_interval =
      in.integer("sm_interval", "SM cycles", {0, 1e4}, "The least time between two CTA launches on one SM.");
  int cta_latency =
      in.integer("cta_latency", "SM cycles", {0, 1e5}, "From an SM taking a CTA to its first instruction.");
  int cancel_latency =
      in.integer("cancel_latency", "SM cycles", {1, 1e5},
                 "From a request for another cluster's work to its answer, on a machine with cluster launch control.");
  int retire_latency = in.integer("retire_latency", "SM cycles", {1, 1e5},
                                  "From a CTA's end until the dispatcher can give its room to another.");
  double retire_interval =
      in.number("retire_interval", "SM cycles", {0.01, 1e4},
                "The least time between two CTAs retiring in the whole GPU. It limits grids of short CTAs.");
};

}  // namespace warpstack::gpu
