// Tensor memory: allocating it, and moving data between it and registers or shared memory.

#include "executor/instructions/decoders.hpp"
#include "executor/instructions/mbarrier.hpp"
#include "executor/instructions/shared_matrix.hpp"
#include "executor/instructions/tcgen.hpp"

namespace warpstack::executor {
namespace {

/// Finds so many blocks of columns in a row, at a multiple of their number, and gives the first.
Action take_columns(Form& form) {
  form.require_one_of({"ALIGN"});
  const bool is_paired = form.take("2CTA");
  const PredicateResult has_found = form.predicate_result();
  const Result first = form.result();
  return [=, wanted = form.integer()](Warp& warp, LaneMask mask) {
    constexpr std::uint32_t blocks = TensorMemory::columns / isa::columns_per_block;
    const std::uint32_t count = warp.word(wanted);
    if (!std::has_single_bit(count) || count > blocks) {
      throw LaneFault(FaultKind::instruction, first_lane(mask),
                      "asks for {} columns of tensor memory, which is no power of two from 32 to 512",
                      std::uint64_t{count} * isa::columns_per_block);
    }
    warp.values().assign(1, count);
    const CtaGroup group(warp, is_paired);
    std::uint32_t taken = 0;
    for (const Cta* cta : group) taken |= cta->tensor_memory.taken_blocks;
    const std::uint32_t run = (1U << count) - 1;
    std::uint32_t block = 0;
    while (block < blocks && (taken & run << block) != 0) block += count;
    for (Cta* cta : group) cta->tensor_memory.taken_blocks |= run << block & isa::all_column_blocks;
    warp.write(has_found, all_lanes, block < blocks ? all_lanes : 0);
    warp.write(first, all_lanes, Row(block));
  };
}

Action allocate_columns(Form& form) {
  form.set_flow(DataFlow::decisive);
  if (form.require_one_of({"FIND_AND_SET", "AND"}) == 0) return take_columns(form);
  const Result before = form.result();
  return [=, kept = form.integer()](Warp& warp, LaneMask /*mask*/) {
    std::uint32_t& taken = warp.cta().tensor_memory.taken_blocks;
    warp.values().assign(1, warp.word(kept));
    warp.write(before, all_lanes, Row(std::exchange(taken, taken & warp.word(kept))));
  };
}

/// Which word of tensor memory goes with each register of each thread, in `LDTM` and `STTM`.
class Fragment {
 public:
  explicit Fragment(Form& form) : shape_(form.opcode()), registers_(form.opcode().data_registers()) {
    const std::optional<int> half = form.take_one_of({"16dp32bit_t0_t15", "16dp32bit_t16_t31"});
    if (half) threads_ = 0xffffU << 16 * *half;
    form.allow({"16dp64bit", "16dp128bit", "16dp256bit"});
    form.take_starting("x");
    spread_ = form.take_one_of({"PACK16BIT", "EXPAND16BIT"}) ? 2 : 1;
  }

  [[nodiscard]] int registers() const { return registers_; }
  [[nodiscard]] LaneMask threads() const { return threads_; }
  /// A register's halves go with the lower halves of two columns.
  [[nodiscard]] bool is_packed() const { return spread_ == 2; }
  /// Each register is a column as it stands.
  [[nodiscard]] bool is_direct() const { return shape_.lanes == warp_size && !is_packed(); }

  /// The warp's number decides the quarter, whatever the address says.
  [[nodiscard]] TensorMemory::Columns columns(Warp& warp, TensorMemory::Place place) const {
    return warp.cta().tensor_memory.at(static_cast<int>(warp.number()), place.column,
                                       shape_.bits / 32 * shape_.repeats * spread_);
  }
  [[nodiscard]] LaneMask lanes(TensorMemory::Place place) const {
    return shape_.lanes == warp_size ? all_lanes : 0xffffU << (place.lane & 16);
  }

  /// Calls `visit(register, thread, column, lane)`.
  void for_each_word(TensorMemory::Place place, const auto& visit) const {
    const int first = first_lane(lanes(place));
    for (int n = 0; n < registers_; ++n) {
      for (const int thread : SetBits(threads_)) {
        const auto [lane, column] = word_of(n, thread);
        visit(n, thread, column * spread_, first + lane);
      }
    }
  }

 private:
  [[nodiscard]] std::pair<int, int> word_of(int n, int thread) const {
    if (shape_.bits == 32) return {thread % shape_.lanes, n};
    if (shape_.bits == 64) return {thread / 4 + thread % 2 * 8, 2 * n + thread / 2 % 2};
    if (shape_.bits == 128) return {thread / 4 + n % 2 * 8, n / 2 * 4 + thread % 4};
    return {thread / 4 + n / 2 % 2 * 8, n / 4 * 8 + thread % 4 * 2 + n % 2};
  }

