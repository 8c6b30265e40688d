#include "executor/form.hpp"

#include "base/characters.hpp"
#include "executor/missing_values.hpp"

namespace warpstack::executor {
namespace {

using isa::OperandKind;

// Relocations that fill an immediate with one half of an address.
constexpr std::uint32_t lower_half = 0x38;
constexpr std::uint32_t upper_half = 0x39;

std::optional<int> position_among(Form::Names names, std::string_view name) {
  const auto* const found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<int>(found - names.begin()));
}

Predicate predicate_of(const isa::Operand& operand) {
  const int first = operand.kind == OperandKind::uniform_predicate ? predicates::uniform : 0;
  return {static_cast<std::uint8_t>(first + operand.index % 8), operand.negated ? all_lanes : 0};
}

}  // namespace

Form::Form(Program& program, Operation& operation, const isa::Generation& generation, const isa::Decoded& decoded,
           Program::Section section, std::optional<Relocated> relocated)
    : program_(program),
      operation_(operation),
      generation_(generation),
      decoded_(decoded),
      instruction_(decoded.instruction),
      section_(section),
      relocated_(relocated),
      modifiers_(split(std::string_view(opcode().text()).substr(opcode().mnemonic().size()), ".")) {
  for (std::size_t n = 0; n < instruction_.operands.size(); ++n) {
    if (!instruction_.operands[n].in_address) operands_.push_back(n);
  }
  if (instruction_.guard) operation.guard = predicate_of(*instruction_.guard);
  const bool is_uniform = opcode().is(isa::OpClass::uniform, isa::OpClass::uniform_constant, isa::Op::S2UR);
  if (is_uniform && !opcode().is(isa::Op::VOTEU)) operation.uniform_lanes = all_lanes;
}

void Form::finish() const {
  check_last_operand();
  if (!modifiers_.empty()) throw UnknownForm(fmt::format("the modifier .{}", modifiers_.front()));
  if (has_operand()) throw UnknownForm(fmt::format("the operand {}", decoded_.spellings[operands_[next_]]));
  if (relocated_) throw UnknownForm(fmt::format("a relocation of type {}", relocated_->type));
}

std::optional<int> Form::take_one_of(Names names) {
  const auto found = std::ranges::find_first_of(modifiers_, names);
  if (found == modifiers_.end()) return std::nullopt;
  const std::optional<int> position = position_among(names, *found);
  modifiers_.erase(found);
  return position;
}

int Form::require_one_of(Names names) {
  if (const std::optional<int> position = take_one_of(names)) return *position;
  throw UnknownForm("its modifiers");
}

void Form::allow(Names names) {
  while (take_one_of(names)) continue;
}

std::optional<std::string_view> Form::take_starting(std::string_view start) {
  const auto found = std::ranges::find_if(modifiers_, [&](std::string_view name) { return name.starts_with(start); });
  if (found == modifiers_.end()) return std::nullopt;
  const std::string_view rest = found->substr(start.size());
  modifiers_.erase(found);
  return rest;
}

void Form::allow_shape() {
  const auto shape = std::ranges::find_if(modifiers_, [](std::string_view name) { return is_digit(name[0]); });
  if (shape != modifiers_.end()) modifiers_.erase(shape);
}

Rounding Form::rounding() {
  using enum Rounding;
  constexpr std::array all{nearest, down, up, to_zero};
  return all.at(take_one_of({"RN", "RM", "RP", "RZ", "ROUND", "FLOOR", "CEIL", "TRUNC"}).value_or(0) % all.size());
}

const isa::Operand& Form::take_operand() {
  check_last_operand();
  if (!has_operand()) throw UnknownForm("its number of operands");
  const isa::Operand& operand = peek();
  spelling_ = decoded_.spellings[operands_[next_++]];
  if (operand.kind == OperandKind::immediate || operand.kind == OperandKind::special_reg) return operand;
  prefix_ = spelling_.substr(0, spelling_.find_first_not_of("-~|"));
  for (const std::string_view part : split(spelling_.substr(std::min(spelling_.find('.'), spelling_.size())), ".|")) {
    if (part != "reuse") suffix_ += part;
  }
  return operand;
}

