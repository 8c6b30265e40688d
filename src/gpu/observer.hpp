#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/archive.hpp"
#include "gpu/common/events.hpp"
#include "gpu/common/statistics.hpp"
#include "gpu/decode/occupancy.hpp"
#include "trace/kernel.hpp"

namespace warpstack::gpu {

struct FlashRun;

struct KernelRun {
  std::size_t command = 0;
  Time start{};
  Time duration{};
  /// The fixed part of `duration`.
  Time launch_cost{};
  Cycle sm_active_cycles = 0;
  Occupancy occupancy;
  Counts counts;
  /// In the order of `Code::instructions`.
  std::vector<InstructionCounts> instructions;
  CodeProfile profile;
  /// What happened in each `Options::timeline_interval` from `start` on. They add up to `counts`.
  std::vector<Counts> timeline;
};

/// A copy or a fill.
struct CopyRun {
  std::size_t command = 0;
  Time start{};
  Time duration{};
  /// It loads the program's input or fetches its output, and the run does not wait for it.
  bool is_set_up = false;
  /// What the copy engines have done since the copy before ended.
  Counts counts;
};

struct CollectiveRun {
  std::size_t command = 0;
  Time start{};
  Time duration{};
  /// The part of `duration` in which it had its SMs and other ranks were not ready.
  Time waited{};
  std::string algorithm;
  std::string protocol;
  int channels = 0;
  Counts counts;
};

/// Any of these may be empty. They are called on the thread that called `replay`, in the same order on every run.
struct ReplayObserver {
  /// Kernels of different streams may end in any order.
  std::function<void(KernelRun&& run, const trace::Code& code)> ended;
  std::function<void(const CopyRun& run)> copied;
  std::function<void(const CollectiveRun& run)> communicated;
  /// At the end of the run: what a GPU has done for the others' loads and stores, and no `CopyRun` has held.
  std::function<void(std::uint32_t device, const Counts& counts)> served_peers;
  /// All warp instructions issued so far.
  std::function<void(std::int64_t warp_instructions)> advanced;
  std::function<void(const CtaRun& run)> cta_ended;
  std::function<void(const WarpIssue& issue)> issued;
  /// Asked in a run with flash after each kernel has `ended`. Its GPU's stacks feel this temperature from then on.
  std::function<double(std::uint32_t device)> chip_celsius;
  /// At the end of a run with flash, for each GPU. `device` is its `Command::device`.
  std::function<void(std::uint32_t device, const FlashRun& run)> flash_assessed;
  /// What the observer has gathered, for `Options::checkpointer`.
  std::function<void(Archive& archive)> serialize;
};

}  // namespace warpstack::gpu
