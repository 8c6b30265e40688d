#include "run/simulate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "gpu/decode/supported_code.hpp"
#include "gpu/dispatch/stand_ins.hpp"
#include "gpu/replay.hpp"
#include "run/coverage.hpp"
#include "run/figures.hpp"
#include "run/flash_result.hpp"
#include "run/power_figures.hpp"
#include "run/ranks.hpp"
#include "run/sampling/sample.hpp"
#include "run/tally.hpp"
#include "run/traced_card.hpp"
#include "trace/launches.hpp"

namespace warpstack::run {
namespace {

void refuse_absent_warps(const trace::Trace& trace, const gpu::Options& options) {
  for (const gpu::WatchedWarp& watched : options.watched_warps) {
    const auto has_it = [&](const auto& launch) {
      return watched.cta < launch.second.traced_ctas && std::cmp_less(watched.warp, launch.second.warps_per_cta());
    };
    if (std::ranges::any_of(trace::launches_in(trace), has_it)) continue;
    throw InputError("no kernel has a warp {} in CTA {}; both count from 0", watched.warp, watched.cta);
  }
}

/// Refuses unlike cards and kernels that do not fit. Returns the trace's warnings, and those about foreign kernels.
std::vector<std::string> survey(const trace::Trace& trace, const gpu::Settings& settings) {
  static_cast<void>(traced_card(trace));
  std::vector<std::string> warnings = trace.warnings();
  std::set<std::uint32_t> architectures;
  for (const auto& [command, kernel] : trace::launches_in(trace)) {
    gpu::occupancy_of(kernel, settings);
    architectures.insert(kernel.architecture);
  }
  for (const std::uint32_t architecture : architectures) {
    if (architecture == 0 || std::cmp_equal(architecture, settings.architecture)) continue;
    if (std::ranges::count(isa::known_architectures, architecture) == 0) {
      throw InputError(
          "the trace holds code for sm_{0}, and those known are sm_{1}; --set architecture={0} runs it anyway",
          architecture, fmt::join(isa::known_architectures, ", "));
    }
    warnings.push_back(fmt::format("the trace holds code for sm_{} and {} is sm_{}, which would run different code",
                                   architecture, settings.name, settings.architecture));
  }
  const auto has_messages = [](const trace::Command& command) {
    const auto* collective = std::get_if<trace::Collective>(&command.action);
    return collective != nullptr && !collective->messages.empty();
  };
  if (trace.devices_with_kernels().size() < 2 && std::ranges::any_of(trace.commands(), has_messages))
    warnings.emplace_back("one rank stands for all, so its sends and receives never wait for their peers");
  return warnings;
}

/// Some tracers have written 0 for every address. One CTA of each function is enough to show that.
void warn_of_null_addresses(const trace::Trace& trace, std::vector<std::string>& warnings) {
  std::set<std::string_view> functions;
  for (const auto& [command, kernel] : trace::launches_in(trace)) {
    if (kernel.traced_ctas == 0 || !functions.insert(kernel.name).second) continue;
    if (!CtaWalker(trace, command).walk(0).has_null_access) continue;
    warnings.push_back(fmt::format(
        "kernel {} has global accesses at address 0, which no program that ran can have made; its tracer is at fault",
        kernel.id));
    return;
  }
}

/// One for each GPU that ran something, or one for all if there are not several.
class Tallies {
 public:
  Tallies(const trace::Trace& trace, const gpu::Settings& settings)
      : trace_(trace),
        gpus_(trace.devices_with_kernels()),
        tallies_(std::max<std::size_t>(gpus_.size(), 1), {trace, settings}) {}

  Tally& of_device(std::uint32_t device) {
    return tallies_[gpus_.size() < 2
                        ? 0
                        : std::ranges::lower_bound(gpus_, device, {}, &trace::Device::number) - gpus_.begin()];
  }
  Tally& of_command(std::size_t command) { return of_device(trace_.commands()[command].device); }

