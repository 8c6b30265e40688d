#include "sweep/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "analysis/report/page.hpp"
#include "base/csv_text.hpp"
#include "base/text_table.hpp"

namespace warpstack::sweep {
namespace {

/// The rest would make a large study's page slow, and are in the CSV.
constexpr std::array<std::string_view, 16> plotted_figures{"duration_ns",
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

std::string_view short_key(std::string_view key) {
  for (const std::string_view prefix : {parameter_prefix, label_prefix}) {
    if (key.starts_with(prefix)) return key.substr(prefix.size());
  }
  return key;
}

std::string cell_of(const Choice* choice) {
  if (choice == nullptr) return "";
  const std::string text = choice->text();
  return choice->is_number || text == "true" || text == "false" ? text : csv_text(text);
}

void write_literal(JsonWriter& json, std::string_view literal) {
  double number = 0;
  if (std::from_chars(literal.begin(), literal.end(), number).ec == std::errc()) return json.value(number);
  json.value(is_text(literal) ? without_quotes(literal) : literal);
}

void write_point(JsonWriter& json, const Study& study, const Point& point) {
  json.array([&] {
    for (const std::string& key : study.axes) {
      const Choice* choice = point.find(key);
      if (choice != nullptr && choice->is_number) {
        write_literal(json, choice->text());
      } else {
        json.value(choice == nullptr ? "default" : choice->text());
      }
    }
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
  std::vector<std::string> cells;
  const auto end_line = [&] { out(fmt::format("{}\n", fmt::join(std::exchange(cells, {}), ","))); };
  // `llm` also reports some of its options, such as the batch that "max" came to.
  for (const std::string& key : study.keys)
    cells.push_back(csv_text(std::ranges::count(results.columns, key) > 0 ? "given." + key : key));
  cells.insert(cells.end(), {"state", "error", "run"});
  cells.insert(cells.end(), results.columns.begin(), results.columns.end());
  cells.insert(cells.end(), {"warnings", "warning_text"});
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
    end_line();
  }
}

void write_page(const Study& study, const Results& results, const TextSink& out) {
  std::vector<std::size_t> plotted;
  std::vector<std::string_view> policy_counters;
  for (std::size_t column = 0; column < results.columns.size(); ++column) {
    const std::string& name = results.columns[column];
    const bool is_of_policy = name.find("policy_counters.") != std::string::npos;
    if (is_of_policy) policy_counters.emplace_back(name);
    if (study.is_of_models() || is_of_policy || std::ranges::count(plotted_figures, name) > 0)
      plotted.push_back(column);
  }
  const auto write_run = [&](JsonWriter& json, std::size_t n) {
    const Outcome& outcome = results.outcomes[n];
    write_point(json.key("at"), study, study.points[n]);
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
    json.key("policy_counters").list(policy_counters);
    json.key("runs").numbered_objects(study.points.size(), [&](std::size_t n) { write_run(json, n); });
  };
  analysis::write_page({"axes", study.is_of_models() ? "designs" : "sweep"}, describe_study, out);
}

}  // namespace warpstack::sweep
