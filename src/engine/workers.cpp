#include "engine/workers.hpp"

#include <ctime>
#include <limits>
#include <utility>

#include "base/error.hpp"

namespace warpstack {
namespace {

/// Leaves the core to its other hardware thread for a moment.
void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

/// Returns false if it gave up after `most_yields`, each of which takes about a microsecond on an idle core.
template <class Condition>
bool spin_until(Condition condition, std::int64_t most_yields = std::numeric_limits<std::int64_t>::max()) {
  constexpr int spins_before_yielding = 2000;
  for (std::int64_t yields = -spins_before_yielding; !condition(); ++yields) {
    if (yields == most_yields) return false;
    yields < 0 ? relax() : std::this_thread::yield();
  }
  return true;
}

double seconds_of(std::chrono::steady_clock::duration time) { return std::chrono::duration<double>(time).count(); }

double own_cpu_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return seconds_of(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

void Workers::Share::assign(std::size_t first, std::size_t end) {
  items_.store({static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(end)}, std::memory_order_release);
}

bool Workers::Share::empty() const {
  const Items items = items_.load(std::memory_order_relaxed);
  return items.first == items.end;
}

std::optional<std::size_t> Workers::Share::take(bool from_front) {
  for (Items items = items_.load(std::memory_order_relaxed); items.first != items.end;) {
    const Items rest = from_front ? Items{items.first + 1, items.end} : Items{items.first, items.end - 1};
    if (items_.compare_exchange_weak(items, rest)) return from_front ? items.first : rest.end;
  }
  return std::nullopt;
}

void Workers::Share::sleep_unless(const std::atomic<bool>& stopping) {
  is_asleep_ = 1;
  if (!stopping) is_asleep_.wait(1);
}

void Workers::Share::wake() {
  if (is_asleep_ == 0) return;
  is_asleep_ = 0;
  is_asleep_.notify_one();
}

Workers::Workers(int count, bool adapt) : shares_(count), active_(count) {
  if (adapt && count > 1) governor_.emplace(count);
}

Workers::~Workers() {
  stopping_ = true;
  for (Share& share : shares_) share.wake();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::start_threads() {
  try {
    for (int worker = 1; worker < count(); ++worker) threads_.emplace_back([this, worker] { serve(worker); });
  } catch (const std::exception& error) {
    throw Failure("cannot start {} threads: {}", count(), error.what());
  }
  start_period();
}

ThreadGovernor::Period Workers::start_period() {
  const HostClock::time_point now = HostClock::now();
  const double cpu = own_cpu_seconds();
  period_.wall = seconds_of(now - std::exchange(period_start_, now));
  period_.cpu = cpu - std::exchange(cpu_at_start_, cpu);
  return std::exchange(period_, {});
}

bool Workers::can_help() {
  // A period spans several of the system's time slices.
  constexpr std::chrono::milliseconds shortest_period{20};
  constexpr unsigned questions_for_each_look = 16;
  if (governor_ && ++questions_ % questions_for_each_look == 0 && HostClock::now() - period_start_ >= shortest_period) {
    governor_->review(start_period());
    active_.store(governor_->threads(), std::memory_order_relaxed);
  }
  return active_.load(std::memory_order_relaxed) > 1;
}

void Workers::for_each(std::size_t items, const Body& body) {
  if (threads_.empty()) start_threads();
  const HostClock::time_point start = HostClock::now();
  body_ = &body;
  unfinished_.store(items, std::memory_order_relaxed);
  const std::size_t workers = active_.load(std::memory_order_relaxed);
  const auto first_of = [&](std::size_t worker) { return (worker * items + workers - 1) / workers; };
  for (std::size_t worker = 0; worker < workers; ++worker) {
    shares_[worker].wake();
    shares_[worker].assign(first_of(worker), first_of(worker + 1));
  }
  const HostClock::time_point handed_out = HostClock::now();
  period_.own_items += static_cast<double>(work(0));
  const HostClock::duration on_items = HostClock::now() - handed_out;
  spin_until([this] { return unfinished_ == 0; });
  period_.all_items += static_cast<double>(items);
  period_.on_items += seconds_of(on_items);
  period_.waiting += seconds_of(HostClock::now() - start - on_items);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Workers::serve(int worker) {
  constexpr int yields_before_sleeping = 500;
  Share& own = shares_[worker];
  while (!stopping_) {
    work(worker);
    if (!spin_until([&] { return stopping_ || !own.empty(); }, yields_before_sleeping)) own.sleep_unless(stopping_);
  }
}

/// A worker that sleeps, or that the system has put aside, loses its items to the others, so nobody waits for it.
std::size_t Workers::work(int worker) {
  const int workers = active_.load(std::memory_order_relaxed);
  std::size_t in_all = 0;
  for (int offset = 0; offset < workers; ++offset) {
    Share& share = shares_[(worker + offset) % workers];
    std::size_t done = 0;
    for (; const std::optional<std::size_t> item = share.take(offset == 0); ++done) call(*item, worker);
    in_all += done;
    if (done > 0 && unfinished_.fetch_sub(done) == done) break;
  }
  return in_all;
}

void Workers::call(std::size_t item, int worker) {
  try {
    (*body_)(item, worker);
  } catch (...) {
    const std::lock_guard lock(error_mutex_);
    if (error_ && failed_item_ < item) return;
    error_ = std::current_exception();
    failed_item_ = item;
  }
}

}  // namespace warpstack
