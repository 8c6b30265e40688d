#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/process.hpp"
#include "cli/progress_bar.hpp"
#include "command_test.hpp"
#include "trace/kernel_choice.hpp"

namespace warpstack::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Sim : public CommandTest {
 protected:
  [[nodiscard]] nlohmann::json result_of(const std::string& arguments) const {
    nlohmann::json result = json_of("sim " + arguments);
    result.erase("host");
    return result;
  }

  [[nodiscard]] std::vector<int> ids_chosen_by(const std::string& choice) const {
    std::vector<int> ids;
    const nlohmann::json result = result_of("trace --kernel " + choice);
    for (const auto& kernel : result.at("kernels")) ids.push_back(kernel.at("id"));
    return ids;
  }
};

TEST_F(Sim, PrintsATableAndNothingOnStandardError) {
  const Outcome outcome = shell("warpstack sim trace");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::StartsWith("3 kernels, 1,612 warp instructions"));
  EXPECT_THAT(outcome.out, HasSubstr(" 2  scale<2> "));
  EXPECT_EQ(outcome.err, "");
}

TEST_F(Sim, JsonHasTheFixedKeys) {
  const nlohmann::json result = json_of("sim trace --gpu h200");
  EXPECT_EQ(result.at("schema"), 1);
  EXPECT_EQ(result.at("gpu").at("name"), "h200");
  EXPECT_EQ(result.at("total").at("warp_instructions"), 1612);
  EXPECT_EQ(result.at("host").at("threads"), usable_cores());
  for (const char* key :
       {"id", "name", "cycles", "sm_active_cycles", "duration_ns", "warp_instructions", "thread_instructions",
        "l1_read_sectors", "l1_read_misses", "l1_write_sectors", "l2_read_sectors", "l2_read_misses",
        "l2_write_sectors", "l2_fabric_sectors", "dram_read_sectors", "dram_write_sectors", "shared_wavefronts"}) {
    EXPECT_TRUE(result.at("kernels").at(0).contains(key)) << key;
  }
}

TEST_F(Sim, GivesTheSameResultOnEveryRun) { EXPECT_EQ(result_of("trace"), result_of("trace")); }

TEST_F(Sim, GivesTheSameResultOnTwoThreads) { EXPECT_EQ(result_of("trace"), result_of("trace --threads 2")); }

TEST_F(Sim, GivesTheSameResultForATraceAndItsConversions) {
  output_of("convert trace -o 'é t.wst' && mkdir back && warpstack convert 'é t.wst' -o back/kernelslist.g");
  EXPECT_EQ(result_of("trace"), result_of("'é t.wst'"));
  EXPECT_EQ(result_of("trace"), result_of("back"));
}

TEST_F(Sim, GivesTheSameResultOnAMachineAndItsDump) {
  output_of("machines h200 --toml > mine.toml");
  EXPECT_EQ(result_of("trace --gpu h200").at("kernels"), result_of("trace --gpu mine.toml --power h200").at("kernels"));
}

TEST_F(Sim, ColdEmptiesTheCachesBetweenKernels) {
  const auto last_reads = [&](const std::string& flags) {
    return result_of("trace" + flags).at("kernels").back().at("dram_read_sectors").get<int>();
  };
  EXPECT_LT(last_reads(""), last_reads(" --cold"));
}

TEST_F(Sim, LaunchChoosesTheCostOfALaunch) {
  EXPECT_LT(result_of("trace --launch graph").at("total").at("launch_cycles"),
            result_of("trace --launch stream").at("total").at("launch_cycles"));
}

TEST_F(Sim, SetMayComeBeforeTheTrace) { EXPECT_EQ(result_of("--set name=mine trace").at("gpu").at("name"), "mine"); }

TEST_F(Sim, ChoosesKernelsById) {
  EXPECT_THAT(ids_chosen_by("2"), ElementsAre(2));
  EXPECT_THAT(ids_chosen_by("2-5"), ElementsAre(2, 3));
  EXPECT_THAT(ids_chosen_by("3-,1"), ElementsAre(1, 3));
}

