#include "hardware/telemetry/nvml.hpp"

#include <string>

#include "base/error.hpp"

namespace warpstack::hardware {

Nvml::Nvml() : library_(::dlopen("libnvidia-ml.so.1", RTLD_NOW), ::dlclose) {
  if (!library_) throw Failure("cannot load NVML, which comes with NVIDIA's driver: {}", ::dlerror());
  require(call("nvmlInit_v2"), "start");
}

Nvml::~Nvml() { call("nvmlShutdown"); }

void Nvml::require(int status, const char* purpose) const {
  if (status == success) return;
  auto* const describe = reinterpret_cast<const char* (*)(int)>(::dlsym(library_.get(), "nvmlErrorString"));
  throw Failure("NVML cannot {}: {}", purpose, describe == nullptr ? std::to_string(status) : describe(status));
}

}  // namespace warpstack::hardware
