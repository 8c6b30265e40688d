#include <algorithm>

#include "policies/flash_prefetcher/flash_prefetcher.hpp"

namespace warpstack {

/// A miss opens a window of pages, and the first read of each slides the window on by one.
class FlashReadahead : public FlashPrefetcher {
 public:
  using FlashPrefetcher::FlashPrefetcher;

  void on_read(const PageAccess& read, Outcome outcome, Pages& pages) override {
    if (window_ == 0 || outcome == Outcome::hit) return;
    const bool misses = outcome == Outcome::miss;
    if (misses && !cache.starts_on_any_miss && !pages.holds(read.page - 1)) return;
    const std::uint64_t end = std::min(read.page + window_ + 1, pages.end_of_data(read.page));
    for (std::uint64_t page = read.page + (misses ? 1 : window_); page < end; ++page) pages.prefetch(page);
  }

  [[nodiscard]] bool uses_distance() const override { return true; }
  [[nodiscard]] std::uint64_t reach() const override { return window_; }

 private:
  /// A window that filled the frames would evict its own pages before they are read.
  std::uint64_t window_ = std::min<std::uint64_t>(cache.distance, cache.frames / 2);
};

WARPSTACK_POLICY(FlashReadahead, "readahead",
                 "Stays `front_end.prefetch` consecutive pages ahead of a sequence of reads, whatever that evicts.");

}  // namespace warpstack
