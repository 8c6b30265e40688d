// Slow kernels, each with one fault that `warpstack sim` finds, and their repaired twins.
//
//   twins                  lists the cases
//   twins CASE slow|fixed  runs one
//   twins --once           runs each once, the slow one first, for a profiler
//   twins --time           prints the time of each on a real card, in microseconds
#include <cuda_pipeline.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <vector>

constexpr int kSms = 132;
constexpr int kFloats = 1 << 23;

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int all_threads() { return gridDim.x * blockDim.x; }

template <int kSteps>
__device__ float polynomial(float x, float coefficient) {
  float y = x;
#pragma unroll
  for (int n = 0; n < kSteps; ++n) y = y * x + coefficient;
  return y;
}

// It keeps 40 values alive, for which 32 registers are too few.
template <int kRegisters>
__global__ void __maxnreg__(kRegisters) mix(const float* in, float* out, int rounds) {
  constexpr int kValues = 40;
  float values[kValues];
#pragma unroll
  for (int n = 0; n < kValues; ++n) values[n] = in[n * blockDim.x + threadIdx.x];
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int n = 0; n < kValues; ++n) values[n] += values[(n + 7) % kValues] * values[(n + 19) % kValues];
  }
  float sum = 0;
#pragma unroll
  for (int n = 0; n < kValues; ++n) sum += values[n];
  out[thread_number()] = sum;
}

// It reads one field of each record. A stride of 1 gives that field an array of its own.
__global__ void scale_field(const float* records, float* out, int stride) {
#pragma unroll
  for (int n = 0; n < 4; ++n) {
    const int record = n * all_threads() + thread_number();
    out[record] = 2 * __ldg(&records[record * stride]);
  }
}

// Each thread fills a row of a matrix, which is stored by rows or by columns.
__global__ void fill_rows(float* matrix, int row_stride, int column_stride) {
#pragma unroll
  for (int column = 0; column < 32; ++column) matrix[thread_number() * row_stride + column * column_stride] = column;
}

// Each lane sums a row of a tile. With a pitch of 36 words, four lanes meet in each bank.
template <int kPitch>
__global__ void sum_tile_rows(const float* in, float* out, int rounds) {
  __shared__ volatile float tile[32][kPitch];
  const int lane = threadIdx.x % 32;
  for (int row = threadIdx.x / 32; row < 32; row += blockDim.x / 32) tile[row][lane] = row + in[lane];
  __syncthreads();
  float sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int column = 0; column < 32; ++column) sum += tile[lane][column];
  }
  out[thread_number()] = sum;
}

// There are three kinds of item, and `run` neighbours are of one kind.
__global__ void shade(const float* in, float* out, int run, int rounds) {
  const int kind = thread_number() / run % 3;
  float x = in[thread_number()];
  if (kind == 0) {
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) x = polynomial<48>(x, 0.25f);
  } else if (kind == 1) {
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) x = polynomial<47>(x + 1, 0.5f);
  } else {
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) x = polynomial<46>(x - 1, 0.75f);
  }
  out[thread_number()] = x;
}

// Its launch decides how much shared memory it reserves.
__global__ void add_vectors(const float4* a, const float4* b, float4* sum) {
  const float4 x = a[thread_number()], y = b[thread_number()];
  sum[thread_number()] = {x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w};
}

// Its launch decides among how many CTAs the items are divided.
__global__ void evaluate(float* out, int items) {
  for (int item = thread_number(); item < items; item += all_threads()) out[item] = polynomial<128>(item, 0.5f);
}

template <bool kSumsWarpFirst>
__global__ void sum_all(const float* in, float* sum) {
  float value = in[thread_number()];
  for (int distance = 16; kSumsWarpFirst && distance > 0; distance /= 2)
    value += __shfl_down_sync(~0U, value, distance);
  if (!kSumsWarpFirst || threadIdx.x % 32 == 0) atomicAdd(&sum[blockIdx.x % 16 * 64], value);
}

// Unrolled 512 times, its loop has 256 KiB of code.
template <int kUnrolled>
__global__ void iterate(float* out, int steps) {
  float x[4] = {1.0f * threadIdx.x, 2, 3, 4};
#pragma unroll 1
  for (int step = 0; step < steps; step += kUnrolled) {
#pragma unroll
    for (int n = 0; n < 32 * kUnrolled; ++n) x[n % 4] = x[n % 4] * x[n % 4] + 0.25f;
  }
  out[thread_number()] = x[0] + x[1] + x[2] + x[3];
}

// Each thread has `kInFlight` loads under way at once.
template <int kInFlight>
__global__ void sum_columns(const float* in, float* out, int rows) {
  float sum = 0;
#pragma unroll 1
  for (int row = 0; row < rows; row += kInFlight) {
#pragma unroll
    for (int n = 0; n < kInFlight; ++n) sum += in[(row + n) * all_threads() + thread_number()];
  }
  out[thread_number()] = sum;
}

