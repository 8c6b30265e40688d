#include "output/assembly.hpp"

#include <fmt/core.h>

namespace warpstack::output {
namespace {

std::string operand_name(const isa::Operand& operand, const isa::Generation& generation) {
  const auto numbered = [&](std::string_view prefix) { return fmt::format("{}{}", prefix, operand.index); };
  switch (operand.kind) {
    case isa::OperandKind::reg:
      return operand.index == isa::zero_register ? "RZ" : numbered("R");
    case isa::OperandKind::uniform_reg:
      return operand.index == generation.zero_uniform ? "URZ" : numbered("UR");
    case isa::OperandKind::predicate:
      return operand.index == isa::true_predicate ? "PT" : numbered("P");
    case isa::OperandKind::uniform_predicate:
      return operand.index == isa::true_predicate ? "UPT" : numbered("UP");
    case isa::OperandKind::immediate:
      return fmt::format("{:#x}", operand.value);
    case isa::OperandKind::constant:
      return fmt::format("c[{:#x}][{:#x}]", operand.index, operand.value);
    case isa::OperandKind::special_reg:
      return numbered("SR");
    case isa::OperandKind::barrier_reg:
      return numbered("B");
    case isa::OperandKind::scoreboard:
      return numbered("SB");
    case isa::OperandKind::group_scoreboard:
      return numbered("gsb");
  }
  return "?";
}

std::string operand_text(const isa::Operand& operand, const isa::Generation& generation) {
  const bool logical = is_predicate(operand);
  std::string text = operand_name(operand, generation);
  if (operand.negated) text.insert(text.begin(), logical ? '!' : '-');
  if (operand.width > 1) text += fmt::format(".{}", 32 * operand.width);
  return operand.in_address ? fmt::format("[{}]", text) : text;
}

}  // namespace

std::string assembly(const isa::Instruction& instruction, const isa::Generation& generation) {
  std::string text = instruction.guard ? fmt::format("@{} ", operand_text(*instruction.guard, generation)) : "";
  text += instruction.opcode.text();
  if (!instruction.operand_text.empty()) return text + ' ' + instruction.operand_text;
  std::string_view separator = " ";
  for (const isa::Operand& operand : instruction.operands) {
    text.append(separator).append(operand_text(operand, generation));
    separator = ", ";
  }
  return text;
}

}  // namespace warpstack::output
