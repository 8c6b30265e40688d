#include "live/cuda/launch_timer.hpp"

namespace warpstack::live {

CUevent LaunchTimer::record_in(CUstream stream) {
  if (spare_events_.empty()) collect(false);
  if (spare_events_.empty()) driver_.check(driver_.cuEventCreate(&spare_events_.emplace_back(), 0), "make an event");
  CUevent event = spare_events_.back();
  spare_events_.pop_back();
  // If the stream is bad, the launch will say so.
  driver_.cuEventRecord(event, stream);
  return event;
}

void LaunchTimer::start(Timed& launch, CUstream stream) { launch.start = record_in(stream); }

void LaunchTimer::end(Timed launch, CUstream stream) {
  launch.end = record_in(stream);
  under_way_.push_back(std::move(launch));
}

void LaunchTimer::collect(bool looks_at_all) {
  for (auto launch = under_way_.begin(); launch != under_way_.end();) {
    if (driver_.cuEventQuery(launch->end) == CUDA_ERROR_NOT_READY) {
      if (!looks_at_all) return;
      ++launch;
      continue;
    }
    if (float time = 0; driver_.milliseconds_between(&time, launch->start, launch->end) == CUDA_SUCCESS)
      breakdown_.add(launch->kernel, launch->tensors, time * 1e6);
    spare_events_.insert(spare_events_.end(), {launch->start, launch->end});
    launch = under_way_.erase(launch);
  }
}

const Breakdown& LaunchTimer::breakdown() {
  collect(true);
  return breakdown_;
}

void LaunchTimer::reset() {
  collect(true);
  breakdown_ = {};
}

}  // namespace warpstack::live
