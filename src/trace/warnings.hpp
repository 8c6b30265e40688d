#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/kernel.hpp"

namespace warpstack::trace {

/// For a recording that was cut short after so many commands.
std::string unfinished_warning(std::uint64_t commands);
[[nodiscard]] bool is_unfinished_warning(std::string_view warning);
/// What the kernels lack, or have that is not simulated. Each cause gets one line, however many kernels it concerns.
std::vector<std::string> warnings_about(std::span<const Command> commands);

}  // namespace warpstack::trace
