#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "gpu/common/events.hpp"
#include "gpu/run_limits.hpp"
#include "policies/observer/observer.hpp"
#include "trace/kernel.hpp"

namespace warpstack::gpu {

struct FlashOptions;
class Checkpointer;
class Program;

/// How a trace is run, as opposed to the machine that it runs on.
struct Options {
  /// Run each kernel as a profiler measures it: alone, with empty caches and the profiler's launch cost.
  bool cold = false;
  /// Overrides what the trace says about each launch.
  std::optional<trace::LaunchKind> launch;
  /// Simulate only representatives of what repeats, and estimate the rest. `run::simulate` sees to it.
  bool sample = false;
  /// With none, all memory is in DRAM.
  const FlashOptions* flash = nullptr;
  /// Host threads. Results do not depend on it.
  int threads = 1;
  /// Whether fewer of them work while that is quicker, as on a busy host.
  bool adapts_threads = false;
  /// Whether, and how finely, each kernel's counts are also kept over time.
  std::optional<Time> timeline_interval;
  /// The warps of each kernel whose instructions the observer sees.
  std::vector<WatchedWarp> watched_warps;
  /// With none, the run has no checkpoints.
  Checkpointer* checkpointer = nullptr;
  /// Neither for a sampled run nor for one with checkpoints.
  RunLimits limits;
  /// With `cold`, L2 is emptied after each kernel and not before it, so it holds what was copied in between.
  bool cold_keeps_copies = false;
  /// They hear of this replay, and are part of its checkpoints.
  std::vector<Observer*> observers;
  /// Keep each instruction's stalls by reason, and charge them to the loads that caused them. It changes no time.
  bool profiles_stalls = false;

  // These ask what a cause of delay costs, by leaving it out.
  /// It may change a launch's operations before the launch starts.
  std::function<void(const trace::Kernel& kernel, const trace::Code& code, Program& program)> alter_code;
  /// What kernels read and write of the host's memory is in HBM instead.
  bool host_memory_in_hbm = false;
};

}  // namespace warpstack::gpu
