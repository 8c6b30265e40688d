#include "cli/simulation.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "cli/host_usage.hpp"
#include "cli/progress_bar.hpp"
#include "cli/trace_input.hpp"
#include "flash/replay/request_trace.hpp"
#include "interop/chakra.hpp"
#include "interop/ramulator_trace.hpp"
#include "output/perfetto.hpp"
#include "run/plugins/plugin.hpp"
#include "run/simulate.hpp"

namespace warpstack::cli {

void declare_run_options(Command& command, run::RunSpec& spec, const std::set<std::string>& names) {
  using Option = run::RunOption;
  for (const Option& option : run::run_options()) {
    if (!names.empty() && !names.contains(option.name)) continue;
    const std::string name = "--" + option.name;
    if (const auto* flag = std::get_if<Option::Flag>(&option.member)) {
      command.flag(name, spec.**flag, option.help);
    } else if (const auto* integer = std::get_if<Option::Integer>(&option.member)) {
      command.integer(name, option.least, option.most, spec.**integer, option.help);
    } else if (const auto* repeated = std::get_if<Option::Repeated>(&option.member)) {
      command.repeated(name, option.shape, spec.**repeated, option.help);
    } else if (option.choices.empty()) {
      command.option(name, option.shape, spec.*std::get<Option::Text>(option.member), option.help);
    } else {
      command.choice(name, option.choices, spec.*std::get<Option::Text>(option.member), option.help);
    }
  }
  command.plugins();
}

Simulation::Simulation(const run::RunSpec& spec, const Command& command, bool has_tables, const std::string& own_output)
    : spec_(spec),
      command_(command),
      outputs_{spec.json,       spec.csv,        spec.perfetto, spec.flash_requests,
               spec.dram_trace, spec.checkpoint, own_output,    chakra_groups_file(spec)},
      inputs_(trace::files_of(spec.trace)) {
  for (const std::string& file : {spec.perfetto, spec.flash_requests, spec.dram_trace, spec.checkpoint}) {
    if (file == "-") throw InputError("--perfetto, --flash-requests, --dram-trace and --checkpoint need a file");
  }
  refuse_shared_outputs(outputs_);
  refuse_unseen_output(has_tables);
  spec.check();
  for (const std::string& folder : spec.source_folders) {
    if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored))
      throw InputError("{}: is not a folder", folder);
  }
}

/// An option whose output has nowhere to go must not seem to have acted.
void Simulation::refuse_unseen_output(bool has_tables) const {
  if (has_tables && spec_.json != "-" && spec_.csv != "-") return;
  if (spec_.details) throw InputError("--details prints tables, so --json and --csv need a file");
  if (spec_.all_kernels) throw InputError("--all-kernels prints tables, so --json and --csv need a file");
  if (!spec_.json.empty()) return;
  const char* const shown = has_tables ? "a CSV holds" : "the statistics hold";
  if ((spec_.timeline || spec_.interval) && spec_.perfetto.empty())
    throw InputError("{} no timeline; add --json FILE or --perfetto FILE", shown);
  if (spec_.gains || spec_.source) throw InputError("{} no findings and no source view; add --json FILE", shown);
  if (spec_.step()) throw InputError("{} no figures per token; add --json FILE", shown);
}

const trace::Trace& Simulation::load(const gpu::Settings& machine, const Paths& machine_files) {
  profile_ = spec_.load_flash();
  const power::Choice power = spec_.load_power(machine);
  static_cast<void>(spec_.throttling(power));
  for (const Paths& files : {machine_files, power.paths, profile_ ? profile_->paths : Paths()})
    inputs_.insert(inputs_.end(), files.begin(), files.end());
  for (const std::string& output : outputs_) {
    if (!output.empty() && output != "-") refuse_to_overwrite(output, inputs_, "an input");
  }
  return trace_.emplace(spec_.workload(open_trace(spec_.trace, spec_.kernels), machine, warnings_));
}

/// A user who sets no policy of a plug-in's kind has probably forgotten to.
void Simulation::warn_of_idle_plugins(const gpu::Settings& machine, const Warn& warn) const {
  for (const run::Plugin& plugin : run::loaded_plugins()) {
    bool is_meant = false;
    std::string advice = "; it needs --flash";
    const auto look_in = [&](const Section& settings, std::string_view prefix) {
      is_meant |= plugin.is_used_by(settings.declared());
      const PolicyType& type = plugin.policies.front()->type;
      for (const Parameter& parameter : settings.declared()) {
        if (parameter.policy_kind != type.kind.name) continue;
        is_meant |= parameter.given.place.starts_with("--set");
        advice = fmt::format("; choose one with --set {}{}={}", prefix, parameter.key, type.name);
      }
    };
    look_in(machine.in, "");
    if (profile_) look_in(profile_->settings.in, "flash.");
    if (!is_meant) warn(fmt::format("{}: the run uses none of its policies{}", plugin.file.string(), advice));
  }
}

