#include "run/memory_plan.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "gpu/config/machines.hpp"
#include "run/spec.hpp"
#include "support/input_error.hpp"
#include "support/temp_dir.hpp"
#include "support/trace_builder.hpp"
#include "trace/repeat.hpp"

namespace warpstack::test {
namespace {

using Words = std::vector<std::string>;
using testing::HasSubstr;

constexpr std::uint64_t one_gib = 1024 * mib;

/// Two layers, each with 30 GiB of weights and 20 GiB of KV cache, and 2 GiB of activations.
const std::vector<run::TensorSize> two_layers{{"0.weight", 30 * one_gib},
                                              {"0.kv", 20 * one_gib},
                                              {"1.weight", 30 * one_gib},
                                              {"1.kv", 20 * one_gib},
                                              {"activations", 2 * one_gib}};

run::MemoryPlan plan_with(std::uint64_t hbm_gib, const Words& hbm_first, const Words& place = {},
                          const Words& flash = {}) {
  const gpu::Settings machine =
      gpu::load_machine("h100", {"dram.stacks=1", "dram.reserved=0", fmt::format("dram.stack_capacity={}", hbm_gib)});
  const flash::Profile profile = flash::load_profile("ocp-grade2", flash);
  const gpu::FlashOptions options =
      run::RunSpec{.place = place, .hbm_first = hbm_first}.flash_options(profile.settings);
  return run::plan_memory(two_layers, machine, &options);
}

TEST(Package, StacksSetCapacityAndBandwidth) {
  const gpu::DramSettings two = gpu::load_machine("h100", {"dram.stacks=2", "dram.reserved=1"}).dram;
  EXPECT_EQ(two.capacity_bytes(), 31 * one_gib);
  EXPECT_EQ(two.channels, 32);
  EXPECT_EQ(gpu::load_machine("h100", {"dram.stack_channels=32"}).dram.channels, 160);
  EXPECT_EQ(gpu::load_machine("h100", {"dram.stacks=2", "dram.channels=7"}).dram.channels, 7);
  EXPECT_EQ(gpu::load_machine("h200").dram.channels, 94);
  TempDir folder;
  EXPECT_EQ(gpu::load_machine(folder.write("m.toml", "l2.slices = 48\ndram.stacks = 2\n").string()).dram.channels, 32);
}

TEST(MemoryPlan, FillsHbmByPriorityAndSplitsEachTensorAlike) {
  const run::MemoryPlan kv_first = plan_with(72, {"*.kv", "*.weight"});
  EXPECT_TRUE(kv_first.fits());
  EXPECT_EQ(kv_first.flash_share_of("1.kv"), 0);
  EXPECT_NEAR(kv_first.flash_share_of("0.weight"), 0.5, 1e-5);
  EXPECT_EQ(kv_first.flash_share_of("activations"), 0);
  EXPECT_NEAR(kv_first.parts[1].flash_bytes, 30 * one_gib, mib);

  const run::MemoryPlan weights_first = plan_with(32, {"*.weight", "*.kv"});
  EXPECT_NEAR(weights_first.flash_share_of("0.weight"), 0.5, 1e-5);
  EXPECT_EQ(weights_first.flash_share_of("0.kv"), 1);
}

TEST(MemoryPlan, TheFirstRuleThatChoosesATensorDecides) {
  const run::MemoryPlan plan = plan_with(72, {"*.kv"}, {"0.weight@25%", "*"});
  EXPECT_EQ(plan.hbm.bytes, 62 * one_gib + one_gib / 2);
  EXPECT_EQ(plan.flash.bytes, plan.total_bytes - plan.hbm.bytes);
}

TEST(MemoryPlan, APageCacheTakesRoomInHbm) {
  EXPECT_NEAR(plan_with(72, {"*.weight"}, {}, {"front_end.attachment=cached"}).flash.bytes, 38 * one_gib, mib);
}

TEST(MemoryPlan, NamesTheShortfallAndASettingThatLiftsIt) {
  EXPECT_THAT(plan_with(32, {"*.weight"}).shortfall, HasSubstr("10.0 GiB short; --set dram.stack_capacity=43 "));
  EXPECT_TRUE(plan_with(43, {"*.weight"}).fits());
  EXPECT_THAT(plan_with(80, {}, {"*.weight"}, {"geometry.capacity=50"}).shortfall,
              HasSubstr("10.0 GiB short; --set flash.geometry.capacity=60 "));
  EXPECT_TRUE(plan_with(80, {}, {"*.weight"}, {"geometry.capacity=60"}).fits());
}

TEST(MemoryPlan, RefusesARuleThatChoosesNothingAndShowsAName) {
  EXPECT_EQ(input_error_of([] { plan_with(80, {"*.bias"}); }),
            "'*.bias' places nothing: the trace has 0 allocations and tensors such as '0.weight'");
}

RC_GTEST_PROP(MemoryPlan, KeepsEveryByteOnceAndWastesNoHbm, ()) {
  const auto hbm_gib = *rc::gen::inRange<std::uint64_t>(2, 120);
  const run::MemoryPlan plan = plan_with(hbm_gib, *rc::gen::element(Words{"*.kv", "*.weight"}, Words{"0.*", "*"}));
  RC_ASSERT(plan.fits());
  RC_ASSERT(plan.hbm.bytes + plan.flash.bytes == 102 * one_gib);
  RC_ASSERT(plan.hbm.bytes + mib > std::min(plan.hbm.capacity, plan.total_bytes));
}

using Kind = trace::Allocation::Kind;

trace::Trace allocating(const std::vector<trace::Allocation>& events) {
  const trace::Trace one = TraceBuilder().kernel({}, Lines{"0000 ffffffff 0 EXIT 0 0"}).build();
  trace::Trace all = one.without_commands();
  for (trace::Allocation event : events) {
    event.address *= one_gib;
    event.bytes *= one_gib;
    all.add({event});
    all.add(one.commands().back(), one.body_of(one.commands().size() - 1));
  }
  return all;
}

TEST(MemoryPlan, CountsWhatIsHeldAtOnce) {
  const trace::Trace trace = allocating({{Kind::allocate, 0, 8},
                                         {Kind::tensor, 1, 2, "inside"},
                                         {Kind::release, 0, 4},
                                         {Kind::allocate, 16, 5},
                                         {Kind::pinned, 32, 64}});
  EXPECT_EQ(run::plan_memory(trace, gpu::load_machine("h100"), nullptr).hbm.bytes, 9 * one_gib);
}

TEST(MemoryPlan, WhatReallyRanFitsUnlessItIsRepeatedOrTheCapacityIsGiven) {
  const auto fits = [](const trace::Trace& trace, const Words& overrides = {}) {
    return run::plan_memory(trace, gpu::load_machine("h100", overrides), nullptr).fits();
  };
  const trace::Trace large = allocating({{Kind::allocate, 1, 90}});
  EXPECT_TRUE(fits(large));
  EXPECT_FALSE(fits(large, {"dram.stacks=5"}));
  EXPECT_TRUE(fits(trace::repeat_layers(allocating({{Kind::allocate, 1, 1}}), 79)));
  EXPECT_FALSE(fits(trace::repeat_layers(allocating({{Kind::allocate, 1, 1}}), 80)));
}

}  // namespace
}  // namespace warpstack::test
