#include <fmt/core.h>

#include "command_test.hpp"
#include "support/paths.hpp"

namespace warpstack::test {
namespace {

class Power : public CommandTest {
 protected:
  [[nodiscard]] Outcome profile_power(const std::string& arguments) const {
    return shell("LD_LIBRARY_PATH=" + shell_word(WARPSTACK_PROGRAM_DIR "/../mocks") + " warpstack profile --power " +
                 arguments);
  }

  static double sum_of(const nlohmann::json& numbers) {
    double sum = 0;
    for (const double number : numbers) sum += number;
    return sum;
  }

  /// Makes the first kernel of `trace` draw far more than the limit.
  const std::string hungry_ = "sim trace --kernel 1 --set power.sm.instruction=3e6";
};

TEST_F(Power, ComponentsKernelsAndIntervalsAddUp) {
  const nlohmann::json result = json_of("sim trace --interval 100");
  double joules = 0;
  for (const nlohmann::json& kernel : result.at("kernels")) {
    const double watts = kernel.at("power_w");
    const double ns = kernel.at("duration_ns");
    EXPECT_GT(watts, result.at("power").at("model").at("board").at("idle"));
    EXPECT_NEAR(sum_of(kernel.at("power")), watts, 1e-9);
    EXPECT_NEAR(kernel.at("energy_j"), watts * ns * 1e-9, 1e-12);
    const nlohmann::json& series = kernel.at("timeline").at("power_w");
    const double missing_ns = 100 * static_cast<double>(series.size()) - ns;
    EXPECT_NEAR(100 * sum_of(series) - missing_ns * series.back().get<double>(), watts * ns, 1e-3);
    joules += kernel.at("energy_j").get<double>();
  }
  EXPECT_NEAR(result.at("total").at("energy_j"), joules, 1e-12);
}

TEST_F(Power, StaysAtTheLimitAndSaysAtWhichClock) {
  const nlohmann::json total = json_of(hungry_).at("total");
  EXPECT_NEAR(total.at("power_w"), 700, 0.1);
  EXPECT_GT(total.at("unlimited_power_w"), 1000);
  EXPECT_LT(total.at("sustained_mhz"), 1900);
  EXPECT_THAT(output_of(hungry_), testing::HasSubstr("The limit of 700 W holds the clock near"));
}

TEST_F(Power, SustainedSimulatesAtThatClock) {
  const nlohmann::json result = json_of(hungry_ + " --sustained");
  EXPECT_LT(result.at("gpu").at("sm").at("clock"), 1900);
  EXPECT_NEAR(result.at("total").at("unlimited_power_w"), 696.5, 3.5);
  EXPECT_GT(result.at("total").at("duration_ns"), json_of(hungry_).at("total").at("duration_ns"));
  EXPECT_EQ(json_of("sim trace --sustained").at("total"), json_of("sim trace").at("total"));
}

TEST_F(Power, AMachineFileGetsThePowerOfTheSameChangesBySet) {
  folder.write("mine.toml", "l2.slices = 160\n");
  const nlohmann::json total = json_of("sim trace --gpu mine.toml").at("total");
  EXPECT_EQ(total, json_of("sim trace --set l2.slices=160 --set dram.channels=160").at("total"));
  EXPECT_GT(total.at("power").at("constant_w"), json_of("sim trace").at("total").at("power").at("constant_w"));
}

TEST_F(Power, ACardsFileThatNamesNoDesignIsForTheMachinesOriginal) {
  folder.write("card.toml", "architecture = 90\nboard.idle = 100\nboard.limit = 600\n");
  const auto board = [&](const std::string& more) {
    return json_of("sim trace --gpu h200 --power card.toml " + more).at("power").at("model").at("board");
  };
  EXPECT_EQ(board("").at("idle"), 100);
  const nlohmann::json larger = board("--set gpc_sizes=[64,64,64,64,8]");
  EXPECT_NEAR(larger.at("idle"), 145, 1e-9);
  EXPECT_GT(larger.at("limit"), 900);
}

TEST_F(Power, ALimitInAFileOfChangesIsForTheMachineAsItIs) {
  folder.write("capped.toml", "board.limit = 500\n");
  const nlohmann::json power = json_of("sim trace --power capped.toml --set l2.slices=160").at("power");
  EXPECT_EQ(power.at("model").at("board").at("limit"), 500);
}

TEST_F(Power, AnExtrapolatedVoltageIsAmongTheWarnings) {
  EXPECT_THAT(json_of("sim trace --set sm.clock=2400").at("warnings").dump(), testing::HasSubstr("voltage curve"));
  EXPECT_THAT(json_of("sim trace --set sm.clock=2400 --power none").at("warnings").dump(),
              testing::Not(testing::HasSubstr("voltage curve")));
}

TEST_F(Power, AMachineWithoutCoefficientsSaysSo) {
  const nlohmann::json result = json_of("sim trace --gpu v100");
  EXPECT_FALSE(result.at("total").contains("power_w"));
  EXPECT_THAT(result.at("power").at("unavailable"), testing::HasSubstr("v100 has no power coefficients"));
  EXPECT_THAT(output_of("sim trace --gpu v100"), testing::HasSubstr("No power: v100 has no"));
  expect_refusal("sim trace --gpu v100 --sustained", "needs a power model");
  expect_refusal("sim trace --power none --set power.board.limit=500", "has nothing to change");
  expect_refusal("sim trace --power h10", "did you mean 'h100'?");
}

TEST_F(Power, WarmsTheFlashAndCountsIt) {
  const std::string placed = hungry_ +
                             " --flash nominal --place 0x0+1MiB --cold --set flash.thermal.enabled=true --set "
                             "flash.thermal.time_constant=1e-6";
  const nlohmann::json result = json_of(placed);
  const nlohmann::json& total = result.at("total");
  const double flash_joules =
      total.at("power").at("hbf_w").get<double>() * total.at("duration_ns").get<double>() * 1e-9;
  EXPECT_NEAR(flash_joules / result.at("flash").at("energy_j").get<double>(), 1, 1e-6);
  const auto final_celsius = [&](const std::string& more) {
    return json_of(placed + more).at("flash").at("thermal").at("final_c").get<double>();
  };
  EXPECT_GT(final_celsius(" --set power.heat.idle=90"), final_celsius("") + 5);
  EXPECT_EQ(final_celsius(" --set power.heat.idle=90 --set flash.thermal.gpu=60"),
            final_celsius(" --set flash.thermal.gpu=60"));
}

TEST_F(Power, IsInTheCsvAndInPerfetto) {
  const std::string csv = output_of("sim trace --kernel 1 --csv - --perfetto events.json");
  const std::string heading = csv.substr(0, csv.find('\n'));
  EXPECT_THAT(heading, testing::HasSubstr(",power_w,energy_j,"));
  EXPECT_EQ(std::ranges::count(csv, ','), 2 * std::ranges::count(heading, ','));
  EXPECT_THAT(read_file(folder / "events.json"), testing::HasSubstr("stream 0 power"));
}

TEST_F(Power, ProfileMeasuresACommandAndCorrelateComparesItsRun) {
  const Outcome outcome = profile_power("-o loop.csv -- sh -c 'echo mine; sleep 1.05'");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "mine\n");
  EXPECT_THAT(read_file(folder / "loop.csv"), testing::ContainsRegex("\n.loop.,[0-9.]+,1590,.*,warm,.Fake H100.\n"));
  output_of("sim trace --json run.json");
  for (const char* simulated : {"trace", "run.json"}) {
    const nlohmann::json pairs = json_of(fmt::format("correlate {} --measured loop.csv", simulated)).at("pairs");
    ASSERT_EQ(pairs.size(), 1);
    EXPECT_EQ(pairs.at(0).at("simulated").at("power_w"), json_of("sim trace").at("total").at("power_w"));
    EXPECT_EQ(pairs.at(0).at("measured").at("sustained_mhz"), 1590);
  }
  expect_refusal("correlate trace --measured loop.csv --gpu v100", "v100 has no power coefficients");
}

TEST_F(Power, ProfileGivesNoFigureThatItDoesNotHave) {
  folder.write("loop.csv", "older");
  EXPECT_THAT(profile_power("-o loop.csv -- false").err, testing::HasSubstr("false ended with status 1"));
  EXPECT_THAT(profile_power("-o loop.csv --device 3 -- true").err, testing::HasSubstr("there is no GPU 3"));
  EXPECT_THAT(profile_power("-o loop.csv -- no-such-program").err, testing::HasSubstr("cannot run"));
  EXPECT_EQ(read_file(folder / "loop.csv"), "older");
  expect_refusal("profile --power --warm -o loop.csv -- true", "takes only -o and --device");
  expect_refusal("profile --device 1 -o loop.csv -- true", "--device needs --power");
}

}  // namespace
}  // namespace warpstack::test
