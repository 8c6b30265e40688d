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

/// Only a machine of Blackwell's data-centre chips, such as sm_100, uses these.
struct TensorMemorySettings {
  Section in;
  int columns = in.integer("columns", "columns", {32, 65536}, "Size of an SM's tensor memory. A column has 512 bytes.");
  int mma_rate = in.integer(
      "mma_rate", "multiply-adds/SM cycle", {1, 1e6},
      "16-bit throughput of one sub-core's tensor core for a tcgen05 MMA (UTCHMMA). Other types scale by width.");
  int least_interval =
      in.integer("least_interval", "SM cycles", {1, 1e4},
                 "The least time for which a tcgen05 MMA occupies the tensor cores, however small it is.");
  int shared_interval = in.integer("shared_interval", "SM cycles", {1, 1e4},
                                   "The same for a tcgen05 MMA whose A operand is in shared memory.");
  int mma_latency = in.integer("mma_latency", "SM cycles", {0, 1e4},
                               "From a tcgen05 MMA leaving the tensor cores until its commit reaches an mbarrier.");
  int queue =
      in.integer("queue", "instructions", {1, 1024}, "tcgen05 MMAs that can be issued ahead of the tensor cores.");
  int access_latency =
      in.integer("access_latency", "SM cycles", {1, 1e4},
                 "Of a load from tensor memory or a store to it, without the time that its data take.");
  int access_width = in.integer("access_width", "bytes/SM cycle", {1, 65536},
                                "Data that one sub-core can move between its registers and tensor memory.");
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
