#pragma once

#include "instrument/cuda/modules.hpp"
#include "tracer/record/log_reader.hpp"

namespace warpstack::tracer {

/// Runs a small kernel in an idle stream of the current context, as it is and with probes. Throws Failure or
/// InputError unless both runs give the same results and the log says what the kernel did.
void test_probes(const instrument::Driver& driver, instrument::Modules& modules, LogRings& log, CUstream stream);

}  // namespace warpstack::tracer
