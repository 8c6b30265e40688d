// Atomics that take turns on the same words. In the replay each lane updates a word of its own.

#include "findings/kinds.hpp"

namespace warpstack::findings {

std::optional<Diagnosis> contended_atomics(const Subject& kernel) {
  const Sites atomics = kernel.sites.of(isa::OpClass::atomic);
  if (atomics.empty()) return std::nullopt;
  const Sites global = atomics.where([](const Site& site) { return site.sectors > 0; });
  const Sites shared = atomics.where([](const Site& site) { return site.sectors == 0; });

  const gpu::Settings& machine = kernel.machine;
  const bool floats =
      std::ranges::any_of(global, [](const Site& site) { return site.instruction->opcode.is_floating(); });
  const double l2_cycles =
      kernel.passes_on_hottest_line() * (floats ? machine.l2.float_atomic_latency : machine.l2.atomic_interval);
  const double in_turns = std::min(l2_cycles * machine.sm.clock / machine.l2.clock / kernel.working_cycles(), 1.0);
  // While L2 works through a short queue, the SMs go on.
  const double of_global = std::min(in_turns * in_turns, kernel.headroom({.atomics = 0}));
  const double conflicts = shared.sum(&Site::excess_wavefronts);
  const double of_shared = kernel.saving_with({.wavefronts = 1 - share_of(conflicts, kernel.count(gpu::Unit::l1))});

  const bool is_global = of_global >= of_shared;
  return Diagnosis{
      .title = "Contended atomics",
      .evidence =
          is_global
              ? fmt::format(
                    "About {} updates take turns on one line of global memory, which keeps it busy for {} of the time.",
                    with_commas(std::llround(kernel.passes_on_hottest_line())), percent(in_turns))
              : fmt::format("Its atomics on shared memory take {:.1f} wavefronts per request.",
                            shared.sum(&Site::wavefronts) / shared.sum(&Site::requests)),
      .advice =
          "Combine the values within each warp or CTA first, or update several copies and add them up afterwards.",
      .saving = std::max(of_global, of_shared),
      .instructions = (is_global ? global : shared).ranked_by(&Site::lanes),
      .remedy = {.instruction = [](gpu::Operation& operation) { operation.reliefs.has_no_conflicts = true; }}};
}

}  // namespace warpstack::findings
