#include "analysis/correlate/correlate.hpp"

#include <algorithm>
#include <limits>

#include "analysis/correlate/measured_files.hpp"
#include "analysis/correlate/writers.hpp"
#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/simulation.hpp"
#include "gpu/config/machines.hpp"
#include "run/plugins/plugin.hpp"
#include "trace/source.hpp"

namespace warpstack::cli {
namespace {

struct CorrelateArguments {
  std::vector<std::string> simulated;
  std::vector<std::string> measured;
  std::vector<std::string> counters;
  std::optional<int> floor = analysis::default_floor;
  /// Only its options for the machine are declared.
  run::RunSpec spec;
  bool measured_clocks = false;
  bool warm = false;
  std::string json;
  std::string csv;
};

/// An option that cannot take effect must not seem to.
void refuse_needless_options(const CorrelateArguments& arguments) {
  const auto result = std::find_if_not(arguments.simulated.begin(), arguments.simulated.end(), analysis::is_trace);
  if (result == arguments.simulated.end()) return;
  const char* option = arguments.measured_clocks           ? "--measured-clocks"
                       : !arguments.spec.gpu.empty()       ? "--gpu"
                       : arguments.spec.device             ? "--device"
                       : !arguments.spec.overrides.empty() ? "--set"
                       : !arguments.spec.power.empty()     ? "--power"
                       : !run::loaded_plugins().empty()    ? "--plugin"
                                                           : nullptr;
  if (option != nullptr) throw InputError("{}: is a finished result, and {} needs its trace", *result, option);
}

/// A correlation is of one machine.
run::MachineChoice machine_of(const CorrelateArguments& arguments) {
  std::optional<run::MachineChoice> first;
  for (const std::string& path : arguments.simulated) {
    if (!analysis::is_trace(path)) continue;
    run::RunSpec spec = arguments.spec;
    spec.trace = path;
    const run::MachineChoice choice = spec.choose_machine();
    if (first && first->name != choice.name)
      throw InputError("{}: is for {}, and an earlier trace for {}; choose with --gpu", path, choice.name, first->name);
    if (!first || first->warning.empty()) first = choice;
  }
  return first.value_or(run::MachineChoice{std::string(gpu::default_machine)});
}

void run_correlate(const CorrelateArguments& arguments) {
  if (arguments.measured.empty()) throw InputError("--measured is required; see 'warpstack correlate --help'");
  refuse_needless_options(arguments);
  const run::MachineChoice chosen = machine_of(arguments);
  const ParameterFiles machine = gpu::read_machine_files(chosen.name, arguments.spec.machine_overrides());
  const analysis::CorrelationRequest request{
      .measured = analysis::measured_files({arguments.measured.begin(), arguments.measured.end()}),
      .simulated = {arguments.simulated.begin(), arguments.simulated.end()},
      .counters = arguments.counters,
      .floor = static_cast<double>(*arguments.floor),
      .machine = machine.values,
      .power = arguments.spec.load_power(gpu::make_settings(machine.values)),
      .at_measured_clocks = arguments.measured_clocks,
      .warm = arguments.warm,
      .threads = arguments.spec.options().threads,
      .device = arguments.spec.device};

  Paths inputs = request.measured;
  inputs.insert(inputs.end(), machine.paths.begin(), machine.paths.end());
  inputs.insert(inputs.end(), request.power.paths.begin(), request.power.paths.end());
  for (const auto& path : request.simulated) {
    const Paths files = analysis::is_trace(path) ? trace::files_of(path) : Paths{path};
    inputs.insert(inputs.end(), files.begin(), files.end());
  }
  refuse_shared_outputs({arguments.json, arguments.csv});
  Destination json(arguments.json, inputs);
  Destination csv(arguments.csv, inputs);

  std::optional<StandardOutputDiversion> diversion;
  if (json.is_standard_output() || csv.is_standard_output()) diversion.emplace();
  analysis::Correlation correlation = analysis::correlate(request, ProgressBar("simulating").listener());
  diversion.reset();
  if (!chosen.warning.empty()) correlation.warnings.push_back(chosen.warning);
  for (const std::string& warning : correlation.warnings) warn(warning);
  if (json.wanted()) analysis::write_correlation_json(correlation, json.sink());
  if (csv.wanted()) analysis::write_correlation_csv(correlation, csv.sink());
  if (!commit_together({&json, &csv})) analysis::write_correlation_text(correlation, print);
}

}  // namespace

void add_correlate(Command& program) {
  Command command = program.subcommand(
      "correlate", "Compare simulated kernels with a real card's counters",
      {"warpstack correlate --measured examples/h100.csv examples/*/",
       "warpstack correlate --measured examples/h100.csv examples/atomics --measured-clocks --csv -"});
  CorrelateArguments& arguments = command.runs_with(run_correlate);
  declare_run_options(command, arguments.spec, {"gpu", "device", "set", "threads", "power"});
  command.several("INPUT", arguments.simulated, "Traces to simulate, or the JSON or CSV results of sim")
      .repeated("--measured", "FILE", arguments.measured,
                "The CSV of 'warpstack profile' or of 'ncu --csv', or a folder of run_hw.py")
      .repeated("--counter", "NAME", arguments.counters, "Compare only this counter")
      .integer("--floor", 0, std::numeric_limits<int>::max(), arguments.floor,
               "Give no error for memory traffic that was measured below this")
      .flag("--measured-clocks", arguments.measured_clocks, "Run each kernel at the clocks that the card had")
      .flag("--warm", arguments.warm, "Caches were not emptied between kernels, whatever the measurement says")
      .option("--json", "FILE|-", arguments.json, "Write the figures and every pair as JSON, which report takes")
      .option("--csv", "FILE|-", arguments.csv, "Write a row for each kernel as CSV");
}

}  // namespace warpstack::cli
