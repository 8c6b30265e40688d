#include "executor/grid.hpp"

#include <cfenv>
#include <mutex>
#include <thread>

#include "base/scope_exit.hpp"
#include "executor/cluster.hpp"
#include "executor/launch_queue.hpp"

namespace warpstack::executor {
namespace {

/// Follows a cluster or a grid from round to round, to find when nothing moves.
class StallWatch {
 public:
  enum class Verdict : std::uint8_t { moves, stalled, deadlocked };

  explicit StallWatch(bool host_can_help) : host_can_help_(host_can_help) {}

  Verdict after(Progress progress) {
    // A stall lets a millisecond pass for the GPU, so that this is longer than most time-outs in kernels.
    constexpr int stalls_of_a_deadlock = 5000;
    constexpr int stalls_without_sleep = 100;
    idle_rounds_ = progress == Progress::some ? 0 : idle_rounds_ + 1;
    hopeless_rounds_ = progress == Progress::none ? hopeless_rounds_ + 1 : 0;
    if (hopeless_rounds_ > stalls_of_a_deadlock) return Verdict::deadlocked;
    if (host_can_help_ && hopeless_rounds_ > stalls_without_sleep)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    // What a poll finds in one round shows only in the next.
    return idle_rounds_ >= 2 ? Verdict::stalled : Verdict::moves;
  }

 private:
  bool host_can_help_;
  std::int64_t idle_rounds_ = 0;
  int hopeless_rounds_ = 0;
};

class GridRun {
 public:
  GridRun(const RunningLaunch& launch, std::size_t threads, const std::atomic<bool>& interrupted)
      : launch_(launch),
        threads_(threads),
        interrupted_(interrupted),
        clusters_(launch.shape.grid.volume() / launch.shape.cluster_shape().volume()) {}

  std::uint64_t run() {
    if (!launch_.program.cancels_clusters) {
      run_clusters();
      return longest_;
    }
    queue_.emplace(clusters_, resident_clusters(launch_.device, launch_.shape));
    for (; !(wave_ = queue_->take_wave()).empty(); earlier_clusters_ += clusters_) {
      clusters_ = wave_.size();
      run_clusters();
    }
    return longest_;
  }

 private:
  struct Resident {
    std::uint64_t number = 0;
    bool has_started = false;
    /// Null again once it has ended, though its updates may still wait.
    std::unique_ptr<Cluster> cluster;
    UpdateQueue updates;
    Progress progress = Progress::none;
    std::uint64_t instructions = 0;
  };

  void run_clusters() { launch_.program.communicates ? run_in_rounds() : run_apart(); }

  void start(Cluster& cluster, std::uint64_t number, UpdateQueue& updates) {
    if (!queue_) return cluster.start(number, number, updates);
    cluster.start(wave_[number].cluster, earlier_clusters_ + number, updates);
    cluster.take_work = [this, place = wave_[number].place] { return queue_->take(place); };
  }

  void run_apart() {
    share_out(clusters_, threads_, [&](std::uint64_t number, std::unique_ptr<Cluster>& cluster) {
      UpdateQueue unused;
      if (!cluster) cluster = std::make_unique<Cluster>(launch_);
      start(*cluster, number, unused);
      for (StallWatch watch(false); !cluster->done() && number < first_failure_;) {
        check_interruption();
        const StallWatch::Verdict verdict = watch.after(cluster->run());
        if (verdict == StallWatch::Verdict::deadlocked) cluster->report_deadlock();
        if (verdict == StallWatch::Verdict::stalled) cluster->note_stall();
      }
      note_end(*cluster);
    });
  }

  void run_in_rounds() {
    // Starting threads costs about as much as this many instructions.
    constexpr std::uint64_t instructions_per_thread = 5000;
    const auto room = static_cast<std::size_t>(resident_clusters(launch_.device, launch_.shape));
    StallWatch watch(launch_.memory.is_shared_with_host());
    std::uint64_t admitted = 0;
    std::uint64_t work = 0;
    while (admitted < clusters_ || !residents_.empty()) {
      check_interruption();
      for (; admitted < clusters_ && residents_.size() < room; work += instructions_per_thread) {
        residents_.push_back(std::make_unique<Resident>(Resident{.number = admitted++}));
      }
      share_out(residents_.size(), std::min(threads_, work / instructions_per_thread),
                [&](std::uint64_t slot, std::unique_ptr<Cluster>& spare) { run_side_by_side(slot, spare); });
      const Progress progress = take_turns();
      work = 0;
      for (const auto& resident : residents_) work += resident->instructions;
      std::erase_if(residents_, [](const auto& resident) { return !resident->cluster; });
      round_time_ += time_of_turn(residents_.size() + room);

      const StallWatch::Verdict verdict = watch.after(progress);
      if (verdict == StallWatch::Verdict::deadlocked) residents_.front()->cluster->report_deadlock();
      for (const auto& resident :
           std::span(residents_).first(verdict == StallWatch::Verdict::stalled ? residents_.size() : 0)) {
        resident->cluster->note_stall();
      }
    }
  }

