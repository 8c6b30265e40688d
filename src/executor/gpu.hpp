#pragma once

#include <atomic>
#include <functional>
#include <list>

#include "base/process.hpp"
#include "executor/launch.hpp"
#include "executor/system_calls.hpp"
#include "executor/tensor_maps.hpp"
#include "trace/writer.hpp"

namespace warpstack::executor {

struct ExecutedKernel {
  std::vector<TensorMapBytes> tensor_maps;
  trace::WrittenKernel written;
  /// It had too many accesses to flags, and its trace lacks its waits.
  bool lost_flags = false;
};

/// A GPU that executes machine code on the host's cores. It takes one thread at a time.
class Gpu {
 public:
  static constexpr std::uint64_t most_stack_bytes = 512 * kib;

  explicit Gpu(DeviceProperties device);

  [[nodiscard]] const DeviceProperties& device() const { return device_; }
  DeviceMemory& memory() { return memory_; }
  SystemCalls& system() { return system_; }

  /// It lasts as long as the GPU. Throws InputError.
  Module& load(isa::Cubin cubin);
  /// Runs a kernel to its end, and writes its warps into the trace if there is one. Throws LaunchRefusal, KernelFault,
  /// or Failure if it is interrupted.
  ExecutedKernel execute(const Launch& launch, trace::TraceWriter* trace);
  /// Ends the kernel that runs, or else the next. Any thread may call it.
  void interrupt() { interrupted_ = true; }
  /// For a caller whose interruption may have come after its kernel's end.
  void withdraw_interruption() { interrupted_ = false; }

  std::size_t threads = usable_cores();
  /// For each thread, beyond its kernel's own frame, if the kernel calls functions that have frames.
  std::uint32_t stack_bytes = 1024;
  /// If set, it is what `%globaltimer` reads. Otherwise that counts instructions, so that every run is the same.
  std::function<std::uint64_t()> host_timer;

 private:
  DeviceProperties device_;
  DeviceMemory memory_;
  SystemCalls system_{memory_};
  std::list<Module> modules_;
  DeviceMemory::Allocation launch_constants_;
  std::uint64_t launches_ = 0;
  std::uint64_t nanoseconds_ = 0;
  std::atomic<bool> interrupted_ = false;
};

}  // namespace warpstack::executor
