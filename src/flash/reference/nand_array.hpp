#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "flash/activity.hpp"
#include "flash/event_queue.hpp"
#include "flash/layout.hpp"
#include "flash/reference/durations.hpp"
#include "flash/reference/operation.hpp"
#include "flash/reference/page_buffers.hpp"
#include "flash/reference/round_robin_arbiter.hpp"

namespace warpstack::flash {

/// The channels and banks of one stack, and the order in which they work.
///
/// A command holds its channel, then its bank. Read data then queues for the channel, where it goes before new
/// commands. A bank runs one command at a time, on as many of its planes as have suitable work waiting.
class NandArray {
 public:
  NandArray(const Settings& settings, Activity& activity);

  /// Nothing starts before `dispatch`, so that the pieces of one request can share commands.
  void enqueue(const Operation& operation);
  /// Starts what can start on the channels where something has changed.
  void dispatch(Time now) {
    for (; first_changed_ != no_index; first_changed_ = channels_[first_changed_].next_changed)
      serve(first_changed_, now);
  }

  [[nodiscard]] Time next_event() const {
    return std::min({sensed_.next(), written_.next(), data_sent_.next(), command_sent_.next()});
  }
  /// Handles an event of `now`, and passes each operation that it ends to `finish`. Call `dispatch` afterwards.
  template <class Finish>
  void step(Time now, Finish finish) {
    OperationList ended;
    if (sensed_.next() == now) {
      end_sense(sensed_.pop(), now);
    } else if (written_.next() == now) {
      ended = end_write(written_.pop(), now);
    } else if (data_sent_.next() == now) {
      ended = end_data(data_sent_.pop(), now);
    } else {
      wake(command_sent_.pop());
    }
    while (!ended.empty()) {
      const PoolIndex index = ended.pop(operations_);
      finish(operations_[index]);
      operations_.remove(index);
    }
  }

  void set_speed(double speed) { durations_ = Durations(settings_, speed); }

  void serialize(auto& archive) {
    archive(durations_, operations_, banks_, buffers_, channels_, first_changed_, sensed_, written_, data_sent_,
            command_sent_);
  }

 private:
  struct Bank {
    std::array<OperationList, priorities> waiting;
    /// Bit i is set if `waiting[i]` is not empty.
    std::uint8_t used_priorities = 0;
    OperationList running;
    /// Reads whose data has yet to cross the channel.
    int unsent = 0;
    std::uint32_t channel = 0;
    Time started{};
  };
  struct Channel {
    RoundRobinArbiter arbiter;
    OperationList data;
    Time command_ends{};
    /// When all runs so far could have crossed it, by `Action`.
    std::array<Time, 2> runs_end{};
    /// The end of a command is an event only if something waits for it.
    bool will_wake = false;
    bool is_sending_data = false;
    bool is_changed = false;
    std::uint32_t next_changed = no_index;

    void serialize(auto& archive) {
      archive(arbiter, data, command_ends, runs_end, will_wake, is_sending_data, is_changed, next_changed);
    }
  };

  void mark_changed(std::uint32_t channel_id);
  /// Call after any change to a bank: serves buffer hits, and decides whether it wants a turn.
  void review(std::uint32_t bank_id);
  PoolIndex pop_waiting(Bank& bank);
  void queue_data(Bank& bank, PoolIndex read);

  void serve(std::uint32_t channel_id, Time now);
  void send_data(std::uint32_t channel_id, Time now);
  void send_command(std::uint32_t bank_id, Time now);
  /// Moves the next operation, and those that can share its command, to `running`. Returns their number.
  int form_command(Bank& bank);
  /// These two account for parts of a run, and return how long they take.
  Time reread_and_erase(const Operation& run, std::uint32_t channel_id, Time now);
  Time time_in_a_row(Action action, std::int64_t pages, std::uint32_t channel_id, Time now);
  void end_sense(std::uint32_t bank_id, Time now);
  /// Of a program or an erase.
  OperationList end_write(std::uint32_t bank_id, Time now);
  OperationList end_data(std::uint32_t channel_id, Time now);
  void wake(std::uint32_t channel);

  [[nodiscard]] std::uint32_t bank_of(const Operation& operation) const {
    return operation.plane / layout_.planes_in_bank.count.value;
  }
  PageBuffers buffers_of(std::uint32_t bank) {
    return PageBuffers(std::span(buffers_).subspan(bank * buffers_per_bank_, buffers_per_bank_));
  }

  const Settings& settings_;
  Activity& activity_;
  Layout layout_;
  Divisor pages_per_block_;
  Durations durations_;
  std::size_t buffers_per_bank_;
  Pool<Operation> operations_;
  std::vector<Bank> banks_;
  std::vector<PageBuffer> buffers_;
  std::vector<Channel> channels_;
  std::uint32_t first_changed_ = no_index;
  /// At one moment, events are handled in this order. The first two name banks, and the others channels.
  EventQueue sensed_;
  EventQueue written_;
  EventQueue data_sent_;
  EventQueue command_sent_;
};

}  // namespace warpstack::flash
