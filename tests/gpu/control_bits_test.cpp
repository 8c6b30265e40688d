#include "sass_bench.hpp"

namespace warpstack::test {
namespace {

using gpu::Stall;

class ControlBits : public testing::Test, public SassBench {
 protected:
  [[nodiscard]] double cycles_for(const std::vector<std::string>& lines) const {
    return cycles_of([&](Sass& code, int) {
      for (const std::string& line : lines) code.op(line);
    });
  }
};

TEST_F(ControlBits, TheStallCountSetsTheGapAndRegistersDoNot) {
  EXPECT_EQ(cycles_for({"s7 | FADD R1, R1, R2"}), 7);
  EXPECT_EQ(cycles_for({"s1 | FADD R1, R1, R2"}), 1);
}

TEST_F(ControlBits, YieldingCostsTheNextCycle) {
  EXPECT_EQ(cycles_for({"s1 y | NOP"}), 2);
  EXPECT_EQ(cycles_for({"s4 y | NOP"}), 4);
}

TEST_F(ControlBits, YieldingWithNoStallDrainsThePipes) {
  EXPECT_EQ(cycles_for({"s0 y | ERRBAR"}), settings.sm.drain_latency);
}

TEST_F(ControlBits, AWriteCounterHoldsOnlyThoseThatWaitForIt) {
  EXPECT_EQ(cycles_for({"w2 m04 | MUFU.RCP R1, R1"}), settings.pipes.special_function.latency);
  EXPECT_EQ(cycles_for({"w2 m03 | MUFU.RCP R1, R1"}), settings.pipes.special_function.interval);
}

TEST_F(ControlBits, TheCtasIndexHasALatencyOfItsOwn) {
  EXPECT_EQ(cycles_for({"w2 m04 | S2R R1, SR_TID.X"}), settings.pipes.special_register.latency);
  EXPECT_EQ(cycles_for({"w2 m04 | S2R R1, SR_CTAID.X"}), settings.sm.cta_index_latency);
  EXPECT_EQ(cycles_for({"w2 m04 | S2UR UR4, SR_CTAID.X"}), settings.sm.cta_index_latency);
}

TEST_F(ControlBits, TheCtasIndexCountsAsAWavefrontOfSharedMemory) {
  EXPECT_EQ(run(Sass().op("S2R R1, SR_CTAID.X", 3).op("S2R R1, SR_CTAID.Y")).counts[gpu::Counter::shared_wavefronts],
            3);
}

TEST_F(ControlBits, ALoadThatNoLaneExecutesCountsAsAWavefrontOfSharedMemory) {
  EXPECT_EQ(run(Sass().op("LDG.E R1, [R2.64]").at(buffer).lanes(0)).counts[gpu::Counter::shared_wavefronts], 1);
}

TEST_F(ControlBits, SubCoresTakeTurnsToReadSpecialRegisters) {
  const auto cycles = [&](int reads) {
    const auto program = [=](int, int) { return Sass().op("w2 | S2R R1, SR_TID.X", reads).op("m04 | NOP"); };
    return sm_cycles(run({.program = program, .warps = settings.sm.sub_cores}).duration);
  };
  EXPECT_NEAR((cycles(40) - cycles(20)) / 20, settings.sm.sub_cores * settings.pipes.special_register.interval, 0.1);
}

TEST_F(ControlBits, AReadCounterClearsLongBeforeTheLoadReturns) {
  EXPECT_EQ(cycles_of([](Sass& code, int) { code.op("w0 r1 m02 | LDS R1, [R2]").at(0); }), settings.l1.release_latency);
}

TEST_F(ControlBits, ASharedCounterWaitsForItsSlowestUser) {
  const Sass code = Sass().op("w0 | LDG.E R1, [R2.64]").at(buffer).op("w0 | S2R R4, SR_TID.X").op("m01 | NOP");
  EXPECT_GT(run(code).counts[Stall::global_memory], settings.l2.latency);
}

TEST_F(ControlBits, DepbarLetsTheLatestGroupsStayInFlight) {
  const auto stalled = [&](const std::string& wait) {
    Sass code;
    code.op("LDGSTS.E.BYPASS.128 [R1], [R2.64]").at(buffer, 16).with({~0U}).op("w3 | LDGDEPBAR");
    return run(code.op(wait)).counts[Stall::global_memory];
  };
  EXPECT_EQ(stalled("DEPBAR.LE SB3, 0x1"), 0);
  EXPECT_EQ(stalled("DEPBAR.LE SB0, 0x0"), 0);
  EXPECT_GT(stalled("DEPBAR.LE SB3, 0x0"), settings.l2.latency);
  EXPECT_GT(stalled("DEPBAR.LE SB0, 0x1, {3}"), settings.l2.latency);
}

TEST_F(ControlBits, OnlyFlaggedOperandsAreReused) {
  EXPECT_EQ(cycles_for({"FFMA R1, R2, R4, R6"}), 3);
  EXPECT_EQ(cycles_for({"u1 | FFMA R1, R2, R4, R6"}), 2);
  EXPECT_EQ(cycles_for({"u3 | FFMA R1, R2, R4, R6"}), 1);
}

TEST_F(ControlBits, AnotherReadInTheSameBankAndPositionDropsAReusedOperand) {
  EXPECT_EQ(cycles_for({"u3 | FFMA R1, R2, R4, R6", "u3 | FFMA R1, R8, R10, R12"}), 6);
  EXPECT_EQ(cycles_for({"u3 | FFMA R1, R2, R4, R6", "u3 | FFMA R1, R9, R11, R12"}), 2);
}

TEST_F(ControlBits, LanesOfAnAsyncCopyThatFillInZerosReadNothing) {
  const Sass code = Sass().op("LDGSTS.E.BYPASS.128 [R1], [R2.64], P0").at(buffer, 128).with({0x00f0});
  EXPECT_EQ(run(code).counts[gpu::Counter::l1_read_sectors], 4);
}

TEST_F(ControlBits, AnAsyncCopyTakesTheBanksToWriteSharedMemory) {
  const auto passes = [&](const std::string& opcode) {
    return run(Sass().op(opcode + " [R1], [R2.64]").at(buffer, 16).with({~0U})).counts[gpu::Unit::l1];
  };
  const int data_passes = 32 * 16 / (4 * settings.shared.banks);
  EXPECT_EQ(passes("LDGSTS.E.BYPASS.128"), data_passes);
  EXPECT_EQ(passes("LDGSTS.E.128"), 2 * data_passes) << "it reads them from L1 first";
}

TEST_F(ControlBits, ABarrierTakesItsNumberAndCountFromRegisters) {
  const auto pairs = [](int, int warp) {
    return Sass()
        .pause(warp == 0 ? 1000 : 0)
        .op("BAR.SYNC R0, R0")
        .with({static_cast<std::uint64_t>(warp / 2 + 1), 64});
  };
  EXPECT_NEAR(run({.program = pairs, .warps = 4}).counts[Stall::barrier], 1000, 100);
}

TEST_F(ControlBits, ASleepTakesItsLengthFromARegister) {
  EXPECT_NEAR(run(Sass().op("NANOSLEEP R2").with({1024})).counts[Stall::sleep],
              sm_cycles(std::chrono::nanoseconds(1024)), 2);
}

}  // namespace
}  // namespace warpstack::test
