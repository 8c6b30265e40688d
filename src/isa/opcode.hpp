#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>

#include "isa/opcode_table.hpp"

namespace warpstack::isa {

// NOLINTBEGIN(readability-identifier-naming): the names are those of the assembly language.
#define WARPSTACK_MNEMONICS_OF(op_class, space, results, traits, ...) __VA_ARGS__,
#define WARPSTACK_ALL_OF(...) __VA_ARGS__
/// A mnemonic.
enum class Op : std::uint16_t { WARPSTACK_OPCODES(WARPSTACK_MNEMONICS_OF) };
/// A modifier. Those that the table does not list are all `other`.
enum class Mod : std::uint8_t { none, other, WARPSTACK_MODIFIERS(WARPSTACK_ALL_OF) };
#undef WARPSTACK_MNEMONICS_OF
#undef WARPSTACK_ALL_OF
// NOLINTEND(readability-identifier-naming)

/// Opcodes that the hardware treats alike.
enum class OpClass : std::uint8_t {
  unknown,
  nop,
  fp32,
  fp16,
  integer,  ///< Also logic, moves, comparisons and the fast conversions
  integer_multiply,
  fp64,
  special_function,
  conversion,
  uniform,
  uniform_constant,
  special_register,
  to_uniform,
  warp_reduce,
  mma,
  warpgroup_mma,
  warpgroup_arrive,
  warpgroup_wait,
  tcgen_mma,   ///< Blackwell's MMA, whose accumulator is in tensor memory
  tcgen_copy,  ///< From shared memory to tensor memory, or within that
  tcgen_commit,
  tcgen_allocation,
  tcgen_load,
  tcgen_store,
  branch,
  convergence,
  exit,
  barrier,
  sleep,
  fence,
  constant_load,
  shuffle,
  texture,
  load,
  store,
  atomic,
  async_copy,
  async_commit,
  async_wait,
  tma_copy,
  tma_commit,
  tma_control,
  mbarrier,
  async_arrive,  ///< Updates an mbarrier once the warp's earlier async copies have landed
  remote_store,
  cluster_barrier,
  register_change,
  dependent_launch,
  launch_control,  ///< Asks for the work of a cluster that has not started
  shared_fill,
};

enum class MemorySpace : std::uint8_t { none, global, local, shared, generic };

/// Which operands an instruction writes. They come first in its assembly text.
enum class Results : std::uint8_t {
  usual,       ///< Up to two predicates, then a register, then up to two carries
  none,        ///< Also where the text has `PR` for a list of predicates, as in `R2P`
  first,       ///< The first operand, of whatever kind
  predicates,  ///< Up to two predicates
  two,         ///< Up to two predicates, then two registers
};

/// The bits of a set.
enum class Trait : std::uint16_t {
  plain = 0,
  ends_block = 1 << 0,        ///< The next instruction may run with other lanes, or not at all
  variable_latency = 1 << 1,  ///< Only a dependence counter says when it is done with its registers
  asynchronous = 1 << 2,      ///< It drives TMA, mbarriers, clusters or launches
  tensor_copy = 1 << 3,       ///< TMA works on a tile of a tensor
  bulk_copy = 1 << 4,         ///< TMA works on a range of bytes
  prefetch = 1 << 5,
  reduction = 1 << 6,  ///< An atomic update that returns nothing
  one_flop = 1 << 7,   ///< For each element
  two_flops = 1 << 8,
  two_floats = 1 << 9,  ///< Each operand is a pair of registers
  tensor_memory = 1 << 10,
};

/// A row of the table.
struct OpcodeInfo {
  OpClass op_class = OpClass::unknown;
  MemorySpace space = MemorySpace::none;
  Results results = Results::usual;
  Trait traits = Trait::plain;
};

struct MatrixShape {
  int m = 0;
  int n = 0;
  int k = 0;
};

/// The elements of an MMA's A and B operands.
enum class MatrixType : std::uint8_t { fp64, tf32, bf16, fp16, fp8, int8, int4, int1, fp4 };

/// A mnemonic and its modifiers, such as `LDG.E.128`, parsed once. Any text is taken, and kept for display and files.
class Opcode {
 public:
  Opcode() = default;
  Opcode(std::string text);
  Opcode(const char* text) : Opcode(std::string(text)) {}

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::string_view mnemonic() const { return std::string_view(text_).substr(0, text_.find('.')); }
  bool operator==(const Opcode& other) const { return text_ == other.text_; }
  /// From now on it is like an opcode that the table lacks.
  void treat_as_unknown() {
    op_ = Op::unknown;
    info_ = {};
  }

