#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "findings/diagnosis.hpp"

namespace warpstack::findings {

/// One instruction of a kernel, and what it did in a launch.
struct Site {
  /// Its position in the kernel's code.
  std::size_t position = 0;
  const isa::Instruction* instruction = nullptr;
  /// As in `gpu::InstructionCounts` and `gpu::AccessCounts`.
  double executed = 0;
  double lanes = 0;
  double stalled = 0;
  double requests = 0;
  double sectors = 0;
  double excess_sectors = 0;
  double wavefronts = 0;
  double excess_wavefronts = 0;

  [[nodiscard]] bool is(auto... kinds) const { return instruction->opcode.is(kinds...); }
  /// The warp cycles that were spent on it.
  [[nodiscard]] double cycles() const { return executed + stalled; }
};

/// Some instructions of a kernel, in order of address.
class Sites : public std::vector<Site> {
 public:
  [[nodiscard]] Sites where(const auto& is_wanted) const {
    Sites chosen;
    std::ranges::copy_if(*this, std::back_inserter(chosen), is_wanted);
    return chosen;
  }
  /// Those of any of these opcodes, classes or memory spaces.
  [[nodiscard]] Sites of(auto... kinds) const {
    return where([&](const Site& site) { return site.is(kinds...); });
  }
  /// `figure` is a member of `Site`, or a function of one.
  [[nodiscard]] double sum(const auto& figure) const {
    double total = 0;
    for (const Site& site : *this) total += std::invoke(figure, site);
    return total;
  }
  /// Their positions, with the largest `figure` first.
  [[nodiscard]] std::vector<std::size_t> ranked_by(const auto& figure) const {
    Sites ranked = *this;
    std::ranges::stable_sort(ranked, std::greater(), figure);
    std::vector<std::size_t> positions(size());
    std::ranges::transform(ranked, positions.begin(), &Site::position);
    return positions;
  }
};

/// The share of each kind of work that would be left after a repair.
struct WorkLeft {
  /// Of the schedulers and the pipes.
  double instructions = 1;
  /// Of L1 and shared memory.
  double wavefronts = 1;
  /// Of all that lies beyond the SMs.
  double reads = 1;
  double writes = 1;
  double atomics = 1;
  /// Of the unit that hands out CTAs.
  double ctas = 1;
};

/// A typical one of some like launches, for the kinds of finding to examine. Shares are of its working time, which is
/// its time without the launch's cost and without what other kernels hide.
class Subject {
 public:
  Subject(const Run& its_run, const run::KernelResult& kernel, const trace::Code& code);

  const Run& run;
  const gpu::Settings& machine;
  const run::KernelResult& result;
  const trace::Kernel& launch;
  /// The instructions that ran. Their counts are the function's, scaled to this launch.
  Sites sites;

  [[nodiscard]] double count(auto counter) const { return static_cast<double>(result.figures.counts[counter]); }
  [[nodiscard]] double working_cycles() const { return working_cycles_; }
  /// Without those in which warps only waited for each other.
  [[nodiscard]] double warp_cycles() const;
  /// Of those.
  [[nodiscard]] double stall_share(gpu::Stall stall) const;
  /// The passes of atomics by which the most crowded line of memory exceeds an ordinary one.
  [[nodiscard]] double passes_on_hottest_line() const;
  /// Whether the warps that come to it mostly do so several times.
  [[nodiscard]] bool is_in_loop(const Site& site) const;
  /// Of a read that misses L2 on an idle machine.
  [[nodiscard]] double memory_latency_cycles() const;

  /// How busy those copies of a unit are that the kernel can reach.
  [[nodiscard]] double pressure_on(gpu::Unit unit) const;
  /// How busy the busiest unit is, or would be with only so much work left.
  [[nodiscard]] double pressure(const WorkLeft& left = {}) const;
  /// The same, of the units beyond the SMs.
  [[nodiscard]] double chip_pressure() const;
  /// The most that a repair can save before some unit sets the pace.
  [[nodiscard]] static double headroom_at(double pressure);
  [[nodiscard]] double headroom(const WorkLeft& left = {}) const { return headroom_at(pressure(left)); }
  /// What a repair saves by taking work off the busiest unit.
  [[nodiscard]] double saving_with(const WorkLeft& left) const;

 private:
  [[nodiscard]] double share_left(gpu::Unit unit, const WorkLeft& left) const;

  const run::FunctionProfile& function_;
  /// This launch's part of the function's counts.
  double scale_ = 0;
  double working_cycles_ = 1;
};

/// The kernel's part of the run's time, without the cost of its launch.
Time working_time_of(const run::KernelResult& kernel, const gpu::Settings& machine);

}  // namespace warpstack::findings
