#include "findings/wording.hpp"

#include <fmt/core.h>

#include <array>

namespace warpstack::findings {
namespace {

/// Each unit is a thousand of the one before.
std::string in_three_digits(double value, const std::array<const char*, 4>& units) {
  std::size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  return value >= 999.5 ? fmt::format("{:.0f} {}", value, units[unit]) : fmt::format("{:.3g} {}", value, units[unit]);
}

}  // namespace

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }
std::string size_text(double bytes) { return in_three_digits(bytes, {"bytes", "kB", "MB", "GB"}); }
std::string time_text(Time time) { return in_three_digits(to_nanoseconds(time), {"ns", "us", "ms", "s"}); }

}  // namespace warpstack::findings
