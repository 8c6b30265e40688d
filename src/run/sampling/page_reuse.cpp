#include "run/sampling/page_reuse.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "run/sampling/traits.hpp"

namespace warpstack::run {

PageReuseModel::PageReuseModel(const flash::Settings& settings, bool is_cold, std::uint64_t end_page)
    : frames_(is_cold ? 0 : settings.frames()),
      window_(settings.make_prefetcher()->reach()),
      most_held_(frames_ + window_ +
                 settings.geometry.banks_per_stack() * settings.geometry.stacks * settings.geometry.page_buffers),
      end_page_(end_page) {}

PageReuse PageReuseModel::add(const std::vector<flash::PageRange>& pages) {
  // Prefetch needs this many windows to settle at the distance that it then keeps.
  constexpr std::uint64_t settling_windows = 4;
  const std::size_t launch = held_.size();
  held_.push_back(0);
  if (pages.empty()) return {.earliest_source = launch};

  Found found{.earliest_source = launch};
  for (const flash::PageRange range : pages) use(range, found);
  const std::uint64_t used = held_[launch];
  std::uint64_t reread = 0;
  for (const auto& [source, count] : found.read_before) reread += count;
  std::uint64_t fetched_ahead = 0;
  for (std::size_t n = 0; n < pages.size() && window_ > 0 && reread < used; ++n) {
    const std::uint64_t limit = n + 1 < pages.size() ? pages[n + 1].first : end_page_;
    fetched_ahead += prefetch({pages[n].end, std::min(pages[n].end + window_, limit)});
  }

  // A page is surely there if all that was used since fits the frames. For the others, that depends on the order
  // within launches, and on when prefetches arrive.
  std::uint64_t surely = 0;
  std::uint64_t newer = held_[launch] + window_;
  for (std::size_t source = launch; source-- > found.earliest_source && (newer += held_[source]) <= frames_;) {
    if (const auto entry = found.read_before.find(source); entry != found.read_before.end()) surely += entry->second;
  }

  const auto share = [&](std::uint64_t part) { return divide_up(32 * part, used); };
  if (2 * (found.prefetched + reread) < std::min(used, window_)) streak_ = 0;
  PageReuse reuse{.text = fmt::format("{} {} {} {} {} {}", level_of(used, 0.02), share(surely), share(reread),
                                      share(found.prefetched), level_of(fetched_ahead, 0.25),
                                      window_ == 0 ? 0 : std::min(streak_ / window_, settling_windows)),
                  .earliest_source = found.earliest_source,
                  .reread_share = static_cast<double>(reread) / static_cast<double>(used),
                  .is_uncertain = 32 * (reread - surely) > used};
  streak_ += used - reread;
  evict();
  return reuse;
}

void PageReuseModel::split_at(std::uint64_t page) {
  const auto after = extents_.lower_bound(page);
  if (after == extents_.begin()) return;
  Extent& before = std::prev(after)->second;
  if (before.end <= page) return;
  extents_.emplace_hint(after, page, before);
  before.end = page;
}

void PageReuseModel::use(flash::PageRange range, Found& found) {
  split_at(range.first);
  split_at(range.end);
  auto next = extents_.lower_bound(range.first);
  for (; next != extents_.end() && next->first < range.end; next = extents_.erase(next)) {
    const auto [end, source, is_prefetched] = next->second;
    if (source < oldest_) continue;
    const std::uint64_t count = end - next->first;
    (is_prefetched ? found.prefetched : found.read_before[source]) += count;
    found.earliest_source = std::min(found.earliest_source, source);
    held_[source] -= count;
    all_held_ -= count;
  }
  extents_.emplace_hint(next, range.first, Extent{range.end, held_.size() - 1});
  held_.back() += range.end - range.first;
  all_held_ += range.end - range.first;
}

std::uint64_t PageReuseModel::prefetch(flash::PageRange range) {
  if (range.first >= range.end) return 0;
  split_at(range.first);
  split_at(range.end);
  std::uint64_t fetched = 0;
  auto next = extents_.lower_bound(range.first);
  for (std::uint64_t page = range.first; page < range.end;) {
    while (next != extents_.end() && next->first < range.end && next->second.launch < oldest_)
      next = extents_.erase(next);
    const std::uint64_t gap_end = next == extents_.end() ? range.end : std::min(next->first, range.end);
    if (page < gap_end) extents_.emplace_hint(next, page, Extent{gap_end, held_.size() - 1, true});
    fetched += gap_end - page;
    page = gap_end == range.end ? range.end : (next++)->second.end;
  }
  held_.back() += fetched;
  all_held_ += fetched;
  return fetched;
}

void PageReuseModel::evict() {
  while (oldest_ < held_.size() && all_held_ - held_[oldest_] >= most_held_) all_held_ -= held_[oldest_++];
}

}  // namespace warpstack::run
