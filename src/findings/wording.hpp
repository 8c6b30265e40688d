#pragma once

#include <string>

#include "base/units.hpp"

namespace warpstack::findings {

/// 0 if there is no whole.
constexpr double share_of(double part, double whole) { return whole > 0 ? part / whole : 0; }
inline double share_of(Time part, Time whole) { return share_of(to_nanoseconds(part), to_nanoseconds(whole)); }

/// Such as `38%`.
std::string percent(double share);
/// Such as `1.25 MB`.
std::string size_text(double bytes);
/// Such as `12.5 us`.
std::string time_text(Time time);

}  // namespace warpstack::findings
