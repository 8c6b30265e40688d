#include "tracer/record/timeouts.hpp"

#include <algorithm>

namespace warpstack::tracer {
namespace {

using isa::Assembler;
using isa::OperandKind;

/// Somewhat more than tracing slows a program down.
constexpr std::uint32_t extra_tries = 4096;

bool can_be_retried(const isa::Instruction& check) {
  const isa::Operand& outcome = check.operands.at(0);
  return check.opcode.has(isa::Mod::TRYWAIT) && outcome.kind == OperandKind::predicate &&
         outcome.index != isa::true_predicate && (!check.guard || check.guard->kind == OperandKind::predicate);
}

/// A check reads two registers at most.
isa::Register unread_register(const isa::Instruction& check, isa::Register quad) {
  const auto is_read = [&](const isa::Operand& operand) { return operand.is(OperandKind::reg, quad.index); };
  while (std::ranges::any_of(check.operands, is_read)) quad = quad + 1;
  return quad;
}

/// Runs copies of the check until it holds in all lanes. To the program that is only time passing.
void retry(Assembler& code, const isa::Decoded& check, isa::Register tries) {
  const isa::Instruction& instruction = check.instruction;
  const isa::Predicate outcome{instruction.operands.at(0).index};
  const isa::Predicate guard = predicate_of(instruction.guard);
  isa::Predicate again{0};
  while (again.index == outcome.index || again.index == guard.index) ++again.index;

  code.move(tries, extra_tries);
  const std::size_t start = code.here();
  code.compare(again, isa::no_register, Assembler::Comparison::not_equal, isa::no_register);
  code.copy(
      code.generation().with_control(check.word, {.stall = 2, .yield = true, .write_counter = Assembler::counter}));
  code.add(tries, tries, -1);
  code.when(guard).compare(again, tries, Assembler::Comparison::not_equal, isa::no_register, !outcome);
  code.any(again, again);
  code.when(again).branch(static_cast<std::ptrdiff_t>(start));
}

}  // namespace

std::vector<isa::Word> before_check(const isa::KernelCode& kernel, const isa::Decoded& check,
                                    const instrument::Scratch& scratch) {
  Assembler code(*kernel.generation);
  scratch.enter(code);
  scratch.spill(code, scratch.predicates);
  if (can_be_retried(check.instruction)) {
    // The check may read that register.
    scratch.read(code, scratch.predicates, scratch.predicates);
    retry(code, check, unread_register(check.instruction, scratch.quad));
    scratch.reload(code, scratch.predicates);
  }
  scratch.leave(code);
  return code.words();
}

}  // namespace warpstack::tracer
