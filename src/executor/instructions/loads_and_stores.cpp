// Loads and stores in every space, those of 8×8 matrices, and copies from global to shared memory.

#include "executor/instructions/decoders.hpp"
#include "executor/instructions/shared_matrix.hpp"
#include "executor/memory_access.hpp"

namespace warpstack::executor {
namespace {

using isa::MemorySpace;

/// Each lane's bytes, one lane after another. A lane has at least a word.
template <int bytes>
struct Staged {
  static constexpr int words = std::max(bytes / 4, 1);

  alignas(32) std::array<std::uint32_t, std::size_t{words} * warp_size> data;

  /// Returns them where they already lie so, and otherwise gathers them.
  HWY_INLINE const std::uint32_t* from(const AccessPart& part) {
    if (bytes >= 4 && part.stride == bytes)
      return reinterpret_cast<const std::uint32_t*>(part.origin + part.offsets[0]);
    for (int lane = 0; lane < warp_size; ++lane) {
      if constexpr (bytes < 4) data[lane] = 0;
      std::memcpy(&data[lane * words], part.origin + part.offsets[lane], bytes);
    }
    return data.data();
  }
};

template <int words>
HWY_INLINE std::array<Row, words> to_rows(const std::uint32_t* staged) {
  std::array<Row, words> made;
  Row::for_each_vector([&](int lane) {
    simd::Vec<decltype(Row::tag)> v[4];
    if constexpr (words == 1) v[0] = simd::LoadU(Row::tag, staged + lane);
    if constexpr (words == 2) simd::LoadInterleaved2(Row::tag, staged + 2 * lane, v[0], v[1]);
    if constexpr (words == 4) simd::LoadInterleaved4(Row::tag, staged + 4 * lane, v[0], v[1], v[2], v[3]);
    for (int n = 0; n < words; ++n) made[n].set_vector(lane, v[n]);
  });
  return made;
}

template <int words>
HWY_INLINE void from_rows(const Row* given, std::uint32_t* staged) {
  Row::for_each_vector([&](int lane) {
    const auto v = [&](int n) { return given[n].vector(lane); };
    if constexpr (words == 1) simd::StoreU(v(0), Row::tag, staged + lane);
    if constexpr (words == 2) simd::StoreInterleaved2(v(0), v(1), Row::tag, staged + 2 * lane);
    if constexpr (words == 4) simd::StoreInterleaved4(v(0), v(1), v(2), v(3), Row::tag, staged + 4 * lane);
  });
}

/// Takes the modifiers that say how caches should treat an access. Returns whether other CTAs may be watching it.
bool take_cache_policy(Form& form) {
  form.allow({"E", "EF", "EL", "EU", "EN", "NA", "LU", "LTC64B", "LTC128B", "LTC256B", "CONSTANT", "BYPASS", "STRONG",
              "MMIO", "PRIVATE", "U"});
  const bool is_watched = form.take_one_of({"CTA", "SM", "GPU", "SYS"}) >= 2;
  if (is_watched) form.note_communication();
  return is_watched;
}

/// Takes the size of an access. Returns whether a load of it extends the sign.
bool take_size(Form& form) { return form.take_one_of({"S8", "S16", "U8", "U16", "32", "64", "128"}).value_or(2) < 2; }

template <int bytes>
Action load_of(Form& form) {
  constexpr int words = Staged<bytes>::words;
  const MemorySpace space = form.opcode().space();
  const bool polls = take_cache_policy(form);
  const int sign_shift = take_size(form) ? 32 - 8 * std::min(bytes, 4) : 0;
  const Result d = form.data_result(words);
  return [=, address = form.address()](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    if (waits_for_updates(warp, space, warp.addresses, bytes, mask)) return;
    if (polls) warp.note_poll(warp.addresses[first_lane(mask)]);
    for_each_part(warp, space, warp.addresses, bytes, mask, [&](const AccessPart& part) {
      if (warp.launch().has_shapes) {
        const LaneMask missing = part.missing_lanes(warp, bytes);
        warp.missing.set(d, words, part.lanes, missing);
        if (missing == part.lanes) return;
      }
      Staged<bytes> staged;
      if (bytes >= 4 && part.stride == 0) {
        std::memcpy(staged.data.data(), part.origin + part.offsets[0], bytes);
        for (int n = 0; n < words; ++n) warp.write(d.plus_rows(n), all_lanes, Row(staged.data[n]));
        return;
      }
      std::array<Row, words> loaded = to_rows<words>(staged.from(part));
      if constexpr (bytes < 4)
        loaded[0] = ((loaded[0] << sign_shift).template as<std::int32_t>() >> sign_shift).template as<std::uint32_t>();
      for (int n = 0; n < words; ++n) warp.write(d.plus_rows(n), part.lanes, loaded[n]);
    });
  };
}

/// A store that other CTAs may be watching takes effect at the cluster's turn, 8 bytes at a time.
void post_stores(Warp& warp, const AccessPart& part, LaneMask lanes, int bytes, const std::uint32_t* staged) {
  using enum Update::Type;
  const Update exchange(Update::Kind::exchange, bytes == 1 ? u8 : (bytes == 2 ? u16 : (bytes == 4 ? u32 : u64)));
  for (const int lane : SetBits(lanes)) {
    const auto* const value =
        reinterpret_cast<const std::byte*>(staged + std::ptrdiff_t{lane} * std::max(bytes / 4, 1));
    for (int at = 0; at < bytes; at += exchange.bytes) {
      post_update(warp, exchange, warp.addresses[lane] + at, part.origin + part.offsets[lane] + at, value + at);
    }
  }
}

template <int bytes>
Action store_of(Form& form) {
  constexpr int words = Staged<bytes>::words;
  const MemorySpace space = form.opcode().space();
  const bool is_watched = take_cache_policy(form);
  take_size(form);
  const AddressOperand address = form.address();
  return [=, data = form.data(words)](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    if (is_watched ? warp.cluster().updates().full() && warp.waits_for_turn()
                   : waits_for_updates(warp, space, warp.addresses, bytes, mask))
      return;
    const LaneMask missing = warp.launch().has_shapes ? warp.missing.in(data, words) : 0;
    for_each_part(warp, space, warp.addresses, bytes, mask, [&](const AccessPart& part) {
      const LaneMask lanes = part.prepare_write(warp, bytes, missing);
      if (lanes == 0) return;
      const bool waits = is_watched && part.is_global;
      if (bytes >= 4 && part.stride == bytes && lanes == all_lanes && !waits) {
        return from_rows<words>(&warp.row(data), reinterpret_cast<std::uint32_t*>(part.origin + part.offsets[0]));
      }
      Staged<bytes> staged;
      from_rows<words>(&warp.row(data), staged.data.data());
      if (waits) return post_stores(warp, part, lanes, bytes, staged.data.data());
      // Lanes go in passes of 128 bytes. Of those in a pass that store to the same place, the lowest wins.
      for (int n = 0; n < warp_size; ++n) {
        const int lane = n ^ (warp_size / words - 1);
        if (has_lane(lanes, lane)) std::memcpy(part.origin + part.offsets[lane], &staged.data[lane * words], bytes);
      }
    });
  };
}

constexpr int two_quads_bytes = 32;

void load_word(Warp& warp, const AccessPart& part, std::ptrdiff_t word, Result to) {
  const bool has_shapes = warp.launch().has_shapes;
  const LaneMask missing = has_shapes ? part.missing_lanes(warp, two_quads_bytes) : 0;
  if (has_shapes) warp.missing.set(to, 1, part.lanes, missing);
  for (const int lane : SetBits(part.lanes & ~missing))
    std::memcpy(&warp.row(to)[lane], part.origin + part.offsets[lane] + 4 * word, 4);
}

void store_word(Warp& warp, const AccessPart& part, std::ptrdiff_t word, Source from) {
  const LaneMask missing = warp.launch().has_shapes ? warp.missing.in(from) : 0;
  for (const int lane : SetBits(part.prepare_write(warp, two_quads_bytes, missing)))
    std::memcpy(part.origin + part.offsets[lane] + 4 * word, &warp.row(from)[lane], 4);
}

/// An access of 256 bits is two of 128 with a group of registers each. A last immediate may choose among the words,
/// and a group then has only those.
Action access_two_quads(Form& form) {
  const bool loads = form.opcode().is(isa::OpClass::load);
  const bool is_watched = take_cache_policy(form);
  form.allow({"256", "ENL2", "EFL2", "ELL2"});
  const isa::Operand& last = form.decoded().instruction.operands.back();
  const bool chooses = last.kind == isa::OperandKind::immediate && !last.in_address;
  const auto words = static_cast<std::uint8_t>(chooses ? last.value : 0xff);
  // For each word, its register.
  std::array<Source, 8> from;
  std::array<Result, 8> to;
  for (const int group : loads ? std::array{4, 0} : std::array{0, 4}) {
    const unsigned chosen = words >> group & 15U;
    const Source source = loads ? Source{} : form.data(std::max(std::popcount(chosen), 1));
    const Result result = loads ? form.data_result(std::max(std::popcount(chosen), 1)) : Result{};
    int taken = 0;
    for (const int n : SetBits(chosen)) {
      from.at(group + n) = source.plus_rows(taken);
      to.at(group + n) = result.plus_rows(taken++);
    }
  }
  if (chooses) form.immediate();
  return [=, address = form.address()](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    if (is_watched && !loads ? warp.waits_for_turn()
                             : waits_for_updates(warp, MemorySpace::global, warp.addresses, two_quads_bytes, mask))
      return;
    for_each_part(warp, MemorySpace::global, warp.addresses, two_quads_bytes, mask, [&](const AccessPart& part) {
      for (const int n : SetBits(unsigned{words}))
        loads ? load_word(warp, part, n, to.at(n)) : store_word(warp, part, n, from.at(n));
    });
  };
}

Action load(Form& form) {
  if (form.opcode().has(isa::Mod::_256)) return access_two_quads(form);
  constexpr std::array<Decoder, 5> by_size{load_of<1>, load_of<2>, load_of<4>, load_of<8>, load_of<16>};
  return by_size.at(std::countr_zero<unsigned>(form.opcode().access_bytes()))(form);
}

Action store(Form& form) {
  if (form.opcode().has(isa::Mod::_256)) return access_two_quads(form);
  constexpr std::array<Decoder, 5> by_size{store_of<1>, store_of<2>, store_of<4>, store_of<8>, store_of<16>};
  return by_size.at(std::countr_zero<unsigned>(form.opcode().access_bytes()))(form);
}

/// What `LDSM` and `STSM` move. Eight lanes give the addresses of a matrix's rows, and four lanes hold each row.
struct Matrices {
  static constexpr int row_bytes = 16;
  /// Blackwell adds the last three, whose elements are bytes.
  enum class Layout : std::uint8_t { plain, transposed, bytes, transposed_16x16, transposed_16x8 };
  using Places = std::array<std::byte*, warp_size>;

