#include "live/rewrite/delay_code.hpp"

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>

#include "instrument/patch.hpp"
#include "isa/operand_roles.hpp"
#include "live/rewrite/polls.hpp"
#include "live/rewrite/probe_builder.hpp"
#include "live/rewrite/thread_start.hpp"

namespace warpstack::live {
namespace {

using isa::Assembler;
using isa::no_register;
using isa::Operand;
using isa::OperandKind;
using isa::Predicate;
using isa::Register;
using isa::stack_pointer;
using Comparison = Assembler::Comparison;
using Size = Assembler::Size;
using Words = std::vector<isa::Word>;

// A wait is shortened by what a load spends outside the function: from its issue to the probe's look at the timer, and
// from the end of the wait to the next instruction. The latency case of scripts/check_live.py measures both.
constexpr Nanoseconds lead_in_own_registers = 340;
/// Registers can be borrowed only once the load has come back from HBM.
constexpr Nanoseconds lead_in_borrowed_registers = 630;

std::int32_t place_of_slot(int slot) { return ProbeBuilder::accesses + 8 * slot; }

/// It lies where a `Copy` would.
constexpr std::int32_t in_paged_access(std::size_t offset) {
  static_assert(sizeof(PagedAccess) + 4 <= sizeof(Copy));
  return ProbeBuilder::copy + static_cast<std::int32_t>(offset);
}

/// The predicate that says which lanes make an access, if it is a `cp.async` that may only fill with zeros.
Predicate reads_of(const isa::Instruction& instruction, const Sites::Access& access) {
  const Operand& last = instruction.operands.back();
  return (access.kind & Access::is_async) != 0 && last.kind == OperandKind::predicate ? predicate_of(last)
                                                                                      : isa::always;
}

class DelayWriter {
 public:
  DelayWriter(const isa::KernelCode& kernel, const Sites& sites, const RuntimeCode& runtime, const DelayTarget& target,
              RegisterAllocator allocator)
      : kernel_(kernel), sites_(sites), runtime_(runtime), target_(target), allocator_(std::move(allocator)) {
    for (const std::uint32_t position : sites_.stack_starts) after(position, lower_stack());
    for (const Sites::Group& group : sites_.groups) before(group.position, follow_group(group));
    const bool pages = target_.paged.bytes() > 0;
    for (const Sites::Copy& copy : sites_.copies) {
      const bool is_load = is_copy_in(kernel_.code[copy.position].instruction);
      before(copy.position, describe_copy(copy, is_load ? Routine::load : Routine::blocking_copy));
      if (pages) before(copy.position, describe_copy(copy, Routine::paged_copy));
      if (pages) after(copy.position, describe_copy(copy, Routine::paged_copy, CopyForm::is_issued));
    }
    for (const std::uint32_t position : sites_.barrier_checks) after(position, check_barrier(position));
    for (const Sites::Batch& batch : sites_.batches) {
      for (const Sites::Access& access : batch.accesses) {
        before(access.position, record_address(access));
        if (pages) run_page_by_page(access);
      }
      after(batch.after, check_batch(batch));
    }
    std::size_t added_words = requirements_.functions.size();
    for (const auto& [position, insertion] : insertions_)
      added_words += insertion.before.size() + insertion.after.size();
    const Words start = start_thread(kernel_, sites_, target_, allocator_, cleared_, added_words);
    insertions_[0].before.insert(insertions_[0].before.begin(), start.begin(), start.end());
    requirements_.optimises_layout = true;
    requirements_.registers = allocator_.registers_needed();
    requirements_.stack_bytes += ProbeBuilder::state_bytes + ProbeBuilder::bytes_below;
  }

  [[nodiscard]] std::uint32_t registers_needed() const { return requirements_.registers; }
  void patch(isa::Cubin& cubin) {
    isa::KernelCode changed = sites_.holds_barriers ? without_long_sleeps(kernel_) : kernel_;
    for (const auto& [position, guard] : new_guards_)
      changed.code[position].word = changed.code[position].word.with(kernel_.generation->operand.guard, guard.index);
    instrument::patch(cubin, changed, requirements_, std::move(insertions_));
    if (sites_.holds_barriers && !kernel_.uses(isa::OpClass::barrier)) cubin.reserve_barrier(kernel_.symbol);
  }

