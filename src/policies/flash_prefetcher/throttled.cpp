#include "policies/flash_prefetcher/page_streams.hpp"

namespace warpstack {

class FlashThrottled : public FlashPrefetcher {
 public:
  using FlashPrefetcher::FlashPrefetcher;

  void on_read(const PageAccess& read, Outcome outcome, Pages& pages) override {
    if (outcome == Outcome::hit || !spends_pages()) return;
    streams_.follow(read, outcome, pages);
  }

  [[nodiscard]] bool uses_distance() const override { return true; }
  [[nodiscard]] bool spends_pages() const override { return streams_.longest_lead() > 0; }
  [[nodiscard]] std::uint64_t reach() const override { return streams_.longest_lead(); }
  void serialize(Archive& archive) override { archive(streams_); }

 private:
  PageStreams streams_{cache, static_cast<std::uint64_t>(cache.distance)};
};

WARPSTACK_POLICY(FlashThrottled, "throttled",
                 "Runs ahead of each sequence of reads by up to `front_end.prefetch` pages, and is off if that "
                 "is 0. It evicts no page that is in use, and holds back while its pages go unread.");

}  // namespace warpstack
