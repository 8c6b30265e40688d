#include "gpu/decode/program.hpp"

#include <algorithm>

#include "gpu/decode/control_bits.hpp"
#include "gpu/decode/operand_reads.hpp"
#include "gpu/decode/operation_timing.hpp"
#include "gpu/decode/stall_counts.hpp"
#include "gpu/decode/supported_code.hpp"

namespace warpstack::gpu {
namespace {

using isa::OpClass;
using isa::Operand;
using isa::OperandKind;

// Scoreboard layout. What most kernels use comes first, so that it shares host cache lines.
constexpr RegisterId first_register = first_predicate + 8;
constexpr RegisterId first_uniform_predicate = first_register + 256;
constexpr RegisterId first_uniform_register = first_uniform_predicate + 8;

constexpr std::int64_t bank_bytes = 64 * kib;

bool carries_dependence(const Operand& operand, const isa::Generation& generation) {
  switch (operand.kind) {
    case OperandKind::reg:
      return operand.index < isa::zero_register;
    case OperandKind::uniform_reg:
      return operand.index < generation.zero_uniform;
    case OperandKind::predicate:
    case OperandKind::uniform_predicate:
      return operand.index < isa::true_predicate;
    default:
      return false;
  }
}

bool reads_banks_at_issue(Pipe pipe) { return pipe == Pipe::fp32 || pipe == Pipe::fp32_first || pipe == Pipe::integer; }

/// Turns the reads of each bank into the cycles that they take.
void share_among_ports(int ports, Operation& operation) {
  for (auto* banks : {&operation.bank_reads, &operation.bank_reads_with_reuse}) {
    for (std::uint8_t& reads : *banks) reads = divide_up<int>(reads, ports);
  }
}

bool reads_special(const isa::Instruction& instruction, int first, int count = 1) {
  const Operand* const source = instruction.find(OperandKind::special_reg);
  return source != nullptr && source->index >= first && source->index < first + count;
}

bool may_block(Action action) {
  using enum Action;
  return action == mbarrier_wait || action == cluster_wait || action == take_registers || action == predecessor_wait;
}

}  // namespace

Program::Program(const trace::Code& code, const isa::Generation& generation, const Settings& settings)
    : infers_guards_(!code.complete_operands),
      scoreboard_size_(first_register),
      parameter_bytes_(generation.constants.parameters),
      operations_(code.instructions.size()),
      lane_work_(code.instructions.size()) {
  check_supported(code, settings);
  const bool has_control_bits =
      std::ranges::all_of(code.instructions, [](const auto& one) { return one.control.has_value(); });
  OperandReads reads(settings.sm.register_banks);
  for (const std::size_t index : code.address_order()) {
    const isa::Instruction& instruction = code.instructions[index];
    const isa::Opcode& opcode = instruction.opcode;
    Operation& operation = operations_[index] = time_instruction(instruction, settings);
    operation.pc = instruction.pc;
    code_bytes_ = std::int64_t{instruction.pc} + 1;
    operation.is_branch = opcode.is(OpClass::branch, OpClass::exit);
    operation.is_unknown = opcode.is(OpClass::unknown);
    operation.is_sm_wide = opcode.is(OpClass::constant_load, isa::Op::S2R, isa::Op::S2UR);
    operation.has_addresses = instruction.has_addresses;
    operation.has_values = instruction.has_values;
    if (opcode.is(OpClass::tma_copy) && !code.complete_operands) operation.action = Action::listed_copy;
    if (const Operand* constant = instruction.find(OperandKind::constant)) {
      operation.constant_offset =
          static_cast<std::uint32_t>(constant->index % 32 * bank_bytes + (constant->value & (bank_bytes - 1)));
      operation.reads_constant = !opcode.is(OpClass::constant_load);
    }
    if (reads_special(instruction, generation.special.cta_x, 3))
      operation.latency = static_cast<std::uint16_t>(settings.sm.cta_index_latency);
    operation.reads_cta_index = reads_special(instruction, generation.special.cta_x) ||
                                reads_special(instruction, generation.special.cta_in_cluster);
    if (operation.constant_offset < bank_bytes) {
      parameter_bytes_ = std::max<std::int64_t>(parameter_bytes_, operation.constant_offset + 1);
    }
    if (has_control_bits) {
      apply_control_bits(instruction, settings.sm, operation);
    } else {
      link_registers(instruction, generation, operation);
    }
    operation.may_block = may_block(operation.action);
    has_blocking_waits_ |= operation.may_block;
    operation.is_plain = operation.action == Action::compute && !operation.has_addresses && !operation.has_values &&
                         !operation.is_sm_wide;
    if (reads_banks_at_issue(operation.pipe)) {
      reads.count(instruction.operands,
                  has_control_bits ? std::optional<unsigned>(instruction.control->reuse_mask) : std::nullopt,
                  operation);
    }
    const int reused = operation.bank_reads[0] + operation.bank_reads[1] - operation.bank_reads_with_reuse[0] -
                       operation.bank_reads_with_reuse[1];
    lane_work_[index] = lane_work_of(instruction, reused);
    share_among_ports(settings.sm.register_ports, operation);
  }
  if (has_control_bits) {
    adapt_stall_counts(code, generation, settings, operations_);
    mark_counted_in_order(operations_);
    mark_checks_ahead(code, operations_);
  }
}

void Program::count(std::span<const InstructionCounts> tallies, Counts& counts) const {
  for (std::size_t n = 0; n < tallies.size(); ++n) {
    const Operation& operation = operations_[n];
    const InstructionCounts& tally = tallies[n];
    counts[Counter::thread_instructions] += tally.lanes;
    counts[Counter::unknown_instructions] += operation.is_unknown ? tally.executed : 0;
    for (const auto& [counter, per_lane] : lane_work_[n]) counts[counter] += per_lane * tally.lanes;
    counts[Counter::shared_wavefronts] += operation.reads_cta_index ? tally.executed : 0;
    counts[operation.unit] += operation.interval * tally.executed;
  }
  counts[Stall::issued] = counts[Unit::issue] = counts[Counter::warp_instructions];
}

void Program::link_registers(const isa::Instruction& instruction, const isa::Generation& generation,
                             Operation& operation) {
  if (instruction.guard && carries_dependence(*instruction.guard, generation))
    operation.guard = id_of(*instruction.guard);
  std::vector<RegisterId> sources;
  for (const Operand& operand : instruction.operands) {
    if (!carries_dependence(operand, generation)) continue;
    const RegisterId first = id_of(operand);
    const auto width = static_cast<RegisterId>(std::max<int>(operand.width, 1));
    scoreboard_size_ = std::max<std::size_t>(scoreboard_size_, first + width);
    if (operand.written && is_predicate(operand)) {
      operation.predicate_results = {first, operation.predicate_results[0]};
    } else if (operand.written) {
      operation.result = first;
      operation.result_width = width;
    } else if (operation.is_branch && is_predicate(operand)) {
      operation.guard = first;
    } else {
      for (RegisterId n = 0; n < width; ++n) sources.push_back(first + n);
    }
  }
  std::sort(sources.begin(), sources.end());
  sources.erase(std::unique(sources.begin(), sources.end()), sources.end());
  const auto inline_end =
      sources.begin() + static_cast<std::ptrdiff_t>(std::min(sources.size(), operation.sources.size()));
  std::copy(sources.begin(), inline_end, operation.sources.begin());
  if (inline_end != sources.end()) operation.more_sources = long_source_lists_.emplace_back(inline_end, sources.end());
}

RegisterId Program::id_of(const Operand& operand) {
  RegisterId first = first_register;
  if (operand.kind == OperandKind::predicate) first = first_predicate;
  if (operand.kind == OperandKind::uniform_predicate) first = first_uniform_predicate;
  if (operand.kind == OperandKind::uniform_reg) first = first_uniform_register;
  scoreboard_size_ = std::max<std::size_t>(scoreboard_size_, first + operand.index + 1);
  return first + operand.index;
}

}  // namespace warpstack::gpu