 private:
  static void extend(Words& code, const Words& more) { code.insert(code.end(), more.begin(), more.end()); }
  void before(std::uint32_t position, const Words& code) { extend(insertions_[position].before, code); }
  void after(std::uint32_t position, const Words& code) { extend(insertions_[position].after, code); }

  /// Waiting for groups of copies would undo the kernel's pipelining.
  ProbeBuilder probe_at(std::uint32_t position, int words_of_state) {
    return {*kernel_.generation, allocator_, kernel_.code[position].instruction,
            static_cast<std::uint8_t>(Assembler::all_counters & ~sites_.group_counters), words_of_state};
  }

  void call(ProbeBuilder& probe, Routine routine, std::int32_t operands, Nanoseconds lead = 0) {
    const RuntimeCode::Window window = allocator_.window();
    const auto [place, is_new] = functions_.try_emplace(routine, requirements_.functions.size());
    if (is_new) extend(requirements_.functions, runtime_.of(routine, window, target_.constants));
    requirements_.stack_bytes = std::max(requirements_.stack_bytes, runtime_.stack_bytes(routine, window));
    probe.call(place->second, target_.world, operands, lead);
  }

  Words call_and_finish(ProbeBuilder& probe, Routine routine, std::int32_t operands = 0, Nanoseconds lead = 0) {
    call(probe, routine, operands, lead);
    return probe.finish();
  }

  [[nodiscard]] Words lower_stack() const {
    Assembler code(*kernel_.generation);
    code.drain();
    code.add(stack_pointer, stack_pointer, -ProbeBuilder::state_bytes);
    return code.words();
  }

  /// Leaves the address without its offset in `sum`, for one that is more than a pair of registers.
  static void add_up(ProbeBuilder& probe, Register sum, const isa::MemoryOperand& address) {
    Assembler& code = probe.code;
    for (const int half : {0, 1}) {
      const bool has_uniform = address.uniform != code.generation().zero_uniform;
      has_uniform ? code.move_uniform(sum + half, address.uniform + half) : code.move(sum + half, 0U);
    }
    code.multiply_add_wide(sum, probe.original_value({address.reg}, probe.word), address.scale, sum);
    if (!address.wide_reg || address.reg == isa::zero_register) return;
    code.multiply_add(sum + 1, probe.original_value(Register{address.reg} + 1, probe.word), 1, sum + 1);
  }

  /// Makes an `Access` of an address without its offset. It needs a register for the moment.
  void complete(Assembler& code, const Sites::Access& access, Register to, Register from, Register one,
                Predicate when) const {
    const auto offset = static_cast<std::int32_t>(kernel_.code[access.position].addresses.back().offset);
    if (offset != 0) {
      code.stalling(ProbeBuilder::for_arithmetic).move(one, 1U);
      code.when(when).stalling(ProbeBuilder::for_wide).multiply_add_signed_wide(to, one, offset, from);
    } else if (to != from) {
      code.when(when).stalling(ProbeBuilder::unrelated).move(to, from);
    }
    const auto kind = static_cast<std::int32_t>(access.kind << (Access::kind_shift - 32));
    code.when(when)
        .stalling(to == from ? ProbeBuilder::for_arithmetic : ProbeBuilder::unrelated)
        .add(to + 1, (offset != 0 ? to : from) + 1, kind);
  }

