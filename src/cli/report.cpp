#include <set>

#include "analysis/correlate/correlate.hpp"
#include "analysis/read/files.hpp"
#include "analysis/report/live_page.hpp"
#include "analysis/report/page.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace warpstack::cli {
namespace {

/// More could not be told apart by colour.
constexpr std::size_t most_compared_runs = 8;

struct ReportArguments {
  std::vector<std::string> inputs;
  std::string output;
};

/// The files' stems, or their paths if two stems are the same.
std::vector<std::string> labels_of(const std::vector<std::string>& paths) {
  std::vector<std::string> stems = list_of(paths, [](const std::filesystem::path& path) { return path.stem(); });
  return std::set(stems.begin(), stems.end()).size() == stems.size() ? stems : paths;
}

void refuse_untimed(const std::string& path, const analysis::KernelTable& table) {
  if (table.kernels.empty()) throw InputError("{}: holds no kernels", path);
  table.refuse_faulty("duration_ns");
  for (const auto& [column, fault] : table.faults) {
    if (table.holds(column)) table.refuse_faulty(column);
  }
  const auto duration = table.columns.find("duration_ns");
  for (const analysis::KernelRecord& kernel : table.kernels) {
    if (analysis::has_value(kernel.value(duration))) continue;
    throw InputError("{}: has no duration_ns, which a report needs", kernel.launch.place);
  }
}

void write_report(const std::vector<std::string>& inputs, const TextSink& out) {
  const std::vector<std::string> labels = labels_of(inputs);
  std::vector<analysis::LabelledRun> runs;
  for (const std::string& path : inputs) {
    if (analysis::is_trace(path))
      throw InputError("{}: is a trace; simulate it with 'warpstack sim --json FILE'", path);
    if (const std::optional<analysis::LiveRun> live = analysis::read_live_run(path)) {
      if (inputs.size() > 1) throw InputError("{}: is a live run, which needs a report of its own", path);
      return analysis::write_live_page(*live, out);
    }
    analysis::Document document = analysis::read_document(path);
    if (const auto* correlation = std::get_if<analysis::Correlation>(&document)) {
      if (inputs.size() > 1) throw InputError("{}: is a correlation, which needs a report of its own", path);
      return analysis::write_correlation_page(*correlation, out);
    }
    runs.push_back({labels[runs.size()], std::get<analysis::RunResult>(std::move(document))});
    refuse_untimed(path, runs.back().result.table);
  }
  analysis::write_runs_page(runs, out);
}

void run_report(const ReportArguments& arguments) {
  if (arguments.inputs.size() > most_compared_runs) {
    throw InputError("a report compares at most {} runs, not {}", most_compared_runs, arguments.inputs.size());
  }
  Destination page(arguments.output, {arguments.inputs.begin(), arguments.inputs.end()});
  write_report(arguments.inputs, page.sink());
  page.commit();
}

}  // namespace

void add_report(Command& program) {
  Command command = program.subcommand(
      "report", "Draw a run, a comparison of runs or a correlation as one web page",
      {"warpstack sim examples/atomics --timeline --json h100.json", "warpstack report h100.json -o report.html",
       "warpstack sim examples/atomics --timeline --json h200.json --gpu h200",
       "warpstack report h100.json h200.json -o comparison.html"});
  ReportArguments& arguments = command.runs_with(run_report);
  command
      .several("RESULT", arguments.inputs,
               "The JSON of sim, correlate or live. Further runs are compared with the first")
      .required("-o,--output", "FILE|-", arguments.output, "The HTML file to write");
}

}  // namespace warpstack::cli
