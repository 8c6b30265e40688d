#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/text_sink.hpp"
#include "findings/find.hpp"
#include "gpu/config/settings.hpp"
#include "gpu/options.hpp"
#include "run/result.hpp"
#include "trace/trace.hpp"

namespace warpstack::output {

/// All that differs between two runs of the same simulation.
struct Host {
  std::string version;
  std::string trace_path;
  double wall_seconds = 0;
  double cpu_seconds = 0;
  std::int64_t peak_memory_bytes = 0;
};

/// A result with what led to it: all that a writer needs.
struct Report {
  const trace::Trace& trace;
  const gpu::Settings& settings;
  const gpu::Options& options;
  const run::Result& result;
  Host host;
  /// How often the trace's layers were repeated.
  int repeats = 1;
  std::optional<run::ModelStep> step;
  std::vector<findings::Finding> findings;
  /// With `Options::profiles_stalls`: where else than the trace says its source files may be.
  std::vector<std::filesystem::path> source_folders;

  [[nodiscard]] const trace::Kernel& launch_of(const run::KernelResult& kernel) const {
    return trace.kernel_at(kernel.command);
  }
};

/// docs/reference/sim.md describes each format.
void write_json(const Report& report, const TextSink& out);
void write_csv(const Report& report, const TextSink& out);
/// For a terminal: the kernels that take longest with like launches together, a line for each launch, or a page for
/// each.
void write_summary(const Report& report, const TextSink& out);
void write_all_kernels(const Report& report, const TextSink& out);
void write_details(const Report& report, const TextSink& out);

}  // namespace warpstack::output
