#pragma once

#include "gpu/config/settings.hpp"
#include "run/result.hpp"

namespace warpstack::run {

/// Simulates a collective of the first `gpus` ranks as a benchmark times it: on idle GPUs, right after one like it. Its
/// group and buffers are filled in here.
CollectiveResult time_collective(trace::Collective collective, std::uint32_t gpus, const gpu::Settings& machine);

/// What nccl-tests multiplies a collective's bytes per second by, so that the figure compares with a link's rate.
double bus_factor(trace::Collective::Kind kind, std::uint32_t gpus);

}  // namespace warpstack::run