  /// Leaves the access in its slot. It waits for no more than the access does, so that loads still overlap.
  ///
  /// In registers, lanes that make no access keep their last one, which their memo knows. On the stack they get an
  /// address of 0, and the others only their address, which `check_batch` completes.
  Words record_address(const Sites::Access& access) {
    const isa::Decoded& decoded = kernel_.code[access.position];
    const isa::MemoryOperand& address = decoded.addresses.back();
    const std::uint8_t awaited = decoded.instruction.control->wait_mask;
    const Predicate guard = predicate_of(decoded.instruction.guard);
    const Predicate reads = reads_of(decoded.instruction, access);
    const auto leave = [&](Assembler& code, Register pair, Predicate when) {
      if (!allocator_.borrows())
        return complete(code, access, allocator_.slot(access.slot), pair, allocator_.scratch() + 1, when);
      code.store_local(Size::bits64, stack_pointer, place_of_slot(access.slot), pair);
      for (const Predicate condition : {guard, reads}) {
        if (condition == isa::always) continue;
        code.when(!condition).store_local(Size::bits64, stack_pointer, place_of_slot(access.slot), no_register);
      }
    };

    const bool has_two_conditions = guard != isa::always && reads != isa::always && !allocator_.borrows();
    if (!address.wide_reg || address.uniform != kernel_.generation->zero_uniform || has_two_conditions) {
      ProbeBuilder probe = probe_at(access.position, 0);
      probe.code.after(awaited);
      add_up(probe, probe.spare, address);
      probe.code.compare(probe.test, no_register, Comparison::equal, no_register, guard);
      probe.code.when(probe.test).compare(probe.test, no_register, Comparison::equal, no_register, reads);
      leave(probe.code, probe.spare, probe.test);
      return probe.finish();
    }
    Assembler code(*kernel_.generation);
    code.ignore_program();
    leave(code.after(awaited), {address.reg}, guard == isa::always ? reads : guard);
    Words words = code.words();
    if (!allocator_.borrows()) return words;
    // The stores are ahead of the access in the same queue, and so have read its address by the time that it has.
    const isa::ControlBits control{.stall = ProbeBuilder::unrelated, .yield = true, .wait_mask = awaited};
    for (isa::Word& word : words) word = kernel_.generation->with_control(word, control);
    return words;
  }

  /// Fills in the `PagedAccess`, and sets `ProbeBuilder::test` if any lane may reach a file.
  void describe_paged_access(ProbeBuilder& probe, const Sites::Access& access) const {
    const isa::Decoded& decoded = kernel_.code[access.position];
    const Predicate guard = predicate_of(decoded.instruction.guard);
    const Predicate reads = reads_of(decoded.instruction, access);
    const Register address = probe.spare;
    Assembler& code = probe.code;
    add_up(probe, address, decoded.addresses.back());
    code.move(probe.word, 1U);
    code.multiply_add_signed_wide(address, probe.word, static_cast<std::int32_t>(decoded.addresses.back().offset),
                                  address);
    if (reads != isa::always) code.when(!reads).move(address + 1, 0U);
    if (guard != isa::always) code.when(!guard).move(probe.word, 0U);
    code.store_local(Size::bits64, stack_pointer, in_paged_access(offsetof(PagedAccess, address)), address);
    code.store_local(Size::bits32, stack_pointer, in_paged_access(offsetof(PagedAccess, is_left)), probe.word);
    code.store_local(Size::bits32, stack_pointer, in_paged_access(offsetof(PagedAccess, held)), no_register);
    // The upper half of the address says enough.
    const Span paged = target_.paged;
    code.add(address + 1, address + 1, -static_cast<std::int32_t>(paged.first >> 32));
    code.move(address, static_cast<std::uint32_t>((paged.end >> 32) - (paged.first >> 32) + 1));
    code.is_below(probe.test, address + 1, address, guard);
    code.any(probe.test, probe.test);
  }

