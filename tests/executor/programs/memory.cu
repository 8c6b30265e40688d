// Loads, stores and atomics in every space, special registers, and control flow.

#include <cooperative_groups.h>

#include "report.cuh"

namespace cg = cooperative_groups;

constexpr int threads = 64;
/// Each thread has this many bytes to itself.
constexpr int slot = 16;

// A case is a piece of PTX. M is the address of the thread's slot, which holds random bytes. The operands are B and C,
// or their lower parts b, c, hb and hc. It may write D, E, d and hd.
// Other compilers than that for sm_90 move a `.nc` load before the store that fills the slot, as they may.
// clang-format off
#define ACCESSES(X, space) \
  X("ld" space ".u8 d,[M+3]") X("ld" space ".s8 d,[M+5]") X("ld" space ".u16 d,[M+6]") X("ld" space ".s16 d,[M+2]") \
  X("ld" space ".u32 d,[M+4]") X("ld" space ".u64 D,[M+8]") X("ld" space ".v2.u64 {D,E},[M]") \
  X("st" space ".u8 [M+7],b") X("st" space ".u16 [M+2],b") X("st" space ".u32 [M+12],b") X("st" space ".u64 [M+8],B") \
  X("st" space ".v2.u64 [M],{B,C}") X("st" space ".v2.u64 [M],{0,0}")
#define UPDATES(X, space) \
  X("atom" space ".add.u32 d,[M],b") X("atom" space ".add.u32 d,[M],1") X("atom" space ".add.u64 D,[M],B") \
  X("atom" space ".min.s32 d,[M],b") X("atom" space ".max.u32 d,[M],b") X("atom" space ".max.s64 D,[M],B") \
  X("atom" space ".min.u64 D,[M],B") X("atom" space ".and.b32 d,[M],b") X("atom" space ".or.b64 D,[M],B") \
  X("atom" space ".xor.b32 d,[M],b") X("atom" space ".inc.u32 d,[M],b") X("atom" space ".dec.u32 d,[M],b") \
  X("atom" space ".exch.b32 d,[M],b") X("atom" space ".exch.b64 D,[M],B") X("atom" space ".cas.b32 d,[M],b,c") \
  X("atom" space ".cas.b64 D,[M],B,C") X("atom" space ".cas.b16 hd,[M],hb,hc") X("atom" space ".add.f32 d,[M],b") \
  X("atom" space ".add.f64 D,[M],B") X("atom" space ".add.noftz.f16x2 d,[M],b") \
  SINCE_90(X("atom" space ".add.noftz.bf16x2 d,[M],b")) X("atom" space ".add.noftz.f16 hd,[M+2],hb") \
  X("red" space ".add.u32 [M],b") X("red" space ".add.u32 [M],1") X("red" space ".add.f32 [M],b") \
  X("red" space ".max.s32 [M],b") X("red" space ".add.f64 [M],B") SINCE_90(X("red" space ".add.noftz.bf16x2 [M],b")) \
  SINCE_90(X(".reg .b128 W,V; mov.b128 W,{B,C}; atom" space ".exch.b128 V,[M],W; mov.b128 {D,E},V")) \
  SINCE_90(X(".reg .b128 W,V; mov.b128 W,{B,C}; mov.b128 V,{C,B}; atom" space ".cas.b128 V,[M],W,V; mov.b128 {D,E},V"))
#define GLOBAL_CASES(X) \
  ACCESSES(X, ".global") UPDATES(X, ".global") ONLY_90(X("ld.global.nc.L1::no_allocate.L2::256B.u32 d,[M]")) \
  X("ld.global.cs.u32 d,[M]") X("ld.global.lu.u32 d,[M]") X("ld.global.L1::evict_last.L2::64B.u32 d,[M]") \
  X("ld.global.L1::evict_unchanged.u32 d,[M]") X("ld.acquire.sys.global.u32 d,[M]") \
  X("ld.relaxed.cta.global.u32 d,[M]") X("ld.mmio.relaxed.sys.global.u32 d,[M]") \
  SINCE_90(X("st.release.cluster.global.u32 [M],b")) X("st.global.cs.u32 [M],b") X("st.global.wt.u32 [M],b") \
  X("prefetch.global.L2 [M]") X("prefetch.global.L1 [M]") ONLY_90(X("ld.global.nc.L2::128B.v2.u64 {D,E},[M]")) \
  X("pmevent 1; fence.sc.sys; ld.relaxed.gpu.global.u64 D,[M]") \
  X("createpolicy.fractional.L2::evict_last.b64 E,0.5; ld.global.L2::cache_hint.u32 d,[M],E; mov.b64 E,0") \
  SINCE_90(X("red.global.add.v2.f32 [M],{b,c}")) \
  SINCE_90(X(".reg .b32 t; atom.global.add.v4.f32 {d,t,t,t},[M],{b,c,c,b}")) \
  SINCE_90(X("red.global.add.noftz.v2.f16x2 [M],{b,c}")) SINCE_90(X("red.global.max.noftz.v4.bf16x2 [M],{b,c,c,b}")) \
  SINCE_90(X(".reg .b16 t; atom.global.min.noftz.v2.f16 {hd,t},[M],{hb,hc}")) \
  X("atom.acq_rel.sys.global.add.u32 d,[M],b") X("st.volatile.global.u32 [M],b; ld.global.u32 d,[M]") \
  X("red.global.add.u32 [M],b; ld.global.u64 D,[M]")
