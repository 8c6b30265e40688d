#include "run/power_figures.hpp"

#include <algorithm>

namespace warpstack::run {
namespace {

double flash_sectors_in(const gpu::Counts& counts) {
  return static_cast<double>(counts[gpu::Counter::flash_read_sectors] + counts[gpu::Counter::flash_write_sectors]);
}

/// The flash knows only its energy over the whole run. What is not idle power is shared out by the sectors moved.
class FlashEnergy {
 public:
  FlashEnergy(const Result& result, const gpu::Options& options) {
    if (!result.flash || options.flash == nullptr) return;
    const flash::Settings& settings = options.flash->settings;
    const flash::Assessment& assessment = result.flash->assessment;
    idle_watts_ = settings.energy.idle * settings.geometry.stacks;
    const double working = std::max(assessment.joules - idle_watts_ * flash::to_seconds(assessment.duration), 0.0);
    // Of a sampled run, the flash has seen only a part.
    const double sectors = result.sample && assessment.page_cache
                               ? static_cast<double>((*assessment.page_cache)[flash::CacheCounter::asked_bytes] +
                                                     (*assessment.page_cache)[flash::CacheCounter::stored_bytes]) /
                                     sector_bytes
                               : flash_sectors_in(result.total.counts);
    joules_per_sector_ = working / std::max(sectors, 1.0);
  }

  void add_to(power::Activity& activity) const {
    activity.flash_watts = idle_watts_;
    if (activity.seconds > 0)
      activity.flash_watts += joules_per_sector_ * flash_sectors_in(activity.counts) / activity.seconds;
  }

 private:
  double idle_watts_ = 0;
  double joules_per_sector_ = 0;
};

class PowerMeter {
 public:
  PowerMeter(const power::Model& model, const Result& result, const gpu::Settings& settings,
             const gpu::Options& options)
      : model_(model),
        settings_(settings),
        flash_(result, options),
        megahertz_(power::sustained_clock(model, activity_of(result.total, result.kernels.size(), settings),
                                          settings.sm.clock)) {}

  void measure(Figures& figures, std::uint64_t launches) const {
    power::Activity activity = activity_of(figures, launches, settings_);
    flash_.add_to(activity);
    figures.power = {.draw = power::draw_at(model_, activity, megahertz_),
                     .unlimited_watts = power::draw_at(model_, activity, activity.megahertz).watts(),
                     .sustained_megahertz = power::sustained_clock(model_, activity, activity.megahertz)};
  }

  [[nodiscard]] std::vector<double> watts_over_time(const KernelResult& kernel, Time interval) const {
    const power::Activity whole = activity_of(kernel.figures, 1, settings_);
    const Time launch = std::max(
        std::min(Clock(settings_.sm.clock).time_of(kernel.figures.launch_cycles), kernel.figures.duration - Time{1}),
        Time{1});
    // An SM tells of its occupied cycles only when it falls empty, so they are spread over the time after launch.
    const auto occupied_until = [&](Time at) {
      const double share =
          to_nanoseconds(std::max(at - launch, Time{})) / to_nanoseconds(kernel.figures.duration - launch);
      return std::llround(share * static_cast<double>(whole.counts[gpu::Counter::occupied_sm_cycles]));
    };
    std::vector<double> watts;
    Time start{};
    for (const gpu::Counts& counts : kernel.timeline) {
      const Time end = std::min(start + interval, kernel.figures.duration);
      power::Activity part = whole;
      part.counts = counts;
      part.counts[gpu::Counter::occupied_sm_cycles] = occupied_until(end) - occupied_until(start);
      part.launches = to_nanoseconds(std::min(end, launch) - std::min(start, launch)) / to_nanoseconds(launch);
      part.seconds = flash::to_seconds(end - start);
      flash_.add_to(part);
      watts.push_back(power::draw_at(model_, part, megahertz_).watts());
      start = end;
    }
    return watts;
  }

 private:
  const power::Model& model_;
  const gpu::Settings& settings_;
  FlashEnergy flash_;
  double megahertz_;
};

}  // namespace

power::Activity activity_of(const Figures& figures, std::uint64_t launches, const gpu::Settings& settings) {
  const double after_launch =
      1 - static_cast<double>(figures.launch_cycles) / static_cast<double>(std::max<Cycle>(figures.cycles, 1));
  const auto use_of = [&](gpu::Unit unit) { return figures.unit_use[static_cast<std::size_t>(unit)]; };
  const double off_chip =
      std::max({use_of(gpu::Unit::dram), use_of(gpu::Unit::link_sends), use_of(gpu::Unit::link_receives)});
  return {.counts = figures.counts,
          .launches = static_cast<double>(launches),
          .seconds = flash::to_seconds(figures.duration),
          .megahertz = settings.sm.clock,
          .memory_share = off_chip * std::max(after_launch, 0.0)};
}

void add_power(Result& result, const power::Choice& choice, const gpu::Settings& settings,
               const gpu::Options& options) {
  result.power = choice;
  if (!choice.model) return;
  for (Result& rank : result.other_ranks) add_power(rank, choice, settings, options);
  const PowerMeter meter(*choice.model, result, settings, options);
  meter.measure(result.total, result.kernels.size());
  for (LayerResult& layer : result.layers) meter.measure(layer.figures, layer.kernels);
  for (KernelResult& kernel : result.kernels) {
    meter.measure(kernel.figures, 1);
    if (options.timeline_interval) kernel.watts_over_time = meter.watts_over_time(kernel, *options.timeline_interval);
  }
}

}  // namespace warpstack::run
