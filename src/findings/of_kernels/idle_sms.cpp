// A grid with fewer CTAs than the machine has SMs. The replay divides the work evenly among all SMs, as far as loops
// and warps can be divided.

#include "findings/kinds.hpp"
#include "findings/spreading.hpp"

namespace warpstack::findings {

std::optional<Diagnosis> idle_sms(const Subject& kernel) {
  const double ctas = kernel.count(gpu::Counter::ctas);
  const double warps = kernel.count(gpu::Counter::warps);
  const int sms = kernel.machine.sms();
  // A few threads on their own are serial by design.
  constexpr double least_warps = 4;
  if (ctas > 0.85 * sms || warps < least_warps || !can_be_spread(kernel)) return std::nullopt;

  const Sites loops = kernel.sites.where([&](const Site& site) { return kernel.is_in_loop(site); });
  const double in_loops = share_of(loops.sum(&Site::cycles), kernel.sites.sum(&Site::cycles));
  const double trips = share_of(loops.sum(&Site::executed), static_cast<double>(loops.size()) * warps);
  const double speed = std::min(sms / ctas, std::max({trips, warps / ctas / kernel.machine.sm.sub_cores, 1.0}));
  // What keeps an SM's units busy can be shared out even if it is no loop.
  const double divisible = std::max(in_loops, kernel.pressure());
  const double start_up =
      (1 - share_of(loops.sum(&Site::executed), kernel.sites.sum(&Site::executed))) * (1 - divisible);
  const trace::Spread spread{static_cast<int>(ctas), speed,
                             std::llround(start_up * kernel.count(gpu::Counter::warp_instructions))};
  return Diagnosis{
      .title = "Idle SMs",
      .evidence = fmt::format("Its grid has {} for {} SMs, so {} of them get no work.",
                              counted(std::llround(ctas), "CTA"), sms, percent(1 - ctas / sms)),
      .advice =
          "Divide the work among more CTAs, as with smaller tiles or a split reduction, or run other work beside it.",
      .saving = std::min(divisible * (1 - 1 / speed), Subject::headroom_at(kernel.chip_pressure())),
      .remedy = spreading(spread),
      .level = Level::launch};
}

}  // namespace warpstack::findings
