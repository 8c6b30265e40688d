#include "flash/wear.hpp"

#include <algorithm>

#include "flash/thermal/junction.hpp"

namespace warpstack::flash {

double refresh_rate(const Settings& settings, const Duty& duty) {
  if (settings.mapping.kind == "direct") return 0;
  const RetentionSettings& retention = settings.retention;
  // Either cause of refresh also clears the other.
  return std::max(static_cast<double>(settings.geometry.total_bytes()) * duty.damage / retention.refresh_damage,
                  duty.sensed * settings.geometry.pages_per_block / retention.refresh_reads);
}

std::optional<double> lifetime_years(const Settings& settings, const Duty& duty) {
  const double worn = duty.programmed + refresh_rate(settings, duty);
  if (settings.mapping.kind == "direct" || worn <= 0) return std::nullopt;
  const GeometrySettings& geometry = settings.geometry;
  const double bytes = static_cast<double>(settings.usable_blocks_per_plane() * geometry.planes_per_stack()) *
                       geometry.stacks * geometry.pages_per_block * geometry.page_bytes;
  return settings.wear.endurance * bytes / worn / seconds_per_year;
}

}  // namespace warpstack::flash
