#include "hardware/driver.hpp"

#include <dlfcn.h>

#include <array>

#include "base/error.hpp"

namespace warpstack::hardware {
namespace {

// From cuda.h.
constexpr int cuda_no_device = 100;
constexpr int cuda_not_found = 500;
constexpr int capability_major = 75;
constexpr int capability_minor = 76;

template <class... Arguments>
int call_driver(void* driver, const char* function, Arguments... arguments) {
  auto* const entry = reinterpret_cast<int (*)(Arguments...)>(::dlsym(driver, function));
  return entry == nullptr ? cuda_not_found : entry(arguments...);
}

/// It stays loaded, since its threads do not end.
void* load_driver() { return ::dlopen("libcuda.so.1", RTLD_LAZY); }

}  // namespace

bool has_driver() { return load_driver() != nullptr; }

DriverFacts ask_driver() {
  void* const driver = load_driver();
  if (driver == nullptr) throw Failure("NVIDIA's driver is not installed: libcuda.so.1 cannot be loaded");
  const auto ask = [&](const char* function, auto... arguments) {
    const int result = call_driver(driver, function, arguments...);
    if (result == 0) return;
    if (result == cuda_no_device)
      throw Failure("NVIDIA's driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    const char* cause = "unknown error";
    call_driver(driver, "cuGetErrorString", result, &cause);
    throw Failure("NVIDIA's driver fails in {}: {}", function, cause == nullptr ? "unknown error" : cause);
  };

  DriverFacts facts;
  int count = 0;
  ask("cuInit", 0U);
  ask("cuDriverGetVersion", &facts.cuda_version);
  ask("cuDeviceGetCount", &count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    int major = 0;
    int minor = 0;
    std::array<char, 256> name{};
    ask("cuDeviceGet", &device, ordinal);
    ask("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
    ask("cuDeviceGetAttribute", &major, capability_major, device);
    ask("cuDeviceGetAttribute", &minor, capability_minor, device);
    std::array<char, 32> address{};
    call_driver(driver, "cuDeviceGetPCIBusId", address.data(), static_cast<int>(address.size() - 1), device);
    facts.gpus.push_back({name.data(), 10 * major + minor});
    facts.pci_addresses.emplace_back(address.data());
  }
  return facts;
}

}  // namespace warpstack::hardware
