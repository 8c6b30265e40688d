// Logic, shifts and fields of bits.

#include "executor/instructions/decoders.hpp"
#include "executor/instructions/truth_table.hpp"

namespace warpstack::executor {
namespace {

/// An instruction that is a function of one or two words.
Action of_words(Form& form, auto function) {
  const Result d = form.result();
  const Source a = form.integer();
  if constexpr (std::is_invocable_v<decltype(function), std::uint32_t>) {
    return [=](Warp& warp, LaneMask mask) { warp.write(d, mask, per_lane(function, warp.read(a))); };
  } else {
    return [=, b = form.integer()](Warp& warp, LaneMask mask) {
      warp.write(d, mask, per_lane(function, warp.read(a), warp.read(b)));
    };
  }
}

/// The value of an operand, if it is an immediate.
std::optional<std::uint32_t> known_value(const Form& form, std::size_t operand) {
  const isa::Operand& given = form.decoded().instruction.operands.at(operand);
  return given.kind == isa::OperandKind::immediate ? std::optional(static_cast<std::uint32_t>(given.value))
                                                   : std::nullopt;
}

Action logic(Form& form) {
  form.require_one_of({"LUT"});
  const bool needs_both = form.take("PAND");
  const PredicateResult is_nonzero = form.predicate_result();
  const Result d = form.result();
  const std::array in{form.integer(), form.integer(), form.integer()};
  const TruthTable function(form.immediate());
  const Predicate other = form.predicate();
  return [=](Warp& warp, LaneMask mask) {
    const Row result = function(warp.read(in[0]), warp.read(in[1]), warp.read(in[2]));
    warp.write(d, mask, result);
    if (is_nonzero.is_discarded()) return;
    const LaneMask nonzero = ~where_equal(result, 0);
    warp.write(is_nonzero, mask, needs_both ? nonzero & warp.read(other) : nonzero | warp.read(other));
  };
}

/// To the left, or by a negative count to the right.
Action shift_one_word(Result d, Source given, int bits, bool is_signed) {
  return [=](Warp& warp, LaneMask mask) {
    const Row word = warp.read(given);
    if (bits > 0) return warp.write(d, mask, word << bits);
    warp.write(d, mask, is_signed ? (word.as<std::int32_t>() >> -bits).as<std::uint32_t>() : word >> -bits);
  };
}

/// Shifts the pair c:a by b, and keeps one of its words.
Action funnel_shift(Form& form) {
  const bool left = form.require_one_of({"L", "R"}) == 0;
  const bool wraps = form.take("W");
  const int type = form.require_one_of({"U32", "S32", "U64", "S64"});
  const bool is_signed = type % 2 == 1;
  const std::uint32_t width = type < 2 ? 32 : 64;
  const bool high = form.take("HI");
  const Result d = form.result();
  const Source a = form.integer();
  const Source b = form.integer();
  const Source c = form.integer();
  if (const auto shift = static_cast<int>(known_value(form, 2).value_or(0)); shift > 0 && shift < 32) {
    if (left != high) return shift_one_word(d, left ? a : c, left ? shift : -shift, is_signed);
    const int up = left ? shift : 32 - shift;
    return [=](Warp& warp, LaneMask mask) { warp.write(d, mask, warp.read(c) << up | warp.read(a) >> (32 - up)); };
  }
  const auto of_lane = [=](std::uint64_t pair, std::uint32_t count) {
    const std::uint64_t shift = wraps ? count & (width - 1) : std::min(count, width);
    const std::uint64_t signs = is_signed && !left ? 0 - (pair >> 63) : 0;
    const std::uint64_t shifted =
        (left ? pair << (shift & 63) : (pair ^ signs) >> (shift & 63)) & (shift < 64 ? ~0ULL : 0);
    return static_cast<std::uint32_t>((shifted ^ signs) >> (high ? 32 : 0));
  };
  return [=](Warp& warp, LaneMask mask) {
    warp.write(d, mask, per_lane(of_lane, join_words(warp.read(a), warp.read(c)), warp.read(b)));
  };
}

/// Each of b's lowest four nibbles picks a byte of the pair c:a, or with its top bit that byte's sign.
Action permute_bytes(Form& form) {
  // In these modes, b's lowest two bits pick the nibbles.
  static constexpr std::array<std::array<std::uint32_t, 4>, 6> modes{{{0x3210, 0x4321, 0x5432, 0x6543},
                                                                      {0x5670, 0x6701, 0x7012, 0x0123},
                                                                      {0x0000, 0x1111, 0x2222, 0x3333},
                                                                      {0x3210, 0x3211, 0x3222, 0x3333},
                                                                      {0x0000, 0x1110, 0x2210, 0x3210},
                                                                      {0x1010, 0x3232, 0x1010, 0x3232}}};
  const std::optional<int> mode = form.take_one_of({"F4E", "B4E", "RC8", "ECL", "ECR", "RC16"});
  const Result d = form.result();
  const std::array in{form.integer(), form.integer(), form.integer()};
  if (const std::uint32_t picks = known_value(form, 2).value_or(0x8888); !mode && (picks & 0x8888) == 0) {
    return [=](Warp& warp, LaneMask mask) {
      Row result = 0;
      for (int n = 0; n < 4; ++n) {
        const auto pick = static_cast<int>(picks >> 4 * n & 7);
        result = result | (warp.row(in[pick < 4 ? 0 : 2]) >> 8 * (pick % 4) & 0xff) << 8 * n;
      }
      warp.write(d, mask, result);
    };
  }
  const auto of_lane = [=](std::uint64_t bytes, std::uint32_t picks) {
    if (mode) picks = modes.at(*mode).at(picks % 4);
    std::uint32_t result = 0;
    for (int n = 0; n < 4; ++n, picks >>= 4) {
      const auto byte = static_cast<std::uint32_t>(bytes >> 8 * (picks & 7) & 0xff);
      result |= ((picks & 8) != 0 ? 0xff * (byte >> 7) : byte) << 8 * n;
    }
    return result;
  };
  return [=](Warp& warp, LaneMask mask) {
    warp.write(d, mask, per_lane(of_lane, join_words(warp.read(in[0]), warp.read(in[2])), warp.read(in[1])));
  };
}

std::uint32_t clamped_count(std::uint32_t count, bool wraps) { return wraps ? count % 32 : std::min(count, 32U); }

Action make_bit_mask(Form& form) {
  return of_words(form, [wraps = form.take("W")](std::uint32_t first, std::uint32_t width) {
    return static_cast<std::uint32_t>(((std::uint64_t{1} << clamped_count(width, wraps)) - 1)
                                      << clamped_count(first, wraps));
  });
}

Action extend_field(Form& form) {
  return of_words(form,
                  [wraps = form.take("W"), is_signed = !form.take("U32")](std::uint32_t word, std::uint32_t width) {
                    const std::uint64_t above = std::uint64_t{1} << clamped_count(width, wraps);
                    const std::uint64_t sign = is_signed ? above / 2 : 0;
                    return static_cast<std::uint32_t>(((word & (above - 1)) ^ sign) - sign);
                  });
}

/// The highest bit that is not a sign, or with `.SH` how far it is from the top. All ones if there is none.
Action find_leading_one(Form& form) {
  return of_words(form, [is_signed = !form.take("U32"), from_top = form.take("SH")](std::uint32_t word) {
    const auto width = static_cast<std::uint32_t>(std::bit_width(is_signed && word >= float_sign ? ~word : word));
    return from_top && width != 0 ? 32 - width : width - 1;
  });
}

Action count_ones(Form& form) {
  return of_words(form, [](std::uint32_t word) { return static_cast<std::uint32_t>(std::popcount(word)); });
}

Action reverse_bits(Form& form) {
  return of_words(form, [](std::uint32_t word) {
    word = (word >> 1 & 0x55555555) | (word & 0x55555555) << 1;
    word = (word >> 2 & 0x33333333) | (word & 0x33333333) << 2;
    return __builtin_bswap32((word >> 4 & 0x0f0f0f0f) | (word & 0x0f0f0f0f) << 4);
  });
}

}  // namespace

void add_bit_instructions(DecoderTable& table) {
  table.add({Op::LOP3, Op::ULOP3}, logic);
  table.add({Op::SHF, Op::USHF}, funnel_shift);
  table.add({Op::PRMT, Op::UPRMT}, permute_bytes);
  table.add({Op::BMSK, Op::UBMSK}, make_bit_mask);
  table.add({Op::SGXT, Op::USGXT}, extend_field);
  table.add({Op::FLO, Op::UFLO}, find_leading_one);
  table.add({Op::POPC, Op::UPOPC}, count_ones);
  table.add({Op::BREV, Op::UBREV}, reverse_bits);
}

}  // namespace warpstack::executor
