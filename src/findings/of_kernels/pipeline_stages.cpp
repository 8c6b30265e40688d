// A loop that waits for its asynchronous copies. In the replay the copies run as far ahead as the memory system lets
// them, once the pipeline has filled.

#include "findings/kinds.hpp"

namespace warpstack::findings {
namespace {

void run_ahead(gpu::Operation& operation) {
  operation.reliefs.runs_ahead = operation.type == gpu::RequestType::bulk_read;
  if (operation.action != gpu::Action::async_commit && operation.action != gpu::Action::async_wait) return;
  // Nothing waits for a group that raises no counter, or where any number of groups may be open.
  operation.write_counter = gpu::no_counter;
  if (!operation.has_control_bits) operation.count = UINT16_MAX;
}

/// The warps of a TMA pipeline wait on mbarriers whatever holds them up, so the time that its buffers allow comes from
/// Little's law. A buffer is taken for one round trip, and while its tile is moved, used and released.
double share_waiting_for_tma(const Subject& kernel) {
  constexpr double turns_held = 3;
  const double ctas = kernel.count(gpu::Counter::ctas);
  const double fillings =
      share_of(kernel.count(gpu::Counter::tma_read_sectors) * sector_bytes / ctas, kernel.launch.shared_bytes);
  if (fillings < 2) return 0;
  // As a rule, a stage has one mbarrier for being full and one for being empty.
  const double mbarriers = kernel.sites.of(isa::OpClass::mbarrier).sum([](const Site& site) {
    return site.instruction->opcode.has(isa::Mod::EXCH) ? std::min(site.executed, site.lanes) : 0;
  });
  const double stages = std::max(std::ceil(mbarriers / ctas / 2), 1.0);
  const double waves = std::ceil(ctas / kernel.machine.sms() / kernel.result.ctas_per_sm);
  const double round_trip =
      kernel.memory_latency_cycles() + kernel.machine.tma.start_latency + kernel.machine.tma.finish_latency;
  const double allowed =
      waves * (fillings - 1) * round_trip / kernel.working_cycles() + turns_held * kernel.pressure() / stages;
  return std::min(allowed - kernel.pressure(), kernel.stall_share(gpu::Stall::mbarrier));
}

}  // namespace

std::optional<Diagnosis> pipeline_stages(const Subject& kernel) {
  using isa::OpClass;
  const Sites loop =
      kernel.sites.of(OpClass::async_copy, OpClass::async_commit, OpClass::async_wait).where([&](const Site& site) {
        return kernel.is_in_loop(site);
      });
  const Sites tma = kernel.sites.of(OpClass::tma_copy);
  if (loop.empty() && tma.empty()) return std::nullopt;
  const double for_copies = share_of(loop.of(OpClass::async_wait).sum(&Site::stalled), kernel.warp_cycles());
  const double for_tma = tma.empty() ? 0 : share_waiting_for_tma(kernel);
  const bool is_tma = for_tma > for_copies;
  return Diagnosis{
      .title = "Too few pipeline stages",
      .evidence = fmt::format("Warps wait for {} in {} of their cycles, and no unit is more than {} busy.",
                              is_tma ? "mbarriers, which TMA's loads complete," : "asynchronous copies",
                              percent(is_tma ? kernel.stall_share(gpu::Stall::mbarrier) : for_copies),
                              percent(kernel.pressure())),
      .advice =
          "Start each copy more iterations before its use, with more buffers in shared memory, or a higher "
          "num_stages in Triton.",
      .saving = std::min(std::max(for_copies, for_tma), kernel.headroom()),
      .instructions = (is_tma ? tma : loop).ranked_by(&Site::stalled),
      .remedy = {.instruction = run_ahead},
      .level = Level::launch};
}

}  // namespace warpstack::findings
