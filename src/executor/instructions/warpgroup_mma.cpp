// MMAs of four warps together. B is in shared memory, and A is there or in registers.

#include "executor/instructions/decoders.hpp"
#include "executor/instructions/matrix_product.hpp"
#include "executor/instructions/shared_matrix.hpp"

namespace warpstack::executor {
namespace {

/// The `block`-th eight rows of A or columns of B, and the first or second half of K's 32 bytes, as `LDSM` would read
/// them. Nothing if they are missing.
std::optional<Row> read_8x8(Warp& warp, const SharedMatrix& shared, std::uint32_t block, std::uint32_t half) {
  const std::uint32_t first =
      shared.is_transposed() ? shared.plain_address(8 * half, block) : shared.plain_address(8 * block, half);
  Row matrix;
  for (int line = 0; line < 8; ++line) {
    const std::byte* const piece = shared.piece_at(warp, warp.cta(), first + line * shared.pitch());
    if (piece == nullptr) return std::nullopt;
    std::memcpy(&matrix[4 * line], piece, SharedMatrix::piece_bytes);
  }
  return shared.is_transposed() ? transposed_8x8(matrix) : matrix;
}

class WarpgroupMma {
 public:
  explicit WarpgroupMma(Form& form) : product_(form) {
    const isa::Instruction& instruction = form.decoded().instruction;
    const auto is_named = [&](const char* suffix) {
      return instruction.operand_text.find(suffix) != std::string::npos;
    };
    const auto descriptors = std::ranges::find_if(instruction.operands, &isa::Operand::in_address);
    if (product_.a_rows() != 4 || descriptors == instruction.operands.end()) throw UnknownForm("its shape");
    d_ = form.data_result(product_.accumulator_rows());
    if (descriptors - instruction.operands.begin() == 2) a_ = form.negatable_data(4);
    descriptors_ = form.uniform_block(descriptors->index + (a_ ? 2 : 0), a_ ? 2 : 4);
    if (!instruction.operands.at(descriptors - instruction.operands.begin() + 1)
             .is(isa::OperandKind::reg, isa::zero_register)) {
      c_ = form.data(product_.accumulator_rows());
    } else {
      form.name();
    }
    adds_ = form.predicate_or(always);
    if (form.next_is(isa::OperandKind::group_scoreboard)) form.name();
    transposes_a_ = is_named(".tnspA");
    transposes_b_ = is_named(".tnspB");
    negates_ = ((a_ && a_->flip != 0) || is_named(".negA")) != is_named(".negB");
    form.set_flow(DataFlow::decisive);
  }

  /// Another warp may tell the producer that the operands are free as soon as its own part is done. So the last of the
  /// four to come does all their parts.
  void operator()(Warp& warp, LaneMask /*mask*/) const {
    trace::to_values(trace::WarpgroupMma{a_ ? 0 : warp.pair(descriptors_), b_descriptor(warp)}, warp.values());
    const auto group = warp.cta().gather_warpgroup(warp);
    if (!group) return warp.block();
    const bool has_b = unpack_b(warp);
    for (Warp* const member : *group) {
      const bool adds = c_ && member->read(adds_) != 0;
      const bool is_missing = member->launch().has_shapes &&
                              (!has_b || (adds && member->missing.in(*c_, product_.accumulator_rows()) != 0));
      const bool computes = !is_missing && unpack_a(*member);
      if (member->launch().has_shapes)
        member->missing.set(d_, product_.accumulator_rows(), all_lanes, computes ? 0 : all_lanes);
      if (computes)
        product_.multiply(*member, matrix_scratch().a, matrix_scratch().b, adds ? &member->row(*c_) : nullptr, d_);
      member->wake();
    }
  }

 private:
  [[nodiscard]] std::uint64_t b_descriptor(const Warp& warp) const {
    return warp.pair(descriptors_.plus_rows(a_ ? 0 : 2));
  }

  /// These two return false if the operand is missing.
  bool unpack_b(Warp& warp) const {
    if (warp.launch().has_shapes && warp.cluster().known_bytes().is_empty()) return false;
    const SharedMatrix matrix(b_descriptor(warp), transposes_b_);
    MatrixB& b = matrix_scratch().b;
    b.resize(product_.shape.k, product_.shape.n);
    for (int block = 0; block < product_.shape.n / 8; ++block) {
      const std::optional<Row> first = read_8x8(warp, matrix, block, 0);
      const std::optional<Row> second = first ? read_8x8(warp, matrix, block, 1) : std::nullopt;
      if (!first || !second) return false;
      b.unpack(std::array{*first, *second}.data(), product_.b_type, product_.shape.k, block);
    }
    return true;
  }

  bool unpack_a(Warp& warp) const {
    if (a_ && warp.launch().has_shapes && warp.missing.in(*a_, 4) != 0) return false;
    std::array<Row, 4> given;
    for (std::uint32_t n = 0; n < given.size(); ++n) {
      const std::optional<Row> part = a_ ? warp.row(*a_, static_cast<int>(n))
                                         : read_8x8(warp, SharedMatrix(warp.pair(descriptors_), transposes_a_),
                                                    warp.number() % 4 * 2 + n % 2, n / 2);
      if (!part) return false;
      given.at(n) = *part;
    }
    matrix_scratch().a.unpack(given.data(), product_.a_type, product_.m, product_.shape.k, negates_);
    return true;
  }

  MatrixProduct product_;
  Result d_;
  std::optional<Source> a_;
  std::optional<Source> c_;
  Source descriptors_;
  Predicate adds_;
  bool transposes_a_ = false;
  bool transposes_b_ = false;
  bool negates_ = false;
};

}  // namespace

void add_warpgroup_mmas(DecoderTable& table) {
  table.add({Op::HGMMA, Op::QGMMA, Op::IGMMA, Op::BGMMA}, [](Form& form) -> Action { return WarpgroupMma(form); });
}

}  // namespace warpstack::executor
