#pragma once

#include <algorithm>
#include <limits>

#include "gpu/common/counters.hpp"
#include "trace/kernel.hpp"

namespace warpstack::gpu {

/// Where a run stops before the end of its trace. A kernel that is cut off reports what it has done so far.
struct RunLimits {
  static constexpr std::int64_t none = std::numeric_limits<std::int64_t>::max();

  Time duration = end_of_time;
  std::int64_t thread_instructions = none;
  std::int64_t ended_ctas = none;
  /// These run to their end, and no others start. A cluster starts whole.
  std::int64_t started_ctas = none;

  bool operator==(const RunLimits&) const = default;
};

/// Follows a run towards its limits.
class LimitWatch {
 public:
  /// What the kernels that still run have done.
  struct Progress {
    std::int64_t warp_instructions = 0;
    std::int64_t ended_ctas = 0;
  };

  explicit LimitWatch(const RunLimits& limits) : left_(limits), is_needed_(limits != RunLimits{}) {}

  [[nodiscard]] bool is_needed() const { return is_needed_; }

  /// A limit was reached while something ran.
  [[nodiscard]] bool has_cut_off() const { return is_reached_; }

  [[nodiscard]] bool lets_a_kernel_start(Time now) const {
    return !is_reached_ && now < left_.duration &&
           std::min({left_.thread_instructions, left_.ended_ctas, left_.started_ctas}) > 0;
  }

  /// Returns how many of its CTAs run.
  std::uint64_t start(const trace::Kernel& kernel) {
    const auto room = round_up<std::uint64_t>(left_.started_ctas, std::max<std::uint64_t>(kernel.cluster.volume(), 1));
    const std::uint64_t ctas = std::min<std::uint64_t>(kernel.traced_ctas, room);
    left_.started_ctas -= static_cast<std::int64_t>(ctas);
    return ctas;
  }

  void end(const Counts& counts) {
    left_.thread_instructions -= counts[Counter::thread_instructions];
    left_.ended_ctas -= counts[Counter::ctas];
    next_count_ = 0;
  }

  /// `count_threads` gives the thread instructions of the kernels that still run. It is slow, so it is asked only when
  /// full warps could have reached the limit.
  bool is_reached(Time now, Progress progress, const auto& count_threads) {
    is_reached_ = now >= left_.duration || progress.ended_ctas >= left_.ended_ctas;
    if (is_reached_ || progress.warp_instructions < next_count_) return is_reached_;
    const std::int64_t threads_left = left_.thread_instructions - count_threads();
    next_count_ = progress.warp_instructions + std::max<std::int64_t>(threads_left / trace::warp_size, 1);
    return is_reached_ = threads_left <= 0;
  }

 private:
  RunLimits left_;
  bool is_needed_;
  bool is_reached_ = false;
  std::int64_t next_count_ = 0;
};

}  // namespace warpstack::gpu
