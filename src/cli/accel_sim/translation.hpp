#pragma once

#include <string>

#include "base/parameters.hpp"
#include "cli/accel_sim/options.hpp"
#include "gpu/settings.hpp"

namespace warpstack::cli::accel_sim {

/// The built-in machine of the options' generation, which gives what they do not.
std::string nearest_machine(Options& options);

/// The parameters that the options have counterparts for, each with its option as origin. Throws InputError.
GivenValues translate(Options& options, const gpu::Settings& base);

}  // namespace warpstack::cli::accel_sim
