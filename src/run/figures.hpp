#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "gpu/config/settings.hpp"
#include "run/result.hpp"
#include "trace/trace.hpp"

namespace warpstack::run {

/// A unit that is this busy sets the pace: no real kernel keeps one fed from its first cycle to its last.
inline constexpr double saturated = 0.6;

/// Works out the use of each unit, and what bounds the run, from what was counted.
Figures figures_of(Time duration, Time launch_cost, Cycle sm_active_cycles, const gpu::Counts& counts,
                   const gpu::Settings& settings);

/// How many times busier than the whole chip's copies of a unit are those that a kernel's CTAs can reach.
double crowding_of(gpu::Unit unit, const gpu::Counts& counts, const gpu::Settings& settings);

/// The figures of these kernels as if they ran one after another.
Figures sum_of(std::span<const KernelResult* const> kernels, const gpu::Settings& settings);

/// Works out the rest from the times and counts of `sums`, and keeps its error and power.
Figures completed(const Figures& sums, const gpu::Settings& settings);

/// What bounds several kernels: the bound whose kernels take the most time.
std::string main_bound_of(std::span<const KernelResult> kernels);

/// The few instructions that warps waited longest to issue, longest first.
std::vector<HotInstruction> hottest_of(const trace::Code& code, std::span<const gpu::InstructionCounts> counts);

/// With `joins_repeats`, layers whose names differ only in their numbers count as one.
std::vector<LayerResult> sum_by_layer(const trace::Trace& trace, std::span<const KernelResult> kernels,
                                      const gpu::Settings& settings, bool joins_repeats = false);

/// The most that a machine can do in a second: one roof of a roofline.
struct Peak {
  std::string_view name;
  double per_second;
};

std::vector<Peak> peaks_of(const gpu::Settings& settings);

}  // namespace warpstack::run
