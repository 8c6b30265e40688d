#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "gpu/config/machines.hpp"
#include "support/input_error.hpp"
#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"
#include "support/trace_builder.hpp"
#include "tune/power/activity_rows.hpp"
#include "tune/power/least_squares.hpp"
#include "tune/power/power_fit.hpp"

namespace warpstack::test {
namespace {

std::string measured_h100_power() { return read_file(source_path("src/hardware/microbench/results/power/h100.csv")); }

tune::PowerMeasurements power_loads_in(const std::string& csv) {
  return tune::power_measurements_in(tune::Measurements::parse(csv, "m.csv"), "m.csv");
}

std::string without_rows(std::string csv, const std::string& start) {
  for (std::size_t at = csv.find('\n' + start); at != std::string::npos; at = csv.find('\n' + start, at)) {
    csv.erase(at, csv.find('\n', at + 1) - at);
  }
  return csv;
}

/// At the best factors, no column that is in use can gain either way, and no other can gain by growing.
TEST(NonNegativeLeastSquares, MeetsTheConditionsOfTheOptimum) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<tune::Column> columns(1 + random() % 8, tune::Column(1 + random() % 12));
    tune::Column rest(columns[0].size());
    for (tune::Column& column : columns)
      std::ranges::generate(column, [&] { return random() % 4 == 0 ? 0 : normal(random); });
    std::ranges::generate(rest, [&] { return normal(random); });
    columns.push_back(columns[0]);
    const std::vector<double> factors = tune::non_negative_least_squares(columns, rest);
    for (std::size_t n = 0; n < columns.size(); ++n) {
      for (std::size_t row = 0; row < rest.size(); ++row) rest[row] -= factors[n] * columns[n][row];
    }
    for (std::size_t n = 0; n < columns.size(); ++n) {
      const double gain = std::inner_product(rest.begin(), rest.end(), columns[n].begin(), 0.0);
      ASSERT_GE(factors[n], 0) << trial;
      ASSERT_LT(factors[n] > 0 ? std::abs(gain) : gain, 1e-6) << trial;
    }
  }
}

TEST(PowerFit, FindsTheCoefficientsThatMadeTheMeasurements) {
  const power::Model truth =
      power::make_model(power::read_model_files("h100", {"board.idle=100", "heat.idle=30", "heat.leakage=1",
                                                         "memory.tma=77", "voltage.slope=0.9", "voltage.floor=0.76"})
                            .values);
  tune::PowerMeasurements measured = power_loads_in(measured_h100_power());
  measured.idle = {{100, 30}, {110, 40}};
  for (tune::PowerLoad& load : measured.loads) {
    const power::Draw draw = power::draw_at(truth, load.activity, load.activity.megahertz);
    load.board = {draw.watts(), draw.celsius};
  }
  const power::Model found = tune::fit_power(measured, gpu::load_machine("h100"), "m.csv");
  for (const Parameter& parameter : truth.in.declared()) {
    if (const auto* value = std::get_if<double>(&parameter.given.value)) {
      const auto other = std::ranges::find(found.in.declared(), parameter.key, &Parameter::key);
      EXPECT_NEAR(std::get<double>(other->given.value), *value, 2e-3 * *value) << parameter.key;
    }
  }
}

TEST(PowerFit, RecordsTheDesignThatTheCardReports) {
  const power::Design design =
      tune::fit_power(power_loads_in(measured_h100_power()), gpu::load_machine("h200", {"l1.size=300"}), "m.csv")
          .design;
  EXPECT_EQ(design.l2_size, 51200);
  EXPECT_EQ(design.memory_bus, 5120);
  EXPECT_EQ(design.l2_slices, 80);
  EXPECT_EQ(design.l1_size, 300);
}

TEST(PowerFit, MakesNothingUp) {
  const auto refusal = [](const std::string& csv) {
    return input_error_of([&] { tune::fit_power(power_loads_in(csv), gpu::load_machine("h100"), "m.csv"); });
  };
  const std::string all = measured_h100_power();
  EXPECT_THAT(refusal(without_rows(all, "power_count,wgmma fp8")),
              testing::HasSubstr("no usable load shows the energy of tensor.fp8"));
  EXPECT_THAT(refusal(without_rows(all, "power,idle")), testing::HasSubstr("has no power of the idle board"));
  EXPECT_THAT(power_loads_in(without_rows(all, "power_launch,fadd")).warnings,
              testing::ElementsAre(testing::HasSubstr("'fadd' is left out: no row for power_launch")));
}

TEST(PowerFit, GivesTheBuiltInModels) {
  TempDir folder;
  const Outcome outcome =
      run_shell(folder.path(),
                fmt::format("{} warpstack . && for file in *; do diff $file {}/$file || exit; done",
                            shell_word(source_path("scripts/update-power")), shell_word(source_path("configs/power"))));
  EXPECT_EQ(outcome.status, 0) << "run scripts/update-power\n" << outcome.out << outcome.err;
}

TEST(PowerActivity, StretchesEachLoadAlongAStraightLine) {
  const auto adds = [](int count) { return Lines(count, "0000 ffffffff 1 R1 FADD 1 R1 0"); };
  TempDir folder;
  TraceBuilder()
      .kernel({}, adds(1))
      .kernel({}, adds(4))
      .kernel({}, adds(5))
      .kernel({}, adds(5))
      .kernel({}, adds(7))
      .write(folder.path());
  const gpu::Settings machine = gpu::load_machine("h100");
  const std::string listing = "power_stretch,short,1,times\npower_stretch,long,100,times\n";
  const std::string rows = tune::activity_rows(folder.path(), listing, machine);
  EXPECT_THAT(rows, testing::HasSubstr("power_count,short/warp_instructions,4,count\n"));
  EXPECT_THAT(rows, testing::HasSubstr("power_count,long/warp_instructions,203,count\n"));
  EXPECT_THAT(input_error_of([&] { tune::activity_rows(folder.path(), listing + listing, machine); }),
              testing::HasSubstr("the trace ends before"));
}

}  // namespace
}  // namespace warpstack::test
