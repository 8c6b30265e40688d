#pragma once

#include "gpu/config/settings.hpp"
#include "gpu/observer.hpp"
#include "gpu/options.hpp"
#include "trace/trace.hpp"

namespace warpstack::gpu {

/// Runs a trace's commands in the order that their streams allow, on a chip for each of its GPUs. Throws `InputError`
/// if ranks disagree or wait for each other for ever.
void replay(const trace::Trace& trace, const Settings& settings, const Options& options,
            const ReplayObserver& observer);

}  // namespace warpstack::gpu
