#include "probe/session/stream_order.hpp"

#include <algorithm>

namespace warpstack::probe {

void StreamOrder::join(Frontier& into, const Frontier& more) {
  for (const auto& [stream, position] : more) into[stream] = std::max(into[stream], position);
}

StreamOrder::Frontier StreamOrder::frontier_of(Queue queue) {
  Frontier frontier = queues_[queue].done;
  join(frontier, queues_[queue].awaited);
  return frontier;
}

void StreamOrder::place(Queue queue, trace::Command& command) {
  QueueState& state = queues_[queue];
  command.stream = numbers_.try_emplace(queue, numbers_.size()).first->second;
  command.non_blocking = queue.non_blocking;
  join(state.awaited, host_);
  for (const auto& [stream, position] : state.awaited) {
    const auto known = state.done.find(stream);
    if (known == state.done.end() || known->second < position) command.after.push_back(position);
  }
  join(state.done, state.awaited);
  state.awaited.clear();
  state.done[command.stream] = commands_++;
}

void StreamOrder::record(EventKey event, Queue queue) { events_[event] = frontier_of(queue); }

void StreamOrder::wait(Queue queue, EventKey event) { join(queues_[queue].awaited, events_[event]); }

void StreamOrder::host_waits(EventKey event) { join(host_, events_[event]); }

void StreamOrder::host_waits(Queue queue) { join(host_, frontier_of(queue)); }

void StreamOrder::host_waits_for_all() {
  for (const auto& [queue, state] : queues_) join(host_, state.done);
}

}  // namespace warpstack::probe
