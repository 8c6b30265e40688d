#include "gpu/config/machines.hpp"

#include <gmock/gmock.h>

#include "support/input_error.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

gpu::Settings h100_with(const std::vector<std::string>& overrides) { return gpu::load_machine("h100", overrides); }

TEST(Machines, CarveoutsFollowASmallerL1) {
  EXPECT_THAT(h100_with({"l1.size=128"}).shared.carveouts, testing::ElementsAre(0, 8, 16, 32, 64, 100));
  EXPECT_EQ(h100_with({"l1.size=192"}).shared.carveouts, gpu::load_machine("a100").shared.carveouts);
  for (int size = 2; size <= 256; ++size)
    EXPECT_LT(h100_with({"l1.size=" + std::to_string(size)}).shared.carveouts.back(), size);
}

TEST(Machines, OtherInheritedValuesFollowToo) {
  EXPECT_EQ(h100_with({"shared.carveouts=0,300"}).l1.size, 328);
  EXPECT_EQ(h100_with({"sm.sub_cores=2"}).sm.warps, 32);
  EXPECT_EQ(h100_with({"sm.sub_cores=3"}).sm.warps, 48);
  EXPECT_EQ(h100_with({"l2.slices=1"}).l2.partitions, 1);
  EXPECT_GE(h100_with({"dram.activate=2000"}).dram.refresh_interval, from_nanoseconds(4000));
}

TEST(Machines, AValueFollowsALaterFileButNotItsOwn) {
  TempDir folder;
  folder.write("parent.toml", "shared.carveouts = [0, 200]\n");
  const std::string child = folder.write("child.toml", "extends = 'parent.toml'\nl1.size = 64\n");
  EXPECT_THAT(gpu::load_machine(child).shared.carveouts, testing::ElementsAre(0, 36));
  const std::string both = folder.write("both.toml", "l1.size = 64\nshared.carveouts = [0, 200]\n");
  EXPECT_THAT(input_error_of([&] { gpu::load_machine(both); }), testing::HasSubstr("must exceed the largest"));
  EXPECT_THAT(input_error_of([] { h100_with({"sm.sub_cores=2", "sm.warps=64"}); }), testing::HasSubstr("sm.warps"));
}

TEST(Machines, DramChannelsFollowTheSlicesOfAFileButNotThoseOfAnOverride) {
  TempDir folder;
  EXPECT_EQ(gpu::load_machine(folder.write("slices.toml", "l2.slices = 48\n").string()).dram.channels, 48);
  EXPECT_EQ(gpu::load_machine(folder.write("both.toml", "l2.slices = 48\ndram.channels = 20\n").string()).dram.channels,
            20);
  EXPECT_EQ(h100_with({"l2.slices=48"}).dram.channels, h100_with({}).dram.channels);
}

TEST(Machines, ACardThatWeLackClaimsNoMeasurementOfTheH100) {
  for (const std::string& name : gpu::built_in_machines()) {
    const gpu::Settings machine = gpu::load_machine(name);
    if (machine.validated) continue;
    for (const Parameter& parameter : machine.in.declared()) {
      EXPECT_THAT(parameter.given.origin,
                  testing::Not(testing::ContainsRegex("^(measured|fitted[^ ]|fitted to micro)")))
          << name << ' ' << parameter.key;
    }
  }
}

TEST(Machines, EachGenerationGivesAllItsValuesItself) {
  for (const char* name : {"a100", "l40s", "b200", "rtx5090"}) {
    const gpu::Settings machine = gpu::load_machine(name);
    for (const Parameter& parameter : machine.in.declared())
      EXPECT_THAT(parameter.given.place, testing::Not(testing::StartsWith("h100"))) << name << ' ' << parameter.key;
  }
}

TEST(Machines, EachHasThePublishedBandwidthAndTensorRateOfItsCard) {
  for (const auto& [name, sms, gb_per_s, teraflops] : {std::tuple{"a100", 108, 2039, 312},
                                                       {"a100-40gb", 108, 1555, 312},
                                                       {"l40s", 142, 864 * 15 / 16, 362},
                                                       {"b200", 148, 7672, 2382},
                                                       {"rtx5090", 170, 1792, 224}}) {
    const gpu::Settings machine = gpu::load_machine(name);
    const gpu::DramSettings& dram = machine.dram;
    EXPECT_EQ(machine.sms(), sms);
    EXPECT_NEAR(dram.channels * dram.pseudo_channels * dram.bus_width * dram.clock / 4e3, gb_per_s, 2) << name;
    const int rate = machine.architecture == 100 ? machine.tensor_memory.mma_rate : machine.tensor.mma_rate;
    EXPECT_NEAR(sms * 8 * rate * machine.sm.clock / 1e6, teraflops, 5) << name;
  }
}

TEST(Machines, HowFarOneWasCheckedHoldsOnlyForItsOwnValues) {
  EXPECT_EQ(gpu::load_machine("h200").checked(), "measured");
  EXPECT_EQ(gpu::load_machine("a100").checked(), "compared with published times");
  EXPECT_EQ(gpu::load_machine("a100-40gb").checked(), "not checked");
  EXPECT_EQ(gpu::load_machine("h100", {"l1.latency=40"}).checked(), "not checked");
}

}  // namespace
}  // namespace warpstack::test
