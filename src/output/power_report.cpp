#include "output/sections.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/parameter_formats.hpp"
#include "base/text_table.hpp"
#include "flash/thermal/junction.hpp"
#include "power/notes.hpp"
#include "trace/malformed.hpp"

namespace warpstack::output {
namespace {

/// A stack takes seconds to warm up, and most runs end long before. This is where it would get to, unless it throttled.
std::optional<double> settled_flash_celsius(const Report& report, const power::Draw& draw) {
  if (report.options.flash == nullptr) return std::nullopt;
  const flash::Settings& flash = report.options.flash->settings;
  const double gpu_celsius = report.result.power.heats_flash ? draw.celsius : flash.thermal.gpu;
  return flash::Junction(flash).target(draw[power::Component::hbf] / flash.geometry.stacks, gpu_celsius);
}

std::vector<power::ComponentDeclaration> components_by_power(const power::Draw& draw) {
  std::vector components(power::all_components.begin(), power::all_components.end());
  std::erase_if(components, [&](const auto& one) { return draw[one.key] <= 0; });
  std::ranges::stable_sort(components, std::greater(), [&](const auto& one) { return draw[one.key]; });
  return components;
}

std::string largest_consumers(const power::Draw& draw) {
  std::vector<std::string> parts;
  for (const power::ComponentDeclaration& one : components_by_power(draw)) {
    if (one.key != power::Component::constant && parts.size() < 3)
      parts.push_back(fmt::format("{} {:.0f} W", one.name, draw[one.key]));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

void write_power_notes(const Report& report, const power::Model& model, const run::PowerFigures& total,
                       const TextSink& out) {
  if (report.result.throttled) {
    out(fmt::format("\nThe limit of {:.0f} W holds the clock at {:.0f} MHz, and all figures are for that clock.\n",
                    model.board.limit, report.settings.sm.clock));
  } else if (total.sustained_megahertz < report.settings.sm.clock) {
    out(fmt::format(
        "\nTimes are those of a single run at {:.0f} MHz. Repeated, it would draw {:.0f} W. The limit of {:.0f} W "
        "holds the clock near\n{:.0f} MHz, where it takes about {:.2f} us. Power and energy are for that clock; "
        "--sustained simulates at it.\n",
        report.settings.sm.clock, total.unlimited_watts, model.board.limit, total.sustained_megahertz,
        1e6 * total.draw.seconds));
  }
  if (const auto celsius = settled_flash_celsius(report, total.draw)) {
    out(fmt::format(
        "\nIf the run repeated, the chip would settle at {:.0f} C and an unthrottled flash stack at {:.0f} C.\n",
        total.draw.celsius, *celsius));
  }
  if (const std::string scaling = power::describe_scaling(report.result.power); !scaling.empty()) out('\n' + scaling);
  if (!model.validated)
    out(fmt::format("\nThe power coefficients {} are not validated.\n", trace::printable(model.name)));
}

}  // namespace

void write_power_json(JsonWriter& json, const Report& report) {
  const power::Choice& choice = report.result.power;
  const std::optional<run::PowerFigures>& total = report.result.total.power;
  json.object([&] {
    if (!choice.model || !total) return static_cast<void>(json.key("unavailable").value(choice.why_none));
    const bool is_throttled = report.result.throttled.has_value();
    json.key("limited").value(is_throttled || total->sustained_megahertz < report.settings.sm.clock);
    json.key("throttled").value(is_throttled);
    json.key("gpu_c").value(total->draw.celsius);
    if (const auto celsius = settled_flash_celsius(report, total->draw)) json.key("flash_c").value(*celsius);
    write_values(json.key("model"), choice.model->in.declared());
  });
}

void write_power_summary(const Report& report, const Rows& rows, const TextSink& out) {
  const run::Result& result = report.result;
  if (!result.power.model || !result.total.power) {
    if (!result.power.why_none.empty()) out(fmt::format("\nNo power: {}\n", trace::printable(result.power.why_none)));
    return;
  }
  TextTable table(
      {numeric("id"), numeric("power (W)"), numeric("energy (mJ)"), numeric("sustained MHz"), "largest above idle"});
  for (const Row& row : rows) {
    const std::optional<run::PowerFigures>& power = row.figures.power;
    if (!power) continue;
    table.add({row.id, fmt::format("{:.0f}", power->draw.watts()), fmt::format("{:.3f}", 1e3 * power->draw.joules()),
               with_commas(std::llround(power->sustained_megahertz)), largest_consumers(power->draw)});
  }
  table.write_apart(out);
  write_power_notes(report, *result.power.model, *result.total.power, out);
}

void write_power_breakdown(const run::Figures& figures, const TextSink& out) {
  if (!figures.power) return;
  const power::Draw& draw = figures.power->draw;
  TextTable table({"power", numeric("W"), ""});
  for (const power::ComponentDeclaration& one : components_by_power(draw)) {
    table.add({std::string(one.name), fmt::format("{:.1f}", draw[one.key]), std::string(one.description)});
  }
  table.write_apart(out, "  ");
}

}  // namespace warpstack::output
