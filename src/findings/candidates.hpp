#pragma once

#include "findings/find.hpp"

// The two steps that estimating and measuring share.
namespace warpstack::findings {

/// What a finding must save to be worth a reader's time.
struct Threshold {
  /// Shares of the run's time, and of the time of the launches that it is about.
  double of_run = 0;
  double of_kernel = 0;
};
inline constexpr Threshold worth_listing{0.005, 0.08};

/// Whether it saves enough of its own launches' time.
bool is_worth(const Finding::Case& one, Threshold threshold);

/// Has each kind examine the run. Gains are estimates.
std::vector<Finding> candidates_in(const Run& run, Threshold threshold);

/// Works out each gain from what its cases save, drops what is too small, and puts the largest first.
void rank(std::vector<Finding>& findings, const Run& run, Threshold threshold);

}  // namespace warpstack::findings
