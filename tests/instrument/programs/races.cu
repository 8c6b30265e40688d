// Kernels whose control flow depends on races between CTAs. It prints the fewest and the most tiles that a CTA drew.
#include <algorithm>
#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <vector>

constexpr int kThreads = 128;
constexpr int kTileWords = 16 * kThreads;
constexpr int kTilesEach = 8;

__global__ void fill(unsigned* words) {
  const unsigned n = blockIdx.x * blockDim.x + threadIdx.x;
  words[n] = (n * 0x9e3779b1u ^ n >> 3) * 0x85ebca6bu;
}

__global__ void draw_tiles(unsigned* counter, unsigned tiles, unsigned* words, unsigned* drawn) {
  __shared__ unsigned tile;
  for (unsigned count = 0;; ++count) {
    if (threadIdx.x == 0) tile = atomicAdd(counter, 1);
    __syncthreads();
    if (tile >= tiles) return void(drawn[blockIdx.x] = count);
    for (int n = threadIdx.x; n < kTileWords; n += kThreads) words[tile * kTileWords + n] += n;
    __syncthreads();
  }
}

__global__ void multiply_into(const unsigned* words, unsigned* products, unsigned places) {
  const unsigned word = words[blockIdx.x * blockDim.x + threadIdx.x];
  unsigned* const product = products + (word >> 8) % places;
  unsigned seen = *product;
  for (unsigned expected = ~seen; expected != seen;) {
    expected = seen;
    seen = atomicCAS(product, expected, expected * (word | 1) + 1);
  }
}

template <class T>
T* zeros(size_t count) {
  T* data = nullptr;
  cudaMalloc(&data, count * sizeof(T));
  cudaMemset(data, 0, count * sizeof(T));
  return data;
}

int main() {
  int sms = 0;
  cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
  const int count = sms * kTilesEach * kTileWords;
  size_t scratch_bytes = 64 << 20;
  auto* const scratch = zeros<char>(scratch_bytes);
  auto* const words = zeros<unsigned>(count);
  auto* const results = zeros<unsigned>(count);
  auto* const drawn = zeros<unsigned>(sms + 1);

  fill<<<count / kThreads, kThreads>>>(words);
  draw_tiles<<<sms, kThreads>>>(drawn + sms, sms * kTilesEach, words, drawn);
  multiply_into<<<4 * sms, kThreads>>>(words, results, 16384);
  cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, words, results, count);
  cub::DeviceRadixSort::SortKeys(scratch, scratch_bytes, words, results, count, 16, 24);

  std::vector<unsigned> tiles(sms);
  if (cudaMemcpy(tiles.data(), drawn, sms * sizeof(unsigned), cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
  std::printf("%u %u\n", *std::min_element(tiles.begin(), tiles.end()), *std::max_element(tiles.begin(), tiles.end()));
}
