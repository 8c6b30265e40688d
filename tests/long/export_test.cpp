// Recordings from a real GPU, written in Accel-Sim 2.0's format and read back.

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

TEST(ExportedRecording, RunsTheSameCopiesAndWaits) {
  const TempDir folder;
  const std::string recording = shell_word(source_path("examples/features.wst"));
  ASSERT_EQ(run_shell(folder.path(), "warpstack convert --tracez -o kernelslist.g " + recording).status, 0);
  const auto kernels_of = [&](const std::string& trace, const std::string& warning) {
    // Named barriers, a pipelined product, a multicast and bulk copies.
    const Outcome outcome = run_shell(folder.path(), "warpstack sim --cold --kernel 12,14-16 --json - " + trace);
    EXPECT_EQ(outcome.err, warning);
    return nlohmann::json::parse(outcome.out).at("kernels");
  };
  const nlohmann::json recorded = kernels_of(recording, "");
  const nlohmann::json exported =
      kernels_of(".",
                 "warpstack: warning: ./kernelslist.g: Accel-Sim's formats cannot hold what the original had: "
                 "dependent launches, the order between streams, waits on memory\n");
  ASSERT_EQ(exported.size(), 4);
  for (std::size_t n = 0; n < exported.size(); ++n) {
    for (const char* key : {"warp_instructions", "thread_instructions", "tma_write_sectors", "tensor_flops"}) {
      EXPECT_EQ(exported[n].at(key), recorded[n].at(key)) << key;
    }
    constexpr int sectors_per_map = 4;
    EXPECT_EQ(exported[n].at("tma_read_sectors"), recorded[n].at("tma_read_sectors").get<int>() -
                                                      sectors_per_map * recorded[n].at("descriptor_misses").get<int>());
  }
  // These two spend much of their time at mbarriers. The export lacks the wait for a tensor map.
  for (const std::size_t n : {1, 2}) {
    const double share =
        exported[n].at("stalls").at("mbarrier").get<double>() / recorded[n].at("stalls").at("mbarrier").get<double>();
    EXPECT_GT(share, 0.5);
    EXPECT_LT(share, 1.2);
  }
}

}  // namespace
}  // namespace warpstack::test
