#include "run/figures.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/lists.hpp"
#include "isa/features.hpp"
#include "trace/kernel.hpp"
#include "trace/layer_number.hpp"

namespace warpstack::run {
namespace {

using gpu::Stall;
using gpu::Unit;

/// How many of the unit the chip has, and how many of those the kernel had within reach.
struct Copies {
  int on_chip;
  int in_reach;
};

Copies copies_of(Unit unit, const gpu::Settings& settings, const gpu::Counts& counts) {
  const std::int64_t ctas = counts[gpu::Counter::spread_ctas] > 0 ? settings.sms() : counts[gpu::Counter::ctas];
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
      return everywhere(settings.l2.slices * settings.controllers_per_slice());
    case Unit::link_sends:
    case Unit::link_receives:
    case Unit::dispatch:
      break;
  }
  return everywhere(1);
}

/// L2's write ports also take all that comes from DRAM, so a stream of reads keeps both about as busy. The ports are to
/// blame only if they are full while DRAM has room.
bool streams_from_dram(const Figures& figures) {
  const double dram = figures.unit_use[static_cast<std::size_t>(Unit::dram)];
  const double ports = figures.unit_use[static_cast<std::size_t>(Unit::l2_writes)];
  return figures.counts[gpu::Counter::dram_read_sectors] > figures.counts[gpu::Counter::l2_write_sectors] &&
         dram > (ports > 0.9 ? 0.75 : 0.5);
}

std::string longest_stall(const gpu::Counts& counts) {
  // Neither of the first two is a wait for anything.
  static_assert(gpu::all_stalls[0].key == Stall::issued && gpu::all_stalls[1].key == Stall::not_selected);
  const auto* const longest =
      std::max_element(gpu::all_stalls.begin() + 2, gpu::all_stalls.end(),
                       [&](const auto& a, const auto& b) { return counts[a.key] < counts[b.key]; });
  return std::string(longest->name) + " latency";
}

using TimeByBound = std::map<std::string, Time>;

std::string longest_in(const TimeByBound& times) {
  return times.empty() ? "" : std::ranges::max_element(times, {}, &TimeByBound::value_type::second)->first;
}

/// Makes `draw` the mean over its own time and that of `more`.
void extend_draw(power::Draw& draw, const power::Draw& more) {
  draw.seconds += more.seconds;
  for (const auto& component : power::all_components)
    draw[component.key] += (more[component.key] - draw[component.key]) * more.seconds / draw.seconds;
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
    const Copies copies = copies_of(unit.key, settings, counts);
    figures.unit_use[n] = std::min(1.0, busy / copies.on_chip);
    if (busy / copies.in_reach <= highest_pressure) continue;
    highest_pressure = busy / copies.in_reach;
    figures.bound = unit.name;
  }
  if (figures.bound == "l2_writes" && streams_from_dram(figures)) figures.bound = "dram";
  if (launch_cost > working) figures.bound = "launch";
  const char* const after_warps = counts[gpu::Counter::flash_write_sectors] > 0 ? "flash latency" : "write latency";
  if (figures.bound.empty())
    figures.bound = sm_active_cycles < clock.cycle_at(working) / 2 ? after_warps : longest_stall(counts);
  return figures;
}

Figures completed(const Figures& sums, const gpu::Settings& settings) {
  const Time launch_cost = Clock(settings.sm.clock).time_of(sums.launch_cycles);
  Figures figures = figures_of(sums.duration, launch_cost, sums.sm_active_cycles, sums.counts, settings);
  figures.error = sums.error;
  figures.power = sums.power;
  return figures;
}

double crowding_of(Unit unit, const gpu::Counts& counts, const gpu::Settings& settings) {
  const Copies copies = copies_of(unit, settings, counts);
  return static_cast<double>(copies.on_chip) / copies.in_reach;
}

Figures sum_of(std::span<const KernelResult* const> kernels, const gpu::Settings& settings) {
  Figures sum;
  TimeByBound times;
  for (const KernelResult* kernel : kernels) {
    const Figures& figures = kernel->figures;
    times[figures.bound] += figures.duration;
    sum.duration += figures.duration;
    sum.launch_cycles += figures.launch_cycles;
    sum.sm_active_cycles += figures.sm_active_cycles;
    sum.counts += figures.counts;
    if (figures.power && sum.power) {
      extend_draw(sum.power->draw, figures.power->draw);
      sum.power->sustained_megahertz = std::min(sum.power->sustained_megahertz, figures.power->sustained_megahertz);
    } else {
      sum.power = figures.power;
    }
    if (figures.error) sum.error = sum.error.value_or(Time{}) + *figures.error;
  }
  sum = completed(sum, settings);
  sum.bound = longest_in(times);
  return sum;
}

