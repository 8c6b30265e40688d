#include "live/rewrite/reach.hpp"

#include <algorithm>

#include "base/lists.hpp"
#include "isa/control_flow.hpp"
#include "live/rewrite/provenance.hpp"

namespace warpstack::live {

using isa::OpClass;

bool reaches_global_memory(const isa::Instruction& instruction) {
  const isa::Opcode& opcode = instruction.opcode;
  if (opcode.is(isa::Trait::prefetch)) return false;
  if (opcode.is(isa::Trait::bulk_copy)) return opcode.has(isa::Mod::G);
  if (opcode.is(OpClass::unknown)) return std::ranges::any_of(instruction.operands, &isa::Operand::in_address);
  return opcode.is(isa::MemorySpace::global, isa::MemorySpace::generic, isa::Trait::tensor_copy, OpClass::texture);
}

std::vector<bool> all_global_accesses(const isa::KernelCode& kernel) {
  return list_of<bool>(kernel.code, [](const isa::Decoded& one) { return reaches_global_memory(one.instruction); });
}

std::vector<bool> exposed_instructions(const isa::KernelCode& kernel, std::span<const std::uint32_t> pointers,
                                       Indices indices) {
  std::vector<bool> exposed = all_global_accesses(kernel);
  if (kernel.sections.size() > 1) return exposed;
  solve_dataflow(kernel, Provenance(kernel, pointers, indices), [&](std::size_t n, const Provenance& provenance) {
    // A tensor map or a texture holds its own pointer, and may lie in device memory.
    if (kernel.code[n].instruction.opcode.is(isa::Trait::tensor_copy, OpClass::texture, OpClass::unknown)) return;
    exposed[n] = exposed[n] && provenance.may_lead_to_range(kernel.code[n]);
  });
  return exposed;
}

Reach reach_of(const isa::KernelCode& kernel, Indices indices) {
  if (kernel.calls_stored_pointers) return Reach::anywhere;
  if (std::ranges::none_of(kernel.code, reaches_global_memory, &isa::Decoded::instruction)) return Reach::nowhere;
  const std::vector<bool> exposed = exposed_instructions(kernel, {}, indices);
  return std::ranges::find(exposed, true) == exposed.end() ? Reach::parameters : Reach::anywhere;
}

bool may_wait_for_other_ctas(const isa::KernelCode& kernel) {
  return std::ranges::any_of(kernel.code, [](const isa::Decoded& decoded) {
    const isa::Opcode& opcode = decoded.instruction.opcode;
    const bool sees_others =
        opcode.is(isa::Op::ATOM, isa::Op::ATOMG) || (opcode.is(OpClass::load) && opcode.has(isa::Mod::STRONG));
    return sees_others && reaches_global_memory(decoded.instruction);
  });
}

}  // namespace warpstack::live
