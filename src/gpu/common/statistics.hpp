#pragma once

#include <array>
#include <vector>

#include "gpu/common/code_profile.hpp"
#include "gpu/common/counters.hpp"
#include "gpu/common/packet.hpp"

namespace warpstack::gpu {

inline constexpr int kernel_slots = 256;
/// All copies and fills count here.
inline constexpr KernelSlot copy_slot = kernel_slots - 1;

/// Has what the policy counts from now on go to `counts`.
template <class Kind>
Kind& charge(Kind& policy, Counts& counts) {
  policy.count_into(counts.of_policies().data());
  return policy;
}

/// What one static instruction did, over all warps.
struct InstructionCounts {
  std::int64_t executed = 0;
  std::int64_t lanes = 0;
  /// Warp cycles in which it was next and did not issue.
  std::int64_t stalled = 0;

  InstructionCounts& operator+=(const InstructionCounts& other) {
    executed += other.executed;
    lanes += other.lanes;
    stalled += other.stalled;
    return *this;
  }
};

/// The counts of every running kernel, by `KernelSlot`. Each host thread has its own.
class Statistics {
 public:
  void open(KernelSlot kernel, std::size_t code_size, bool profiles_stalls = false) {
    counts_[kernel] = {};
    instructions_[kernel].assign(code_size, {});
    profiles_[kernel] = {std::vector<AccessCounts>(code_size),
                         std::vector<StallCounts>(profiles_stalls ? code_size : 0),
                         std::vector<std::int64_t>(CodeProfile::atomic_buckets)};
  }
  void set(KernelSlot kernel, const Counts& counts, std::vector<InstructionCounts> instructions) {
    counts_[kernel] = counts;
    instructions_[kernel] = std::move(instructions);
  }
  void close(KernelSlot kernel) {
    instructions_[kernel] = std::vector<InstructionCounts>();
    profiles_[kernel] = {};
  }

  Counts& operator[](KernelSlot kernel) { return counts_[kernel]; }
  const Counts& operator[](KernelSlot kernel) const { return counts_[kernel]; }
  InstructionCounts& of_instruction(KernelSlot kernel, std::size_t instruction) {
    return instructions_[kernel][instruction];
  }
  [[nodiscard]] const std::vector<InstructionCounts>& of_instructions(KernelSlot kernel) const {
    return instructions_[kernel];
  }
  CodeProfile& profile_of(KernelSlot kernel) { return profiles_[kernel]; }
  [[nodiscard]] const CodeProfile& profile_of(KernelSlot kernel) const { return profiles_[kernel]; }

 private:
  std::array<Counts, kernel_slots> counts_;
  std::array<std::vector<InstructionCounts>, kernel_slots> instructions_;
  std::array<CodeProfile, kernel_slots> profiles_;
};

}  // namespace warpstack::gpu
