#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "engine/thread_governor.hpp"

namespace warpstack {

/// Threads for loops that last only microseconds. They spin between loops, because waking a sleeping thread would take
/// longer than the loop, and sleep only when none has come for a while.
class Workers {
 public:
  using Body = std::function<void(std::size_t item, int worker)>;

  /// The calling thread is worker 0 and counts as one of `count`. If they `adapt`, only so many work as pays.
  explicit Workers(int count, bool adapt = false);
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  [[nodiscard]] int count() const { return static_cast<int>(shares_.size()); }
  /// Whether loops should be shared for now. Ask before each group of loops, also while the answer is no.
  bool can_help();

  /// Calls `body` once for each item and returns when all are done. Rethrows what the call for the first item to fail
  /// threw. Loops of the same length give an item to the same worker, whose caches hold its data, unless that worker
  /// falls behind.
  void for_each(std::size_t items, const Body& body);

 private:
  /// One worker's items. It takes them from the front, and workers that have run out take them from the back.
  class alignas(64) Share {
   public:
    void assign(std::size_t first, std::size_t end);
    [[nodiscard]] bool empty() const;
    std::optional<std::size_t> take(bool from_front);
    /// Its worker calls this.
    void sleep_unless(const std::atomic<bool>& stopping);
    void wake();

   private:
    struct alignas(8) Items {
      std::uint32_t first;
      std::uint32_t end;
    };
    std::atomic<Items> items_{};
    std::atomic<int> is_asleep_ = 0;
  };

  using HostClock = std::chrono::steady_clock;

  void start_threads();
  /// Returns the period that has ended.
  ThreadGovernor::Period start_period();
  void serve(int worker);
  /// Returns the number of items that it did.
  std::size_t work(int worker);
  void call(std::size_t item, int worker);

  std::vector<Share> shares_;
  std::vector<std::thread> threads_;
  std::atomic<bool> stopping_ = false;
  /// The first so many workers get items.
  std::atomic<int> active_;
  alignas(64) std::optional<ThreadGovernor> governor_;
  ThreadGovernor::Period period_;
  HostClock::time_point period_start_;
  double cpu_at_start_ = 0;
  unsigned questions_ = 0;
  alignas(64) const Body* body_ = nullptr;
  alignas(64) std::atomic<std::size_t> unfinished_ = 0;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  std::size_t failed_item_ = 0;
};

}  // namespace warpstack