  Result finish() && {
    Time end{};
    for (const Tally& tally : tallies_) end = std::max(end, tally.end());
    std::vector<Result> results;
    results.reserve(tallies_.size());
    for (Tally& tally : tallies_) results.push_back(std::move(tally).finish(end));
    return join_ranks(std::move(results), trace_, gpus_);
  }

  void serialize(Archive& archive) { archive(tallies_); }

 private:
  const trace::Trace& trace_;
  std::vector<trace::Device> gpus_;
  std::vector<Tally> tallies_;
};

Result simulate_once(const trace::Trace& trace, const gpu::Settings& settings, const gpu::Options& options,
                     const Progress& progress, EventListener* events, const power::Choice& power, CtaEnds& cta_ends) {
  refuse_absent_warps(trace, options);
  std::vector<std::string> warnings = survey(trace, settings);
  const auto warp_instructions = static_cast<double>(std::max<std::uint64_t>(trace::warp_instructions_in(trace), 1));
  warn_of_null_addresses(trace, warnings);
  Tallies tallies(trace, settings);

  gpu::ReplayObserver observer;
  observer.cta_ended = [&](const gpu::CtaRun& run) {
    if (events != nullptr) events->add(run);
    if (const auto wanted = cta_ends.find(run.command); wanted != cta_ends.end()) wanted->second.push_back(run.end);
  };
  observer.serialize = [&](Archive& archive) { archive(tallies, cta_ends); };
  observer.flash_assessed = [&](std::uint32_t device, const FlashResult& flash) {
    tallies.of_device(device).add(flash);
  };
  observer.served_peers = [&](std::uint32_t device, const gpu::Counts& counts) {
    tallies.of_device(device).add(counts);
  };
  if (events != nullptr) {
    events->start(Clock(settings.sm.clock).period());
    observer.issued = [&](const gpu::WarpIssue& issue) { events->add(issue); };
  }
  observer.ended = [&](gpu::KernelRun&& run, const trace::Code& code) {
    if (events != nullptr) events->add(run);
    tallies.of_command(run.command).add(std::move(run), code);
  };
  std::set<std::uint64_t> kernel_streams;
  for (const auto& [command, kernel] : trace::launches_in(trace))
    kernel_streams.insert(trace.commands()[command].stream);
  observer.copied = [&](const gpu::CopyRun& run) {
    if (events != nullptr && !run.is_set_up) events->add(run);
    tallies.of_command(run.command).add(run, !kernel_streams.contains(trace.commands()[run.command].stream));
  };
  observer.communicated = [&](const gpu::CollectiveRun& run) {
    if (events != nullptr) events->add(run);
    tallies.of_command(run.command).add(run);
  };
  if (power.model && power.heats_flash) {
    observer.chip_celsius = [&](std::uint32_t device) {
      const Tally& tally = tallies.of_device(device);
      const power::Activity activity = activity_of(tally.figures_until(tally.end()), tally.kernels(), settings);
      return power::draw_at(*power.model, activity, power::sustained_clock(*power.model, activity, settings.sm.clock))
          .celsius;
    };
  }
  observer.advanced = [&](std::int64_t issued) {
    if (progress) progress(std::min(static_cast<double>(issued) / warp_instructions, 1.0));
  };
  gpu::replay(trace, settings, options, observer);

  Result result = std::move(tallies).finish();
  result.warnings = std::move(warnings);
  std::int64_t waived = 0;
  for (const Result* rank : all_ranks_of(result)) waived += rank->total.counts[gpu::Counter::waived_waits];
  if (waived > 0) {
    result.warnings.push_back(fmt::format(
        "{} waits on memory were cut short, because the CTAs that end them could not start until then", waived));
  }
  add_power(result, power, settings, options);
  if (events != nullptr) events->finish(result);
  return result;
}

/// A stack warms for seconds, so a sample cannot show that it throttles.
bool may_throttle_flash(const Result& estimate, const flash::Settings& settings) {
  constexpr double margin = 1.5;
  if (!estimate.flash || !estimate.flash->assessment.thermal) return false;
  const flash::Assessment& seen = estimate.flash->assessment;
  const bool feels_chip = estimate.total.power && estimate.power.heats_flash;
  flash::Junction stack(settings);
  const flash::ThermalState first = stack.record().state;
  stack.step(margin * flash::to_seconds(estimate.total.duration),
             margin * seen.joules / flash::to_seconds(std::max(seen.duration, Time{1})) / settings.geometry.stacks,
             feels_chip ? estimate.total.power->draw.celsius : settings.thermal.gpu);
  return stack.record().state != first || seen.thermal->share_in(first) < 1;
}

Result simulate_or_sample(const trace::Trace& trace, const gpu::Settings& settings, const gpu::Options& chosen,
                          const Progress& heard, EventListener* events, const power::Choice& power) {
  if (chosen.sample || trace.has_unrecorded_repeats()) {
    Result estimate = Sample(trace, settings, chosen).estimate([&](const trace::Trace& part, CtaEnds& cta_ends) {
      return simulate_once(part, settings, chosen, heard, {}, power, cta_ends);
    });
    if (chosen.flash != nullptr) extrapolate_flash(chosen.flash->settings, estimate);
    add_power(estimate, power, settings, chosen);
    const bool is_exact = estimate.total.error == Time{};
    if (is_exact || chosen.flash == nullptr || !may_throttle_flash(estimate, chosen.flash->settings)) return estimate;
    if (trace.has_unrecorded_repeats())
      throw InputError("the flash may throttle in this run, which a trace recorded with --sample cannot show");
  }
  CtaEnds none;
  Result result = simulate_once(trace, settings, chosen, heard, events, power, none);
  if (chosen.sample) result.warnings.emplace_back("nothing was sampled, since the flash may throttle in this run");
  return result;
}

void refuse_conflicts(const trace::Trace& trace, const gpu::Options& options, bool has_streams) {
  const bool is_sampled = options.sample || trace.has_unrecorded_repeats();
  const bool hears_one_gpu = !options.observers.empty() || (options.flash != nullptr && options.flash->on_request);
  if ((is_sampled || hears_one_gpu || options.limits != gpu::RunLimits{}) && trace.devices_with_kernels().size() > 1) {
    throw InputError(
        "sampling, limits, observers, a DRAM trace and flash requests are for one GPU, and the trace has several; "
        "choose one to stand for all with --device N");
  }
  if (has_streams && options.checkpointer != nullptr)
    throw InputError("a Perfetto file and flash requests are written on the way, so their run cannot have checkpoints");
  if (is_sampled && (has_streams || options.timeline_interval))
    throw InputError("a sampled run has gaps, so it gives no timeline, Perfetto file or flash requests");
  if (is_sampled && !options.observers.empty())
    throw InputError("a sampled run has gaps, so it gives no DRAM trace, and a plug-in's observer cannot watch it");
  const bool has_baseline = options.flash != nullptr && !options.flash->skips_baseline;
  if (options.limits != gpu::RunLimits{} && (is_sampled || options.checkpointer != nullptr || has_baseline))
    throw InputError(
        "a run that stops at a limit cannot be sampled or have checkpoints, and with flash it needs --skip-baseline");
}

void note_baseline(const Result& baseline, Result& result) {
  result.total.hbm_duration = baseline.total.duration;
  for (std::size_t n = 0; n < result.kernels.size(); ++n)
    result.kernels[n].figures.hbm_duration = baseline.kernels[n].figures.duration;
  for (std::size_t n = 0; n < result.other_ranks.size(); ++n)
    note_baseline(baseline.other_ranks[n], result.other_ranks[n]);
}

/// Calls `run` for the result, for the baseline, and for the reference if a fast mode needs it.
Result run_with_flash(const auto& run, gpu::Options options, const Progress& progress, bool is_observed) {
  const gpu::FlashOptions& wanted = *options.flash;
  const auto half = [&](double done) {
    return progress ? Progress([&progress, done](double share) { progress(done + share / 2); }) : Progress();
  };
  const bool is_fast = wanted.mode != flash::Mode::reference;
  Result result = run(options, wanted.skips_baseline ? progress : half(0), !is_fast);
  gpu::FlashOptions in_detail = wanted;
  in_detail.mode = flash::Mode::reference;
  // The smallest error can decide whether reads meet an erase, so only the reference can time a program that writes.
  const bool falls_back =
      is_fast && result.flash && result.flash->assessment.counts[flash::DeviceCounter::pages_programmed] > 0;
  if (falls_back) options.flash = &in_detail;
  if (falls_back || (is_fast && is_observed)) result = run(options, {}, true);
  gpu::Options again = options;
  again.timeline_interval.reset();
  again.flash = nullptr;
  if (!wanted.skips_baseline) note_baseline(run(again, half(0.5), false), result);
  again.flash = &in_detail;
  if (falls_back) {
    result.flash->assessment.deviation = {.mode = wanted.mode, .time = 0};
    result.flash->assessment.agreement.emplace();
  } else if (is_fast) {
    const bool checks_all = wanted.settings.fast.check == "all";
    note_reference_time(checks_all ? std::optional(run(again, {}, false).total.duration) : std::nullopt, result);
  }
  return result;
}

}  // namespace

std::string describe_unknown_opcodes(const std::vector<std::string_view>& mnemonics) {
  return fmt::format("unknown opcodes, timed as integer instructions: {}", fmt::join(mnemonics, ", "));
}

Result preflight(const trace::Trace& trace, const gpu::Settings& settings) {
  Result result{.warnings = survey(trace, settings)};
  std::set<std::string_view> functions;
  for (const auto& [command, kernel] : trace::launches_in(trace)) {
    if (kernel.is_repeat || !functions.insert(kernel.name).second) continue;
    const auto reader = trace.read_kernel(command);
    gpu::check_supported(reader->code(), settings);
    note_unknown_opcodes(reader->code(), result);
  }
  return result;
}

Result simulate(const trace::Trace& trace, const gpu::Settings& settings, const gpu::Options& options,
                const Progress& progress, EventListener* listener, const std::optional<power::Choice>& wanted_power) {
  const power::Choice power = wanted_power ? *wanted_power : power::choose_model(settings);
  const PlannedMemory memory(trace, settings, options.flash);
  gpu::Options observed = options;
  observed.flash = memory.flash();
  std::vector<std::unique_ptr<Observer>> observers;
  for (const PolicyChoice<Observer>& choice : settings.observers) {
    observers.push_back(
        choice.make({.sms = gpu::with_stand_ins(trace, settings).sms(), .l2_slices = settings.l2.slices}));
    observed.observers.push_back(observers.back().get());
  }
  const bool has_streams = listener != nullptr || (options.flash != nullptr && options.flash->on_request);
  refuse_conflicts(trace, observed, has_streams);

  // Of all the replays, only the one that the result comes from is observed.
  const auto run = [&](const gpu::Options& chosen, const Progress& heard, bool is_observed) {
    gpu::Options silent = chosen;
    silent.observers.clear();
    std::optional<gpu::FlashOptions> silent_flash;
    if (chosen.flash != nullptr) {
      silent_flash.emplace(*chosen.flash).on_request = nullptr;
      silent.flash = &*silent_flash;
    }
    const auto attempt = [&](const gpu::Settings& machine, bool is_heard) {
      return simulate_or_sample(trace, machine, is_heard ? chosen : silent, heard, is_heard ? listener : nullptr,
                                power);
    };
    Result result =
        within_power_limit(settings, power, is_observed && (has_streams || !chosen.observers.empty()), attempt);
    result.memory = memory.plan();
    return result;
  };
  if (options.flash == nullptr) return run(observed, progress, true);

  Result result = run_with_flash(run, observed, progress, has_streams || !observed.observers.empty());
  if (trace.has_unrecorded_repeats()) {
    result.warnings.emplace_back("repeats that were not recorded are taken to use flash as their representatives do");
  }
  warn_about_flash(trace, *observed.flash, result);
  const gpu::Counts& counts = result.total.counts;
  if (counts[gpu::Counter::flash_read_sectors] + counts[gpu::Counter::flash_write_sectors] == 0) {
    result.warnings.emplace_back("no access reached the flash: the placed memory was not used, or stayed in L2");
  }
  return result;
}

}  // namespace warpstack::run
