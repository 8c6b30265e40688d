// `warpstack live` and the C interface from end to end, with the real injected library on the emulated driver.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "kernels.hpp"
#include "support/paths.hpp"
#include "support/program.hpp"

namespace warpstack::test {
namespace {

class Live : public WithKernels {
 protected:
  void SetUp() override {
    WithKernels::SetUp();
    if (!std::filesystem::exists(built_path("driver_program"))) GTEST_SKIP() << "needs the headers of CUDA 13";
  }

  Outcome run(const std::string& prefix, const char* program, const std::string& steps,
              const char* code = "kernels.cubin") {
    return run_shell(folder.path(),
                     fmt::format("LD_LIBRARY_PATH={} WARPSTACK_CUPTI=libcuda.so.1 WARPSTACK_CACHE={} {} {} {} {}",
                                 shell_word(built_path("")), shell_word(built_path("cache")), prefix,
                                 shell_word(built_path(program)), shell_word(built_path(code)), steps));
  }
  Outcome live(const std::string& options, const std::string& steps) {
    return run("PROGRAM_MAKES_NO_COPIES=1 warpstack live --json live.json " + options + " --", "driver_program", steps);
  }
  [[nodiscard]] nlohmann::json report(const char* name = "live.json") const {
    return nlohmann::json::parse(read_file(folder / name));
  }

