// Each option of `sim` acts or is refused, and no figure covers less than it seems to.

#include <fmt/core.h>

#include "cli/command_test.hpp"

namespace warpstack::test {
namespace {

class SimOptions : public CommandTest {
 protected:
  [[nodiscard]] double nanoseconds_of(const std::string& arguments) const {
    return json_of(arguments).at("total").at("duration_ns");
  }

  /// Makes the first kernel of `trace` draw far more than the limit.
  const std::string hungry = "sim trace --kernel 1 --set power.sm.instruction=3e6";
};

TEST_F(SimOptions, AColdRunTakesTheLaunchCostThatIsAskedFor) {
  const auto launch_cycles = [&](const std::string& options) {
    return json_of("sim trace --kernel 3 " + options).at("total").at("launch_cycles");
  };
  EXPECT_EQ(launch_cycles("--cold --launch graph"), launch_cycles("--launch graph"));
  EXPECT_EQ(launch_cycles("--cold --launch stream"), launch_cycles("--launch stream"));
  EXPECT_GT(launch_cycles("--cold"), launch_cycles("--launch graph"));
}

TEST_F(SimOptions, WhatCouldNotActIsRefused) {
  expect_refusal("sim trace --details --json -", "--details prints tables");
  expect_refusal("sim trace --timeline --csv -", "holds no timeline");
  expect_refusal("sim trace --decode 1 --csv -", "no figures per token");
  expect_refusal("sim trace --sustained --full-clock", "exclude each other");
  expect_refusal("flash replay - --set front_end.prefetch=4", "needs --front-end");
  expect_refusal("sweep s.toml --max-pending 5", "needs --slurm");
}

TEST_F(SimOptions, ThePowerLimitSlowsWhatIsSustainedAndNotAShortRun) {
  const double sustained = nanoseconds_of(hungry + " --sustained");
  const double single = nanoseconds_of(hungry);
  EXPECT_GT(sustained, 1.05 * single);
  EXPECT_EQ(nanoseconds_of(hungry + " --decode 1"), sustained);
  EXPECT_EQ(nanoseconds_of(hungry + " --set power.board.limit=700"), sustained);
  EXPECT_EQ(nanoseconds_of(hungry + " --decode 1 --perfetto events.json"), sustained);
  EXPECT_EQ(nanoseconds_of(hungry + " --decode 1 --full-clock"), single);
  folder.write("capped.toml", "board.limit = 700\n");
  EXPECT_EQ(nanoseconds_of(hungry + " --power capped.toml"), sustained);
}

TEST_F(SimOptions, ThePowerLimitSlowsALongRun) {
  const auto is_throttled = [&](int passes) {
    const nlohmann::json result = json_of(
        fmt::format("sim trace --kernel 3 --set launch.stream=1e5 --set power.board.launch=7e4 --loop {}", passes));
    return result.at("power").at("throttled").get<bool>();
  };
  EXPECT_FALSE(is_throttled(90));
  EXPECT_TRUE(is_throttled(110));
}

TEST_F(SimOptions, ATraceThatLacksCtasIsMarkedAndGivesNoTokenRate) {
  EXPECT_TRUE(json_of("sim trace").at("trace").at("complete"));
  ASSERT_EQ(shell("sed -i 's/^-grid dim = (2,/-grid dim = (9,/' trace/kernel-2.traceg").status, 0);
  EXPECT_FALSE(json_of("sim trace").at("trace").at("complete"));
  EXPECT_THAT(output_of("sim trace"), testing::HasSubstr("incomplete: kernel 2 lacks CTAs"));
  expect_refusal("sim trace --decode 1", "need the whole step, but kernel 2 lacks CTAs");
  EXPECT_GT(json_of("sim trace --decode 1 --kernel 1,3").at("tokens").at("per_s"), 0);
}

TEST_F(SimOptions, GlobalAccessesAtAddressZeroGetAWarning) {
  write_trace("null",
              TraceBuilder().kernel({}, {"0000 ffffffff 1 R2 LDG.E 1 R2 4 1 0x0 0", "0010 ffffffff 0 EXIT 0 0"}));
  EXPECT_THAT(json_of("sim null").at("warnings").at(0), testing::HasSubstr("global accesses at address 0"));
}

TEST_F(SimOptions, TheRunIsBoundByWhatBoundsMostOfItsKernelsTime) {
  const nlohmann::json result = json_of("sim trace");
  std::map<std::string, double> times;
  for (const nlohmann::json& kernel : result.at("kernels"))
    times[kernel.at("bound")] += kernel.at("duration_ns").get<double>();
  for (const auto& [bound, time] : times) EXPECT_GE(times.at(result.at("total").at("bound")), time) << bound;
}

TEST_F(SimOptions, ASweepSimulatesAgainWhatWasDamagedInItsCache) {
  folder.write("s.toml", "trace = 'trace'\nkernel = '3'\n");
  output_of("sweep s.toml");
  const std::string cycles = shell("cut -d, -f6 s.sweep/results.csv").out;
  for (const std::string file : {"figures", "result.json"}) {
    const Outcome outcome = shell("run=$(echo s.sweep/runs/*); truncate -s 40 $run/" + file +
                                  "; echo warpstack-check >$run/checkpoint; warpstack sweep s.toml");
    EXPECT_THAT(outcome.out, testing::HasSubstr("1 to simulate\n1 done\n")) << file;
    EXPECT_EQ(shell("cut -d, -f6 s.sweep/results.csv").out, cycles);
  }
}

TEST_F(SimOptions, ASweepPassesOnTheTextOfWarnings) {
  write_trace("odd", TraceBuilder().kernel({}, {"0000 ffffffff 0 FROB 0 0", "0010 ffffffff 0 EXIT 0 0"}));
  folder.write("s.toml", "trace = ['odd', 'trace']\nset.sm.runs_unknown_opcodes = true\n");
  const std::string warning = "unknown opcodes, timed as integer instructions: FROB";
  EXPECT_THAT(shell("warpstack sweep s.toml").err, testing::StartsWith("warpstack: warning: trace=odd: " + warning));
  EXPECT_THAT(read_file(folder / "s.sweep/results.csv"), testing::HasSubstr(",1,\"" + warning));
}

}  // namespace
}  // namespace warpstack::test