void Simulation::pass_on_warnings(const run::Result& result, const Warn& warn) {
  for (const std::string& warning : result.warnings) {
    if (told_.insert(warning).second) warn(warning);
  }
  std::vector<std::string_view> mnemonics;
  for (const auto& [mnemonic, count] : result.unknown_opcodes) {
    if (told_.insert(mnemonic).second) mnemonics.emplace_back(mnemonic);
  }
  if (!mnemonics.empty()) warn(run::describe_unknown_opcodes(mnemonics));
}

/// What a plug-in prints must not get into a result.
std::unique_ptr<StandardOutputDiversion> Simulation::divert_standard_output() const {
  return json_.is_standard_output() || csv_.is_standard_output() ? std::make_unique<StandardOutputDiversion>()
                                                                 : nullptr;
}

std::vector<findings::Finding> Simulation::explain(const findings::Run& run) const {
  if (!spec_.gains) return findings::find_causes(run);
  const auto diversion = divert_standard_output();
  return findings::measure_gains(run, ProgressBar("replaying").listener());
}

run::Result Simulation::simulate(const gpu::Settings& machine, gpu::Options options, const power::Choice& power) {
  std::optional<interop::RamulatorTrace> dram_trace;
  if (dram_trace_.wanted()) options.observers.push_back(&dram_trace.emplace(dram_trace_.sink()));
  std::optional<output::PerfettoWriter> events;
  if (perfetto_.wanted()) events.emplace(*trace_, options, perfetto_.sink());
  const auto diversion = divert_standard_output();
  return run::simulate(*trace_, machine, options, ProgressBar("simulating").listener(), events ? &*events : nullptr,
                       power);
}

void Simulation::write_chakra(const run::Result& result, std::deque<Destination>& files) {
  const auto write_rank = [&](std::uint32_t rank, std::string_view bytes) {
    Destination& file = files.emplace_back(fmt::format("{}.{}.et", spec_.chakra, rank), inputs_);
    file.sink()(bytes);
    file.close();
  };
  interop::write_chakra(*trace_, result, write_rank, chakra_groups_.sink());
}

void Simulation::run(const gpu::Settings& machine, gpu::Options options, bool may_throttle, const Warn& warn,
                     const std::function<void(const output::Report&)>& print_result) {
  if (spec_.gains && options.limits != gpu::RunLimits{})
    throw InputError("--gains compares whole runs, so they cannot stop at a limit");
  power::Choice power = spec_.load_power(machine);
  power.throttling = spec_.throttling(power);
  if (!may_throttle && power.throttling == power::Throttling::once_it_reacts)
    power.throttling = power::Throttling::never;
  if (const std::string lost = chakra_groups_.wanted() ? interop::check_for_chakra(*trace_) : ""; !lost.empty())
    add_warning(lost);
  std::ranges::for_each(warnings_, warn);
  std::optional<gpu::FlashOptions> flash;
  if (profile_) {
    for (const std::string& warning : profile_->warnings) warn(profile_->paths.front().string() + ": " + warning);
    std::ranges::copy(profile_->warnings, std::back_inserter(warnings_));
    options.flash = &flash.emplace(spec_.flash_options(profile_->settings));
    if (flash_requests_.wanted())
      flash->on_request = [out = flash_requests_.sink()](const auto& request) { out(flash::to_trace_line(request)); };
  }
  warn_of_idle_plugins(machine, warn);
  pass_on_warnings(run::preflight(*trace_, machine), warn);
  flush_standard_output();

  const auto checkpoint = spec_.checkpoint.empty() ? nullptr : open_checkpoint(spec_, command_, inputs_);
  options.checkpointer = checkpoint.get();
  run::Result result = simulate(machine, options, power);
  pass_on_warnings(result, warn);
  result.warnings.insert(result.warnings.begin(), warnings_.begin(), warnings_.end());
  const gpu::Settings& simulated = result.throttled ? *result.throttled : machine;
  std::vector<findings::Finding> found = explain({*trace_, simulated, options, result});

  const HostUsage usage = host_usage();
  const output::Host host{
      .version = WARPSTACK_VERSION,
      .trace_path = spec_.trace,
      .wall_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(),
      .cpu_seconds = usage.cpu_seconds,
      .peak_memory_bytes = usage.peak_memory_bytes};
  const output::Report report{*trace_,
                              simulated,
                              options,
                              result,
                              host,
                              *spec_.repeat,
                              spec_.step(),
                              std::move(found),
                              {spec_.source_folders.begin(), spec_.source_folders.end()}};
  if (json_.wanted()) output::write_json(report, json_.sink());
  if (csv_.wanted()) output::write_csv(report, csv_.sink());
  std::deque<Destination> chakra_files;
  if (chakra_groups_.wanted()) write_chakra(result, chakra_files);
  std::vector outputs{&json_, &csv_, &perfetto_, &flash_requests_, &dram_trace_, &chakra_groups_};
  for (Destination& file : chakra_files) outputs.push_back(&file);
  if (!commit_together(outputs)) print_result(report);
  flush_standard_output();
  if (std::error_code ignored; !spec_.checkpoint.empty()) std::filesystem::remove(spec_.checkpoint, ignored);
}

}  // namespace warpstack::cli
