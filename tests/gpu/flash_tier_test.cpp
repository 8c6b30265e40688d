#include "gpu/tier/flash_tier.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "flash/profiles/profiles.hpp"
#include "sass_bench.hpp"

namespace warpstack::test {
namespace {

using gpu::Counter;
using gpu::Stall;
using Kind = trace::Allocation::Kind;
using std::chrono::microseconds;

constexpr int page = 16384;

/// The `nominal` profile holding the first 64 MiB of `buffer`, beside a small chip.
class TierBench {
 public:
  explicit TierBench(const Overrides& overrides = {})
      : profile_(flash::load_profile("nominal", overrides)),
        options_{.settings = profile_.settings,
                 .rules = {flash::PlaceRule::parse("0x7d0000000000+64MiB")},
                 .on_request = [this](const flash::Request& request) { requests.push_back(request); }} {}

  std::vector<gpu::KernelRun> run(const trace::Trace& trace, gpu::Options options = {}) {
    options.flash = &options_;
    requests.clear();
    return run_all(trace, gpu_.settings, options);
  }
  gpu::KernelRun run(const Lines& lines, const Launch& launch = {}) {
    return run(TraceBuilder().kernel(launch, lines).build()).back();
  }

  /// Between two kernels that do nothing, or else last.
  gpu::CopyRun copy(const trace::Copy& copy, bool is_last = false) {
    TraceBuilder builder;
    builder.kernel({}, Asm().exit()).add(copy);
    if (!is_last) builder.kernel({}, Asm().exit());
    requests.clear();
    return copies_in(builder.build(), gpu_.settings, {.flash = &options_}).at(0);
  }

  /// What one more dependent load takes, `stride` bytes after the last.
  double nanoseconds_per_hop(Address stride) {
    const auto duration = [&](int hops) {
      return run(Asm()
                     .repeat(hops,
                             [&](Asm& code, int n) { code.at(0).access("R2 = LDG.E R2", buffer + n * stride, 0); })
                     .exit())
          .duration;
    };
    return to_nanoseconds(duration(64) - duration(32)) / 32;
  }

  std::vector<flash::Request> requests;

