#pragma once

#include <string>
#include <vector>

namespace warpstack::hardware {

/// What NVIDIA's driver says of itself and of the GPUs that this process may use.
struct DriverFacts {
  struct Gpu {
    std::string name;
    /// 10 × major + minor of its compute capability.
    int architecture = 0;
  };

  /// 1000 × major + 10 × minor of the newest CUDA that it runs.
  int cuda_version = 0;
  std::vector<Gpu> gpus;
  /// Of the same GPUs. Each is empty if the driver does not say.
  std::vector<std::string> pci_addresses;
};

bool has_driver();
/// Starts the driver, but makes no context. Throws `Failure` if there is no driver or no GPU.
DriverFacts ask_driver();

}  // namespace warpstack::hardware
