// Kernels with the kinds of control flow, variables and waiting that a rewriter can get wrong.
#pragma once

#include <cstdio>

__device__ int launch_count;
__constant__ int weights[32];

extern "C" __global__ void scale(const float* in, float* out, float factor, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[i] * factor;
}

extern "C" __global__ void use_variables(int* out) {
  out[threadIdx.x] = weights[threadIdx.x % 32] + launch_count;
  __syncthreads();
  if (threadIdx.x == 0) ++launch_count;
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int twice(int n) { return 2 * n; }
__device__ __noinline__ int square(int n) { return n * n; }
__device__ int (*operations[2])(int) = {twice, square};

extern "C" __global__ void call_functions(int* out) {
  out[threadIdx.x] = fibonacci(threadIdx.x % 8) + operations[threadIdx.x % 2](threadIdx.x);
  if (threadIdx.x == 5) printf("thread 5 has %d\n", out[5]);
}

extern "C" __global__ void jump_table(int* out) {
  int value = threadIdx.x;
  asm volatile(
      "{ targets: .branchtargets add, shift, multiply;\n"
      "  brx.idx %1, targets;\n"
      "  add: add.s32 %0, %0, 100;\n"
      "  shift: shl.b32 %0, %0, 1;\n"
      "  multiply: mul.lo.s32 %0, %0, 3; }"
      : "+r"(value)
      : "r"(threadIdx.x % 3));
  out[threadIdx.x] = value;
}

__device__ __noinline__ int read_through(const int* pointer) { return *pointer; }

/// One generic load reaches global, shared and local memory, from a block and a grid of three dimensions.
extern "C" __global__ void generic_spaces(int* out) {
  __shared__ int tile[64];
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int* own = out + ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * 64 + thread;
  int local[4] = {thread, 1, 2, 3};
  tile[thread] = thread;
  __syncthreads();
  *own = read_through(own) + read_through(tile + thread / 2) + read_through(local + thread % 4);
}

/// Each CTA waits for the one before it, and its second warp waits for its first.
extern "C" __global__ void relay(volatile int* flags) {
  __shared__ volatile int ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    while (flags[blockIdx.x] == 0) continue;
    ready = 1;
  } else if (threadIdx.x == 32) {
    while (ready == 0) continue;
    flags[blockIdx.x + 1] = flags[blockIdx.x] + 1;
  }
}

/// A lock as Triton compiles it: one thread tries, and tells the others.
extern "C" __global__ void lock_for_cta(int* lock, int* counts) {
  __shared__ volatile int seen;
  do {
    __syncthreads();
    if (threadIdx.x == 0) seen = atomicCAS(lock, 0, 1);
    __syncthreads();
  } while (seen != 0);
  ++counts[threadIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) atomicExch(lock, 0);
}

/// Each CTA takes items from a queue, and counts them. After each, the first waits for a tick of the host's.
extern "C" __global__ void take_items(unsigned long long* queue, int* taken, const volatile int* ticks, int items,
                                      unsigned long long one) {
  for (int count = 1;; ++count) {
    unsigned long long item = 0;
    asm volatile("atom.global.add.u64 %0, [%1], %2;" : "=l"(item) : "l"(queue + threadIdx.x), "l"(one));
    if (static_cast<int>(item) >= items) return;
    const int stale = *ticks - blockIdx.x;
    while (*ticks == stale) continue;
    taken[blockIdx.x] = count;
  }
}

/// Reads one address again and again, but is no wait.
extern "C" __global__ void reread(const volatile int* in, int* out, int rounds) {
  int sum = 0;
#pragma unroll 1
  for (int i = 0; i < rounds; ++i) sum += *in;
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

extern "C" __global__ void named_barriers(int* out, int threads) {
  const int barrier = 1 + threadIdx.x / threads;
  out[threadIdx.x] = threadIdx.x;
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
  if (barrier == 1) asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
  out[blockDim.x + threadIdx.x] = out[threadIdx.x ^ 32];
}

// A warp's lanes reach the barrier at different times, and some never do.
extern "C" __global__ void diverged_barrier(volatile int* flags, int* out, int barrier) {
  if (threadIdx.x % 2 == 1) flags[threadIdx.x / 2] = 1;
  while (threadIdx.x % 2 == 0 && flags[threadIdx.x / 2] == 0) __nanosleep(100);
  if (threadIdx.x % 8 == 6) return;
  for (int round = 0; round < 3; ++round) {
    if (threadIdx.x % 4 == round) __nanosleep(2000);
    atomicAdd(out, 1);
    asm volatile("barrier.sync %0, %1;" ::"r"(barrier), "r"(blockDim.x) : "memory");
  }
  if (threadIdx.x == 0) out[1] = atomicAdd(out, 0);
}
