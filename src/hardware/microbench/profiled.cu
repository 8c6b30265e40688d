// Kernels for Nsight Compute to measure: empty ones for the cost of a profiled launch, a long one for the clock of L2,
// and some whose writes it counts. `warpstack tune` finds them by name in the profiler's table.
#include <cuda_profiler_api.h>

#include "bench.cuh"

// Several times what any L2 holds.
constexpr size_t kCount = 256 * MiB / sizeof(uint4);
constexpr int kLines = 256;

extern "C" __global__ void empty_kernel() {}
extern "C" __global__ void dependent_kernel() {}
extern "C" __global__ void long_kernel() { spin(1'000'000); }

// What it makes L2 write back is the profiler's.
extern "C" __global__ void reading_kernel(uint4* data) {
  if (__ldcg(data + blockIdx.x * blockDim.x + threadIdx.x).x == kNever) data->x = 0;
}

// What does not reach DRAM is still dirty in L2.
extern "C" __global__ void writing_kernel(uint4* data) { data[blockIdx.x * blockDim.x + threadIdx.x] = {}; }

template <int Count>
__device__ __forceinline__ float after_fmas(float x) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("fma.rn.f32 %0, %0, %0, %0;" : "+f"(x));
  return x;
}

// Stores the even words of a line, and so many dependent FMAs later the odd ones.
template <int Fmas>
__global__ void halves_kernel(float* words, int next) {
  float x = threadIdx.x;
#pragma unroll 1
  for (float* word = words + 2 * threadIdx.x; word < words + kLines * kWarpSize; word += kWarpSize) {
    asm volatile("st.global.f32 [%0], %1;" ::"l"(word), "f"(x));
    x = after_fmas<Fmas>(x);
    asm volatile("st.global.f32 [%0], %1;" ::"l"(word + next), "f"(x));
    x = after_fmas<64>(x);
  }
}

template <int... Fmas>
void store_halves(float* words) {
  (launch_grid({.threads = kWarpSize / 2}, halves_kernel<Fmas>, words, 1), ...);
}

int main() {
  measure_sm_ghz();
  const Buffer<uint4> data(kCount);
  check(cudaProfilerStart());
  for (int i = 0; i < 3; ++i) long_kernel<<<sm_count(), kWarpSize>>>();
  for (int i = 0; i < 9; ++i) empty_kernel<<<1, kWarpSize>>>();
  for (int i = 0; i < 9; ++i) launch_grid({.dependent = true}, dependent_kernel);
  reading_kernel<<<kCount / 1024, 1024>>>(data.data());
  writing_kernel<<<kCount / 1024, 1024>>>(data.data());
  store_halves<0, 2, 4, 8, 16, 32>(reinterpret_cast<float*>(data.data()));
  finish();
  check(cudaProfilerStop());
}
