// CTAs so short that the GPU cannot start and retire them fast enough. In the replay that takes no time, and an SM
// holds as many warps as it would of larger CTAs.

#include "findings/kinds.hpp"
#include "run/figures.hpp"

namespace warpstack::findings {

std::optional<Diagnosis> small_ctas(const Subject& kernel) {
  const double busy = kernel.pressure_on(gpu::Unit::dispatch);
  if (busy < run::saturated || busy < kernel.pressure()) return std::nullopt;
  const auto dispatch_at_once = [](gpu::Settings& machine, gpu::Options&) {
    machine.launch.retire_interval = machine.launch.cta_interval = 0.01;
    machine.launch.sm_interval = 0;
    machine.sm.ctas = machine.sm.warps;
  };
  const double ctas = kernel.count(gpu::Counter::ctas);
  return Diagnosis{.title = "Too many small CTAs",
                   .evidence = fmt::format("It has {} CTAs of {} threads, each with about {:.0f} warp instructions. "
                                           "Handing them out takes {} of its time.",
                                           with_commas(std::llround(ctas)), kernel.launch.block.volume(),
                                           kernel.count(gpu::Counter::warp_instructions) / ctas, percent(busy)),
                   .advice = "Give each CTA more threads, or each thread more items, as with a grid-stride loop.",
                   .saving = kernel.saving_with({.ctas = 0}),
                   .remedy = {.run = dispatch_at_once},
                   .level = Level::launch};
}

}  // namespace warpstack::findings
