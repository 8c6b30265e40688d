// MMAs of a warp and of a warpgroup. Operands that are small whole numbers give exact sums, which must agree bit for
// bit. The order and rounding of other sums are left open by the PTX manual.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cstring>

#include "report.cuh"

enum Type { f16, bf16, tf32, f32, f64, e4m3, e5m2, bits };

/// `words` of elements, each a whole number from -4 to 3, or with `fractions` any between them.
std::vector<u32> elements(Type type, std::size_t words, bool fractions, u64 seed) {
  std::mt19937_64 random(seed);
  std::vector<u32> all(words);
  const auto fill = [&](auto convert) {
    using Element = decltype(convert(0.F));
    for (std::size_t n = 0; n < words * 4 / sizeof(Element); ++n) {
      const Element element = convert(fractions ? (random() % 65536) / 8192.F - 4 : random() % 8 - 4.F);
      std::memcpy(reinterpret_cast<char*>(all.data()) + n * sizeof element, &element, sizeof element);
    }
  };
  if (type == f16) fill([](float x) { return __half(x); });
  if (type == bf16) fill([](float x) { return __nv_bfloat16(x); });
  if (type == tf32 || type == f32) fill([](float x) { return x; });
  if (type == f64) fill([](float x) { return x / 3.0; });
  if (type == e4m3) fill([](float x) { return __nv_fp8_e4m3(x); });
  if (type == e5m2) fill([](float x) { return __nv_fp8_e5m2(x); });
  // Every fourth is so large that a sum saturates.
  for (std::size_t n = 0; type == bits && n < words; ++n) all[n] = n % 4 == 0 ? 0x7fffff00 + random() % 512 : random();
  return all;
}

struct Case {
  const char* code;
  Type a, b, accumulator;
};

/// Of each thread.
constexpr int registers = 16;

// A case is a piece of PTX on the registers a0-a15, b0-b7 and d0-d15. A0, B0 and D0 are pairs of them.
// clang-format off
#define D2 "{d0,d1}"
#define D4 "{d0,d1,d2,d3}"
#define D8 "{d0,d1,d2,d3,d4,d5,d6,d7}"
#define D16 "{d0,d1,d2,d3,d4,d5,d6,d7,d8,d9,d10,d11,d12,d13,d14,d15}"
#define MMA(form, d, a, b) "mma.sync.aligned." form " " d ",{" a "},{" b "}," d
#define DMMA(shape, d, a, b) MMA(shape ".row.col.f64.f64.f64.f64", d, a, b) \
  "; mov.b64 {d0,d1},D0; mov.b64 {d2,d3},D1; mov.b64 {d4,d5},D2; mov.b64 {d6,d7},D3"
