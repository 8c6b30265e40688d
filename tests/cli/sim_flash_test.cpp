#include "command_test.hpp"

namespace warpstack::test {
namespace {

class SimFlash : public CommandTest {
 protected:
  SimFlash() {
    const auto program = [](int cta, int) {
      return Lines{"0000 ffffffff 1 R2 LDG.E 1 R4 4 1 0x" + std::to_string(cta + 1) + "0000 4",
                   "0010 ffffffff 1 R3 FADD 1 R2 0"};
    };
    write_trace("pages", TraceBuilder().kernel({.ctas = 8}, program));
  }

  const std::string placed_ = "sim pages --flash nominal --place 0x0+1MiB";
};

TEST_F(SimFlash, ComparesWithEverythingInHbm) {
  const nlohmann::json result = json_of(placed_);
  const double hbm = json_of("sim pages").at("total").at("duration_ns");
  EXPECT_EQ(result.at("kernels").at(0).at("hbm_duration_ns"), hbm);
  EXPECT_NEAR(result.at("flash").at("slowdown"), result.at("total").at("duration_ns").get<double>() / hbm, 1e-9);
}

TEST_F(SimFlash, WithoutItsBaselineGivesTheSameTimeAndNoSlowdown) {
  const nlohmann::json result = json_of(placed_ + " --skip-baseline");
  EXPECT_EQ(result.at("total").at("duration_ns"), json_of(placed_).at("total").at("duration_ns"));
  EXPECT_FALSE(result.at("total").contains("slowdown") || result.at("flash").contains("slowdown"));
  EXPECT_THAT(output_of(placed_ + " --skip-baseline"), testing::Not(testing::HasSubstr("slowdown")));
}

TEST_F(SimFlash, GivesStallsHitRateAmplificationAndTheLimit) {
  const nlohmann::json flash = json_of(placed_).at("flash");
  EXPECT_GT(flash.at("stall_share"), 0.9);
  EXPECT_EQ(flash.at("front_end").at("hit_rate"), 0);
  EXPECT_EQ(flash.at("read_amplification"), 16384 / 128);
  EXPECT_EQ(flash.at("limit"), "banks");
  EXPECT_THAT(output_of(placed_), testing::HasSubstr("nominal (synthetic), attached directly"));
}

TEST_F(SimFlash, SetReachesTheProfile) {
  EXPECT_EQ(json_of(placed_ + " --set flash.timing.read=7000").at("flash").at("profile").at("timing").at("read"), 7000);
}

TEST_F(SimFlash, ExportsWhatFlashReplayReads) {
  const nlohmann::json flash = json_of(placed_ + " --flash-requests requests.trace").at("flash");
  const nlohmann::json replayed = json_of("flash replay requests.trace --profile nominal");
  EXPECT_EQ(replayed.at("completed"), 8);
  EXPECT_EQ(replayed.at("pages_sensed"), flash.at("pages_sensed"));
}

TEST_F(SimFlash, WarnsIfNothingReachesTheFlash) {
  EXPECT_THAT(shell("warpstack sim pages --flash nominal --place 0x9000000+1MiB").err,
              testing::HasSubstr("no access reached the flash"));
}

TEST_F(SimFlash, SaysThatOnlyTheMediaAreModelled) {
  EXPECT_THAT(json_of(placed_).at("flash").at("scope").get<std::string>(), testing::HasSubstr("media only"));
  EXPECT_THAT(output_of(placed_), testing::HasSubstr("media only"));
}

TEST_F(SimFlash, ACopyOfAProfileStillGivesEachStackItsBuffer) {
  ASSERT_EQ(shell("warpstack flash profiles nominal --toml > own.toml").status, 0);
  const nlohmann::json flash =
      json_of("sim pages --flash own.toml --place 0x0+1MiB --set flash.geometry.stacks=3").at("flash");
  EXPECT_EQ(flash.at("profile").at("front_end").at("buffer"), 120);
}

TEST_F(SimFlash, TokenFiguresAreThoseOfOnePassOfALoop) {
  const nlohmann::json result = json_of(placed_ + " --cold --prefill 8 --loop 4").at("tokens");
  const nlohmann::json once = json_of(placed_ + " --cold --prefill 8").at("tokens");
  for (const char* key : {"first_token_ns", "per_s", "joules_each"})
    EXPECT_NEAR(result.at(key).get<double>() / once.at(key).get<double>(), 1, 0.02) << key;
}

TEST_F(SimFlash, TokenFiguresNeedNumberedLayersToRepeat) {
  expect_refusal("sim pages --repeat 4 --decode 1", "no kernel is in a numbered layer");
}

TEST_F(SimFlash, FillsHbmFirstAndRefusesWhatDoesNotFit) {
  const std::string small = " --set dram.stacks=1 --set dram.reserved=0 --set dram.stack_capacity=1";
  const nlohmann::json memory = json_of("sim pages --flash nominal --hbm-first 0x0+4GiB" + small).at("memory");
  EXPECT_EQ(memory.at("hbm_bytes"), memory.at("hbm_capacity_bytes"));
  EXPECT_EQ(memory.at("rules").at(0).at("flash_bytes"), 3 * 1024 * mib);
  expect_refusal("sim pages --flash nominal --place 0x0+4GiB@50%" + small, "1.0 GiB short; --set dram.stack_capacity=");
  expect_refusal("sim pages --flash nominal --hbm-first 0x0+4GiB@50%", "works out the share itself");
}

TEST_F(SimFlash, RefusesHalfARequest) {
  expect_refusal("sim pages --flash nominal", "--flash needs --place");
  expect_refusal("sim pages --place '*'", "--place needs --flash");
  expect_refusal("sim pages --flash nominal --place '*'", "names no tensors");
  expect_refusal(placed_ + " --set flash.timing.raed=1", "timing.read");
}

}  // namespace
}  // namespace warpstack::test
