#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace warpstack::trace {

/// A GPU that a traced program used. Ranks that shared one card are a device each.
struct Device {
  /// CUDA's number for it, or in a trace of several processes its rank. If that is taken, it is the next free number.
  std::uint32_t number = 0;
  /// As the driver gives it, such as "NVIDIA H100 80GB HBM3".
  std::string name;
  /// 10 × major + minor of its compute capability.
  std::uint32_t architecture = 0;
  std::uint32_t sms = 0;
  std::uint64_t l2_bytes = 0;
  std::uint64_t memory_bytes = 0;
  /// 32 hexadecimal digits. They tell whether two processes used the same GPU.
  std::string uuid;
  /// The trace's stream that is this GPU's legacy default stream.
  std::uint64_t default_stream = 0;
  /// Its place among all GPUs of a distributed program, if it took part in one.
  std::optional<std::uint32_t> rank;
  /// Counts the traced processes. The GPUs of one process share their addresses, and can reach each other's memory.
  std::uint32_t process = 0;

  [[nodiscard]] std::uint32_t rank_or_number() const { return rank.value_or(number); }
  bool operator==(const Device&) const = default;
};

}  // namespace warpstack::trace
