#include <fmt/format.h>
#include <unistd.h>

#include <memory>
#include <set>

#include "base/error.hpp"
#include "base/parameter_text.hpp"
#include "base/toml_values.hpp"
#include "cli/commands.hpp"
#include "cli/simulation.hpp"
#include "gpu/config/dependent_settings.hpp"
#include "gpu/config/machines.hpp"
#include "interop/accel_sim/statistics.hpp"
#include "interop/accel_sim/translation.hpp"
#include "run/simulate.hpp"
#include "trace/launches.hpp"
#include "trace/malformed.hpp"
#include "trace/source.hpp"

namespace warpstack::cli {
namespace {

namespace accel_sim = interop::accel_sim;

struct AccelSimArguments {
  std::vector<std::string> words;
  run::RunSpec spec;
  std::string toml;
};

/// Accel-Sim's scripts take any text on standard error for a failed job, so a run's remarks go with its statistics. A
/// user who has sent those to a file still sees them on the terminal.
class Remarks {
 public:
  explicit Remarks(bool has_statistics) : has_statistics_(has_statistics) {}

  void add(std::string_view kind, const std::string& text) {
    if (!given_.insert(text).second) return;
    if (has_statistics_) print(fmt::format("warpstack: {}: {}\n", kind, trace::printable(text)));
    const bool is_watched_apart = ::isatty(STDERR_FILENO) != 0 && ::isatty(STDOUT_FILENO) == 0;
    if (!has_statistics_ || is_watched_apart) print_message(kind, text);
  }

  /// For what is wrong with the job itself.
  void add_fault(const std::string& text) {
    if (given_.insert(text).second) warn(text);
  }

