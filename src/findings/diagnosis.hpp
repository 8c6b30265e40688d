#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/config/settings.hpp"
#include "gpu/decode/operation.hpp"
#include "gpu/options.hpp"
#include "run/result.hpp"
#include "trace/trace.hpp"

namespace warpstack::findings {

/// A run that has ended. `machine` has the clock at which it was simulated.
struct Run {
  const trace::Trace& trace;
  const gpu::Settings& machine;
  const gpu::Options& options;
  const run::Result& result;
};

/// How a replay leaves a cause out. Any of these may be empty.
struct Remedy {
  /// Changes each operation of the kernel that `Diagnosis::instructions` names, or for a diagnosis of a run, all.
  std::function<void(gpu::Operation& operation)> instruction;
  /// Changes each launch that is like the kernel's.
  std::function<void(trace::Kernel& launch, trace::Alteration& alteration)> launch;
  /// These two change the whole run.
  std::function<void(trace::Command& command)> command;
  std::function<void(gpu::Settings& machine, gpu::Options& options)> run;
};

/// One fault can show at several levels: spills also expose latency, for one. So that no time counts twice, a finding
/// gets only the gain that is left once its kernel's findings of the levels above it are repaired.
enum class Level : std::uint8_t { instructions, launch, latency };

/// What one kind of finding has to say.
struct Diagnosis {
  /// A few words, such as `Register spills`.
  std::string title;
  /// Whole sentences: what shows it, and what to try.
  std::string evidence;
  std::string advice;
  /// From counters: the share of the kernel's working time, or of the run's time, that a repair would save.
  double saving = 0;
  /// Positions in the kernel's code, the worst first.
  std::vector<std::size_t> instructions;
  Remedy remedy;
  Level level = Level::instructions;
  /// Of a diagnosis of a run: the kernel that suffers most, if there is one.
  const run::KernelResult* worst = nullptr;
  /// `saving` comes from a replay that the run has made already.
  bool is_measured = false;
};

}  // namespace warpstack::findings
