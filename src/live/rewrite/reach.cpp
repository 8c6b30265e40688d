#include "live/rewrite/reach.hpp"

#include <algorithm>

#include "live/rewrite/flow.hpp"
#include "live/rewrite/origins.hpp"
#include "sass/opcode.hpp"

namespace warpstack::live {

using sass::OpClass;

bool reaches_global_memory(const sass::Instruction& instruction) {
  const sass::Opcode opcode(instruction.opcode);
  if (opcode.is_one_of({"UTMAPF", "UBLKPF"})) return false;
  if (opcode.is_bulk_copy()) return opcode.has("G");
  if (opcode.op_class() == OpClass::unknown) {
    return std::any_of(instruction.operands.begin(), instruction.operands.end(),
                       [](const sass::Operand& operand) { return operand.in_address; });
  }
  return opcode.space() == sass::MemorySpace::global || opcode.space() == sass::MemorySpace::generic ||
         opcode.is_tensor_copy() || opcode.op_class() == OpClass::texture;
}

std::vector<bool> all_global_accesses(const sass::KernelCode& kernel) {
  std::vector<bool> all(kernel.code.size());
  for (std::size_t n = 0; n < all.size(); ++n) all[n] = reaches_global_memory(kernel.code[n].instruction);
  return all;
}

std::vector<bool> exposed_instructions(const sass::KernelCode& kernel, std::span<const std::uint32_t> pointers) {
  std::vector<bool> exposed = all_global_accesses(kernel);
  if (kernel.sections.size() > 1) return exposed;
  follow_flow(kernel, Origins(kernel, pointers), [&](std::size_t n, const Origins& origins) {
    // A tensor map or a texture holds its own pointer, and may lie in device memory.
    const sass::Opcode opcode(kernel.code[n].instruction.opcode);
    if (opcode.is_tensor_copy() || opcode.op_class() == OpClass::texture || opcode.op_class() == OpClass::unknown)
      return;
    exposed[n] = exposed[n] && origins.may_lead_to_range(kernel.code[n]);
  });
  return exposed;
}

Reach reach_of(const sass::KernelCode& kernel) {
  const auto reaches = [](const sass::Decoded& decoded) { return reaches_global_memory(decoded.instruction); };
  if (kernel.calls_stored_pointers) return Reach::anywhere;
  if (std::none_of(kernel.code.begin(), kernel.code.end(), reaches)) return Reach::nowhere;
  const std::vector<bool> exposed = exposed_instructions(kernel, {});
  return std::find(exposed.begin(), exposed.end(), true) == exposed.end() ? Reach::parameters : Reach::anywhere;
}

bool may_wait_for_other_ctas(const sass::KernelCode& kernel) {
  return std::any_of(kernel.code.begin(), kernel.code.end(), [](const sass::Decoded& decoded) {
    const sass::Opcode opcode(decoded.instruction.opcode);
    const bool sees_others =
        opcode.is_one_of({"ATOM", "ATOMG"}) || (opcode.op_class() == OpClass::load && opcode.has("STRONG"));
    return sees_others && reaches_global_memory(decoded.instruction);
  });
}

}  // namespace warpstack::live
