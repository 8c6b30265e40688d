#include "tracer/record/plan.hpp"

#include <span>
#include <utility>

#include "base/lists.hpp"
#include "isa/control_flow.hpp"
#include "trace/limits.hpp"
#include "tracer/record/polling.hpp"

namespace warpstack::tracer {
namespace {

using isa::CodeRange;
using isa::Instruction;
using isa::MemorySpace;
using isa::Mod;
using isa::Op;
using isa::OpClass;
using isa::Opcode;
using isa::Operand;
using isa::OperandKind;
using trace::ValueLayout;

bool is_variable_predicate(const Operand& operand) {
  return is_predicate(operand) && operand.index != isa::true_predicate;
}

bool overwrites(const Instruction& instruction, const Operand& predicate) {
  return std::ranges::any_of(instruction.operands, [&](const Operand& operand) {
    return operand.written && operand.is(predicate.kind, predicate.index);
  });
}

/// The predicate operand that decides whether an `EXIT` exits, or an asynchronous copy reads.
std::optional<Operand> condition_of(const Instruction& instruction) {
  if (!instruction.opcode.is(OpClass::exit, OpClass::async_copy) || instruction.operands.empty()) return std::nullopt;
  const Operand& last = instruction.operands.back();
  return last.kind == OperandKind::predicate ? std::optional(last) : std::nullopt;
}

std::optional<isa::MemoryOperand> address_of(const isa::Decoded& decoded) {
  const Opcode& opcode = decoded.instruction.opcode;
  if (decoded.addresses.empty() || opcode.is(OpClass::tma_copy, Op::QSPC)) return std::nullopt;
  if (opcode.is(isa::Trait::tensor_memory) && !opcode.is(OpClass::tcgen_commit)) return std::nullopt;
  isa::MemoryOperand address = decoded.addresses.back();
  // The upper half of an asynchronous store's pair is its mbarrier.
  if (opcode.is(OpClass::remote_store)) address.wide_reg = false;
  return address;
}

class SitePlanner {
 public:
  explicit SitePlanner(Plan& plan)
      : plan_(plan), code_(plan.code.instructions), is_collective_(collective_instructions(plan.kernel)) {}

  /// A barrier for lanes that have diverged stands in a collective region, which gets a site of its own.
  void plan_block(CodeRange block) {
    std::uint32_t first = block.first;
    for (std::uint32_t n = block.first; n <= block.last; ++n) {
      const std::optional<CodeRange> region = isa::collective_from(plan_.kernel, n);
      const std::optional<std::uint32_t> barrier = region ? barrier_in(*region) : std::nullopt;
      if (!region || !barrier) continue;
      if (n > first) cover({first, n - 1});
      add_joining_site(*region, *barrier);
      first = region->last + 1;
    }
    if (first <= block.last) cover({first, block.last});
  }

 private:
  [[nodiscard]] std::optional<std::uint32_t> barrier_in(CodeRange region) const {
    for (std::uint32_t n = region.first; n <= region.last; ++n) {
      if (code_[n].opcode.is(OpClass::barrier)) return n;
    }
    return std::nullopt;
  }

  /// The region packs the barrier's number and its count of threads into the register of the count.
  void add_joining_site(CodeRange region, std::uint32_t barrier) {
    add_site(region, region.first);
    Site& site = plan_.sites.back();
    site.joins_lanes = true;
    if (!code_[barrier].has_values) return;
    const std::uint16_t count = code_[barrier].operands.at(0).index;
    for (const Instruction& one : code_.subspan(region.first, barrier - region.first)) {
      if (!one.opcode.is(Op::LOP3) || !one.registers_written()[count]) continue;
      site.values = ValueLayout::named_barrier;
      site.lane_registers = {{one.operands.at(3).index, false}, {count, false}};
      return;
    }
    refuse_probe_at(barrier);
  }

  [[noreturn]] void refuse_probe_at(std::uint32_t position) const {
    throw InputError("it would need a probe in a collective operation ('{}' at {:#x})", code_[position].opcode.text(),
                     code_[position].pc);
  }

  /// Uses as few sites as it can.
  void cover(CodeRange block) {
    std::uint32_t first = block.first;
    CodeRange allowed = block;
    for (std::uint32_t n = block.first; n <= block.last; ++n) {
      const CodeRange needed = span_for(n, block);
      if ((allowed & needed).empty()) {
        add_site({first, n - 1}, first_outside_collectives(allowed));
        first = n;
        allowed = {n, block.last};
      }
      allowed = allowed & needed;
    }
    add_site({first, block.last}, first_outside_collectives(allowed));
  }

  /// Failing that, a region's start.
  [[nodiscard]] std::uint32_t first_outside_collectives(CodeRange allowed) const {
    for (std::uint32_t n = allowed.first; n <= allowed.last; ++n) {
      if (!is_collective_[n]) return n;
    }
    for (std::uint32_t n = allowed.first; n <= allowed.last; ++n) {
      if (isa::collective_from(plan_.kernel, n)) return n;
    }
    refuse_probe_at(allowed.first);
  }

