// Sampling and repeating, on recorded traces.

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "support/paths.hpp"
#include "support/program.hpp"

namespace warpstack::test {
namespace {

nlohmann::json example_result(const std::string& arguments) {
  const Outcome outcome = run_shell(source_path("examples"), "warpstack sim --gpu h200 --json - " + arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return nlohmann::json::parse(outcome.out);
}

TEST(SampledModel, IsWithinItsBoundAndTwoPercentOfTheFullRun) {
  const auto total_of = [](const std::string& trace) {
    return example_result("--launch graph ../studies/llm/" + trace).at("total");
  };
  const nlohmann::json full = total_of("small-1.wst");
  const double time = full.at("duration_ns");
  for (const char* trace : {"small-1.wst --sample", "small-1-sampled.wst"}) {
    SCOPED_TRACE(trace);
    const nlohmann::json sampled = total_of(trace);
    EXPECT_GT(sampled.at("error_ns"), 0);
    EXPECT_NEAR(sampled.at("duration_ns"), time, std::min<double>(0.02 * time, sampled.at("error_ns")));
    EXPECT_EQ(sampled.at("warp_instructions"), full.at("warp_instructions"));
  }
}

TEST(SampledModel, HoldsEveryBoundWhileAFlashCacheFills) {
  const std::string run =
      "../studies/llm/small-1.wst --loop 2 --flash nominal --place '*.weight' --skip-baseline "
      "--set flash.front_end.attachment=cached";
  const nlohmann::json full = example_result(run);
  const nlohmann::json sampled = example_result(run + " --sample");
  const auto expect_within = [](const nlohmann::json& estimate, const nlohmann::json& truth) {
    EXPECT_NEAR(estimate.at("duration_ns"), truth.at("duration_ns"), estimate.at("error_ns"));
  };
  expect_within(sampled.at("total"), full.at("total"));
  for (std::size_t n = 0; n < full.at("kernels").size(); ++n) expect_within(sampled["kernels"][n], full["kernels"][n]);
  EXPECT_LT(sampled.at("sample").at("error"), 0.1);
  EXPECT_LT(sampled.at("sample").at("kernels"), 160);
}

TEST(RepeatedTrace, MovesTensorMapsAndAsyncCopiesToo) {
  for (const char* kernel : {"1", "2"}) {
    const nlohmann::json kernels =
        example_result(std::string("triton.wst --repeat 2 --kernel ") + kernel).at("kernels");
    // Two matrices of 2 MiB, which would still be in L2.
    EXPECT_GE(kernels.at(1).at("dram_read_sectors"), 2 * 65536) << kernel;
    EXPECT_EQ(kernels.at(1).at("warp_instructions"), kernels.at(0).at("warp_instructions"));
  }
}

}  // namespace
}  // namespace warpstack::test
