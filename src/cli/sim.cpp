#include <memory>

#include "cli/commands.hpp"
#include "cli/simulation.hpp"
#include "gpu/config/machines.hpp"

namespace warpstack::cli {
namespace {

void run_sim(const run::RunSpec& spec, const Command& command) {
  Simulation simulation(spec, command, true);
  const gpu::Options options = spec.options();
  const run::MachineChoice chosen = spec.choose_machine();
  if (!chosen.warning.empty()) simulation.add_warning(chosen.warning);
  ParameterFiles files = gpu::read_machine_files(chosen.name, spec.machine_overrides());
  const gpu::Settings machine = gpu::make_settings(std::move(files.values));
  simulation.load(machine, files.paths);
  simulation.run(machine, options, true, warn, [&](const output::Report& report) {
    (spec.details       ? output::write_details
     : spec.all_kernels ? output::write_all_kernels
                        : output::write_summary)(report, print);
  });
}

}  // namespace

void add_sim(Command& program) {
  const auto spec = std::make_shared<run::RunSpec>();
  Command command =
      program.subcommand("sim", "Replay a trace on a GPU model",
                         {"warpstack sim examples/strided",
                          "warpstack sim examples/strided --gpu h200 --cold --kernel 1 --details --json result.json",
                          "warpstack sim examples/atomics --timeline --interval 200 --perfetto events.json --warp 0:0",
                          "warpstack sim examples/decode_layer.wst --kernel 4 --flash nominal --place '*.weight'"});
  declare_run_options(command.required("TRACE", "", spec->trace, trace_help), *spec);
  command.runs([spec, command] { run_until_stopped(*spec, [&] { run_sim(*spec, command); }); });
}

}  // namespace warpstack::cli
