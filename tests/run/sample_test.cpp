#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "flash/profiles/profiles.hpp"
#include "gpu/config/machines.hpp"
#include "output/report.hpp"
#include "reading_model.hpp"
#include "run/simulate.hpp"
#include "support/input_error.hpp"
#include "trace/repeat.hpp"

namespace warpstack::run {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Sampling : public testing::Test {
 protected:
  /// Checks that the estimate is near the full run and that the bound holds, and returns it.
  Result expect_near_full(const trace::Trace& trace, gpu::Options options = {}) const {
    const Result full = simulate(trace, machine, options);
    options.sample = true;
    Result sampled = simulate(trace, machine, options);
    EXPECT_EQ(sampled.kernels.size(), full.kernels.size());
    EXPECT_NEAR(sampled.total.power->draw.joules() / full.total.power->draw.joules(), 1, 0.02);
    const double off = std::abs(to_nanoseconds(sampled.total.duration - full.total.duration));
    EXPECT_LE(off, to_nanoseconds(*sampled.total.error));
    EXPECT_LE(off, 0.02 * to_nanoseconds(full.total.duration));
    EXPECT_EQ(sampled.total.counts[gpu::Counter::warp_instructions],
              full.total.counts[gpu::Counter::warp_instructions]);
    return sampled;
  }

