#include "isa/tensor_memory.hpp"

#include <algorithm>
#include <charconv>

namespace warpstack::isa {
namespace {

/// Or `otherwise`, if the text has no such word with digits before it.
int number_before(std::string_view text, std::string_view word, int otherwise) {
  text = text.substr(0, text.find(word) == std::string_view::npos ? 0 : text.find(word));
  text.remove_prefix(text.find_last_not_of("0123456789") + 1);
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return std::clamp(otherwise, 1, 256);
}

MatrixFormat format_of(Op op, std::uint32_t code) {
  using enum MatrixFormat;
  using Formats = std::array<MatrixFormat, 8>;
  if (op == Op::UTCHMMA) return Formats{f16, bf16, tf32}.at(code);
  if (op == Op::UTCQMMA) return Formats{e4m3, e5m2, invalid, e2m3, e3m2, e2m1}.at(code);
  return (op == Op::UTCIMMA ? Formats{u8, s8} : Formats{invalid, e2m1}).at(code);
}

}  // namespace

TensorMemoryShape::TensorMemoryShape(const Opcode& opcode) {
  const std::string_view text = opcode.text();
  const bool copies = opcode.is(OpClass::tcgen_copy);
  lanes = number_before(text, "dp", copies ? tensor_memory_lanes : 32);
  bits = number_before(text, "bit", copies ? 256 : 32);
  if (const std::size_t count = text.find(".x"); count != std::string_view::npos) {
    std::from_chars(text.data() + count + 2, text.data() + text.size(), repeats);
    repeats = std::clamp(repeats, 1, 128);
  }
}

MmaDescriptor::MmaDescriptor(Op op, std::uint32_t bits) {
  const auto field = [&](int first, int width) { return static_cast<int>(bits >> first & ((1U << width) - 1)); };
  a = {format_of(op, field(7, 3)), field(13, 1) != 0, field(15, 1) != 0, field(29, 2)};
  b = {format_of(op, field(10, 3)), field(14, 1) != 0, field(16, 1) != 0, field(4, 2)};
  is_sparse = field(2, 1) != 0;
  saturates = field(3, 1) != 0;
  has_half_accumulator = field(4, 2) == 0;
  has_exponent_scales = field(23, 1) != 0;

  // A row of A always takes 32 bytes.
  int depth = 32;
  if (op == Op::UTCHMMA) {
    const bool is_wide = a.format == MatrixFormat::tf32;
    type = is_wide ? MatrixType::tf32 : a.format == MatrixFormat::bf16 ? MatrixType::bf16 : MatrixType::fp16;
    depth = is_wide ? 8 : 16;
  } else if (op == Op::UTCOMMA) {
    type = MatrixType::fp4;
    depth = 64;
  } else {
    type = op == Op::UTCIMMA ? MatrixType::int8 : MatrixType::fp8;
  }
  shape = {.m = 16 * field(24, 5), .n = 8 * field(17, 6), .k = is_sparse ? 2 * depth : depth};
}

}  // namespace warpstack::isa