void Form::check_last_operand() const {
  if (!prefix_.empty() || !suffix_.empty()) throw UnknownForm(fmt::format("the operand {}", spelling_));
}

bool Form::take_prefix(char sign) { return std::erase(prefix_, sign) > 0; }

std::optional<int> Form::take_suffix(Names names) {
  const std::optional<int> position = position_among(names, suffix_);
  if (position) suffix_.clear();
  return position;
}

std::string_view Form::name() {
  take_operand();
  return spelling_;
}

std::int64_t Form::immediate() {
  if (!next_is(OperandKind::immediate)) throw UnknownForm("its kinds of operands");
  return take_operand().value;
}

std::optional<std::uint16_t> Form::row_of(const isa::Operand& operand, int row_count) {
  const bool is_zero = operand.is(OperandKind::reg, isa::zero_register) ||
                       operand.is(OperandKind::uniform_reg, generation_.zero_uniform);
  if (is_zero && row_count <= rows::widest_zero) return std::nullopt;
  const std::size_t end = operand.index + row_count;
  if (operand.kind == OperandKind::reg && end <= isa::zero_register) {
    program_.row_count = std::max(program_.row_count, rows::general + end);
    return rows::general + operand.index;
  }
  if (operand.kind == OperandKind::uniform_reg && end <= rows::general - rows::uniform) {
    program_.uniform_rows = std::max(program_.uniform_rows, end);
    return rows::uniform + operand.index;
  }
  if (operand.kind == OperandKind::barrier_reg && end <= isa::convergence_barriers)
    return rows::convergence + operand.index;
  throw UnknownForm("its kinds of operands");
}

std::uint64_t Form::value_of(const isa::Operand& immediate, int row_count) {
  if (relocated_ && (relocated_->type == lower_half || relocated_->type == upper_half)) {
    const Relocated taken = *std::exchange(relocated_, std::nullopt);
    return static_cast<std::uint32_t>(taken.type == lower_half ? taken.address : taken.address >> 32);
  }
  if (spelling_.find("0x") != std::string_view::npos) return static_cast<std::uint64_t>(immediate.value);
  // The text of a floating-point number does not say its format or a NaN's payload. That of a double is its upper half.
  return decoded_.word.get(generation_.operand.immediate) << (row_count == 2 ? 32 : 0);
}

Source Form::source_of(const isa::Operand& operand, int row_count) {
  if (operand.kind == OperandKind::immediate && row_count <= 2)
    return {program_.literals.add_immediate(value_of(operand, row_count))};
  const bool is_indexed = std::ranges::any_of(instruction_.operands, &isa::Operand::in_address);
  if (operand.kind == OperandKind::constant && row_count <= 2 && !is_indexed) {
    return {program_.literals.add_constant(operand.index, static_cast<std::uint32_t>(operand.value))};
  }
  const std::optional<std::uint16_t> row = row_of(operand, row_count);
  return {row.value_or(0), !row};
}

Source Form::noted(Source source, int row_count) {
  for (int n = 0; !source.is_literal && n < row_count; ++n)
    operation_.reads.push_back(MissingValues::slot_of_row(source.row + n));
  return source;
}

Source Form::integer(int row_count) {
  Source source = source_of(take_operand(), row_count);
  source.increment = take_prefix('-') ? 1 : 0;
  source.flip = source.increment != 0 || take_prefix('~') ? ~0U : 0;
  return noted(source, row_count);
}

Source Form::real(int row_count, std::uint32_t signs) {
  Source source = source_of(take_operand(), row_count);
  if (take_prefix('|')) source.keep = ~signs;
  if (take_prefix('-')) source.flip = signs;
  return noted(source, row_count);
}

