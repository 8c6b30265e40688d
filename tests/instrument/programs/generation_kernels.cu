// Kernels that compile for every generation, and those that need Blackwell's units.
#include "plain_kernels.cuh"

#if __CUDA_ARCH__ >= 1000
#include <cuda/ptx>

namespace ptx = cuda::ptx;

/// Each CTA goes on with the work of CTAs that have not started, until there are none.
extern "C" __global__ void take_over(int* done_by) {
  __shared__ uint4 answer;
  __shared__ std::uint64_t answered;
  if (threadIdx.x == 0) ptx::mbarrier_init(&answered, 1);
  for (unsigned item = blockIdx.x, phase = 0;; phase ^= 1) {
    __syncthreads();
    if (threadIdx.x == 0) {
      done_by[item] += 1 + blockIdx.x;
      ptx::mbarrier_arrive_expect_tx(ptx::sem_relaxed, ptx::scope_cta, ptx::space_shared, &answered, sizeof answer);
      ptx::clusterlaunchcontrol_try_cancel(&answer, &answered);
    }
    __syncthreads();
    while (!ptx::mbarrier_try_wait_parity(&answered, phase)) continue;
    if (!ptx::clusterlaunchcontrol_query_cancel_is_canceled(answer)) return;
    item = ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid_x<unsigned>(answer);
  }
}
#endif

#if __CUDA_ARCH__ == 1000
/// A pair of CTAs multiplies 256 × 16 ones and twos by 16 × 32 twos, and each thread reads one sum.
extern "C" __global__ void __cluster_dims__(2) pair_product(float* out, unsigned shape) {
  constexpr unsigned one = 0x3c00'3c00, two = 0x4000'4000;
  __shared__ __align__(128) unsigned a[128 * 8], b[16 * 8];
  __shared__ std::uint64_t finished;
  __shared__ unsigned sums;
  const auto meet = [] { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); };
  const auto describe = [](const unsigned* matrix) {
    return __cvta_generic_to_shared(matrix) % (1 << 18) / 16 | 8 << 16 | 16ULL << 32 | 1ULL << 46;
  };
  for (int n = 0; n < 8; ++n) a[n * 128 + threadIdx.x] = blockIdx.x % 2 == 0 ? one : two;
  b[threadIdx.x] = two;
  if (threadIdx.x == 0) ptx::mbarrier_init(&finished, 1);
  meet();
  if (threadIdx.x < 32) ptx::tcgen05_alloc(ptx::cta_group_2, &sums, 32);
  ptx::fence_proxy_async();
  meet();
  if (blockIdx.x % 2 == 0 && threadIdx.x == 0) {
    ptx::tcgen05_mma(ptx::kind_f16, ptx::cta_group_2, sums, describe(a), describe(b), shape, false);
    ptx::tcgen05_commit_multicast(ptx::cta_group_2, &finished, 3);
  }
  __syncthreads();
  while (!ptx::mbarrier_try_wait_parity(&finished, 0)) continue;
  unsigned sum[1];
  ptx::tcgen05_ld_32x32b(sum, sums + (threadIdx.x / 32 * 32 << 16) + 31);
  ptx::tcgen05_wait_ld();
  out[blockIdx.x * blockDim.x + threadIdx.x] = __uint_as_float(sum[0]);
  meet();
  if (threadIdx.x < 32) ptx::tcgen05_dealloc(ptx::cta_group_2, sums, 32);
}
#endif
