#include "run/layers.hpp"

#include <map>
#include <utility>

#include "run/figures.hpp"
#include "trace/layer_number.hpp"

namespace warpstack::run {
namespace {

/// Makes `draw` the mean over its own time and that of `more`.
void extend_draw(power::Draw& draw, const power::Draw& more) {
  draw.seconds += more.seconds;
  for (const auto& component : power::all_components)
    draw[component.key] += (more[component.key] - draw[component.key]) * more.seconds / draw.seconds;
}

}  // namespace

std::vector<LayerResult> sum_by_layer(const trace::Trace& trace, std::span<const KernelResult> kernels,
                                      const gpu::Settings& settings, bool joins_repeats) {
  std::vector<LayerResult> layers;
  std::map<std::size_t, MainBound> bounds;
  std::map<std::pair<std::string, trace::Phase>, std::size_t> positions;
  for (const KernelResult& kernel : kernels) {
    const auto& launch = std::get<trace::Kernel>(trace.commands()[kernel.command].action);
    const std::string name = joins_repeats ? trace::without_layer_numbers(launch.layer) : launch.layer;
    const auto [position, is_new] = positions.try_emplace({name, launch.phase}, layers.size());
    if (is_new) layers.push_back({name, launch.phase});
    LayerResult& layer = layers[position->second];
    bounds[position->second].add(kernel.figures);
    ++layer.kernels;
    layer.figures.duration += kernel.figures.duration;
    layer.figures.launch_cycles += kernel.figures.launch_cycles;
    layer.figures.sm_active_cycles += kernel.figures.sm_active_cycles;
    layer.figures.counts += kernel.figures.counts;
    if (const auto& power = kernel.figures.power; power && layer.figures.power) {
      extend_draw(layer.figures.power->draw, power->draw);
    } else {
      layer.figures.power = power;
    }
    if (kernel.figures.error) layer.figures.error = layer.figures.error.value_or(Time{}) + *kernel.figures.error;
  }
  if (layers.size() == 1 && layers[0].layer.empty() && layers[0].phase == trace::Phase::unknown) return {};

  const Clock clock(settings.sm.clock);
  for (const auto& [position, bound] : bounds) {
    LayerResult& layer = layers[position];
    const Figures sum = layer.figures;
    layer.figures =
        figures_of(sum.duration, clock.time_of(sum.launch_cycles), sum.sm_active_cycles, sum.counts, settings);
    layer.figures.bound = bound.name();
    layer.figures.error = sum.error;
    layer.figures.power = sum.power;
  }
  return layers;
}

}  // namespace warpstack::run
