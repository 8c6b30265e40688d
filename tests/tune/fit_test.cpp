#include "tune/fit.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "base/characters.hpp"
#include "base/parameter_text.hpp"
#include "gpu/config/machines.hpp"
#include "support/paths.hpp"
#include "support/temp_dir.hpp"
#include "tune/synthetic_trace.hpp"

namespace warpstack::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using tune::Finding;
using tune::Measurements;
using tune::Rule;

GivenValues values_of(const std::string& machine, const std::vector<std::string>& overrides = {}) {
  return gpu::read_machine_files(machine, overrides).values;
}

Measurements measurements_of(const std::string& rows) {
  return Measurements::parse(std::string(tune::measurements_header) + rows + "\n", "m.csv");
}

const Measurements& real_h200() {
  static const Measurements all = Measurements::read(source_path("src/hardware/microbench/results/h200.csv"));
  return all;
}

Rule rule_for(const std::string& key) {
  const tune::Rules all = tune::all_rules();
  return *std::ranges::find(all, key, &Rule::key);
}

Finding finding_for(const std::string& key, const Measurements& measurements,
                    const std::vector<std::string>& overrides = {}) {
  return tune::fit(measurements, values_of("h100", overrides), {rule_for(key)}).findings.front();
}

/// The value, or else why there is none.
std::string outcome_for(const std::string& key, const std::string& rows) {
  const Finding finding = finding_for(key, measurements_of(rows));
  if (finding.problem.empty()) return to_toml(finding.given.value);
  EXPECT_EQ(finding.given.value, finding.base);
  return finding.problem;
}

TEST(Rules, EachNameAParameterOfTheirOwnAndNeedARow) {
  const tune::Fit fit = tune::fit(measurements_of("other,row,1,cycles"), values_of("h100"));
  std::set<std::string> keys;
  for (const Finding& finding : fit.findings) {
    EXPECT_TRUE(keys.insert(finding.key).second) << finding.key;
    EXPECT_THAT(finding.problem, HasSubstr("no row for ")) << finding.key;
    EXPECT_EQ(finding.given.value, finding.base) << finding.key;
  }
}

TEST(Rules, ReadARealCard) {
  const std::map<std::string, std::string> expected{
      {"gpc_sizes", "[16, 16, 16, 18, 16, 16, 16, 18]"},
      {"sm.clock", "1980"},
      {"sm.bypass_latency", "1"},
      {"sm.guard_latency", "9"},
      {"sm.barrier_latency", "12"},
      {"sm.barrier_count_latency", "48"},
      {"pipes.fp32.interval", "2"},
      {"pipes.fp64.interval", "2"},
      {"pipes.special_function.latency", "17"},
      {"tensor.mma_rate", "342"},
      {"tensor.fp64_rows", "16"},
      {"l1.latency", "31"},
      {"l1.lookups", "4"},
      {"l1.write_merge_window", "24"},
      {"tma.bank_passes", "0.05"},
      {"l2.fetch_sectors", "2"},
      {"fetch.code_size", "32"},
      {"fetch.prefetch", "3"},
      {"gpc_cache.size", "128"},
      {"launch.code_prefetch", "64"},
      {"launch.warp_interval", "2.8"},
      {"launch.retire_interval", "1.19"},
      {"sm.scheduler", "\"greedy_oldest_cta\""},
  };
  for (const auto& [key, value] : expected) {
    const Finding finding = finding_for(key, real_h200(), {"sm.scheduler=round_robin"});
    EXPECT_EQ(finding.problem, "") << key;
    EXPECT_EQ(to_toml(finding.given.value), value) << key;
  }
}

TEST(Rules, ReadTheAsynchronousUnitsOfARealCard) {
  const auto h100 = Measurements::read(source_path("src/hardware/microbench/results/h100.csv"));
  for (const auto& [key, value] : {std::pair{"tma.copy_interval", "20"},
                                   {"tensor.warpgroup_latency", "45"},
                                   {"tensor.warpgroup_queue", "8"},
                                   {"sync.cluster_latency", "85"}}) {
    EXPECT_EQ(to_toml(finding_for(key, h100).given.value), value) << key;
  }
}

TEST(Rules, TakeDirtyDataAsAShareOfL2) {
  EXPECT_EQ(outcome_for("l2.dirty_ways", "dirty_data,left_by_writes,12800,KiB"), "4");
}

