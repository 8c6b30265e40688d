#include <fmt/core.h>
#include <gmock/gmock.h>

#include "bench.hpp"
#include "gpu/config/address_decoder.hpp"

namespace warpstack::test {
namespace {

using gpu::Counter;
using gpu::Stall;

/// Bytes per SM cycle in the steady state: what a stream of twice the length adds.
double bandwidth(const Bench& bench, const std::string& opcode, int ctas, int rounds, bool warm) {
  const Launch launch{.ctas = ctas, .threads = 1024};
  const auto cycles = [&](int count) {
    const WarpProgram program = streaming(opcode, count, launch);
    return bench.sm_cycles((warm ? bench.warm(launch, program) : bench.cold(launch, program)).duration);
  };
  return 512.0 * rounds * ctas * 32 / (cycles(2 * rounds) - cycles(rounds));
}

class Memory : public testing::Test, public Bench {
 protected:
  [[nodiscard]] std::int64_t shared_passes(const std::string& instruction, std::int64_t stride) const {
    return cold(Asm().access(instruction, 0, stride).exit()).counts[Counter::shared_wavefronts];
  }
  [[nodiscard]] gpu::Counts counts_of(Asm code) const { return cold(code.exit()).counts; }

  /// A round trip waits for a clock edge up to three times.
  static constexpr double clock_crossings = 3;
};

TEST_F(Memory, ASharedLoadTakesTheSharedLatency) {
  EXPECT_EQ(cycles_per_round([](Asm& code, int) { code.access("R1 = LDS R1", 0, 4); }), settings.shared.latency);
}

TEST_F(Memory, BankConflictsMultiplyPasses) {
  for (const int words : {1, 2, 8, 32}) EXPECT_EQ(shared_passes("R1 = LDS R2", 4 * words), words);
  EXPECT_EQ(shared_passes("R1 = LDS R2", 4 * 33), 1);
}

TEST_F(Memory, LanesThatReadOneWordShareAPass) { EXPECT_EQ(shared_passes("R1 = LDS R2", 0), 1); }

TEST_F(Memory, WideSharedLoadsTakeAPassForEach128Bytes) {
  EXPECT_EQ(shared_passes("R4 = LDS.64 R2", 8), 2);
  EXPECT_EQ(shared_passes("R4 = LDS.128 R2", 16), 4);
  EXPECT_EQ(shared_passes("R4 = LDSM.16.M88.2 R2", 144), 2);
}

TEST_F(Memory, SharedAtomicsOnOneWordTakeTurns) {
  EXPECT_EQ(shared_passes("R1 = ATOMS.ADD R2 R3", 0), 32 * settings.shared.atomic_passes);
}

TEST_F(Memory, SharedIncrementsOfOneWordShareAPass) {
  EXPECT_EQ(shared_passes("ATOMS.POPC.INC.32 R2", 0), settings.shared.atomic_passes);
  EXPECT_EQ(shared_passes("ATOMS.POPC.INC.32 R2", 128), 32 * settings.shared.atomic_passes);
}

TEST_F(Memory, ASharedCompareAndSwapTakesTwoPasses) {
  EXPECT_EQ(shared_passes("R1 = ATOMS.CAS R2 R4 R5", 4), 2 * settings.shared.atomic_passes);
}

TEST_F(Memory, APitchedCopyLeavesItsRowsInL2AndNotItsGaps) {
  const auto misses_at = [&](Address offset) {
    const trace::Trace loads =
        TraceBuilder().kernel({}, Asm().access("R1 = LDG.E R2", buffer + offset, 0).exit()).build();
    trace::Trace trace = loads.without_commands();
    trace.add({trace::Copy{.destination = buffer, .bytes = 512, .rows = 4, .destination_pitch = 4096}});
    trace.add(loads.commands()[0], loads.body_of(0));
    return run_all(trace, settings)[0].counts[Counter::dram_read_sectors];
  };
  EXPECT_LT(misses_at(3 * 4096), misses_at(256));
}

TEST_F(Memory, EachFurtherPassAddsThePassLatency) {
  EXPECT_EQ(cycles_per_round([](Asm& code, int) { code.access("R1 = LDS R1", 0, 32); }),
            settings.shared.latency + 7 * settings.l1.pass_latency);
}

TEST_F(Memory, SharedMemoryServesOnePassACycle) {
  const auto conflicting = [](Asm& code, int n) { code.access(fmt::format("R{} = LDS R2", 8 + n % 8), 0, 32); };
  EXPECT_NEAR(cycles_per_round(conflicting, {.threads = 256}), 8 * 8, 0.5);
}

TEST_F(Memory, AGenericAddressIsResolvedByItsWindow) {
  EXPECT_EQ(counts_of(Asm().access("R1 = LD.E R2", Launch().shared_window, 4))[Counter::shared_wavefronts], 1);
  EXPECT_EQ(counts_of(Asm().access("R1 = LD.E R2", Launch().local_window, 0))[Counter::local_read_sectors], 4);
  EXPECT_EQ(counts_of(Asm().access("R1 = LD.E R2", buffer, 4))[Counter::l1_read_sectors], 4);
}

TEST_F(Memory, LanesAreCoalescedIntoSectors) {
  const auto sectors = [&](Address base, std::int64_t stride) {
    return counts_of(Asm().access("R1 = LDG.E R2", base, stride))[Counter::l1_read_sectors];
  };
  EXPECT_EQ(sectors(buffer, 0), 1);
  EXPECT_EQ(sectors(buffer, 4), 4);
  EXPECT_EQ(sectors(buffer + 4, 4), 5);
  EXPECT_EQ(sectors(buffer, -32), 32);
}

TEST_F(Memory, APredicatedOffLoadTouchesNothing) {
  EXPECT_EQ(counts_of(Asm().lanes(0).access("R1 = LDG.E R2", 0, 0))[Counter::l1_read_sectors], 0);
}

TEST_F(Memory, AnL1HitTakesTheL1Latency) {
  EXPECT_EQ(cycles_per_round([](Asm& code, int) { code.access("R2 = LDG.E R2", buffer, 0); }), settings.l1.latency);
}

TEST_F(Memory, L1FetchesOnlyTheSectorsThatMiss) {
  const gpu::Counts counts = counts_of(Asm().access("R1 = LDG.E R2", buffer, 0).access("R4 = LDG.E R2", buffer, 4));
  EXPECT_EQ(counts[Counter::l1_read_misses], 4);
  EXPECT_EQ(counts[Counter::l1_read_hits], 1);
}

TEST_F(Memory, SharedMemoryTakesItsSpaceFromL1) {
  const Lines twice =
      Asm()
          .repeat(2 * 16, [](Asm& code, int n) { code.access("R1 = LDG.E R2", buffer + n % 16 * 4096, line_bytes); })
          .exit();
  EXPECT_EQ(cold(twice).counts[Counter::l1_read_hits], 16 * 32);
  EXPECT_EQ(cold(twice, {.shared_bytes = 220 * 1024}).counts[Counter::l1_read_hits], 0);
}

TEST_F(Memory, L1CannotUseWhatIsReserved) {
  const auto hits = [](const char* reserved) {
    const Bench bench({"l1.size=64", "shared.carveouts=[0,32]", "l1.ways=512", reserved});
    const auto read = [](Asm& code, int n) { code.access("R1 = LDG.E R2", buffer + n % 7 * 4096, line_bytes); };
    return bench.cold(Asm().repeat(2 * 7, read).exit(), {.shared_bytes = 16 * 1024}).counts[Counter::l1_read_hits];
  };
  EXPECT_EQ(hits("l1.reserved=4"), 7 * 32);
  EXPECT_EQ(hits("l1.reserved=8"), 0);
}

TEST_F(Memory, ACoherentLoadBypassesL1) {
  const auto load = [](Asm& code, int) { code.access("R2 = LDG.E.STRONG.GPU R2", buffer, 0); };
  EXPECT_NEAR(cycles_per_round(load), near_hit_cycles(), clock_crossings);
}

TEST_F(Memory, LocalMemoryIsInterleavedByLaneAndCached) {
  const gpu::Counts counts = counts_of(Asm().access("STL R1 R2", 0xfff0, 0).access("R3 = LDL R1", 0xfff0, 0));
  EXPECT_EQ(counts[Counter::local_write_sectors], 4);
  EXPECT_EQ(counts[Counter::local_read_misses], 0);
  EXPECT_EQ(counts[Counter::l2_write_sectors], 4);
}

TEST_F(Memory, AnAsyncCopyBlocksOnlyAtItsWait) {
  const auto stalled = [&](const std::string& wait) {
    return warm(Asm().access("LDGSTS.E.BYPASS.128 R1 R2", buffer, 16).op("LDGDEPBAR").op(wait).exit())
        .counts[Stall::global_memory];
  };
  EXPECT_EQ(stalled("DEPBAR.LE #1"), 0);
  EXPECT_NEAR(stalled("DEPBAR.LE #0"), near_hit_cycles(), 20);
}

TEST_F(Memory, WritesToOneSectorCloseTogetherLeaveAsOne) {
  const gpu::Counts counts =
      counts_of(Asm().lanes(1).access("STG.E R2 R4", buffer, 0).access("STG.E R2 R4", buffer + 4, 0));
  EXPECT_EQ(counts[Counter::l1_write_sectors], 2);
  EXPECT_EQ(counts[Counter::l2_write_sectors], 1);
}

TEST_F(Memory, ReadsOfOneSectorMergeAheadOfL2FromAnyGpc) {
  const auto reads_on = [](const char* gpcs) {
    const Bench bench({gpcs, "l2.partitions=1", "l2.merged_reads=4"});
    const gpu::Counts counts = bench.cold(Asm().access("R1 = LDG.E R2", buffer, 0).exit(), {.ctas = 8}).counts;
    return std::pair(counts[Counter::l2_read_sectors], counts[Counter::merged_read_sectors]);
  };
  EXPECT_THAT(reads_on("gpc_sizes=[8]"), testing::Pair(2, 6));
  EXPECT_THAT(reads_on("gpc_sizes=[2,2,2,2]"), testing::Pair(2, 6));
}

TEST_F(Memory, EachGpcStillGetsAReplyOfItsOwnToAMergedRead) {
  const auto busy = [](const char* gpcs) {
    const Bench bench({gpcs, "l2.partitions=1", "l2.merged_reads=4", "ideal.fetch=true", "launch.code_prefetch=0"});
    const auto with = [&](trace::LaneMask lanes) {
      const Lines code = Asm().lanes(lanes).access("R1 = LDG.E R2", buffer, 4).exit();
      return bench.cold(code, {.ctas = 4}).counts[gpu::Unit::gpc_replies];
    };
    return with(trace::all_lanes) - with(0);
  };
  EXPECT_EQ(busy("gpc_sizes=[2,2]"), 2 * busy("gpc_sizes=[4]"));
}

TEST_F(Memory, AMergedReadCostsTheGpcsLinkNothing) {
  const auto busy = [](int ctas) {
    return Bench({"gpc_sizes=[4]"})
        .cold(Asm().access("R1 = LDG.E R2", buffer, 4).exit(), {.ctas = ctas})
        .counts[gpu::Unit::gpc_replies];
  };
  EXPECT_EQ(busy(4), busy(1));
}

TEST_F(Memory, AProfiledKernelWritesBackWhatTheProfilerLeftInL2) {
  const Bench small(small_chip({"launch.profiler_writes=4"}));
  const auto sweep = [](Asm& code, int n) { code.access("R1 = LDG.E R2", buffer + Address{4096} * n, 128); };
  EXPECT_EQ(small.cold(Asm().repeat(256, sweep).exit()).counts[Counter::dram_write_sectors], 4 * kib / sector_bytes);
}

TEST_F(Memory, AMissFetchesTwoSectorsFromDram) {
  const auto fetched = [&](trace::LaneMask lanes) {
    return counts_of(Asm().lanes(lanes).access("R1 = LDG.E R2", buffer, 0))[Counter::dram_read_sectors];
  };
  EXPECT_EQ(fetched(1) - fetched(0), 2);
}

TEST_F(Memory, AWriteFetchesNothing) {
  const auto fetched = [&](trace::LaneMask lanes) {
    return counts_of(Asm().lanes(lanes).access("STG.E R2 R4", buffer, 4))[Counter::dram_read_sectors];
  };
  EXPECT_EQ(fetched(1), fetched(0));
}

TEST_F(Memory, AFarLineCostsTwoCrossingsOnceAndIsThenCopiedNear) {
  // The host's copy leaves each line in its home, which for half of them is the far partition.
  const auto chase = [&](int rounds) {
    const int lines = settings.l2.slices;
    const Lines code = Asm()
                           .repeat(rounds * lines,
                                   [&](Asm& loop, int n) {
                                     loop.at(0).access("R2 = LDG.E.STRONG.GPU R2",
                                                       Address{line_bytes} * settings.l2.interleave * (n % lines), 0);
                                   })
                           .exit();
    const trace::Trace trace = TraceBuilder().copy_to_device(0, mib).kernel({}, code).build();
    return static_cast<double>(run_all(trace, settings)[0].sm_active_cycles) / lines;
  };
  EXPECT_NEAR(chase(3) - chase(2), near_hit_cycles(), clock_crossings);
  EXPECT_NEAR(2 * chase(1) - chase(2), sm_cycles_of_l2(settings.l2.fabric_latency), 20);
}

TEST_F(Memory, AnUnloadedMissAddsTheDramLatency) {
  const Bench bench({"l2.partitions=1", "dram.refresh=0", "dram.precharge=0"});
  const auto chase = [&](int hops) {
    const Lines code =
        Asm().repeat(hops, [](Asm& loop, int n) { loop.at(0).access("R2 = LDG.E R2", buffer + n * mib, 0); }).exit();
    return static_cast<double>(bench.cold(code).sm_active_cycles);
  };
  const gpu::DramSettings& dram = settings.dram;
  EXPECT_NEAR((chase(128) - chase(64)) / 64,
              near_hit_cycles() + sm_cycles(dram.activate + 2 * dram.sector_time() + dram.latency),
              clock_crossings + 1);
}

TEST_F(Memory, CopiesMakeWayBeforeLinesThatAreAtHome) {
  // One SM reads 3/4 of L2, so its own partition would also like to hold a copy of every far line.
  const auto from_dram = [](const std::string& policy) {
    const Bench bench(small_chip({policy, "l2.slice_size=64"}));
    const auto read = [](Asm& code, int n) { code.at(0).access("R1 = LDG.E.STRONG.GPU R2", buffer + n * 4096, 128); };
    return bench.warm(Asm().repeat(48, read).exit()).counts[Counter::dram_read_sectors];
  };
  EXPECT_LT(10 * from_dram("l2.copy_age=1"), from_dram("l2.copy_age=16"));
}

TEST_F(Memory, L2CarriesOverBetweenKernelsAndL1DoesNot) {
  const gpu::Counts counts = warm(Asm().access("R1 = LDG.E R2", buffer, 4).exit()).counts;
  EXPECT_EQ(counts[Counter::l1_read_misses], 4);
  EXPECT_EQ(counts[Counter::l2_read_hits], 4);
}

TEST_F(Memory, AWriteInvalidatesTheOtherPartitionsCopy) {
  // CTAs 0 and 1 run in different partitions.
  const Bench spread({"gpc_sizes=[2,2]", "launch.loose_sms=0"});
  const auto only = [](int chosen, const std::string& instruction) {
    return [=](int cta, int) {
      return Asm().lanes(cta == chosen ? trace::all_lanes : 0).access(instruction, buffer, 4096).exit();
    };
  };
  const auto misses_after = [&](const std::string& other_partition) {
    TraceBuilder builder;
    builder.kernel({.ctas = 2}, only(0, "R1 = LDG.E R2"))
        .kernel({.ctas = 2}, only(1, other_partition))
        .kernel({.ctas = 2}, only(0, "R1 = LDG.E R2"));
    return run_all(builder.build(), spread.settings).back().counts[Counter::l2_read_misses];
  };
  EXPECT_EQ(misses_after("R1 = LDG.E R2"), 0);
  EXPECT_GT(misses_after("STG.E R2 R4"), 4);
}

TEST_F(Memory, ReductionsOnOneWordTakeTurnsAndTheKernelWaitsForThem) {
  const Bench slow({"l2.atomic_interval=4"});
  const auto cycles = [&](int count) {
    const Lines code = Asm().repeat(count, [](Asm& loop, int) { loop.access("REDG.E.ADD R2 R4", buffer, 0); }).exit();
    return slow.sm_cycles(slow.cold(code).duration);
  };
  EXPECT_NEAR((cycles(40) - cycles(20)) / 20, sm_cycles_of_l2(32 * 4), 1);
}

TEST_F(Memory, FloatReductionsOnOneWordWaitForEachOthersResult) {
  const auto cycles = [&](int count) {
    const auto add = [](Asm& loop, int) { loop.access("REDG.E.ADD.F32 R2 R4", buffer, 0); };
    return sm_cycles(cold(Asm().repeat(count, add).exit()).duration);
  };
  EXPECT_NEAR((cycles(80) - cycles(40)) / 40, sm_cycles_of_l2(32 * settings.l2.float_atomic_latency), 1);
}

TEST_F(Memory, APartialWriteSendsAByteMaskToo) {
  const auto link_time = [&](std::int64_t stride) {
    return counts_of(Asm().lanes(0xff).access("STG.E R2 R4", buffer, stride))[gpu::Unit::sm_requests];
  };
  EXPECT_EQ(link_time(0), 2 * link_time(4));
}

TEST_F(Memory, OneSmReadsAtTheWidthOfItsLink) {
  EXPECT_NEAR(bandwidth(Bench({"interconnect.sm_reply_width=48"}), "LDG.E.128", 1, 8, true), 48, 2);
}

TEST_F(Memory, OneSmWritesAtTheWidthOfItsLink) {
  EXPECT_NEAR(bandwidth(*this, "STG.E.128", 1, 8, true) / settings.interconnect.sm_request_width, 1, 0.05);
}

TEST_F(Memory, SmsShareTheirGpcsLink) {
  const Bench narrow({"gpc_sizes=[4]", "interconnect.gpc_reply_width=40"});
  EXPECT_NEAR(bandwidth(narrow, "LDG.E.128", 4, 4, true) * sm_cycles_of_l2(1), 40, 2);
}

TEST_F(Memory, L2HitsComeAtTheWidthOfAllSlices) {
  const Bench narrow({"l2.slices=2", "l2.partitions=1", "l2.read_width=32"});
  EXPECT_NEAR(bandwidth(narrow, "LDG.E.128", 4, 4, true) * sm_cycles_of_l2(1), 2 * 32, 3);
}

TEST_F(Memory, AFarLineIsStoredTwiceWhetherItIsWrittenOrFilled) {
  for (const auto& [opcode, port] : {std::pair("STG.E.128", "l2.write_width=3"), {"LDG.E.128", "l2.fill_width=3"}}) {
    // Half of all lines are far.
    EXPECT_NEAR(bandwidth(Bench(small_chip({port})), opcode, 4, 4, false) * sm_cycles_of_l2(1), 4 * 3 / 1.5, 0.5)
        << opcode;
  }
}

TEST_F(Memory, FillsAndWritesHaveAWidthEach) {
  const auto duration = [](const std::string& opcode, const Overrides& port) {
    const Launch launch{.ctas = 4, .threads = 256};
    return Bench(small_chip(port)).warm(launch, streaming(opcode, 8, launch)).duration;
  };
  EXPECT_EQ(duration("LDG.E.128", {"l2.write_width=3"}), duration("LDG.E.128", {}));
  EXPECT_EQ(duration("STG.E.128", {"l2.fill_width=3", "ideal.fetch=true"}),
            duration("STG.E.128", {"ideal.fetch=true"}));
}

TEST_F(Memory, ConsecutiveLinesShareAPartitionAndThePartitionsTakeEqualShares) {
  for (const int lines : {8, 64}) {
    const Bench bench({fmt::format("l2.partition_interleave={}", lines)});
    const gpu::AddressDecoder decoder(bench.settings);
    const auto partition_of = [&](int line) {
      return decoder.partition_of(decoder.home_of(gpu::line_of(buffer) + line).slice);
    };
    const int partitions = settings.l2.partitions;
    std::vector<int> shares(partitions);
    for (int line = 0; line < 8 * partitions * lines; ++line) {
      ASSERT_EQ(partition_of(line), partition_of(line - line % lines)) << line;
      ++shares[partition_of(line)];
    }
    EXPECT_THAT(shares, testing::Each(8 * lines));
  }
}

TEST_F(Memory, AMissOvertakesAnotherWarpsOnlyInAnotherReturnQueue) {
  const auto program = [](int, int warp) {
    if (warp == 0) return Asm().access("R1 = LDG.E R2", host_buffer, 0).exit();
    return Asm().at(8).op("R3 = FADD R3", 4).access("R1 = LDG.E R2", buffer, 0).op("R3 = FADD R1").exit();
  };
  TraceBuilder builder;
  builder.add(trace::Allocation{trace::Allocation::Kind::pinned, host_buffer, kib});
  const trace::Trace trace = builder.kernel({.threads = 64}, program).kernel({.threads = 64}, program).build();
  const auto waited = [&](int queues) {
    return run_all(trace, Bench({fmt::format("l1.return_queues={}", queues)}).settings)
        .back()
        .counts[Stall::global_memory];
  };
  EXPECT_NEAR(waited(gpu::most_warps_per_sm), near_hit_cycles(), 10);
  EXPECT_NEAR(waited(1), near_hit_cycles() + sm_cycles(settings.host.latency), 30);
}

TEST_F(Memory, AHitOvertakesAMiss) {
  Asm code;
  code.access("R1 = LDG.E R2", buffer, 0).op("R3 = FADD R1").access("R4 = LDG.E.STRONG.GPU R2", buffer, 0);
  EXPECT_NEAR(warm(code.access("R1 = LDG.E R2", buffer, 0).op("R3 = FADD R1").exit()).counts[Stall::global_memory],
              near_hit_cycles() + settings.l1.latency, 10);
}

double dram_peak_share(Overrides overrides, const std::string& opcode) {
  // So few SMs would run out of credits before DRAM is busy.
  overrides.emplace_back("l1.read_credits=1024");
  const Bench bench(small_chip(overrides));
  return bandwidth(bench, opcode, 8, 12, false) * bench.settings.sm.clock / 1e3 / bench.dram_peak();
}

TEST(Dram, StreamsReadsAtItsPinRate) { EXPECT_NEAR(dram_peak_share({"dram.refresh=0"}, "LDG.E.128"), 1, 0.04); }

TEST(Dram, HasThePinRateOfItsChannelsHoweverManySlicesShareThem) {
  for (const char* channels : {"dram.channels=1", "dram.channels=3", "dram.channels=8"}) {
    // Four SMs have too few read credits to keep eight channels busy.
    EXPECT_NEAR(dram_peak_share({"gpc_sizes=[4,4]", "dram.refresh=0", "dram.clock=1000", channels}, "LDG.E.128"), 1,
                0.04)
        << channels;
  }
}

TEST(Dram, HoldsWritersBackToItsPinRate) {
  EXPECT_NEAR(dram_peak_share({"dram.refresh=0", "dram.clock=1000"}, "STG.E.128"), 1, 0.04);
}

TEST(Dram, LosesTheShareOfTimeThatItRefreshes) {
  EXPECT_NEAR(dram_peak_share({"dram.refresh=200", "dram.refresh_interval=1000", "dram.refresh_groups=1"}, "LDG.E.128"),
              0.8, 0.04);
}

TEST(Dram, WorksOnInOtherBanksWhileOneGroupRefreshes) {
  EXPECT_GT(dram_peak_share({"dram.refresh=200", "dram.refresh_interval=1000", "dram.refresh_groups=16"}, "LDG.E.128"),
            0.9);
}

TEST(Dram, IsBoundByActivationsWhenEveryLineOpensARow) {
  const Bench bench;
  const double line_time = to_nanoseconds(4 * bench.settings.dram.sector_time());
  EXPECT_NEAR(dram_peak_share({"dram.refresh=0", "dram.row_size=1", "dram.activate_gap=20"}, "LDG.E.128"),
              line_time / 20, 0.02);
}

}  // namespace
}  // namespace warpstack::test
