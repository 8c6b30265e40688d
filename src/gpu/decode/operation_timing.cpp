#include "gpu/decode/operation_timing.hpp"

#include <algorithm>
#include <bit>

#include "isa/tensor_memory.hpp"
#include "trace/values.hpp"

namespace warpstack::gpu {
namespace {

using isa::Mod;
using isa::Op;
using isa::OpClass;
using isa::Opcode;
using isa::Trait;

std::uint16_t narrow(std::int64_t value) {
  return static_cast<std::uint16_t>(std::clamp<std::int64_t>(value, 0, 0xffff));
}

Operation in_pipe(Pipe pipe, Unit unit, const PipeSettings& timing, Stall stall = Stall::dependence) {
  return {.pipe = pipe,
          .unit = unit,
          .result_stall = stall,
          .interval = narrow(timing.interval),
          .latency = narrow(timing.latency)};
}

/// An instruction on two floats saves an issue, and no time in the pipe.
Operation fp32_operation(const Opcode& opcode, const PipesSettings& pipes) {
  Operation operation = in_pipe(pipes.fp32_pipes > 1 ? Pipe::fp32 : Pipe::fp32_first, Unit::fp32, pipes.fp32);
  if (opcode.is(Trait::two_floats)) operation.interval = narrow(std::int64_t{2} * operation.interval);
  return operation;
}

Operation holding_warp(std::int64_t cycles, Stall stall) {
  return {.gap_stall = stall, .issue_gap = static_cast<std::uint32_t>(std::max<std::int64_t>(cycles, 1))};
}

Operation mma(const Opcode& opcode, const TensorSettings& tensor) {
  const auto [m, n, k] = opcode.matrix_shape();
  const int bits = opcode.matrix_input_bits();
  const int rate = bits == 64 ? tensor.fp64_rate : std::max(1, tensor.mma_rate * 16 / bits);
  const int rows = bits == 64 ? std::max(m, tensor.fp64_rows) : m;
  const int interval = std::max(2, divide_up(rows * n * k / opcode.matrix_sparsity(), rate));
  return {.pipe = Pipe::tensor,
          .unit = Unit::tensor,
          .result_stall = Stall::tensor,
          .interval = narrow(interval),
          .latency = narrow(interval + tensor.latency)};
}

/// Each of the four warps does a quarter of the rows.
Operation warpgroup_mma(const isa::Instruction& instruction, const Opcode& opcode, const Settings& settings) {
  const auto [m, n, k] = opcode.matrix_shape();
  const int bits = opcode.matrix_input_bits();
  const int rate = std::max(1, settings.tensor.warpgroup_rate * 16 / bits);
  const bool a_in_registers = instruction.source_registers() > 1;
  const int shared_bytes = ((a_in_registers ? 0 : m) + n) * k * bits / 8;
  return {.action = Action::warpgroup_mma,
          .pipe = Pipe::tensor,
          .unit = Unit::tensor,
          .interval = narrow(std::max(divide_up(m * n * k / opcode.matrix_sparsity() / warps_per_warpgroup, rate),
                                      settings.tensor.warpgroup_interval)),
          .latency = narrow(settings.tensor.warpgroup_latency),
          .count = narrow(shared_bytes / (settings.shared.banks * 4)),
          .closes_group = instruction.find(isa::OperandKind::group_scoreboard) != nullptr};
}

/// If an operand is in a register, the trace's values replace both as the barrier issues.
Operation barrier(const isa::Instruction& instruction, const Opcode& opcode, const SmSettings& sm) {
  const std::int64_t number = instruction.immediate(0);
  return {.action = opcode.has(Mod::ARV) ? Action::barrier_arrive : Action::barrier_wait,
          .latency = narrow(opcode.has(Mod::RED) ? sm.barrier_count_latency : 0),
          .barrier = static_cast<std::uint8_t>(std::max<std::int64_t>(number, 0) % barriers_per_cta),
          .count = narrow(instruction.immediate(1) / trace::warp_size),
          .barrier_unknown = number == trace::unknown_barrier};
}

Operation fence(const Opcode& opcode, const SmSettings& sm) {
  if (opcode.has(Mod::IVALL)) return {.action = Action::invalidate_l1};
  if (!opcode.is(Op::MEMBAR, Op::FENCE)) return {};
  const bool leaves_sm = opcode.has(Mod::GPU, Mod::GL, Mod::SYS);
  return holding_warp(leaves_sm ? sm.gpu_fence_latency : sm.cta_fence_latency, Stall::fence);
}

RequestType request_type_of(const Opcode& opcode, Action action) {
  if (action == Action::store) return RequestType::write;
  if (action == Action::atomic) return opcode.is(Trait::reduction) ? RequestType::reduction : RequestType::atomic;
  // Volta and Turing mark every ordinary access `SYS`. Only with `STRONG` does the scope matter.
  const bool coherent = opcode.has(Mod::STRONG) && opcode.has(Mod::GPU, Mod::SYS);
  if (coherent || opcode.has(Mod::CG, Mod::CV)) return RequestType::coherent_read;
  return opcode.has(Mod::BYPASS) ? RequestType::uncached_read : RequestType::read;
}

Operation constant_load(const PipeSettings& timing) {
  Operation operation = in_pipe(Pipe::auxiliary, Unit::auxiliary, timing, Stall::constant);
  operation.action = Action::constant_load;
  return operation;
}

Operation::AtomicKind atomic_kind_of(const Opcode& opcode) {
  using enum Operation::AtomicKind;
  return opcode.has(Mod::POPC) ? increment : opcode.has(Mod::CAS) ? compare_and_swap : plain;
}

Operation memory(Action action, const Opcode& opcode, const L1Settings& l1) {
  const int matrices = opcode.matrices_moved();
  const bool sends_data = action == Action::store || action == Action::atomic;
  const int handed_over = (opcode.has(Mod::E) ? 2 : 1) + (sends_data ? opcode.data_registers() : 0);
  const bool stays_in_sm = opcode.is(isa::MemorySpace::shared) || action == Action::shuffle;
  return {.action = action,
          .pipe = Pipe::memory,
          .result_stall = stays_in_sm ? Stall::shared_memory : Stall::global_memory,
          .interval = narrow(std::int64_t{handed_over} * l1.issue_interval),
          .space = opcode.space(),
          .type = request_type_of(opcode, action),
          .access_bytes = static_cast<std::uint8_t>(opcode.access_bytes()),
          .address_lanes = static_cast<std::uint8_t>(matrices > 0 ? 8 * matrices : trace::warp_size),
          .moves_matrices = matrices > 0,
          .floating = action == Action::atomic && opcode.is_floating(),
          .atomic_kind = atomic_kind_of(opcode)};
}

/// These take their operands from uniform registers or go straight to a unit of their own, so no pipe holds them up.
Operation with_own_unit(Action action, int latency, Stall stall) {
  constexpr std::uint16_t operand_read_cycles = 2;
  return {.action = action,
          .pipe = Pipe::auxiliary,
          .unit = Unit::auxiliary,
          .result_stall = stall,
          .interval = operand_read_cycles,
          .latency = static_cast<std::uint16_t>(latency)};
}

Operation tma_operation(const Opcode& opcode) {
  Operation operation =
      with_own_unit(opcode.is(Trait::tensor_copy) ? Action::tensor_copy : Action::bulk_copy, 1, Stall::global_memory);
  operation.multicasts = opcode.has(Mod::MULTICAST);
  operation.is_paired = opcode.has(Mod::_2CTA);
  const bool to_shared = opcode.is(Op::UTMALDG) || opcode.modifier(0) == Mod::S;
  if (opcode.is(Trait::prefetch)) {
    operation.type = RequestType::prefetch;
  } else if (to_shared) {
    operation.type = RequestType::bulk_read;
    operation.space = opcode.modifier(1) == Mod::S ? isa::MemorySpace::shared : isa::MemorySpace::global;
  } else {
    operation.type = opcode.is(Trait::reduction) ? RequestType::reduction : RequestType::write;
  }
  return operation;
}

/// The suffix `AxTy` gives the arrivals and the bytes: 0, 1, or R for the operand. X takes the operand's bytes off.
MbarrierEffect effect_of(const Opcode& opcode) {
  const bool drops = opcode.has(Mod::OPTOUT);
  if (opcode.has(Mod::A1T0, Mod::ARVCNT)) return {.arrivals = 1, .drops = drops};
  if (opcode.has(Mod::ART0)) return {.arrivals_per_operand = 1, .drops = drops};
  if (opcode.has(Mod::A0TR)) return {.bytes_per_operand = 1};
  if (opcode.has(Mod::A0TX)) return {.bytes_per_operand = -1};
  if (opcode.has(Mod::A0T1)) return {.bytes = 1};
  if (opcode.has(Mod::TRANSCNT)) return {.bytes = -1};
  return {.arrivals = 1, .bytes_per_operand = 1, .drops = drops};
}

Operation mbarrier_operation(const Opcode& opcode, const SyncSettings& sync) {
  Action action = Action::compute;
  if (opcode.has(Mod::EXCH)) action = Action::mbarrier_create;
  if (opcode.has(Mod::ARRIVE)) action = Action::mbarrier_update;
  if (opcode.has(Mod::PHASECHK)) action = Action::mbarrier_wait;
  Operation operation = with_own_unit(action, sync.mbarrier_latency, Stall::mbarrier);
  operation.mbarrier = effect_of(opcode);
  operation.mbarrier.reaches_cluster = opcode.has(Mod::RED);
  return operation;
}

Operation register_change(const isa::Instruction& instruction, const Opcode& opcode, const Settings& settings) {
  Operation operation = with_own_unit(opcode.has(Mod::DEALLOC) ? Action::give_registers : Action::take_registers,
                                      settings.pipes.special_register.latency, Stall::dependence);
  operation.count = narrow(instruction.immediate(0) & 0x1ff);
  return operation;
}

Operation tcgen_operation(Action action, const Opcode& opcode, int count = 0) {
  Operation operation = with_own_unit(action, 1, Stall::tensor);
  operation.count = narrow(count);
  operation.multicasts = opcode.has(Mod::MULTICAST, Mod::BROADCAST);
  operation.is_paired = opcode.has(Mod::_2CTA);
  return operation;
}

/// The first attempt waits until it succeeds, so the program's retries have nothing left to take.
Operation column_allocation(const isa::Instruction& instruction, const Settings& settings) {
  const Action takes = instruction.in_polling_loop ? Action::compute : Action::take_columns;
  return with_own_unit(instruction.opcode.has(Mod::FIND_AND_SET) ? takes : Action::give_columns,
                       settings.pipes.special_register.latency, Stall::tensor);
}

Operation tensor_memory_access(const Opcode& opcode, const TensorMemorySettings& memory) {
  const int interval = divide_up(isa::TensorMemoryShape(opcode).bytes(), memory.access_width);
  return {.pipe = Pipe::tensor,
          .unit = Unit::auxiliary,
          .result_stall = Stall::tensor,
          .interval = narrow(interval),
          .latency = narrow(memory.access_latency + interval)};
}

}  // namespace

/// The timer counts in powers of two.
Cycle sleep_cycles(std::uint64_t nanoseconds, const SmSettings& sm) {
  constexpr std::uint64_t longest = 1 << 20;
  return Clock(sm.clock).cycle_at(std::chrono::nanoseconds(std::bit_ceil(std::min(nanoseconds, longest))));
}

Operation time_instruction(const isa::Instruction& instruction, const Settings& settings) {
  const Opcode& opcode = instruction.opcode;
  const PipesSettings& pipes = settings.pipes;
  switch (opcode.op_class()) {
    case OpClass::nop:
    case OpClass::warpgroup_arrive:
      return {};
    case OpClass::fp32:
      return fp32_operation(opcode, pipes);
    case OpClass::fp16:
      return in_pipe(Pipe::fp32_first, Unit::imad_fp16, pipes.fp16);
    case OpClass::unknown:
    case OpClass::integer:
      return in_pipe(Pipe::integer, Unit::integer, pipes.integer);
    case OpClass::integer_multiply:
      return in_pipe(Pipe::fp32_first, Unit::imad_fp16,
                     opcode.has(Mod::WIDE, Mod::HI) ? pipes.wide_multiply : pipes.integer_multiply);
    case OpClass::fp64:
      return in_pipe(Pipe::fp64, Unit::fp64, pipes.fp64);
    case OpClass::special_function:
      return in_pipe(Pipe::sfu, Unit::sfu, pipes.special_function);
    case OpClass::conversion:
      return in_pipe(Pipe::sfu, Unit::sfu, pipes.conversion);
    case OpClass::uniform:
    case OpClass::uniform_constant:
    case OpClass::to_uniform:
      return in_pipe(Pipe::uniform, Unit::uniform, pipes.uniform);
    case OpClass::special_register:
      return in_pipe(Pipe::auxiliary, Unit::auxiliary, pipes.special_register);
    case OpClass::warp_reduce:
      return in_pipe(Pipe::auxiliary, Unit::auxiliary, pipes.cross_lane);
    case OpClass::constant_load:
      return constant_load(pipes.constant_load);
    case OpClass::texture:
      return in_pipe(Pipe::auxiliary, Unit::auxiliary, pipes.texture, Stall::global_memory);
    case OpClass::mma:
      return mma(opcode, settings.tensor);
    case OpClass::warpgroup_mma:
      return warpgroup_mma(instruction, opcode, settings);
    case OpClass::warpgroup_wait:
      return {.action = Action::warpgroup_wait, .count = narrow(instruction.immediate(0))};
    case OpClass::tcgen_mma:
      // A descriptor of shared memory is a pair of registers.
      return tcgen_operation(Action::tcgen_mma, opcode,
                             !instruction.operands.empty() && instruction.operands[0].width == 2 ? 1 : 0);
    case OpClass::tcgen_copy:
      return tcgen_operation(
          Action::tcgen_copy, opcode,
          opcode.is(Op::UTCCP) ? isa::TensorMemoryShape(opcode).bytes() / (4 * settings.shared.banks) : 0);
    case OpClass::tcgen_commit:
      return tcgen_operation(Action::tcgen_commit, opcode);
    case OpClass::tcgen_allocation:
      return column_allocation(instruction, settings);
    case OpClass::tcgen_load:
    case OpClass::tcgen_store:
      return tensor_memory_access(opcode, settings.tensor_memory);
    case OpClass::launch_control:
      return tcgen_operation(Action::cancel_cluster, opcode);
    case OpClass::shared_fill:
      return with_own_unit(Action::compute, 1, Stall::shared_memory);
    case OpClass::convergence:
      return holding_warp(opcode.is(Op::BSSY) ? 1 : settings.sm.branch_latency, Stall::branch);
    case OpClass::branch:
    case OpClass::exit:
      return holding_warp(settings.sm.branch_latency, Stall::branch);
    case OpClass::barrier:
      return barrier(instruction, opcode, settings.sm);
    case OpClass::sleep:
      // With `SYNCS` it lasts until an mbarrier changes, and the check that follows waits for that.
      return opcode.has(Mod::SYNCS) ? Operation{}
                                    : holding_warp(sleep_cycles(instruction.immediate(0), settings.sm), Stall::sleep);
    case OpClass::fence:
      return fence(opcode, settings.sm);
    case OpClass::shuffle:
      return memory(Action::shuffle, opcode, settings.l1);
    case OpClass::load:
      return memory(Action::load, opcode, settings.l1);
    case OpClass::store:
      return memory(Action::store, opcode, settings.l1);
    case OpClass::atomic:
      return memory(Action::atomic, opcode, settings.l1);
    case OpClass::async_copy:
      return memory(Action::async_copy, opcode, settings.l1);
    case OpClass::async_commit:
      return memory(Action::async_commit, opcode, settings.l1);
    case OpClass::async_wait:
      return {.action = Action::async_wait, .count = narrow(instruction.immediate(0))};
    case OpClass::tma_copy:
      return tma_operation(opcode);
    case OpClass::tma_commit:
      return with_own_unit(Action::tma_commit, 1, Stall::global_memory);
    case OpClass::tma_control:
      return with_own_unit(
          opcode.has(Mod::PF) && instruction.has_addresses ? Action::descriptor_prefetch : Action::compute, 1,
          Stall::global_memory);
    case OpClass::mbarrier:
      return mbarrier_operation(opcode, settings.sync);
    case OpClass::async_arrive:
      return {.action = Action::async_arrive,
              .pipe = Pipe::memory,
              .result_stall = Stall::global_memory,
              .interval = static_cast<std::uint16_t>(settings.l1.issue_interval),
              .mbarrier = effect_of(opcode)};
    case OpClass::remote_store: {
      Operation operation = with_own_unit(Action::remote_store, 1, Stall::shared_memory);
      operation.access_bytes = static_cast<std::uint8_t>(opcode.access_bytes());
      return operation;
    }
    case OpClass::cluster_barrier:
      return {.action = opcode.is(Op::UCGABAR_ARV) ? Action::cluster_arrive : Action::cluster_wait};
    case OpClass::register_change:
      return register_change(instruction, opcode, settings);
    case OpClass::dependent_launch:
      return {.action = opcode.is(Op::PREEXIT) ? Action::trigger_dependents : Action::predecessor_wait};
  }
  __builtin_unreachable();
}

}  // namespace warpstack::gpu
