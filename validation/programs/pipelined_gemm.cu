// A warp-specialised matrix product, for asking what stages, tiles and clusters do. One warp loads tiles with TMA, and
// two warpgroups multiply them. The CTAs of a cluster share their tile of B.
#include "../../src/hardware/microbench/tma.cuh"
#include "../../src/hardware/microbench/warpgroup.cuh"
#include "cases.cuh"

constexpr unsigned kSide = 2048, kDepth = 2048;
constexpr unsigned kTileRows = 128, kStep = 64, kRowBytes = 2 * kStep;
constexpr unsigned kConsumers = 2;
constexpr unsigned kThreads = (kConsumers + 1) * kWarpgroupThreads;

struct Design {
  unsigned columns, stages, cluster;

  __host__ __device__ unsigned stage_bytes() const { return (kTileRows + columns) * kRowBytes; }
};

// A stage is full when its bytes have come, and empty when the consumers of all CTAs that it feeds have let go.
struct Pipeline {
  Design design;
  SharedAddress tiles, barriers;

  __device__ SharedAddress a(unsigned stage) const { return tiles + stage * design.stage_bytes(); }
  __device__ SharedAddress b(unsigned stage) const { return a(stage) + kTileRows * kRowBytes; }
  __device__ Mbarrier full(unsigned stage) const { return {barriers + 16 * stage}; }
  __device__ Mbarrier empty(unsigned stage) const { return {barriers + 16 * stage + 8}; }
};

// Without a deadline, as libraries wait.
__device__ __forceinline__ void await(Mbarrier barrier, unsigned phase) {
  while (!barrier.try_wait(phase)) continue;
}

__device__ void produce(const Pipeline& pipeline, const CUtensorMap* a, const CUtensorMap* b) {
  const auto [columns, stages, cluster] = pipeline.design;
  const unsigned share = columns / cluster, first = cluster_rank() * share;
  for (unsigned k = 0, stage = 0, round = 0; k < kDepth; k += kStep) {
    if (round > 0) await(pipeline.empty(stage), round - 1);
    const Mbarrier full = pipeline.full(stage);
    full.arrive_expecting(pipeline.design.stage_bytes());
    load_box(pipeline.a(stage), a, k, blockIdx.x * kTileRows, full);
    const SharedAddress to = pipeline.b(stage) + first * kRowBytes;
    const unsigned row = blockIdx.y * columns + first;
    cluster == 1 ? load_box(to, b, k, row, full) : multicast_box(to, b, k, row, full, (1 << cluster) - 1);
    if (++stage == stages) stage = 0, ++round;
  }
}

template <int Columns>
__device__ void consume(const Pipeline& pipeline, unsigned consumer, uint4* c) {
  Product<Type::kF16, Source::kShared, Columns> product(pipeline.barriers - 4);
  for (unsigned k = 0, stage = 0, previous = 0, round = 0; k < kDepth; k += kStep) {
    await(pipeline.full(stage), round);
    begin_group();
#pragma unroll
    for (unsigned offset = 0; offset < kRowBytes; offset += 32) {
      product.a_matrix = matrix_descriptor(pipeline.a(stage) + consumer * 64 * kRowBytes + offset);
      product.b_matrix = matrix_descriptor(pipeline.b(stage) + offset);
      product.add();
    }
    close_group();
    wait_for_groups<1>();
    const unsigned rank = threadIdx.x % kWarpgroupThreads;
    if (k > 0 && rank < pipeline.design.cluster) pipeline.empty(previous).arrive_in(rank);
    previous = stage;
    if (++stage == pipeline.design.stages) stage = 0, ++round;
  }
  wait_for_groups<0>();
  // The result is stored as the registers hold it.
  const unsigned group = (blockIdx.y * gridDim.x + blockIdx.x) * kConsumers + consumer;
  uint4* out = c + group * 16 * Columns + threadIdx.x % kWarpgroupThreads;
#pragma unroll
  for (int i = 0; i < Columns / 2; i += 4, out += kWarpgroupThreads) {
    asm volatile("" : "+r"(product.d[i]), "+r"(product.d[i + 1]), "+r"(product.d[i + 2]), "+r"(product.d[i + 3]));
    *out = {product.d[i], product.d[i + 1], product.d[i + 2], product.d[i + 3]};
  }
}

template <int Columns>
__global__ void __launch_bounds__(kThreads)
    pipelined_gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, uint4* c,
                   Design design) {
  __shared__ uint64_t words[17];
  const Pipeline pipeline{design, tile_memory(), shared_address(words + 1)};
  if (threadIdx.x == 0) words[0] = 0;
  if (threadIdx.x < design.stages) {
    pipeline.full(threadIdx.x).init(1);
    pipeline.empty(threadIdx.x).init(kConsumers * design.cluster);
  }
  cluster_sync();
  const unsigned warpgroup = warp_index() / 4;
  if (warpgroup < kConsumers) consume<Columns>(pipeline, warpgroup, c);
  if (warp_index() == 4 * kConsumers && elect_one()) produce(pipeline, &a, &b);
  // Nobody leaves while another CTA may still arrive at its barriers.
  cluster_sync();
}

CUtensorMap rows_of(void* matrix, unsigned box_rows) {
  return encode({.base = matrix,
                 .sizes = {kDepth, kSide},
                 .stride_bytes = {2 * kDepth},
                 .box = {kStep, box_rows},
                 .swizzle = CU_TENSOR_MAP_SWIZZLE_128B});
}

void run(const Design& design) {
  Buffer<short> a(kSide * kDepth), b(kSide * kDepth);
  Buffer<uint4> c(kSide * kSide / 4);
  const auto kernel = design.columns == 64    ? pipelined_gemm<64>
                      : design.columns == 128 ? pipelined_gemm<128>
                                              : pipelined_gemm<256>;
  const unsigned shared_bytes = design.stages * design.stage_bytes() + 1024;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {design.cluster, 1, 1};
  const cudaLaunchConfig_t config{{kSide / kTileRows, kSide / design.columns}, kThreads, shared_bytes, {}, &cluster, 1};
  record([&] {
    check(cudaLaunchKernelEx(&config, kernel, rows_of(a.data(), kTileRows),
                             rows_of(b.data(), design.columns / design.cluster), c.data(), design));
  });
}

int main(int count, char** arguments) {
  Cases cases;
  for (const unsigned columns : {64, 128, 256}) {
    for (const unsigned stages : {2, 3, 4}) {
      for (const unsigned cluster : {1, 2, 4}) {
        const Design design{columns, stages, cluster};
        cases[text("gemm/own/columns=", columns, "/stages=", stages, "/cluster=", cluster)] = [=] { run(design); };
      }
    }
  }
  run_cases(cases, count, arguments);
}
