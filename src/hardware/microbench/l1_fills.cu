// How much of the data banks' time a global access takes. Reads of shared memory keep the banks busy, so whatever else
// uses them lengthens a round by as much.
#include "async.cuh"

constexpr unsigned kThreads = 1024;
constexpr unsigned kRounds = 256;
constexpr unsigned kSharedReads = 8;

enum class Access { kNone, kLoad, kLoadPastL1, kLoadWord, kAsyncCopy, kAsyncCopyThroughL1, kStore };

template <Access Kind>
__device__ __forceinline__ void access(char* global, unsigned shared, uint4& v) {
  if (Kind == Access::kLoad)
    asm volatile("ld.global.v4.u32 {%0,%1,%2,%3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(global));
  if (Kind == Access::kLoadPastL1)
    asm volatile("ld.global.cg.v4.u32 {%0,%1,%2,%3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(global));
  if (Kind == Access::kLoadWord) v.x = load_through_l1(global);
  if (Kind == Access::kAsyncCopy) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(global));
  if (Kind == Access::kAsyncCopyThroughL1)
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(global));
  if (Kind == Access::kStore) asm volatile("st.global.v4.u32 [%0], {%1,%1,%1,%1};" ::"l"(global), "r"(shared));
}

__device__ __forceinline__ unsigned read_shared(unsigned shared) {
  unsigned sum = 0;
#pragma unroll
  for (unsigned n = 0; n < kSharedReads; ++n) {
    uint4 v;
    asm volatile("ld.volatile.shared.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"(shared));
    sum += v.x ^ v.y ^ v.z ^ v.w;
  }
  return sum;
}

// `wrap` + 1 bytes are gone through again and again.
template <Access Kind>
__global__ void beside_shared_reads(char* memory, unsigned stride, unsigned wrap, unsigned* cycles) {
  __shared__ uint4 tile[2 * kThreads];
  const unsigned shared = __cvta_generic_to_shared(tile + threadIdx.x);
  unsigned sum = 0;
  __syncthreads();
  const unsigned start = now();
#pragma unroll 2
  for (unsigned round = 0; round < kRounds; ++round) {
    uint4 loaded{};
    access<Kind>(memory + ((round * kThreads + threadIdx.x) * stride & wrap), shared + sizeof(tile) / 2, loaded);
    sum += read_shared(shared);
    sum += loaded.x ^ loaded.y ^ loaded.z ^ loaded.w;
  }
  asm volatile("cp.async.wait_all;");
  if (sum == kNever) *cycles = sum;
  __syncthreads();
  if (threadIdx.x == 0) *cycles = now() - start;
}

#if SINCE_HOPPER
// The same, while the last warp has TMA bring in `bytes` for each round of each warp.
__global__ void bulk_copies_beside_shared_reads(char* memory, unsigned bytes, unsigned* cycles) {
  constexpr unsigned kReaders = kThreads / kWarpSize - 1;
  __shared__ uint4 tile[2 * kThreads];
  __shared__ uint64_t word;
  const Mbarrier landed{shared_address(&word)};
  const SharedAddress shared = shared_address(tile + threadIdx.x);
  if (threadIdx.x == 0) landed.init(1);
  unsigned sum = 0;
  __syncthreads();
  const unsigned start = now();
#pragma unroll 1
  for (unsigned round = 0; round < kRounds; ++round) {
    if (threadIdx.x < kReaders * kWarpSize) {
      sum += read_shared(shared);
    } else if (bytes > 0 && elect_one()) {
      landed.arrive_expecting(kReaders * bytes);
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                   :
                   : "r"(shared_address(tile + kThreads)), "l"(memory), "r"(kReaders * bytes), "r"(landed.address)
                   : "memory");
      landed.wait(round);
    }
  }
  if (sum == kNever) *cycles = sum;
  __syncthreads();
  if (threadIdx.x == 0) *cycles = (now() - start) / kReaders;
}

void bulk_fill(unsigned bytes) {
  const Buffer<char> memory(MiB);
  const Buffer<unsigned> cycles(1);
  for (int pass = 0; pass < 2; ++pass)
    bulk_copies_beside_shared_reads<<<1, kThreads>>>(memory.data(), bytes, cycles.data());
  report("l1_fill", text("UBLKCP bytes=", bytes), 1.0 * cycles.read()[0] / kRounds, "cycles/round");
}
#endif

template <Access Kind>
void l1_fill(const char* name, unsigned stride) {
  constexpr unsigned kHitBytes = 32 * KiB;
  constexpr unsigned kMissBytes = 8 * MiB;
  static const Buffer<char> memory(kMissBytes);
  static const Buffer<unsigned> cycles(1);
  for (const unsigned bytes : {kHitBytes, kMissBytes}) {
    for (int pass = 0; pass < 2; ++pass)
      beside_shared_reads<Kind><<<1, kThreads>>>(memory.data(), stride, bytes - 1, cycles.data());
    report("l1_fill", text(name, " stride=", stride, bytes == kHitBytes ? " in=l1" : " in=l2"),
           1.0 * cycles.read()[0] / kRounds / (kThreads / kWarpSize), "cycles/round");
  }
}

int main() {
  measure_sm_ghz();
  l1_fill<Access::kNone>("none", 0);
#if SINCE_HOPPER
  for (const unsigned bytes : {0, 256, 512}) bulk_fill(bytes);
#endif
  for (const unsigned stride : {4, 16, 32, 160}) l1_fill<Access::kLoadWord>("LDG_32", stride);
  for (const unsigned stride : {16, 32}) {
    l1_fill<Access::kLoad>("LDG_128", stride);
    l1_fill<Access::kLoadPastL1>("LDG_128_cg", stride);
    l1_fill<Access::kAsyncCopy>("LDGSTS_cg", stride);
    l1_fill<Access::kAsyncCopyThroughL1>("LDGSTS_ca", stride);
    l1_fill<Access::kStore>("STG_128", stride);
  }
}
