#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "trace/kernel.hpp"

namespace warpstack::instrument {

/// Something that runs commands in order: a CUDA stream, or one chain of the nodes of a graph launched in it.
struct Queue {
  /// 0 is the legacy default stream.
  std::uint64_t stream = 0;
  /// 0 is the stream itself.
  std::uint32_t chain = 0;
  bool non_blocking = false;
  std::uint32_t device = 0;
  /// The handle of its context. A GPU's contexts count as having one default stream between them.
  std::uint64_t context = 0;

  auto operator<=>(const Queue& other) const {
    return std::tie(stream, chain, non_blocking, device) <=>
           std::tie(other.stream, other.chain, other.non_blocking, other.device);
  }
};

/// All the queues of a GPU, or those of one of its green contexts.
struct QueueGroup {
  std::uint32_t device = 0;
  std::optional<std::uint64_t> context;

  [[nodiscard]] bool holds(Queue queue) const {
    return queue.device == device && context.value_or(queue.context) == queue.context;
  }
  auto operator<=>(const QueueGroup&) const = default;
};

/// A stream's wait for a word of memory.
struct ValueWait {
  /// In the order of `CUstreamWaitValue_flags`.
  enum class Test : std::uint8_t { at_least, equal, any_bit_set, any_bit_clear };

  Address address = 0;
  std::uint64_t value = 0;
  Test test = Test::at_least;
  int bits = 32;

  [[nodiscard]] bool is_met_by(std::uint64_t word) const;
};

/// An event's handle, or anything else that tells one from another.
using EventKey = std::uint64_t;

/// Follows events and synchronisation, to give each command its stream and the edges that its stream does not imply.
class StreamOrder {
 public:
  /// Fills in the order of the trace's next command.
  void place(Queue queue, trace::Command& command);
  /// The first GPU that is asked about gets stream 0.
  std::uint64_t default_stream_of(std::uint32_t device);

  void record(EventKey event, Queue queue);
  void wait(Queue queue, EventKey event);
  void record(EventKey event, QueueGroup group);
  void wait(QueueGroup group, EventKey event);
  /// What `later` does from now on comes after all that `earlier` has been given.
  void follow(Queue later, Queue earlier);
  /// The queue's last command has written this word.
  void write_value(Queue queue, Address address, std::uint64_t value);
  void wait(Queue queue, const ValueWait& wait);
  // Whatever the program starts after the host has waited comes after what it waited for.
  void host_waits(EventKey event);
  void host_waits(Queue queue);
  void host_waits_for_all();

 private:
  /// For each of the trace's streams, the position of its latest command that is meant.
  using VectorClock = std::map<std::uint64_t, std::uint64_t>;

  struct QueueState {
    /// What its last command follows, and that command.
    VectorClock done;
    /// What its next command must follow as well.
    VectorClock awaited;
    /// The write that ends such a wait may be queued after it, so it is looked for as late as possible.
    std::vector<ValueWait> awaited_values;
  };
  struct Word {
    std::uint64_t value = 0;
    VectorClock written;
  };

  static void join(VectorClock& into, const VectorClock& more);
  [[nodiscard]] VectorClock clock_of(Queue queue);
  /// With all that it must wait for in `awaited`.
  QueueState& settled(Queue queue);
  std::uint64_t number_of(Queue queue) { return numbers_.try_emplace(queue, numbers_.size()).first->second; }

  std::map<Queue, QueueState> queues_;
  std::map<Queue, std::uint64_t> numbers_;
  std::map<EventKey, VectorClock> events_;
  std::map<QueueGroup, VectorClock> awaited_by_groups_;
  std::map<Address, Word> words_;
  VectorClock host_;
  std::uint64_t commands_ = 0;
};

}  // namespace warpstack::instrument
