#include <fmt/format.h>

#include "command_test.hpp"
#include "support/paths.hpp"

namespace warpstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Correlate : public CommandTest {
 protected:
  Correlate() { std::filesystem::copy(fixture_path("study"), folder.path()); }
};
using Report = Correlate;

TEST_F(Correlate, GivesEachCountersErrorsWhateverTheMeasurementsFormat) {
  for (const std::string file : {"profile-1.csv", "ncu-raw.csv", "ncu-details.csv"}) {
    const nlohmann::json result = json_of("correlate result-1.json --measured " + file);
    const nlohmann::json& cycles = result.at("counters").at("cycles");
    EXPECT_EQ(cycles.at("kernels"), 3);
    EXPECT_NEAR(cycles.at("mean_pct"), 10, 1e-9);
    EXPECT_NEAR(cycles.at("bias_pct"), -10.0 / 3, 1e-9);
    EXPECT_EQ(cycles.at("worst").at(0).at("id"), 2);
    EXPECT_NEAR(result.at("counters").at("cycles_long").at("mean_pct"), 20, 1e-9);
    EXPECT_EQ(result.at("counters").at("dram_read_sectors").at("missing"), 1);
    EXPECT_EQ(result.at("clocks"), "nominal");
  }
  EXPECT_THAT(output_of("correlate result-1.json --measured profile-1.csv"),
              ContainsRegex("cycles +3 +10.0% +10.0% +20.0% +20.0% +-3.3%"));
}

TEST_F(Correlate, StillWritesTheFirstVersionOfItsJson) {
  const nlohmann::json now = json_of("correlate --measured profile-1.csv result-1.json --counter cycles").flatten();
  const nlohmann::json first = nlohmann::json::parse(read_file(folder / "correlation-1.json")).flatten();
  for (const auto& [key, value] : first.items()) {
    if (value.is_number_float()) {
      EXPECT_NEAR(now.at(key), value, 1e-9) << key;
    } else {
      EXPECT_EQ(now.at(key), value) << key;
    }
  }
}

TEST_F(Correlate, ASummaryGivesItsAverages) {
  folder.write(
      "summary.csv",
      "Process ID,Kernel Name,Block Size,Grid Size,Invocations,Metric Name,Metric Unit,Minimum,Maximum,Average\n"
      "9,add_one,32,1,10,Elapsed Cycles,cycle,3500,3530,3512\n9,add_one,32,1,10,Duration,us,1,3,2\n");
  const nlohmann::json result = json_of("correlate trace --measured summary.csv");
  ASSERT_EQ(result.at("pairs").size(), 1);
  EXPECT_EQ(result.at("pairs").at(0).at("measured").at("cycles"), 3512);
  EXPECT_EQ(result.at("pairs").at(0).at("measured").at("duration_ns"), 2000);
  EXPECT_THAT(result.at("warnings").dump(), HasSubstr("the average of 10 measured launches with that of 1 simulated"));
}

TEST_F(Correlate, TheFoldersOfAccelSimsRunHwAreWorkloadsWithRepeats) {
  const auto write_export = [&](const std::string& path, const std::string& metric, const std::string& value) {
    folder.write(path,
                 "ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n0,add_one," + metric + ",," + value + '\n');
  };
  for (const std::string app : {"a", "b"}) {
    ASSERT_EQ(shell(fmt::format("mkdir -p hw/{0}/NO_ARGS {0}/NO_ARGS; cp -r trace {0}/NO_ARGS/traces", app)).status, 0);
    const std::string start = "hw/" + app + "/NO_ARGS/24.10.2";
    write_export(start + "1-Monday--09:00:00.csv.gpc__cycles_elapsed.0", "gpc__cycles_elapsed.avg", "1");
    write_export(start + "2-Tuesday--09:00:00.csv.gpc__cycles_elapsed.0", "gpc__cycles_elapsed.avg", "4000");
    write_export(start + "2-Tuesday--09:00:00.csv.gpc__cycles_elapsed.1", "gpc__cycles_elapsed.avg",
                 app == "a" ? "5000" : "6000");
    write_export(start + "2-Tuesday--09:00:00.csv.nsight", "smsp__inst_executed.sum", "4");
  }
  const nlohmann::json pairs =
      json_of("correlate b/NO_ARGS/traces/kernelslist.g a/NO_ARGS/traces --measured hw").at("pairs");
  ASSERT_EQ(pairs.size(), 2);
  EXPECT_EQ(pairs.at(0).at("simulated").at("workload"), "a/NO_ARGS");
  EXPECT_EQ(pairs.at(0).at("measured").at("cycles"), 4500);
  EXPECT_EQ(pairs.at(1).at("measured").at("cycles"), 5000);
  EXPECT_EQ(pairs.at(1).at("measured").at("warp_instructions"), 4);
  expect_refusal("correlate trace --measured a", "holds no export");
}

