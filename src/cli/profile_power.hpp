#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/output.hpp"

namespace warpstack::cli {

/// Measures the board's power under a command, and writes it as one row, for the workload that `output` is named after.
/// Without `gpu`, it is the board that the command uses.
void profile_power(const std::vector<std::string>& command, std::optional<unsigned> gpu, const std::string& output,
                   Destination& csv);

}  // namespace warpstack::cli