TEST_F(Sim, ChoosesKernelsByName) {
  EXPECT_THAT(ids_chosen_by("add"), ElementsAre(1, 3));
  EXPECT_THAT(ids_chosen_by("ns::scale --kernel _Z3"), ElementsAre(1, 2));
  EXPECT_THAT(ids_chosen_by("'a*one'"), ElementsAre(3));
}

TEST_F(Sim, RefusesAChoiceThatMatchesNothing) {
  expect_refusal("sim trace --kernel 1,9", "trace: no kernel matches '9'");
  expect_refusal("sim trace --kernel add --kernel gemm", "trace: no kernel matches 'gemm'");
  expect_refusal("sim trace --kernel 3-1", "'3-1' is neither an id nor a rising range");
}

TEST_F(Sim, RefusesUnknownOpcodesOrListsThemOnce) {
  const Lines lines{"0000 ffffffff 1 R1 FROB.X 0 0", "0010 ffffffff 0 EXIT 0 0"};
  write_trace("odd", TraceBuilder().kernel({.ctas = 2}, lines).kernel({}, lines));
  expect_refusal("sim odd", "the opcode FROB, which the model does not know");
  const Outcome outcome = shell("warpstack sim odd --set sm.runs_unknown_opcodes=true --json -");
  EXPECT_EQ(outcome.err, "warpstack: warning: unknown opcodes, timed as integer instructions: FROB\n");
  EXPECT_TRUE(nlohmann::json::parse(outcome.out).at("unknown_opcodes").contains("FROB"));
}

TEST_F(Sim, WarnsOnceAboutMissingCtasAndKeepsThePathOutOfTheResult) {
  ASSERT_EQ(shell("sed -i 's/grid dim = (2,/grid dim = (5,/' trace/kernel-2.traceg").status, 0);
  const Outcome outcome = shell("warpstack sim trace --json -");
  EXPECT_THAT(outcome.err, testing::MatchesRegex("warpstack: warning: trace/kernel-2.traceg[^\n]*\n"));
  EXPECT_EQ(nlohmann::json::parse(outcome.out).at("warnings"),
            nlohmann::json::array({"the trace holds only 2 of the 5 CTAs of kernel 2"}));
}

TEST_F(Sim, RefusesBadMachines) {
  folder.write("typo.toml", "extends = 'h200'\nvalidatd = true\n");
  expect_refusal("sim trace --gpu typo.toml", "typo.toml:2: unknown setting 'validatd'; did you mean 'validated'?");
  expect_refusal("sim trace --gpu H100", "did you mean 'h100'?");
  expect_refusal("sim trace --gpu trace", "trace: is a folder");
  expect_refusal("sim trace --set 'a\nb=1'", "unknown setting");
}

TEST_F(Sim, RefusesBadTraces) {
  expect_refusal("sim nowhere", "nowhere");
  output_of("convert trace -o cut.wst && truncate -s -9 cut.wst");
  expect_refusal("sim cut.wst", "cut.wst");
  std::filesystem::resize_file(folder / "trace/kernel-1.traceg", 2000);
  expect_refusal("sim trace", "kernel-1.traceg:");
  std::filesystem::remove(folder / "trace/kernel-1.traceg");
  expect_refusal("sim trace", "kernel-1.traceg");
}

TEST_F(Sim, WritesFilesAndStillPrintsTheTable) {
  EXPECT_THAT(output_of("sim trace --json r.json --csv r.csv"), HasSubstr("3 kernels"));
  EXPECT_EQ(nlohmann::json::parse(read_file(folder / "r.json")).at("kernels"), result_of("trace").at("kernels"));
  EXPECT_EQ(read_file(folder / "r.csv"), output_of("sim trace --csv -"));
}

