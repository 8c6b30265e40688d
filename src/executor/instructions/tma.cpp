// TMA: copies of tiles and of ranges of bytes. Each is done once for the warp, as it is issued.

#include "base/prefetch.hpp"
#include "executor/instructions/decoders.hpp"
#include "executor/instructions/mbarrier.hpp"
#include "executor/instructions/update_form.hpp"
#include "executor/tensor_maps.hpp"
#include "isa/operand_roles.hpp"

namespace warpstack::executor {
namespace {

constexpr std::uint32_t piece_bytes = 16;
/// A last uniform register holds the CTAs of a multicast above its lower half.
constexpr int multicast_bit = 16;

/// Visits the CTAs that receive a copy, with the same shared address in each. In a pair, the mbarrier's address says
/// which of the two hears of it.
void for_each_receiver(Address shared, Address mbarrier, std::uint64_t multicast, bool is_paired, const auto& visit) {
  if (multicast == 0) return visit(shared, mbarrier);
  for (const Address rank : SetBits(multicast))
    visit(in_cta(rank, shared), in_cta(is_paired ? (rank & ~1U) | (mbarrier >> 24 & 1) : rank, mbarrier));
}

/// A reduction into global memory has its turn, and a plain copy comes after the cluster's own updates.
bool waits_to_copy(Warp& warp, bool reduces) {
  return (reduces || !warp.cluster().updates().empty()) && warp.waits_for_turn();
}

void move_bytes(std::byte* to, const std::byte* from, std::size_t bytes, const std::optional<Update>& update) {
  if (!update) std::memmove(to, from, bytes);
  for (std::size_t at = 0; update && at < bytes; at += update->bytes) update->apply(to + at, from + at, nullptr, false);
}

void deliver(Warp& warp, int lane, const trace::BulkCopy& copy, isa::MemorySpace from, isa::MemorySpace to,
             const std::optional<Update>& update) {
  check_alignment(copy.source, piece_bytes, lane);
  check_alignment(copy.destination, piece_bytes, lane);
  const Range source = find_range(warp, from, copy.source, copy.bytes, lane);
  for_each_receiver(copy.destination, copy.mbarrier, copy.multicast, false, [&](Address destination, Address barrier) {
    const Range target = find_range(warp, to, destination, copy.bytes, lane);
    const bool known = source.is_known(warp) && (!update || target.is_known(warp));
    if (target.prepare_write(warp, known, lane)) move_bytes(target.data, source.data, copy.bytes, update);
    if (to == isa::MemorySpace::shared) Mbarrier(warp, barrier, lane).update(0, static_cast<std::int64_t>(copy.bytes));
  });
}

Action bulk_copy(Form& form) {
  using enum isa::MemorySpace;
  const bool prefetches = form.opcode().is(Op::UBLKPF) && form.take("L2");
  const bool to_shared = !prefetches && form.require_one_of({"G", "S"}) == 1;
  const bool from_shared = !prefetches && form.require_one_of({"G", "S"}) == 1;
  const bool multicasts = form.take("MULTICAST");
  const std::optional<Update::Kind> kind = take_update_kind(form);
  const std::optional<Update> update = kind ? std::optional(take_update(form, *kind)) : std::nullopt;
  if (update && !to_shared) form.note_communication();
  const Source mbarrier =
      to_shared ? form.uniform_block(form.decoded().addresses.at(0).uniform, 2).plus_rows(1) : Source{};
  const AddressOperand to = prefetches ? AddressOperand{} : form.address();
  const AddressOperand from = form.address();
  return [=, size = form.integer()](Warp& warp, LaneMask mask) {
    const auto address = [&](const AddressOperand& in) {
      return in.is_wide ? warp.pair(in.uniform) : warp.word(in.uniform);
    };
    const std::uint64_t given = warp.word(size);
    const trace::BulkCopy copy{address(to), address(from),
                               (multicasts ? given % (1 << multicast_bit) : given) * piece_bytes, warp.word(mbarrier),
                               multicasts ? given >> multicast_bit : 0};
    trace::to_values(copy, warp.values());
    if (prefetches || copy.bytes == 0 || waits_to_copy(warp, update && !to_shared)) return;
    deliver(warp, first_lane(mask), copy, from_shared ? shared : global, to_shared ? shared : global, update);
  };
}

/// One tile, between a tensor and one CTA's shared memory.
class TileCopy {
 public:
  TileCopy(Warp& warp, int lane, const TensorMapBytes& bytes, const trace::TensorCopy& copy, Address shared)
      : warp_(warp),
        lane_(lane),
        map_(bytes),
        format_(bytes),
        copy_(copy),
        start_(static_cast<std::uint32_t>(shared)),
        row_bytes_(map_.box[0] * map_.element_bytes),
        piece_data_(map_.numbers_per_element == piece_bytes ? map_.element_bytes : piece_bytes),
        // A row that is narrower than its swizzle takes the room of a whole one.
        pitch_(std::max<std::int64_t>(row_bytes_ / piece_data_ * piece_bytes, format_.swizzle_bytes)) {
    if (map_.interleaved || row_bytes_ % piece_data_ != 0 ||
        (format_.swizzle_bytes != 0 && pitch_ != format_.swizzle_bytes)) {
      throw LaneFault(FaultKind::instruction, lane,
                      "uses a tensor map that is interleaved or not valid, which the executor cannot");
    }
    check_alignment(shared, 128, lane);
    check_alignment(map_.base + copy.coordinates[0] / map_.numbers_per_element * map_.element_bytes, piece_bytes, lane);
    tile_ = find_range(warp, isa::MemorySpace::shared, shared, map_.bytes_of(copy) / row_bytes_ * pitch_, lane);
    const DeviceMemory::Allocation* const tensor = warp.launch().memory.find(map_.base);
    is_shape_ = tensor != nullptr && tensor->data == nullptr;
    Address last = map_.element_bytes;
    for (int d = 0; d < map_.rank; ++d) last += static_cast<Address>(map_.sizes[d] - 1) * map_.strides[d];
    is_in_bounds_ = tensor != nullptr && tensor->holds(map_.base, last);
  }