  isa::TensorMemoryShape shape_;
  int registers_;
  LaneMask threads_ = all_lanes;
  int spread_ = 1;
};

Action load_fragment(Form& form) {
  const Fragment fragment(form);
  const Result d = form.data_result(fragment.registers());
  if (d.row == rows::discarded) throw UnknownForm("its register");
  return [=, address = form.address()](Warp& warp, LaneMask /*mask*/) {
    const TensorMemory::Place place = place_of(warp, address);
    const TensorMemory::Columns columns = fragment.columns(warp, place);
    if (warp.launch().has_shapes) {
      const bool is_missing = columns.lacks(fragment.lanes(place));
      warp.missing.set(d, fragment.registers(), fragment.threads(), is_missing ? all_lanes : 0);
      if (is_missing) return;
    }
    if (fragment.is_direct()) return static_cast<void>(std::ranges::copy(columns.words, &warp.row(d)));
    fragment.for_each_word(place, [&](int n, int thread, int column, int lane) {
      const std::uint32_t word = columns.words[column][lane];
      warp.row(d.plus_rows(n))[thread] =
          fragment.is_packed() ? (word & 0xffff) | columns.words[column + 1][lane] << 16 : word;
    });
  };
}

Action store_fragment(Form& form) {
  const Fragment fragment(form);
  const AddressOperand address = form.address();
  const Source data = form.data(form.next_has("RZ") ? 1 : fragment.registers());
  return [=](Warp& warp, LaneMask /*mask*/) {
    const auto row = [&](int n) -> const Row& { return warp.row(data, data.is_zero() ? 0 : n); };
    const TensorMemory::Place place = place_of(warp, address);
    const TensorMemory::Columns columns = fragment.columns(warp, place);
    if (warp.launch().has_shapes) {
      const bool is_missing = (warp.missing.in(data, fragment.registers()) & fragment.threads()) != 0;
      columns.mark(fragment.lanes(place), !is_missing);
      if (is_missing) return;
    }
    if (fragment.is_direct()) {
      for (int n = 0; n < fragment.registers(); ++n) columns.words[n] = row(n);
      return;
    }
    fragment.for_each_word(place, [&](int n, int thread, int column, int lane) {
      const std::uint32_t word = row(n)[thread];
      columns.words[column][lane] = fragment.is_packed() ? word & 0xffff : word;
      if (fragment.is_packed()) columns.words[column + 1][lane] = word >> 16;
    });
  };
}

/// `UTCCP`. With fewer than 128 rows, several quarters get the same. Numbers of 4 or 6 bits may get a byte each.
Action copy_to_tensor_memory(Form& form) {
  form.require_one_of({"T"});
  form.require_one_of({"S"});
  const bool is_paired = form.take("2CTA");
  using Quarters = std::array<int, TensorMemory::quarters>;
  static constexpr std::array<Quarters, 4> layouts{{{0, 1, 2, 3}, {0, 1, 0, 1}, {0, 0, 1, 1}, {0, 0, 0, 0}}};
  const Quarters sources =
      layouts.at(form.take_one_of({"128dp128bit", "2x64dp128bit_lw02_lw13", "2x64dp128bit_lw01_lw23", "4x32dp128bit"})
                     .value_or(0));
  const int bits = std::array{8, 4, 6}.at(form.take_one_of({"U8", "U4x16P64", "U6x16P32"}).value_or(0));
  const int pieces = isa::TensorMemoryShape(form.opcode()).bits / 128;
  const AddressOperand to = form.address();
  return [=, from = form.address()](Warp& warp, LaneMask /*mask*/) {
    const SharedMatrix matrix(warp.pair(from.uniform), false);
    const auto copy_piece = [&](Cta& cta, int quarter, int piece) {
      const TensorMemory::Columns columns = cta.tensor_memory.at(quarter, place_of(warp, to).column + 4 * piece, 4);
      for (int lane = 0; lane < warp_size; ++lane) {
        const std::byte* const data =
            matrix.piece_at(warp, cta, matrix.plain_address(sources.at(quarter) * warp_size + lane, piece));
        if (data == nullptr) return columns.mark(all_lanes, false);
        for (Row& column : columns.words) column[lane] = 0;
        for (int n = 0; n < 16; ++n)
          columns.words[n / 4][lane] |= number_in(data, n, bits) << (n % 4 * 8 + (bits == 4 ? 2 : 0));
      }
      columns.mark(all_lanes, true);
    };
    for (Cta* cta : CtaGroup(warp, is_paired)) {
      for (int n = 0; n < TensorMemory::quarters * pieces; ++n) copy_piece(*cta, n / pieces, n % pieces);
    }
  };
}

/// `UTCBAR`. All that it would wait for has ended as it was issued.
Action commit_to_mbarrier(Form& form) {
  form.allow({"2CTA"});
  const bool multicasts = form.take("MULTICAST");
  const AddressOperand address = form.address();
  if (!form.integer().is_zero()) throw UnknownForm("its operands");
  return [=, receivers = multicasts ? form.integer() : Source{}](Warp& warp, LaneMask mask) {
    const int lane = first_lane(mask);
    warp.addresses.compute(warp, address, mask);
    warp.values().assign(1, warp.word(receivers));
    if (!multicasts) return Mbarrier(warp, warp.addresses[lane], lane).update(1, 0);
    for (const int rank : SetBits(warp.word(receivers) & 0xffff))
      Mbarrier(warp, in_cta(rank, warp.addresses[lane]), lane).update(1, 0);
  };
}

}  // namespace

void add_tensor_memory_instructions(DecoderTable& table) {
  table.add({Op::UTCATOMSWS}, allocate_columns);
  table.add({Op::LDTM}, load_fragment);
  table.add({Op::STTM}, store_fragment);
  table.add({Op::UTCCP}, copy_to_tensor_memory);
  table.add({Op::UTCBAR}, commit_to_mbarrier);
}

}  // namespace warpstack::executor