TEST(Rules, NameTheirRowsAsTheOrigin) {
  EXPECT_EQ(finding_for("tensor.latency", real_h200()).given.origin,
            "measured: pipe_latency (HMMA_16816), pipe_interval (HMMA_16816)");
  const Finding fitted = finding_for("sm.jump_latency", real_h200());
  EXPECT_EQ(fitted.given.origin, "fitted to microbenchmark: branch (loop_of_one)");
  EXPECT_EQ(fitted.measured, 28.082);
  EXPECT_NEAR(*fitted.simulated, 28.082, 0.5);
}

TEST(Rules, LeaveTheBaseValueForAnAbsurdRow) {
  const auto clock = [](const std::string& cells) { return outcome_for("sm.clock", "sm_clock,spinning," + cells); };
  EXPECT_EQ(clock("1754.8,MHz"), "1755");
  EXPECT_EQ(clock("1.7548,GHz"), "sm_clock (spinning) at m.csv:2 must be in MHz");
  EXPECT_EQ(clock("fast,text"), "sm_clock (spinning) at m.csv:2 must be in MHz");
  EXPECT_EQ(clock("0,MHz"), "sm_clock (spinning) is zero");
  EXPECT_EQ(clock(",MHz"), "sm_clock (spinning) at m.csv:2 has too few figures");
  EXPECT_EQ(clock("1700 1800,MHz"), "sm_clock (spinning) has 2 figures instead of one");
  for (const char* figure : {"-5", "nan", "-nan", "inf", "1e300"}) {
    EXPECT_THAT(clock(std::string(figure) + ",MHz"), HasSubstr("at m.csv:2 holds "));
  }
  EXPECT_THAT(clock("100,MHz"), HasSubstr("gives 100, and only 247.5 to 10000 is plausible"));
  EXPECT_THAT(outcome_for("l2.slices", "card,memory_bus,5184,bits"), HasSubstr("must be a multiple of l2.partitions"));
  EXPECT_THAT(outcome_for("tensor.mma_rate", "pipe_interval,HMMA_16816,0.5,cycles"), HasSubstr("gives inf"));
  EXPECT_THAT(outcome_for("sm.jump_latency", "branch,loop_of_one,3,cycles/round"),
              HasSubstr("no value from 1 to 80 gives the measured 3 cycles"));
}

TEST(Rules, SpreadGpcsOverThePartitions) {
  const auto sizes = [](const std::string& gpcs, const std::string& partitions) {
    return outcome_for(
        "gpc_sizes", "gpc_map,gpc_by_sm," + gpcs + ",gpc\nl2_partitions,partition_by_sm," + partitions + ",partition");
  };
  EXPECT_EQ(sizes("0 0 0 0 1 1 1 2 2 2 2 2", "0 0 0 0 1 1 1 1 1 1 1 1"), "[3, 5, 4]");
  EXPECT_EQ(sizes("0 0 0 1 1 1 1 2 2", "0 0 0 1 1 1 1 0 0"), "[5, 4]");
  EXPECT_THAT(sizes("0 0 0", "0 0 1"), HasSubstr("put GPC 0 in both partitions"));
  EXPECT_THAT(sizes("0 0 0 1 1 1", "0 0 0 0 0 0"), HasSubstr("one partition 2 GPCs and the other 0"));
  EXPECT_THAT(sizes("0 0 0", "0 0"), HasSubstr("too few figures"));
}

TEST(Rules, DoNotGuessBetweenSchedulersThatLookAlike) {
  EXPECT_THAT(outcome_for("sm.scheduler",
                          "warp_selection,chains=1 warps=8 finish_of_512_by_slot,"
                          "2050 2050 2050 2050 4100 4100 4100 4100,cycles\n"
                          "warp_selection,chains=8 warps=4 finish_of_512_by_slot,512 1024 1536 2048,cycles"),
              HasSubstr("suits greedy_youngest and gto alike"));
}

double number_in(const ParameterValue& value) {
  return std::holds_alternative<double>(value) ? std::get<double>(value)
                                               : static_cast<double>(std::get<std::int64_t>(value));
}

/// A small chip with as many slices and channels for each SM as the whole card has.
const std::vector<std::string> small_card{"gpc_sizes=4,6", "l2.slices=6", "dram.channels=6"};

/// A scoreboard would make each load wait for the one before, since they write the same register.
TEST(SyntheticCode, WaitsAsItsControlBitsSay) {
  const gpu::Settings machine = gpu::make_settings(values_of("h100", small_card));
  const auto cycles = [&](const char* load) {
    return tune::cycles_per_round(machine, [=](tune::WarpCode& code, int, int) { code.access(load, 0, 4); });
  };
  EXPECT_LT(cycles("R2 = LDS R4"), machine.shared.latency);
  EXPECT_GE(cycles("R2 = LDS R2"), machine.shared.latency);
}

