#pragma once

#include <optional>

#include "flash/settings.hpp"

namespace warpstack::llm {

/// Where the flash settles if a step repeats for minutes. Rates are in bytes per second over all stacks.
struct SteadyFlash {
  double read = 0;
  double written = 0;
  /// The share of the wanted traffic that its temperature allows.
  double speed = 1;
  /// If the profile models it.
  std::optional<double> celsius;
  /// With refresh, and as if only writes wore it.
  std::optional<double> lifetime_years;
  std::optional<double> write_lifetime_years;
};

/// `watts` are those of all stacks. Throws `Failure` if they shut down.
SteadyFlash settle_flash(const flash::Settings& settings, double read, double written, double watts,
                         double gpu_celsius);

}  // namespace warpstack::llm
