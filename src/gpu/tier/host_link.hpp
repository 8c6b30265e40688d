#pragma once

#include <algorithm>

#include "gpu/config/host_settings.hpp"

namespace warpstack::gpu {

/// The PCIe link to the host. Kernels and copy engines share it, and each direction carries one transfer at a time.
class HostLink {
 public:
  class Direction {
   public:
    explicit Direction(double gigabytes_per_second) : bytes_per_nanosecond_(gigabytes_per_second) {}

    [[nodiscard]] Time time_of(std::uint64_t bytes) const {
      constexpr double longest_ns = 1e12;
      return from_nanoseconds(std::min(static_cast<double>(bytes) / bytes_per_nanosecond_, longest_ns));
    }
    /// Returns when the last byte has left.
    Time send(Time ready, std::uint64_t bytes) { return occupy(ready, time_of(bytes)); }
    Time occupy(Time ready, Time busy) { return free_at_ = std::max(free_at_, ready) + busy; }
    void serialize(auto& archive) { archive(free_at_); }

   private:
    double bytes_per_nanosecond_;
    Time free_at_{};
  };

  explicit HostLink(const HostSettings& settings)
      : to_gpu(settings.read_bandwidth), to_host(settings.write_bandwidth), latency_(settings.latency) {}

  /// Returns when the data is in the GPU.
  Time read(Time at, std::uint64_t bytes) { return to_gpu.send(at + latency_, bytes); }
  /// Writes are posted, so one is done when it has left.
  Time write(Time at, std::uint64_t bytes) { return to_host.send(at, bytes); }

  void serialize(auto& archive) { archive(to_gpu, to_host); }

  Direction to_gpu;
  Direction to_host;

 private:
  Time latency_;
};

}  // namespace warpstack::gpu
