#pragma once

#include <cstddef>

#include "live/device/holds.hpp"
#include "live/device/tiles.hpp"

/// TMA. One lane often issues all of a CTA's copies, and a tile can lie in a hundred pages, so that lane only leaves a
/// `Job` and holds the copy's mbarrier shut. Warps that find an mbarrier shut have lanes and time to spare. They ask
/// for the job's pages as of the time at which it was issued, and let the mbarrier go when those are due.
namespace warpstack::live {

WARPSTACK_PROBE std::uint32_t first_of_new_numbers(const World& world, std::uint32_t count) {
  return platform::add_if(count != 0, shared_of(world).jobs_made, count);
}

WARPSTACK_PROBE void leave_job(const World& world, std::uint32_t number, const Rows& rows, Nanoseconds issued,
                               std::uint32_t shared_window, std::uint32_t mbarrier) {
  const std::uint32_t token = Job::mark | (number & Job::number_bits);
  Job& job = shared_of(world).jobs[token % Job::kept];
  const auto write = [&](Cell& word, std::uint32_t offset, Cell content) {
    platform::store_in_cluster(shared_window, BarrierSlots::latest_job_of(mbarrier) + offset,
                               Job::tag_of(token) | content);
    platform::store(word, Job::tag_of(token) | content);
  };
  write(job.address, offsetof(Job, address), rows.address);
  write(job.stride, offsetof(Job, stride), rows.stride);
  write(job.shape, offsetof(Job, shape), Cell{rows.count} << 32 | rows.row_bytes);
  write(job.issued, offsetof(Job, issued), static_cast<Cell>(issued));
  write(job.due, offsetof(Job, due), Due::unknown);
  write(job.earlier, offsetof(Job, earlier), hold(shared_window, mbarrier, token));
}

WARPSTACK_PROBE void on_load(const World& world, Nanoseconds entered, ThreadState& thread, const Copy& copy,
                             std::uint32_t form) {
  // All lanes have the same operands, and each serves some of the receivers.
  const bool is_multicast = (form & CopyForm::is_multicast) != 0;
  const std::uint32_t receivers = is_multicast ? copy.extra >> 16 : 1;
  const std::uint32_t lanes = platform::Lanes().sharing(receivers);
  const std::uint32_t rank = platform::Lanes::rank_among(lanes);
  const std::uint32_t own = receivers & (lanes == ~0U ? 1U << rank : rank == 0 ? ~0U : 0);
  const auto leave_jobs = [&](const Rows& rows, std::uint32_t number) {
    WARPSTACK_ROLLED
    for (std::uint32_t left = own; left != 0; left &= left - 1) {
      leave_job(world, number++, rows, in_run(world, entered), copy.shared_window,
                is_multicast ? platform::in_cta(copy.mbarrier, platform::lowest_bit(left)) : copy.mbarrier);
    }
  };
  // These are on their way while the tile is worked out.
  const std::uint32_t early =
      first_of_new_numbers(world, (form & CopyForm::is_in_flash) != 0 ? platform::count_bits(own) : 0);
  if (for_flat_rows(world, thread, copy, form, [&](const Rows& rows) { leave_jobs(rows, early); })) return;
  for_each_rows(world, thread, copy, form,
                [&](const Rows& rows) { leave_jobs(rows, first_of_new_numbers(world, platform::count_bits(own))); });
}

/// Waits for a copy's pages where it is issued. That is all that a store needs, since it waits only for frames.
WARPSTACK_PROBE void on_blocking_copy(const World& world, Nanoseconds entered, ThreadState& thread, const Copy& copy,
                                      std::uint32_t form) {
  const Nanoseconds arrival = in_run(world, entered);
  const platform::Lanes lanes;
  const std::uint32_t action = (form & CopyForm::is_store) != 0 ? Access::writes : Access::reads;
  Cell last = Due::at_once;
  for_each_rows(world, thread, copy, form, [&](const Rows& rows) {
    const auto take_once = [&, is_left = true](Rows& next, Nanoseconds& issued) mutable {
      next = rows;
      issued = arrival;
      const bool was_left = is_left;
      is_left = false;
      return was_left;
    };
    for_each_due(world, lanes, thread.guesses, action, take_once, [&](Cell due) {
      last = due > last ? due : last;
      return true;
    });
  });
  await(world, lanes, last, arrival);
}

/// Fills `job` with `load(offset)` for each word, and takes off the tags. False if it is another job, or not all there.
template <class Load>
WARPSTACK_PROBE bool take_job(const platform::Lanes& lanes, std::uint32_t token, Job& job, Load load) {
  const auto word = [&](std::uint32_t offset) { return load(offset) ^ Job::tag_of(token); };
  job = {word(offsetof(Job, address)), word(offsetof(Job, stride)),  word(offsetof(Job, shape)),
         word(offsetof(Job, issued)),  word(offsetof(Job, earlier)), word(offsetof(Job, due))};
  return !lanes.any((job.address | job.stride | job.shape | job.issued | job.earlier) > Job::content);
}

/// False if so many jobs have come since that it is long over.
WARPSTACK_PROBE bool read_job(const World& world, const platform::Lanes& lanes, const ThreadState& thread,
                              std::uint32_t token, Job& job) {
  const std::uint32_t latest = BarrierSlots::latest_job_of(thread.cta);
  if (take_job(lanes, token, job, [&](std::uint32_t offset) { return platform::load_shared_cell(latest + offset); }))
    return true;
  // Its words may still be on their way.
  constexpr int most_tries = 32;
  const Cell* const words = &shared_of(world).jobs[token % Job::kept].address;
  WARPSTACK_ROLLED
  for (int tries = 0; tries < most_tries; ++tries) {
    if (take_job(lanes, token, job, [&](std::uint32_t offset) { return platform::load(words[offset / sizeof(Cell)]); }))
      return true;
  }
  return false;
}

WARPSTACK_PROBE void note_due(const World& world, const ThreadState& thread, std::uint32_t token, Cell due) {
  platform::store(shared_of(world).jobs[token % Job::kept].due, Job::tag_of(token) | due);
  platform::store_shared(BarrierSlots::latest_job_of(thread.cta) + offsetof(Job, due), Job::tag_of(token) | due);
}

/// Times can be compared, but each ticket that is awaited needs a second look.
WARPSTACK_PROBE int looks_at_jobs(const World& world, bool waits) { return waits && world.asks_host() ? 2 : 1; }

/// Asks for the pages of a job and of those before it, and returns whether they are known to be there. With
/// `interrupt`, the address of the fresh bits, it waits for them until new jobs come.
WARPSTACK_PROBE bool follow_jobs(const World& world, const platform::Lanes& lanes, const ThreadState& thread,
                                 std::uint32_t latest_token, std::uint32_t interrupt, Nanoseconds since) {
  const auto await_unless_interrupted = [&](Cell due) {
    return await(world, lanes, due, since, [&] { return has_fresh(interrupt); });
  };
  // All pages are asked for before any is awaited.
  Cell last = Due::at_once;
  WARPSTACK_ROLLED
  for (int looks = 0; looks < looks_at_jobs(world, interrupt != 0); ++looks) {
    const auto take_next_job = [&, token = latest_token, hops = 0U](Rows& rows, Nanoseconds& issued) mutable {
      Job job;
      if (token == 0 || hops++ == Job::kept || !read_job(world, lanes, thread, token, job)) return false;
      if (lanes.any(job.due < Due::unknown)) {
        last = job.due < Due::unknown && job.due > last ? job.due : last;
        return false;
      }
      rows = {job.address, job.stride, static_cast<std::uint32_t>(job.shape),
              static_cast<std::uint32_t>(job.shape >> 32)};
      issued = static_cast<Nanoseconds>(job.issued);
      token = static_cast<std::uint32_t>(job.earlier);
      return true;
    };
    const bool finished = for_each_due(world, lanes, thread.guesses, Access::reads, take_next_job, [&](Cell due) {
      last = due > last ? due : last;
      return looks == 0 || await_unless_interrupted(due);
    });
    if (!finished) return false;
  }
  if (!world.asks_host()) {
    const bool is_over = !lanes.any(last > Due::at(interrupt == 0 ? platform::timer() - epoch_of(world) : since));
    last = is_over ? Due::at_once : static_cast<Cell>(lanes.latest(static_cast<Nanoseconds>(last)));
    if (lanes.rank() == 0) note_due(world, thread, latest_token, last);
    if (is_over) return true;
  }
  return interrupt != 0 && await_unless_interrupted(last);
}

/// Runs after a check of an mbarrier. `is_shut` says whether the lane has to wait there.
WARPSTACK_PROBE void on_barrier(const World& world, Nanoseconds entered, const ThreadState& thread,
                                std::uint32_t mbarrier, bool is_shut) {
  constexpr std::uint32_t enough_lanes = 16;
  const Nanoseconds since = in_run(world, entered);
  const platform::Lanes lanes;
  const std::uint32_t fresh = BarrierSlots::fresh_of(mbarrier);
  // Lanes that wait at other mbarriers get their turn at the next check.
  const std::uint32_t awaited = lanes.first_of(is_shut ? slot_holding(mbarrier) : 0);
  const std::uint64_t bit_of_awaited = awaited == 0 ? 0 : std::uint64_t{1} << BarrierSlots::number_of(awaited);
  if (awaited == 0 && lanes.count() < enough_lanes) return;
  WARPSTACK_ROLLED
  for (std::uint64_t to_book = take_fresh(lanes, fresh) & ~bit_of_awaited;; to_book &= to_book - 1) {
    const bool waits = to_book == 0;
    if (waits && awaited == 0) return;
    const std::uint32_t slot = waits ? awaited : BarrierSlots::slot_of(mbarrier, platform::lowest_bit(to_book));
    const Hold held{lanes.of_first(platform::load_shared_cell(slot))};
    if (held.token() != 0 && follow_jobs(world, lanes, thread, held.token(), waits ? fresh : 0, since))
      release(lanes, slot, held);
    if (waits) return;
  }
}

}  // namespace warpstack::live
