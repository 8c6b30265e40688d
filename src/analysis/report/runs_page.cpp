#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/report/kernel_sum.hpp"
#include "analysis/report/page.hpp"
#include "base/lists.hpp"
#include "base/text_table.hpp"
#include "gpu/common/counters.hpp"
#include "power/components.hpp"
#include "trace/kernel_name.hpp"

namespace warpstack::analysis {
namespace {

// These keep a page's size and its browser's work the same for any number of launches.
constexpr std::size_t most_scopes = 200;
constexpr std::size_t most_intervals = 400;
constexpr std::size_t most_hot_spots = 10;

/// A page can wrap a name, so it cuts only the most nested of templates.
std::string page_name(const std::string& kernel) {
  constexpr std::size_t width = 100;
  return trace::short_name(kernel, width);
}

/// What the reader can look at: the whole run, a layer or a kernel.
struct Scope {
  std::string name;
  std::string full_name;
  std::string shape;
  /// For each run.
  std::vector<KernelGroup> groups;
  /// Its longest time in any run.
  double weight = 0;
};

enum class Grouping : std::uint8_t { run, layer, kernel };

Scope scope_of(Grouping grouping, const KernelRecord& kernel) {
  if (grouping == Grouping::run) return {.name = "whole run"};
  if (grouping == Grouping::layer) return {.name = kernel.layer.empty() ? "outside any layer" : kernel.layer};
  const Launch& launch = kernel.launch;
  return {.name = page_name(launch.name), .full_name = trace::demangled(launch.name), .shape = launch.shape_text()};
}

void merge_the_smallest(std::vector<Scope>& scopes, std::string_view noun) {
  if (scopes.size() <= most_scopes) return;
  Scope others{.name = counted(scopes.size() - most_scopes + 1, fmt::format("other {}", noun)),
               .groups = std::vector<KernelGroup>(scopes.front().groups.size())};
  for (const Scope& scope : std::span(scopes).subspan(most_scopes - 1)) {
    for (std::size_t n = 0; n < scope.groups.size(); ++n) {
      others.groups[n].insert(others.groups[n].end(), scope.groups[n].begin(), scope.groups[n].end());
    }
  }
  scopes.resize(most_scopes);
  scopes.back() = std::move(others);
}

/// The longest first.
std::vector<Scope> scopes_of(const std::vector<LabelledRun>& runs, Grouping grouping) {
  std::vector<Scope> scopes;
  std::map<std::string, std::size_t> positions;
  for (std::size_t n = 0; n < runs.size(); ++n) {
    const KernelTable& table = runs[n].result.table;
    const auto duration = table.columns.find("duration_ns");
    std::map<std::size_t, double> times;
    for (const KernelRecord& kernel : table.kernels) {
      const std::string key = grouping == Grouping::kernel  ? kernel.launch.name + kernel.launch.shape_text()
                              : grouping == Grouping::layer ? kernel.layer
                                                            : "";
      const auto [entry, is_new] = positions.try_emplace(key, scopes.size());
      if (is_new) scopes.emplace_back(scope_of(grouping, kernel)).groups.resize(runs.size());
      Scope& scope = scopes[entry->second];
      scope.groups[n].push_back(&kernel);
      scope.weight = std::max(scope.weight, times[entry->second] += kernel.value(duration));
    }
  }
  std::ranges::stable_sort(scopes, std::greater(), &Scope::weight);
  merge_the_smallest(scopes, grouping == Grouping::layer ? "layer" : "kernel");
  return scopes;
}

void write_hot_spots(JsonWriter& json, const KernelGroup& group) {
  json.objects(hottest_in(group, most_hot_spots), [&](const HotSpot& spot) {
    const auto& [kernel, instruction] = spot;
    json.key("kernel").value(page_name(std::string(kernel)));
    json.key("pc").value(instruction.pc);
    json.key("opcode").value(instruction.opcode);
    json.key("source").value(instruction.line == 0 ? "" : fmt::format("{}:{}", instruction.file, instruction.line));
    json.key("executed").value(instruction.executed);
    json.key("stall_cycles").value(instruction.stall_cycles);
  });
}

const KernelRecord& longest_of(const KernelGroup& group, const Columns& columns) {
  const auto duration = columns.find("duration_ns");
  return *std::ranges::max(group, {}, [&](const auto* one) { return one->value(duration); });
}

void write_scope_timeline(JsonWriter& json, Grouping grouping, const KernelGroup& group, const KernelTable& table) {
  if (grouping == Grouping::layer || group.empty()) return;
  const KernelRecord& longest = longest_of(group, table.columns);
  const bool joins = grouping == Grouping::run && group.size() > 1;
  Timeline timeline = joins ? joined_timeline(table, most_intervals) : coarsened(longest.timeline, most_intervals);
  if (timeline.empty()) return;
  json.key("sampled").value(!longest.timeline.empty());
  write_timeline(json.key("timeline"), timeline);
}

/// Of the group's longest launch, if the file says how it fits an SM.
void write_occupancy(JsonWriter& json, const KernelGroup& group, const Columns& columns) {
  const KernelRecord& kernel = longest_of(group, columns);
  const auto value = [&](std::string_view column) { return kernel.value(columns.find(column)); };
  if (!kernel.launch.block || !kernel.launch.grid || !has_value(value("occupancy.ctas_per_sm"))) return;
  const auto volume = [](const Shape& shape) { return 1.0 * shape[0] * shape[1] * shape[2]; };
  json.key("occupancy").object([&] {
    json.key("ctas").value(volume(*kernel.launch.grid));
    json.key("threads").value(volume(*kernel.launch.block));
    json.key("ctas_per_sm").value(value("occupancy.ctas_per_sm"));
    json.key("limit").value(kernel.occupancy_limit);
    json.key("registers").value(value("registers_per_thread"));
    json.key("shared_bytes").value(value("shared_bytes"));
  });
}

void write_group(JsonWriter& json, Grouping grouping, const KernelGroup& group, const RunResult& run) {
  const Columns& columns = run.table.columns;
  std::map<std::string, double> counters = summed_counters(group, columns);
  // Where kernels overlap, the run takes less than their sum.
  if (grouping == Grouping::run) {
    for (const auto& [name, total] : summed_counters({&run.total}, columns)) counters[name] = total;
  }
  json.key("launches").value(group.size());
  json.key("counters").map(counters);
  json.key("bounds").map(time_by_bound(group, columns));
  write_hot_spots(json.key("hot"), group);
  write_scope_timeline(json, grouping, group, run.table);
  if (grouping == Grouping::kernel && !group.empty()) write_occupancy(json, group, columns);
}

void write_scopes(JsonWriter& json, const std::vector<LabelledRun>& runs, Grouping grouping) {
  json.objects(scopes_of(runs, grouping), [&](const Scope& scope) {
    json.key("name").value(scope.name);
    json.key("full_name").value(scope.full_name);
    json.key("shape").value(scope.shape);
    json.key("runs").numbered_objects(
        runs.size(), [&](std::size_t n) { write_group(json, grouping, scope.groups[n], runs[n].result); });
  });
}

void write_node(JsonWriter& json, const NodeRecord& node) {
  json.key("gpus").value(node.gpus);
  json.key("shown_rank").value(node.shown_rank);
  json.key("ranks").array([&] {
    for (const auto& times : node.ranks) json.map(times);
  });
  std::vector<std::pair<LikeCollectives::Key, LikeCollectives>> longest(node.collectives.begin(),
                                                                        node.collectives.end());
  std::ranges::stable_sort(longest, std::greater(), [](const auto& entry) { return entry.second.duration_ns; });
  longest.resize(std::min(longest.size(), most_scopes));
  json.key("collectives").objects(longest, [&](const auto& entry) {
    const auto& [kind, group_size, bytes, method] = entry.first;
    json.key("kind").value(kind);
    json.key("group_size").value(group_size);
    json.key("bytes").value(bytes);
    json.key("method").value(method);
    json.key("calls").value(entry.second.calls);
    json.key("duration_ns").value(entry.second.duration_ns);
    json.key("exposed_ns").value(entry.second.exposed_ns);
  });
}

void write_findings(JsonWriter& json, const std::vector<FindingRecord>& findings) {
  json.objects(at_most(most_scopes, findings), [&](const FindingRecord& finding) {
    if (finding.kernel) json.key("kernel").value(*finding.kernel);
    if (finding.pc) json.key("pc").value(*finding.pc);
    json.key("name").value(page_name(finding.name));
    json.key("full_name").value(trace::demangled(finding.name));
    json.key("function").value(finding.function);
    json.key("launches").value(finding.launches);
    json.key("title").value(finding.title);
    json.key("where").value(finding.where);
    json.key("evidence").value(finding.evidence);
    json.key("advice").value(finding.advice);
    json.key("gain").value(finding.gain);
    json.key("replayed").value(finding.is_replayed);
  });
}

/// The code stays one text, which the page parses only if its reader turns to that function.
void write_source(JsonWriter& json, const std::vector<SourceRecord>& functions) {
  json.objects(at_most(most_scopes, functions), [&](const SourceRecord& function) {
    json.key("kernel").value(function.kernel);
    json.key("name").value(page_name(function.name));
    json.key("function").value(function.function);
    json.key("duration_ns").value(function.duration_ns);
    json.key("code").value(function.json);
  });
}

void write_run(JsonWriter& json, const LabelledRun& run) {
  const KernelTable& table = run.result.table;
  const auto validated = run.result.settings.find("validated");
  json.key("label").value(run.label);
  json.key("device").value(table.device);
  json.key("caches").value(!table.cold ? "" : *table.cold ? "cold caches" : "warm caches");
  json.key("unvalidated").value(validated != run.result.settings.end() && validated->second == "false");
  json.key("estimated").value(table.holds("error_ns"));
  json.key("warnings").list(table.warnings);
  json.key("peaks").map(run.result.peaks);
  json.key("bound").value(run.result.total.bound);
  for (const char* key : {"sm.warps", "gpc_sizes"}) {
    if (const auto setting = run.result.settings.find(key); setting != run.result.settings.end())
      json.key(key).value(setting->second);
  }
  write_node(json, run.result.node);
  if (run.result.findings) write_findings(json.key("findings"), *run.result.findings);
  write_source(json.key("source"), run.result.source);
}

/// Each setting that is not the same in all the runs that have settings, with its value in each run.
void write_differences(JsonWriter& json, const std::vector<LabelledRun>& runs) {
  std::map<std::string_view, std::vector<std::string_view>> values;
  for (std::size_t n = 0; n < runs.size(); ++n) {
    for (const auto& [key, value] : runs[n].result.settings) {
      values.try_emplace(key, runs.size()).first->second[n] = value;
    }
  }
  json.object([&] {
    for (const auto& [key, spellings] : values) {
      std::set<std::string_view> distinct(spellings.begin(), spellings.end());
      distinct.erase("");
      if (distinct.size() > 1 && key != "name" && key != "validated" && key != "compared" && key != "description")
        json.key(key).list(spellings);
    }
  });
}

void write_descriptions(JsonWriter& json, const auto& declarations) {
  json.object([&] {
    for (const auto& one : declarations) json.key(one.name).value(one.description);
  });
}

}  // namespace

void write_runs_page(const std::vector<LabelledRun>& runs, const TextSink& out) {
  const auto describe = [&](JsonWriter& json) {
    json.key("runs").objects(runs, [&](const LabelledRun& run) { write_run(json, run); });
    write_differences(json.key("differences"), runs);
    write_descriptions(json.key("stalls"), gpu::all_stalls);
    write_descriptions(json.key("units"), gpu::all_units);
    write_descriptions(json.key("components"), power::all_components);
    write_scopes(json.key("whole"), runs, Grouping::run);
    write_scopes(json.key("layers"), runs, Grouping::layer);
    write_scopes(json.key("kernels"), runs, Grouping::kernel);
  };
  write_page({"runs", "run_details", "ranks", "terms", "findings", "memory_chart", "occupancy", "source"}, describe,
             out);
}

}  // namespace warpstack::analysis
