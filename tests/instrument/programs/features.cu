// Usage: features CASE...
// Each case starts kernels in one of the ways that programs do, and checks what they computed.

#include <cuda_bf16.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cooperative_groups.h>

#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "hopper_kernels.cuh"
#include "plain_kernels.cuh"

#define REQUIRE(condition) \
  if (!(condition)) std::printf("line %d: %s is false\n", __LINE__, #condition), std::exit(1)
#define CHECK(call) REQUIRE((call) == 0)

extern "C" __global__ void sum_across_grid(int* values) {
  values[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) values[gridDim.x + blockIdx.x] = values[gridDim.x - 1 - blockIdx.x];
}

extern "C" __global__ void count_in_static(int* out) {
  static int calls = 10;
  *out = ++calls;
}

namespace {

template <class Item>
struct OnDevice {
  explicit OnDevice(const std::vector<Item>& items) : count(items.size()) {
    CHECK(cudaMalloc(&data, count * sizeof(Item)));
    CHECK(cudaMemcpy(data, items.data(), count * sizeof(Item), cudaMemcpyHostToDevice));
  }
  explicit OnDevice(size_t size, Item value = {}) : OnDevice(std::vector<Item>(size, value)) {}
  ~OnDevice() { cudaFree(data); }

  std::vector<Item> read() const {
    std::vector<Item> items(count);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(items.data(), data, count * sizeof(Item), cudaMemcpyDeviceToHost));
    return items;
  }

  Item* data = nullptr;
  size_t count;
};

void multiply(OnDevice<float>& values, float factor, cudaStream_t stream = nullptr) {
  scale<<<(values.count + 127) / 128, 128, 0, stream>>>(values.data, values.data, factor, values.count);
}

cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void follow(cudaStream_t later, cudaStream_t earlier) {
  cudaEvent_t event;
  CHECK(cudaEventCreate(&event));
  CHECK(cudaEventRecord(event, earlier));
  CHECK(cudaStreamWaitEvent(later, event));
}

CUtensorMap map_of(const OnDevice<__nv_bfloat16>& matrix, cuuint64_t side) {
  const cuuint64_t sizes[] = {side, side}, strides[] = {2 * side};
  const cuuint32_t box[] = {tile_side, tile_side}, steps[] = {1, 1};
  CUtensorMap map;
  CHECK(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, matrix.data, sizes, strides, box, steps,
                               CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                               CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

std::vector<__nv_bfloat16> small_numbers(int count, int period) {
  std::vector<__nv_bfloat16> numbers(count);
  for (int n = 0; n < count; ++n) numbers[n] = n % period - period / 2;
  return numbers;
}

void variables() {
  int host_weights[32];
  OnDevice<int> out(64);
  for (int round = 0; round < 3; ++round) {
    std::iota(host_weights, host_weights + 32, 100 * round);
    CHECK(cudaMemcpyToSymbol(weights, host_weights, sizeof host_weights));
    use_variables<<<1, 64>>>(out.data);
    REQUIRE(out.read()[37] == 100 * round + 5 + round);
    count_in_static<<<1, 1>>>(out.data);
    REQUIRE(out.read()[0] == 11 + round);
  }
  int count = 0;
  CHECK(cudaMemcpyFromSymbol(&count, launch_count, sizeof count));
  REQUIRE(count == 3);
}

void calls() {
  OnDevice<int> out(12 * 64);
  generic_spaces<<<dim3(2, 3, 2), dim3(4, 4, 4)>>>(out.data);
  REQUIRE(out.read()[11 * 64 + 62] == 31 + 2);
  jump_table<<<1, 32>>>(out.data);
  REQUIRE(out.read()[3] == 618 && out.read()[4] == 24 && out.read()[5] == 15);
  call_functions<<<1, 40>>>(out.data);
  REQUIRE(out.read()[7] == 13 + 49 && out.read()[38] == 8 + 76);
}

void waits() {
  constexpr int ctas = 16;
  std::vector<int> first(ctas + 1);
  first[0] = 1;
  OnDevice<int> flags(first), out(256);
  relay<<<ctas, 64>>>(flags.data);
  REQUIRE(flags.read()[ctas] == ctas + 1);
  reread<<<1, 32>>>(flags.data, out.data, 100);
  REQUIRE(out.read()[0] == 100);
  named_barriers<<<1, 128>>>(out.data, 64);
  REQUIRE(out.read()[128 + 70] == (70 ^ 32));
  void* arguments[] = {&out.data};
  CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void*>(sum_across_grid), ctas, 64, arguments));
  REQUIRE(out.read()[ctas] == ctas - 1);
}

void divergence() {
  const std::vector<int> zeros(64);
  OnDevice<int> flags(zeros), out(zeros);
  diverged_barrier<<<1, 128>>>(flags.data, out.data, 2);
  REQUIRE(out.read()[1] == 3 * 112);
}

void gemm() {
  constexpr int side = 512;
  const auto a = small_numbers(side * side, 7), b = small_numbers(side * side, 5);
  OnDevice<__nv_bfloat16> device_a(a), device_b(b);
  OnDevice<float> c(side * side);
  pipelined_gemm<<<dim3(side / tile_side, side / tile_side), 160>>>(map_of(device_a, side), map_of(device_b, side),
                                                                    c.data, side);
  const std::vector<float> product = c.read();
  for (int n = 0; n < side * side; n += 97) {
    float sum = 0;
    for (int k = 0; k < side; ++k) sum += float(a[n / side * side + k]) * float(b[n % side * side + k]);
    REQUIRE(product[n] == sum);
  }
}

void clusters() {
  constexpr int side = 256;
  const auto numbers = small_numbers(side * side, 101);
  OnDevice<__nv_bfloat16> from(numbers), to(side * side);
  multicast_tile<<<dim3(4, 2), 32>>>(map_of(from, side), map_of(to, side));
  REQUIRE(to.read()[70 * side + 200] == numbers[134 * side + 200]);
  copy_through_shared<<<4, 32>>>(reinterpret_cast<char*>(from.data), reinterpret_cast<char*>(to.data));
  REQUIRE(to.read()[1100] == numbers[1100] && to.read()[2047] == numbers[2047]);

  OnDevice<int> out(4 * 32);
  cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeClusterDimension},
                                       {cudaLaunchAttributeProgrammaticStreamSerialization}};
  attributes[0].val.clusterDim = {2, 1, 1};
  attributes[1].val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{4, 32, 0, nullptr, attributes, 2};
  CHECK(cudaLaunchKernelEx(&config, swap_in_cluster, out.data));
  REQUIRE(out.read()[2 * 32] == 3);
}