  /// It holds 8 CTAs at once, and has 128 KiB of L2.
  gpu::Settings machine =
      gpu::load_machine("h100", {"gpc_sizes=2", "sm.ctas=4", "l2.slices=4", "l2.slice_size=32", "dram.channels=4"});
};

TEST_F(Sampling, ATraceWithNothingToLeaveOutIsExact) {
  const trace::Trace trace = ReadingModel().read({weights, 4}).read({weights, 6}).read({weights + mib, 4}).build();
  EXPECT_EQ(expect_near_full(trace).total.error, Time{});
}

TEST_F(Sampling, RandomModelsAreEstimatedWithinTheirBound) {
  std::mt19937 random(1);
  for (int model = 0; model < 6; ++model) {
    std::vector<std::uint32_t> sizes(2 + random() % 3);
    for (std::uint32_t& ctas : sizes) ctas = 2 + random() % 14;
    ReadingModel builder;
    Address next = weights;
    for (int layer = 0; layer < 40; ++layer) {
      for (const std::uint32_t ctas : sizes)
        builder.read({std::exchange(next, next + 64 * kib), ctas, fmt::format("h.{}", layer)});
    }
    const Result sampled = expect_near_full(builder.build(), {.cold = model == 0});
    EXPECT_LE(sampled.sample->kernels, 17 * sizes.size() + 4);
    EXPECT_EQ(sampled.layers.size(), 40);
  }
}

TEST_F(Sampling, LaunchesThatHitL2DoNotStandForThoseThatMiss) {
  // The small layers fit L2 and are found there on the second pass. The others do not, though their sample would.
  for (const int layers : {25, 100}) {
    ReadingModel builder;
    for (int n = 0; n < 2 * layers; ++n) builder.read({weights + n % layers * 4 * kib, layers == 25 ? 2U : 4U});
    const Result sampled = expect_near_full(builder.build());
    EXPECT_EQ(sampled.kernels.back().figures.counts[gpu::Counter::dram_read_sectors], layers == 25 ? 0 : 4 * kib / 32);
  }
}

TEST_F(Sampling, AKernelAfterAGapFindsInL2WhatTheMissingOnesLeft) {
  ReadingModel builder;
  for (int n = 0; n < 60; ++n) builder.read({weights + n * 4 * kib});
  const Result sampled = expect_near_full(builder.read({weights + 57 * 4 * kib, 3}).read({weights, 2}).build());
  EXPECT_EQ(sampled.kernels[59].estimated, Estimated::repeat);
  EXPECT_LT(sampled.kernels[60].figures.counts[gpu::Counter::dram_read_sectors], kib / 32) << "only its code";
  EXPECT_EQ(sampled.kernels[61].figures.counts[gpu::Counter::dram_read_sectors], 2 * kib / 32);
}

TEST_F(Sampling, ALongSeriesIsSampledAgainWithItsCodeWarm) {
  ReadingModel builder;
  for (int n = 0; n < 600; ++n) builder.read({weights + n * 4 * kib});
  const trace::Trace trace = builder.build();
  const Result sampled = simulate(trace, machine, {.sample = true});
  EXPECT_EQ(sampled.sample->kernels, 4 + 4 * 17);
  EXPECT_EQ(sampled.kernels[400].figures.counts[gpu::Counter::dram_read_sectors], 4 * kib / 32);
  EXPECT_LE(std::chrono::abs(sampled.total.duration - simulate(trace, machine).total.duration), sampled.total.error);
}

TEST_F(Sampling, LaunchesOfOneShapeThatDoMoreWorkAreSimulated) {
  ReadingModel builder;
  for (int n = 0; n < 32; ++n)
    builder.read({.first = weights + n * mib, .lines = [n](std::uint32_t) { return n == 30 ? 40 : 8; }});
  EXPECT_EQ(expect_near_full(builder.build()).kernels[30].estimated, Estimated::nothing);
}

TEST_F(Sampling, LayersInFlashDoNotStandForThoseInHbm) {
  ReadingModel builder;
  for (int n = 0; n < 60; ++n) builder.read({weights + n * mib});
  const flash::Profile profile = flash::load_profile("ocp-grade2");
  const gpu::FlashOptions flash{
      profile.settings, flash::Mode::reference, {flash::PlaceRule::parse("0x7f0000000000+30MiB")}};
  const Result sampled = expect_near_full(builder.build(), {.flash = &flash});
  EXPECT_GT(sampled.kernels[29].figures.slowdown(), 1.1);
  EXPECT_NEAR(sampled.kernels[59].figures.slowdown(), 1, 0.05);
}

TEST_F(Sampling, AKernelAfterAGapFindsWhatTheFlashFetchedAhead) {
  ReadingModel builder;
  for (int n = 0; n < 30; ++n) builder.read({weights + n * 4 * kib});
  const trace::Trace trace = builder.read({weights + 30 * (4 * kib), 3}).build();
  const flash::Profile profile =
      flash::load_profile("ocp-grade2", {"front_end.prefetch=4", "front_end.prefetch_on=miss"});
  const gpu::FlashOptions flash{
      profile.settings, flash::Mode::reference, {flash::PlaceRule::parse("0x7f0000000000+1MiB")}};
  EXPECT_LT(simulate(trace, machine, {.sample = true, .flash = &flash}).kernels.back().figures.slowdown(), 1.1);
}

TEST_F(Sampling, StreamsThatOverlapStillDo) {
  const auto error_with_data_at = [&](Address offset) {
    ReadingModel builder;
    for (int n = 0; n < 60; ++n) builder.read({.first = weights + n * mib + offset, .stream = 1U + n % 2});
    const trace::Trace trace = builder.build();
    const Time full = simulate(trace, machine).total.duration;
    const Result sampled = simulate(trace, machine, {.sample = true});
    EXPECT_LE(std::chrono::abs(sampled.total.duration - full), sampled.total.error);
    return sampled.total.relative_error();
  };
  // Launches are alike only if each reads from both partitions of L2. Otherwise some are near and some are far.
  const double alike = error_with_data_at(machine.l2.partition_interleave * line_bytes - 2 * kib);
  EXPECT_LT(alike, 0.25);
  EXPECT_GT(error_with_data_at(0), alike);
}

TEST_F(Sampling, ALargeGridLosesItsMiddleOnlyIfItsCtasAreAlike) {
  const Result even = expect_near_full(ReadingModel().read({weights, 1003}).build());
  EXPECT_EQ(even.kernels[0].estimated, Estimated::waves);
  EXPECT_EQ(even.total.counts[gpu::Counter::ctas], 1003);
  EXPECT_LT(even.sample->warp_instructions, even.total.counts[gpu::Counter::warp_instructions] / 3);

  const auto triangle = [](std::uint32_t cta) { return static_cast<int>(1 + cta / 100); };
  const trace::Trace uneven = ReadingModel().read({.first = weights, .ctas = 1003, .lines = triangle}).build();
  EXPECT_EQ(simulate(uneven, machine, {.sample = true}).kernels[0].estimated, Estimated::nothing);
}

TEST_F(Sampling, EveryOutputIsMarked) {
  ReadingModel builder;
  for (int n = 0; n < 30; ++n) builder.read({weights + n * mib, 4, fmt::format("h.{}", n)});
  const trace::Trace trace = builder.build();
  const gpu::Options options{.sample = true};
  const Result result = simulate(trace, machine, options);
  const auto text_of = [&](auto write) {
    std::string text;
    write(output::Report{trace, machine, options, result, {}, 1, ModelStep{ModelStep::Kind::prefill, 5}},
          [&](std::string_view piece) { text += piece; });
    return text;
  };
  const nlohmann::json json = nlohmann::json::parse(text_of(output::write_json));
  EXPECT_EQ(json.at("sample").at("kernels"), 21);
  EXPECT_EQ(json.at("kernels").at(29).at("estimated"), "repeat");
  EXPECT_GT(json.at("layers").at(29).at("error_ns"), 0);
  EXPECT_EQ(json.at("tokens").at("first_token_ns"), json.at("total").at("duration_ns"));
  EXPECT_DOUBLE_EQ(5 * json.at("tokens").at("joules_each").get<double>(), json.at("total").at("energy_j"));
  EXPECT_THAT(json.at("warnings").at(0), HasSubstr("sampled: 21 of 30 kernels"));
  EXPECT_THAT(text_of(output::write_csv), testing::ContainsRegex(",estimated,.*,error_ns,.*\"repeat\""));
  for (const auto write : {output::write_summary, output::write_details})
    EXPECT_THAT(text_of(write), testing::ContainsRegex("sampled: .*all( +[0-9,]+){2,3} +~.*GPU work only"));
  EXPECT_THROW(simulate(trace, machine, {.sample = true, .timeline_interval = Time{1000}}), InputError);
}

TEST(Repeating, GivesTheRunOfAModelWithThatManyLayers) {
  constexpr Address activations = weights + 64 * mib;
  ReadingModel builder;
  builder.tensor("embed.weight", weights + 32 * mib, kib).tensor("h.0.weight", weights, 4 * kib);
  builder.read({weights + 32 * mib, 1, "embed"}).read({weights, 4, "h.0.mlp"}).read({activations, 2});
  const trace::Trace layer =
      builder.read({activations, 2, "h.0", ReadingModel::Read().lines, 2}).read({activations, 1, "head"}).build();
  const trace::Trace model = trace::repeat_layers(layer, 3);

  const flash::Profile profile = flash::load_profile("ocp-grade2");
  const gpu::FlashOptions flash{profile.settings, flash::Mode::reference, {flash::PlaceRule::parse("h.[02].weight")}};
  const Result result = simulate(model, gpu::load_machine("h100"), {.flash = &flash});
  std::vector<std::string> reads;
  for (const LayerResult& one : result.layers) {
    const gpu::Counts& counts = one.figures.counts;
    if (one.layer.ends_with("mlp"))
      reads.push_back(fmt::format("{} {}", one.layer, counts[gpu::Counter::flash_read_sectors]));
    if (one.layer == "h.1.mlp") {
      EXPECT_GE(counts[gpu::Counter::dram_read_sectors], 128);
    }
    if (one.layer == "h.2") {
      EXPECT_EQ(counts[gpu::Counter::dram_read_sectors], 0);
    }
  }
  EXPECT_THAT(reads, ElementsAre("h.0.mlp 128", "h.1.mlp 0", "h.2.mlp 128"));
  ASSERT_EQ(result.kernels.size(), 1 + 3 * 3 + 1);
  EXPECT_GE(result.kernels[6].start, result.kernels[2].start + result.kernels[2].figures.duration)
      << "in another stream";
}

TEST(Repeating, RefusesWhatItCannotRepeat) {
  const auto complaint = [](ReadingModel& builder) {
    return test::input_error_of([&] { trace::repeat_layers(builder.build(), 2); });
  };
  EXPECT_THAT(complaint(ReadingModel().read({weights})), HasSubstr("needs a trace with named tensors or allocations"));
  EXPECT_THAT(complaint(ReadingModel().read({weights, 1, "h.0"}).read({weights, 1, "head"}).read({weights, 1, "h.0"})),
              HasSubstr("needs one pass through the layers, but kernel 3"));
}

}  // namespace
}  // namespace warpstack::run
