#include "gpu/decode/occupancy.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "gpu/decode/sm_limits.hpp"

namespace warpstack::gpu {
namespace {

/// The driver picks the smallest setting that does not cost occupancy.
std::int64_t carveout_for(std::int64_t bytes, const SharedSettings& shared) {
  const auto fits =
      std::find_if(shared.carveouts.begin(), shared.carveouts.end(), [&](int size) { return size * kib >= bytes; });
  return (fits == shared.carveouts.end() ? shared.carveouts.back() : *fits) * kib;
}

}  // namespace

Occupancy occupancy_of(const trace::Kernel& kernel, const Settings& settings) {
  isa::SmLimits sm = sm_limits(settings);
  const Footprint cta =
      footprint_of(sm, static_cast<int>(kernel.warps_per_cta()), kernel.registers_per_thread, kernel.shared_bytes);
  sm.shared_bytes =
      carveout_for(kernel.carveout_bytes ? std::max<std::int64_t>(*kernel.carveout_bytes, cta.shared_bytes) : never,
                   settings.shared);
  const isa::SmResource scarcest = scarcest_resource(sm, cta);
  if (scarcest.ctas() == 0) {
    throw InputError("{}: kernel {} does not fit an SM of {}: a CTA needs {} {} and can have {}", kernel.origin,
                     kernel.id, settings.name, scarcest.needed, scarcest.unit, scarcest.available);
  }
  constexpr std::int64_t most_ranks = 16;
  std::vector<int> usable_sms = settings.gpc_sizes;
  if (kernel.cluster.volume() > 2) usable_sms.front() -= settings.loose_sms();
  const std::int64_t largest_cluster = std::min(most_ranks, scarcest.ctas() * std::ranges::max(usable_sms));
  if (std::cmp_greater(kernel.cluster.volume(), largest_cluster)) {
    throw InputError("{}: kernel {} does not fit a GPC of {}: a cluster has {} CTAs and can have {}", kernel.origin,
                     kernel.id, settings.name, kernel.cluster.volume(), largest_cluster);
  }
  return {.cta = cta,
          .ctas_per_sm = static_cast<int>(scarcest.ctas()),
          .limit = scarcest.name,
          .carveout_bytes = kernel.carveout_bytes ? sm.shared_bytes
                                                  : carveout_for(scarcest.ctas() * cta.shared_bytes, settings.shared),
          .usable_registers = usable_registers(sm, cta)};
}

}  // namespace warpstack::gpu
