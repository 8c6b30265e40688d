#pragma once

#include <algorithm>

#include "policies/address_map/address_map.hpp"
#include "policies/choice.hpp"
#include "policies/dram_scheduler/dram_scheduler.hpp"
#include "policies/prefetcher/prefetcher.hpp"
#include "policies/replacement/replacement.hpp"
#include "policies/row_policy/row_policy.hpp"

namespace warpstack::gpu {

inline constexpr int most_ways = 1024;

struct CacheShape {
  int sets = 1;
  int ways = 1;

  /// Whole sets of `ways` lines. If that would leave over a sixteenth of the cache unused, it has one more set, and
  /// fewer ways.
  static constexpr CacheShape of(std::int64_t bytes, int ways) {
    const auto lines = static_cast<int>(bytes / line_bytes);
    if (lines % ways <= lines / 16) return {lines / ways, ways};
    return {lines / ways + 1, lines / (lines / ways + 1)};
  }
  bool operator==(const CacheShape&) const = default;
};

struct InterconnectSettings {
  Section in;
  double sm_request_width =
      in.number("sm_request_width", "bytes/SM cycle", {1, 1024}, "Data that one SM can send to the crossbar.");
  double sm_request_rate =
      in.number("sm_request_rate", "packets/SM cycle", {0.01, 16}, "Requests that one SM can send to the crossbar.");
  double sm_reply_width =
      in.number("sm_reply_width", "bytes/SM cycle", {1, 1024}, "Data that one SM can receive from the crossbar.");
  double gpc_request_width = in.number("gpc_request_width", "bytes/L2 cycle", {1, 16384},
                                       "Data that the SMs of a GPC can send to the crossbar together.");
  double gpc_request_rate = in.number("gpc_request_rate", "packets/L2 cycle", {0.01, 256},
                                      "Requests that the SMs of a GPC can send to the crossbar together.");
  double gpc_reply_width = in.number("gpc_reply_width", "bytes/L2 cycle", {1, 16384},
                                     "Data that the SMs of a GPC can receive from the crossbar together.");
  int request_latency =
      in.integer("request_latency", "L2 cycles", {0, 1e5}, "From a GPC to an L2 slice of its own partition.");
  int reply_latency =
      in.integer("reply_latency", "L2 cycles", {1, 1e5}, "From an L2 slice back to an SM of its own partition.");
};

struct GpcCacheSettings {
  Section in;
  int size = in.integer("size", "KiB", {2, 65536},
                        "Capacity of the cache for code and constants that the SMs of a GPC share.");
  int latency = in.integer("latency", "SM cycles", {0, 1e5},
                           "From an SM's miss on code or constants to their arrival, if the GPC's cache has them.");
  double constant_interval = in.number(
      "constant_interval", "SM cycles", {0, 1e3},
      "SMs that start together miss on the same constants, and a GPC's cache answers one of them in this time.");
  int fetch_lines = in.integer("fetch_lines", "lines", {1, 64},
                               "A miss on code in a GPC's cache fetches this many lines, from the missing one on.");
  double fill_width = in.number("fill_width", "bytes/L2 cycle", {1, 4096},
                                "The bandwidth with which a launch prefetches code into each GPC's cache.");
};

struct L2Settings {
  Section in;
  double clock = in.number("clock", "MHz", {10, 1e4}, "Clock of L2 and the crossbar.");
  int partitions =
      in.integer("partitions", "", {1, 16},
                 "Partitions of L2. An SM sends requests only to its own, which keeps copies of the others' lines.");
  int slices = in.integer("slices", "", {1, 1024}, "Slices of L2 in all partitions together.");
  int slice_size = in.integer("slice_size", "KiB", {2, 16384}, "Capacity of one slice of L2.");
  int ways = in.integer("ways", "lines", {1, most_ways}, "Lines in a set of L2.");
  PolicyChoice<Replacement> replacement{in, "replacement", "The replacement policy of L2."};
  PolicyChoice<Prefetcher> prefetcher{in, "prefetcher", "The prefetcher of L2."};
  int mshrs = in.integer("mshrs", "lines", {0, 65536},
                         "Lines that a slice can be fetching from memory at once, and as many from other partitions. "
                         "With 0, there is no limit.");
  int dirty_ways =
      in.integer("dirty_ways", "lines", {1, most_ways},
                 "Dirty lines that a set of L2 may hold before the least recently used one is written back.");
  int copy_age = in.integer("copy_age", "lines", {0, most_ways},
                            "A copy of another partition's line is evicted ahead of the replacement policy's choice "
                            "once this many lines of its set were used more recently.");
  PolicyChoice<AddressMap> address_map{
      in, "address_map", "The map from an address to its L2 slice and set, and to its DRAM pseudo-channel and bank."};
  int interleave = in.integer("interleave", "lines", {1, 4096}, "Consecutive lines that share a slice of L2.");
  int partition_interleave = in.integer("partition_interleave", "lines", {1, 1 << 20},
                                        "Consecutive lines whose home is in the same partition of L2.");
  int fetch_sectors =
      in.integer("fetch_sectors", "sectors", {1, 4}, "A miss in L2 fetches an aligned group of this many sectors.");
  bool keeps_copies = in.flag("keeps_copies", "Whether a copy to the device leaves its data in L2.");
  int latency =
      in.integer("latency", "L2 cycles", {0, 1e5}, "From a look-up that hits in L2 until its reply leaves the slice.");
  double read_width = in.number("read_width", "bytes/L2 cycle", {1, 1024}, "Data that one slice can read.");
  double write_width =
      in.number("write_width", "bytes/L2 cycle", {1, 1024}, "Data that one slice can store for writes.");
  double fill_width = in.number("fill_width", "bytes/L2 cycle", {1, 1024},
                                "Data from memory or from another partition that a slice's write port can store.");
  double atomic_interval = in.number("atomic_interval", "L2 cycles", {0.01, 1000},
                                     "The time that a slice takes for one atomic operation on the words of a sector.");
  double float_atomic_latency = in.number("float_atomic_latency", "L2 cycles", {0, 1000},
                                          "From a floating-point atomic to the next on the same word.");
  int merged_reads = in.integer("merged_reads", "requests", {1, 255},
                                "Reads of the same sectors that the L2 request coalescer can serve with one access.");
  int merge_window =
      in.integer("merge_window", "L2 cycles", {0, 1e5},
                 "How long after a read has found its data the L2 request coalescer still lets others join it.");
  int fabric_latency =
      in.integer("fabric_latency", "L2 cycles", {1, 1e5}, "The one-way latency between two partitions of L2.");
  double fabric_width =
      in.number("fabric_width", "bytes/L2 cycle", {1, 1024}, "Data that a slice can send to the other partitions.");

