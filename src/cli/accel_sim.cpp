#include <fmt/format.h>

#include <chrono>
#include <memory>

#include "base/error.hpp"
#include "base/parameter_text.hpp"
#include "base/suggest.hpp"
#include "base/toml_values.hpp"
#include "cli/accel_sim/statistics.hpp"
#include "cli/accel_sim/translation.hpp"
#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/trace_input.hpp"
#include "gpu/machines.hpp"
#include "run/simulate.hpp"

namespace warpstack::cli {
namespace {

struct AccelSimArguments {
  std::vector<std::string> words;
  std::string machine;
  std::vector<std::string> overrides;
  std::optional<int> threads = 1;
  std::string toml;
};

/// One warning for those in files, and one for each that the user typed.
void list_unused(const accel_sim::Options& options, const std::string& machine, bool offer_toml) {
  std::vector<std::string> in_files;
  for (const accel_sim::Option& option : options.unused()) {
    if (!option.place.empty()) {
      in_files.push_back(option.name);
      continue;
    }
    std::vector<std::string> others = options.known_names();
    const bool is_known = std::erase(others, option.name) > 0;
    warn(fmt::format("{} {} has no counterpart here, and is ignored{}", option.name, option.value,
                     is_known ? "" : did_you_mean(option.name, others)));
  }
  if (in_files.empty()) return;
  warn(fmt::format("these have no counterpart, so the values of {} stand in: {}", machine, fmt::join(in_files, " ")));
  if (offer_toml) print_message("note", "--toml FILE writes the resulting machine, for 'warpstack sim --gpu FILE'");
}

void write_machine(const gpu::Settings& settings, Destination& out) {
  std::vector<Parameter> parameters = settings.in.declared();
  std::erase_if(parameters, [](const Parameter& one) { return one.key == "name" || one.key == "validated"; });
  out.sink()("# Written by `warpstack accel-sim`. Each origin names the option that a value came from, if any.\n" +
             to_toml_file(parameters));
  out.close();
  out.commit();
}

void run_accel_sim(const AccelSimArguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  accel_sim::Options options(arguments.words);
  const std::string base = arguments.machine.empty() ? accel_sim::nearest_machine(options) : arguments.machine;
  ParameterFiles machine = gpu::read_machine_files(base);
  GivenValues values = accel_sim::translate(options, gpu::make_settings(machine.values));
  for (const std::string& assignment : arguments.overrides) {
    auto [key, given] = parse_override(assignment);
    values[key] = std::move(given);
  }
  if (!values.empty()) {
    values.try_emplace("name", GivenValue{.value = "accel-sim"});
    values["validated"] = {.value = false};
  }
  values.merge(machine.values);
  const gpu::Settings settings = gpu::make_settings(std::move(values));
  const gpu::Options how{.cold = options.integer("-gpgpu_flush_l2_cache", 0) != 0, .threads = *arguments.threads};
  const accel_sim::Option* named_trace = options.take("-trace");
  if (named_trace != nullptr && named_trace->value.empty()) named_trace->refuse("followed by a kernelslist.g");

  const bool simulates = named_trace != nullptr || arguments.toml.empty();
  if (simulates && arguments.toml == "-")
    throw InputError("--toml needs a file, since the statistics take standard output");
  const std::string path = named_trace != nullptr ? named_trace->value : "traces/kernelslist.g";
  Paths inputs = simulates ? trace::files_of(path) : Paths();
  inputs.insert(inputs.end(), options.files().begin(), options.files().end());
  inputs.insert(inputs.end(), machine.paths.begin(), machine.paths.end());
  Destination toml(arguments.toml, inputs);
  list_unused(options, base, !toml.wanted());
  if (toml.wanted()) write_machine(settings, toml);
  if (!simulates) return;

  const trace::Trace trace = open_trace(path, {});
  RunWarnings warnings(trace, settings);
  const run::Result result = run::simulate(trace, settings, how, ProgressBar("simulating").listener());
  warnings.add(result);
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
  accel_sim::write_statistics(trace, settings, result, wall.count(), print);
}

}  // namespace

void add_accel_sim(Command& program) {
  const auto arguments = std::make_shared<AccelSimArguments>();
  program
      .subcommand("accel-sim", "Stand in for accel-sim.out: take its options, and print its statistics",
                  {"warpstack accel-sim -trace examples/strided/kernelslist.g -config examples/gpgpusim.config",
                   "warpstack accel-sim -config examples/gpgpusim.config -gpgpu_n_clusters 64 --toml my-gpu.toml"})
      .foreign_words("-trace LIST -config FILE... -OPTION VALUE...", arguments->words, "As accel-sim.out takes them")
      .option("--gpu", "NAME|FILE", arguments->machine,
              "The machine that gives what the options do not (default: by compute capability)")
      .repeated("--set", "KEY=VALUE", arguments->overrides, set_help)
      .integer("--threads", 1, 1024, arguments->threads, "Host threads; results do not depend on them")
      .option("--toml", "FILE|-", arguments->toml, "Write the resulting machine. Without -trace, do only that")
      .runs([arguments] { run_accel_sim(*arguments); });
}

}  // namespace warpstack::cli
