// Transposes a matrix in three ways, and checks each result. Usage: transpose [SIDE]

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

constexpr int tile = 32;
constexpr int rows_at_once = 8;

/// A warp reads 32 neighbours, and writes them a whole row apart.
__global__ void direct(const int* in, int* out, int side) {
  const int x = blockIdx.x * tile + threadIdx.x;
  const int y = blockIdx.y * tile + threadIdx.y;
  for (int n = 0; n < tile; n += rows_at_once) out[x * side + y + n] = in[(y + n) * side + x];
}

/// The tile is turned in shared memory, so that the writes are neighbours too.
template <int padding>
__global__ void tiled(const int* in, int* out, int side) {
  __shared__ int staged[tile][tile + padding];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  in += (blockIdx.y * side + blockIdx.x) * tile;
  out += (blockIdx.x * side + blockIdx.y) * tile;
  for (int n = 0; n < tile; n += rows_at_once) staged[y + n][x] = in[(y + n) * side + x];
  __syncthreads();
  for (int n = 0; n < tile; n += rows_at_once) out[(y + n) * side + x] = staged[x][y + n];
}

int main(int argc, char** argv) {
  const int side = argc > 1 ? std::atoi(argv[1]) : 1024;
  if (side <= 0 || side > 32768 || side % tile != 0)
    return std::puts("the side must be a multiple of 32, up to 32768"), 2;
  std::vector<int> matrix(side * side);
  const size_t bytes = matrix.size() * sizeof(int);
  std::iota(matrix.begin(), matrix.end(), 0);
  int* in = nullptr;
  int* out = nullptr;
  cudaMalloc(&in, bytes);
  cudaMalloc(&out, bytes);
  cudaMemcpy(in, matrix.data(), bytes, cudaMemcpyHostToDevice);

  int wrong = 0;
  for (const auto kernel : {direct, tiled<0>, tiled<1>}) {
    cudaMemset(out, 0, bytes);
    kernel<<<dim3(side / tile, side / tile), dim3(tile, rows_at_once)>>>(in, out, side);
    if (cudaMemcpy(matrix.data(), out, bytes, cudaMemcpyDeviceToHost) != cudaSuccess) return 1;
    for (int n = 0; n < side * side; ++n) wrong += matrix[n] != n % side * side + n / side;
  }
  std::printf("%d elements are wrong\n", wrong);
  return wrong == 0 ? 0 : 1;
}
