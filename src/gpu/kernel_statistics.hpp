#pragma once

#include <vector>

#include "base/archive.hpp"
#include "gpu/dispatch/launch.hpp"

namespace warpstack::gpu {

/// The statistics of a GPU's running kernels. Each host thread counts for itself, and a reader gets the sum.
class KernelStatistics {
 public:
  explicit KernelStatistics(int threads) : threads_(threads) {}

  /// Thread 0 also counts for the steps that no other shares.
  Statistics& of_thread(int thread = 0) { return threads_[thread]; }

  void open(const Launch& launch) {
    for (Statistics& thread : threads_)
      thread.open(launch.slot, launch.program.operations().size(), launch.profiles_stalls);
  }
  void close(const Launch& launch) {
    for (Statistics& thread : threads_) thread.close(launch.slot);
  }

  [[nodiscard]] std::int64_t issued_by(const Launch& launch) const {
    std::int64_t issued = 0;
    for (const Statistics& thread : threads_) issued += thread[launch.slot][Counter::warp_instructions];
    return issued;
  }
  [[nodiscard]] Counts counts_of(const Launch& launch) const {
    Counts counts = counted_for(launch);
    launch.program.count(instructions_of(launch), counts);
    return counts;
  }
  [[nodiscard]] std::vector<InstructionCounts> instructions_of(const Launch& launch) const {
    std::vector<InstructionCounts> sums(launch.program.operations().size());
    for (const Statistics& thread : threads_) add_each(sums, thread.of_instructions(launch.slot));
    return sums;
  }
  [[nodiscard]] CodeProfile profile_of(const Launch& launch) const {
    CodeProfile sum;
    for (const Statistics& thread : threads_) sum += thread.profile_of(launch.slot);
    return sum;
  }

  /// What copies have done since the last call.
  Counts take_counts_of_copies() {
    Counts counts;
    for (Statistics& thread : threads_) counts += std::exchange(thread[copy_slot], {});
    return counts;
  }

  void serialize_copies(Archive& archive) { of_thread()[copy_slot] = archive.carry(take_counts_of_copies()); }

  /// The run may go on with another number of threads, so only their sum is kept.
  void serialize(Archive& archive, const Launch& launch) {
    if (archive.restores()) open(launch);
    Counts counts = counted_for(launch);
    std::vector<InstructionCounts> instructions = instructions_of(launch);
    CodeProfile profile = profile_of(launch);
    archive(counts, instructions, profile);
    if (!archive.restores()) return;
    of_thread().set(launch.slot, counts, std::move(instructions));
    of_thread().profile_of(launch.slot) = std::move(profile);
  }

 private:
  [[nodiscard]] Counts counted_for(const Launch& launch) const {
    Counts counts;
    for (const Statistics& thread : threads_) counts += thread[launch.slot];
    return counts;
  }

  std::vector<Statistics> threads_;
};

}  // namespace warpstack::gpu
