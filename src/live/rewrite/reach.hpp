#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "isa/kernel_code.hpp"
#include "live/rewrite/indices.hpp"

namespace warpstack::live {

/// Whether an instruction reads or writes global memory, or may.
bool reaches_global_memory(const isa::Instruction& instruction);

/// How far a kernel's accesses to global memory can go.
enum class Reach : std::uint8_t {
  nowhere,
  /// It loads no pointers, so it stays within what its parameters point into.
  parameters,
  anywhere,
};

Reach reach_of(const isa::KernelCode& kernel, Indices indices = Indices::may_leave_array);

/// `reaches_global_memory` for each instruction.
std::vector<bool> all_global_accesses(const isa::KernelCode& kernel);
/// For each instruction, whether it may reach a range if only the parameters at those offsets point to one.
std::vector<bool> exposed_instructions(const isa::KernelCode& kernel, std::span<const std::uint32_t> pointers,
                                       Indices indices = Indices::may_leave_array);

/// Whether a CTA may wait for another through memory, so that the kernel may count on how many run at once.
bool may_wait_for_other_ctas(const isa::KernelCode& kernel);

}  // namespace warpstack::live