  /// If any lane may reach a file, a copy of the instruction runs in its place, for the lanes that `on_paged_access`
  /// chooses and until it chooses none.
  void run_page_by_page(const Sites::Access& access) {
    constexpr std::int32_t place_of_test = in_paged_access(sizeof(PagedAccess));
    const isa::Decoded& decoded = kernel_.code[access.position];
    const isa::Generation& generation = *kernel_.generation;
    Assembler code(generation);
    const auto include = [&](ProbeBuilder& probe) {
      for (const isa::Word word : probe.finish()) code.copy(word);
    };
    code.after(decoded.instruction.control->wait_mask).nop();
    ProbeBuilder first = probe_at(access.position, 0);
    const Predicate test = first.test;
    const bool borrows_test = first.borrows_test();
    first.take_test(place_of_test);
    describe_paged_access(first, access);
    include(first);
    const std::size_t skip = code.here();
    code.when(!test).branch(0);

    ProbeBuilder turn = probe_at(access.position, 0);
    turn.leave_test();
    turn.code.move(turn.word, access.kind);
    call(turn, Routine::paged_access, ProbeBuilder::copy);
    turn.code.load_local(Size::bits32, turn.word, stack_pointer, in_paged_access(offsetof(PagedAccess, goes)));
    turn.code.compare(test, turn.word, Comparison::not_equal, no_register);
    include(turn);
    const bool has_result = decoded.instruction.registers_written().any();
    isa::ControlBits control{.stall = ProbeBuilder::for_guard, .yield = true};
    (has_result ? control.write_counter : control.read_counter) = Assembler::counter;
    code.copy(generation.with_control(decoded.word.with(generation.operand.guard, test.index), control));
    code.any(test, test);
    code.when(test).branch(static_cast<std::ptrdiff_t>(skip) + 1);
    code.compare(test, no_register, Comparison::equal, no_register);

    code.land(skip);
    code.compare(test, no_register, Comparison::equal, no_register, !test);
    code.when(test).compare(test, no_register, Comparison::equal, no_register, predicate_of(decoded.instruction.guard));
    before(access.position, code.words());
    new_guards_[access.position] = test;
    if (!borrows_test) return;
    ProbeBuilder last = probe_at(access.position, 0);
    last.give_back_test(place_of_test);
    after(access.position, last.finish());
  }

  /// Sets `ProbeBuilder::test` if `also` holds and the slot's memo knows the access at `address`.
  static void consult_memo(ProbeBuilder& probe, const std::vector<Register>& memo, Register address, Register temporary,
                           Predicate also, std::uint8_t last_stall) {
    const auto member = [&](std::size_t offset) { return memo[offset / 4]; };
    const auto next = [&](std::uint8_t stall) -> Assembler& { return probe.code.overlapped().stalling(stall); };
    next(ProbeBuilder::unrelated).multiply_add(temporary, address, 1, member(offsetof(AccessMemo, minus_first)));
    next(ProbeBuilder::for_arithmetic)
        .compare(probe.test, address + 1, Comparison::equal, member(offsetof(AccessMemo, high)), also);
    next(last_stall).is_below(probe.test, temporary, member(offsetof(AccessMemo, span)), probe.test);
  }

