// Kernels that use Hopper's asynchronous machinery: TMA, mbarriers, warpgroup MMA and clusters.
#pragma once

#include <cuda.h>

#include <cstdint>

__device__ inline uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ inline void create_barrier(uint64_t& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&barrier)), "r"(arrivals));
  asm volatile("fence.proxy.async;");
}

__device__ inline void arrive(uint64_t& barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(&barrier)) : "memory");
}

__device__ inline void expect_bytes(uint64_t& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&barrier)), "r"(bytes));
}

__device__ inline void wait_for(uint64_t& barrier, int parity) {
  asm volatile(
      "{ .reg .pred done;\n"
      "  again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
      "  @!done bra again; }" ::"r"(shared_address(&barrier)),
      "r"(parity)
      : "memory");
}

__device__ inline void sync_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

__device__ inline void load_tile(void* to, const CUtensorMap& map, int column, int row, uint64_t& barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               :
               : "r"(shared_address(to)), "l"(&map), "r"(column), "r"(row), "r"(shared_address(&barrier))
               : "memory");
}

constexpr int tile_side = 64;
constexpr int tile_bytes = tile_side * tile_side * 2;

/// Adds a 64 x 16 slice of `a` times one of `b`, transposed. Both tiles have the 128-byte swizzle.
__device__ inline void multiply_slice(float (&sums)[32], const void* a, const void* b) {
  const auto describe = [](const void* tile) { return 0x4000004000010000 | shared_address(tile) >> 4 & 0x3fff; };
#define FOUR(n) "+f"(sums[n]), "+f"(sums[n + 1]), "+f"(sums[n + 2]), "+f"(sums[n + 3])
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, "
      "%13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
      "%32, %33, 1, 1, 1, 0, 0;"
      : FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20), FOUR(24), FOUR(28)
      : "l"(describe(a)), "l"(describe(b)));
#undef FOUR
}

/// c = a times b transposed, in bf16. One warp feeds a ring of tiles to a warpgroup.
extern "C" __global__ void __launch_bounds__(160)
    pipelined_gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float* c, int side) {
  constexpr int stages = 2;
  __shared__ alignas(1024) char tiles[stages][2][tile_bytes];
  __shared__ uint64_t full[stages], empty[stages];
  if (threadIdx.x < stages) {
    create_barrier(full[threadIdx.x], 1);
    create_barrier(empty[threadIdx.x], 128);
  }
  __syncthreads();

  if (threadIdx.x >= 128) {
    for (int step = 0; threadIdx.x == 128 && step < side / tile_side; ++step) {
      const int stage = step % stages;
      wait_for(empty[stage], (step / stages + 1) % 2);
      expect_bytes(full[stage], 2 * tile_bytes);
      load_tile(tiles[stage][0], a, step * tile_side, blockIdx.y * tile_side, full[stage]);
      load_tile(tiles[stage][1], b, step * tile_side, blockIdx.x * tile_side, full[stage]);
    }
    return;
  }

  float sums[32] = {};
#pragma unroll 1
  for (int step = 0; step < side / tile_side; ++step) {
    const int stage = step % stages;
    wait_for(full[stage], step / stages % 2);
    asm volatile("wgmma.fence.sync.aligned;");
    for (int slice = 0; slice < 128; slice += 32)
      multiply_slice(sums, tiles[stage][0] + slice, tiles[stage][1] + slice);
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    arrive(empty[stage]);
  }
  const int row = blockIdx.y * tile_side + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  const int column = blockIdx.x * tile_side + threadIdx.x % 4 * 2;
  for (int n = 0; n < 32; ++n) c[(row + n / 2 % 2 * 8) * side + column + n / 4 * 8 + n % 2] = sums[n];
}

/// A pair of CTAs receives one tile by multicast, and each stores it in its own rows.
extern "C" __global__ void __cluster_dims__(1, 2, 1)
    multicast_tile(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to) {
  __shared__ alignas(1024) char tile[tile_bytes];
  __shared__ uint64_t full;
  const int column = blockIdx.x * tile_side;
  if (threadIdx.x == 0) {
    create_barrier(full, 1);
    expect_bytes(full, tile_bytes);
  }
  sync_cluster();
  if (threadIdx.x == 0 && blockIdx.y == 0) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
        "[%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(tile)),
        "l"(&from), "r"(column), "r"(128), "r"(shared_address(&full)), "h"(uint16_t{3})
        : "memory");
  }
  wait_for(full, 0);
  if (threadIdx.x == 0) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&to), "r"(column),
                 "r"(blockIdx.y * tile_side), "r"(shared_address(tile))
                 : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
  }
  sync_cluster();
}

/// Copies 1 KiB for each CTA: the first half in bulk, and the second with a per-thread asynchronous copy.
extern "C" __global__ void copy_through_shared(const char* from, char* to) {
  __shared__ alignas(128) char buffer[1024];
  __shared__ uint64_t full;
  from += blockIdx.x * 1024;
  if (threadIdx.x == 0) {
    create_barrier(full, 1);
    expect_bytes(full, 512);
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];"
                 :
                 : "r"(shared_address(buffer)), "l"(from), "r"(shared_address(&full))
                 : "memory");
  }
  const int own = 512 + threadIdx.x * 16;
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(buffer + own)), "l"(from + own));
  asm volatile("cp.async.wait_all; fence.proxy.async;" ::: "memory");
  __syncthreads();
  wait_for(full, 0);
  if (threadIdx.x != 0) return;
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 1024;" ::"l"(to + blockIdx.x * 1024),
               "r"(shared_address(buffer))
               : "memory");
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

/// Each CTA of a pair sends its number into the other's shared memory.
extern "C" __global__ void swap_in_cluster(int* out) {
  __shared__ int received[32];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) {
    create_barrier(full, 1);
    expect_bytes(full, sizeof received);
  }
  sync_cluster();
  asm volatile(
      "{ .reg .b32 place, barrier;\n"
      "  mapa.shared::cluster.u32 place, %0, %2; mapa.shared::cluster.u32 barrier, %1, %2;\n"
      "  st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [place], %3, [barrier]; }"
      :
      : "r"(shared_address(received + threadIdx.x)), "r"(shared_address(&full)), "r"(~blockIdx.x & 1), "r"(blockIdx.x)
      : "memory");
  wait_for(full, 0);
  out[blockIdx.x * 32 + threadIdx.x] = received[threadIdx.x];
  sync_cluster();
}

/// Loads a tile, the next along its rows, and one in other rows, and waits for each.
extern "C" __global__ void three_tiles(const CUtensorMap* map) {
  __shared__ alignas(1024) char tile[tile_bytes];
  __shared__ uint64_t full;
  create_barrier(full, 1);
#pragma unroll 1
  for (int n = 0; n < 3; ++n) {
    expect_bytes(full, tile_bytes);
    load_tile(tile, *map, n > 0 ? tile_side : 0, n > 1 ? 2 * tile_side : 0, full);
    wait_for(full, n % 2);
  }
}

extern "C" __global__ void await_twice(const char* from) {
  __shared__ alignas(16) char buffer[16];
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(buffer)), "l"(from));
  asm volatile("cp.async.commit_group; cp.async.wait_group 0; cp.async.wait_group 0;" ::: "memory");
}