TEST_F(Correlate, ATraceGivesWhatItsResultsGive) {
  output_of("sim trace --cold --gpu h200 --json trace.json --csv trace.csv");
  const auto counters = [&](const std::string& input) {
    return json_of("correlate --measured ncu-raw.csv " + input).at("counters");
  };
  EXPECT_EQ(counters("trace --gpu h200"), counters("trace.json"));
  EXPECT_EQ(counters("trace.csv").at("cycles").at("mean_pct"), counters("trace.json").at("cycles").at("mean_pct"));
}

TEST_F(Correlate, ReplaysAtMeasuredClocksAndSaysSo) {
  const std::string arguments = "correlate trace --measured profile-1.csv --measured-clocks";
  const nlohmann::json result = json_of(arguments);
  const nlohmann::json slowed = json_of("sim trace --cold --kernel 2 --set sm.clock=1500").at("kernels").at(0);
  EXPECT_EQ(result.at("pairs").at(1).at("simulated").at("cycles"), slowed.at("cycles"));
  EXPECT_EQ(result.at("clocks"), "measured");
  EXPECT_THAT(result.at("warnings").dump(), HasSubstr("dram.clock stays nominal"));
  EXPECT_THAT(output_of(arguments), HasSubstr("at each kernel's measured clocks"));

  folder.write("bare.csv", "name,cycles\nadd_one,4000\n");
  expect_refusal("correlate trace --measured bare.csv --measured-clocks", "bare.csv:2: has no sm_mhz; collect gpc__");
  expect_refusal("correlate result-1.json --measured bare.csv --measured-clocks", "needs its trace");
}

TEST_F(Correlate, LaysTimelinesOverEachOtherFromTheFirstInstruction) {
  const nlohmann::json pair = json_of("correlate result-1.json --measured profile-1.csv").at("pairs").at(0);
  EXPECT_EQ(pair.at("simulated").at("timeline").at("series"),
            nlohmann::json::parse(R"({"warp_instructions": [900, 700], "l2_sectors": [30, 15]})"));
  const nlohmann::json replayed = json_of("correlate trace --measured profile-1.csv").at("pairs").at(0);
  EXPECT_EQ(replayed.at("simulated").at("timeline").at("interval_ns"), 1000);
  EXPECT_GT(replayed.at("simulated").at("timeline").at("series").at("warp_instructions").at(0), 0);
}

TEST_F(Correlate, ComparesACounterThatItHasNeverHeardOf) {
  folder.write("a.csv", "name,power_w\nk,330\n");
  folder.write("b.csv", "name,power_w\nk,300\n");
  EXPECT_NEAR(json_of("correlate a.csv --measured b.csv").at("counters").at("power_w").at("mean_pct"), 10, 1e-9);
}

TEST_F(Correlate, TellsWorkloadsApartByTheirFilesNames) {
  folder.write("suite.csv", "workload,name,cycles\ndemo,add_one,3960\ntrace,add_one,1\n");
  const nlohmann::json pairs = json_of("correlate --measured suite.csv trace/kernelslist.g result-1.json").at("pairs");
  ASSERT_EQ(pairs.size(), 2);
  EXPECT_EQ(pairs[0].at("simulated").at("cycles"), 3960) << "the result's trace is demo.wst";
  EXPECT_EQ(pairs[1].at("simulated").at("workload"), "trace");
}

TEST_F(Correlate, NeverDropsAKernelSilently) {
  folder.write("hw.csv", "name,cycles\nadd_one,4000\nlost,1\n");
  const Outcome outcome = shell("warpstack correlate result-1.json --measured hw.csv --csv out.csv --json out.json");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("1 kernel paired, 3 unpaired"));
  EXPECT_THAT(outcome.err, HasSubstr("hw.csv:3: lost has no partner: no simulated kernel has its name; choose"));
  EXPECT_THAT(outcome.err, HasSubstr("hw.csv: has no duration_ns, warp_instructions"));
  EXPECT_THAT(read_file(folder / "out.csv"), HasSubstr("\"\",,\"lost\",,,,,,,only measured,,,\n"));
  EXPECT_EQ(nlohmann::json::parse(read_file(folder / "out.json")).at("unpaired").size(), 3);
}

