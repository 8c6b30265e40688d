// Blackwell's MMAs, which one thread issues for a CTA or a pair. B is in shared memory, the accumulator in tensor
// memory, and A in either. Each CTA of a pair has half of A's rows, half of B's columns, and its rows' results.

#include "executor/instructions/decoders.hpp"
#include "executor/instructions/narrow_lanes.hpp"
#include "executor/instructions/shared_matrix.hpp"
#include "executor/instructions/tcgen.hpp"

namespace warpstack::executor {
namespace {

using isa::MatrixFormat;

/// How the numbers of A or B are stored.
struct Numbers {
  /// Only `UTCOMMA` packs them without padding.
  Numbers(MatrixFormat of, bool is_packed)
      : format(of),
        bits(std::array{8, 16, 16, 32, 8, 8, 6, 6, 4, 8, 8}.at(static_cast<std::size_t>(of))),
        per_piece(128 / (is_packed ? bits : std::max(bits, 8))) {}

  [[nodiscard]] float widen(std::uint32_t code) const {
    using enum MatrixFormat;
    switch (format) {
      case f16:
        return executor::f16.widen(code);
      case bf16:
        return std::bit_cast<float>(code << 16);
      case tf32:
        return std::bit_cast<float>(code & 0xffffe000);
      case e4m3:
        return executor::e4m3.widen(code);
      case e5m2:
        return executor::e5m2.widen(code);
      case e2m3:
        return executor::e2m3.widen(code);
      case e3m2:
        return executor::e3m2.widen(code);
      case e2m1:
        return executor::e2m1.widen(code);
      case s8:
        return static_cast<std::int8_t>(code);
      default:
        return static_cast<std::uint8_t>(code);
    }
  }

  /// The k-th of a lane of tensor memory, where a padded number of 4 bits lies in the middle of its byte.
  [[nodiscard]] float in_columns(std::span<const Row> columns, int lane, int k) const {
    const int room = 128 / per_piece;
    return widen(columns[k * room / 32][lane] >> (k * room % 32 + (room == 2 * bits ? 2 : 0)));
  }

  MatrixFormat format;
  int bits;
  int per_piece;
};

/// Appends `count` rows of A or columns of B, each with all its `depth` numbers. Returns false if any are missing.
bool append_lines(Warp& warp, const Cta& cta, const SharedMatrix& matrix, const Numbers& numbers, int count, int depth,
                  std::vector<float>& out) {
  const bool transposed = matrix.is_transposed();
  const int length = transposed ? count : depth;
  const std::size_t first = out.size();
  for (int line = 0; line < (transposed ? depth : count); ++line) {
    for (int at = 0; at < length; at += numbers.per_piece) {
      const std::byte* const piece = matrix.piece_at(warp, cta, matrix.plain_address(line, at / numbers.per_piece));
      if (piece == nullptr) return false;
      out.resize(first + std::size_t{1} * count * depth);
      for (int n = at; n < std::min(at + numbers.per_piece, length); ++n)
        out[first + (transposed ? n * depth + line : line * depth + n)] =
            numbers.widen(number_in(piece, n - at, numbers.bits));
    }
  }
  return true;
}

/// The part of a CTA's result that lies in one quarter of its tensor memory.
struct Quarter {
  Quarter(int of_four, int rows, int n, int ctas, int first_lane_given) : number(of_four), columns(n) {
    if (rows == isa::tensor_memory_lanes) {
      first_row = number * warp_size;
    } else if (ctas == 1) {
      // Each quarter has 16 rows, in either half of its lanes.
      lanes = 0xffffU << (first_lane_given & 16);
      first_row = number * 16 - first_lane(lanes);
    } else {
      // The upper two quarters have the same rows, and the second half of the columns.
      columns = n / 2;
      first_row = number % 2 * warp_size;
      first_column = number / 2 * columns;
    }
  }

