#pragma once

#include <map>
#include <string>

#include "executor/device_memory.hpp"
#include "executor/operation.hpp"

namespace warpstack::executor {

/// The functions that the driver supplies to kernels: `printf`, `assert`, `malloc` and `free`. One warp calls at a
/// time.
class SystemCalls {
 public:
  explicit SystemCalls(DeviceMemory& memory) : memory_(memory) {}

  /// `function` is a position in `Module::system_functions`. Throws LaneFault.
  void call(std::size_t function, Warp& warp, int lane);
  /// Writes what kernels have printed to standard output.
  void flush_output();
  /// Before the first kernel that may call `malloc`.
  void make_heap();

  std::uint64_t heap_bytes = 8 * mib;

 private:
  Address allocate(std::uint64_t bytes);
  void release(Address address, int lane);

  DeviceMemory& memory_;
  std::string output_;
  bool has_heap_ = false;
  /// The sizes of the heap's blocks, by address.
  std::map<Address, std::uint64_t> free_blocks_;
  std::map<Address, std::uint64_t> used_blocks_;
};

}  // namespace warpstack::executor
