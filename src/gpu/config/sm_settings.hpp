#pragma once

#include <string>
#include <vector>

#include "base/parameters.hpp"
#include "gpu/config/memory_settings.hpp"
#include "policies/warp_scheduler/warp_scheduler.hpp"

namespace warpstack::gpu {

inline constexpr int most_sub_cores = 4;
inline constexpr int most_warps_per_sm = most_sub_cores * most_warps_per_sub_core;

struct SmSettings {
  Section in;
  double clock = in.number("clock", "MHz", {10, 1e4}, "Clock of the SMs. Results count its cycles.");
  int sub_cores = in.integer("sub_cores", "", {1, most_sub_cores},
                             "Sub-cores in an SM. Each has a warp scheduler and its own pipes.");
  int warps = in.integer("warps", "warps", {1, most_warps_per_sm}, "Warps that can be resident in an SM.");
  int ctas = in.integer("ctas", "CTAs", {1, most_warps_per_sm}, "CTAs that can be resident in an SM.");
  int registers = in.integer("registers", "registers", {32, 1 << 24}, "32-bit registers in an SM.");
  int register_step =
      in.integer("register_step", "registers", {1, 65536}, "A warp's registers are allocated in multiples of this.");
  int register_banks = in.integer("register_banks", "", {1, 2}, "Banks of registers in a sub-core.");
  int register_ports =
      in.integer("register_ports", "operands/SM cycle", {1, 3}, "Operands that one register bank can read in a cycle.");
  int operand_window =
      in.integer("operand_window", "SM cycles", {0, 64}, "How far operand reads may fall behind before issue stalls.");
  PolicyChoice<WarpScheduler> scheduler{in, "scheduler",
                                        "The warp scheduler, which picks among a sub-core's ready warps."};
  int bypass_latency = in.integer("bypass_latency", "SM cycles", {0, 100},
                                  "Added to a result's latency when it goes from one pipe to another.");
  int guard_latency = in.integer("guard_latency", "SM cycles", {0, 100},
                                 "Added to a predicate's latency when it guards an instruction or a branch.");
  bool runs_unknown_opcodes = in.flag(
      "runs_unknown_opcodes",
      "Whether an instruction of an unknown opcode is timed as an integer instruction. Otherwise it stops the run.");
  int drain_latency =
      in.integer("drain_latency", "SM cycles", {1, 1000},
                 "How long a warp pauses after an instruction whose control bits say to let the pipes drain.");
  int branch_latency =
      in.integer("branch_latency", "SM cycles", {1, 1000}, "From a branch not taken to the next instruction.");
  int jump_latency = in.integer("jump_latency", "SM cycles", {1, 1000}, "From a taken branch to its target.");
  int divergence_latency = in.integer("divergence_latency", "SM cycles", {0, 1000},
                                      "Added to a branch's latency when a warp splits or switches to its other lanes.");
  int cta_index_latency = in.integer("cta_index_latency", "SM cycles", {1, 1000},
                                     "From a read of the CTA's index in its grid to an instruction that needs it.");
  int barrier_latency =
      in.integer("barrier_latency", "SM cycles", {1, 1000}, "From the last arrival at a barrier to its release.");
  int barrier_count_latency = in.integer("barrier_count_latency", "SM cycles", {0, 1000},
                                         "Added to a barrier's latency when it also reduces a predicate.");
  int barrier_interval = in.integer("barrier_interval", "SM cycles", {0, 1000},
                                    "The least time between two arrivals at an SM's named barriers.");
  int cta_fence_latency =
      in.integer("cta_fence_latency", "SM cycles", {1, 1e5}, "The latency of a memory fence within the SM.");
  int gpu_fence_latency = in.integer("gpu_fence_latency", "SM cycles", {1, 1e5},
                                     "The latency of a memory fence that reaches L2 or beyond.");
};

struct PipeSettings {
  Section in;
  std::string example;
  std::string pipe = "its pipe in a sub-core";
  int latency = in.integer("latency", "SM cycles", {1, 1e4},
                           "From the issue of " + example + ", to the issue of an instruction that needs its result.");
  int interval =
      in.integer("interval", "SM cycles", {1, 1e3}, "The time for which " + example + ", occupies " + pipe + ".");
};

struct PipesSettings {
  Section in;
  int fp32_pipes =
      in.integer("fp32_pipes", "", {1, 2}, "FP32 pipes in a sub-core. The first also takes IMAD and FP16.");
  PipeSettings fp32{in.section("fp32"), "a 32-bit float add or multiply, such as FFMA"};
  PipeSettings fp16{in.section("fp16"), "a 16-bit float add or multiply, such as HFMA2"};
  PipeSettings integer{in.section("integer"), "an integer add, move or comparison, such as IADD3"};
  PipeSettings integer_multiply{in.section("integer_multiply"), "an integer multiply, such as IMAD"};
  PipeSettings wide_multiply{in.section("wide_multiply"), "a multiply with a 64-bit result, such as IMAD.WIDE"};
  PipeSettings fp64{in.section("fp64"), "a 64-bit float operation, such as DFMA"};
  PipeSettings special_function{in.section("special_function"), "a special function, such as MUFU or POPC"};
  PipeSettings conversion{in.section("conversion"), "a slow type conversion, such as F2I"};
  PipeSettings uniform{in.section("uniform"), "an operation on uniform registers, such as UIADD3"};
  PipeSettings special_register{in.section("special_register"), "a read of a special register, such as S2R",
                                "a unit that all sub-cores share"};
  PipeSettings cross_lane{in.section("cross_lane"), "an operation across lanes, such as REDUX"};
  PipeSettings constant_load{in.section("constant_load"), "a load of a constant, such as LDC",
                             "a unit that all sub-cores share"};
  PipeSettings texture{in.section("texture"), "a texture instruction, such as TEX"};
};

struct TensorSettings {
  Section in;
  int mma_rate = in.integer(
      "mma_rate", "multiply-adds/SM cycle", {1, 1e6},
      "16-bit throughput of one sub-core's tensor core for a warp's own MMA (HMMA). Other types scale by width.");
  int warpgroup_rate = in.integer("warpgroup_rate", "multiply-adds/SM cycle", {1, 1e6},
                                  "16-bit throughput of one sub-core's tensor core for a warpgroup MMA (HGMMA).");
  int fp64_rate = in.integer("fp64_rate", "multiply-adds/SM cycle", {1, 1e6},
                             "FP64 throughput of one sub-core's tensor core (DMMA).");
  int fp64_rows =
      in.integer("fp64_rows", "rows", {1, 1024}, "An FP64 MMA with fewer rows takes as long as one with this many.");
  int latency =
      in.integer("latency", "SM cycles", {0, 1e4}, "From a warp's own MMA leaving the tensor core to its result.");
  int warpgroup_latency = in.integer("warpgroup_latency", "SM cycles", {0, 1e4},
                                     "From a warpgroup MMA leaving the tensor cores to its result.");
  int warpgroup_interval =
      in.integer("warpgroup_interval", "SM cycles", {1, 1e4},
                 "The least time for which a warpgroup MMA occupies the tensor cores, however small it is.");
  int issue_delay =
      in.integer("issue_delay", "SM cycles", {0, 100},
                 "Added to the issue of an arithmetic instruction while warpgroup MMAs use the registers.");
  int pipe_delay = in.integer("pipe_delay", "SM cycles", {0, 100},
                              "Added to the interval of an arithmetic pipe while warpgroup MMAs use the registers.");
  int warpgroup_queue = in.integer("warpgroup_queue", "instructions", {1, 64},
                                   "Warpgroup MMAs that can be issued ahead of the tensor cores.");
};

struct L1Settings {
  Section in;
  int size = in.integer("size", "KiB", {2, 16384}, "Capacity of L1 and shared memory together.");
  int reserved = in.integer("reserved", "KiB", {0, 1024},
                            "What L1 cannot use of the space that shared memory leaves. It is at most half of that.");
  int ways = in.integer("ways", "lines", {1, most_ways}, "Lines in a set of L1.");
  PolicyChoice<Replacement> replacement{in, "replacement", "The replacement policy of L1."};
  PolicyChoice<Prefetcher> prefetcher{in, "prefetcher", "The prefetcher of L1."};
  int mshrs = in.integer("mshrs", "lines", {0, 65536},
                         "Lines that L1 can be fetching at once. With 0, only l1.read_credits limits them.");
  std::string bypass =
      in.choice("bypass", {"none", "global", "all"},
                "With `global`, every access to global memory bypasses L1, and with `all`, local memory does too. "
                "With `none`, only instructions that ask to do so.");
  std::string write_policy = in.choice(
      "write_policy", {"allocate", "no_allocate", "evict"},
      "What a global store does in L1. `allocate` puts its line there, `no_allocate` only updates a line that is "
      "there already, and `evict` removes that line.");
  bool flush = in.flag(
      "flush",
      "Whether each kernel starts with an empty L1. A change of the shared-memory carve-out always empties it.");
  int latency = in.integer("latency", "SM cycles", {1, 1e4},
                           "From the issue of a load that hits in L1 to the issue of a dependent instruction.");
  int fill_latency = in.integer("fill_latency", "SM cycles", {1, 1e4},
                                "From the arrival of a miss's data to the issue of a dependent instruction.");
  int pass_latency = in.integer("pass_latency", "SM cycles", {1, 100},
                                "What each further wavefront, and each further register, adds to a load's latency.");
  int lookups = in.integer("lookups", "lines/SM cycle", {1, 32}, "Tags of one instruction that are looked up at once.");
  int queue = in.integer("queue", "instructions", {1, 64},
                         "Memory instructions of one sub-core that can wait in the load/store queue.");
  int issue_interval =
      in.integer("issue_interval", "SM cycles", {1, 100},
                 "The time that a sub-core takes to hand one address or data register to the load/store unit.");
  int release_latency =
      in.integer("release_latency", "SM cycles", {0, 1e4},
                 "From an instruction leaving the load/store queue until its source registers are free.");
  int return_queues =
      in.integer("return_queues", "", {1, most_warps_per_sm},
                 "Queues in an SM within which misses complete in order. Neighbouring warp slots share one.");
  int read_credits = in.integer("read_credits", "requests", {1, 65536},
                                "Reads that an L1 can have in flight. One of more than two sectors counts twice.");
  int write_credits =
      in.integer("write_credits", "requests", {1, 65536}, "Write requests that an L1 can have unacknowledged.");
  int request_buffer = in.integer("request_buffer", "SM cycles", {0, 1e5},
                                  "The backlog on the SM's link to the crossbar at which L1 stalls.");
  int write_merge_window = in.integer("write_merge_window", "SM cycles", {0, 1e4},
                                      "How long a write can be joined by later writes to its sectors.");
};

struct SharedSettings {
  Section in;
  std::vector<int> carveouts = in.integers("carveouts", "KiB", {0, 16384}, "Sizes that shared memory can be set to.");
  int reserved = in.integer("reserved", "bytes", {0, 65536}, "Shared memory that the system takes for each CTA.");
  int step = in.integer("step", "bytes", {1, 65536}, "A CTA's shared memory is allocated in multiples of this.");
  int banks =
      in.integer("banks", "", {1, 32}, "Banks of shared memory, each four bytes wide. It must be a power of two.");
  int latency = in.integer("latency", "SM cycles", {1, 1e4},
                           "From the issue of a shared load or a shuffle to the issue of a dependent instruction.");
  int atomic_passes = in.integer("atomic_passes", "wavefronts", {1, 100},
                                 "Wavefronts that one round of an atomic on shared memory takes.");
};

struct FetchSettings {
  Section in;
  int code_size = in.integer("code_size", "KiB", {1, 16384}, "Capacity of an SM's instruction cache.");
  int prefetch = in.integer("prefetch", "lines", {0, 256}, "How far ahead of a warp code is fetched.");
  int constant_lines =
      in.integer("constant_lines", "64-byte lines", {1, 65536}, "Capacity of each of an SM's two constant caches.");
};

}  // namespace warpstack::gpu