// Tiles come through a ring of `kStages` buffers in shared memory.
template <int kStages>
__global__ void stream_tiles(const float4* in, float* out, int tiles) {
  __shared__ float4 ring[kStages][128];
  const auto fetch = [&](int tile) {
    if (tile < tiles)
      __pipeline_memcpy_async(&ring[tile % kStages][threadIdx.x], &in[tile * all_threads() + thread_number()], 16);
    __pipeline_commit();
  };
  for (int tile = 0; tile < kStages - 1; ++tile) fetch(tile);
  float sum = 0;
#pragma unroll 1
  for (int tile = 0; tile < tiles; ++tile) {
    fetch(tile + kStages - 1);
    __pipeline_wait_prior(kStages - 1);
    __syncthreads();
    const float4 x = ring[tile % kStages][127 - threadIdx.x];
    sum += polynomial<64>(x.x + x.y, x.z + x.w);
    __syncthreads();
  }
  out[thread_number()] = sum;
}

__global__ void advance(float* state, int steps) {
  float x = state[thread_number()];
#pragma unroll 1
  for (int step = 0; step < steps; ++step) x = polynomial<256>(x, 0.25f);
  state[thread_number()] = x;
}

// It holds the GPU while the host queues what is to be timed.
__global__ void hold(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

using Case = std::function<void(bool is_slow)>;

std::map<std::string, Case> make_cases() {
  float *in, *out, *pinned;
  cudaMalloc(&in, kFloats * sizeof(float));
  cudaMalloc(&out, kFloats * sizeof(float));
  cudaMallocHost(&pinned, kFloats);
  const auto vectors = [](float* floats) { return reinterpret_cast<float4*>(floats); };
  constexpr int kLargeTile = 100 << 10;
  cudaFuncSetAttribute(add_vectors, cudaFuncAttributeMaxDynamicSharedMemorySize, kLargeTile);
  return {
      {"spills", [=](bool slow) { (slow ? mix<32> : mix<64>)<<<kSms, 256>>>(in, out, 32); }},
      {"uncoalesced_access", [=](bool slow) { scale_field<<<8 * kSms, 128>>>(in, out, slow ? 8 : 1); }},
      {"uncoalesced_access.stores",
       [=](bool slow) { fill_rows<<<kSms, 256>>>(out, slow ? 32 : 1, slow ? 1 : kSms * 256); }},
      {"bank_conflicts",
       [=](bool slow) { (slow ? sum_tile_rows<36> : sum_tile_rows<33>)<<<kSms, 256>>>(in, out, 16); }},
      {"divergence", [=](bool slow) { shade<<<kSms, 384>>>(in, out, slow ? 1 : 32, 12); }},
      {"low_occupancy",
       [=](bool slow) {
         add_vectors<<<32 * kSms, 64, slow ? kLargeTile : 0>>>(vectors(in), vectors(in + kFloats / 2), vectors(out));
       }},
      {"small_ctas",
       [=](bool slow) {
         const int threads = slow ? 32 : 256;
         scale_field<<<(1 << 19) / threads, threads>>>(in, out, 1);
       }},
      {"idle_sms", [=](bool slow) { evaluate<<<slow ? 32 : kSms, 512>>>(out, kSms * 4096); }},
      {"tail_wave", [=](bool slow) { evaluate<<<slow ? kSms + 8 : kSms, 1024>>>(out, kSms * 8192); }},
      {"contended_atomics", [=](bool slow) { (slow ? sum_all<false> : sum_all<true>)<<<2 * kSms, 256>>>(in, out); }},
      {"instruction_cache", [=](bool slow) { (slow ? iterate<512> : iterate<8>)<<<kSms, 32>>>(out, 1024); }},
      {"exposed_latency", [=](bool slow) { (slow ? sum_columns<1> : sum_columns<32>)<<<kSms, 512>>>(in, out, 64); }},
      {"pipeline_stages",
       [=](bool slow) { (slow ? stream_tiles<1> : stream_tiles<8>)<<<kSms, 128>>>(vectors(in), out, 48); }},
      {"host_memory", [=](bool slow) { scale_field<<<kSms, 256>>>(slow ? pinned : in, out, 1); }},
      {"launch_overhead",
       [=](bool slow) {
         for (int launch = 0; launch < (slow ? 16 : 1); ++launch) advance<<<kSms, 128>>>(out, slow ? 1 : 16);
       }},
  };
}

// The median of warm runs, each of which repeats the case ten times.
float microseconds_of(const Case& run, bool is_slow) {
  cudaEvent_t start, end;
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  std::vector<float> times(11);
  for (float& milliseconds : times) {
    hold<<<1, 1>>>(4'000'000);
    cudaEventRecord(start);
    for (int n = 0; n < 10; ++n) run(is_slow);
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    cudaEventElapsedTime(&milliseconds, start, end);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2] * 100;
}

int main(int count, char** arguments) {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const std::map<std::string, Case> cases = make_cases();
  if (words.size() == 2 && cases.count(words[0]) > 0 && (words[1] == "slow" || words[1] == "fixed")) {
    cases.at(words[0])(words[1] == "slow");
  } else if (words == std::vector<std::string>{"--once"}) {
    for (const auto& [name, run] : cases) {
      for (const bool is_slow : {true, false}) run(is_slow);
    }
  } else if (words == std::vector<std::string>{"--time"}) {
    for (const auto& [name, run] : cases)
      std::printf("%s,%.2f,%.2f\n", name.c_str(), microseconds_of(run, true), microseconds_of(run, false));
  } else {
    for (const auto& [name, run] : cases) std::puts(name.c_str());
    return words.empty() ? 0 : 2;
  }
  const cudaError_t error = cudaDeviceSynchronize();
  if (error != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  return error == cudaSuccess ? 0 : 1;
}
