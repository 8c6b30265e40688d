#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tracer/session/settings.hpp"

namespace warpstack::tracer {

struct TracedRun {
  /// The program's, or 128 plus the signal that ended it.
  int status = 0;
  /// A tracer has reported a problem on standard error.
  bool had_problems = false;
  /// What the trace holds. If there are no launches and no collectives, no file was written.
  std::uint64_t launches = 0;
  std::uint64_t untraced_launches = 0;
  std::uint64_t repeats = 0;
  std::uint64_t warp_instructions = 0;
  std::uint64_t collectives = 0;

  [[nodiscard]] bool has_trace() const { return launches + collectives > 0; }
};

/// Throws InputError if the selection is malformed or the trace cannot be written.
void check_recording(const Selection& selection, const std::filesystem::path& output);

/// Runs a program with these further `NAME=VALUE`, and returns its status.
using RunProgram = std::function<int(std::vector<std::string> variables)>;
/// Gathers what a program's processes record into one trace.
TracedRun record_program(const Selection& selection, const std::filesystem::path& output,
                         const RunProgram& run_program);

/// Runs a command with the injected library in each of its processes, and gathers what they record into one trace.
/// Before it starts the command, it throws InputError or Failure for what would keep it from working.
TracedRun trace_program(const std::vector<std::string>& command, const Selection& selection,
                        const std::filesystem::path& output);

}  // namespace warpstack::tracer
