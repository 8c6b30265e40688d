#pragma once

#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "executor/number_formats.hpp"
#include "executor/program.hpp"

namespace warpstack::executor {

/// Names the part of an instruction that its decoder does not know.
class UnknownForm : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Hands one instruction's modifiers and operands to its decoder. Whatever the decoder leaves is unknown, so that no
/// part of an instruction is ever ignored. Each call may throw UnknownForm.
class Form {
 public:
  using Names = std::initializer_list<std::string_view>;
  /// An address that the loader puts into the instruction.
  struct Relocated {
    std::uint32_t type = 0;
    Address address = 0;
  };

  Form(Program& program, Operation& operation, const isa::Generation& generation, const isa::Decoded& decoded,
       Program::Section section, std::optional<Relocated> relocated);

  [[nodiscard]] const isa::Opcode& opcode() const { return instruction_.opcode; }
  [[nodiscard]] const isa::Decoded& decoded() const { return decoded_; }
  [[nodiscard]] const isa::Generation& generation() const { return generation_; }
  [[nodiscard]] const Program::Section& section() const { return section_; }
  void finish() const;
  /// Takes all modifiers, and all operands outside brackets.
  void ignore_all() {
    modifiers_.clear();
    next_ = operands_.size();
  }

  // Modifiers, in any order.

  bool take(std::string_view modifier) { return take_one_of({modifier}).has_value(); }
  /// Takes the first of the instruction's modifiers that is among the names, and returns its position among them.
  std::optional<int> take_one_of(Names names);
  /// The same where there must be one.
  int require_one_of(Names names);
  /// Takes those that make no difference to the result.
  void allow(Names names);
  /// Takes one that starts so, and returns the rest of it.
  std::optional<std::string_view> take_starting(std::string_view start);
  /// Takes the first modifier that starts with a digit.
  void allow_shape();
  Rounding rounding();

  // Operands outside brackets, from left to right.

  [[nodiscard]] bool has_operand() const { return next_ < operands_.size(); }
  [[nodiscard]] bool next_is(isa::OperandKind kind) const { return has_operand() && peek().kind == kind; }
  [[nodiscard]] bool next_is_predicate() const { return has_operand() && isa::is_predicate(peek()); }
  [[nodiscard]] bool next_has(std::string_view text) const {
    return has_operand() && decoded_.spellings[operands_[next_]].find(text) != std::string::npos;
  }
  /// Takes it as it is spelled.
  std::string_view name();
  std::int64_t immediate();
  /// Takes what follows the last operand's name, such as `H1` or `H0_H0`, if that is among the names.
  std::optional<int> take_suffix(Names names);

  Result result(int row_count = 1);
  /// If there is none, it is discarded.
  PredicateResult predicate_result();
  Predicate predicate();
  Predicate predicate_or(Predicate otherwise) { return next_is_predicate() ? predicate() : otherwise; }
  /// With `-` or `~`.
  Source integer(int row_count = 1);
  /// With `-` and `|`, which act on the bits of `signs`.
  Source real(int row_count = 1, std::uint32_t signs = float_sign);
  /// What goes to or comes from memory. The action sees to it if these are missing.
  Source data(int row_count);
  Source negatable_data(int row_count);
  Result data_result(int row_count);
  /// A register that the instruction uses without naming it as an operand.
  Source implicit_source(std::uint16_t row, int row_count = 1);
  Result implicit_result(std::uint16_t row, int row_count = 1);
  Source uniform_block(std::uint16_t first, int count);
  /// For a constant whose place a register gives: its bank, and that place.
  std::optional<std::pair<int, AddressOperand>> indexed_constant();

  /// The next pair of brackets.
  AddressOperand address();
  /// The position that a relative branch leads to.
  std::uint32_t target();
  /// The last operand of an absolute call.
  Address absolute_target();

  // What the rest of the executor must know.

  void set_flow(DataFlow flow) { operation_.flow = flow; }
  void note_communication() { program_.communicates = true; }
  [[nodiscard]] bool in_polling_loop() const { return (operation_.marks & Operation::outside_polling_loop) == 0; }

 private:
  [[nodiscard]] const isa::Operand& peek() const { return instruction_.operands[operands_[next_]]; }
  /// Leaves its prefix and suffix in the members.
  const isa::Operand& take_operand();
  bool take_prefix(char sign);
  void check_last_operand() const;
  /// Nothing for RZ and URZ.
  std::optional<std::uint16_t> row_of(const isa::Operand& operand, int row_count);
  Source source_of(const isa::Operand& operand, int row_count);
  Source noted(Source source, int row_count);
  [[nodiscard]] std::uint64_t value_of(const isa::Operand& immediate, int row_count);

  Program& program_;
  Operation& operation_;
  const isa::Generation& generation_;
  const isa::Decoded& decoded_;
  const isa::Instruction& instruction_;
  Program::Section section_;
  std::optional<Relocated> relocated_;

  std::vector<std::string_view> modifiers_;
  /// Positions in the instruction's.
  std::vector<std::size_t> operands_;
  std::size_t next_ = 0;
  std::size_t next_address_ = 0;
  std::string_view spelling_;
  std::string prefix_;
  std::string suffix_;
};

}  // namespace warpstack::executor
