// What every microbenchmark shares: clocks, device buffers, statistics and the CSV report.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <source_location>
#include <sstream>
#include <string>
#include <vector>

constexpr int kWarpSize = 32;
constexpr int kSectorBytes = 32;
constexpr int kLineBytes = 128;
constexpr size_t KiB = 1024;
constexpr size_t MiB = 1024 * KiB;

// Of the card that the program is compiled for: an SM's shared memory, and that together with L1.
#define SINCE_HOPPER (__CUDA_ARCH_LIST__ >= 900)
constexpr int kArchitecture = __CUDA_ARCH_LIST__ / 10;
constexpr int kSharedKib = kArchitecture == 80 ? 164 : kArchitecture == 90 || kArchitecture == 100 ? 228 : 100;
constexpr int kDataKib = kSharedKib + 28;

// No benchmark produces this value, but the compiler cannot know that.
constexpr unsigned kNever = 0xdeadbeef;

// Using the top bit, always zero, forces a 64-bit CS2R. A 32-bit read may become S2UR, which is slow and varies.
__device__ __forceinline__ unsigned now() {
  uint64_t cycle;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(cycle)::"memory");
  return cycle + (cycle >> 63);
}

// Reads the clock once `value` has arrived. The guard adds a fixed delay, which `stamp_overhead` reports.
__device__ __forceinline__ unsigned now_after(unsigned value) {
  unsigned cycle = 0;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, %2; @p mov.u32 %0, %%clock; }"
               : "+r"(cycle)
               : "r"(value), "n"(kNever)
               : "memory");
  return cycle;
}

__device__ __forceinline__ uint64_t wall_ns() {
  uint64_t ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns)::"memory");
  return ns;
}

__device__ __forceinline__ unsigned sm_id() {
  unsigned id;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
  return id;
}

__device__ __forceinline__ unsigned warp_slot() {
  unsigned slot;
  asm volatile("mov.u32 %0, %%warpid;" : "=r"(slot));
  return slot;
}

__device__ __forceinline__ void spin(unsigned cycles) {
  const unsigned start = now();
#pragma unroll 1
  while (now() - start < cycles) {
  }
}

