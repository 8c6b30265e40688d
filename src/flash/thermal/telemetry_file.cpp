#include "flash/thermal/telemetry_file.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/text_table.hpp"

namespace warpstack::flash {
namespace {

constexpr std::size_t most_telemetry_rows = 1'000'000;

class TelemetryTable {
 public:
  /// Whatever stands above the header is a title.
  explicit TelemetryTable(RowReader& rows) : rows_(rows) {
    while (!has("time_s")) {
      if (!next_row()) throw InputError("{}: has no header with the column time_s", rows_.name());
      names_.clear();
      for (const std::string_view cell : cells_) names_.push_back(lower_case(cell));
    }
  }

  bool next_row() {
    for (cells_.clear(); cells_.empty();) {
      const std::string_view line = rows_.next_line();
      if (line.empty()) return false;
      cells_ = RowReader::cells_of(line);
    }
    if (has("time_s")) rows_.note_row();
    if (has("time_s") && cells_.size() > names_.size()) rows_.refuse("there are more cells than the header has");
    return true;
  }

  [[nodiscard]] bool has(std::string_view column) const { return std::ranges::count(names_, column) > 0; }

  [[nodiscard]] double number(std::string_view column) const {
    if (std::ranges::count(names_, column) != 1) rows_.refuse(fmt::format("the header must have one {}", column));
    const auto position = static_cast<std::size_t>(std::ranges::find(names_, column) - names_.begin());
    std::string cell(position < cells_.size() ? cells_[position] : "");
    std::replace(cell.begin(), cell.end(), ',', '.');  // Between semicolons, a comma is a decimal point.
    double value = 0;
    const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
    if (error != std::errc() || end != cell.data() + cell.size() || !(std::abs(value) < 1e15)) {
      rows_.refuse(fmt::format("{} must be a number, not '{}'", column, shortened(cell, 40)));
    }
    return value;
  }

 private:
  RowReader& rows_;
  std::vector<std::string> names_;
  std::vector<std::string_view> cells_;
};

}  // namespace

std::vector<SensorReadings> read_telemetry(RowReader rows) {
  TelemetryTable table(rows);
  std::vector<SensorReadings> sensors{{"gpu", "w"}, {"ssd", "load"}};
  std::erase_if(sensors, [&](const SensorReadings& sensor) { return !table.has(sensor.name + "_c"); });
  if (sensors.empty()) rows.refuse("the header has neither gpu_c nor ssd_c");
  while (table.next_row()) {
    const double seconds = table.number("time_s");
    const std::vector<Reading>& earlier = sensors.front().readings;
    if (!earlier.empty() && seconds <= earlier.back().seconds) rows.refuse("time_s must rise from row to row");
    if (earlier.size() == most_telemetry_rows) rows.refuse(fmt::format("more than {} rows", most_telemetry_rows));
    for (SensorReadings& sensor : sensors) {
      sensor.readings.push_back(
          {seconds, table.number(sensor.name + "_c"), table.number(sensor.name + '_' + sensor.load_unit)});
    }
  }
  return sensors;
}

}  // namespace warpstack::flash
