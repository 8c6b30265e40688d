#pragma once

#include "live/device/thread.hpp"
#include "live/device/waiting.hpp"

/// From an address to the time at which its page is there.
namespace warpstack::live {

/// Of the table's ranges from `low` up to `end`, the first that ends after `address`, or else `end`.
WARPSTACK_PROBE std::uint32_t search(const RangeTable& table, std::uint32_t low, std::uint32_t end,
                                     std::uint64_t address) {
  // No range ends at 0. The lanes bring the candidates into the cache together, which the search would do one by one.
  if (end - low > 2 && table.ranges[low + (end - low) * platform::lane_number() / 32].end == 0) return end;
  while (low < end) {
    const std::uint32_t middle = (low + end) / 2;
    const bool is_before = table.ranges[middle].end <= address;
    low = is_before ? middle + 1 : low;
    end = is_before ? end : middle;
  }
  return low;
}

/// Whether any range has a byte in `[first, end)`, however long that is.
WARPSTACK_PROBE bool overlaps_a_range(const World& world, std::uint64_t first, std::uint64_t end) {
  const RangeTable& table = *platform::global(world.table);
  const RangeTable::Candidates candidates = (first ^ (end - 1)) >> granule_shift == 0
                                                ? table.directory[RangeTable::bucket_of(first)]
                                                : RangeTable::Candidates{0, static_cast<std::uint16_t>(table.count)};
  const std::uint32_t next = search(table, candidates.first, candidates.end, first);
  return next < candidates.end && table.ranges[next].first < end;
}

/// What a piece of one page needs from the flash.
struct Need {
  static constexpr std::uint32_t nothing = 0;

  FlashPage page = 0;
  /// `Access::reads`, `Access::writes` or both, perhaps with `Access::is_async`; or nothing.
  std::uint32_t action = nothing;

  [[nodiscard]] WARPSTACK_PROBE Cell key() const { return Cell{action} << 32 | page; }
};

/// Addresses at which an access of some size and action has the same outcome, but for its page.
struct Stretch {
  std::uint64_t first = 0;
  /// It stays within a granule.
  std::uint32_t bytes = 0;
  /// Its `page` is that of address 0, in 32 bits.
  Need need;

  [[nodiscard]] WARPSTACK_PROBE bool holds(std::uint64_t address) const { return address - first < bytes; }
  [[nodiscard]] WARPSTACK_PROBE Need need_at(const World& world, std::uint64_t address) const {
    return {need.page + static_cast<FlashPage>(address >> world.page_shift()), need.action};
  }
  WARPSTACK_PROBE static Stretch between(std::uint64_t from, std::uint64_t to, std::uint64_t address, Need need = {}) {
    const std::uint64_t low = address / granule_bytes * granule_bytes;
    const std::uint64_t high = low + granule_bytes;
    from = from > low ? from : low;
    return {from, static_cast<std::uint32_t>((to < high ? to : high) - from), need};
  }
};

/// The stretch that holds an access, which lies in one page.
WARPSTACK_PROBE Stretch look_up(const World& world, const Guesses& guesses, std::uint64_t first, std::uint32_t bytes,
                                std::uint32_t action) {
  const RangeTable& table = *platform::global(world.table);
  DeviceRange range = table.by_start[guesses.numbers[0]];
  const auto is_inside = [&] { return first >= range.first && first + bytes <= range.end; };
  if (!is_inside()) range = table.by_start[guesses.numbers[1]];
  if (is_inside() && range.is_gap) return Stretch::between(range.first, range.end - bytes + 1, first);
  if (!is_inside()) {
    const RangeTable::Candidates candidates = table.directory[RangeTable::bucket_of(first)];
    const std::uint32_t next = search(table, candidates.first, candidates.end, first);
    range = next < candidates.end ? table.ranges[next] : DeviceRange{.first = ~std::uint64_t{0}};
    if (range.first >= first + bytes) {
      const std::uint64_t gap = next > candidates.first ? table.ranges[next - 1].end : 0;
      return Stretch::between(gap, range.first - bytes + 1, first);
    }
  }

  const std::uint64_t inside = first < range.first ? range.first : first;
  if ((action & Access::writes) != 0) {
    if (!range.is_writable) give_up(world, Fault::read_only, inside);
    if (range.changed != nullptr) platform::global(range.changed)[(inside - range.first) >> granule_shift] = 1;
  }
  const Need need{range.page - static_cast<FlashPage>(range.first >> world.page_shift()),
                  range.changed == nullptr ? action : Need::nothing};
  return Stretch::between(first < range.first ? first : range.first, range.end, first, need);
}

/// Decides in the hybrid mode which of the lanes' requests the host hears of. It has two steps, so that the count of
/// requests can travel with the model's bookings.
class Sample {
 public:
  WARPSTACK_PROBE Sample(const World& world, const platform::Lanes& lanes, bool asks, FlashPage page) {
    if (world.sample_window() == 0) return;
    const bool counts = asks && world.stacks().remainder(page) == 0;
    counting_ = lanes.having(counts);
    const bool is_first = counts && platform::Lanes::rank_among(counting_) == 0;
    seen_ = platform::add_if(is_first, shared_of(world).requests_seen, platform::count_bits(counting_));
  }

