#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "executor/cta.hpp"
#include "executor/missing_values.hpp"
#include "executor/updates.hpp"

namespace warpstack::executor {

/// What came of running for a while.
enum class Progress : std::uint8_t {
  none,     ///< Only loops ran that are known to wait
  perhaps,  ///< Loops ran that look like waits
  some,
};

/// The CTAs that can see each other's shared memory, which is one CTA if the launch has no clusters. Its warps take
/// turns on one of the host's threads, in a fixed order.
class Cluster {
 public:
  explicit Cluster(const RunningLaunch& launch);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  /// Becomes the grid's cluster of that number, and the trace's at `position`. `updates` must outlast it.
  void start(std::uint64_t number, std::uint64_t position, UpdateQueue& updates);
  /// Runs until all warps have ended or wait, or for a fixed number of instructions. Throws KernelFault.
  Progress run();
  /// Executes the instructions that wait for the cluster's turn. No other cluster may run meanwhile.
  Progress take_turn();
  /// Nothing in the grid moves. Time passes, and waits that may give up do so.
  void note_stall();
  [[noreturn]] void report_deadlock() const;
  /// For the order of accesses to flags: the times at which the current round starts, and the cluster's turn in it.
  void set_times(std::int64_t round, std::int64_t turn);

  [[nodiscard]] bool done() const { return live_warps_ == 0; }
  /// Its own clock: a cycle for each instruction of any warp, and the time slept.
  [[nodiscard]] std::uint64_t cycles() const { return cycles_; }
  [[nodiscard]] std::uint64_t instructions() const { return instructions_; }

  // For its warps.

  /// Null if it has no such CTA.
  Cta* cta_of_rank(std::uint32_t rank) { return rank < ctas_.size() ? &ctas_[rank] : nullptr; }
  /// As `DeviceMemory::find`.
  const DeviceMemory::Allocation* find_allocation(Address address) {
    const DeviceMemory::Allocation*& recent = recent_allocations_[(address >> 13) * 0x9e3779b97f4a7c15 >> 58];
    if (recent == nullptr || address - recent->address >= recent->bytes) recent = launch_.memory.find(address);
    return recent;
  }
  KnownBytes& known_bytes() { return known_bytes_; }
  UpdateQueue& updates() { return *updates_; }
  [[nodiscard]] bool has_turn() const { return has_turn_; }
  [[nodiscard]] bool is_stalled() const { return is_stalled_; }
  void add_instructions(std::uint64_t count);
  void sleep(std::uint64_t nanoseconds);
  void stamp(DetailedStep& step, bool writes);
  /// Returns how many times the cluster barrier has opened before.
  std::uint64_t arrive_at_barrier();
  [[nodiscard]] std::uint64_t barrier_openings() const { return barrier_openings_; }
  void end_warp(bool has_arrived);

  /// Of the first CTA of the grid's cluster of that number.
  [[nodiscard]] trace::Dim3 first_cta_of(std::uint64_t number) const;
  /// Cancels a cluster that has not started, and returns its number.
  std::function<std::optional<std::uint64_t>()> take_work;

 private:
  void open_barrier_if_complete();
  void prepare_tensor_memory(Cta& cta);

  const RunningLaunch& launch_;
  /// The shared memory of each CTA, then the local memory of each thread.
  std::vector<std::byte> memory_;
  KnownBytes known_bytes_;
  std::deque<Cta> ctas_;
  std::vector<std::unique_ptr<Warp>> warps_;
  UpdateQueue* updates_ = nullptr;
  std::array<const DeviceMemory::Allocation*, 64> recent_allocations_{};

  std::size_t live_warps_ = 0;
  std::size_t barrier_arrivals_ = 0;
  std::uint64_t barrier_openings_ = 0;
  std::uint64_t cycles_ = 0;
  std::uint64_t instructions_ = 0;
  bool has_turn_ = false;
  bool is_stalled_ = false;
  std::int64_t shared_time_ = 0;
  std::int64_t round_time_ = 0;
  std::int64_t turn_time_ = 0;
};

}  // namespace warpstack::executor
