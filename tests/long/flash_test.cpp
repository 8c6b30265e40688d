#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

/// A row of MQSim's results.
struct MqsimRun : std::map<std::string, std::string> {
  [[nodiscard]] double number(const std::string& column) const { return std::stod(at(column)); }

  [[nodiscard]] nlohmann::json replay(const std::string& options = "") const {
    const Outcome outcome =
        run_shell(shared_path("mqsim"), "warpstack flash replay traces/" + at("trace") +
                                            ".trace.xz --profile configs/" + at("config") + ".xml --json - " + options);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }
};

/// Without the runs in which MQSim's transfers took no time, or that need its host interface and cache.
std::vector<MqsimRun> comparable_mqsim_runs() {
  std::istringstream lines(read_file(shared_path("mqsim/results.csv")));
  std::string header;
  std::getline(lines, header);
  std::vector<MqsimRun> runs;
  for (std::string line; std::getline(lines, line);) {
    MqsimRun run;
    std::istringstream names(header);
    std::istringstream cells(line);
    for (std::string name; std::getline(names, name, ',');) std::getline(cells, run[name], ',');
    if (run["use"] != "ssd" && !run["config"].ends_with("-hbfsim")) runs.push_back(run);
  }
  return runs;
}

TEST(Mqsim, LatenciesAndGcCountsAgree) {
  SKIP_WITHOUT_SHARED("mqsim");
  const std::vector<MqsimRun> runs = comparable_mqsim_runs();
  EXPECT_GT(runs.size(), 50U);
  for (const MqsimRun& run : runs) {
    SCOPED_TRACE(run.at("case"));
    const nlohmann::json result = run.replay("--set gc.concurrent_victims=10");
    EXPECT_EQ(result.at("completed"), run.number("requests"));
    EXPECT_NEAR(result.at("gc_count"), run.number("gc_count"), 0.02 * run.number("gc_count"));
    if (run.at("use") != "exact") continue;
    for (const char* key : {"mean_ns", "p50_ns", "p99_ns", "makespan_ns"}) {
      EXPECT_NEAR(result.at(key), run.number(key), 0.01 * run.number(key)) << key;
    }
  }
}

TEST(Mqsim, TheFastModeFollowsTheReferenceOnEachProfilesReadTraces) {
  SKIP_WITHOUT_SHARED("mqsim");
  int checked = 0;
  for (const MqsimRun& run : comparable_mqsim_runs()) {
    const std::string& trace = run.at("trace");
    if (!trace.starts_with(run.at("config") + "-seqread") && !trace.starts_with(run.at("config") + "-randread"))
      continue;
    const nlohmann::json truth = run.replay();
    const nlohmann::json fast = run.replay("--mode fast");
    EXPECT_NEAR(fast.at("mean_ns").get<double>() / truth.at("mean_ns").get<double>(), 1, 0.1) << trace;
    EXPECT_NEAR(fast.at("makespan_ns").get<double>() / truth.at("makespan_ns").get<double>(), 1, 0.05) << trace;
    ++checked;
  }
  EXPECT_GE(checked, 12);
}

nlohmann::json with_flash(const std::string& arguments) {
  const Outcome outcome = run_shell(source_path("examples"), "warpstack sim " + arguments + " --json -");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return nlohmann::json::parse(outcome.out);
}

TEST(FlashWrites, AFillAndACopyProgramEachPageOnceAtAboutTheDevicesRate) {
  // 2,048 banks, half of them at a time, each erase a block and program 16 pages.
  constexpr double least_ns = 2 * (2e6 + 16 * 75e3);
  // A copy's reads age its pages twice as fast, and with 40 MiB a few are written back before L2 has let go of them.
  for (const char* choice :
       {"--kernel 16", "--kernel 15 --set flash.front_end.buffer=64", "--kernel 16 --flash-mode hybrid"}) {
    SCOPED_TRACE(choice);
    const nlohmann::json result =
        with_flash(std::string("micro.wst --flash ocp-grade2 --place 'size>=16MiB' --skip-baseline ") + choice);
    EXPECT_GT(result.at("total").at("duration_ns"), least_ns);
    EXPECT_LT(result.at("total").at("duration_ns"), 1.5 * least_ns);
    EXPECT_EQ(result.at("total").at("bound"), "flash latency");
    EXPECT_NEAR(result.at("flash").at("pages_programmed"), 32768, 2);
    EXPECT_EQ(result.at("flash").at("limit"), "pending_writes");
  }
}

