#pragma once

#include <string>
#include <vector>

#include "hardware/profile/ncu_options.hpp"

namespace warpstack::hardware {

struct ProfilerOutput {
  /// The raw page, with mangled names.
  std::string csv;
  std::vector<std::string> warnings;
};

/// Runs `command` under the Nsight Compute at `ncu`, or under the usual one if that is empty. Throws `InputError` with
/// the cause and the cure for a failure that the user can mend, and `Failure` for any other.
ProfilerOutput run_nsight_compute(const std::string& ncu, const Collection& collection,
                                  std::vector<std::string> command);

}  // namespace warpstack::hardware