std::string main_bound_of(std::span<const KernelResult> kernels) {
  TimeByBound times;
  for (const KernelResult& kernel : kernels) times[kernel.figures.bound] += kernel.figures.duration;
  return longest_in(times);
}

std::vector<HotInstruction> hottest_of(const trace::Code& code, std::span<const gpu::InstructionCounts> counts) {
  constexpr std::size_t most_listed = 10;
  std::vector<std::size_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t n) { return counts[n].stalled == 0; });
  const auto rank = [&](std::size_t n) { return std::pair(-counts[n].stalled, code.instructions[n].pc); };
  std::ranges::stable_sort(order, {}, rank);
  return list_of<HotInstruction>(at_most(most_listed, order), [&](std::size_t n) {
    const isa::Instruction& instruction = code.instructions[n];
    const bool has_file = instruction.source_line != 0 && instruction.source_file < code.source_files.size();
    return HotInstruction{instruction.pc, instruction.source_line, instruction.opcode.text(),
                          has_file ? code.source_files[instruction.source_file] : "", counts[n]};
  });
}

std::vector<LayerResult> sum_by_layer(const trace::Trace& trace, std::span<const KernelResult> kernels,
                                      const gpu::Settings& settings, bool joins_repeats) {
  std::vector<LayerResult> layers;
  std::map<std::size_t, std::vector<const KernelResult*>> members;
  std::map<std::pair<std::string, trace::Phase>, std::size_t> positions;
  for (const KernelResult& kernel : kernels) {
    const auto& launch = std::get<trace::Kernel>(trace.commands()[kernel.command].action);
    const std::string name = joins_repeats ? trace::without_layer_numbers(launch.layer) : launch.layer;
    const auto [position, is_new] = positions.try_emplace({name, launch.phase}, layers.size());
    if (is_new) layers.push_back({name, launch.phase});
    members[position->second].push_back(&kernel);
  }
  if (layers.size() == 1 && layers[0].layer.empty() && layers[0].phase == trace::Phase::unknown) return {};

  for (const auto& [position, its_kernels] : members) {
    layers[position].kernels = its_kernels.size();
    layers[position].figures = sum_of(its_kernels, settings);
  }
  return layers;
}

std::vector<Peak> peaks_of(const gpu::Settings& settings) {
  const gpu::PipesSettings& pipes = settings.pipes;
  const gpu::DramSettings& dram = settings.dram;
  const double sub_core_cycles = settings.sm.clock * 1e6 * settings.sms() * settings.sm.sub_cores;
  const auto multiply_adds = [&](double per_lane, double interval) {
    return 2 * per_lane * trace::warp_size * sub_core_cycles / std::max(interval, 1.0);
  };
  const auto has = [&](isa::Feature feature) { return isa::has_feature(settings.architecture, feature); };
  const int tensor_rate =
      std::max({settings.tensor.mma_rate, has(isa::Feature::warpgroup_mma) ? settings.tensor.warpgroup_rate : 0,
                has(isa::Feature::tensor_memory) ? settings.tensor_memory.mma_rate : 0});
  const double tensor_peak = 2 * tensor_rate * sub_core_cycles;
  return {{"fp16_flops_per_s", multiply_adds(2, pipes.fp16.interval)},
          {"fp32_flops_per_s", multiply_adds(1, static_cast<double>(pipes.fp32.interval) / pipes.fp32_pipes)},
          {"fp64_flops_per_s", multiply_adds(1, pipes.fp64.interval)},
          {"tensor_flops_per_s", tensor_peak},
          {"tensor_fp64_flops_per_s", 2 * settings.tensor.fp64_rate * sub_core_cycles},
          {"tensor_tf32_flops_per_s", tensor_peak / 2},
          {"tensor_bf16_flops_per_s", tensor_peak},
          {"tensor_fp16_flops_per_s", tensor_peak},
          {"tensor_fp8_flops_per_s", 2 * tensor_peak},
          {"tensor_integer_flops_per_s", 2 * tensor_peak},
          {"dram_bytes_per_s", 2 * dram.clock * 1e6 * dram.bus_width / 8 * dram.pseudo_channels * dram.channels},
          {"l2_bytes_per_s", settings.l2.clock * 1e6 * settings.l2.read_width * settings.l2.slices}};
}

}  // namespace warpstack::run
