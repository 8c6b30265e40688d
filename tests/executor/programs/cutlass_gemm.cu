// One of CUTLASS's GEMMs for Blackwell, against plain loops. scripts/check_generations.py compiles it once for each
// variant, which it chooses with the macros GEMM_A to GEMM_CLUSTER_COLUMNS. Operands are small enough for every sum to
// be exact.

#include <cutlass/cutlass.h>
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>
#include <cutlass/util/packed_stride.hpp>

#include <numeric>
#include <optional>

#include "report.cuh"

using namespace cutlass;

constexpr int m = 1024, n = 512, k = 512;

/// A type with scales names that of its numbers.
template <class Type>
struct Numbers {
  using Number = Type;
  static constexpr bool has_scales = false;
};
template <class Type>
requires requires { typename Type::ScaleFactorType; }
struct Numbers<Type> {
  using Number = typename Type::DataType;
  static constexpr bool has_scales = true;
};

template <class Type>
constexpr int alignment = sizeof_bits_v<typename Numbers<Type>::Number> < 8 ? 128 : 16;
template <int x, int y, int z>
using Sides = cute::Shape<cute::Int<x>, cute::Int<y>, cute::Int<z>>;

using Generation = std::conditional_t<__CUDA_ARCH_LIST__ == 1000, arch::Sm100, arch::Sm120>;
using Class = std::conditional_t<Numbers<GEMM_A>::has_scales, arch::OpClassBlockScaledTensorOp, arch::OpClassTensorOp>;
using TileSides = Sides<GEMM_ROWS, GEMM_COLUMNS, GEMM_DEPTH>;
using ClusterSides = Sides<GEMM_CLUSTER_ROWS, GEMM_CLUSTER_COLUMNS, 1>;
using Finish = epilogue::collective::CollectiveBuilder<
    Generation, Class, TileSides, ClusterSides, epilogue::collective::EpilogueTileAuto, float, float, void,
    layout::RowMajor, 4, float, layout::RowMajor, 4, epilogue::collective::EpilogueScheduleAuto>::CollectiveOp;
using Mainloop =
    gemm::collective::CollectiveBuilder<Generation, Class, GEMM_A, layout::RowMajor, alignment<GEMM_A>, GEMM_B,
                                        layout::ColumnMajor, alignment<GEMM_B>, float, TileSides, ClusterSides,
                                        gemm::collective::StageCountAutoCarveout<sizeof(Finish::SharedStorage)>,
                                        gemm::collective::KernelScheduleAuto>::CollectiveOp;
using GemmKernel = gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, Mainloop, Finish>;

/// Random numbers, as floats and packed as the GPU takes them.
template <class Number>
struct Operand {
  Operand(std::size_t count, const std::vector<float>& choices) : bytes(count * sizeof_bits_v<Number> / 8) {
    constexpr int bits = sizeof_bits_v<Number>;
    std::mt19937_64 random(count + bits);
    for (std::size_t at = 0; at < count; ++at) {
      const Number number(choices[random() % choices.size()]);
      values.push_back(static_cast<float>(number));
      for (int bit = 0; bit < bits; ++bit)
        bytes[(at * bits + bit) / 8] |= (number.storage >> bit & 1) << (at * bits + bit) % 8;
    }
    device.emplace(bytes);
  }
  const Number* pointer() const { return reinterpret_cast<const Number*>(static_cast<u8*>(*device)); }

  std::vector<float> values;
  std::vector<u8> bytes;
  std::optional<Buffer<u8>> device;
};

template <class Loop>
int run() {
  const std::vector<float> choices{-6, -3, -1.5, -1, 0, 0.5, 1, 2, 4};
  Operand<typename Numbers<GEMM_A>::Number> a(m * k, choices);
  Operand<typename Numbers<GEMM_B>::Number> b(n * k, choices);
  const Buffer<float> d(m * n);
  const cute::Shape<int, int, int, int> shape{m, n, k, 1};
  const auto d_stride = make_cute_packed_stride(GemmKernel::StrideD{}, {m, n, 1});
  const auto a_stride = make_cute_packed_stride(GemmKernel::StrideA{}, {m, k, 1});
  const auto b_stride = make_cute_packed_stride(GemmKernel::StrideB{}, {n, k, 1});
  const auto multiply = [&](const typename Loop::Arguments& operands) {
    using Gemm = gemm::device::GemmUniversalAdapter<GemmKernel>;
    const Gemm::Arguments arguments{
        gemm::GemmUniversalMode::kGemm, shape, operands, {{1, 0}, nullptr, d_stride, d, d_stride}};
    const Buffer<u8> workspace(Gemm::get_workspace_size(arguments) + 1);
    if (Gemm::can_implement(arguments) != Status::kSuccess ||
        Gemm().run(arguments, static_cast<u8*>(workspace)) != Status::kSuccess)
      std::printf("CUTLASS refuses the product\n");
  };
  if constexpr (Numbers<GEMM_A>::has_scales && sizeof(Loop) > 0) {
    using Config = typename Loop::Sm1xxBlkScaledConfig;
    const auto a_layout = Config::tile_atom_to_shape_SFA(shape);
    const auto b_layout = Config::tile_atom_to_shape_SFB(shape);
    const Operand<typename Loop::ElementSF> a_scales(cute::cosize(a_layout), {0.5, 1, 2});
    const Operand<typename Loop::ElementSF> b_scales(cute::cosize(b_layout), {0.5, 1, 2});
    multiply(
        {a.pointer(), a_stride, b.pointer(), b_stride, a_scales.pointer(), a_layout, b_scales.pointer(), b_layout});
    for (int at = 0; at < m * k; ++at) a.values[at] *= a_scales.values[a_layout(at / k, at % k, 0)];
    for (int at = 0; at < n * k; ++at) b.values[at] *= b_scales.values[b_layout(at / k, at % k, 0)];
  } else {
    multiply({a.pointer(), a_stride, b.pointer(), b_stride});
  }

  const std::vector<float> results = d.read();
  int wrong = 0;
  for (int at = 0; at < m * n; ++at) {
    const auto row = a.values.begin() + at / n * k;
    wrong += results[at] != std::transform_reduce(row, row + k, b.values.begin() + at % n * k, 0.F);
  }
  std::printf("%d of %d results are wrong\n", wrong, m * n);
  return wrong == 0 ? 0 : 1;
}

int main() { return run<Mainloop>(); }
