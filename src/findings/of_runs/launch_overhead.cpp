// Many short kernels. In the replay a launch costs nothing, and its parameters are in the SM already.

#include "findings/kinds.hpp"

namespace warpstack::findings {
namespace {

void hold_parameters(gpu::Operation& operation) {
  constexpr std::uint32_t first_bank_bytes = 64 * kib;
  if (operation.constant_offset >= first_bank_bytes) return;
  operation.reads_constant = false;
  if (operation.action == gpu::Action::constant_load) operation.action = gpu::Action::compute;
}

}  // namespace

std::optional<Diagnosis> launch_overhead(const Run& run) {
  // Fewer are not worth a graph, and a profiler's launches cost what no program's do.
  constexpr std::size_t least_launches = 8;
  const std::vector<run::KernelResult>& kernels = run.result.kernels;
  if (kernels.size() < least_launches || (run.options.cold && !run.options.launch)) return std::nullopt;
  const auto is_short = [](const run::KernelResult& kernel) {
    return kernel.figures.cycles < 3 * kernel.figures.launch_cycles;
  };
  const auto is_in_stream = [&](const run::KernelResult& kernel) {
    return run.options.launch.value_or(run.trace.kernel_at(kernel.command).launch) == trace::LaunchKind::stream;
  };
  const run::Figures& total = run.result.total;
  const double share = share_of(static_cast<double>(total.launch_cycles), static_cast<double>(total.cycles));
  const gpu::LaunchSettings& costs = run.machine.launch;
  const bool are_in_streams = 2 * std::ranges::count_if(kernels, is_in_stream) > std::ssize(kernels);
  const auto short_ones = std::ranges::count_if(kernels, is_short);
  const auto launch_at_once = [](gpu::Settings& machine, gpu::Options&) {
    machine.launch.stream = machine.launch.graph = machine.launch.per_cta = machine.launch.completion = Time{};
  };
  return Diagnosis{
      .title = "Launch overhead",
      .evidence = fmt::format(
          "Starting and ending {} takes {} of the run.{}", counted(kernels.size(), "kernel"), percent(share),
          short_ones == 0
              ? ""
              : fmt::format(" For {} of them, that is over a third of their time.", with_commas(short_ones))),
      .advice =
          are_in_streams
              ? fmt::format(
                    "Fuse short kernels. A CUDA graph alone saves {} of each launch's cost, as --launch graph shows.",
                    percent(share_of(costs.stream - costs.graph, costs.stream + costs.completion)))
              : "Fuse short kernels, or let them overlap with programmatic dependent launches.",
      .saving = share,
      .remedy = {.instruction = hold_parameters, .run = launch_at_once},
      .worst = &*std::ranges::min_element(kernels, {}, [](const auto& kernel) { return kernel.figures.duration; })};
}

}  // namespace warpstack::findings
