#pragma once

#include <cstdint>
#include <vector>

#include "executor/operation.hpp"

namespace warpstack::executor {

/// A warp's arrival at one of its CTA's named barriers.
struct BarrierArrival {
  static constexpr std::uint32_t barriers = 16;
  enum class Reduction : std::uint8_t { count, all, any };

  std::uint32_t number = 0;
  /// 0 for all that have not exited.
  std::uint32_t threads = 0;
  Reduction reduction = Reduction::count;
  /// Its lanes that came, and those of them whose predicate is true.
  LaneMask lanes = 0;
  LaneMask votes = 0;
};

struct NamedBarrier {
  /// That of the first to come.
  BarrierArrival first;
  int arrived_warps = 0;
  int threads = 0;
  int votes = 0;
  std::vector<Warp*> waiting;

  [[nodiscard]] std::uint32_t result(BarrierArrival::Reduction reduction) const {
    if (reduction == BarrierArrival::Reduction::count) return votes;
    return (reduction == BarrierArrival::Reduction::all ? votes == threads : votes > 0) ? ~0U : 0;
  }
};

}  // namespace warpstack::executor
