#include "run/simulate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "gpu/dispatch/stand_ins.hpp"
#include "gpu/replay.hpp"
#include "run/coverage.hpp"
#include "run/figures.hpp"
#include "run/flash_result.hpp"
#include "run/power_figures.hpp"
#include "run/sampling/sample.hpp"
#include "run/traced_card.hpp"
#include "trace/accelsim/inference.hpp"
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

/// Refuses kernels of several GPUs or that do not fit, and warns of foreign ones.
void survey(const trace::Trace& trace, const gpu::Settings& settings, Result& result) {
  static_cast<void>(traced_card(trace));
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
    result.warnings.push_back(
        fmt::format("the trace holds code for sm_{} and {} is sm_{}, which would run different code", architecture,
                    settings.name, settings.architecture));
  }
}

void note_unknown_opcodes(const trace::Code& code, Result& result) {
  const std::vector<isa::OpClass> classes = trace::accelsim::timed_classes(code);
  for (std::size_t n = 0; n < classes.size(); ++n) {
    const isa::Opcode& opcode = code.instructions[n].opcode;
    if (classes[n] == isa::OpClass::unknown) ++result.unknown_opcodes[std::string(opcode.mnemonic())];
  }
}

/// Some tracers have written 0 for every address. One CTA of each function is enough to show that.
void warn_of_null_addresses(const trace::Trace& trace, Result& result) {
  std::set<std::string_view> functions;
  for (const auto& [command, kernel] : trace::launches_in(trace)) {
    if (kernel.traced_ctas == 0 || !functions.insert(kernel.name).second) continue;
    if (!CtaWalker(trace, command).walk(0).has_null_access) continue;
    result.warnings.push_back(fmt::format(
        "kernel {} has global accesses at address 0, which no program that ran can have made; its tracer is at fault",
        kernel.id));
    return;
  }
}

/// A stretch of the run's time that a copy has added.
struct CopiedSpan {
  Time start{};
  Time end{};
  bool is_beside_kernels = false;

  void serialize(auto& archive) { archive(start, end, is_beside_kernels); }
};

/// A copy that ended while a kernel ran has added nothing from the kernel's start on. Returns what it had been given.
Time take_back_from(Time start, std::vector<CopiedSpan>& spans, CopyTotals& copies) {
  Time taken{};
  while (!spans.empty() && spans.back().end > start) {
    CopiedSpan& span = spans.back();
    const Time hidden = span.end - std::max(span.start, start);
    taken += hidden;
    if (span.is_beside_kernels) copies.added_beside_kernels -= hidden;
    span.end -= hidden;
    if (span.end == span.start) spans.pop_back();
  }
  copies.added -= taken;
  return taken;
}

