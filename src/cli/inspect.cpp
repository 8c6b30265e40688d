#include <limits>

#include "cli/commands.hpp"
#include "cli/inspect/views.hpp"
#include "cli/trace_input.hpp"

namespace warpstack::cli {
namespace {

struct InspectArguments {
  std::string trace;
  std::vector<std::string> kernels;
  Listings listings;
  std::optional<int> cta;
  std::optional<int> warp;
  std::string json;
};

void run_inspect(const InspectArguments& arguments) {
  Listings listings = arguments.listings;
  listings.code |= listings.counts;
  if (arguments.cta || arguments.warp) {
    listings.warp = {.cta = static_cast<std::uint64_t>(arguments.cta.value_or(0)),
                     .warp = static_cast<std::uint32_t>(arguments.warp.value_or(0))};
  }
  Destination json(arguments.json, trace::files_of(arguments.trace));
  const trace::Trace trace = open_trace(arguments.trace, arguments.kernels);
  for (const std::string& warning : trace.warnings()) warn(warning);
  if (listings.warp) refuse_missing_warp(trace, *listings.warp);

  if (json.wanted()) write_trace_json(trace, listings, json.sink());
  json.commit();
  if (!json.is_standard_output()) write_trace_text(trace, listings, print);
}

}  // namespace

void add_inspect(Command& program) {
  constexpr int most = std::numeric_limits<int>::max();
  Command command =
      program.subcommand("inspect", "Show what a trace holds",
                         {"warpstack inspect examples/strided", "warpstack inspect examples/strided --kernel 1 --code",
                          "warpstack inspect examples/strided --kernel 1 --cta 2 --warp 1"});
  InspectArguments& arguments = command.runs_with(run_inspect);
  command.required("TRACE", "", arguments.trace, trace_help)
      .repeated("--kernel", "CHOICE", arguments.kernels, kernel_help)
      .flag("--code", arguments.listings.code, "List each kernel's static instructions")
      .flag("--counts", arguments.listings.counts, "The same, with how many times warps executed each")
      .flag("--waits", arguments.listings.waits, "List the waits on memory, each with the write that ended it")
      .flag("--paths", arguments.listings.paths, "Group the warps that executed the same instructions and masks")
      .integer("--warp", 0, most, arguments.warp, "List what this warp executes, with masks and addresses")
      .integer("--cta", 0, most, arguments.cta, "That warp's CTA, counted from 0 in the trace's order")
      .option("--json", "FILE|-", arguments.json, "Write the same as JSON");
}

}  // namespace warpstack::cli
