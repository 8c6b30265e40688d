// Code that the SM has to fetch as it goes. In the replay all code is in the SM.

#include "findings/kinds.hpp"

namespace warpstack::findings {

std::optional<Diagnosis> instruction_cache(const Subject& kernel) {
  // Every kernel waits for its first lines, and only a smaller kernel could wait for fewer.
  constexpr double least_bytes = 8 * kib;
  double lines = 0;
  std::uint32_t latest = ~0U;
  for (const Site& site : kernel.sites)
    lines += std::exchange(latest, site.instruction->pc / line_bytes) != site.instruction->pc / line_bytes ? 1 : 0;
  if (lines * line_bytes < least_bytes) return std::nullopt;

  const double sms = std::min<double>(kernel.count(gpu::Counter::ctas), kernel.machine.sms());
  const double fetches = share_of(kernel.count(gpu::Counter::instruction_misses), sms * lines);
  const int capacity = kernel.machine.fetch.code_size;
  const bool overflows = fetches > 1.5 && lines * line_bytes > static_cast<double>(capacity * kib);
  const double share = kernel.stall_share(gpu::Stall::instruction_fetch);
  return Diagnosis{
      .title = "Instruction-cache misses",
      .evidence = fmt::format(
          "Warps wait for code in {} of their cycles. It runs {:.0f} KiB of code, {}.", percent(share),
          lines * line_bytes / kib,
          overflows ? fmt::format("and an SM holds {} KiB, so it fetches each line {:.1f} times", capacity, fetches)
                    : "too briefly to make up for fetching it"),
      .advice = overflows ? "Unroll and inline less, so that the main loop fits."
                          : "Unroll and inline less, or give each launch more work.",
      .saving = std::min(share, kernel.headroom()),
      .instructions = kernel.sites.ranked_by(&Site::executed),
      .remedy = {.instruction = [](gpu::Operation& operation) { operation.reliefs.is_fetched = true; }}};
}

}  // namespace warpstack::findings
