#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace warpstack::ptx {

/// What stands in brackets.
struct Bracket {
  enum class Base : std::uint8_t {
    number,
    wide_register,
    narrow_register,
    predicate,
    global_variable,
    other_variable,
    unknown
  };

  /// With its brackets.
  std::string_view text;
  Base kind = Base::unknown;
  std::string_view base;
  /// A constant expression with its sign, or nothing.
  std::string offset;
};

struct Instruction {
  /// From its guard to its semicolon. A label counts as an instruction whose opcode is a colon.
  std::string_view text;
  std::size_t line = 0;
  /// Such as `@!%p1`, or nothing.
  std::string guard;
  /// The opcode and then its modifiers, without dots.
  std::vector<std::string_view> words;
  /// Each without comments.
  std::vector<std::string> operands;
  std::vector<Bracket> brackets;
  /// Bit n says that operand n is a predicate.
  std::uint32_t predicates = 0;

  [[nodiscard]] bool has(std::string_view modifier) const;
  [[nodiscard]] std::string opcode() const;
};

/// The function that a `call` names. It is empty for one through a pointer.
std::string_view callee_of(const Instruction& call);

struct Function {
  std::string_view name;
  bool is_kernel = false;
  /// The whole definition, and what stands between its braces.
  std::string_view text;
  std::string_view body;
  std::vector<Instruction> instructions;
};

/// A parsed file of PTX. Its views point into the source.
struct Module {
  std::string_view source;
  /// As in `.version 8.0` and `.target sm_90a`.
  std::string_view version;
  std::string_view target;
  /// The position after the directives that must come first.
  std::size_t end_of_header = 0;
  /// Those that have a body.
  std::vector<Function> functions;
};

/// Which instructions a `Function` lists.
enum class Kept : std::uint8_t { addresses_and_calls, all };

/// Throws InputError, with `file` and the line, for what is not PTX with 64-bit addresses. It checks the structure, and
/// leaves opcodes and types to the assembler.
Module parse(std::string_view source, const std::string& file, Kept kept = Kept::addresses_and_calls);

}  // namespace warpstack::ptx
