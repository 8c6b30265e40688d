// Values that live in local memory, and not in registers. The replay makes their loads and stores free.

#include "findings/kinds.hpp"

namespace warpstack::findings {
namespace {

/// The compiler reaches a spilled register at a fixed distance from the stack pointer, which is R1.
bool is_spill(const Site& site) {
  const auto is_other_base = [](const isa::Operand& operand) {
    return operand.in_address && is_register(operand) && !operand.is(isa::OperandKind::reg, 1);
  };
  return std::ranges::none_of(site.instruction->operands, is_other_base);
}

void keep_in_registers(gpu::Operation& operation) {
  operation.action = gpu::Action::compute;
  operation.pipe = gpu::Pipe::none;
  operation.interval = 0;
}

}  // namespace

std::optional<Diagnosis> spills(const Subject& kernel) {
  using enum gpu::Counter;
  const Sites local = kernel.sites.of(isa::MemorySpace::local);
  if (local.empty()) return std::nullopt;
  const double written = kernel.count(local_write_sectors);
  const double of_writes =
      share_of(written, written + kernel.count(l1_write_sectors) + kernel.count(tma_write_sectors));
  const double missed = kernel.count(local_read_misses);
  const double of_misses = share_of(missed, missed + kernel.count(l1_read_misses) + kernel.count(tma_read_sectors));
  const WorkLeft left{.wavefronts = 1 - share_of(local.sum(&Site::wavefronts), kernel.count(gpu::Unit::l1)),
                      .reads = 1 - of_misses,
                      .writes = 1 - of_writes};
  const double waited = share_of(local.sum(&Site::stalled), kernel.warp_cycles()) +
                        of_misses * kernel.stall_share(gpu::Stall::global_memory);
  const bool are_spills = 2 * local.where(is_spill).sum(&Site::sectors) > local.sum(&Site::sectors);
  return Diagnosis{
      .title = are_spills ? "Register spills" : "Arrays in local memory",
      .evidence = fmt::format(
          "With {} registers for each thread, it {} {} and reads back {}. That is {} of all that it writes.",
          kernel.launch.registers_per_thread, are_spills ? "spills" : "writes to local memory",
          size_text(written * sector_bytes), size_text(kernel.count(local_read_sectors) * sector_bytes),
          percent(of_writes)),
      .advice = are_spills
                    ? "Allow more registers, with fewer threads in __launch_bounds__ or a higher -maxrregcount, or "
                      "keep fewer values alive, as with a smaller tile."
                    : "Index each thread's arrays with constants, as in unrolled loops, so that they can stay in "
                      "registers and need not spill.",
      .saving = std::max(kernel.saving_with(left), std::min(waited, kernel.headroom(left))),
      .instructions = local.ranked_by(&Site::sectors),
      .remedy = {.instruction = keep_in_registers}};
}

}  // namespace warpstack::findings
