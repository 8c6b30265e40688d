#include "flash/rig.hpp"

namespace warpstack::flash {
namespace {

// Grade 2 with blocks of 4 pages and a channel that moves 64 bytes in a nanosecond.
constexpr std::uint32_t ocp_page = 4096;
constexpr double ocp_read = 4000 + 64 + 100;
constexpr double ocp_program = 64 + 75'000;
constexpr double ocp_erase = 2e6;

Settings ocp(const Overrides& overrides = {}) {
  return load_profile("ocp-grade2",
                      Overrides{"geometry.pages_per_block=4", "channel.rate=8000", "channel.efficiency=1"} + overrides)
      .settings;
}

/// The address of a page of the first bank.
std::uint64_t in_bank(std::uint64_t row) { return row * 16 * 128 * ocp_page; }
Request read_row(double ns, std::uint64_t row) { return read_bytes(ns, in_bank(row), ocp_page); }
Request write_row(double ns, std::uint64_t row) { return write_bytes(ns, in_bank(row), ocp_page); }

TEST(Ocp, A64ByteReadSensesAPageAndMoves64Bytes) {
  const Replayed run(ocp(), {read_bytes(0, 128, 64)});
  EXPECT_THAT(run.latencies, ElementsAre(4000 + 1 + 100));
  EXPECT_EQ(run.assessment.read_amplification, 64);
}

TEST(Ocp, ReadsOfOnePageShareItsSense) {
  const Replayed run(ocp(), {read_bytes(0, 0, 64), read_bytes(10, 64, 64), read_bytes(1e5, 128, 64)});
  EXPECT_THAT(run.latencies, ElementsAre(4101, 4092, 101));
  EXPECT_EQ(run.counts()[DeviceCounter::page_buffer_hits], 2);
}

TEST(Ocp, ABankKeepsItsTwoMostRecentlyUsedPages) {
  const Replayed run(ocp(), {read_row(0, 0), read_row(1e5, 1), read_row(2e5, 0), read_row(3e5, 2), read_row(4e5, 0),
                             read_row(5e5, 1)});
  EXPECT_THAT(run.latencies, ElementsAre(ocp_read, ocp_read, 164, ocp_read, 164, ocp_read));
}

TEST(Ocp, TheSecondBufferLetsASenseOverlapATransfer) {
  const Requests requests{read_row(0, 0), read_row(0, 1)};
  EXPECT_EQ(Replayed(ocp(), requests).latencies[1], ocp_read + 4000);
  EXPECT_EQ(Replayed(ocp({"geometry.page_buffers=1"}), requests).latencies[1], ocp_read + 4064);
}

TEST(Ocp, AHitIsServedWhileTheBankSensesAnotherPage) {
  EXPECT_EQ(Replayed(ocp(), {read_row(0, 0), read_row(1e5, 1), read_row(1e5, 0)}).latencies[2], 164);
}

TEST(Ocp, AWriteEmptiesTheBuffers) {
  EXPECT_EQ(Replayed(ocp(), {read_row(0, 0), write_row(1e5, 0), read_row(1e7, 0)}).latencies[2], ocp_read);
}

TEST(Ocp, WrittenDataDoesNotDelayReadData) {
  const Requests requests{write_row(0, 0), read_bytes(1e7, 16 * ocp_page, ocp_page), write_row(1e7 + 3990, 1)};
  EXPECT_EQ(Replayed(ocp(), requests).latencies[1], ocp_read);
  EXPECT_EQ(Replayed(ocp({"channel.full_duplex=false"}), requests).latencies[1], ocp_read + 54);
}

TEST(Ocp, WritingTheFirstPageErasesTheBlockAndNothingIsEverCollected) {
  const Replayed run(ocp(), {write_row(0, 0), write_row(1e7, 1), write_row(2e7, 0)});
  EXPECT_THAT(run.latencies,
              ElementsAre(ocp_erase + ocp_program + 100, ocp_program + 100, ocp_erase + ocp_program + 100));
  EXPECT_EQ(run.assessment.most_erases, 2);
  EXPECT_EQ(run.counts()[DeviceCounter::gc_count], 0);
}

TEST(Ocp, SmallWritesAreGatheredAndAcknowledgedOnceProgrammed) {
  const Replayed run(ocp(), {write_bytes(0, 0, 2048), write_bytes(500, 2048, 2048)});
  EXPECT_THAT(run.latencies, ElementsAre(500 + ocp_erase + ocp_program + 100, ocp_erase + ocp_program + 100));
  EXPECT_EQ(run.counts()[DeviceCounter::pages_programmed], 1);
  EXPECT_EQ(run.counts()[DeviceCounter::gather_timeouts], 0);
}

TEST(Ocp, AnIncompletePageIsPaddedOrFailsWhenGatheringEnds) {
  EXPECT_THAT(Replayed(ocp(), {write_bytes(0, 0, 64)}).latencies, ElementsAre(10'000 + ocp_erase + ocp_program + 100));
  const Replayed strict(ocp({"sequential.on_violation=fail"}), {write_bytes(0, 0, 64)});
  EXPECT_THAT(strict.statuses, ElementsAre(Status::incomplete_page));
  EXPECT_EQ(strict.completed(), 0);
}

TEST(Ocp, ChangingOnePageRewritesItsBlock) {
  const Replayed run(ocp(), {write_row(0, 2)});
  EXPECT_THAT(run.latencies, ElementsAre(3 * 4000 + 64 + ocp_erase + 4 * ocp_program + 100));
  EXPECT_EQ(run.assessment.write_amplification, 4);
  EXPECT_EQ(run.counts()[DeviceCounter::block_rewrites], 1);
}

TEST(Ocp, ARunTakesAsLongAsItsPagesOneByOne) {
  const Requests requests{write_row(0, 2), write_row(0, 256), write_row(0, 400), write_bytes(0, in_bank(300), 64)};
  const Replayed runs(ocp({"geometry.pages_per_block=256"}), requests);
  const Replayed pages(ocp({"geometry.pages_per_block=256", "sequential.least_run=0"}), requests);
  EXPECT_EQ(runs.latencies, pages.latencies);
  EXPECT_EQ(runs.counts(), pages.counts());
}

TEST(Ocp, RunsThatShareAChannelStayCloseToTheirPages) {
  const Requests requests = requests_for({.requests = 1200, .write_share = 0.5, .unit = ocp_page});
  const Overrides crowded{"geometry.pages_per_block=64", "geometry.channels=2"};
  const Replayed runs(ocp(crowded), requests);
  const Replayed pages(ocp(crowded + Overrides{"sequential.least_run=0"}), requests);
  EXPECT_NEAR(runs.all.nanoseconds() / pages.all.nanoseconds(), 1, 0.005);
  EXPECT_EQ(runs.counts(), pages.counts());
}

TEST(Ocp, SkippedPagesArePaddedOrTheWriteFails) {
  const Requests requests{write_row(0, 0), write_row(0, 3)};
  EXPECT_EQ(Replayed(ocp(), requests).counts()[DeviceCounter::padded_pages], 2);
  EXPECT_THAT(Replayed(ocp({"sequential.on_violation=fail"}), requests).statuses,
              ElementsAre(Status::ok, Status::out_of_order));
}

TEST(Ocp, AChannelAcceptsOnlySoManyWrites) {
  const Requests two_banks{write_bytes(0, 0, ocp_page), write_bytes(0, 16 * ocp_page, ocp_page)};
  EXPECT_EQ(Replayed(ocp(), two_banks).latencies[1], ocp_erase + ocp_program + 64 + 100);
  EXPECT_EQ(Replayed(ocp({"sequential.pending_writes=1"}), two_banks).latencies[1],
            2 * (ocp_erase + ocp_program) + 100);
}

TEST(Ocp, EachGradeDeliversItsBandwidth) {
  for (const auto& [name, gb_per_s] : {std::pair{"ocp-grade1", 384}, {"ocp-grade2", 1536}, {"ocp-grade3", 3072}}) {
    const Settings settings = load_profile(name, {"thermal.enabled=false"}).settings;
    constexpr std::uint32_t bytes = 32 * mib;
    const double seconds = to_seconds(Replayed(settings, {read_bytes(0, 0, bytes)}).makespan) - 4.1e-6;
    EXPECT_NEAR(bytes / seconds / 1e9, gb_per_s, 0.01 * gb_per_s) << name;
  }
}

}  // namespace
}  // namespace warpstack::flash
