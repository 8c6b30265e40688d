#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "gpu/common/counters.hpp"

namespace warpstack::gpu {

/// What one static instruction asked of memory, over all warps. An excess is what the same data would not have needed
/// if the lanes' addresses had been consecutive.
struct AccessCounts {
  std::int64_t requests = 0;
  /// Of global and local memory.
  std::int64_t sectors = 0;
  std::int64_t excess_sectors = 0;
  /// Passes through the pipeline of L1 and shared memory. In shared memory, the excess is bank conflicts.
  std::int64_t wavefronts = 0;
  std::int64_t excess_wavefronts = 0;

  AccessCounts& operator+=(const AccessCounts& other) {
    requests += other.requests;
    sectors += other.sectors;
    excess_sectors += other.excess_sectors;
    wavefronts += other.wavefronts;
    excess_wavefronts += other.excess_wavefronts;
    return *this;
  }
};

/// Warp cycles of one static instruction.
struct StallCounts {
  /// Those in which it was next, by why it did not issue.
  CounterSet<std::int64_t, 0, Stall> waited;
  /// Those in which other instructions waited for its access to memory.
  std::int64_t caused = 0;

  StallCounts& operator+=(const StallCounts& other) {
    waited += other.waited;
    caused += other.caused;
    return *this;
  }
};

/// Adds to each item its counterpart. Either list may be the longer.
template <class Item>
void add_each(std::vector<Item>& sums, const std::vector<Item>& more) {
  if (sums.size() < more.size()) sums.resize(more.size());
  for (std::size_t n = 0; n < more.size(); ++n) sums[n] += more[n];
}

/// What findings and the source view need of a kernel, beyond its `InstructionCounts`.
struct CodeProfile {
  static constexpr std::size_t atomic_buckets = 256;

  /// These two are in the order of `Code::instructions`. There are stalls only with `Options::profiles_stalls`.
  std::vector<AccessCounts> accesses;
  std::vector<StallCounts> stalls;
  /// The passes of global atomics, by a hash of their line. A crowded line stands out from the other buckets.
  std::vector<std::int64_t> atomic_passes;

  CodeProfile& operator+=(const CodeProfile& other) {
    add_each(accesses, other.accesses);
    add_each(stalls, other.stalls);
    add_each(atomic_passes, other.atomic_passes);
    return *this;
  }
  void serialize(auto& archive) { archive(accesses, stalls, atomic_passes); }
};

}  // namespace warpstack::gpu
