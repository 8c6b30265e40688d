#include "output/sections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/parameter_formats.hpp"
#include "flash/report.hpp"
#include "output/memory_report.hpp"
#include "trace/malformed.hpp"

namespace warpstack::output {
namespace {

std::uint64_t placed_bytes(const run::FlashResult& flash) {
  std::uint64_t bytes = 0;
  for (const gpu::PlacedRange& range : flash.placed) bytes += range.bytes;
  return bytes;
}

double share_of_warp_cycles(const gpu::Counts& counts) {
  return static_cast<double>(counts[gpu::Stall::flash]) /
         static_cast<double>(std::max<std::int64_t>(counts.warp_cycles(), 1));
}

/// The last write-back has no warps, and all of its time is a wait for flash.
double flash_stall_share(const run::Figures& total, const run::FlashResult& flash) {
  const double written_back = to_nanoseconds(flash.write_back) / to_nanoseconds(std::max(total.duration, Time{1}));
  return std::lerp(share_of_warp_cycles(total.counts), 1.0, written_back);
}

std::string_view describe_attachment(const flash::PageCacheSettings& front_end) {
  if (front_end.is_in_hbm()) return "behind a page cache in HBM";
  return front_end.attachment == "behind_hbm" ? "behind HBM" : "directly";
}

std::string_view layout_of(const gpu::FlashOptions& options) {
  return flash::MatrixLayout::order_names[static_cast<std::size_t>(options.layouts.order)];
}

std::string describe_placed(const gpu::FlashOptions& options, const run::FlashResult& flash) {
  std::string text =
      fmt::format("{} in {}", run::describe_bytes(placed_bytes(flash)), counted(flash.placed.size(), "range"));
  if (options.layouts.order == flash::MatrixLayout::Order::row_major) return text;
  const auto matrices = std::ranges::count_if(flash.placed, &gpu::PlacedRange::row_bytes);
  return fmt::format("{}, {} of them {}", text, with_commas(matrices), layout_of(options));
}

}  // namespace

void write_flash_json(JsonWriter& json, const Report& report, const run::FlashResult& flash) {
  const gpu::FlashOptions& options = *report.options.flash;
  json.object([&] {
    json.key("mode").value(name_of(options.mode));
    json.key("synthetic").value(!options.settings.validated);
    if (report.result.total.hbm_duration) json.key("slowdown").value(report.result.total.slowdown());
    json.key("stall_share").value(flash_stall_share(report.result.total, flash));
    json.key("write_back_ns").value(to_nanoseconds(flash.write_back));
    flash::write_assessment(json, options.settings, flash.assessment);
    json.key("layout").value(layout_of(options));
    json.key("placed_bytes").value(placed_bytes(flash));
    json.key("placed").objects(flash.placed, [&](const gpu::PlacedRange& range) {
      json.key("name").value(range.name);
      json.key("address").value(fmt::format("{:#x}", range.address));
      json.key("bytes").value(range.bytes);
      json.key("flash_address").value(range.flash_address);
      json.key("row_bytes").value(range.row_bytes);
    });
    write_values(json.key("profile"), options.settings.in.declared());
  });
}

void write_flash_summary(const Report& report, const run::FlashResult& flash, const TextSink& out) {
  const flash::Settings& settings = report.options.flash->settings;
  const run::Figures& total = report.result.total;
  TextTable table({{"flash"},
                   {fmt::format("{}{}, attached {}", trace::printable(settings.name),
                                settings.validated ? "" : " (synthetic)", describe_attachment(settings.front_end))}});
  table.add({"placed", describe_placed(*report.options.flash, flash)});
  const run::MemoryPlan& memory = report.result.memory;
  describe_memory(table, memory);
  const auto describe = [](Time time) { return flash::describe_seconds(flash::to_seconds(time)); };
  if (total.hbm_duration)
    table.add({"slowdown", fmt::format("{:.2f}x: {}, against {} with everything in HBM{}", total.slowdown(),
                                       describe(total.duration), describe(*total.hbm_duration),
                                       memory.total_bytes > memory.hbm.capacity ? ", which could not hold it" : "")});
  table.add(
      {"stalls", fmt::format("{:.0f}% of warp cycles waited for flash", 100 * share_of_warp_cycles(total.counts))});
  if (flash.write_back > Time{}) {
    table.add({"write-back", fmt::format("{} after {} kernel's warps, for data that was still dirty",
                                         describe(flash.write_back), report.options.cold ? "each" : "the last")});
  }
  if (report.result.sample)
    table.add({"sampled", "limit and temperature are those of what was simulated, and the rest are estimates"});
  flash::describe_assessment(table, settings, flash.assessment);
  table.write_apart(out);
}

}  // namespace warpstack::output
