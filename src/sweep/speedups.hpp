#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sweep/results.hpp"

namespace warpstack::sweep {

/// Each run against its baseline. The axes fall into two sets: those of the design, on which the baseline has one
/// value, and those of the workload, on which a run and its baseline agree.
struct Speedups {
  struct Design {
    /// The first of its points.
    std::size_t point = 0;
    /// Over the workloads that have a speed-up.
    double geometric_mean = 1;
    std::size_t workloads = 0;
    bool is_baseline = false;
  };

  /// Empty if all axes are of the workload.
  std::vector<std::string> design_axes;
  /// By `Study::points`. There is none where the run or its baseline gave no result.
  std::vector<std::optional<double>> of_points;
  /// Those that have any, in the order of the study.
  std::vector<Design> designs;
};

/// Without a baseline in the study, the first run's values stand for one.
Speedups speedups_of(const Study& study, const Results& results);

/// A row for each design.
void write_speedups_csv(const Study& study, const Results& results, const TextSink& out);
/// For a terminal: the fastest designs.
void write_speedups_summary(const Study& study, const Results& results, const TextSink& out);

}  // namespace warpstack::sweep
