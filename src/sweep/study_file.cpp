#include "sweep/study_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/parameter_text.hpp"
#include "base/suggest.hpp"
#include "base/text_file.hpp"
#include "base/text_table.hpp"
#include "base/toml_values.hpp"
#include "llm/spec.hpp"

namespace warpstack::sweep {
namespace {

using Kind = TomlNode::Kind;

enum class Takes : std::uint8_t { text, texts, flag, count, number, anything };

/// A file that a run writes has a fixed name in its folder, so a study only says whether it wants it.
Takes what_it_takes(const run::RunOption& option) {
  using Option = run::RunOption;
  if (option.role == Option::Role::stream || std::holds_alternative<Option::Flag>(option.member)) return Takes::flag;
  if (std::holds_alternative<Option::Integer>(option.member)) return option.least > 0 ? Takes::count : Takes::number;
  return std::holds_alternative<Option::Text>(option.member) ? Takes::text : Takes::texts;
}

/// All the values of one key.
using Alternatives = std::vector<Choice>;
using Grid = std::vector<Alternatives>;

std::string word_of(const TomlNode& node, const std::string& key, Takes takes) {
  const auto expect = [&](bool is_right, std::string_view kind) {
    if (node.kind != Kind::value || !is_right) throw InputError("{}: {} takes {}", node.place, key, kind);
  };
  const auto* text = std::get_if<std::string>(&node.value);
  const auto* count = std::get_if<std::int64_t>(&node.value);
  if (takes == Takes::flag) expect(std::holds_alternative<bool>(node.value), "true or false");
  if (takes == Takes::count) expect(count != nullptr && *count > 0, "a whole number above 0");
  if (takes == Takes::number) expect(count != nullptr && *count >= 0 && *count <= INT32_MAX, "a whole number");
  if (takes == Takes::text || takes == Takes::texts) expect(text != nullptr && !text->empty(), "text in quotes");
  expect(text == nullptr || text->find('\0') == std::string::npos, "numbers, true, false or text");
  return text != nullptr ? *text : to_toml(node.value);
}

Choice choice_of(const TomlNode& node, const std::string& key, Takes takes) {
  Choice choice{.key = key, .place = node.place};
  if (node.kind == Kind::list && !node.items.empty() && (takes == Takes::texts || takes == Takes::anything)) {
    for (const TomlNode& item : node.items) choice.words.push_back(word_of(item, key, takes));
    return choice;
  }
  choice.words = {word_of(node, key, takes)};
  choice.is_number = std::holds_alternative<std::int64_t>(node.value) || std::holds_alternative<double>(node.value);
  return choice;
}

void add_key(const TomlNode& node, const std::string& key, Takes takes, Grid& grid) {
  const auto same = std::ranges::find_if(grid, [&](const Alternatives& values) { return values.front().key == key; });
  if (same != grid.end()) throw InputError("{}: {} is also given at {}", node.place, key, same->front().place);
  if (node.kind != Kind::list) return grid.push_back({choice_of(node, key, takes)});
  if (node.items.empty()) throw InputError("{}: {} has no values", node.place, key);
  Alternatives& values = grid.emplace_back();
  for (const TomlNode& item : node.items) values.push_back(choice_of(item, key, takes));
}

/// `set` and `label` are tables, in which `a.b = 1` and `"a.b" = 1` mean the same.
void add_dotted(const TomlNode& table, const std::string& prefix, Grid& grid) {
  if (table.kind != Kind::table) throw InputError("{}: {} must be a table", table.place, table.key);
  for (const TomlNode& entry : table.items) {
    if (entry.kind == Kind::table) {
      add_dotted(entry, prefix + entry.key + '.', grid);
    } else if (entry.kind == Kind::list && prefix.starts_with(label_prefix)) {
      throw InputError("{}: a label has one value", entry.place);
    } else {
      add_key(entry, prefix + entry.key, Takes::anything, grid);
    }
  }
}

/// `known` are the other keys that could have been meant.
void add_entry(const TomlNode& entry, std::vector<std::string> known, Grid& grid) {
  if (entry.key == "set" || entry.key == "label") return add_dotted(entry, entry.key + '.', grid);
  if (entry.key == "trace" || entry.key == "model") return add_key(entry, entry.key, Takes::text, grid);
  known.insert(known.end(), {"trace", "model", "set", "label"});
  for (const llm::Option& option : llm::options()) {
    if (known.emplace_back(option.key()) == entry.key) return add_key(entry, entry.key, Takes::anything, grid);
  }
  for (const run::RunOption& option : run::run_options()) {
    if (option.role == run::RunOption::Role::host) continue;
    if (known.emplace_back(option.key()) == entry.key) return add_key(entry, entry.key, what_it_takes(option), grid);
  }
  throw InputError("{}: '{}' is not a key here{}", entry.place, entry.key, did_you_mean(entry.key, known));
}

int whole_number_in(const TomlNode& node, int least, int most) {
  const auto* number = std::get_if<std::int64_t>(&node.value);
  if (node.kind == Kind::value && number != nullptr && *number >= least && *number <= most)
    return static_cast<int>(*number);
  throw InputError("{}: {} takes a whole number from {} to {}", node.place, node.key, least, most);
}

/// Such as `gpu=h200 dram.clock=2000`, from the keys that have one value.
std::string meaning_of(const Grid& own) {
  std::vector<std::string> parts;
  for (const Alternatives& values : own) {
    const Choice& choice = values.front();
    if (values.size() > 1) continue;
    parts.push_back(choice.key == "trace" ? std::filesystem::path(choice.text()).filename().string()
                                          : fmt::format("{}={}", short_key(choice.key), choice.text()));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

/// Each key must be an axis, and each value one of that axis's.
std::vector<Choice> baseline_in(const TomlNode& table, const Study& study) {
  if (table.kind != Kind::table || table.items.empty())
    throw InputError("{}: baseline must be a table of axes, each with one of its values", table.place);
  Grid grid;
  for (const TomlNode& entry : table.items) add_entry(entry, {}, grid);
  std::vector<Choice> baseline;
  for (const Alternatives& values : grid) {
    const Choice& wanted = baseline.emplace_back(values.front());
    if (values.size() > 1) throw InputError("{}: the baseline has one value of {}", wanted.place, wanted.key);
    if (std::ranges::count(study.axes, wanted.key) == 0)
      throw InputError("{}: {} is not an axis of the study{}", wanted.place, wanted.key,
                       did_you_mean(wanted.key, study.axes));
    const auto has_it = [&](const Point& point) { return point.text_of(wanted.key) == wanted.text(); };
    if (std::ranges::none_of(study.points, has_it))
      throw InputError("{}: no run has {} = {}", wanted.place, wanted.key, wanted.text());
  }
  return baseline;
}

/// A case's own keys take the place of the common ones. Its number is its label if it has no other.
Grid grid_of_case(const TomlNode& table, std::size_t number, const Grid& common) {
  if (table.kind != Kind::table) throw InputError("{}: each case starts with [[case]]", table.place);
  Grid own;
  for (const TomlNode& entry : table.items) add_entry(entry, {}, own);
  if (std::ranges::none_of(own,
                           [](const Alternatives& values) { return values.front().key.starts_with(label_prefix); }))
    own.insert(
        own.begin(),
        {{.key = "label.case", .words = {std::to_string(number)}, .place = table.place, .meaning = meaning_of(own)}});
  for (const Alternatives& values : common) {
    if (std::ranges::none_of(own, [&](const Alternatives& other) { return other.front().key == values.front().key; }))
      own.push_back(values);
  }
  return own;
}

/// Refuses the keys of `llm` with a trace, and those of `sim` with a model.
void check_keys(const Point& point, bool is_of_models, const std::string& place) {
  if (point.find("trace") == nullptr && point.find("model") == nullptr)
    throw InputError(R"({}: names no trace or model; add trace = "FILE" or model = "NAME")", place);
  for (const Choice& choice : point.choices) {
    const auto names_it = [&](std::string_view name) { return llm::Option{std::string(name)}.key() == choice.key; };
    if (choice.key.find('.') != std::string::npos || std::ranges::any_of(llm::shared_options, names_it)) continue;
    const bool is_for_models =
        choice.key == "model" || std::ranges::any_of(llm::options(), names_it, &llm::Option::name);
    if (is_for_models != is_of_models) {
      throw InputError("{}: {} is for a study of {}, and this one is of {}", choice.place, choice.key,
                       is_for_models ? "models" : "traces", is_of_models ? "models" : "traces");
    }
  }
}

void multiply_out(const Grid& grid, const std::string& place, Study& study) {
  const auto note = [](std::vector<std::string>& keys, const std::string& key) {
    if (std::ranges::count(keys, key) == 0) keys.push_back(key);
  };
  std::size_t points = 1;
  for (const Alternatives& values : grid) {
    const std::string& key = values.front().key;
    note(study.keys, key);
    if (values.size() > 1 || key.starts_with(label_prefix)) note(study.axes, key);
    points *= values.size();
    if (study.points.size() + points > most_points)
      throw InputError("{}: a study may have at most {} runs", values.front().place, with_commas(most_points));
  }
  for (std::size_t number = 0; number < points; ++number) {
    Point& point = study.points.emplace_back();
    std::size_t stride = points;
    for (const Alternatives& values : grid)
      point.choices.push_back(values[number / (stride /= values.size()) % values.size()]);
  }
  check_keys(study.points.back(), study.is_of_models(), place);
}

}  // namespace

std::string Choice::text() const { return fmt::format("{}", fmt::join(words, ",")); }

std::string_view short_key(std::string_view key) {
  for (const std::string_view prefix : {parameter_prefix, label_prefix}) {
    if (key.starts_with(prefix)) return key.substr(prefix.size());
  }
  return key;
}

std::string Point::text_of(std::string_view key) const {
  const Choice* const choice = find(key);
  return choice == nullptr ? "default" : choice->text();
}

const Choice* Point::find(std::string_view key) const {
  const auto found = std::ranges::find(choices, key, &Choice::key);
  return found == choices.end() ? nullptr : &*found;
}

Study read_study(const std::filesystem::path& path) {
  const TomlNode root = parse_toml_tree(read_text_file(path, mib), path.string());
  Study study{.path = path};
  Grid common;
  const TomlNode* cases = nullptr;
  const TomlNode* baseline = nullptr;
  for (const TomlNode& entry : root.items) {
    if (entry.key == "case") {
      if (entry.kind != Kind::list || entry.items.empty())
        throw InputError("{}: each case starts with [[case]]", entry.place);
      cases = &entry;
    } else if (entry.key == "baseline") {
      baseline = &entry;
    } else if (entry.key == "threads") {
      study.threads = whole_number_in(entry, 1, 1024);
    } else if (entry.key == "retries") {
      study.retries = whole_number_in(entry, 0, 100);
    } else if (entry.key == "sbatch") {
      study.sbatch_options = choice_of(entry, entry.key, Takes::texts).words;
    } else if (entry.key == "plugin") {
      study.plugins = choice_of(entry, entry.key, Takes::texts).words;
    } else {
      add_entry(entry, {"case", "baseline", "threads", "retries", "sbatch", "plugin"}, common);
    }
  }
  if (cases == nullptr) multiply_out(common, path.string(), study);
  for (std::size_t n = 0; cases != nullptr && n < cases->items.size(); ++n)
    multiply_out(grid_of_case(cases->items[n], n + 1, common), cases->items[n].place, study);
  if (baseline != nullptr) study.baseline = baseline_in(*baseline, study);
  return study;
}

}  // namespace warpstack::sweep
