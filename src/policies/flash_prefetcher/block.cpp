#include <algorithm>

#include "policies/flash_prefetcher/flash_prefetcher.hpp"

namespace warpstack {

class FlashBlock : public FlashPrefetcher {
 public:
  using FlashPrefetcher::FlashPrefetcher;

  void on_read(const PageAccess& read, Outcome outcome, Pages& pages) override {
    if (outcome != Outcome::miss) return;
    const std::uint64_t first = read.page - read.page % pages_;
    const std::uint64_t end = std::min(first + pages_, pages.end_of_data(read.page));
    for (std::uint64_t page = first; page < end; ++page) pages.prefetch(page);
  }

  [[nodiscard]] std::uint64_t reach() const override { return pages_; }

 private:
  std::uint64_t pages_ = std::clamp<std::uint64_t>(
      integer("size", 4096, "KiB", {1, 1 << 20}, "The size of a block, up to half of the page cache.") * kib /
          cache.page_bytes,
      1, divide_up<std::uint64_t>(cache.frames, 2));
};

WARPSTACK_POLICY(FlashBlock, "block",
                 "A miss fetches its whole aligned block of pages, as a cache with long lines does.");

}  // namespace warpstack
