// Lanes that use only part of each sector. The replay gives each request the same bytes in consecutive sectors.

#include "findings/kinds.hpp"

namespace warpstack::findings {

std::optional<Diagnosis> uncoalesced_access(const Subject& kernel) {
  using enum gpu::Counter;
  using isa::OpClass;
  const Sites scattered =
      kernel.sites.of(OpClass::load, OpClass::store, OpClass::async_copy).where([](const Site& site) {
        return !site.is(isa::MemorySpace::local) && site.excess_sectors > site.sectors / 3;
      });
  if (scattered.empty()) return std::nullopt;
  const Sites stores = scattered.of(OpClass::store);
  const double excess = scattered.sum(&Site::excess_sectors);
  const double excess_writes = stores.sum(&Site::excess_sectors);
  // L1 hides the waste of loads whose neighbours use the rest of their sectors.
  const double missed = kernel.count(l1_read_misses);
  const double excess_misses = std::max(excess - excess_writes - kernel.count(l1_read_hits), 0.0);
  const double excess_wavefronts = scattered.sum(&Site::excess_wavefronts);
  const WorkLeft left{
      .wavefronts = 1 - share_of(excess_wavefronts, kernel.count(gpu::Unit::l1)),
      .reads = 1 - share_of(excess_misses, missed + kernel.count(tma_read_sectors)),
      .writes = 1 - share_of(excess_writes, kernel.count(l1_write_sectors) + kernel.count(local_write_sectors))};
  const double waited = share_of(excess_wavefronts * kernel.machine.l1.pass_latency, kernel.warp_cycles());
  const double sectors = scattered.sum(&Site::sectors);
  const double requests = scattered.sum(&Site::requests);
  const char* const which = stores.empty()                      ? "loads"
                            : stores.size() == scattered.size() ? "stores"
                                                                : "loads and stores";
  return Diagnosis{
      .title = "Uncoalesced global access",
      .evidence = fmt::format(
          "These {} take {:.1f} sectors per request where {:.1f} would do, so {} of their {} are excessive.", which,
          sectors / requests, (sectors - excess) / requests, percent(excess / sectors),
          size_text(sectors * sector_bytes)),
      .advice =
          "Have neighbouring threads use neighbouring addresses: swap the indices, keep each field in an array of "
          "its own, or pass a tile through shared memory.",
      .saving = std::max(kernel.saving_with(left), std::min(waited, kernel.headroom(left))),
      .instructions = scattered.ranked_by(&Site::excess_sectors),
      .remedy = {.instruction = [](gpu::Operation& operation) { operation.reliefs.is_coalesced = true; }}};
}

}  // namespace warpstack::findings
