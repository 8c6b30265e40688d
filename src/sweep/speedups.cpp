#include "sweep/speedups.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/csv_text.hpp"
#include "base/lists.hpp"
#include "base/text_table.hpp"
#include "trace/malformed.hpp"

namespace warpstack::sweep {
namespace {

using AxisValues = std::vector<std::string>;

/// Whether the axis changes what is run, and not what runs it. Labels do if they tell cases of different work apart.
bool is_of_workload(const Study& study, const std::string& axis) {
  constexpr std::array<std::string_view, 10> of_work{"trace",   "kernel", "device", "repeat",  "loop",
                                                     "prefill", "decode", "model",  "context", "step"};
  if (!axis.starts_with(label_prefix)) return std::ranges::count(of_work, axis) > 0;
  return std::ranges::any_of(of_work, [&](std::string_view key) {
    const auto differs = [&](const Point& point) { return point.text_of(key) != study.points.front().text_of(key); };
    return std::ranges::count(study.axes, key) == 0 && std::ranges::any_of(study.points, differs);
  });
}

/// The design's axes, with the baseline's value on each.
std::map<std::string, std::string> baseline_of(const Study& study) {
  std::map<std::string, std::string> values;
  for (const Choice& choice : study.baseline) values[choice.key] = choice.text();
  if (!values.empty()) return values;
  for (const std::string& axis : study.axes) {
    if (!is_of_workload(study, axis)) values[axis] = study.points.front().text_of(axis);
  }
  return values;
}

/// Work for each unit of time. A model's step may have another batch in each design, so its work is in tokens.
std::optional<double> speed_of(const Study& study, const Results& results, std::size_t point) {
  const auto column = static_cast<std::size_t>(
      std::ranges::find(results.columns, study.is_of_models() ? "tokens_per_s" : "duration_ns") -
      results.columns.begin());
  const std::vector<std::string>& figures = results.outcomes[point].figures;
  const double figure = column < figures.size() ? std::strtod(figures[column].c_str(), nullptr) : 0;
  if (figure <= 0) return std::nullopt;
  return study.is_of_models() ? figure : 1 / figure;
}

}  // namespace

Speedups speedups_of(const Study& study, const Results& results) {
  const std::map<std::string, std::string> baseline = baseline_of(study);
  Speedups speedups{.of_points = std::vector<std::optional<double>>(study.points.size())};
  if (baseline.empty()) return speedups;
  std::vector<std::string> workload_axes;
  for (const std::string& axis : study.axes)
    (baseline.contains(axis) ? speedups.design_axes : workload_axes).push_back(axis);
  const auto values_of = [&](std::size_t point, const std::vector<std::string>& axes) {
    return list_of(axes, [&](const std::string& axis) { return study.points[point].text_of(axis); });
  };
  const AxisValues base_design =
      list_of(speedups.design_axes, [&](const std::string& axis) { return baseline.at(axis); });

  std::map<AxisValues, std::optional<double>> base_speeds;
  for (std::size_t point = 0; point < study.points.size(); ++point) {
    if (values_of(point, speedups.design_axes) == base_design)
      base_speeds.try_emplace(values_of(point, workload_axes), speed_of(study, results, point));
  }
  std::map<AxisValues, std::size_t> positions;
  std::vector<std::vector<double>> logarithms;
  for (std::size_t point = 0; point < study.points.size(); ++point) {
    const std::optional<double> speed = speed_of(study, results, point);
    const std::optional<double> base_speed = base_speeds[values_of(point, workload_axes)];
    if (!speed || !base_speed) continue;
    speedups.of_points[point] = *speed / *base_speed;
    const auto [design, is_new] = positions.try_emplace(values_of(point, speedups.design_axes), logarithms.size());
    if (is_new) speedups.designs.push_back({.point = point, .is_baseline = design->first == base_design});
    (is_new ? logarithms.emplace_back() : logarithms[design->second]).push_back(std::log(*speed / *base_speed));
  }
  for (std::size_t n = 0; n < logarithms.size(); ++n) {
    speedups.designs[n].geometric_mean = std::exp(mean(logarithms[n]));
    speedups.designs[n].workloads = logarithms[n].size();
  }
  return speedups;
}

void write_speedups_csv(const Study& study, const Results& results, const TextSink& out) {
  const Speedups speedups = speedups_of(study, results);
  const auto cells = [&](const auto& cell_of_axis) {
    return joined(speedups.design_axes, "", [&](const std::string& axis) { return cell_of_axis(axis) + ','; });
  };
  out(cells(csv_text) + "geomean_speedup,workloads,baseline\n");
  for (const Speedups::Design& design : speedups.designs) {
    out(fmt::format("{}{:.6g},{},{}\n",
                    cells([&](const std::string& axis) { return cell_of(study.points[design.point].find(axis)); }),
                    design.geometric_mean, design.workloads, design.is_baseline));
  }
}

void write_speedups_summary(const Study& study, const Results& results, const TextSink& out) {
  constexpr std::size_t most_listed = 10;
  Speedups speedups = speedups_of(study, results);
  if (speedups.designs.size() < 2) return;
  std::ranges::stable_sort(speedups.designs, std::greater(), &Speedups::Design::geometric_mean);
  const bool has_means = std::ranges::max(speedups.designs, {}, &Speedups::Design::workloads).workloads > 1;
  auto columns = list_of<TextTable::Column>(speedups.design_axes,
                                            [](const std::string& axis) { return trace::printable(short_key(axis)); });
  columns.insert(columns.end(), {numeric(has_means ? "geomean speed-up" : "speed-up"), ""});
  TextTable table(columns);
  for (const Speedups::Design& design : speedups.designs) {
    if (table.size() >= most_listed && !design.is_baseline) continue;
    auto row = list_of(speedups.design_axes, [&](const std::string& axis) {
      return trace::printable(name_at(study.points[design.point], axis));
    });
    row.insert(row.end(), {fmt::format("{:.3f}", design.geometric_mean),
                           design.is_baseline ? "the baseline"
                           : has_means        ? "of " + counted(design.workloads, "workload")
                                              : ""});
    table.add(std::move(row));
  }
  table.write_apart(out);
  out("\n");
}

}  // namespace warpstack::sweep
