#pragma once

#include "isa/opcode.hpp"

namespace warpstack::isa {

/// Compilers unroll no wait, so a loop of more instructions does other work too.
inline constexpr std::uint32_t longest_polling_loop = 256;

/// Whether it can see what another warp has just written.
inline bool is_poll(const Opcode& opcode) {
  if (opcode.has(Mod::PHASECHK, Mod::TRY_ALLOC, Mod::FIND_AND_SET)) return true;
  // A lane of `ATOMS.CAST` fails because another succeeded, so its iterations are work.
  if (opcode.is(OpClass::atomic)) return !opcode.is(Trait::reduction) && !opcode.has(Mod::CAST);
  // Machine code does not mark shared loads as volatile.
  return opcode.is(OpClass::load) && (opcode.has(Mod::STRONG) || opcode.is(Op::LDS));
}

/// Whether other warps could tell that the instruction ran.
inline bool has_effect(const Opcode& opcode) {
  using enum OpClass;
  // All warps of a CTA go round a `BAR.RED` loop equally often.
  if (opcode.is(barrier)) return !opcode.has(Mod::RED);
  if (opcode.is(branch)) return !opcode.is(Op::BRA);
  return !is_poll(opcode) && opcode.is(store, atomic, async_copy, async_commit, mma, warpgroup_mma, texture, unknown,
                                       tcgen_store, Trait::asynchronous);
}

}  // namespace warpstack::isa
