#include "gpu/dispatch/cta_placer.hpp"

#include <algorithm>

namespace warpstack::gpu {
namespace {

constexpr int sms_per_tpc = 2;

}  // namespace

CtaPlacer::CtaPlacer(const Settings& settings, const Topology& topology)
    : settings_(settings.sm), position_of_sm_(topology.sms()) {
  const int loose = settings.loose_sms();
  const auto add = [&](int gpc, int in_gpc, bool is_loose) {
    const int sm = topology.first_sm_of(gpc) + in_gpc;
    position_of_sm_[sm] = loads_.size();
    loads_.push_back({.sm = sm, .gpc = gpc, .is_loose = is_loose});
  };
  // The loose SMs fill first. Of the others, one in every TPC gets a CTA before any TPC gets a second.
  const int largest_gpc = std::ranges::max(settings.gpc_sizes);
  for (int in_gpc = 0; in_gpc < loose; ++in_gpc) add(0, in_gpc, true);
  for (int in_tpc = 0; in_tpc < sms_per_tpc; ++in_tpc) {
    for (int place = in_tpc; place < largest_gpc; place += sms_per_tpc) {
      for (int gpc = 0; gpc < topology.gpcs(); ++gpc) {
        const int in_gpc = gpc == 0 ? loose + place : place;
        if (in_gpc < settings.gpc_sizes[gpc]) add(gpc, in_gpc, false);
      }
    }
  }
}

template <class Excluded>
CtaPlacer::Load* CtaPlacer::emptiest(const Occupancy& kernel, Excluded excluded) {
  Load* best = nullptr;
  for (std::size_t n = 0, position = next_; n < loads_.size();
       ++n, position = position + 1 == loads_.size() ? 0 : position + 1) {
    Load& load = loads_[position];
    if ((best != nullptr && load.used.warps >= best->used.warps) || !fits(load, kernel) || excluded(load)) continue;
    best = &load;
    if (load.used.ctas == 0) break;
  }
  return best;
}

bool CtaPlacer::place(const Occupancy& kernel, std::span<int> sms) {
  std::vector<int> too_full;
  const bool may_be_loose = sms.size() <= sms_per_tpc;
  const auto is_excluded = [&](const Load& load) {
    return (load.is_loose && !may_be_loose) || std::ranges::count(too_full, load.gpc) > 0;
  };
  while (Load* const first = emptiest(kernel, is_excluded)) {
    take(*first, kernel);
    if (place_beside(*first, may_be_loose, kernel, sms.subspan(1))) {
      sms[0] = first->sm;
      next_ = (position_of_sm_[first->sm] + 1) % loads_.size();
      return true;
    }
    remove(kernel, first->sm);
    too_full.push_back(first->gpc);
  }
  return false;
}

bool CtaPlacer::place_beside(const Load& first, bool may_be_loose, const Occupancy& kernel, std::span<int> sms) {
  if (sms.empty()) return true;
  Load* const load =
      emptiest(kernel, [&](const Load& other) { return other.gpc != first.gpc || (other.is_loose && !may_be_loose); });
  if (load == nullptr) return false;
  take(*load, kernel);
  sms[0] = load->sm;
  if (place_beside(first, may_be_loose, kernel, sms.subspan(1))) return true;
  remove(kernel, load->sm);
  return false;
}

void CtaPlacer::take(Load& load, const Occupancy& kernel) {
  if (load.used.ctas == 0) load.carveout_bytes = kernel.carveout_bytes;
  load.used.add(kernel.cta, 1);
}

void CtaPlacer::remove(const Occupancy& kernel, int sm) { loads_[position_of_sm_[sm]].used.add(kernel.cta, -1); }

bool CtaPlacer::fits(const Load& load, const Occupancy& kernel) const {
  const Footprint& used = load.used;
  return used.ctas == 0 || (used.warps + kernel.cta.warps <= settings_.warps && used.ctas < settings_.ctas &&
                            used.registers + kernel.cta.registers <= kernel.usable_registers &&
                            used.shared_bytes + kernel.cta.shared_bytes <= load.carveout_bytes);
}

}  // namespace warpstack::gpu
