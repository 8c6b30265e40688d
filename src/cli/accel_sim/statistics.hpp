#pragma once

#include "base/text_sink.hpp"
#include "gpu/settings.hpp"
#include "run/result.hpp"
#include "trace/trace.hpp"

namespace warpstack::cli::accel_sim {

/// The lines that Accel-Sim's `get_stats.py` scans for. The run's `wall_seconds` are shared among the kernels by their
/// instructions.
void write_statistics(const trace::Trace& trace, const gpu::Settings& settings, const run::Result& result,
                      double wall_seconds, const TextSink& out);

}  // namespace warpstack::cli::accel_sim
