// L2 and DRAM bandwidth by number of SMs, footprint, request size and direction.
#include "topology.cuh"

enum class Traffic { kRead, kWrite, kPartialWrite, kCopy };
enum class Order { kOwnSlice, kWholeFootprint, kRandom };

constexpr int kThreads = 1024;
constexpr int kUnroll = 8;
constexpr size_t kMemoryBytes = 2048 * MiB;

struct Pattern {
  Traffic traffic = Traffic::kRead;
  Order order = Order::kOwnSlice;
  size_t footprint = 8 * MiB;
  unsigned sectors = 4;  // touched in each line
  unsigned rounds = 128;
  int threads = kThreads;
  size_t shared_bytes = 0;  // taken away from L1
};

// Each lane moves 16 bytes, so two lanes make a sector. `rank_of_sm` is negative for SMs that sit out.
template <Traffic Kind, bool Random>
__global__ void __launch_bounds__(kThreads)
    move(char* memory, Pattern pattern, const int* rank_of_sm, unsigned sms, unsigned seed, Span* spans) {
  const int rank = rank_of_sm[sm_id()];
  if (rank < 0) return;
  const unsigned lanes_per_line = 2 * pattern.sectors, lines_per_step = blockDim.x / lanes_per_line;
  const unsigned lines = pattern.footprint / kLineBytes, slice = lines / sms;
  const bool own = pattern.order == Order::kOwnSlice;
  const unsigned range = own ? slice : lines;
  char* base = memory + (own ? size_t{slice} * rank * kLineBytes : 0) + threadIdx.x % lanes_per_line * 16;
  unsigned line = ((own ? 0 : slice * rank) + threadIdx.x / lanes_per_line) % range;
  unsigned folded = 0;
  __syncthreads();
  const uint64_t start = wall_ns();
  for (unsigned round = 0; round < pattern.rounds; ++round) {
    uint4 value[kUnroll] = {};
    uint4* address[kUnroll];
#pragma unroll
    for (int i = 0; i < kUnroll; ++i) {
      const unsigned chosen = Random ? __umulhi(scramble(line + seed), range) : line;
      address[i] = reinterpret_cast<uint4*>(base + size_t{chosen} * kLineBytes);
      if (Kind == Traffic::kRead || Kind == Traffic::kCopy) value[i] = __ldcg(address[i]);
      line += lines_per_step;
      if (line >= range) line -= range;
    }
#pragma unroll
    for (int i = 0; i < kUnroll; ++i) {
      if (Kind == Traffic::kRead) folded |= value[i].x ^ value[i].y ^ value[i].z ^ value[i].w;
      if (Kind == Traffic::kWrite) __stcg(address[i], make_uint4(line, round, rank, i));
      if (Kind == Traffic::kPartialWrite) __stcg(&address[i]->x, line);
      if (Kind == Traffic::kCopy) __stcg(address[i] + kMemoryBytes / 2 / sizeof(uint4), value[i]);
    }
  }
  if (folded == kNever) *base = 0;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) spans[rank] = {start, wall_ns()};
}

class Bench {
 public:
  // Counts whole sectors, and both directions of a copy.
  void run(const char* benchmark, const std::string& name, const std::vector<int>& sms, const Pattern& pattern) {
    std::vector<int> ranks(sm_count(), -1);
    for (size_t rank = 0; rank < sms.size(); ++rank) ranks[sms[rank]] = rank;
    const Buffer<int> rank_of_sm(ranks);
    const Buffer<Span> spans(sms.size());
    const auto kernel = pattern.order == Order::kRandom ? pick<true>(pattern.traffic) : pick<false>(pattern.traffic);
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, (kSharedKib - 1) * KiB));
    flush_l2();
    for (unsigned pass = 0; pass < 3; ++pass) {
      if (pattern.footprint > 256 * MiB) flush_l2();
      kernel<<<sm_count(), pattern.threads, pattern.shared_bytes>>>(memory_.data(), pattern, rank_of_sm.data(),
                                                                    sms.size(), pass << 26, spans.data());
    }
    const double directions = pattern.traffic == Traffic::kCopy ? 2 : 1;
    const size_t warp_bytes = std::min<size_t>(kWarpSize * 16, pattern.footprint / 4 * pattern.sectors);
    const double bytes_per_sm = directions * (pattern.threads / kWarpSize) * pattern.rounds * kUnroll * warp_bytes;
    report(benchmark, name, bytes_per_cycle(spans.read(), bytes_per_sm, ghz_), "bytes/cycle");
  }

 private:
  template <bool Random>
  static auto pick(Traffic traffic) -> decltype(&move<Traffic::kRead, Random>) {
    if (traffic == Traffic::kRead) return move<Traffic::kRead, Random>;
    if (traffic == Traffic::kWrite) return move<Traffic::kWrite, Random>;
    if (traffic == Traffic::kPartialWrite) return move<Traffic::kPartialWrite, Random>;
    return move<Traffic::kCopy, Random>;
  }

  double ghz_ = measure_sm_ghz();
  Buffer<char> memory_{kMemoryBytes};
};

