#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "trace/writer.hpp"
#include "tracer/record/flag_log.hpp"
#include "tracer/record/queue_order.hpp"
#include "tracer/record/record.hpp"
#include "tracer/record/step_values.hpp"

namespace warpstack::tracer {

/// Turns the records of one launch into its CTAs in a trace. Memory follows the CTAs that are running.
class KernelRecorder {
 public:
  /// Reads and writes of flags that one launch may keep.
  static constexpr std::size_t max_flag_accesses = 2 * mib;
  /// Writes alone go on up to this, since they are all that a scan's look-back needs, and how much it reads is chance.
  static constexpr std::size_t max_with_flag_writes = max_flag_accesses * 3 / 2;

  /// `kernel` gives the launch's shape, and `finish` completes it. Throws InputError if the grid is too large.
  KernelRecorder(const Plan& plan, trace::Kernel& kernel, trace::TraceWriter& trace, QueueOrder::Grant grant);
  ~KernelRecorder();

  /// Takes a warp's next record. Different threads may take the records of different rings. Throws Failure if the
  /// record is impossible.
  void take(const Record& record);
  /// Call it often while the kernel runs, from any thread.
  void serve_queue();
  /// Throws Failure unless every warp of the grid has ended or been cancelled.
  trace::WrittenKernel finish();
  /// The launch had too many accesses to flags, and its trace lacks some or all of its waits.
  [[nodiscard]] bool lost_flags() const { return lost_reads_; }

 private:
  struct Warp;
  struct Cta;
  struct Ring;

  Cta& cta_of(Ring& ring, const Record& record);
  std::uint64_t position_of(const trace::Dim3& coordinate);
  void count_work(const Cta& cta, const Record& record);
  void end_iteration(Ring& ring, Cta& cta);
  void add_steps(Ring& ring, Cta& cta, const Record& record);
  void add_operands(Ring& ring, Cta& cta, const Record& record, trace::LaneMask mask);
  void note_flag_access(Ring& ring, Cta& cta, const Record& record, int lanes);
  void keep_flag_access(Ring& ring, Cta& cta, FlagLog::Access access, bool shared);
  void end_cta(Ring& ring, std::uint32_t number);
  std::chrono::nanoseconds time_of(const Record& record);

  const Plan& plan_;
  trace::Kernel& kernel_;
  trace::KernelWriter writer_;
  TensorMaps tensor_maps_;
  std::vector<Ring> rings_;
  QueueOrder::Grant grant_;
  /// Only where the grid is small enough to be taking work from a queue.
  std::optional<QueueOrder> queue_order_;
  std::once_flag started_;
  /// Where some clusters are cancelled, the others take their places in the trace as they start.
  std::unordered_map<std::uint64_t, std::uint64_t> place_of_cluster_;
  std::mutex places_mutex_;
  /// The time of some recent record, against which the others' are unwrapped.
  std::atomic<std::int64_t> recent_time_ = 0;
  std::atomic<std::size_t> flag_accesses_ = 0;
  std::atomic<bool> lost_reads_ = false;
  std::atomic<bool> lost_writes_ = false;
};

/// Where a CTA comes in a trace: clusters in the grid's order, and the CTAs of each by rank.
std::uint64_t position_of_cta(const trace::Dim3& coordinate, const trace::Dim3& grid, const trace::Dim3& cluster);

}  // namespace warpstack::tracer
