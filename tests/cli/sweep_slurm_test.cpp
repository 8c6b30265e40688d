#include "cli/command_test.hpp"
#include "support/paths.hpp"

namespace warpstack::test {
namespace {

class SweepOnSlurm : public CommandTest {
 protected:
  SweepOnSlurm() {
    std::filesystem::create_directory(folder / "bin");
    for (const char* name : {"sbatch", "squeue", "scontrol"})
      std::filesystem::create_symlink(source_path("tests/mocks/fake_slurm.sh"), folder / "bin" / name);
    folder.write("s.toml", study);
  }

  [[nodiscard]] Outcome sweep(const std::string& site, const std::string& options = "") const {
    return shell(site + " PATH=\"$PWD/bin:$PATH\" warpstack sweep s.toml --slurm " + options);
  }
  /// A line for each array: its last index with its limit, and the tasks that were queued before it.
  [[nodiscard]] std::string accepted() const { return read_file(folder / "bin/accepted"); }

  const std::string study = "trace = 'trace'\nkernel = '3'\nset.dram.latency = [200, 201, 202, 203, 204]\n";
};

TEST_F(SweepOnSlurm, JobsLimitsTheWholeSweep) {
  EXPECT_EQ(sweep("ARRAY_SIZE=3", "-j 2").status, 0);
  EXPECT_EQ(accepted(), "2%2 after 0\n1%2 after 0\n");
}

TEST_F(SweepOnSlurm, ALimitOnQueuedJobsMakesArraysSmaller) {
  EXPECT_THAT(sweep("LIMIT=3").out, testing::HasSubstr("5 to simulate\n5 done\n"));
  EXPECT_EQ(accepted(), "1 after 0\n0 after 2\n1 after 0\n");
}

TEST_F(SweepOnSlurm, HalfOfTheSitesJobsAreLeftToOthers) {
  EXPECT_EQ(sweep("JOB_COUNT=6").status, 0);
  EXPECT_EQ(accepted(), "2 after 0\n1 after 0\n");
}

TEST_F(SweepOnSlurm, TasksOnAnotherClusterAreFoundThere) {
  EXPECT_THAT(sweep("CLUSTER=far").out, testing::HasSubstr("5 to simulate\n5 done\n"));
  EXPECT_EQ(accepted(), "4 after 0\n");
}

TEST_F(SweepOnSlurm, HeldTasksEndTheSweepAndAreAdoptedOnceReleased) {
  const Outcome held = sweep("CLUSTER=far REASON=JobHeldAdmin");
  EXPECT_EQ(held.status, 1);
  EXPECT_THAT(held.err, testing::ContainsRegex("5 tasks pending for JobHeldAdmin; .*scancel .* --clusters=far"));
  EXPECT_EQ(shell("grep -c waiting s.sweep/results.csv").out, "5\n");
  EXPECT_THAT(sweep("CLUSTER=far").out, testing::HasSubstr("0 to simulate\n5 done\n"));
}

TEST_F(SweepOnSlurm, NothingIsAwaitedForEver) {
  EXPECT_THAT(sweep("LIMIT=0", "--max-pending 1").err, testing::ContainsRegex("--max-pending: .*MaxSubmitJob"));
  EXPECT_THAT(sweep("REASON=ReqNodeNotAvail", "--max-pending 1").err,
              testing::HasSubstr("5 tasks pending for ReqNodeNotAvail"));
}

TEST_F(SweepOnSlurm, ARefusalIsPassedOnAndTheResultsAreWritten) {
  folder.write("s.toml", study + "sbatch = ['--partition=none']\n");
  const Outcome outcome = sweep("");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::HasSubstr("invalid partition"));
  EXPECT_THAT(outcome.out, testing::HasSubstr("5 waiting\nwrote "));
}

}  // namespace
}  // namespace warpstack::test