  /// Where a probe can learn all that the trace needs to know of instruction `n`.
  [[nodiscard]] CodeRange span_for(std::uint32_t n, CodeRange block) const {
    const Instruction& instruction = code_[n];
    // The compiler pads a fence with loads that never run.
    const bool is_padding = is_collective_[n] && instruction.guard && !is_variable_predicate(*instruction.guard) &&
                            instruction.guard->negated;
    if ((instruction.has_addresses && !is_padding) || instruction.has_values || condition_of(instruction))
      return {n, n};
    if (!instruction.guard || !is_variable_predicate(*instruction.guard)) return block;
    CodeRange span{n, n};
    while (span.first > block.first && !overwrites(code_[span.first - 1], *instruction.guard)) --span.first;
    while (span.last < block.last && !overwrites(code_[span.last], *instruction.guard)) ++span.last;
    return span;
  }

  void add_site(CodeRange covered, std::uint32_t position) {
    Site& site = plan_.sites.emplace_back();
    site.position = position;
    for (std::uint32_t n = covered.first; n <= covered.last; ++n) {
      const Condition guard = log_condition(site, code_[n].guard);
      // The site's instruction ends a run, so that its addresses can follow it.
      if (n == covered.first || n == position + 1 || guard != site.runs.back().guard) {
        site.runs.push_back({n, 0, guard});
      }
      ++site.runs.back().count;
    }
    site.exits = code_[covered.last].opcode.is(OpClass::exit);
    site.condition = log_condition(site, condition_of(code_[position]));
    if (code_[position].has_addresses || code_[position].has_values) log_operands(site, plan_.kernel.code[position]);
  }

  static Condition log_condition(Site& site, const std::optional<Operand>& predicate) {
    if (!predicate || !is_variable_predicate(*predicate)) return {.negated = predicate && predicate->negated};
    const bool uniform = predicate->kind == OperandKind::uniform_predicate;
    const Scalar lanes{uniform ? Scalar::Kind::uniform_predicate : Scalar::Kind::predicate, predicate->index};
    return {static_cast<std::uint8_t>(find_or_add(site.scalars, lanes)), predicate->negated};
  }

  void log_uniforms(Site& site, std::uint16_t first, int count) const {
    for (int n = first; n < first + count && n < plan_.kernel.generation->zero_uniform; ++n) {
      find_or_add(site.scalars, {Scalar::Kind::uniform, static_cast<std::uint16_t>(n)});
    }
  }

  void log_operands(Site& site, const isa::Decoded& decoded) const {
    const Instruction& instruction = decoded.instruction;
    site.address = address_of(decoded);
    site.values = trace::value_layout(instruction);
    if (site.values == ValueLayout::tcgen_mma)
      return log_uniforms(site, decoded.addresses.at(isa::tcgen_operand::descriptor).uniform, 1);
    for (const isa::MemoryOperand& address : decoded.addresses) {
      log_uniforms(site, address.uniform, address.wide_uniform ? 2 : 1);
      if (address.reg != isa::zero_register) find_or_add(site.lane_registers, {address.reg, address.wide_reg});
    }
    // Values come from the sources that are neither data nor a cache policy.
    const bool from_lanes = site.values == ValueLayout::mbarrier || site.values == ValueLayout::named_barrier ||
                            site.values == ValueLayout::sleep;
    const bool from_uniforms = site.values == ValueLayout::mbarrier || site.values == ValueLayout::warpgroup_mma ||
                               site.values == ValueLayout::tensor_copy || site.values == ValueLayout::bulk_copy ||
                               site.values == ValueLayout::tcgen_operand;
    for (const Operand& operand : instruction.operands) {
      if (operand.written) continue;
      if (from_uniforms && operand.kind == OperandKind::uniform_reg) log_uniforms(site, operand.index, operand.width);
      if (from_lanes && operand.kind == OperandKind::reg && operand.index != isa::zero_register) {
        find_or_add(site.lane_registers, {operand.index, false});
      }
    }
    for (std::uint32_t offset = 0; site.values == ValueLayout::tensor_copy && offset < tensor_map_bytes; offset += 4) {
      site.scalars.push_back({Scalar::Kind::memory, decoded.addresses.at(1).uniform, offset});
    }
    site.logs_outcome = instruction.opcode.has(Mod::PHASECHK);
    if (site.logs_outcome) site.scalars.push_back({Scalar::Kind::outcome, instruction.operands.at(0).index});
  }

