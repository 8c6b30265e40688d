#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "isa/kernel_code.hpp"
#include "trace/kernel.hpp"
#include "trace/values.hpp"
#include "tracer/record/log_layout.hpp"

namespace warpstack::tracer {

/// A 32-bit value that a probe logs once for the warp.
struct Scalar {
  enum class Kind : std::uint8_t {
    predicate,          ///< The lanes in which P<index> is true
    uniform_predicate,  ///< The same for UP<index>
    outcome,            ///< The same for P<index> once the site's instruction has run
    uniform,            ///< UR<index>
    memory,             ///< The word at `offset` from the address in UR<index>, if the site's instruction runs
    constant,           ///< c[0][offset]
    special,            ///< Special register <index>
  };

  Kind kind = Kind::predicate;
  std::uint16_t index = 0;
  std::uint32_t offset = 0;

  bool operator==(const Scalar&) const = default;
};

/// A register, or a pair, that a probe logs for each lane.
struct LaneRegister {
  std::uint16_t index = 0;
  bool wide = false;

  bool operator==(const LaneRegister&) const = default;
};

/// A predicate operand, as a way to get its lanes from a record.
struct Condition {
  /// Position in `Site::scalars`. Without one, the predicate is always true.
  std::optional<std::uint8_t> scalar;
  bool negated = false;

  bool operator==(const Condition&) const = default;
};

/// One probe, and the instructions that each of its records stands for. They run one after another with the same lanes
/// active, the probe sees the values of all their guards, and at most one of them has addresses or values.
struct Site {
  /// Instructions in a row that have the same guard.
  struct GuardedRun {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    Condition guard;

    [[nodiscard]] std::uint32_t last() const { return first + count - 1; }
  };

  std::vector<GuardedRun> runs;
  /// The site's instruction. The probe runs just before it, or just after if it logs an outcome.
  std::uint32_t position = 0;
  bool logs_outcome = false;
  /// The instruction's predicate operand, if it is an `EXIT` or an asynchronous copy.
  Condition condition;
  trace::ValueLayout values = trace::ValueLayout::none;
  /// What gives the step's addresses.
  std::optional<isa::MemoryOperand> address;
  /// The last instruction ends its lanes.
  bool exits = false;
  /// The instructions are a collective region with a barrier, which runs once, when all of the warp's lanes have come.
  /// The lane registers are then the barrier's number and its count of threads.
  bool joins_lanes = false;

  /// The first instruction of the polling loop that the site is in.
  std::optional<std::uint32_t> polling_loop;
  /// The instruction may be waiting for a flag in memory, or setting one.
  bool reads_flag = false;
  bool writes_flag = false;
  /// The instruction may be taking work from a queue, so it waits for its turn: see queue_order.hpp.
  bool takes_from_queue = false;

  std::vector<Scalar> scalars;
  std::vector<LaneRegister> lane_registers;

  [[nodiscard]] std::uint32_t first() const { return runs.front().first; }
  /// The guard of the site's instruction.
  [[nodiscard]] Condition guard() const {
    return std::ranges::find_if(runs, [&](const GuardedRun& s) { return s.last() == position; })->guard;
  }
  /// Where the n-th lane register starts in a record, in words.
  [[nodiscard]] std::uint32_t lanes_at(std::size_t n) const {
    const auto before = static_cast<std::uint32_t>(log_layout::header_words + scalars.size());
    return round_up(before, log_layout::alignment_words) + static_cast<std::uint32_t>(n) * trace::warp_size;
  }
  [[nodiscard]] std::uint32_t words() const { return lanes_at(lane_registers.size()); }
};

/// What to log of a kernel, and how to turn the log back into steps.
struct Plan {
  /// Throws InputError if the kernel is too large.
  explicit Plan(isa::KernelCode code_read);

  isa::KernelCode kernel;
  /// As the trace holds it.
  trace::Code code;
  /// In the order of the code. The first also logs the `window_scalars`.
  std::vector<Site> sites;
  /// Records carry the time, which puts the reads and writes of flags in order.
  bool timed = false;
  /// The kernel tells the TMA to forget tensor maps, so they may change while it runs.
  bool changes_tensor_maps = false;
  /// It uses cluster launch control, so some of its CTAs may never start.
  bool cancels_ctas = false;

  /// The upper half of the shared window's address, and both halves of the local window's.
  [[nodiscard]] std::array<Scalar, 3> window_scalars() const;
};

inline constexpr std::uint32_t tensor_map_bytes = sizeof(decltype(trace::Kernel::tensor_maps)::value_type);

}  // namespace warpstack::tracer
