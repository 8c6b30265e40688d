#pragma once

#include <string>

#include "hardware/telemetry/nvml.hpp"

namespace warpstack::hardware {

/// The temperature and power of one GPU.
class GpuSensor {
 public:
  /// `index` counts as `nvidia-smi` does. Throws `InputError` if there is no such GPU, and otherwise `Failure`.
  explicit GpuSensor(unsigned index);

  [[nodiscard]] double celsius() const;
  /// At this moment, where the driver can tell.
  [[nodiscard]] double watts() const;
  /// All that the board has drawn since the driver was loaded.
  [[nodiscard]] double joules() const;
  [[nodiscard]] double sm_megahertz() const;
  [[nodiscard]] std::string name() const;
  /// Those that have a CUDA context on it, or 0 if the driver does not say.
  [[nodiscard]] unsigned processes() const;

 private:
  Nvml nvml_;
  void* device_ = nullptr;
};

}  // namespace warpstack::hardware
