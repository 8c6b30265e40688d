#include "gpu/node/channel_kernel.hpp"

#include "gpu/collective/plan.hpp"
#include "trace/writer.hpp"

namespace warpstack::gpu {

trace::Trace make_channel_kernel(const Settings& machine) {
  constexpr std::uint32_t instruction_bytes = 16;
  constexpr std::uint32_t first_with_dependent_launches = 90;
  trace::Code code{.complete_operands = true};
  for (const char* opcode : {"PREEXIT", "ACQBULK", "EXIT"}) {
    code.instructions.push_back({.pc = static_cast<std::uint32_t>(code.instructions.size()) * instruction_bytes,
                                 .opcode = std::string(opcode),
                                 .control = isa::ControlBits{.stall = 1}});
  }
  trace::Kernel kernel{.name = "collective",
                       .grid = {static_cast<std::uint32_t>(collective::most_channels(machine))},
                       .block = {static_cast<std::uint32_t>(machine.collective.warps * trace::warp_size)},
                       .registers_per_thread = static_cast<std::uint32_t>(machine.collective.registers),
                       .architecture = first_with_dependent_launches};
  return trace::Trace::written_by("collective.warps and collective.registers", [&](trace::TraceWriter& writer) {
    trace::KernelWriter ctas(writer, kernel.warps_per_cta());
    std::vector<trace::WarpWriter> warps(kernel.warps_per_cta(), trace::WarpWriter(ctas));
    for (std::uint32_t cta = 0; cta < kernel.grid.x; ++cta) {
      for (trace::WarpWriter& warp : warps)
        warp.add({0, trace::all_lanes}, static_cast<std::uint32_t>(code.instructions.size()));
      ctas.add_cta({cta, 0, 0}, warps);
    }
    const trace::WrittenKernel written = ctas.finish(code);
    for (const trace::LaunchKind launch : {trace::LaunchKind::stream, trace::LaunchKind::graph}) {
      kernel.launch = launch;
      writer.add({.action = kernel}, written);
    }
  });
}

}  // namespace warpstack::gpu
