#pragma once

#include <string>
#include <vector>

#include "output/report.hpp"

namespace warpstack::output {

/// A row of the terminal's tables of kernels.
struct Row {
  /// That of its first launch, or a word.
  std::string id;
  /// For the table.
  std::string name;
  std::size_t launches = 1;
  /// Of all its launches together.
  run::Figures figures;
  /// Its longest launch, unless it adds up unlike ones.
  const run::KernelResult* kernel = nullptr;
};
using Rows = std::vector<Row>;

/// Each list ends with the total, unless the run has just one kernel.
Rows rows_of_all_launches(const Report& report);
/// The few that take longest with like launches together, and one for the rest.
Rows rows_of_summary(const Report& report);

}  // namespace warpstack::output
