// Blackwell's units: tcgen05 MMAs, tensor memory, pairs of CTAs and cluster launch control.

#include <gmock/gmock.h>

#include "gpu/sass_bench.hpp"
#include "support/input_error.hpp"

namespace warpstack::test {
namespace {

using gpu::Counter;
using testing::HasSubstr;

constexpr Address done = 0x400;

SassBench blackwell(Overrides overrides = {}) {
  overrides.emplace_back("architecture=100");
  return SassBench(overrides);
}

/// On bfloats, or with another opcode on its narrowest type.
Sass& multiply(Sass& code, std::uint64_t m, std::uint64_t n, const std::string& start = "UTCHMMA gdesc[UR8]") {
  return code.op(start + ", gdesc[UR10], tmem[UR6], tmem[UR4], idesc[UR5], UPT")
      .with({m / 16 << 24 | n / 8 << 17 | 1 << 10 | 1 << 7 | 1 << 4});
}

/// Cycles that one more MMA adds to a long run of them.
double interval_of(const SassBench& bench, int m, int n, const std::string& start = "UTCHMMA gdesc[UR8]") {
  return bench.cycles_of([&](Sass& code, int /*round*/) { multiply(code, m, n, start); });
}

Sass& commit(Sass& code, Address rank = 0) { return code.op("UTCBAR [UR4], URZ").at(rank << 24 | done).with({0}); }

TEST(TensorMemory, AnMmaTakesTheLongerOfItsArithmeticAndItsReads) {
  const SassBench bench = blackwell();
  EXPECT_NEAR(interval_of(bench, 128, 256), 128, 0.5);
  EXPECT_NEAR(interval_of(bench, 64, 256), 128, 0.5);
  EXPECT_NEAR(interval_of(bench, 128, 64), 32 + 64.0 / 4, 0.5);
  EXPECT_NEAR(interval_of(bench, 128, 64, "UTCHMMA tmem[UR8]"), 32, 0.5);
  EXPECT_NEAR(interval_of(blackwell({"tensor_memory.mma_rate=512"}), 128, 256), 256, 0.5);
}

TEST(TensorMemory, ASmallMmaTakesALeastTime) {
  const SassBench bench = blackwell({"tensor_memory.shared_interval=50", "tensor_memory.least_interval=20"});
  EXPECT_NEAR(interval_of(bench, 128, 8), 50, 0.5);
  EXPECT_NEAR(interval_of(bench, 128, 8, "UTCHMMA tmem[UR8]"), 20, 0.5);
}

TEST(TensorMemory, Fp4IsFourTimesAsDeepInTheSameTime) {
  Sass code;
  EXPECT_NEAR(interval_of(blackwell(), 128, 256, "UTCOMMA gdesc[UR8]"), 128, 0.5);
  EXPECT_EQ(blackwell().run(multiply(code, 128, 256, "UTCOMMA gdesc[UR8]")).counts[Counter::tensor_flops],
            2 * 128 * 256 * 64);
}

TEST(TensorMemory, ACommitArrivesAfterItsMmas) {
  const auto round = [](Sass& code, int n) { commit(multiply(multiply(code, 128, 256), 128, 256)).await(done, n % 2); };
  const auto cycles = [&](int latency) {
    return blackwell({fmt::format("tensor_memory.mma_latency={}", latency)}).cycles_of(round, Sass().create(done, 1));
  };
  EXPECT_NEAR(cycles(160), 2 * 128 + 160, 40);
  EXPECT_NEAR(cycles(260) - cycles(160), 100, 0.5);
}

TEST(TensorMemory, AWarpRunsAheadOfItsMmasOnlyAsFarAsTheQueueAllows) {
  Sass code;
  code.repeat(16, [](Sass& more, int /*n*/) { multiply(more, 128, 256); });
  const auto cycles = [&](int queue) {
    return blackwell({fmt::format("tensor_memory.queue={}", queue)}).run(code).sm_active_cycles;
  };
  EXPECT_EQ(cycles(2) - cycles(6), 4 * 128);
}

TEST(TensorMemory, APairSharesItsReadsOfBAndOccupiesBothSms) {
  const auto cycles = [](int paired_mmas) {
    const auto program = [=](int cta, int /*warp*/) {
      Sass code;
      code.create(done, 1).sync_cluster();
      for (int n = 0; n < (cta == 0 ? paired_mmas : 0); ++n)
        multiply(code.go_to(100), 256, 64, "UTCHMMA.2CTA gdesc[UR8]");
      code.go_to(101).sync_cluster();
      // The other CTA's own MMA has to queue behind those of the pair.
      if (cta == 1) commit(multiply(code, 128, 64), 1).await(done, 0);
      return code.go_to(200);
    };
    const SassBench bench = blackwell({"tensor_memory.queue=1000"});
    return bench.sm_cycles(bench.run({.program = program, .ctas = 2, .cluster = 2}).duration);
  };
  EXPECT_NEAR((cycles(200) - cycles(100)) / 100, 32 + 32.0 / 4, 1);
}

TEST(TensorMemory, ALoadTakesLongerWithMoreColumns) {
  const auto cycles = [](const SassBench& bench, const std::string& size) {
    return bench.cycles_of([&](Sass& code, int /*n*/) { code.op("w0 m01 | LDTM" + size + " R8, tmem[UR4]"); });
  };
  EXPECT_NEAR(cycles(blackwell(), ""), 44, 2);
  EXPECT_NEAR(cycles(blackwell(), ".x64"), 75, 2);
  EXPECT_NEAR(
      cycles(blackwell({"tensor_memory.access_latency=100", "tensor_memory.access_width=64"}), ".16dp256bit.x4"),
      100 + 32, 2);
}

TEST(TensorMemory, ACtaWaitsForColumnsThatAnotherHolds) {
  const auto program = [](int /*cta*/, int /*warp*/) {
    return Sass()
        .op("UTCATOMSWS.FIND_AND_SET.ALIGN UP0, UR4, UR4")
        .with({16})
        .pause(2000)
        .op("UTCATOMSWS.AND URZ, UR5")
        .with({0xffff0000});
  };
  const auto cycles = [&](int columns) {
    const SassBench bench =
        blackwell({"gpc_sizes=[1]", "l2.partitions=1", fmt::format("tensor_memory.columns={}", columns)});
    return bench.sm_cycles(bench.run({.program = program, .ctas = 2}).duration);
  };
  EXPECT_NEAR(cycles(512) - cycles(1024), 2000, 200);
  EXPECT_THAT(input_error_of([&] { cycles(256); }), HasSubstr("asks for 512 columns"));
}

TEST(ClusterLaunchControl, TheAnswerComesThroughAnMbarrier) {
  const auto round = [](Sass& code, int n) {
    code.expect_bytes(done, 16).op("UGETNEXTWORKID.SELFCAST [UR4], [UR5]").at(done).await(done, n % 2);
  };
  const auto cycles = [&](int latency) {
    return blackwell({fmt::format("launch.cancel_latency={}", latency)}).cycles_of(round, Sass().create(done, 1));
  };
  EXPECT_NEAR(cycles(290), 290, 50);
  EXPECT_NEAR(cycles(390) - cycles(290), 100, 0.5);
}

TEST(Generations, AMachineRefusesAnInstructionWhoseUnitItLacks) {
  const auto refusal = [](int architecture, const Sass& code) {
    return input_error_of(
        [&] { static_cast<void>(SassBench({fmt::format("architecture={}", architecture)}).run(code)); });
  };
  Sass code;
  EXPECT_THAT(refusal(120, multiply(code, 128, 8)), HasSubstr("UTCHMMA, and h100 (sm_120) has no tensor memory"));
  EXPECT_THAT(refusal(100, Sass().op("WARPGROUP.ARRIVE")), HasSubstr("has no warpgroup MMAs"));
  EXPECT_THAT(refusal(89, Sass().bulk_load(buffer, 16, done)), HasSubstr("UBLKCP"));
  EXPECT_THAT(refusal(80, Sass().op("QMMA.16832.F32.E4M3.E4M3 R8, R4, R2, R8")), HasSubstr("QMMA"));
}

}  // namespace
}  // namespace warpstack::test
