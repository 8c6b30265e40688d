#include "base/error.hpp"
#include "flash/page_cache/page_cache.hpp"
#include "flash/rig.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::flash {
namespace {

using Pages = std::vector<std::uint64_t>;

/// A page cache of three frames, unless the overrides say otherwise.
struct CacheRig {
  explicit CacheRig(const Overrides& overrides)
      : settings(nominal(Overrides{"front_end.buffer=0.046875"} + overrides)) {
    cache.on_request = [this](const Request& request) { asked.push_back(request.address / page_size); };
  }

  /// Reads the pages one after another, and returns those that the flash was asked for.
  Pages read(const Pages& pages, const Requester& by = {}) {
    for (const std::uint64_t page : pages) cache.submit(read_bytes(now += 1e5, page * page_size, 32), by);
    return std::exchange(asked, {});
  }
  std::int64_t count_of(std::string_view key) const {
    const std::vector<CounterDescription>& all = settings.in.counters();
    return cache.counts().of_policies()[std::ranges::find(all, key, &CounterDescription::key) - all.begin()];
  }

  Settings settings;
  Device device{settings, Mode::reference};
  PageCache cache{settings, device};
  Pages asked;
  double now = 0;
};

auto is_refused_with(const std::string& words) { return testing::ThrowsMessage<InputError>(HasSubstr(words)); }

TEST(FlashReplacement, LruKeepsAPageThatIsUsedAndFifoDoesNot) {
  const Pages reads{0, 1, 2, 0, 3, 0};
  EXPECT_THAT(CacheRig({"front_end.replacement=lru"}).read(reads), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(CacheRig({"front_end.replacement=fifo"}).read(reads), ElementsAre(0, 1, 2, 3, 0));
}

TEST(FlashReplacement, ClockGivesAReferencedPageASecondChance) {
  CacheRig rig({"front_end.replacement=clock"});
  EXPECT_THAT(rig.read({0, 1, 2, 0, 3}), ElementsAre(0, 1, 2, 3));
  EXPECT_FALSE(rig.cache.holds_address(0)) << "all were referenced, so the hand went round once";
  EXPECT_THAT(rig.read({1, 4, 1, 2}), ElementsAre(4, 2));
  EXPECT_EQ(rig.count_of("front_end.clock.second_chances"), 3 + 1 + 3);
}

TEST(FlashReplacement, RandomHitsInALoopThatDefeatsLruAndFollowsItsSeed) {
  Pages loop;
  for (int n = 0; n < 2000; ++n) loop.push_back(n % 4);
  EXPECT_EQ(CacheRig({}).read(loop), loop);
  const Pages missed = CacheRig({"front_end.replacement=random"}).read(loop);
  // The victim is next read 1, 2 or 3 steps later.
  EXPECT_NEAR(missed.size(), 1000, 50);
  EXPECT_EQ(CacheRig({"front_end.replacement=random"}).read(loop), missed);
  EXPECT_NE(CacheRig({"front_end.replacement=random", "front_end.random.seed=2"}).read(loop), missed);
}

TEST(FlashPrefetcher, StrideFollowsEachInstructionUpOrDown) {
  CacheRig rig({"front_end.prefetcher=stride", "front_end.stride.degree=2", "front_end.buffer=1"});
  for (const std::uint64_t step : {0, 1}) {
    EXPECT_THAT(rig.read({100 + 7 * step, 100 + 7 * step}, {.pc = 16}), ElementsAre(100 + 7 * step));
    EXPECT_THAT(rig.read({10 - 3 * step}, {.pc = 32}), ElementsAre(10 - 3 * step));
  }
  EXPECT_THAT(rig.read({114}, {.pc = 16, .warp = 1}), ElementsAre(114));
  EXPECT_THAT(rig.read({114, 121}, {.pc = 16}), ElementsAre(121, 128, 135));
  EXPECT_THAT(rig.read({4}, {.pc = 32}), ElementsAre(4, 1));
  EXPECT_EQ(rig.count_of("front_end.stride.predictions"), 3);
}

TEST(FlashPrefetcher, NoneFetchesOnlyWhatIsRead) {
  EXPECT_THAT(CacheRig({"front_end.prefetcher=none"}).read({0, 1, 2}), ElementsAre(0, 1, 2));
}

TEST(FlashPrefetcher, SettingsThatItWouldIgnoreAreRefused) {
  EXPECT_THAT(
      [] {
        nominal({"front_end.prefetcher=none", "front_end.prefetch=8"});
      },
      is_refused_with("front_end.prefetch has no effect on the prefetcher 'none'"));
  EXPECT_THAT(
      [] {
        nominal({"front_end.prefetcher=stride", "front_end.prefetch_on=miss"});
      },
      is_refused_with("front_end.prefetch_on has no effect"));
  EXPECT_THAT([] { nominal({"front_end.stride.degree=2"}); }, is_refused_with("front_end.prefetcher=stride"));
}

TEST(FlashPrefetcher, ALaterChoiceOverrulesAProfilesDistance) {
  test::TempDir folder;
  const std::string profile = folder.write("ahead.toml", "[front_end]\nprefetch = 8\n");
  EXPECT_EQ(load_profile(profile).settings.front_end.prefetch, 8);
  EXPECT_EQ(load_profile(profile, {"front_end.prefetcher=none"}).settings.front_end.prefetch, 0);
}

class FixedVictim : public FlashReplacement {
 public:
  using FlashReplacement::FlashReplacement;

  void on_fill(Frame /*frame*/, const PageAccess& /*access*/) override {}
  void on_unpin(Frame /*frame*/) override {}
  void on_pin(Frame /*frame*/) override {}
  Frame victim() override { return frame_; }

 private:
  Frame frame_ = integer("frame", 0, "", {0, 9}, "The victim.");
};
WARPSTACK_POLICY(FixedVictim, "fixed", "For tests.");

class FarPrefetcher : public FlashPrefetcher {
 public:
  using FlashPrefetcher::FlashPrefetcher;

  void on_read(const PageAccess& read, Outcome outcome, Pages& pages) override {
    useful_ += outcome == Outcome::useful_prefetch ? 1 : 0;
    if (read.by.kernel == 0) return;
    pages.prefetch(~std::uint64_t{0});
    pages.prefetch(read.page + 1000);
  }
  void on_useless_prefetch(std::uint64_t /*page*/) override { ++useless_; }

 private:
  PolicyCounter useful_ = counter("useful", "pages", "Useful prefetches.");
  PolicyCounter useless_ = counter("useless", "pages", "Useless prefetches.");
};
WARPSTACK_POLICY(FarPrefetcher, "far", "For tests.");

TEST(FlashReplacement, AnImpossibleVictimIsRefusedByThePolicysName) {
  CacheRig beyond({"front_end.replacement=fixed", "front_end.fixed.frame=3"});
  EXPECT_THAT([&] { beyond.read({0, 1, 2, 3}); }, is_refused_with("'fixed' chose frame 3 of only 3"));
  CacheRig dirty({"front_end.replacement=fixed", "front_end.fixed.frame=2"});
  dirty.read({0, 1});
  dirty.cache.submit(write_page(dirty.now, 2));
  EXPECT_THAT([&] { dirty.read({3}); }, is_refused_with("'fixed' chose frame 2, which is pinned"));
}

TEST(FlashPrefetcher, NamesAnyPageAndLearnsWhetherItWasOfUse) {
  CacheRig rig({"front_end.prefetcher=far"});
  EXPECT_THAT(rig.read({0, 1000}, {.kernel = 1}), ElementsAre(0, 1000, 2000));
  rig.read({1, 2, 3});
  EXPECT_EQ(rig.count_of("front_end.far.useful"), 1);
  EXPECT_EQ(rig.count_of("front_end.far.useless"), 1);
}

TEST(FlashPolicies, EachServesAnyTrafficAndResumesFromACheckpoint) {
  const Requests accesses = requests_for({.mean_gap_ns = 3000, .write_share = 0.2, .span = 12 * page_size});
  const std::vector<std::pair<std::string, std::string>> pairs{
      {"lru", "prefetcher=stride"},    {"fifo", "prefetcher=stride"}, {"clock", "prefetcher=stride"},
      {"random", "prefetcher=stride"}, {"clock", "prefetch=4"},       {"random", "prefetcher=tensor_order"},
      {"fifo", "prefetcher=block"}};
  for (const auto& [replacement, prefetcher] : pairs) {
    SCOPED_TRACE(prefetcher);
    const Overrides chosen{"front_end.buffer=0.1", "front_end." + prefetcher, "front_end.replacement=" + replacement};
    CacheRig whole(chosen);
    CacheRig resumed(chosen);
    for (std::size_t n = 0; n < accesses.size(); ++n) {
      if (n == 100) whole.cache.forget();
      if (n == accesses.size() / 2) {
        Archive saving;
        saving(whole.device, whole.cache, whole.asked);
        Archive(saving.saved())(resumed.device, resumed.cache, resumed.asked);
      }
      whole.cache.submit(accesses[n]);
      if (n >= accesses.size() / 2) resumed.cache.submit(accesses[n]);
    }
    whole.cache.drain();
    resumed.cache.drain();
    EXPECT_EQ(whole.cache.completions.size(), accesses.size()) << replacement;
    EXPECT_EQ(resumed.asked, whole.asked) << replacement;
    EXPECT_EQ(resumed.cache.counts(), whole.cache.counts()) << replacement;
  }
}

TEST(FlashGc, GreedyTakesTheEmptiestBlockAndOldestTheFirstWritten) {
  const std::vector<FlashGc::Candidate> blocks{
      {.invalid_pages = 2, .opened = 5}, {.invalid_pages = 7, .opened = 9}, {.invalid_pages = 1, .opened = 3}};
  EXPECT_EQ(nominal({"gc.policy=greedy"}).gc.policy.make({})->victim(blocks), 1);
  EXPECT_EQ(nominal({"gc.policy=oldest"}).gc.policy.make({})->victim(blocks), 2);
}

}  // namespace
}  // namespace warpstack::flash