  explicit Matrices(Form& form)
      : layout(static_cast<Layout>(form.require_one_of({"M88", "MT88", "M816", "MT1616", "MT168"}))),
        bits(std::array{16, 8, 6, 4}.at(form.require_one_of({"16", "8", "U6x16P32TO8", "U4x16P64TO8"}))),
        count(form.opcode().matrices_moved()) {
    form.allow({"2", "4"});
  }

  /// Finds every row in shared memory. Returns false if `is_skipped` holds for any part of the access.
  HWY_INLINE bool find_rows(Warp& warp, Places& places, const auto& is_skipped) const {
    const LaneMask givers = all_lanes >> (warp_size - 8 * count);
    bool skips = false;
    for_each_part(warp, MemorySpace::shared, warp.addresses, row_bytes, givers, [&](const AccessPart& part) {
      skips |= is_skipped(part);
      for (const int lane : SetBits(skips ? 0 : part.lanes)) places[lane] = part.origin + part.offsets[lane];
    });
    return !skips;
  }

  Layout layout;
  /// Of an element in shared memory.
  int bits;
  int count;
};

/// The n-th register of matrices of bytes.
Row gather_bytes(const Matrices& moved, const Matrices::Places& places, int n) {
  const auto of_lane = [&](std::uint32_t lane) {
    std::uint32_t word = 0;
    for (std::uint32_t byte = 0; byte < 4; ++byte) {
      const auto row = static_cast<int>(lane / 4);
      const auto column = static_cast<int>(lane % 4 * 4 + byte);
      word |= (moved.layout == Matrices::Layout::bytes
                   ? number_in(places[8 * n + row], column, moved.bits)
                   : number_in(places[n / 2 * 16 + column], n % 2 * 8 + row, moved.bits))
              << 8 * byte;
    }
    return word;
  };
  return per_lane(of_lane, lane_numbers());
}

Action load_matrices(Form& form) {
  const Matrices moved(form);
  const Result d = form.data_result(moved.count);
  return [=, address = form.address()](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    Matrices::Places places{};
    const bool is_known = moved.find_rows(
        warp, places, [&](const AccessPart& part) { return part.missing_lanes(warp, Matrices::row_bytes) != 0; });
    if (warp.launch().has_shapes) warp.missing.set(d, moved.count, mask, is_known ? 0 : all_lanes);
    for (int n = 0; n < moved.count && is_known; ++n) {
      if (moved.bits < 16) {
        warp.write(d.plus_rows(n), mask, gather_bytes(moved, places, n));
        continue;
      }
      Row matrix;
      for (int line = 0; line < 8; ++line) std::memcpy(&matrix[4 * line], places[8 * n + line], Matrices::row_bytes);
      warp.write(d.plus_rows(n), mask, moved.layout == Matrices::Layout::transposed ? transposed_8x8(matrix) : matrix);
    }
  };
}

/// A lane has two neighbouring bytes of a row, and those eight rows below. Each column then lies in four lanes.
Row transposed_16x8(const Row& matrix) {
  Row result = 0;
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int byte = 0; byte < 4; ++byte) {
      const int row = lane / 4 + byte / 2 * 8;
      result[(lane % 4 * 2 + byte % 2) * 4 + row / 4] |= (matrix[lane] >> 8 * byte & 0xff) << row % 4 * 8;
    }
  }
  return result;
}

