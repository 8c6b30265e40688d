#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "trace/trace.hpp"

namespace warpstack::gpu {

/// A point that several GPUs must reach before those that wait there go on.
struct Rendezvous {
  std::uint64_t id = 0;
  /// The simulated GPUs that take part.
  int parties = 1;

  /// A transfer ends at the one after that at which it starts.
  [[nodiscard]] Rendezvous end() const { return {id + 1, parties}; }
};

/// What ties one command to those of other GPUs.
struct Ties {
  /// Where a collective starts, or each of its messages.
  std::vector<Rendezvous> transfers;
  /// For the edges of `Command::after` that come from another GPU, and for those that lead to one.
  std::vector<Rendezvous> awaited;
  std::vector<Rendezvous> signalled;
};

/// By position in `Trace::commands()`.
using Matching = std::unordered_map<std::size_t, Ties>;

/// Pairs the collectives and messages of the trace's GPUs. One GPU alone stands for all ranks, and meets only itself.
/// Throws `InputError` if a rank is missing, or if ranks disagree.
Matching match_ranks(const trace::Trace& trace);

/// Such as `all-reduce of 1,024 bytes of float32`.
std::string describe(const trace::Collective& collective);

}  // namespace warpstack::gpu
