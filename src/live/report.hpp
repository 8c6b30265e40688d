#pragma once

#include <string>
#include <vector>

#include "base/json_writer.hpp"
#include "live/breakdown.hpp"
#include "live/options.hpp"
#include "live/record.hpp"

namespace warpstack::live {

struct Report {
  const Options& options;
  const flash::Profile& profile;
  Record record;
  std::chrono::nanoseconds wall{};
  Breakdown breakdown;

  /// Why the run does not count, or nothing.
  [[nodiscard]] std::string error() const;
  [[nodiscard]] bool emulator_sets_pace() const;
  [[nodiscard]] std::vector<std::string> warnings() const;

  /// Adds its members to the object that is open.
  void write_json(JsonWriter& json) const;
  void write_text(const TextSink& out) const;
};

}  // namespace warpstack::live
