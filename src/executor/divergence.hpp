#pragma once

#include <cstdint>
#include <vector>

#include "executor/lanes.hpp"

namespace warpstack::executor {

/// Where a warp's lanes are in the code. One group of lanes runs, and the others are ready or wait to meet again.
class Divergence {
 public:
  /// Lanes meet those that wait for the same: a convergence barrier's row, or a `WARPSYNC`'s mask above these.
  using Meeting = std::uint64_t;
  static constexpr Meeting meeting_of(LaneMask lanes) { return Meeting{1} << 32 | lanes; }

  /// Of the group that runs. No lane is active if all have exited or wait.
  std::uint32_t position = 0;
  LaneMask active = 0;

  void start(LaneMask lanes);
  [[nodiscard]] LaneMask live() const { return live_; }
  [[nodiscard]] bool has_other_ready() const;
  [[nodiscard]] bool any_at_barrier() const;
  /// For messages: the position and a lane of some group that cannot go on.
  [[nodiscard]] std::pair<std::uint32_t, int> some_waiter() const;

  // These take some of the active lanes.

  void branch(LaneMask lanes, std::uint32_t target) {
    if (lanes == active) {
      position = target;
    } else if (lanes != 0) {
      split(lanes, target);
    }
  }
  /// They become a group that runs later.
  void set_aside(LaneMask lanes, std::uint32_t target);
  void exit(LaneMask lanes);
  /// They wait until all of `needed` have come or exited.
  void meet(LaneMask lanes, Meeting meeting, LaneMask needed);
  /// They wait until `leave_barrier`.
  void enter_barrier(LaneMask lanes);
  /// A meeting no longer waits for them.
  void excuse(LaneMask lanes, Meeting meeting);
  /// After any of the above, finds the group to run if no lanes are active.
  void settle() {
    if (!others_.empty()) settle_others();
  }

  /// The same after `excuse`. If that completes a meeting of fewer lanes than are active, those run first.
  void settle_after_excuse();

  void leave_barrier();
  /// Lets another group run, if one is ready.
  void take_turns();
  /// The active lanes stop, and until they run again, the next convergence barrier that waits only for them does not.
  void yield();
  [[nodiscard]] bool any_yielded() const { return yielded_ != 0; }
  /// Lets lanes go on whose convergence barrier waits only for those that yield, if any do. Returns it and those lanes.
  std::pair<Meeting, LaneMask> pass_yielded();
  /// Lets lanes go on that wait at a convergence barrier for the active ones, if any are. Returns it and those lanes.
  std::pair<Meeting, LaneMask> release_waiters();

 private:
  enum class State : std::uint8_t { ready, meeting, barrier };
  struct Group {
    std::uint32_t position = 0;
    LaneMask lanes = 0;
    State state = State::ready;
    Meeting meeting = 0;
    LaneMask needed = 0;
    /// Other groups that are ready at one place may be teams of an exchange, and must stay apart.
    bool has_branched = false;

    [[nodiscard]] bool is_converging() const { return state == State::meeting && meeting < meeting_of(0); }
  };

  void split(LaneMask lanes, std::uint32_t target);
  void put(const Group& group);
  void settle_others();
  /// The lanes that have yet to come to its meeting.
  [[nodiscard]] LaneMask absent_for(const Group& waiter) const;
  /// Returns whether there were any.
  bool end_complete_meetings();
  /// Groups that are at the same place become one. Returns their lanes.
  LaneMask wake(State state, Meeting meeting, LaneMask among);

  LaneMask live_ = 0;
  LaneMask yielded_ = 0;
  /// The last one that is ready runs next.
  std::vector<Group> others_;
};

}  // namespace warpstack::executor