TEST_F(Sim, LeavesOutputsAsTheyWereWhenAKernelDoesNotFit) {
  write_trace("big", TraceBuilder().kernel({.shared_bytes = 1'000'000}, Lines{"0000 ffffffff 0 EXIT 0 0"}));
  folder.write("r.json", "older");
  expect_refusal("sim big --json r.json --csv r.csv", "kernel-1.traceg");
  EXPECT_EQ(read_file(folder / "r.json"), "older");
  EXPECT_THAT(files(), ElementsAre("big", "r.json", "trace"));
}

TEST_F(Sim, WritesNeitherOutputIfOneFails) {
  for (const std::string rest : {"--csv /dev/full", "--csv - > /dev/full"}) {
    EXPECT_EQ(shell("warpstack sim trace --kernel 3 --json r.json " + rest).status, 1);
    EXPECT_THAT(files(), ElementsAre("trace"));
  }
}

TEST_F(Sim, ChecksOutputsBeforeReadingTheTrace) {
  folder.write("trace/kernel-1.traceg", "damaged");
  expect_refusal("sim trace --json missing/r.json", "missing/r.json: cannot write");
  expect_refusal("sim trace --csv trace", "trace: cannot write");
  expect_refusal("sim trace --json - --csv -", "cannot both go to standard output");
  expect_refusal("sim trace --json r --csv ./r", "is also another output");
}

TEST_F(Sim, NeverOverwritesAnInput) {
  folder.write("mine.toml", "extends = 'parent.toml'");
  folder.write("parent.toml", "extends = 'h200'");
  std::filesystem::create_symlink("trace/kernel-2.traceg", folder / "link");
  for (const std::string input : {"trace/kernelslist.g", "trace/kernel-1.traceg", "link", "parent.toml"}) {
    expect_refusal("sim trace --gpu mine.toml --json " + input, input + ": is also an input");
  }
}

TEST_F(Sim, LoopsOnTheSameMemory) {
  const nlohmann::json kernels = json_of("sim trace --kernel 1 --loop 3").at("kernels");
  ASSERT_EQ(kernels.size(), 3);
  EXPECT_GT(kernels[0].at("dram_read_sectors"), 0);
  EXPECT_EQ(kernels[2].at("dram_read_sectors"), 0);
  EXPECT_EQ(kernels[2].at("warp_instructions"), kernels[0].at("warp_instructions"));
  expect_refusal("sim trace --loop 2 --repeat 2", "cannot be combined");
}

TEST_F(Sim, LeavesNoCheckpointOnceItHasFinished) {
  EXPECT_EQ(json_of("sim trace --checkpoint c").at("kernels"), json_of("sim trace").at("kernels"));
  EXPECT_THAT(files(), testing::ElementsAre("trace"));
}

TEST_F(Sim, RefusesACheckpointThatItCouldNotKeep) {
  expect_refusal("sim trace --checkpoint missing/c", "missing/c: cannot write");
  expect_refusal("sim trace --checkpoint trace/kernelslist.g", "is also an input");
  folder.write("notes", "mine");
  expect_refusal("sim trace --checkpoint notes", "is not a checkpoint");
  expect_refusal("sim trace --checkpoint c --json c", "is also another output");
  expect_refusal("sim trace --checkpoint c --perfetto p.json", "cannot have checkpoints");
  expect_refusal("sim trace --checkpoint-every 5", "needs --checkpoint");
}

RC_GTEST_PROP(KernelChoiceProperty, ARangeChoosesExactlyItsIds,
              (std::uint8_t first, std::uint8_t more, std::uint8_t id)) {
  trace::KernelChoice choice({std::to_string(first) + '-' + std::to_string(first + more)});
  RC_ASSERT(choice.chooses({.id = id}) == (id >= first && id <= first + more));
}

TEST(ProgressLine, EstimatesTheTimeLeftFromThePaceSoFar) {
  EXPECT_EQ(cli::progress_line("work", 0, 30), "work [....................]   0%");
  EXPECT_EQ(cli::progress_line("work", 0.25, 30), "work [#####...............]  25%  1:30 left");
  EXPECT_THAT(cli::progress_line("work", 0.5, 3725), testing::EndsWith("1:02:05 left"));
}

}  // namespace
}  // namespace warpstack::test
