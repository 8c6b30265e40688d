#pragma once

#include <vector>

#include "gpu/sync/racing_loops.hpp"

namespace warpstack::gpu {

/// Loops that do nothing but compute a word's new value from its old one, and try to swap it in.
std::vector<RacingLoops::Loop> swap_loops(const trace::Code& code);

/// Loops without effects that poll global memory and are no mere wait. Only their addresses show that they look back.
std::vector<RacingLoops::Loop> look_back_loops(const trace::Code& code);

}  // namespace warpstack::gpu