  TempDir folder;
};

TEST_F(Live, AnUnmodifiedProgramGetsItsResultsAndTheModelsLatencyInEveryMode) {
  for (const std::string mode : {"fast", "reference", "hybrid"}) {
    const Outcome outcome = live("--place allocation=1 --mode " + mode, "double double leave");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, "2\n2\n");
    EXPECT_THAT(outcome.err, testing::HasSubstr("time scale 1"));
    EXPECT_EQ(report()["modeled_launches"], 1);
    EXPECT_EQ(report()["page_reads"], 1);
    EXPECT_NEAR(report()["modeled_ns"].get<double>(), 11'334, 101) << mode;
  }
}

TEST_F(Live, TheLinesModeAsksForLinesAndReadsTheirPageOnce) {
  const Outcome outcome = live("--place allocation=1 --mode lines --time-scale 10", "double double leave");
  EXPECT_EQ(outcome.out, "2\n2\n") << outcome.err;
  EXPECT_EQ(report()["mode"], "lines");
  EXPECT_EQ(report()["page_reads"], 1);
  EXPECT_NEAR(report()["modeled_ns"].get<double>(), 11'434 + 114, 2) << "the page, and the line's way through L2";
}

TEST_F(Live, ACopyIntoTheFlashProgramsItsPageAndSparesTheKernelARead) {
  const Outcome outcome = run("warpstack live --json live.json --place allocation=1 --", "driver_program", "double");
  EXPECT_EQ(outcome.out, "2\n") << outcome.err;
  EXPECT_EQ(report()["modeled_copies"], 1);
  EXPECT_EQ(report()["page_reads"], 0);
  EXPECT_EQ(report()["page_writes"], 1);
}

TEST_F(Live, NcclsKernelsRunAndThoseWithABufferInFlashAreCounted) {
  const Outcome outcome = live("--place allocation=1", "captured");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "16");
  EXPECT_EQ(report()["modeled_launches"], 4);
  EXPECT_EQ(report()["untimed_collectives"], 2);
  EXPECT_THAT(outcome.err, testing::HasSubstr("collectives that read or wrote the flash and were not timed: 2"));

  EXPECT_EQ(live("--place allocation=2", "collectives").status, 0);
  EXPECT_EQ(report()["untimed_collectives"], 0);
  EXPECT_EQ(report()["most_placed_bytes"], 4);
}

TEST_F(Live, ExportedRequestsReplayWithTheSameLatency) {
  const Outcome outcome = live("--place allocation=1 --mode reference --export requests.txt", "double double leave");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const Outcome replayed =
      run_shell(folder.path(), "warpstack flash replay requests.txt --front-end --json replay.json");
  ASSERT_EQ(replayed.status, 0) << replayed.err;
  EXPECT_EQ(report("replay.json")["requests"], 1);
  EXPECT_NEAR(report("replay.json")["mean_ns"].get<double>(), report()["mean_latency_ns"].get<double>(), 1);
}

TEST_F(Live, APluginsPolicyRunsInTheProgramAndItsCounterIsReported) {
  const Outcome outcome =
      run("PROGRAM_MAKES_NO_COPIES=1 XDG_CACHE_HOME=$PWD CXXFLAGS=-O0 "
          "warpstack live --json live.json --place allocation=1 --mode reference "
          "--set front_end.prefetcher=next_pages --set front_end.next_pages.degree=3 --plugin " +
              shell_word(source_path("tests/fixtures/flash/plugin.cpp")) + " --",
          "driver_program", "double double leave");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(report()["policy_counters"]["front_end.next_pages.named"], 3);
  EXPECT_EQ(report()["plugins"][0]["file"], "plugin.cpp");
  EXPECT_THAT(outcome.err, testing::HasSubstr("front_end.next_pages.named: 3 pages"));
}

TEST_F(Live, GraphsAreCoveredNodeByNode) {
  const Outcome outcome = live("--place 'size>=4'", "graph");
  EXPECT_EQ(outcome.out, "8\n96\n") << outcome.err;
  EXPECT_EQ(report()["modeled_launches"], 6);
}

TEST_F(Live, CodeThatCannotBeCoveredIsRefusedUnlessAllowed) {
  const Outcome refused = live("--place 'size>=4'", "double other-architecture");
  EXPECT_EQ(refused.status, 1);
  EXPECT_EQ(refused.out, "2\n1\n");
  EXPECT_THAT(refused.err,
              testing::HasSubstr("refused to launch scale: it could reach the flash, and its code is for sm_75"));
  const Outcome allowed = live("--place 'size>=4' --allow-unmodeled", "double other-architecture");
  EXPECT_EQ(allowed.status, 0);
  EXPECT_EQ(allowed.out, "2\n7\n");
  EXPECT_EQ(report()["unmodeled_launches"], 1);
}

TEST_F(Live, ARunInWhichNothingWasModelledIsAnError) {
  const Outcome outcome = run("warpstack live --json - --place 'size>=1MiB' --", "driver_program", "double");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(nlohmann::json::parse(outcome.out)["error"], "nothing was modelled: no allocation matched a --place rule");
  EXPECT_EQ(live("--place 'size>=4'", "double fail").status, 7);
}

TEST_F(Live, BadOptionsStartNothing) {
  for (const char* options : {"--place '*.weight'", "--time-scale 0", "--set front_end.prefetch=4", "--profile none",
                              "--timeout nan", "--export requests.txt"}) {
    const Outcome outcome = live(options, "double");
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_EQ(outcome.out, "");
  }
}

TEST_F(Live, AProgramForHbfsimRunsInTimingMode) {
  const Outcome outcome = run("", "flash_program", "timing");
  EXPECT_EQ(outcome.out, "register 0 again 1 host 1 result 3 requests 1 ns 11334 flush 5 launch 400\n") << outcome.err;
  EXPECT_THAT(outcome.err, testing::HasSubstr("which is in a read-only range"));
  EXPECT_EQ(report("reports/live.json")["native_launches"], 1);
}

TEST_F(Live, AProgramForHbfsimRunsInCapacityModeAlsoUnderTheCommand) {
  const Outcome outcome = run("warpstack live --json live.json --", "flash_program", "capacity");
  EXPECT_EQ(outcome.out, "missing 1 map 0 unregister 0 file 5\n") << outcome.err;
  EXPECT_EQ(report()["write_backs"], 1);
  EXPECT_GT(report()["modeled_ns"], 100'000);
}

TEST_F(Live, NoWriteIsLostWhenTheDeviceIsResetWithoutAFlush) {
  const Outcome outcome = run("warpstack live --json live.json --", "flash_program", "unflushed");
  EXPECT_EQ(outcome.out, "cccccc-u") << outcome.err;
  EXPECT_EQ(report()["write_backs"], 4);
  EXPECT_EQ(report()["modeled_copies"], 1);
}

TEST_F(Live, AProgramsOwnProfileAndModeHoldUnlessTheUserGivesOthers) {
  folder.write("own.toml", "[timing]\nread = 50000\n");
  const auto flash_of = [&](const std::string& options) {
    const Outcome outcome =
        run("warpstack live --json live.json " + options + " --", "flash_program", "capacity own.toml");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const nlohmann::json all = report();
    EXPECT_EQ(all["profile"], report("reports/live.json")["profile"]);
    return fmt::format("{} {} x{}", all["profile"]["name"].get<std::string>(), all["mode"].get<std::string>(),
                       all["time_scale"].get<double>());
  };
  EXPECT_EQ(flash_of("--time-scale 2"), "own reference x2");
  EXPECT_GT(report()["mean_latency_ns"], 50'000);
  EXPECT_EQ(flash_of("--place allocation=1"), "own reference x1");
  EXPECT_EQ(report()["most_ranges"], 2);
  EXPECT_EQ(flash_of("--profile nominal --mode fast"), "nominal fast x1");
}

TEST_F(Live, AProfileThatComesAfterTheFlashWasUsedIsRefused) {
  const Outcome outcome = run("warpstack live --place allocation=1 --", "flash_program", "late aggressive");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::HasSubstr("the flash has been used with the profile nominal"));
}

TEST_F(Live, KernelsGoThroughTheirPtxIfAskedAndAreRefusedWithoutIt) {
  const std::string ptx = "warpstack live --json live.json --ptx --";
  const Outcome timed = run(ptx, "flash_program", "timing", "kernels.ptx");
  EXPECT_EQ(timed.out, "register 0 again 1 host 1 result 3 requests 1 ns 11334 flush 5 launch 400\n") << timed.err;
  EXPECT_EQ(report()["ptx_launches"], 2);
  const Outcome paged =
      run("warpstack live --json live.json --ptx --set front_end.cache=2 --", "flash_program", "paging", "kernels.ptx");
  EXPECT_EQ(paged.out, "file 6 misses 3 written 2\n") << paged.err;
  EXPECT_THAT(run(ptx, "flash_program", "timing").err, testing::HasSubstr("its module has no PTX for this GPU"));
}

TEST_F(Live, AProgramForHbfsimPagesThroughAFileLargerThanTheCache) {
  const Outcome outcome = run("warpstack live --json live.json --set front_end.cache=2 --", "flash_program", "paging");
  EXPECT_EQ(outcome.out, "file 6 misses 3 written 2\n") << outcome.err;
  EXPECT_EQ(report()["paged_launches"], 2);
  EXPECT_EQ(report()["by_kernel"], nlohmann::json::parse(R"([{"name": "scale", "launches": 2, "gpu_ns": 2000000}])"));
  EXPECT_EQ(report()["by_tensor"][0]["name"], "data.bin");
  const Outcome page = run_shell(folder.path(), "warpstack report live.json -o -");
  if (page.err.find("no chart library") != std::string::npos) return;
  EXPECT_THAT(page.out, testing::HasSubstr(R"("tensors": [{"name": "data.bin", "launches": 2, "ns": 2000000}])"))
      << page.err;
}

TEST_F(Live, ADisabledNodeStaysDisabled) { EXPECT_EQ(live("--place 'size>=4'", "updated-graph").out, "5\n175\n"); }

TEST_F(Live, ADriverThatRunsWhatWasRefusedIsNoticed) {
  const Outcome outcome =
      run("EMULATOR_IGNORES_CHANGES=1 warpstack live --place 'size>=4' --", "driver_program", "graph");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "8\n96\n");
  EXPECT_THAT(outcome.err, testing::HasSubstr("does not let warpstack take a graph's place"));
}

}  // namespace
}  // namespace warpstack::test