  int number;
  LaneMask lanes = all_lanes;
  /// That of lane 0.
  int first_row = 0;
  int first_column = 0;
  int columns;
};

class TcgenMma {
 public:
  explicit TcgenMma(Form& form) : op_(form.opcode().op()), is_paired_(form.take("2CTA")) {
    a_ = form.address();
    b_ = form.address();
    d_ = form.address();
    form.address();
    descriptor_ = form.address().uniform;
    if (form.decoded().addresses.size() > isa::tcgen_operand::scales) {
      scales_ = form.address().uniform;
      scales_per_row_ = op_ != Op::UTCOMMA ? 1 : (form.take_one_of({"4X", "BLOCK16"}) ? 4 : 2);
    }
    if (form.next_is(isa::OperandKind::uniform_reg)) disabled_lanes_ = form.integer(is_paired_ ? 8 : 4);
    adds_ = form.predicate();
    if (form.has_operand()) addend_scale_ = std::ldexp(1.F, -static_cast<int>(form.immediate() & 15));
  }

  void operator()(Warp& warp, LaneMask mask) const {
    warp.values().assign(1, warp.word(descriptor_));
    const isa::MmaDescriptor mma(op_, warp.word(descriptor_));
    const CtaGroup group(warp, is_paired_);
    check(mma, group.size(), first_lane(mask));
    const auto [m, n, k] = mma.shape;
    thread_local std::vector<float> a;
    thread_local std::vector<float> b;
    b.clear();
    const bool has_b = std::ranges::all_of(group, [&](const Cta* cta) {
      return append_lines(warp, *cta, {warp.pair(b_.uniform), mma.b.is_transposed}, numbers_of(mma.b), n / group.size(),
                          k, b);
    });
    for (int member = 0; member < group.size(); ++member) {
      a.clear();
      const bool has_both =
          has_b && (!a_.is_wide || append_lines(warp, group[member], {warp.pair(a_.uniform), mma.a.is_transposed},
                                                numbers_of(mma.a), m / group.size(), k, a));
      for (int number = 0; number < TensorMemory::quarters; ++number) {
        Quarter quarter(number, m / group.size(), n, group.size(), place_of(warp, d_).lane);
        quarter.lanes &= ~warp.row(disabled_lanes_, member * TensorMemory::quarters + number)[0];
        TensorMemory& memory = group[member].tensor_memory;
        const TensorMemory::Columns d = memory.at(number, place_of(warp, d_).column, quarter.columns);
        const bool is_known = has_both && !(warp.read(adds_) != 0 && d.lacks(quarter.lanes)) &&
                              multiply(warp, mma, memory, quarter, a, b, d.words);
        d.mark(quarter.lanes, is_known);
      }
    }
  }

 private:
  static constexpr int deepest = 64;
  using Depth = std::array<Lanes<float>, deepest>;

  [[nodiscard]] Numbers numbers_of(const isa::MmaDescriptor::Operand& operand) const {
    return {operand.format, op_ == Op::UTCOMMA};
  }

  void check(const isa::MmaDescriptor& mma, int ctas, int lane) const {
    const auto [m, n, k] = mma.shape;
    if (mma.is_sparse) throw LaneFault(FaultKind::instruction, lane, "has a sparse MMA, which the executor cannot run");
    const bool has_types = mma.a.format != MatrixFormat::invalid && mma.b.format != MatrixFormat::invalid &&
                           numbers_of(mma.a).per_piece == numbers_of(mma.b).per_piece;
    if (!has_types || (m != 64 * ctas && m != 128 * ctas) || n == 0 || n > 256 || n % (8 * ctas) != 0) {
      throw LaneFault(FaultKind::instruction, lane, "has an MMA of {}x{}x{}, whose shape or types are not valid", m, n,
                      k);
    }
  }

  /// The scales of 32 rows lie in a column, and each quarter has a copy of them all. Nothing if they are missing.
  [[nodiscard]] std::optional<TensorMemory::Columns> scales_of(Warp& warp, TensorMemory& memory, int quarter,
                                                               int operand, int count) const {
    const TensorMemory::Place place(warp.row(*scales_, operand)[0]);
    const TensorMemory::Columns columns = memory.at(quarter, place.column, divide_up(count, warp_size));
    return columns.lacks(all_lanes) ? std::nullopt : std::optional(columns);
  }

  static float scale_in(const TensorMemory::Columns& scales, int line, int byte, const isa::MmaDescriptor& mma) {
    return widen_scale(scales.words[line / warp_size][line % warp_size] >> 8 * (byte % 4), mma.has_exponent_scales);
  }

