#include "hardware/telemetry/gpu_sensor.hpp"

#include <array>

#include "base/error.hpp"

namespace warpstack::hardware {
namespace {

// From NVML's API reference.
constexpr int nvml_die_sensor = 0;
constexpr int nvml_sm_clock = 1;
constexpr unsigned nvml_name_bytes = 96;

struct NvmlTemperature {
  unsigned version = sizeof(NvmlTemperature) | 1U << 24;
  int sensor = nvml_die_sensor;
  int celsius = 0;
};

struct NvmlInstantPower {
  unsigned field = 186;
  unsigned scope = 0;
  long long timestamp = 0;
  long long latency = 0;
  int value_type = 0;
  int status = Nvml::function_not_found;
  /// The start of a union of eight bytes.
  unsigned milliwatts = 0;
  unsigned rest = 0;
};

}  // namespace

GpuSensor::GpuSensor(unsigned index) {
  const int status = nvml_.call("nvmlDeviceGetHandleByIndex_v2", index, &device_);
  if (status == Nvml::invalid_argument) throw InputError("there is no GPU {}", index);
  nvml_.require(status, "open the GPU");
}

double GpuSensor::celsius() const {
  NvmlTemperature reading;
  if (nvml_.call("nvmlDeviceGetTemperatureV", device_, &reading) == Nvml::success) return reading.celsius;
  // Older drivers have only the call that CUDA 13 deprecates.
  unsigned degrees = 0;
  nvml_.require(nvml_.call("nvmlDeviceGetTemperature", device_, nvml_die_sensor, &degrees), "read the temperature");
  return degrees;
}

double GpuSensor::watts() const {
  NvmlInstantPower reading;
  if (nvml_.call("nvmlDeviceGetFieldValues", device_, 1, &reading) == Nvml::success && reading.status == Nvml::success)
    return reading.milliwatts / 1e3;
  // Older drivers have only this, which since Ampere is the mean of the last second.
  unsigned milliwatts = 0;
  nvml_.require(nvml_.call("nvmlDeviceGetPowerUsage", device_, &milliwatts), "read the power");
  return milliwatts / 1e3;
}

double GpuSensor::joules() const {
  unsigned long long millijoules = 0;
  nvml_.require(nvml_.call("nvmlDeviceGetTotalEnergyConsumption", device_, &millijoules), "read the energy counter");
  return static_cast<double>(millijoules) / 1e3;
}

double GpuSensor::sm_megahertz() const {
  unsigned megahertz = 0;
  nvml_.require(nvml_.call("nvmlDeviceGetClockInfo", device_, nvml_sm_clock, &megahertz), "read the clock");
  return megahertz;
}

std::string GpuSensor::name() const {
  std::array<char, nvml_name_bytes + 1> name{};
  nvml_.require(nvml_.call("nvmlDeviceGetName", device_, name.data(), nvml_name_bytes), "name the GPU");
  return name.data();
}

unsigned GpuSensor::processes() const {
  // With no room for the list, NVML gives its length.
  unsigned count = 0;
  const int status =
      nvml_.call("nvmlDeviceGetComputeRunningProcesses_v3", device_, &count, static_cast<void*>(nullptr));
  return status == Nvml::insufficient_size ? count : 0;
}

}  // namespace warpstack::hardware
