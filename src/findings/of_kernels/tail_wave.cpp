// A last wave of CTAs that leaves most SMs idle. The replay divides the work evenly among all SMs.

#include "findings/kinds.hpp"
#include "findings/spreading.hpp"

namespace warpstack::findings {

std::optional<Diagnosis> tail_wave(const Subject& kernel) {
  const double ctas = kernel.count(gpu::Counter::ctas);
  const double sms = kernel.machine.sms();
  if (ctas <= sms || !can_be_spread(kernel)) return std::nullopt;
  const double resident = kernel.result.ctas_per_sm;
  const bool is_one_wave = ctas <= sms * resident;
  // So few SMs would have done it in the same time.
  const double on_busiest = is_one_wave ? std::ceil(ctas / sms) : std::ceil(ctas / sms / resident) * resident;
  const double enough = std::ceil(ctas / on_busiest);
  const double idle = 1 - share_of(kernel.count(gpu::Counter::occupied_sm_cycles),
                                   sms * static_cast<double>(kernel.result.figures.sm_active_cycles));
  if (std::min(idle, 1 - enough / sms) < 0.15) return std::nullopt;
  // CTAs that share an SM hold each other up only if they keep some unit busy.
  if (is_one_wave && kernel.pressure() < 0.5 * enough / sms) return std::nullopt;
  const double wave = is_one_wave ? sms : sms * resident;
  return Diagnosis{
      .title = "Tail wave",
      .evidence = fmt::format(
          "Its {} CTAs make {:.2f} waves of {}. While the last wave runs, SMs stand idle for {} of the kernel's time.",
          with_commas(std::llround(ctas)), ctas / wave, with_commas(std::llround(wave)), percent(idle)),
      .advice = fmt::format("Launch a multiple of {} CTAs, or many smaller ones.", with_commas(std::llround(wave))),
      .saving = std::min({idle, 1 - enough / sms, Subject::headroom_at(kernel.chip_pressure())}),
      .remedy = spreading({static_cast<int>(enough), sms / enough}),
      .level = Level::launch};
}

}  // namespace warpstack::findings
