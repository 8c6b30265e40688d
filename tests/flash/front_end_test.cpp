#include "flash/front_end/front_end.hpp"

#include "flash/rig.hpp"

namespace warpstack::flash {
namespace {

constexpr double hit = 100;
constexpr double miss = idle_read + hit;
const Overrides two_frames{"front_end.buffer=0.03125"};

Replayed through_front_end(const Requests& accesses, const Overrides& overrides = {}) {
  return {nominal(overrides), accesses, {.front_end = true}};
}

Request load(double ns, std::uint64_t number) { return read_bytes(ns, number * page_size, 32); }

TEST(FrontEnd, APageOnItsWayOrStillThereIsNotReadAgain) {
  const Replayed run = through_front_end({load(0, 0), read_bytes(1000, 32, 32), read_bytes(1e6, 64, 32)});
  EXPECT_THAT(run.latencies, ElementsAre(miss, miss - 1000, hit));
  const FrontEndCounts& counts = *run.assessment.front_end;
  EXPECT_EQ(std::tuple(counts.misses, counts.merges, counts.hits), std::tuple(1, 1, 1));
  EXPECT_EQ(run.assessment.read_amplification, page_size / 96.0);
}

TEST(FrontEnd, AnAccessAcrossTwoPagesWaitsForBoth) {
  EXPECT_THAT(through_front_end({load(0, 0), read_bytes(1e6, page_size - 16, 32)}).latencies, ElementsAre(miss, miss));
}

TEST(FrontEnd, EvictsTheLeastRecentlyUsedPage) {
  EXPECT_THAT(
      through_front_end({load(0, 0), load(1e5, 1), load(2e5, 0), load(3e5, 2), load(4e5, 0), load(5e5, 1)}, two_frames)
          .latencies,
      ElementsAre(miss, miss, hit, miss, hit, miss));
}

TEST(FrontEnd, TheCacheInHbmTakesThePlaceOfTheBuffer) {
  EXPECT_EQ(through_front_end({load(0, 0), load(1e5, 1), load(2e5, 2), load(3e5, 0)},
                              two_frames + Overrides{"front_end.attachment=cached"})
                .latencies[3],
            hit);
}

TEST(FrontEnd, AFrameIsNotTakenFromAPageOnItsWay) {
  const Replayed run = through_front_end({load(0, 0), load(0, 1), load(0, 2), load(0, 2)}, two_frames);
  EXPECT_THAT(run.latencies, ElementsAre(miss, miss, miss + idle_read, miss + idle_read));
  EXPECT_EQ(run.counts().pages_sensed, 3);
}

TEST(FrontEnd, StoresThatCoverAPageCostOneProgramAndNoRead) {
  const Replayed run = through_front_end(
      requests_for({.requests = page_size / 32, .write_share = 1, .unit = 32, .is_sequential = true}));
  EXPECT_EQ(to_nanoseconds(run.greatest), hit);
  EXPECT_EQ(std::pair(run.counts().pages_sensed, run.counts().pages_programmed), std::pair(0L, 1L));
}

TEST(FrontEnd, APartlyStoredPageIsReadBeforeItIsWrittenBackAndItsHeirWaits) {
  const Replayed run = through_front_end({write_bytes(0, 0, 32), load(0, 1)}, {"front_end.buffer=0"});
  EXPECT_EQ(run.latencies[1], idle_read + idle_write + miss);
}

TEST(FrontEnd, PrefetchHidesTheLatencyOfASequence) {
  Requests accesses;
  for (int n = 0; n < 100; ++n) accesses.push_back(load(2000.0 * n, n));
  const Replayed run = through_front_end(accesses, {"front_end.prefetch=8"});
  EXPECT_THAT(std::vector(run.latencies.begin() + 8, run.latencies.end()), testing::Each(hit));
  EXPECT_EQ(run.assessment.front_end->useful_prefetches, 98);
  EXPECT_EQ(run.assessment.front_end->prefetches, 98 + 8);
}

TEST(FrontEnd, ScatteredReadsPrefetchOnlyIfAskedTo) {
  const Requests accesses{load(0, 0), load(0, 100)};
  EXPECT_EQ(through_front_end(accesses, {"front_end.prefetch=4"}).assessment.front_end->prefetches, 0);
  EXPECT_EQ(through_front_end(accesses, {"front_end.prefetch=4", "front_end.prefetch_on=miss"})
                .assessment.front_end->prefetches,
            8);
}

TEST(FrontEnd, AFailedReadFailsItsAccesses) {
  EXPECT_THAT(through_front_end({load(0, 0), load(0, 0)}, {"thermal.enabled=true", "thermal.initial=120"}).statuses,
              testing::Each(Status::shut_down));
}

class DrivenFrontEnd : public testing::Test {
 protected:
  DrivenFrontEnd() {
    front_end.on_request = [this](const Request& request) { pages_asked.push_back(request.address / page_size); };
  }

  Settings settings = nominal({"front_end.prefetch=4", "front_end.prefetch_on=miss"});
  Device device{settings, Mode::reference};
  FrontEnd front_end{settings, device};
  std::vector<std::uint64_t> pages_asked;
};

TEST_F(DrivenFrontEnd, PrefetchStopsAtTheEndOfAnAllocationOrOfTheDevice) {
  const std::uint64_t last = settings.geometry.pages_per_stack() - 1;
  front_end.end_prefetch_at(2 * page_size + 1);
  front_end.submit(load(0, 0));
  front_end.submit(load(0, last));
  EXPECT_THAT(pages_asked, ElementsAre(0, 1, 2, last));
}

TEST_F(DrivenFrontEnd, AHintFetchesItsPagesAndForgettingDropsThem) {
  front_end.prefetch(page_size + 1, page_size);
  front_end.advance(from_seconds(1));
  front_end.prefetch(page_size, 1);
  front_end.forget();
  front_end.prefetch(page_size, 1);
  EXPECT_THAT(pages_asked, ElementsAre(1, 2, 1));
}

TEST_F(DrivenFrontEnd, FlushWritesInOrderOfAddressAndOnlyOnce) {
  for (const int number : {5, 3, 4}) front_end.submit(write_page(0, number));
  front_end.flush();
  front_end.drain();
  front_end.flush();
  EXPECT_THAT(pages_asked, ElementsAre(3, 4, 5));
}

}  // namespace
}  // namespace warpstack::flash
