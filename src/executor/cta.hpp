#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "executor/barriers.hpp"
#include "executor/recorder.hpp"
#include "executor/running_launch.hpp"
#include "executor/tensor_memory.hpp"

namespace warpstack::executor {

/// What the warps of a CTA share: shared memory, tensor memory and barriers.
class Cta {
 public:
  static constexpr std::uint32_t warps_per_group = 4;

  Cta(const RunningLaunch& launch, std::uint32_t rank, std::byte* shared_memory);

  /// `position` is its place in the trace.
  void start(const trace::Dim3& coordinate, std::uint64_t position);

  [[nodiscard]] std::uint32_t rank() const { return rank_; }
  [[nodiscard]] const trace::Dim3& coordinate() const { return coordinate_; }
  /// The SM that it is said to run on.
  [[nodiscard]] std::uint32_t sm() const { return static_cast<std::uint32_t>(position_ % launch_.device.sms()); }
  [[nodiscard]] std::byte* shared_memory() const { return shared_memory_; }
  /// Null if no trace is written.
  CtaRecorder* recorder() { return recorder_ ? &*recorder_ : nullptr; }

  /// A warp that `waits` is woken when the barrier opens, which may be at once.
  void arrive(Warp& warp, const BarrierArrival& arrival, bool waits);
  /// The four warps of a warpgroup issue an MMA together. The last to come gets them all, and must wake the others.
  std::optional<std::array<Warp*, warps_per_group>> gather_warpgroup(Warp& warp);
  void end_warp();

  TensorMemory tensor_memory;

 private:
  void open_if_complete(NamedBarrier& barrier) const;

  const RunningLaunch& launch_;
  std::uint32_t rank_;
  std::byte* shared_memory_;
  trace::Dim3 coordinate_;
  std::uint64_t position_ = 0;
  int live_warps_ = 0;
  std::array<NamedBarrier, BarrierArrival::barriers> barriers_;
  std::vector<std::array<Warp*, warps_per_group>> warpgroups_;
  std::optional<CtaRecorder> recorder_;
};

}  // namespace warpstack::executor
