// The cost of launching kernels and CTAs, and where CTAs and their warps are placed.
#include <map>

#include "topology.cuh"

struct Visit {
  unsigned sm, slot, start, end;
  uint64_t tick_ns;     // a tick of the chip-wide timer,
  unsigned tick_cycle;  // and this SM's clock at that tick
};

struct Shape {
  int warps;
  int shared_kib = 0;
  bool many_registers = false;

  std::string name() const {
    return text("warps=", warps, " shared_kib=", shared_kib, many_registers ? " many_registers" : "");
  }
};

enum class LastAct { kNothing, kStore, kScatteredStores, kReduction };

__global__ void empty() {}
__global__ void store_word(unsigned* words) { words[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
__global__ void increment_word(unsigned* words) { ++words[blockIdx.x * blockDim.x + threadIdx.x]; }

// The body never runs. It is there to raise the kernel's register count to about 128.
__device__ __forceinline__ void claim_registers(volatile unsigned* never) {
  if (never == nullptr) return;
  unsigned held[116];
#pragma unroll
  for (int i = 0; i < 116; ++i) held[i] = never[i];
#pragma unroll
  for (int i = 0; i < 116; ++i) never[i] = held[i];
}

__global__ void empty_with_registers(unsigned* never) { claim_registers(never); }

template <bool ManyRegisters>
__global__ void stay(Visit* visits, unsigned cycles, unsigned* never) {
  const unsigned start = now();
  spin(cycles);
  const uint64_t before = wall_ns();
  uint64_t tick;
  while ((tick = wall_ns()) == before) {
  }
  const unsigned end = now();
  visits[(blockIdx.x * blockDim.x + threadIdx.x) / kWarpSize] = {sm_id(), warp_slot(), start, end, tick, end};
  if (ManyRegisters) claim_registers(never);
}

// Records its exit time ahead, so that nothing but `Act` is in flight when it leaves.
template <LastAct Act>
__global__ void leave_on_time(Visit* visits, unsigned* scratch) {
  const unsigned start = now();
  const unsigned end = start + 6000 + scramble(blockIdx.x) % 4000;
  if (threadIdx.x == 0) visits[blockIdx.x] = {sm_id(), 0, start, end};
  unsigned* word = scratch + blockIdx.x * 1024 + threadIdx.x * (Act == LastAct::kScatteredStores ? 32 : 1);
  while (static_cast<int>(now() - end) < 0) {
  }
  if (Act == LastAct::kStore || Act == LastAct::kScatteredStores) *word = 1;
  if (Act == LastAct::kReduction) atomicAdd(word, 1);
}

void launch_interval() {
  constexpr int kLaunches = 500;
  const int sms = sm_count();
  for (int ctas : {1, sms, 2 * sms, 4 * sms, 8 * sms, 32 * sms}) {
    for (int warps : {1, 8, 32}) {
      const auto launch = [&](cudaStream_t stream) { empty<<<ctas, warps * kWarpSize, 0, stream>>>(); };
      report("launch_interval", text("graph ctas=", ctas, " warps=", warps), repeat_in_graph(kLaunches, launch), "ns");
    }
    Buffer<unsigned> words(ctas * 8 * kWarpSize);
    for (const auto& [name, kernel] : {std::pair{"store", &store_word}, {"load_and_store", &increment_word}}) {
      const auto launch = [&, kernel = kernel](cudaStream_t stream) {
        kernel<<<ctas, 8 * kWarpSize, 0, stream>>>(words.data());
      };
      report("launch_interval", text("graph ctas=", ctas, " warps=8 ", name), repeat_in_graph(kLaunches, launch), "ns");
    }
    // The launches queue up behind a slow kernel, so the host's own pace does not count.
    const auto queued_ns = [&](int launches) {
      return elapsed_ns([&] {
        count_cycles<<<1, 1>>>(8'000'000, words.data());
        for (int i = 0; i < launches; ++i) empty<<<ctas, 8 * kWarpSize>>>();
      });
    };
    report("launch_interval", text("stream ctas=", ctas, " warps=8"), (queued_ns(kLaunches) - queued_ns(0)) / kLaunches,
           "ns");
  }
}

double start_cycle(const Visit& visit, uint64_t origin_ns, double ghz) {
  return static_cast<int64_t>(visit.tick_ns - origin_ns) * ghz - (visit.tick_cycle - visit.start);
}

// From the last stamp of one kernel, which a store follows, to the first stamp of the next.
void launch_gap(double ghz) {
  constexpr int kNodes = 32;
  for (int ctas : {1, sm_count()}) {
    Buffer<Visit> buffer(kNodes * ctas);
    int node = 0;
    repeat_in_graph(kNodes, [&](cudaStream_t stream) {
      stay<false><<<ctas, kWarpSize, 0, stream>>>(buffer.data() + ctas * node++, 2000, nullptr);
    });
    const auto visits = buffer.read();
    std::vector<int> gaps, first_sms;
    for (node = 1; node < kNodes; ++node) {
      uint64_t last_end = 0;
      double first_start = 1e18;
      for (int cta = 0; cta < ctas; ++cta) last_end = std::max(last_end, visits[(node - 1) * ctas + cta].tick_ns);
      for (int cta = 0; cta < ctas; ++cta) {
        first_start = std::min(first_start, start_cycle(visits[node * ctas + cta], last_end, ghz));
      }
      gaps.push_back(first_start);
      first_sms.push_back(visits[node * ctas].sm);
    }
    report("launch_gap", text("graph ctas=", ctas), gaps, "cycles");
    report("cta_order", text("graph ctas=", ctas, " sm_of_first_cta_by_node"), first_sms, "sm");
  }
}

void cta_rate(Shape shape, double ghz) {
  constexpr int kCtas = 200'000;
  const double ns = elapsed_ns([&] {
    if (shape.many_registers) {
      empty_with_registers<<<kCtas, shape.warps * kWarpSize, shape.shared_kib * KiB>>>(nullptr);
    } else {
      empty<<<kCtas, shape.warps * kWarpSize, shape.shared_kib * KiB>>>();
    }
  });
  report("cta_rate", shape.name(), ns * ghz / kCtas, "cycles/cta");
}

void first_wave(Shape shape, int ctas_per_sm, double ghz, bool list_order = false) {
  const int fitting = std::min(attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / kWarpSize / shape.warps,
                               kSharedKib / (shape.shared_kib + 1));
  const int ctas = std::min(ctas_per_sm, fitting) * sm_count();
  Buffer<Visit> buffer(ctas * shape.warps);
  const auto kernel = shape.many_registers ? stay<true> : stay<false>;
  repeat_in_graph(4, [&](cudaStream_t stream) {
    kernel<<<ctas, shape.warps * kWarpSize, shape.shared_kib * KiB, stream>>>(buffer.data(), 20'000, nullptr);
  });
  const auto visits = buffer.read();
  const Visit& first = visits[0];
  std::vector<int> sms, starts, cta_starts_on_sm, warp_starts, slots;
  for (int cta = 0; cta < ctas; ++cta) {
    const Visit* warps = &visits[cta * shape.warps];
    sms.push_back(warps->sm);
    starts.push_back(start_cycle(*warps, first.tick_ns, ghz) - start_cycle(first, first.tick_ns, ghz));
    if (warps->sm != first.sm) continue;
    cta_starts_on_sm.push_back(warps->start - first.start);
    for (int warp = 0; warp < shape.warps; ++warp) {
      slots.push_back(warps[warp].slot);
      if (cta_starts_on_sm.size() <= 2) warp_starts.push_back(warps[warp].start - first.start);
    }
  }
  report("cta_first_wave", shape.name() + " cta_starts_on_one_sm", cta_starts_on_sm, "cycles");
  report("cta_first_wave", shape.name() + " warp_starts_of_two_ctas", warp_starts, "cycles");
  report("cta_first_wave", text(shape.name(), " span_of_", ctas), percentile(starts, 100) - percentile(starts, 0),
         "cycles");
  if (shape.warps <= 4 && shape.shared_kib == 0) report("warp_slots", shape.name(), slots, "slot");
  if (!list_order) return;
  report("cta_order", shape.name() + " sm_by_cta", sms, "sm");
  report("cta_order", shape.name() + " start_by_cta", starts, "cycles");
}

// One CTA fits on an SM, so each start follows an exit.
template <LastAct Act>
void cta_replacement(const char* last_act, int warps) {
  const int ctas = 12 * sm_count();
  Buffer<Visit> buffer(ctas);
  Buffer<unsigned> scratch(ctas * 1024);
  allow_large_shared(leave_on_time<Act>);
  for (int i = 0; i < 2; ++i) {
    leave_on_time<Act><<<ctas, warps * kWarpSize, (kSharedKib / 2 + 6) * KiB>>>(buffer.data(), scratch.data());
  }
  std::map<unsigned, unsigned> last_end;
  std::vector<int> gaps;
  for (const Visit& visit : buffer.read()) {
    if (last_end.contains(visit.sm)) gaps.push_back(visit.start - last_end[visit.sm]);
    last_end[visit.sm] = visit.end;
  }
  report("cta_replacement", text("last_act=", last_act, " warps=", warps, " p10;p50;p90"),
         std::vector{percentile(gaps, 10), median(gaps), percentile(gaps, 90)}, "cycles");
}

int main() {
  const double ghz = measure_sm_ghz();
  report("sm_clock", "spinning", ghz * 1000, "MHz");
  if (SINCE_HOPPER) {
    report("gpc_map", "gpc_by_sm", gpc_of_each_sm(), "gpc");
    report("gpc_map", "cluster_group_by_sm", cluster_group_of_each_sm(), "group");
  }
  allow_large_shared(empty);
  allow_large_shared(stay<false>);
  launch_interval();
  for (int nodes : {1, 2, 10, 50}) {
    const auto launch = [](cudaStream_t stream) { empty<<<1, kWarpSize, 0, stream>>>(); };
    report("launch_interval", text("whole_graph nodes=", nodes), nodes * repeat_in_graph(nodes, launch), "ns");
  }
  launch_gap(ghz);
  for (int warps : {1, 2, 4, 8, 16, 32}) cta_rate({warps}, ghz);
  for (int shared_kib : {4, 16, 48, 100, 200}) {
    if (shared_kib < kSharedKib) cta_rate({4, shared_kib}, ghz);
  }
  for (int warps : {4, 8}) cta_rate({warps, 0, true}, ghz);
  for (int warps : {1, 2, 3, 4}) first_wave({warps}, 12, ghz);
  first_wave({8}, 3, ghz, true);
  first_wave({16}, 4, ghz);
  first_wave({32}, 2, ghz, true);
  first_wave({4, 48}, 4, ghz);
  first_wave({4, 0, true}, 4, ghz);
  for (int warps : {1, 8, 32}) cta_replacement<LastAct::kNothing>("nothing", warps);
  cta_replacement<LastAct::kStore>("store", 1);
  cta_replacement<LastAct::kStore>("store", 8);
  cta_replacement<LastAct::kScatteredStores>("scattered_stores", 1);
  cta_replacement<LastAct::kReduction>("reduction", 1);
}
