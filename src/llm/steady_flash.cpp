#include "llm/steady_flash.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "flash/thermal/scenario.hpp"
#include "flash/wear.hpp"

namespace warpstack::llm {

SteadyFlash settle_flash(const flash::Settings& settings, double read, double written, double watts,
                         double gpu_celsius) {
  SteadyFlash steady;
  double celsius = flash::Junction(settings).target(watts / settings.geometry.stacks, gpu_celsius);
  if (settings.thermal.enabled && celsius >= settings.thermal.light) {
    // A stack that throttles swings between its states, so this takes the mean once it has warmed up.
    const double seconds = std::min(20 * settings.thermal.time_constant, 1e6 * settings.thermal.step);
    double moments = 0;
    double served = 0;
    celsius = 0;
    const flash::Phase phase{seconds, read / flash::bytes_per_gb, written / flash::bytes_per_gb, gpu_celsius};
    flash::run_scenario(settings, {phase}, [&](const flash::Moment& moment) {
      if (moment.seconds < seconds / 2) return;
      ++moments;
      served += moment.read + moment.write;
      celsius += moment.celsius;
    });
    celsius /= moments;
    if (read + written > 0) steady.speed = std::min(served / moments / (phase.read + phase.write), 1.0);
    if (steady.speed <= 0) throw Failure("the flash overheats and stops, with the GPU at {:.0f} °C", gpu_celsius);
  }
  steady.read = steady.speed * read;
  steady.written = steady.speed * written;
  if (settings.thermal.enabled) steady.celsius = celsius;
  const double damage = 1 / (flash::retention_hours(settings.retention, celsius) * flash::seconds_per_hour);
  steady.lifetime_years = flash::lifetime_years(settings, {steady.read, steady.written, damage});
  steady.write_lifetime_years = flash::lifetime_years(settings, {.programmed = steady.written});
  return steady;
}

}  // namespace warpstack::llm
