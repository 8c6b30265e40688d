// CUTLASS's Hopper products, with each of its ways to schedule warps and tiles.

// CUTLASS's headers can depend on their order.
// clang-format off
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/device/gemm_universal_adapter.h>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
// clang-format on

#include "cases.cuh"

namespace gemm = cutlass::gemm;
namespace epilogue = cutlass::epilogue;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm90;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;
using Half = cutlass::bfloat16_t;

template <int... Sides>
using Shape = cute::Shape<cute::Int<Sides>...>;

template <class Input, class Tile, class Cluster, class Warps, class EpilogueWarps, class Tiles = void>
struct Design {
  static constexpr int kAlignment = 16 / sizeof(Input);
  using Epilogue =
      typename epilogue::collective::CollectiveBuilder<Sm90, OpClassTensorOp, Tile, Cluster,
                                                       epilogue::collective::EpilogueTileAuto, float, float, void,
                                                       RowMajor, 8, Half, RowMajor, 8, EpilogueWarps>::CollectiveOp;
  using Stages = gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>;
  using Mainloop = typename gemm::collective::CollectiveBuilder<Sm90, OpClassTensorOp, Input, RowMajor, kAlignment,
                                                                Input, ColumnMajor, kAlignment, float, Tile, Cluster,
                                                                Stages, Warps>::CollectiveOp;
  using Gemm = gemm::device::GemmUniversalAdapter<
      gemm::kernel::GemmUniversal<cute::Shape<int, int, int>, Mainloop, Epilogue, Tiles>>;

  static void run(int m, int n, int k) {
    const auto rows_of = [](int64_t length) { return cute::make_stride(length, cute::_1{}, int64_t{0}); };
    Buffer<Input> a(m * k), b(n * k);
    Buffer<Half> d(m * n);
    const typename Gemm::Arguments arguments{gemm::GemmUniversalMode::kGemm,
                                             {m, n, k},
                                             {a.data(), rows_of(k), b.data(), rows_of(k)},
                                             {{}, nullptr, rows_of(n), d.data(), rows_of(n)}};
    Buffer<char> workspace(Gemm::get_workspace_size(arguments) + 1);
    Gemm product;
    const auto require = [](cutlass::Status status) {
      if (status != cutlass::Status::kSuccess) throw std::runtime_error(cutlassGetStatusString(status));
    };
    require(product.initialize(arguments, workspace.data()));
    record([&] { require(product.run()); });
  }
};

using Cooperative = Design<Half, Shape<128, 256, 64>, Shape<2, 1, 1>, gemm::KernelTmaWarpSpecializedCooperative,
                           epilogue::TmaWarpSpecializedCooperative>;
using PingPong = Design<Half, Shape<64, 256, 64>, Shape<2, 1, 1>, gemm::KernelTmaWarpSpecializedPingpong,
                        epilogue::TmaWarpSpecialized>;
using StreamK = Design<Half, Shape<128, 128, 64>, Shape<1, 1, 1>, gemm::KernelTmaWarpSpecializedCooperative,
                       epilogue::TmaWarpSpecializedCooperative, gemm::StreamKScheduler>;
using Fp8 = Design<cutlass::float_e4m3_t, Shape<64, 128, 128>, Shape<1, 2, 1>, gemm::KernelTmaWarpSpecialized,
                   epilogue::NoSmemWarpSpecialized>;

int main(int count, char** arguments) {
  const std::pair<const char*, void (*)(int, int, int)> designs[] = {
      {"cooperative", Cooperative::run}, {"ping_pong", PingPong::run}, {"stream_k", StreamK::run}, {"fp8", Fp8::run}};
  const int shapes[][3] = {{512, 512, 4096}, {1536, 1536, 1024}, {2048, 2048, 2048}, {4096, 3072, 512}};
  Cases cases;
  for (const auto& design : designs) {
    for (const auto& shape : shapes) {
      const int m = shape[0], n = shape[1], k = shape[2];
      cases[text("gemm/cutlass/", design.first, "/", m, "x", n, "x", k)] = [=] { design.second(m, n, k); };
    }
  }
  run_cases(cases, count, arguments);
}
