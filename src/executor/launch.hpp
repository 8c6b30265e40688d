#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>

#include "executor/launcher/device_properties.hpp"
#include "executor/module.hpp"

namespace warpstack::executor {

struct Launch {
  Function* function = nullptr;
  trace::Dim3 grid;
  trace::Dim3 block;
  /// If the launch gives one.
  std::optional<trace::Dim3> cluster;
  std::uint32_t dynamic_shared_bytes = 0;
  bool cooperative = false;
  /// As they lie in the constant bank.
  std::string parameters;

  [[nodiscard]] trace::Dim3 cluster_shape() const {
    return cluster.value_or(function->required_cluster.value_or(trace::Dim3{}));
  }
  [[nodiscard]] std::uint64_t shared_bytes() const {
    return std::uint64_t{function->static_shared_bytes} + dynamic_shared_bytes;
  }
  [[nodiscard]] int warps_per_cta() const {
    return static_cast<int>(divide_up<std::uint64_t>(block.volume(), isa::warp_size));
  }
  /// What the trace says of it, less its number and labels.
  [[nodiscard]] trace::Kernel describe() const;
};

/// Why the driver would refuse a launch.
class LaunchRefusal : public InputError {
 public:
  enum class Kind : std::uint8_t { shape, shared_memory, resources, cluster, cooperation };

  template <class... Args>
  LaunchRefusal(Kind kind, fmt::format_string<Args...> message, Args&&... args)
      : InputError(message, std::forward<Args>(args)...), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// Throws LaunchRefusal.
void check_launch(const DeviceProperties& device, const Launch& launch);
/// How many of its CTAs an SM holds at once, and how many of its clusters the GPU does.
int resident_ctas(const DeviceProperties& device, const Launch& launch);
int resident_clusters(const DeviceProperties& device, const Launch& launch);

/// Constant bank 0: what the driver tells a kernel, and then its parameters.
struct LaunchConstants {
  /// The address at which the bank itself lies, and that of the words through which a cooperative grid meets.
  Address own_address = 0;
  Address grid_workspace = 0;
  std::uint64_t grid_id = 0;
  /// Local addresses end here, and the stack grows down.
  static constexpr std::uint32_t stack_top = 0xfffdc0;
  static constexpr std::uint32_t bytes = 64 * kib;

  [[nodiscard]] std::string of(const DeviceProperties& device, const Launch& launch) const;
};

}  // namespace warpstack::executor
