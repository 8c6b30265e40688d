#pragma once

#include <optional>

#include "flash/settings.hpp"

namespace warpstack::flash {

/// The steady use of a whole device, without refresh.
struct Duty {
  /// In bytes per second, at the cells.
  double sensed = 0;
  double programmed = 0;
  /// The share of its retention life that data uses up in a second.
  double damage = 0;
};

/// The bytes per second that a full device must rewrite, because they have aged or reads have disturbed them.
double refresh_rate(const Settings& settings, const Duty& duty);
/// Years until writes and refresh have worn the blocks out, with wear spread evenly. Nothing if there is no wear.
std::optional<double> lifetime_years(const Settings& settings, const Duty& duty);

}  // namespace warpstack::flash
