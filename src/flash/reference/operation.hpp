#pragma once

#include <cstdint>

#include "base/pool.hpp"

namespace warpstack::flash {

enum class Action : std::uint8_t { read, program, erase };

/// A bank's queues, most urgent first. Each is served in order.
enum class Priority : std::uint8_t { gc_read, gc_program, gc_erase, read, write };
inline constexpr int priorities = 5;

/// The work of one plane on one page or block.
struct Operation {
  Action action = Action::read;
  Priority priority = Priority::read;
  std::uint32_t plane = 0;
  /// Counts the physical pages of the plane. An erase names the first page of its block.
  std::uint32_t page = 0;
  /// What crosses the channel.
  std::uint32_t bytes = 0;
  /// The request of which it finishes a piece, if any.
  PoolIndex request = no_index;
  /// Means something only to the FTL that issued it.
  std::uint32_t tag = no_index;
  /// More than one make a *run*: a program for each of that many pages in a row, of which only one meets the queue of
  /// its channel. Nothing else may be able to come between them.
  std::uint16_t pages = 1;
  /// If there are any, the run first reads so many pages of its block, and erases it.
  std::uint16_t reread_pages = 0;
  PoolIndex next = no_index;
};

/// A queue that is linked through the operations themselves, so that thousands of empty ones cost next to nothing.
struct OperationList {
  PoolIndex first = no_index;
  PoolIndex last = no_index;

  [[nodiscard]] bool empty() const { return first == no_index; }

  void push(Pool<Operation>& pool, PoolIndex index) {
    pool[index].next = no_index;
    (empty() ? first : pool[last].next) = index;
    last = index;
  }
  PoolIndex pop(Pool<Operation>& pool) {
    const PoolIndex index = first;
    first = pool[index].next;
    return index;
  }
  PoolIndex remove_after(Pool<Operation>& pool, PoolIndex previous) {
    const PoolIndex index = pool[previous].next;
    pool[previous].next = pool[index].next;
    if (last == index) last = previous;
    return index;
  }
};

}  // namespace warpstack::flash
