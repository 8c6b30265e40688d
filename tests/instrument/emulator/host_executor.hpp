#pragma once

#include "executor/gpu.hpp"
#include "trace/trace.hpp"

namespace warpstack::test {

/// It has 16 SMs.
executor::DeviceProperties small_hopper();

struct HostLaunch {
  trace::Dim3 grid;
  trace::Dim3 block{32, 1, 1};
  std::string parameters;
};

/// The executor, with all of the host's memory and its clock in reach, so that probes can talk to the host as they do
/// from a card. It knows nothing of timing, and so cannot judge control bits.
class HostExecutor {
 public:
  explicit HostExecutor(std::uint32_t architecture = 90);

  executor::Module& load(isa::Cubin cubin) { return gpu_.load(std::move(cubin)); }
  /// Where the host finds a variable. Kernels may use that address too.
  Address host_address_of(const executor::Module& module, const isa::Symbol& variable);

  void run(executor::Module& module, const std::string& kernel, const HostLaunch& launch);
  /// The same, with the executor's own trace of it.
  trace::Trace watch(executor::Module& module, const std::string& kernel, const HostLaunch& launch);

 private:
  executor::Gpu gpu_;
};

/// Appends a kernel's parameters, each aligned to its size.
template <class... Values>
std::string parameters_of(const Values&... values) {
  std::string bytes;
  ((bytes.resize(round_up(bytes.size(), sizeof(Values))),
    bytes.append(reinterpret_cast<const char*>(&values), sizeof(Values))),
   ...);
  return bytes;
}

}  // namespace warpstack::test
