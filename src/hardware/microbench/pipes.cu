// Dependent latency and issue interval of arithmetic instructions.
#include "bench.cuh"

constexpr int kUnroll = 32;
constexpr int kRounds = 32;

// Every operation reads and rewrites its own state; the compiler drops the members it does not use.
struct State {
  unsigned r[4];
  float f[4];
  double d[4];
  uint64_t wide;
};

#define OPERATION(Name, ...)                                                            \
  struct Name {                                                                         \
    static constexpr const char* kName = #Name;                                         \
    __device__ static void run(State& s, const State& k) { asm volatile(__VA_ARGS__); } \
  }
#define ON_INT "+r"(s.r[0]) : "r"(k.r[0]), "r"(k.r[1])
#define ON_FLOAT "+f"(s.f[0]) : "f"(k.f[0]), "f"(k.f[1])
#define ON_DOUBLE "+d"(s.d[0]) : "d"(k.d[0]), "d"(k.d[1])
// Two values that feed each other keep a run of simple operations from being merged. These count as two.
#define ON_PAIR "+r"(s.r[0]), "+r"(s.r[1]) : "r"(k.r[0])
#define FOUR_INTS "+r"(s.r[0]), "+r"(s.r[1]), "+r"(s.r[2]), "+r"(s.r[3])
#define FOUR_FLOATS "+f"(s.f[0]), "+f"(s.f[1]), "+f"(s.f[2]), "+f"(s.f[3])
#define FOUR_DOUBLES "+d"(s.d[0]), "+d"(s.d[1]), "+d"(s.d[2]), "+d"(s.d[3])
#define INT_TILES "r"(k.r[0]), "r"(k.r[1]), "r"(k.r[2]), "r"(k.r[3])
#define DOUBLE_TILES "d"(k.d[0]), "d"(k.d[1]), "d"(k.d[2]), "d"(k.d[3])
#define MMA(shape, types, a, b) "mma.sync.aligned." shape ".row.col." types " {%0,%1,%2,%3}," a "," b ",{%0,%1,%2,%3};"

