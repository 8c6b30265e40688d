#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "engine/workers.hpp"

namespace warpstack {

/// Something with a time of its own to keep, such as a GPU.
class Device {
 public:
  virtual ~Device() = default;

  /// The shortest delay of a message to a component that has already run in the same window.
  [[nodiscard]] virtual Time lookahead() const = 0;
  /// `end_of_time` if it has nothing to do.
  virtual Time next_event() = 0;
  /// The first step of a window. Returns false to interrupt the system, because the host has to act first.
  virtual bool dispatch(Time start, Time end) = 0;
  virtual void run_window(Time end) = 0;

  /// Called when no device has anything to do. Returns whether it could give up some wait, and so go on.
  virtual bool unblock() = 0;
  /// A line for each warp that cannot go on.
  [[nodiscard]] virtual std::vector<std::string> describe_blocked() const = 0;
};

/// Holds the devices of a machine and advances their common time, by conservative parallel simulation: time moves in
/// synchronisation windows no longer than the shortest lookahead, so nothing gets a message for a time that it has
/// passed, and results do not depend on the number of threads.
class System {
 public:
  /// Told the start of each window. Everything before it has happened. Returns whether the run goes on.
  using Heartbeat = std::function<bool(Time now)>;

  static constexpr Time no_horizon = Time::max();

  explicit System(int threads) : System(std::make_shared<Workers>(threads)) {}
  /// Systems that take turns can share their threads.
  explicit System(std::shared_ptr<Workers> workers) : workers_(std::move(workers)) {}

  Workers& workers() { return *workers_; }
  /// The device must stay alive until it is removed.
  void add(Device& device) { devices_.push_back(&device); }
  void remove(Device& device) { std::erase(devices_, &device); }

  /// Returns the device that interrupted, or null if the heartbeat did or the next window would end after the horizon,
  /// which may change meanwhile. Without a horizon, it throws `Failure` in a deadlock.
  Device* run(const Heartbeat& heartbeat, const Time& horizon = no_horizon);
  Time next_event();
  /// For when no device has anything to do. Returns whether one could give up some wait, and so go on.
  bool unblock();
  [[noreturn]] void report_deadlock() const;

 private:
  std::shared_ptr<Workers> workers_;
  std::vector<Device*> devices_;
};

}  // namespace warpstack
