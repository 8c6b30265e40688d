// The table of a run's options.

#include <algorithm>

#include "base/lists.hpp"
#include "base/option_values.hpp"
#include "run/spec.hpp"
#include "trace/limits.hpp"
#include "trace/repeat.hpp"

namespace warpstack::run {

std::span<const RunOption> run_options() {
  using enum RunOption::Role;
  // clang-format off
  static const std::vector<RunOption> options{
      {.name = "gpu", .member = &RunSpec::gpu,
       .help = "A built-in machine or a TOML file (default: that of the traced card)",
       .shape = "NAME|FILE", .role = parameters},
      {.name = "device", .member = &RunSpec::device,
       .help = "Of a trace of several GPUs, only this one, which then stands for all", .least = 0, .most = trace::max_devices},
      {.name = "set", .member = &RunSpec::overrides,
       .help = "Change a parameter; 'warpstack machines h100' lists them", .shape = "KEY=VALUE", .role = parameters},
      {.name = "as-traced", .member = &RunSpec::as_traced,
       .help = "Keep grids that were sized for the traced card; do not spread them over the machine's SMs"},
      {.name = "kernel", .member = &RunSpec::kernels, .help = kernel_help, .shape = "CHOICE"},
      {.name = "cold", .member = &RunSpec::cold,
       .help = "Run each kernel as a profiler measures it: alone, with empty caches"},
      {.name = "launch", .member = &RunSpec::launch,
       .help = "The cost of a launch, in place of the trace's", .choices = {"stream", "graph"}},
      {.name = "threads", .member = &RunSpec::threads,
       .help = "Host threads; results do not depend on them (default: the usable cores)", .most = 1024, .role = host},

      {.name = "gains", .member = &RunSpec::gains,
       .help = "Measure what each finding would gain, by replaying the run without its cause"},
      {.name = "source", .member = &RunSpec::source,
       .help = "Also give executions, stalls and accesses for each line of source and each instruction"},
      {.name = "source-folder", .member = &RunSpec::source_folders,
       .help = "Look here for source files that are not where the trace says", .shape = "FOLDER", .role = host},
      {.name = "all-kernels", .member = &RunSpec::all_kernels,
       .help = "Print every launch in order, and every finding, in place of the summary", .role = host},
      {.name = "details", .member = &RunSpec::details,
       .help = "Print every kernel's stalls, unit use and counters", .role = host},
      {.name = "json", .member = &RunSpec::json,
       .help = "Write the full result as JSON", .shape = "FILE|-", .role = host},
      {.name = "csv", .member = &RunSpec::csv,
       .help = "Write a row for each kernel as CSV", .shape = "FILE|-", .role = host},
      {.name = "timeline", .member = &RunSpec::timeline, .help = "Also give the main counters over time"},
      {.name = "interval", .member = &RunSpec::interval,
       .help = fmt::format("The timeline's interval in nanoseconds (default {})", RunSpec::default_interval_ns),
       .least = 100},
      {.name = "perfetto", .member = &RunSpec::perfetto,
       .help = "Write kernels, CTAs and the timeline for ui.perfetto.dev", .shape = "FILE", .role = stream},
      {.name = "warp", .member = &RunSpec::warps,
       .help = "Add this warp's instructions to the Perfetto file", .shape = "CTA:WARP"},
      {.name = "dram-trace", .member = &RunSpec::dram_trace,
       .help = "Write the DRAM requests in order of time, for Ramulator 2", .shape = "FILE", .role = stream},
      {.name = "chakra", .member = &RunSpec::chakra,
       .help = "Write PREFIX.RANK.et for each rank: Chakra execution traces with these kernel times, for ASTRA-sim",
       .shape = "PREFIX", .role = host},

      {.name = "sample", .member = &RunSpec::sample,
       .help = "Simulate only representatives of repeated kernels and waves, and estimate the rest"},
      {.name = "repeat", .member = &RunSpec::repeat,
       .help = "Run the traced layers N times, each with its own tensors", .most = trace::most_repeats},
      {.name = "loop", .member = &RunSpec::loop,
       .help = "Run the whole trace N times on the same memory, as a benchmark does", .most = trace::most_repeats},
      {.name = "prefill", .member = &RunSpec::prefill,
       .help = "The trace reads N tokens of prompt: give the time to first token"},
      {.name = "decode", .member = &RunSpec::decode,
       .help = "The trace generates N tokens in all: give tokens per second"},

      {.name = "flash", .member = &RunSpec::flash,
       .help = "Put memory in flash of this profile; --set flash.KEY=VALUE changes it",
       .shape = "NAME|FILE", .role = parameters},
      {.name = "place", .member = &RunSpec::place,
       .help = "What goes there: a glob of tensor names, size>=16MiB, allocation=2-5 or 0xFIRST+SIZE",
       .shape = "RULE", .needs_flash = true},
      {.name = "hbm-first", .member = &RunSpec::hbm_first,
       .help = "What stays in HBM while there is room, by falling priority; the rest of it goes to flash",
       .shape = "RULE", .needs_flash = true},
      {.name = "layout", .member = &RunSpec::layout,
       .help = "How matrices lie in flash (default row-major, as the program has them)",
       .choices = {flash::MatrixLayout::order_names.begin(), flash::MatrixLayout::order_names.end()},
       .needs_flash = true},
      {.name = "flash-mode", .member = &RunSpec::flash_mode,
       .help = "How flash is timed (default reference)",
       .choices = {flash::mode_names.begin(), flash::mode_names.end()}, .needs_flash = true},
      {.name = "flash-requests", .member = &RunSpec::flash_requests,
       .help = "Write what reaches the flash as a trace for 'flash replay'",
       .shape = "FILE", .role = stream, .needs_flash = true},
      {.name = "skip-baseline", .member = &RunSpec::skip_baseline,
       .help = "Give no slowdown, which takes a second run with all in HBM", .needs_flash = true},

      {.name = "power", .member = &RunSpec::power,
       .help = "Power coefficients, by default those of the most similar card; --set power.KEY=VALUE changes them",
       .shape = "NAME|FILE|none", .role = parameters},
      {.name = "sustained", .member = &RunSpec::sustained,
       .help = "Simulate even a short run at the clock that the power limit allows"},
      {.name = "full-clock", .member = &RunSpec::full_clock,
       .help = "Keep the machine's clock, whatever the power limit"},

      {.name = "checkpoint", .member = &RunSpec::checkpoint,
       .help = "Go on from this file, and save to it on a timer, SIGINT or SIGTERM", .shape = "FILE", .role = host},
      {.name = "checkpoint-every", .member = &RunSpec::checkpoint_every,
       .help = fmt::format("Seconds between checkpoints (default {})", RunSpec::default_checkpoint_seconds),
       .most = 30 * 24 * 3600, .role = host},
  };
  // clang-format on
  return options;
}

std::string RunOption::key() const {
  std::string key = name;
  std::ranges::replace(key, '-', '_');
  return key;
}

void RunOption::set(RunSpec& spec, const std::string& word) const {
  if (!choices.empty()) check_choice(key(), word, choices);
  if (const auto* flag = std::get_if<Flag>(&member)) spec.** flag = word == "true";
  if (const auto* integer = std::get_if<Integer>(&member)) spec.** integer = number_of_option(key(), word, least, most);
  if (const auto* text = std::get_if<Text>(&member)) spec.** text = word;
  if (const auto* repeated = std::get_if<Repeated>(&member)) (spec.**repeated).push_back(word);
}

std::vector<std::string> RunOption::arguments_for(const RunSpec& spec) const {
  static const RunSpec defaults;
  if (std::visit([&](auto field) { return spec.*field == defaults.*field; }, member)) return {};
  const auto with_value = [&](const auto& value) { return fmt::format("--{}={}", name, value); };
  if (std::holds_alternative<Flag>(member)) return {"--" + name};
  if (const auto* integer = std::get_if<Integer>(&member)) return {with_value(*(spec.**integer))};
  if (const auto* text = std::get_if<Text>(&member)) return {with_value(spec.**text)};
  return list_of(spec.*std::get<Repeated>(member), with_value);
}

}  // namespace warpstack::run
