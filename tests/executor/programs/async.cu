// Asynchronous copies, TMA, mbarriers and clusters.

#include <cooperative_groups.h>
#include <cuda.h>

#include <cstring>

#include "report.cuh"

namespace cg = cooperative_groups;

// For sm_120, the driver's own code makes the copies that may reach another CTA.
#if __CUDA_ARCH_LIST__ < 1200
#define SHARED "shared::cluster"
#define WITH_CLUSTER_COPIES(...) __VA_ARGS__
#else
#define SHARED "shared::cta"
#define WITH_CLUSTER_COPIES SKIP
#endif

constexpr int threads = 64;
constexpr int tile_words = 2048;

__device__ u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void start_barrier(u64* barrier, u32 arrivals) {
  if (threadIdx.x == 0)
    asm volatile("mbarrier.init.shared.b64 [%0],%1;" ::"r"(shared_address(barrier)), "r"(arrivals) : "memory");
  asm volatile("fence.proxy.async; fence.mbarrier_init.release.cluster;" ::: "memory");
  cg::this_cluster().sync();
}

__device__ void expect_bytes(u64* barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _,[%0],%1;" ::"r"(shared_address(barrier)), "r"(bytes) : "memory");
}

__device__ void await(u64* barrier) {
  asm volatile(
      "{.reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p,[%0],0; @!p bra again;}" ::"r"(
          shared_address(barrier))
      : "memory");
}

__device__ void finish_stores() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

/// What a CTA has in shared memory. It starts with a pattern, and ends in `out`.
struct Tile {
  alignas(1024) u32 words[tile_words];
  u64 barrier;

  __device__ void fill(u32 arrivals) {
    for (int n = threadIdx.x; n < tile_words; n += threads) words[n] = 0x3c003800 + n * 0x10003 + blockIdx.x;
    start_barrier(&barrier, arrivals);
  }
  __device__ void keep(u32* out) {
    cg::this_cluster().sync();
    for (int n = threadIdx.x; n < tile_words; n += threads) out[blockIdx.x * tile_words + n] = words[n];
  }
};

/// Notes the barrier's whole state after each kind of update.
extern "C" __global__ void mbarrier_states(u32*, u32* out) {
  __shared__ Tile tile;
  tile.fill(9);
  u64* note = reinterpret_cast<u64*>(tile.words);
#define STEP(code)                                                                                                \
  asm volatile("{.reg .b64 t; .reg .b32 n; .reg .pred p; mov.b64 t,0;" code "; mov.b64 %0,t; fence.proxy.async;}" \
               : "=l"(note[0])                                                                                    \
               : "r"(shared_address(&tile.barrier))                                                               \
               : "memory");                                                                                       \
  note += 1;
// Only the upper word of a token is defined.
#define TOKEN(code) STEP(code "; and.b64 t,t,0xffffffff00000000")
#define STATE "mbarrier.arrive.shared.b64 t,[%1]"
  if (threadIdx.x == 0) {
    TOKEN(STATE)
    STEP("mbarrier.arrive.noComplete.shared.b64 t,[%1],2; mbarrier.pending_count.b64 n,t; cvt.u64.u32 t,n")
    TOKEN("mbarrier.expect_tx.shared.b64 [%1],48;" STATE)
    TOKEN("mbarrier.arrive.expect_tx.shared.b64 t,[%1],16")
    TOKEN("mbarrier.arrive_drop.shared.b64 t,[%1]")
    TOKEN("mbarrier.arrive.shared.b64 t,[%1],3")
    STEP("mbarrier.test_wait.parity.shared.b64 p,[%1],0; selp.b64 t,1,2,p")
    STEP("mbarrier.try_wait.parity.shared.b64 p,[%1],0,100; selp.b64 t,1,2,p")
    STEP("mbarrier.complete_tx.shared.b64 [%1],64; mbarrier.test_wait.parity.shared.b64 p,[%1],0; selp.b64 t,1,2,p")
    STEP(STATE "; mbarrier.test_wait.shared.b64 p,[%1],t; selp.b64 t,1,2,p")
    TOKEN(STATE)
    STEP("mbarrier.inval.shared.b64 [%1]")
  }
  tile.keep(out);
}

