#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "isa/assembler.hpp"
#include "isa/cubin.hpp"
#include "isa/kernel_code.hpp"

namespace warpstack::instrument {

/// Code to run around one instruction, whatever its guard. It must work at any address.
struct Insertion {
  std::vector<isa::Word> before;
  /// Runs only if the instruction goes on to the next.
  std::vector<isa::Word> after;
};

/// By position in `KernelCode::code`.
using Insertions = std::map<std::uint32_t, Insertion>;

/// What inserted code needs from its kernel.
struct Requirements {
  std::uint32_t registers = 0;
  std::uint32_t stack_bytes = 0;
  /// Functions to copy into each section. The target of an `Assembler::call` is a position in this code.
  std::vector<isa::Word> functions;
  /// Spares taken branches. Trampolines that are close together run into each other, through copies of the instructions
  /// between them, and what a guarded branch of inserted code skips is taken to be rare, and moved out of the way.
  bool optimises_layout = false;
  /// Where it expects the top of the stack, if not in R1.
  std::optional<isa::Uniform> uniform_stack;
};

/// Rewrites a kernel in its cubin. An instruction with an insertion moves to the end of its section, between the
/// inserted code, and a branch takes its place. Nothing else moves, so jump tables and return addresses stay right.
/// Throws InputError if the kernel cannot be rewritten.
void patch(isa::Cubin& cubin, const isa::KernelCode& kernel, const Requirements& requirements, Insertions insertions);

/// Disassembles a patched kernel, and throws Failure unless every instruction of the original is in its place, or in a
/// trampoline that comes back, and still means the same.
void check_patch(const isa::KernelCode& original, const isa::Cubin& patched, const isa::Disassembler& disassembler);

}  // namespace warpstack::instrument
