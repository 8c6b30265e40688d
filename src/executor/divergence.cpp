#include "executor/divergence.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace warpstack::executor {

void Divergence::start(LaneMask lanes) {
  position = 0;
  active = live_ = lanes;
  yielded_ = 0;
  others_.clear();
}

bool Divergence::has_other_ready() const { return std::ranges::count(others_, State::ready, &Group::state) > 0; }

bool Divergence::any_at_barrier() const { return std::ranges::count(others_, State::barrier, &Group::state) > 0; }

std::pair<std::uint32_t, int> Divergence::some_waiter() const {
  if (active != 0) return {position, first_lane(active)};
  return {others_.back().position - 1, first_lane(others_.back().lanes)};
}

/// As on the card, the side with fewer lanes runs first, and of two equal sides the one that does not branch.
void Divergence::split(LaneMask lanes, std::uint32_t target) {
  if (2 * std::popcount(lanes) >= std::popcount(active)) return set_aside(lanes, target);
  set_aside(active & ~lanes, position);
  position = target;
}

void Divergence::put(const Group& group) {
  others_.push_back(group);
  active &= ~group.lanes;
}

/// The card seems to tell only two such groups apart: with a third, the two before it become one if they can.
void Divergence::set_aside(LaneMask lanes, std::uint32_t target) {
  const auto last = std::ranges::find_if(others_.rbegin(), others_.rend(), &Group::has_branched);
  if (last != others_.rend()) {
    const auto earlier = std::ranges::find_if(std::next(last), others_.rend(), &Group::has_branched);
    if (earlier != others_.rend() && earlier->position == last->position) {
      last->lanes |= earlier->lanes;
      others_.erase(std::next(earlier).base());
    }
  }
  put({.position = target, .lanes = lanes, .has_branched = true});
}

void Divergence::exit(LaneMask lanes) {
  active &= ~lanes;
  live_ &= ~lanes;
}

void Divergence::meet(LaneMask lanes, Meeting meeting, LaneMask needed) {
  put({position, lanes, State::meeting, meeting, needed | lanes});
}

void Divergence::enter_barrier(LaneMask lanes) { put({position, lanes, State::barrier}); }

void Divergence::excuse(LaneMask lanes, Meeting meeting) {
  for (Group& group : others_) {
    if (group.meeting == meeting) group.needed &= ~lanes;
  }
}

LaneMask Divergence::wake(State state, Meeting meeting, LaneMask among) {
  LaneMask woken = 0;
  std::size_t waiting = others_.size();
  for (std::size_t n = waiting; n-- > 0;) {
    const Group group = others_[n];
    if (group.state != state || group.meeting != meeting || (group.lanes & among) == 0) continue;
    woken |= group.lanes;
    others_.erase(others_.begin() + static_cast<std::ptrdiff_t>(n));
    const auto same = std::ranges::find(others_.begin() + static_cast<std::ptrdiff_t>(--waiting), others_.end(),
                                        group.position, &Group::position);
    (same == others_.end() ? others_.emplace_back(Group{group.position}) : *same).lanes |= group.lanes;
  }
  // The group that came last goes on, and the others follow by their lowest lanes.
  const std::span ready = std::span(others_).subspan(waiting);
  if (ready.size() > 1) {
    std::ranges::sort(ready.subspan(1), {}, [](const Group& group) { return first_lane(group.lanes); });
    std::ranges::reverse(ready);
  }
  return woken;
}

LaneMask Divergence::absent_for(const Group& waiter) const {
  const LaneMask needed = waiter.needed & live_;
  LaneMask absent = needed;
  for (const Group& group : others_) {
    // In a recursion, deeper calls use the same convergence barrier for fewer lanes.
    if (group.meeting == waiter.meeting && (needed & ~group.needed) == 0) absent &= ~group.lanes;
  }
  return absent;
}

bool Divergence::end_complete_meetings() {
  bool any = false;
  for (std::size_t n = 0; n < others_.size();) {
    const Group waiter = others_[n++];
    if (waiter.state != State::meeting || absent_for(waiter) != 0) continue;
    wake(State::meeting, waiter.meeting, waiter.needed);
    any = true;
    n = 0;
  }
  return any;
}

void Divergence::settle_others() {
  end_complete_meetings();
  if (active != 0) return;
  const auto next = std::ranges::find(others_.rbegin(), others_.rend(), State::ready, &Group::state);
  if (next == others_.rend()) return;
  position = next->position;
  active = next->lanes;
  yielded_ &= ~active;
  others_.erase(std::next(next).base());
}

void Divergence::settle_after_excuse() {
  if (!end_complete_meetings() || std::popcount(others_.back().lanes) >= std::popcount(active)) return;
  others_.insert(others_.end() - 1, {position, std::exchange(active, 0)});
  settle();
}

void Divergence::leave_barrier() {
  wake(State::barrier, 0, all_lanes);
  settle();
}

void Divergence::take_turns() {
  if (!has_other_ready()) return;
  others_.insert(others_.begin(), {position, std::exchange(active, 0)});
  settle();
}

void Divergence::yield() {
  if (others_.empty()) return;
  yielded_ |= active;
  others_.insert(others_.begin(), {position, std::exchange(active, 0)});
}

std::pair<Divergence::Meeting, LaneMask> Divergence::pass_yielded() {
  const auto waiter = std::ranges::find_if(others_.rbegin(), others_.rend(), [&](const Group& group) {
    return group.is_converging() && (absent_for(group) & ~yielded_) == 0;
  });
  if (waiter == others_.rend()) return {};
  const Meeting meeting = waiter->meeting;
  yielded_ &= ~waiter->needed;
  return {meeting, wake(State::meeting, meeting, waiter->needed)};
}

std::pair<Divergence::Meeting, LaneMask> Divergence::release_waiters() {
  const auto waiter = std::ranges::find_if(others_, [&](const Group& group) {
    return group.is_converging() && (active == 0 || (group.needed & active) != 0);
  });
  if (waiter == others_.end()) return {};
  const Meeting meeting = waiter->meeting;
  return {meeting, wake(State::meeting, meeting, waiter->needed)};
}

}  // namespace warpstack::executor
