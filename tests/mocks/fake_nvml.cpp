// Stands in for NVIDIA's management library, with GPUs that get a degree warmer at each reading.
//
// FAKE_NVML_GPUS is their number, 1 by default. GPU N draws N + 1 times as much as GPU 0, and has a process while the
// file `gpu-N.busy` exists. If FAKE_NVML_OLD is set, it knows only the older calls for the temperature and the power.
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

struct FakeGpu {
  int celsius = 40;
  unsigned long long millijoules = 0;
};
std::array<FakeGpu, 8> fake_gpus;

unsigned number_of(const FakeGpu* gpu) { return static_cast<unsigned>(gpu - fake_gpus.data()); }
bool is_old() { return std::getenv("FAKE_NVML_OLD") != nullptr; }

unsigned gpu_count() {
  const char* count = std::getenv("FAKE_NVML_GPUS");
  return count == nullptr ? 1 : std::stoul(count);
}

struct Temperature {
  unsigned version;
  int sensor;
  int celsius;
};

struct FieldValue {
  unsigned field;
  unsigned scope;
  long long timestamp;
  long long latency;
  int type;
  int status;
  unsigned long long value;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = gpu_count();
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, FakeGpu** gpu) {
  if (index >= gpu_count()) return 2;
  *gpu = &fake_gpus.at(index);
  return 0;
}

/// The bus is the GPU's number.
int nvmlDeviceGetHandleByPciBusId_v2(const char* address, FakeGpu** gpu) {
  return nvmlDeviceGetHandleByIndex_v2(std::stoul(std::string(address).substr(5)), gpu);
}

int nvmlDeviceGetIndex(FakeGpu* gpu, unsigned* index) {
  *index = number_of(gpu);
  return 0;
}

int nvmlDeviceGetUUID(FakeGpu* gpu, char* uuid, unsigned bytes) {
  return std::snprintf(uuid, bytes, "GPU-%ua0f51c2-7d1e", number_of(gpu)) > 0 ? 0 : 1;
}

int nvmlDeviceGetComputeRunningProcesses_v3(FakeGpu* gpu, unsigned* count, void* /*processes*/) {
  *count = ::access(("gpu-" + std::to_string(number_of(gpu)) + ".busy").c_str(), F_OK) == 0 ? 1 : 0;
  return *count > 0 ? 7 : 0;
}

int nvmlDeviceGetTemperatureV(FakeGpu* gpu, Temperature* reading) {
  if (is_old() || reading->version != 0x100000c || reading->sensor != 0) return 13;
  reading->celsius = gpu->celsius++;
  return 0;
}

int nvmlDeviceGetTemperature(FakeGpu* /*gpu*/, int /*sensor*/, unsigned* celsius) {
  *celsius = 77;
  return 0;
}

int nvmlDeviceGetFieldValues(FakeGpu* /*gpu*/, int /*count*/, FieldValue* values) {
  values->status = !is_old() && values->field == 186 ? 0 : 3;
  values->value = 123'500;
  return 0;
}

/// On a new driver, this is the mean of the last second.
int nvmlDeviceGetPowerUsage(FakeGpu* /*gpu*/, unsigned* milliwatts) {
  *milliwatts = is_old() ? 123'500 : 90'000;
  return 0;
}

int nvmlDeviceGetTotalEnergyConsumption(FakeGpu* gpu, unsigned long long* millijoules) {
  *millijoules = gpu->millijoules += 150ULL * (number_of(gpu) + 1);
  return 0;
}

int nvmlDeviceGetClockInfo(FakeGpu* /*gpu*/, int clock, unsigned* megahertz) {
  *megahertz = clock == 1 ? 1590 : 0;
  return 0;
}

int nvmlDeviceGetName(FakeGpu* gpu, char* name, unsigned bytes) {
  return std::snprintf(name, bytes, "Fake H%u00", number_of(gpu) + 1) > 0 ? 0 : 1;
}
}
// NOLINTEND(readability-identifier-naming)
