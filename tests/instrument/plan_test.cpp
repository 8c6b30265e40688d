#include "tracer/record/plan.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "instrument/scratch.hpp"
#include "kernels.hpp"
#include "tracer/record/polling.hpp"

namespace warpstack::test {

isa::KernelCode kernel_from(const std::vector<std::string>& lines) {
  const auto size = static_cast<std::uint32_t>(lines.size());
  isa::KernelCode kernel{.generation = &isa::hopper, .sections = {{0, 0, size}}, .is_target = std::vector<bool>(size)};
  for (std::uint32_t n = 0; n < size; ++n) {
    kernel.code.push_back(isa::decode(isa::hopper, n * isa::word_bytes, {}, lines[n]));
    if (const auto target = kernel.code.back().target) kernel.is_target.at(*target / isa::word_bytes) = true;
  }
  return kernel;
}

namespace {

using testing::ElementsAre;
using tracer::Plan;

std::vector<std::uint32_t> probe_positions(const std::vector<std::string>& lines) {
  std::vector<std::uint32_t> positions;
  for (const tracer::Site& site : Plan(kernel_from(lines)).sites) positions.push_back(site.position);
  return positions;
}

TEST(Plan, ABlockNeedsOneProbeAndSharesItWithAnAccess) {
  EXPECT_THAT(probe_positions({"FADD R0, R0, R0", "FADD R0, R0, R0", "EXIT"}), ElementsAre(0));
  EXPECT_THAT(probe_positions({"FADD R0, R0, R0", "LDS R0, [R2]", "FADD R0, R0, R0", "EXIT"}), ElementsAre(1));
  EXPECT_THAT(probe_positions({"LDS R0, [R2]", "STS [R2], R0", "@P0 BRA 0x0", "EXIT"}), ElementsAre(0, 1, 3));
}

TEST(Plan, NoProbeStandsInACollectiveRegion) {
  EXPECT_THAT(
      probe_positions({"MOV R4, 0xffffffff", "WARPSYNC.COLLECTIVE R4, 0x40", "ELECT P0, UR62, PT", "ENDCOLLECTIVE",
                       "@P0 EXIT", "WARPSYNC.COLLECTIVE R4, 0x80", "NOP", "ENDCOLLECTIVE", "EXIT"}),
      ElementsAre(4, 8));
}

TEST(Plan, AnAccessInACollectiveRegionIsRefused) {
  EXPECT_THROW(probe_positions({"NOP", "WARPSYNC.COLLECTIVE R4, 0x40", "LDS R0, [R2]", "ENDCOLLECTIVE", "EXIT"}),
               InputError);
}

TEST(Plan, ACounterThatALoopDrawsFromIsAQueue) {
  const auto is_queue = [](const char* sets_address, const char* after) {
    const Plan plan(kernel_from({sets_address, "ATOMG.E.ADD.STRONG.GPU PT, R0, [R2.64], R5", "STS [R0], R0", after}));
    return std::ranges::any_of(plan.sites, &tracer::Site::takes_from_queue);
  };
  EXPECT_TRUE(is_queue("LDC.64 R2, c[0x0][0x210]", "@P0 BRA 0x0"));
  EXPECT_FALSE(is_queue("LDC.64 R2, c[0x0][0x210]", "EXIT"));
  EXPECT_FALSE(is_queue("IMAD.WIDE R2, R0, 0x4, R6", "@P0 BRA 0x0"));
}

TEST(Plan, AGuardIsLoggedAfterItsLastChange) {
  const std::string set = "ISETP.EQ.AND P0, PT, R0, RZ, PT";
  EXPECT_THAT(probe_positions({set, "@P0 MOV R0, R1", "@!P0 MOV R0, R2", "EXIT"}), ElementsAre(1));
  EXPECT_THAT(probe_positions({set, "@P0 MOV R0, R1", set, "@P0 EXIT"}), ElementsAre(1, 3));
  EXPECT_THAT(probe_positions({"@P1 MOV R0, R1", "R2P PR, R0, 0x2", "@P1 EXIT"}), ElementsAre(0, 2));
}

RC_GTEST_PROP(PlanProperty, EachInstructionIsCoveredOnceByAProbeThatSeesItsGuard, ()) {
  const auto predicate = rc::gen::element<std::string>("P0", "P1", "P2");
  std::vector<std::string> lines(*rc::gen::inRange(1, 40));
  std::vector<std::string> guards(lines.size());
  std::vector<std::string> written(lines.size());
  for (std::size_t n = 0; n < lines.size(); ++n) {
    if (*rc::gen::arbitrary<bool>()) lines[n] = '@' + (guards[n] = *predicate) + ' ';
    const int kind = *rc::gen::inRange(0, 4);
    if (kind == 0) lines[n] += "IADD3 R0, " + (written[n] = *predicate) + ", R0, R1, RZ";
    if (kind != 0) lines[n] += kind == 1 ? "LDS R0, [R2]" : kind == 2 ? "FADD R0, R0, R0" : "BRA 0x0";
  }

  std::uint32_t next = 0;
  for (const tracer::Site& site : Plan(kernel_from(lines)).sites) {
    RC_ASSERT(site.first() <= site.position && site.position <= site.runs.back().last());
    for (const tracer::Site::GuardedRun& stretch : site.runs) {
      RC_ASSERT(stretch.first == next);
      for (; next <= stretch.last(); ++next) {
        RC_ASSERT(lines[next].find("LDS") == std::string::npos || next == site.position);
        RC_ASSERT(lines[next].find("BRA") == std::string::npos || next == site.runs.back().last());
        const auto scalar = stretch.guard.scalar;
        RC_ASSERT(guards[next] == (scalar ? 'P' + std::to_string(site.scalars[*scalar].index) : ""));
        const auto [from, to] = std::minmax(next, site.position);
        RC_ASSERT(!scalar || std::count(&written[from], &written[to], guards[next]) == 0);
      }
    }
  }
  RC_ASSERT(next == lines.size());
}

bool polls(std::vector<std::string> body) {
  body.emplace_back("@P0 BRA 0x0");
  return !tracer::find_polling_loops(kernel_from(body)).empty();
}

const std::string load_flag = "LDG.E.STRONG.GPU R0, desc[UR4][R2.64]";
const std::string test_flag = "ISETP.EQ.AND P0, PT, R0, RZ, PT";
const std::string count_turn = "IADD3 R5, R5, 0x1, RZ";

TEST(Polling, WaitsAreFound) {
  EXPECT_TRUE(polls({load_flag, "YIELD", test_flag}));
  EXPECT_TRUE(polls({test_flag, load_flag, "CCTL.IVALL"})) << "the test may come before the load";
  EXPECT_TRUE(polls({"SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4], R0"}));
  EXPECT_TRUE(polls({"USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0xe8", "PLOP3.LUT P0, PT, PT, PT, UP0, 0x80, 0x0"}));
  EXPECT_TRUE(polls({"ATOMG.E.CAS.STRONG.GPU PT, R0, [R2], R4, R5", test_flag})) << "a lock";
  EXPECT_TRUE(polls({load_flag, count_turn, "NANOSLEEP R5", test_flag})) << "backing off";
  EXPECT_TRUE(polls({"@P2 " + load_flag, test_flag, "BAR.RED.AND 0x0, P0", "B2R.RESULT RZ, P0"}));
  EXPECT_TRUE(polls({"@P2 " + load_flag, "@P2 STS [UR7], R0", "BAR.SYNC 0x0", "LDS R0, [UR7]", test_flag}))
      << "one thread polls for all";
}

TEST(Polling, WorkIsNotTakenForAWait) {
  EXPECT_FALSE(polls({load_flag, count_turn, test_flag})) << "it counts";
  EXPECT_FALSE(polls({load_flag, "STS [R4], R0", test_flag})) << "it stores";
  EXPECT_FALSE(polls({load_flag, "STS [UR7], R0", "BAR.SYNC 0x0", "LDS R0, [UR7+0x4]", test_flag}))
      << "it stores for others";
  EXPECT_FALSE(polls({"STS [UR7], R4", "BAR.SYNC 0x0", "LDS R0, [UR7]", test_flag})) << "it polls nothing";
  EXPECT_FALSE(polls({"LDG.E.64.STRONG.GPU R2, desc[UR4][R2.64]", "NANOSLEEP 0x10", "ISETP.NE.AND P0, PT, R2, RZ, PT"}))
      << "it walks a list";
  EXPECT_FALSE(polls({load_flag, count_turn, "NANOSLEEP 0x10", "ISETP.NE.AND P0, PT, R5, 0x9, PT"}))
      << "it ends by count";
  EXPECT_FALSE(polls({"LDS R4, [R2]", "FADD R5, R4, R6", "ATOMS.CAST.SPIN R0, [R2], R4, R5", test_flag}));
  EXPECT_FALSE(polls({"CS2R R0, SR_CLOCKLO", test_flag}));
}

TEST(Scratch, KeepsClearOfMatrixRegisters) {
  const instrument::Scratch scratch(kernel_from({"HGMMA.64x8x16.F32 R4, R12, gdesc[UR4], R4"}));
  EXPECT_EQ(scratch.quad.index, 8);
  EXPECT_EQ(scratch.pair.index, 16);
  EXPECT_THROW(instrument::Scratch(kernel_from({"HGMMA.64x32x16.F32 R0, gdesc[UR4], R0"})), InputError);
}

}  // namespace
}  // namespace warpstack::test
