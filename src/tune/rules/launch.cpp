// The cost of launching kernels and CTAs, from launch.cu and profiled.cu.

#include <fmt/core.h>

#include <numeric>

#include "base/lists.hpp"
#include "gpu/common/packet.hpp"
#include "tune/rules.hpp"
#include "tune/synthetic_trace.hpp"

namespace warpstack::tune {
namespace {

/// Even an empty kernel loads its stack pointer.
void empty_kernel(WarpCode& code, int /*warp*/) { code.op("R1 = LDC"); }

void increment_word(WarpCode& code, int warp) {
  const Address words = synthetic_memory + static_cast<Address>(warp) * line_bytes;
  code.op("R1 = LDC").op("R0 = S2R").op("R2 = LDC.64").op("R2 = IMAD.WIDE R0 R2");
  code.access("R0 = LDG.E R2", words, gpu::word_bytes)
      .op("R5 = VIADD R0")
      .access("STG.E R2 R5", words, gpu::word_bytes);
}

/// The time between the CTAs of one SM's first wave. Now and then one comes much later.
double between_first_ctas(Card& card, int warps) {
  const std::string name = fmt::format("warps={} shared_kib=0 cta_starts_on_one_sm", warps);
  const std::vector<double>& starts = card.series("cta_first_wave", name, "cycles", 2);
  std::vector<double> gaps(starts.size());
  std::adjacent_difference(starts.begin(), starts.end(), gaps.begin());
  return median({gaps.begin() + 1, gaps.end()});
}

double launch_nanoseconds(Card& card, const char* kind, const Shape& shape, const char* work = "") {
  return card.value("launch_interval", fmt::format("{} ctas={} warps={}{}", kind, shape.ctas, shape.warps, work), "ns");
}

/// What further empty CTAs add to a launch. `cta_rate` would also count the launch itself.
double retire_interval(Card& card) {
  const Shape few{.ctas = 8 * card.machine.sms(), .warps = 8};
  const Shape many{.ctas = 32 * card.machine.sms(), .warps = 8};
  const double few_nanoseconds = launch_nanoseconds(card, "graph", few);
  return (launch_nanoseconds(card, "graph", many) - few_nanoseconds) * card.machine.sm.clock / 1e3 /
         (many.ctas - few.ctas);
}

/// A CTA notices that its time is up half a round of its loop late, and needs another round to leave.
double measured_replacement(Card& card) {
  const double gap = card.statistic("cta_replacement", "last_act=nothing warps=1", "p50");
  return gap - 1.5 * card.value("branch", "loop_of_one", "cycles/round");
}

/// One CTA fits on an SM, so each further wave costs one replacement.
double simulated_replacement(const gpu::Settings& machine) {
  constexpr int waves = 4;
  SyntheticTrace synthetic;
  for (const int count : {1, waves, 2 * waves}) {
    const int shared_bytes = machine.shared.carveouts.back() * 1024 - machine.shared.reserved;
    synthetic.launch({.ctas = count * machine.sms(), .shared_bytes = shared_bytes}, empty_kernel);
  }
  const std::vector<double> cycles = synthetic.run(machine).cycles;
  return (cycles[2] - cycles[1]) / waves;
}

Shape one_cta_per_sm(const gpu::Settings& machine) { return {.ctas = machine.sms(), .warps = 8}; }
Shape one_warp(const gpu::Settings& /*machine*/) { return {}; }

struct SmallKernel {
  Shape (*shape_on)(const gpu::Settings&);
  void (*program)(WarpCode&, int) = empty_kernel;
  /// What its row's name ends with.
  const char* work = "";
};

/// The time that a small kernel takes behind another.
Rule launch_cost(const char* kind, SmallKernel kernel, const gpu::Options& options) {
  const auto simulated = [=](const gpu::Settings& machine) {
    SyntheticTrace synthetic;
    for (int n = 0; n < 2; ++n) synthetic.launch(kernel.shape_on(machine), kernel.program);
    return synthetic.run(machine, options).cycles.back() * to_nanoseconds(Clock(machine.sm.clock).period());
  };
  return {.key = fmt::format("launch.{}", kind),
          .measured =
              [=](Card& card) { return launch_nanoseconds(card, kind, kernel.shape_on(card.machine), kernel.work); },
          .simulated = simulated,
          .unit = "ns",
          .step = 5};
}

}  // namespace

Rules launch_rules() {
  return {
      {.key = "launch.sm_interval", .read = [](Card& card) { return between_first_ctas(card, 1); }},
      {.key = "launch.warp_interval",
       .read = [](Card& card) { return between_first_ctas(card, 16) / 16; },
       .step = 0.1},
      {.key = "launch.retire_interval", .read = retire_interval, .step = 0.01},
      {.key = "launch.retire_latency",
       .measured = measured_replacement,
       .simulated = simulated_replacement,
       .tolerance = 0.01},
      // Some of what an empty kernel costs overlaps with the work of any real one.
      launch_cost("graph", {one_cta_per_sm, increment_word, " load_and_store"}, {.launch = trace::LaunchKind::graph}),
      launch_cost("stream", {one_cta_per_sm}, {.launch = trace::LaunchKind::stream}),
      launch_cost("profiled", {one_warp}, {.cold = true}),
      as_measured("launch.profiled_dependent", "dependent_launch", "profiled extra", "ns", 10),
      as_measured("launch.profiler_writes", "dirty_data", "left_by_profiler", "KiB", 100),
  };
}

}  // namespace warpstack::tune
