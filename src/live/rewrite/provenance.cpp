#include "live/rewrite/provenance.hpp"

#include <algorithm>

#include "isa/assembler.hpp"
#include "isa/control_flow.hpp"

namespace warpstack::live {
namespace {

using isa::Op;
using isa::OpClass;
using isa::Operand;
using isa::OperandKind;

bool is_spill(const isa::Decoded& decoded, const isa::Generation& generation) {
  return decoded.addresses.size() == 1 && decoded.addresses[0].reg == isa::stack_pointer.index &&
         decoded.addresses[0].uniform == generation.zero_uniform && decoded.addresses[0].offset >= 0;
}

/// Whether R1 is set and lowered once at the start, and nothing writes to the stack but at fixed offsets from it.
bool has_plain_stack(const isa::KernelCode& kernel) {
  bool has_used_it = false;
  for (const isa::Decoded& decoded : kernel.code) {
    const isa::Opcode& opcode = decoded.instruction.opcode;
    const bool is_local = opcode.is(isa::MemorySpace::local);
    const bool may_write = (is_local || opcode.is(isa::MemorySpace::generic)) && !opcode.is(OpClass::load);
    const bool moves_it = decoded.instruction.registers_written()[isa::stack_pointer.index];
    if ((may_write && !(is_local && is_spill(decoded, *kernel.generation))) || (moves_it && has_used_it)) return false;
    has_used_it |= is_local || opcode.is(OpClass::branch);
  }
  return true;
}

bool multiplies_variables(const isa::Opcode& opcode, std::span<const Operand* const> sources) {
  return opcode.is(Op::IMAD, Op::UIMAD) && sources.size() == 3 && sources[1]->kind != OperandKind::immediate;
}

/// What becomes of a source in an instruction's result.
enum class Role : std::uint8_t { added, chosen, scaled, unknown };

/// `sources` has neither results nor predicates.
Role role_of(const isa::Opcode& opcode, std::span<const Operand* const> sources, std::size_t n) {
  if (opcode.is(Op::MOV, Op::UMOV, Op::R2UR, Op::IADD3, Op::UIADD3, Op::VIADD)) return Role::added;
  if (opcode.is(Op::LDC, Op::ULDC)) return sources.size() == 1 ? Role::added : Role::unknown;
  // Each lane has what another had at the same place in the code.
  if (opcode.is(Op::SHFL)) return n == 0 ? Role::added : Role::scaled;
  if (opcode.is(Op::SEL, Op::USEL)) return Role::chosen;
  if (opcode.is(Op::SHF, Op::USHF)) return Role::scaled;
  if (opcode.is(Op::LEA, Op::ULEA)) return n == 1 ? Role::added : Role::scaled;
  if (!opcode.is(Op::IMAD, Op::UIMAD) || sources.size() != 3 || opcode.has(isa::Mod::HI)) return Role::unknown;
  const bool only_adds =
      sources[1]->kind == OperandKind::immediate && sources[1]->value == 1 && !opcode.has(isa::Mod::WIDE);
  return n == 2 || only_adds ? Role::added : Role::scaled;
}

}  // namespace

Provenance::Provenance(const isa::KernelCode& kernel, std::span<const std::uint32_t> pointers, Indices indices)
    : generation_(kernel.generation), pointers_(pointers), indices_(indices), follows_spills_(has_plain_stack(kernel)) {
  for (const std::size_t position : called_code_of(kernel)) {
    const isa::Decoded& decoded = kernel.code[position];
    for (const Operand& operand : decoded.instruction.operands) {
      for (int n = 0; n < operand.width; ++n) {
        for (const std::size_t place : {operand.written ? place_of(operand, n) : nowhere, spill_of(decoded, n)}) {
          if (place != nowhere) changed_by_calls_.set(place);
        }
      }
    }
  }
}

Provenance::Guard Provenance::guard_of(const Operand& predicate) {
  const int number = 1 + predicate.index + (predicate.kind == OperandKind::uniform_predicate ? 8 : 0);
  return static_cast<Guard>(2 * number + (predicate.negated ? 1 : 0));
}

Provenance::Guard Provenance::guard_of(const isa::Instruction& instruction) {
  return instruction.guard ? guard_of(*instruction.guard) : unguarded;
}

std::size_t Provenance::place_of(const Operand& operand, int word) const {
  const std::size_t index = operand.index + word;
  if (operand.kind == OperandKind::reg && index < isa::zero_register) return index;
  return operand.kind == OperandKind::uniform_reg && index < generation_->zero_uniform ? first_uniform + index
                                                                                       : nowhere;
}

std::size_t Provenance::spill_of(const isa::Decoded& decoded, int word) const {
  const bool is_local = decoded.instruction.opcode.is(isa::MemorySpace::local);
  if (!follows_spills_ || !is_local || !is_spill(decoded, *generation_)) return nowhere;
  return std::min<std::size_t>(first_spill + decoded.addresses[0].offset / 4 + word, nowhere);
}

Provenance::Facts Provenance::read(std::size_t place, Guard guard) const {
  if (place == nowhere) return unanchored;
  return guard != unguarded && places_[place].guard == guard ? places_[place].under_guard : places_[place].facts;
}

Provenance::Facts Provenance::read(const isa::Instruction& instruction, const Operand& source, int word) const {
  const Facts negation = source.negated ? unanchored : 0;
  if (source.kind != OperandKind::constant) return read(place_of(source, word), guard_of(instruction)) | negation;
  // Only bank 0 holds the parameters.
  if (source.index != 0) return from_pointer | unanchored;
  const bool is_indexed = std::ranges::any_of(instruction.operands, &Operand::in_address);
  // An operand that is aligned for 8 bytes may have as many.
  const std::int64_t first = source.value - generation_->constants.parameters;
  const std::int64_t end = first + (first % 8 == 0 ? 8 : 4);
  const bool points = std::ranges::any_of(
      pointers_, [&](std::int64_t pointer) { return is_indexed || (first < pointer + 8 && pointer < end); });
  const bool is_upper_half = first >= 0 && (first / 4 + word) % 2 == 1;
  return (points ? from_range : 0) | (is_upper_half ? negation : unanchored);
}

Provenance::Facts Provenance::result_of(const isa::Decoded& decoded, int word) const {
  const isa::Instruction& instruction = decoded.instruction;
  const isa::Opcode& opcode = instruction.opcode;
  if (const std::size_t spill = spill_of(decoded, word); spill != nowhere) return read(spill, guard_of(instruction));

  std::vector<const Operand*> sources;
  for (const Operand& operand : instruction.operands) {
    if (!operand.written && !is_predicate(operand)) sources.push_back(&operand);
  }
  Facts facts = 0;
  for (std::size_t n = 0; n < sources.size(); ++n) {
    for (int part = 0; part < std::max<int>(sources[n]->width, 1); ++part) {
      const Facts own = read(instruction, *sources[n], part) & (from_range | from_pointer | from_number);
      // Unused parts of a struct often hold stale pointers. Nothing multiplies a real one by a variable.
      const bool is_number = (own & from_range) != 0 && n < 2 && multiplies_variables(opcode, sources);
      facts |= is_number ? (own & ~from_range) | from_number : own;
    }
  }
  if (opcode.is(OpClass::load, OpClass::atomic, OpClass::texture)) {
    // Half a pointer may have been spilled.
    const bool may_be_index = !opcode.is(OpClass::texture, isa::MemorySpace::local) &&
                              (opcode.access_bytes() <= 4 || indices_ == Indices::stay_in_array);
    return facts | (may_be_index ? from_number | unscaled : from_pointer) | unanchored;
  }

  bool has_anchor = false;
  bool may_lose_anchor = false;
  for (std::size_t n = 0; n < sources.size(); ++n) {
    const Role role = role_of(opcode, sources, n);
    if (role == Role::scaled) continue;
    const Facts own = read(instruction, *sources[n], word);
    facts |= own & unscaled;
    for (int other = 0; role == Role::unknown && other < sources[n]->width; ++other)
      facts |= read(instruction, *sources[n], other) & unscaled;
    has_anchor |= role != Role::unknown && (own & unanchored) == 0;
    may_lose_anchor |= role == Role::chosen && (own & unanchored) != 0;
  }
  return facts | (has_anchor && !may_lose_anchor ? 0 : unanchored);
}

void Provenance::write(std::size_t place, Facts facts, Guard guard) {
  if (place == nowhere) return;
  const Facts elsewhere = guard == unguarded ? 0 : read(place, guard ^ 1);
  places_[place] = {static_cast<Facts>(facts | elsewhere), guard, guard == unguarded ? Facts{0} : facts};
}

void Provenance::step(const isa::Decoded& decoded) {
  const isa::Instruction& instruction = decoded.instruction;
  const isa::Opcode& opcode = instruction.opcode;
  const Guard guard = guard_of(instruction);
  std::vector<std::pair<std::size_t, Facts>> results;
  for (const Operand& operand : instruction.operands) {
    for (int n = 0; operand.written && n < operand.width; ++n) {
      if (place_of(operand, n) != nowhere) results.emplace_back(place_of(operand, n), result_of(decoded, n));
    }
  }
  for (int n = 0; opcode.is(OpClass::store) && n < instruction.operands.back().width; ++n) {
    const std::size_t spill = spill_of(decoded, n);
    const Facts rest_of_word = opcode.access_bytes() < 4 ? read(spill, guard) | unanchored : 0;
    results.emplace_back(spill, read(instruction, instruction.operands.back(), n) | rest_of_word);
  }
  for (const auto& [place, facts] : results) write(place, facts, guard);

  // A return leads to all callers. What functions leave alone comes to each from its own call instead.
  const bool returns = always_returns(instruction);
  for (std::size_t n = 0; (returns || opcode.is(Op::CALL)) && n < all_places; ++n)
    places_[n] = {returns && !changed_by_calls_[n] ? Facts{0} : places_[n].facts};

  for (const Operand& operand : instruction.operands) {
    if (!operand.written || !is_predicate(operand)) continue;
    for (Place& place : places_) {
      if (place.guard / 2 == guard_of(operand) / 2) place = {place.facts};
    }
  }
}

void Provenance::assume(const Operand& predicate) {
  for (std::size_t n = 0; n < all_places; ++n) places_[n].facts = read(n, guard_of(predicate));
}

bool Provenance::merge(const Provenance& other) {
  bool has_changed = false;
  for (std::size_t n = 0; n < all_places; ++n) {
    Place both{static_cast<Facts>(places_[n].facts | other.places_[n].facts)};
    if (const Guard guard = places_[n].guard; guard != unguarded)
      both = {both.facts, guard, static_cast<Facts>(read(n, guard) | other.read(n, guard))};
    has_changed |= std::exchange(places_[n], both) != both;
  }
  return has_changed;
}

bool Provenance::may_lead_to_range(const isa::Decoded& decoded) const {
  const Guard guard = guard_of(decoded.instruction);
  return std::ranges::any_of(decoded.addresses, [&](const isa::MemoryOperand& address) {
    if (!address.wide_uniform) return false;
    const Operand own{.index = address.reg};
    const Operand uniform{.kind = OperandKind::uniform_reg, .index = address.uniform};
    const Facts own_upper = read(address.wide_reg ? place_of(own, 1) : nowhere, guard);
    const Facts uniform_upper = read(place_of(uniform, 1), guard);
    const Facts all = read(place_of(own, 0), guard) | read(place_of(uniform, 0), guard) | own_upper | uniform_upper;
    const bool is_offset =
        ((own_upper | uniform_upper) & unscaled) == 0 && (own_upper & uniform_upper & unanchored) == 0;
    return (all & (from_range | from_pointer)) != 0 || ((all & from_number) != 0 && !is_offset);
  });
}

}  // namespace warpstack::live
