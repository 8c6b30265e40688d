#include "tracer/record/polling.hpp"

#include <bitset>
#include <optional>
#include <span>

#include "isa/control_flow.hpp"
#include "isa/polls.hpp"

namespace warpstack::tracer {
namespace {

using isa::Mod;
using isa::Op;
using isa::OpClass;
using isa::Opcode;

/// A set of registers and predicates of all kinds.
using RegisterBits = std::bitset<1024>;

RegisterBits bits_of(const isa::Operand& operand, const isa::Generation& generation) {
  using enum isa::OperandKind;
  RegisterBits bits;
  const auto add = [&](std::size_t first, std::uint16_t fixed) {
    for (int n = 0; operand.index != fixed && n < operand.width; ++n) bits.set(first + operand.index + n);
  };
  if (operand.kind == reg) add(0, isa::zero_register);
  if (operand.kind == uniform_reg) add(512, generation.zero_uniform);
  if (operand.kind == predicate) add(768, isa::true_predicate);
  if (operand.kind == uniform_predicate) add(800, isa::true_predicate);
  return bits;
}

/// How values move through one instruction.
struct DefUse {
  RegisterBits sources;
  RegisterBits guard;
  RegisterBits results;
  bool polls = false;
  bool branches = false;
};

DefUse def_use_of(const isa::Instruction& instruction, const isa::Generation& generation) {
  const Opcode& opcode = instruction.opcode;
  DefUse step{.polls = is_poll(opcode), .branches = opcode.is(OpClass::branch, OpClass::exit)};
  if (instruction.guard) step.guard = bits_of(*instruction.guard, generation);
  for (const isa::Operand& operand : instruction.operands) {
    (operand.written ? step.results : step.sources) |= bits_of(operand, generation);
  }
  // `B2R` fetches what `BAR.RED` worked out.
  constexpr std::size_t reduction = 900;
  if (opcode.is(OpClass::barrier)) step.results.set(reduction);
  if (opcode.is(Op::B2R)) step.sources.set(reduction);
  return step;
}

/// Follows marked values round the loop until only those are left that each iteration passes on to the next.
/// `from_polls` marks what polls return. `visit` sees each instruction of the last iteration, and whether it reads a
/// marked value.
RegisterBits propagate(std::span<const DefUse> body, RegisterBits marked, bool from_polls, auto visit) {
  constexpr int iterations = 4;
  for (int iteration = 1; iteration <= iterations; ++iteration) {
    for (const DefUse& step : body) {
      const bool reads_marked = ((step.branches ? step.sources | step.guard : step.sources) & marked).any();
      if (iteration == iterations) visit(step, reads_marked);
      marked = reads_marked || (from_polls && step.polls) ? marked | step.results : marked & ~step.results;
    }
  }
  return marked;
}

/// A loop that carries nothing from iteration to iteration can end only because memory changes. One that does carry
/// something is a wait if it also sleeps, polls the same place each time, and branches on the result: it counts only to
/// back off or to give up.
bool only_waits(std::span<const DefUse> body, bool sleeps) {
  RegisterBits written;
  for (const DefUse& step : body) written |= step.results;
  bool poll_varies = false;
  const RegisterBits carried =
      propagate(body, written, false, [&](const DefUse& step, bool marked) { poll_varies |= step.polls && marked; });
  if (carried.none()) return true;

  bool branches_on_poll = false;
  propagate(body, {}, true, [&](const DefUse& step, bool marked) { branches_on_poll |= step.branches && marked; });
  return sleeps && !poll_varies && branches_on_poll;
}

/// One thread hands a word to its whole CTA: a store to shared memory, a barrier, and a load from the same place.
struct Broadcast {
  std::uint32_t store = 0;
  std::uint32_t load = 0;
};

std::optional<Broadcast> broadcast_in(const isa::KernelCode& kernel, std::uint32_t first, std::uint32_t last) {
  const auto next = [&](std::uint32_t from, Op op) {
    while (from <= last && !kernel.code[from].instruction.opcode.is(op)) ++from;
    return from;
  };
  const std::uint32_t store = next(first, Op::STS);
  const std::uint32_t load = next(next(store, Op::BAR), Op::LDS);
  if (load > last) return std::nullopt;
  const bool is_one_place = kernel.code[store].addresses == kernel.code[load].addresses;
  return is_one_place ? std::optional(Broadcast{store, load}) : std::nullopt;
}

std::optional<PollingLoop> as_polling_loop(const isa::KernelCode& kernel, std::uint32_t first, std::uint32_t last) {
  PollingLoop loop{first, last, {}};
  std::vector<DefUse> body;
  bool sleeps = false;
  // With it, one thread can poll for all, as in Triton's locks.
  const std::optional<Broadcast> broadcast = broadcast_in(kernel, first, last);
  constexpr std::size_t broadcast_word = 901;
  for (std::uint32_t n = first; n <= last; ++n) {
    const isa::Instruction& instruction = kernel.code[n].instruction;
    const Opcode& opcode = instruction.opcode;
    const bool hands_on = broadcast && (n == broadcast->store || opcode.is(Op::BAR));
    if (has_effect(opcode) && !hands_on) return std::nullopt;
    body.push_back(def_use_of(instruction, *kernel.generation));
    if (broadcast && n == broadcast->store) body.back().results.set(broadcast_word);
    if (broadcast && n == broadcast->load) {
      body.back().sources.set(broadcast_word);
      body.back().polls = false;
    }
    if (body.back().polls) loop.polls.push_back(n);
    sleeps |= opcode.is(OpClass::sleep) || opcode.has(Mod::TRYWAIT);
  }
  return !loop.polls.empty() && only_waits(body, sleeps) ? std::optional(loop) : std::nullopt;
}

}  // namespace

std::vector<PollingLoop> find_polling_loops(const isa::KernelCode& kernel) {
  std::vector<PollingLoop> loops;
  for (const auto [first, last] : isa::loops(kernel)) {
    if (last - first > isa::longest_polling_loop) continue;
    // A second way back to the same start lengthens a loop. One around it is no wait.
    const bool extends = !loops.empty() && loops.back().first == first;
    if (!extends && !loops.empty() && loops.back().last >= first) continue;
    if (std::optional<PollingLoop> loop = as_polling_loop(kernel, first, last)) {
      if (extends) loops.pop_back();
      loops.push_back(std::move(*loop));
    }
  }
  return loops;
}

}  // namespace warpstack::tracer
