#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <set>

#include "executor/context.hpp"
#include "executor/runtime/registry.hpp"
#include "executor/runtime/streams.hpp"

/// Stands in for NVIDIA's libcudart in a program that `warpstack execute` starts.
namespace warpstack::executor::runtime {

/// Ends a call with an error for the program.
struct Refusal : std::exception {
  explicit Refusal(cudaError_t with_error) : error(with_error) {}
  cudaError_t error;
};

inline void require(bool condition, cudaError_t error = cudaErrorInvalidValue) {
  if (!condition) throw Refusal(error);
}

/// What the program's pointer leads to. It must not be null.
template <class Value>
Value& at(Value* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

/// All that the library keeps in a process.
struct Runtime {
  Runtime();

  [[nodiscard]] const DeviceProperties& device() { return context.gpu().device(); }
  DeviceMemory& memory() { return context.gpu().memory(); }
  /// The run counts as failed. Each problem is told once.
  void report(const std::string& problem);
  /// The same, and the call ends with `cudaErrorNotSupported`.
  [[noreturn]] void lacks(std::string_view what);

  Context context;
  Registry registry{context.gpu()};
  Streams streams{context};
  /// What the program has allocated or registered, and may therefore free.
  std::set<Address> allocations;
  /// Those of graphs outlive being freed, since the next launch of their graph has the same addresses.
  std::set<Address> graph_allocations;
  std::optional<int> carveout_percent;
  /// After a kernel's fault, every call fails in this way until the device is reset.
  cudaError_t fault = cudaSuccess;

 private:
  std::set<std::string> reported_;
};

/// Runs the body of one of the API's functions, one thread at a time, and makes an error code of what it throws.
cudaError_t call(const std::function<void(Runtime&)>& body);
/// For those that work after a fault too.
cudaError_t call_even_after_fault(const std::function<void(Runtime&)>& body);

/// What `cudaGetLastError` gives to this thread.
cudaError_t& last_error();

}  // namespace warpstack::executor::runtime
