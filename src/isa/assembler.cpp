#include "isa/assembler.hpp"

#include <utility>

namespace warpstack::isa {
namespace {

constexpr std::uint8_t arithmetic_stall = 8;
constexpr std::uint8_t longest_stall = 15;
/// A counter rises one cycle after its instruction issues.
constexpr std::uint8_t counter_stall = 2;

// From sm_80 to sm_90.
constexpr BitField has_uniform_address{91, 1};
constexpr std::uint64_t store_local_by_uniform = 0x987;
constexpr Word load_uniform_constant{0xab9, 0x800};

std::uint64_t encoded(Predicate predicate) { return predicate.index | (predicate.negated ? 8U : 0U); }
std::uint64_t encoded(Register named) { return named.index; }
std::uint64_t encoded(auto number) { return static_cast<std::uint64_t>(number); }

}  // namespace

Assembler& Assembler::when(Predicate guard) {
  guard_ = guard;
  return *this;
}

Assembler& Assembler::overlapped() {
  overlaps_ = true;
  return *this;
}

Assembler& Assembler::stalling(std::uint8_t cycles) {
  stall_ = cycles;
  return *this;
}

Assembler& Assembler::after(std::uint8_t counters) {
  also_awaited_ = counters;
  return *this;
}

void Assembler::emit(Word word, Latency latency, const Operands& operands) {
  ControlBits control{.stall = counter_stall, .yield = true, .wait_mask = std::exchange(also_awaited_, 0)};
  if (!std::exchange(overlaps_, false) && (std::exchange(has_slow_under_way_, false) || !ignores_program_)) {
    control.wait_mask |= 1U << counter;
  }
  has_slow_under_way_ |= latency == until_written || latency == until_read;
  if (latency == arithmetic) control.stall = arithmetic_stall;
  if (latency == longest_fixed) control.stall = longest_stall;
  if (stall_ != 0) control.stall = std::exchange(stall_, 0);
  if (latency == until_written) control.write_counter = counter;
  if (latency == until_read) control.read_counter = counter;
  words_.push_back(
      generation_->with_control(word.with(field_->guard, encoded(std::exchange(guard_, always))), control));

  const auto set = [&](BitField field, const auto& operand) {
    if (operand) amend(field, encoded(*operand));
  };
  set(field_->result, operands.result);
  set(field_->a, operands.a);
  set(field_->b, operands.b);
  set(field_->c, operands.c);
  set(field_->immediate, operands.immediate);
  set(field_->predicate_result, operands.predicate_result);
  set(field_->predicate_source, operands.predicate_source);
  set(field_->access_size, operands.size);
  set(field_->address_offset, operands.offset);
  set(field_->scope, operands.scope);
  set(field_->comparison, operands.comparison);
}

void Assembler::drain(std::uint8_t counters) {
  // Matrix instructions have the longest fixed latency, of a little over two full stalls.
  for (int n = 0; n < 3; ++n) emit(form_->nop, longest_fixed, {});
  amend(generation_->control.wait_mask, counters);
}

void Assembler::nop() { emit(form_->nop, arithmetic, {}); }

void Assembler::branch(std::ptrdiff_t target) {
  // The template goes to the next instruction.
  const std::ptrdiff_t skipped = target - static_cast<std::ptrdiff_t>(here()) - 1;
  emit(generation_->branch_distance.moved(form_->branch, -skipped * word_bytes), arithmetic, {});
}

void Assembler::land(std::size_t from) {
  const DistanceField& distance = generation_->branch_distance;
  const auto skipped = static_cast<std::int64_t>(here() - from - 1);
  words_[from] = distance.moved(words_[from].with(distance.low, 0).with(distance.high, 0), -skipped * word_bytes);
}

void Assembler::own_address(Register to) { emit(form_->return_address, longest_fixed, {.result = to}); }

void Assembler::call(Register link, std::size_t target) {
  own_address(link);
  const auto skipped = static_cast<std::int64_t>(target) - 1;
  emit(generation_->branch_distance.moved(form_->call, -skipped * word_bytes), longest_fixed, {});
}

void Assembler::sync_lanes(Register mask) { emit(form_->sync_lanes, arithmetic, {.a = mask}); }

void Assembler::sync_cta() { emit(form_->sync_cta, arithmetic, {}); }

void Assembler::move(Register to, Register from) { emit(form_->move, arithmetic, {.result = to, .b = from}); }

void Assembler::move(Register to, std::uint32_t value) {
  emit(form_->move_immediate, arithmetic, {.result = to, .immediate = value});
}

void Assembler::move_address(Register to, std::uint64_t address) {
  move(to, static_cast<std::uint32_t>(address));
  move(to + 1, static_cast<std::uint32_t>(address >> 32));
}

void Assembler::move_uniform(Register to, std::uint16_t uniform_register) {
  emit(form_->move_uniform, arithmetic, {.result = to, .b = Register{uniform_register}});
}

void Assembler::move_uniform(Predicate to, std::uint16_t uniform_predicate) {
  emit(form_->move_uniform_predicate, longest_fixed, {.predicate_result = to});
  amend(field_->uniform_predicate_source, uniform_predicate);
}

void Assembler::save_predicates(Register to) { emit(form_->save_predicates, longest_fixed, {.result = to}); }

void Assembler::restore_predicates(Register from, std::uint8_t which) {
  emit(form_->restore_predicates, longest_fixed, {.a = from, .immediate = which});
}

void Assembler::read_special(Register to, std::uint16_t special_register) {
  emit(form_->read_special.with(field_->special_register, special_register), until_written, {.result = to});
}

void Assembler::read_timer(Register to, std::uint8_t counters) {
  emit(form_->read_timer, longest_fixed, {.result = to});
  drain(counters);
}

void Assembler::load_constant(Register to, std::uint32_t offset) {
  emit(form_->load_constant.with(field_->constant_offset, offset), until_written, {.result = to});
}

void Assembler::add(Register to, Register a, std::int32_t b) {
  emit(form_->add_immediate, arithmetic, {.result = to, .a = a, .immediate = b});
}

void Assembler::multiply_add(Register to, Register a, Register b, Register addend) {
  emit(form_->multiply_add, arithmetic, {.result = to, .a = a, .b = b, .c = addend});
}

void Assembler::multiply_add(Register to, Register a, std::int32_t b, Register addend) {
  emit(form_->multiply_add_immediate, arithmetic, {.result = to, .a = a, .c = addend, .immediate = b});
}

void Assembler::multiply_add(Register to, Register a, Uniform b, Register addend) {
  emit(form_->multiply_add_uniform, arithmetic, {.result = to, .a = a, .b = Register{b.index}, .c = addend});
}

void Assembler::multiply_add_wide(Register to, Register a, std::uint32_t b, Register addend) {
  emit(form_->multiply_add_wide, longest_fixed, {.result = to, .a = a, .c = addend, .immediate = b});
}

void Assembler::multiply_add_signed_wide(Register to, Register a, std::int32_t b, Register addend) {
  multiply_add_wide(to, a, static_cast<std::uint32_t>(b), addend);
  amend(field_->is_signed, 1);
}

void Assembler::logic(Register to, Register a, std::uint32_t b, std::uint8_t truth_table) {
  emit(form_->logic_immediate.with(field_->truth_table, truth_table), arithmetic,
       {.result = to, .a = a, .immediate = b});
}

// A truth table is the operation applied to 0xf0 and 0xcc.
void Assembler::bit_and(Register to, Register a, std::uint32_t b) { logic(to, a, b, 0xf0 & 0xcc); }
void Assembler::bit_or(Register to, Register a, std::uint32_t b) { logic(to, a, b, 0xf0 | 0xcc); }

void Assembler::highest_bit(Register to, Register a) {
  emit(form_->highest_bit, until_written, {.result = to, .b = a});
}

void Assembler::compare(Predicate to, Register a, Comparison comparison, Register b, Predicate also) {
  emit(form_->compare, longest_fixed,
       {.a = a, .b = b, .predicate_result = to, .predicate_source = also, .comparison = comparison});
}

void Assembler::compare(Predicate to, Register a, Comparison comparison, Uniform b, Predicate also) {
  emit(form_->compare_uniform, longest_fixed,
       {.a = a, .b = Register{b.index}, .predicate_result = to, .predicate_source = also, .comparison = comparison});
}

void Assembler::compare(Predicate to, Register a, Comparison comparison, std::int32_t b, Predicate also) {
  emit(form_->compare_immediate, longest_fixed,
       {.a = a, .immediate = b, .predicate_result = to, .predicate_source = also, .comparison = comparison});
}

void Assembler::is_below(Predicate to, Register a, Register b, Predicate also) {
  compare(to, a, Comparison::less, b, also);
  amend(field_->is_signed, 0);
}

void Assembler::ballot(Register to, Predicate source) {
  emit(form_->vote_any, longest_fixed, {.result = to, .predicate_result = always, .predicate_source = source});
}

void Assembler::any(Predicate to, Predicate source) {
  emit(form_->vote_any, longest_fixed, {.result = no_register, .predicate_result = to, .predicate_source = source});
}

void Assembler::shuffle(Register to, Register value, Register lane) {
  emit(form_->shuffle, until_written, {.result = to, .a = value, .b = lane});
}

void Assembler::load_local(Size size, Register to, Register address, std::int32_t offset) {
  emit(form_->load_local, until_written, {.result = to, .a = address, .size = size, .offset = offset});
}

void Assembler::store_local(Size size, Register address, std::int32_t offset, Register value) {
  emit(form_->store_local, until_read, {.a = address, .b = value, .size = size, .offset = offset});
}

void Assembler::load_local(Size size, Register to, Uniform address, std::int32_t offset) {
  load_local(size, to, no_register, offset);
  amend(has_uniform_address, 1);
  amend(field_->b, address.index);
}

void Assembler::store_local(Size size, Uniform address, std::int32_t offset, Register value) {
  store_local(size, no_register, offset, value);
  amend(field_->opcode, store_local_by_uniform);
  amend(has_uniform_address, 1);
  amend(field_->c, address.index);
}

void Assembler::load_constant(Uniform to, std::uint32_t offset) {
  emit(load_uniform_constant.with(field_->constant_offset, offset), longest_fixed, {.result = Register{to.index}});
}

void Assembler::load_shared(Size size, Register to, Register address, std::int32_t offset) {
  emit(form_->load_shared, until_written, {.result = to, .a = address, .size = size, .offset = offset});
}

void Assembler::store_shared(Size size, Register address, std::int32_t offset, Register value) {
  emit(form_->store_shared, until_read, {.a = address, .b = value, .size = size, .offset = offset});
}

void Assembler::load_global(Size size, Scope scope, Register to, Register address, std::int32_t offset) {
  emit(form_->load_global, until_written, {.result = to, .a = address, .size = size, .offset = offset, .scope = scope});
}

void Assembler::store_global(Size size, Scope scope, Register address, std::int32_t offset, Register value) {
  emit(form_->store_global, until_read, {.a = address, .b = value, .size = size, .offset = offset, .scope = scope});
}

void Assembler::touch(Register address, std::int32_t offset) {
  emit(form_->load_global, until_read, {.result = no_register, .a = address, .size = Size::bits32, .offset = offset});
}

void Assembler::prefetch(Register address, std::int32_t offset) {
  emit(form_->prefetch, until_read, {.a = address, .immediate = offset});
}

void Assembler::fetch_add(Register to, Register address, Register value) {
  emit(form_->fetch_add, until_written, {.result = to, .a = address, .b = value});
}

}  // namespace warpstack::isa
