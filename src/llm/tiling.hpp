#pragma once

#include "isa/features.hpp"
#include "llm/operator.hpp"

// The tiles and grids of the matrix and attention kernels. The rules pick what was quickest on an H200, and for
// other generations in simulation.
namespace warpstack::llm {

/// The tokens in a page of the KV cache.
inline constexpr Count page_tokens = 64;

/// What the kernels are fitted to.
struct Target {
  /// The compute capability, as 10 × major + minor.
  std::uint32_t architecture = 90;
  Count sms = 0;
  /// The 16-bit multiply-adds of an SM in a cycle, on the usual card of that generation.
  Count tensor_rate = 2048;
  /// The most that a CTA can have.
  Count shared_bytes = 0;
  /// Weights and KV pages lie in the order in which they are read, and not row by row and sequence by sequence.
  bool is_ordered = true;

  [[nodiscard]] bool has_tensor_memory() const { return has(isa::Feature::tensor_memory); }
  /// Each warp multiplies for itself, with both operands in its registers.
  [[nodiscard]] bool has_warp_mmas() const { return !has(isa::Feature::warpgroup_mma) && !has_tensor_memory(); }
  [[nodiscard]] bool has(isa::Feature feature) const { return isa::has_feature(architecture, feature); }
};

/// As Python names it.
std::string_view dtype_of(Precision precision);

/// `rows` of activations times a weight of `depth` by `columns`.
struct Product {
  /// Several weights, each with rows of its own.
  struct Groups {
    Count matrices = 1;
    /// The rows come from so many tokens, each of which goes to a matrix with this chance.
    Count tokens = 1;
    double chance = 1;
  };

  Count rows = 0;
  Count depth = 0;
  Count columns = 0;
  Precision precision = Precision::bf16;
  Precision result = Precision::bf16;
  std::optional<Groups> groups;
};

/// An operator, with what the next one must know of it.
struct Tiled {
  Operator op;
  /// It leaves so many partial results, which a further kernel must join.
  Count splits = 1;
  Count tile_rows = 0;
};

/// A last round with few tiles leaves most SMs idle. It may then pay to stop at so many columns, and to leave the rest
/// to a second kernel with smaller tiles.
Count columns_in_full_rounds(const Product& product, const Target& target);
Tiled tile_product(const Product& product, const Target& target);

struct Attention {
  Count sequences = 0;
  Count context = 0;
  Count heads = 0;
  Count kv_heads = 0;
  Count size = 0;
  /// A further part of each key, which all heads share.
  Count extra = 0;
  Precision result = Precision::bf16;
};

/// One new token of each sequence attends to the KV cache. With `extra`, the keys are also the values.
Tiled tile_cache_attention(const Attention& attention, const Target& target);
/// Each token of a prompt attends to those before it.
Operator tile_prompt_attention(const Attention& attention, const Target& target);

}  // namespace warpstack::llm
