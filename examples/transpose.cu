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
  const size_t count = side * side;
  std::vector<int> matrix(count);
  std::iota(matrix.begin(), matrix.end(), 0);
  int* in = nullptr;
  int* out = nullptr;
  cudaMalloc(&in, count * sizeof(int));
  cudaMalloc(&out, 3 * count * sizeof(int));
  cudaMemcpy(in, matrix.data(), count * sizeof(int), cudaMemcpyHostToDevice);

  const dim3 grid(side / tile, side / tile);
  const dim3 block(tile, rows_at_once);
  direct<<<grid, block>>>(in, out, side);
  tiled<0><<<grid, block>>>(in, out + count, side);
  tiled<1><<<grid, block>>>(in, out + 2 * count, side);

  std::vector<int> results(3 * count);
  cudaMemcpy(results.data(), out, 3 * count * sizeof(int), cudaMemcpyDeviceToHost);
  int wrong = 0;
  for (size_t n = 0; n < results.size(); ++n) wrong += results[n] != matrix[n % side * side + n % count / side];
  std::printf("%d elements are wrong\n", wrong);
  return wrong == 0 ? 0 : 1;
}
