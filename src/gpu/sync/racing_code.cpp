#include "gpu/sync/racing_code.hpp"

#include <algorithm>
#include <span>

#include "gpu/sync/trace_walk.hpp"

namespace warpstack::gpu {
namespace {

using isa::Instruction;
using isa::Op;
using isa::OpClass;
using Kind = RacingLoops::Kind;
using Piece = RacingLoops::Piece;
using Instructions = std::span<const Instruction>;

/// A scan of wide values needs a few hundred for its shuffles.
constexpr std::uint32_t longest_turn = 512;

/// Where the loop starts that this instruction closes, unless the tracer has folded it as a wait.
std::optional<std::uint32_t> loop_start(Instructions code, std::uint32_t last) {
  const Instruction& branch = code[last];
  if (!branch.opcode.is(Op::BRA) || branch.in_polling_loop || branch.immediate(0) >= branch.pc) return std::nullopt;
  std::uint32_t first = last;
  while (first > 0 && last - first < longest_turn && code[first].pc > branch.immediate(0)) --first;
  return code[first].pc == branch.immediate(0) ? std::optional(first) : std::nullopt;
}

/// It can run without anything from the trace, and no other warp can tell.
bool is_inert(const Instruction& one) {
  if (one.opcode.is(OpClass::sleep)) return true;
  return !one.has_addresses && !one.has_values && !isa::has_effect(one.opcode) &&
         !one.opcode.is(OpClass::exit, OpClass::barrier, OpClass::cluster_barrier, OpClass::dependent_launch,
                        OpClass::register_change);
}

bool polls(const Instruction& one) { return one.has_addresses && reads_latest_data(one.opcode); }
bool only_looks(const Instruction& one) { return polls(one) || is_inert(one); }

/// A turn in which no wait has to go round. A wait that checks once before its loop does not enter the loop at all.
std::vector<Piece> turn_through(Instructions code, std::uint32_t first, std::uint32_t end) {
  const bool checks_first = std::ranges::any_of(code.subspan(first, end - first),
                                                [](const auto& one) { return polls(one) && !one.in_polling_loop; });
  std::vector<Piece> pieces;
  for (std::uint32_t n = first; n < end; ++n) {
    if (code[n].opcode.is(OpClass::sleep) || (checks_first && code[n].in_polling_loop)) continue;
    const bool accesses = code[n].has_addresses;
    if (pieces.empty() || accesses || pieces.back().accesses || pieces.back().first + pieces.back().length != n)
      pieces.push_back({n, 0, accesses});
    ++pieces.back().length;
  }
  return pieces;
}

/// A loop that changes its address is probing a table, and its turns depend on the data.
bool retries_swap(Instructions body) {
  const auto swap = std::ranges::find_if_not(body, is_inert);
  if (swap == body.end() || !swap->has_addresses || !swap->opcode.is(Op::ATOM, Op::ATOMG) ||
      !swap->opcode.has(isa::Mod::CAS) || !std::all_of(swap + 1, body.end(), is_inert))
    return false;
  isa::RegisterSet written;
  for (const Instruction& one : body) written |= one.registers_written();
  const auto moves_address = [&](const isa::Operand& operand) {
    return operand.in_address && operand.kind == isa::OperandKind::reg && written[operand.index];
  };
  const auto branches = [](const Instruction& one) { return one.opcode.is(OpClass::branch); };
  return std::ranges::none_of(swap->operands, moves_address) && std::ranges::count_if(body, branches) == 1;
}

/// A loop that does arithmetic of its own may select too, but then only between the halves of a word.
Kind kind_of_swap(Instructions body) {
  const auto computes = [](const Instruction& one) {
    return one.opcode.is(Op::FADD, Op::FMUL, Op::FFMA, Op::DADD, Op::DMUL, Op::DFMA, Op::HADD2, Op::HMUL2, Op::IADD3);
  };
  const auto selects = [](const Instruction& one) {
    return one.opcode.is(Op::SEL, Op::FSEL, Op::FMNMX, Op::VIMNMX, Op::IMNMX, Op::HMNMX2);
  };
  return std::ranges::any_of(body, selects) && std::ranges::none_of(body, computes) ? Kind::select : Kind::accumulate;
}

/// The first poll of the effect-free code that leads into a loop, or the loop's own start.
std::uint32_t first_look(Instructions code, std::uint32_t start, std::uint32_t least) {
  std::uint32_t first = start;
  for (std::uint32_t n = start; n > least && start - n < longest_turn && only_looks(code[n - 1]); --n) {
    if (polls(code[n - 1])) first = n - 1;
  }
  return first;
}

}  // namespace

std::vector<RacingLoops::Loop> swap_loops(const trace::Code& code) {
  std::vector<RacingLoops::Loop> loops;
  const Instructions all = code.instructions;
  for (std::uint32_t last = 0; code.complete_operands && last < all.size(); ++last) {
    const std::optional<std::uint32_t> first = loop_start(all, last);
    if (!first) continue;
    const Instructions body = all.subspan(*first, last + 1 - *first);
    if (!retries_swap(body)) continue;
    const std::vector<Piece> turn = turn_through(all, *first, last + 1);
    loops.push_back({kind_of_swap(body), *first, last, turn, turn});
  }
  return loops;
}

std::vector<RacingLoops::Loop> look_back_loops(const trace::Code& code) {
  std::vector<RacingLoops::Loop> loops;
  const Instructions all = code.instructions;
  for (std::uint32_t last = 0; code.complete_operands && last < all.size(); ++last) {
    const std::uint32_t least = loops.empty() ? 0 : loops.back().last + 1;
    const std::optional<std::uint32_t> start = loop_start(all, last);
    if (!start || *start < least) continue;
    const Instructions body = all.subspan(*start, last + 1 - *start);
    if (std::ranges::none_of(body, polls) || !std::ranges::all_of(body, only_looks)) continue;
    const std::uint32_t first = first_look(all, *start, least);
    loops.push_back({Kind::look_back, first, last, turn_through(all, first, first < *start ? *start : last + 1),
                     turn_through(all, *start, last + 1)});
  }
  return loops;
}

}  // namespace warpstack::gpu
