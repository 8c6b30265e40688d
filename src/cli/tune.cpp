#include <algorithm>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/progress_bar.hpp"
#include "gpu/config/machines.hpp"
#include "run/traced_card.hpp"
#include "tune/fit.hpp"
#include "tune/measure/measure.hpp"
#include "tune/power/activity_rows.hpp"
#include "tune/power/power_fit.hpp"

namespace warpstack::cli {
namespace {

struct TuneArguments {
  std::string output;
  std::string base;
  std::string save;
  std::string from;
  std::vector<std::string> programs;
  bool power = false;
  bool complete = false;
};

void refuse_bad_tune_options(const TuneArguments& arguments) {
  const std::string& output = arguments.output;
  const std::string& save = arguments.save;
  if (output.empty() && save.empty() && arguments.from.empty()) {
    throw InputError("tune needs -o FILE for the machine, --save FILE for the measurements, or --from FILE");
  }
  if (!arguments.from.empty() && (!save.empty() || !arguments.programs.empty())) {
    throw InputError("--from measures nothing, so it cannot go with --save or --only");
  }
  if (arguments.power && !arguments.programs.empty())
    throw InputError("--power needs all its programs, so it cannot go with --only");
  if (output == "-" && save == "-") throw InputError("-o and --save cannot both go to standard output");
  if (!output.empty() && !save.empty()) refuse_to_overwrite(output, {save}, "the file for the measurements");
}

/// They are saved before anything else can go wrong.
tune::Measurements measure_this_gpu(const TuneArguments& arguments, const gpu::Settings& base, Destination& saved) {
  const auto count_activity = [&](const std::filesystem::path& path, std::string_view listing) {
    return tune::activity_rows(path, listing, base);
  };
  const tune::Measured measured =
      tune::measure(arguments.power ? tune::power_programs() : tune::choose_programs(arguments.programs),
                    ProgressBar("measuring").listener(), count_activity);
  for (const std::string& warning : measured.warnings) warn(warning);
  saved.write_whole(measured.csv);
  return tune::Measurements::parse(measured.csv, "measurements");
}

void fit_power_model(const tune::Measurements& measurements, const std::string& source, const gpu::Settings& base,
                     Destination& output, bool quiet) {
  const tune::PowerMeasurements measured = tune::power_measurements_in(measurements, source);
  const power::Model model = tune::fit_power(measured, base, source);
  for (const std::string& warning : measured.warnings) warn(warning);
  output.write_whole(tune::power_file(model, measurements));
  if (!quiet) tune::write_power_findings(model, measured, print);
}

/// Unless one is named, it is the built-in machine that is nearest to the card. Either way it runs the card's code.
GivenValues base_for(const tune::Measurements& measurements, const TuneArguments& arguments, GivenValues named) {
  const isa::Generation* generation = tune::generation_of(measurements);
  if (generation == nullptr) return named;
  GivenValues base = arguments.base.empty()
                         ? gpu::read_machine_files(run::nearest_machine(generation->architecture, 0).name).values
                         : std::move(named);
  const ParameterValue architecture = std::int64_t{generation->architecture};
  if (base["architecture"].value != architecture)
    base["architecture"] = {.value = architecture, .origin = "measured: card (architecture)"};
  return base;
}

void run_tune(const TuneArguments& arguments) {
  refuse_bad_tune_options(arguments);
  const ParameterFiles base = gpu::read_machine_files(arguments.base.empty() ? gpu::default_machine : arguments.base);
  const gpu::Settings machine = gpu::make_settings(base.values);  // A mistake in it must not cost a measurement.
  Paths inputs = base.paths;
  if (!arguments.from.empty()) inputs.emplace_back(arguments.from);
  Destination output(arguments.output, inputs);
  Destination saved(arguments.save, inputs);

  const tune::Measurements measurements =
      arguments.from.empty() ? measure_this_gpu(arguments, machine, saved) : tune::Measurements::read(arguments.from);
  if (saved.wanted() && !output.wanted()) return;
  if (arguments.power) {
    return fit_power_model(measurements, arguments.from.empty() ? "the measurements" : arguments.from, machine, output,
                           output.is_standard_output() || saved.is_standard_output());
  }

  const tune::Fit fit = tune::fit(measurements, base_for(measurements, arguments, base.values), tune::all_rules(),
                                  ProgressBar("fitting").listener());
  const auto left = std::ranges::count_if(fit.findings, [](const tune::Finding& one) { return !one.problem.empty(); });
  if (left == std::ssize(fit.findings)) {
    throw InputError("{}: no parameter follows from these measurements; the first rule says: {}",
                     arguments.from.empty() ? "--only" : arguments.from, fit.findings.front().problem);
  }
  output.write_whole(tune::machine_file(fit, measurements, arguments.complete));
  if (output.is_standard_output() || saved.is_standard_output()) {
    for (const tune::Finding& finding : fit.findings) {
      if (!finding.problem.empty()) warn(fmt::format("{} is as in the base machine: {}", finding.key, finding.problem));
    }
  } else {
    tune::write_findings(fit, print);
  }
}

}  // namespace

void add_tune(Command& program) {
  Command command =
      program.subcommand("tune", "Measure a GPU with microbenchmarks, and write a machine file for it",
                         {"warpstack tune -o my-gpu.toml --save my-gpu.csv  # needs a GPU",
                          "warpstack tune --from examples/h200-measurements.csv --base h200 -o my-h200.toml",
                          "warpstack tune --power -o my-power.toml --save my-power.csv  # needs a GPU"});
  TuneArguments& arguments = command.runs_with(run_tune);
  command.option("-o,--output", "FILE|-", arguments.output, "Write the machine as TOML")
      .option("--base", "NAME|FILE", arguments.base,
              "The machine that gives what is not measured (default: one of the card's generation)")
      .flag("--complete", arguments.complete, "Also write the parameters that are as in h100")
      .option("--save", "FILE|-", arguments.save, "Keep the measurements as CSV; without -o, only measure")
      .option("--from", "FILE", arguments.from, "Start from saved measurements, which needs no GPU")
      .repeated("--only", "PROGRAM", arguments.programs, "Run only these microbenchmarks, such as pipes or tma_load")
      .flag("--power", arguments.power, "Measure and fit power coefficients for 'sim --power' instead of a machine");
}

}  // namespace warpstack::cli
