// Lanes that meet in a bank of shared memory. The replay gives each access the fewest wavefronts that hold its bytes.

#include "findings/kinds.hpp"

namespace warpstack::findings {

std::optional<Diagnosis> bank_conflicts(const Subject& kernel) {
  const Sites conflicted = kernel.sites.of(isa::OpClass::load, isa::OpClass::store).where([](const Site& site) {
    return site.sectors == 0 && site.excess_wavefronts > site.wavefronts / 5;
  });
  if (conflicted.empty()) return std::nullopt;
  const double conflicts = conflicted.sum(&Site::excess_wavefronts);
  const double wavefronts = conflicted.sum(&Site::wavefronts);
  const double requests = conflicted.sum(&Site::requests);
  const WorkLeft left{.wavefronts = 1 - share_of(conflicts, kernel.count(gpu::Unit::l1))};
  const double waited = share_of(conflicts * kernel.machine.l1.pass_latency, kernel.warp_cycles());
  return Diagnosis{
      .title = "Shared-memory bank conflicts",
      .evidence = fmt::format("These accesses take {:.1f} wavefronts per request where {:.1f} would do. The conflicts "
                              "are {} of the work of L1 and shared memory.",
                              wavefronts / requests, (wavefronts - conflicts) / requests, percent(1 - left.wavefronts)),
      .advice =
          "Pad each row of the array by one element, or swizzle its columns, so that a warp's lanes use different "
          "banks.",
      .saving = std::max(kernel.saving_with(left), std::min(waited, kernel.headroom(left))),
      .instructions = conflicted.ranked_by(&Site::excess_wavefronts),
      .remedy = {.instruction = [](gpu::Operation& operation) { operation.reliefs.has_no_conflicts = true; }}};
}

}  // namespace warpstack::findings
