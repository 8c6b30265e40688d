#include "isa/control_flow.hpp"

#include <utility>

namespace warpstack::isa {

std::vector<bool> collective_instructions(const KernelCode& kernel) {
  std::vector<bool> marks;
  bool inside = false;
  for (const Decoded& decoded : kernel.code) {
    const Opcode& opcode = decoded.instruction.opcode;
    inside |= opcode.is(Op::WARPSYNC) && opcode.has(Mod::COLLECTIVE);
    marks.push_back(inside);
    inside &= !opcode.is(Op::ENDCOLLECTIVE);
  }
  return marks;
}

std::optional<CodeRange> collective_from(const KernelCode& kernel, std::uint32_t position) {
  const Opcode& opcode = kernel.code[position].instruction.opcode;
  if (!opcode.is(Op::WARPSYNC) || !opcode.has(Mod::COLLECTIVE)) return std::nullopt;
  std::uint32_t last = position;
  while (last + 1 < kernel.code.size() && !kernel.code[last].instruction.opcode.is(Op::ENDCOLLECTIVE)) ++last;
  return CodeRange{position, last};
}

std::vector<CodeRange> basic_blocks(const KernelCode& kernel) {
  // Every lane runs straight through a collective region, though it has a branch's form.
  const std::vector<bool> is_collective = collective_instructions(kernel);
  std::vector<CodeRange> blocks;
  for (std::uint32_t first = 0, last = 0; last < kernel.code.size(); ++last) {
    const bool ends = last + 1 == kernel.code.size() ||
                      (!is_collective[last] &&
                       (kernel.is_target[last + 1] || kernel.code[last].instruction.opcode.is(Trait::ends_block)));
    if (ends) blocks.push_back({std::exchange(first, last + 1), last});
  }
  return blocks;
}

std::vector<CodeRange> loops(const KernelCode& kernel) {
  std::vector<CodeRange> found;
  for (const KernelCode::Section& section : kernel.sections) {
    for (std::uint32_t last = section.first; last < section.end; ++last) {
      const Decoded& branch = kernel.code[last];
      if (!branch.instruction.opcode.is(Op::BRA) || *branch.target < 0 || *branch.target >= branch.instruction.pc)
        continue;
      found.push_back({static_cast<std::uint32_t>(section.first + *branch.target / word_bytes), last});
    }
  }
  return found;
}

bool always_returns(const Instruction& instruction) {
  return instruction.opcode.is(Op::RET) && !instruction.guard && !is_predicate(instruction.operands.at(0));
}

std::vector<std::size_t> successors_of(const KernelCode& kernel, std::size_t position) {
  const Decoded& decoded = kernel.code[position];
  const Opcode& opcode = decoded.instruction.opcode;
  const std::size_t operands = decoded.instruction.operands.size();
  const bool leaves = !decoded.instruction.guard &&
                      ((opcode.is_bare(Op::BRA) && operands == 1) || (opcode.is_bare(Op::EXIT) && operands == 0));
  std::vector<std::size_t> next;
  if (!leaves && !always_returns(decoded.instruction) && position + 1 < kernel.code.size())
    next.push_back(position + 1);
  if (!opcode.is(OpClass::branch)) return next;

  const bool is_direct = opcode.is(Op::BRA) || (opcode.is(Op::CALL) && operands == 1);
  if (is_direct && decoded.target && *decoded.target / word_bytes < std::ssize(kernel.code)) {
    next.push_back(static_cast<std::size_t>(*decoded.target / word_bytes));
    return next;
  }
  for (std::size_t other = 1; other < kernel.code.size(); ++other) {
    const bool follows_call = kernel.code[other - 1].instruction.opcode.is(Op::CALL);
    if (opcode.is(Op::RET) ? follows_call : kernel.is_target[other] && !opcode.has(Mod::ABS)) next.push_back(other);
  }
  return next;
}

std::set<std::size_t> called_code_of(const KernelCode& kernel) {
  std::vector<std::size_t> to_visit;
  for (std::size_t n = 0; n < kernel.code.size(); ++n) {
    if (!kernel.code[n].instruction.opcode.is(Op::CALL)) continue;
    const std::vector<std::size_t> next = successors_of(kernel, n);
    if (!next.empty()) to_visit.insert(to_visit.end(), next.begin() + 1, next.end());
  }
  std::set<std::size_t> called;
  while (!to_visit.empty()) {
    const std::size_t n = to_visit.back();
    to_visit.pop_back();
    if (!called.insert(n).second) continue;
    for (const std::size_t other : successors_of(kernel, n)) {
      if (!kernel.code[n].instruction.opcode.is(Op::RET) || other == n + 1) to_visit.push_back(other);
    }
  }
  return called;
}

}  // namespace warpstack::isa
