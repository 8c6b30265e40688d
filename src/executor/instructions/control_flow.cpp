// Branches, calls, and the instructions at which lanes come together again.

#include "base/bits.hpp"
#include "executor/instructions/decoders.hpp"

namespace warpstack::executor {
namespace {

using isa::OperandKind;

/// `.DIV` branches if some of the lanes that it names are not here, and `.CONV` if all are. With `.U`, all lanes
/// follow if any would.
Action branch(Form& form) {
  const std::optional<int> tests_lanes = form.take_one_of({"DIV", "CONV"});
  const bool as_one = form.take("U");
  form.allow({"ANY"});
  form.set_flow(DataFlow::decisive);
  const Predicate condition = form.predicate_or(always);
  const Source named =
      tests_lanes && !form.next_is(OperandKind::immediate) ? form.integer() : Source{.flip = all_lanes};
  const std::uint32_t target = form.target();
  return [=, in_polling_loop = form.in_polling_loop()](Warp& warp, LaneMask mask) {
    Divergence& lanes = warp.lanes;
    LaneMask taken = mask & warp.read(condition);
    if (tests_lanes) {
      const bool is_diverged = (warp.read(named)[first_lane(mask)] & lanes.live() & ~mask) != 0;
      taken = is_diverged == (*tests_lanes == 0) ? taken : 0;
    }
    if (as_one && taken != 0) taken = lanes.active;
    const bool loops = taken == lanes.active && target < lanes.position;
    lanes.branch(taken, target);
    if (loops) warp.loop_back(in_polling_loop);
  };
}

/// Visits the groups of lanes that have the same value, from the one that runs last to the one that runs first. Of
/// those that are left, the card takes the lowest lane's group, or the next if that group is the majority.
template <class Value>
void for_each_group(LaneMask lanes, const Lanes<Value>& values, const auto& visit) {
  const auto lowest_group = [&](LaneMask among) { return among & where_equal(values, values[first_lane(among)]); };
  std::array<LaneMask, warp_size> groups;
  std::size_t count = 0;
  for (LaneMask left = lanes; left != 0; left &= ~groups.at(count++)) {
    const LaneMask lowest = lowest_group(left);
    const bool gives_way = lowest != left && 2 * std::popcount(lowest) > std::popcount(left);
    groups.at(count) = gives_way ? lowest_group(left & ~lowest) : lowest;
  }
  while (count > 0) visit(groups.at(--count));
}

/// Sends each lane to its own address.
void jump(Warp& warp, LaneMask mask, const Lanes<Address>& targets) {
  const std::uint32_t next = warp.lanes.position;
  const LaneMask staying = warp.lanes.active & ~mask;
  for_each_group(mask, targets, [&](LaneMask group) {
    const int lane = first_lane(group);
    const std::optional<std::uint32_t> target = warp.launch().program.position_at(targets[lane]);
    if (!target) {
      throw LaneFault(FaultKind::address, lane, "jumps to {:#x}, where its module has no instruction", targets[lane]);
    }
    if (group == warp.lanes.active) {
      warp.lanes.position = *target;
    } else {
      warp.lanes.set_aside(group, *target);
    }
  });
  if (staying == 0 && warp.lanes.active == mask && warp.lanes.position < next) warp.loop_back(false);
}

/// `BRX`, `CALL` and `RET`. The address to return to is in registers, so the three are alike.
Action jump_indirectly(Form& form) {
  form.allow({"NOINC", "NODEC"});
  const bool is_absolute = form.take_one_of({"REL", "ABS"}) == 1;
  form.set_flow(DataFlow::decisive);
  const Predicate condition = form.predicate_or(always);
  const Source offset = form.next_is(OperandKind::immediate) ? Source{} : form.integer(2);
  const Address given = form.absolute_target();
  const Address base =
      is_absolute ? given : form.section().address + static_cast<Address>(form.decoded().target.value_or(0));
  return [=](Warp& warp, LaneMask guarded) {
    const LaneMask mask = guarded & warp.read(condition);
    const Lanes<Address> targets = warp.read<Address>(offset) + base;
    const Address function = mask == 0 ? 0 : targets[first_lane(mask)] - Module::address_of_system_function(0);
    if (mask == 0 || function > Module::system_functions.size()) return jump(warp, mask, targets);
    if (warp.waits_for_turn()) return;
    for (const int lane : SetBits(mask)) warp.launch().system.call(function, warp, lane);
  };
}

Action load_code_address(Form& form) {
  const Result d = form.result(2);
  if (form.has_operand()) form.immediate();
  const Address address =
      form.section().address + static_cast<Address>(form.decoded().target.value_or(form.decoded().instruction.pc));
  return [=](Warp& warp, LaneMask mask) { warp.write(d, mask, Lanes<Address>(address)); };
}

Action exit_lanes(Form& form) {
  form.set_flow(DataFlow::decisive);
  return [condition = form.predicate_or(always)](Warp& warp, LaneMask mask) {
    warp.lanes.exit(mask & warp.read(condition));
    warp.settle();
  };
}

Action trap(Form& form) {
  form.require_one_of({"TRAP"});
  form.immediate();
  form.set_flow(DataFlow::decisive);
  return [](Warp& /*warp*/, LaneMask mask) { throw LaneFault(FaultKind::trap, first_lane(mask), "executes a trap"); };
}

/// Each lane's copy of a convergence barrier holds the lanes that it will wait for.
Action start_convergence(Form& form) {
  form.allow({"RECONVERGENT", "RELIABLE"});
  const Result barrier = form.result();
  form.target();
  return [=](Warp& warp, LaneMask mask) { warp.write(barrier, mask, Row(mask)); };
}

Action await_convergence(Form& form) {
  form.allow({"RECONVERGENT", "RELIABLE"});
  form.set_flow(DataFlow::decisive);
  return [barrier = form.integer()](Warp& warp, LaneMask mask) {
    const LaneMask needed = warp.word(barrier, first_lane(mask));
    if ((needed & warp.lanes.live() & ~mask) == 0) return;
    warp.lanes.meet(mask, barrier.row, needed);
    warp.settle();
  };
}

Action break_convergence(Form& form) {
  form.allow({"RELIABLE"});
  form.set_flow(DataFlow::decisive);
  const Predicate condition = form.predicate_or(always);
  return [=, barrier = form.integer()](Warp& warp, LaneMask mask) {
    warp.leave_convergence(static_cast<std::uint16_t>(barrier.row), mask & warp.read(condition));
    warp.lanes.settle_after_excuse();
  };
}

Action move_convergence(Form& form) {
  form.require_one_of({"32"});
  const bool clears = form.take("CLEAR");
  const Result d = form.result();
  const Source a = form.integer();
  if (clears && a.is_literal) throw UnknownForm("its kinds of operands");
  return [=](Warp& warp, LaneMask mask) {
    warp.write(d, mask, warp.read(a));
    if (clears) warp.write({static_cast<std::uint16_t>(a.row)}, mask, Row(0));
  };
}

/// Lanes wait for those that they name. With `.EXCLUSIVE` or `.COLLECTIVE`, those that name others then run apart.
Action synchronise_lanes(Form& form) {
  const bool is_collective = form.take("COLLECTIVE");
  const bool separates = form.take("EXCLUSIVE") || is_collective;
  const Source named = form.take("ALL") ? Source{.flip = all_lanes} : form.integer();
  if (is_collective) form.target();
  form.set_flow(DataFlow::decisive);
  return [=](Warp& warp, LaneMask mask) {
    const Row partners = warp.read(named) & warp.lanes.live();
    if (is_collective) {
      warp.collective.lanes |= mask;
      warp.collective.partners = select(mask, partners, warp.collective.partners);
    }
    const LaneMask content = separates ? where_equal(partners, mask) : where_equal(partners & ~mask, 0);
    if ((mask & ~content) == 0) return;
    for_each_group(mask, warp.read(named), [&](LaneMask group) {
      const LaneMask wanted = warp.read(named)[first_lane(group)];
      warp.lanes.meet(group, Divergence::meeting_of(wanted), wanted);
    });
    warp.settle();
  };
}

void yield(Warp& warp, LaneMask /*mask*/) { warp.yield(); }

}  // namespace

void add_control_flow(DecoderTable& table) {
  table.add({Op::BRA}, branch);
  table.add({Op::BRX, Op::BRXU, Op::CALL, Op::RET}, jump_indirectly);
  table.add({Op::LEPC}, load_code_address);
  table.add({Op::EXIT}, exit_lanes);
  table.add({Op::BPT}, trap);
  table.add({Op::BSSY}, start_convergence);
  table.add({Op::BSYNC}, await_convergence);
  table.add({Op::BREAK}, break_convergence);
  table.add({Op::BMOV}, move_convergence);
  table.add({Op::WARPSYNC}, synchronise_lanes);
  table.add({Op::ENDCOLLECTIVE},
            [](Form& /*form*/) -> Action { return [](Warp& warp, LaneMask mask) { warp.collective.lanes &= ~mask; }; });
  table.add({Op::YIELD}, [](Form& /*form*/) -> Action { return yield; });
}

}  // namespace warpstack::executor
