#include "live/rewrite/reach.hpp"

#include <algorithm>
#include <bitset>
#include <set>

#include "sass/opcode.hpp"

namespace warpstack::live {
namespace {

using sass::OpClass;
using sass::Operand;
using sass::OperandKind;

/// The registers, and after them the uniform registers, that may depend on something loaded from memory, or on a
/// parameter that points to a range.
using Loaded = std::bitset<512>;

Loaded registers_of(const Operand& operand) {
  Loaded all;
  const bool is_uniform = operand.kind == OperandKind::uniform_reg && operand.index != sass::zero_uniform_register;
  if (!is_uniform && (operand.kind != OperandKind::reg || operand.index == sass::zero_register)) return all;
  for (int n = 0; n < operand.width; ++n) all.set((is_uniform ? 256 : 0) + operand.index + n);
  return all;
}

bool reads_pointer(const sass::Decoded& decoded, const Operand& constant, std::span<const std::uint32_t> pointers) {
  const std::vector<Operand>& all = decoded.instruction.operands;
  const bool is_indexed = std::any_of(all.begin(), all.end(), [](const Operand& other) { return other.in_address; });
  // An operand that is aligned for 8 bytes may have as many.
  const std::int64_t first = constant.value - sass::hopper.constants.parameters;
  const std::int64_t end = first + (first % 8 == 0 ? 8 : 4);
  return std::any_of(pointers.begin(), pointers.end(),
                     [&](std::int64_t pointer) { return is_indexed || (first < pointer + 8 && pointer < end); });
}

Loaded after(const sass::Decoded& decoded, Loaded loaded, std::span<const std::uint32_t> pointers) {
  const sass::Instruction& instruction = decoded.instruction;
  const OpClass kind = sass::Opcode(instruction.opcode).op_class();
  bool is_loaded = kind == OpClass::load || kind == OpClass::atomic || kind == OpClass::texture;
  Loaded written;
  for (const Operand& operand : instruction.operands) {
    if (operand.written) written |= registers_of(operand);
    is_loaded |= !operand.written && (registers_of(operand) & loaded).any();
    // Only bank 0 holds the parameters.
    is_loaded |=
        operand.kind == OperandKind::constant && (operand.index != 0 || reads_pointer(decoded, operand, pointers));
  }
  return is_loaded ? loaded | written : instruction.guard ? loaded : loaded & ~written;
}

std::vector<std::size_t> successors_of(const sass::KernelCode& kernel, std::size_t n) {
  const sass::Decoded& decoded = kernel.code[n];
  const sass::Opcode opcode(decoded.instruction.opcode);
  const bool is_certain = !decoded.instruction.guard && decoded.instruction.opcode == opcode.mnemonic();
  const std::size_t operands = decoded.instruction.operands.size();
  const bool leaves =
      is_certain && (opcode.mnemonic() == "BRA" ? operands == 1 : opcode.mnemonic() == "EXIT" && operands == 0);
  std::vector<std::size_t> next;
  if (!leaves && n + 1 < kernel.code.size()) next.push_back(n + 1);
  if (opcode.op_class() != OpClass::branch) return next;

  const bool is_direct = opcode.mnemonic() == "BRA" || (opcode.mnemonic() == "CALL" && operands == 1);
  if (is_direct && decoded.target && *decoded.target / sass::word_bytes < std::ssize(kernel.code)) {
    next.push_back(static_cast<std::size_t>(*decoded.target / sass::word_bytes));
    return next;
  }
  for (std::size_t other = 1; other < kernel.code.size(); ++other) {
    const bool follows_call = kernel.code[other - 1].instruction.opcode.starts_with("CALL");
    if (opcode.mnemonic() == "RET" ? follows_call : kernel.is_target[other] && !opcode.has("ABS"))
      next.push_back(other);
  }
  return next;
}

bool has_loaded_address(const sass::Decoded& decoded, const Loaded& loaded) {
  // A tensor map or a texture holds its own pointer, and may lie in device memory.
  const sass::Opcode opcode(decoded.instruction.opcode);
  if (opcode.is_tensor_copy() || opcode.op_class() == OpClass::texture) return true;
  return std::any_of(decoded.addresses.begin(), decoded.addresses.end(), [&](const sass::MemoryOperand& address) {
    const Loaded used =
        registers_of({.index = address.reg, .width = static_cast<std::uint8_t>(address.wide_reg ? 2 : 1)}) |
        registers_of({.kind = OperandKind::uniform_reg, .index = address.uniform, .width = 2});
    return address.wide_uniform && (used & loaded).any();
  });
}

}  // namespace

bool reaches_global_memory(const sass::Instruction& instruction) {
  const sass::Opcode opcode(instruction.opcode);
  if (opcode.is_one_of({"UTMAPF", "UBLKPF"})) return false;
  if (opcode.is_bulk_copy()) return opcode.has("G");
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
  std::vector<Loaded> before(kernel.code.size());
  std::vector<bool> seen(kernel.code.size());
  for (std::set<std::size_t> to_visit{0}; !to_visit.empty();) {
    const std::size_t n = to_visit.extract(to_visit.begin()).value();
    const Loaded loaded = after(kernel.code[n], before[n], pointers);
    for (const std::size_t next : successors_of(kernel, n)) {
      if (seen[next] && (loaded & ~before[next]).none()) continue;
      seen[next] = true;
      before[next] |= loaded;
      to_visit.insert(next);
    }
  }
  for (std::size_t n = 0; n < exposed.size(); ++n)
    exposed[n] = exposed[n] && has_loaded_address(kernel.code[n], before[n]);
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
