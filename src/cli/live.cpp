#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <memory>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/process.hpp"
#include "base/temporary_folder.hpp"
#include "cli/commands.hpp"
#include "cli/flash/arguments.hpp"
#include "instrument/instrumented_program.hpp"
#include "live/chosen_profile.hpp"
#include "live/report.hpp"
#include "live/request_log.hpp"
#include "output/policy_list.hpp"
#include "run/plugins/plugin.hpp"

namespace warpstack::cli {
namespace {

struct LiveArguments {
  ProfileArguments profile;
  std::string mode{name_of(flash::Mode::fast)};
  std::string time_scale = "1";
  std::string timeout = "10";
  std::string json;
  std::string requests;
  live::Options options;
  std::vector<std::string> command;
};

live::Options live_options_of(const LiveArguments& arguments, const std::vector<std::string>& given) {
  live::Options options = arguments.options;
  const auto is_given = [&](const char* name) {
    return std::ranges::any_of(given, [&](const std::string& option) { return option.starts_with(name); });
  };
  options.given = {is_given("--profile="), is_given("--mode="), is_given("--time-scale="), is_given("--timeout=")};
  options.profile = arguments.profile.name;
  options.overrides = arguments.profile.overrides;
  options.set_mode(arguments.mode);
  options.time_scale = number_of_option<double>("--time-scale", arguments.time_scale, live::Options::time_scales.least,
                                                live::Options::time_scales.most);
  options.timeout = std::chrono::nanoseconds(
      std::llround(number_of_option<double>("--timeout", arguments.timeout, 1e-3, 3600) * 1e9));
  options.plugins = list_of(run::loaded_plugins(), [](const run::Plugin& one) { return one.built.library.string(); });
  options.logs_requests = !arguments.requests.empty();
  static_cast<void>(options.rules());
  return options.paced_by_profile();
}

void export_requests(const std::filesystem::path& folder, Destination& to) {
  const std::vector<std::filesystem::path> logs = live::RequestLog::all_in(folder);
  if (logs.size() > 1)
    warn(fmt::format("{} processes had a flash; --export has the requests of the busiest", logs.size()));
  if (logs.empty()) return;
  const TextSink sink = to.sink();
  std::ifstream file(logs.front());
  // A process that was killed may have left half a line.
  for (std::string line; std::getline(file, line) && !file.eof();) sink(line + '\n');
}

/// Returns the exit status.
int run_live(const LiveArguments& arguments, const std::vector<std::string>& given) {
  live::Options options = live_options_of(arguments, given);
  flash::Profile profile = options.load_profile();
  if (!profile.paths.empty() && std::filesystem::exists(options.profile)) {
    // Each process reads it again, perhaps from another folder.
    if (!std::filesystem::is_regular_file(options.profile))
      throw InputError("{}: the profile must be a regular file", options.profile);
    options.profile = std::filesystem::absolute(options.profile);
  }
  instrument::InstrumentedProgram program(arguments.command);
  Paths inputs = profile.paths;
  inputs.insert(inputs.end(), arguments.command.begin(), arguments.command.end());
  refuse_shared_outputs({arguments.json, arguments.requests});
  Destination json(arguments.json, inputs);
  Destination requests(arguments.requests, inputs);
  program.check_machine();

  // It holds the records of the program's processes.
  const TemporaryFolder folder("warpstack-live");
  options.folder = folder.path();
  const auto start = std::chrono::steady_clock::now();
  const int status =
      program.run({options.leave_in_folder()}, json.is_standard_output() || requests.is_standard_output());
  const std::chrono::nanoseconds wall = std::chrono::steady_clock::now() - start;
  const live::Record record = live::read_records(folder.path());
  if (record.choice && record.choice != choice_of(options, profile)) {
    options.mode = record.choice->mode;
    options.by_line = record.choice->by_line;
    options.time_scale = record.choice->time_scale;
    profile = collect_profile(folder.path(), *record.choice);
  }
  const live::Report report{options, profile, record, wall, live::Breakdown::of_all_in(folder.path())};
  if (json.wanted()) {
    JsonWriter writer(json.sink(), 2);
    writer.object([&] {
      report.write_json(writer);
      output::write_plugins(writer.key("plugins"), profile.settings.in.declared());
    });
  }
  json.commit();
  if (requests.wanted()) export_requests(folder.path(), requests);
  requests.commit();
  report.write_text([](std::string_view text) { write_all(STDERR_FILENO, text); });
  for (const std::string& warning : report.warnings()) warn(warning);
  if (!report.error().empty()) print_message("error", report.error());
  flush_standard_output();
  return status != 0 || report.error().empty() ? status : EXIT_FAILURE;
}

}  // namespace

void add_live(Command& program) {
  const auto arguments = std::make_shared<LiveArguments>();
  Command command = program.subcommand(
      "live", "Run a program on a real GPU as if some of its memory were flash",
      {"warpstack live --profile nominal --place 'size>=16MiB' -- ./program  # needs a GPU",
       "warpstack live --mode reference --time-scale 20 --json run.json -- python model.py  # needs a GPU"});
  arguments->profile.declare(command);
  command
      .repeated("--place", "RULE", arguments->options.place,
                "Allocations to put in flash: 'size>=16MiB' or 'allocation=2-5'")
      .choice("--mode", live::Options::mode_names(), arguments->mode,
              "The detailed model on the host, the one on the GPU, that one checked by the first, or the first line by "
              "line")
      .option("--time-scale", "FACTOR", arguments->time_scale, "Makes the flash so many times slower")
      .option("--timeout", "SECONDS", arguments->timeout, "The longest that the GPU may wait for a page")
      .flag("--allow-unmodeled", arguments->options.allow_unmodeled,
            "Run kernels that cannot be covered, and count them")
      .flag("--ptx", arguments->options.uses_ptx, "Put the probes into PTX, as on GPUs other than Hopper")
      .option("--json", "FILE", arguments->json, "Write the report here, or to standard output for -")
      .option("--export", "FILE", arguments->requests, "In the reference mode, write the GPU's requests as a trace")
      .rest("COMMAND", arguments->command, "The program and its arguments")
      .runs([arguments, command] {
        if (const int status = run_live(*arguments, command.given_options()); status != 0) std::exit(status);
      });
}

}  // namespace warpstack::cli
