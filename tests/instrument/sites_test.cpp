// What a kernel can reach in flash, and where it needs probes.

#include "live/rewrite/sites.hpp"

#include <gmock/gmock.h>

#include <random>

#include "kernels.hpp"
#include "live/device/thread.hpp"
#include "live/rewrite/polls.hpp"
#include "live/rewrite/reach.hpp"
#include "live/rewrite/register_allocator.hpp"
#include "support/input_error.hpp"

namespace warpstack::test {
namespace {

using live::Reach;
using testing::ElementsAre;
using testing::HasSubstr;

isa::KernelCode code_from(std::vector<std::string> lines) {
  lines.emplace_back("EXIT");
  return kernel_from(lines);
}

live::Sites all_sites(const isa::KernelCode& kernel) { return {kernel, live::all_global_accesses(kernel)}; }

TEST(Reach, FollowsLoadedValuesIntoAddresses) {
  const std::string parameter = "LDC.64 R2, c[0x0][0x210]";
  const std::string use = "STG.E desc[UR4][R2.64], R8";
  EXPECT_EQ(live::reach_of(code_from({"LDS R2, [R3]"})), Reach::nowhere);
  EXPECT_EQ(live::reach_of(code_from({parameter, "LDG.E R8, desc[UR4][R2.64]", use})), Reach::parameters);
  EXPECT_EQ(live::reach_of(code_from({parameter, "LDG.E.64 R2, desc[UR4][R2.64]", use})), Reach::anywhere);
  EXPECT_EQ(live::reach_of(code_from({"LDS.64 R2, [R3]", parameter, use})), Reach::parameters);
  EXPECT_EQ(live::reach_of(code_from({"LDS.64 R2, [R3]", "@P0 " + parameter, use})), Reach::anywhere);
  EXPECT_EQ(live::reach_of(code_from({"LDC.64 R2, c[0x4][0x0]", use})), Reach::anywhere);
  EXPECT_EQ(live::reach_of(code_from({parameter, use, "LDS R9, [R3]", "IADD3 R3, R9, 0x1, RZ", "@P0 BRA 0x10"})),
            Reach::anywhere);
  EXPECT_EQ(live::reach_of(code_from({"UTMALDG.2D [UR4], [UR10]"})), Reach::anywhere);
}

TEST(Reach, OnlyAccessesThroughAParameterThatPointsToARangeAreExposed) {
  const isa::KernelCode kernel =
      code_from({"LDC.64 R2, c[0x0][0x210]", "ULDC UR6, c[0x0][0x21c]", "IADD3 R5, R7, UR6, RZ",
                 "LDG.E R8, desc[UR4][R2.64]", "LDG.E R9, desc[UR4][R4.64]", "LDG.E R9, desc[UR4][R8.64]",
                 "ULDC.64 UR8, c[0x0][UR7+0x400]", "MOV R2, UR8", "STG.E desc[UR4][R2.64], R9"});
  const auto exposed_by = [&](const std::vector<std::uint32_t>& pointers) {
    std::vector<int> positions;
    const std::vector<bool> exposed = live::exposed_instructions(kernel, pointers);
    for (int n = 0; n < std::ssize(exposed); ++n) {
      if (exposed[n]) positions.push_back(n);
    }
    return positions;
  };
  EXPECT_THAT(exposed_by({}), ElementsAre(5));
  EXPECT_THAT(exposed_by({0}), ElementsAre(3, 5, 8));
  EXPECT_THAT(exposed_by({8}), ElementsAre(4, 5, 8));
}

TEST(Reach, ASmallNumberFromMemoryStaysInTheArrayThatItIndexes) {
  const auto reach_after = [](const std::string& load, const std::string& address) {
    return live::reach_of(
        code_from({"LDC.64 R2, c[0x0][0x210]", load + " R4, desc[UR4][R2.64]", address, "STG.E desc[UR4][R6.64], R8"}));
  };
  EXPECT_EQ(reach_after("LDG.E", "IMAD.WIDE R6, R4, 0x8, R2"), Reach::parameters);
  EXPECT_EQ(reach_after("LDG.E", "LEA.HI.X R7, R4, R3, RZ, 0x2, P0"), Reach::parameters);
  EXPECT_EQ(reach_after("LDG.E.64", "IMAD.WIDE R6, R4, 0x8, R2"), Reach::anywhere)
      << "it may be a distance between arrays";
  EXPECT_EQ(reach_after("LDG.E", "IMAD.WIDE R6, R4, 0x10000, RZ"), Reach::anywhere) << "a pointer in few bits";
  EXPECT_EQ(reach_after("LDG.E", "IADD3.X R7, R4, R3, RZ, P0, !PT"), Reach::anywhere) << "half a pointer";
  EXPECT_EQ(reach_after("LDG.E", "IMAD.X R7, R4, 0x1, R3, P0"), Reach::anywhere) << "half a pointer";
}

TEST(Reach, AWideIndexStaysInItsArrayIfTheProgramSaysSoAndAPointerStillLeadsAnywhere) {
  const auto reach_after = [](const std::string& address) {
    return live::reach_of(
        code_from({"LDC.64 R2, c[0x0][0x210]", "LDG.E.64 R4, desc[UR4][R2.64]", address, "STG.E desc[UR4][R6.64], R8"}),
        live::Indices::stay_in_array);
  };
  EXPECT_EQ(reach_after("IMAD.WIDE R6, R4, 0x8, R2"), Reach::parameters);
  EXPECT_EQ(reach_after("LEA.HI.X R7, R4, R3, R5, 0x2, P0"), Reach::parameters);
  for (const char* as_pointer : {"MOV R7, R5", "IMAD.WIDE R6, R9, 0x8, R4", "IADD3.X R7, R5, R3, RZ, P0, !PT",
                                 "LEA.HI.X R7, R9, R5, RZ, 0x2, P0"})
    EXPECT_EQ(reach_after(as_pointer), Reach::anywhere) << as_pointer;
}

TEST(Reach, AParameterThatIsMultipliedByAVariableIsNoPointer) {
  const auto is_exposed = [](const std::string& factor) -> bool {
    const isa::KernelCode kernel = code_from({"LDC.64 R2, c[0x0][0x210]", "LDC R4, c[0x0][0x218]",
                                              "IMAD.WIDE R6, R4, " + factor + ", R2", "STG.E desc[UR4][R6.64], R8"});
    return live::exposed_instructions(kernel, std::array{8U}).at(3);
  };
  EXPECT_FALSE(is_exposed("R9"));
  EXPECT_TRUE(is_exposed("0x10"));
}

TEST(Reach, FollowsValuesThroughTheStack) {
  const auto reach_with = [](const std::string& store) {
    return live::reach_of(code_from({"LDC.64 R2, c[0x0][0x210]", "LDS.64 R4, [R0]", "STL.64 [R1+0x8], R2", store,
                                     "LDL.64 R6, [R1+0x8]", "STG.E desc[UR4][R6.64], R8"}));
  };
  EXPECT_EQ(reach_with("STL.64 [R1+0x10], R4"), Reach::parameters);
  for (const char* store :
       {"STL [R1+0xc], R5", "STL.64 [R9], R4", "ST.E.64 desc[UR4][R2.64], R4", "IADD3 R1, R1, -0x8, RZ"})
    EXPECT_EQ(reach_with(store), Reach::anywhere) << store;
}

TEST(Reach, TellsTheUsesOfARegisterApartByTheirPredicates) {
  const auto reach_with = [](const std::string& between, const std::string& guard) {
    return live::reach_of(
        code_from({"LDS.64 R2, [R3]", "@P0 LDC.64 R2, c[0x0][0x210]", between, guard + "STG.E desc[UR4][R2.64], R8"}));
  };
  EXPECT_EQ(reach_with("NOP", "@P0 "), Reach::parameters);
  EXPECT_EQ(reach_with("@!P0 LDC.64 R2, c[0x0][0x218]", ""), Reach::parameters);
  EXPECT_EQ(reach_with("NOP", "@!P0 "), Reach::anywhere);
  EXPECT_EQ(reach_with("ISETP.NE.AND P0, PT, R9, RZ, PT", "@P0 "), Reach::anywhere);
}

TEST(Reach, AFunctionPassesOnlyWhatItWritesFromOneCallerToAnother) {
  const auto reach_with = [](const std::string& function) {
    return live::reach_of(
        code_from({"LDS.64 R2, [R3]", "CALL.REL.NOINC 0x60", "LDC.64 R2, c[0x0][0x210]", "CALL.REL.NOINC 0x60",
                   "STG.E desc[UR4][R2.64], R8", "EXIT", function, "RET.REL.NODEC R10 0x0"}));
  };
  EXPECT_EQ(reach_with("MOV R9, R2"), Reach::parameters);
  EXPECT_EQ(reach_with("LDS.64 R2, [R3]"), Reach::anywhere);
}

TEST(Sites, ACopyWhoseMapIsAParameterOutsideTheFlashHasNoProbe) {
  const auto copies_with = [](const std::string& end_of_turn) {
    const isa::KernelCode kernel =
        code_from({"ULDC.64 UR10, c[0x0][0x198]", "UIADD3 UR10, UP0, UR10, 0x30, URZ", "UTMALDG.2D [UR4], [UR10]",
                   "UIADD3.64 UR10, UR10, 0x80, URZ", "UTMALDG.2D [UR4], [UR10]", end_of_turn, "@P0 BRA 0x20"});
    return live::Sites(kernel, live::all_global_accesses(kernel), {.in_flash = 1 << 9, .outside = 1 << 11}).copies;
  };
  const std::vector<live::Sites::Copy> known = copies_with("UIADD3.64 UR10, UR10, -0x80, URZ");
  ASSERT_EQ(known.size(), 1);
  EXPECT_EQ(known[0].map_in_flash, 0x240);
  EXPECT_EQ(copies_with("NOP").size(), 2) << "each turn has other maps";
}

TEST(Polls, AFirstLookNeedsNoProbeIfItsFailureLeadsToTheLoopThatWaits) {
  const auto polls_with = [](const std::string& branch, const std::string& phase) {
    return live::polls_of(
        code_from({"SYNCS.PHASECHK.TRANS64.TRYWAIT P1, [UR6], R4", branch, "@P0 BRA 0x0", "EXIT",
                   "SYNCS.PHASECHK.TRANS64.TRYWAIT P1, [UR7], " + phase, "@!P1 NANOSLEEP.SYNCS 0xc350",
                   "@!P1 SYNCS.PHASECHK.TRANS64 P1, [UR7], " + phase, "@!P1 BRA 0x40", "BRA 0x20"}));
  };
  EXPECT_THAT(polls_with("BRA !P1, 0x40", "R4"), ElementsAre(4));
  EXPECT_THAT(polls_with("@!P1 BRA 0x40", "R4"), ElementsAre(4));
  EXPECT_THAT(polls_with("@P1 BRA 0x40", "R4"), ElementsAre(0, 4)) << "it can fail for ever without getting there";
  EXPECT_THAT(polls_with("@!P1 BRA 0x40", "R5"), ElementsAre(0, 4)) << "that is another wait";
}

TEST(Polls, ALoopThatTakesTurnsAtTwoMbarriersHasAProbeForEach) {
  EXPECT_THAT(live::polls_of(code_from({"SYNCS.PHASECHK.TRANS64 P1, [UR6], R4", "@P1 BRA 0x40",
                                        "SYNCS.PHASECHK.TRANS64 P1, [UR6+0x8], R4", "@!P1 BRA 0x0"})),
              ElementsAre(0, 2));
}

TEST(RegisterAllocator, ALaunchKeepsItsCtasWithinTheRegistersThatItIsGiven) {
  std::mt19937 random(3);
  for (int n = 0; n < 2000; ++n) {
    const auto below = [&](std::uint32_t end) { return static_cast<std::uint32_t>(random() % end); };
    live::LaunchShape launch{1 + below(5000), 1 + below(1024), below(100'000), 16 + below(48)};
    const std::uint32_t resident = launch.ctas_per_sm(isa::hopper.sm, 132);
    const std::uint32_t most = launch.most_registers(isa::hopper.sm, resident);
    ASSERT_GE(most, launch.registers);
    launch.registers = most;
    ASSERT_EQ(launch.ctas_per_sm(isa::hopper.sm, 132), resident);
  }
  EXPECT_EQ(live::LaunchShape{.threads = 384}.most_registers(isa::hopper.sm, 1), 168);
  EXPECT_EQ(live::LaunchShape{.threads = 256}.most_registers(isa::hopper.sm, 8), 32);
}

TEST(Sites, LoadsShareAProbeUntilAResultIsNeeded) {
  const live::Sites sites = all_sites(code_from({"LDG.E R8, desc[UR4][R2.64]", "LDG.E R9, desc[UR4][R2.64+0x4000]",
                                                 "MOV R4, 0x1", "FADD R8, R8, R9", "STG.E desc[UR4][R2.64], R8"}));
  ASSERT_EQ(sites.batches.size(), 2);
  EXPECT_EQ(sites.batches[0].accesses.size(), 2);
  EXPECT_EQ(sites.batches[0].after, 2);
  EXPECT_EQ(sites.batches[1].accesses[0].kind, live::Access::writes | 2);
  EXPECT_EQ(sites.covered, 3);
}

TEST(Sites, WhatCannotBeCoveredIsNamed) {
  const auto reason = [](const std::string& line) { return input_error_of([&] { all_sites(code_from({line})); }); };
  EXPECT_THAT(reason("TLD.LZ RZ, R0, R0, UR4, 0x0, 1D, 0x1"), HasSubstr("texture"));
  EXPECT_THAT(reason("UTMALDG.4D.IM2COL [UR8], [UR4], UR6"), HasSubstr("im2col"));
  EXPECT_THAT(reason("LDNEW.E R0, desc[UR4][R2.64]"), HasSubstr("unknown memory instruction"));
  EXPECT_THAT(reason("BSYNC B12"), HasSubstr("nested too deeply"));
  const std::string load = "LDG.E R8, desc[UR4][R2.64]";
  EXPECT_THAT(input_error_of([&] {
                all_sites(code_from({"WARPSYNC.COLLECTIVE R15, 0x30", load, "ENDCOLLECTIVE"}));
              }),
              HasSubstr("collective"));
  EXPECT_EQ(all_sites(code_from({load, "WARPSYNC.COLLECTIVE R15, 0x30", "ENDCOLLECTIVE", load})).batches[0].after, 0);
}

}  // namespace
}  // namespace warpstack::test
