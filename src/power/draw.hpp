#pragma once

#include <array>

#include "gpu/common/counters.hpp"
#include "power/components.hpp"
#include "power/model.hpp"

namespace warpstack::power {

/// What the GPU did in a stretch of time.
struct Activity {
  gpu::Counts counts;
  double launches = 0;
  double seconds = 0;
  /// The SM clock at which it took that long.
  double megahertz = 0;
  /// The share of the time in which HBM or the link was busy, from 0 to 1. That part does not grow when the chip slows
  /// down.
  double memory_share = 0;
  /// No board with flash exists, so it is taken to have its own budget: it counts neither for the limit nor for heat.
  double flash_watts = 0;
};

/// What the board draws once the activity has repeated for long enough to settle.
struct Draw {
  /// How long the activity takes at the clock of this draw.
  double seconds = 0;
  double celsius = 0;
  std::array<double, all_components.size()> component_watts{};

  double& operator[](Component component) { return component_watts[static_cast<std::size_t>(component)]; }
  double operator[](Component component) const { return component_watts[static_cast<std::size_t>(component)]; }
  [[nodiscard]] double watts() const;
  [[nodiscard]] double joules() const { return watts() * seconds; }
};

/// As a share of the voltage at `voltage.clock`.
double voltage_at(const VoltageSettings& voltage, double megahertz);

/// With the chip at another clock, and its voltage to match.
Draw draw_at(const Model& model, const Activity& activity, double megahertz);

/// The highest clock, up to `highest`, at which the board stays within its limit. A card cannot go below
/// `lowest_megahertz`, so the draw may exceed the limit even there.
double sustained_clock(const Model& model, const Activity& activity, double highest);
inline constexpr double lowest_megahertz = 345;

}  // namespace warpstack::power