TEST_F(Correlate, WarnsOfUnlikeCaches) {
  output_of("sim trace --json warm.json");
  EXPECT_THAT(shell("warpstack correlate warm.json --measured profile-1.csv").err, HasSubstr("simulate with --cold"));
  EXPECT_EQ(json_of("correlate trace --measured ncu-raw.csv --warm").at("simulated").at("cold"), false);
}

TEST_F(Correlate, RefusesWithACauseAndACureAndKeepsOldOutput) {
  folder.write("old.json", "old");
  folder.write("other.csv", "name,cycles\nother,1\n");
  folder.write("watts.csv", "name,board_w\nadd_one,1\n");
  const std::string start = "correlate result-1.json --json old.json --measured ";
  expect_refusal(start + "other.csv", "no kernel has a partner");
  expect_refusal(start + "watts.csv", "has no counter that the simulation has; measure with 'warpstack profile'");
  expect_refusal(start + "ncu-raw.csv --counter l2_read_sectors", "--metrics lts__t_sectors_srcunit_tex_op_read.sum");
  expect_refusal(start + "ncu-raw.csv --counter cylces", "did you mean 'cycles'?");
  expect_refusal(start + "correlation-1.json", "is a correlation");
  expect_refusal(start + "absent.csv", "absent.csv: cannot read");
  expect_refusal(start + "ncu-raw.csv --csv ncu-raw.csv", "is also an input");
  expect_refusal("correlate result-1.json", "--measured is required");
  EXPECT_EQ(read_file(folder / "old.json"), "old");
}

TEST_F(Correlate, KeepsANameTextInCsvAndHtml) {
  folder.write("hw.csv", "name,cycles,duration_ns\n\"=</script><b>\"\"x\",1,1\n");
  const std::string table = output_of("correlate hw.csv --measured hw.csv --json c.json --csv -");
  EXPECT_THAT(table, HasSubstr(",\"'=</script><b>\"\"x\","));
  for (const std::string input : {"c.json", "hw.csv"}) {
    const std::string page = output_of("report -o - " + input);
    EXPECT_THAT(page, HasSubstr(R"(=\u003c/script>\u003cb>\"x)"));
    EXPECT_EQ(page.find("</script><b>"), std::string::npos);
  }
}

TEST_F(Report, StaysSmallAndCountsEveryLaunchOfALongRun) {
  std::string rows = "name,duration_ns\n";
  for (int n = 1; n <= 1000; ++n) rows += "k" + std::to_string(n) + ',' + std::to_string(n) + '\n';
  folder.write("long.csv", rows);
  const std::string page = output_of("report long.csv -o -");
  const std::size_t start = page.find('\n', page.find("id=\"data\""));
  const auto kernels = nlohmann::json::parse(page.substr(start, page.find("</script>") - start)).at("kernels");
  ASSERT_EQ(kernels.size(), 200);
  EXPECT_EQ(kernels.front().at("name"), "k1000");
  EXPECT_EQ(kernels.back().at("name"), "801 other kernels");
  EXPECT_EQ(kernels.back().at("runs").at(0).at("counters").at("duration_ns"), 801 * 802 / 2);
}

TEST_F(Report, RefusesWhatItCannotDrawAndKeepsOldOutput) {
  folder.write("old.html", "old");
  folder.write("untimed.csv", "name,cycles\nk,1\n");
  expect_refusal("report untimed.csv -o old.html", "untimed.csv:2: has no duration_ns");
  expect_refusal("report trace -o old.html", "is a trace; simulate it");
  expect_refusal("report result-1.json correlation-1.json -o old.html", "needs a report of its own");
  expect_refusal("report result-1.json -o result-1.json", "is also an input");
  expect_refusal("report 1 2 3 4 5 6 7 8 9 -o old.html", "at most 8 runs");
  EXPECT_EQ(read_file(folder / "old.html"), "old");
}

}  // namespace
}  // namespace warpstack::test
