#include "live/rewrite/probe_builder.hpp"

#include <utility>

#include "live/rewrite/runtime_code.hpp"

namespace warpstack::live {

using isa::Register;
using isa::stack_pointer;
using enum isa::Assembler::Size;

static_assert(ProbeBuilder::copy - ProbeBuilder::saved_registers == 4 * RuntimeCode::few_registers);

// From the allocator's scratch on: the program's predicates, `word`, the spare pair, and where registers are borrowed,
// the top of the stack and the words that are recalled.
ProbeBuilder::ProbeBuilder(const isa::Generation& generation, RegisterAllocator& allocator,
                           const isa::Instruction& instruction, std::uint8_t counters, int words_of_state)
    : code(generation),
      word(allocator.scratch() + 1),
      spare(allocator.scratch() + 2),
      test(allocator.test_at(instruction).predicate),
      allocator_(allocator),
      counters_(counters | 1U << isa::Assembler::counter),
      predicates_(allocator.scratch()) {
  const RegisterAllocator::Test chosen = allocator.test_at(instruction);
  if (allocator.borrows() || chosen.may_be_busy) code.drain(counters_);
  if (allocator.borrows()) {
    borrowed_end_ = round_up(spare.index + 2 + (words_of_state == 0 ? 0 : 1 + words_of_state), 2);
    transfer(Direction::save, true);
  } else {
    code.ignore_program();
  }
  if (!chosen.is_borrowed) return;
  borrowed_predicates_ = 1U << test.index;
  code.stalling(for_arithmetic).save_predicates(predicates_);
}

void ProbeBuilder::transfer(Direction direction, bool borrowed) {
  const std::uint16_t end = allocator_.window().base == 0 ? RuntimeCode::few_registers : 1;
  for (std::uint16_t index = 0; index < end; index += 2) {
    if (is_borrowed(index) != borrowed) continue;
    const auto size = index == 0 ? bits32 : bits64;
    if (direction == Direction::save) code.overlapped().store_local(size, stack_pointer, place_of(index), {index});
    if (direction == Direction::restore) code.overlapped().load_local(size, {index}, stack_pointer, place_of(index));
  }
}

void ProbeBuilder::restore_predicates() {
  if (borrowed_predicates_ != 0) code.restore_predicates(predicates_, borrowed_predicates_);
}

Register ProbeBuilder::original_value(Register wanted, Register otherwise) {
  if (!is_borrowed(wanted.index)) return wanted;
  code.load_local(bits32, otherwise, stack_pointer, place_of(wanted.index));
  return otherwise;
}

std::vector<Register> ProbeBuilder::load_state(std::size_t offset, int words) {
  const Register top = spare + 2;
  const bool loads_top = allocator_.borrows() && !std::exchange(has_stack_top_, true);
  if (loads_top) load_stack_top(top);
  std::vector<Register> registers;
  for (int n = 0; n < words; ++n, offset += 4) {
    expect_change(offset);
    registers.push_back(allocator_.borrows() ? top + 1 + n : allocator_.cached_word(offset));
    if (!allocator_.borrows()) continue;
    if (n > 0 || !loads_top) code.overlapped();
    code.load_local(bits32, registers.back(), top, in_state(offset));
  }
  return registers;
}

void ProbeBuilder::take_test(std::int32_t place) {
  if (borrows_test()) code.store_local(bits32, stack_pointer, place, predicates_);
  leave_test();
}

void ProbeBuilder::give_back_test(std::int32_t place) { code.load_local(bits32, predicates_, stack_pointer, place); }

void ProbeBuilder::continue_if_any(isa::Predicate fact) {
  // All lanes branch alike, so the warp does not diverge.
  code.stalling(for_guard).any(test, fact);
  skip_ = code.here();
  code.when(!test).stalling(for_arithmetic).branch(0);
}

void ProbeBuilder::continue_if_any(Register flag) {
  code.compare(test, flag, isa::Assembler::Comparison::not_equal, isa::no_register);
  continue_if_any(test);
}

void ProbeBuilder::call(std::size_t function, Address world, std::int32_t operands, Nanoseconds lead) {
  // Where CUDA's calling convention has the arguments.
  const Register base{allocator_.window().base};
  const Register world_argument = base + 4;
  const Register time_argument = base + 6;
  const Register state_argument = base + 8;
  const Register operands_argument = base + 9;
  const Register word_argument = base + 10;
  const Register lanes = predicates_ + 1;

  restore_predicates();
  code.read_timer(spare, counters_);
  transfer(Direction::save, false);
  code.stalling(unrelated).move(word_argument, word);
  code.stalling(unrelated).save_predicates(predicates_);
  code.ballot(lanes, isa::always);
  code.store_local(bits64, stack_pointer, saved_for_call, predicates_);
  code.overlapped().move(operands_argument, 1U);
  code.overlapped().multiply_add_signed_wide(time_argument, operands_argument, static_cast<std::int32_t>(-lead), spare);
  load_stack_top(state_argument);
  code.overlapped().stalling(unrelated).move(world_argument, static_cast<std::uint32_t>(world));
  code.overlapped().stalling(unrelated).move(world_argument + 1, static_cast<std::uint32_t>(world >> 32));
  code.overlapped().stalling(unrelated).add(operands_argument, stack_pointer, operands);
  code.stalling(unrelated).add(state_argument, state_argument, in_state(0));
  code.add(stack_pointer, stack_pointer, -bytes_below);
  code.call(base + RuntimeCode::link, function);
  // A function may return with stores that have yet to read their registers.
  code.drain();
  code.add(stack_pointer, stack_pointer, bytes_below);
  if (!allocator_.borrows()) load_stack_top(spare);
  code.load_local(bits64, predicates_, stack_pointer, saved_for_call);
  for (const std::size_t offset : allocator_.borrows() ? std::set<std::size_t>() : changing_) {
    code.overlapped().load_local(bits32, allocator_.cached_word(offset), spare, in_state(offset));
  }
  transfer(Direction::restore, false);
  // The kernel may count on these lanes being together.
  code.sync_lanes(lanes);
  code.restore_predicates(predicates_);
}

std::vector<isa::Word> ProbeBuilder::finish() {
  if (skip_) code.land(*skip_);
  restore_predicates();
  if (!allocator_.borrows()) return code.words();
  transfer(Direction::restore, true);
  code.nop();
  return code.words();
}

}  // namespace warpstack::live
