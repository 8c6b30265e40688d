// What extends short simulations to a whole step.

#include <gtest/gtest.h>

#include <random>

#include "llm/answer.hpp"
#include "llm/read_ahead.hpp"
#include "llm/samples.hpp"

namespace warpstack::llm {
namespace {

class Arithmetic : public testing::Test {
 protected:
  Count draw(Count least, Count most) { return std::uniform_int_distribution<Count>(least, most)(random_); }
  double draw_real(double least, double most) { return std::uniform_real_distribution<>(least, most)(random_); }

 private:
  std::mt19937_64 random_{1};  // NOLINT(*-random-generator-seed, cert-*)
};

TEST_F(Arithmetic, SamplesAddUpToAnyTimeThatIsLinearInRoundsAndSteps) {
  for (int trial = 0; trial < 1000; ++trial) {
    const Count round = draw(1, 264);
    const Operator op{.units = round + draw(0, 1) * draw(0, 50'000),
                      .units_per_round = round,
                      .steps = draw(1, 500),
                      .least_steps = draw(1, 8),
                      .step_effort = draw(0, 64 * kib)};
    const auto time_of = [&](Count units, Count steps) {
      return 900 + static_cast<double>(units * (300 + 70 * steps)) / static_cast<double>(round);
    };
    double estimate = 0;
    for (const Sample& sample : samples_of(op, 16 * mib, trial % 2 == 0)) {
      estimate += sample.weight * time_of(sample.units, sample.steps);
      ASSERT_LE(sample.units, op.units);
      ASSERT_TRUE(trial % 2 == 0 ? sample.steps <= op.steps : sample.steps == op.steps);
    }
    ASSERT_NEAR(estimate / time_of(op.units, op.steps), 1, 1e-9);
  }
}

TEST_F(Arithmetic, ExpertsThatNoTokenChoosesAreNotRead) {
  const auto used_by = [](Count tokens) {
    const Product product{.rows = 8 * tokens, .depth = 512, .columns = 512, .groups = {{128, tokens, 1.0 / 16}}};
    return 128 * tile_product(product, {.sms = 132, .shared_bytes = 227 * kib}).op.used_share;
  };
  EXPECT_EQ(used_by(1), 8);
  EXPECT_EQ(used_by(32), std::round(128 * (1 - std::pow(15.0 / 16, 32))));
  EXPECT_EQ(used_by(100'000), 128);
}

TEST_F(Arithmetic, ReadingAheadHidesIdleTimeButNeverBeatsTheFlash) {
  constexpr double rate = 1000;
  for (int trial = 0; trial < 200; ++trial) {
    const double lead = draw_real(0, 1e8);
    std::array<ReadAhead, 3> by_lead{{{0, rate}, {lead, rate}, {2 * lead, rate}}};
    std::array<double, 3> times{};
    double all_bytes = 0;
    for (int kernel = 0; kernel < 50; ++kernel) {
      const double rest = draw_real(0, 5e4);
      const double bytes = draw_real(1, 2e8);
      const double alone = bytes / rate + draw_real(0, 1e4);
      for (std::size_t n = 0; n < times.size(); ++n) {
        by_lead[n].rest(rest);
        times[n] += rest + by_lead[n].read({alone, bytes}, bytes / 4000, bytes).time;
      }
      all_bytes += bytes;
    }
    ASSERT_GT(times[0], times[1]);
    ASSERT_GE(times[1] + 1e-3, times[2]);
    ASSERT_GE(times[2] + 1e-3, all_bytes / rate);
  }
}

TEST_F(Arithmetic, ExpertsThatAreFetchedInVainTakeTheFlashsTime) {
  const ReadAhead::Reading reading = ReadAhead(1e9, 1000).read({8e4, 8e7}, 1e4, 1e8);
  EXPECT_EQ(reading.bytes, 1e8);
  EXPECT_EQ(reading.time, 1e5);
}

TEST_F(Arithmetic, TheLargestBatchWithinATimeIsFoundInFewTrials) {
  for (int trial = 0; trial < 500; ++trial) {
    const double power = draw_real(0.3, 1.5);
    const auto time_of = [&](Count batch) { return 50 + std::pow(batch, power); };
    const Count most = draw(1, 5000);
    const double allowed = draw_real(45, 1.1 * time_of(most));
    int trials = 0;
    const Count found = largest_within(allowed, most, [&](Count batch) {
      ++trials;
      return time_of(batch);
    });
    ASSERT_TRUE(found == 0 || time_of(found) <= allowed);
    ASSERT_TRUE(found == most || time_of(found + std::max<Count>(1, found / 64)) > allowed);
    ASSERT_LE(trials, 20);
  }
}

TEST_F(Arithmetic, AHotStackIsThrottledAndWritesWearItOut) {
  const flash::Profile profile = flash::load_profile("ocp-grade3", {});
  const auto settled = [&](double read, double written) {
    return settle_flash(profile.settings, read, written, 2 + read * 8 * 8.5e-12, 70);
  };
  EXPECT_EQ(settled(1e12, 0).speed, 1);
  EXPECT_NEAR(settled(1e12, 0).celsius.value_or(0), 25 + 0.5 * 45 + 0.25 * 70, 0.01);
  EXPECT_LT(settled(3e12, 0).speed, 0.9);
  EXPECT_LE(settled(3e12, 0).celsius, profile.settings.thermal.severe);
  EXPECT_NEAR(settled(0, 1 << 30).write_lifetime_years.value_or(0), 512 * 1e5 / (365.25 * 24 * 3600), 1e-6);
}

}  // namespace
}  // namespace warpstack::llm