OPERATION(FFMA, "fma.rn.f32 %0, %0, %1, %2;" : ON_FLOAT);
OPERATION(FADD, "add.rn.f32 %0, %0, %1;" : ON_FLOAT);
OPERATION(FMNMX_twice, "min.f32 %0, %0, %1; max.f32 %0, %0, %2;" : ON_FLOAT);
OPERATION(FSETP_FSEL, "{ .reg .pred p; setp.lt.f32 p, %0, %1; selp.f32 %0, %2, %0, p; }" : ON_FLOAT);
OPERATION(IMAD, "mad.lo.u32 %0, %0, %0, %1;" : ON_INT);
OPERATION(IMAD_HI, "mul.hi.u32 %0, %0, %1;" : ON_INT);
OPERATION(IMAD_WIDE, "{ .reg .b32 l, h; mov.b64 {l, h}, %0; mul.wide.u32 %0, l, h; }" : "+l"(s.wide));
OPERATION(IADD3_twice, "add.u32 %0, %0, %1; add.u32 %0, %0, %2; add.u32 %1, %1, %0; add.u32 %1, %1, %2;" : ON_PAIR);
OPERATION(VIADD_LOP3, "add.u32 %0, %0, 77; xor.b32 %0, %0, %1;" : ON_INT);
OPERATION(VIMNMX_twice, "min.s32 %0, %0, %1; max.u32 %0, %0, %2;" : ON_INT);
OPERATION(LOP3_twice, "lop3.b32 %0, %0, %1, %2, 0x6a; lop3.b32 %1, %1, %0, %2, 0x2d;" : ON_PAIR);
OPERATION(SHF, "shf.l.wrap.b32 %0, %0, %1, %2;" : ON_INT);
OPERATION(PRMT, "prmt.b32 %0, %0, %1, %2;" : ON_INT);
OPERATION(IDP, "dp4a.u32.u32 %0, %0, %1, %2;" : ON_INT);
OPERATION(I2FP, "cvt.rn.f32.s32 %0, %0;" : ON_INT);
OPERATION(F2FP, "{ .reg .f32 a; mov.b32 a, %0; cvt.rn.bf16x2.f32 %0, a, a; }" : ON_INT);
OPERATION(I2F, "cvt.rp.f32.u32 %0, %0;" : ON_INT);
OPERATION(F2I, "cvt.rzi.s32.f32 %0, %0;" : ON_INT);
OPERATION(F2F_up_down, "{ .reg .f64 d; cvt.f64.f32 d, %0; cvt.rz.ftz.f32.f64 %0, d; }" : ON_FLOAT);
OPERATION(MUFU_EX2, "ex2.approx.ftz.f32 %0, %0;" : ON_FLOAT);
OPERATION(MUFU_RSQ, "rsqrt.approx.ftz.f32 %0, %0;" : ON_FLOAT);
OPERATION(MUFU_TANH, "tanh.approx.f32 %0, %0;" : ON_FLOAT);
OPERATION(POPC, "popc.b32 %0, %0;" : ON_INT);
OPERATION(FLO, "bfind.u32 %0, %0;" : ON_INT);
OPERATION(HFMA2, "fma.rn.f16x2 %0, %0, %1, %2;" : ON_INT);
OPERATION(HFMA2_BF16, "fma.rn.bf16x2 %0, %0, %1, %2;" : ON_INT);
OPERATION(DFMA, "fma.rn.f64 %0, %0, %1, %2;" : ON_DOUBLE);
OPERATION(DSETP_two_FSEL, "{ .reg .pred p; setp.lt.f64 p, %0, %1; selp.f64 %0, %2, %0, p; }" : ON_DOUBLE);
OPERATION(ISETP_VOTE, "{ .reg .pred p; setp.lt.u32 p, %0, %1; vote.sync.ballot.b32 %0, p, ~0; }" : ON_INT);
OPERATION(REDUX_LOP3, "redux.sync.add.u32 %0, %0, ~0; xor.b32 %0, %0, %1;" : ON_INT);
OPERATION(MATCH, "match.any.sync.b32 %0, %0, ~0;" : ON_INT);
OPERATION(S2R_IMAD, "{ .reg .b32 t; mov.u32 t, %%warpid; mad.lo.u32 %0, %0, t, %1; }" : ON_INT);
OPERATION(S2UR_IMAD, "{ .reg .b32 t; mov.u32 t, %%clock; mad.lo.u32 %0, %0, t, %1; }" : ON_INT);
OPERATION(HMMA_16816, MMA("m16n8k16", "f32.f16.f16.f32", "{%4,%5,%6,%7}", "{%4,%5}") : FOUR_FLOATS : INT_TILES);
OPERATION(HMMA_1688, MMA("m16n8k8", "f32.f16.f16.f32", "{%4,%5}", "{%6}") : FOUR_FLOATS : INT_TILES);
OPERATION(HMMA_1688_TF32, MMA("m16n8k8", "f32.tf32.tf32.f32", "{%4,%5,%6,%7}", "{%4,%5}") : FOUR_FLOATS : INT_TILES);
OPERATION(HMMA_1684_TF32, MMA("m16n8k4", "f32.tf32.tf32.f32", "{%4,%5}", "{%6}") : FOUR_FLOATS : INT_TILES);
OPERATION(IMMA_16832, MMA("m16n8k32", "s32.s8.s8.s32", "{%4,%5,%6,%7}", "{%4,%5}") : FOUR_INTS : INT_TILES);
OPERATION(IMMA_16816, MMA("m16n8k16", "s32.s8.s8.s32", "{%4,%5}", "{%6}") : FOUR_INTS : INT_TILES);
OPERATION(DMMA_884, "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%4},{%5},{%0,%1};"
          : FOUR_DOUBLES
          : DOUBLE_TILES);
OPERATION(DMMA_1684, MMA("m16n8k4", "f64.f64.f64.f64", "{%4,%5}", "{%6}") : FOUR_DOUBLES : DOUBLE_TILES);
OPERATION(DMMA_1688, MMA("m16n8k8", "f64.f64.f64.f64", "{%4,%5,%6,%7}", "{%4,%5}") : FOUR_DOUBLES : DOUBLE_TILES);
OPERATION(DMMA_16816, MMA("m16n8k16", "f64.f64.f64.f64", "{%4,%5,%6,%7,%4,%5,%6,%7}", "{%4,%5,%6,%7}")
          : FOUR_DOUBLES
          : DOUBLE_TILES);

// Two operations that share a pipe take the sum of their intervals; others overlap.
template <class A, class B>
struct Both {
  __device__ static void run(State& s, const State& k) {
    A::run(s, k);
    B::run(s, k);
  }
};

