#pragma once

#include "live/device/platform.hpp"

/// Time, the ring to the host, and waits. No wait here can last for ever.
namespace warpstack::live {

/// When a page will be there: a time, or the ticket of a request whose end the host will tell.
struct Due {
  static constexpr int bits = 43;
  static constexpr Cell is_ticket = Cell{1} << (bits - 1);
  static constexpr Cell value_bits = is_ticket - 1;
  /// Someone is finding out.
  static constexpr Cell unknown = is_ticket | value_bits;
  static constexpr Cell at_once = 0;
  /// Times are in steps of half the timer's, which lets a run last 19 hours.
  static constexpr Nanoseconds step = 16;
  static constexpr Nanoseconds longest_run = step * static_cast<Nanoseconds>(value_bits);

  WARPSTACK_PROBE static Cell at(Nanoseconds time) { return static_cast<Cell>(time + step / 2) / step & value_bits; }
};

WARPSTACK_PROBE Shared& shared_of(const World& world) { return *platform::global(world.shared()); }

/// `key` is any number that differs between warps.
WARPSTACK_PROBE GpuCounts& counts_of(const World& world, Cell key) {
  return shared_of(world).counts[key % Shared::stripes];
}

/// What the timer read at the run's first access, less a margin for the warps that came a little earlier.
WARPSTACK_PROBE Nanoseconds epoch_of(const World& world) {
  constexpr Nanoseconds margin = 1'000'000;
  Cell& epoch = world.epoch;
  if (const Cell known = platform::peek(epoch); known != 0) return static_cast<Nanoseconds>(known);
  const auto proposed = static_cast<Cell>(platform::timer() - margin);
  const Cell before = platform::swap_if(epoch, 0, proposed);
  return static_cast<Nanoseconds>(before == 0 ? proposed : before);
}

/// A reading of the timer as a time of the run. A warp that was held up may bring one from before its start.
WARPSTACK_PROBE Nanoseconds in_run(const World& world, Nanoseconds reading) {
  const Nanoseconds time = reading - epoch_of(world);
  return time < 0 ? 0 : time;
}

/// Tells the host, and ends all waiting, so that the kernel finishes with the right data and the wrong timing.
WARPSTACK_PROBE void give_up(const World& world, Fault fault, Cell address = 0) {
  if (platform::swap_if(shared_of(world).gave_up, 0, 1) != 0) return;
  platform::store(platform::global(world.mailbox())->fault, static_cast<Cell>(fault) << Mailbox::fault_shift | address);
}

WARPSTACK_PROBE bool has_given_up(const World& world) { return platform::load(shared_of(world).gave_up) != 0; }

/// Paces a wait for something that another warp or the host has to do.
class Timeout {
 public:
  /// Sleeps a little. False if the wait has to end.
  WARPSTACK_PROBE bool lasts(const World& world) {
    constexpr Nanoseconds before_heartbeat_matters = 1'000'000;
    constexpr Nanoseconds longest_nap = 100'000;
    const Nanoseconds now = platform::timer();
    if (started_ == 0) started_ = beat_seen_ = now;
    const Nanoseconds waited = now - started_;
    if (waited > before_heartbeat_matters) {
      // Reads of one word of the host's memory take turns, and thousands of warps would hold each other up.
      if (now - beat_seen_ > world.heartbeat_timeout() / 8) {
        const auto beat = static_cast<std::uint32_t>(platform::load(platform::global(world.mailbox())->heartbeat));
        if (beat != beat_) beat_seen_ = now;
        beat_ = beat;
      }
      const bool is_lost = now - beat_seen_ > world.heartbeat_timeout();
      if (is_lost || waited > world.timeout()) give_up(world, is_lost ? Fault::service_lost : Fault::timed_out);
      if (has_given_up(world)) return false;
    }
    // Naps stay a small share of the wait, and so does the error that they cause.
    platform::nap(static_cast<std::uint32_t>(waited / 128 < longest_nap ? waited / 128 : longest_nap));
    return true;
  }

  [[nodiscard]] WARPSTACK_PROBE Nanoseconds waited() const { return started_ == 0 ? 0 : platform::timer() - started_; }

