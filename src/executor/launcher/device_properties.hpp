#pragma once

#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "isa/occupancy.hpp"

namespace warpstack::executor {

/// The variable of the environment that tells the runtime library how many threads to use.
inline constexpr const char* threads_variable = "WARPSTACK_EXECUTE_THREADS";

/// What a program can learn of the GPU that it is executed for.
struct DeviceProperties {
  /// Names the variable of the environment that takes them to the runtime library.
  static constexpr const char* variable = "WARPSTACK_EXECUTE_DEVICE";

  std::string name;
  /// 10 × major + minor.
  std::uint32_t architecture = 0;
  /// The SMs that can form a cluster together, group by group.
  std::vector<int> cluster_groups;
  isa::SmLimits sm;
  std::int64_t l2_bytes = 0;
  std::int64_t memory_bytes = 0;
  int memory_bus_bits = 0;
  int sm_megahertz = 0;
  int memory_megahertz = 0;

  [[nodiscard]] int sms() const { return std::reduce(cluster_groups.begin(), cluster_groups.end()); }
  [[nodiscard]] std::int64_t most_shared_bytes() const { return sm.shared_bytes - sm.reserved_shared_bytes; }

  [[nodiscard]] std::string to_json() const;
  /// Throws InputError.
  static DeviceProperties from_json(std::string_view text);
};

}  // namespace warpstack::executor
