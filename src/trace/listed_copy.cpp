#include "trace/listed_copy.hpp"

#include "trace/limits.hpp"

namespace warpstack::trace {

ListedCopy::ListedCopy(std::span<const std::uint64_t> values) {
  if (values.size() < 3) return;
  mbarrier = values[0];
  multicast = values[1];
  bytes = values[2];
  for (values = values.subspan(3); values.size() >= 4; values = values.subspan(4)) {
    rows_.push_back(from_values<Rows>(values));
  }
}

void ListedCopy::to_values(Values& out) const {
  out = {mbarrier, multicast, bytes};
  for (const Rows& rows : rows_) out.insert(out.end(), {rows.first, rows.bytes, rows.count, rows.stride});
}

void ListedCopy::add(Address first, std::uint64_t range_bytes) {
  if (!rows_.empty() && rows_.back().bytes == range_bytes) {
    Rows& last = rows_.back();
    if (last.count == 1) last.stride = first - last.first;
    if (first == last.first + last.count * last.stride) {
      ++last.count;
      return;
    }
  }
  rows_.push_back({.first = first, .bytes = range_bytes, .count = 1});
}

void ListedCopy::for_each_range(const RangeVisitor& visit) const {
  std::uint64_t room = max_copy_bytes;
  for (const Rows& rows : rows_) {
    for (std::uint64_t n = 0; n < rows.count && rows.bytes > 0 && rows.bytes <= room; ++n, room -= rows.bytes) {
      visit(rows.first + n * rows.stride, static_cast<std::int64_t>(rows.bytes));
    }
  }
}

}  // namespace warpstack::trace
