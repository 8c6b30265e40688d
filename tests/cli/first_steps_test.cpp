// doctor, examples, help and shell completion.

#include <sstream>

#include "command_test.hpp"
#include "support/paths.hpp"

namespace warpstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using FirstSteps = CommandTest;

TEST_F(FirstSteps, DoctorSaysWhatEachCommandLacks) {
  const auto doctor_with = [&](const std::string& driver) {
    const std::string mocks = shell_word(std::filesystem::path(WARPSTACK_PROGRAM_DIR) / "../mocks/driver");
    const Outcome outcome = shell("LD_LIBRARY_PATH=" + mocks + " FAKE_CUDA='" + driver + "' warpstack doctor");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  };
  EXPECT_THAT(doctor_with("13000 90"),
              ContainsRegex("\nsim, [^\n]* yes\n.*\nsupported GPU +yes +Fake card\ncurrent driver +yes"));
  EXPECT_THAT(doctor_with("13000 120"),
              ContainsRegex("\nsupported GPU +yes +Fake card, though only sm_90 is tested\n"));
  EXPECT_THAT(doctor_with("12020 75"),
              ContainsRegex("\ntrace +no +supported GPU, current driver.*Fake card \\(sm_75\\).*runs CUDA 12.2"));
  EXPECT_THAT(doctor_with("13000 0"), HasSubstr("driver finds no GPU"));
  EXPECT_THAT(shell("TMPDIR=absent warpstack doctor").out, ContainsRegex("\nsim, [^\n]* no +temporary files\n"));
}

TEST_F(FirstSteps, ExamplesAreCopiedButNeverOverOthers) {
  output_of("examples");
  EXPECT_EQ(read_file(folder / "examples/atomics/kernelslist.g"),
            read_file(source_path("examples/atomics/kernelslist.g")));
  expect_refusal("examples -o trace", "trace: exists already");
}

TEST_F(FirstSteps, EveryCommandsHelpHasAnExampleOfIt) {
  std::vector<std::string> commands{""};
  for (std::size_t n = 0; n < commands.size(); ++n) {
    const std::string help = output_of(commands[n] + "--help");
    EXPECT_THAT(help.substr(help.find("\nExample") + 1),
                HasSubstr("\n  warpstack " + commands[n].substr(0, commands[n].size() - 1)));
    if (help.find("\nCommands:") == std::string::npos) continue;
    std::istringstream inner(output_of("complete -- " + commands[n] + "''"));
    for (std::string name; inner >> name;) commands.push_back(commands[n] + name + ' ');
  }
  EXPECT_THAT(commands, testing::Contains("flash thermal fit "));
}

TEST_F(FirstSteps, CompletionFollowsTheDeclaredArguments) {
  for (const auto& [words, expected] :
       std::initializer_list<std::pair<std::string, std::string>>{{"compl", "completion\n"},
                                                                  {"flash thermal s", "simulate\n"},
                                                                  {"sim trace --cold --thr", "--threads\n"},
                                                                  {"sim --launch ''", "stream\ngraph\n"},
                                                                  {"sim --gpu = h2", "h200\n"},
                                                                  {"sim --set dram.cl", "dram.clock=\n"},
                                                                  {"flash bench --profile nom", "nominal\n"},
                                                                  {"flash bench --set queue.dep", "queue.depth=\n"},
                                                                  {"machines v", "v100\n"},
                                                                  {"sim ''", ""},
                                                                  {"sim --json ''", ""},
                                                                  {"trace -- python --", ""}}) {
    EXPECT_EQ(output_of("complete -- " + words), expected) << words;
  }
}

TEST_F(FirstSteps, BashCompletesWithTheScript) {
  folder.write("try",
               "source <(warpstack completion bash); COMP_WORDS=(warpstack sim --gpu h x); COMP_CWORD=3\n"
               "_warpstack warpstack; echo \"${COMPREPLY[@]}\"");
  EXPECT_EQ(shell("bash try").out, "h100 h200\n");
}

TEST_F(FirstSteps, TheCitationHasThisVersion) {
  EXPECT_THAT(read_file(source_path("CITATION.cff")), HasSubstr("\nversion: " WARPSTACK_VERSION "\n"));
}

}  // namespace
}  // namespace warpstack::test
