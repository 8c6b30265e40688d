#pragma once

#include <functional>

#include "gpu/config/settings.hpp"
#include "gpu/observer.hpp"
#include "gpu/options.hpp"
#include "run/result.hpp"
#include "trace/trace.hpp"

namespace warpstack::run {

/// Hears of the replay that a result comes from, while it happens.
class EventListener {
 public:
  virtual ~EventListener() = default;

  /// The power limit may have made the cycle longer than the machine's.
  virtual void start(Time sm_cycle) = 0;
  virtual void add(const gpu::KernelRun& run) = 0;
  virtual void add(const gpu::CopyRun& run) = 0;
  virtual void add(const gpu::CollectiveRun& run) = 0;
  virtual void add(const gpu::CtaRun& run) = 0;
  virtual void add(const gpu::WarpIssue& issue) = 0;
  /// Power is known only now, since the whole run sets the clock.
  virtual void finish(const Result& result) = 0;
};

/// Called often with the share of warp instructions simulated so far.
using Progress = std::function<void(double fraction)>;

/// The warnings of a run that are known before it starts, and the unknown opcodes in each function's first launch.
/// Throws `InputError` as `simulate` does.
Result preflight(const trace::Trace& trace, const gpu::Settings& settings);

std::string describe_unknown_opcodes(const std::vector<std::string_view>& mnemonics);

/// Replays a whole trace, or a sample of it if the options say so or no more was recorded, and with flash again without
/// it, for comparison. Throws `InputError` before the first cycle if a kernel cannot run on the machine, and `Failure`
/// if the run cannot progress. Each of the machine's observers hears the replay that the result comes from. Without
/// `wanted_power`, the machine has the coefficients of its own name, if any, and keeps its clock.
Result simulate(const trace::Trace& trace, const gpu::Settings& settings, const gpu::Options& options = {},
                const Progress& progress = {}, EventListener* listener = nullptr,
                const std::optional<power::Choice>& wanted_power = {});

}  // namespace warpstack::run