  Plan& plan_;
  std::span<const Instruction> code_;
  std::vector<bool> is_collective_;
};

/// Which memory the kernel's polling loops watch.
struct PolledSpaces {
  bool shared = false;
  bool global = false;
};

void mark_flag_use(Site& site, const Opcode& opcode, bool polls, PolledSpaces polled) {
  const bool shared = opcode.is(MemorySpace::shared);
  if (!site.address || opcode.is(MemorySpace::none) || !(shared ? polled.shared : polled.global)) return;
  // A wait's first check often stands before its loop, and may be the only one.
  site.reads_flag = polls || (opcode.is(OpClass::load) && opcode.has(Mod::STRONG));
  site.writes_flag = (opcode.is(OpClass::atomic) && !opcode.is_floating()) ||
                     (opcode.is(OpClass::store) && (opcode.has(Mod::STRONG) || opcode.is(Op::STS)));
}

/// Whether the latest instruction before an atomic that sets its address only copies a parameter.
bool has_fixed_address(const Plan& plan, const Site& site) {
  if (!site.address || site.address->reg == isa::zero_register) return site.address.has_value();
  const std::span before = std::span(plan.code.instructions).first(site.position);
  const auto sets_address = [reg = site.address->reg](const Instruction& one) {
    return one.registers_written().test(reg);
  };
  const auto setter = std::find_if(before.rbegin(), before.rend(), sets_address);
  return setter != before.rend() && setter->registers_read().none() &&
         (setter->find(OperandKind::constant) != nullptr || setter->find(OperandKind::uniform_reg) != nullptr);
}

/// A queue is a counter that a pipelined kernel draws from, or that any kernel draws from in a loop. Other atomics are
/// too many to be held up.
void mark_queues(Plan& plan) {
  const bool is_pipelined = std::ranges::any_of(plan.sites, &Site::logs_outcome);
  for (Site& site : plan.sites) {
    const Opcode& opcode = plan.code.instructions[site.position].opcode;
    if (!opcode.is(Op::ATOM, Op::ATOMG) || site.polling_loop || !opcode.has(Mod::ADD, Mod::INC) || opcode.is_floating())
      continue;
    const auto holds_site = [&](CodeRange loop) { return loop.first <= site.position && site.position <= loop.last; };
    site.takes_from_queue =
        is_pipelined || (has_fixed_address(plan, site) && std::ranges::any_of(isa::loops(plan.kernel), holds_site));
  }
}

void mark_polling(Plan& plan) {
  const std::vector<PollingLoop> loops = find_polling_loops(plan.kernel);
  PolledSpaces polled;
  std::vector<bool> polls(plan.code.instructions.size());
  for (const PollingLoop& loop : loops) {
    for (std::uint32_t n = loop.first; n <= loop.last; ++n) plan.code.instructions[n].in_polling_loop = true;
    for (const std::uint32_t poll : loop.polls) {
      const MemorySpace space = plan.code.instructions[poll].opcode.space();
      polls[poll] = true;
      polled.shared |= space == MemorySpace::shared;
      polled.global |= space == MemorySpace::global || space == MemorySpace::generic;
    }
  }
  plan.timed = polled.shared || polled.global;

  auto loop = loops.begin();
  for (Site& site : plan.sites) {
    while (loop != loops.end() && loop->last < site.first()) ++loop;
    if (loop != loops.end() && loop->first <= site.first()) site.polling_loop = loop->first;
    mark_flag_use(site, plan.code.instructions[site.position].opcode, polls[site.position], polled);
  }
}

}  // namespace

Plan::Plan(isa::KernelCode code_read) : kernel(std::move(code_read)) {
  static_assert(trace::max_static_instructions <= log_layout::max_sites);
  if (kernel.code.size() > trace::max_static_instructions) {
    throw InputError("it has more than {} instructions", trace::max_static_instructions);
  }
  code = {.source_files = kernel.source_files, .complete_operands = true};
  for (const isa::Decoded& decoded : kernel.code) {
    Instruction& instruction = code.instructions.emplace_back(decoded.instruction);
    instruction.has_addresses = address_of(decoded).has_value();
    instruction.has_values = trace::value_layout(instruction) != ValueLayout::none;
    changes_tensor_maps |= instruction.opcode.invalidates_tensor_maps();
    cancels_ctas |= instruction.opcode.is(Op::UGETNEXTWORKID);
  }

  SitePlanner planner(*this);
  for (const CodeRange block : basic_blocks(kernel)) planner.plan_block(block);
  for (const Scalar& scalar : window_scalars()) sites.front().scalars.push_back(scalar);
  mark_polling(*this);
  mark_queues(*this);
}

std::array<Scalar, 3> Plan::window_scalars() const {
  const isa::Generation& generation = *kernel.generation;
  return {Scalar{Scalar::Kind::special, generation.special.shared_window_high},
          Scalar{Scalar::Kind::constant, 0, generation.constants.local_window},
          Scalar{Scalar::Kind::constant, 0, generation.constants.local_window + 4}};
}

}  // namespace warpstack::tracer
