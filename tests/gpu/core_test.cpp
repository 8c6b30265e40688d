#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/error.hpp"
#include "bench.hpp"

namespace warpstack::test {
namespace {

using gpu::Counter;
using gpu::Stall;

class Core : public testing::Test, public Bench {
 protected:
  const gpu::PipesSettings& pipes_ = settings.pipes;

  /// The time between instructions of one opcode that do not depend on each other.
  [[nodiscard]] double interval_of(const std::string& opcode) const {
    return cycles_per_round([&](Asm& code, int n) { code.op(fmt::format("R{} = {} R0", 8 + n % 16 * 4, opcode)); });
  }
};

TEST_F(Core, DependentFp32TakesItsLatency) { EXPECT_EQ(cycles_per("R1 = FFMA R1 R2"), pipes_.fp32.latency); }
TEST_F(Core, DependentIntegerTakesItsLatency) { EXPECT_EQ(cycles_per("R1 = IADD3 R1"), pipes_.integer.latency); }
TEST_F(Core, DependentFp64TakesItsLatency) { EXPECT_EQ(cycles_per("R2 = DFMA R2"), pipes_.fp64.latency); }
TEST_F(Core, DependentSfuTakesItsLatency) {
  EXPECT_EQ(cycles_per("R1 = MUFU.RCP R1"), pipes_.special_function.latency);
}

TEST_F(Core, TwoFp32PipesTakeAnInstructionEveryCycle) { EXPECT_EQ(interval_of("FFMA"), 1); }
TEST_F(Core, IntegerMultipliesUseOnlyOneOfThem) { EXPECT_EQ(interval_of("IMAD"), pipes_.integer_multiply.interval); }
TEST_F(Core, IntegerPipeKeepsItsInterval) { EXPECT_EQ(interval_of("LOP3.LUT"), pipes_.integer.interval); }
TEST_F(Core, SfuKeepsItsInterval) { EXPECT_EQ(interval_of("MUFU.EX2"), pipes_.special_function.interval); }
TEST_F(Core, UniformPipeKeepsItsInterval) { EXPECT_EQ(cycles_per("UIADD3"), pipes_.uniform.interval); }

TEST_F(Core, MmaIntervalFollowsFromItsShape) {
  EXPECT_EQ(interval_of("HMMA.16816.F32"), divide_up(16 * 8 * 16, settings.tensor.mma_rate));
  EXPECT_EQ(interval_of("DMMA.8x8x4"), settings.tensor.fp64_rows * 8 * 4 / settings.tensor.fp64_rate);
}

TEST_F(Core, CountsTwoFlopsForEachActiveLanesMultiplyAdd) {
  const gpu::Counts counts = cold(Asm()
                                      .op("R4 = HMMA.16816.F32 R8 R6 R4")
                                      .lanes(0xf)
                                      .op("R1 = FFMA")
                                      .op("R2 = FMUL")
                                      .op("R3 = FMNMX")
                                      .op("R8 = HADD2")
                                      .op("R10 = DFMA")
                                      .exit())
                                 .counts;
  EXPECT_EQ(counts[Counter::fp32_flops], 4 * 3);
  EXPECT_EQ(counts[Counter::fp16_flops], 4 * 2);
  EXPECT_EQ(counts[Counter::fp64_flops], 4 * 2);
  EXPECT_EQ(counts[Counter::tensor_flops], 2 * 16 * 8 * 16);
  EXPECT_EQ(counts[Counter::tensor_fp16_flops], counts[Counter::tensor_flops]);
}

TEST_F(Core, CountsLanesByKindAndTheirRegisters) {
  const gpu::Counts counts = cold(Asm()
                                      .lanes(0x7)
                                      .op("R1 = FFMA R2 R3 R3")
                                      .op("R4 = IMAD.MOV R255 R255 R5")
                                      .op("R6 = IMAD R7 R8 R9")
                                      .op("R10 = DADD R12 R14")
                                      .op("R16 = MUFU.RCP R17")
                                      .exit())
                                 .counts;
  for (const Counter kind :
       {Counter::fp32_lanes, Counter::integer_lanes, Counter::imad_lanes, Counter::fp64_lanes, Counter::sfu_lanes}) {
    EXPECT_EQ(counts[kind], 3) << declaration_of(kind).name;
  }
  EXPECT_EQ(counts[Counter::register_reads], 3 * (2 + 1 + 3 + 4 + 1));
  EXPECT_EQ(counts[Counter::register_writes], 3 * 6);
  EXPECT_EQ(counts[Counter::warps], 1);
  EXPECT_GT(counts[Counter::occupied_sm_cycles], 6);
}

TEST_F(Core, CountsTheWordsThatLanesMove) {
  const gpu::Counts counts = cold(Asm()
                                      .lanes(0x3)
                                      .access("R4 = LDG.E.128 R2", 0x10000, 128)
                                      .access("STS.64 R1 R8", 0, 8)
                                      .op("R9 = SHFL.IDX R9")
                                      .exit())
                                 .counts;
  EXPECT_EQ(counts[Counter::l1_words], 2 * 4);
  EXPECT_EQ(counts[Counter::l2_requests], 2);
  EXPECT_EQ(counts[Counter::shared_write_words], 2 * 2);
  EXPECT_EQ(counts[Counter::shared_read_words], 2);
}

TEST_F(Core, AResultThatChangesPipeTakesLonger) {
  EXPECT_EQ(cycles_per_round([](Asm& code, int) { code.op("R1 = FADD R1").op("R1 = LOP3.LUT R1"); }),
            pipes_.fp32.latency + pipes_.integer.latency + 2 * settings.sm.bypass_latency);
}

TEST_F(Core, SubCoresIssueSideBySide) {
  EXPECT_EQ(cycles_per("R1 = LOP3.LUT R0", {.threads = 128}), pipes_.integer.interval);
}
TEST_F(Core, WarpsOfOneSubCoreShareItsPipe) {
  EXPECT_NEAR(cycles_per("R1 = LOP3.LUT R0", {.threads = 256}), 2 * pipes_.integer.interval, 0.1);
}

TEST_F(Core, ThreeOperandsInOneBankTakeThreeCycles) {
  const auto ffma = [](int step) {
    return [step](Asm& code, int n) {
      code.op(fmt::format("R1 = FFMA R{} R{} R{}", 8 + n % 2 * 8, 8 + n % 2 * 8 + step, 12 + n % 2 * 8));
    };
  };
  EXPECT_EQ(cycles_per_round(ffma(2)), 3);
  EXPECT_EQ(cycles_per_round(ffma(1)), 2);
}

TEST_F(Core, ReusedOperandsNeedNoBank) { EXPECT_EQ(cycles_per("R1 = FFMA R2 R4 R6"), 1); }

TEST_F(Core, EveryRegisterOfAWideResultIsADependence) {
  const auto use = [&](const std::string& reg) {
    return warm(Asm().access("R4 = LDG.E.128 R2", buffer, 16).op("R1 = FADD " + reg).exit())
        .counts[Stall::global_memory];
  };
  EXPECT_GT(use("R7"), settings.l1.latency);
  EXPECT_EQ(use("R8"), 0);
}

TEST_F(Core, ABranchWaitsForItsPredicate) {
  EXPECT_EQ(cycles_per_round([](Asm& code, int) { code.op("ISETP.NE.AND R1").op("BRA"); }),
            pipes_.integer.latency + settings.sm.guard_latency + settings.sm.branch_latency);
}

TEST_F(Core, ATakenBranchTakesTheJumpLatency) {
  EXPECT_EQ(cycles_per_round([](Asm& code, int) { code.at(0).op("BRA"); }), settings.sm.jump_latency);
}

TEST_F(Core, SwitchingLanesAddsTheDivergenceLatency) {
  EXPECT_EQ(cycles_per_round([](Asm& code, int n) { code.at(0).lanes(n % 2 == 0 ? 0xffff : 0xffff0000).op("BRA"); }),
            settings.sm.jump_latency + settings.sm.divergence_latency);
}

TEST_F(Core, ABarrierTakesLongerWithEachWarp) {
  for (const int warps : {4, 16}) {
    EXPECT_NEAR(cycles_per("BAR.SYNC", {.threads = 32 * warps}),
                settings.sm.barrier_latency + warps * settings.sm.barrier_interval, 0.1);
  }
}

TEST_F(Core, ABarrierHoldsAWarpUntilTheSlowestArrives) {
  const gpu::KernelRun run = warm({.threads = 64}, [](int, int warp) {
    return warp == 0 ? Asm().op("R1 = FADD R1", 100).op("BAR.SYNC").exit() : Asm().at(100).op("BAR.SYNC").exit();
  });
  EXPECT_GT(run.counts[Stall::barrier], 99 * pipes_.fp32.latency);
}

TEST_F(Core, ABarrierDoesNotWaitForWarpsThatHaveEnded) {
  const gpu::KernelRun run =
      cold({.threads = 64}, [](int, int warp) { return Asm().op("BAR.SYNC", warp).at(1).exit(); });
  EXPECT_EQ(run.counts[Counter::warp_instructions], 3);
}

TEST_F(Core, ArrivingAtABarrierDoesNotBlock) {
  const gpu::KernelRun run = warm({.threads = 64}, [](int, int warp) {
    return warp == 0 ? Asm().op("BAR.ARV #1 #64").exit()
                     : Asm().at(2).op("R1 = FADD R1", 100).op("BAR.SYNC #1 #64").exit();
  });
  EXPECT_LT(run.counts[Stall::barrier], 2 * settings.sm.barrier_latency);
}

TEST_F(Core, BarriersWhoseNumbersTheTraceLostStillRelease) {
  const gpu::KernelRun run = cold({.threads = 128}, [](int, int warp) {
    return warp % 2 == 0 ? Asm().op("BAR.SYNC #64").op("BAR.SYNC #0").exit() : Asm().at(1).op("BAR.SYNC #0").exit();
  });
  EXPECT_EQ(run.counts[Counter::warp_instructions], 10);
}

TEST_F(Core, ADeadlockNamesTheWarpsAndTheirBarriers) {
  const auto run = [&] {
    return cold({.threads = 64},
                [](int, int warp) { return Asm().at(2 * warp).op(fmt::format("BAR.SYNC #{} #64", warp + 1)).exit(); });
  };
  EXPECT_THAT(run, testing::ThrowsMessage<Failure>(
                       testing::HasSubstr("CTA (0,0,0), warp 1 on SM 0 waits before EXIT at pc 0x0030 for barrier 2, "
                                          "where 1 of 2 warps have arrived")));
}

TEST_F(Core, AFenceTakesTheLatencyOfItsScope) {
  EXPECT_EQ(cycles_per("MEMBAR.SC.CTA"), settings.sm.cta_fence_latency);
  EXPECT_EQ(cycles_per("MEMBAR.SC.GPU"), settings.sm.gpu_fence_latency);
}

TEST_F(Core, AnUnknownOpcodeIsCountedAndTimedAsAnIntegerOnlyIfAskedFor) {
  const Lines code = Asm().op("R1 = FROB.X R1", 3).exit();
  EXPECT_THROW(static_cast<void>(cold(code)), InputError);
  const Bench lenient({"sm.runs_unknown_opcodes=true"});
  EXPECT_EQ(lenient.cycles_per("R1 = FROB.X R1"), pipes_.integer.latency);
  EXPECT_EQ(lenient.cold(code).counts[Counter::unknown_instructions], 3);
}

TEST_F(Core, WarpgroupMmasRunAtTheTensorCoresRate) {
  const double cycles = cycles_per_round(
      [](Asm& code, int) {
        code.op("WARPGROUP.ARRIVE").op("R24 = HGMMA.64x256x16.F32 R24").op("WARPGROUP.DEPBAR.LE #2");
      },
      {.threads = 128});
  EXPECT_NEAR(cycles, 16.0 * 256 * 16 / settings.tensor.warpgroup_rate, 1);
}

TEST_F(Core, OnlyTheWaitBlocksForAWarpgroupMma) {
  const auto stalled = [&](const std::string& wait) {
    return warm(Asm().op("R24 = HGMMA.64x256x16.F32 R24").op(wait).exit(), {.threads = 128}).counts[Stall::tensor];
  };
  EXPECT_EQ(stalled("WARPGROUP.DEPBAR.LE #1"), 0);
  EXPECT_GT(stalled("WARPGROUP.DEPBAR.LE #0"), settings.tensor.warpgroup_latency);
}

/// A warpgroup issues MMAs, and four more warps issue shared loads of 32 passes each.
gpu::KernelRun mmas_beside_loads(int mmas, int loads) {
  return Bench({"ideal.fetch=true"}).warm({.threads = 256}, [=](int, int warp) {
    if (warp < 4) return Asm().op("R24 = HGMMA.64x256x16.F32 R24", mmas).at(500).op("WARPGROUP.DEPBAR.LE #0").exit();
    const auto load = [](Asm& code, int n) { code.access(fmt::format("R{} = LDS R2", 8 + n % 8), 0, line_bytes); };
    return Asm().at(600).repeat(loads, load).exit();
  });
}

TEST_F(Core, SharedLoadsDoNotHoldUpWarpgroupMmas) {
  const auto waited = [](int loads) {
    const gpu::Counts counts = mmas_beside_loads(16, loads).counts;
    return static_cast<double>(counts[Stall::tensor] + counts[Stall::pipe_busy]);
  };
  EXPECT_NEAR(waited(32) / waited(0), 1, 0.05);
}

TEST_F(Core, SharedLoadsGetThePassesThatWarpgroupMmasLeave) {
  const double passes_of_an_mma = (64 + 256) * 16 * 2.0 / (4 * settings.shared.banks);
  const Cycle added = mmas_beside_loads(16, 32).sm_active_cycles - mmas_beside_loads(8, 32).sm_active_cycles;
  EXPECT_NEAR(static_cast<double>(added) / 8 / passes_of_an_mma, 1, 0.05);
}

TEST_F(Core, CodeBeyondTheSmsCacheIsFetchedAgain) {
  const Lines loop = Asm().repeat(4, [](Asm& code, int) { code.at(0).op("NOP", 512); }).exit();
  const auto misses = [&](int kibibytes) {
    return Bench({fmt::format("fetch.code_size={}", kibibytes)}).cold(loop).counts[Counter::instruction_misses];
  };
  EXPECT_LE(misses(16), 65 + settings.fetch.prefetch);
  EXPECT_GE(misses(4), 4 * 64);
}

TEST_F(Core, CodeStreamsFromTheGpcAsFastAsItIsPrefetched) {
  const Bench bench({"fetch.code_size=2", "fetch.prefetch=2"});
  const auto cycles = [&](int lines) { return bench.warm(Asm().op("NOP", 8 * lines).exit()).sm_active_cycles; };
  EXPECT_NEAR((cycles(128) - cycles(64)) / 64.0, settings.gpc_cache.latency / 2.0, 1);
}

TEST_F(Core, ALaunchPrefetchesCodeIntoEveryGpcAtTheFillWidth) {
  const Bench narrow({"gpc_cache.fill_width=2"});
  const Time nap = std::chrono::nanoseconds(8192);
  const double prefetched_bytes = 2 * sm_cycles(nap) / sm_cycles_of_l2(1);
  const auto waited_at = [&](double share, int ctas) {
    const auto waited = [&](int target) {
      const Lines code = Asm().op("NANOSLEEP #8192").op("BRA").at(target).exit();
      const Lines longest = Asm().at(4000).exit();
      // The last CTA only makes the code long.
      const auto program = [&](int cta, int) { return cta < ctas ? code : longest; };
      return narrow.cold({.ctas = ctas + 1}, program).counts[Stall::instruction_fetch];
    };
    return static_cast<double>(waited(static_cast<int>(share * prefetched_bytes / 16)) - waited(2)) / ctas;
  };
  for (const int ctas : {1, 16}) {
    EXPECT_NEAR(waited_at(0.9, ctas), settings.gpc_cache.latency, 5) << ctas;
    EXPECT_GT(waited_at(1.5, ctas), near_hit_cycles()) << ctas;
  }
}

TEST_F(Core, AMissOnCodeInTheGpcFetchesSeveralLines) {
  const auto fetched = [](int lines) {
    const Bench bench({"launch.code_prefetch=0", fmt::format("gpc_cache.fetch_lines={}", lines)});
    return bench.cold(Asm().exit()).counts[Counter::dram_read_sectors];
  };
  EXPECT_EQ(fetched(32) - fetched(16), 16 * sectors_per_line);
}

TEST_F(Core, CodeBeyondTheGpcsCacheWaitsForL2OnceForEachFetch) {
  const auto cycles_per_line = [](int fetch_lines) {
    const Bench bench({"launch.code_prefetch=0", "fetch.code_size=2", "gpc_cache.size=8", "fetch.prefetch=0",
                       "l2.partitions=1", fmt::format("gpc_cache.fetch_lines={}", fetch_lines)});
    const auto cycles = [&](int lines) {
      const auto jump = [](Asm& code, int n) { code.at(8 * n).op("NOP"); };
      return static_cast<double>(bench.warm(Asm().repeat(lines, jump).exit()).sm_active_cycles);
    };
    return (cycles(512) - cycles(256)) / 256 - bench.settings.gpc_cache.latency;
  };
  EXPECT_NEAR(cycles_per_line(4) / cycles_per_line(8), 2, 0.1);
}

TEST_F(Core, SmsOfAGpcTakeTurnsAtTheirFirstConstants) {
  const Bench bench({"gpc_sizes=[8]", "gpc_cache.constant_interval=10"});
  const auto waited = [&](int ctas) {
    return bench.warm(Asm().op("UR4 = ULDC.64").exit(), {.ctas = ctas}).counts[Stall::constant];
  };
  EXPECT_EQ(waited(8) - 8 * waited(1), 10 * (1 + 2 + 3 + 4 + 5 + 6 + 7));
}

TEST_F(Core, OnlyAGraphsLaunchFetchesItsParametersFromL2) {
  const Lines code = Asm().op("UR4 = ULDC.64").exit();
  const trace::Trace twice = TraceBuilder().kernel({}, code).kernel({}, code).build();
  const auto waited = [&](trace::LaunchKind kind) {
    return run_all(twice, settings, {.launch = kind}).back().counts[Stall::constant];
  };
  EXPECT_EQ(waited(trace::LaunchKind::stream), settings.gpc_cache.latency);
  EXPECT_GT(waited(trace::LaunchKind::graph),
            sm_cycles_of_l2(settings.l2.latency + settings.interconnect.reply_latency));
}

TEST_F(Core, AConstantLoadThatMissesHoldsUpOnlyItsUser) {
  const auto waited = [&](const std::string& next) {
    return warm(Asm().op("R2 = LDC").op(next).exit()).counts[Stall::constant];
  };
  EXPECT_EQ(waited("R4 = FADD R6"), 0);
  EXPECT_GT(waited("R4 = FADD R2"), settings.gpc_cache.latency);
}

TEST_F(Core, ACountingBarrierTakesLonger) {
  EXPECT_EQ(cycles_per("BAR.RED.POPC") - cycles_per("BAR.SYNC"), settings.sm.barrier_count_latency);
}

TEST_F(Core, ASleepRoundsUpToAPowerOfTwo) {
  EXPECT_NEAR(cycles_per("NANOSLEEP #350"), sm_cycles(std::chrono::nanoseconds(512)), 1);
}

TEST_F(Core, EachLaunchMissesOnItsParameters) {
  const gpu::KernelRun run = warm(Asm().op("R2 = LDC.64").op("R4 = LDC.64").exit());
  EXPECT_EQ(run.counts[Counter::constant_misses], 1);
  EXPECT_EQ(run.counts[Counter::instruction_misses], 0);
}

}  // namespace
}  // namespace warpstack::test
