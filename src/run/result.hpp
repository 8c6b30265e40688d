#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "gpu/common/counters.hpp"
#include "gpu/common/statistics.hpp"
#include "gpu/tier/flash_tier.hpp"
#include "power/draw.hpp"
#include "run/memory_plan.hpp"
#include "trace/kernel.hpp"

namespace warpstack::run {

struct PowerFigures {
  /// At the clock that the whole run sustains.
  power::Draw draw;
  /// At the machine's own clock.
  double unlimited_watts = 0;
  /// The SM clock that the limit would allow if only this repeated.
  double sustained_megahertz = 0;
};

/// The figures that one kernel and a whole run have in common.
struct Figures {
  /// Launch cost included. For a run: from its start to the end of its last kernel or copy.
  Time duration{};
  /// The same in SM cycles.
  Cycle cycles = 0;
  /// The part of `cycles` that is the fixed cost of launching and completing.
  Cycle launch_cycles = 0;
  /// Cycles in which the busiest SM held a warp.
  Cycle sm_active_cycles = 0;
  gpu::Counts counts;
  /// For each of `gpu::all_units`, the share of the whole chip's capacity that was used after launch, from 0 to 1.
  std::array<double, gpu::all_units.size()> unit_use{};
  /// What limits it: `launch`, the name of a unit, or the name of a stall followed by ` latency`. Of several
  /// kernels: the one whose kernels take the most time.
  std::string bound;
  /// In a run with flash: what `duration` is with everything in HBM.
  std::optional<Time> hbm_duration;
  /// In a sampled run: the bound on how far `duration` is from a full run's.
  std::optional<Time> error;
  std::optional<PowerFigures> power;

  /// As a share of the shortest time that a full run can take, so that it holds for any.
  [[nodiscard]] double relative_error() const {
    const Time most = error.value_or(Time{});
    return to_nanoseconds(most) / to_nanoseconds(std::max({duration - most, duration / 100, Time{1}}));
  }
  [[nodiscard]] double slowdown() const {
    return hbm_duration > Time{} ? to_nanoseconds(duration) / to_nanoseconds(hbm_duration.value_or(duration)) : 1;
  }

  /// What a replay gives. The rest is added afterwards.
  void serialize(auto& archive) { archive(duration, cycles, launch_cycles, sm_active_cycles, counts, unit_use, bound); }
};

struct HotInstruction {
  std::uint32_t pc = 0;
  /// 0 if the trace does not say.
  std::uint32_t line = 0;
  std::string opcode;
  std::string file;
  gpu::InstructionCounts counts;

  void serialize(auto& archive) { archive(pc, line, opcode, file, counts); }
};

/// What the code of one function did, over all its launches that were simulated.
struct FunctionProfile {
  /// As `function_key` gives it.
  std::uint64_t key = 0;
  /// In the order of `Code::instructions`.
  std::vector<gpu::InstructionCounts> instructions;
  gpu::CodeProfile details;

  void serialize(auto& archive) { archive(key, instructions, details); }
};

/// What a sampled run left out of a kernel: nothing, some of its waves, or all of it.
enum class Estimated : std::uint8_t { nothing, waves, repeat };

struct KernelResult {
  /// Position in `Trace::commands()`.
  std::size_t command = 0;
  /// Position in `Result::functions`.
  std::size_t function = 0;
  Time start{};
  /// How much later the run ends for it. That is less than its duration if it overlaps something else.
  Time added{};
  /// How many of its CTAs fit on one SM, and the resource that sets that number.
  int ctas_per_sm = 0;
  std::string occupancy_limit;
  std::int64_t shared_carveout_bytes = 0;
  Figures figures;
  std::vector<HotInstruction> hot_instructions;
  /// The counts of each `Options::timeline_interval` from `start` on.
  std::vector<gpu::Counts> timeline;
  Estimated estimated = Estimated::nothing;
  /// The mean power in each of those intervals, if there is a power model.
  std::vector<double> watts_over_time;

