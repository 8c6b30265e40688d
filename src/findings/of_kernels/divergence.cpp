// Warps whose lanes take different paths. In the replay each warp takes the path of one of its lanes, as it would if
// threads were sorted by their paths. It keeps all accesses to memory.

#include "findings/kinds.hpp"

namespace warpstack::findings {
namespace {

/// The instructions that run with part of a warp. A guard hides how many lanes reach an instruction, so there the one
/// before decides. Code for a single lane is a leader's work, which no sorting shortens.
Sites divergent_sites(const Sites& sites, double full_lanes) {
  Sites divergent;
  double lanes = full_lanes;
  for (const Site& site : sites) {
    if (!site.instruction->guard && !site.is(isa::OpClass::branch, isa::OpClass::exit))
      lanes = site.lanes / site.executed;
    if (lanes < 1.001 || lanes > 0.75 * full_lanes) continue;
    divergent.emplace_back(site).lanes = lanes * site.executed;
  }
  return divergent;
}

/// Accesses to memory stay, and count as branches so that the skipping goes on behind them.
void regroup(gpu::Operation& operation) {
  operation.reliefs.is_regrouped = operation.is_plain;
  operation.is_branch |= !operation.is_plain;
}

}  // namespace

std::optional<Diagnosis> divergence(const Subject& kernel) {
  if (kernel.sites.empty() || !kernel.sites.of(isa::OpClass::mbarrier).empty()) return std::nullopt;
  const double full_lanes = static_cast<double>(kernel.launch.block.volume()) / kernel.launch.warps_per_cta();
  const Sites divergent = divergent_sites(kernel.sites, full_lanes);
  if (divergent.empty()) return std::nullopt;
  const auto wasted = [&](const Site& site) { return site.executed - site.lanes / full_lanes; };
  const double instructions = kernel.count(gpu::Counter::warp_instructions);
  const WorkLeft left{.instructions = 1 - divergent.sum(wasted) / instructions};
  using enum gpu::Stall;
  const double computing = kernel.stall_share(issued) + kernel.stall_share(not_selected) +
                           kernel.stall_share(pipe_busy) + kernel.stall_share(dependence) + kernel.stall_share(branch);
  return Diagnosis{
      .title = "Divergent branches",
      .evidence = fmt::format("{} of its instructions run with only {:.1f} active threads per warp on average.",
                              percent(divergent.sum(&Site::executed) / instructions),
                              divergent.sum(&Site::lanes) / divergent.sum(&Site::executed)),
      .advice = "Give the threads of a warp the same path and the same number of iterations, as by sorting the work.",
      .saving = std::min((1 - left.instructions) * computing, kernel.headroom(left)),
      .instructions = divergent.ranked_by(wasted),
      .remedy = {.instruction = regroup}};
}

}  // namespace warpstack::findings
