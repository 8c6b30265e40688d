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

  /// A kernel that has the flash to itself.
  struct Reading {
    double time = 0;
    double bytes = 0;
  };

  /// What becomes of a kernel that takes `alone` with nothing fetched, and `at_best` with everything. The prefetcher
  /// goes through the first `tensor_bytes`, whether the kernel needs them or not.
  Reading read(const Reading& alone, double at_best, double tensor_bytes) {
    if (alone.bytes <= 0) return alone;
    const double asked_for = std::min(lead_bytes_, tensor_bytes);
    const double left = 1 - asked_for / std::max(tensor_bytes, alone.bytes);
    const double still_to_come = std::max(asked_for - ahead_, 0.0);
    const Reading result{std::max(still_to_come / rate_ + left * alone.time, std::min(at_best, alone.time)),
                         asked_for + left * alone.bytes};
    rest(result.time - result.bytes / rate_);
    return result;
  }

 private:
  double lead_bytes_;
  double rate_;
  /// Bytes that have arrived before their kernel.
  double ahead_ = 0;
};

}  // namespace warpstack::llm
