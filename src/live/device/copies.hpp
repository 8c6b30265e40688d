#pragma once

#include "live/device/pages.hpp"

/// TMA. One lane often issues all of a CTA's copies, and a tile can lie in a hundred pages, so that lane only leaves a
/// `Job` at the copy's mbarrier. The warps that wait on mbarriers have lanes and time to spare. They ask for the job's
/// pages as of the time at which it was issued.
namespace warpstack::live {

struct Rows {
  std::uint64_t address = 0;
  std::uint64_t stride = 0;
  std::uint64_t row_bytes = 0;
  std::uint32_t count = 1;

  [[nodiscard]] WARPSTACK_PROBE std::uint64_t end() const { return address + (count - 1) * stride + row_bytes; }
};

/// The fields of a `CUtensorMap` that decide which bytes a tile covers. Dimension 0 is the innermost.
class MapView {
 public:
  /// Reads all of them at once, past the SM's cache, since the kernel may have changed them.
  WARPSTACK_PROBE void load(std::uint64_t address) {
    WARPSTACK_UNROLLED
    for (int n = 0; n < cells; ++n)
      cells_[n] = platform::load(platform::global(reinterpret_cast<const Cell*>(address))[n]);
  }

  [[nodiscard]] WARPSTACK_PROBE std::uint64_t base() const { return cells_[0]; }
  [[nodiscard]] WARPSTACK_PROBE std::uint64_t stride(std::uint32_t dimension) const {
    constexpr std::uint64_t bytes_of_types = 0x1111'1284'4288'4421;
    return dimension == 0 ? bytes_of_types >> 4 * (word(2) >> 7 & 15) & 15 : std::uint64_t{word(2 + dimension)} * 16;
  }
  [[nodiscard]] WARPSTACK_PROBE long long size(std::uint32_t dimension) const { return word(8 + dimension) + 1LL; }
  [[nodiscard]] WARPSTACK_PROBE int box(std::uint32_t dimension) const {
    const std::uint32_t byte = 55 + dimension;
    return static_cast<int>(word(byte / 4) >> byte % 4 * 8 & 0xff) + 1;
  }
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t step(std::uint32_t dimension) const {
    return dimension == 0 ? 1 : (word(13) >> 3 * dimension & 7) + 1;
  }
  /// Of the whole tensor.
  [[nodiscard]] WARPSTACK_PROBE std::uint64_t end(std::uint32_t rank) const {
    std::uint64_t end = base() + stride(0);
    WARPSTACK_UNROLLED
    for (std::uint32_t dimension = 0; dimension < Copy::most_dimensions; ++dimension) {
      if (dimension < rank) end += (size(dimension) - 1) * stride(dimension);
    }
    return end;
  }

 private:
  [[nodiscard]] WARPSTACK_PROBE std::uint32_t word(std::uint32_t n) const {
    return static_cast<std::uint32_t>(cells_[n / 2] >> n % 2 * 32);
  }

