#include "instrument/scratch.hpp"

#include <algorithm>
#include <vector>

namespace warpstack::instrument {
namespace {

using isa::Assembler;
using isa::Register;

// Offsets from the stack pointer, which is aligned to only 8 bytes.
constexpr std::int32_t quad_slot = -16;
constexpr std::int32_t others_slot = -32;
constexpr std::int32_t spill_slot = -36;

/// Ampere's libraries have kernels in hand-written assembly, which have no stack and keep data in R1.
std::optional<isa::Uniform> uniform_stack_for(const isa::KernelCode& kernel) {
  const isa::Generation& generation = *kernel.generation;
  if (generation.architecture >= isa::hopper.architecture) return std::nullopt;
  const isa::Uniform last{static_cast<std::uint16_t>(generation.zero_uniform - 1)};
  const auto holds_last = [&](const isa::Operand& operand) {
    return operand.kind == isa::OperandKind::uniform_reg && operand.index <= last.index &&
           operand.index + operand.width > last.index;
  };
  bool has_stack = false;
  bool has_other_uses = false;
  for (const isa::Decoded& decoded : kernel.code) {
    const isa::Instruction& instruction = decoded.instruction;
    if (instruction.opcode.is(isa::MemorySpace::local) || std::ranges::any_of(instruction.operands, holds_last))
      return std::nullopt;
    if (instruction.opcode.is(isa::Op::CALL) && instruction.opcode.has(isa::Mod::ABS)) return std::nullopt;
    if (!instruction.registers_written()[isa::stack_pointer.index]) continue;
    if (loads_stack_top(generation, instruction)) {
      has_stack = true;
      continue;
    }
    // It makes a frame, which it may reach through generic addresses.
    if (!has_other_uses && has_stack && instruction.registers_read()[isa::stack_pointer.index]) return std::nullopt;
    has_other_uses = true;
  }
  return has_other_uses ? std::optional(last) : std::nullopt;
}

}  // namespace

bool loads_stack_top(const isa::Generation& generation, const isa::Instruction& instruction) {
  const isa::Operand& source = instruction.operands.back();
  return source.kind == isa::OperandKind::constant && source.value == generation.constants.stack_top;
}

isa::RegisterSet warpgroup_mma_registers(const isa::KernelCode& kernel) {
  isa::RegisterSet busy;
  for (const isa::Decoded& decoded : kernel.code) {
    const isa::Instruction& instruction = decoded.instruction;
    if (instruction.opcode.is(isa::OpClass::warpgroup_mma))
      busy |= instruction.registers_read() | instruction.registers_written();
  }
  return busy;
}

Scratch::Scratch(const isa::KernelCode& kernel) : uniform_stack(uniform_stack_for(kernel)) {
  const isa::RegisterSet busy = warpgroup_mma_registers(kernel);
  std::vector<Register> quads;
  for (std::uint16_t first = 4; first + 4 <= isa::guaranteed_registers; first += 4) {
    if (!busy[first] && !busy[first + 1] && !busy[first + 2] && !busy[first + 3]) quads.push_back({first});
  }
  if (quads.size() < 2) throw InputError("its matrix instructions leave no registers to borrow");
  quad = quads[0];
  pair = quads[1];
  single = pair + 2;
  predicates = pair + 3;
}

std::uint32_t Scratch::registers_needed() const { return predicates.index + 1 + isa::reserved_registers; }

void Scratch::enter(Assembler& code) const {
  code.drain();
  for (const int half : {0, 2}) {
    store(code, Assembler::Size::bits64, quad_slot + 4 * half, quad + half);
    store(code, Assembler::Size::bits64, others_slot + 4 * half, pair + half);
  }
  code.save_predicates(predicates);
}

void Scratch::leave(Assembler& code) const {
  code.restore_predicates(predicates);
  for (const int half : {0, 2}) {
    load(code, Assembler::Size::bits64, quad + half, quad_slot + 4 * half);
    load(code, Assembler::Size::bits64, pair + half, others_slot + 4 * half);
  }
  code.nop();
}

void Scratch::read(Assembler& code, Register to, Register original) const {
  for (const auto& [first, slot] : {std::pair(quad, quad_slot), std::pair(pair, others_slot)}) {
    const int n = original.index - first.index;
    if (n >= 0 && n < 4) return load(code, Assembler::Size::bits32, to, slot + 4 * n);
  }
  code.move(to, original);
}

void Scratch::spill(Assembler& code, Register value) const { store(code, Assembler::Size::bits32, spill_slot, value); }

void Scratch::reload(Assembler& code, Register to) const { load(code, Assembler::Size::bits32, to, spill_slot); }

void Scratch::store(Assembler& code, Assembler::Size size, std::int32_t slot, Register value) const {
  if (uniform_stack) return code.store_local(size, *uniform_stack, slot, value);
  code.store_local(size, isa::stack_pointer, slot, value);
}

void Scratch::load(Assembler& code, Assembler::Size size, Register to, std::int32_t slot) const {
  if (uniform_stack) return code.load_local(size, to, *uniform_stack, slot);
  code.load_local(size, to, isa::stack_pointer, slot);
}

}  // namespace warpstack::instrument
