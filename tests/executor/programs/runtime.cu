// Uses CUDA's runtime in the ways that programs do, and prints what it sees. The first argument chooses a part.

#include <string_view>

#include "report.cuh"

__constant__ int factor = 2;
__device__ int launches;
__managed__ int total;

__global__ void scale(int* words) {
  words[threadIdx.x] *= factor;
  if (threadIdx.x == 0) atomicAdd(&launches, 1);
}

__global__ void sum(const int* words) { atomicAdd(&total, words[threadIdx.x]); }

__global__ void greet(const char* whom) { printf("hello, %s %d %.1f\n", whom, blockIdx.x, 0.5); }

__global__ void spin(volatile int* word) {
  for (int n = 1;; n += 2) *word = n;
}

void show(const char* what, cudaError_t error) { std::printf("%s: %s\n", what, cudaGetErrorName(error)); }

void symbols() {
  const Buffer<int> words({1, 2, 3, 4});
  scale<<<1, 4>>>(words);
  const int ten = 10;
  CHECK(cudaMemcpyToSymbol(factor, &ten, sizeof ten));
  scale<<<1, 4>>>(words);
  sum<<<1, 4>>>(words);
  int count = 0;
  CHECK(cudaMemcpyFromSymbol(&count, launches, sizeof count));
  std::printf("%d launches, total %d\n", count, total);
  const Buffer<char> name({'y', 'o', 'u', 0});
  greet<<<1, 1>>>(name);
  CHECK(cudaDeviceSynchronize());
}

void pitches() {
  const std::vector<int> rows{1, 2, 3, 4, 5, 6};
  int* pitched = nullptr;
  size_t pitch = 0;
  CHECK(cudaMallocPitch(&pitched, &pitch, 12, 2));
  CHECK(cudaMemcpy2D(pitched, pitch, rows.data(), 12, 12, 2, cudaMemcpyHostToDevice));
  CHECK(cudaMemset2D(pitched + 1, pitch, 0, 4, 2));
  int back[6];
  CHECK(cudaMemcpy2D(back, 12, pitched, pitch, 12, 2, cudaMemcpyDefault));
  std::printf("pitch %zu: %d %d %d %d %d %d\n", pitch, back[0], back[1], back[2], back[3], back[4], back[5]);
}

/// Two branches that join, captured from two streams.
void graphs() {
  const Buffer<int> left(std::vector{1});
  const Buffer<int> right(std::vector{3});
  cudaStream_t first, second;
  cudaEvent_t event;
  CHECK(cudaStreamCreate(&first));
  CHECK(cudaStreamCreate(&second));
  CHECK(cudaEventCreate(&event));
  CHECK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  CHECK(cudaEventRecord(event, first));
  CHECK(cudaStreamWaitEvent(second, event));
  scale<<<1, 1, 0, first>>>(left);
  scale<<<1, 1, 0, second>>>(right);
  CHECK(cudaEventRecord(event, second));
  CHECK(cudaStreamWaitEvent(first, event));
  sum<<<1, 1, 0, first>>>(right);
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamEndCapture(first, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphDestroy(graph));
  std::printf("captured %d", left.read()[0]);
  for (int n = 0; n < 2; ++n) CHECK(cudaGraphLaunch(executable, first));
  CHECK(cudaStreamSynchronize(first));
  std::printf(", launched %d %d\n", left.read()[0], total);
}

void device() {
  cudaDeviceProp gpu;
  int ctas = 0;
  CHECK(cudaGetDeviceProperties(&gpu, 0));
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&ctas, scale, 256, 0));
  std::printf("%d SMs of %d CTAs\n", gpu.multiProcessorCount, ctas);
  scale<<<gpu.multiProcessorCount, 1>>>(Buffer<int>(1));
}

void mistakes() {
  const Buffer<int> words(4);
  std::vector<int> host(8);
  void* memory = nullptr;
  scale<<<1, 4>>>(words);
  show("long copy", cudaMemcpy(words, host.data(), 32, cudaMemcpyHostToDevice));
  show("host as device", cudaMemcpy(host.data(), words, 4, cudaMemcpyHostToDevice));
  show("free of a middle", cudaFree(words + 1));
  show("a terabyte", cudaMalloc(&memory, 1ULL << 40));
  show("texture", cudaDestroyTextureObject(1));
  scale<<<1, 2000>>>(words);
  show("large block", cudaGetLastError());
  scale<<<1, 4, 100'000>>>(words);
  show("much shared memory", cudaGetLastError());
  scale<<<1, 5>>>(words);
  show("out of bounds", cudaDeviceSynchronize());
  show("afterwards", cudaMalloc(&memory, 4));
  CHECK(cudaDeviceReset());
  show("after a reset", cudaMalloc(&memory, 4));
}

void for_ever() {
  const Buffer<int> words(4);
  scale<<<1, 4>>>(words);
  std::fclose(std::fopen("spinning", "w"));
  spin<<<1, 1>>>(words);
}

int main(int argc, char** argv) {
  const std::string_view part = argc > 1 ? argv[1] : "";
  if (part == "symbols") symbols();
  if (part == "pitches") pitches(), scale<<<1, 1>>>(Buffer<int>(1));
  if (part == "graphs") graphs();
  if (part == "device") device();
  if (part == "mistakes") mistakes();
  if (part == "for_ever") for_ever();
}
