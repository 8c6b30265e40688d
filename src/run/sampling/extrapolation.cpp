// Turns the result of a sample into that of the whole trace.

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/text_table.hpp"
#include "run/figures.hpp"
#include "run/ranks.hpp"
#include "run/sampling/sample.hpp"

namespace warpstack::run {
namespace {

gpu::Counts scaled_counts(gpu::Counts counts, double factor) {
  const auto scale = [&](const auto& declarations) {
    for (const auto& one : declarations) counts[one.key] = std::llround(static_cast<double>(counts[one.key]) * factor);
  };
  scale(gpu::all_counters);
  scale(gpu::all_stalls);
  scale(gpu::all_units);
  for (std::int64_t& count : counts.of_policies()) count = std::llround(static_cast<double>(count) * factor);
  return counts;
}

/// A launch's result, and how much later the run ends for it. That is less than its duration if it overlaps another.
struct TimedLaunch {
  KernelResult result;
  Time added{};
  /// How much single launches of its class differ. Unlike the error of their mean, that mostly cancels in a sum.
  Time scatter{};
};

/// Simulated launches of one class, with none of it missing between them.
using Series = std::vector<const TimedLaunch*>;

/// Only the times, the counts and the error are averaged.
TimedLaunch mean_of(std::span<const TimedLaunch* const> launches) {
  TimedLaunch mean{launches.back()->result};
  Figures sum{.launch_cycles = mean.result.figures.launch_cycles, .error = Time{}};
  for (const TimedLaunch* launch : launches) {
    const Figures& figures = launch->result.figures;
    mean.added += launch->added;
    sum.duration += figures.duration;
    sum.sm_active_cycles += figures.sm_active_cycles;
    sum.counts += figures.counts;
    *sum.error += *figures.error;
  }
  const std::int64_t count = std::ssize(launches);
  for (Time* time : {&mean.added, &sum.duration, &*sum.error}) *time /= count;
  sum.sm_active_cycles /= count;
  sum.counts = scaled_counts(sum.counts, 1 / static_cast<double>(count));
  mean.result.figures = sum;
  return mean;
}

Time range_of(std::span<const TimedLaunch* const> earlier, std::span<const TimedLaunch* const> later) {
  std::vector<Time> durations;
  for (const auto launches : {earlier, later}) {
    for (const TimedLaunch* launch : launches) durations.push_back(launch->result.figures.duration);
  }
  return std::ranges::max(durations) - std::ranges::min(durations);
}

/// The first of a series brings the code into the caches, so it counts only if it is alone.
std::span<const TimedLaunch* const> warm_part_of(const Series& series) {
  return std::span(series).subspan(series.size() > 1 ? 1 : 0);
}

/// Whether a kernel may run beside a collective: not if it follows the kernel before it, and the next kernel follows
/// it.
bool may_overlap(std::span<const trace::Command> commands, std::size_t collective) {
  const auto is_kernel = [&](std::size_t position) {
    return std::holds_alternative<trace::Kernel>(commands[position].action);
  };
  const auto follows = [&](std::size_t later, std::size_t earlier) {
    return commands[later].stream == commands[earlier].stream || std::ranges::count(commands[later].after, earlier) > 0;
  };
  std::size_t before = collective;
  while (before > 0 && !is_kernel(before)) --before;
  std::size_t next = collective;
  while (next < commands.size() && !is_kernel(next)) ++next;
  return (is_kernel(before) && !follows(collective, before)) || (next < commands.size() && !follows(next, collective));
}

}  // namespace

class Extrapolation {
 public:
  Extrapolation(const Sample& sample, Result of_part, const CtaEnds& cta_ends)
      : sample_(sample), clock_(sample.settings_.sm.clock), result_(std::move(of_part)) {
    result_.sample = {.warp_instructions = result_.total.counts[gpu::Counter::warp_instructions],
                      .duration = result_.total.duration};
    copied_beside_collectives_ = result_.copies.added + result_.communication.exposed - result_.total.duration;
    for (const KernelResult& kernel : result_.kernels) copied_beside_collectives_ += kernel.added;
    result_.computing = {};
    simulated_.reserve(result_.kernels.size());
    auto next = result_.kernels.begin();
    bool follows_gap = false;
    for (const Sample::Launch& launch : sample.launches_) {
      const bool is_measured = launch.role == Sample::Role::measured;
      Class& alike = classes_[launch.class_number];
      const bool follows_its_like = std::exchange(alike.latest_was_measured, is_measured);
      follows_gap |= !is_measured;
      if (launch.role == Sample::Role::left_out) continue;
      KernelResult& kernel = *next++;
      const Time added = kernel.added;
      if (!is_measured) continue;

      kernel.command = launch.command;
      kernel.figures.error = follows_gap ? scaled(kernel.figures.duration, error_floor) : Time{};
      TimedLaunch& timed = simulated_.emplace_back(TimedLaunch{std::move(kernel), added});
      if (launch.cut) {
        restore_waves(timed, *launch.cut, cta_ends.at(launch.simulated_as));
        ++result_.sample->cut_kernels;
        follows_gap = true;
      }
      // What a gap has left otherwise in the caches shows against the launch of its class before.
      if (timed.result.figures.error > Time{} && !alike.series.empty())
        timed.scatter = range_of(std::span(alike.series.back()).last(1), Series{&timed});
      (follows_its_like ? alike.series.back() : alike.series.emplace_back()).push_back(&timed);
    }
    result_.kernels.clear();
    result_.sample->kernels = simulated_.size();
  }

