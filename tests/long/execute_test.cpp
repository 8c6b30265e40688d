// `warpstack execute` from end to end, on programs that nvcc compiles.

#include <gmock/gmock.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <map>
#include <sstream>

#include "base/cuda_files.hpp"
#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"
#include "trace/launches.hpp"

namespace warpstack::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string executor_program(const std::string& name) {
  return shell_word(source_path("tests/executor/programs") / (name + ".cu"));
}

class WithNvcc : public testing::Test {
 protected:
  void SetUp() override {
    if (!find_cuda_tool("nvcc") || !find_cuda_tool("nvdisasm")) GTEST_SKIP() << "needs nvcc and nvdisasm";
  }

  TempDir folder;
};

using ExecuteTwins = WithNvcc;

TEST_F(ExecuteTwins, EachFindingIsFirstOnItsSlowKernelAndGainsWhatARealCardDid) {
  const Outcome outcome =
      run_shell(folder.path(), fmt::format("python3 -B {} --nvcc {}", shell_word(source_path("validation/twins.py")),
                                           shell_word(find_cuda_tool("nvcc").value_or(""))));
  EXPECT_THAT(outcome.out, HasSubstr("uncoalesced_access.stores")) << outcome.err;
  // The one that misses its 25% is explained in docs/results/findings.md.
  EXPECT_THAT(outcome.out, testing::ContainsRegex("launch_overhead [^\n]* -2[56]% [^\n]*%  too far off\n"));
  EXPECT_THAT(outcome.out, testing::EndsWith("14 of 15 cases pass\n"));
}

/// A line is `NAME | HASH`, or `NAME ~ ABSOLUTE RELATIVE VALUE...` where PTX allows an error.
void expect_like_card(const std::string& executed, const std::string& card) {
  const std::size_t numbers = card.find(" ~ ");
  if (numbers == std::string::npos) {
    EXPECT_EQ(executed, card);
    return;
  }
  const auto values_in = [&](const std::string& line) {
    std::istringstream words(line.substr(numbers + 3));
    std::vector<double> values;
    for (std::string word; words >> word;) values.push_back(std::strtod(word.c_str(), nullptr));
    return values;
  };
  ASSERT_EQ(executed.substr(0, numbers), card.substr(0, numbers));
  const std::vector<double> ours = values_in(executed);
  const std::vector<double> theirs = values_in(card);
  ASSERT_EQ(ours.size(), theirs.size()) << card;
  for (std::size_t n = 2; n < ours.size(); ++n) {
    EXPECT_THAT(ours[n], testing::NanSensitiveDoubleNear(
                             theirs[n], theirs[0] + (std::isfinite(theirs[n]) ? theirs[1] * std::abs(theirs[n]) : 0)))
        << card.substr(0, numbers) << ", value " << n - 2;
  }
}

class ExecuteForms : public WithNvcc, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(Card, ExecuteForms,
                         testing::Values("arithmetic", "memory", "matrices", "async", "divergence"));

TEST_P(ExecuteForms, GiveWhatTheCardGave) {
  const Outcome outcome = run_shell(folder.path(), "warpstack execute -o run.wst -- " + executor_program(GetParam()));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  std::istringstream executed(outcome.out);
  std::istringstream card(read_file(source_path("tests/executor/card") / (GetParam() + ".txt")));
  std::string ours;
  for (std::string theirs; std::getline(card, theirs);) {
    ASSERT_TRUE(std::getline(executed, ours)) << "missing: " << theirs;
    expect_like_card(ours, theirs);
  }
  EXPECT_FALSE(std::getline(executed, ours)) << "not on the card: " << ours;
}

using ExecuteGenerations = WithNvcc;

/// scripts/check_generations.py does this for all programs and generations.
TEST_F(ExecuteGenerations, TheirMmasGiveWhatHoppersGave) {
  const auto name_in = [](const std::string& line) {
    return line.substr(0, std::min(line.find(" | "), line.find(" ~ ")));
  };
  std::map<std::string, std::string> card;
  std::istringstream stored(read_file(source_path("tests/executor/card/matrices.txt")));
  for (std::string line; std::getline(stored, line);) card[name_in(line)] = line;
  for (const char* gpu : {"a100", "rtx5090"}) {
    SCOPED_TRACE(gpu);
    const Outcome outcome = run_shell(
        folder.path(), fmt::format("warpstack execute --gpu {} -o run.wst -- {}", gpu, executor_program("matrices")));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_GE(std::ranges::count(outcome.out, '\n'), 24);
    std::istringstream executed(outcome.out);
    for (std::string line; std::getline(executed, line);) expect_like_card(line, card.at(name_in(line)));
  }
}

class ExecuteRuntime : public WithNvcc {
 protected:
  /// Builds runtime.cu once for each set of options.
  static std::string built(const std::string& options = "-arch=sm_90a -cudart shared -lineinfo") {
    static const TempDir programs;
    const std::filesystem::path program = programs / std::to_string(std::hash<std::string>()(options));
    if (!std::filesystem::exists(program)) {
      const Outcome outcome = run_shell(
          programs.path(), fmt::format("{} -std=c++20 {} -o {} {}", shell_word(find_cuda_tool("nvcc").value_or("")),
                                       options, shell_word(program), executor_program("runtime")));
      EXPECT_EQ(outcome.status, 0) << outcome.err;
    }
    return shell_word(program);
  }

