#pragma once

#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "executor/launch.hpp"
#include "executor/program.hpp"
#include "executor/system_calls.hpp"

namespace warpstack::executor {

class LaunchRecorder;

/// What all of a launch's warps share.
struct RunningLaunch {
  static constexpr std::size_t bank_count = 32;

  const DeviceProperties& device;
  const Launch& shape;
  const Program& program;
  const DeviceMemory& memory;
  SystemCalls& system;
  /// Null if no trace is written.
  LaunchRecorder* recorder = nullptr;

  std::array<std::span<const std::byte>, bank_count> banks{};
  std::vector<Row> literals;
  /// Of a CTA, with the part that the system reserves, and of a thread.
  std::uint32_t shared_bytes = 0;
  std::uint32_t local_bytes = 0;
  /// Some tensors have only a shape, so values may be missing.
  bool has_shapes = false;
  /// What `%globaltimer` reads, given the nanoseconds for which a cluster has run.
  std::function<std::uint64_t(std::uint64_t)> timer;

  /// Beyond a bank's end are zeros.
  [[nodiscard]] std::uint64_t constant(std::size_t bank, std::uint32_t offset, std::size_t bytes) const {
    std::uint64_t value = 0;
    const std::span<const std::byte> all = banks.at(bank % bank_count);
    if (offset < all.size()) std::memcpy(&value, &all[offset], std::min(bytes, all.size() - offset));
    return value;
  }
};

}  // namespace warpstack::executor
