// Warps that wait for one load after another while no unit is busy. In the replay no instruction waits for these
// loads, so they run as far ahead as the memory system lets them.

#include "findings/kinds.hpp"
#include "run/figures.hpp"

namespace warpstack::findings {
namespace {

void load_ahead(gpu::Operation& operation) {
  operation.write_counter = gpu::no_counter;
  if (operation.has_control_bits) return;
  operation.result = gpu::no_result;
  operation.result_width = 1;
}

}  // namespace

std::optional<Diagnosis> exposed_latency(const Subject& kernel) {
  using isa::OpClass;
  const double warps = kernel.count(gpu::Counter::warps);
  Sites loads = kernel.sites.of(OpClass::load).where([](const Site& site) {
    return site.sectors > 0 && !site.is(isa::MemorySpace::local) && !site.instruction->in_polling_loop;
  });
  // No kernel can do without its first round trip.
  if (!loads.empty() && !kernel.is_in_loop(loads.front())) loads.erase(loads.begin());
  if (loads.empty() || kernel.pressure() > run::saturated) return std::nullopt;

  const double latency = kernel.memory_latency_cycles();
  const Sites long_waits = kernel.sites.where([&](const Site& site) {
    return site.stalled > site.executed * latency / 5 &&
           !site.is(OpClass::barrier, OpClass::async_wait, OpClass::mbarrier);
  });
  const Sites copy_waits = kernel.sites.of(OpClass::async_wait);
  const double waited = kernel.count(gpu::Stall::global_memory) - copy_waits.sum(&Site::stalled);
  // A hit in L2 takes about half as long as a miss.
  const double round_trips = std::min(long_waits.sum(&Site::executed), 2 * waited / latency) / warps;
  // Two are an index and its data, and a third is often a miss of code or constants.
  if (round_trips < 3.5) return std::nullopt;
  const double share = share_of(waited, kernel.warp_cycles());
  return Diagnosis{
      .title = "Exposed memory latency",
      .evidence = fmt::format("Each warp waits for global loads about {} times in a row, which takes {} of its cycles "
                              "(long scoreboard), and no unit is more than {} busy.",
                              with_commas(std::llround(round_trips)), percent(share), percent(kernel.pressure())),
      .advice =
          "Have more loads in flight: unroll, load ahead of use, use wider loads, or mark pointers __restrict__. "
          "Where each address depends on the load before, only more threads help.",
      .saving = std::min(share * (1 - 2 / round_trips), kernel.headroom()),
      .instructions = loads.ranked_by(&Site::requests),
      .remedy = {.instruction = load_ahead},
      .level = Level::latency};
}

}  // namespace warpstack::findings
