#include "findings/subject.hpp"

#include "base/lists.hpp"
#include "findings/wording.hpp"
#include "run/figures.hpp"

namespace warpstack::findings {
namespace {

using gpu::Counter;
using gpu::Stall;
using gpu::Unit;

/// No real kernel keeps a unit busier than this.
constexpr double attainable = 0.9;

bool is_in_sm(Unit unit) { return unit <= Unit::sm_replies; }

}  // namespace

Time working_time_of(const run::KernelResult& kernel, const gpu::Settings& machine) {
  const Time launch_cost = Clock(machine.sm.clock).time_of(kernel.figures.launch_cycles);
  return std::max(std::min(kernel.figures.duration - launch_cost, kernel.added), Time{});
}

Subject::Subject(const Run& its_run, const run::KernelResult& kernel, const trace::Code& code)
    : run(its_run),
      machine(run.machine),
      result(kernel),
      launch(run.trace.kernel_at(kernel.command)),
      function_(run.result.functions.at(kernel.function)),
      working_cycles_(
          std::max(static_cast<double>(Clock(machine.sm.clock).cycle_at(working_time_of(kernel, machine))), 1.0)) {
  double executed = 0;
  for (const gpu::InstructionCounts& counts : function_.instructions) executed += static_cast<double>(counts.executed);
  scale_ = share_of(count(Counter::warp_instructions), executed);
  const auto scaled = [this](std::int64_t all) { return scale_ * static_cast<double>(all); };
  for (const std::size_t n : code.address_order()) {
    const gpu::InstructionCounts& issues = function_.instructions.at(n);
    const gpu::AccessCounts& accesses = function_.details.accesses.at(n);
    if (issues.executed == 0) continue;
    sites.push_back({n, &code.instructions[n], scaled(issues.executed), scaled(issues.lanes), scaled(issues.stalled),
                     scaled(accesses.requests), scaled(accesses.sectors), scaled(accesses.excess_sectors),
                     scaled(accesses.wavefronts), scaled(accesses.excess_wavefronts)});
  }
}

double Subject::warp_cycles() const {
  return static_cast<double>(result.figures.counts.warp_cycles()) - count(Stall::barrier) - count(Stall::polling);
}

double Subject::stall_share(Stall stall) const { return share_of(count(stall), warp_cycles()); }

double Subject::passes_on_hottest_line() const {
  const auto buckets =
      list_of<double>(function_.details.atomic_passes, [](std::int64_t n) { return static_cast<double>(n); });
  return scale_ * (std::ranges::max(buckets) - median(buckets));
}

bool Subject::is_in_loop(const Site& site) const { return site.executed > 2.5 * count(Counter::warps); }

double Subject::memory_latency_cycles() const {
  const auto& [request, reply] = std::pair(machine.interconnect.request_latency, machine.interconnect.reply_latency);
  const Time beyond_sm = Clock(machine.l2.clock).time_of(request + machine.l2.latency + reply) + machine.dram.latency;
  return static_cast<double>(Clock(machine.sm.clock).cycle_at(beyond_sm) + machine.l1.latency +
                             machine.l1.fill_latency);
}

double Subject::pressure_on(Unit unit) const {
  const run::Figures& figures = result.figures;
  const double after_launch = static_cast<double>(figures.cycles - figures.launch_cycles) / working_cycles_;
  const double use = figures.unit_use[static_cast<std::size_t>(unit)] * run::crowding_of(unit, figures.counts, machine);
  return std::min(use * after_launch, 1.0);
}

double Subject::share_left(Unit unit, const WorkLeft& left) const {
  const auto mixed = [&](double reads, double writes) {
    return reads + writes > 0 ? (reads * left.reads + writes * left.writes) / (reads + writes) : 1;
  };
  const double written = count(Counter::l2_write_sectors);
  switch (unit) {
    case Unit::l1:
      return left.wavefronts;
    case Unit::sm_replies:
    case Unit::gpc_replies:
    case Unit::l2_reads:
      return left.reads;
    case Unit::sm_requests:
    case Unit::gpc_requests:
      // A request to read is about as long as a sector of data.
      return mixed(count(Counter::l2_read_sectors) / sectors_per_line, written);
    case Unit::l2_writes:
    case Unit::fabric:
      return mixed(count(Counter::l2_read_misses), written);
    case Unit::dram:
      return mixed(count(Counter::dram_read_sectors), count(Counter::dram_write_sectors));
    case Unit::l2_atomics:
      return left.atomics;
    case Unit::dispatch:
      return left.ctas;
    default:
      return unit < Unit::l1 ? left.instructions : 1;
  }
}

double Subject::pressure(const WorkLeft& left) const {
  double highest = 0;
  for (const auto& unit : gpu::all_units)
    highest = std::max(highest, pressure_on(unit.key) * share_left(unit.key, left));
  return highest;
}

double Subject::chip_pressure() const {
  double highest = 0;
  for (const auto& unit : gpu::all_units) {
    if (!is_in_sm(unit.key))
      highest = std::max(highest, pressure_on(unit.key) / run::crowding_of(unit.key, result.figures.counts, machine));
  }
  return highest;
}

double Subject::headroom_at(double pressure) { return std::max(1 - pressure / attainable, 0.0); }

double Subject::saving_with(const WorkLeft& left) const {
  const double now = pressure();
  return (now - pressure(left)) / std::max(now, attainable);
}

}  // namespace warpstack::findings
