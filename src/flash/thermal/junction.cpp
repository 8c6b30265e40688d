#include "flash/thermal/junction.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace warpstack::flash {
namespace {

/// How many times faster a process runs at `celsius` than at `reference_celsius`.
double arrhenius(double activation_ev, double reference_celsius, double celsius) {
  constexpr double boltzmann_ev_per_kelvin = 8.617333e-5;
  constexpr double zero_celsius = 273.15;
  return std::exp(activation_ev / boltzmann_ev_per_kelvin *
                  (1 / (reference_celsius + zero_celsius) - 1 / (celsius + zero_celsius)));
}

}  // namespace

double ThermalRecord::seconds() const { return std::accumulate(seconds_in_state.begin(), seconds_in_state.end(), 0.0); }

double ThermalRecord::share_in(ThermalState one) const {
  if (seconds() == 0) return one == state ? 1 : 0;
  return seconds_in_state[static_cast<int>(one)] / seconds();
}

double ThermalRecord::damage_per_second(const RetentionSettings& retention) const {
  return seconds() > 0 ? damage / retention.acceleration / seconds() : 0;
}

double retention_hours(const RetentionSettings& retention, double celsius) {
  return retention.life / arrhenius(retention.activation, retention.temperature, celsius);
}

Junction::Junction(const Settings& settings)
    : settings_(settings), record_{.celsius = settings.thermal.initial, .peak_celsius = settings.thermal.initial} {
  update_state();
}

void Junction::step(double seconds, double watts, double gpu_celsius) {
  const WearSettings& wear = settings_.wear;
  record_.seconds_in_state[static_cast<int>(record_.state)] += seconds;
  const double settled = target(watts, gpu_celsius);
  record_.celsius = settled + (record_.celsius - settled) * std::exp(-seconds / settings_.thermal.time_constant);
  record_.peak_celsius = std::max(record_.peak_celsius, record_.celsius);
  record_.damage += seconds * damage_per_second();
  record_.expected_failures +=
      seconds / seconds_per_hour / wear.mtbf * arrhenius(wear.mtbf_activation, wear.mtbf_temperature, record_.celsius);
  update_state();
}

double Junction::target(double watts, double gpu_celsius) const {
  const ThermalSettings& thermal = settings_.thermal;
  return thermal.ambient + thermal.coupling * (gpu_celsius - thermal.ambient) + thermal.resistance * watts;
}

double Junction::damage_per_second() const {
  return settings_.retention.acceleration / (retention_hours(settings_.retention, record_.celsius) * seconds_per_hour);
}

void Junction::update_state() {
  using enum ThermalState;
  const ThermalSettings& thermal = settings_.thermal;
  const double celsius = record_.celsius;
  ThermalState& state = record_.state;
  if (state == severe && celsius <= thermal.light) state = light;
  if (state == light && celsius <= thermal.recover) state = normal;
  if (state == normal && celsius >= thermal.light) state = light;
  if (state == light && celsius >= thermal.severe) state = severe;
  if (celsius >= thermal.shutdown) state = shutdown;
}

}  // namespace warpstack::flash
