// A kernel that reads or writes the host's memory over PCIe. In the replay that data is in HBM.

#include "findings/kinds.hpp"

namespace warpstack::findings {

std::optional<Diagnosis> host_memory(const Subject& kernel) {
  using enum gpu::Counter;
  const double read = kernel.count(host_read_sectors);
  const double written = kernel.count(host_write_sectors);
  if (read + written == 0) return std::nullopt;
  // Even one access leaves the kernel waiting for a round trip.
  const double latency = static_cast<double>(Clock(kernel.machine.sm.clock).cycle_at(kernel.machine.host.latency));
  const double of_traffic =
      (read + written) / (read + written + kernel.count(l2_read_sectors) + kernel.count(l2_write_sectors));
  const double waited = read > 0 ? kernel.stall_share(gpu::Stall::global_memory) : 0;
  return Diagnosis{
      .title = "Host memory",
      .evidence = fmt::format("It reads {} and writes {} of pinned or managed memory, across PCIe.",
                              size_text(read * sector_bytes), size_text(written * sector_bytes)),
      .advice = "Copy the data to device memory ahead of the kernel, or prefetch it with cudaMemPrefetchAsync.",
      .saving = std::min(std::max({waited, of_traffic, latency / kernel.working_cycles()}), kernel.headroom()),
      .remedy = {.run = [](gpu::Settings&, gpu::Options& options) { options.host_memory_in_hbm = true; }}};
}

}  // namespace warpstack::findings
