#pragma once

#include <algorithm>

namespace warpstack {

/// Chooses how many threads work, from how the last few milliseconds went. Every loop waits for its slowest thread, so
/// on a host that is busy with other things, fewer threads are quicker than many.
class ThreadGovernor {
 public:
  /// What the calling thread did, in seconds.
  struct Period {
    double wall = 0;
    /// The time for which the system gave it a core.
    double cpu = 0;
    double on_items = 0;
    /// Handing out the items, and waiting for the other threads to end theirs.
    double waiting = 0;
    double own_items = 0;
    double all_items = 0;

    /// Relative to one thread that has a core to itself.
    [[nodiscard]] double speed_up() const {
      const double alone = wall - waiting + on_items * (all_items / std::max(own_items, 1.0) - 1);
      return alone / wall * cpu / wall;
    }
  };

  explicit ThreadGovernor(int most) : most_(most), threads_(most) {}

  [[nodiscard]] int threads() const { return threads_; }

  void review(const Period& period) {
    // A period with little to share says nothing about the threads, and they cost it nothing.
    if (threads_ > 1 && 3 * (period.on_items + period.waiting) < period.wall) return;
    if (threads_ > 1 && (period.speed_up() < least_speed_up || 2 * period.waiting > period.wall)) {
      threads_ = (threads_ + 1) / 2;
      patience_ = std::min(2 * patience_, most_patience);
      periods_ = 0;
    } else if (++periods_ >= patience_) {
      if (threads_ > 1) patience_ = std::max(patience_ / 2, 1);
      threads_ = std::min(2 * threads_, most_);
      periods_ = 0;
    }
  }

 private:
  /// Items take longer when their data moves between cores, which `speed_up` cannot see.
  static constexpr double least_speed_up = 1.2;
  static constexpr int most_patience = 64;

  int most_;
  int threads_;
  /// After so many good periods it tries more threads. Each failure makes it wait twice as long.
  int patience_ = 1;
  int periods_ = 0;
};

}  // namespace warpstack
