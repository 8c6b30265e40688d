#pragma once

#include <string>

#include "isa/generation.hpp"
#include "isa/instruction.hpp"

namespace warpstack::output {

/// Such as `@!P0 LDG.E R4, [R2]`, with the operands that the trace recorded.
std::string assembly(const isa::Instruction& instruction, const isa::Generation& generation);

}  // namespace warpstack::output
