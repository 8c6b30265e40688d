#pragma once

#include <optional>

#include "executor/gpu.hpp"
#include "instrument/copy_shape.hpp"
#include "tracer/session/session.hpp"

namespace warpstack::executor {

/// What a trace says of a launch beyond the launch itself. It changes no result.
struct LaunchHints {
  bool dependent = false;
  std::optional<int> carveout_percent;
  std::optional<trace::AccessPolicyWindow> access_policy;
};

/// A GPU and the trace of what is done on it. Each command runs to its end at once, and only the trace keeps the
/// freedom that streams give. It takes one thread at a time.
class Context {
 public:
  Context(DeviceProperties device, const tracer::Labels& labels);

  Gpu& gpu() { return gpu_; }
  /// Nothing is recorded until it is started.
  tracer::Session& session() { return session_; }

  /// Throws std::bad_alloc, also if the GPU is full.
  Address allocate(std::uint64_t bytes, DeviceMemory::Kind kind);
  /// As those of `DeviceMemory`.
  Address adopt(std::byte* data, std::uint64_t bytes);
  void pin(std::byte* data, std::uint64_t bytes);
  void release(Address address);

  /// Either side may be the host's own memory. Both throw InputError if a side leaves its allocation.
  void copy(instrument::CopySide to, instrument::CopySide from, instrument::CopyExtent extent, instrument::Queue queue);
  /// Repeats the lowest `value_bytes` of `value`.
  void fill(instrument::CopySide to, instrument::CopyExtent extent, std::uint32_t value, std::size_t value_bytes,
            instrument::Queue queue);
  /// Whether a copy there stays on the GPU.
  [[nodiscard]] bool is_on_device(Address address);

  /// Throws as `Gpu::execute`. A kernel that fails stays in the trace with no CTAs.
  void launch(const Launch& launch, const LaunchHints& hints, instrument::Queue queue);

 private:
  std::byte* reach(instrument::CopySide side, instrument::CopyExtent extent);
  [[nodiscard]] trace::Kernel describe(const Launch& launch, const LaunchHints& hints, std::uint64_t id) const;

  const tracer::Labels& labels_;
  Gpu gpu_;
  tracer::Session session_;
};

}  // namespace warpstack::executor