  Result finish() && {
    const CopyTotals& copies = result_.copies;
    Figures total{.duration = copies.added - copied_beside_collectives_, .counts = copies.counts, .error = Time{}};
    // The sample has every copy, but what it lacks of the kernels may have hidden them.
    const bool has_gaps = simulated_.size() < sample_.launches_.size() || result_.sample->cut_kernels > 0;
    if (has_gaps) total.error = copies.added_beside_kernels;
    for (const auto& [command, duration] : std::exchange(result_.copy_times, {}))
      result_.copy_times[sample_.positions_.at(command)] = duration;
    total.counts += result_.communication.counts;
    auto collective = result_.communication.collectives.begin();
    const auto add_collectives_before = [&](std::size_t command) {
      for (; collective != result_.communication.collectives.end(); ++collective) {
        const std::size_t position = sample_.positions_.at(collective->command);
        if (position > command) return;
        collective->command = position;
        total.duration += collective->exposed;
        collective->start = std::max(total.duration - collective->duration, Time{});
        if (has_gaps && may_overlap(sample_.whole_.commands(), position)) *total.error += collective->duration;
      }
    };
    double squared_scatter = 0;
    result_.kernels.reserve(sample_.launches_.size());
    auto simulated = simulated_.begin();
    for (const Sample::Launch& launch : sample_.launches_) {
      const bool is_measured = launch.role == Sample::Role::measured;
      auto [kernel, added, scatter] = is_measured ? *simulated++ : estimate_of(launch);
      Figures& figures = kernel.figures;
      kernel.command = launch.command;
      add_collectives_before(launch.command);
      kernel.added = added;
      total.duration += added;
      result_.computing += added;
      kernel.start = std::max(total.duration - figures.duration, Time{});
      total.launch_cycles += std::max<Cycle>(figures.launch_cycles - clock_.cycle_at(figures.duration - added), 0);
      total.sm_active_cycles += std::min(figures.sm_active_cycles, clock_.cycle_at(added));
      total.counts += figures.counts;
      *total.error += *figures.error;
      if (figures.error > Time{}) scatter += chance_in(launch, figures);
      *figures.error += scatter;
      squared_scatter += std::pow(to_nanoseconds(scatter), 2);
      result_.kernels.push_back(std::move(kernel));
    }
    add_collectives_before(sample_.whole_.commands().size());
    *total.error += from_nanoseconds(std::sqrt(squared_scatter));
    result_.total = completed(total, sample_.settings_);
    result_.end = total.duration;
    result_.total.bound = bound_of_run(result_);
    result_.layers = sum_by_layer(sample_.whole_, result_.kernels, sample_.settings_);
    result_.warnings.push_back(fmt::format(
        "sampled: {} of {} were simulated, {} of them in part. The time is an estimate, within {:.1f}% of a full run's",
        with_commas(result_.sample->kernels), counted(result_.kernels.size(), "kernel"),
        with_commas(result_.sample->cut_kernels), 100 * result_.total.relative_error()));
    return std::move(result_);
  }

 private:
  struct Class {
    std::vector<Series> series;
    bool latest_was_measured = false;
    /// For the launches that follow this many series.
    std::size_t estimate_is_after = 0;
    std::unique_ptr<TimedLaunch> estimate;
  };