__device__ __forceinline__ unsigned load_from_l2(const void* address) {
  unsigned value;
  asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

__device__ __forceinline__ unsigned load_through_l1(const void* address) {
  unsigned value;
  asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

// A bijection on 32 bits that scatters neighbouring inputs.
__host__ __device__ inline unsigned scramble(unsigned x) {
  x = (x ^ x >> 16) * 0x7feb352du;
  x = (x ^ x >> 15) * 0x846ca68bu;
  return x ^ x >> 16;
}

inline void check(cudaError_t error, std::source_location where = std::source_location::current()) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s:%u: %s\n", where.file_name(), where.line(), cudaGetErrorString(error));
  std::exit(1);
}

inline void finish(std::source_location where = std::source_location::current()) {
  check(cudaGetLastError(), where);
  check(cudaDeviceSynchronize(), where);
}

// Zero-filled device memory.
template <class T>
class Buffer {
 public:
  explicit Buffer(size_t count) : count_(count) {
    check(cudaMalloc(&data_, count * sizeof(T)));
    clear();
  }
  explicit Buffer(const std::vector<T>& values) : Buffer(values.size()) {
    check(cudaMemcpy(data_, values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
    finish();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { cudaFree(data_); }

  T* data() const { return data_; }

  void clear() {
    check(cudaMemset(data_, 0, count_ * sizeof(T)));
    finish();
  }

  std::vector<T> read() const {
    finish();
    std::vector<T> values(count_);
    check(cudaMemcpy(values.data(), data_, count_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  size_t count_;
};

template <class T>
T percentile(std::vector<T> values, double percent) {
  if (values.empty()) return T{};
  std::sort(values.begin(), values.end());
  return values[static_cast<size_t>(percent / 100 * (values.size() - 1) + 0.5)];
}

template <class T>
T median(const std::vector<T>& values) {
  return percentile(values, 50);
}

template <class T>
double mean(const std::vector<T>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / values.size();
}

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.precision(5);
  (out << ... << parts);
  return out.str();
}

inline void report(const std::string& benchmark, const std::string& name, double value, const char* unit) {
  std::printf("%s,%s,%.5g,%s\n", benchmark.c_str(), name.c_str(), value, unit);
  std::fflush(stdout);
}

// Commas and quotes would break the row.
inline void report_text(const std::string& benchmark, const std::string& name, std::string value) {
  std::replace_if(
      value.begin(), value.end(), [](char c) { return c == ',' || c == '"'; }, ' ');
  std::printf("%s,%s,%s,text\n", benchmark.c_str(), name.c_str(), value.c_str());
}

// A series stays on one row, its values separated by spaces.
template <class T>
void report(const std::string& benchmark, const std::string& name, const std::vector<T>& series, const char* unit) {
  std::string values;
  for (const T& value : series) values += text(values.empty() ? "" : " ", value);
  std::printf("%s,%s,%s,%s\n", benchmark.c_str(), name.c_str(), values.c_str(), unit);
  std::fflush(stdout);
}

inline int attribute(cudaDeviceAttr which) {
  int value;
  check(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

inline int sm_count() { return attribute(cudaDevAttrMultiProcessorCount); }

// Dynamic shared memory that leaves no room for a second CTA on the SM.
constexpr size_t kWholeSm = std::min(200, kSharedKib - 4) * KiB;

template <class Kernel>
void allow_large_shared(Kernel kernel) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kWholeSm));
}

struct Grid {
  unsigned ctas = 1;
  unsigned threads = kWarpSize;
  unsigned cluster = 1;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
  bool dependent = false;  // may start before the kernel in front of it has ended
};

// The attributes of a launch that `<<<>>>` cannot give.
class LaunchConfig {
 public:
  template <class Kernel>
  LaunchConfig(const Grid& grid, Kernel kernel)
      : config_{.gridDim = grid.ctas,
                .blockDim = grid.threads,
                .dynamicSmemBytes = grid.shared_bytes,
                .stream = grid.stream,
                .attrs = attributes_} {
    if (grid.shared_bytes > 0) allow_large_shared(kernel);
    if (grid.cluster > 8) check(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    if (grid.cluster > 1) add(cudaLaunchAttributeClusterDimension).clusterDim = {grid.cluster, 1, 1};
    if (grid.dependent)
      add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  }
  LaunchConfig(const LaunchConfig&) = delete;

  const cudaLaunchConfig_t* get() const { return &config_; }

 private:
  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) {
    attributes_[config_.numAttrs].id = id;
    return attributes_[config_.numAttrs++].val;
  }

  cudaLaunchAttribute attributes_[2] = {};
  cudaLaunchConfig_t config_;
};

template <class Kernel, class... Arguments>
void launch_grid(const Grid& grid, Kernel kernel, const Arguments&... arguments) {
  check(cudaLaunchKernelEx(LaunchConfig(grid, kernel).get(), kernel, arguments...));
}

// How many clusters of two or more CTAs can run at once.
template <class Kernel>
unsigned resident_clusters(Grid grid, Kernel kernel) {
  grid.ctas = grid.cluster;
  int clusters = 0;
  check(cudaOccupancyMaxActiveClusters(&clusters, kernel, LaunchConfig(grid, kernel).get()));
  return clusters;
}

static __global__ void count_cycles(unsigned ns, unsigned* cycles) {
  const uint64_t start_ns = wall_ns();
  const unsigned start = now();
  while (wall_ns() - start_ns < ns) {
  }
  *cycles = now() - start;
}

// Also brings an idle GPU up to speed, so every program calls it first.
inline double measure_sm_ghz() {
  constexpr unsigned kNs = 50'000'000;
  Buffer<unsigned> cycles(1);
  for (int i = 0; i < 2; ++i) count_cycles<<<1, 1>>>(kNs, cycles.data());
  return static_cast<double>(cycles.read()[0]) / kNs;
}

// Median time of the work that `enqueue` puts on `stream`.
template <class Enqueue>
double elapsed_ns(Enqueue enqueue, cudaStream_t stream = nullptr) {
  cudaEvent_t start, stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  std::vector<double> samples;
  for (int i = 0; i < 5; ++i) {
    check(cudaEventRecord(start, stream));
    enqueue();
    check(cudaEventRecord(stop, stream));
    finish();
    float ms;
    check(cudaEventElapsedTime(&ms, start, stop));
    samples.push_back(ms * 1e6);
  }
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
  return median(samples);
}

// Captures `nodes` calls of `launch(stream)` in a graph, replays it, and returns the time per call.
template <class Launch>
double repeat_in_graph(int nodes, Launch launch) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < nodes; ++i) launch(stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&runnable, graph));
  const double ns = elapsed_ns([&] { check(cudaGraphLaunch(runnable, stream)); }, stream);
  check(cudaGraphExecDestroy(runnable));
  check(cudaGraphDestroy(graph));
  check(cudaStreamDestroy(stream));
  return ns / nodes;
}

// What one CTA moved, by the clock that all SMs share.
struct Span {
  uint64_t start_ns, end_ns;
};

inline double bytes_per_cycle(const std::vector<Span>& spans, double bytes_per_cta, double ghz) {
  uint64_t start = UINT64_MAX, end = 0;
  for (const Span& span : spans) {
    start = std::min(start, span.start_ns);
    end = std::max(end, span.end_ns);
  }
  return bytes_per_cta * spans.size() / (end - start) / ghz;
}

static __global__ void sweep(const uint4* data, size_t count, unsigned* sink) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    if (__ldcg(data + i).x == kNever) *sink = 1;
  }
}

// Leaves L2 full of clean lines that no benchmark uses.
inline void flush_l2() {
  constexpr size_t kCount = 512 * MiB / sizeof(uint4);
  static Buffer<uint4> filler(kCount);
  sweep<<<2 * sm_count(), 1024>>>(filler.data(), kCount, &filler.data()->x);
  finish();
}