  /// Calls `on_accesses` for the accesses that their slots' memos do not know.
  Words check_batch(const Sites::Batch& batch) {
    constexpr int words = sizeof(AccessMemo) / 4;
    // Where registers are borrowed, one more than the memo's is for the moment.
    ProbeBuilder probe = probe_at(batch.after, words + 1);
    Assembler& code = probe.code;
    const auto memo_of = [&](const Sites::Access& access) {
      return probe.load_state(offset_of_memo(access.slot), words);
    };
    const auto place_of = [](const Sites::Access& access) { return place_of_slot(access.slot); };
    code.stalling(ProbeBuilder::for_arithmetic).move(probe.word, 0U);
    if (allocator_.borrows()) {
      const Register address = probe.spare;
      const Register temporary = probe.spare + 3 + words;
      for (const Sites::Access& access : batch.accesses) {
        cleared_.insert(offset_of_memo(access.slot) + offsetof(AccessMemo, span));
        code.load_local(Size::bits64, address, stack_pointer, place_of(access));
        const std::vector<Register> memo = memo_of(access);
        code.compare(probe.test, address + 1, Comparison::not_equal, no_register);
        complete(code, access, address, address, temporary, probe.test);
        code.store_local(Size::bits64, stack_pointer, place_of(access), address);
        consult_memo(probe, memo, address, temporary, isa::always, ProbeBuilder::for_arithmetic);
        code.overlapped().compare(probe.test, address + 1, Comparison::not_equal, no_register, !probe.test);
        code.when(probe.test).stalling(ProbeBuilder::for_arithmetic).bit_or(probe.word, probe.word, 1U << access.slot);
      }
      probe.continue_if_any(probe.word);
    } else {
      for (const Sites::Access& access : batch.accesses) {
        consult_memo(probe, memo_of(access), allocator_.slot(access.slot), probe.spare,
                     &access == &batch.accesses.front() ? isa::always : probe.test,
                     &access == &batch.accesses.back() ? ProbeBuilder::for_guard
                                                       : ProbeBuilder::for_arithmetic - ProbeBuilder::unrelated);
      }
      probe.continue_if_any(!probe.test);
      for (const Sites::Access& access : batch.accesses) {
        code.overlapped().store_local(Size::bits64, stack_pointer, place_of(access), allocator_.slot(access.slot));
        consult_memo(probe, memo_of(access), allocator_.slot(access.slot), probe.spare, isa::always,
                     ProbeBuilder::for_guard);
        code.overlapped()
            .when(!probe.test)
            .stalling(ProbeBuilder::unrelated)
            .bit_or(probe.word, probe.word, 1U << access.slot);
      }
    }
    if (has_async_copies(batch)) {
      cleared_.insert({offsetof(ThreadState, pending), offsetof(ThreadState, groups_closed)});
      probe.expect_change(offsetof(ThreadState, pending));
    }
    return call_and_finish(probe, Routine::accesses, ProbeBuilder::accesses,
                           allocator_.borrows() ? lead_in_borrowed_registers : lead_in_own_registers);
  }

  /// The rest of the probe runs only if `flag` is not 0 in some lane in which a guarded instruction runs.
  static void continue_if_executed(ProbeBuilder& probe, const isa::Instruction& instruction, Register flag) {
    Predicate guard = predicate_of(instruction.guard);
    if (instruction.guard && instruction.guard->kind == OperandKind::uniform_predicate) {
      probe.code.move_uniform(probe.test, guard.index);
      guard.index = probe.test.index;
    }
    probe.code.compare(probe.test, flag, Comparison::not_equal, no_register, guard);
    probe.continue_if_any(probe.test);
  }

  Words follow_group(const Sites::Group& group) {
    const isa::Instruction& instruction = kernel_.code[group.position].instruction;
    ProbeBuilder probe = probe_at(group.position, 1);
    const Register pending = probe.load_state(offsetof(ThreadState, pending), 1)[0];
    if (instruction.guard) probe.code.after(instruction.control->wait_mask & ~sites_.group_counters);
    continue_if_executed(probe, instruction, pending);
    probe.code.move(probe.word, group.step);
    return call_and_finish(probe, Routine::group);
  }

  /// Sets `ProbeBuilder::test` if the instruction's `TileMemo` knows the tile.
  void consult_memo(ProbeBuilder& probe, const Sites::Copy& copy, isa::Uniform map, int first_coordinate, int rank) {
    Assembler& code = probe.code;
    const Register sum = probe.spare;
    cleared_.insert(offset_of_tile(copy.memo) + offsetof(TileMemo, span));
    const std::vector<Register> memo = probe.load_state(offset_of_tile(copy.memo), words_of_tile(rank));
    const auto member = [&](std::size_t offset) { return memo[offset / 4]; };
    code.after(kernel_.code[copy.position].instruction.control->wait_mask).stalling(ProbeBuilder::unrelated);
    code.compare(probe.test, member(offsetof(TileMemo, map)), Comparison::equal, map);
    for (int dimension = 0; dimension < rank; ++dimension) {
      code.stalling(ProbeBuilder::for_arithmetic)
          .multiply_add(sum, member(offsetof(TileMemo, strides) + 4 * dimension),
                        isa::Uniform{static_cast<std::uint16_t>(first_coordinate + dimension)},
                        dimension == 0 ? member(offsetof(TileMemo, minus_first)) : sum);
    }
    code.is_below(probe.test, sum, member(offsetof(TileMemo, span)), probe.test);
  }
  static int words_of_tile(int rank) {
    return rank == 0 ? 0 : static_cast<int>(offsetof(TileMemo, strides) / 4) + rank;
  }