 private:
  Bench gpu_{small_chip({"dram.refresh=0"})};
  flash::Profile profile_;
  gpu::FlashOptions options_;
};

Lines load_from(Address address) { return Asm().access("R1 = LDG.E R2", address, 4).op("R3 = FADD R1").exit(); }

TEST(FlashTier, AMissTakesAsMuchLongerAsThePageRead) {
  EXPECT_NEAR(TierBench({"timing.read=13000"}).nanoseconds_per_hop(page) - TierBench().nanoseconds_per_hop(page), 3000,
              5);
}

TEST(FlashTier, ABufferedPageCostsOnlyTheFrontEndsLatency) {
  EXPECT_NEAR(TierBench({"front_end.latency=400"}).nanoseconds_per_hop(128) - TierBench().nanoseconds_per_hop(128), 300,
              5);
}

TEST(FlashTier, APageCacheAddsATripThroughDram) {
  const double extra =
      TierBench({"front_end.attachment=cached"}).nanoseconds_per_hop(128) - TierBench().nanoseconds_per_hop(128);
  EXPECT_NEAR(extra, to_nanoseconds(Bench().settings.dram.latency), 30);
}

TEST(FlashTier, BehindHbmItTakesTheBusAndNoBank) {
  const gpu::Counts direct = TierBench().run(load_from(buffer)).counts;
  const gpu::Counts behind = TierBench({"front_end.attachment=behind_hbm"}).run(load_from(buffer)).counts;
  EXPECT_EQ(behind[gpu::Unit::dram] - direct[gpu::Unit::dram], 4 * Bench().settings.dram.sector_time().count());
  EXPECT_EQ(behind[Counter::dram_read_sectors], direct[Counter::dram_read_sectors]);
}

TEST(FlashTier, APageCacheIsFilledThroughDram) {
  EXPECT_EQ(TierBench({"front_end.attachment=cached"}).run(load_from(buffer)).counts[Counter::dram_write_sectors],
            page / sector_bytes);
}

TEST(FlashTier, PrefetchHidesTheReadsOfASequence) {
  EXPECT_LT(TierBench({"front_end.prefetch=64"}).nanoseconds_per_hop(page), TierBench().nanoseconds_per_hop(page) / 10);
}

TEST(FlashTier, MemoryThatIsNotPlacedIsTimedAsWithoutFlash) {
  const trace::Trace trace = TraceBuilder().kernel({.ctas = 4}, load_from(buffer + 64 * mib)).build();
  const gpu::KernelRun plain = run_all(trace, Bench(small_chip({"dram.refresh=0"})).settings).back();
  EXPECT_EQ(TierBench().run(trace).back().counts, plain.counts);
}

TEST(FlashTier, ManyReadersOfOnePageCostOneRequest) {
  TierBench bench;
  bench.run(Asm().access("R1 = LDG.E R2", buffer + page, 512).exit(), {.ctas = 4});
  ASSERT_EQ(bench.requests.size(), 1);
  EXPECT_EQ(bench.requests[0].address, page);
}

TEST(FlashTier, TheWaitIsChargedToFlash) {
  const gpu::KernelRun run = TierBench().run(load_from(buffer));
  EXPECT_GT(run.counts[Stall::flash], Bench().sm_cycles(microseconds(10)));
  EXPECT_EQ(run.counts[Stall::global_memory], 0);
}

TEST(FlashTier, SoIsTheWaitForATmaCopy) {
  const auto program = [](int, int) {
    return Sass().create(0x400, 1).expect_bytes(0x400, 256).bulk_load(buffer, 256, 0x400).await(0x400, 0);
  };
  EXPECT_GT(TierBench().run(native_trace({{.program = program}})).back().counts[Stall::flash],
            Bench().sm_cycles(microseconds(10)));
}

TEST(FlashTier, KeepsItsPagesBetweenKernelsUnlessCold) {
  const trace::Trace trace = TraceBuilder().kernel({}, load_from(buffer)).kernel({}, load_from(buffer + 1024)).build();
  TierBench bench;
  bench.run(trace);
  EXPECT_EQ(bench.requests.size(), 1);
  bench.run(trace, {.cold = true});
  ASSERT_EQ(bench.requests.size(), 2);
  EXPECT_GT(bench.requests[1].arrival, bench.requests[0].arrival + microseconds(10));
}

TEST(FlashTier, SlowProgramsHoldWritersBack) {
  const Lines fill =
      Asm().repeat(2048, [](Asm& code, int n) { code.at(0).access("STG.E.128 R2 R4", buffer + 512 * n, 16); }).exit();
  const auto duration = [&](const std::string& program_time) {
    return TierBench({"front_end.buffer=0.25", program_time}).run(fill).duration;
  };
  EXPECT_GT(duration("timing.program=400000"), 2 * duration("timing.program=100000"));
}

TEST(FlashTier, WhatIsStillDirtyInL2IsProgrammedBeforeTheRunEnds) {
  const Lines store = Asm().access("STG.E R2 R4", buffer, 4).exit();
  const trace::Trace trace = TraceBuilder().kernel({}, store).kernel({}, store).build();
  TierBench bench;
  const std::vector<gpu::KernelRun> warm = bench.run(trace);
  EXPECT_EQ(bench.requests.size(), 2) << "the rest of the page is read, and then the page is written";
  EXPECT_LT(warm[0].duration, microseconds(10));
  EXPECT_GT(warm[1].duration, microseconds(111));
  EXPECT_EQ(warm[1].counts[Counter::flash_write_sectors], 4);
  EXPECT_GT(bench.run(trace, {.cold = true})[0].duration, microseconds(111));
}

TEST(FlashTier, WaitingAtABarrierForAWarpThatWaitsForFlashIsChargedToFlash) {
  const auto program = [](int, int warp) {
    Asm code;
    if (warp == 0) code.access("R1 = LDG.E R2", buffer, 4).op("R3 = FADD R1");
    return code.op("BAR.SYNC").op("R5 = FADD R4").exit();
  };
  const gpu::KernelRun run = TierBench().run(TraceBuilder().kernel({.threads = 128}, program).build()).back();
  EXPECT_GT(run.counts[Stall::flash], 4 * Bench().sm_cycles(microseconds(11)));
  EXPECT_LT(run.counts[Stall::barrier], 1000);
}

TEST(FlashTier, ACopyFromFlashWaitsForItsPage) {
  for (const trace::Copy& copy : {device_copy_of(kib), download_of(kib)}) {
    const Time longer = TierBench({"timing.read=23000"}).copy(copy).duration;
    EXPECT_NEAR(to_nanoseconds(longer - TierBench({"timing.read=20000"}).copy(copy).duration), 3000, 5);
  }
}

TEST(FlashTier, SeesEverySectorOfALongCopy) {
  EXPECT_EQ(TierBench().copy(device_copy_of(512 * kib)).counts[Counter::flash_read_sectors], 512 * kib / sector_bytes);
}

TEST(FlashTier, AFillThatEndsTheRunLastsUntilItIsProgrammed) {
  const auto filled = [](const char* program) { return TierBench({program}).copy(fill_of(page), true); };
  const gpu::CopyRun quick = filled("timing.program=100000");
  EXPECT_EQ(quick.counts[Counter::flash_write_sectors], page / sector_bytes);
  EXPECT_EQ(filled("timing.program=400000").duration - quick.duration, microseconds(300));
}

TEST(FlashTier, AKernelAndACopyShareAPageRead) {
  TierBench bench;
  bench.run(TraceBuilder().add(device_copy_of(kib), 1).kernel({.stream = 2}, load_from(buffer + 2 * kib)).build());
  EXPECT_EQ(bench.requests.size(), 1);
}

TEST(FlashTier, GivesTheSameResultOnTwoThreads) {
  const auto program = [](int cta, int warp) {
    const Address own = buffer + Address{40'000} * (8 * cta + warp) / 16 * 16;
    return Asm()
        .repeat(4,
                [&](Asm& code, int n) {
                  code.access("R4 = LDG.E.128 R2", own + 512 * n, 1040).access("STG.E R2 R4", own, 256);
                })
        .exit();
  };
  const trace::Trace trace = TraceBuilder().kernel({.ctas = 6, .threads = 128}, program).build();
  TierBench bench({"front_end.attachment=cached", "front_end.cache=0.25"});
  const gpu::KernelRun alone = bench.run(trace).back();
  const gpu::KernelRun paired = bench.run(trace, {.threads = 2}).back();
  EXPECT_EQ(alone.counts, paired.counts);
  EXPECT_EQ(alone.duration, paired.duration);
}

trace::Command command_to(Kind kind, Address address, std::uint64_t bytes, const std::string& name = "") {
  return {.action = trace::Allocation{kind, address, bytes, name}};
}

class Placing : public testing::Test {
 protected:
  const std::vector<trace::Command> commands_{
      command_to(Kind::allocate, buffer, mib), command_to(Kind::tensor, buffer + 512, 1000, "a.weight"),
      command_to(Kind::tensor, buffer + 4096, 512, "b.weight"), command_to(Kind::release, buffer, mib),
      command_to(Kind::allocate, buffer + 8 * mib, mib)};

  [[nodiscard]] std::optional<std::uint64_t> place_of(const char* rule, std::size_t until, Address address) const {
    const std::vector rules{flash::PlaceRule::parse(rule)};
    gpu::FlashPlacement placement(commands_, rules, page);
    placement.follow_until(until);
    return placement.flash_address_of(gpu::line_of(address));
  }
};

TEST_F(Placing, StartsEachTensorOnAPageAndLeavesItsNeighboursOut) {
  EXPECT_EQ(place_of("*.weight", 3, buffer + 512), 0);
  EXPECT_EQ(place_of("*.weight", 3, buffer + 4096 + 128), page + 128);
  EXPECT_EQ(place_of("*.weight", 3, buffer + 2048), std::nullopt);
}

TEST_F(Placing, EndsWithTheAllocation) { EXPECT_EQ(place_of("*.weight", 4, buffer + 512), std::nullopt); }

TEST_F(Placing, ReusesTheRoomOfAReleasedAllocation) { EXPECT_EQ(place_of("size>=1MiB", 5, buffer + 8 * mib), 0); }

RC_GTEST_PROP(PlacedTensors, GiveEachOfTheirLinesAPlaceOfItsOwn,
              (const std::vector<std::pair<std::uint8_t, std::uint8_t>>& tensors)) {
  std::vector<trace::Command> commands;
  std::set<std::uint64_t> lines;
  for (const auto& [first, count] : tensors) {
    commands.push_back(
        command_to(Kind::tensor, Address{first} * line_bytes, std::uint64_t{count % 16U} * line_bytes, "t"));
    for (unsigned n = 0; n < count % 16U; ++n) lines.insert(first + n);
  }
  const std::vector rules{flash::PlaceRule::parse("t")};
  gpu::FlashPlacement placement(commands, rules, page);
  placement.follow_until(commands.size());
  std::set<std::uint64_t> places;
  for (std::uint64_t line = 0; line < 300; ++line) {
    const std::optional<std::uint64_t> place = placement.flash_address_of(gpu::LineAddress{line});
    RC_ASSERT(place.has_value() == lines.contains(line));
    if (place) RC_ASSERT(places.insert(*place).second);
  }
}

}  // namespace
}  // namespace warpstack::test
