// Every option of a run must mean the same to sim, accel-sim and a study file.

#include <fmt/core.h>

#include "cli/command_test.hpp"
#include "run/spec.hpp"
#include "support/paths.hpp"

namespace warpstack::test {
namespace {

/// Options that go together, each with its value in a study file. One that names a file to write is `true` there.
using Options = std::vector<std::pair<std::string, std::string>>;

const std::vector<Options>& option_sets() {
  static const std::vector<Options> sets{{{"kernel", "'2-3'"},
                                          {"cold", "true"},
                                          {"launch", "'graph'"},
                                          {"interval", "200"},
                                          {"timeline", "true"},
                                          {"perfetto", "true"},
                                          {"warp", "'0:0'"},
                                          {"dram-trace", "true"},
                                          {"full-clock", "true"}},
                                         {{"kernel", "'1'"}, {"as-traced", "true"}, {"repeat", "2"}},
                                         {{"kernel", "'3'"},
                                          {"loop", "30"},
                                          {"sample", "true"},
                                          {"gains", "true"},
                                          {"source", "true"},
                                          {"decode", "2"},
                                          {"power", "'none'"}},
                                         {{"kernel", "'2'"},
                                          {"flash", "'nominal'"},
                                          {"place", "'0x10000+4KiB'"},
                                          {"hbm-first", "'0x20000+4KiB'"},
                                          {"layout", "'tiled'"},
                                          {"flash-mode", "'fast'"},
                                          {"flash-requests", "true"},
                                          {"skip-baseline", "true"},
                                          {"prefill", "4"},
                                          {"sustained", "true"}}};
  return sets;
}

const run::RunOption& option_named(const std::string& name) {
  return *std::ranges::find(run::run_options(), name, &run::RunOption::name);
}

class RunOptions : public CommandTest {
 protected:
  /// The result and the other files of the run in a folder.
  [[nodiscard]] std::vector<std::string> outcome_in(const std::filesystem::path& place) const {
    nlohmann::json result = nlohmann::json::parse(read_file(folder / place / "result.json"));
    result.erase("host");
    std::vector<std::string> texts{result.dump()};
    for (const char* name : {"perfetto", "dram_trace", "flash_requests"}) {
      if (exists(folder / place / name)) texts.push_back(read_file(folder / place / name));
    }
    return texts;
  }
};

TEST_F(RunOptions, TheSetsBelowLeaveNoneOut) {
  // The others are in each run, or in a test of their own.
  std::set<std::string> covered{"gpu", "set", "device"};
  for (const Options& options : option_sets()) {
    for (const auto& [name, value] : options) covered.insert(name);
  }
  for (const run::RunOption& option : run::run_options())
    EXPECT_TRUE(option.role == run::RunOption::Role::host || covered.contains(option.name)) << option.name;
}

TEST_F(RunOptions, GiveTheSameResultInSimAccelSimAndASweep) {
  std::filesystem::copy(source_path("examples/decode_layer.wst"), folder / "layer.wst");
  for (const Options& options : option_sets()) {
    // Only this trace names its tensors, which each repeat gets anew.
    const std::string trace = options.back().first == "repeat" ? "layer.wst" : "trace/kernelslist.g";
    std::string study = "trace = '" + trace + "'\ngpu = 'h200'\nset.dram.latency = 250\nthreads = 2\n";
    std::string arguments = " --gpu h200 --set dram.latency=250 --threads 2 --json result.json";
    for (const auto& [name, value] : options) {
      const run::RunOption& option = option_named(name);
      study += fmt::format("{} = {}\n", option.key(), value);
      const bool is_stream = option.role == run::RunOption::Role::stream;
      arguments += fmt::format(" --{} {}", name, is_stream ? option.key() : value == "true" ? "" : value);
    }
    SCOPED_TRACE(arguments);
    folder.write("s.toml", study);
    const Outcome outcome = shell(fmt::format(R"(set -e; rm -rf sim accel s.sweep sweep; mkdir sim accel
        (cd sim; warpstack sim ../{1} {0})
        (cd accel; warpstack accel-sim -trace ../{1} {0})
        warpstack sweep s.toml; mv s.sweep/runs/* sweep)",
                                              arguments, trace));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const std::vector<std::string> expected = outcome_in("sim");
    EXPECT_EQ(outcome_in("sweep"), expected);
    EXPECT_EQ(outcome_in("accel"), expected);
  }
}

TEST_F(RunOptions, DeviceReachesTheTraceFromEach) {
  const std::string cause = "--device needs a trace that names its GPUs";
  expect_refusal("sim trace --device 1", cause);
  expect_refusal("accel-sim -trace trace/kernelslist.g --device 1", cause);
  folder.write("s.toml", "trace = 'trace'\ndevice = 1\n");
  EXPECT_THAT(shell("warpstack sweep s.toml").out, testing::HasSubstr(cause));
}

TEST_F(RunOptions, AccelSimTakesThoseOfTheHostToo) {
  EXPECT_THAT(
      output_of(
          "accel-sim -trace trace/kernelslist.g --kernel 3 --details --csv k.csv --checkpoint c --checkpoint-every 5"),
      testing::AllOf(testing::HasSubstr("warp cycles"), testing::HasSubstr("gpu_sim_cycle")));
  EXPECT_EQ(files(), (std::set<std::string>{"k.csv", "trace"}));
}

}  // namespace
}  // namespace warpstack::test
