// What L1 keeps: its capacity, what stores leave in it, and which loads may pass a miss.
#include "bench.cuh"

constexpr int kTrials = 64;
constexpr int kTrialBytes = 4 * KiB + 256;

enum class Setup { kNothing, kLoad, kStore, kLoadThenStore, kPartialStore };

__device__ __forceinline__ unsigned time_load(const char* address) {
  const unsigned start = now_after(reinterpret_cast<uintptr_t>(address));
  return now_after(load_through_l1(address)) - start;
}

__global__ void load_after(Setup setup, unsigned wait, char* memory, int zero, unsigned* times) {
  __shared__ unsigned latency[kTrials];
#pragma unroll 1
  for (int trial = 0; trial < kTrials; ++trial) {
    char* word = memory + trial * kTrialBytes + threadIdx.x * 4;
    unsigned value = 0;
    if (setup == Setup::kLoad || setup == Setup::kLoadThenStore) value = load_through_l1(word);
    if (setup == Setup::kStore || setup == Setup::kLoadThenStore ||
        (setup == Setup::kPartialStore && threadIdx.x % 2 == 0)) {
      *reinterpret_cast<unsigned*>(word) = value;
    }
    if (wait != 0) spin(wait);
    latency[trial] = time_load(word + value + zero);
  }
  for (int trial = 0; trial < kTrials; ++trial) times[trial] = latency[trial];
}

// `misser` starts a load that goes to DRAM; warp 0 then times an L1 hit, or a shared-memory load.
template <bool Shared>
__global__ void hit_behind_miss(int misser, char* memory, int zero, unsigned* times) {
  __shared__ volatile unsigned latency[kTrials];
  const int warp = threadIdx.x / kWarpSize;
  const char* present = memory + threadIdx.x % kWarpSize * 4;
  unsigned folded = now_after(load_through_l1(present));
#pragma unroll 1
  for (int trial = 0; trial < kTrials; ++trial) {
    __syncthreads();
    unsigned missed = 0;
    if (warp == misser) missed = load_through_l1(present + (trial + 1) * kTrialBytes);
    spin(60);
    const unsigned start = now();
    const unsigned cycles = now_after(Shared ? latency[0] : load_through_l1(present + trial * zero)) - start;
    if (warp == 0) latency[trial] = cycles;
    folded += missed;
  }
  __syncthreads();
  for (int trial = 0; trial < kTrials; ++trial) times[trial] = latency[trial] + folded * zero;
}

// `misser` starts a load that goes to DRAM, and `follower` then times one that misses in L1 and hits in L2.
template <bool PastL1>
__global__ void miss_behind_miss(int misser, int follower, char* memory, int zero, unsigned* times) {
  __shared__ unsigned latency[kTrials];
  const int warp = threadIdx.x / kWarpSize;
  const char* in_l2 = memory + 8 * MiB;
  unsigned folded = now_after(load_from_l2(in_l2 + threadIdx.x % kTrials * kTrialBytes));
#pragma unroll 1
  for (int trial = 0; trial < kTrials; ++trial) {
    __syncthreads();
    unsigned missed = 0;
    if (warp == misser) missed = load_through_l1(memory + trial * kTrialBytes);
    if (warp == follower) {
      spin(40);
      const char* line = in_l2 + trial * kTrialBytes + kSectorBytes;
      const unsigned start = now();
      latency[trial] = now_after(PastL1 ? load_from_l2(line) : load_through_l1(line)) - start;
    }
    folded += now_after(missed);
  }
  __syncthreads();
  for (int trial = 0; trial < kTrials; ++trial) times[trial] = latency[trial] + folded * zero;
}

// Walks the footprint in order and counts the hits of each pass. The compiler drops a pass whose count is not stored.
__global__ void count_hits(const char* memory, unsigned lines, unsigned stride, unsigned* hits) {
  constexpr unsigned kSlowestHit = 120;
  __shared__ volatile unsigned counted;
#pragma unroll 1
  for (int pass = 0; pass < 3; ++pass) {
    unsigned count = 0;
#pragma unroll 1
    for (unsigned line = 0; line < lines; ++line) count += time_load(memory + line * stride) < kSlowestHit;
    counted = count;
  }
  *hits = counted;
}

