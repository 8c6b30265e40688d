#include "flash/fast/calibrator.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace warpstack::flash {
namespace {

/// A smaller error is left alone, since the window then says little about occupancy.
constexpr double tolerated_error = 0.02;

/// A refresh may overtake waiting requests, so the first of a window need not be the earliest.
Time earliest_arrival(std::span<const Request> window) {
  const auto earlier = [](const Request& a, const Request& b) { return a.arrival < b.arrival; };
  return std::min_element(window.begin(), window.end(), earlier)->arrival;
}

}  // namespace

Calibrator::Calibrator(const Settings& settings)
    : settings_(settings), reference_(settings, ReferenceMedia::Sees::samples) {}

bool Calibrator::observe(const Request& request) {
  if (to_skip_ >= 1) {
    --to_skip_;
    return false;
  }
  window_.push_back(request);
  if (std::ssize(window_) < settings_.hybrid.window) return false;
  check(window_);
  window_.clear();
  const double rate = settings_.hybrid.sample_rate;
  to_skip_ = rate > 0 ? settings_.hybrid.window * (1 / rate - 1) : std::numeric_limits<double>::infinity();
  return true;
}

void Calibrator::check(std::span<const Request> window) {
  if (window.empty()) return;
  const double truth = reference_mean(window);
  const double error = relative_error(fast_mean(window, occupancy()), truth);
  ++agreement_.windows;
  agreement_.requests += std::ssize(window);
  agreement_.mean_error += (error - agreement_.mean_error) / static_cast<double>(agreement_.windows);
  agreement_.worst_error = std::max(agreement_.worst_error, error);
  if (error <= tolerated_error) return;
  // Where occupancy is not the cause, the fit ends at some extreme that helps little.
  const double fitted = fit(window, truth);
  if (relative_error(fast_mean(window, fitted), truth) < error / 2) agreement_.occupancy = fitted;
}

Agreement Calibrator::agreement() const {
  if (agreement_.windows > 0) return agreement_;
  Calibrator fresh(settings_);
  fresh.check(window_);
  fresh.agreement_.occupancy = occupancy();
  return fresh.agreement_;
}

double Calibrator::reference_mean(std::span<const Request> window) {
  std::vector<Completion> completions;
  Time& now = reference_clock_;
  const Time shift = now - earliest_arrival(window);
  for (Request request : window) {
    request.arrival += shift;
    while (now < request.arrival || reference_.room_at() > now) {
      now = reference_.run_until(now < request.arrival ? request.arrival : reference_.next_event(),
                                 Media::Stop::at_limit, completions);
    }
    reference_.start(request, now);
  }
  while (reference_.next_event() != no_event)
    now = reference_.run_until(reference_.next_event(), Media::Stop::at_limit, completions);

  double seconds = 0;
  for (const Completion& completion : completions) seconds += to_seconds(completion.latency());
  return seconds / static_cast<double>(window.size());
}

double Calibrator::fast_mean(std::span<const Request> window, double occupancy) const {
  FastModel model = fast_model_of(settings_);
  model.occupancy = occupancy;
  model.write_slots = 0;  // The reference of a window has no limit on pending writes either.
  std::vector<Picoseconds> state(model.state_size());
  double seconds = 0;
  for (const Request& request : window) {
    const Service service = model.serve(state.data(), request.arrival.count(), request.address, request.bytes,
                                        request.direction == Direction::write);
    seconds += to_seconds(Time{service.finished} - request.arrival);
  }
  return seconds / static_cast<double>(window.size());
}

double Calibrator::fit(std::span<const Request> window, double wanted_mean) const {
  constexpr int halvings = 10;
  double low = 0.125;
  double high = 8;
  for (int n = 0; n < halvings; ++n) {
    const double middle = std::sqrt(low * high);
    (fast_mean(window, middle) < wanted_mean ? low : high) = middle;
  }
  return std::sqrt(low * high);
}

}  // namespace warpstack::flash
