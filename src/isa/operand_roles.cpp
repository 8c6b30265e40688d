#include "isa/operand_roles.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <vector>

namespace warpstack::isa {
namespace {

constexpr int bits_per_warp_register = 32 * 32;

bool holds_data(const Operand& operand) { return is_register(operand) && !operand.in_address; }

std::size_t count_results(const Opcode& opcode, const std::vector<Operand>& operands) {
  if (opcode.results() == Results::none) return 0;
  if (opcode.results() == Results::first) return 1;
  if (opcode.is(OpClass::load) && opcode.has(Mod::_256)) return 2;
  // Only `B2R` has no source.
  const std::size_t most = operands.size() - (opcode.is(Op::B2R) ? 0 : 1);
  std::size_t count = 0;
  const auto take_predicates = [&] {
    for (int n = 0; n < 2 && count < most && is_predicate(operands[count]); ++n) ++count;
  };
  take_predicates();
  if (opcode.results() == Results::predicates || count == most || !holds_data(operands[count])) return count;
  ++count;
  if (opcode.results() == Results::two) return count + 1;
  take_predicates();
  return count;
}

/// Operands that are registers, in order. Results come first.
struct DataOperands {
  std::vector<Operand*> all;
  std::size_t results = 0;

  explicit DataOperands(std::vector<Operand>& operands) {
    for (Operand& operand : operands) {
      if (holds_data(operand)) all.push_back(&operand);
      results += holds_data(operand) && operand.written ? 1 : 0;
    }
  }