#define SHARED_CASES(X) \
  ACCESSES(X, ".shared") UPDATES(X, ".shared") X("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {d},[M]") \
  X(".reg .b32 t<4>; ldmatrix.sync.aligned.m8n8.x4.shared.b16 {t0,t1,t2,t3},[M]; mov.b64 D,{t0,t1}; " \
    "mov.b64 E,{t2,t3}") \
  X(".reg .b32 t<2>; ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {t0,t1},[M]; mov.b64 D,{t0,t1}") \
  SINCE_90(X("stmatrix.sync.aligned.m8n8.x2.shared.b16 [M],{b,c}")) \
  SINCE_90(X("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [M],{b,c,c,b}"))
#define SPACE_TESTS(X) \
  X(".reg .pred q; isspacep.shared q,M; selp.b32 d,1,2,q; isspacep.global q,M; selp.b64 D,1,2,q; " \
    "isspacep.local q,M; selp.b64 E,1,2,q")
#define GENERIC_CASES(X) ACCESSES(X, "") UPDATES(X, "") SPACE_TESTS(X)
#define LOCAL_CASES(X) ACCESSES(X, ".local") X("prefetch.local.L1 [M]")
#define GENERIC_LOCAL_CASES(X) ACCESSES(X, "") SPACE_TESTS(X)

#define RUN(code) {                                                                                          \
    *memory = start;                                                                                         \
    __syncwarp();                                                                                            \
    ulonglong2 result;                                                                                       \
    asm volatile("{.reg .b64 M,B,C,D,E,T; .reg .b32 b,c,d,e; .reg .b16 hb,hc,hd;"                            \
                 "mov.b64 M,%2; mov.b64 B,%3; mov.b64 C,%4; cvt.u32.u64 b,B; cvt.u32.u64 c,C;"               \
                 "cvt.u16.u32 hb,b; cvt.u16.u32 hc,c; mov.b64 D,0; mov.b64 E,0; mov.b32 d,0; mov.b16 hd,0;"  \
                 "{" code ";} cvt.u32.u16 e,hd; mov.b64 T,{d,e}; xor.b64 %0,D,T; mov.b64 %1,E;}"                  \
                 : "=l"(result.x), "=l"(result.y) : "l"(address), "l"(operands.x), "l"(operands.y) : "memory"); \
    __syncwarp();                                                                                            \
    out[threadIdx.x] = result;                                                                               \
    out[threads + threadIdx.x] = *memory;                                                                    \
    out += 2 * threads;                                                                                      \
  }
#define NAME(code) code,
// `where` chooses the space, in a way that the compiler cannot follow. Half the threads find their operands in memory,
// so that a compare-and-swap succeeds.
#define KERNEL(name, place, to_address, cases)                                                 \
  extern "C" __global__ void name(const ulonglong2* in, ulonglong2* global, ulonglong2* out, int where) { \
    __shared__ ulonglong2 shared[threads];                                                     \
    ulonglong2 local[3];                                                                       \
    ulonglong2* const places[] = {global + threadIdx.x, shared + threadIdx.x, local + where};  \
    ulonglong2* const memory = place;                                                          \
    const u64 address = to_address(memory);                                                    \
    const ulonglong2 start = in[threadIdx.x];                                                  \
    const ulonglong2 operands = in[threadIdx.x % 2 * threads + threadIdx.x];                   \
    cases                                                                                      \
  }
