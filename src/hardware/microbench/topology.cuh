// Finds which GPC each SM belongs to, on a card that has clusters.
#pragma once

#include "bench.cuh"

static __global__ void record_sm(unsigned* sm_of_cta) {
  sm_of_cta[blockIdx.x] = sm_id();
  spin(2000 + scramble(blockIdx.x) % 2000);
}

inline void join_groups(std::vector<int>& group_of_sm, int a, int b) {
  std::replace(group_of_sm.begin(), group_of_sm.end(), std::max(a, b), std::min(a, b));
}

inline std::vector<int> numbered_by_first_sm(const std::vector<int>& group_of_sm) {
  std::vector<int> seen, numbers;
  for (int group : group_of_sm) {
    if (std::find(seen.begin(), seen.end(), group) == seen.end()) seen.push_back(group);
    numbers.push_back(std::find(seen.begin(), seen.end(), group) - seen.begin());
  }
  return numbers;
}

inline std::vector<int> sms_of_group(const std::vector<int>& group_of_sm, int group) {
  std::vector<int> sms;
  for (int sm = 0; sm < sm_count(); ++sm) {
    if (group_of_sm[sm] == group) sms.push_back(sm);
  }
  return sms;
}

// The SMs that ever share a cluster. A cluster never spans GPCs, but some pairs of SMs take only clusters of two, and
// those come out as groups of their own.
inline std::vector<int> cluster_group_of_each_sm() {
  constexpr unsigned kCtas = 24 * 1024;
  std::vector<int> group(sm_count());
  std::iota(group.begin(), group.end(), 0);
  Buffer<unsigned> sm_of_cta(kCtas);
  for (unsigned size : {2, 3, 4, 8}) {
    launch_grid({.ctas = kCtas, .threads = 512, .cluster = size}, record_sm, sm_of_cta.data());
    const auto sm = sm_of_cta.read();
    for (unsigned cta = 0; cta < kCtas; ++cta) {
      const int a = group[sm[cta]], b = group[sm[cta - cta % size]];
      if (a != b) join_groups(group, a, b);
    }
  }
  return numbered_by_first_sm(group);
}

constexpr int kConstantLines = 128;
constexpr int kWordsBetweenLines = 64;
static __constant__ unsigned constant_lines[kConstantLines * kWordsBetweenLines];

// The second SM reads a constant long after the first.
static __global__ void read_constant_in_turn(unsigned first, unsigned second, unsigned line, unsigned* cycles) {
  const unsigned sm = sm_id();
  if (sm != first && sm != second) return;
  spin(sm == first ? 100 : 20'000);
  const unsigned start = now();
  // The lane's number is zero. It ties the address to the stamp.
  const unsigned word = constant_lines[line * kWordsBetweenLines + (start & threadIdx.x)];
  cycles[sm == second] = now_after(word) - start;
}

// A GPC caches constants for its SMs, so the second reader is much quicker than the first.
inline bool share_constants(int first, int second) {
  static unsigned launches = 0;
  Buffer<unsigned> cycles(2);
  int quick = 0;
  for (int trial = 0; trial < 3; ++trial) {
    launch_grid({.ctas = static_cast<unsigned>(sm_count()), .threads = 1, .shared_bytes = kWholeSm},
                read_constant_in_turn, first, second, launches++ % kConstantLines, cycles.data());
    const auto times = cycles.read();
    constexpr unsigned kSlowestFromGpc = 280;  // L2 needs about 350, and the GPC about 150
    quick += times[1] != 0 && times[1] < kSlowestFromGpc && times[0] >= kSlowestFromGpc;
  }
  return quick >= 2;
}

// GPCs are numbered by their first SM.
inline std::vector<int> gpc_of_each_sm() {
  std::vector<int> group = cluster_group_of_each_sm();
  const std::vector<int> cluster_group = group;
  const int groups = *std::max_element(group.begin(), group.end()) + 1;
  for (int lone = 0; lone < groups; ++lone) {
    const auto pair = sms_of_group(cluster_group, lone);
    if (pair.size() > 2) continue;
    for (int other = 0; other < groups; ++other) {
      const int sm = sms_of_group(cluster_group, other).front();
      if (group[sm] == group[pair.front()] || !share_constants(sm, pair.front())) continue;
      join_groups(group, group[sm], group[pair.front()]);
      break;
    }
  }
  return numbered_by_first_sm(group);
}

inline std::vector<int> sms_of_largest_gpc(const std::vector<int>& gpc_of_sm) {
  std::vector<int> largest;
  for (int gpc : gpc_of_sm) {
    if (auto sms = sms_of_group(gpc_of_sm, gpc); sms.size() > largest.size()) largest = sms;
  }
  return largest;
}