template <class Operation, int Chains>
__global__ void __launch_bounds__(512) repeat(State* states, unsigned* cycles) {
  const State constant = states[threadIdx.x];
  State state[Chains];
#pragma unroll
  for (int chain = 0; chain < Chains; ++chain) state[chain] = states[threadIdx.x + 1 + chain];
  unsigned start = 0;
#pragma unroll 1
  for (int round = -1; round < kRounds; ++round) {
    if (round == 0) {
      __syncthreads();
      start = now();
    }
#pragma unroll
    for (int i = 0; i < kUnroll * Chains; ++i) Operation::run(state[i % Chains], constant);
  }
  __syncthreads();
  *cycles = now() - start;
#pragma unroll
  for (int chain = 0; chain < Chains; ++chain) states[1024 + threadIdx.x * Chains + chain] = state[chain];
}

#if SINCE_HOPPER
// The compiler uses the uniform pipe only for values that end in an instruction which needs uniform registers.
__global__ void repeat_uniform(unsigned a, unsigned b, unsigned* cycles) {
  unsigned value[2] = {a, b};
  __syncthreads();
  const unsigned start = now();
#pragma unroll 1
  for (int round = 0; round < kRounds; ++round) {
#pragma unroll
    for (int i = 0; i < 2 * kUnroll; ++i) value[i % 2] = (value[i % 2] ^ a) + b;
    if (round == b)
      asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(cycles), "r"((value[0] ^ value[1]) & 0xf0));
  }
  __syncthreads();
  *cycles = now() - start;
}

void measure_uniform() {
  constexpr int kWarpsPerSubCore = 4;
  const Buffer<unsigned> cycles(1);
  for (int pass = 0; pass < 2; ++pass)
    repeat_uniform<<<1, 4 * kWarpsPerSubCore * kWarpSize>>>(1, kNever, cycles.data());
  report("pipe_interval", "ULOP3_or_UIADD3", 1.0 * cycles.read()[0] / (kRounds * 4 * kUnroll * kWarpsPerSubCore),
         "cycles");
}
#endif

template <class Operation>
void measure(const std::string& name) {
  constexpr int kChains = 2, kWarpsPerSubCore = 4;
  static Buffer<State> states(4096);
  static Buffer<unsigned> cycles(1);
  repeat<Operation, kChains><<<1, 4 * kWarpsPerSubCore * kWarpSize>>>(states.data(), cycles.data());
  const double interval = 1.0 * cycles.read()[0] / (kRounds * kUnroll * kChains * kWarpsPerSubCore);
  report("pipe_interval", name, interval, "cycles");
  repeat<Operation, 1><<<1, kWarpSize>>>(states.data(), cycles.data());
  report("pipe_latency", name, 1.0 * cycles.read()[0] / (kRounds * kUnroll), "cycles");
}

template <class... Operations>
void measure_each() {
  (measure<Operations>(Operations::kName), ...);
}

template <class A, class... Others>
void measure_alongside() {
  (measure<Both<A, Others>>(text(A::kName, " with ", Others::kName)), ...);
}

int main() {
  measure_sm_ghz();
  measure_each<FFMA, FADD, FMNMX_twice, FSETP_FSEL, IMAD, IMAD_HI, IMAD_WIDE, IADD3_twice, VIADD_LOP3, VIMNMX_twice,
               LOP3_twice, SHF, PRMT, IDP, I2FP, F2FP, I2F, F2I, F2F_up_down, MUFU_EX2, MUFU_RSQ, MUFU_TANH, POPC, FLO,
               HFMA2, HFMA2_BF16, DFMA, DSETP_two_FSEL, ISETP_VOTE, REDUX_LOP3, MATCH, S2R_IMAD, S2UR_IMAD, HMMA_16816,
               HMMA_1688, HMMA_1688_TF32, HMMA_1684_TF32, IMMA_16832, IMMA_16816, DMMA_884>();
#if SINCE_HOPPER
  measure_each<DMMA_1684, DMMA_1688, DMMA_16816>();
  measure_uniform();
#endif
  measure_alongside<FFMA, IMAD, SHF, HFMA2, IMAD_WIDE, DFMA>();
  measure_alongside<SHF, IMAD_WIDE, DFMA, MUFU_EX2>();
  measure_alongside<HMMA_16816, DFMA, HFMA2>();
}
