#include "run/flash_result.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/text_table.hpp"
#include "flash/report.hpp"

namespace warpstack::run {
namespace {

/// Copies from the host, and all before the first kernel, only stand for data that is in the flash already.
std::uint64_t untimed_copies(const trace::Trace& trace, const gpu::FlashOptions& options) {
  using enum trace::Copy::Kind;
  gpu::FlashPlacement placement = options.placement_of(trace.commands());
  const auto is_placed = [&](Address address) { return placement.holds(gpu::line_of(address)); };
  std::uint64_t copies = 0;
  bool has_launched = false;
  for (std::size_t position = 0; position < trace.commands().size(); ++position) {
    const auto& action = trace.commands()[position].action;
    has_launched |= std::holds_alternative<trace::Kernel>(action);
    const auto* copy = std::get_if<trace::Copy>(&action);
    if (!has_launched || copy == nullptr || !copy->takes_no_time || copy->kind == host_to_device) continue;
    placement.follow_until(position);
    const bool reads = copy->kind != fill && is_placed(copy->source);
    copies += reads || (copy->kind != device_to_host && is_placed(copy->destination)) ? 1 : 0;
  }
  return copies;
}

}  // namespace

void note_reference_time(std::optional<Time> reference, Result& result) {
  if (!result.flash || !result.flash->assessment.deviation) return;
  flash::Deviation& deviation = *result.flash->assessment.deviation;
  if (!reference) return deviation.time.reset();
  deviation.time = flash::relative_error(to_nanoseconds(result.total.duration), to_nanoseconds(*reference));
  deviation.worst = std::max(deviation.worst, *deviation.time);
}

void warn_about_flash(const trace::Trace& trace, const gpu::FlashOptions& options, Result& result) {
  if (result.flash)
    std::ranges::copy(flash::warnings_of(result.flash->assessment), std::back_inserter(result.warnings));
  if (const std::uint64_t copies = untimed_copies(trace, options); copies > 0) {
    result.warnings.push_back(fmt::format(
        "with only some kernels chosen, copies and fills cost no time, energy or wear, and {} reach the flash",
        with_commas(copies)));
  }
}

void extrapolate_flash(const flash::Settings& settings, Result& estimate) {
  if (!estimate.flash) return;
  const gpu::Counts& counts = estimate.total.counts;
  estimate.flash->assessment =
      flash::extrapolate(settings, estimate.flash->assessment,
                         {.duration = estimate.total.duration,
                          .asked_bytes = counts[gpu::Counter::flash_read_sectors] * sector_bytes,
                          .stored_bytes = counts[gpu::Counter::flash_write_sectors] * sector_bytes});
}

}  // namespace warpstack::run
