// Runs that are stopped by signals, and go on in other processes.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

class StoppedRun : public testing::Test {
 protected:
  [[nodiscard]] nlohmann::json result_in(const std::string& name) const {
    nlohmann::json result = nlohmann::json::parse(read_file(folder / name));
    result.erase("host");
    return result;
  }

  TempDir folder;
};

TEST_F(StoppedRun, EqualsAnUnbrokenOneAfterEachSignal) {
  std::filesystem::copy(source_path("examples/decode_layer.wst"), folder / "t.wst");
  // A shell has its background jobs ignore SIGINT, and `env` undoes that. A run that is stopped while it loads saves
  // what it found, so each gets half a second of CPU time first, however busy the host is.
  const Outcome outcome = run_shell(folder.path(), R"sh(
    run="warpstack sim t.wst --repeat 2 --flash nominal --place *.mlp.*"
    $run --json unbroken.json >/dev/null &
    $run --checkpoint c --checkpoint-every 1 &
    while [ ! -e c ] && kill -0 $!; do sleep 0.02; done
    kill -KILL $!; wait $!; echo $?
    for signal in TERM INT; do
      cp c before
      env --default-signal=INT $run --checkpoint c --json resumed.json 2>/dev/null &
      while [ $(cut -d' ' -f14 /proc/$!/stat) -lt 50 ]; do sleep 0.02; done
      kill -$signal $!; wait $!; echo $?
      cmp -s c before && echo 'not saved'
    done
    rm before
    wait; ls
    $run --checkpoint c --threads 2 --json resumed.json >/dev/null; ls)sh");
  EXPECT_EQ(outcome.out, "137\n143\n130\nc\nt.wst\nunbroken.json\nresumed.json\nt.wst\nunbroken.json\n") << outcome.err;
  EXPECT_THAT(outcome.err, testing::HasSubstr("going on from c"));
  EXPECT_EQ(result_in("resumed.json"), result_in("unbroken.json"));
}

TEST_F(StoppedRun, FromAnEarlierReleaseGivesTheResultOfThisOne) {
  std::filesystem::copy(fixture_path("version-1.wst"), folder / "t.wst");
  std::filesystem::copy(fixture_path("version-1.checkpoint"), folder / "c");
  const Outcome outcome = run_shell(folder.path(), R"sh(
    run="warpstack sim t.wst --set gpc_sizes=2 --set l2.slices=2 --set l2.slice_size=16 --loop 100"
    $run --json unbroken.json && $run --json resumed.json --checkpoint c)sh");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, testing::HasSubstr("c is from another build"));
  EXPECT_EQ(result_in("resumed.json"), result_in("unbroken.json"));
}

}  // namespace
}  // namespace warpstack::test
