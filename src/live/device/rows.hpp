#pragma once

#include "live/device/pages.hpp"

/// Evenly spaced rows of bytes, and the pages that they lie in.
namespace warpstack::live {

struct Rows {
  std::uint64_t address = 0;
  std::uint64_t stride = 0;
  std::uint32_t row_bytes = 0;
  std::uint32_t count = 1;

  [[nodiscard]] WARPSTACK_PROBE std::uint64_t end() const { return address + (count - 1) * stride + row_bytes; }
};

/// Rows whose gaps are smaller than a page touch the same pages as one long row.
WARPSTACK_PROBE Rows joined(const World& world, const Rows& rows) {
  const bool skips_pages = rows.count > 1 && rows.stride >= rows.row_bytes + (1U << world.page_shift());
  return skips_pages ? rows : Rows{rows.address, 0, static_cast<std::uint32_t>(rows.end() - rows.address), 1};
}

/// All rows lie alike within pieces of this size.
WARPSTACK_PROBE std::uint32_t period_of(const World& world, const Rows& rows) {
  const std::uint32_t steps = static_cast<std::uint32_t>(rows.stride) | 1U << world.page_shift();
  return steps & (0 - steps);
}

WARPSTACK_PROBE std::uint32_t last_byte_of_first(const Rows& rows) {
  return static_cast<std::uint32_t>(rows.address) + rows.row_bytes - 1;
}

/// How far the rows can surely move up without reaching a new page.
WARPSTACK_PROBE std::uint32_t slack_of(const World& world, const Rows& rows) {
  return ~last_byte_of_first(rows) & (period_of(world, rows) - 1);
}

/// Of rows whose ends have just moved into the next period, those for which that is a new page.
WARPSTACK_PROBE Rows entering_pages(const World& world, const Rows& rows) {
  const std::uint32_t shift = platform::highest_bit(period_of(world, rows));
  const std::uint32_t every = 1U << (world.page_shift() - shift);
  // Counted in periods, the end of such a row is a multiple of `every`. Newton's method inverts the stride.
  const auto stride = static_cast<std::uint32_t>(rows.stride >> shift);
  std::uint32_t inverse = stride;
  WARPSTACK_UNROLLED
  for (int step = 0; step < 3; ++step) inverse *= 2 - stride * inverse;
  const std::uint32_t first = (0 - (last_byte_of_first(rows) >> shift)) * inverse & (every - 1);
  return {rows.address + first * rows.stride, every * rows.stride, rows.row_bytes,
          (rows.count + every - 1 - first) >> (world.page_shift() - shift)};
}

/// Cuts rows into pieces that each lie in one page. Some may be empty.
class Pieces {
 public:
  Pieces() = default;
  WARPSTACK_PROBE Pieces(const World& world, const Rows& rows) : rows_(rows) {
    const std::uint32_t page_bytes = 1U << world.page_shift();
    // Rows may start anywhere in a page that their stride leads to.
    const std::uint32_t latest_start =
        (static_cast<std::uint32_t>(rows.address) | (0 - period_of(world, rows))) & (page_bytes - 1);
    const std::uint32_t more_pages = (latest_start + rows.row_bytes - 1) >> world.page_shift();
    // Each row gets a power of two, which spares a division.
    row_shift_ = platform::highest_bit(2 * more_pages + 1);
    count = ((rows.count - 1) << row_shift_) + more_pages + 1;
  }

  struct Piece {
    std::uint64_t first = 0;
    std::uint32_t bytes = 0;
  };
  [[nodiscard]] WARPSTACK_PROBE Piece at(const World& world, std::uint32_t number) const {
    const std::uint32_t page_bytes = 1U << world.page_shift();
    const std::uint64_t row = rows_.address + (number >> row_shift_) * rows_.stride;
    const std::uint32_t page = number & ((1U << row_shift_) - 1);
    const std::uint32_t to = ((page + 1) << world.page_shift()) - (static_cast<std::uint32_t>(row) & (page_bytes - 1));
    const std::uint32_t from = page == 0 ? 0 : to - page_bytes;
    return {row + from, from >= rows_.row_bytes ? 0 : (to < rows_.row_bytes ? to : rows_.row_bytes) - from};
  }

  std::uint32_t count = 0;

 private:
  Rows rows_;
  std::uint32_t row_shift_ = 0;
};

/// Shares out among the lanes the pages of the rows that `take(rows, issued)` gives until it returns false. Calls
/// `handle` with each lane's `Due`, round by round, for as long as that returns true in all of them.
template <class Take, class Handle>
WARPSTACK_PROBE bool for_each_due(const World& world, const platform::Lanes& lanes, const Guesses& guesses,
                                  std::uint32_t action, Take take, Handle handle) {
  Pieces pieces;
  Nanoseconds issued = 0;
  std::uint32_t done = 0;
  WARPSTACK_ROLLED
  for (bool has_more = true; has_more;) {
    // A round is slow however few lanes take part, so small copies share one.
    Pieces::Piece own;
    Nanoseconds arrival = 0;
    WARPSTACK_ROLLED
    for (std::uint32_t busy = 0; busy < lanes.count();) {
      if (done == pieces.count) {
        Rows rows;
        if (has_more = take(rows, issued); !has_more) break;
        pieces = Pieces(world, rows);
        done = 0;
      }
      const std::uint32_t share =
          pieces.count - done < lanes.count() - busy ? pieces.count - done : lanes.count() - busy;
      if (const std::uint32_t nth = lanes.rank() - busy; nth < share) {
        // Warps that have the same rows start at different places, if there are enough.
        const std::uint32_t start = platform::warp_number() * 32 & ((1U << platform::highest_bit(pieces.count)) - 1);
        own = pieces.at(world, start + done + nth - (start + done + nth < pieces.count ? 0 : pieces.count));
        arrival = issued;
      }
      done += share;
      busy += share;
    }
    if (!lanes.any(own.bytes != 0)) continue;
    Need need;
    if (own.bytes != 0) need = look_up(world, guesses, own.first, own.bytes, action).need_at(world, own.first);
    if (world.asks_host() && need.action != Need::nothing) need.action |= Access::is_tma;
    if (lanes.any(!handle(request(world, lanes, need, arrival)))) return false;
  }
  return true;
}

}  // namespace warpstack::live
