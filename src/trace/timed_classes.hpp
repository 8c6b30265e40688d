#pragma once

#include <vector>

#include "sass/opcode.hpp"
#include "trace/kernel.hpp"

namespace warpstack::trace {

/// The class by which each of a kernel's instructions can be timed. It is `unknown` for an asynchronous instruction
/// whose operands the trace lacks.
std::vector<sass::OpClass> timed_classes(const Code& code);

}  // namespace warpstack::trace
