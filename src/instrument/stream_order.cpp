#include "instrument/stream_order.hpp"

#include <algorithm>
#include <utility>

namespace warpstack::instrument {

bool ValueWait::is_met_by(std::uint64_t word) const {
  const int unused = 64 - bits;
  if (test == Test::at_least) return static_cast<std::int64_t>((word - value) << unused) >= 0;
  if (test == Test::equal) return (word ^ value) << unused == 0;
  return (test == Test::any_bit_set ? word & value : ~(word | value)) << unused != 0;
}

void StreamOrder::join(VectorClock& into, const VectorClock& more) {
  for (const auto& [stream, position] : more) into[stream] = std::max(into[stream], position);
}

StreamOrder::QueueState& StreamOrder::settled(Queue queue) {
  QueueState& state = queues_[queue];
  for (const auto& [group, awaited] : awaited_by_groups_) {
    if (group.holds(queue)) join(state.awaited, awaited);
  }
  for (const ValueWait& wait : std::exchange(state.awaited_values, {})) {
    if (const auto word = words_.find(wait.address); word != words_.end() && wait.is_met_by(word->second.value)) {
      join(state.awaited, word->second.written);
    } else {
      // Any kernel or copy so far may have written it.
      for (const auto& [other, others_state] : queues_) join(state.awaited, others_state.done);
    }
  }
  return state;
}

StreamOrder::VectorClock StreamOrder::clock_of(Queue queue) {
  const QueueState& state = settled(queue);
  VectorClock clock = state.done;
  join(clock, state.awaited);
  return clock;
}

std::uint64_t StreamOrder::default_stream_of(std::uint32_t device) { return number_of({.device = device}); }

void StreamOrder::place(Queue queue, trace::Command& command) {
  QueueState& state = settled(queue);
  // Stream 0 must be a default stream.
  default_stream_of(queue.device);
  command.stream = number_of(queue);
  command.non_blocking = queue.non_blocking;
  command.device = queue.device;
  join(state.awaited, host_);
  for (const auto& [stream, position] : state.awaited) {
    const auto known = state.done.find(stream);
    if (known == state.done.end() || known->second < position) command.after.push_back(position);
  }
  join(state.done, state.awaited);
  state.awaited.clear();
  state.done[command.stream] = commands_++;
}

void StreamOrder::record(EventKey event, Queue queue) { events_[event] = clock_of(queue); }

void StreamOrder::wait(Queue queue, EventKey event) { join(queues_[queue].awaited, events_[event]); }

void StreamOrder::record(EventKey event, QueueGroup group) {
  VectorClock all;
  for (const auto& [queue, state] : queues_) {
    if (group.holds(queue)) join(all, clock_of(queue));
  }
  events_[event] = std::move(all);
}

void StreamOrder::wait(QueueGroup group, EventKey event) { join(awaited_by_groups_[group], events_[event]); }

void StreamOrder::follow(Queue later, Queue earlier) {
  const VectorClock clock = clock_of(earlier);
  join(queues_[later].awaited, clock);
}

void StreamOrder::write_value(Queue queue, Address address, std::uint64_t value) {
  words_[address] = {value, clock_of(queue)};
}

void StreamOrder::wait(Queue queue, const ValueWait& wait) { queues_[queue].awaited_values.push_back(wait); }

void StreamOrder::host_waits(EventKey event) { join(host_, events_[event]); }

void StreamOrder::host_waits(Queue queue) { join(host_, clock_of(queue)); }

void StreamOrder::host_waits_for_all() {
  for (const auto& [queue, state] : queues_) join(host_, state.done);
}

}  // namespace warpstack::instrument
