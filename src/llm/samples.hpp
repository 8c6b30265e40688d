#pragma once

#include "llm/operator.hpp"

namespace warpstack::llm {

/// A launch that is simulated in place of an operator. The operator's time and counters are the weighted sum of its
/// samples'.
struct Sample {
  Count units = 0;
  Count steps = 0;
  double weight = 1;
};

/// An operator takes a fixed time, a time for each round, and a time for each step of each round. So up to three short
/// launches tell how long it takes. The first has about `effort`, and the last, which is the longest, four times that.
/// An operator that is little more is its own sample.
std::vector<Sample> samples_of(const Operator& op, Count effort, bool may_cut_steps);

}  // namespace warpstack::llm
