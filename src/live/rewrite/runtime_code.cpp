#include "live/rewrite/runtime_code.hpp"

#include <algorithm>
#include <bitset>
#include <cstring>
#include <optional>

#include "isa/assembler.hpp"
#include "isa/cubin.hpp"

namespace warpstack::live {
namespace {

using isa::Generation;
using isa::Op;
using isa::OperandKind;
using namespace std::string_view_literals;

/// The builds of runtime.cu. They are empty where there is no nvcc.
constexpr std::array runtime_images{
// With the model:
#include "runtime_24_0.inc"
#include "runtime_64_0.inc"
#include "runtime_96_0.inc"
// With the ring:
#include "runtime_24_1.inc"
#include "runtime_64_1.inc"
#include "runtime_96_1.inc"
};

std::size_t build_with(std::uint16_t registers) {
  return std::find(RuntimeCode::builds.begin(), RuntimeCode::builds.end(), registers) - RuntimeCode::builds.begin();
}

[[noreturn]] void refuse(const isa::Instruction& instruction) {
  throw Failure("the nvcc that built this program has put '{} {}' into the probes; build it with that of CUDA 13.0",
                instruction.opcode.text(), instruction.operand_text);
}

/// The offset in `Constants` that an instruction's placeholder stands for, if it has one.
std::optional<std::uint32_t> constant_in(const isa::Instruction& instruction) {
  for (const isa::Operand& operand : instruction.operands) {
    const std::uint32_t offset = static_cast<std::uint32_t>(operand.value) - Constants::placeholder;
    if (operand.kind != OperandKind::immediate || offset >= sizeof(Constants)) continue;
    if (instruction.opcode.is_bare(Op::PRMT)) return offset;
    refuse(instruction);
  }
  return std::nullopt;
}

/// An instruction that has the other's guard, and waits as it did.
isa::Word in_place_of(const Generation& generation, const isa::Decoded& decoded, isa::Word word) {
  isa::ControlBits control = *decoded.instruction.control;
  control.read_counter = control.write_counter = isa::ControlBits::no_counter;
  control.reuse_mask = 0;
  const isa::BitField guard = generation.operand.guard;
  return generation.with_control(word.with(guard, decoded.word.get(guard)), control);
}

bool is_divergence_check(const isa::Opcode& opcode) { return opcode.is(Op::BRA) && opcode.has(isa::Mod::DIV); }

/// Before a vote or a shuffle, the compiler puts the lanes' mask into a uniform register, and branches to slower code
/// if they are not all there. Whether this instruction is the first of those two.
bool prepares_divergence_check(std::span<const isa::Decoded> code) {
  const isa::Instruction& first = code.front().instruction;
  if (!first.opcode.is_bare(Op::R2UR)) return false;
  for (const isa::Decoded& later : code.subspan(1)) {
    for (const isa::Operand& operand : later.instruction.operands) {
      if (operand.is(OperandKind::uniform_reg, first.operands[0].index)) {
        return is_divergence_check(later.instruction.opcode);
      }
    }
  }
  return false;
}

isa::Word without_uniforms(const Generation& generation, const isa::Decoded& decoded) {
  const isa::Instruction& instruction = decoded.instruction;
  const bool only_describes = decoded.addresses.empty() || decoded.addresses[0].uniform == generation.zero_uniform;
  for (const isa::PlainForm& form : generation.plain_forms) {
    if (!instruction.opcode.is(form.op) || !only_describes) continue;
    const isa::Word cleared{decoded.word.low & ~form.unused.low, decoded.word.high & ~form.unused.high};
    const std::int64_t offset = decoded.addresses.empty() ? 0 : decoded.addresses[0].offset;
    return cleared.with(generation.operand.opcode, form.opcode)
        .with(form.offset, static_cast<std::uint64_t>(offset))
        .with(form.data, decoded.word.get(generation.operand.b));
  }
  refuse(instruction);
}

/// The first instruction of `code`. Bit n of `zeros` says that the compiler has put 0 into URn.
isa::Word without_warp_state(const Generation& generation, std::span<const isa::Decoded> code,
                             std::bitset<isa::max_uniform_registers>& zeros) {
  const isa::Decoded& decoded = code.front();
  const isa::Opcode& opcode = decoded.instruction.opcode;
  const auto& templates = generation.templates;
  if (constant_in(decoded.instruction)) {
    return in_place_of(generation, decoded,
                       templates.move_immediate.with(generation.operand.result, decoded.instruction.operands[0].index));
  }
  const bool makes_zero = opcode.is_bare(Op::UMOV) &&
                          decoded.instruction.operands.back().is(OperandKind::uniform_reg, generation.zero_uniform);
  if (makes_zero || opcode.is_bare(Op::R2UR)) zeros[decoded.instruction.operands[0].index] = makes_zero;
  if (makes_zero) return in_place_of(generation, decoded, templates.nop);
  if (prepares_divergence_check(code)) {
    return in_place_of(generation, decoded,
                       templates.sync_lanes.with(generation.operand.a, decoded.instruction.operands[1].index));
  }
  // Any other R2UR prepares only what the plain forms lose.
  if (opcode.is(Op::YIELD, Op::R2UR) || is_divergence_check(opcode)) {
    return in_place_of(generation, decoded, templates.nop);
  }
  for (const isa::Operand& operand : decoded.instruction.operands) {
    if (operand.is(OperandKind::uniform_reg, generation.zero_uniform) && operand.in_address &&
        opcode.is(isa::OpClass::mbarrier))
      continue;
    if (operand.kind == OperandKind::uniform_reg && !operand.in_address && !operand.written && zeros[operand.index]) {
      return decoded.word.with(generation.operand.b, generation.zero_uniform);
    }
    if (operand.kind == OperandKind::uniform_reg || operand.kind == OperandKind::uniform_predicate) {
      return without_uniforms(generation, decoded);
    }
    if (operand.kind == OperandKind::constant && operand.index != 0) throw Failure("the probes use constants");
    if (operand.kind != OperandKind::barrier_reg) continue;
    const auto& fields = generation.operand;
    const bool is_moved = opcode.is(Op::BMOV);
    return decoded.word.with(is_moved ? fields.moved_barrier : fields.barrier,
                             isa::convergence_barriers - 1 - operand.index);
  }
  return decoded.word;
}

/// By how many bytes an instruction moves the stack pointer, up or down.
std::uint32_t stack_adjustment(const isa::Instruction& instruction) {
  const std::vector<isa::Operand>& operands = instruction.operands;
  const auto is_r1 = [&](int n) { return operands[n].is(OperandKind::reg, isa::stack_pointer.index); };
  if (operands.size() < 3 || !is_r1(0) || !is_r1(1) || operands[2].kind != OperandKind::immediate) return 0;
  return std::abs(static_cast<std::int32_t>(operands[2].value));
}

void stall_at_least(const Generation& generation, isa::Word& word, std::uint64_t cycles) {
  word = word.with(generation.control.stall, std::max(word.get(generation.control.stall), cycles));
}

/// A test holds this against the disassembler, for all of the code.
std::vector<isa::BitField> register_fields_of(const Generation& generation, const isa::Decoded& decoded,
                                              isa::Word word) {
  const auto& fields = generation.operand;
  const auto has = [&](OperandKind kind, auto matches) {
    return std::ranges::any_of(decoded.instruction.operands,
                               [&](const isa::Operand& operand) { return operand.kind == kind && matches(operand); });
  };
  const isa::Opcode& opcode = decoded.instruction.opcode;
  // Bits 9 to 11 of an opcode say what its sources are.
  const bool has_only_registers = word.get(fields.opcode) >> 9 == 1;
  const auto fills_field = [&](const isa::Operand& operand) {
    return static_cast<std::uint32_t>(operand.value) == word.get(fields.immediate) && !operand.in_address;
  };
  // The compiler also moves a number as two halves.
  const bool has_immediate = !has_only_registers && (opcode.is(Op::HFMA2) || has(OperandKind::immediate, fills_field));
  std::vector<isa::BitField> possible{fields.result, fields.a};
  if (opcode.results() != isa::Results::predicates) possible.push_back(fields.c);
  const bool adds_uniform =
      has(OperandKind::uniform_reg, [](const isa::Operand& operand) { return !operand.in_address; });
  if ((!has_immediate && !adds_uniform) || opcode.is(Op::SHFL)) possible.push_back(fields.b);
  if (opcode.is(Op::RET, Op::WARPSYNC, Op::R2UR)) possible = {fields.a};
  if (opcode.is(Op::BMOV))
    possible = {decoded.instruction.operands[0].kind == OperandKind::reg ? fields.result : fields.b};
  std::erase_if(possible, [&](isa::BitField field) {
    const std::uint64_t index = word.get(field);
    return index <= isa::stack_pointer.index || index == isa::zero_register ||
           !has(OperandKind::reg, [&](const isa::Operand& operand) { return operand.index == index; });
  });
  const auto moves = [](const isa::Operand& operand) {
    return operand.kind == OperandKind::reg && operand.index > isa::stack_pointer.index &&
           operand.index != isa::zero_register;
  };
  const std::vector<isa::Operand>& operands = decoded.instruction.operands;
  const bool is_replaced = opcode.is(Op::R2UR) || constant_in(decoded.instruction);
  if (!is_replaced && std::ssize(possible) != std::ranges::count_if(operands, moves)) refuse(decoded.instruction);
  return possible;
}

}  // namespace

std::string_view RuntimeCode::image(std::uint16_t registers, bool asks_host) {
  return runtime_images.at((asks_host ? builds.size() : 0) + build_with(registers));
}

RuntimeCode::RuntimeCode(const isa::Disassembler& disassembler, bool asks_host) {
  if (image().empty()) throw Failure("this build cannot emulate flash live, since CMake found no nvcc");

  // One listing for all, since the disassembler is slow to start.
  std::vector<isa::Word> words;
  std::vector<std::size_t> ends;
  for (const std::uint16_t registers : builds) {
    const isa::Cubin cubin{std::string(image(registers, asks_host))};
    generation_ = &isa::nearest_generation(cubin.architecture());
    for (const std::string_view name : routine_names) {
      const std::size_t section = cubin.elf().find(fmt::format(".text.{}", name)).value();
      if (!cubin.relocations(section).empty()) throw Failure("the probe '{}' refers to something outside itself", name);
      const std::vector<isa::Word> more = cubin.elf().items<isa::Word>(section);
      words.insert(words.end(), more.begin(), more.end());
      ends.push_back(words.size());
    }
  }
  const std::vector<isa::Decoded> code =
      decode_listing(*generation_, words, disassembler.list_code(*generation_, isa::bytes_of(words)));
  for (std::size_t n = 0, start = 0; n < functions_.size(); start = ends[n++])
    functions_[n] = adapted(std::span(code).subspan(start, ends[n] - start));
}

RuntimeCode::Function RuntimeCode::adapted(std::span<const isa::Decoded> code) const {
  Function function;
  std::bitset<isa::max_uniform_registers> zeros;
  for (std::size_t n = 0; n < code.size(); ++n) {
    const isa::Instruction& instruction = code[n].instruction;
    function.words.push_back(without_warp_state(*generation_, code.subspan(n), zeros));
    if (prepares_divergence_check(code.subspan(n))) {
      // The compiler leaves so many cycles before and after a WARPSYNC of its own.
      stall_at_least(*generation_, function.words.end()[-2], 7);
      stall_at_least(*generation_, function.words.back(), 5);
    }
    if (const auto offset = constant_in(instruction)) function.constants[n] = *offset;
    function.register_fields.push_back(register_fields_of(*generation_, code[n], function.words.back()));
    if (instruction.opcode.is(Op::RET) && instruction.operands[0].index != link) {
      refuse(instruction);
    }
    function.stack_bytes = std::max(function.stack_bytes, stack_adjustment(instruction));
  }
  return function;
}

const RuntimeCode::Function& RuntimeCode::function(Routine routine, Window window) const {
  return functions_.at(build_with(window.registers) * routine_names.size() + static_cast<std::size_t>(routine));
}

std::vector<isa::Word> RuntimeCode::of(Routine routine, Window window, const Constants& constants) const {
  const Function& chosen = function(routine, window);
  std::vector<isa::Word> words = chosen.words;
  for (std::size_t n = 0; n < words.size(); ++n) {
    for (const isa::BitField field : chosen.register_fields[n])
      words[n] = words[n].with(field, words[n].get(field) + window.base);
  }
  for (const auto& [position, offset] : chosen.constants) {
    std::uint32_t value = 0;
    std::memcpy(&value, reinterpret_cast<const char*>(&constants) + offset, sizeof value);
    words[position] = words[position].with(generation_->operand.immediate, value);
  }
  return words;
}

}  // namespace warpstack::live
