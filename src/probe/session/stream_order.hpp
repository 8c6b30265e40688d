#pragma once

#include <compare>
#include <cstdint>
#include <map>

#include "trace/kernel.hpp"

namespace warpstack::probe {

/// Something that runs commands in order: a CUDA stream, or one chain of the nodes of a graph launched in it.
struct Queue {
  /// 0 is the legacy default stream.
  std::uint64_t stream = 0;
  /// 0 is the stream itself.
  std::uint32_t chain = 0;
  bool non_blocking = false;

  auto operator<=>(const Queue&) const = default;
};

/// An event's handle, or anything else that tells one from another.
using EventKey = std::uint64_t;

/// Follows events and synchronisation, to give each command its stream and the edges that its stream does not imply.
class StreamOrder {
 public:
  /// Fills in the order of the trace's next command.
  void place(Queue queue, trace::Command& command);

  void record(EventKey event, Queue queue);
  void wait(Queue queue, EventKey event);
  // Whatever the program starts after the host has waited comes after what it waited for.
  void host_waits(EventKey event);
  void host_waits(Queue queue);
  void host_waits_for_all();

 private:
  /// For each of the trace's streams, the position of its latest command that is meant.
  using Frontier = std::map<std::uint64_t, std::uint64_t>;

  struct QueueState {
    /// What its last command follows, and that command.
    Frontier done;
    /// What its next command must follow as well.
    Frontier awaited;
  };

  static void join(Frontier& into, const Frontier& more);
  [[nodiscard]] Frontier frontier_of(Queue queue);

  std::map<Queue, QueueState> queues_;
  std::map<Queue, std::uint64_t> numbers_{{Queue{}, 0}};
  std::map<EventKey, Frontier> events_;
  Frontier host_;
  std::uint64_t commands_ = 0;
};

}  // namespace warpstack::probe
