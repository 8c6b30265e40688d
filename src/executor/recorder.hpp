#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "base/bits.hpp"
#include "executor/addresses.hpp"
#include "trace/writer.hpp"
#include "tracer/record/flag_log.hpp"
#include "tracer/record/step_values.hpp"

/// Writes what warps do into a trace, just as the tracer would: of a loop that only waits, the last turn.
namespace warpstack::executor {

/// One launch's part of a trace. Threads may share it.
class LaunchRecorder {
 public:
  LaunchRecorder(trace::TraceWriter& trace, const trace::Code& code, std::uint32_t warps_per_cta)
      : code_(code), writer_(trace, warps_per_cta, code.instructions.size()) {}

  [[nodiscard]] const trace::Code& code() const { return code_; }
  trace::KernelWriter& writer() { return writer_; }
  tracer::TensorMaps& tensor_maps() { return tensor_maps_; }
  /// Empties the logs of a CTA that has ended.
  void add_flag_accesses(tracer::FlagLog& shared, tracer::FlagLog& global);
  /// Gives up reads, and then writes, if this many accesses are too many.
  void check_limit(std::size_t accesses);
  /// The launch had too many accesses to flags. As with the tracer, its trace then keeps the writes for a while longer.
  [[nodiscard]] bool lost_reads() const { return lost_reads_; }
  [[nodiscard]] bool lost_writes() const { return lost_writes_; }
  trace::WrittenKernel finish();

 private:
  const trace::Code& code_;
  trace::KernelWriter writer_;
  tracer::TensorMaps tensor_maps_;
  std::mutex mutex_;
  tracer::FlagLog global_accesses_;
  std::vector<trace::Flag> shared_flags_;
  std::size_t flag_accesses_ = 0;
  std::atomic<bool> lost_reads_ = false;
  std::atomic<bool> lost_writes_ = false;
};

/// A step with all that the trace may need of it.
struct DetailedStep {
  trace::Step step;
  trace::LaneAddresses addresses;
  trace::Values values;
  /// When it read or wrote a flag, in shared memory and in global memory.
  std::int64_t shared_time = 0;
  std::int64_t global_time = 0;
};

/// Appends `trace::LaneValues`.
inline void add_lane_values(trace::Values& values, const Row& row, LaneMask mask) {
  const LaneMask listed = (mask & ~where_equal(row, row[first_lane(mask)])) == 0 ? lane_bit(first_lane(mask)) : mask;
  if (listed == all_lanes) {
    values.insert(values.end(), row.data(), row.data() + warp_size);
  } else {
    for (const int lane : SetBits(listed)) values.push_back(row[lane]);
  }
}

class CtaRecorder {
 public:
  CtaRecorder(LaunchRecorder& launch, std::size_t warps);

  void start(std::uint64_t position) { position_ = position; }
  void end(const trace::Dim3& coordinate);

  /// Steps must go through `add` while a warp is in a polling loop.
  [[nodiscard]] bool is_polling(std::uint32_t warp) const { return turns_[warp].steps_used > 0; }
  trace::WarpWriter& writer(std::uint32_t warp) { return writers_[warp]; }
  /// `active` are the lanes that came to the instruction, whatever its guard.
  void add(std::uint32_t warp, const std::vector<Operation>& operations, LaneMask active, const DetailedStep& step);

 private:
  /// The current turn of a polling loop. It is dropped if the same lanes go round again.
  struct Turn {
    LaneMask lanes = 0;
    std::vector<DetailedStep> steps;
    std::size_t steps_used = 0;
  };

  void write(std::uint32_t warp, const Operation& operation, const DetailedStep& step);
  void note_flags(std::uint32_t warp, const Operation& operation, const DetailedStep& step);

  LaunchRecorder& launch_;
  std::uint64_t position_ = 0;
  std::vector<trace::WarpWriter> writers_;
  std::vector<Turn> turns_;
  tracer::FlagLog shared_accesses_;
  tracer::FlagLog global_accesses_;
};

}  // namespace warpstack::executor
