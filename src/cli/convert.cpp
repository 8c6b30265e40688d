#include "trace/convert.hpp"

#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/trace_input.hpp"

namespace warpstack::cli {
namespace {

struct ConvertArguments {
  std::vector<std::string> in;
  std::string out;
  bool tracez = false;
};

void run_convert(const ConvertArguments& arguments) {
  for (const std::string& in : arguments.in) refuse_to_overwrite(arguments.out, trace::files_of(in), "an input");
  if (arguments.in.size() > 1) {
    if (arguments.tracez || !arguments.out.ends_with(".wst"))
      throw InputError("several traces can be joined only into a NAME.wst");
    return trace::concatenate({arguments.in.begin(), arguments.in.end()}, arguments.out);
  }
  ProgressBar bar("converting");
  trace::convert(arguments.in.front(), arguments.out,
                 {.tracez = arguments.tracez, .progress = bar.listener(), .warn = warn});
}

}  // namespace

void add_convert(Command& program) {
  Command command = program.subcommand(
      "convert", "Rewrite a trace in the native format or in Accel-Sim's, or join those of several ranks",
      {"warpstack convert examples/strided -o strided.wst", "warpstack convert strided.wst -o kernelslist.g",
       "warpstack convert examples/triton.wst -o kernelslist.g --tracez"});
  ConvertArguments& arguments = command.runs_with(run_convert);
  command.several("TRACE", arguments.in, trace_help)
      .required("-o,--output", "FILE", arguments.out, "NAME.wst, or a kernelslist.g with kernel files beside it")
      .flag("--tracez", arguments.tracez, "Write the kernel files as Accel-Sim 2.0's .tracez, not as version-5 text");
}

}  // namespace warpstack::cli