// clang-format on

KERNEL(in_global, places[0], __cvta_generic_to_global, GLOBAL_CASES(RUN))
KERNEL(in_shared, places[1], __cvta_generic_to_shared, SHARED_CASES(RUN))
KERNEL(in_local, places[2], __cvta_generic_to_local, LOCAL_CASES(RUN))
KERNEL(in_generic, places[where], reinterpret_cast<u64>, GENERIC_CASES(RUN))
KERNEL(in_generic_local, places[where], reinterpret_cast<u64>, GENERIC_LOCAL_CASES(RUN))

void run(void (*kernel)(const ulonglong2*, ulonglong2*, ulonglong2*, int), int where, const std::string& space,
         const std::vector<const char*>& cases) {
  std::vector<u64> words = random_items<u64>(4 * threads);
  // Some are denormal as floats, and some are alike in size, so that their sums round.
  for (std::size_t n = 0; n < words.size(); ++n) words[n] &= n % 32 < 8 ? 0x807f83ff807f83ff : ~0ULL;
  for (std::size_t n = 0; n < words.size(); ++n)
    words[n] = n % 32 < 20 ? words[n] : (words[n] & 0x80ff8fff80ff8fff) | 0x3f0030003f003000;
  const Buffer<u64> in(words);
  const Buffer<ulonglong2> global(threads);
  const Buffer<ulonglong2> out(cases.size() * 2 * threads);
  kernel<<<1, threads>>>(reinterpret_cast<ulonglong2*>(static_cast<u64*>(in)), global, out, where);
  const std::vector<ulonglong2> results = out.read();
  dump("operands", words.data(), words.size() * sizeof(u64));
  for (std::size_t n = 0; n < cases.size(); ++n)
    report(space + cases[n], &results[n * 2 * threads], 2 * threads * slot);
}

// Variables, constants and parameters.

__constant__ short table[8] = {-1, 2, -3, 4, -5, 6, -7, 8};
__device__ int counter = 40;
__device__ int* const counter_address = &counter;

struct Parameters {
  signed char bytes[13];
  u64 words[5];
};

__noinline__ __device__ u64 read_through(const u64* words, const short* constants, int n) {
  return words[n % 5] + constants[n % 8];
}

extern "C" __global__ void variables(const __grid_constant__ Parameters given, int n, u64* out) {
  out += threadIdx.x * 6;
  out[0] = table[threadIdx.x % 8];
  out[1] = table[n] + given.bytes[n];
  out[2] = given.bytes[threadIdx.x % 13];
  out[3] = given.words[threadIdx.x % 5];
  out[4] = *counter_address;
  out[5] = read_through(threadIdx.x % 2 == 0 ? given.words : out - 6 * threadIdx.x + 6 * threads, table, threadIdx.x);
}

// Special registers.

// clang-format off
#define SPECIAL_REGISTERS(X) \
  X(tid.x) X(tid.y) X(tid.z) X(ntid.x) X(ntid.y) X(ntid.z) X(ctaid.x) X(ctaid.y) X(ctaid.z) X(nctaid.x) X(nctaid.y) \
  X(nctaid.z) X(laneid) ONLY_90(X(nwarpid)) SINCE_90(X(clusterid.x)) SINCE_90(X(clusterid.y)) SINCE_90(X(clusterid.z)) \
  SINCE_90(X(nclusterid.x)) SINCE_90(X(nclusterid.y)) SINCE_90(X(nclusterid.z)) SINCE_90(X(cluster_ctaid.x)) \
  SINCE_90(X(cluster_ctaid.y)) SINCE_90(X(cluster_ctaid.z)) SINCE_90(X(cluster_nctaid.x)) \
  SINCE_90(X(cluster_nctaid.y)) SINCE_90(X(cluster_nctaid.z)) SINCE_90(X(cluster_ctarank)) \
  SINCE_90(X(cluster_nctarank)) X(dynamic_smem_size) X(total_smem_size) SINCE_90(X(aggr_smem_size)) \
  X(reserved_smem_offset_begin) X(reserved_smem_offset_end) X(reserved_smem_offset_cap)
#define READ_SPECIAL(name) asm volatile("mov.u32 %0,%%" #name ";" : "=r"(value)); *out = value; out += size;
#define NAME_SPECIAL(name) #name,
// clang-format on

