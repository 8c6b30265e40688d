#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/recording.hpp"
#include "executor/launcher/launcher.hpp"
#include "gpu/config/machines.hpp"
#include "gpu/decode/sm_limits.hpp"
#include "isa/generation.hpp"

namespace warpstack::cli {
namespace {

struct ExecuteArguments {
  std::string machine{gpu::default_machine};
  std::vector<std::string> overrides;
  std::optional<int> threads;
  RecordingArguments recording;
};

executor::DeviceProperties device_for(const ExecuteArguments& arguments) {
  const gpu::Settings machine = gpu::load_machine(arguments.machine, arguments.overrides);
  if (isa::find_generation(machine.architecture) == nullptr) {
    throw InputError(
        "the executor runs code for {}, and {} is sm_{}; execute for another machine, and give this one to 'warpstack "
        "sim'",
        isa::generation_names(), machine.name, machine.architecture);
  }
  std::vector<int> groups = machine.gpc_sizes;
  groups.front() -= machine.loose_sms();
  groups.insert(groups.end(), machine.loose_sms() / 2, 2);
  return {.name = machine.name,
          .architecture = static_cast<std::uint32_t>(machine.architecture),
          .cluster_groups = std::move(groups),
          .sm = gpu::sm_limits(machine),
          .l2_bytes = machine.l2.bytes(),
          .memory_bytes = std::llround(machine.dram.stacks * machine.dram.stack_capacity * kib * mib),
          .memory_bus_bits = machine.dram.channels * machine.dram.pseudo_channels * machine.dram.bus_width,
          .sm_megahertz = static_cast<int>(machine.sm.clock),
          .memory_megahertz = static_cast<int>(machine.dram.clock)};
}

void run_execute(const ExecuteArguments& arguments) {
  const executor::DeviceProperties device = device_for(arguments);
  const RecordingArguments& recording = arguments.recording;
  run_recording(recording, [&] {
    return executor::execute_program(recording.command, device, arguments.threads, recording.selection,
                                     recording.output);
  });
}

void print_properties(const ExecuteArguments& arguments) { print(device_for(arguments).to_json() + "\n"); }

void add_machine_options(Command& command, ExecuteArguments& arguments) {
  command
      .option("--gpu", "MACHINE", arguments.machine, "The GPU that the program sees: a built-in machine or a TOML file")
      .repeated("--set", "KEY=VALUE", arguments.overrides, "Change a parameter of the machine");
}

}  // namespace

void add_execute(Command& program) {
  Command command =
      program.subcommand("execute", "Run a CUDA program on the CPU, with no GPU, and record its trace",
                         {"warpstack execute -o run.wst -- examples/transpose.cu",
                          "warpstack execute -o run.wst --gpu h200 --kernel 'tiled*' -- examples/transpose.cu 256"});
  ExecuteArguments& arguments = command.runs_with(run_execute);
  add_machine_options(command, arguments);
  command.integer("--threads", 1, 1024, arguments.threads, "Threads that run CTAs; by default, one for each core");
  add_recording_options(command, arguments.recording);

  // For the Python package.
  Command properties = program.subcommand("device-properties", "Describe a machine to the executor", {});
  add_machine_options(properties.hide(), properties.runs_with(print_properties));
}

}  // namespace warpstack::cli