  void set(std::size_t n, int registers) const {
    if (n < all.size()) all[n]->width = static_cast<std::uint8_t>(std::clamp(registers, 1, 255));
  }
  void set_from(std::size_t first, int registers) const {
    for (std::size_t n = first; n < all.size(); ++n) set(n, registers);
  }
  void set_result(int registers) const {
    if (results > 0) set(0, registers);
  }
};

void widen_conversion(const Opcode& opcode, const DataOperands& data) {
  const bool wide_float = opcode.has(Mod::F64);
  const bool wide_integer = opcode.has(Mod::S64, Mod::U64);
  bool wide_result = opcode.is(Op::F2I, Op::UF2I) ? wide_integer : wide_float;
  bool wide_source = opcode.is(Op::I2F, Op::UI2F) ? wide_integer : wide_float;
  if (opcode.is(Op::F2F) && wide_float) {
    wide_result = opcode.modifier(0) == Mod::F64;
    wide_source = opcode.modifier(1) == Mod::F64 || !wide_result;
  }
  data.set_result(wide_result ? 2 : 1);
  data.set_from(data.results, wide_source ? 2 : 1);
}

void widen_mma(const Opcode& opcode, const DataOperands& data) {
  const auto [m, n, k] = opcode.matrix_shape();
  // Volta splits one product into steps that each take pairs of registers.
  if (opcode.is(Op::HMMA) && m == 8) return data.set_from(0, 2);
  const int accumulator = m * n * opcode.matrix_accumulator_bits() / bits_per_warp_register;
  data.set_result(accumulator);
  data.set(data.results, m * k * opcode.matrix_input_bits() / bits_per_warp_register / opcode.matrix_sparsity());
  data.set(data.results + 1, n * k * opcode.matrix_input_bits() / bits_per_warp_register);
  data.set(data.results + 2, accumulator);
}

void widen_warpgroup_mma(const Opcode& opcode, const DataOperands& data) {
  const MatrixShape shape = opcode.matrix_shape();
  const int accumulator = shape.m * shape.n * opcode.matrix_accumulator_bits() / (4 * bits_per_warp_register);
  // A sparse MMA ends with one register of metadata.
  const std::size_t addend = data.all.size() - (opcode.has(Mod::SP) ? 2 : 1);
  data.set(0, accumulator);
  if (addend == 2) data.set(1, 4);
  data.set(addend, accumulator);
}

/// The last operand chooses channels. The second result takes two of them, and the first the rest.
void widen_texture(const std::vector<Operand>& operands, const DataOperands& data) {
  const bool chooses = operands.back().kind == OperandKind::immediate && operands.back().value < 16;
  const int channels = chooses ? std::popcount(static_cast<std::uint64_t>(operands.back().value)) : 4;
  data.set(0, channels - 2);
  data.set(1, std::min(channels, 2));
}

/// The first bracket of a copy names a block of uniform registers.
void widen_copy(const Opcode& opcode, Operand& block) {
  block.width = opcode.is(Trait::tensor_copy) ? registers_before_coordinates(opcode) + opcode.tensor_rank() : 2;
}

/// An access of 256 bits names two groups of registers. A last immediate chooses among the eight words, and each group
/// then has only those that are chosen. A load names its upper group first.
void widen_double_quad(const Opcode& opcode, const std::vector<Operand>& operands, const DataOperands& data) {
  const Operand& last = operands.back();
  const auto words = static_cast<unsigned>(last.kind == OperandKind::immediate && !last.in_address ? last.value : 0xff);
  const bool loads = opcode.is(OpClass::load);
  data.set(loads ? 1 : 0, std::popcount(words & 0xf));
  data.set(loads ? 0 : 1, std::popcount(words & 0xf0));
}

/// In `IMAD.WIDE` and `IMAD.HI`, the third source is a pair.
void widen_addend(std::vector<Operand>& operands) {
  const auto addend = std::find_if(operands.rbegin(), operands.rend(), std::not_fn(is_predicate));
  if (addend != operands.rend() && holds_data(*addend)) addend->width = 2;
}

void widen_operands(const Opcode& opcode, std::vector<Operand>& operands) {
  using enum OpClass;
  if (widen_by_types(opcode, operands)) return;
  const DataOperands data(operands);
  if (opcode.is(tma_copy)) return widen_copy(opcode, operands.front());
  if (opcode.is(warpgroup_mma)) return widen_warpgroup_mma(opcode, data);
  if (opcode.is(texture) && data.results == 2) return widen_texture(operands, data);
  if (opcode.is(branch)) return data.set_from(0, opcode.has(Mod::DIV, Mod::CONV) ? 1 : 2);
  if (opcode.is(tcgen_load, tcgen_store)) return data.set_from(0, opcode.data_registers());
  if (opcode.is(tcgen_mma)) return data.set_from(0, opcode.has(Mod::_2CTA) ? 8 : 4);
  if (opcode.is(Trait::two_floats)) return data.set_from(0, 2);
  if (opcode.has(Mod::_256)) return widen_double_quad(opcode, operands, data);
  if (opcode.is(Op::ISETP, Op::UISETP, Op::IMNMX, Op::UIMNMX) && opcode.has(Mod::S64, Mod::U64))
    return data.set_from(0, 2);
  if (opcode.has(Mod::CAST)) return data.set_from(data.results, opcode.data_registers());
  if (!opcode.is(MemorySpace::none) || opcode.has(Mod::_64, Mod::_128) || opcode.is(remote_store)) {
    return data.set_from(0, opcode.data_registers());
  }
  if (opcode.has(Mod::WIDE, Mod::ARRIVE) || opcode.is(Op::LEPC, Op::ULEPC)) data.set(0, 2);
  if (opcode.has(Mod::WIDE) || (opcode.has(Mod::HI) && opcode.is(Op::IMAD, Op::UIMAD))) widen_addend(operands);
  if (opcode.is(Op::MOVM) && opcode.has(Mod::M832)) data.set(0, 2);
  if (opcode.is(Op::MATCH) && opcode.has(Mod::U64)) data.set(1, 2);
}

}  // namespace

void assign_roles(Instruction& instruction) {
  std::vector<Operand>& operands = instruction.operands;
  if (operands.empty()) return;
  const std::size_t results = count_results(instruction.opcode, operands);
  std::for_each_n(operands.begin(), results, [](Operand& operand) { operand.written = true; });
  widen_operands(instruction.opcode, operands);
}

bool widen_by_types(const Opcode& opcode, std::vector<Operand>& operands) {
  const bool converts = opcode.is(OpClass::conversion, Op::UF2F, Op::UF2I, Op::UI2F, Op::UFRND);
  if (!converts && !opcode.is(OpClass::mma, OpClass::fp64, Op::CS2R, Op::CS2UR)) return false;
  const DataOperands data(operands);
  if (converts) widen_conversion(opcode, data);
  if (opcode.is(OpClass::mma)) widen_mma(opcode, data);
  if (opcode.is(OpClass::fp64)) data.set_from(0, 2);
  if (opcode.is(Op::CS2R, Op::CS2UR) && !opcode.has(Mod::_32)) data.set_result(2);
  return true;
}

bool has_wide_address(const Opcode& opcode, std::size_t n) {
  if (opcode.is(Trait::tensor_copy, OpClass::async_copy)) return n == 1;
  if (opcode.is(Op::UBLKCP, Op::UBLKRED)) return opcode.modifier(n) == Mod::G;
  return opcode.has(Mod::E) || opcode.is(Op::UBLKPF, Op::UTMACCTL);
}

int registers_before_coordinates(const Opcode& opcode) {
  if (opcode.is(Op::UTMALDG)) return 2;
  return opcode.is(Op::UTMAPF) ? 0 : 1;
}

}  // namespace warpstack::isa