extern "C" __global__ void specials(u32* out) {
  const u32 size = cg::this_grid().size();
  out += cg::this_grid().thread_rank();
  u32 value = 0;
  SPECIAL_REGISTERS(READ_SPECIAL)
  value = 0;
  SINCE_90(asm volatile("{.reg .pred q; mov.pred q,%%is_explicit_cluster; selp.u32 %0,1,0,q;}" : "=r"(value));)
  u32 sm, sms, warp;
  asm volatile("mov.u32 %0,%%smid; mov.u32 %1,%%nsmid; mov.u32 %2,%%warpid;" : "=r"(sm), "=r"(sms), "=r"(warp));
  u64 before, after;
  asm volatile("mov.u64 %0,%%globaltimer;" : "=l"(before));
  u32 tick, later_tick;
  asm volatile("mov.u32 %0,%%clock;" : "=r"(tick));
  for (const long long start = clock64(); clock64() - start < 5000;) __nanosleep(100);
  asm volatile("mov.u64 %0,%%globaltimer;" : "=l"(after));
  asm volatile("mov.u32 %0,%%clock;" : "=r"(later_tick));
  *out = value | (sm < sms) << 1 | (warp < 64) << 2 | (after > before) << 3 | (later_tick - tick >= 5000) << 4;
}

void run_specials(const std::string& title, dim3 cluster, std::size_t shared_bytes) {
  const std::vector<const char*> names{SPECIAL_REGISTERS(NAME_SPECIAL) "others"};
  cudaLaunchAttribute attribute{.id = cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
  const cudaLaunchConfig_t config{{6, 4, 2}, {5, 3, 3}, shared_bytes, nullptr, &attribute, cluster.x > 1 ? 1U : 0U};
  constexpr std::size_t size = 48 * 45;
  const Buffer<u32> out(names.size() * size);
  CHECK(cudaLaunchKernelEx(&config, specials, static_cast<u32*>(out)));
  const std::vector<u32> results = out.read();
  for (std::size_t n = 0; n < names.size(); ++n) report(title + names[n], &results[n * size], size * sizeof(u32));
}

// Control flow.

__noinline__ __device__ u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__noinline__ __device__ u32 twice(u32 n) { return 2 * n; }
__noinline__ __device__ u32 square(u32 n) { return n * n; }
__device__ u32 (*functions[3])(u32) = {fibonacci, twice, square};

struct Shape {
  __device__ virtual u32 area(u32 side) const { return side * side; }
};
struct Triangle : Shape {
  __device__ u32 area(u32 side) const override { return side * side / 2; }
};

extern "C" __global__ void calls(const u32* in, u32* out) {
  const u32 n = in[threadIdx.x];
  const Shape shape;
  const Triangle triangle;
  const Shape* volatile chosen = n % 2 == 0 ? &shape : &triangle;
  auto* const heap = static_cast<u32*>(malloc(8 + n % 64));
  heap[1] = functions[n % 3](n % 11);
  out[threadIdx.x] = fibonacci(n % 9) + 100 * heap[1] + 10000 * chosen->area(n % 50);
  free(heap);
}

extern "C" __global__ void branches(const u32* in, u32* out) {
  u32 n = in[threadIdx.x];
  u32 sum = 0;
  for (u32 turn = 0; turn < n % 7 + 3; ++turn) {
    // clang-format off
    switch ((n >> turn) % 9) {
      case 0: sum += in[turn]; break;
      case 1: sum ^= in[sum % threads] * 3; break;
      case 2: sum = sum / (turn + 1) + 5; continue;
      case 3: sum -= in[n % threads] >> 3; break;
      case 4: if (sum % 4 == 0) goto done; break;
      case 5: sum = __brev(sum) + in[1]; break;
      case 6: while (sum % 8 != 0) sum += in[sum % threads] | 1, sum >>= 1; break;
      case 7: if (sum % 16 == 1) return; break;
      default: sum *= 7;
    }
    // clang-format on
    sum += turn;
  }
done:
  out[threadIdx.x] = sum;
}

/// All lanes take the same side, so the compiler can keep the choice in uniform registers.
extern "C" __global__ void uniform_branches(u32 first, const u32* in, u32* out) {
  u32 sum = in[threadIdx.x];
#pragma unroll 1
  for (u32 turn = first; turn < first + 12; ++turn) {
    // clang-format off
    switch (turn) {
      case 1: sum += in[turn]; break;
      case 2: sum ^= in[sum % threads] * 3; break;
      case 3: sum = sum / (turn + 1) + 5; break;
      case 4: sum -= in[sum % 7] >> 3; break;
      case 5: sum = __brev(sum) + in[1]; break;
      case 6: sum = __popc(sum) * in[2]; break;
      case 7: sum |= in[sum % 5] << 9; break;
      case 8: sum += __shfl_xor_sync(~0U, sum, 1); break;
      default: sum *= 7;
    }
    // clang-format on
  }
  out[threadIdx.x] = sum;
}

/// Lanes meet at exchanges from different places in the code.
extern "C" __global__ void meetings(const u32* in, u32* out) {
  __shared__ u32 shared[threads];
  u32 value = in[threadIdx.x];
  if (value % 3 == 0) {
    shared[threadIdx.x] = value * 5;
    __syncwarp();
    value = __shfl_xor_sync(~0U, shared[threadIdx.x ^ 2] + in[value % threads], 1);
    value += __ballot_sync(~0U, value % 2 == 0);
  } else {
    shared[threadIdx.x] = in[value % 5];
    __syncwarp();
    value = __shfl_xor_sync(~0U, value / 7 + shared[threadIdx.x ^ 4], 3);
    value ^= __ballot_sync(~0U, value % 5 == 0);
  }
  const u32 peers = __match_any_sync(~0U, value % 4);
  value += __reduce_add_sync(peers, value) + __shfl_sync(peers, value, __ffs(peers) - 1);
  value += __syncthreads_count(value % 2) + 100 * __syncthreads_and(value > 5) + 1000 * __syncthreads_or(value < 5);
  shared[threadIdx.x] = value;
  if (threadIdx.x < 32) asm volatile("bar.arrive %0,%1;" ::"r"(in[0] % 2 + 1), "r"(blockDim.x) : "memory");
  if (threadIdx.x >= 32) asm volatile("bar.sync %0,64;" ::"r"(in[0] % 2 + 1) : "memory");
  out[threadIdx.x] = threadIdx.x < 32 ? value : shared[threadIdx.x - 32];
}

/// Every thread takes a lock, first among its CTA and then among the grid, and the grid then meets.
extern "C" __global__ void locks(u32* out) {
  __shared__ u32 lock;
  __shared__ volatile u32 count;
  lock = 0;
  count = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1) != 0) continue;
  count = count + threadIdx.x;
  __threadfence_block();
  atomicExch(&lock, 0);
  __syncthreads();
  while (atomicCAS(out, 0, 1) != 0) continue;
  __threadfence();
  static_cast<volatile u32*>(out)[1] = static_cast<volatile u32*>(out)[1] + count;
  __threadfence();
  atomicExch(out, 0);
  cg::this_grid().sync();
  out[2 + blockIdx.x] = out[1];
}