TEST(FlashWrites, AreTimedByTheReferenceInEveryMode) {
  const TempDir dir;
  const std::string run = "micro.wst --kernel 17 --flash ocp-grade2 --place 'size>=16MiB' --skip-baseline";
  const nlohmann::json truth = with_flash(run + " --flash-requests " + (dir / "reference").string());
  for (const std::string mode : {"fast", "hybrid"}) {
    const nlohmann::json result =
        with_flash(fmt::format("{} --flash-mode {} --flash-requests {}", run, mode, (dir / mode).string()));
    EXPECT_EQ(result.at("total"), truth.at("total"));
    EXPECT_EQ(result.at("warnings"), truth.at("warnings"));
    EXPECT_TRUE(read_file(dir / mode) == read_file(dir / "reference"));
    EXPECT_EQ(result.at("flash").at(mode).at("time_error"), 0);
    EXPECT_EQ(result.at("flash").at(mode).at("occupancy"), 1);
  }
}

TEST(FlashReads, AFastModeStatesTheTrueErrorOfTheRunsTimeIfAllIsChecked) {
  const std::string run = "decode_layer.wst --kernel 6 --flash nominal --place '*gate*' --skip-baseline";
  const double truth = with_flash(run).at("total").at("duration_ns");
  for (const std::string mode : {"fast", "hybrid"}) {
    const std::string fast = std::string(run).append(" --flash-mode ").append(mode);
    const nlohmann::json result = with_flash(fast + " --set flash.fast.check=all");
    const double error = std::abs(result.at("total").at("duration_ns").get<double>() / truth - 1);
    EXPECT_GT(error, 1e-5);
    EXPECT_NEAR(result.at("flash").at(mode).at("time_error"), error, 1e-6);
    EXPECT_GE(result.at("flash").at(mode).at("worst_error"), error - 1e-6);
    const nlohmann::json sampled = with_flash(fast);
    EXPECT_EQ(sampled.at("total").at("duration_ns"), result.at("total").at("duration_ns"));
    EXPECT_TRUE(sampled.at("flash").at(mode).at("time_error").is_null());
  }
}

TEST(FlashBuffer, OneThatIsTooSmallIsNamedAndItsStallsCoverTheSlowdown) {
  const nlohmann::json flash =
      with_flash("decode_layer.wst --kernel 6 --flash ocp-grade2 --place '*gate*' --set flash.front_end.buffer=1")
          .at("flash");
  EXPECT_EQ(flash.at("limit"), "buffer");
  EXPECT_GT(flash.at("stall_share"), 1 - 1 / flash.at("slowdown").get<double>());
}

TEST(FlashSample, GivesTheEnergyBytesLifetimeAndTokensOfTheFullRun) {
  const std::string run =
      "decode_layer.wst --kernel 3-4 --repeat 16 --decode 1 --launch graph --flash ocp-grade2 --place '*.weight' "
      "--skip-baseline";
  const nlohmann::json full = with_flash(run);
  const nlohmann::json sampled = with_flash(run + " --sample");
  for (const char* key :
       {"/flash/energy_j", "/flash/read_bytes", "/flash/lifetime_years", "/tokens/per_s", "/tokens/joules_each"}) {
    const nlohmann::json::json_pointer figure(key);
    EXPECT_NEAR(sampled.at(figure).get<double>() / full.at(figure).get<double>(), 1, 0.03) << key;
  }
}

TEST(FlashBacklog, RequestsThatWaitUnreadKeepTheirArrivalAndTheirOrder) {
  const TempDir folder;
  // With one slot, the n-th of the requests that all arrive at once ends after n idle reads.
  const Outcome outcome = run_shell(
      folder.path(), "yes '0 0 0 32 1' | head -n 1000000 | warpstack flash replay - --set queue.depth=1 --json -");
  const nlohmann::json result = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(result.at("makespan_ns"), 11334e6);
  EXPECT_EQ(result.at("mean_ns"), 11334 * 500'000.5);
  EXPECT_NEAR(result.at("p50_ns"), 11334 * 500e3, 11334 * 500e3 * 0.00025);
}

}  // namespace
}  // namespace warpstack::test
