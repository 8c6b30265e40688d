#pragma once

#include <map>

#include "llm/bench.hpp"
#include "llm/spec.hpp"

namespace warpstack::llm {

/// What each operator of a step takes by itself.
struct Costs {
  struct OfOperator {
    Measurement in_hbm;
    /// With all of its tensor in flash, and none of that fetched beforehand. Only if some of it is placed there.
    Measurement in_flash;
  };

  std::map<const Operator*, OfOperator> operators;
  /// How far the flash's prefetcher runs into the next tensors if it has the time.
  double lead_bytes = 0;
};

/// `machine` may have a lower clock than the question's.
Costs measure_costs(const Bench& bench, const Question& question, const gpu::Settings& machine, const Step& step,
                    const run::MemoryPlan& memory);

/// Of all stacks, in bytes per nanosecond.
double peak_rate_of(const flash::Settings& settings, flash::Direction direction);

}  // namespace warpstack::llm
