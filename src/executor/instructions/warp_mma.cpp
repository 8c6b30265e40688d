// MMAs of one warp, whose operands are all in registers.

#include "executor/instructions/decoders.hpp"
#include "executor/instructions/matrix_product.hpp"

namespace warpstack::executor {
namespace {

/// The suffix only repeats how PTX lays the operand out.
Source matrix_operand(Form& form, int row_count) {
  const Source source = form.integer(row_count);
  form.take_suffix({"ROW", "COL"});
  if (source.flip != 0 || (source.is_literal && !source.is_zero())) throw UnknownForm("its kinds of operands");
  return source;
}

/// sm_120 can scale each block of K in A's rows and B's columns. A uniform register says which bytes of which lanes
/// hold the scales.
class BlockScales {
 public:
  explicit BlockScales(Form& form)
      : is_exponent_(form.require_one_of({"UE4M3", "E8"}) == 1),
        blocks_(form.opcode().is(Op::OMMA) ? (form.take("4X") ? 4 : 2) : 1),
        a_(form.integer()),
        b_(form.integer()),
        choice_(form.integer()) {}

  void apply(const Warp& warp, int depth, MatrixScratch& scratch) const {
    const std::uint32_t choice = warp.word(choice_);
    const auto scale = [&](Source source, std::uint32_t lane, std::uint32_t byte) {
      return widen_scale(warp.word(source, static_cast<int>(lane)) >> 8 * (byte % 4), is_exponent_);
    };
    for (int k = 0; k < depth; ++k) {
      const std::uint32_t block = k * blocks_ / depth;
      for (std::uint32_t half = 0; half < 2; ++half) {
        const auto of_row = [&](std::uint32_t lane) {
          return scale(a_, lane / 4 * 4 + (choice >> 1 & 2) + half, choice + block);
        };
        Lanes<float>& column = scratch.a.columns[half * depth + k];
        column = column * per_lane(of_row, lane_numbers());
      }
      for (std::uint32_t n = 0; n < 8; ++n)
        scratch.b.values[8 * k + n % 2 * 4 + n / 2] *= scale(b_, 4 * n + (choice >> 5 & 3), (choice >> 3) + block);
    }
  }

 private:
  bool is_exponent_;
  int blocks_;
  Source a_;
  Source b_;
  Source choice_;
};

Action warp_mma(Form& form) {
  const MatrixProduct product(form);
  const int k = product.shape.k;
  const Result d = form.result(product.accumulator_rows());
  const Source a = matrix_operand(form, product.a_rows());
  const Source b = matrix_operand(form, k / 4 / product.b_type.per_word());
  const Source c = matrix_operand(form, product.accumulator_rows());
  const std::optional<BlockScales> scales =
      product.m == 16 && form.take("SF") ? std::optional(BlockScales(form)) : std::nullopt;
  form.set_flow(DataFlow::across_lanes);
  return [=](Warp& warp, LaneMask /*mask*/) {
    MatrixScratch& scratch = matrix_scratch();
    scratch.a.unpack(&warp.row(a), product.a_type, product.m, k, false);
    scratch.b.resize(k, 8);
    scratch.b.unpack(&warp.row(b), product.b_type, k, 0);
    if (scales) scales->apply(warp, k, scratch);
    product.multiply(warp, scratch.a, scratch.b, &warp.row(c), d);
  };
}

/// The layout is that of the others, with a pair of registers for each element.
Action double_mma(Form& form) {
  form.allow_shape();
  const Rounding rounding = form.rounding();
  const int halves = form.opcode().matrix_shape().m / 8;
  const int depth = form.opcode().matrix_shape().k;
  if (halves == 0 || halves > 2 || depth % 4 != 0) throw UnknownForm("its shape");
  const Result d = form.result(4 * halves);
  const Source a = form.real(halves * depth / 2);
  const Source b = form.real(depth / 2);
  const Source c = form.real(4 * halves);
  form.set_flow(DataFlow::across_lanes);
  return [=](Warp& warp, LaneMask /*mask*/) {
    const RoundingScope scope(rounding);
    const auto element = [&](Source source, int n) {
      return warp.read<double>(source.is_zero() ? source : source.plus_rows(2 * n));
    };
    std::array<Lanes<double>, 4> sums;
    for (int n = 0; n < 2 * halves; ++n) {
      sums.at(n) = element(c, n);
      for (int k = 0; k < depth; k += 4) {
        const Lanes<double> rows_of_a = element(a, k / 4 * halves + n / 2);
        const Lanes<double> columns_of_b = element(b, k / 4);
        for (int lane = 0; lane < warp_size; ++lane) {
          const int column = lane % 4 * 2 + n % 2;
          for (int part = 0; part < 4; ++part) {
            sums.at(n)[lane] =
                std::fma(rows_of_a[lane / 4 * 4 + part], columns_of_b[4 * column + part], sums.at(n)[lane]);
          }
        }
      }
    }
    for (int n = 0; n < 2 * halves; ++n) warp.write(d.plus_rows(2 * n), all_lanes, sums.at(n));
  };
}

}  // namespace

void add_warp_mmas(DecoderTable& table) {
  table.add({Op::HMMA, Op::IMMA, Op::BMMA, Op::QMMA, Op::OMMA}, warp_mma);
  table.add({Op::DMMA}, double_mma);
}

}  // namespace warpstack::executor
