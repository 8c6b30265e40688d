#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "trace/kernel.hpp"

namespace warpstack::trace {

/// For a recording that was cut short after so many commands.
std::string unfinished_warning(std::uint64_t commands);
/// What the kernels lack, or have that is not simulated. Each cause gets one line, however many kernels it concerns.
std::vector<std::string> warnings_about(std::span<const Command> commands);

}  // namespace warpstack::trace