 private:
  bool has_statistics_;
  std::set<std::string> given_;
};

/// A machine, with the options that it was made from.
struct Translated {
  accel_sim::Options options;
  std::string base;
  /// The base machine's own files.
  Paths files;
  gpu::Settings settings;
};

Translated translate_arguments(const AccelSimArguments& arguments, accel_sim::Options options, int code_architecture) {
  std::string base = arguments.spec.gpu.empty() ? accel_sim::nearest_machine(options) : arguments.spec.gpu;
  ParameterFiles base_files = gpu::read_machine_files(base);
  ParameterFiles machine{.values = accel_sim::translate(options, gpu::make_settings(base_files.values),
                                                        {!arguments.spec.gpu.empty(), code_architecture}),
                         .paths = options.files()};
  GivenValues& values = machine.values;
  if (!values.empty()) values["name"] = {.value = "accel-sim"};
  // The options lie between `--set` and the base machine, as a file that extends it would.
  for (auto& [key, given] : values) given.depth = 1;
  for (auto& [key, given] : base_files.values) ++given.depth;
  for (const std::string& assignment : arguments.spec.machine_overrides()) {
    auto [key, given] = parse_override(assignment);
    values[key] = std::move(given);
  }
  if (!values.empty()) values["validated"] = values["compared"] = {.value = false};
  values.merge(base_files.values);
  gpu::let_dependents_follow(machine);
  return {std::move(options), std::move(base), base_files.paths, gpu::make_settings(std::move(values))};
}

void remark_on_options(Translated& machine, Remarks& remarks) {
  for (const auto& [text, is_typed] : accel_sim::complaints_about(machine.options, machine.settings.architecture))
    is_typed ? remarks.add_fault(text) : remarks.add("warning", text);
  const std::vector<std::string> missing = accel_sim::parts_left_out(machine.options);
  remarks.add("note", fmt::format("what the options do not give is as in {}{}{}", machine.base,
                                  missing.empty() ? "" : ", including ", fmt::join(missing, ", ")));
}

void write_machine(const gpu::Settings& settings, Destination& out) {
  out.write_whole("# Written by `warpstack accel-sim`. Each origin names the option that a value came from, if any.\n" +
                  to_toml_file(settings.in.declared()));
}

void refuse_options_of_a_run(const run::RunSpec& spec) {
  for (const run::RunOption& option : run::run_options()) {
    const bool is_allowed = option.name == "gpu" || option.name == "set" || option.name == "threads";
    if (!is_allowed && !option.arguments_for(spec).empty()) throw InputError("--{} needs -trace", option.name);
  }
  if (!spec.overrides_under("power.").empty()) throw InputError("--set power.KEY needs -trace");
}

void run_accel_sim(AccelSimArguments& arguments, const Command& command) {
  run::RunSpec& spec = arguments.spec;
  const accel_sim::Options options(arguments.words);
  Translated machine = translate_arguments(arguments, options, 0);
  const gpu::Options how = accel_sim::run_options(machine.options, machine.settings, spec.options());
  const accel_sim::Option* named_trace = machine.options.take("-trace");
  if (named_trace != nullptr && named_trace->value.empty()) named_trace->refuse("followed by a kernelslist.g");
  spec.trace = named_trace != nullptr ? named_trace->value : "traces/kernelslist.g";

  const bool simulates = named_trace != nullptr || arguments.toml.empty();
  if (simulates && (arguments.toml == "-" || spec.json == "-" || spec.csv == "-"))
    throw InputError("--json, --csv or --toml needs a file, since the statistics take standard output");
  Paths inputs = simulates ? trace::files_of(spec.trace) : Paths();
  machine.files.insert(machine.files.end(), options.files().begin(), options.files().end());
  inputs.insert(inputs.end(), machine.files.begin(), machine.files.end());
  Destination toml(arguments.toml, inputs);
  Remarks remarks(simulates);
  if (!simulates) {
    refuse_options_of_a_run(spec);
    remark_on_options(machine, remarks);
    return write_machine(machine.settings, toml);
  }

  // Accel-Sim runs the traced grid on any machine.
  spec.as_traced = true;
  Simulation simulation(spec, command, spec.details, arguments.toml);
  const trace::Trace& trace = simulation.load(machine.settings, machine.files);
  const auto launches = trace::launches_in(trace);
  const int code_architecture = launches.empty() ? 0 : static_cast<int>(launches.front().second.architecture);
  const gpu::Settings settings = translate_arguments(arguments, options, code_architecture).settings;
  static_cast<void>(run::preflight(trace, settings));
  write_machine(settings, toml);
  accel_sim::write_banner(print);
  remark_on_options(machine, remarks);
  for (const std::string& warning : trace.warnings()) remarks.add_fault(warning);

  const auto remark = [&](const std::string& warning) { remarks.add("warning", warning); };
  // Accel-Sim keeps its clock however long a run is.
  simulation.run(settings, how, false, remark, [&](const output::Report& report) {
    if (spec.details) output::write_details(report, print);
    accel_sim::write_statistics(trace, report.settings, how.limits, report.result, report.host.wall_seconds, print);
  });
}

}  // namespace

void add_accel_sim(Command& program) {
  const auto arguments = std::make_shared<AccelSimArguments>();
  Command command = program.subcommand(
      "accel-sim", "Stand in for accel-sim.out: take its options, and print its statistics",
      {"warpstack accel-sim -trace examples/strided/kernelslist.g -config examples/gpgpusim.config",
       "warpstack accel-sim -config examples/gpgpusim.config -gpgpu_n_clusters 64 --toml my-gpu.toml"});
  declare_run_options(command, arguments->spec);
  command
      .foreign_words(
          "-trace LIST -config FILE... -OPTION VALUE...", arguments->words,
          "As accel-sim.out takes them. They change the machine of --gpu, or else that of their compute capability")
      .option("--toml", "FILE|-", arguments->toml, "Write the resulting machine. Without -trace, do only that")
      .runs([arguments, command] { run_until_stopped(arguments->spec, [&] { run_accel_sim(*arguments, command); }); });
}

}  // namespace warpstack::cli
