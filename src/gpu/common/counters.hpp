#pragma once

#include <cstdint>

#include "base/counters.hpp"
#include "policies/choice.hpp"

namespace warpstack::gpu {

#define WARPSTACK_COUNTERS(X)                                                                                  \
  X(warp_instructions, "instructions", "Instructions issued, counted once per warp.")                          \
  X(thread_instructions, "instructions", "Instructions issued, counted once per active lane.")                 \
  X(l1_read_sectors, "sectors", "Global reads presented to L1.")                                               \
  X(l1_read_misses, "sectors", "Global reads that missed in L1.")                                              \
  X(l1_write_sectors, "sectors", "Global writes presented to L1.")                                             \
  X(l2_read_sectors, "sectors", "Data reads from SMs that reached L2.")                                        \
  X(l2_read_misses, "sectors", "Data reads that L2 had to fetch from memory or from the other partition.")     \
  X(l2_write_sectors, "sectors", "Writes from SMs that reached L2.")                                           \
  X(l2_fabric_sectors, "sectors", "Data that crossed the link between the L2 partitions.")                     \
  X(dram_read_sectors, "sectors", "Reads from DRAM.")                                                          \
  X(dram_write_sectors, "sectors", "Writes to DRAM.")                                                          \
  X(shared_wavefronts, "passes",                                                                               \
    "Wavefronts: passes through the shared-memory banks, with shuffles, reads of a CTA's index in x "          \
    "or in its cluster, and memory instructions that no lane executes.")                                       \
  X(l1_read_hits, "sectors", "Global reads that found their data in L1 or on its way there.")                  \
  X(l1_write_hits, "sectors", "Global writes whose sector was in L1 already.")                                 \
  X(shared_bank_conflicts, "passes", "Extra wavefronts that bank conflicts added to shared loads and stores.") \
  X(local_read_sectors, "sectors", "Local-memory reads presented to L1.")                                      \
  X(local_read_misses, "sectors", "Local-memory reads that missed in L1.")                                     \
  X(local_write_sectors, "sectors", "Local-memory writes presented to L1.")                                    \
  X(merged_write_sectors, "sectors", "Writes that joined an earlier write before leaving their SM.")           \
  X(merged_read_sectors, "sectors", "Reads that the L2 request coalescer joined to another.")                  \
  X(l2_read_hits, "sectors", "Data reads that found their data in the L2 slice or on its way there.")          \
  X(l2_atomic_sectors, "sectors", "Atomics and reductions that reached L2.")                                   \
  X(dram_activations, "rows", "DRAM rows opened.")                                                             \
  X(instruction_misses, "lines", "Lines of code that an SM fetched from outside.")                             \
  X(constant_misses, "lines", "Lines of constants that an SM fetched from outside.")                           \
  X(flash_read_sectors, "sectors", "L2 misses of data that lives in flash.")                                   \
  X(flash_write_sectors, "sectors", "Write-backs from L2 of data that lives in flash.")                        \
  X(host_read_sectors, "sectors", "Reads of pinned host memory, and of managed memory that had yet to move.")  \
  X(host_write_sectors, "sectors", "Writes and atomics to such memory.")                                       \
  X(peer_read_sectors, "sectors", "Reads of another GPU's memory, by kernels and copies.")                     \
  X(peer_write_sectors, "sectors", "Writes and atomics to such memory.")                                       \
  X(link_sectors, "sectors", "Data that collectives sent to other GPUs of the node.")                          \
  X(network_sectors, "sectors", "Data that collectives sent to other nodes.")                                  \
  X(tma_read_sectors, "sectors", "Reads and prefetches that TMA sent to L2, tensor maps included.")            \
  X(tma_write_sectors, "sectors", "Writes and reductions that TMA sent to L2.")                                \
  X(descriptor_misses, "tensor maps", "Tensor maps that TMA had to fetch.")                                    \
  X(cluster_bytes, "bytes", "Data that SMs read from or wrote to each other's shared memory.")                 \
  X(waived_waits, "waits", "Waits on memory that ended without their write, which could never have come.")     \
  X(fp16_flops, "operations", "16-bit adds and multiplies outside the tensor cores. A multiply-add is two.")   \
  X(fp32_flops, "operations", "32-bit adds and multiplies outside the tensor cores. A multiply-add is two.")   \
  X(fp64_flops, "operations", "64-bit adds and multiplies outside the tensor cores. A multiply-add is two.")   \
  X(tensor_flops, "operations", "Adds and multiplies of any type in the tensor cores. A multiply-add is two.") \
  X(tensor_fp16_flops, "operations", "Tensor-core adds and multiplies on FP16 inputs.")                        \
  X(tensor_bf16_flops, "operations", "Tensor-core adds and multiplies on BF16 inputs.")                        \
  X(tensor_tf32_flops, "operations", "Tensor-core adds and multiplies on TF32 inputs.")                        \
  X(tensor_fp8_flops, "operations", "Tensor-core adds and multiplies on FP8, FP6 and FP4 inputs.")             \
  X(tensor_fp64_flops, "operations", "Tensor-core adds and multiplies on FP64 inputs.")                        \
  X(tensor_integer_flops, "operations", "Tensor-core adds and multiplies on integers or bits.")                \
  X(fp16_lanes, "lanes", "Active lanes of FP16 instructions.")                                                 \
  X(fp32_lanes, "lanes", "Active lanes of FP32 instructions.")                                                 \
  X(fp64_lanes, "lanes", "Active lanes of FP64 instructions.")                                                 \
  X(integer_lanes, "lanes", "Active lanes of integer, logic, move and compare instructions.")                  \
  X(imad_lanes, "lanes", "Active lanes of integer multiplies.")                                                \
  X(sfu_lanes, "lanes", "Active lanes of special functions and slow conversions.")                             \
  X(l1_words, "words", "Data of global and local loads, stores and atomics, for each active lane.")            \
  X(shared_read_words, "words", "Data of shared loads, shared atomics and shuffles, for each active lane.")    \
  X(shared_write_words, "words", "Data of stores and async copies to shared memory, for each active lane.")    \
  X(l2_requests, "lines", "Requests for data that reached L2, merged ones included. Each is within one line.") \
  X(register_reads, "words", "Registers that active lanes read, without reused ones and warpgroup MMAs.")      \
  X(register_writes, "words", "Registers that active lanes wrote, without warpgroup MMAs.")                    \
  X(occupied_sm_cycles, "SM cycles", "Cycles in which an SM held a CTA, summed over the SMs.")                 \
  X(unknown_instructions, "instructions", "Instructions of unknown opcodes, timed as integer instructions.")   \
  X(l1_prefetch_sectors, "sectors", "Reads that L1's prefetcher sent to L2.")                                  \
  X(l1_useful_prefetches, "lines", "Lines that L1 prefetched and a load then used.")                           \
  X(l2_prefetch_sectors, "sectors", "Reads that L2's prefetcher started.")                                     \
  X(l2_useful_prefetches, "lines", "Lines that L2 prefetched and a read then used.")                           \
  X(l1_mshr_stalls, "requests", "L1 misses that waited for a free MSHR.")                                      \
  X(l2_mshr_stalls, "requests", "L2 misses that waited for a free MSHR.")                                      \
  X(dram_row_hits, "requests", "DRAM requests whose row was open already.")                                    \
  X(spread_ctas, "CTAs", "CTAs of a grid that was sized for the traced card and spread over this machine.")    \
  X(warps, "warps", "Warps that ran.")                                                                         \
  X(ctas, "CTAs", "CTAs that ran.")

// Every cycle of a resident warp goes to exactly one of these.
#define WARPSTACK_STALLS(X)                                                                                \
  X(issued, "warp cycles", "The warp issued an instruction.")                                              \
  X(not_selected, "warp cycles", "The warp was ready, but the scheduler chose another warp.")              \
  X(pipe_busy, "warp cycles", "The warp was ready, but its pipe or a register bank was busy.")             \
  X(memory_queue, "warp cycles", "The warp was ready, but the load/store queue was full.")                 \
  X(dependence, "warp cycles", "The warp waited for an arithmetic result.")                                \
  X(shared_memory, "warp cycles", "The warp waited for shared memory or a shuffle.")                       \
  X(global_memory, "warp cycles", "The warp waited for global or local memory.")                           \
  X(flash, "warp cycles", "The warp waited for flash, or behind an access or a warp that did.")            \
  X(constant, "warp cycles", "The warp waited for a constant.")                                            \
  X(tensor, "warp cycles", "The warp waited for a matrix product.")                                        \
  X(barrier, "warp cycles", "The warp waited for other warps at a barrier.")                               \
  X(mbarrier, "warp cycles", "The warp waited for an mbarrier, and so mostly for TMA or for other warps.") \
  X(polling, "warp cycles", "The warp waited for a word of memory to change, or for the kernel before.")   \
  X(branch, "warp cycles", "The warp waited for a branch to resolve or for lanes to reconverge.")          \
  X(instruction_fetch, "warp cycles", "The warp waited for code.")                                         \
  X(fence, "warp cycles", "The warp waited for its earlier writes to be visible.")                         \
  X(sleep, "warp cycles", "The warp asked to sleep.")

// Each counts how long the unit was busy, summed over all its copies on the chip.
#define WARPSTACK_UNITS(X)                                                              \
  X(issue, "SM cycles", "The warp schedulers.")                                         \
  X(fp32, "SM cycles", "The FP32 pipes, doing FP32.")                                   \
  X(imad_fp16, "SM cycles", "The first FP32 pipe, multiplying integers or doing FP16.") \
  X(integer, "SM cycles", "The integer and logic pipe.")                                \
  X(fp64, "SM cycles", "The FP64 pipe.")                                                \
  X(sfu, "SM cycles", "The special-function and conversion pipe.")                      \
  X(uniform, "SM cycles", "The uniform pipe.")                                          \
  X(tensor, "SM cycles", "The tensor cores.")                                           \
  X(auxiliary, "SM cycles", "The path to special registers, constants and textures.")   \
  X(l1, "SM cycles", "The pipeline that L1 and shared memory share.")                   \
  X(tma, "ps", "Each SM's tensor memory accelerator.")                                  \
  X(cluster_link, "ps", "Each SM's link to the others of its cluster.")                 \
  X(sm_requests, "ps", "Each SM's link to the interconnect.")                           \
  X(sm_replies, "ps", "Each SM's link from the interconnect.")                          \
  X(gpc_requests, "ps", "Each GPC's link to the crossbar.")                             \
  X(gpc_replies, "ps", "Each GPC's link from the crossbar.")                            \
  X(l2_reads, "ps", "The L2 slices' read ports.")                                       \
  X(l2_writes, "ps", "The L2 slices' write ports.")                                     \
  X(l2_atomics, "ps", "The L2 slices' atomic units.")                                   \
  X(fabric, "ps", "The link between the L2 partitions.")                                \
  X(dram, "ps", "The DRAM data buses.")                                                 \
  X(link_sends, "ps", "The link to the other GPUs of the node.")                        \
  X(link_receives, "ps", "The link from the other GPUs of the node.")                   \
  X(dispatch, "ps", "The unit that retires CTAs.")

WARPSTACK_DECLARE_COUNTERS(Counter, all_counters, WARPSTACK_COUNTERS);
WARPSTACK_DECLARE_COUNTERS(Stall, all_stalls, WARPSTACK_STALLS);
WARPSTACK_DECLARE_COUNTERS(Unit, all_units, WARPSTACK_UNITS);

constexpr bool counts_sm_cycles(Unit unit) { return declaration_of(unit).unit == "SM cycles"; }

/// What one kernel did.
struct Counts : CounterSet<std::int64_t, most_policy_counters, Counter, Stall, Unit> {
  [[nodiscard]] std::int64_t warp_cycles() const {
    std::int64_t cycles = 0;
    for (const auto& stall : all_stalls) cycles += (*this)[stall.key];
    return cycles;
  }

  friend Counts operator-(Counts counts, const Counts& earlier) {
    counts -= earlier;
    return counts;
  }
};

}  // namespace warpstack::gpu
