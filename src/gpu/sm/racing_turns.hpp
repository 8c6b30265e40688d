#pragma once

#include <array>
#include <span>

#include "gpu/sm/sm_state.hpp"

namespace warpstack::gpu {

/// Takes an SM's warps round their `RacingLoops`, by putting the turns in front of their next traced step.
class RacingTurns {
 public:
  explicit RacingTurns(SmState& sm) : sm_(sm) {}

  /// Gives the warp the next piece of its passage. Returns false once the passage is over.
  bool go_on(Warp& warp, std::uint32_t passage);
  /// The tiles that must have published something before the warp's next instruction, as in `Passage::tiles`.
  [[nodiscard]] std::span<const std::vector<std::uint32_t>> awaited_tiles(const Warp& warp) const;
  void read_operands(const Warp& warp, Operands& operands) const;

  void serialize(auto& archive) { archive(visits_); }

 private:
  struct Visit {
    /// When the lanes last read their words.
    Cycle read_at = 0;
    /// Whose addresses this turn has.
    std::uint32_t passage = 0;
    trace::LaneMask lanes = 0;
    std::uint32_t turns = 0;
    /// The pieces of this turn that the warp has been given.
    std::uint32_t pieces = 0;
  };

  [[nodiscard]] std::size_t slot_of(const Warp& warp) const { return &warp - sm_.warps.data(); }
  void note_access(const Warp& warp, Visit& visit, RacingLoops::Kind kind);
  static bool needs_another_turn(const Launch& launch, Visit& visit, RacingLoops::Kind kind);

  SmState& sm_;
  /// By warp slot. A warp that is in no loop has no lanes.
  std::array<Visit, most_warps_per_sm> visits_{};
};

}  // namespace warpstack::gpu
