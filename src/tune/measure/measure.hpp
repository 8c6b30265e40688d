#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tune/measure/programs.hpp"
#include "tune/measurements.hpp"

namespace warpstack::tune {

struct Measured {
  /// The text of a measurements file.
  std::string csv;
  /// One line for each reason why rows are missing.
  std::vector<std::string> warnings;
};

/// That of the measured card. Null if the rows do not say, or if there is no table for it.
const isa::Generation* generation_of(const Measurements& measurements);

/// Makes rows from a program's trace and from what it printed while it was traced. Throws `InputError`.
using TraceReader = std::function<std::string(const std::filesystem::path& trace, std::string_view printed)>;

/// Compiles the programs and runs them on the first GPU that CUDA sees. Those that do not suit it are left out, and
/// one that fails costs only its own rows.
/// Throws `InputError` with the cause and the cure if there is no compiler, no driver or no card that is supported.
Measured measure(const std::vector<Program>& programs, const std::function<void(double fraction)>& progress = {},
                 const TraceReader& read_trace = {});

}  // namespace warpstack::tune
