#include "live/calibration.hpp"

#include <cmath>

#include "flash/profiles/profiles.hpp"
#include "live/device/rate_model.hpp"

namespace warpstack::live {
namespace {

constexpr double tolerated_error = 0.02;

std::vector<flash::Completion> in_detail(const flash::Settings& settings, std::span<const flash::Request> requests) {
  const flash::Settings cool = with_value(settings, "thermal.enabled", false, "calibration");
  flash::Device device(cool, flash::Mode::reference);
  for (const flash::Request& request : requests) device.submit(request);
  device.drain();
  return std::move(device.completions);
}

// Both start idle, and return the sum of the latencies in seconds.

double reference_latencies(const flash::Settings& settings, std::span<const flash::Request> window) {
  double seconds = 0;
  for (const flash::Completion& completion : in_detail(settings, window))
    seconds += flash::to_seconds(completion.latency());
  return seconds;
}

double rate_latencies(const flash::Settings& settings, std::span<const flash::Request> window, double crowding) {
  const RateModel model(flash::fast_model_of(settings), crowding);
  std::vector<flash::Picoseconds> state(model.state_size());
  double seconds = 0;
  for (const flash::Request& request : window) {
    const auto page = static_cast<std::uint32_t>(request.address / request.bytes / settings.geometry.stacks);
    const Time end{
        model.serve(state.data(), request.arrival.count(), page, request.direction == flash::Direction::write)};
    seconds += flash::to_seconds(end - request.arrival);
  }
  return seconds;
}

}  // namespace

double crowding_of(const flash::Settings& settings) {
  constexpr std::int64_t burst = 32768;
  const RateModel model(flash::fast_model_of(settings), 1);
  std::vector<flash::Picoseconds> state(model.state_size());
  std::vector<flash::Request> requests;
  const auto page_bytes = static_cast<std::uint32_t>(settings.geometry.page_bytes);
  flash::Picoseconds end = 0;
  for (std::uint32_t page = 0; page < std::min(burst, settings.geometry.pages_per_stack()); ++page) {
    requests.push_back({.address = std::uint64_t{page} * settings.geometry.stacks * page_bytes, .bytes = page_bytes});
    end = std::max(end, model.serve(state.data(), 0, page, false));
  }
  const auto truth = static_cast<double>(in_detail(settings, requests).back().finished.count());
  if (model.read.latency == 0 || truth <= static_cast<double>(end) * (1 + tolerated_error)) return 1;
  return truth / static_cast<double>(requests.size()) * settings.queue.depth / static_cast<double>(model.read.latency);
}

void calibrate(const flash::Settings& settings, std::span<const flash::Request> window, flash::Agreement& agreement) {
  constexpr int halvings = 10;
  const double truth = reference_latencies(settings, window);
  const auto error_at = [&](double crowding) {
    return truth > 0 ? rate_latencies(settings, window, crowding) / truth - 1 : 0;
  };
  const double error = std::abs(error_at(agreement.occupancy));
  agreement.requests += std::ssize(window);
  agreement.mean_error += (error - agreement.mean_error) / static_cast<double>(++agreement.windows);
  agreement.worst_error = std::max(agreement.worst_error, error);
  if (error <= tolerated_error) return;

  double low = 1;
  double high = 4 * agreement.occupancy;
  for (int n = 0; n < halvings; ++n) {
    const double middle = std::sqrt(low * high);
    (error_at(middle) < 0 ? low : high) = middle;
  }
  // Where the queue is not the cause, the fit ends at some extreme that helps little.
  if (std::abs(error_at(low)) < error / 2) agreement.occupancy = low;
}

}  // namespace warpstack::live