  [[nodiscard]] std::int64_t bytes() const { return map_.bytes_of(copy_); }

  void load() const {
    tile_.prepare_write(warp_, !is_shape_, lane_);
    // 0x7ff7 over and over is a NaN in every format.
    const std::uint16_t fill = format_.fills_with_nan ? 0x7ff7 : 0;
    for_each_piece([&](std::byte* piece, const Range& inside, std::int64_t offset) {
      if (inside.bytes < piece_bytes) std::fill_n(reinterpret_cast<std::uint16_t*>(piece), piece_bytes / 2, fill);
      if (inside.bytes == piece_bytes) std::memcpy(piece, inside.data, piece_bytes);
      if (inside.bytes % piece_bytes != 0) std::memcpy(piece + offset, inside.data, inside.bytes);
      for (float& x : std::span(reinterpret_cast<float*>(piece), format_.rounds_to_tf32 ? inside.bytes / 4 : 0)) {
        x = std::bit_cast<float>(tf32.narrow(x) << (32 - tf32.bits()));
      }
    });
  }

  void store(std::optional<Update::Kind> kind) const {
    const std::optional<Update> update = kind ? std::optional(Update(*kind, format_.type)) : std::nullopt;
    if (update && update->combine == nullptr)
      throw LaneFault(FaultKind::instruction, lane_, "reduces a tensor of a type that cannot be");
    for_each_piece([&](std::byte* piece, const Range& inside, std::int64_t offset) {
      if (inside.prepare_write(warp_, Range{piece + offset, inside.bytes}.is_known(warp_), lane_)) {
        move_bytes(inside.data, piece + offset, inside.bytes, update);
      }
    });
  }

 private:
  /// Visits each 16 bytes of the tile, with those of them that lie inside the tensor and where they start. For a tensor
  /// that has only a shape, it just checks the bounds.
  void for_each_piece(const auto& visit) const {
    if (is_shape_ && is_in_bounds_) return;
    std::uint32_t row_start = start_;
    map_.for_each_row_start(copy_, [&](const trace::TensorMap::Sides& at) {
      std::int64_t first = std::clamp<std::int64_t>(-at[0], 0, map_.box[0]) * map_.element_bytes;
      std::int64_t end = std::clamp<std::int64_t>(map_.sizes[0] - at[0], 0, map_.box[0]) * map_.element_bytes;
      Address address = map_.base + at[0] * map_.element_bytes;
      for (int d = 1; d < map_.rank; ++d) {
        if (at[d] < 0 || at[d] >= map_.sizes[d]) first = end = 0;
        address += static_cast<Address>(at[d]) * map_.strides[d];
      }
      const Range row =
          first < end ? find_range(warp_, isa::MemorySpace::global, address + first, end - first, lane_) : Range{};
      // Rows lie too far apart for the host to foresee them.
      for (std::uint64_t at_byte = 0; row.data != nullptr && at_byte < row.bytes; at_byte += 64) {
        prefetch(reinterpret_cast<const void*>(reinterpret_cast<Address>(row.data) + 8 * map_.strides[1] + at_byte));
      }
      std::uint32_t place = row_start;
      for (std::int64_t offset = 0; offset < row_bytes_ && !is_shape_; offset += piece_data_, place += piece_bytes) {
        const std::int64_t from = std::max(offset, first);
        const std::int64_t to = std::min<std::int64_t>(offset + piece_data_, end);
        const bool is_inside = from < to && row.data != nullptr;
        std::byte* const piece = tile_.data + (swizzled(place, format_.swizzle_bytes, format_.atom_bytes) - start_);
        visit(piece, is_inside ? row.part(from - first, to - from) : Range{}, from - offset);
      }
      row_start += pitch_;
    });
  }

