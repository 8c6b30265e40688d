#include "cli/commands.hpp"
#include "cli/recording.hpp"

namespace warpstack::cli {
namespace {

void run_trace(const RecordingArguments& arguments) {
  run_recording(arguments,
                [&] { return tracer::trace_program(arguments.command, arguments.selection, arguments.output); });
}

}  // namespace

void add_trace(Command& program) {
  Command command = program.subcommand("trace", "Record what a CUDA or PyTorch program runs on a real GPU",
                                       {"warpstack trace -o run.wst -- python model.py",
                                        "warpstack trace -o gemms.wst --range 'step 3' --kernel '*gemm*' -- ./train"});
  add_recording_options(command, command.runs_with(run_trace));
}

}  // namespace warpstack::cli
