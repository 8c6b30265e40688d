// Usage: flash_program CUBIN STEP [PROFILE]
// A program for the emulated driver that uses flash through HBFSim's interface, and so through ours.

#include <cuda.h>
#include <hbfsim/api.h>
#include <warpstack/live.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <vector>

namespace {

CUmodule module = nullptr;
constexpr int count = 64;

CUresult scale(const void* in, void* out, float factor, unsigned warps = 2) {
  struct {
    const void *in, *out;
    float factor;
    int count;
  } parameters{in, out, factor, count};
  std::size_t bytes = sizeof parameters;
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, &parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes};
  CUfunction function = nullptr;
  cuModuleGetFunction(&function, module, "scale");
  return cuLaunchKernel(function, warps, 1, 1, 32, 1, 1, 0, nullptr, nullptr, extra.data());
}

float* new_ones() {
  CUdeviceptr address = 0;
  cuMemAlloc(&address, count * sizeof(float));
  cuMemcpyHtoD(address, std::vector<float>(count, 1).data(), count * sizeof(float));
  return reinterpret_cast<float*>(address);
}

void timing(hbfsim_context* context) {
  float* const in = new_ones();
  float* const out = new_ones();
  const hbfsim_range_options read{HBFSIM_RANGE_MODE_TIMING, HBFSIM_RANGE_READ};
  std::cout << "register " << hbfsim_register_device(context, in, 4, &read);
  std::cout << " again " << hbfsim_register_device(context, in, 8, &read);
  std::cout << " host " << hbfsim_register_device(context, static_cast<void*>(&module), 8, &read);
  scale(out, out, 2);
  scale(in, out, 3);
  hbfsim_stats stats{};
  hbfsim_get_stats(context, &stats);
  std::cout << " result " << out[count - 1] << " requests " << stats.requests_completed << " ns "
            << stats.fast_modeled_ns;
  scale(out, in, 1);
  std::cout << " flush " << hbfsim_flush(context) << " launch " << scale(in, out, 1) << '\n';
}

void capacity(hbfsim_context* context) {
  const std::vector<float> ones(count, 1);
  std::ofstream("data.bin").write(reinterpret_cast<const char*>(ones.data()), count * sizeof(float));
  const hbfsim_range_options both{HBFSIM_RANGE_MODE_CAPACITY, HBFSIM_RANGE_READ_WRITE};
  void* data = nullptr;
  std::cout << "missing " << hbfsim_map_file(context, "none.bin", 0, 4, &both, &data);
  std::cout << " map " << hbfsim_map_file(context, "data.bin", 0, count * sizeof(float), &both, &data);
  scale(data, data, 5);
  std::cout << " unregister " << hbfsim_unregister(context, data);
  float first = 0;
  std::ifstream("data.bin").read(reinterpret_cast<char*>(&first), sizeof first);
  std::cout << " file " << first << '\n';
}

/// All that it uses of the file needs the same frame of a cache of 2 MiB.
void paging(hbfsim_context* context) {
  constexpr std::size_t apart = (2 << 20) / sizeof(float);
  const std::vector<float> ones(3 * apart, 1);
  std::ofstream("data.bin").write(reinterpret_cast<const char*>(ones.data()), 3 * apart * sizeof(float));
  const hbfsim_range_options both{HBFSIM_RANGE_MODE_CAPACITY, HBFSIM_RANGE_READ_WRITE};
  void* mapped = nullptr;
  hbfsim_map_file(context, "data.bin", 0, 3 * apart * sizeof(float), &both, &mapped);
  auto* const data = static_cast<float*>(mapped);
  scale(data, data + apart, 2, 1);
  scale(data + apart, data + 2 * apart, 3, 1);
  hbfsim_flush(context);
  hbfsim_stats stats{};
  hbfsim_get_stats(context, &stats);
  float last = 0;
  std::ifstream("data.bin").seekg(2 * apart * sizeof(float)).read(reinterpret_cast<char*>(&last), sizeof last);
  std::cout << "file " << last << " misses " << stats.capacity_cache_misses << " written "
            << stats.capacity_dirty_writebacks << '\n';
}

/// A column that spans several granules, and a write that no call shows. The device is reset with no flush.
void unflushed(hbfsim_context* context) {
  constexpr std::size_t pitch = 1 << 20;
  constexpr std::size_t rows = 6;
  std::ofstream("data.bin").close();
  std::filesystem::resize_file("data.bin", (rows + 2) * pitch);
  const hbfsim_range_options both{HBFSIM_RANGE_MODE_CAPACITY, HBFSIM_RANGE_READ_WRITE};
  void* data = nullptr;
  hbfsim_map_file(context, "data.bin", 0, (rows + 2) * pitch, &both, &data);
  warpstack_live_stage(data, (rows + 2) * pitch);
  cuMemsetD2D8(reinterpret_cast<CUdeviceptr>(data), pitch, 'c', 4, rows);
  static_cast<char*>(data)[(rows + 1) * pitch] = 'u';
  cuDevicePrimaryCtxReset(0);
  std::ifstream file("data.bin");
  for (std::size_t row = 0; row < rows + 2; ++row) {
    std::cout << static_cast<char>(std::max<int>(file.seekg(static_cast<std::streamoff>(row * pitch)).get(), '-'));
  }
  std::exit(0);
}

}  // namespace

int main(int argc, char** argv) {
  std::ostringstream image;
  image << std::ifstream(argv[1], std::ios::binary).rdbuf();
  cuInit(0);
  cuModuleLoadData(&module, image.str().data());
  const enum hbfsim_model_mode mode = argc > 3 ? HBFSIM_MODEL_REFERENCE : HBFSIM_MODEL_FAST;
  const hbfsim_options_v2 options{sizeof options,
                                  {argc > 3 ? argv[3] : "nominal", "reports", mode, 1024, 5'000'000'000}};
  hbfsim_context* context = nullptr;
  const std::string step = argv[2];
  if (step == "late") {
    float* const early = new_ones();
    scale(early, early, 2);
  }
  if (step == "capacity") new_ones();
  if (hbfsim_context_create_v2(&options, &context) != HBFSIM_OK) return 1;
  (step == "timing" ? timing : step == "unflushed" ? unflushed : step == "paging" ? paging : capacity)(context);
  hbfsim_context_destroy(context);
}