void l1_after_store(char* memory) {
  Buffer<unsigned> times(kTrials);
  for (const auto& [name, setup] : {std::pair{"nothing", Setup::kNothing},
                                    {"load", Setup::kLoad},
                                    {"store", Setup::kStore},
                                    {"load_then_store", Setup::kLoadThenStore},
                                    {"partial_store", Setup::kPartialStore}}) {
    for (unsigned wait : {0, 2000}) {
      for (int i = 0; i < 2; ++i) load_after<<<1, kWarpSize>>>(setup, wait, memory, 0, times.data());
      report("l1_after_store", text("after_", name, " wait=", wait), median(times.read()), "cycles");
    }
  }
}

void l1_overtaking(char* memory) {
  Buffer<unsigned> times(kTrials);
  for (const auto& [name, misser] :
       {std::pair{"nobody", -1}, {"same_warp", 0}, {"other_sub_core", 1}, {"same_sub_core", 4}}) {
    for (bool shared : {false, true}) {
      flush_l2();
      (shared ? hit_behind_miss<true> : hit_behind_miss<false>)<<<1, 5 * kWarpSize>>>(misser, memory, 0, times.data());
      report("l1_overtaking", text(shared ? "shared_load" : "hit", " behind_miss_of_", name), median(times.read()),
             "cycles");
    }
  }
}

void l1_miss_order(char* memory) {
  constexpr int kWarps = 32;
  Buffer<unsigned> times(kTrials);
  for (const bool past_l1 : {false, true}) {
    for (const auto& [name, misser] : {std::pair{"nobody", -1}, {"warp_0", 0}}) {
      std::vector<unsigned> by_warp;
      for (int follower = 0; follower < kWarps; ++follower) {
        flush_l2();
        const auto kernel = past_l1 ? miss_behind_miss<true> : miss_behind_miss<false>;
        kernel<<<1, kWarps * kWarpSize>>>(misser, follower, memory, 0, times.data());
        by_warp.push_back(median(times.read()));
      }
      report("l1_miss_order", text(past_l1 ? "past_l1" : "through_l1", " behind_miss_of_", name, " by_warp"), by_warp,
             "cycles");
    }
  }
}

void l1_capacity(char* memory) {
  Buffer<unsigned> hits(1);
  check(cudaFuncSetAttribute(count_hits, cudaFuncAttributeMaxDynamicSharedMemorySize, (kSharedKib - 2) * KiB));
  for (unsigned carve_out_kib : {8, 32, 100, 164, 228}) {
    if (carve_out_kib > 100 && carve_out_kib != kSharedKib) continue;
    check(cudaFuncSetAttribute(count_hits, cudaFuncAttributePreferredSharedMemoryCarveout,
                               carve_out_kib * 100 / kSharedKib));
    for (unsigned stride : {kLineBytes, 32 * kLineBytes}) {
      std::vector<unsigned> percent;
      const int nominal_kib = kDataKib - carve_out_kib;
      for (int excess_kib : {-24, -16, -12, -8, -4, 0, 8, 32}) {
        const unsigned lines = (nominal_kib + excess_kib) * KiB / kLineBytes;
        count_hits<<<1, 1, (carve_out_kib - 2) * KiB>>>(memory, lines, stride, hits.data());
        percent.push_back(100 * hits.read()[0] / lines);
      }
      report("l1_capacity", text("kib=", nominal_kib, " stride=", stride, " hits_at_-24;-16;-12;-8;-4;0;+8;+32"),
             percent, "%");
    }
  }
}

int main() {
  measure_sm_ghz();
  Buffer<char> memory(16 * MiB);
  l1_after_store(memory.data());
  l1_overtaking(memory.data());
  l1_miss_order(memory.data());
  l1_capacity(memory.data());
}
