#pragma once

#include "gpu/load_store/load_store_unit.hpp"
#include "gpu/sm/sm_state.hpp"

namespace warpstack::gpu {

/// Runs warpgroup MMAs, which take the tensor cores of all sub-cores at once. A warp's own MMA is a plain instruction.
class TensorUnit {
 public:
  TensorUnit(SmState& sm, LoadStoreUnit& shared_memory) : sm_(sm), shared_memory_(shared_memory) {}

  /// Returns the other warps of the group, if they waited for this one.
  Release issue(int warp, trace::LaneMask mask);

  /// Takes the tensor cores for `duration` or until its operands are read, after all earlier work. Returns its end.
  Cycle occupy(int shared_passes, int duration, Cycle from, Counts& counts) {
    return free_at_ = shared_memory_.read_matrices(shared_passes, std::max(free_at_, from), duration, counts);
  }
  [[nodiscard]] Cycle free_at() const { return free_at_; }

  void serialize(auto& archive) { archive(free_at_); }

 private:
  void enqueue(const Operation& operation, Counts& counts);

  SmState& sm_;
  LoadStoreUnit& shared_memory_;
  Cycle free_at_ = 0;
};

}  // namespace warpstack::gpu
