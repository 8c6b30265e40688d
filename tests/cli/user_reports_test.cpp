// Small inputs on which users of Accel-Sim and MQSim have met crashes, hangs or figures that they could not explain.

#include <fmt/format.h>

#include "command_test.hpp"

namespace warpstack::test {
namespace {

using testing::HasSubstr;

class Reported : public CommandTest {
 protected:
  nlohmann::json kernels_of(const TraceBuilder& builder, const std::string& options = "") {
    write_trace("reported", builder);
    return json_of("sim reported --set gpc_sizes=[2] --set l2.slices=2 " + options).at("kernels");
  }

  static Lines accesses(const std::string& operation, int count, int lines) {
    Lines all;
    for (int n = 0; n < count; ++n) {
      all.push_back(fmt::format("{:04x} ffffffff {} 4 1 {:#x} 4", 16 * n, operation, 0x10000 + 128 * (n % lines)));
    }
    return all;
  }
};

TEST_F(Reported, UnknownOpcodesAndAnotherGenerationAreNamedBeforeARunThatHangs) {
  write_trace("odd", TraceBuilder().kernel({.threads = 64, .architecture = 75}, [](int /*cta*/, int warp) {
    return Lines{
        "0000 ffffffff 1 R1 F2FP.PACK_AB 2 R2 R3 0", "0010 ffffffff 1 UR4 UMOV 0 0", "0020 ffffffff 0 FROB 0 0",
        fmt::format("{:04x} ffffffff 0 BAR.SYNC 0 0 {} 64", 0x30 + 16 * warp, warp), "0050 ffffffff 0 EXIT 0 0"};
  }));
  const Outcome outcome = shell("warpstack sim odd --gpu v100 --set sm.runs_unknown_opcodes=true");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("code for sm_75 and v100 is sm_70.*instructions: FROB\n.*error: "));
}

TEST_F(Reported, AnUnknownBinaryVersionIsRefusedWithTheKnownOnes) {
  write_trace("future", TraceBuilder().kernel({.architecture = 130}, Lines{"0000 ffffffff 0 EXIT 0 0"}));
  expect_refusal("sim future --gpu h100", "120; --set architecture=130 runs it anyway");
  output_of("sim future --gpu h100 --set architecture=130");
}

TEST_F(Reported, ASlowAndThenAQuickInstructionOfOnePipeEndAtEverySpacing) {
  TraceBuilder builder;
  constexpr int spacings = 40;
  for (int spacing = 0; spacing < spacings; ++spacing) {
    Lines lines{"0000 ffffffff 1 R2 IMAD.WIDE 2 R4 R5 0", "0010 ffffffff 1 R8 LDS 1 R5 4 1 0x0 128"};
    lines.insert(lines.end(), spacing, "0020 ffffffff 0 NOP 0 0");
    lines.insert(lines.end(), {"0030 ffffffff 1 R2 FADD 2 R4 R5 0", "0040 ffffffff 1 R8 LDS 1 R2 4 1 0x0 4"});
    builder.kernel({}, lines);
  }
  const nlohmann::json kernels = kernels_of(builder);
  for (int spacing = 0; spacing < spacings; ++spacing) {
    EXPECT_EQ(kernels.at(spacing).at("warp_instructions"), 4 + spacing);
    EXPECT_EQ(kernels.at(spacing).at("shared_bank_conflicts"), 31);
  }
}

TEST_F(Reported, AGridWithAnEmptyCtaRunsWithoutAFloodOfWarnings) {
  write_trace("holes", TraceBuilder().kernel({.ctas = 50}, [](int cta, int /*warp*/) {
    return cta == 7 ? Lines{"0000 ffffffff 0 EXIT 0 0"} : Lines{};
  }));
  const Outcome outcome = shell("warpstack sim holes --json -");
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(nlohmann::json::parse(outcome.out).at("total").at("ctas"), 50);
}

TEST_F(Reported, LaunchingIsAFigureOfItsOwnAndMostOfAnEmptyKernel) {
  const nlohmann::json kernel =
      kernels_of(TraceBuilder().kernel({}, Lines{"0000 ffffffff 0 EXIT 0 0"}), "--cold").at(0);
  EXPECT_GT(kernel.at("launch_cycles").get<double>(), 0.8 * kernel.at("cycles").get<double>());
  EXPECT_LT(kernel.at("launch_cycles"), kernel.at("cycles"));
}

TEST_F(Reported, ACopiedBufferHitsInL2UnlessTheRunIsCold) {
  const Lines reads = accesses("1 R2 LDG.E 1 R4", 8, 8);
  const auto twice = TraceBuilder().copy_to_device(0x10000, 1024).kernel({}, reads).kernel({}, reads);
  for (const auto& [options, hits] : {std::pair{"", 32}, {"--cold", 0}}) {
    for (const auto& kernel : kernels_of(twice, std::string("--set l2.partitions=1 ") + options)) {
      EXPECT_EQ(kernel.at("l2_read_sectors"), 32);
      EXPECT_EQ(kernel.at("l2_read_hits"), hits) << options;
    }
  }
}

TEST_F(Reported, InstructionsAreCountedByWarpAndByThreadAndOutcomesAddUpToAccesses) {
  const nlohmann::json kernel = kernels_of(TraceBuilder().kernel({}, accesses("1 R2 LDG.E 1 R4", 16, 5))).at(0);
  EXPECT_EQ(kernel.at("warp_instructions"), 16);
  EXPECT_EQ(kernel.at("thread_instructions"), 16 * 32);
  EXPECT_EQ(kernel.at("l1_read_sectors"), 16 * 4);
  EXPECT_EQ(kernel.at("l1_read_hits"), 11 * 4);
  EXPECT_EQ(kernel.at("l1_read_misses"), 5 * 4);
  EXPECT_EQ(kernel.at("l2_read_hits").get<int>() + kernel.at("l2_read_misses").get<int>(), 5 * 4);
}

TEST_F(Reported, StreamingWritesHitInL2AsAProfilerCountsThem) {
  write_trace("writes", TraceBuilder().kernel({}, accesses("0 STG.E 2 R4 R2", 9, 8)));
  const std::string text = output_of("accel-sim -trace writes --set l1.write_merge_window=0");
  EXPECT_THAT(text, HasSubstr("L2_cache_stats_breakdown[GLOBAL_ACC_W][HIT] = 36\n"));
  EXPECT_THAT(text, HasSubstr("Total_core_cache_stats_breakdown[GLOBAL_ACC_W][HIT] = 4\n"));
}

TEST_F(Reported, NoNameInATraceReachesAShell) {
  const std::string name = "kernel-$(touch a);`touch b`|touch c 'é\".traceg";
  folder.write("-odd dir/" + name + ".text", kernel_text({.name = "$(touch d)"}, [](int, int) { return Lines{}; }));
  folder.write("-odd dir/kernelslist.g", name + ".text.xz\n");
  folder.write("s.toml", "trace = '-odd dir'\nkernel = '$(touch d)'\n");
  ASSERT_EQ(shell("xz -- -odd*/*.text").status, 0);
  for (const char* arguments : {"accel-sim -trace ./-odd*", "convert ./-odd* -o o.wst", "sweep s.toml"})
    output_of(arguments);
  EXPECT_THAT(shell("find . -name '[abcd]'").out, testing::IsEmpty());
}

TEST_F(Reported, FlashTakesTerabytesAndTerabytesPerSecond) {
  constexpr std::uint64_t last_page = (std::uint64_t{32} << 40) / 512 - 32;
  folder.write("far.trace", fmt::format("0 0 {} 32 1\n0 0 0 131072 1\n", last_page));
  const nlohmann::json result = json_of(
      "flash replay far.trace --set geometry.capacity=32768 --set geometry.channels=1024 --set geometry.banks=4 "
      "--set channel.rate=1e6 --set queue.bandwidth_cap=5000");
  EXPECT_EQ(result.at("completed"), 2);
  EXPECT_GT(result.at("makespan_ns"), (64 << 20) / 5000);
  EXPECT_LT(result.at("makespan_ns"), (64 << 20) / 1000);
}

TEST_F(Reported, AFlashRunOfOneShortRequestPrintsNoInfinity) {
  folder.write("one.trace", "7 0 0 1 1\n");
  for (const char* more : {"", " --json -"}) {
    EXPECT_THAT(output_of(std::string("flash replay one.trace") + more),
                testing::Not(testing::ContainsRegex("[ -](inf|nan)[ ,\n]")));
  }
}

TEST_F(Reported, ADeviceOfOnePlaneWearsUnderARepeatedTrace) {
  std::string text;
  for (int n = 0; n < 2000; ++n) text += fmt::format("{} 0 {} 8 0\n", 1000 * n, 8 * (n * 7 % 64));
  folder.write("again.trace", text);
  folder.write("one.toml",
               "[geometry]\nchannels = 1\ndies = 1\nbanks = 1\nplanes = 1\npages_per_block = 8\n"
               "page_bytes = 4096\ncapacity = 0.000244140625\n[mapping]\nspare_blocks = 5\n[gc]\nreserve = 2\n");
  const nlohmann::json result = json_of("flash replay again.trace --profile one.toml");
  EXPECT_EQ(result.at("completed"), 2000);
  EXPECT_GE(result.at("gc_count"), 2000 / 8 - 12);
}

}  // namespace
}  // namespace warpstack::test