#define WARP_CASES(X) \
  X(MMA("m16n8k16.row.col.f32.f16.f16.f32", D4, "a0,a1,a2,a3", "b0,b1"), f16, f16, f32) \
  X(MMA("m16n8k8.row.col.f32.f16.f16.f32", D4, "a0,a1", "b0"), f16, f16, f32) \
  X(MMA("m16n8k16.row.col.f16.f16.f16.f16", D2, "a0,a1,a2,a3", "b0,b1"), f16, f16, f16) \
  X(MMA("m16n8k8.row.col.f16.f16.f16.f16", D2, "a0,a1", "b0"), f16, f16, f16) \
  X(MMA("m16n8k16.row.col.f32.bf16.bf16.f32", D4, "a0,a1,a2,a3", "b0,b1"), bf16, bf16, f32) \
  X(MMA("m16n8k8.row.col.f32.bf16.bf16.f32", D4, "a0,a1", "b0"), bf16, bf16, f32) \
  X(MMA("m16n8k8.row.col.f32.tf32.tf32.f32", D4, "a0,a1,a2,a3", "b0,b1"), tf32, tf32, f32) \
  X(MMA("m16n8k4.row.col.f32.tf32.tf32.f32", D4, "a0,a1", "b0"), tf32, tf32, f32) \
  SINCE_89(X(MMA("m16n8k32.row.col.f32.e4m3.e5m2.f32", D4, "a0,a1,a2,a3", "b0,b1"), e4m3, e5m2, f32)) \
  X(MMA("m16n8k32.row.col.s32.s8.u8.s32", D4, "a0,a1,a2,a3", "b0,b1"), bits, bits, bits) \
  X(MMA("m16n8k16.row.col.satfinite.s32.u8.u8.s32", D4, "a0,a1", "b0"), bits, bits, bits) \
  X(MMA("m8n8k16.row.col.s32.s8.s8.s32", D2, "a0", "b0"), bits, bits, bits) \
  X(MMA("m16n8k64.row.col.s32.s4.u4.s32", D4, "a0,a1,a2,a3", "b0,b1"), bits, bits, bits) \
  X(MMA("m16n8k256.row.col.s32.b1.b1.s32.and.popc", D4, "a0,a1,a2,a3", "b0,b1"), bits, bits, bits) \
  X(MMA("m8n8k128.row.col.s32.b1.b1.s32.xor.popc", D2, "a0", "b0"), bits, bits, bits) \
  X(DMMA("m8n8k4", "{D0,D1}", "A0", "B0"), f64, f64, f64) \
  X(MMA("m8n8k4.row.col.rz.f64.f64.f64.f64", "{D0,D1}", "A0", "B0") \
    "; mov.b64 {d0,d1},D0; mov.b64 {d2,d3},D1", f64, f64, f64) \
  SINCE_90(X(DMMA("m16n8k4", "{D0,D1,D2,D3}", "A0,A1", "B0"), f64, f64, f64)) \
  SINCE_90(X(DMMA("m16n8k8", "{D0,D1,D2,D3}", "A0,A1,A2,A3", "B0,B1"), f64, f64, f64)) \
  SINCE_90(X(DMMA("m16n8k16", "{D0,D1,D2,D3}", "A0,A1,A2,A3,A4,A5,A6,A7", "B0,B1,B2,B3"), f64, f64, f64))

// SA and SB are the descriptors of matrices in shared memory.
#define WGMMA(form, operands) "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned." form " " operands \
  "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0"
#define WARPGROUP_CASES(X) \
  X(WGMMA("m64n32k16.f32.f16.f16", D16 ",SA,SB,1,1,1,0,0"), f16, f16, f32) \
  X(WGMMA("m64n32k16.f32.bf16.bf16", D16 ",SA,SB,0,-1,1,1,0"), bf16, bf16, f32) \
  X(WGMMA("m64n64k16.f16.f16.f16", D16 ",SA,SB,1,1,-1,1,1"), f16, f16, f16) \
  X(WGMMA("m64n16k16.f32.f16.f16", D8 ",{a0,a1,a2,a3},SB,p,-1,1,1"), f16, f16, f32) \
  X(WGMMA("m64n8k8.f32.tf32.tf32", D4 ",SA,SB,1,1,1"), tf32, tf32, f32) \
  X(WGMMA("m64n32k8.f32.tf32.tf32", D16 ",{a0,a1,a2,a3},SB,1,1,1"), tf32, tf32, f32) \
  X(WGMMA("m64n32k32.f32.e4m3.e5m2", D16 ",SA,SB,1,1,1"), e4m3, e5m2, f32) \
  X(WGMMA("m64n32k32.f16.e5m2.e4m3", D8 ",{a0,a1,a2,a3},SB,1,1,1"), e5m2, e4m3, f16) \
  X(WGMMA("m64n32k32.s32.s8.u8", D16 ",SA,SB,1"), bits, bits, bits) \
  X(WGMMA("m64n16k32.satfinite.s32.u8.u8", D8 ",{a0,a1,a2,a3},SB,1"), bits, bits, bits) \
  X(WGMMA("m64n16k256.s32.b1.b1.and.popc", D8 ",SA,SB,1"), bits, bits, bits)

