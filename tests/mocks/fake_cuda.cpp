// Stands in for NVIDIA's driver as far as `doctor` and `profile` ask it. FAKE_CUDA gives its version, its GPU's
// architecture and that GPU's PCI bus.
#include <cstdio>
#include <cstdlib>

namespace {

int fake_setting(int position) {
  char* text = std::getenv("FAKE_CUDA");
  long value = 0;
  for (int n = 0; n <= position && text != nullptr; ++n) value = std::strtol(text, &text, 10);
  return static_cast<int>(value);
}

int answer(int* place, int value) {
  *place = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned /*flags*/) { return fake_setting(1) == 0 ? 100 : 0; }
int cuDriverGetVersion(int* version) { return answer(version, fake_setting(0)); }
int cuDeviceGetCount(int* count) { return answer(count, 1); }
int cuDeviceGet(int* device, int ordinal) { return answer(device, ordinal); }
int cuDeviceGetName(char* name, int size, int /*device*/) { return std::snprintf(name, size, "Fake card") > 0 ? 0 : 1; }

int cuDeviceGetPCIBusId(char* address, int size, int /*device*/) {
  return std::snprintf(address, size, "0000:%02d:00.0", fake_setting(2)) > 0 ? 0 : 1;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  return answer(value, attribute == 75 ? fake_setting(1) / 10 : fake_setting(1) % 10);
}
}
// NOLINTEND(readability-identifier-naming)
