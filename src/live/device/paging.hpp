#pragma once

#include "live/device/tiles.hpp"

/// Demand paging. All of the mapped files' addresses lead to one direct-mapped cache, so an access needs no new
/// address. It only needs its page to be in its frame, and to stay there: a warp pins the frame, runs the instruction,
/// and lets go. On a miss the warp itself moves the bytes, so the host never has to call a driver that may be waiting
/// for the kernel.
namespace warpstack::live {

WARPSTACK_PROBE const Paging& paging_of(const World& world) { return *platform::global(world.paging); }

WARPSTACK_PROBE Paging::Frame& frame_of(const Paging& paging, FilePage page) {
  return platform::global(paging.frames)[paging.frame_count.remainder(page - 1)];
}

/// Ends the kernel, as a bus error ends a process. It could go on only with the data of other pages.
WARPSTACK_PROBE void stop_kernel(const World& world, Fault fault, Cell address = 0) {
  give_up(world, fault, address);
  // Another warp may have come first, and its cause must reach the host.
  while (platform::load(platform::global(world.mailbox())->fault) == 0) continue;
  platform::trap();
}

WARPSTACK_PROBE void pause_or_stop(const World& world, const platform::Lanes& lanes, Timeout& timeout) {
  if (lanes.any(!timeout.lasts(world))) stop_kernel(world, Fault::timed_out);
}

WARPSTACK_PROBE void copy_page(const platform::Lanes& lanes, Cell to, Cell from) {
  const std::uint32_t workers = 1U << platform::highest_bit(lanes.count());
  const std::uint32_t step = workers * platform::piece_bytes;
  WARPSTACK_ROLLED
  for (std::uint32_t at = (lanes.rank() & (workers - 1)) * platform::piece_bytes; at < Paging::page_bytes;
       at += platform::pieces_at_once * step) {
    platform::copy_pieces(to + at, from + at, step);
  }
}

/// Exchanges the content of a frame that the lanes have claimed. `leaving` is the page to write back, or `no_page`.
WARPSTACK_PROBE void exchange_page(const World& world, const platform::Lanes& lanes, FilePage page, FilePage leaving) {
  const Paging& paging = paging_of(world);
  const std::uint32_t number = page % Paging::doors;
  Cell& turns = platform::global(paging.turns)[number];
  // An odd count says that the door is taken.
  Cell turn = 0;
  for (Timeout timeout;; pause_or_stop(world, lanes, timeout)) {
    turn = platform::load(turns);
    if (lanes.any(lanes.rank() == 0 && turn % 2 == 0 && platform::swap_if(turns, turn, turn + 1) == turn)) break;
  }
  const std::uint32_t serial = lanes.of_first(Paging::Door::serial_of(turn));
  Paging::Door& door = platform::global(paging.door_list)[number];
  const Cell buffer = paging.buffers + Cell{number} * Paging::page_bytes;

  // A loop keeps the copy's code from being there twice.
  WARPSTACK_ROLLED
  for (int step = 0; step < 2; ++step) {
    const bool comes = step == 1;
    if (comes || leaving != no_page)
      copy_page(lanes, comes ? paging.address_of(page) : buffer, comes ? buffer : paging.address_of(leaving));
    platform::fence_with_host();
    if (lanes.any(comes)) break;
    if (lanes.rank() == 0) platform::store(door.request, Paging::Door::request_for(serial, leaving, page));
    Cell answer = 0;
    for (Timeout timeout; lanes.any((answer = platform::load(door.answer)) / 2 != serial);)
      pause_or_stop(world, lanes, timeout);
    if (answer % 2 != 0) stop_kernel(world, Fault::paging_failed, paging.address_of(page));
    platform::fence_with_host();
  }
  if (lanes.rank() == 0) platform::count(turns, 1);
}

/// What came of one look at a frame.
enum class Attempt : std::uint32_t { pinned, claimed, busy, pinned_by_others };

/// For one lane. If it claims the frame, `state` is what that held.
WARPSTACK_PROBE Attempt try_to_pin(Paging::Frame& frame, FilePage page, Cell& state) {
  using Frame = Paging::Frame;
  state = platform::load(frame.state);
  if ((state & Frame::is_busy) != 0) return Attempt::busy;
  const bool is_there = Frame::page_in(state) == page;
  if (is_there && (state & Frame::is_wanted) == 0) {
    const Cell before = platform::add(frame.state, 1);
    if (Frame::page_in(before) == page && (before & Frame::is_busy) == 0) return Attempt::pinned;
    platform::count(frame.state, ~Cell{0});
    return Attempt::busy;
  }
  if ((state & Frame::pin_bits) != 0) {
    // Or a page that is always in use would keep the frame for ever.
    if (!is_there) platform::set_bits(frame.state, Frame::is_wanted);
    return Attempt::pinned_by_others;
  }
  const Cell next = (state & ~Frame::is_wanted) + (is_there ? 1 : Frame::is_busy);
  if (platform::swap_if(frame.state, state, next) != state) return Attempt::busy;
  return is_there ? Attempt::pinned : Attempt::claimed;
}

/// Brings a page into its frame and pins it, for all lanes together. False if others have kept it pinned for longer
/// than `patience`.
WARPSTACK_PROBE bool pin(const World& world, const platform::Lanes& lanes, FilePage page, bool writes,
                         Nanoseconds patience) {
  using Frame = Paging::Frame;
  Frame& frame = frame_of(paging_of(world), page);
  Cell state = 0;
  std::uint32_t attempt = 0;
  for (Timeout timeout;; pause_or_stop(world, lanes, timeout)) {
    if (lanes.rank() == 0) attempt = static_cast<std::uint32_t>(try_to_pin(frame, page, state));
    attempt = lanes.of_first(attempt);
    if (attempt <= static_cast<std::uint32_t>(Attempt::claimed)) break;
    if (lanes.any(attempt == static_cast<std::uint32_t>(Attempt::pinned_by_others) && timeout.waited() > patience))
      return false;
  }
  if (attempt == static_cast<std::uint32_t>(Attempt::claimed)) {
    state = lanes.of_first(state);
    platform::fence();
    while (lanes.any(static_cast<Cell>(platform::timer()) < platform::load(frame.kept_until))) continue;
    exchange_page(world, lanes, page, (state & Frame::is_changed) != 0 ? Frame::page_in(state) : no_page);
    // Others may be adding pins and taking them back, so the new state is reached by a sum.
    if (lanes.rank() == 0)
      platform::count(frame.state, Frame::holding(page) + 1 - (state & ~Frame::is_wanted) - Frame::is_busy);
  }
  if (writes && lanes.rank() == 0) platform::set_bits(frame.state, Frame::is_changed);
  platform::fence();
  return true;
}

WARPSTACK_PROBE void unpin(const platform::Lanes& lanes, Paging::Frame& frame) {
  if (lanes.rank() == 0) platform::count(frame.state, ~Cell{0});
}

/// Runs before each turn of an instruction, and once after the last. A turn is for the lanes of one page, so a warp
/// never waits for a frame while it holds another. `kind` is that of an `Access`.
WARPSTACK_PROBE void on_paged_access(const World& world, PagedAccess& access, std::uint32_t kind) {
  const platform::Lanes lanes;
  const Paging& paging = paging_of(world);
  if (lanes.any(access.held != no_page)) {
    if ((kind & Access::is_async) != 0) platform::finish_async_copies();
    platform::fence();
    unpin(lanes, frame_of(paging, lanes.of_first(access.held)));
  }
  const FilePage page = access.is_left != 0 ? paging.page_at(access.address) : no_page;
  const FilePage chosen = lanes.first_of(page);
  access.goes = access.is_left != 0 && (page == no_page || page == chosen) ? 1 : 0;
  access.is_left -= access.goes;
  access.held = chosen;
  if (chosen != no_page) pin(world, lanes, chosen, (kind & Access::writes) != 0, Due::longest_run);
}

/// Calls `visit` with the pages of a TMA copy, until it returns false.
template <class Visit>
WARPSTACK_PROBE void for_each_file_page(const World& world, ThreadState& thread, const Copy& copy, std::uint32_t form,
                                        Visit visit) {
  const Paging& paging = paging_of(world);
  FilePage latest = no_page;
  bool goes_on = true;
  for_each_rows(world, thread, copy, (form & ~CopyForm::is_in_flash) | CopyForm::maps_change, [&](const Rows& rows) {
    WARPSTACK_ROLLED
    for (std::uint32_t row = 0; goes_on && row < rows.count; ++row) {
      const Cell first = rows.address + row * rows.stride;
      WARPSTACK_ROLLED
      for (Cell at = first & ~Cell{Paging::page_bytes - 1}; goes_on && at < first + rows.row_bytes;
           at += Paging::page_bytes) {
        const FilePage page = paging.page_at(at);
        if (page != no_page && page != latest) goes_on = visit(latest = page);
      }
    }
  });
}

/// Runs before a TMA instruction, and with `CopyForm::is_issued` after it. A tile needs all its pages at once, so a
/// warp that finds one in use for another page lets go of its own, and starts again a little later.
WARPSTACK_PROBE void on_paged_copy(const World& world, ThreadState& thread, const Copy& copy, std::uint32_t form) {
  // Only an mbarrier hears when a load has ended, and it may be waiting for further copies. So the unit is made to send
  // all its requests, and the frame is then kept for a hundred times as long as those take.
  constexpr Nanoseconds time_for_requests = 200'000;
  constexpr Nanoseconds longest_patience = 1 << 20;
  const platform::Lanes lanes;
  const Paging& paging = paging_of(world);
  const bool is_issued = (form & CopyForm::is_issued) != 0;
  std::uint32_t held = is_issued ? ~0U : 0;
  FilePage refused = no_page;
  for (Timeout timeout;; pause_or_stop(world, lanes, timeout)) {
    bool is_first = is_issued;
    const auto let_go = [&](FilePage page) {
      Paging::Frame& frame = frame_of(paging, page);
      if (is_first) platform::finish_bulk_copies();
      is_first = false;
      if (is_issued) platform::keep_largest(frame.kept_until, static_cast<Cell>(platform::timer() + time_for_requests));
      if (!is_issued && page != refused && &frame == &frame_of(paging, refused))
        stop_kernel(world, Fault::cache_too_small, paging.address_of(refused));
      platform::fence();
      unpin(lanes, frame);
      return --held != 0;
    };
    if (held != 0) {
      for_each_file_page(world, thread, copy, form, let_go);
      if (is_issued) return;
      // The last bits of the timer are as good as random, and keep two warps from giving way together for ever.
      const Nanoseconds now = platform::timer();
      while (lanes.any(platform::timer() < now + (now / 32 * 0x9e37 & (longest_patience - 1)))) continue;
    }
    refused = no_page;
    for_each_file_page(world, thread, copy, form, [&](FilePage page) {
      const bool is_pinned = pin(world, lanes, page, (form & CopyForm::is_store) != 0, longest_patience / 4);
      is_pinned ? ++held : refused = page;
      return is_pinned;
    });
    if (refused == no_page) return;
  }
}

}  // namespace warpstack::live
