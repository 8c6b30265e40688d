#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/error.hpp"
#include "gpu/config/machines.hpp"
#include "power/notes.hpp"
#include "run/power_figures.hpp"

namespace warpstack::run {
namespace {

struct Trial {
  double megahertz = 0;
  double watts = 0;
};

/// `result` is the run at the full clock, which draws too much.
Result search_clock(const gpu::Settings& settings, const power::Model& model, Result result, const Attempt& attempt) {
  constexpr int most_trials = 6;
  // The share of the limit that may stay unused.
  constexpr double tolerance = 0.01;
  const double top = settings.sm.clock;
  const double limit = model.board.limit;
  const auto trial_on = [&](const gpu::Settings& machine) {
    const power::Activity activity = activity_of(result.total, result.kernels.size(), machine);
    return Trial{machine.sm.clock, power::draw_at(model, activity, machine.sm.clock).watts()};
  };

  Trial before = trial_on(settings);
  // The estimate is poor for a run that mostly waits for memory, so later steps follow the line through two trials.
  double megahertz =
      std::floor(power::sustained_clock(model, activity_of(result.total, result.kernels.size(), settings), top));
  for (int trials = 0; trials < most_trials && megahertz != before.megahertz; ++trials) {
    gpu::Settings machine = slowed_to(settings, megahertz);
    result = attempt(machine, false);
    const Trial trial = trial_on(machine);
    result.throttled = std::move(machine);
    const double watts_per_megahertz = (before.watts - trial.watts) / (before.megahertz - trial.megahertz);
    if ((trial.watts <= limit && trial.watts >= (1 - tolerance) * limit) || watts_per_megahertz <= 0) break;
    megahertz += ((1 - tolerance / 2) * limit - trial.watts) / watts_per_megahertz;
    megahertz = std::floor(std::clamp(megahertz, std::min(power::lowest_megahertz, top), top));
    before = trial;
  }
  return result;
}

Result at_allowed_clock(const gpu::Settings& settings, const power::Choice& power, bool is_observed,
                        const Attempt& attempt) {
  if (!power.model || power.throttling == power::Throttling::never) return attempt(settings, is_observed);
  const bool is_sustained = power.throttling == power::Throttling::always;
  Result result = attempt(settings, is_observed && !is_sustained);
  const bool exceeds = result.total.power && result.total.power->sustained_megahertz < settings.sm.clock;
  if (exceeds && (is_sustained || result.total.duration >= power::reaction_time)) {
    if (is_observed && !is_sustained) {
      throw InputError(
          "the run lasts long enough for the power limit to slow it, and its observers, DRAM trace, Perfetto file "
          "or flash requests follow it on the way; add --sustained or --full-clock");
    }
    result = search_clock(settings, *power.model, std::move(result), attempt);
  }
  if (!is_observed || !is_sustained) return result;
  Result heard = attempt(result.throttled.value_or(settings), true);
  heard.throttled = std::move(result.throttled);
  return heard;
}

}  // namespace

gpu::Settings slowed_to(const gpu::Settings& settings, double megahertz) {
  GivenValues values;
  for (const Parameter& parameter : settings.in.declared()) values[parameter.key] = parameter.given;
  values["sm.clock"] = {.value = megahertz, .place = "the power limit"};
  values["l2.clock"] = {.value = std::floor(settings.l2.clock * megahertz / settings.sm.clock),
                        .place = "the power limit"};
  return gpu::make_settings(std::move(values));
}

Result within_power_limit(const gpu::Settings& settings, const power::Choice& power, bool is_observed,
                          const Attempt& attempt) {
  Result result = at_allowed_clock(settings, power, is_observed, attempt);
  if (const std::optional<PowerFigures>& total = result.total.power) {
    const double watts = total->draw.watts() - total->draw[power::Component::hbf];
    std::ranges::move(power::warnings_about(power, settings, total->sustained_megahertz, watts),
                      std::back_inserter(result.warnings));
  }
  return result;
}

}  // namespace warpstack::run