extern "C" __global__ void thread_copies(u32* in, u32* out) {
  __shared__ Tile tile;
  tile.fill(2 * threads);
  const u32 to = shared_address(tile.words) + threadIdx.x * 96;
  const u32* from = in + threadIdx.x * 24;
  asm volatile(
      "cp.async.ca.shared.global [%0],[%1],4; cp.async.ca.shared.global [%0+8],[%1+8],8;"
      "cp.async.cg.shared.global [%0+16],[%1+16],16; cp.async.commit_group;"
      "cp.async.cg.shared.global [%0+32],[%1+32],16,%2; cp.async.ca.shared.global [%0+48],[%1+48],8,%3;"
      "{.reg .pred p; setp.lt.u32 p,%2,8; cp.async.cg.shared.global [%0+64],[%1+64],16,p;}"
      "cp.async.mbarrier.arrive.shared.b64 [%4]; cp.async.mbarrier.arrive.noinc.shared.b64 [%4];"
      "mbarrier.arrive.shared.b64 _,[%4];" ::"r"(to),
      "l"(from), "r"(threadIdx.x % 17), "r"(threadIdx.x % 9), "r"(shared_address(&tile.barrier))
      : "memory");
  await(&tile.barrier);
  tile.keep(out);
}

/// Two CTAs fill each other's shared memory in every way, and then write to `in`.
extern "C" __global__ void __cluster_dims__(2) cluster_copies(u32* in, u32* out) {
  __shared__ Tile tile;
  tile.fill(2);
  const u32 rank = cg::this_cluster().block_rank();
  Tile* const peer = cg::this_cluster().map_shared_rank(&tile, rank ^ 1);
  const u32 own = shared_address(&tile);
  u32 other = 0;
  asm("mapa.shared::cluster.u32 %0,%1,%2;" : "=r"(other) : "r"(own), "r"(rank ^ 1));
  constexpr u32 barrier = sizeof tile.words;
  peer->words[threadIdx.x] = peer->words[64 + threadIdx.x] * 3;
  atomicAdd(&peer->words[128 + threadIdx.x % 5], threadIdx.x);
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [%0+1024],%2,[%1];"
      "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%0+1028],%2,[%1];"
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.u32 [%0+1040],{%2,%2,%2,%2},[%1];" ::"r"(
          other + threadIdx.x * 32),
      "r"(other + barrier), "r"(threadIdx.x)
      : "memory");
  if (threadIdx.x == 0) {
    expect_bytes(&tile.barrier, threads * 24 + 256 + 2 * 128 + 64 + 32);
    asm volatile(
        "cp.async.bulk.prefetch.L2.global [%2],512;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0+4096],[%2],256,[%0+8192];"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster "
        "[%3],[%2+256],128,[%0+8192],3;"
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%1+5120],[%0+6144],64,[%1+8192];"
        "cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.max.u32 "
        "[%1+5376],[%0+6400],32,[%1+8192];"
        "mbarrier.arrive.release.cluster.shared::cluster.b64 _,[%1+8192];" ::"r"(own),
        "r"(other), "l"(in + rank * 256), "r"(own + 4608 + rank * 128)
        : "memory");
    await(&tile.barrier);
    asm volatile(
        "cp.async.bulk.global.shared::cta.bulk_group [%1],[%0+7168],128;"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u64 [%1+128],[%0+7168],32;"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%1+160],[%0+7168],32;"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.f16 [%1+192],[%0+7168],32;"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.max.bf16 [%1+224],[%0+7168],32;"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.min.s32 [%1+256],[%0+7168],32;"
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.xor.b32 [%1+288],[%0+7168],32;" ::"r"(own),
        "l"(in + 1024 + rank * 256)
        : "memory");
    finish_stores();
  }
  tile.keep(out);
}

extern "C" __global__ void __maxnreg__(128) moves_registers(u32* out) {
  if (threadIdx.x < 128) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
  if (threadIdx.x >= 128) asm volatile("setmaxnreg.inc.sync.aligned.u32 208;");
  asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;");
  out[threadIdx.x] = threadIdx.x;
}

enum Copy {
  load_1d,
  load_2d,
  load_3d,
  load_4d,
  load_5d,
  multicast,
  im2col,
  store_2d,
  store_3d,
  add_2d,
  max_2d,
  store_im2col
};

struct Coordinates {
  int at[5];
};

