// Sweeps that are interrupted, on this host and under a real Slurm.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

class InterruptedSweep : public testing::Test {
 protected:
  /// A study of `runs` short runs. `more` are further lines.
  void write_study(int runs, const std::string& more = "") {
    std::filesystem::copy(fixture_path("version-1.wst"), folder / "a trace.wst");
    std::string values;
    for (int n = 0; n < runs; ++n) values += fmt::format("{},", 200 + n);
    folder.write("s.toml", fmt::format("trace = 'a trace.wst'\nset.dram.latency = [{}]\n{}", values, more));
  }

  TempDir folder;
};

TEST_F(InterruptedSweep, Of200RunsRepeatsNoFinishedWork) {
  write_study(200);
  const Outcome outcome = run_shell(folder.path(), R"sh(
    finished() { find s.sweep -name figures | sort; }
    warpstack sweep s.toml -j 2 >/dev/null &
    until [ -d s.sweep ] && [ "$(finished | wc -l)" -ge 100 ]; do sleep 0.02; done
    kill -KILL $!; wait
    while grep -qs "$PWD/s[.]sweep/runs" /proc/[0-9]*/cmdline; do sleep 0.02; done
    finished | sed s/figures/log/ >before
    warpstack sweep s.toml | grep -c -e " $((200 - $(wc -l <before))) to simulate" -e '^200 done'
    xargs grep -ch started <before | uniq
    wc -l <s.sweep/results.csv)sh");
  EXPECT_EQ(outcome.out, "2\n1\n201\n") << outcome.err;
}

/// Makes one finished run unfinished, and holds its lock on descriptor 9 so that its next worker waits.
constexpr const char* hold_a_run = R"sh(
    run=$(ls -d s.sweep/runs/* | while read -r run; do [ -e "$run/figures" ] && echo "$run"; done | head -n 1)
    rm "$run/figures"; exec 9>>"$run/log"; flock 9
)sh";

TEST_F(InterruptedSweep, StartsAKilledRunAgainAsOftenAsItMay) {
  write_study(1, "retries = 1");
  const Outcome outcome = run_shell(folder.path(), std::string("warpstack sweep s.toml >/dev/null") + hold_a_run + R"sh(
    kill_worker() { until worker=$(cat /proc/$!/task/*/children) && [ "${worker:-$last}" != "$last" ]; do sleep 0.02; done
                    kill -KILL $worker; last=$worker; }
    warpstack sweep s.toml --status
    warpstack sweep s.toml 9>&- >out & kill_worker; kill_worker; wait $!; echo $?
    warpstack sweep s.toml 9>&- & kill_worker; flock -u 9; wait $!; echo $?)sh");
  EXPECT_THAT(outcome.out,
              testing::MatchesRegex("1 running\n1\n.*1 to simulate\ntrying again: 1 run killed\n1 done\n.*\n0\n"));
}

TEST_F(InterruptedSweep, UnderSlurmSplitsArraysAdoptsTasksAndRetriesCancelledOnes) {
  write_study(2, "kernel = ['*', 'nothing']\nsbatch = ['--time=1']");
  folder.write("steps", std::string(R"sh(
    SQUEUE_STATES=failed warpstack sweep s.toml --slurm -o s.sweep; echo "status $?"
    ls s.sweep/slurm/*.log | sed 's/_.*//' | uniq | wc -l
    sed -i "s/, 'nothing'//" s.toml)sh") +
                            hold_a_run + R"sh(
    warpstack sweep s.toml --slurm 9>&- >/dev/null &
    until [ -n "$(squeue -h -t R)" ]; do sleep 0.1; done
    kill -KILL $!; wait
    warpstack sweep s.toml --slurm --status
    first=$(squeue -h -o %F)
    warpstack sweep s.toml --slurm 9>&- &
    scancel "$first"
    until second=$(squeue -h -t R -o %F) && [ -n "$second" ] && [ "$second" != "$first" ]; do sleep 0.1; done
    scancel "$second"
    while [ -n "$(squeue -h -j "$second")" ]; do sleep 0.1; done
    flock -u 9; wait $!; echo "status $?")sh");
  const Outcome outcome =
      run_shell(folder.path(), fmt::format("SLURM_MAX_ARRAY_SIZE=5 SLURM_MAX_ARRAY_TASKS=3 {} timeout 120 sh steps",
                                           shell_word(source_path("scripts/local-slurm"))));
  if (outcome.status == 77) GTEST_SKIP() << "needs a Slurm that starts: " << outcome.err;
  EXPECT_THAT(outcome.out, testing::MatchesRegex(".* 4 to simulate\n2 done, 2 failed\n.*status 1\n2\n"
                                                 "1 done, 1 running\nSlurm holds 1 task named warpstack-.*"
                                                 " 1 to simulate\ntrying again: 1 run killed\n2 done\n.*status 0\n"))
      << outcome.err;
}

}  // namespace
}  // namespace warpstack::test
