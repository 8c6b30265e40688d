// FlashAttention-3's forward kernels, as its own dispatcher would choose them for one sequence.
#include <flash_fwd_launch_template.h>

#include "cases.cuh"

using Half = cutlass::bfloat16_t;

// Only sequences of different lengths need it.
void prepare_varlen_num_blocks(Flash_fwd_params&, cudaStream_t, bool, int, int, bool) { std::abort(); }

template <int Width, bool Causal>
void attend(int heads, int length) {
  const size_t elements = size_t{Width} * heads * length;
  Buffer<Half> query(elements), key(elements), value(elements), output(elements);
  Buffer<float> sums(heads * length);
  Buffer<int> tile_queue(1);
  Flash_fwd_params p{};
  p.q_ptr = query.data(), p.k_ptr = key.data(), p.v_ptr = value.data(), p.o_ptr = output.data();
  p.softmax_lse_ptr = sums.data();
  p.tile_count_semaphore = tile_queue.data();
  p.q_batch_stride = p.k_batch_stride = p.v_batch_stride = p.o_batch_stride = elements;
  p.q_row_stride = p.k_row_stride = p.v_row_stride = p.o_row_stride = Width * heads;
  p.q_head_stride = p.k_head_stride = p.v_head_stride = p.o_head_stride = p.d = p.dv = Width;
  p.v_dim_stride = p.b = p.num_splits = 1;
  p.h = p.h_k = heads;
  p.seqlen_q = p.seqlen_k = length;
  p.scale_softmax = 0.1F;
  p.is_causal = Causal;
  p.window_size_left = length - 1;
  p.window_size_right = Causal ? 0 : length - 1;
  check(cudaDeviceGetAttribute(&p.num_sm, cudaDevAttrMultiProcessorCount, 0));
  constexpr int kCluster = Width == 128 && !Causal ? 2 : 1;
  record([&] {
    run_flash_fwd<90, Width, Width, kCluster, Half, Half, Causal, false, false, false, false, false, false, false,
                  false, false>(p, nullptr);
  });
}

int main(int count, char** arguments) {
  const std::pair<const char*, void (*)(int, int)> kernels[] = {
      {"64/full", attend<64, false>}, {"128/full", attend<128, false>}, {"128/causal", attend<128, true>}};
  const int shapes[][2] = {{16, 512}, {32, 1024}, {8, 2048}, {16, 2048}};
  Cases cases;
  for (const auto& kernel : kernels) {
    for (const auto& shape : shapes) {
      const int heads = shape[0], length = shape[1];
      cases[text("attention/flash3/", kernel.first, "/", heads, "x", length)] = [=] { kernel.second(heads, length); };
    }
  }
  run_cases(cases, count, arguments);
}
