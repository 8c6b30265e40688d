#include "run/sustained.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "gpu/machines.hpp"
#include "run/power_figures.hpp"

namespace warpstack::run {
namespace {

struct Trial {
  double megahertz = 0;
  double watts = 0;
};

gpu::Settings slowed_to(const gpu::Settings& settings, double megahertz) {
  GivenValues values;
  for (const Parameter& parameter : settings.in.declared()) values[parameter.key] = parameter.given;
  values["sm.clock"] = {.value = megahertz, .place = "--sustained"};
  values["l2.clock"] = {.value = std::floor(settings.l2.clock * megahertz / settings.sm.clock), .place = "--sustained"};
  return gpu::make_settings(std::move(values));
}

}  // namespace

gpu::Settings at_sustained_clock(const trace::Trace& trace, const gpu::Settings& settings, gpu::Options options,
                                 const power::Choice& power, const Progress& progress) {
  constexpr int most_trials = 6;
  // The share of the limit that may stay unused.
  constexpr double tolerance = 0.01;
  if (!power.model) throw InputError("--sustained needs a power model: {}", power.why_none);
  options.timeline_interval.reset();
  std::optional<gpu::FlashOptions> unheard;
  if (options.flash != nullptr) {
    unheard.emplace(*options.flash).on_request = nullptr;
    unheard->skips_baseline = true;
    options.flash = &*unheard;
  }
  const double top = settings.sm.clock;
  const double limit = power.model->board.limit;
  const auto activity_on = [&](const gpu::Settings& machine) {
    const Result result = simulate(trace, machine, options, progress, {}, power);
    return activity_of(result.total, result.kernels.size(), machine);
  };

  const power::Activity at_top = activity_on(settings);
  Trial before{top, power::draw_at(*power.model, at_top, top).watts()};
  if (before.watts <= limit) return settings;
  // The estimate is poor for a run that mostly waits for memory, so later steps follow the line through two trials.
  double megahertz = std::floor(power::sustained_clock(*power.model, at_top, top));
  for (int trials = 1; trials < most_trials; ++trials) {
    const Trial trial{megahertz,
                      power::draw_at(*power.model, activity_on(slowed_to(settings, megahertz)), megahertz).watts()};
    const double watts_per_megahertz = (before.watts - trial.watts) / (before.megahertz - trial.megahertz);
    if ((trial.watts <= limit && trial.watts >= (1 - tolerance) * limit) || watts_per_megahertz <= 0) break;
    megahertz += ((1 - tolerance / 2) * limit - trial.watts) / watts_per_megahertz;
    megahertz = std::floor(std::clamp(megahertz, std::min(power::lowest_megahertz, top), top));
    if (megahertz == trial.megahertz) break;
    before = trial;
  }
  return slowed_to(settings, megahertz);
}

}  // namespace warpstack::run
