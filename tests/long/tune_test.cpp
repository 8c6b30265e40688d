#include <fmt/core.h>
#include <gmock/gmock.h>

#include <sstream>

#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

void expect_built_in(const std::string& name, const std::string& option) {
  const Outcome outcome = run_shell(
      source_path("."), fmt::format("warpstack tune --from src/hardware/microbench/results/{0}.csv {1} -o - --base "
                                    "configs/gpu/{0}.toml | sed '1a validated = true' | diff -I ^compared "
                                    "configs/gpu/{0}.toml -",
                                    name, option));
  EXPECT_EQ(outcome.status, 0) << "run scripts/update-machines\n" << outcome.out;
  std::istringstream warnings(outcome.err);
  for (std::string line; std::getline(warnings, line);) EXPECT_THAT(line, testing::HasSubstr(": no row for "));
}

TEST(TuneOnAnH100, ReachesEveryFigureAndGivesTheBuiltInMachine) { expect_built_in("h100", "--complete"); }
TEST(TuneOnAnH200, ReachesEveryFigureAndGivesTheBuiltInMachine) { expect_built_in("h200", ""); }

/// With all GPUs hidden, this gets as far as compiling the first program and asking the driver.
TEST(TuneWithTheRealCompiler, SaysThatThereIsNoGpu) {
  TempDir folder;
  if (run_shell(folder.path(), "command -v nvcc").status != 0) GTEST_SKIP() << "needs nvcc";
  const Outcome outcome = run_shell(folder.path(), "CUDA_VISIBLE_DEVICES=-1 warpstack tune -o gpu.toml");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("NVIDIA's driver (is missing|finds no GPU)"));
}

}  // namespace
}  // namespace warpstack::test