  Outcome execute(const std::string& part, const std::string& options = "") {
    return run_shell(folder.path(), fmt::format("warpstack execute -o run.wst {} -- {} {}", options, built(), part));
  }
  [[nodiscard]] trace::Trace recorded() const { return trace::Trace::open(folder / "run.wst"); }
};

TEST_F(ExecuteRuntime, SymbolsManagedVariablesAndPrintfWork) {
  const Outcome outcome = execute("symbols");
  EXPECT_EQ(outcome.out, "2 launches, total 200\nhello, you 0 0.5\n");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(run_shell(folder.path(), "warpstack sim run.wst").out,
              AllOf(HasSubstr("4 kernels"), HasSubstr("on h100")));
}

TEST_F(ExecuteRuntime, PitchedCopiesKeepTheirRows) {
  EXPECT_EQ(execute("pitches").out, "pitch 512: 1 0 3 4 0 6\n");
  const trace::Trace trace = recorded();
  const auto& copy = std::get<trace::Copy>(trace.commands()[1].action);
  EXPECT_EQ(std::tuple(copy.rows, copy.bytes, copy.destination_pitch), std::tuple(2, 24, 512));
}

TEST_F(ExecuteRuntime, AGraphRunsWhenLaunchedAndKeepsItsBranches) {
  EXPECT_EQ(execute("graphs").out, "captured 1, launched 4 18\n");
  const trace::Trace trace = recorded();
  std::vector<std::size_t> positions;
  for (const auto& [position, kernel] : launches_in(trace)) {
    EXPECT_EQ(kernel.launch, trace::LaunchKind::graph);
    positions.push_back(position);
  }
  ASSERT_EQ(positions.size(), 6);
  const auto command = [&](int n) { return trace.commands()[positions[n]]; };
  EXPECT_NE(command(0).stream, command(1).stream);
  EXPECT_THAT(command(1).after, testing::Not(testing::Contains(positions[0])));
  EXPECT_THAT(command(2).after, testing::Contains(positions[1]));
}

TEST_F(ExecuteRuntime, TheProgramSeesTheChosenMachine) {
  EXPECT_EQ(execute("device").out, "132 SMs of 8 CTAs\n");
  EXPECT_EQ(execute("device", "--set gpc_sizes=[10,10] --set sm.warps=32").out, "20 SMs of 4 CTAs\n");
  EXPECT_EQ(recorded().devices().at(0).sms, 20);
  EXPECT_THAT(execute("device", "--gpu v100").err, HasSubstr("v100 is sm_70"));
}

TEST_F(ExecuteRuntime, MistakesGetCudasErrorsAndAnExplanation) {
  const Outcome outcome = execute("mistakes");
  EXPECT_EQ(outcome.out, R"(long copy: cudaErrorInvalidValue
host as device: cudaErrorInvalidValue
free of a middle: cudaErrorInvalidValue
a terabyte: cudaErrorMemoryAllocation
texture: cudaErrorNotSupported
large block: cudaErrorInvalidValue
much shared memory: cudaErrorInvalidValue
out of bounds: cudaErrorIllegalAddress
afterwards: cudaErrorIllegalAddress
after a reset: cudaSuccess
)");
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("does not support cudaDestroyTextureObject"), HasSubstr("scale cannot be launched"),
                    HasSubstr("thread (4,0,0)"), HasSubstr("runtime.cu:12"), HasSubstr("1 kernel")));
  EXPECT_EQ(outcome.status, 1);
}

TEST_F(ExecuteRuntime, AnInterruptedProgramKeepsItsFinishedKernels) {
  const Outcome outcome =
      run_shell(folder.path(), fmt::format("warpstack execute -o run.wst -- sh -c \"(until [ -e spinning ]; do sleep "
                                           "0.1; done; kill \\$PPID) & exec {} for_ever\"",
                                           built()));
  EXPECT_EQ(outcome.status, 128 + SIGTERM) << outcome.err;
  EXPECT_THAT(run_shell(folder.path(), "warpstack sim run.wst").out, HasSubstr("1 kernel"));
}

TEST_F(ExecuteRuntime, ProgramsThatCannotRunAreToldWhatToDo) {
  const auto complaint = [&](const std::string& options) {
    const Outcome outcome = run_shell(folder.path(), "warpstack execute -o run.wst -- " + built(options) + " device");
    EXPECT_NE(outcome.status, 0);
    return outcome.err;
  };
  EXPECT_THAT(complaint("-arch=sm_90a"), AllOf(HasSubstr("nvcc -cudart shared"), HasSubstr("cuBLAS")));
  EXPECT_THAT(complaint("-arch=sm_80 -cudart shared"), HasSubstr("nvcc -arch=sm_90a"));
}

TEST_F(ExecuteRuntime, ASourceFilesNameStaysText) {
  std::ofstream(folder / "a $(touch made) b.cu") << "__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n";
  const Outcome outcome = run_shell(folder.path(), "warpstack execute -o run.wst -- 'a $(touch made) b.cu'");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_FALSE(std::filesystem::exists(folder / "made"));
}

}  // namespace
}  // namespace warpstack::test