void run_control_flow() {
  const Buffer<u32> in(random_items<u32>(threads));
  for (const auto& [name, kernel] : {std::pair("calls", &calls), {"branches", branches}, {"meetings", meetings}}) {
    const Buffer<u32> out(threads);
    kernel<<<1, threads>>>(in, out);
    report(name, out.read());
  }
  const Buffer<u32> sums(threads);
  uniform_branches<<<1, threads>>>(0, in, sums);
  report("uniform branches", sums.read());

  const Buffer<u32> out(2 + 3);
  u32* pointer = out;
  void* arguments[] = {&pointer};
  CHECK(cudaLaunchCooperativeKernel(locks, 3, threads, arguments));
  report("locks", out.read());
}

int main() {
  run(in_global, 0, "", {GLOBAL_CASES(NAME)});
  run(in_shared, 1, "", {SHARED_CASES(NAME)});
  run(in_local, 2, "", {LOCAL_CASES(NAME)});
  run(in_generic, 0, "to global: ", {GENERIC_CASES(NAME)});
  run(in_generic, 1, "to shared: ", {GENERIC_CASES(NAME)});
  run(in_generic_local, 2, "to local: ", {GENERIC_LOCAL_CASES(NAME)});

  const Buffer<u64> out(threads * 6 + 5);
  variables<<<1, threads>>>({{1, -2, 3, -4, 5, -6, 7, -8, 9, -10, 11, -12, 13}, {11, 22, 33, 44, ~0ULL}}, 3, out);
  report("variables", out.read());
  run_specials("", 1, 0);
  SINCE_90(run_specials("in clusters: ", {2, 2, 2}, 1000);)
  run_control_flow();
}
