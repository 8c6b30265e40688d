// Data that lives in flash. The replay has all of it in HBM, and is made anyway unless the user skips it.

#include "findings/kinds.hpp"
#include "gpu/tier/flash_tier.hpp"

namespace warpstack::findings {
namespace {

std::string advice_on(std::optional<flash::Limit> limit) {
  if (!limit)
    return "The flash is not saturated, so its latency is what shows. Prefetch, with flash.front_end.prefetcher.";
  if (*limit == flash::Limit::buffer) return "Give the page cache more room, or prefetch less far ahead.";
  if (*limit == flash::Limit::temperature) return "Cool the stacks, or keep more of the data in HBM with --hbm-first.";
  return "Keep the data that is used most in HBM with --hbm-first, add stacks, or do more work for each byte, as with "
         "a larger batch.";
}

}  // namespace

std::optional<Diagnosis> flash_memory(const Run& run) {
  if (!run.result.flash || run.result.kernels.empty()) return std::nullopt;
  const run::Figures& total = run.result.total;
  const auto bytes = [&](gpu::Counter sectors) {
    return size_text(static_cast<double>(total.counts[sectors] * sector_bytes));
  };
  const auto waited = [](const run::KernelResult& kernel) { return kernel.figures.counts[gpu::Stall::flash]; };
  const double stalled =
      share_of(static_cast<double>(total.counts[gpu::Stall::flash]), static_cast<double>(total.counts.warp_cycles()));
  const std::optional<flash::Limit> limit = run.result.flash->assessment.bottleneck.binding;
  return Diagnosis{
      .title = "Flash",
      .evidence = fmt::format(
          "The run reads {} from flash and writes {}, and warps wait for it in {} of their cycles. Its limit is {}.",
          bytes(gpu::Counter::flash_read_sectors), bytes(gpu::Counter::flash_write_sectors), percent(stalled),
          flash::name_of(limit)),
      .advice = advice_on(limit),
      .saving = total.hbm_duration ? 1 - 1 / total.slowdown() : stalled,
      .remedy = {.run = [](gpu::Settings&, gpu::Options& options) { options.flash = nullptr; }},
      .worst = &*std::ranges::max_element(run.result.kernels, {}, waited),
      .is_measured = total.hbm_duration.has_value()};
}

}  // namespace warpstack::findings
