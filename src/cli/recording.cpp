#include "cli/recording.hpp"

#include <cstdlib>

#include "base/process.hpp"
#include "base/text_table.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace warpstack::cli {
namespace {

void report_run(const tracer::TracedRun& run, const RecordingArguments& arguments) {
  if (run.has_trace()) {
    std::string lacks = run.untraced_launches == 0 ? "" : fmt::format(", {} untraced", run.untraced_launches);
    if (run.collectives > 0) lacks += ", " + counted(run.collectives, "collective");
    if (run.repeats > 0) lacks += fmt::format("; sampled: they stand for {} more", with_commas(run.repeats));
    return print_message(arguments.output,
                         fmt::format("{}, {}{}", counted(run.launches - run.untraced_launches - run.repeats, "kernel"),
                                     counted(run.warp_instructions, "warp instruction"), lacks));
  }
  const tracer::Selection& selection = arguments.selection;
  const bool selects = selection.profiler_range || !selection.kernels.empty() || !selection.ranges.empty();
  const char* cause = run.had_problems ? "nothing was recorded"
                      : selects        ? "the program launched no kernel that the options select"
                                       : "the program launched no kernel";
  print_message("error", fmt::format("{}, so {} was not written", cause, arguments.output));
}

}  // namespace

void add_recording_options(Command& command, RecordingArguments& arguments) {
  command.required("-o,--output", "FILE", arguments.output, "The trace to write, NAME.wst")
      .repeated("--kernel", "CHOICE", arguments.selection.kernels, kernel_help)
      .repeated("--range", "GLOB", arguments.selection.ranges, "Only while an NVTX range of this name is open")
      .flag("--profiler-range", arguments.selection.profiler_range,
            "Only between cudaProfilerStart and cudaProfilerStop")
      .flag("--sample", arguments.selection.sample, "Of launches that repeat, record only representatives")
      .rest("COMMAND", arguments.command, "The program and its arguments");
}

void run_recording(const RecordingArguments& arguments, const std::function<tracer::TracedRun()>& record) {
  Paths named(arguments.command.begin(), arguments.command.end());
  if (const auto program = find_executable(arguments.command.front())) named.push_back(*program);
  refuse_to_overwrite(arguments.output, named, "part of the command");

  const tracer::TracedRun run = record();
  report_run(run, arguments);
  if (run.status != 0) std::exit(run.status);
  if (run.had_problems || !run.has_trace()) std::exit(EXIT_FAILURE);
}

}  // namespace warpstack::cli