  /// Fills in a `Copy` from the instruction's uniform registers, and calls a function with it.
  Words describe_copy(const Sites::Copy& copy, Routine routine, std::uint32_t more_form = 0) {
    const isa::Decoded& decoded = kernel_.code[copy.position];
    const isa::Instruction& instruction = decoded.instruction;
    const isa::Opcode& opcode = instruction.opcode;
    const bool is_load = is_copy_in(instruction);
    const int rank = opcode.is(isa::Trait::bulk_copy) ? 0 : opcode.tensor_rank();
    const std::uint16_t block = decoded.addresses.at(0).uniform;
    const std::uint16_t address = decoded.addresses.at(opcode.is(isa::Trait::bulk_copy) && !is_load ? 0 : 1).uniform;
    const int first_coordinate = block + isa::registers_before_coordinates(opcode);

    const bool has_memo = rank > 0 && routine != Routine::paged_copy;
    ProbeBuilder probe = probe_at(copy.position, has_memo ? words_of_tile(rank) : 0);
    Assembler& code = probe.code;
    if (has_memo) consult_memo(probe, copy, {address}, first_coordinate, rank);
    if (has_memo && !instruction.guard) {
      probe.continue_if_any(!probe.test);
    } else {
      code.after(instruction.control->wait_mask).move(probe.word, 1U);
      if (has_memo) code.when(probe.test).move(probe.word, 0U);
      continue_if_executed(probe, instruction, probe.word);
    }

    const auto store = [&](std::size_t offset) {
      code.store_local(Size::bits32, stack_pointer, ProbeBuilder::copy + static_cast<std::int32_t>(offset),
                       probe.spare);
    };
    const auto store_uniform = [&](std::size_t offset, int uniform) {
      code.move_uniform(probe.spare, static_cast<std::uint16_t>(uniform));
      store(offset);
    };
    for (const int half : {0, 1}) store_uniform(offsetof(Copy, address) + 4 * half, address + half);
    if (is_load) store_uniform(offsetof(Copy, mbarrier), block + 1);
    for (const Operand& operand : instruction.operands) {
      if (operand.kind == OperandKind::uniform_reg && !operand.in_address)
        store_uniform(offsetof(Copy, extra), operand.index);
    }
    for (int n = 0; n < rank; ++n) store_uniform(offsetof(Copy, coordinates) + 4 * n, first_coordinate + n);
    code.read_special(probe.spare, kernel_.generation->special.shared_window_high);
    store(offsetof(Copy, shared_window));
    code.move(probe.word, static_cast<std::uint32_t>(copy.memo | rank << CopyForm::rank_shift) |
                              (opcode.is(isa::Trait::bulk_copy) ? CopyForm::is_bulk : 0) |
                              (opcode.has(isa::Mod::MULTICAST) ? CopyForm::is_multicast : 0) |
                              (copy.map_in_flash ? CopyForm::is_in_flash : 0) |
                              (sites_.changes_tensor_maps ? CopyForm::maps_change : 0) |
                              (is_load ? 0 : CopyForm::is_store) | more_form);
    return call_and_finish(probe, routine, ProbeBuilder::copy);
  }

