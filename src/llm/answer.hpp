#pragma once

#include "llm/bench.hpp"
#include "llm/spec.hpp"
#include "llm/steady_flash.hpp"

namespace warpstack::llm {

/// How a design point does when its step repeats. Memory, power and flash are those of one GPU.
struct Answer {
  /// All calls of the operators of one name.
  struct Part {
    std::string name;
    double calls = 0;
    double nanoseconds = 0;
    /// What that would be with everything in HBM.
    double hbm_nanoseconds = 0;
    std::string bound;
  };

  Workload workload;
  run::MemoryPlan memory;
  double nanoseconds = 0;
  std::vector<Part> parts;
  /// The nanoseconds for which each bound holds.
  std::map<std::string, double> bounds;
  /// The SM clock that the power limit allows.
  double megahertz = 0;
  /// If the machine has a power model. It includes the flash.
  std::optional<power::Draw> draw;
  std::optional<SteadyFlash> flash;
  /// With `--batch max`: why the batch is no larger.
  std::string batch_limit;
  std::vector<std::string> warnings;

  [[nodiscard]] double tokens_per_second() const {
    return 1e9 * static_cast<double>(workload.new_tokens()) / nanoseconds;
  }
  /// Of all GPUs.
  [[nodiscard]] std::optional<double> joules_per_token() const;
  /// Relative to the same step with everything in HBM.
  [[nodiscard]] double slowdown() const;
  /// The bound that holds for longest.
  [[nodiscard]] std::string limit() const;
};

/// Throws `InputError` if the model does not fit, or no batch meets the time.
Answer answer(const Question& question, const Bench& bench);

/// The largest number from 1 to `most` whose time is within `allowed`, or 0. Times grow about linearly and are slow to
/// get, so it interpolates, and stops within a 64th of the number.
Count largest_within(double allowed, Count most, const std::function<double(Count)>& time_of);

}  // namespace warpstack::llm