  [[nodiscard]] Opcode without_last_modifier() const { return text_.substr(0, text_.rfind('.')); }

  [[nodiscard]] Op op() const { return op_; }
  [[nodiscard]] OpClass op_class() const { return info_.op_class; }
  [[nodiscard]] MemorySpace space() const { return info_.space; }
  [[nodiscard]] Results results() const { return info_.results; }
  /// Whether it is any of these: each is an `Op`, an `OpClass`, a `MemorySpace` or a `Trait`.
  [[nodiscard]] bool is(auto... kinds) const { return (matches(kinds) || ...); }
  /// Whether it is that mnemonic with no modifier.
  [[nodiscard]] bool is_bare(Op op) const { return op_ == op && modifier(0) == Mod::none; }
  /// Whether it has any of these modifiers.
  [[nodiscard]] bool has(auto... wanted) const { return (modifiers_[static_cast<std::size_t>(Mod{wanted})] || ...); }
  /// The first or second modifier. Those of copies and conversions name the destination, and then the source.
  [[nodiscard]] Mod modifier(std::size_t n) const { return n < leading_.size() ? leading_[n] : Mod::none; }

  /// Of an atomic.
  [[nodiscard]] bool is_floating() const {
    return has(Mod::F32, Mod::F64, Mod::F16x2, Mod::BF16x2, Mod::F32x2, Mod::F32x4);
  }
  /// It tells TMA to forget the tensor maps that it has cached.
  [[nodiscard]] bool invalidates_tensor_maps() const { return is(Op::UTMACCTL) && has(Mod::IV, Mod::IVALL); }
  /// The coordinates of a tensor copy: its rank, or a column and four rows.
  [[nodiscard]] int tensor_rank() const;
  /// Bytes that each lane moves to or from memory. For matrix loads and stores, the bytes of one row.
  [[nodiscard]] int access_bytes() const;
  /// Registers that each lane moves to or from memory.
  [[nodiscard]] int data_registers() const;
  /// For `LDSM` and `STSM`, the matrices of eight rows that they move; otherwise 0.
  [[nodiscard]] int matrices_moved() const;

  // These are for MMAs.
  [[nodiscard]] MatrixShape matrix_shape() const { return shape_; }
  [[nodiscard]] MatrixType matrix_type() const;
  /// Bits of one element of A and B, and of the accumulator.
  [[nodiscard]] int matrix_input_bits() const;
  [[nodiscard]] int matrix_accumulator_bits() const;
  /// 2 if half of A's elements are left out, and otherwise 1.
  [[nodiscard]] int matrix_sparsity() const { return has(Mod::SP) ? 2 : 1; }

 private:
  [[nodiscard]] bool matches(Op op) const { return op_ == op; }
  [[nodiscard]] bool matches(OpClass op_class) const { return info_.op_class == op_class; }
  [[nodiscard]] bool matches(MemorySpace space) const { return info_.space == space; }
  [[nodiscard]] bool matches(Trait trait) const {
    return (static_cast<unsigned>(info_.traits) & static_cast<unsigned>(trait)) != 0;
  }

  std::string text_;
  std::bitset<128> modifiers_;
  MatrixShape shape_;
  OpcodeInfo info_;
  Op op_ = Op::unknown;
  std::array<Mod, 2> leading_{};
};

}  // namespace warpstack::isa
