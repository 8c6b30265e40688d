#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "isa/kernel_code.hpp"

/// The control flow of machine code. Positions are those of `KernelCode::code`.
namespace warpstack::isa {

/// The positions from `first` to `last`, both included.
struct CodeRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;

  [[nodiscard]] CodeRange operator&(CodeRange other) const {
    return {std::max(first, other.first), std::min(last, other.last)};
  }
  [[nodiscard]] bool empty() const { return first > last; }
};

/// Marks the instructions from each `WARPSYNC.COLLECTIVE` to its `ENDCOLLECTIVE`, where a branch to a probe is illegal.
std::vector<bool> collective_instructions(const KernelCode& kernel);
/// The collective region that starts at `position`, if one does.
std::optional<CodeRange> collective_from(const KernelCode& kernel, std::uint32_t position);
/// In order. The same lanes run all of a block.
std::vector<CodeRange> basic_blocks(const KernelCode& kernel);
/// For each branch that leads back, in order: from its target to the branch.
std::vector<CodeRange> loops(const KernelCode& kernel);

// The rest is for kernels with one section.

bool always_returns(const Instruction& instruction);
/// The positions that may follow an instruction. That of a direct branch's target is last.
std::vector<std::size_t> successors_of(const KernelCode& kernel, std::size_t position);
/// The positions of the instructions that may run between a call and its return.
std::set<std::size_t> called_code_of(const KernelCode& kernel);

/// A forward dataflow analysis: finds what holds before each instruction, on whichever path it is reached.
///
/// `State::step(decoded)` follows one instruction, and `State::assume(guard)` a branch that is taken.
/// `State::merge(other)` allows for another path, and says whether that changed anything. `visit(position, state)`
/// hears of the results, and not of code that nothing leads to.
template <class State, class Visit>
void solve_dataflow(const KernelCode& kernel, const State& at_start, Visit visit) {
  // Only the targets of jumps keep a state, since kernels can have a hundred thousand instructions.
  std::vector<bool> keeps_state(kernel.code.size());
  for (std::size_t n = 0; n < kernel.code.size(); ++n) {
    for (const std::size_t next : successors_of(kernel, n)) keeps_state[next] = keeps_state[next] || next != n + 1;
  }
  std::map<std::size_t, State> before{{0, at_start}};
  std::set<std::size_t> to_walk{0};
  const auto walk = [&](std::size_t n, auto look) {
    State state = before.at(n);
    for (bool goes_on = true; goes_on; ++n) {
      look(n, state);
      state.step(kernel.code[n]);
      goes_on = false;
      for (const std::size_t next : successors_of(kernel, n)) {
        goes_on |= !keeps_state[next];
        if (!keeps_state[next]) continue;
        State there = state;
        if (next != n + 1 && kernel.code[n].instruction.guard) there.assume(*kernel.code[n].instruction.guard);
        const auto [entry, is_new] = before.try_emplace(next, there);
        if (is_new || entry->second.merge(there)) to_walk.insert(next);
      }
    }
  };
  while (!to_walk.empty()) walk(to_walk.extract(to_walk.begin()).value(), [](std::size_t, const State&) {});
  for (const auto& [start, state] : before) walk(start, visit);
}

}  // namespace warpstack::isa
