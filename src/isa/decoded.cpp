#include "isa/decoded.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include "base/bits.hpp"
#include "base/characters.hpp"
#include "base/error.hpp"
#include "isa/operand_roles.hpp"

namespace warpstack::isa {
namespace {

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// A number in hexadecimal is an integer. Any other is floating-point, and comes back as the bits of a float.
std::optional<std::int64_t> parse_immediate(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.starts_with("0x")) {
    const auto bits = parse_number<std::uint64_t>(text.substr(2), 16);
    return bits ? std::optional(static_cast<std::int64_t>(negative ? 0 - *bits : *bits)) : std::nullopt;
  }
  const auto number = parse_number<double>(text.ends_with("NAN") ? "NAN" : text);
  if (!number) return std::nullopt;
  return std::bit_cast<std::uint32_t>(static_cast<float>(negative ? -*number : *number));
}

/// Such as `-R4.reuse`, `|UR2|`, `!P0` or `SB5`.
std::optional<Operand> parse_register(const Generation& generation, std::string_view text) {
  struct RegisterFile {
    std::string_view prefix;
    OperandKind kind;
    /// What `Z` or `T` stands for.
    std::uint16_t fixed;
  };
  using enum OperandKind;
  const std::array files{RegisterFile{"R", reg, zero_register},
                         RegisterFile{"UR", uniform_reg, generation.zero_uniform},
                         RegisterFile{"P", predicate, true_predicate},
                         RegisterFile{"UP", uniform_predicate, true_predicate},
                         RegisterFile{"B", barrier_reg, 0},
                         RegisterFile{"SB", scoreboard, 0},
                         RegisterFile{"gsb", group_scoreboard, 0}};
  const bool negated = text.find_first_of("-!~") == 0;
  text.remove_prefix(std::min(text.find_first_not_of("-!~|"), text.size()));
  text = text.substr(0, text.find_first_of(".|"));
  for (const RegisterFile& file : files) {
    if (!text.starts_with(file.prefix)) continue;
    const std::string_view name = text.substr(file.prefix.size());
    const auto index = name == "Z" || name == "T" ? file.fixed : parse_number<std::uint16_t>(name, 10);
    if (index) return Operand{.kind = file.kind, .index = *index, .width = 1, .negated = negated};
  }
  return std::nullopt;
}

class OperandParser {
 public:
  OperandParser(const Generation& generation, Decoded& decoded)
      : generation_(generation), decoded_(decoded), operands_(decoded.instruction.operands) {}

  void parse_all(std::string_view text) {
    // Indirect branches have no comma before their offset.
    for (const std::string_view operand : split(text, ", ")) {
      parse(operand);
      decoded_.spellings.resize(operands_.size(), std::string(operand));
    }
    if (predicate_file_) list_predicate_file();
  }

 private:
  void parse(std::string_view text) {
    if (text.find('[') != std::string_view::npos) return parse_brackets(text);
    if (text == "PR" || text == "UPR") {
      predicate_file_ = {operands_.size(), text == "PR" ? OperandKind::predicate : OperandKind::uniform_predicate};
    } else if (text.starts_with("SR")) {
      const auto number = static_cast<std::uint16_t>(decoded_.word.get(generation_.operand.special_register));
      operands_.push_back({.kind = OperandKind::special_reg, .index = number});
    } else if (const std::optional<Operand> named = parse_register(generation_, text)) {
      operands_.push_back(*named);
    } else if (text.starts_with('{') || in_counter_list_) {
      // `DEPBAR.LE SB0, 0x1, {2,1}` also waits for counters 2 and 1.
      in_counter_list_ = true;
      const std::string_view counter = text.substr(text.starts_with('{') ? 1 : 0, 1);
      const auto digit = expected(parse_number<std::uint16_t>(counter, 10));
      operands_.push_back({.kind = OperandKind::scoreboard, .index = digit, .width = 1});
    } else if (const std::optional<std::int64_t> value = parse_immediate(text)) {
      operands_.push_back({.kind = OperandKind::immediate, .value = *value});
    }
    // Other words, such as a texture's `2D`, are modifiers in an operand's place.
  }

  void parse_brackets(std::string_view text) {
    const bool negated = text.starts_with('-');
    const std::string_view prefix = take_until(text, '[');
    const std::string_view inside = take_until(text, ']');
    if (prefix.empty()) return add_address(parse_address(inside));
    if (decoded_.instruction.opcode.is(Trait::tensor_memory)) return parse_tensor_operand(prefix, inside);
    if (!prefix.ends_with("desc")) {
      take_until(text, '[');
      return parse_constant(inside, take_until(text, ']'), negated);
    }

    Operand descriptor = expected(parse_register(generation_, inside));
    descriptor.width = prefix == "gdesc" ? 4 : 2;
    descriptor.in_address = true;
    operands_.push_back(descriptor);
    if (text.starts_with('[')) parse_brackets(text);
  }

  /// `tmem`, `gdesc` or `idesc`. A descriptor of shared memory is a pair, and so are the places of an MMA's scales.
  void parse_tensor_operand(std::string_view prefix, std::string_view inside) {
    MemoryOperand place = parse_address(inside);
    place.wide_uniform = prefix == "gdesc" || decoded_.addresses.size() == tcgen_operand::scales;
    add_address(place);
  }