  Warp& warp_;
  int lane_;
  trace::TensorMap map_;
  TileFormat format_;
  const trace::TensorCopy& copy_;
  std::uint32_t start_;
  std::int64_t row_bytes_;
  /// Less than a piece, where narrow numbers are padded.
  std::int64_t piece_data_;
  std::int64_t pitch_;
  Range tile_;
  bool is_shape_ = false;
  bool is_in_bounds_ = false;
};

/// The first operand names a block of uniform registers: the shared address, for a load the mbarrier, and the
/// coordinates. The second points at the tensor map.
Action tensor_copy(Form& form) {
  const Op op = form.opcode().op();
  form.require_one_of({"1D", "2D", "3D", "4D", "5D"});
  const int rank = form.opcode().tensor_rank();
  form.allow({"L2"});
  const bool multicasts = form.take("MULTICAST");
  const bool im2col = form.take("IM2COL");
  const bool is_paired = form.take("2CTA");
  const bool has_four_rows = form.take_one_of({"GATHER4", "SCATTER4"}).has_value();
  const std::optional<Update::Kind> kind = take_update_kind(form);
  if (kind) form.note_communication();
  const int before = isa::registers_before_coordinates(form.opcode());
  const Source block = form.uniform_block(form.decoded().addresses.at(0).uniform, before + rank);
  form.address();
  const Source pointer = form.address().uniform;
  return [=, last = form.has_operand() ? form.integer() : Source{}](Warp& warp, LaneMask mask) {
    if (waits_to_copy(warp, kind.has_value())) return;
    const int lane = first_lane(mask);
    const auto word = [&](int n) { return warp.row(block, n)[0]; };
    trace::TensorCopy copy{.map_address = warp.pair(pointer),
                           .shared = before >= 1 ? word(0) : 0,
                           .mbarrier = before >= 2 ? word(1) : 0,
                           .multicast = multicasts ? warp.word(last) >> multicast_bit : 0,
                           .im2col_offsets = im2col ? warp.word(last) % (1 << multicast_bit) : 0,
                           .has_four_rows = has_four_rows ? 1U : 0U};
    for (int d = 0; d < rank; ++d) copy.coordinates.at(d) = static_cast<std::int32_t>(word(before + d));
    TensorMapBytes map;
    const Range stored = find_range(warp, isa::MemorySpace::global, copy.map_address, map.size(), lane);
    if (stored.data == nullptr)
      throw LaneFault(FaultKind::missing_data, lane,
                      "needs a tensor map, and that lies in a tensor that has only a shape");
    std::memcpy(map.data(), stored.data, map.size());
    if (LaunchRecorder* const recorder = warp.launch().recorder)
      copy.tensor_map = recorder->tensor_maps().number_of(map);
    trace::to_values(copy, warp.values());

    if (op == Op::UTMAPF) return;
    if (op != Op::UTMALDG) return TileCopy(warp, lane, map, copy, copy.shared).store(kind);
    for_each_receiver(copy.shared, copy.mbarrier, copy.multicast, is_paired, [&](Address destination, Address barrier) {
      const TileCopy tile(warp, lane, map, copy, destination);
      tile.load();
      Mbarrier(warp, barrier, lane).update(0, tile.bytes());
    });
  };
}

/// `UMEMSETS` clears shared memory, in units of 8 bytes.
Action clear_shared(Form& form) {
  form.require_one_of({"64"});
  const AddressOperand address = form.address();
  if (!form.integer().is_zero()) throw UnknownForm("its value");
  return [=, count = form.integer()](Warp& warp, LaneMask mask) {
    const int lane = first_lane(mask);
    warp.addresses.compute(warp, address, mask);
    const Range range = find_range(warp, isa::MemorySpace::shared, in_cta(warp.cta().rank(), warp.addresses[lane]),
                                   std::uint64_t{8} * warp.word(count), lane);
    if (range.prepare_write(warp, true, lane)) std::fill_n(range.data, range.bytes, std::byte{});
  };
}

}  // namespace

void add_tma_instructions(DecoderTable& table) {
  table.add({Op::UMEMSETS}, clear_shared);
  table.add({Op::UBLKCP, Op::UBLKRED, Op::UBLKPF}, bulk_copy);
  table.add({Op::UTMALDG, Op::UTMASTG, Op::UTMAREDG, Op::UTMAPF}, tensor_copy);
}

}  // namespace warpstack::executor
