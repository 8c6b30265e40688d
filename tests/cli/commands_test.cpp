#include "command_test.hpp"
#include "gpu/config/machines.hpp"
#include "support/paths.hpp"

namespace warpstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

using Usage = CommandTest;
using Convert = CommandTest;
using Inspect = CommandTest;
using Machines = CommandTest;
using Reference = CommandTest;

TEST_F(Usage, VersionIsPrinted) { EXPECT_EQ(output_of("--version"), "warpstack " WARPSTACK_VERSION "\n"); }

TEST_F(Usage, MisspeltWordsGetTheNearestName) {
  expect_refusal("insepct trace", "unknown command 'insepct'; did you mean 'inspect'?");
  expect_refusal("sim trace --thread=2", "unknown option '--thread=2'; did you mean '--threads'?");
  expect_refusal("sim trace --launch grpah", "did you mean 'graph'?");
}

TEST_F(Usage, MissingAndExtraArgumentsAreRefused) {
  expect_refusal("", "see 'warpstack --help'");
  expect_refusal("sim", "TRACE is required");
  expect_refusal("sim trace --gpu", "--gpu");
  expect_refusal("sim trace trace", "unexpected argument 'trace'");
  expect_refusal("sim trace --json ''", "--json must not be empty");
}

TEST_F(Usage, ThreadsMustBeASensibleNumber) {
  for (const std::string count : {"0", "2x", "99999999999"}) {
    expect_refusal("sim trace --threads " + count, "--threads must be a whole number from 1 to 1024");
  }
}

TEST_F(Usage, AFailedWriteToStandardOutputIsAFailure) {
  for (const std::string arguments : {"--help > /dev/full", "sim trace --json - > /dev/full", "machines >&-"}) {
    const Outcome outcome = shell("warpstack " + arguments);
    EXPECT_EQ(outcome.status, 1) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr("cannot write to standard output"));
  }
}

TEST_F(Convert, NeverOverwritesItsInput) {
  output_of("convert trace -o t.wst");
  expect_refusal("convert t.wst -o ./t.wst", "is also an input");
  expect_refusal("convert trace -o trace/kernelslist.g", "is also an input");
}

TEST_F(Convert, WritesNothingFromADamagedTrace) {
  std::filesystem::resize_file(folder / "trace/kernel-3.traceg", 100);
  expect_refusal("convert trace -o t.wst", "kernel-3.traceg");
  EXPECT_THAT(files(), testing::ElementsAre("trace"));
}

TEST_F(Inspect, ListsCommandsAndKernels) {
  const std::string text = output_of("inspect trace");
  EXPECT_THAT(text, testing::StartsWith("3 kernels, 1,612 warp instructions, 1 other command\n"));
  EXPECT_THAT(text, HasSubstr("(host_to_device, 4,096 bytes)"));
  EXPECT_THAT(text, ContainsRegex("1 +0 +add +200 +64 +32 +0 +sm_90 +1,600\n"));
}

TEST_F(Inspect, ListsStaticCode) {
  EXPECT_THAT(output_of("inspect trace --kernel 2 --code"), HasSubstr("  0010  FADD R3, R2, R2\n"));
}

TEST_F(Inspect, ListsAWarpWithMasksAndAddresses) {
  const std::string text = output_of("inspect trace --kernel 1 --cta 199 --warp 1");
  EXPECT_THAT(text, ContainsRegex("0000  ffffffff  LDG.E [^\n]* 0x10000 step 4\n"));
  EXPECT_THAT(text, ContainsRegex("0020  0000000f  STG.E [^\n]* 0x20000 0x20040 0x20004 0x20100\n"));
}

TEST_F(Inspect, GroupsWarpsByTheirPaths) {
  EXPECT_THAT(output_of("inspect trace --kernel 1 --paths"), ContainsRegex("0x[0-9a-f]+ +4 +400 +CTA 0 warp 0\n"));
  const nlohmann::json paths = json_of("inspect trace --paths").at("commands").at(1).at("paths");
  EXPECT_EQ(paths.at(0).at("warps").at(399), nlohmann::json({{"cta", 199}, {"warp", 1}}));
}

TEST_F(Inspect, WritesTheSameAsJson) {
  const nlohmann::json commands = json_of("inspect trace --code --warp 0").at("commands");
  EXPECT_EQ(commands.at(0).at("destination"), "0x10000");
  EXPECT_EQ(commands.at(1).at("warp_instructions"), 1600);
  EXPECT_EQ(commands.at(1).at("code").at(1).at("opcode"), "FADD");
  EXPECT_EQ(commands.at(1).at("steps").at(2).at("mask"), 0xf);
  EXPECT_EQ(commands.at(1).at("steps").at(2).at("addresses").at(3), "0x20100");
}

TEST_F(Inspect, RefusesAWarpThatIsNotThere) {
  expect_refusal("inspect trace --kernel 1 --warp 2", "kernel 1 has no warp 2 in CTA 0");
  expect_refusal("inspect trace --cta 2", "kernel 2 has no warp 0 in CTA 2");
}

TEST_F(Machines, ListsEveryFileInConfigs) {
  const std::string text = output_of("machines");
  for (const auto& file : std::filesystem::directory_iterator(source_path("configs/gpu"))) {
    EXPECT_THAT(text, ContainsRegex('\n' + file.path().stem().string() + " +(yes|no) +(yes|no) +sm_"));
  }
}

TEST_F(Machines, ShowsEveryParameterWithOriginAndDescription) {
  const std::string text = output_of("machines h200");
  const gpu::Settings settings = gpu::load_machine("h200");
  for (const Parameter& one : settings.in.declared()) {
    EXPECT_THAT(text,
                testing::AllOf(HasSubstr(one.key + " = "), HasSubstr(one.given.origin), HasSubstr(one.description)));
  }
}

TEST_F(Machines, ADumpDoesNotPassForTheValidatedOriginal) {
  output_of("machines h100 --toml > mine.toml");
  const gpu::Settings settings = gpu::load_machine((folder / "mine.toml").string());
  EXPECT_EQ(settings.name, "mine");
  EXPECT_FALSE(settings.validated);
}

TEST_F(Reference, PagesInDocsAreCurrent) {
  for (const std::string topic : {"parameters", "counters", "power-coefficients"}) {
    EXPECT_EQ(read_file(source_path("docs/reference/" + topic + ".md")), output_of("reference " + topic))
        << "run scripts/update-docs";
  }
}

}  // namespace
}  // namespace warpstack::test
