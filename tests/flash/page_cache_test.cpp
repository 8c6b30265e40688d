#include "flash/page_cache/page_cache.hpp"

#include "flash/rig.hpp"

namespace warpstack::flash {
namespace {

constexpr double hit = 100;
constexpr double miss = idle_read + hit;
const Overrides two_frames{"front_end.buffer=0.03125"};

Replayed through_page_cache(const Requests& accesses, const Overrides& overrides = {}) {
  return {nominal(overrides), accesses, {.has_page_cache = true}};
}

Request load(double ns, std::uint64_t number) { return read_bytes(ns, number * page_size, 32); }

TEST(PageCache, APageOnItsWayOrStillThereIsNotReadAgain) {
  const Replayed run = through_page_cache({load(0, 0), read_bytes(1000, 32, 32), read_bytes(1e6, 64, 32)});
  EXPECT_THAT(run.latencies, ElementsAre(miss, miss - 1000, hit));
  const CacheCounts& counts = *run.assessment.page_cache;
  EXPECT_EQ(std::tuple(counts[CacheCounter::misses], counts[CacheCounter::merges], counts[CacheCounter::hits]),
            std::tuple(1, 1, 1));
  EXPECT_EQ(run.assessment.read_amplification, page_size / 96.0);
}

TEST(PageCache, AnAccessAcrossTwoPagesWaitsForBoth) {
  EXPECT_THAT(through_page_cache({load(0, 0), read_bytes(1e6, page_size - 16, 32)}).latencies, ElementsAre(miss, miss));
}

TEST(PageCache, EvictsTheLeastRecentlyUsedPage) {
  EXPECT_THAT(
      through_page_cache({load(0, 0), load(1e5, 1), load(2e5, 0), load(3e5, 2), load(4e5, 0), load(5e5, 1)}, two_frames)
          .latencies,
      ElementsAre(miss, miss, hit, miss, hit, miss));
}

TEST(PageCache, TheCacheInHbmTakesThePlaceOfTheBuffer) {
  EXPECT_EQ(through_page_cache({load(0, 0), load(1e5, 1), load(2e5, 2), load(3e5, 0)},
                               two_frames + Overrides{"front_end.attachment=cached"})
                .latencies[3],
            hit);
}

TEST(PageCache, AFrameIsNotTakenFromAPageOnItsWay) {
  const Replayed run = through_page_cache({load(0, 0), load(0, 1), load(0, 2), load(0, 2)}, two_frames);
  EXPECT_THAT(run.latencies, ElementsAre(miss, miss, miss + idle_read, miss + idle_read));
  EXPECT_EQ(run.counts()[DeviceCounter::pages_sensed], 3);
}

TEST(PageCache, StoresThatCoverAPageCostOneProgramAndNoRead) {
  const Replayed run = through_page_cache(
      requests_for({.requests = page_size / 32, .write_share = 1, .unit = 32, .is_sequential = true}));
  EXPECT_EQ(to_nanoseconds(run.greatest), hit);
  EXPECT_EQ(std::pair(run.counts()[DeviceCounter::pages_sensed], run.counts()[DeviceCounter::pages_programmed]),
            std::pair(0L, 1L));
}

TEST(PageCache, APartlyStoredPageIsReadBeforeItIsWrittenBackAndItsHeirWaits) {
  const Replayed run = through_page_cache({write_bytes(0, 0, 32), load(0, 1)}, {"front_end.buffer=0"});
  EXPECT_EQ(run.latencies[1], idle_read + idle_write + miss);
}

TEST(PageCache, PrefetchHidesTheLatencyOfASequence) {
  Requests accesses;
  for (int n = 0; n < 100; ++n) accesses.push_back(load(2000.0 * n, n));
  const Replayed run = through_page_cache(accesses, {"front_end.prefetcher=readahead", "front_end.prefetch=8"});
  EXPECT_THAT(std::vector(run.latencies.begin() + 8, run.latencies.end()), testing::Each(hit));
  EXPECT_EQ((*run.assessment.page_cache)[CacheCounter::useful_prefetches], 98);
  EXPECT_EQ((*run.assessment.page_cache)[CacheCounter::prefetches], 98 + 8);
}

TEST(PageCache, ScatteredReadsPrefetchOnlyIfAskedTo) {
  const auto prefetches = [](const Overrides& overrides) {
    return (*through_page_cache({load(0, 0), load(0, 100)}, overrides).assessment.page_cache)[CacheCounter::prefetches];
  };
  EXPECT_EQ(prefetches({"front_end.prefetch=4"}), 0);
  EXPECT_EQ(prefetches({"front_end.prefetch=4", "front_end.prefetch_on=miss"}), 8);
}

TEST(PageCache, AFailedReadFailsItsAccesses) {
  EXPECT_THAT(through_page_cache({load(0, 0), load(0, 0)}, {"thermal.enabled=true", "thermal.initial=120"}).statuses,
              testing::Each(Status::shut_down));
}

class DrivenPageCache : public testing::Test {
 protected:
  DrivenPageCache() {
    cache.on_request = [this](const Request& request) { pages_asked.push_back(request.address / page_size); };
  }

  Settings settings = nominal({"front_end.prefetch=4", "front_end.prefetch_on=miss"});
  Device device{settings, Mode::reference};
  PageCache cache{settings, device};
  std::vector<std::uint64_t> pages_asked;
};

TEST_F(DrivenPageCache, PrefetchStopsAtTheEndOfAnAllocationOrOfTheDevice) {
  const std::uint64_t last = settings.geometry.pages_per_stack() - 1;
  cache.end_prefetch_at(2 * page_size + 1);
  cache.submit(load(0, 0));
  cache.submit(load(0, last));
  EXPECT_THAT(pages_asked, ElementsAre(0, 1, 2, last));
}

TEST_F(DrivenPageCache, ForgettingDropsCleanPagesAndKeepsDirtyOnes) {
  cache.end_prefetch_at(1);
  cache.submit(load(0, 0));
  cache.submit(write_page(0, 1));
  cache.drain();
  cache.forget();
  for (const int number : {0, 1}) cache.submit(load(1e6, number));
  EXPECT_THAT(pages_asked, ElementsAre(0, 0));
}

TEST_F(DrivenPageCache, FlushWritesInOrderOfAddressAndOnlyOnce) {
  for (const int number : {5, 3, 4}) cache.submit(write_page(0, number));
  cache.flush();
  cache.drain();
  cache.flush();
  EXPECT_THAT(pages_asked, ElementsAre(3, 4, 5));
}

}  // namespace
}  // namespace warpstack::flash