  void serialize(auto& archive) {
    archive(command, function, start, added, ctas_per_sm, occupancy_limit, shared_carveout_bytes, figures,
            hot_instructions, timeline);
  }
};

/// The kernels of one layer in one phase, as if they ran one after another.
struct LayerResult {
  std::string layer;
  trace::Phase phase = trace::Phase::unknown;
  std::uint64_t kernels = 0;
  Figures figures;
};

/// The copies and fills of a run.
struct CopyTotals {
  std::int64_t copies = 0;
  std::int64_t bytes = 0;
  /// The sum of their durations.
  Time duration{};
  /// How much later the run ends for them.
  Time added{};
  /// The part of `added` that is of streams without kernels, whose copies are meant to overlap with kernels.
  Time added_beside_kernels{};
  /// The time of the program's uploads before its first kernel and downloads after its last, which is not the run's.
  Time outside_run{};
  gpu::Counts counts;
};

struct CollectiveResult {
  /// Position in `Trace::commands()`.
  std::size_t command = 0;
  Time start{};
  /// From its launch, and so with its wait for SMs.
  Time duration{};
  /// The parts of that in which it waited for other ranks, and in which neither a kernel nor an earlier collective ran.
  Time waited{};
  Time exposed{};
  std::string algorithm;
  std::string protocol;
  int channels = 0;

  void serialize(auto& archive) { archive(command, start, duration, waited, algorithm, protocol, channels); }
};

struct Interval {
  Time start{};
  Time end{};
};

/// The collectives of one rank.
struct Communication {
  /// In the order of the trace.
  std::vector<CollectiveResult> collectives;
  gpu::Counts counts;
  /// The time in which any of them ran.
  Time duration{};
  /// The sums of theirs.
  Time waited{};
  Time exposed{};
  std::vector<Interval> exposed_intervals;
};

using FlashResult = gpu::FlashRun;

/// What a sampled run did simulate.
struct SampleResult {
  std::uint64_t kernels = 0;
  /// Those of them that lacked some waves.
  std::uint64_t cut_kernels = 0;
  std::int64_t warp_instructions = 0;
  Time duration{};
};

/// What a trace is to a language model, which only its user knows.
struct ModelStep {
  enum class Kind : std::uint8_t { prefill, decode };

  Kind kind = Kind::decode;
  /// Those of the prompts, or those that the step generates for all its sequences.
  std::int64_t tokens = 1;
  /// How often the run takes the step. Figures are those of the mean pass.
  int passes = 1;
};

/// Of one GPU. If a trace has several, it is that of the one with the most instructions, and holds the others'.
struct Result {
  /// Its `Device::number` and its rank.
  std::uint32_t device = 0;
  std::uint32_t rank = 0;
  /// In the order of the trace.
  std::vector<KernelResult> kernels;
  std::vector<FunctionProfile> functions;
  /// In order of first use. Empty if the trace names no layer or phase.
  std::vector<LayerResult> layers;
  Figures total;
  /// When its own work ended, which may be before the run's end, and the time in which any kernel ran.
  Time end{};
  Time computing{};
  CopyTotals copies;
  /// What each of those has added, by its position in `Trace::commands()`.
  std::map<std::size_t, Time> copy_times;
  Communication communication;
  /// The GPUs that the run is about. One that was simulated alone stands for all ranks of its largest group.
  std::uint32_t gpus = 1;
  std::vector<Result> other_ranks;
  MemoryPlan memory;
  std::optional<FlashResult> flash;
  std::optional<SampleResult> sample;
  power::Choice power;
  /// The machine that it ran on, if the power limit lowered the clocks of the one that was given.
  std::optional<gpu::Settings> throttled;
  /// Each unknown mnemonic, with the number of static instructions that have it.
  std::map<std::string, std::int64_t> unknown_opcodes;
  /// One line each, such as a trace from another architecture than the machine's.
  std::vector<std::string> warnings;

  [[nodiscard]] bool has_ranks() const { return gpus > 1 || !communication.collectives.empty(); }
};

}  // namespace warpstack::run