  /// Gives each lane its row of A. Returns false if that is missing.
  bool spread_a(Warp& warp, const isa::MmaDescriptor& mma, TensorMemory& memory, const Quarter& quarter,
                std::span<const float> shared, Depth& rows) const {
    const int depth = mma.shape.k;
    const TensorMemory::Columns own =
        a_.is_wide ? TensorMemory::Columns{} : memory.at(quarter.number, place_of(warp, a_).column, 8);
    const auto scales =
        scales_ ? scales_of(warp, memory, quarter.number, 0, quarter.first_row + warp_size) : std::nullopt;
    if (own.lacks(quarter.lanes) || (scales_ && !scales)) return false;
    const Numbers numbers = numbers_of(mma.a);
    std::fill_n(rows.begin(), depth, Lanes<float>(0));
    for (const int lane : SetBits(quarter.lanes)) {
      const int row = quarter.first_row + lane;
      for (int k = 0; k < depth; ++k) {
        const float value = a_.is_wide ? shared[row * depth + k] : numbers.in_columns(own.words, lane, k);
        const float scale = scales ? scale_in(*scales, row, mma.a.first_scale + k * scales_per_row_ / depth, mma) : 1;
        rows[k][lane] = (mma.a.is_negated != mma.b.is_negated ? -value : value) * scale;
      }
    }
    return true;
  }

  /// Returns false if an operand is missing.
  bool multiply(Warp& warp, const isa::MmaDescriptor& mma, TensorMemory& memory, const Quarter& quarter,
                std::span<const float> a, std::span<const float> b, std::span<Row> d) const {
    Depth rows;
    const auto scales = scales_ ? scales_of(warp, memory, quarter.number, 1, quarter.columns) : std::nullopt;
    if ((scales_ && !scales) || !spread_a(warp, mma, memory, quarter, a, rows)) return false;
    const int block = mma.shape.k / scales_per_row_;
    const bool adds = warp.read(adds_) != 0;
    for (int column = 0; column < quarter.columns; ++column) {
      const float* const factors = &b[std::size_t{1} * (quarter.first_column + column) * mma.shape.k];
      Lanes<float> sums = 0;
      for (int part = 0; part < scales_per_row_; ++part) {
        const float scale = scales ? scale_in(*scales, column, mma.b.first_scale + part, mma) : 1;
        for (int k = part * block; k < (part + 1) * block; ++k)
          sums = fused_multiply_add<float>(rows[k], factors[k] * scale, sums);
      }
      d[column] = select(quarter.lanes, accumulate(mma, adds ? d[column] : Row(0), sums), d[column]);
    }
    return true;
  }

  [[nodiscard]] Row accumulate(const isa::MmaDescriptor& mma, const Row& earlier, const Lanes<float>& sums) const {
    if (op_ == Op::UTCIMMA) {
      const auto add = [&](float sum, std::int32_t before) {
        const std::int64_t total = static_cast<std::int32_t>(sum) + std::int64_t{before};
        return static_cast<std::uint32_t>(mma.saturates ? std::clamp<std::int64_t>(total, INT32_MIN, INT32_MAX)
                                                        : total);
      };
      return per_lane(add, sums, earlier.as<std::int32_t>());
    }
    if (mma.has_half_accumulator && !scales_) return narrowed<f16>(widened<f16>(earlier) * addend_scale_ + sums);
    return per_lane([](float x) { return canonical(x); }, earlier.as<float>() * addend_scale_ + sums)
        .as<std::uint32_t>();
  }

  Op op_;
  bool is_paired_;
  /// That of A is wide if it is a descriptor of shared memory.
  AddressOperand a_;
  AddressOperand b_;
  AddressOperand d_;
  Source descriptor_;
  /// The places of A's scales and of B's.
  std::optional<Source> scales_;
  int scales_per_row_ = 1;
  Source disabled_lanes_;
  Predicate adds_;
  float addend_scale_ = 1;
};

}  // namespace

void add_tcgen_mmas(DecoderTable& table) {
  table.add({Op::UTCHMMA, Op::UTCQMMA, Op::UTCIMMA, Op::UTCOMMA}, [](Form& form) -> Action { return TcgenMma(form); });
}

}  // namespace warpstack::executor
