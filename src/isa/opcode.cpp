#include "isa/opcode.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <utility>

#include "base/characters.hpp"
#include "isa/tensor_memory.hpp"

namespace warpstack::isa {
namespace {

constexpr Trait operator|(Trait one, Trait other) {
  return static_cast<Trait>(static_cast<unsigned>(one) | static_cast<unsigned>(other));
}

/// The table by name. The names come from the same lists as the enumerations, and so in the same order.
struct NameIndex {
  std::unordered_map<std::string_view, std::pair<Op, OpcodeInfo>> mnemonics;
  std::unordered_map<std::string_view, Mod> modifiers;

  NameIndex() {
    using enum Trait;
#define ADD_ROW(op_class, space, results, traits, ...) \
  add_row({OpClass::op_class, MemorySpace::space, Results::results, traits}, #__VA_ARGS__);
#define ADD_MODIFIERS(...) add_modifiers("none, other, " #__VA_ARGS__);
    WARPSTACK_OPCODES(ADD_ROW)
    WARPSTACK_MODIFIERS(ADD_MODIFIERS)
#undef ADD_ROW
#undef ADD_MODIFIERS
  }

  static std::string_view take_name(std::string_view& list) {
    list.remove_prefix(list.find_first_not_of(" _"));
    return take_until(list, ',');
  }
  void add_row(OpcodeInfo info, std::string_view names) {
    while (!names.empty()) mnemonics.try_emplace(take_name(names), static_cast<Op>(mnemonics.size()), info);
  }
  void add_modifiers(std::string_view names) {
    while (!names.empty()) modifiers.try_emplace(take_name(names), static_cast<Mod>(modifiers.size()));
  }
};

/// The row for a mnemonic that the table lacks.
std::string_view family_of(std::string_view mnemonic) {
  if (mnemonic.find("SETP") != std::string_view::npos) return "unknown_comparison";
  return mnemonic.find("GMMA") != std::string_view::npos ? "unknown_warpgroup_mma" : "unknown";
}

/// Consumes one side of a matrix shape, and the `x` after it.
int take_side(std::string_view& text) {
  constexpr int longest_side = 512;
  int side = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), side).ptr;
  text.remove_prefix(std::min<std::size_t>(end - text.data() + 1, text.size()));
  return std::clamp(side, 1, longest_side);
}

MatrixShape parse_shape(std::string_view text) {
  if (text.find('x') != std::string_view::npos)
    return {.m = take_side(text), .n = take_side(text), .k = take_side(text)};
  // Older shapes run their sides together, as in 16816 and 884. N is always 8.
  const int m = text.starts_with("16") ? 16 : 8;
  text.remove_prefix(std::min<std::size_t>(m == 16 ? 3 : 2, text.size()));
  return {.m = m, .n = 8, .k = take_side(text)};
}

}  // namespace

Opcode::Opcode(std::string text) : text_(std::move(text)) {
  // It is never destroyed, since a traced program may launch kernels while it exits.
  static const NameIndex& index = *new NameIndex;
  std::string_view rest = text_;
  const std::string_view name = take_until(rest, '.');
  auto row = index.mnemonics.find(name);
  if (row == index.mnemonics.end()) row = index.mnemonics.find(family_of(name));
  op_ = row->second.first;
  info_ = row->second.second;

  std::string_view shape;
  for (std::size_t n = 0; !rest.empty(); ++n) {
    const std::string_view word = take_until(rest, '.');
    const auto listed = index.modifiers.find(word);
    const Mod modifier = listed == index.modifiers.end() ? Mod::other : listed->second;
    modifiers_.set(static_cast<std::size_t>(modifier));
    if (n < leading_.size()) leading_[n] = modifier;
    if (shape.empty() && modifier != Mod::SP && modifier != Mod::SF) shape = word;
  }
  if (is(OpClass::mma, OpClass::warpgroup_mma)) shape_ = parse_shape(shape);
  if (is(OpClass::warpgroup_arrive) && has(Mod::DEPBAR)) info_.op_class = OpClass::warpgroup_wait;
}

int Opcode::tensor_rank() const {
  if (has(Mod::GATHER4, Mod::SCATTER4)) return 5;
  if (has(Mod::_5D, Mod::_4D)) return has(Mod::_5D) ? 5 : 4;
  return has(Mod::_3D) ? 3 : has(Mod::_2D) ? 2 : 1;
}

int Opcode::matrices_moved() const {
  if (!is(Op::LDSM, Op::STSM)) return 0;
  return (has(Mod::_4) ? 4 : has(Mod::_2) ? 2 : 1) * (has(Mod::MT1616) ? 2 : 1);
}

int Opcode::access_bytes() const {
  if (has(Mod::_256)) return 32;
  if (has(Mod::_128, Mod::F32x4) || matrices_moved() > 0) return 16;
  if (has(Mod::_64, Mod::F64, Mod::S64, Mod::U64, Mod::F32x2)) return 8;
  if (has(Mod::U16, Mod::S16)) return 2;
  return has(Mod::U8, Mod::S8) ? 1 : 4;
}

int Opcode::data_registers() const {
  if (is(OpClass::tcgen_load, OpClass::tcgen_store)) {
    // Where only half of the threads take part, each still has a register for each repeat.
    const TensorMemoryShape shape(*this);
    return std::max(shape.bytes() / 128, shape.repeats);
  }
  return matrices_moved() > 0 ? matrices_moved() : std::max(access_bytes() / 4, 1);
}

MatrixType Opcode::matrix_type() const {
  using enum MatrixType;
  if (is(Op::DMMA)) return fp64;
  if (is(Op::BMMA, Op::BGMMA)) return int1;
  if (is(Op::QMMA, Op::QGMMA, Op::UTCQMMA)) return fp8;
  if (is(Op::OMMA, Op::UTCOMMA)) return fp4;
  if (is(Op::IMMA, Op::IGMMA, Op::UTCIMMA)) return has(Mod::S4, Mod::U4) ? int4 : int8;
  return has(Mod::TF32) ? tf32 : has(Mod::BF16) ? bf16 : fp16;
}

int Opcode::matrix_input_bits() const {
  constexpr std::array bits_of_types{64, 32, 16, 16, 8, 8, 4, 1, 4};
  return bits_of_types.at(static_cast<std::size_t>(matrix_type()));
}

int Opcode::matrix_accumulator_bits() const {
  if (is(Op::DMMA)) return 64;
  return has(Mod::F16) && !has(Mod::F32) ? 16 : 32;
}

}  // namespace warpstack::isa
