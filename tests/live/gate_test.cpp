#include <gtest/gtest.h>

#include "host_gpu.hpp"
#include "support/input_error.hpp"

namespace warpstack::test {
namespace {

using enum live::Verdict;
using live::Reach;

constexpr Address start = LiveRig::base;

TEST(LiveGate, OnlyLaunchesThatCouldReachARangeGetProbes) {
  LiveRig rig;
  EXPECT_EQ(rig.launch(), native) << "there is no range";
  rig.emulator.add({.span = {start + mib, start + 2 * mib}, .object = {start, start + 4 * mib}});
  rig.emulator.add({{start + 8 * mib, start + 9 * mib}});
  for (const Address pointer : {start, start + mib, start + 4 * mib, start + 9 * mib}) {
    EXPECT_EQ(rig.launch({1, pointer}, Reach::parameters), modeled);
  }
  for (const Address pointer : {start - 1, start + 4 * mib + 1, start + 8 * mib - 1}) {
    EXPECT_EQ(rig.launch({pointer}, Reach::parameters, "it is never asked"), native);
  }
  EXPECT_EQ(rig.launch({start << 32, start >> 32}, Reach::parameters), modeled) << "a pointer in a packed struct";
  EXPECT_EQ(rig.launch({}, Reach::anywhere), modeled);
  EXPECT_EQ(rig.launch({start}, Reach::nowhere), native);
}

TEST(LiveGate, FailsClosedUnlessAllowed) {
  for (const bool allows : {false, true}) {
    LiveRig rig({.allow_unmodeled = allows});
    rig.place({start, start + mib});
    EXPECT_EQ(rig.launch({}, Reach::anywhere, "it is odd"), allows ? unmodeled : refused);
    EXPECT_EQ(rig.record.uncovered[0].text(), "kernel: it is odd");
    EXPECT_EQ(rig.record.error.text(),
              allows ? "" : "refused to launch kernel: it could reach the flash, and it is odd");
  }
}

TEST(LiveGate, OnlyTheSidesOfACopyThatReachARangeWait) {
  LiveRig rig;
  rig.place({start, start + mib});
  EXPECT_TRUE(rig.emulator.prepare_copy({.source = start - 8, .bytes = 8}).empty());
  const auto sides = rig.emulator.prepare_copy({.source = start - 8, .bytes = 2, .rows = 2, .source_pitch = 8});
  ASSERT_EQ(sides.size(), 1);
  EXPECT_EQ(sides[0].action, live::Access::reads);
  EXPECT_EQ(rig.emulator.prepare_copy({.destination = start + 8, .source = start, .bytes = 8}).size(), 2);
  EXPECT_TRUE(rig.emulator.prepare_copy({.source = start, .bytes = 8}, false).empty());
  EXPECT_EQ(rig.counts()[live::Counter::modeled_copies], 2);
  EXPECT_EQ(rig.counts()[live::Counter::untimed_copies], 1);
}

TEST(LiveGate, AResetLeavesOnlyWhatDescribesTheRun) {
  LiveRig rig;
  rig.place({start, start + mib});
  rig.access(start);
  rig.emulator.reset_counts();
  EXPECT_EQ(rig.counts()[live::Counter::busy_ps], 0);
  EXPECT_TRUE(rig.record.was_used()) << "the run must not count as one in which nothing was modelled";
  rig.access(start);
  rig.access(start + LiveRig::page);
  EXPECT_EQ(rig.counts()[live::Counter::page_reads], 1);
  EXPECT_EQ(rig.counts()[live::Counter::modeled_launches], 0);
  EXPECT_EQ(rig.counts()[live::Counter::most_placed_bytes], mib);
}

TEST(LiveGate, BadRangesAreRefusedAndFreedRoomIsUsedAgain) {
  LiveRig rig({.overrides = {"geometry.capacity=64"}});
  constexpr Address half = Address{32} << 30;
  const auto refusal = [&](live::Span span) { return input_error_of([&] { rig.emulator.add({span}); }); };
  EXPECT_EQ(refusal({start, start + half}), "no error");
  for (const live::Span span :
       {live::Span{start - 1, start + 1}, {start + half - 1, start + half}, {start - 8, start + 2 * half}}) {
    EXPECT_NE(refusal(span).find("overlaps the one at 0x700000000000"), std::string::npos);
  }
  EXPECT_EQ(refusal({start, start}), "a range cannot be empty");
  EXPECT_EQ(refusal({16, 32}), "16 bytes at 0x10 are not device memory");
  EXPECT_NE(refusal({start + half, start + 2 * half + 1}).find("no room"), std::string::npos);
  EXPECT_EQ(refusal({start + half, start + 2 * half}), "no error");
  EXPECT_EQ(input_error_of([&] { rig.emulator.remove(start + 1); }), "no range starts at 0x700000000001");
  rig.emulator.forget({start, start + half});
  EXPECT_EQ(refusal({start + 4 * half, start + 5 * half}), "no error");
  EXPECT_EQ(rig.emulator.ranges().holding(start + 4 * half)->page, 0);
}

TEST(LiveRanges, WhatIsLeftOfAPartlyUnmappedRangeStaysInFlash) {
  LiveRig rig;
  rig.emulator.add({{start, start + 3 * mib}});
  rig.emulator.forget({start + mib, start + 2 * mib});
  EXPECT_EQ(rig.emulator.ranges().within({start, start + 3 * mib}), (std::vector<Address>{start, start + 2 * mib}));
  EXPECT_EQ(rig.emulator.ranges().bytes(), 2 * mib);
}

}  // namespace
}  // namespace warpstack::test