Action store_matrices(Form& form) {
  const Matrices moved(form);
  const Source data = form.data(moved.count);
  return [=, address = form.address()](Warp& warp, LaneMask mask) {
    warp.addresses.compute(warp, address, mask);
    const LaneMask missing = warp.launch().has_shapes && warp.missing.in(data, moved.count) != 0 ? all_lanes : 0;
    Matrices::Places places{};
    const bool is_known = moved.find_rows(warp, places, [&](const AccessPart& part) {
      return part.prepare_write(warp, Matrices::row_bytes, missing) == 0;
    });
    for (int n = 0; n < moved.count && is_known && missing == 0; ++n) {
      Row matrix = moved.layout == Matrices::Layout::transposed ? transposed_8x8(warp.row(data, n)) : warp.row(data, n);
      if (moved.bits < 16) matrix = transposed_16x8(matrix);
      for (int line = 0; line < 8; ++line) std::memcpy(places[8 * n + line], &matrix[4 * line], Matrices::row_bytes);
    }
  };
}

/// `LDGSTS`. A lane whose predicate is false stores zeros. With `.ZFILL`, the low bits of the source address count the
/// bytes at the end that are zeros.
template <int bytes>
Action copy_to_shared_of(Form& form) {
  take_cache_policy(form);
  take_size(form);
  const std::uint32_t fill_bits = form.take("ZFILL") ? bytes - 1 : 0;
  const AddressOperand destination = form.address();
  const AddressOperand source = form.address();
  return [=, reads = form.predicate_or(always)](Warp& warp, LaneMask mask) {
    Addresses to;
    to.compute(warp, destination, mask);
    warp.addresses.compute(warp, source, mask);
    const LaneMask readers = mask & warp.read(reads);
    if (waits_for_updates(warp, MemorySpace::global, warp.addresses, bytes, readers)) return;
    warp.values().assign(1, readers);
    add_lane_values(warp.values(), to.low, mask);

    std::array<std::array<std::byte, bytes>, warp_size> moved;
    for (const int lane : SetBits(mask & ~readers)) moved[lane] = {};
    const LaneMask partial = readers & ~where_equal(warp.addresses.low & fill_bits, 0);
    LaneMask missing = 0;
    for (const int lane : SetBits(partial)) {
      const std::uint32_t filled = warp.addresses.low[lane] & fill_bits;
      const Range range = find_range(warp, MemorySpace::global, warp.addresses[lane] - filled, bytes - filled, lane);
      moved[lane] = {};
      range.data == nullptr ? void(missing |= lane_bit(lane))
                            : void(std::memcpy(moved[lane].data(), range.data, range.bytes));
    }
    for_each_part(warp, MemorySpace::global, warp.addresses, bytes, readers & ~partial, [&](const AccessPart& part) {
      missing |= part.origin == nullptr ? part.lanes : 0;
      for (const int lane : SetBits(part.lanes & ~missing))
        std::memcpy(moved[lane].data(), part.origin + part.offsets[lane], bytes);
    });
    // Zeros that pad what is missing are of no use.
    if (missing == readers && readers != 0) missing = mask;
    for_each_part(warp, MemorySpace::shared, to, bytes, mask, [&](const AccessPart& part) {
      for (const int lane : SetBits(part.prepare_write(warp, bytes, missing)))
        std::memcpy(part.origin + part.offsets[lane], moved[lane].data(), bytes);
    });
  };
}