#define FOUR(op, space, n, r0, r1, r2, r3) op ".v4.b32 {" #r0 "," #r1 "," #r2 "," #r3 "},[" space "+" #n "];"
#define LOAD(space, r) FOUR("ld", space, 0, r##0, r##1, r##2, r##3) FOUR("ld", space, 16, r##4, r##5, r##6, r##7) \
  FOUR("ld", space, 32, r##8, r##9, r##10, r##11) FOUR("ld", space, 48, r##12, r##13, r##14, r##15)
#define PAIRS(R, r) "mov.b64 " #R "0,{" #r "0," #r "1}; mov.b64 " #R "1,{" #r "2," #r "3};" \
  "mov.b64 " #R "2,{" #r "4," #r "5}; mov.b64 " #R "3,{" #r "6," #r "7};"
#define RUN(code, ...)                                                                                             \
  if (which-- == 0) {                                                                                              \
    asm volatile("{.reg .b32 a<16>,b<16>,d<16>; .reg .b64 A<8>,B<4>,D<4>,SA,SB; .reg .pred p;"                     \
                 LOAD("%0", a) LOAD("%1", b) LOAD("%2", d) PAIRS(A, a) PAIRS(B, b) PAIRS(D, d)                     \
                 "mov.b64 A4,{a8,a9}; mov.b64 A5,{a10,a11}; mov.b64 A6,{a12,a13}; mov.b64 A7,{a14,a15};"           \
                 "mov.b64 SA,%3; mov.b64 SB,%4; setp.ne.u32 p,%5,0;" code ";"                                      \
                 "st.v4.b32 [%2]," D4 "; st.v4.b32 [%2+16],{d4,d5,d6,d7}; st.v4.b32 [%2+32],{d8,d9,d10,d11};"      \
                 "st.v4.b32 [%2+48],{d12,d13,d14,d15};}"                                                           \
                 :: "l"(a + mine), "l"(b + mine), "l"(d + mine), "l"(a_place), "l"(b_place), "r"(swizzle % 2)      \
                 : "memory");                                                                                      \
  }
#define DESCRIBE(code, a, b, accumulator) {code, a, b, accumulator},
// clang-format on

constexpr int threads = 128;
constexpr int tile_words = 4096;

extern "C" __global__ void multiply(int which, u32 swizzle, const u32* a, const u32* b, u32* d) {
  __shared__ alignas(1024) u32 tiles[2][tile_words];
  for (int n = threadIdx.x; n < tile_words; n += threads) tiles[0][n] = a[n], tiles[1][n] = b[n];
  SINCE_90(asm volatile("fence.proxy.async;" ::: "memory");)
  __syncthreads();
  // Only a row of 128 or 64 bytes has room for a start that is not its own.
  const u32 start = swizzle == 1 || swizzle == 2 ? 32 * (swizzle % 2) : 0;
  const auto describe = [&](const u32* tile) {
    return (__cvta_generic_to_shared(tile) + start) / 16 | u64{2048 / 16} << 16 | u64{1024 / 16} << 32 |
           u64{swizzle} << 62;
  };
  const u64 a_place = describe(tiles[0]);
  const u64 b_place = describe(tiles[1]);
  const int mine = threadIdx.x * registers;
  WARP_CASES(RUN)
  ONLY_90(WARPGROUP_CASES(RUN))
}

std::vector<u32> result_of(int which, const Case& one, u32 swizzle, bool fractions) {
  const Buffer<u32> a(elements(one.a, tile_words, fractions, 1));
  const Buffer<u32> b(elements(one.b, tile_words, fractions, 2));
  const Buffer<u32> d(elements(one.accumulator, threads * registers, fractions, 3));
  multiply<<<1, threads>>>(which, swizzle, a, b, d);
  return d.read();
}

int main() {
  const std::vector<Case> cases{WARP_CASES(DESCRIBE) ONLY_90(WARPGROUP_CASES(DESCRIBE))};
  for (std::size_t n = 0; n < cases.size(); ++n) {
    const Case& one = cases[n];
    const std::string code = one.code;
    const std::size_t start = code.find(".aligned.m") + 9;
    const std::string name = code.substr(start, code.find(' ', start) - start);
    for (u32 swizzle = 0; swizzle < (code[0] == 'w' ? 4 : 1); ++swizzle) {
      report(name + " swizzle " + std::to_string(swizzle), result_of(n, one, swizzle, false));
    }
    if (one.accumulator != f32 && one.accumulator != f16) continue;
    const std::vector<u32> words = result_of(n, one, 0, true);
    std::vector<double> values;
    for (int thread = 0; thread < threads; thread += 5) {
      const u32* word = &words[thread * registers];
      values.push_back(one.accumulator == f32 ? *reinterpret_cast<const float*>(word)
                                              : float(*reinterpret_cast<const __half*>(word)));
    }
    // Sums stay below 128. A warpgroup keeps 14 bits of a sum of 8-bit products.
    const bool coarse = one.accumulator == f16 || (code[0] == 'w' && one.a == e4m3);
    report_near(name, coarse ? 0.125 : 0x1p-14, 0, values);
  }
}