Source Form::data(int row_count) { return source_of(take_operand(), row_count); }

Source Form::negatable_data(int row_count) {
  Source source = data(row_count);
  source.flip = take_prefix('-') ? ~0U : 0;
  return source;
}

Result Form::data_result(int row_count) {
  const isa::Operand& operand = take_operand();
  operation_.writes_uniform |= operand.kind == OperandKind::uniform_reg;
  return {row_of(operand, row_count).value_or(rows::discarded)};
}

Result Form::result(int row_count) { return implicit_result(data_result(row_count).row, row_count); }

Result Form::implicit_result(std::uint16_t row, int row_count) {
  for (int n = 0; n < row_count; ++n) operation_.writes.push_back(MissingValues::slot_of_row(row + n));
  program_.row_count = std::max<std::size_t>(program_.row_count, row + row_count);
  return {row};
}

Source Form::implicit_source(std::uint16_t row, int row_count) {
  program_.row_count = std::max<std::size_t>(program_.row_count, row + row_count);
  return noted({row, false}, row_count);
}

Source Form::uniform_block(std::uint16_t first, int count) {
  return noted(source_of({.kind = OperandKind::uniform_reg, .index = first}, count), count);
}

Predicate Form::predicate() {
  if (!next_is_predicate()) throw UnknownForm("its kinds of operands");
  const Predicate taken = predicate_of(take_operand());
  if (taken.index % 8 != isa::true_predicate) operation_.reads.push_back(taken.index);
  return taken;
}

PredicateResult Form::predicate_result() {
  if (!next_is_predicate()) return {};
  const Predicate taken = predicate_of(take_operand());
  if (taken.index % 8 == isa::true_predicate) return {};
  operation_.writes_uniform |= taken.index >= predicates::uniform;
  operation_.writes.push_back(taken.index);
  return {taken.index};
}

std::optional<std::pair<int, AddressOperand>> Form::indexed_constant() {
  if (!next_is(OperandKind::constant)) throw UnknownForm("its kinds of operands");
  const bool is_indexed = std::ranges::any_of(instruction_.operands, &isa::Operand::in_address);
  if (!is_indexed && (opcode().access_bytes() == 4 || opcode().access_bytes() == 8)) return std::nullopt;
  const isa::Operand& constant = take_operand();
  AddressOperand place{.offset = constant.value};
  for (const isa::Operand& index : instruction_.operands) {
    if (index.in_address) (index.kind == OperandKind::reg ? place.reg : place.uniform) = noted(source_of(index, 1), 1);
  }
  set_flow(DataFlow::decisive);
  return std::pair(constant.index, place);
}

AddressOperand Form::address() {
  if (next_address_ == decoded_.addresses.size()) throw UnknownForm("its number of addresses");
  const isa::MemoryOperand& given = decoded_.addresses[next_address_++];
  const int registers = given.wide_reg ? 2 : 1;
  set_flow(DataFlow::decisive);
  return {.reg = noted(source_of({.index = given.reg}, registers), registers),
          .uniform = uniform_block(given.uniform, given.wide_uniform ? 2 : 1),
          .wide_reg = given.wide_reg,
          .is_wide = given.wide_uniform,
          .shift = std::countr_zero(given.scale),
          .offset = given.offset};
}

std::uint32_t Form::target() {
  immediate();
  const auto position = static_cast<std::uint64_t>(decoded_.target.value_or(-1)) / isa::word_bytes;
  if (position >= section_.end - section_.first) throw UnknownForm("a target outside its function");
  return section_.first + static_cast<std::uint32_t>(position);
}

Address Form::absolute_target() {
  const auto given = static_cast<Address>(has_operand() ? immediate() : 0);
  return relocated_ ? std::exchange(relocated_, std::nullopt)->address : given;
}

}  // namespace warpstack::executor
