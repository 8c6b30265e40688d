#include "run/flash_report.hpp"

#include <fmt/core.h>

#include "base/parameter_formats.hpp"
#include "flash/report.hpp"
#include "trace/malformed.hpp"

namespace warpstack::run {
namespace {

std::uint64_t placed_bytes(const FlashResult& flash) {
  std::uint64_t bytes = 0;
  for (const gpu::PlacedRange& range : flash.placed) bytes += range.bytes;
  return bytes;
}

double flash_stall_share(const gpu::Counts& counts) {
  return static_cast<double>(counts[gpu::Stall::flash]) /
         static_cast<double>(std::max<std::int64_t>(counts.warp_cycles(), 1));
}

}  // namespace

void write_flash_json(JsonWriter& json, const Report& report, const FlashResult& flash) {
  const gpu::FlashOptions& options = *report.options.flash;
  json.object([&] {
    json.key("mode").value(name_of(options.mode));
    json.key("synthetic").value(!options.settings.validated);
    if (report.result.total.hbm_duration) json.key("slowdown").value(report.result.total.slowdown());
    json.key("stall_share").value(flash_stall_share(report.result.total.counts));
    flash::write_assessment(json, options.settings, flash.assessment);
    json.key("placed_bytes").value(placed_bytes(flash));
    json.key("placed").array([&] {
      for (const gpu::PlacedRange& range : flash.placed) {
        json.object([&] {
          json.key("name").value(range.name);
          json.key("address").value(fmt::format("{:#x}", range.address));
          json.key("bytes").value(range.bytes);
          json.key("flash_address").value(range.flash_address);
        });
      }
    });
    write_values(json.key("profile"), options.settings.in.declared());
  });
}

void write_flash_summary(const Report& report, const FlashResult& flash, const TextSink& out) {
  const flash::Settings& settings = report.options.flash->settings;
  const Figures& total = report.result.total;
  TextTable table(
      {{"flash"},
       {fmt::format("{}{}, attached {}", trace::printable(settings.name), settings.validated ? "" : " (synthetic)",
                    settings.front_end.attachment == "cached" ? "behind a page cache in HBM" : "directly")}});
  table.add({"placed", fmt::format("{:.1f} MiB in {}", static_cast<double>(placed_bytes(flash)) / mib,
                                   counted(flash.placed.size(), "range"))});
  if (total.hbm_duration)
    table.add(
        {"slowdown", fmt::format("{:.2f}x: {}, against {} with everything in HBM", total.slowdown(),
                                 flash::describe_seconds(flash::to_seconds(total.duration)),
                                 flash::describe_seconds(flash::to_seconds(total.hbm_duration.value_or(Time{}))))});
  table.add({"stalls", fmt::format("{:.0f}% of warp cycles waited for flash", 100 * flash_stall_share(total.counts))});
  if (report.result.sample)
    table.add({"sampled", "the figures above are estimates, and those below cover only what was simulated"});
  flash::describe_assessment(table, settings, flash.assessment);
  out("\n");
  table.write(out);
}

}  // namespace warpstack::run