int main() {
  Bench bench;
  const auto gpc = SINCE_HOPPER ? sms_of_largest_gpc(gpc_of_each_sm()) : std::vector<int>();
  std::vector<int> all(sm_count());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::pair<std::string, std::vector<int>>> groups{
      {"sm", {0}}, {"tpc", {0, 1}}, {text("gpc_of_", gpc.size()), gpc}, {"all", all}};
  std::erase_if(groups, [](const auto& group) { return group.second.empty(); });
  const std::pair<const char*, Traffic> traffics[] = {{"read", Traffic::kRead},
                                                      {"write", Traffic::kWrite},
                                                      {"partial_write", Traffic::kPartialWrite},
                                                      {"copy", Traffic::kCopy}};

  for (const auto& [kind, traffic] : traffics) {
    for (const auto& [group, sms] : groups) {
      for (unsigned sectors : {1, 2, 4}) {
        bench.run("l2_bandwidth", text(kind, " ", group, " sectors=", sectors), sms,
                  {.traffic = traffic, .footprint = (traffic == Traffic::kCopy ? 9 : 12) * MiB, .sectors = sectors});
      }
    }
  }
  for (size_t count = 4; count < gpc.size(); count += 2) {
    bench.run("l2_bandwidth", text("read sms_of_one_gpc=", count), {gpc.begin(), gpc.begin() + count}, {});
  }
  for (size_t mib : {4, 8, 16, 20, 24, 28, 32, 36, 40, 48, 56, 64}) {
    bench.run("l2_footprint", text("read own_slice mib=", mib), all, {.footprint = mib * MiB});
    bench.run("l2_footprint", text("read random mib=", mib), all, {.order = Order::kRandom, .footprint = mib * MiB});
    bench.run("l2_footprint", text("write own_slice mib=", mib), all,
              {.traffic = Traffic::kWrite, .footprint = mib * MiB});
  }
  for (const auto& [group, sms] : groups) {
    for (unsigned sectors : {1, 4}) {
      for (const auto& [kind, traffic] : {traffics[0], traffics[1]}) {
        bench.run("l2_hot_line", text(kind, " ", group, " sectors=", sectors), sms,
                  {traffic, Order::kRandom, kLineBytes, sectors, 8});
      }
    }
  }
  for (size_t kib : {128, 1024}) {
    bench.run("l2_footprint", text("read shared_by_all kib=", kib), all,
              {.order = Order::kWholeFootprint, .footprint = kib * KiB});
  }
  for (const auto& [kind, traffic] : traffics) {
    bench.run("dram_bandwidth", text(kind, " stream"), all,
              {.traffic = traffic, .footprint = 1024 * MiB, .rounds = 60});
    for (unsigned sectors : {1, 2, 4}) {
      bench.run("dram_bandwidth", text(kind, " random sectors=", sectors), all,
                {traffic, Order::kRandom, 1024 * MiB, sectors, 14 * sectors});
    }
  }
  // Bandwidth times latency is what one SM keeps in flight.
  for (size_t shared_kib : {0, 160 * kSharedKib / 228, kSharedKib - 1}) {
    for (unsigned sectors : {1, 2, 4}) {
      bench.run("sm_in_flight", text("shared_kib=", shared_kib, " sectors=", sectors), {0},
                {Traffic::kRead, Order::kRandom, 1024 * MiB, sectors, 32, kThreads, shared_kib * KiB});
    }
  }
}
