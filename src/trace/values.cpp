#include "trace/values.hpp"

namespace warpstack::trace {

ValueLayout value_layout(const isa::Instruction& instruction) {
  using enum ValueLayout;
  const isa::Opcode& opcode = instruction.opcode;
  if (opcode.is(isa::Trait::tensor_copy)) return tensor_copy;
  if (opcode.is(isa::Trait::bulk_copy)) return bulk_copy;
  if (opcode.is(isa::OpClass::warpgroup_mma)) return warpgroup_mma;
  if (opcode.is(isa::OpClass::tcgen_mma)) return tcgen_mma;
  if (opcode.is(isa::OpClass::tcgen_commit, isa::OpClass::tcgen_allocation)) return tcgen_operand;
  if (opcode.is(isa::OpClass::async_copy)) return async_copy;
  if (opcode.is(isa::OpClass::remote_store)) return async_store;
  if (opcode.is(isa::OpClass::mbarrier)) {
    return std::ranges::any_of(instruction.operands, &isa::Operand::in_address) ? mbarrier : none;
  }
  if (instruction.find(isa::OperandKind::reg) == nullptr) return none;
  if (opcode.is(isa::OpClass::barrier)) return named_barrier;
  return opcode.is(isa::OpClass::sleep) ? sleep : none;
}

}  // namespace warpstack::trace