  static constexpr int cells = 8;
  Cell cells_[cells];
};

/// The part of a tile that lies inside its tensor, along one dimension.
struct Side {
  WARPSTACK_PROBE Side(const MapView& map, const Copy& copy, std::uint32_t dimension) {
    const long long from = copy.coordinates[dimension];
    const long long to =
        from + map.box(dimension) < map.size(dimension) ? from + map.box(dimension) : map.size(dimension);
    first = from < 0 ? 0 : static_cast<std::uint32_t>(from);
    count = to > first ? static_cast<std::uint32_t>(to - first) : 0;
    if (map.step(dimension) != 1) count = (count + map.step(dimension) - 1) / map.step(dimension);
  }

  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

/// Rows whose gaps are smaller than a page touch the same pages as one long row.
WARPSTACK_PROBE Rows joined(const World& world, const Rows& rows) {
  const bool skips_pages = rows.count > 1 && rows.stride >= rows.row_bytes + (1U << world.page_shift());
  return skips_pages ? rows : Rows{rows.address, 0, rows.end() - rows.address, 1};
}

/// How far the rows can surely move up without reaching a new page.
WARPSTACK_PROBE std::uint32_t slack_of(const World& world, const Rows& rows) {
  const std::uint32_t steps = static_cast<std::uint32_t>(rows.stride) | 1U << world.page_shift();
  const std::uint32_t period = steps & (0 - steps);
  return period - 1 - (static_cast<std::uint32_t>(rows.address + rows.row_bytes - 1) & (period - 1));
}

/// A copy as `planes` sets of rows, of which the first is `rows`.
struct Tile {
  Rows rows;
  std::uint32_t planes = 0;
  /// The dimension that the rows follow.
  std::uint32_t along = 0;
  /// If there are no planes, a dimension in which the tile misses its tensor.
  std::uint32_t outside_in = 0;
};

WARPSTACK_PROBE Tile tile_of(const MapView& map, const Copy& copy, std::uint32_t rank) {
  Tile tile{{map.base()}, 1};
  WARPSTACK_UNROLLED
  for (std::uint32_t dimension = 0; dimension < Copy::most_dimensions; ++dimension) {
    if (dimension == rank) break;
    const Side side(map, copy, dimension);
    const std::uint64_t stride = map.stride(dimension);
    tile.rows.address += side.first * stride;
    if (side.count == 0) tile.outside_in = dimension;
    if (dimension == 0) {
      tile.rows.row_bytes = side.count * stride;
      tile.planes = side.count == 0 ? 0 : 1;
    } else if (side.count > tile.rows.count) {
      tile.planes *= tile.rows.count;
      tile.rows.count = side.count;
      tile.rows.stride = stride * map.step(dimension);
      tile.along = dimension;
    } else {
      tile.planes *= side.count;
    }
  }
  return tile;
}

WARPSTACK_PROBE std::uint64_t offset_of_plane(const MapView& map, const Copy& copy, const Tile& tile,
                                              std::uint32_t plane) {
  std::uint64_t offset = 0;
  WARPSTACK_UNROLLED
  for (std::uint32_t dimension = 1; dimension < Copy::most_dimensions; ++dimension) {
    if (plane == 0) break;
    if (dimension == tile.along) continue;
    const Side side(map, copy, dimension);
    offset += plane % side.count * map.stride(dimension) * map.step(dimension);
    plane /= side.count;
  }
  return offset;
}

/// The bit of `KnownMaps` for a copy's tensor map, or none.
WARPSTACK_PROBE Cell bit_of_map(const Copy& copy, std::uint32_t form) {
  const Cell number = (copy.address - copy.constants) / KnownMaps::alignment;
  const bool is_fixed = (form & (CopyForm::is_bulk | CopyForm::maps_change)) == 0;
  return is_fixed && number < KnownMaps::count ? Cell{1} << number : 0;
}

/// Calls `visit` with each set of rows of a copy that may lie in flash, and brings the instruction's memo up to date.
template <class Visit>
WARPSTACK_PROBE void for_each_rows(const World& world, ThreadState& thread, const Copy& copy, std::uint32_t form,
                                   Visit visit) {
  const bool is_bulk = (form & CopyForm::is_bulk) != 0;
  const std::uint32_t rank = form >> CopyForm::rank_shift;
  TileMemo& memo = thread.tiles[form & CopyForm::memo_bits];
  const bool has_memo = (form & (CopyForm::is_bulk | CopyForm::maps_change)) == 0;
  // With strides of 0, this covers every tile.
  if (has_memo) memo = {.span = 1, .map = static_cast<std::uint32_t>(copy.address)};
  const Cell bit = bit_of_map(copy, form);
  if ((copy.known.outside & bit) != 0) return;

  MapView map;
  Tile tile;
  if (is_bulk) {
    const std::uint32_t units = (form & CopyForm::is_multicast) != 0 ? copy.extra & 0xffff : copy.extra;
    if (units == 0) return;
    tile = {{copy.address, 0, units * std::uint64_t{16}}, 1};
  } else {
    map.load(copy.address);
    tile = tile_of(map, copy, rank);
  }
  if ((copy.known.in_flash & bit) == 0 &&
      !overlaps_a_range(world, is_bulk ? copy.address : map.base(), is_bulk ? tile.rows.end() : map.end(rank))) {
    return;
  }

  std::uint32_t span = tile.planes == 0 ? 1 : ~0U;
  WARPSTACK_ROLLED
  for (std::uint32_t plane = 0; plane < tile.planes; ++plane) {
    Rows rows = joined(world, tile.rows);
    if (plane != 0) rows.address += offset_of_plane(map, copy, tile, plane);
    if (slack_of(world, rows) < span) span = slack_of(world, rows) + 1;
    visit(rows);
  }
  if (!has_memo) return;

  std::uint32_t first = 0;
  WARPSTACK_UNROLLED
  for (std::uint32_t dimension = 0; dimension < Copy::most_dimensions; ++dimension) {
    // A tile that misses its tensor goes on missing it, wherever it moves in the other dimensions.
    const auto stride = static_cast<std::uint32_t>(dimension >= rank              ? 0
                                                   : tile.planes != 0             ? map.stride(dimension)
                                                   : dimension == tile.outside_in ? 1
                                                                                  : 0);
    memo.strides[dimension] = stride;
    first += stride * static_cast<std::uint32_t>(copy.coordinates[dimension]);
  }
  memo.span = span;
  memo.minus_first = 0 - first;
}

/// Shares out the pages of some rows among the lanes, and calls `handle` with each lane's `Due`, round by round, for
/// as long as it returns true in all of them.
template <class Handle>
WARPSTACK_PROBE bool for_each_due(const World& world, const platform::Lanes& lanes, const Rows& rows,
                                  std::uint32_t action, Nanoseconds arrival, Handle handle) {
  const std::uint32_t page_bytes = 1U << world.page_shift();
  // Rows may start anywhere in a page that their stride leads to.
  const std::uint32_t steps = static_cast<std::uint32_t>(rows.stride) | page_bytes;
  const std::uint32_t latest_start =
      (static_cast<std::uint32_t>(rows.address) | (0 - (steps & (0 - steps)))) & (page_bytes - 1);
  const auto pages_in_row = static_cast<std::uint32_t>((latest_start + rows.row_bytes - 1) >> world.page_shift()) + 1;
  const std::uint32_t pieces = pages_in_row * rows.count;
  // Warps that have the same job start at different places, if it has enough.
  const std::uint32_t start = pieces > lanes.count() ? platform::warp_number() * lanes.count() % pieces : 0;
  WARPSTACK_ROLLED
  for (std::uint32_t done = 0; done < pieces; done += lanes.count()) {
    const std::uint32_t nth = done + lanes.rank();
    const std::uint32_t piece = start + nth < pieces ? start + nth : start + nth - pieces;
    const std::uint32_t row_number = rows.count == 1 ? 0 : piece / pages_in_row;
    const std::uint64_t row = rows.address + row_number * rows.stride;
    const std::uint64_t page = ((row >> world.page_shift()) + (piece - row_number * pages_in_row))
                               << world.page_shift();
    const std::uint64_t first = page < row ? row : page;
    const std::uint64_t end = row + rows.row_bytes < page + page_bytes ? row + rows.row_bytes : page + page_bytes;
    Need need;
    if (nth < pieces && first < end)
      need = look_up(world, first, static_cast<std::uint32_t>(end - first), action).need_at(world, first);
    if (lanes.any(!handle(request(world, lanes, need, arrival)))) return false;
  }
  return true;
}

WARPSTACK_PROBE bool is_token(std::uint32_t word) { return (word & Job::mark_bits) == Job::mark; }

WARPSTACK_PROBE std::uint32_t new_token(const World& world) {
  return Job::mark | (static_cast<std::uint32_t>(platform::add(shared_of(world).jobs_made, 1)) & ~Job::mark_bits);
}

WARPSTACK_PROBE void leave_job(const World& world, std::uint32_t token, const Rows& rows, Nanoseconds issued,
                               std::uint32_t mbarrier) {
  Job& job = shared_of(world).jobs[token % Job::kept];
  const Cell lap = Job::lap_of(token);
  platform::store(job.due, 0);
  platform::store(job.address, lap | rows.address);
  platform::store(job.stride, lap | rows.stride);
  platform::store(job.shape, lap | Cell{rows.count} << 32 | rows.row_bytes);
  platform::store(job.issued, lap | static_cast<Cell>(issued));
  const std::uint32_t slot = BarrierSlots::slot_of(mbarrier);
  platform::store(job.earlier, lap | platform::swap_in_cluster(slot, token));
  platform::set_bits_in_cluster(BarrierSlots::fresh_of(mbarrier), 1U << slot / 8 % 32);
}

WARPSTACK_PROBE void on_load(const World& world, Nanoseconds entered, ThreadState& thread, const Copy& copy,
                             std::uint32_t form) {
  const bool is_first = platform::Lanes().is_first_with(copy.address);
  thread.is_issuer = ~0U;
  // The first token is on its way while the tensor map is.
  std::uint32_t token = is_first && (copy.known.in_flash & bit_of_map(copy, form)) != 0 ? new_token(world) : 0;
  for_each_rows(world, thread, copy, form, [&](const Rows& rows) {
    if (!is_first) return;
    const bool is_multicast = (form & CopyForm::is_multicast) != 0;
    WARPSTACK_ROLLED
    for (std::uint32_t receivers = is_multicast ? copy.extra >> 16 : 1; receivers != 0; receivers &= receivers - 1) {
      leave_job(world, token == 0 ? new_token(world) : token, rows, in_run(world, entered),
                is_multicast ? platform::in_cta(copy.mbarrier, platform::lowest_bit(receivers)) : copy.mbarrier);
      token = 0;
    }
  });
}

/// A store waits only for a frame, and does that where it is issued.
WARPSTACK_PROBE void on_store(const World& world, Nanoseconds entered, ThreadState& thread, const Copy& copy,
                              std::uint32_t form) {
  const Nanoseconds arrival = in_run(world, entered);
  const platform::Lanes lanes;
  Cell last = Due::at_once;
  for_each_rows(world, thread, copy, form, [&](const Rows& rows) {
    for_each_due(world, lanes, rows, Access::writes, arrival, [&](Cell due) {
      last = due > last ? due : last;
      return true;
    });
  });
  await(world, lanes, last, arrival);
}

/// Takes the bits that say which of the CTA's slots have new jobs.
WARPSTACK_PROBE std::uint64_t take_fresh(const platform::Lanes& lanes, std::uint32_t address) {
  const std::uint32_t bits = lanes.first_of(lanes.rank() == 0 ? platform::swap_shared(address, 0) : 0);
  return std::uint64_t{bits} << 32 | bits;
}

/// Copies a job without its laps. False if so many have come since that it is long over.
WARPSTACK_PROBE bool read_job(const World& world, const platform::Lanes& lanes, std::uint32_t token, Job& copy) {
  // Its words may still be on their way.
  constexpr int most_tries = 32;
  const Job& job = shared_of(world).jobs[token % Job::kept];
  const Cell lap = Job::lap_of(token);
  WARPSTACK_ROLLED
  for (int tries = 0; tries < most_tries; ++tries) {
    copy = {platform::load(job.address) ^ lap, platform::load(job.stride) ^ lap,  platform::load(job.shape) ^ lap,
            platform::load(job.issued) ^ lap,  platform::load(job.earlier) ^ lap, platform::load(job.due) ^ lap};
    if (!lanes.any((copy.address | copy.stride | copy.shape | copy.issued | copy.earlier) > Job::content)) return true;
  }
  return false;
}

/// Times can be compared, but each ticket that is awaited needs a second look.
WARPSTACK_PROBE int looks_at_jobs(const World& world, bool waits) { return waits && world.asks_host() ? 2 : 1; }

/// Asks for the pages of a job and of those before it. With `interrupt`, the address of the fresh bits, it also waits
/// for them, and returns false if new jobs come first.
WARPSTACK_PROBE bool follow_jobs(const World& world, const platform::Lanes& lanes, std::uint32_t latest_token,
                                 std::uint32_t interrupt, Nanoseconds since) {
  const auto await_unless_interrupted = [&](Cell due) {
    return await(world, lanes, due, since, [&] { return platform::load_shared(interrupt) != 0; });
  };
  // All pages are asked for before any is awaited.
  Cell last = Due::at_once;
  WARPSTACK_ROLLED
  for (int looks = 0; looks < looks_at_jobs(world, interrupt != 0); ++looks) {
    Job job{.earlier = latest_token};
    WARPSTACK_ROLLED
    for (std::uint32_t hops = 0; hops < Job::kept; ++hops) {
      const auto token = static_cast<std::uint32_t>(job.earlier);
      if (!is_token(token) || !read_job(world, lanes, token, job)) break;
      if (lanes.any(job.due <= Job::content)) {
        last = job.due <= Job::content && job.due > last ? job.due : last;
        break;
      }
      const Rows rows{job.address, job.stride, job.shape & 0xffff'ffff, static_cast<std::uint32_t>(job.shape >> 32)};
      const auto issued = static_cast<Nanoseconds>(job.issued);
      const bool finished = for_each_due(world, lanes, rows, Access::reads, issued, [&](Cell due) {
        last = due > last ? due : last;
        return looks == 0 || await_unless_interrupted(due);
      });
      if (!finished) return false;
    }
  }
  if (!world.asks_host() && is_token(latest_token)) {
    last = static_cast<Cell>(lanes.latest(static_cast<Nanoseconds>(last)));
    if (lanes.rank() == 0)
      platform::store(shared_of(world).jobs[latest_token % Job::kept].due, Job::lap_of(latest_token) | last);
  }
  return interrupt == 0 || await_unless_interrupted(last);
}

WARPSTACK_PROBE void clear_slot(const platform::Lanes& lanes, std::uint32_t slot, std::uint32_t token) {
  if (lanes.rank() == 0) platform::swap_shared_if(slot, token, 0);
}

/// Runs after a check of an mbarrier. `has_passed` says whether it let the lane through.
WARPSTACK_PROBE void on_barrier(const World& world, Nanoseconds entered, std::uint32_t mbarrier, bool has_passed) {
  constexpr std::uint32_t enough_lanes = 16;
  const Nanoseconds since = in_run(world, entered);
  const platform::Lanes lanes;
  const std::uint32_t fresh = lanes.first_of(BarrierSlots::fresh_of(mbarrier));
  std::uint64_t to_book = 0;
  for (;;) {
    const std::uint32_t own = BarrierSlots::slot_of(mbarrier);
    const std::uint32_t awaited = lanes.first_of(has_passed && is_token(platform::load_shared(own)) ? own : 0);
    if (to_book == 0 && (awaited != 0 || lanes.count() >= enough_lanes)) to_book = take_fresh(lanes, fresh);
    if (awaited != 0) to_book &= ~(std::uint64_t{1} << (awaited & BarrierSlots::slot_bits) / 8);
    if (to_book == 0 && awaited == 0) break;

    const bool waits = to_book == 0;
    std::uint32_t slot = awaited;
    std::uint32_t token = 0;
    do {
      if (!waits) slot = BarrierSlots::slot_of((fresh & BarrierSlots::rank_bits) | platform::lowest_bit(to_book) * 8);
      to_book &= to_book - 1;
      token = platform::load_shared(slot);
    } while (to_book != 0 && !lanes.any(is_token(token)));
    token = lanes.first_of(is_token(token) ? token : 0);
    if (!follow_jobs(world, lanes, token, waits ? fresh : 0, since) || !waits) continue;
    // The data is there, so later warps need not look.
    clear_slot(lanes, slot, token);
    has_passed = has_passed && own != slot;
    if (!lanes.any(has_passed)) break;
  }
}

}  // namespace warpstack::live
