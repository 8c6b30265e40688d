#include "gpu/config/machines.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/parameter_text.hpp"
#include "base/text_table.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "trace/malformed.hpp"

namespace warpstack::cli {
namespace {

struct MachinesArguments {
  std::string machine;
  std::vector<std::string> overrides;
  bool toml = false;
};

void list_machines() {
  TextTable table({"machine", "validated against hardware", "compared with published times", "architecture"});
  for (const std::string& name : gpu::built_in_machines()) {
    const gpu::Settings machine = gpu::load_machine(name);
    table.add({name, machine.validated ? "yes" : "no", machine.compared ? "yes" : "no",
               fmt::format("sm_{}", machine.architecture)});
  }
  table.write(print);
}

void show_parameters(const gpu::Settings& settings) {
  for (const Parameter& parameter : grouped_by_section(settings.in.declared())) {
    const GivenValue& given = parameter.given;
    const std::string unit = parameter.unit.empty() ? "" : ' ' + parameter.unit;
    const std::string origin = given.origin.empty() ? given.place : fmt::format("{}, {}", given.origin, given.place);
    print(fmt::format("{} = {}{}  ({})\n    {}\n", parameter.key, trace::printable(to_toml(given.value)), unit,
                      trace::printable(origin), parameter.description));
  }
}

void print_as_toml(const gpu::Settings& settings) {
  print(fmt::format("# Starts from {}. What is left out comes from {}.\n", trace::printable(settings.name),
                    gpu::default_machine));
  print(to_toml_file(settings.in.declared()));
}

void run_machines(const MachinesArguments& arguments) {
  if (arguments.machine.empty()) {
    if (arguments.toml || !arguments.overrides.empty()) throw InputError("--toml and --set need a MACHINE");
    return list_machines();
  }
  const gpu::Settings settings = gpu::load_machine(arguments.machine, arguments.overrides);
  (arguments.toml ? print_as_toml : show_parameters)(settings);
}

}  // namespace

void add_machines(Command& program) {
  Command command = program.subcommand(
      "machines", "List the built-in machines, or show one's parameters",
      {"warpstack machines", "warpstack machines h200", "warpstack machines h100 --toml > my-gpu.toml"});
  MachinesArguments& arguments = command.runs_with(run_machines);
  command.option("MACHINE", "", arguments.machine, "A built-in machine or a TOML file")
      .repeated("--set", "KEY=VALUE", arguments.overrides, "Change a parameter")
      .plugins()
      .flag("--toml", arguments.toml, "Print a machine file to start your own from");
}

}  // namespace warpstack::cli
