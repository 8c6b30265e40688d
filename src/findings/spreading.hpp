#pragma once

#include "findings/subject.hpp"

// What the findings about uneven grids share.
namespace warpstack::findings {

/// Whether the launch has the whole machine and its whole grid, and has not been spread already.
inline bool can_be_spread(const Subject& kernel) {
  const trace::Kernel& launch = kernel.launch;
  return !launch.context_sms && launch.traced_ctas == launch.grid.volume() &&
         !kernel.run.trace.body_of(kernel.result.command).alteration.spread;
}

inline Remedy spreading(trace::Spread spread) {
  return {.launch = [=](trace::Kernel&, trace::Alteration& alteration) { alteration.spread = spread; }};
}

}  // namespace warpstack::findings