 private:
  Nanoseconds started_ = 0;
  Nanoseconds beat_seen_ = 0;
  std::uint32_t beat_ = 0;
};

WARPSTACK_PROBE RingSlot& slot_of(const World& world, Cell ticket) {
  return platform::global(world.ring())[ticket & ((Cell{1} << world.ring_shift()) - 1)];
}

/// Sends a request to the host, and returns its `Due`. `kind` has the bits of `RingSlot`.
WARPSTACK_PROBE Cell post(const World& world, FlashPage page, Cell kind, Nanoseconds arrival) {
  Shared& shared = shared_of(world);
  // These three travel together. Once a wait has been given up, the host has no use for the rest of the ring.
  Cell answered = platform::load(shared.answered);
  const bool is_over = has_given_up(world);
  const Cell ticket = platform::add(shared.tickets, 1);
  if (is_over) return Due::at_once;
  // The store is inside the loop: a lane that has room must not wait for one that needs its request answered first.
  for (Timeout timeout;;) {
    const bool is_posted = ticket < answered + (Cell{1} << world.ring_shift());
    const Cell lap = Cell{RingSlot::lap_of(ticket, world.ring_shift())} << RingSlot::lap_shift;
    platform::store_if(is_posted, slot_of(world, ticket).page,
                       lap | Cell{platform::sm_number()} << RingSlot::sm_shift | kind | page);
    platform::store_if(is_posted, slot_of(world, ticket).arrival, lap | static_cast<Cell>(arrival));
    if (is_posted) return Due::is_ticket | ticket;
    answered = platform::load(platform::global(world.mailbox())->answered);
    platform::keep_largest(shared.answered, answered);
    if (!timeout.lasts(world)) return Due::at_once;
  }
}

/// When a request ended, 0 if that was long ago, or -1 if the host has not answered yet.
WARPSTACK_PROBE Nanoseconds answer_to(const World& world, Cell ticket) {
  const Cell answer = platform::load(slot_of(world, ticket).answer);
  const auto lap = static_cast<std::uint16_t>(answer >> RingSlot::lap_shift);
  const auto laps_ahead = static_cast<std::int16_t>(lap - RingSlot::lap_of(ticket, world.ring_shift()));
  return laps_ahead == 0 ? static_cast<Nanoseconds>(answer & RingSlot::content) : laps_ahead > 0 ? 0 : -1;
}

/// Each lane's `answer_to`, once all have one, or else -1 in all if `interrupted()`.
template <class Interrupted>
WARPSTACK_PROBE Nanoseconds await_answers(const World& world, const platform::Lanes& lanes, Cell due,
                                          Interrupted interrupted) {
  const Cell ticket = due & Due::value_bits;
  Nanoseconds end = due == Due::at_once || ticket < platform::load(shared_of(world).answered) ? 0 : -1;
  for (Timeout timeout;;) {
    if (end < 0) end = answer_to(world, ticket);
    if (!lanes.any(end < 0)) return end;
    if (lanes.any(interrupted())) return -1;
    if (!timeout.lasts(world)) end = 0;
  }
}

/// Holds all lanes until the pages of all are there, and returns true, or until `interrupted()`. They have wanted them
/// `since` then.
template <class Interrupted>
WARPSTACK_PROBE bool await(const World& world, const platform::Lanes& lanes, Cell due, Nanoseconds since,
                           Interrupted interrupted) {
  constexpr Nanoseconds spin_below = 3000;
  constexpr Nanoseconds longest_nap = 50'000;
  Nanoseconds end =
      world.asks_host() ? await_answers(world, lanes, due, interrupted) : static_cast<Nanoseconds>(due) * Due::step;
  if (end < 0) return false;
  if (!lanes.any(end > since)) return true;
  end = lanes.latest(end);
  if (end - since > world.timeout()) give_up(world, Fault::timed_out);
  const Nanoseconds end_on_timer = end + epoch_of(world);
  Nanoseconds left = 0;
  while (lanes.any((left = end_on_timer - platform::timer()) > spin_below)) {
    if (lanes.any(left > longest_nap && has_given_up(world))) return true;
    if (lanes.any(interrupted())) return false;
    platform::nap(static_cast<std::uint32_t>(left < 0 ? 0 : left / 4 < longest_nap ? left / 4 : longest_nap));
  }
  while (left > 0) left = end_on_timer - platform::timer();
  if (lanes.rank() == 0 && end > since) {
    GpuCounts& counts = counts_of(world, end / Due::step + platform::warp_number());
    platform::count(counts[Counter::waits], 1);
    platform::count(counts[Counter::waited_ns], static_cast<Cell>(end - since));
    platform::count(counts[Counter::late_ns], static_cast<Cell>(-left));
  }
  return true;
}

WARPSTACK_PROBE void await(const World& world, const platform::Lanes& lanes, Cell due, Nanoseconds since) {
  await(world, lanes, due, since, [] { return false; });
}

}  // namespace warpstack::live
