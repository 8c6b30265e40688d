#include "run/figures.hpp"

#include <algorithm>

namespace warpstack::run {
namespace {

using gpu::Stall;
using gpu::Unit;

/// A unit that is this busy sets the pace: no real kernel keeps one fed from its first cycle to its last.
constexpr double saturated = 0.6;

/// How many of the unit the chip has, and how many of those the kernel had within reach.
struct Copies {
  int on_chip;
  int in_reach;
};

Copies copies_of(Unit unit, const gpu::Settings& settings, std::int64_t ctas) {
  const auto spread_over = [&](int places, int in_each) {
    return Copies{places * in_each, static_cast<int>(std::clamp<std::int64_t>(ctas, 1, places)) * in_each};
  };
  const auto everywhere = [](int count) { return Copies{count, count}; };
  switch (unit) {
    case Unit::fp32:
      return spread_over(settings.sms(), settings.sm.sub_cores * settings.pipes.fp32_pipes);
    case Unit::issue:
    case Unit::imad_fp16:
    case Unit::integer:
    case Unit::fp64:
    case Unit::sfu:
    case Unit::uniform:
    case Unit::tensor:
    case Unit::auxiliary:
      return spread_over(settings.sms(), settings.sm.sub_cores);
    case Unit::l1:
    case Unit::tma:
    case Unit::cluster_link:
    case Unit::sm_requests:
    case Unit::sm_replies:
      return spread_over(settings.sms(), 1);
    case Unit::gpc_requests:
    case Unit::gpc_replies:
      return spread_over(static_cast<int>(settings.gpc_sizes.size()), 1);
    case Unit::l2_reads:
    case Unit::l2_writes:
    case Unit::l2_atomics:
    case Unit::fabric:
      return everywhere(settings.l2.slices);
    case Unit::dram:
      return everywhere(settings.l2.slices * settings.dram.pseudo_channels);
    case Unit::dispatch:
      break;
  }
  return everywhere(1);
}

std::string longest_stall(const gpu::Counts& counts) {
  // Neither of the first two is a wait for anything.
  static_assert(gpu::all_stalls[0].key == Stall::issued && gpu::all_stalls[1].key == Stall::not_selected);
  const auto* const longest =
      std::max_element(gpu::all_stalls.begin() + 2, gpu::all_stalls.end(),
                       [&](const auto& a, const auto& b) { return counts[a.key] < counts[b.key]; });
  return std::string(longest->name) + " latency";
}

}  // namespace

Figures figures_of(Time duration, Time launch_cost, Cycle sm_active_cycles, const gpu::Counts& counts,
                   const gpu::Settings& settings) {
  const Clock clock(settings.sm.clock);
  Figures figures{.duration = duration,
                  .cycles = clock.cycle_at(duration),
                  .launch_cycles = clock.cycle_at(launch_cost),
                  .sm_active_cycles = sm_active_cycles,
                  .counts = counts};
  const Time working = std::max({duration - launch_cost, clock.time_of(sm_active_cycles), clock.period()});

  double highest_pressure = saturated;
  for (std::size_t n = 0; n < gpu::all_units.size(); ++n) {
    const auto& unit = gpu::all_units[n];
    const double busy = static_cast<double>(counts[unit.key]) *
                        static_cast<double>(gpu::counts_sm_cycles(unit.key) ? clock.period().count() : 1) /
                        static_cast<double>(working.count());
    const Copies copies = copies_of(unit.key, settings, counts[gpu::Counter::ctas]);
    figures.unit_use[n] = std::min(1.0, busy / copies.on_chip);
    if (busy / copies.in_reach <= highest_pressure) continue;
    highest_pressure = busy / copies.in_reach;
    figures.bound = unit.name;
  }
  if (launch_cost > working) figures.bound = "launch";
  const char* const after_warps = counts[gpu::Counter::flash_write_sectors] > 0 ? "flash latency" : "write latency";
  if (figures.bound.empty())
    figures.bound = sm_active_cycles < clock.cycle_at(working) / 2 ? after_warps : longest_stall(counts);
  return figures;
}

std::string MainBound::name() const {
  const auto longest = std::ranges::max_element(times_, {}, [](const auto& entry) { return entry.second; });
  return longest == times_.end() ? "" : longest->first;
}

std::string main_bound_of(std::span<const KernelResult> kernels) {
  MainBound bound;
  for (const KernelResult& kernel : kernels) bound.add(kernel.figures);
  return bound.name();
}

}  // namespace warpstack::run
