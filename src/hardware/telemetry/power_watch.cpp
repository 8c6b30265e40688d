#include "hardware/telemetry/power_watch.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <future>
#include <thread>

#include "base/error.hpp"
#include "base/foreground.hpp"
#include "hardware/telemetry/gpu_sensor.hpp"

namespace warpstack::hardware {
namespace {

/// Threads that start meanwhile take no signals, which must reach the thread that waits for the command.
class AllSignalsBlocked {
 public:
  AllSignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  AllSignalsBlocked(const AllSignalsBlocked&) = delete;
  AllSignalsBlocked& operator=(const AllSignalsBlocked&) = delete;
  ~AllSignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

EnergyReading next_reading(const GpuSensor& sensor) {
  constexpr double patience_seconds = 2;
  const double before = sensor.joules();
  for (const double start = steady_seconds(); steady_seconds() - start < patience_seconds;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const double joules = sensor.joules();
    if (joules != before) return {steady_seconds(), joules, sensor.sm_megahertz(), sensor.celsius()};
  }
  throw Failure("the GPU's energy counter has not moved for {} s", patience_seconds);
}

}  // namespace

WatchedCommand watch_power(const std::vector<std::string>& command, unsigned gpu) {
  std::optional<AllSignalsBlocked> blocked(std::in_place);
  const GpuSensor sensor(gpu);
  WatchedCommand watched{.card = sensor.name(), .readings = {next_reading(sensor)}};
  std::atomic<bool> ended = false;
  std::future<void> watcher = std::async(std::launch::async, [&] {
    do {
      watched.readings.push_back(next_reading(sensor));
    } while (!ended);
  });
  blocked.reset();
  try {
    watched.status = run_in_foreground({command}).status_unless_interrupted();
  } catch (...) {
    ended = true;
    throw;
  }
  ended = true;
  watcher.get();
  return watched;
}

MeanDraw mean_draw(std::span<const EnergyReading> readings) {
  MeanDraw mean{.seconds = readings.back().seconds - readings.front().seconds, .celsius = readings.back().celsius};
  mean.watts = (readings.back().joules - readings.front().joules) / mean.seconds;
  for (const EnergyReading& reading : readings.subspan(1)) mean.sm_megahertz += reading.sm_megahertz;
  mean.sm_megahertz /= static_cast<double>(readings.size() - 1);
  return mean;
}

std::optional<MeanDraw> highest_draw(std::span<const EnergyReading> readings, double seconds) {
  std::optional<MeanDraw> highest;
  for (std::size_t first = 0, last = 0; last < readings.size();) {
    if (readings[last].seconds - readings[first].seconds < seconds) {
      ++last;
      continue;
    }
    const MeanDraw draw = mean_draw(readings.subspan(first, last - first + 1));
    if (!highest || draw.watts > highest->watts) highest = draw;
    ++first;
  }
  return highest;
}

}  // namespace warpstack::hardware
