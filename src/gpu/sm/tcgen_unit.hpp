#pragma once

#include <vector>

#include "gpu/sm/sync_unit.hpp"

namespace warpstack::gpu {

/// Blackwell's way to the tensor cores. One thread issues an MMA for its CTA or for a pair of CTAs, the accumulator
/// stays in tensor memory, and an mbarrier hears of the end.
class TcgenUnit {
 public:
  TcgenUnit(SmState& sm, TensorUnit& tensor, SyncUnit& sync) : sm_(sm), tensor_(tensor), sync_(sync) {}

  void multiply(Warp& warp, const Operands& operands);
  void copy(Warp& warp);
  void commit(const Warp& warp, const Operands& operands);

  /// A warp waits until the CTAs that share its SM have left enough of tensor memory.
  void take_columns(int warp, const Operands& operands);
  /// Returns the warps that have got their columns.
  Release give_columns(const Warp& warp, const Operands& operands);

  void serialize(auto& archive) { archive(free_columns_, held_columns_, requests_); }

 private:
  struct Request {
    int warp = 0;
    int columns = 0;
  };

  void enqueue(Warp& warp, PairedWork work);
  bool grant(const Request& request);

  SmState& sm_;
  TensorUnit& tensor_;
  SyncUnit& sync_;
  int free_columns_ = sm_.settings.tensor_memory.columns;
  /// By the place of each CTA.
  std::vector<int> held_columns_ = std::vector<int>(sm_.ctas.size());
  std::vector<Request> requests_;
};

}  // namespace warpstack::gpu
