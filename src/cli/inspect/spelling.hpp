#pragma once

#include <string>
#include <string_view>

#include "output/assembly.hpp"
#include "trace/kernel.hpp"

namespace warpstack::cli {

using output::assembly;

/// `FILE:LINE`, or empty where the trace does not say.
std::string source_place(const trace::Code& code, const isa::Instruction& instruction);
std::string hexadecimal(std::uint64_t value);

std::string_view kind_name(trace::Copy::Kind kind);
std::string_view kind_name(trace::Allocation::Kind kind);

}  // namespace warpstack::cli
