// Kernels for the tests of warpstack.execute.

#include <cstdio>

struct Affine {
  float scale;
  int shift;
};

__constant__ float weights[4] = {1, 2, 3, 4};
__device__ int launches;

__global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void gather(const int* indices, const float* table, float* out) {
  out[threadIdx.x] = table[indices[threadIdx.x]];
}

extern "C" __global__ void strided_copy(const int* from, long stride, int* to) {
  to[threadIdx.x] = from[threadIdx.x * stride];
}

extern "C" __global__ void fill_through(int** pointers, int value) { pointers[blockIdx.x][threadIdx.x] = value; }

extern "C" __global__ void count(int* total) { atomicAdd(total, 1); }

extern "C" __global__ void scalars(char c, double d, Affine affine, float f, long l, double* out) {
  out[0] = c;
  out[1] = d;
  out[2] = affine.scale;
  out[3] = affine.shift;
  out[4] = f;
  out[5] = l;
}

namespace tools {
template <class T>
__global__ void fill(T* out, T value) {
  out[threadIdx.x] = value;
}
template __global__ void fill(double*, double);
template __global__ void fill(short*, short);
}  // namespace tools

__global__ void weigh(float* out) {
  out[threadIdx.x] = weights[threadIdx.x];
  if (threadIdx.x == 0) ++launches;
}

__global__ void reverse(int* data) {
  extern __shared__ int staged[];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

__global__ void cluster_ranks(unsigned* ranks) { asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(ranks[blockIdx.x])); }

__global__ void greet(int n) { printf("kernel %d\n", n); }

/// It says that it has started, and then never ends.
__global__ void forever(volatile int* counter) {
  while (true) *counter = *counter | 1;
}

struct alignas(64) TensorMap {
  char bytes[128];
};

/// Copies a tile of 4 rows of 8 words.
__global__ void store_tile(const __grid_constant__ TensorMap map, int column, int row) {
  __shared__ alignas(128) int tile[32];
  tile[threadIdx.x] = threadIdx.x;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0) return;
  const auto source = static_cast<unsigned>(__cvta_generic_to_shared(tile));
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(&map),
      "r"(column), "r"(row), "r"(source)
      : "memory");
}