Result simulate_once(const trace::Trace& trace, const gpu::Settings& settings, const gpu::Options& options,
                     const Progress& progress, EventListener* events, const power::Choice& power, CtaEnds& cta_ends) {
  refuse_absent_warps(trace, options);
  Result result{.warnings = trace.warnings()};
  survey(trace, settings, result);
  const auto warp_instructions = static_cast<double>(std::max<std::uint64_t>(trace::warp_instructions_in(trace), 1));
  warn_of_null_addresses(trace, result);
  gpu::KernelRun total;
  std::vector<CopiedSpan> copied_spans;

  gpu::ReplayObserver observer;
  observer.cta_ended = [&](const gpu::CtaRun& run) {
    if (events != nullptr) events->add(run);
    if (const auto wanted = cta_ends.find(run.command); wanted != cta_ends.end()) wanted->second.push_back(run.end);
  };
  observer.serialize = [&](Archive& archive) {
    archive(result.kernels, result.unknown_opcodes, total.duration, total.launch_cost, total.sm_active_cycles,
            total.counts, result.copies, copied_spans, cta_ends);
  };
  observer.flash_assessed = [&](const FlashResult& flash) { result.flash = flash; };
  if (events != nullptr) {
    events->start(Clock(settings.sm.clock).period());
    observer.issued = [&](const gpu::WarpIssue& issue) { events->add(issue); };
  }
  observer.ended = [&](gpu::KernelRun&& run, const trace::Code& code) {
    if (events != nullptr) events->add(run);
    if (run.counts[gpu::Counter::unknown_instructions] > 0) note_unknown_opcodes(code, result);
    result.kernels.push_back(
        {.command = run.command,
         .start = run.start,
         .ctas_per_sm = run.occupancy.ctas_per_sm,
         .occupancy_limit = std::string(run.occupancy.limit),
         .shared_carveout_bytes = run.occupancy.carveout_bytes,
         .figures = figures_of(run.duration, run.launch_cost, run.sm_active_cycles, run.counts, settings),
         .hot_instructions = hottest_of(code, run.instructions),
         .timeline = std::move(run.timeline)});
    if (std::get<trace::Kernel>(trace.commands()[run.command].action).traced_ctas == 0)
      result.kernels.back().figures.bound = "not traced";
    // What a kernel spends while another still runs does not add to the run.
    const Time later = std::min(run.duration, run.start + run.duration - total.duration);
    const Time added = later + take_back_from(run.start, copied_spans, result.copies);
    result.kernels.back().added = added;
    total.launch_cost += std::clamp(added - (run.duration - run.launch_cost), Time{}, run.launch_cost);
    total.sm_active_cycles += std::min(run.sm_active_cycles, Clock(settings.sm.clock).cycle_at(added));
    total.duration += later;
    total.counts += run.counts;
  };
  std::set<std::uint64_t> kernel_streams;
  for (const auto& [command, kernel] : trace::launches_in(trace))
    kernel_streams.insert(trace.commands()[command].stream);
  observer.copied = [&](const gpu::CopyRun& run) {
    CopyTotals& copies = result.copies;
    if (run.is_set_up) return static_cast<void>(copies.outside_run += run.duration);
    if (events != nullptr) events->add(run);
    const trace::Command& command = trace.commands()[run.command];
    const Time added = std::min(run.duration, run.start + run.duration - total.duration);
    ++copies.copies;
    copies.bytes += static_cast<std::int64_t>(std::get<trace::Copy>(command.action).bytes);
    copies.duration += run.duration;
    copies.added += added;
    const bool is_beside_kernels = !kernel_streams.contains(command.stream);
    if (is_beside_kernels) copies.added_beside_kernels += added;
    copied_spans.push_back({total.duration, total.duration + added, is_beside_kernels});
    copies.counts += run.counts;
    total.duration += added;
    total.counts += run.counts;
  };
  const auto figures_so_far = [&] {
    return figures_of(total.duration, total.launch_cost, total.sm_active_cycles, total.counts, settings);
  };
  if (power.model && power.heats_flash) {
    observer.chip_celsius = [&] {
      const power::Activity activity = activity_of(figures_so_far(), result.kernels.size(), settings);
      return power::draw_at(*power.model, activity, power::sustained_clock(*power.model, activity, settings.sm.clock))
          .celsius;
    };
  }
  observer.advanced = [&](std::int64_t issued) {
    if (progress) progress(std::min(static_cast<double>(issued) / warp_instructions, 1.0));
  };
  gpu::replay(trace, settings, options, observer);

  if (const std::int64_t waived = total.counts[gpu::Counter::waived_waits]; waived > 0) {
    result.warnings.push_back(fmt::format(
        "{} waits on memory were cut short, because the CTAs that end them could not start until then", waived));
  }
  std::ranges::sort(result.kernels, {}, &KernelResult::command);
  result.layers = sum_by_layer(trace, result.kernels, settings);
  result.total = figures_so_far();
  if (!result.kernels.empty()) result.total.bound = main_bound_of(result.kernels);
  add_power(result, power, settings, options);
  if (events != nullptr) events->finish(result.kernels);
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
  Result result{.warnings = trace.warnings()};
  survey(trace, settings, result);
  std::set<std::string_view> functions;
  for (const auto& [command, kernel] : trace::launches_in(trace)) {
    if (kernel.is_repeat || !functions.insert(kernel.name).second) continue;
    note_unknown_opcodes(trace.read_kernel(command)->code(), result);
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
