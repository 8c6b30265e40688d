// Too few warps on each SM to hide latency. The replay lifts the limit: it lets twice as many CTAs fit if that is
// registers, and otherwise as many as the next limit allows.

#include "findings/kinds.hpp"
#include "gpu/decode/sm_limits.hpp"
#include "run/figures.hpp"

namespace warpstack::findings {
namespace {

struct LiftedLimit {
  /// The resource, as the end of a sentence.
  std::string cause;
  std::string advice;
  int ctas = 0;
  Remedy remedy;
};

LiftedLimit lift_limit(const Subject& kernel) {
  const trace::Kernel& launch = kernel.launch;
  isa::SmLimits sm = gpu::sm_limits(kernel.machine);
  const auto warps = static_cast<int>(launch.warps_per_cta());
  const auto fitting = [&](std::int64_t registers, std::int64_t shared_bytes) {
    return static_cast<int>(scarcest_resource(sm, footprint_of(sm, warps, registers, shared_bytes)).ctas());
  };
  if (kernel.result.occupancy_limit == "registers") {
    const auto registers = static_cast<std::uint32_t>(
        most_registers_per_thread(sm, std::min(2 * kernel.result.ctas_per_sm * warps, sm.warps)));
    const int ctas = fitting(registers, launch.shared_bytes);
    return {
        fmt::format("its {} registers per thread", launch.registers_per_thread),
        fmt::format("With at most {} registers, as __launch_bounds__ can ask for, {} CTAs would fit. Mind the spills.",
                    registers, ctas),
        ctas,
        {.launch = [=](trace::Kernel& like, trace::Alteration&) {
          like.registers_per_thread = std::min(like.registers_per_thread, registers);
          like.carveout_bytes.reset();
        }}};
  }
  if (kernel.result.occupancy_limit == "shared memory") {
    const int ctas = fitting(launch.registers_per_thread, 0);
    const auto bytes = static_cast<std::uint32_t>(
        std::max<std::int64_t>(sm.shared_bytes / ctas / sm.shared_step * sm.shared_step - sm.reserved_shared_bytes, 0));
    return {
        fmt::format("its {} bytes of shared memory per CTA", with_commas(launch.shared_bytes)),
        fmt::format("Ask for less shared memory, or for a larger carve-out. With at most {} bytes, {} CTAs would fit.",
                    with_commas(bytes), ctas),
        ctas,
        {.launch = [=](trace::Kernel& like, trace::Alteration&) {
          like.shared_bytes = std::min(like.shared_bytes, bytes);
          like.carveout_bytes.reset();
        }}};
  }
  sm.ctas = sm.warps;
  return {fmt::format("the number of CTAs, which have only {} threads", launch.block.volume()),
          "Use larger CTAs.",
          fitting(launch.registers_per_thread, launch.shared_bytes),
          {.run = [](gpu::Settings& machine, gpu::Options&) { machine.sm.ctas = machine.sm.warps; }}};
}

}  // namespace

std::optional<Diagnosis> low_occupancy(const Subject& kernel) {
  const int resident = kernel.result.ctas_per_sm;
  const int warps = resident * static_cast<int>(kernel.launch.warps_per_cta());
  const double wanted = kernel.count(gpu::Counter::ctas) / kernel.machine.sms();
  // A kernel of warpgroups is built to have an SM to itself.
  const bool is_by_design = !kernel.sites.of(isa::OpClass::warpgroup_mma, isa::OpClass::register_change).empty();
  if (2 * warps > kernel.machine.sm.warps || wanted <= resident || kernel.pressure() > run::saturated || is_by_design)
    return std::nullopt;
  LiftedLimit lifted = lift_limit(kernel);
  const double waves = std::ceil(wanted / resident);
  return Diagnosis{
      .title = "Low occupancy",
      .evidence = fmt::format("An SM holds {} of its {} warps, a theoretical occupancy of {}. The limit is {}.", warps,
                              kernel.machine.sm.warps, percent(share_of(warps, kernel.machine.sm.warps)), lifted.cause),
      .advice = std::move(lifted.advice),
      // More warps also wait longer for each other.
      .saving = kernel.headroom() * (1 - std::ceil(wanted / lifted.ctas) / waves),
      .remedy = std::move(lifted.remedy),
      .level = Level::launch};
}

}  // namespace warpstack::findings
