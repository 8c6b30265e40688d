#pragma once

#include <optional>

#include "executor/cluster.hpp"
#include "executor/divergence.hpp"
#include "executor/fault.hpp"
#include "executor/registers.hpp"

namespace warpstack::executor {

/// Runs one warp's instructions. It is what an instruction's action works on.
class Warp : public Registers {
 public:
  enum class State : std::uint8_t { ready, awaits_turn, blocked, done };

  Warp(const RunningLaunch& launch, Cluster& cluster, Cta& cta, std::uint32_t number, std::byte* local_memory);

  void start();
  /// Runs until it has to wait, or has gone round loops for a while. Throws KernelFault.
  Progress run();
  /// Executes the one instruction that waited for the cluster's turn.
  Progress take_turn();
  [[nodiscard]] State state() const { return state_; }
  [[noreturn]] void report_deadlock() const;

  // For actions: where the warp is.

  [[nodiscard]] const RunningLaunch& launch() const { return launch_; }
  [[nodiscard]] Cluster& cluster() const { return cluster_; }
  [[nodiscard]] Cta& cta() const { return cta_; }
  /// In its CTA.
  [[nodiscard]] std::uint32_t number() const { return number_; }
  [[nodiscard]] const Row& thread_index(int axis) const { return thread_index_.at(axis); }
  [[nodiscard]] std::byte* local_memory() const { return local_memory_; }
  [[nodiscard]] std::uint64_t clock() const { return cluster_.cycles() + executed_; }

  // Control flow. An action that changes `lanes` calls `settle` last.

  void settle() {
    if (lanes.any_yielded()) pass_yielded_lanes();
    lanes.settle();
    if (lanes.active == 0) wait_as_a_whole();
  }
  /// The active lanes have branched back. Lets others run if they seem to be waiting.
  void loop_back(bool in_polling_loop);
  /// Lanes no longer take part in a convergence barrier.
  void leave_convergence(std::uint16_t barrier_row, LaneMask leaving);
  void note_poll(Address address) { polled_ = polled_ * 31 + address + lanes.position; }
  /// The active lanes let the others run first, even past a convergence barrier.
  void yield();

  // Waiting.

  /// The instruction has done nothing, and will be executed again by the same lanes.
  void undo() {
    --lanes.position;
    is_undone_ = true;
  }
  /// The same, after other warps have run.
  void retry_later() {
    undo();
    stops_ = true;
  }
  /// Unless it is the cluster's turn, has the instruction wait for that, and says so.
  bool waits_for_turn();
  void block();
  void wake() { state_ = State::ready; }
  /// The warp arrives once none of its other lanes can run.
  void wait_at_barrier(const BarrierArrival& arrival);
  void leave_barrier(std::uint32_t result);

  Divergence lanes;
  /// It is empty unless the launch has shapes.
  MissingValues missing;
  /// Lanes between `WARPSYNC.COLLECTIVE` and its end, each with its partners, and what they have brought to exchange.
  struct Collective {
    LaneMask lanes = 0;
    LaneMask have_brought = 0;
    Row partners;
    Row brought;
  } collective;
  /// The openings of the cluster barrier before its last arrival there.
  std::optional<std::uint64_t> cluster_arrival;
  /// An action leaves these for the trace, if its instruction has any.
  Addresses addresses;
  trace::Values& values() { return step_.values; }

 private:
  template <bool has_shapes>
  void execute();
  void execute_with_shapes(const Operation& operation, LaneMask mask);
  void record_addresses(trace::WarpWriter& writer, LaneMask mask) const;
  void record_in_detail(const Operation& operation, trace::Step step, LaneMask active);
  Progress run_until_stop();
  void wait_as_a_whole();
  void pass_yielded_lanes();
  /// Returns whether any lanes were released.
  bool release_waiting_lanes();
  [[nodiscard]] KernelFault describe(const LaneFault& fault, std::uint32_t position) const;

  const RunningLaunch& launch_;
  Cluster& cluster_;
  Cta& cta_;
  std::uint32_t number_;
  std::byte* local_memory_;
  std::array<Row, 3> thread_index_;
  DetailedStep step_;

  State state_ = State::done;
  bool stops_ = false;
  bool is_undone_ = false;
  /// Of the instruction being executed.
  std::uint32_t position_ = 0;
  std::optional<BarrierArrival> arrival_;

  // Since `run` was called.
  std::uint64_t executed_ = 0;
  std::uint8_t marks_ = 0;
  int loop_turns_ = 0;
  int switches_ = 0;
  bool seems_to_wait_ = false;

  /// Digests of what this turn of a loop has polled, and the one before.
  std::uint64_t polled_ = 0;
  std::uint64_t polled_before_ = 0;
  /// The compiler has said that lanes at a convergence barrier need not wait for these.
  bool has_yielded_ = false;
  int waits_ = 0;
};

}  // namespace warpstack::executor
