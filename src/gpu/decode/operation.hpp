#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "gpu/common/counters.hpp"
#include "gpu/common/mbarrier_update.hpp"
#include "gpu/common/packet.hpp"
#include "isa/opcode.hpp"

namespace warpstack::gpu {

/// What must be free in a sub-core for an instruction to issue.
enum class Pipe : std::uint8_t {
  none,
  fp32,        ///< Either FP32 pipe
  fp32_first,  ///< The one that can also multiply integers and do FP16
  integer,
  fp64,
  sfu,
  uniform,
  tensor,
  auxiliary,  ///< Special registers, constants, textures and cross-lane reductions
  memory,
};
inline constexpr int pipe_count = static_cast<int>(Pipe::memory) + 1;

/// Results pass between the two FP32 pipes at no extra cost.
constexpr Pipe bypass_group(Pipe pipe) { return pipe == Pipe::fp32_first ? Pipe::fp32 : pipe; }

/// What an instruction does beyond occupying its pipe.
enum class Action : std::uint8_t {
  compute,  ///< Gives its results after a fixed latency
  constant_load,
  load,
  store,
  atomic,
  shuffle,
  async_copy,
  async_commit,
  async_wait,
  warpgroup_mma,
  warpgroup_wait,
  barrier_wait,
  barrier_arrive,
  invalidate_l1,
  async_arrive,
  tma_commit,
  tensor_copy,
  bulk_copy,
  listed_copy,
  descriptor_prefetch,
  mbarrier_create,
  mbarrier_update,
  mbarrier_wait,
  remote_store,
  cluster_arrive,
  cluster_wait,
  give_registers,
  take_registers,
  trigger_dependents,
  predecessor_wait,
  tcgen_mma,
  tcgen_copy,
  tcgen_commit,
  take_columns,
  give_columns,
  cancel_cluster,
};

/// What each active lane of an instruction does to an mbarrier.
struct MbarrierEffect {
  std::int8_t arrivals = 0;
  std::int8_t arrivals_per_operand = 0;
  std::int8_t bytes = 0;
  std::int8_t bytes_per_operand = 0;
  bool drops = false;
  /// Only such an instruction heeds the rank in its address.
  bool reaches_cluster = false;

  [[nodiscard]] MbarrierUpdate update(SharedAddress barrier, std::uint64_t operand) const {
    // An mbarrier's counts have 20 bits.
    const auto amount = static_cast<std::int32_t>(operand & 0xfffff);
    return {barrier, arrivals + arrivals_per_operand * amount, bytes + bytes_per_operand * amount, drops};
  }
};

inline constexpr int warps_per_warpgroup = 4;
inline constexpr int barriers_per_cta = 16;
inline constexpr int dependence_counters = 6;
inline constexpr std::uint8_t no_counter = 7;

/// An entry of a warp's scoreboard.
using RegisterId = std::uint16_t;
/// Never written, so always ready.
inline constexpr RegisterId no_source = 0;
/// Never read.
inline constexpr RegisterId no_result = 1;
inline constexpr RegisterId first_predicate = 2;

/// Costs that an instruction is spared, in a replay that measures them.
struct Reliefs {
  /// Its lanes' global addresses are consecutive.
  bool is_coalesced : 1 = false;
  /// Its lanes meet in no bank of shared memory, and if it is an atomic, on no word that any other lane updates.
  bool has_no_conflicts : 1 = false;
  /// Threads are sorted by their paths, so after a branch, a warp skips it unless one chosen lane ran it.
  bool is_regrouped : 1 = false;
  /// Its code is in the SM.
  bool is_fetched : 1 = false;
  /// Once its pipeline has filled, a TMA load is complete when its last request leaves.
  bool runs_ahead : 1 = false;
};

/// A static instruction decoded for one machine: numbers only, so that issuing it needs no look-up.
struct Operation {
  Action action = Action::compute;
  Pipe pipe = Pipe::none;
  Unit unit = Unit::issue;
  /// What a warp is said to wait for: when it needs this result, and during `issue_gap`.
  Stall result_stall = Stall::dependence;
  Stall gap_stall = Stall::dependence;
  std::uint16_t interval = 0;
  std::uint16_t latency = 0;
  /// The least time to the warp's next instruction.
  std::uint32_t issue_gap = 1;
  std::uint32_t pc = 0;

  /// Dependences are either these counters, or the registers below.
  bool has_control_bits = false;
  std::uint8_t awaited_counters = 0;
  std::uint8_t write_counter = no_counter;
  std::uint8_t read_counter = no_counter;
  bool counted_in_order = false;
  Reliefs reliefs;

  std::array<RegisterId, 4> sources{};
  RegisterId guard = no_source;
  RegisterId result = no_result;
  std::uint16_t result_width = 1;
  std::array<RegisterId, 2> predicate_results{no_result, no_result};
  /// Cycles that it reads each register bank for: in general, and straight after the instruction before it, whose
  /// operands it can reuse.
  std::array<std::uint8_t, 2> bank_reads{};
  std::array<std::uint8_t, 2> bank_reads_with_reuse{};
  std::span<const RegisterId> more_sources;

  bool is_branch = false;
  bool is_unknown = false;
  /// Its unit serves all sub-cores, each instruction for `interval`.
  bool is_sm_wide = false;
  bool has_addresses = false;
  bool has_values = false;
  /// It waits for other warps, and the simulation decides for how long: see `BlockingWaits`.
  bool may_block = false;
  /// A check of an mbarrier that lets its warp go on, until an instruction needs the answer.
  bool checks_ahead = false;
  /// It does nothing but occupy its pipe and give its results, and reads nothing from the trace.
  bool is_plain = false;
  /// It cannot issue without the constant. A constant load can.
  bool reads_constant = false;
  /// Byte offset in the kernel's constants.
  std::uint32_t constant_offset = 0;

  isa::MemorySpace space = isa::MemorySpace::none;
  RequestType type = RequestType::read;
  std::uint8_t access_bytes = 4;
  /// Lanes that give addresses: fewer than all for a matrix load.
  std::uint8_t address_lanes = 32;
  bool moves_matrices = false;
  bool floating = false;
  /// Lanes that increment one word of shared memory share a pass, and a swap needs two in any memory.
  enum class AtomicKind : std::uint8_t { plain, increment, compare_and_swap } atomic_kind{};

  /// A barrier's number and its warps (0 for all), a wait's counter and the groups that it allows, an MMA's
  /// shared-memory passes (of a `tcgen_mma`, whether A takes any), or the registers that a warp asks for.
  std::uint8_t barrier = 0;
  std::uint16_t count = 0;
  /// The trace gives a barrier's thread count but not its number.
  bool barrier_unknown = false;
  bool closes_group = false;
  bool multicasts = false;
  /// It acts for a pair of CTAs.
  bool is_paired = false;
  /// In x, or within its cluster. The card counts that as a wavefront of shared memory.
  bool reads_cta_index = false;
  MbarrierEffect mbarrier;
};

}  // namespace warpstack::gpu
