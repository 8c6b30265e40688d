#include "command_test.hpp"
#include "support/node_builder.hpp"

namespace warpstack::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using enum trace::Collective::Kind;

class SeveralGpus : public CommandTest {
 protected:
  /// Rank 1 is late for the all-reduce, and has the most instructions.
  SeveralGpus() {
    NodeBuilder node(2);
    for (const std::uint32_t rank : {0, 1})
      node.on(rank).sleep(rank == 1 ? 32'768 : 1024, 1 + rank).call(all_reduce, mib, 0, "</b>\"");
    node.write(folder / "two.wst");
  }
};

TEST_F(SeveralGpus, CollectiveGivesTheTimeAndTheBandwidths) {
  const nlohmann::json timed = json_of("collective all-reduce --gpus 4 --bytes 1GiB --gpu h200");
  const double rate = 1e9 * 1024 * mib / timed.at("duration_ns").get<double>();
  EXPECT_DOUBLE_EQ(timed.at("algorithm_bytes_per_s"), rate);
  EXPECT_DOUBLE_EQ(timed.at("bus_bytes_per_s"), 1.5 * rate);
  EXPECT_THAT(output_of("collective all-gather --gpus 9 --bytes '1.5 kb'"),
              HasSubstr("1,500 bytes on 9 GPUs of h100 in 2 nodes"));
}

TEST_F(SeveralGpus, CollectiveRefusesBadSizesAndNames) {
  expect_refusal("collective all-reduce --bytes 16M", "a unit is KiB");
  expect_refusal("collective all-reduce --bytes 0", "from 1 to 1 TiB");
  expect_refusal("collective all-reduce --bytes nan", "out of range");
  expect_refusal("collective allreduce --bytes 1", "all-reduce");
  expect_refusal("collective --bytes 1", "COLLECTIVE");
  expect_refusal("collective all-reduce --bytes 1 --gpus 0", "--gpus");
}

TEST_F(SeveralGpus, TheResultHasEachRank) {
  const nlohmann::json result = json_of("sim two.wst");
  EXPECT_EQ(result.at("node").at("shown_rank"), 1);
  const nlohmann::json& ranks = result.at("ranks");
  ASSERT_EQ(ranks.size(), 2);
  EXPECT_EQ(result.at("kernels"), ranks[1].at("kernels"));
  EXPECT_GT(ranks[0].at("waited_ns"), 10'000);
  EXPECT_EQ(ranks[0].at("collectives").at(0).at("exposed_ns"), ranks[0].at("exposed_ns"));
  EXPECT_DOUBLE_EQ(result.at("node").at("energy_j"),
                   ranks[0].at("energy_j").get<double>() + ranks[1].at("energy_j").get<double>());
  EXPECT_GT(result.at("total").at("power").at("links_w"), 0);
  EXPECT_THAT(output_of("sim two.wst"), ContainsRegex("all-reduce +2 +1,048,576 +ring.*2 GPUs take"));
  EXPECT_THAT(output_of("sim two.wst --csv -"), ContainsRegex(",rank\n.*,0\n.*,1\n"));
}

TEST_F(SeveralGpus, OneDeviceStandsForAllAndTokensCostTheEnergyOfAll) {
  const nlohmann::json result = json_of("sim two.wst --device 0 --decode 1");
  EXPECT_EQ(result.at("node").at("gpus"), 2);
  EXPECT_EQ(result.at("node").at("waited_ns"), 0);
  EXPECT_EQ(result.at("total").at("bound"), "communication");
  EXPECT_DOUBLE_EQ(result.at("tokens").at("joules_each"), 2 * result.at("total").at("energy_j").get<double>());
}

TEST_F(SeveralGpus, ChosenOrColdKernelsRunWithoutCollectives) {
  for (const std::string option : {"--cold", "--kernel sleep"})
    EXPECT_EQ(json_of("sim two.wst " + option).at("node").at("communication_ns"), 0);
}

TEST_F(SeveralGpus, PerfettoHasAProcessForEachRank) {
  output_of("sim two.wst --perfetto events.json");
  std::multiset<std::string> names;
  for (const nlohmann::json events = nlohmann::json::parse(read_file(folder / "events.json"));
       const auto& event : events.at("traceEvents"))
    names.insert(event.at("name") == "process_name" ? event.at("args").at("name") : event.at("name"));
  EXPECT_EQ(names.count("Rank 0: Kernels") + names.count("Rank 1: Kernels"), 2);
  EXPECT_EQ(names.count("all-reduce"), 2);
  EXPECT_EQ(names.count("exposed"), 2);
}

TEST_F(SeveralGpus, WhatIsForOneGpuSaysHowToChooseIt) {
  folder.write("m.csv", "name,cycles\nsleep,1000\n");
  for (const char* command : {"sim two.wst --sample", "sim two.wst --repeat 2", "sim two.wst --dram-trace d.txt",
                              "correlate two.wst --measured m.csv"})
    expect_refusal(command, "--device N");
}

TEST_F(SeveralGpus, AConvertedTraceGivesTheSame) {
  output_of("convert two.wst -o again.wst");
  EXPECT_EQ(json_of("sim again.wst").at("ranks"), json_of("sim two.wst").at("ranks"));
}

TEST_F(SeveralGpus, TracesOfSingleRanksCanBeJoined) {
  for (const std::uint32_t rank : {0, 1})
    NodeBuilder(2).on(rank).sleep(1024).call(all_reduce, kib).write(folder / (std::to_string(rank) + ".wst"));
  output_of("convert 1.wst 0.wst -o both.wst");
  EXPECT_EQ(json_of("sim both.wst").at("node").at("simulated_gpus"), 2);
  expect_refusal("convert 0.wst 1.wst -o kernelslist.g", "NAME.wst");
  expect_refusal("convert 0.wst 1.wst -o 1.wst", "an input");
}

TEST_F(SeveralGpus, SweepsHaveTheExposedTime) {
  folder.write("s.toml", "trace = 'two.wst'\nset.node.link = ['nvlink', 'pcie']\n");
  output_of("sweep s.toml");
  EXPECT_THAT(read_file(folder / "s.sweep/results.csv"), HasSubstr("node.exposed_ns"));
}

TEST_F(SeveralGpus, ChakraNeedsToKnowEveryRanksPartners) {
  NodeBuilder(2).on(0).exchange({{.sends = true, .peer = 1, .bytes = 8}}).write(folder / "stage.wst");
  expect_refusal("sim stage.wst --chakra et", "a trace of all ranks");
  expect_refusal("sim two.wst --chakra et --cold", "--cold");
  expect_refusal("sim two.wst --chakra absent/et", "absent");
}

}  // namespace
}  // namespace warpstack::test