extern "C" __global__ void __cluster_dims__(2)
    tensor_copies(const __grid_constant__ CUtensorMap map, Copy copy, Coordinates c, u32 bytes, u32* out) {
  __shared__ Tile tile;
  tile.fill(1);
#define LOAD(form, coordinates, rest) \
  "cp.async.bulk.tensor." form ".mbarrier::complete_tx::bytes" rest " [%0],[%1,{" coordinates "}],[%0+8192]"
#define COPY(kind, code)                                                                                     \
  if (copy == kind)                                                                                          \
    asm volatile(code ";" ::"r"(shared_address(&tile)), "l"(&map), "r"(c.at[0]), "r"(c.at[1]), "r"(c.at[2]), \
                 "r"(c.at[3]), "r"(c.at[4])                                                                  \
                 : "memory");
  const bool waits = copy < store_2d && (blockIdx.x == 0 || copy == multicast);
  if (threadIdx.x == 0 && waits) expect_bytes(&tile.barrier, bytes);
  if (threadIdx.x == 0 && blockIdx.x == 0) {
    COPY(load_1d, "prefetch.tensormap [%1];" LOAD("1d." SHARED ".global", "%2", ""))
    COPY(load_2d, "cp.async.bulk.prefetch.tensor.2d.L2.global [%1,{%2,%3}];" LOAD("2d." SHARED ".global", "%2,%3", ""))
    COPY(load_3d, LOAD("3d." SHARED ".global", "%2,%3,%4", ""))
    COPY(load_4d, LOAD("4d." SHARED ".global", "%2,%3,%4,%5", ""))
    COPY(load_5d, LOAD("5d." SHARED ".global", "%2,%3,%4,%5,%6", ""))
    COPY(multicast, LOAD("2d.shared::cluster.global", "%2,%3", ".multicast::cluster") ",3")
    COPY(im2col, LOAD("4d." SHARED ".global.im2col", "%2,%3,%4,%5", "") ",{1,2}")
    COPY(store_2d, "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%1,{%2,%3}],[%0]")
    COPY(store_3d, "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%1,{%2,%3,%4}],[%0]")
    COPY(max_2d, "cp.reduce.async.bulk.tensor.2d.global.shared::cta.max.bulk_group [%1,{%2,%3}],[%0]")
    COPY(add_2d, "cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%1,{%2,%3}],[%0]")
    COPY(store_im2col, "cp.async.bulk.tensor.4d.global.shared::cta.im2col_no_offs.bulk_group [%1,{%2,%3,%4,%5}],[%0]")
    finish_stores();
  }
  if (waits) await(&tile.barrier);
  tile.keep(out);
}

struct TensorCase {
  const char* name;
  Copy copy;
  CUtensorMapDataType type;
  int element_bytes;
  std::vector<cuuint64_t> sizes;
  /// For im2col, the channels and the pixels.
  std::vector<cuuint32_t> box;
  Coordinates start;
  CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_NONE;
  std::vector<cuuint32_t> steps = {1, 1, 1, 1, 1};
  CUtensorMapFloatOOBfill fill = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
};

template <class Function>
Function driver_function(const char* name) {
  void* function = nullptr;
  CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
  return reinterpret_cast<Function>(function);
}

std::vector<u32> finite_words(std::size_t count) { return random_items<u32>(count, 0xbbffbbff); }

void run(const TensorCase& one) {
  std::vector<cuuint64_t> strides{one.sizes[0] * one.element_bytes};
  for (std::size_t d = 1; d < one.sizes.size(); ++d) strides.push_back(strides.back() * one.sizes[d]);
  const Buffer<u32> tensor(finite_words(strides.back() / 4));
  const bool pixels = one.copy == im2col || one.copy == store_im2col;
  u32 bytes = one.element_bytes;
  for (std::size_t d = 0; d < one.box.size(); ++d)
    bytes *= pixels || d == 0 ? one.box[d] : (one.box[d] - 1) / one.steps[d] + 1;

  CUtensorMap map{};
  const int corner[] = {one.copy == im2col ? -1 : 0, one.copy == im2col ? -1 : 0};
  const CUresult result = pixels
                              ? driver_function<decltype(&cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col")(
                                    &map, one.type, one.sizes.size(), tensor, one.sizes.data(), strides.data(), corner,
                                    corner, one.box[0], one.box[1], one.steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                                    one.swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE, one.fill)
                              : driver_function<decltype(&cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled")(
                                    &map, one.type, one.sizes.size(), tensor, one.sizes.data(), strides.data(),
                                    one.box.data(), one.steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, one.swizzle,
                                    CU_TENSOR_MAP_L2_PROMOTION_L2_128B, one.fill);
  std::printf("%s: encoding | %d\n", one.name, result);
  if (result != CUDA_SUCCESS) return;
  // The first eight bytes are the tensor's address.
  report(one.name + std::string(": map"), reinterpret_cast<const char*>(&map) + 8, sizeof map - 8);
  const Buffer<u32> out(2 * tile_words);
  tensor_copies<<<2, threads>>>(map, one.copy, one.start, bytes, out);
  report(one.name, one.copy < store_2d ? out.read() : tensor.read());
}