  [[nodiscard]] WARPSTACK_PROBE bool takes_lane(const World& world, const platform::Lanes& lanes) const {
    if (counting_ == 0) return false;
    const std::uint32_t number =
        lanes.of(platform::lowest_bit(counting_), seen_) + platform::Lanes::rank_among(counting_);
    return (counting_ >> platform::lane_number() & 1) != 0 &&
           world.sample_period().remainder(number) < world.sample_window();
  }

 private:
  std::uint32_t counting_ = 0;
  std::uint32_t seen_ = 0;
};

WARPSTACK_PROBE Picoseconds modeled(const World& world, Nanoseconds time) {
  return static_cast<Picoseconds>(static_cast<double>(time) * world.picoseconds_per_ns());
}

/// Runs the fast model for the lanes that ask, and returns when each request ends. Those for one stack book it as one,
/// since atomic operations on one address take turns.
WARPSTACK_PROBE Picoseconds serve(const World& world, const platform::Lanes& lanes, bool asks, FlashPage page,
                                  bool is_write, Picoseconds start) {
  const FastModel::Costs costs = is_write ? world.timing.write : world.timing.read;
  const std::uint32_t row = world.stacks().quotient(page);
  const std::uint32_t stack = page - row * world.stacks().value;
  const std::uint32_t together = world.stacks().value == 1 ? lanes.having(asks) : lanes.sharing(asks ? stack : ~0U);
  const std::uint32_t turn = platform::Lanes::rank_among(together);
  Picoseconds* const state = platform::global(world.state() + std::uint64_t{stack} * world.state_size());
  Picoseconds passed = 0;
  Picoseconds served = 0;
  // Time in which the flash was idle shows already now, so this can travel with the bookings.
  const auto busy_until = static_cast<Picoseconds>(
      platform::raise_if(asks && turn == 0, shared_of(world).busy_until, static_cast<Cell>(start + costs.latency)));
  if (asks) {
    if (turn == 0) passed = flash::book(state, start, platform::count_bits(together) * costs.stack);
    served = world.wiring().book_page(state, start, row, is_write, costs);
  }
  if (busy_until < start) platform::count(counts_of(world, page).idle_ps, static_cast<Cell>(start - busy_until));
  passed = lanes.of(platform::lowest_bit(together), passed) + (turn + 1) * costs.stack;
  return (served > passed ? served : passed) + world.timing.hold;
}

/// In the bits of `RingSlot`.
WARPSTACK_PROBE Cell kind_of_request(const World& world, const Need& need, bool is_write) {
  if (is_write) return RingSlot::is_write;
  return world.asks_host() && (need.action & Access::is_tma) != 0 ? RingSlot::is_tma : 0;
}

struct Booking {
  Cell due = Due::at_once;
  /// When the model's last request ends, or 0 if there was none.
  Picoseconds finished = 0;
};

/// Writes back the page that loses its frame, if it was changed, and then reads the new one, if that is wanted.
WARPSTACK_PROBE Booking book(const World& world, const platform::Lanes& lanes, const Need& need, bool reads,
                             FlashPage evicted, bool writes_back, Nanoseconds arrival) {
  const FlashPage page = need.page;
  Booking booking;
  // A loop keeps the model's code from being there twice.
  WARPSTACK_ROLLED
  for (int left = lanes.any(writes_back) ? 2 : 1; left > 0; --left) {
    const bool is_write = left == 2;
    const bool asks = is_write ? writes_back : reads;
    const FlashPage which = is_write ? evicted : page;
    GpuCounts& counts = counts_of(world, page);
    if (asks) platform::count(is_write ? counts[Counter::page_writes] : counts[Counter::page_reads], 1);
    if (world.asks_host()) {
      if (asks) booking.due = post(world, which, kind_of_request(world, need, is_write), arrival);
      continue;
    }

    // The read is booked at the same time and moved afterwards, since a booking for later would hold up all before it.
    const Picoseconds start = modeled(world, arrival);
    const Sample sample(world, lanes, asks, which);
    const Picoseconds end = serve(world, lanes, asks, which, is_write, start);
    if (sample.takes_lane(world, lanes)) post(world, which, kind_of_request(world, need, is_write), arrival);
    if (!asks) continue;
    platform::count(counts[Counter::latency_ps], static_cast<Cell>(end - start));
    const Picoseconds after_write = booking.finished == 0 ? 0 : booking.finished + world.timing.read.latency;
    booking.finished = end > after_write ? end : after_write;
    const Picoseconds delivered = booking.finished + (is_write ? 0 : world.page_cache_latency());
    booking.due = Due::at(static_cast<Nanoseconds>(static_cast<double>(delivered) * world.ns_per_picosecond()));
  }
  return booking;
}

/// Counts the requests that some lanes have made together.
WARPSTACK_PROBE void count_misses(const World& world, const platform::Lanes& lanes, std::uint32_t missing,
                                  Nanoseconds started, Picoseconds finished) {
  const Nanoseconds taken = platform::timer() - started;
  // Later lanes mostly end later, so few have to tell.
  const std::uint32_t last = platform::highest_bit(missing);
  const bool tells = finished > lanes.of(static_cast<int>(last), finished) || platform::lane_number() == last;
  if (tells) platform::keep_largest(shared_of(world).busy_until, static_cast<Cell>(finished));
  if (lanes.rank() != 0) return;
  GpuCounts& counts = counts_of(world, started / Due::step / 2);
  platform::count(counts[Counter::filter_misses], platform::count_bits(missing));
  platform::count(counts[Counter::booking_ns], static_cast<Cell>(platform::count_bits(missing) * taken));
}

/// An entry of the tag cache, which stands for the caches and page buffers that probes cannot see. Page n has entry
/// `n % frames`. Above its `Due`, an entry has a bit for a changed page, and then `n / frames + 1`.
struct TagEntry {
  static constexpr Cell due_bits = (Cell{1} << Due::bits) - 1;
  static constexpr Cell is_changed = Cell{1} << Due::bits;
  static constexpr int tag_shift = Due::bits + 1;
  static constexpr std::uint32_t most_tags = (1U << (64 - tag_shift)) - 1;
};

/// Warps may ask for more pages at once than the tag cache has frames, or for two that share one. So a page that loses
/// its frame while it is on its way, or has only just come, is remembered in `Shared::displaced`.
WARPSTACK_PROBE bool is_recent(const World& world, Cell entry, Nanoseconds arrival) {
  const Cell due = entry & TagEntry::due_bits;
  return !world.asks_host() && due != Due::unknown && due != Due::at_once &&
         due + world.grace() / Due::step > Due::at(arrival);
}

WARPSTACK_PROBE Cell& displaced_entry_of(const World& world, FlashPage page) {
  return shared_of(world).displaced[page % Shared::displaced_pages];
}

WARPSTACK_PROBE Cell displaced_tag_of(FlashPage page) {
  return Cell{page / Shared::displaced_pages + 1} << TagEntry::tag_shift;
}

WARPSTACK_PROBE Cell mark_of(const Need& need) {
  return (need.action & Access::writes) != 0 ? TagEntry::is_changed : 0;
}

/// Each lane's `Due`. It is quickest if no two lanes need the same.
WARPSTACK_PROBE Cell request(const World& world, const platform::Lanes& lanes, const Need& need, Nanoseconds arrival) {
  Cell due = need.action == Need::nothing ? Due::at_once : Due::unknown;
  const std::uint32_t lap = world.frames().quotient(need.page);
  const std::uint32_t frame = need.page - lap * world.frames().value;
  Cell& entry = platform::global(world.tag_cache())[frame];
  const Cell changed = mark_of(need);
  const Cell claim = Cell{lap + 1} << TagEntry::tag_shift | changed;
  // All lanes go round together, so that none holds an entry while it waits for a neighbour.
  for (Timeout timeout; lanes.any(due == Due::unknown);) {
    const Cell before = platform::load_if(due == Due::unknown, entry, Due::unknown);
    const auto old_tag = static_cast<std::uint32_t>(before >> TagEntry::tag_shift);
    const FlashPage old_page = (old_tag - 1) * world.frames().value + frame;
    const bool displaces = old_tag != lap + 1 && is_recent(world, before, arrival);
    if (displaces && changed == 0) {
      const Cell own = platform::load(displaced_entry_of(world, need.page)) ^ displaced_tag_of(need.page);
      if (own <= TagEntry::due_bits && is_recent(world, own, arrival)) due = own;
    }
    const Cell after = old_tag == lap + 1 ? before | changed : claim | Due::unknown;
    const bool holds = due == Due::unknown && (before & TagEntry::due_bits) != Due::unknown &&
                       (after == before || platform::swap_if(entry, before, after) == before);
    if (holds) due = after & TagEntry::due_bits;

    const bool misses = holds && old_tag != lap + 1;
    if (const std::uint32_t missing = lanes.having(misses); missing != 0) {
      const Nanoseconds started = platform::timer();
      if (misses && displaces) {
        platform::store(displaced_entry_of(world, old_page),
                        displaced_tag_of(old_page) | (before & TagEntry::due_bits));
      }
      const Booking booking = book(world, lanes, need, misses && (need.action & Access::reads) != 0, old_page,
                                   misses && (before & TagEntry::is_changed) != 0, arrival);
      if (misses) platform::store(entry, claim | (due = booking.due));
      count_misses(world, lanes, missing, started, booking.finished);
    } else if (lanes.any(due == Due::unknown) && !timeout.lasts(world) && due == Due::unknown) {
      due = Due::at_once;
    }
  }
  return due;
}

}  // namespace warpstack::live
