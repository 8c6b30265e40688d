// Throughput of atomics on shared memory, by how the lanes' addresses collide.
#include "bench.cuh"

constexpr int kThreads = 1024;
constexpr int kRounds = 256;

enum class Operation { increment, add, add_and_return, compare_and_swap };

// The lanes of a warp use `words` addresses, `stride` words apart.
template <Operation Chosen>
__global__ void update(unsigned words, unsigned stride, unsigned* cycles) {
  __shared__ unsigned counters[kWarpSize * kWarpSize];
  counters[threadIdx.x] = 0;
  unsigned* const counter = &counters[threadIdx.x % words * stride];
  unsigned sum = 0;
  __syncthreads();
  const unsigned start = now();
#pragma unroll 8
  for (int round = 0; round < kRounds; ++round) {
    if (Chosen == Operation::increment) atomicAdd(counter, 1);
    if (Chosen == Operation::add) atomicAdd(counter, threadIdx.x);
    if (Chosen == Operation::add_and_return) sum += atomicAdd(counter, threadIdx.x);
    if (Chosen == Operation::compare_and_swap) sum += atomicCAS(counter, round, threadIdx.x);
  }
  __syncthreads();
  const unsigned end = now_after(sum + *counter);
  if (threadIdx.x == 0) *cycles = end - start;
}

template <Operation Chosen>
void shared_atomic_rate(const char* name) {
  Buffer<unsigned> cycles(1);
  for (const unsigned words : {32, 8, 1}) {
    for (const unsigned stride : {1, kWarpSize}) {
      if (words == 1 && stride > 1) continue;
      for (int launch = 0; launch < 2; ++launch) update<Chosen><<<1, kThreads>>>(words, stride, cycles.data());
      report("shared_atomic_rate", text(name, " words=", words, stride == 1 ? " own_banks" : " one_bank"),
             static_cast<double>(cycles.read()[0]) / (kRounds * kThreads / kWarpSize), "cycles/instruction");
    }
  }
}

int main() {
  measure_sm_ghz();
  shared_atomic_rate<Operation::increment>("increment");
  shared_atomic_rate<Operation::add>("add");
  shared_atomic_rate<Operation::add_and_return>("add_and_return");
  shared_atomic_rate<Operation::compare_and_swap>("compare_and_swap");
}
