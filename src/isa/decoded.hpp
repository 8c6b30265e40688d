#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "isa/generation.hpp"
#include "isa/instruction.hpp"

namespace warpstack::isa {

/// What stands in brackets: a lane's address is `reg * scale + uniform + offset`.
struct MemoryOperand {
  std::uint16_t reg = zero_register;
  /// URZ if the brackets name none.
  std::uint16_t uniform = 0;
  std::uint8_t scale = 1;
  /// Whether each is a pair of registers.
  bool wide_reg = false;
  bool wide_uniform = false;
  std::int64_t offset = 0;

  bool operator==(const MemoryOperand&) const = default;
};

/// The positions of a `tcgen_mma`'s operands among its addresses.
namespace tcgen_operand {
inline constexpr std::size_t a = 0, b = 1, accumulator = 2, metadata = 3, descriptor = 4, scales = 5;
}  // namespace tcgen_operand

/// An instruction as read from machine code, with what a rewriter needs beyond the trace's view of it.
struct Decoded {
  Instruction instruction;
  Word word;
  /// In assembly order. A constant has one only if a register indexes it.
  std::vector<MemoryOperand> addresses;
  /// For an opcode that counts from its own place, the offset that it comes to.
  std::optional<std::int64_t> target;
  /// For each operand, the text that it came from, such as `-|R4|.H0_H0`.
  std::vector<std::string> spellings;
};

/// Decodes one instruction from its machine word and nvdisasm's text for it, such as `@P0 LDG.E R2, [R4.64+0x10]`.
/// Throws Failure if the text is not understood.
Decoded decode(const Generation& generation, std::uint32_t pc, Word word, std::string_view text);

/// Decodes `words` with the help of their listing from `Disassembler::list_code`.
std::vector<Decoded> decode_listing(const Generation& generation, const std::vector<Word>& words,
                                    std::string_view listing);

/// The offset of the instruction on a line of a listing, if it has one.
std::optional<std::uint32_t> offset_on_line(std::string_view line);

}  // namespace warpstack::isa
