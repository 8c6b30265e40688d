#include "sweep/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "analysis/report/page.hpp"
#include "base/csv_text.hpp"
#include "base/lists.hpp"
#include "base/text_table.hpp"
#include "sweep/speedups.hpp"

namespace warpstack::sweep {
namespace {

/// A page has every figure of every run, unless they are more than this. It then has only those below.
constexpr std::size_t most_plotted_values = 500'000;
constexpr std::array<std::string_view, 16> main_figures{"duration_ns",
                                                        "tokens.per_s",
                                                        "tokens.first_token_ns",
                                                        "tokens.joules_each",
                                                        "slowdown",
                                                        "flash.stall_share",
                                                        "flash.read_amplification",
                                                        "flash.front_end.hit_rate",
                                                        "power_w",
                                                        "energy_j",
                                                        "unit_use.dram",
                                                        "unit_use.tensor",
                                                        "cycles",
                                                        "sample.error",
                                                        "bound",
                                                        "flash.limit"};

bool is_text(std::string_view literal) { return literal.starts_with('"'); }
/// The texts among a run's figures are words of ours, and paths.
std::string_view without_quotes(std::string_view literal) { return literal.substr(1, literal.size() - 2); }

std::string_view figure_of(const Outcome& outcome, std::size_t column) {
  return column < outcome.figures.size() ? std::string_view(outcome.figures[column]) : "";
}

void write_literal(JsonWriter& json, std::string_view literal) {
  double number = 0;
  if (std::from_chars(literal.begin(), literal.end(), number).ec == std::errc()) return json.value(number);
  json.value(is_text(literal) ? without_quotes(literal) : literal);
}

/// For each axis of files, whether their names tell them apart without their folders.
std::vector<bool> which_have_short_names(const Study& study) {
  return list_of<bool>(study.axes, [&](const std::string& key) {
    if (key != "trace" && key != "gpu" && key != "flash" && key != "model" && key != "power") return false;
    std::map<std::filesystem::path, std::string> paths;
    return std::ranges::all_of(study.points, [&](const Point& point) {
      const std::string path = point.text_of(key);
      const std::filesystem::path name = std::filesystem::path(path).filename();
      return !name.empty() && paths.try_emplace(name, path).first->second == path;
    });
  });
}

void write_point(JsonWriter& json, const Study& study, const Point& point, const std::vector<bool>& has_short_names) {
  json.array([&] {
    for (std::size_t n = 0; n < study.axes.size(); ++n) {
      const Choice* choice = point.find(study.axes[n]);
      const std::string name = name_at(point, study.axes[n]);
      if (choice != nullptr && choice->is_number) {
        write_literal(json, name);
      } else {
        json.value(has_short_names[n] ? std::filesystem::path(name).filename().string() : name);
      }
    }
  });
}

void write_speedups(JsonWriter& json, const Study& study, const Speedups& speedups) {
  json.key("design_axes").list(speedups.design_axes, [&](const std::string& axis) {
    return std::ranges::find(study.axes, axis) - study.axes.begin();
  });
  json.key("designs").objects(speedups.designs, [&](const Speedups::Design& design) {
    json.key("run").value(design.point);
    json.key("speedup").value(design.geometric_mean);
    json.key("workloads").value(design.workloads);
    json.key("baseline").value(design.is_baseline);
  });
}

}  // namespace

Results collect_results(const std::vector<RunFolder>& runs) {
  Results results;
  std::map<std::string, std::size_t> positions;
  for (const RunFolder& run : runs) {
    Outcome& outcome = results.outcomes.emplace_back(Outcome{run.path().filename(), run.state()});
    if (outcome.state == State::failed) outcome.error = run.error();
    if (outcome.state != State::done) continue;
    auto [values, warnings] = run.figures();
    outcome.warnings = std::move(warnings);
    for (auto& [name, literal] : values) {
      // It names whichever copy of the trace was simulated first.
      if (name == "host.trace") continue;
      const auto [position, is_new] = positions.try_emplace(name, results.columns.size());
      if (is_new) results.columns.push_back(name);
      outcome.figures.resize(results.columns.size());
      outcome.figures[position->second] = std::move(literal);
    }
  }
  return results;
}

std::string cell_of(const Choice* choice) {
  if (choice == nullptr) return "";
  const std::string text = choice->text();
  return choice->is_number || text == "true" || text == "false" ? text : csv_text(text);
}

std::string name_at(const Point& point, std::string_view key) {
  const Choice* const choice = point.find(key);
  return choice != nullptr && !choice->meaning.empty() ? fmt::format("{}: {}", choice->text(), choice->meaning)
                                                       : point.text_of(key);
}

std::string describe(const Study& study, const Point& point) {
  std::vector<std::string> parts;
  for (const std::string& key : study.axes.empty() ? study.keys : study.axes) {
    if (const Choice* choice = point.find(key)) parts.push_back(fmt::format("{}={}", short_key(key), choice->text()));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

std::vector<std::string> describe_warnings(const Study& study, const Results& results) {
  std::vector<std::string_view> in_order;
  std::map<std::string_view, std::vector<std::size_t>> points;
  for (std::size_t n = 0; n < results.outcomes.size(); ++n) {
    for (const std::string& warning : results.outcomes[n].warnings) {
      if (!points.contains(warning)) in_order.emplace_back(warning);
      points[warning].push_back(n);
    }
  }
  // The bounds of sampled runs all differ, and must not crowd out the rest.
  std::ranges::stable_partition(in_order, [](std::string_view warning) { return !warning.starts_with("sampled:"); });
  std::vector<std::string> lines;
  for (const std::string_view warning : in_order) {
    const std::vector<std::size_t>& at = points[warning];
    const std::string others = at.size() > 1 ? " and " + counted(at.size() - 1, "other run") : "";
    const std::string runs =
        at.size() == study.points.size() ? "every run" : describe(study, study.points[at[0]]) + others;
    lines.push_back(fmt::format("{}: {}", runs, warning));
  }
  return lines;
}

void write_csv(const Study& study, const Results& results, const TextSink& out) {
  const Speedups speedups = speedups_of(study, results);
  std::vector<std::string> cells;
  const auto end_line = [&] { out(fmt::format("{}\n", fmt::join(std::exchange(cells, {}), ","))); };
  // `llm` also reports some of its options, such as the batch that "max" came to.
  for (const std::string& key : study.keys)
    cells.push_back(csv_text(std::ranges::count(results.columns, key) > 0 ? "given." + key : key));
  cells.insert(cells.end(), {"state", "error", "run"});
  cells.insert(cells.end(), results.columns.begin(), results.columns.end());
  cells.insert(cells.end(), {"warnings", "warning_text", "speedup"});
  end_line();
  for (std::size_t n = 0; n < study.points.size(); ++n) {
    const Outcome& outcome = results.outcomes[n];
    for (const std::string& key : study.keys) cells.push_back(cell_of(study.points[n].find(key)));
    cells.insert(cells.end(), {std::string(name_of(outcome.state)),
                               outcome.error.empty() ? "" : csv_text(outcome.error), csv_text(outcome.run)});
    for (std::size_t column = 0; column < results.columns.size(); ++column) {
      const std::string_view literal = figure_of(outcome, column);
      cells.push_back(is_text(literal) ? csv_text(without_quotes(literal)) : std::string(literal));
    }
    cells.push_back(outcome.state == State::done ? std::to_string(outcome.warnings.size()) : "");
    cells.push_back(outcome.warnings.empty() ? "" : csv_text(fmt::format("{}", fmt::join(outcome.warnings, " | "))));
    const std::optional<double>& speedup = speedups.of_points[n];
    cells.push_back(speedup ? fmt::format("{:.6g}", *speedup) : "");
    end_line();
  }
}

void write_page(const Study& study, const Results& results, const TextSink& out) {
  std::vector<std::size_t> plotted;
  const bool has_all = study.is_of_models() || study.points.size() * results.columns.size() <= most_plotted_values;
  for (std::size_t column = 0; column < results.columns.size(); ++column) {
    const std::string& name = results.columns[column];
    const bool is_of_policy = name.find("policy_counters.") != std::string::npos;
    if (has_all || is_of_policy || std::ranges::count(main_figures, name) > 0) plotted.push_back(column);
  }
  const Speedups speedups = speedups_of(study, results);
  const std::vector<bool> has_short_names = which_have_short_names(study);
  const auto write_run = [&](JsonWriter& json, std::size_t n) {
    const Outcome& outcome = results.outcomes[n];
    write_point(json.key("at"), study, study.points[n], has_short_names);
    if (const std::optional<double>& speedup = speedups.of_points[n]) json.key("speedup").value(*speedup);
    json.key("state").value(name_of(outcome.state));
    if (!outcome.error.empty()) json.key("error").value(outcome.error);
    for (const std::size_t column : plotted) {
      const std::string_view literal = figure_of(outcome, column);
      if (!literal.empty()) write_literal(json.key(results.columns[column]), literal);
    }
  };
  const auto describe_study = [&](JsonWriter& json) {
    json.key("name").value(study.path.filename().string());
    json.key("axes").list(study.axes, short_key);
    constexpr std::size_t most_warnings = 20;
    std::vector<std::string> warnings = describe_warnings(study, results);
    // The page gives the largest bound instead.
    std::erase_if(warnings, [](const std::string& line) { return line.find(": sampled: ") != std::string::npos; });
    if (const std::size_t all = warnings.size(); all > most_warnings) {
      warnings.resize(most_warnings);
      warnings.push_back(fmt::format("The CSV has {} more warnings.", with_commas(all - most_warnings)));
    }
    json.key("warnings").list(warnings);
    json.key("figures").list(plotted, [&](std::size_t column) { return results.columns[column]; });
    write_speedups(json, study, speedups);
    json.key("runs").numbered_objects(study.points.size(), [&](std::size_t n) { write_run(json, n); });
  };
  analysis::write_page({"axes", "speedups", study.is_of_models() ? "designs" : "sweep"}, describe_study, out);
}

}  // namespace warpstack::sweep
