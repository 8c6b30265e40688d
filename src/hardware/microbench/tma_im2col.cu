// How quickly one SM's TMA unit goes through the pixels of an im2col load, beside the rows of a tiled one.
#include "tma.cuh"

constexpr unsigned kPixels = 128;
constexpr unsigned kSide = 64;  // of an image
constexpr unsigned kImages = 2;
constexpr unsigned kStages = 8;
constexpr unsigned kLoads = 64;

template <bool Im2col>
__global__ void load_pixels(const __grid_constant__ CUtensorMap map, unsigned pixel_bytes, Span* spans) {
  __shared__ uint64_t words[kStages];
  const SharedAddress buffer = tile_memory(), barriers = shared_address(words);
  if (!elect_one()) return;
#pragma unroll 1
  for (unsigned stage = 0; stage < kStages; ++stage) Mbarrier{barriers + 8 * stage}.init(1);
  const uint64_t start = wall_ns();
#pragma unroll 1
  for (unsigned n = 0; n < kLoads + kStages; ++n) {
    const Mbarrier barrier{barriers + 8 * (n % kStages)};
    if (n >= kStages) barrier.wait(n / kStages - 1);
    if (n >= kLoads) continue;
    barrier.arrive_expecting(kPixels * pixel_bytes);
    const SharedAddress to = buffer + n % kStages * kPixels * kLineBytes;
    const unsigned first = n * kPixels;
    if (!Im2col) {
      load_box(to, &map, 0, first, barrier);
      continue;
    }
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %2, %3, %4}], [%5], {%6, %6};"
        :
        : "r"(to), "l"(&map), "r"(0), "r"(first / kSide % kSide), "r"(first / kSide / kSide), "r"(barrier.address),
          "h"(static_cast<unsigned short>(0))
        : "memory");
  }
  spans[0] = {start, wall_ns()};
}

// A pixel has 256 bytes, of which a load takes the first.
CUtensorMap im2col_map(void* base, unsigned pixel_bytes, CUtensorMapSwizzle swizzle) {
  const auto encode_im2col = driver_function<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");
  const cuuint64_t sizes[] = {128, kSide, kSide, kImages}, strides[] = {256, 256 * kSide, 256 * kSide * kSide};
  const cuuint32_t element_strides[] = {1, 1, 1, 1};
  const int corner[] = {0, 0};
  CUtensorMap map{};
  if (encode_im2col(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 4, base, sizes, strides, corner, corner, pixel_bytes / 2,
                    kPixels, element_strides, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, CU_TENSOR_MAP_L2_PROMOTION_NONE,
                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
    check(cudaErrorInvalidValue);
  return map;
}

int main() {
  const double ghz = measure_sm_ghz();
  Buffer<char> images(256 * kImages * kSide * kSide);
  for (const auto [bytes, swizzle] : {std::pair{16U, CU_TENSOR_MAP_SWIZZLE_NONE},
                                      {32U, CU_TENSOR_MAP_SWIZZLE_32B},
                                      {64U, CU_TENSOR_MAP_SWIZZLE_64B},
                                      {128U, CU_TENSOR_MAP_SWIZZLE_128B}}) {
    const auto measure = [&](const char* mode, auto kernel, const CUtensorMap& map) {
      Buffer<Span> spans(1);
      for (int pass = 0; pass < 2; ++pass)
        launch_grid({.ctas = 1, .shared_bytes = kWholeSm}, kernel, map, bytes, spans.data());
      report("tma_pixels", text(mode, " bytes=", bytes), 1 / bytes_per_cycle(spans.read(), kLoads * kPixels, ghz),
             "cycles/row");
    };
    measure("im2col", load_pixels<true>, im2col_map(images.data(), bytes, swizzle));
    measure("tiled", load_pixels<false>,
            encode({.base = images.data(),
                    .sizes = {128, kImages * kSide * kSide},
                    .stride_bytes = {256},
                    .box = {bytes / 2, kPixels},
                    .swizzle = swizzle}));
  }
}
