#pragma once

#include <algorithm>

namespace warpstack::llm {

/// Carries the flash's prefetching from one kernel to the next. Kernels are simulated by themselves, so each starts
/// with nothing fetched. In a step, the prefetcher uses the time in which the flash is idle to fetch what comes next.
///
/// Times are in nanoseconds.
class ReadAhead {
 public:
  /// The prefetcher runs up to `lead_bytes` ahead, and the flash delivers `rate` bytes in a nanosecond.
  ReadAhead(double lead_bytes, double rate) : lead_bytes_(lead_bytes), rate_(rate) {}

  /// The GPU works for so long without the flash.
  void rest(double time) { ahead_ = std::clamp(ahead_ + time * rate_, 0.0, lead_bytes_); }

  /// The time of a kernel that reads `bytes`. It takes `alone` with nothing fetched and `at_best` with everything, and
  /// it uses that share of what is fetched for it.
  double read(double bytes, double used_share, double alone, double at_best) {
    if (bytes <= 0) return alone;
    const double asked_for = used_share * std::min(lead_bytes_, bytes);
    const double still_to_come = std::max(asked_for - ahead_, 0.0);
    const double time =
        std::clamp(still_to_come / rate_ + alone * (1 - asked_for / bytes), std::min(at_best, alone), alone);
    rest(time - bytes / rate_);
    return time;
  }

 private:
  double lead_bytes_;
  double rate_;
  /// Bytes that have arrived before their kernel.
  double ahead_ = 0;
};

}  // namespace warpstack::llm
