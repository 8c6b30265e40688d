#include "power/draw.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "power/events.hpp"

namespace warpstack::power {
namespace {

/// The chip's work and HBM's overlap in part, so their times are taken to add in squares.
double slowdown_at(const Activity& activity, double megahertz) {
  if (megahertz == activity.megahertz) return 1;
  const double chip_share = std::sqrt(1 - activity.memory_share * activity.memory_share);
  return std::hypot(chip_share * activity.megahertz / megahertz, activity.memory_share);
}

}  // namespace

double Draw::watts() const { return std::accumulate(component_watts.begin(), component_watts.end(), 0.0); }

double voltage_at(const VoltageSettings& voltage, double megahertz) {
  return std::max(1 - voltage.slope * (1 - megahertz / voltage.clock), voltage.floor);
}

Draw draw_at(const Model& model, const Activity& activity, double megahertz) {
  Draw draw{.seconds = activity.seconds * slowdown_at(activity, megahertz)};
  const double voltage = voltage_at(model.voltage, megahertz);
  const double switching = voltage * voltage;
  const auto spend = [&](Component component, double joules) {
    if (is_on_chip(component)) joules *= switching * model.process.chip;
    if (component == Component::hbm) joules *= model.process.memory;
    if (draw.seconds > 0) draw[component] += joules / draw.seconds;
  };
  spend(Component::launch, 1e-6 * model.board.launch * activity.launches);
  const std::span<const Event> events = all_events();
  for (std::size_t n = 0; n < events.size(); ++n) {
    spend(events[n].component, 1e-12 * model.energies[n] * events[n].count_in(activity.counts));
  }
  using enum gpu::Counter;
  const gpu::Counts& counts = activity.counts;
  const std::int64_t in_node = counts[link_sectors] + counts[peer_read_sectors] + counts[peer_write_sectors];
  spend(Component::links, 1e-12 * (model.link.sector * static_cast<double>(in_node) +
                                   model.link.network_sector * static_cast<double>(counts[network_sectors])));

  // The curve was fitted with a constant idle power, so it already holds what a lower voltage saves there.
  const double overvoltage = std::max(switching, 1.0);
  draw[Component::constant] = model.board.idle * model.idle.chip() * (overvoltage - 1);

  // Each watt warms the chip, which then leaks, and that warms it further.
  const double feedback = model.heat.resistance * model.heat.leakage;
  draw[Component::leakage] = draw.watts() * feedback / (1 - feedback) * overvoltage;
  draw.celsius = model.heat.idle + model.heat.resistance * draw.watts();
  draw[Component::constant] += model.board.idle;
  draw[Component::hbf] = activity.flash_watts;
  return draw;
}

double sustained_clock(const Model& model, const Activity& activity, double highest) {
  const auto is_allowed = [&](double megahertz) {
    return draw_at(model, activity, megahertz).watts() - activity.flash_watts <= model.board.limit;
  };
  if (is_allowed(highest)) return highest;
  double allowed = std::min(lowest_megahertz, highest);
  for (double refused = highest; refused - allowed > 0.01;) {
    const double middle = (allowed + refused) / 2;
    (is_allowed(middle) ? allowed : refused) = middle;
  }
  return allowed;
}

}  // namespace warpstack::power
