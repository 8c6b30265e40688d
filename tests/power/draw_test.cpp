#include "power/draw.hpp"

#include <gmock/gmock.h>

#include <random>

#include "gpu/config/machines.hpp"
#include "power/events.hpp"
#include "support/input_error.hpp"

namespace warpstack::power {
namespace {

using gpu::Counter;
using testing::HasSubstr;

Model model_with(const std::vector<std::string>& overrides) {
  return make_model(read_model_files("h100", overrides).values);
}

/// Round figures, and no energy but those that a test sets.
Model plain_model(std::vector<std::string> overrides) {
  std::vector<std::string> all{"board.idle=100",     "board.launch=0",       "board.limit=700",
                               "voltage.clock=2000", "voltage.slope=1",      "voltage.floor=0.5",
                               "heat.idle=30",       "heat.resistance=0.05", "heat.leakage=0"};
  for (const Event& event : all_events()) all.push_back(std::string(event.key) + "=0");
  all.insert(all.end(), overrides.begin(), overrides.end());
  return model_with(all);
}

/// With 1 pJ for each, that many watts.
Activity watts_of(Counter counter, std::int64_t watts) {
  Activity activity{.seconds = 1e-6, .megahertz = 2000};
  activity.counts[counter] = watts * 1'000'000;
  return activity;
}

TEST(Draw, IsTheIdleBoardPlusEnergyOverTime) {
  const Draw draw = draw_at(plain_model({"tensor.bf16=2"}), watts_of(Counter::tensor_bf16_flops, 150), 2000);
  EXPECT_DOUBLE_EQ(draw[Component::tensor], 300);
  EXPECT_DOUBLE_EQ(draw.watts(), 400);
  EXPECT_DOUBLE_EQ(draw.joules(), 400e-6);
  EXPECT_DOUBLE_EQ(draw.celsius, 45);
}

TEST(Draw, LeaksWhatItsOwnTemperatureSays) {
  const Draw draw =
      draw_at(plain_model({"sm.instruction=1", "heat.leakage=2"}), watts_of(Counter::warp_instructions, 450), 2000);
  EXPECT_DOUBLE_EQ(draw.celsius, 55);
  EXPECT_DOUBLE_EQ(draw[Component::leakage], 2 * (55 - 30));
}

TEST(Draw, FallsWithTheCubeOfTheClockUntilTheLowestVoltage) {
  const Model model = plain_model({"sm.instruction=1"});
  const Activity activity = watts_of(Counter::warp_instructions, 640);
  EXPECT_DOUBLE_EQ(draw_at(model, activity, 1000)[Component::issue], 80);
  EXPECT_DOUBLE_EQ(draw_at(model, activity, 500)[Component::issue], 40);
}

TEST(Draw, OfTheIdleChipGrowsWithAVoltageAboveTheCards) {
  const Model model = plain_model({});
  EXPECT_DOUBLE_EQ(draw_at(model, {.megahertz = 3000}, 3000).watts(), 45 + 55 * 1.5 * 1.5);
  EXPECT_DOUBLE_EQ(draw_at(model, {.megahertz = 1500}, 1500).watts(), 100);
}

TEST(Draw, OfHbmDoesNotFollowTheChipsClock) {
  Activity activity = watts_of(Counter::dram_read_sectors, 200);
  activity.memory_share = 1;
  EXPECT_DOUBLE_EQ(draw_at(plain_model({"memory.hbm_read=1"}), activity, 1000).watts(), 300);
}

TEST(SustainedClock, IsWhereTheBoardMeetsItsLimit) {
  const Model model = plain_model({"sm.instruction=1"});
  EXPECT_EQ(sustained_clock(model, watts_of(Counter::warp_instructions, 600), 2000), 2000);
  EXPECT_NEAR(sustained_clock(model, watts_of(Counter::warp_instructions, 4800), 2000), 1000, 0.02);
}

TEST(SustainedClock, LeavesFlashOut) {
  Activity activity = watts_of(Counter::warp_instructions, 500);
  activity.flash_watts = 300;
  EXPECT_EQ(sustained_clock(plain_model({"sm.instruction=1"}), activity, 2000), 2000);
}

TEST(BuiltInModels, NeverDrawLessForMoreWorkOrAHigherClock) {
  std::mt19937 random(1);
  for (const std::string& name : built_in_models()) {
    const Model model = make_model(read_model_files(name).values);
    for (int trial = 0; trial < 50; ++trial) {
      Activity activity{.seconds = 1e-5, .megahertz = 1980, .memory_share = static_cast<double>(random() % 101) / 100};
      for (const auto& counter : gpu::all_counters) activity.counts[counter.key] = random() % (1U << trial % 23);
      const double megahertz = sustained_clock(model, activity, 1980);
      const Draw draw = draw_at(model, activity, megahertz);
      EXPECT_THAT(draw.component_watts, testing::Each(testing::Ge(0)));
      EXPECT_TRUE(draw.watts() <= model.board.limit || megahertz == lowest_megahertz);
      EXPECT_TRUE(megahertz == 1980 || draw_at(model, activity, megahertz + 1).watts() > model.board.limit);
      activity.counts[gpu::all_counters[random() % gpu::all_counters.size()].key] += 1000;
      EXPECT_GE(draw_at(model, activity, megahertz).watts(), draw.watts());
    }
  }
}

TEST(Models, RefuseWhatNoCardCanHave) {
  const auto refusal = [](const std::vector<std::string>& overrides) {
    return test::input_error_of([&] { model_with(overrides); });
  };
  EXPECT_THAT(refusal({"lane.fp32=-1"}), HasSubstr("lane.fp32 must be a number from 0"));
  EXPECT_THAT(refusal({"heat.leakage=50", "heat.resistance=0.1"}), HasSubstr("would heat without end"));
  EXPECT_THAT(refusal({"board.limit=50"}), HasSubstr("must be above board.idle"));
  EXPECT_THAT(refusal({"idle.l2=0.5"}), HasSubstr("add up to 1.2"));
  EXPECT_THAT(refusal({"board.limt=500"}), HasSubstr("did you mean 'board.limit'?"));
}

TEST(Machines, GetTheCoefficientsOfTheCardThatTheyAreMostLike) {
  for (const std::string& card : built_in_models()) {
    const gpu::Settings machine = gpu::load_machine(card, {"name=mine", "l2.slices=160", "dram.clock=3000"});
    EXPECT_EQ(choose_model(machine).model.value().name, card);
  }
}

TEST(Machines, OfAnotherArchitectureSayWhyTheyHaveNoPower) {
  EXPECT_THAT(choose_model(gpu::load_machine("v100")).why_none,
              HasSubstr("v100 has no power coefficients: it is sm_70"));
  EXPECT_FALSE(choose_model(gpu::load_machine("v100", {"name=h100"})).model);
}

}  // namespace
}  // namespace warpstack::power