  [[nodiscard]] std::int64_t bytes() const { return slice_size * kib * slices; }
};

struct DramSettings {
  Section in;
  int stacks = in.integer("stacks", "stacks", {1, 64},
                          "HBM stacks in the package. They set the capacity, and `dram.channels` follows them.");
  double stack_capacity = in.number("stack_capacity", "GiB", {1e-6, 1e6}, "The capacity of one HBM stack.");
  int stack_channels =
      in.integer("stack_channels", "", {1, 1024}, "DRAM channels of one HBM stack. `dram.channels` follows them.");
  double reserved =
      in.number("reserved", "GiB", {0, 1e6}, "HBM that holds no data of the program, such as the driver's own.");
  double clock = in.number("clock", "MHz", {10, 2e4}, "The data clock of DRAM. Data moves on both edges.");
  int channels =
      in.integer("channels", "", {1, 1024}, "DRAM channels of the whole GPU. The slices of L2 share them evenly.");
  int pseudo_channels = in.integer("pseudo_channels", "", {1, 8},
                                   "Pseudo-channels in a DRAM channel. Each has its own bus and memory controller.");
  int bus_width = in.integer("bus_width", "bits", {8, 1024}, "Width of a pseudo-channel's data bus.");
  int banks = in.integer("banks", "", {1, 256}, "Banks in a pseudo-channel.");
  int row_size = in.integer("row_size", "lines", {1, 512}, "Size of a DRAM row, in 128-byte lines.");
  Time latency = in.time("latency", {1, 1e6}, "From a column read to its data being in L2, controller included.");
  Time activate = in.time("activate", {0, 1e4}, "From opening a row to accessing it (tRCD).");
  Time precharge = in.time("precharge", {0, 1e4}, "The time to close a row (tRP).");
  Time row_active = in.time("row_active", {0, 1e4}, "The least time that a row stays open (tRAS).");
  Time activate_gap = in.time("activate_gap", {0, 1e4},
                              "The least time between two activations in one pseudo-channel (tRRD, or tFAW / 4).");
  Time write_recovery = in.time("write_recovery", {0, 1e4}, "From a write to closing its row (tWR).");
  Time read_to_write =
      in.time("read_to_write", {0, 1e4}, "The time for which the data bus is idle when it turns from reads to writes.");
  Time write_to_read =
      in.time("write_to_read", {0, 1e4}, "The time for which the data bus is idle when it turns from writes to reads.");
  Time refresh_interval =
      in.time("refresh_interval", {100, 1e9}, "The time between two refreshes of one bank (tREFI).");
  Time refresh = in.time("refresh", {0, 1e5}, "How long a refresh blocks a bank (tRFC).");
  int refresh_groups =
      in.integer("refresh_groups", "", {1, 256},
                 "Groups of banks that take turns to refresh. With 1, all banks of a pseudo-channel refresh at once.");
  PolicyChoice<DramScheduler> scheduler{in, "scheduler", "The scheduler of each memory controller."};
  PolicyChoice<RowPolicy> row_policy{in, "row_policy", "Whether a DRAM row stays open after an access."};
  int reorder_depth = in.integer("reorder_depth", "requests", {1, 1024},
                                 "How many of the oldest queued requests the DRAM scheduler chooses from.");
  int write_batch = in.integer("write_batch", "requests", {1, 1024},
                               "Writes that a memory controller gathers before its bus turns to them.");
  int write_queue = in.integer("write_queue", "requests", {1, 65536},
                               "Writes that a channel can hold before its slice stops acknowledging stores.");

  /// What the program's data may take.
  [[nodiscard]] std::uint64_t capacity_bytes() const {
    return static_cast<std::uint64_t>(std::max(stacks * stack_capacity - reserved, 0.0) * kib * mib);
  }
  [[nodiscard]] Time sector_time() const { return from_nanoseconds(sector_bytes * 8 * 1e3 / (2 * clock * bus_width)); }
};

}  // namespace warpstack::gpu
