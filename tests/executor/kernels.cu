// Kernels for executor_test.cpp, many of which are wrong on purpose.

#include <cooperative_groups.h>

#include <cassert>

extern "C" {

__global__ void store_at(char* memory, long offset) {
  if (blockIdx.x == 1 && threadIdx.x == 37) *reinterpret_cast<int*>(memory + offset) = 1;  // The store.
}

__global__ void index_shared(int* out, long index) {
  __shared__ volatile int words[64];
  words[index] = 1;
  *out = words[0];
}

__global__ void index_local(int* out, long index) {
  volatile int words[16];
  words[index] = 1;
  *out = words[0];
}

__global__ void await_flag(const volatile int* flag) {
  while (*flag == 0) continue;
}

__global__ void meet_at_two_barriers(int* /*unused*/) {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;");
  } else {
    asm volatile("bar.sync 2, 64;");
  }
}

__global__ void count_for_ever(volatile int* counter) {
  for (int n = 1;; n += 2) *counter = n;
}

__global__ void assert_zero(const int* word) { assert(*word == 0); }

__global__ void sample_texture(float* out, long texture) {
  *out = texture == 0 ? 1 : tex1Dfetch<float>(texture, threadIdx.x);
}

/// The order of the additions decides the rounding, and that of the tickets who gets which.
__global__ void race(float* words) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&words[0], words[2 + thread]);
  words[2 + thread] = atomicAdd(&words[1], 1);
}

__global__ void rotate_grid(int* words) {
  const int own = words[blockIdx.x];
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) words[(blockIdx.x + 1) % gridDim.x] = own;
}

__global__ void gather(float* out, const float* table, const int* indices) {
  out[threadIdx.x] = 2 * table[indices[threadIdx.x]];
}

}  // extern "C"