  void parse_constant(std::string_view bank, std::string_view inside, bool negated) {
    MemoryOperand place = parse_address(inside);
    place.wide_reg = place.wide_uniform = false;
    operands_.push_back({.kind = OperandKind::constant,
                         .index = static_cast<std::uint16_t>(parse_immediate(bank).value_or(0)),
                         .value = place.offset,
                         .negated = negated});
    add_registers(place);
    if (place.reg != zero_register) decoded_.addresses.push_back(place);
  }

  [[nodiscard]] MemoryOperand parse_address(std::string_view terms) const {
    const bool wide = has_wide_address(decoded_.instruction.opcode, decoded_.addresses.size());
    MemoryOperand address{.uniform = generation_.zero_uniform, .wide_uniform = wide};
    while (!terms.empty()) {
      const std::string_view term = take_until(terms, '+');
      const std::optional<Operand> named = parse_register(generation_, term);
      if (!named) {
        address.offset = expected(parse_immediate(term));
      } else if (named->kind == OperandKind::uniform_reg) {
        address.uniform = named->index;
      } else {
        const auto has = [&](std::string_view suffix) { return term.find(suffix) != std::string_view::npos; };
        address.reg = named->index;
        address.wide_reg = has(".64") || (wide && !has(".U32"));
        address.scale = has(".X16") ? 16 : has(".X8") ? 8 : has(".X4") ? 4 : 1;
      }
    }
    return address;
  }

  void add_address(const MemoryOperand& address) {
    decoded_.addresses.push_back(address);
    const std::size_t before = operands_.size();
    add_registers(address);
    if (address.offset == 0 && operands_.size() > before) return;
    operands_.push_back({.kind = OperandKind::immediate, .value = address.offset, .in_address = true});
  }

  void add_registers(const MemoryOperand& address) {
    const auto add = [&](OperandKind kind, std::uint16_t index, bool wide) {
      operands_.push_back(
          {.kind = kind, .index = index, .width = static_cast<std::uint8_t>(wide ? 2 : 1), .in_address = true});
    };
    if (address.reg != zero_register) add(OperandKind::reg, address.reg, address.wide_reg);
    if (address.uniform != generation_.zero_uniform)
      add(OperandKind::uniform_reg, address.uniform, address.wide_uniform);
  }

  /// `PR` stands for the predicates that the last operand's bits choose.
  void list_predicate_file() {
    auto [position, kind] = *predicate_file_;
    const bool written = position == 0;
    const bool known = !operands_.empty() && operands_.back().kind == OperandKind::immediate;
    for (const int bit : SetBits((known ? static_cast<std::uint64_t>(operands_.back().value) : 0x7f) & 0x7f)) {
      decoded_.spellings.emplace(decoded_.spellings.begin() + static_cast<std::ptrdiff_t>(position), "PR");
      operands_.insert(operands_.begin() + static_cast<std::ptrdiff_t>(position++),
                       {.kind = kind, .index = static_cast<std::uint16_t>(bit), .width = 1, .written = written});
    }
  }

  template <class Value>
  [[nodiscard]] Value expected(const std::optional<Value>& value) const {
    if (value) return *value;
    throw Failure("cannot understand the instruction '{} {}'", decoded_.instruction.opcode.text(),
                  decoded_.instruction.operand_text);
  }

  const Generation& generation_;
  Decoded& decoded_;
  std::vector<Operand>& operands_;
  std::optional<std::pair<std::size_t, OperandKind>> predicate_file_;
  bool in_counter_list_ = false;
};

std::optional<std::int64_t> target_of(const Instruction& instruction) {
  const std::int64_t next = instruction.pc + word_bytes;
  if (instruction.operands.empty() || instruction.operands.back().kind != OperandKind::immediate) return next;
  const std::int64_t value = instruction.operands.back().value;
  // nvdisasm gives the offset reached, but for `BRX` the distance to it.
  return instruction.opcode.is(Op::BRX, Op::BRXU) ? next + static_cast<std::int32_t>(value) : value;
}

}  // namespace

Decoded decode(const Generation& generation, std::uint32_t pc, Word word, std::string_view text) {
  Decoded decoded{.instruction = {.pc = pc, .control = generation.control_of(word)}, .word = word};
  Instruction& instruction = decoded.instruction;
  if (text.starts_with('@')) instruction.guard = parse_register(generation, take_until(text, ' ').substr(1));
  instruction.opcode = std::string(take_until(text, ' '));
  instruction.operand_text = trimmed(text);
  OperandParser(generation, decoded).parse_all(text);
  assign_roles(instruction);
  if (generation.distance_in(instruction.opcode) != nullptr) decoded.target = target_of(instruction);
  return decoded;
}

std::optional<std::uint32_t> offset_on_line(std::string_view line) {
  line = trimmed(line);
  if (!line.starts_with("/*")) return std::nullopt;
  return parse_number<std::uint32_t>(line.substr(2, line.find("*/") - 2), 16);
}

std::vector<Decoded> decode_listing(const Generation& generation, const std::vector<Word>& words,
                                    std::string_view listing) {
  std::vector<Decoded> code;
  code.reserve(words.size());
  while (!listing.empty() && code.size() < words.size()) {
    std::string_view line = take_until(listing, '\n');
    const auto pc = static_cast<std::uint32_t>(code.size() * word_bytes);
    if (offset_on_line(line) != pc) continue;
    line.remove_prefix(line.find("*/") + 2);
    code.push_back(decode(generation, pc, words[code.size()], trimmed(line.substr(0, line.find_first_of(";(")))));
  }
  if (code.size() < words.size()) throw Failure("nvdisasm listed {} of {} instructions", code.size(), words.size());
  return code;
}

}  // namespace warpstack::isa
