#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/node_builder.hpp"
#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

using testing::HasSubstr;

class Browser : public testing::Test {
 protected:
  void SetUp() override {
    if (run_shell(folder.path(), "command -v chromium-headless-shell").status != 0) {
      GTEST_SKIP() << "needs chromium-headless-shell";
    }
    std::filesystem::copy(fixture_path("study"), folder.path());
  }

  void warpstack(const std::string& arguments) const {
    const Outcome outcome = run_shell(folder.path(), "warpstack " + arguments);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  /// Opens the report of `inputs` with no network. In what is returned, `<` and `>` are `%3C` and `%3E`.
  nlohmann::json opened(const std::string& inputs) {
    warpstack("report -o page.html " + inputs);
    return opened_page("page.html");
  }

  nlohmann::json opened_page(const std::string& page) {
    const std::string reader = read_file(source_path("tests/long/page_reader.js"));
    folder.write("page.html", read_file(folder / page) + "<script>" + reader + "</script>");
    const Outcome outcome = run_shell(folder.path(),
                                      "chromium-headless-shell --no-sandbox --disable-gpu --user-data-dir=profile "
                                      "--host-resolver-rules='MAP * ~NOTFOUND' --window-size=1200,900 "
                                      "--virtual-time-budget=60000 --dump-dom \"file://$PWD/page.html\"");
    const std::size_t start = outcome.out.find("SEEN") + 4;
    nlohmann::json seen = nlohmann::json::parse(outcome.out.substr(start, outcome.out.rfind("SEEN") - start));
    EXPECT_EQ(seen.at("problems"), nlohmann::json::array());
    return seen;
  }

  TempDir folder;
};

TEST_F(Browser, ARunOpensWithItsBound) {
  const nlohmann::json seen = opened("result-1.json");
  EXPECT_EQ(seen.at("title"), "Bound by global_memory latency");
  EXPECT_EQ(seen.at("sections"),
            "Time by layer; Time by kernel; Stalls; Busiest units; Roofline; Memory traffic; Memory chart; Occupancy; "
            "Timelines; Hottest instructions");
  EXPECT_THAT(seen.at("charts"),
              testing::IsSupersetOf({"Roofline", "Bytes at each level", "warp_instructions over time"}));
  EXPECT_THAT(seen.at("text"), HasSubstr("762 \u00b5s"));
  EXPECT_THAT(seen.at("text"), HasSubstr("add.cu:12"));
}

TEST_F(Browser, SeveralRanksShowTheirCommunication) {
  NodeBuilder node(2);
  for (const std::uint32_t rank : {0, 1}) node.on(rank).sleep(1024).call(trace::Collective::Kind::all_gather, 64 * mib);
  node.write(folder / "two.wst");
  warpstack("sim two.wst --timeline --json two.json");
  const nlohmann::json seen = opened("two.json");
  EXPECT_EQ(seen.at("title"), "Bound by communication");
  EXPECT_THAT(seen.at("sections"), HasSubstr("Time by rank; Collectives; Time by kernel"));
  EXPECT_THAT(seen.at("text"), HasSubstr("all-gather\t2\t67.1 MB\tring"));
}

TEST_F(Browser, AComparisonShowsTheRatioAndWhatDiffers) {
  const std::string sim = "sim " + shell_word(source_path("examples/strided")) + " --timeline";
  warpstack(sim + " --json base.json");
  warpstack(sim + " --set dram.clock=1300 --json slow.json");
  const nlohmann::json seen = opened("base.json slow.json result-1.json");
  EXPECT_THAT(seen.at("title"), testing::ContainsRegex("slow takes 1\\.[5-9].* the time of base"));
  EXPECT_THAT(seen.at("text"), HasSubstr("dram.clock\t2619\t1300"));
}

TEST_F(Browser, ACorrelationHasScatterPlotsAndOverlaidTimelines) {
  const nlohmann::json seen = opened("correlation-1.json");
  EXPECT_EQ(seen.at("title"), "Mean error in cycles: 10.0%");
  EXPECT_THAT(seen.at("charts"), testing::ElementsAre("cycles, simulated against measured",
                                                      "warp_instructions over time", "l2_sectors over time"));
}

TEST_F(Browser, ASweepHasAPlotForEachAxis) {
  std::filesystem::copy(fixture_path("version-1.wst"), folder / "a.wst");
  folder.write("s.toml",
               "trace = 'a.wst'\nset.dram.latency = [100, 300, 9000]\n"
               "[[case]]\nlabel.card = '<img src=x>'\n[[case]]\nlabel.card = 'new'\ngpu = 'h200'\n");
  warpstack("sweep s.toml");
  const nlohmann::json seen = opened_page("s.sweep/report.html");
  EXPECT_EQ(seen.at("sections"), "Speed-up; What matters most; Sensitivity; Runs");
  EXPECT_THAT(seen.at("charts"), testing::ElementsAre("Time against card", "Time against dram.latency"));
  EXPECT_THAT(seen.at("text"), HasSubstr("%3Cimg src=x%3E"));
}

TEST_F(Browser, FindingsComeFirstAndSourceStaysText) {
  warpstack("sim " + shell_word(source_path("examples/bank_conflicts")) + " --source --json run.json");
  nlohmann::json run = nlohmann::json::parse(read_file(folder / "run.json"));
  nlohmann::json& function = run.at("source").at(0);
  const std::string long_line = "</script><img src=x> " + std::string(400, 'x');
  function["files"] = {{{"path", "<img src=y>.cu"}, {"lines", {{{"line", 7}, {"text", long_line}}}}}};
  function["instructions"][0].update({{"file", 0}, {"line", 7}, {"text", {{"innerHTML", "<img src=z>"}}}});
  folder.write("run.json", run.dump());
  const nlohmann::json seen = opened("run.json");
  EXPECT_THAT(seen.at("sections"), testing::MatchesRegex("Findings; .*; Memory chart; Occupancy; .*; Source"));
  EXPECT_THAT(seen.at("text"), HasSubstr("Shared-memory bank conflicts in kernel 1"));
  EXPECT_THAT(seen.at("text"), HasSubstr("%3C/script%3E%3Cimg src=x%3E xxx"));
}

TEST_F(Browser, NamesStayText) {
  folder.write("hw.csv", "name,layer,bound,duration_ns\n</script><img src=x>,<!--<script>,<img>,5\n\"\"\"'\",b,,0\n");
  EXPECT_THAT(opened("hw.csv").at("text"), HasSubstr("%3C/script%3E%3Cimg src=x%3E"));
  warpstack("correlate hw.csv --measured hw.csv --json c.json");
  EXPECT_THAT(opened("c.json").at("text"), HasSubstr("%3C/script%3E%3Cimg src=x%3E"));
}

}  // namespace
}  // namespace warpstack::test
