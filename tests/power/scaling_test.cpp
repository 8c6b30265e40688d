#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "gpu/config/machines.hpp"
#include "power/draw.hpp"
#include "power/events.hpp"
#include "power/notes.hpp"
#include "support/input_error.hpp"

namespace warpstack::power {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Settings = std::vector<std::string>;

constexpr const char* twice_the_sms = "gpc_sizes=[32,32,32,36,32,32,32,36]";

Model scaled_h100(const Settings& machine, const Settings& coefficients = {}) {
  return choose_model(gpu::load_machine("h100", machine), {}, coefficients).model.value();
}

double energy_growth_of(std::string_view key, const Settings& machine) {
  const auto event = std::ranges::find(all_events(), key, &Event::key) - all_events().begin();
  return scaled_h100(machine).energies[event] / scaled_h100({}).energies[event];
}

Settings warnings_on_h100(const Settings& changes, double sustained_megahertz = 1980, double watts = 300) {
  const gpu::Settings machine = gpu::load_machine("h100", changes);
  return warnings_about(choose_model(machine), machine, sustained_megahertz, watts);
}

TEST(Scaling, LeavesTheMeasuredCardsAlone) {
  for (const std::string& name : built_in_models()) {
    const gpu::Settings machine = gpu::load_machine(name, {"l1.latency=40"});
    const Choice choice = choose_model(machine);
    EXPECT_FALSE(choice.measured) << name;
    EXPECT_EQ(choice.model.value().validated, gpu::load_machine(name).validated) << name;
    EXPECT_THAT(warnings_about(choice, machine, machine.sm.clock, choice.model.value().board.limit), IsEmpty()) << name;
  }
}

TEST(Scaling, EachPartIdlesInProportionToItsSize) {
  const auto growth = [](const std::string& change) { return scaled_h100({change}).board.idle / 119; };
  EXPECT_DOUBLE_EQ(growth(twice_the_sms), 1.45);
  EXPECT_DOUBLE_EQ(growth("gpc_sizes=[33,33]"), 0.775);
  EXPECT_DOUBLE_EQ(growth("sm.registers=131072"), 1.05);
  EXPECT_DOUBLE_EQ(growth("l1.size=512"), 1.05);
  EXPECT_DOUBLE_EQ(growth("tensor.warpgroup_rate=1024"), 1.1);
  EXPECT_DOUBLE_EQ(growth("l2.slice_size=1280"), 1.1);
  EXPECT_DOUBLE_EQ(growth("dram.bus_width=64"), 1.25);
  EXPECT_DOUBLE_EQ(growth("dram.clock=5238"), 1.1);
}

TEST(Scaling, LeakageFollowsTheChipAndNotItsMemory) {
  const double card = scaled_h100({}).heat.leakage;
  EXPECT_DOUBLE_EQ(scaled_h100({twice_the_sms, "l2.slice_size=1280"}).heat.leakage, 2 * card);
  EXPECT_EQ(scaled_h100({"dram.bus_width=64"}).heat.leakage, card);
}

TEST(Scaling, AnAccessCostsMoreInALargerArrayButNotInMoreArrays) {
  const auto femtojoules = [](double kibibytes) { return 50 + 0.022 * std::sqrt(8192 * kibibytes); };
  EXPECT_NEAR(energy_growth_of("memory.l1_word", {"l1.size=1024"}), femtojoules(1024) / femtojoules(256), 1e-9);
  EXPECT_NEAR(energy_growth_of("sm.register", {"sm.registers=131072"}), femtojoules(128) / femtojoules(64), 1e-9);
  EXPECT_NEAR(energy_growth_of("memory.l2_read", {"l2.slice_size=320"}), femtojoules(320) / femtojoules(640), 1e-9);
  EXPECT_EQ(energy_growth_of("memory.l1_word", {twice_the_sms}), 1);
  EXPECT_EQ(energy_growth_of("memory.l2_read", {"l2.slices=160"}), 1);
}

TEST(Scaling, TheCrossbarsWiresFollowTheChipsSide) {
  EXPECT_DOUBLE_EQ(energy_growth_of("memory.interconnect", {twice_the_sms, "l2.slices=160", "dram.channels=160"}),
                   std::sqrt(2));
}

TEST(Scaling, AFasterL2NeedsAHigherVoltageOnlyOnce) {
  EXPECT_NEAR(energy_growth_of("memory.l2_read", {"l2.clock=2565"}), std::pow(1 + 0.88 / 2, 2), 1e-9);
  EXPECT_EQ(energy_growth_of("memory.l2_read", {"l2.clock=2565", "sm.clock=2970"}), 1);
}

TEST(Scaling, TwiceTheGpuSustainsNearlyTheSameClockAndTemperature) {
  const auto settled = [](const Settings& machine, std::int64_t size) {
    Activity gemm{.seconds = 1e-6, .megahertz = 1980};
    gemm.counts[gpu::Counter::tensor_bf16_flops] = size * 900'000'000;
    gemm.counts[gpu::Counter::l2_read_sectors] = size * 150'000;
    const Model model = scaled_h100(machine);
    const double megahertz = sustained_clock(model, gemm, 1980);
    return std::pair(megahertz, draw_at(model, gemm, megahertz).celsius);
  };
  const auto [small_megahertz, small_celsius] = settled({}, 1);
  const auto [megahertz, celsius] = settled({twice_the_sms, "l2.slices=160", "dram.channels=160"}, 2);
  EXPECT_LT(small_megahertz, 1700);
  EXPECT_NEAR(megahertz / small_megahertz, 0.98, 0.02);
  EXPECT_NEAR(celsius, small_celsius, 3);
}

TEST(Scaling, ASmallerDesignKeepsTheBoardsLimitAndCooler) {
  const Model model = scaled_h100({"gpc_sizes=[16,16,16,16]"});
  EXPECT_EQ(model.board.limit, 700);
  EXPECT_EQ(model.heat.resistance, scaled_h100({}).heat.resistance);
}

TEST(Scaling, ALimitAndACoolerThatTheUserSetsStay) {
  const Model model = scaled_h100({twice_the_sms}, {"board.limit=700", "heat.resistance=0.05"});
  EXPECT_EQ(model.board.limit, 700);
  EXPECT_EQ(model.heat.resistance, 0.05);
  EXPECT_THAT(test::input_error_of([] { scaled_h100({twice_the_sms}, {"board.limit=150"}); }),
              HasSubstr("must be above board.idle, which is 173 W"));
}

TEST(Scaling, MoreOfAPartNeverLowersIdlePowerOrTheLimit) {
  const std::vector<std::pair<std::string, int>> least{
      {"gpc_sizes", 2},  {"sm.registers", 16384}, {"l1.size", 256},       {"tensor.warpgroup_rate", 128},
      {"l2.slices", 32}, {"l2.slice_size", 128},  {"dram.bus_width", 32}, {"dram.clock", 600}};
  std::mt19937 random(1);
  for (int trial = 0; trial < 20; ++trial) {
    const std::size_t doubled = random() % least.size();
    Settings smaller;
    Settings larger;
    for (std::size_t n = 0; n < least.size(); ++n) {
      const int value = least[n].second << random() % 5;
      smaller.push_back(fmt::format("{}={}", least[n].first, value));
      larger.push_back(fmt::format("{}={}", least[n].first, n == doubled ? 2 * value : value));
    }
    const BoardSettings before = scaled_h100(smaller).board;
    const BoardSettings after = scaled_h100(larger).board;
    EXPECT_GE(after.idle, before.idle) << larger[doubled];
    EXPECT_GE(after.limit, before.limit) << larger[doubled];
    EXPECT_GE(after.limit - after.idle, 700 - 119 - 1e-6) << larger[doubled];
  }
}

TEST(PowerWarnings, NameAClockOutsideTheMeasuredRange) {
  EXPECT_THAT(warnings_on_h100({"sm.clock=2400"}), ElementsAre(HasSubstr("sm.clock is above the 1374 to 1980 MHz")));
  EXPECT_THAT(warnings_on_h100({"sm.clock=1000"}, 1000), ElementsAre(HasSubstr("sm.clock is below")));
  EXPECT_THAT(warnings_on_h100({}, 1200), ElementsAre(HasSubstr("the sustained clock is below")));
  EXPECT_THAT(warnings_on_h100({"l2.clock=2000"}), ElementsAre(HasSubstr("l2.clock is above")));
  EXPECT_THAT(warnings_on_h100({"sm.clock=1500"}, 1500), IsEmpty());
}

TEST(PowerWarnings, TellOfALargerLimitOnlyIfTheRunNeedsIt) {
  EXPECT_THAT(warnings_on_h100({twice_the_sms}, 1980, 900), ElementsAre(HasSubstr("--set power.board.limit=700")));
  EXPECT_THAT(warnings_on_h100({twice_the_sms}, 1980, 600), IsEmpty());
}

TEST(PowerWarnings, SayThatAnotherArchitectureWasNeverChecked) {
  const gpu::Settings a100 = gpu::load_machine("a100");
  EXPECT_THAT(warnings_about(choose_model(a100, "h100"), a100, 1410, 300),
              ElementsAre(HasSubstr("never checked on sm_80")));
}

}  // namespace
}  // namespace warpstack::power
