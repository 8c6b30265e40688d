// The order in which the parts of a divergent warp run. No manual promises one, but a card always takes the same, and
// a warp's path in a trace depends on it. The same goes for the lane that wins when several store to one place.

#include <cstring>

#include "report.cuh"

constexpr int warps = 256;
constexpr int log_words = 128;

/// Notes which lanes come to a place, in the order in which they come.
class Log {
 public:
  __device__ Log(u32* out, u32 repeats) : entries_(out + blockIdx.x * log_words), repeats_(repeats) {
    used() = 0;
    __syncwarp();
  }

  /// The loop keeps the compiler from replacing a branch by predicates.
  __device__ void note(u32 place) const {
#pragma unroll 1
    for (u32 n = 0; n < repeats_; ++n) {
      const u32 at = used();
      entries_[at % log_words] = place;
      entries_[(at + 1) % log_words] = __activemask();
      used() = at + 2;
    }
  }

  /// The compiler makes branches of a `switch` as small as this. Two entries of the table lead to the same place.
  __device__ u32 note_after_jump(u32 entry) const {
    // clang-format off
#define TARGET(place) "at" #place ": ld.volatile.u32 n,[%2]; mad.wide.u32 T,n,4,%3; activemask.b32 m;" \
  "st.u32 [T]," #place "; st.u32 [T+4],m; add.u32 n,n,2; st.volatile.u32 [%2],n;" \
  "mad.lo.u32 %0,n," #place #place ",m; bra end;"
    u32 result = 0;
    asm volatile("{.reg .b32 n,m; .reg .b64 T; table: .branchtargets at3,at1,at5,at2,at1,at4; brx.idx %1,table;"
                 TARGET(1) TARGET(2) TARGET(3) TARGET(4) TARGET(5) "end:}"
                 : "=r"(result) : "r"(entry), "l"(&used()), "l"(entries_) : "memory");
    // clang-format on
    return result;
  }

 private:
  __device__ static u32& used() {
    __shared__ u32 count;
    asm volatile("" ::: "memory");
    return count;
  }

  u32* entries_;
  u32 repeats_;
};

/// Each side leaves a different sum, so that no two can be merged.
#define SIDE(place) (log.note(place), sum = sum * (2 * place + 1) + in[(sum + place) % 32])
#define KERNEL(name, ...)                                                 \
  extern "C" __global__ void name(const u32* in, u32 repeats, u32* out) { \
    const Log log(out, repeats);                                          \
    const u32 n = in[blockIdx.x * 32 + threadIdx.x];                      \
    u32 sum = n;                                                          \
    __VA_ARGS__;                                                          \
    log.note(99);                                                         \
    out[warps * log_words + blockIdx.x * 32 + threadIdx.x] = sum;         \
  }

__noinline__ __device__ u32 first(Log log, u32 n) { return log.note(1), n + 1; }
__noinline__ __device__ u32 second(Log log, u32 n) { return log.note(2), n * 3; }
__noinline__ __device__ u32 third(Log log, u32 n) { return log.note(3), n ^ 5; }
__noinline__ __device__ u32 fourth(Log log, u32 n) { return log.note(4), n >> 1; }
__device__ u32 (*functions[4])(Log, u32) = {third, first, fourth, second};

// clang-format off
KERNEL(two_sides, if (n & 1) SIDE(1); else SIDE(2))
KERNEL(nested,
  if (n & 1) { if (n & 2) SIDE(1); else if (n & 4) SIDE(2); else SIDE(3); }
  else { SIDE(4); if (n & 2) SIDE(5); else SIDE(6); SIDE(7); })
KERNEL(early_exits,
  if (n & 1) { SIDE(1); if (n & 2) { log.note(sum % 2 + 2); return; } }
  else if (n & 4) { log.note(4); return; }
  SIDE(5))
KERNEL(loop_exits,
  for (u32 turn = 0; turn < 3 + repeats; ++turn) {
    if (n >> turn & 1) { SIDE(1); if (n >> turn & 16) { SIDE(2); break; } }
    else if (n >> turn & 256) { SIDE(3); continue; }
    SIDE(4);
  })
KERNEL(jump_table, sum += log.note_after_jump(n % 6))
KERNEL(indirect_calls, sum = functions[n % 4](log, sum))
KERNEL(exchanges,
  if (n & 1) { SIDE(1); __syncwarp(); SIDE(2); }
  else if (n & 2) { SIDE(3); __syncwarp(); SIDE(4); }
  else { SIDE(5); __syncwarp(); SIDE(6); })
KERNEL(teams,
  const u32 team = __match_any_sync(~0U, n % 4);
  if (n & 4) SIDE(1);
  sum = __shfl_sync(team, sum, __ffs(team) - 1);
  SIDE(2);
  sum = __reduce_add_sync(team, sum);
  SIDE(3))
// clang-format on

/// Some of the lanes store to a few places, in each space and with each width.
template <class Item>
__global__ void conflicts(const u32* in, Item* out) {
  __shared__ Item shared[8];
  const u32 n = in[blockIdx.x * 32 + threadIdx.x];
  const u32 place = blockIdx.x % 2 == 0 ? n / 2 % 8 : 0;
  Item value{};
  memset(&value, threadIdx.x + 1, sizeof value);
  out += blockIdx.x * 16;
  if (threadIdx.x < 8) shared[threadIdx.x] = {};
  __syncwarp();
  if (n % 2 == 1) shared[place] = out[place] = value;
  __syncwarp();
  if (threadIdx.x < 8) out[8 + threadIdx.x] = shared[threadIdx.x];
}

template <class Item>
void run_conflicts(const Buffer<u32>& in) {
  const Buffer<Item> out(warps * 16);
  conflicts<Item><<<warps, 32>>>(in, out);
  report("conflicting stores of " + std::to_string(8 * sizeof(Item)) + " bits", out.read());
}

/// Bits are set in few lanes of some warps, and in most lanes of others. Every fourth warp splits evenly.
std::vector<u32> choices() {
  std::mt19937_64 random(1);
  std::vector<u32> all(warps * 32);
  for (int warp = 0; warp < warps; ++warp) {
    for (int bit = 0; bit < 12; ++bit) {
      const u64 share = random() % 9;
      const u64 lane_bits = random() % 31 + 1;
      const u64 flip = random() % 2;
      for (int lane = 0; lane < 32; ++lane) {
        const bool is_set = warp % 4 == 0 ? __builtin_parityll(lane & lane_bits) != flip : random() % 8 < share;
        all[warp * 32 + lane] |= u32{is_set} << bit;
      }
    }
  }
  return all;
}

int main() {
  const Buffer<u32> in(choices());
  for (const auto& [name, kernel] : {std::pair("two sides", &two_sides),
                                     {"nested", nested},
                                     {"early exits", early_exits},
                                     {"loop exits", loop_exits},
                                     {"jump table", jump_table},
                                     {"indirect calls", indirect_calls},
                                     {"exchanges", exchanges},
                                     {"teams", teams}}) {
    const Buffer<u32> out(warps * (log_words + 32));
    kernel<<<warps, 32>>>(in, 1, out);
    report(name, out.read());
  }
  run_conflicts<u8>(in);
  run_conflicts<u32>(in);
  run_conflicts<u64>(in);
  run_conflicts<uint4>(in);
}
