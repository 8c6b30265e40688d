#include <cmath>
#include <iterator>
#include <sstream>

#include "cli/command_test.hpp"

namespace warpstack::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class Sweep : public CommandTest {
 protected:
  /// The named columns of the results, a line for each run.
  [[nodiscard]] std::string columns(const std::string& names) const {
    return shell("awk -F, -v names='" + names + R"(' '
        { gsub(/"/, "") }
        NR == 1 { for (n = 1; n <= NF; ++n) at[$n] = n; count = split(names, wanted, " "); next }
        { for (n = 1; n <= count; ++n) printf "%s%s", $at[wanted[n]], n < count ? " " : "\n" }' s.sweep/results.csv)")
        .out;
  }

  void expect_study_refusal(const std::string& study, const std::string& cause) {
    folder.write("s.toml", study);
    expect_refusal("sweep s.toml", cause);
  }
};

TEST_F(Sweep, GivesARowForEachCombinationWithTheFiguresOfSim) {
  folder.write("s.toml", "trace = 'trace'\nkernel = '3'\ncold = [true, false]\n[set]\ndram.latency = [200, 400.5]\n");
  EXPECT_THAT(output_of("sweep s.toml"), StartsWith("s.toml: 4 runs, 4 to simulate\n4 done\n"));
  EXPECT_EQ(columns("cold set.dram.latency state"),
            "true 200 done\ntrue 400.5 done\nfalse 200 done\nfalse 400.5 done\n");
  const auto cycles = json_of("sim trace --kernel 3 --cold --set dram.latency=200")["total"]["cycles"];
  EXPECT_THAT(columns("cycles"), StartsWith(cycles.dump() + '\n'));
}

TEST_F(Sweep, ComparesEachDesignWithTheBaselineOverAllWorkloads) {
  const std::string study = "trace = 'trace'\nkernel = ['2', '3']\ncold = true\nset.dram.latency = [900, 200]\n";
  folder.write("s.toml", study + "baseline.set.dram.latency = 200\n");
  EXPECT_THAT(output_of("sweep s.toml"),
              testing::ContainsRegex("200 +1.000  the baseline\n900 +0.[0-9]+  of 2 workloads"));
  std::istringstream cells(columns("duration_ns speedup"));
  const std::vector<double> figures{std::istream_iterator<double>(cells), {}};
  ASSERT_EQ(figures.size(), 8);
  EXPECT_NEAR(figures[1], figures[2] / figures[0], 1e-5);
  EXPECT_NEAR(figures[5], figures[6] / figures[4], 1e-5);
  EXPECT_NEAR(std::stod(shell("awk -F, '$1 == 900 { print $2 }' s.sweep/speedups.csv").out),
              std::sqrt(figures[1] * figures[5]), 1e-5);
  folder.write("s.toml", study);
  EXPECT_THAT(output_of("sweep s.toml"), testing::ContainsRegex("900 +1.000  the baseline"));
  expect_study_refusal(study + "baseline.set.dram.latency = 300", "s.toml:5: no run has set.dram.latency = 300");
  expect_study_refusal(study + "baseline.cold = true", "s.toml:5: cold is not an axis");
  expect_study_refusal(study + "baseline = 'h100'", "s.toml:5: baseline must be a table");
}

TEST_F(Sweep, CachesByContentAndNotByName) {
  folder.write("mine.toml", "name = 'mine'\ndram.latency = 300\n");
  folder.write("s.toml", "trace = 'trace'\nkernel = '3'\ngpu = 'mine.toml'\n");
  EXPECT_EQ(output_of("sweep s.toml --status"), "1 waiting\n");
  EXPECT_THAT(output_of("sweep s.toml"), HasSubstr(" 1 to simulate"));

  std::filesystem::rename(folder / "trace", folder / "moved");
  folder.write("mine.toml", "name = 'mine' # A comment.\n[dram]\nlatency = 300\n");
  folder.write("s.toml", "threads = 2\ngpu = 'mine.toml'\nkernel = '3'\ntrace = 'moved'\n");
  EXPECT_THAT(output_of("sweep s.toml"), HasSubstr(" 0 to simulate"));
  folder.write("mine.toml", "name = 'mine'\ndram.latency = 301\n");
  EXPECT_EQ(output_of("sweep s.toml --status"), "1 waiting\n");
  folder.write("mine.toml", "name = 'mine'\ndram.latency = 300\n");
  EXPECT_EQ(output_of("sweep s.toml --status"), "1 done\n");
  EXPECT_EQ(shell("echo >>moved/kernel-2.traceg && warpstack sweep s.toml --status").out, "1 waiting\n");
}

TEST_F(Sweep, AResultFromAnInputThatHasChangedIsNotKept) {
  folder.write("s.toml", "trace = 'trace'\nkernel = '3'\n");
  output_of("sweep s.toml");
  EXPECT_EQ(
      shell("rm s.sweep/runs/*/figures; touch -d 2001-01-01 trace/kernelslist.g; warpstack sweep --work s.sweep/runs/*")
          .status,
      1);
  EXPECT_THAT(output_of("sweep s.toml --status"), HasSubstr("kernelslist.g changed after the sweep began"));
}

TEST_F(Sweep, CasesReplaceCommonKeysAndRunsWithoutFlashCoincide) {
  folder.write("s.toml", R"(
    trace = "trace"
    kernel = "2"
    flash = ["none", "nominal"]
    place = "0x10000+4KiB"
    set.flash.timing.read = [1000, 2000]
    [[case]]
    label.size = "=small"
    [[case]]
    label.size = "one"
    kernel = "3"
    flash = "none")");
  EXPECT_THAT(output_of("sweep s.toml"), StartsWith("s.toml: 6 runs, 4 to simulate"));
  EXPECT_EQ(
      columns("label.size flash flash.mode"),
      "'=small none \n'=small none \n'=small nominal reference\n'=small nominal reference\none none \none none \n");
}

TEST_F(Sweep, OneFailingRunIsReportedAndTheOthersFinish) {
  folder.write("s.toml", "trace = 'trace'\nkernel = ['2', '$(touch x); nothing', '3']\n");
  const Outcome outcome = shell("warpstack sweep s.toml -j 1");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("2 done, 1 failed\n  kernel=$(touch x); nothing failed: "));
  EXPECT_EQ(outcome.err, "warpstack: error: 1 of 3 runs gave no result\n");
  EXPECT_EQ(columns("state"), "done\nfailed\ndone\n");
}

TEST_F(Sweep, ABadStudyIsRefusedBeforeAnythingIsWritten) {
  expect_study_refusal("", "s.toml: names no trace");
  expect_study_refusal("\ntraces = ['trace']", "s.toml:2: 'traces' is not a key here; did you mean 'trace'?");
  expect_study_refusal("trace = ['trace', 'gone']", "gone");
  expect_study_refusal("trace = []", "s.toml:1: trace has no values");
  expect_study_refusal("trace = 'trace'\ncold = 'yes'", "s.toml:2: cold takes true or false");
  expect_study_refusal("trace = 'trace'\nlaunch = 'grap'", "did you mean 'graph'?");
  expect_study_refusal("trace = 'trace'\nset.dram.clok = [1]", "did you mean 'dram.clock'?");
  expect_study_refusal("trace = 'trace'\nplace = '*'", "s.toml:2: place needs flash");
  expect_study_refusal("trace = 'trace'\n[case]\ngpu = 'h100'", "each case starts with [[case]]");
  std::string huge = "trace = 'trace'\n";
  for (const char name : std::string("abcdef")) huge += std::string("set.") + name + " = [1, 2, 3, 4, 5, 6, 7]\n";
  expect_study_refusal(huge, "at most 100,000 runs");
  EXPECT_THAT(files(), testing::ElementsAre("s.toml", "trace"));
}

}  // namespace
}  // namespace warpstack::test
