#include "executor/program.hpp"

#include "executor/fault.hpp"
#include "executor/form.hpp"
#include "executor/instructions/decoders.hpp"
#include "isa/polls.hpp"
#include "tracer/record/plan.hpp"

namespace warpstack::executor {
namespace {

Action refusal(std::string cause) {
  return [cause = std::move(cause)](Warp& /*warp*/, LaneMask mask) {
    throw LaneFault(FaultKind::instruction, first_lane(mask), "{}", cause);
  };
}

/// For each offset in a section that the loader fills in, the address that goes there.
std::map<std::uint64_t, Form::Relocated> relocated_in(const Module& module, std::size_t section) {
  std::map<std::uint64_t, Form::Relocated> all;
  for (const isa::Relocation& relocation : module.cubin().relocations(section)) {
    const Address address = module.address_of(module.cubin().symbols()[relocation.symbol]);
    all[relocation.offset] = {relocation.type, address + static_cast<Address>(relocation.addend)};
  }
  return all;
}

void decode_into(Operation& operation, Form& form) {
  try {
    const Decoder decoder = find_decoder(form.opcode().op());
    if (decoder == nullptr) throw UnknownForm("its opcode");
    operation.action = decoder(form);
    form.finish();
  } catch (const UnknownForm& unknown) {
    operation.action =
        refusal(fmt::format("has an instruction form that the executor does not know: {}", unknown.what()));
    operation.flow = DataFlow::decisive;
    operation.reads = {};
  }
}

void mark_for_trace(const tracer::Plan& plan, std::vector<Operation>& operations) {
  for (std::size_t n = 0; n < plan.code.instructions.size(); ++n) {
    const isa::Instruction& instruction = plan.code.instructions[n];
    operations[n].marks = (instruction.in_polling_loop ? 0 : Operation::outside_polling_loop) |
                          (isa::has_effect(instruction.opcode) ? Operation::has_effect : 0);
    operations[n].has_addresses = instruction.has_addresses;
    operations[n].has_values = instruction.has_values;
    operations[n].may_synchronise = instruction.in_polling_loop;
  }
  for (const tracer::Site& site : plan.sites) {
    if (site.polling_loop) operations[*site.polling_loop].starts_polling_loop = true;
    operations[site.position].reads_flag = site.reads_flag;
    operations[site.position].writes_flag = site.writes_flag;
    operations[site.position].may_synchronise |= site.reads_flag || site.writes_flag;
  }
}

}  // namespace

std::uint32_t Literals::add_immediate(std::uint64_t value) {
  if (value == 0) return 0;
  const auto [entry, is_new] = known_.try_emplace({-1, value}, values_.size());
  if (is_new)
    values_.insert(values_.end(), {static_cast<std::uint32_t>(value), static_cast<std::uint32_t>(value >> 32)});
  return entry->second;
}

std::uint32_t Literals::add_constant(int bank, std::uint32_t offset) {
  const auto [entry, is_new] = known_.try_emplace({bank, offset}, values_.size());
  if (is_new) {
    constants_.insert(constants_.end(), {{entry->second, bank, offset}, {entry->second + 1, bank, offset + 4}});
    values_.resize(values_.size() + 2);
  }
  return entry->second;
}

Program::Program(const Module& module, isa::KernelCode kernel) {
  // The tracer's plan says what a trace holds of each instruction, and which loops only wait.
  const tracer::Plan plan(std::move(kernel));
  generation = plan.kernel.generation;
  code = plan.code;
  operations.resize(code.instructions.size() + 1);
  operations.back().action = refusal("runs past the end of its code");
  mark_for_trace(plan, operations);

  int moves_of_stack = 0;
  for (const isa::KernelCode::Section& read : plan.kernel.sections) {
    const Section section = sections.emplace_back(Section{module.address_of_section(read.index), read.first, read.end});
    const auto relocated = relocated_in(module, read.index);
    for (std::uint32_t n = read.first; n < read.end; ++n) {
      const isa::Decoded& decoded = plan.kernel.code[n];
      const auto filled = relocated.find(decoded.instruction.pc);
      Form form(*this, operations[n], *plan.kernel.generation, decoded, section,
                filled == relocated.end() ? std::nullopt : std::optional(filled->second));
      decode_into(operations[n], form);
      moves_of_stack += decoded.instruction.registers_written()[1] ? 1 : 0;
    }
  }
  // A kernel sets its stack pointer, and makes room for its own frame.
  grows_stack = moves_of_stack > 2;
  uses_heap = std::ranges::count(plan.kernel.external_calls, "malloc") > 0;
  uses_tensor_memory = plan.kernel.uses(isa::Trait::tensor_memory);
  cancels_clusters = plan.kernel.uses(isa::OpClass::launch_control);
  communicates |= !plan.kernel.external_calls.empty();
}

std::optional<std::uint32_t> Program::position_at(Address address) const {
  for (const Section& section : sections) {
    const Address offset = address - section.address;
    if (offset % isa::word_bytes == 0 && offset / isa::word_bytes < section.end - section.first) {
      return section.first + static_cast<std::uint32_t>(offset / isa::word_bytes);
    }
  }
  return std::nullopt;
}

}  // namespace warpstack::executor
