#pragma once

#include "gpu/config/settings.hpp"
#include "trace/kernel.hpp"

namespace warpstack::gpu {

/// Throws InputError for an instruction that the model does not know, or that needs a unit which the machine lacks.
void check_supported(const trace::Code& code, const Settings& settings);

}  // namespace warpstack::gpu