TEST(Fit, GivesBackTheMachineThatTheFiguresCameFrom) {
  const GivenValues base = values_of("h100", small_card);
  std::mt19937 random(1);
  for (Rule rule : tune::all_rules()) {
    if (rule.read || rule.key == "sm.scheduler") continue;
    SCOPED_TRACE(rule.key);
    const double factor = 1.2 + static_cast<double>(random() % 30) / 100;
    const double changed = rule.step * std::round(number_in(base.at(rule.key).value) * factor / rule.step);
    GivenValues card = base;
    card[rule.key].value = changed;
    rule.measured = [figure = rule.simulated(gpu::make_settings(card))](tune::Card&) { return figure; };

    const Finding finding = tune::fit(real_h200(), base, {rule}).findings.front();
    ASSERT_EQ(finding.problem, "");
    EXPECT_NEAR(number_in(finding.given.value), changed, 0.04 * changed);
  }
}

TEST(Fit, RepeatsItsRulesUntilTheyAgree) {
  const tune::Rules rules{
      {.key = "l1.latency", .read = [](tune::Card& card) { return card.machine.shared.latency + 10.0; }},
      {.key = "shared.latency", .read = [](tune::Card&) { return 40.0; }}};
  EXPECT_EQ(tune::fit(real_h200(), values_of("h100"), rules).machine.l1.latency, 50);
}

RC_GTEST_PROP(Fit, TakesAnyFigureInARow, ()) {
  static const auto direct = [] {
    tune::Rules rules = tune::all_rules();
    std::erase_if(rules, [](const Rule& rule) { return !rule.read; });
    return rules;
  }();
  const Rule rule = *rc::gen::elementOf(direct);
  // Every row that the rule asks for is made up, in the shape of the real one.
  static const std::string real = read_file(source_path("src/hardware/microbench/results/h200.csv"));
  const std::string benchmarks = finding_for(rule.key, real_h200()).given.origin;
  std::string rows = "other,row,1,cycles\n";
  for (const std::string_view line : split(real, "\n")) {
    const auto cells = split(line, ",");
    if (cells.size() < 4 || benchmarks.find(fmt::format(" {} (", cells[0])) == std::string::npos) continue;
    if (rows.find(fmt::format("{},{},", cells[0], cells[1])) != std::string::npos) continue;
    const char* figure = *rc::gen::element("0", "1e-9", "0.5", "3", "700", "1e11", "-1", "nan");
    const std::vector<const char*> figures(split(cells[2], " ").size(), figure);
    rows += fmt::format("{},{},{},{}\n", cells[0], cells[1], fmt::join(figures, " "), cells[3]);
  }
  const Finding finding = finding_for(rule.key, measurements_of(rows));
  if (finding.problem.empty()) {
    RC_ASSERT(finding.given.origin.starts_with("measured: "));
  } else {
    RC_ASSERT(to_toml(finding.given.value) == to_toml(finding.base));
  }
}

TEST(MachineFile, LoadsAsTheFittedMachineWithAnOriginForEveryValue) {
  TempDir folder;
  const Measurements measurements = Measurements::read(fixture_path("measurements-1.csv"));
  const std::string base = folder.write("base.toml", "extends = 'h200'\nvalidated = true\nl2.ways = 8\n");
  const tune::Fit fit = tune::fit(measurements, values_of(base), {rule_for("sm.clock"), rule_for("l2.clock")});
  const std::string text = tune::machine_file(fit, measurements);
  std::filesystem::remove(base);

  const gpu::Settings loaded = gpu::load_machine(folder.write("mine.toml", text).string());
  EXPECT_THAT(text, HasSubstr("for Made-up GPU"));
  EXPECT_THAT(text, Not(HasSubstr("register_banks")));
  EXPECT_EQ(loaded.name, "mine");
  EXPECT_FALSE(loaded.validated);
  EXPECT_EQ(loaded.sm.clock, 1755);
  for (const Parameter& parameter : loaded.in.declared()) {
    if (parameter.key == "name" || parameter.key == "validated" || parameter.key == "compared") continue;
    EXPECT_NE(parameter.given.origin, "") << parameter.key;
    EXPECT_EQ(parameter.given.value,
              std::ranges::find(fit.machine.in.declared(), parameter.key, &Parameter::key)->given.value)
        << parameter.key;
  }
}

}  // namespace
}  // namespace warpstack::test
