#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "trace/kernel_reader.hpp"

namespace warpstack::gpu {

/// Loops whose number of turns depends on a race between warps. The simulation leaves out the traced turns, and runs
/// as many as its own timing calls for.
struct RacingLoops {
  enum class Kind : std::uint8_t {
    look_back,   ///< A prefix scan reads earlier tiles until one has published its inclusive result
    accumulate,  ///< A compare-and-swap of which every success changes the word
    select,      ///< One that keeps the better of two values, as for a maximum
  };
  /// Consecutive instructions. One that accesses memory is a piece of its own.
  struct Piece {
    std::uint32_t first = 0;
    std::uint32_t length = 0;
    bool accesses = false;
  };
  struct Loop {
    Kind kind = Kind::look_back;
    /// Positions in `Code::instructions`, both included.
    std::uint32_t first = 0;
    std::uint32_t last = 0;
    /// They differ where the compiler has put the first turn in front of the loop.
    std::vector<Piece> first_turn;
    std::vector<Piece> further_turn;
  };
  /// One time that a warp goes through a loop.
  struct Passage {
    /// The traced steps that it stands for.
    trace::StepPlace start;
    std::uint64_t steps = 0;
    std::uint32_t loop = 0;
    /// With none, the steps are only retries of an earlier passage.
    trace::LaneMask lanes = 0;
    /// Of the first turn, one for each lane.
    std::vector<Address> addresses;
    /// Of a look-back: for each tile that the first turn reads, the positions of its words in `KernelReader::flags`.
    std::vector<std::vector<std::uint32_t>> tiles;
    /// The passage of the earliest of those tiles, whose first turn reads what this one's second would.
    std::optional<std::uint32_t> earlier;
  };

  std::vector<Loop> loops;
  std::vector<Passage> passages;
  /// If CTAs draw the tiles of a scan from a counter, their positions by tile. The first to start gets the first.
  std::vector<std::uint64_t> start_order;
};

RacingLoops find_racing_loops(const trace::Kernel& kernel, trace::KernelReader& reader);

}  // namespace warpstack::gpu
