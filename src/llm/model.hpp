#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace warpstack::llm {

using Count = std::int64_t;

/// Of a layer's matrices, and of the activations that they are multiplied with. The rest is always bf16.
enum class Precision : std::uint8_t { bf16, fp8, int8 };
inline constexpr std::array<std::string_view, 3> precision_names{"bf16", "fp8", "int8"};

constexpr Count bytes_of(Precision precision) { return precision == Precision::bf16 ? 2 : 1; }

/// The sizes of a decoder-only transformer.
struct Model {
  /// Multi-head latent attention, which caches one vector of `kv_rank + rotary_size` for each token.
  struct Latent {
    /// 0 if the queries are not compressed.
    Count query_rank = 0;
    Count kv_rank = 0;
    Count rotary_size = 0;
  };

  struct Experts {
    Count count = 0;
    /// By each token.
    Count chosen = 0;
    Count intermediate = 0;
    /// Of all experts that every token uses.
    Count shared_intermediate = 0;
    /// So many layers at the start have none.
    Count dense_layers = 0;
  };

  std::string name;
  Count layers = 0;
  Count hidden = 0;
  Count intermediate = 0;
  Count vocabulary = 0;
  Count heads = 0;
  Count kv_heads = 0;
  /// With latent attention, without the rotary part.
  Count head_size = 0;
  bool norms_heads = false;
  bool ties_embeddings = false;
  std::optional<Count> sliding_window;
  std::optional<Latent> latent;
  std::optional<Experts> experts;
  Precision precision = Precision::bf16;

  [[nodiscard]] bool has_experts(Count layer) const { return experts && layer >= experts->dense_layers; }
  /// What each GPU holds under tensor parallelism. Throws `InputError` if they do not divide a size.
  [[nodiscard]] Model shard(Count gpus) const;
};

std::vector<std::string> built_in_models();

/// Reads Hugging Face's config.json. `precision` takes the place of the file's. Both throw `InputError`.
Model parse_model(std::string_view text, const std::string& name, std::optional<Precision> precision = {});
/// A built-in model, such a file, or its folder.
Model load_model(const std::string& name_or_path, std::optional<Precision> precision = {});

/// The file that `load_model` reads, or nothing if the model is built in.
std::optional<std::string> file_of_model(const std::string& name_or_path);

}  // namespace warpstack::llm
