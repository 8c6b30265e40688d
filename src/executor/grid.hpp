#pragma once

#include <atomic>
#include <cstdint>

#include "executor/running_launch.hpp"

namespace warpstack::executor {

/// Executes a launch on up to that many threads, with the same result for any number. Returns the cycles of the cluster
/// that ran longest. Throws KernelFault, or Failure once `interrupted` is set.
///
/// If CTAs can see each other's work, as many are resident as the GPU would hold, and they run in rounds. In a round,
/// all first run side by side, as far as they can without an atomic. Then each in turn applies its atomics and its
/// volatile stores.
std::uint64_t run_grid(const RunningLaunch& launch, std::size_t threads, const std::atomic<bool>& interrupted);

}  // namespace warpstack::executor