Action copy_to_shared(Form& form) {
  const int bytes = form.opcode().access_bytes();
  if (bytes < 4) throw UnknownForm("its size");
  return (bytes == 4 ? copy_to_shared_of<4> : (bytes == 8 ? copy_to_shared_of<8> : copy_to_shared_of<16>))(form);
}

/// Whether a generic address is global, local, in the CTA's own shared memory, or in that of its cluster.
Action query_space(Form& form) {
  form.require_one_of({"E"});
  const int wanted = form.require_one_of({"G", "L", "S", "D"});
  const PredicateResult is_there = form.predicate_result();
  if (form.result().row != rows::discarded) throw UnknownForm("its register");
  const AddressOperand address = form.address();
  form.set_flow(DataFlow::lanewise);
  return [=](Warp& warp, LaneMask mask) {
    Addresses given;
    given.compute(warp, address, mask);
    const LaneMask shared = where_equal(given.high, DeviceMemory::shared_window >> 32);
    const std::array lanes{global_lanes(MemorySpace::generic, given, mask),
                           where_equal(given.high, DeviceMemory::local_window >> 32),
                           shared & where_equal(given.low >> 24, warp.cta().rank()), shared};
    warp.write(is_there, mask, lanes.at(wanted));
  };
}

}  // namespace

void add_loads_and_stores(DecoderTable& table) {
  table.add({Op::LD, Op::LDG, Op::LDL, Op::LDS}, load);
  table.add({Op::ST, Op::STG, Op::STL, Op::STS}, store);
  table.add({Op::LDSM}, load_matrices);
  table.add({Op::STSM}, store_matrices);
  table.add({Op::LDGSTS}, copy_to_shared);
  table.add({Op::QSPC}, query_space);
}

}  // namespace warpstack::executor