  /// From the start of its round. A cluster stamps fewer accesses than this in one round.
  static std::int64_t time_of_turn(std::uint64_t slot) { return static_cast<std::int64_t>(slot + 1) << 22; }

  void run_side_by_side(std::uint64_t slot, std::unique_ptr<Cluster>& spare) {
    Resident& resident = *residents_[slot];
    if (!std::exchange(resident.has_started, true)) {
      resident.cluster = spare ? std::move(spare) : take_spare();
      start(*resident.cluster, resident.number, resident.updates);
    }
    Cluster& cluster = *resident.cluster;
    cluster.set_times(round_time_, round_time_ + time_of_turn(slot));
    const std::uint64_t before = cluster.instructions();
    resident.progress = cluster.run();
    resident.instructions = cluster.instructions() - before;
    if (!cluster.done()) return;
    note_end(cluster);
    keep_spare(std::exchange(spare, std::move(resident.cluster)));
  }

  Progress take_turns() {
    Progress progress = Progress::none;
    for (const auto& resident : residents_) {
      progress = std::max(progress, resident->updates.empty() ? resident->progress : Progress::some);
      resident->updates.apply_all(launch_.memory.is_shared_with_host());
      if (resident->cluster) progress = std::max(progress, resident->cluster->take_turn());
    }
    return progress;
  }

  /// Calls `work(item, cluster)` for each item, where the cluster is the thread's own and may be null. Of several
  /// exceptions, that of the first item is thrown.
  void share_out(std::uint64_t items, std::size_t threads, const auto& work) {
    std::atomic<std::uint64_t> next = 0;
    std::exception_ptr failure;
    const auto take_items = [&] {
      std::unique_ptr<Cluster> own;
      for (std::uint64_t item = 0; (item = next++) < std::min<std::uint64_t>(items, first_failure_);) {
        try {
          work(item, own);
        } catch (...) {
          const std::lock_guard lock(mutex_);
          if (item < first_failure_) failure = std::current_exception();
          first_failure_ = std::min<std::uint64_t>(first_failure_, item);
        }
      }
      keep_spare(std::move(own));
    };
    {
      std::vector<std::jthread> helpers;
      while (helpers.size() + 1 < std::min<std::uint64_t>(threads, items)) helpers.emplace_back(take_items);
      take_items();
    }
    if (failure) std::rethrow_exception(failure);
  }

  std::unique_ptr<Cluster> take_spare() {
    std::unique_lock lock(mutex_);
    if (spares_.empty()) {
      lock.unlock();
      return std::make_unique<Cluster>(launch_);
    }
    std::unique_ptr<Cluster> spare = std::move(spares_.back());
    spares_.pop_back();
    return spare;
  }

  void keep_spare(std::unique_ptr<Cluster> cluster) {
    if (!cluster) return;
    const std::lock_guard lock(mutex_);
    spares_.push_back(std::move(cluster));
  }

  void note_end(const Cluster& cluster) {
    for (std::uint64_t known = longest_;
         known < cluster.cycles() && !longest_.compare_exchange_weak(known, cluster.cycles());)
      continue;
  }

  void check_interruption() const {
    if (interrupted_) throw Failure("the kernel was interrupted");
  }

  const RunningLaunch& launch_;
  std::size_t threads_;
  const std::atomic<bool>& interrupted_;
  /// With cluster launch control, they are one wave, and the queue has the rest of the grid.
  std::uint64_t clusters_;
  std::optional<LaunchQueue> queue_;
  std::vector<LaunchQueue::Start> wave_;
  std::uint64_t earlier_clusters_ = 0;

  std::vector<std::unique_ptr<Resident>> residents_;
  std::int64_t round_time_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Cluster>> spares_;
  std::atomic<std::uint64_t> first_failure_ = UINT64_MAX;
  std::atomic<std::uint64_t> longest_ = 0;
};

}  // namespace

std::uint64_t run_grid(const RunningLaunch& launch, std::size_t threads, const std::atomic<bool>& interrupted) {
  // The program may have changed how the host rounds, or told it to flush denormals. New threads inherit the default.
  std::fenv_t programs{};
  std::fegetenv(&programs);
  const ScopeExit restore([&] { std::fesetenv(&programs); });
  std::fesetenv(FE_DFL_ENV);
  return GridRun(launch, threads, interrupted).run();
}

}  // namespace warpstack::executor
