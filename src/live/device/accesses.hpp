#pragma once

#include "live/device/pages.hpp"

/// Loads, stores, atomics and `cp.async`: what each lane does for itself.
namespace warpstack::live {

/// Takes the oldest of the thread's asynchronous copies off its list, and returns its `Due`.
WARPSTACK_PROBE Cell take_oldest_copy(ThreadState& thread) {
  const Cell due = thread.dues[0];
  --thread.pending;
  WARPSTACK_ROLLED
  for (std::uint32_t n = 0; n < thread.pending; ++n) {
    thread.dues[n] = thread.dues[n + 1];
    thread.groups[n] = thread.groups[n + 1];
  }
  return due;
}

/// Returns `Due::at_once`, or that of an older copy, which has to be awaited to make room.
WARPSTACK_PROBE Cell add_copy(ThreadState& thread, Cell due) {
  const Cell displaced = thread.pending == ThreadState::most_pending ? take_oldest_copy(thread) : Due::at_once;
  thread.dues[thread.pending] = due;
  thread.groups[thread.pending++] = thread.groups_closed;
  return displaced;
}

/// Hands each page that some lane needs to a lane that holds none, so that one round can ask for the pages of several
/// instructions. If too few lanes are free, it returns false, and only takes repeats out of `need`.
WARPSTACK_PROBE bool hand_out(const platform::Lanes& lanes, Need& need, Need& held) {
  if (!lanes.is_first_with(need.key())) need = {};
  const bool offers = need.action != Need::nothing;
  std::uint32_t offering = lanes.having(offers);
  std::uint32_t free = lanes.having(held.action == Need::nothing);
  if (platform::count_bits(offering) > platform::count_bits(free)) return false;
  if (offers && held.action == Need::nothing) held = need;
  const std::uint32_t keeping = offering & free;
  WARPSTACK_ROLLED
  for (offering ^= keeping, free ^= keeping; offering != 0; offering &= offering - 1, free &= free - 1) {
    const int from = platform::lowest_bit(offering);
    const Need offered{lanes.of(from, need.page), lanes.of(from, need.action)};
    if (static_cast<int>(platform::lane_number()) == platform::lowest_bit(free)) held = offered;
  }
  return true;
}

/// Also brings the access's memo up to date. `known` is the stretch of the last access, with its kind in the top byte.
WARPSTACK_PROBE Need need_of(const World& world, const Guesses& guesses, Cell access, Stretch& known,
                             AccessMemo& memo) {
  const Cell address = access & Access::address_bits;
  if (!known.holds(access)) {
    const auto kind = static_cast<std::uint32_t>(access >> Access::kind_shift);
    known = look_up(world, guesses, address, 1U << (kind & Access::size_bits), kind & ~Access::size_bits);
    known.first |= access & ~Access::address_bits;
  }
  // The memo covers the part of the stretch that lies in the access's page, or all of it outside the flash.
  const std::uint32_t piece = known.need.action == Need::nothing ? granule_bytes : 1U << world.page_shift();
  const auto low = static_cast<std::uint32_t>(access);
  const std::uint32_t in_stretch = low - static_cast<std::uint32_t>(known.first);
  const std::uint32_t in_piece = low & (piece - 1);
  const std::uint32_t before = in_stretch < in_piece ? in_stretch : in_piece;
  const std::uint32_t after = known.bytes - in_stretch < piece - in_piece ? known.bytes - in_stretch : piece - in_piece;
  memo = {before + after, static_cast<std::uint32_t>(access >> 32), before - low};
  return known.need_at(world, address);
}

/// Notes the lanes' asynchronous copies that have yet to arrive. Returns what each lane has to wait for now.
WARPSTACK_PROBE Cell put_off_copies(const World& world, const platform::Lanes& lanes, ThreadState& thread, Cell due,
                                    bool is_async) {
  if (!lanes.any(is_async)) return due;
  Cell later = is_async ? due : Due::at_once;
  if (!world.asks_host()) {
    // Every lane gets the time, since they need not wait together.
    later = static_cast<Cell>(lanes.latest(static_cast<Nanoseconds>(later)));
    if (later <= Due::at(platform::timer() - epoch_of(world))) later = Due::at_once;
  }
  const Cell displaced = later == Due::at_once ? later : add_copy(thread, later);
  return is_async || displaced > due ? displaced : due;
}

/// Those of the `chosen` slots that hold an access, and one that their memo does not know.
WARPSTACK_PROBE std::uint32_t unknown_among(const ThreadState& thread, const Cell* accesses, std::uint32_t chosen) {
  WARPSTACK_ROLLED
  for (std::uint32_t left = chosen; left != 0; left &= left - 1) {
    const int slot = platform::lowest_bit(left);
    if (accesses[slot] == 0 || thread.memos[slot].knows(accesses[slot])) chosen ^= 1U << slot;
  }
  return chosen;
}

/// Delays the thread until the pages of the `chosen` slots of `accesses` are there. It asks for all before it waits for
/// any, as loads overlap on a real device. An asynchronous copy is only noted.
WARPSTACK_PROBE void on_accesses(const World& world, Nanoseconds entered, ThreadState& thread, Cell* accesses,
                                 std::uint32_t chosen) {
  const platform::Lanes lanes;
  const Nanoseconds arrival = in_run(world, entered);
  Stretch known;
  Need held;
  // Each round leaves its `Due` in a slot that has been read by then.
  int rounds = 0;
  WARPSTACK_ROLLED
  for (bool has_more = true; has_more;) {
    has_more = lanes.any(chosen != 0);
    Need need;
    if (chosen != 0) {
      AccessMemo memo;
      need = need_of(world, thread.guesses, accesses[platform::lowest_bit(chosen)], known, memo);
      // Neighbours mostly need the same.
      WARPSTACK_ROLLED
      do {
        thread.memos[platform::lowest_bit(chosen)] = memo;
        chosen &= chosen - 1;
      } while (chosen != 0 && memo.knows(accesses[platform::lowest_bit(chosen)]));
    }
    if (has_more ? hand_out(lanes, need, held) : !lanes.any(held.action != Need::nothing)) continue;
    const Cell due = request(world, lanes, held, arrival);
    accesses[rounds++] = put_off_copies(world, lanes, thread, due, (held.action & Access::is_async) != 0);
    held = need;
  }
  WARPSTACK_ROLLED
  while (rounds > 0) await(world, lanes, accesses[--rounds], arrival);
}

/// What a thread does with its groups of asynchronous copies.
struct GroupStep {
  static constexpr std::uint32_t close = ~0U;
  /// Also the copies that are in no group yet.
  static constexpr std::uint32_t await_all = ~1U;
  // Any other number says how many of the latest groups may stay on their way.
};

WARPSTACK_PROBE void on_group(const World& world, Nanoseconds entered, ThreadState& thread, std::uint32_t step) {
  const platform::Lanes lanes;
  if (step == GroupStep::close) {
    ++thread.groups_closed;
  } else {
    const Nanoseconds since = in_run(world, entered);
    for (;;) {
      const bool is_awaited =
          thread.pending > 0 && (step == GroupStep::await_all || thread.groups_closed - thread.groups[0] > step);
      if (!lanes.any(is_awaited)) break;
      await(world, lanes, is_awaited ? take_oldest_copy(thread) : Due::at_once, since);
    }
  }
}

}  // namespace warpstack::live