int main() {
  for (const auto& [name, kernel] : {std::pair("mbarrier states", &mbarrier_states),
                                     {"copies by threads", thread_copies},
                                     WITH_CLUSTER_COPIES({"copies in a cluster", cluster_copies})}) {
    const Buffer<u32> in(finite_words(tile_words));
    const Buffer<u32> out(2 * tile_words);
    kernel<<<2, threads>>>(in, out);
    report(name + std::string(": shared"), out.read());
    report(name + std::string(": global"), in.read());
  }

  constexpr auto u8s = CU_TENSOR_MAP_DATA_TYPE_UINT8;
  constexpr auto halves = CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  constexpr auto bfloats = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
  constexpr auto floats = CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  constexpr auto none = CU_TENSOR_MAP_SWIZZLE_NONE;
  constexpr auto nan = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA;
  const std::vector<cuuint32_t> ones(5, 1);
  const TensorCase cases[] = {
      {"1D, past the end", load_1d, u8s, 1, {400}, {256}, {{208}}},
      {"2D, before the start", load_2d, floats, 4, {40, 30}, {12, 9}, {{-4, -2}}},
      {"2D, swizzle 32", load_2d, halves, 2, {80, 30}, {16, 20}, {{8, 15}}, CU_TENSOR_MAP_SWIZZLE_32B},
      {"2D, swizzle 64", load_2d, bfloats, 2, {80, 30}, {32, 20}, {{56, 1}}, CU_TENSOR_MAP_SWIZZLE_64B},
      {"2D, swizzle 128", load_2d, floats, 4, {512, 300}, {32, 20}, {{8, 3}}, CU_TENSOR_MAP_SWIZZLE_128B},
      {"2D, rows narrower than the swizzle",
       load_2d,
       floats,
       4,
       {40, 30},
       {8, 20},
       {{8, 3}},
       CU_TENSOR_MAP_SWIZZLE_128B},
      {"2D, floats filled with NaN", load_2d, floats, 4, {40, 30}, {12, 9}, {{32, 25}}, none, ones, nan},
      {"2D, halves filled with NaN", load_2d, halves, 2, {40, 30}, {16, 9}, {{32, 25}}, none, ones, nan},
      {"2D, doubles filled with NaN",
       load_2d,
       CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
       8,
       {40, 30},
       {12, 9},
       {{32, 25}},
       none,
       ones,
       nan},
      {"2D, TF32", load_2d, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, 4, {40, 30}, {32, 30}, {{0, 0}}},
      {"2D, a box that is too wide", load_2d, floats, 4, {40, 30}, {64, 2}, {{0, 0}}, CU_TENSOR_MAP_SWIZZLE_128B},
      {"3D, with steps",
       load_3d,
       CU_TENSOR_MAP_DATA_TYPE_INT64,
       8,
       {10, 12, 9},
       {4, 7, 6},
       {{2, 3, 5}},
       none,
       {1, 2, 3}},
      {"4D", load_4d, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, {16, 4, 5, 3}, {16, 3, 2, 2}, {{0, 2, 4, 1}}},
      {"5D", load_5d, halves, 2, {16, 4, 5, 3, 4}, {8, 3, 2, 2, 3}, {{8, 2, -1, 1, 2}}},
      {"multicast", multicast, floats, 4, {40, 30}, {16, 8}, {{4, 4}}, CU_TENSOR_MAP_SWIZZLE_64B},
      {"im2col", im2col, halves, 2, {32, 7, 5, 2}, {16, 50}, {{8, 2, 1, 0}}, CU_TENSOR_MAP_SWIZZLE_32B},
      {"store, past the end", store_2d, halves, 2, {80, 30}, {64, 16}, {{32, 20}}, CU_TENSOR_MAP_SWIZZLE_128B},
      {"store 3D", store_3d, CU_TENSOR_MAP_DATA_TYPE_UINT32, 4, {16, 6, 5}, {8, 4, 3}, {{4, 3, 1}}},
      {"maximum of integers", max_2d, CU_TENSOR_MAP_DATA_TYPE_INT32, 4, {40, 30}, {16, 8}, {{28, 4}}},
      {"add floats", add_2d, floats, 4, {40, 30}, {16, 8}, {{28, 4}}},
      {"add bfloats", add_2d, bfloats, 2, {40, 30}, {16, 8}, {{8, 4}}},
      {"store im2col", store_im2col, halves, 2, {32, 7, 5, 2}, {16, 50}, {{16, 2, 1, 0}}},
  };
  for (const TensorCase& one : cases) {
    if (one.copy != multicast || __CUDA_ARCH_LIST__ < 1200) run(one);
  }

  const Buffer<u32> out(256);
  moves_registers<<<1, 256>>>(out);
  report("moving registers", out.read());
}
