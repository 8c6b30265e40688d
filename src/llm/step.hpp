#pragma once

#include "llm/tiling.hpp"
#include "run/memory_plan.hpp"
#include "run/result.hpp"

namespace warpstack::llm {

struct Workload {
  run::ModelStep::Kind kind = run::ModelStep::Kind::decode;
  Count batch = 1;
  /// The tokens of each sequence, the new ones included.
  Count context = 1;
  Count gpus = 1;

  [[nodiscard]] bool is_prefill() const { return kind == run::ModelStep::Kind::prefill; }
  [[nodiscard]] Count new_tokens() const { return is_prefill() ? batch * context : batch; }
};

inline constexpr const char* activations_name = "activations";
inline constexpr const char* kv_cache_name = "self_attn.kv_cache";
inline constexpr const char* kv_write_name = "kv_cache.write";

/// What one GPU does and holds in a step of a model.
struct Step {
  /// Equal layers in a row, or what comes before or after the layers.
  struct Stage {
    std::vector<Operator> operators;
    /// For each time that it runs, the start of its tensors' names, as in `model.layers.7.`.
    std::vector<std::string> prefixes{""};
    /// What it appends to a KV cache each time.
    Count appended_bytes = 0;
  };

  std::vector<Stage> stages;
  /// Many prompts take several passes through the stages.
  double passes = 1;
  /// In the order of their use.
  std::vector<run::TensorSize> tensors;
};

/// Throws `InputError`.
Step plan_step(const Model& model, const Workload& workload, const Target& target);

/// Drops the operators whose names do not match a shell pattern. All tensors stay. Throws `InputError` if none is left.
void keep_only(Step& step, const std::string& pattern);

}  // namespace warpstack::llm