void streams() {
  OnDevice<float> left(1000, 1), right(1000, 1);
  const cudaStream_t first = new_stream(), second = new_stream();
  multiply(left, 2, first);
  multiply(right, 3, second);
  follow(second, first);
  multiply(left, 5, second);
  REQUIRE(left.read()[999] == 10 && right.read()[0] == 3);
}

void threads() {
  std::vector<std::thread> all;
  for (int n = 0; n < 4; ++n) {
    all.emplace_back([] {
      OnDevice<float> values(1000, 1);
      for (int round = 0; round < 5; ++round) multiply(values, 2, cudaStreamPerThread);
      REQUIRE(values.read()[500] == 32);
    });
  }
  for (std::thread& thread : all) thread.join();
}

/// A fork and a join, launched, changed and launched again.
void graphs() {
  OnDevice<float> left(256, 1), right(256, 1), result(256);
  const cudaStream_t main = new_stream(), side = new_stream();
  CHECK(cudaStreamBeginCapture(main, cudaStreamCaptureModeGlobal));
  CHECK(cudaMemsetAsync(result.data, 0, 1024, main));
  follow(side, main);
  multiply(left, 2, main);
  multiply(right, 3, side);
  follow(main, side);
  CHECK(cudaMemcpyAsync(result.data, left.data, 512, cudaMemcpyDeviceToDevice, main));
  multiply(result, 10, main);
  const cudaGraphNode_t* last;
  cudaStreamCaptureStatus status;
  CHECK(cudaStreamGetCaptureInfo(main, &status, nullptr, nullptr, &last));
  const cudaGraphNode_t last_node = *last;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamEndCapture(main, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, main));
  REQUIRE(result.read()[0] == 20 && result.read()[200] == 0 && right.read()[0] == 3);

  float factor = 100;
  int count = 256;
  void* arguments[] = {&result.data, &result.data, &factor, &count};
  const cudaKernelNodeParams changed{reinterpret_cast<void*>(scale), 4, 64, 0, arguments};
  CHECK(cudaGraphExecKernelNodeSetParams(executable, last_node, &changed));
  CHECK(cudaGraphDestroy(graph));
  CHECK(cudaGraphLaunch(executable, main));
  REQUIRE(result.read()[0] == 400 && right.read()[0] == 9);
  CHECK(cudaGraphExecDestroy(executable));
}

/// Two kernels of one name, compiled while the program runs and launched through the driver.
void compiled() {
  OnDevice<int> out(2);
  CUfunction functions[2];
  for (const int n : {0, 1}) {
    const std::string ptx = std::string(
                                ".version 8.0\n.target sm_90\n.address_size 64\n"
                                ".visible .entry store(.param .u64 out) { .reg .u64 p; ld.param.u64 p, [out];") +
                            (n == 0 ? "st.global.u32 [p], 7;" : "st.global.u32 [p+4], 8;") + " ret; }";
    CUmodule module;
    CHECK(cuModuleLoadData(&module, ptx.c_str()));
    CHECK(cuModuleGetFunction(&functions[n], module, "store"));
  }
  void* arguments[] = {&out.data};
  for (CUfunction function : functions)
    CHECK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  REQUIRE(out.read() == std::vector({7, 8}));
}

/// Launch n has n CTAs.
void ranges() {
  OnDevice<float> values(1, 1);
  const auto launch = [&](int n) { scale<<<n, 32>>>(values.data, values.data, 2, 1); };
  launch(1);
  nvtxRangePushA("outer");
  launch(2);
  cudaProfilerStart();
  nvtxRangePushA("inner");
  launch(3);
  nvtxRangePop();
  nvtxRangePop();
  launch(4);
  cudaProfilerStop();
  launch(5);
  REQUIRE(values.read()[0] == 32);
}

/// Writes far more than the log holds at once, from few warps.
void long_kernel() {
  OnDevice<int> in(1, 1), out(2 * 256);
  reread<<<2, 256>>>(in.data, out.data, 50'000);
  REQUIRE(out.read()[511] == 50'000);
}

void fault() {
  scale<<<1, 32>>>(nullptr, nullptr, 1, 32);
  REQUIRE(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<void()>> cases{{"variables", variables},
                                                           {"calls", calls},
                                                           {"waits", waits},
                                                           {"gemm", gemm},
                                                           {"clusters", clusters},
                                                           {"streams", streams},
                                                           {"threads", threads},
                                                           {"graphs", graphs},
                                                           {"compiled", compiled},
                                                           {"ranges", ranges},
                                                           {"long", long_kernel},
                                                           {"fault", fault},
                                                           {"divergence", divergence},
                                                           {"abort", std::abort},
                                                           {"sleep", [] { sleep(60); }}};
  for (int n = 1; n < argc; ++n) {
    cases.at(argv[n])();
    std::printf("%s is right\n", argv[n]);
    std::fflush(stdout);
  }
}