  /// After a gap, refreshes of DRAM may meet a kernel that they miss in a full run or the other way round, and its
  /// lines and its code lie otherwise in the caches.
  [[nodiscard]] Time chance_in(const Sample::Launch& launch, const Figures& figures) const {
    constexpr double share = 0.04;
    return 2 * sample_.settings_.dram.refresh + scaled(figures.duration, share) + late_page_of(launch);
  }

  [[nodiscard]] Time late_page_of(const Sample::Launch& launch) const {
    return sample_.flash_readers_.contains(launch.class_number) ? sample_.late_page_ : Time{};
  }

  void restore_waves(TimedLaunch& timed, const WaveCut& cut, const std::vector<Time>& cta_ends) const {
    const auto& whole = std::get<trace::Kernel>(sample_.whole_.commands()[timed.result.command].action);
    const Estimate missing = cut.missing_time(cta_ends);
    Figures& figures = timed.result.figures;
    const double factor = static_cast<double>(whole.traced_ctas) / static_cast<double>(cut.head + cut.tail);
    figures.counts = scaled_counts(figures.counts, factor);
    figures.duration += missing.time;
    figures.sm_active_cycles += clock_.cycle_at(missing.time);
    *figures.error += missing.error;
    figures = completed(figures, sample_.settings_);
    timed.added += missing.time;
    timed.result.estimated = Estimated::waves;
  }

  const TimedLaunch& estimate_of(const Sample::Launch& launch) {
    Class& alike = classes_.at(launch.class_number);
    const auto is_before = [&](const Series& series) { return series.front()->result.command < launch.command; };
    const std::size_t before = std::ranges::partition_point(alike.series, is_before) - alike.series.begin();
    if (alike.estimate && alike.estimate_is_after == before) return *alike.estimate;

    const std::size_t later = std::min(std::max<std::size_t>(before, 1), alike.series.size() - 1);
    const auto warm = warm_part_of(alike.series[later]);
    const std::size_t half = warm.size() / 2;
    alike.estimate_is_after = before;
    const auto first = later > 0 ? warm_part_of(alike.series[later - 1]) : warm.first(half);
    const auto second = later > 0 ? warm : warm.subspan(half);
    alike.estimate = std::make_unique<TimedLaunch>(between(first, second));
    // Waits for flash come in whole pages, so a few launches can agree with each other and not with the rest.
    if (const auto timed = static_cast<double>(first.size() + second.size()); late_page_of(launch) > Time{}) {
      *alike.estimate->result.figures.error +=
          std::max(scaled(sample_.late_page_, 1 / timed), scaled(alike.estimate->scatter, 1 / std::sqrt(timed)));
    }
    return *alike.estimate;
  }

  /// The mean of two sets of launches, with their difference as its error. If the first is empty, nothing is known of
  /// the spread, and the error is as large as the time.
  [[nodiscard]] TimedLaunch between(std::span<const TimedLaunch* const> earlier,
                                    std::span<const TimedLaunch* const> later) const {
    const TimedLaunch b = mean_of(later);
    const TimedLaunch a = earlier.empty() ? b : mean_of(earlier);
    TimedLaunch mean = mean_of(std::array{&a, &b});
    Figures& figures = mean.result.figures;
    // Where streams overlap, launches of the same duration may add very different times to the run.
    const Time difference = std::max(std::chrono::abs(a.result.figures.duration - b.result.figures.duration),
                                     std::chrono::abs(a.added - b.added));
    const Time spread = earlier.empty() ? figures.duration : difference;
    // The launches at the ends of a set share their time with some outside it.
    const Time overlap = (figures.duration - mean.added) / (std::ssize(earlier) + std::ssize(later));
    figures.error = spread + overlap + std::max(scaled(figures.duration, error_floor), *figures.error);
    figures = completed(figures, sample_.settings_);
    mean.scatter = range_of(earlier, later);
    mean.result.hot_instructions.clear();
    mean.result.estimated = Estimated::repeat;
    return mean;
  }

  const Sample& sample_;
  Clock clock_;
  Result result_;
  /// It counts both as added by the copies and as exposed.
  Time copied_beside_collectives_{};
  std::vector<TimedLaunch> simulated_;
  std::unordered_map<std::uint64_t, Class> classes_;
};

Result Sample::estimate(const std::function<Result(const trace::Trace&, CtaEnds&)>& simulate) const {
  CtaEnds cta_ends;
  for (const Launch& launch : launches_) {
    if (launch.cut) cta_ends.try_emplace(launch.simulated_as);
  }
  Result of_part = simulate(part_, cta_ends);
  return Extrapolation(*this, std::move(of_part), cta_ends).finish();
}

}  // namespace warpstack::run
