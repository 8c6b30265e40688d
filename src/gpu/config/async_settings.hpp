#pragma once

#include "base/parameters.hpp"

namespace warpstack::gpu {

struct TmaSettings {
  Section in;
  int start_latency =
      in.integer("start_latency", "SM cycles", {0, 1e5}, "From the issue of a TMA copy to its first request.");
  int finish_latency = in.integer("finish_latency", "SM cycles", {0, 1e5},
                                  "From the arrival of a TMA load's last data until its mbarrier is updated.");
  double line_interval =
      in.number("line_interval", "SM cycles", {0.01, 1e3}, "The time between two requests of an SM's TMA unit.");
  double zero_row_interval = in.number("zero_row_interval", "L2 cycles", {0.01, 1e3},
                                       "The time for which a row outside its tensor occupies the GPC's link from L2.");
  int copy_interval = in.integer("copy_interval", "SM cycles", {0, 1e5},
                                 "The least time between the starts of two TMA copies in one SM.");
  double bank_passes = in.number("bank_passes", "wavefronts", {0, 16},
                                 "Wavefronts of shared memory that TMA takes for each 128 bytes that it moves.");
  int read_credits =
      in.integer("read_credits", "requests", {1, 65536}, "Reads that an SM's TMA unit can have in flight.");
  int write_credits =
      in.integer("write_credits", "requests", {1, 65536}, "Writes that an SM's TMA unit can have unacknowledged.");
  int descriptors = in.integer("descriptors", "tensor maps", {1, 1024}, "Tensor maps that an SM's TMA unit caches.");
};

struct SyncSettings {
  Section in;
  int mbarrier_latency = in.integer("mbarrier_latency", "SM cycles", {1, 1e4},
                                    "From an mbarrier instruction to its effect or its result.");
  int poll_latency =
      in.integer("poll_latency", "SM cycles", {1, 1e5},
                 "The mean time from a write until the start of the first poll of a spin wait that sees it.");
  int cluster_latency =
      in.integer("cluster_latency", "SM cycles", {1, 1e5}, "The one-way latency between two SMs of a cluster.");
  double cluster_width = in.number("cluster_width", "bytes/SM cycle", {1, 4096},
                                   "Data that an SM can exchange with others of its cluster.");
};

}  // namespace warpstack::gpu