  /// Calls `on_barrier` if the mbarrier has stopped a lane, and is held or the CTA has new jobs.
  Words check_barrier(std::uint32_t position) {
    constexpr std::int32_t all_slots = 8 * BarrierSlots::count;
    const isa::Instruction& instruction = kernel_.code[position].instruction;
    const isa::MemoryOperand& address = kernel_.code[position].addresses.at(0);
    ProbeBuilder probe = probe_at(position, 1);
    Assembler& code = probe.code;
    const Register mbarrier = probe.word;
    const Register token = probe.spare;
    const Register fresh = probe.spare + 1;
    const Register cta = probe.load_state(offsetof(ThreadState, cta), 1)[0];
    const auto next = [&]() -> Assembler& { return code.stalling(ProbeBuilder::for_arithmetic); };

    // Only the address's low bits count, since it may be anything where the check did not run.
    const Register own = probe.original_value({address.reg}, token);
    next().move_uniform(mbarrier, address.uniform);
    if (own != no_register) next().multiply_add(mbarrier, own, 1, mbarrier);
    if (address.offset != 0) next().add(mbarrier, mbarrier, static_cast<std::int32_t>(address.offset));
    next().bit_and(mbarrier, mbarrier, BarrierSlots::offset_bits);
    // The quotient for `BarrierSlots::home_of` comes out in the upper half.
    code.stalling(ProbeBuilder::for_wide).multiply_add_wide(probe.spare, mbarrier, ~0U / all_slots + 1, no_register);
    next().multiply_add(mbarrier, cta, 1, mbarrier);
    code.multiply_add(token, probe.spare + 1, -all_slots, mbarrier);
    const std::uint8_t counter = instruction.control->write_counter;
    code.after(1U << (counter == isa::ControlBits::no_counter ? Assembler::counter : counter));
    code.load_shared(Size::bits32, token, token, BarrierSlots::start);
    code.overlapped().load_shared(Size::bits32, fresh, cta, BarrierSlots::fresh);
    const Predicate is_incomplete{instruction.operands[0].index, true};
    next().compare(probe.test, token, Comparison::equal, no_register);
    code.stalling(ProbeBuilder::unrelated).compare(probe.test, fresh, Comparison::equal, no_register, probe.test);
    code.when(!is_incomplete).compare(probe.test, no_register, Comparison::equal, no_register);
    probe.continue_if_any(!probe.test);
    code.when(is_incomplete).bit_or(mbarrier, mbarrier, 1);
    return call_and_finish(probe, Routine::barrier);
  }

  const isa::KernelCode& kernel_;
  const Sites& sites_;
  const RuntimeCode& runtime_;
  const DelayTarget& target_;
  RegisterAllocator allocator_;
  instrument::Insertions insertions_;
  instrument::Requirements requirements_;
  std::map<Routine, std::size_t> functions_;
  /// By position.
  std::map<std::uint32_t, Predicate> new_guards_;
  /// The offsets of the words of `ThreadState` that must start as 0.
  std::set<std::size_t> cleared_;
};

}  // namespace

void add_delays(isa::Cubin& cubin, const isa::KernelCode& kernel, const Sites& sites, const RuntimeCode& runtime,
                const DelayTarget& target) {
  using enum RegisterAllocator::Strategy;
  const auto fits = [&](RegisterAllocator::Strategy strategy, const Sites& chosen, std::uint32_t most) {
    DelayWriter writer(kernel, chosen, runtime, target,
                       RegisterAllocator(kernel, cubin.registers(kernel.symbol), strategy));
    if (strategy != none && writer.registers_needed() > most) return false;
    writer.patch(cubin);
    return true;
  };
  const Sites compact = sites.with_fewest_slots();
  for (const std::uint32_t most : RegisterAllocator::can_grow(kernel) ? target.register_limits : RegisterLimits{}) {
    for (const RegisterAllocator::Strategy strategy : {for_quickest_functions, for_quick_functions, for_functions}) {
      if (most > 0 && (fits(strategy, sites, most) || fits(strategy, compact, most))) return;
    }
  }
  if (!RegisterAllocator::can_grow(kernel) || !fits(for_probes, sites, target.register_limits.back()))
    fits(none, sites, 0);
}

}  // namespace warpstack::live
