#include "llm/step.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/error.hpp"

namespace warpstack::llm {
namespace {

/// An engine takes about so many tokens of prompts at a time. This is vLLM's default.
constexpr Count most_tokens_in_pass = 16384;
constexpr Precision bf16 = Precision::bf16;

/// Lists the operators of one GPU's part of a model. They divide the work as vLLM's kernels do.
class StepPlanner {
 public:
  StepPlanner(const Model& model, const Workload& workload, const Target& target)
      : model_(model.shard(workload.gpus)),
        workload_(workload),
        target_(target),
        sequences_(workload.is_prefill() ? std::clamp<Count>(most_tokens_in_pass / workload.context, 1, workload.batch)
                                         : workload.batch),
        tokens_(workload.is_prefill() ? sequences_ * workload.context : sequences_) {}

  Step plan() && {
    step_.passes = static_cast<double>(workload_.batch) / static_cast<double>(sequences_);
    step_.stages.emplace_back();
    add_embedding();
    for (Count layer = 0; layer < model_.layers; ++layer) {
      if (layer == 0 || model_.has_experts(layer) != model_.has_experts(layer - 1))
        add_layer(model_.has_experts(layer));
      step_.stages.back().prefixes.push_back(fmt::format("model.layers.{}.", layer));
    }
    step_.stages.emplace_back();
    add_head();
    list_tensors();
    return std::move(step_);
  }

 private:
  Operator& add(std::string name, Operator op) {
    op.name = std::move(name);
    if (op.tensor_bytes > 0 && op.tensor.empty()) op.tensor = op.name + ".weight";
    return step_.stages.back().operators.emplace_back(std::move(op));
  }

  /// A kernel whose units need nothing of each other, and each read and write so many bytes.
  Operator& add_rows(std::string name, std::string_view kernel, Count rows, Count read, Count written,
                     Launch::Arguments arguments, Count weight_bytes = 0) {
    const auto launch = [kernel, arguments = std::move(arguments)](Count units, Count /*steps*/) {
      Launch call{kernel, arguments};
      call.arguments.emplace_back("units", units);
      return call;
    };
    return add(std::move(name), {.launch = launch,
                                 .units = rows,
                                 .step_effort = std::max(2 * (read + written), 8 * kib),
                                 .tensor_bytes = weight_bytes,
                                 .input_bytes = rows * read,
                                 .output_bytes = rows * written});
  }

  void add_product(const std::string& name, Product product) {
    const Count all_columns = product.columns;
    product.columns = columns_in_full_rounds(product, target_);
    add_columns(name, name, product);
    product.columns = all_columns - product.columns;
    if (product.columns > 0) add_columns(name + ".rest", name, product);
  }

  void add_columns(const std::string& name, const std::string& weight, const Product& product) {
    Tiled tiled = tile_product(product, target_);
    tiled.op.tensor = weight + ".weight";
    add(name, std::move(tiled.op));
    if (tiled.splits == 1) return;
    add_rows(name + ".add_splits", "add_splits", product.rows, 4 * tiled.splits * product.columns, 2 * product.columns,
             {{"size", product.columns}, {"splits", tiled.splits}});
  }

  void add_linear(const std::string& name, Count depth, Count columns) {
    add_product(name, {tokens_, depth, columns, model_.precision});
  }

  void add_collective(std::string name, trace::Collective::Kind kind, Count bytes) {
    if (workload_.gpus == 1) return;
    add(std::move(name), {.collective = trace::Collective{
                              .kind = kind, .bytes = static_cast<std::uint64_t>(bytes), .type = "bfloat16"}});
  }

  void add_all_reduce(const std::string& after) {
    add_collective(after + ".all_reduce", trace::Collective::Kind::all_reduce, 2 * tokens_ * model_.hidden);
  }

  void add_norm(std::string name, Count size, bool adds, Precision result) {
    // Few tokens are quickest with many threads each, and many tokens with few.
    const Count for_each_warp = tokens_ <= 2 * target_.sms ? 256 : 1024;
    Count warps = 1;
    while (warps < 16 && warps * for_each_warp < size) warps *= 2;
    const Count residual = adds ? 2 : 0;
    add_rows(std::move(name), "norm", tokens_, size * (2 + residual), size * (bytes_of(result) + residual),
             {{"size", size}, {"adds", adds ? 1 : 0}, {"warps", warps}, {"out_dtype", dtype_of(result)}}, 2 * size);
  }

  void add_activation(std::string name, Count rows, Count size) {
    add_rows(std::move(name), "activate", rows, 4 * size, size * bytes_of(model_.precision),
             {{"size", size}, {"out_dtype", dtype_of(model_.precision)}});
  }

  void add_rotation(std::string name, Count heads, Count size) {
    add_rows(std::move(name), "rotate", tokens_, 2 * heads * size, 2 * heads * size,
             {{"heads", heads}, {"size", size}});
  }

  void add_appending(std::string name, std::string_view kernel, Launch::Arguments arguments, Count weight_bytes = 0) {
    arguments.insert(arguments.end(), {{"page_tokens", page_tokens}, {"one_each", workload_.is_prefill() ? 0 : 1}});
    add_rows(std::move(name), kernel, tokens_, kv_bytes_per_token(), kv_bytes_per_token(), std::move(arguments),
             weight_bytes);
  }

  void add_attention(Count kv_heads, Count size, Count extra) {
    const Attention attention{sequences_, workload_.context, model_.heads, kv_heads, size, extra, model_.precision};
    if (workload_.is_prefill())
      return static_cast<void>(add("self_attn.attend", tile_prompt_attention(attention, target_)));
    Tiled tiled = tile_cache_attention(attention, target_);
    tiled.op.tensor = kv_cache_name;
    add("self_attn.attend", std::move(tiled.op));
    if (tiled.splits == 1) return;
    add_rows("self_attn.attend.join", "join_splits", tokens_ * model_.heads, 4 * tiled.splits * size, 2 * size,
             {{"splits", tiled.splits}, {"size", size}, {"out_dtype", dtype_of(model_.precision)}});
  }

  void add_grouped_query_attention() {
    const Count size = model_.head_size;
    add_linear("self_attn.qkv_proj", model_.hidden, (model_.heads + 2 * model_.kv_heads) * size);
    if (const Count bytes = 2 * (model_.heads + model_.kv_heads) * size; model_.norms_heads) {
      add_rows("self_attn.qk_norm", "norm_heads", tokens_, bytes, bytes,
               {{"queries", model_.heads}, {"keys", model_.kv_heads}, {"size", size}}, 4 * size);
    }
    add_rotation("self_attn.rotate_queries", model_.heads, size);
    add_rotation("self_attn.rotate_keys", model_.kv_heads, size);
    add_appending("self_attn.append", "append", {{"kv_heads", model_.kv_heads}, {"size", size}});
    add_attention(model_.kv_heads, size, 0);
  }

  /// A prompt's keys and values are expanded. A decode step instead takes each head's query into the latent space, and
  /// its result out of it.
  void add_latent_attention(const Model::Latent& latent) {
    const Count cached = latent.kv_rank + latent.rotary_size;
    const Count queries = model_.heads * (model_.head_size + latent.rotary_size);
    add_linear("self_attn.qkv_a_proj", model_.hidden, (latent.query_rank > 0 ? latent.query_rank : queries) + cached);
    add_appending("self_attn.kv_a_layernorm", "append_latent",
                  {{"size", latent.kv_rank}, {"extra", latent.rotary_size}}, 2 * latent.kv_rank);
    if (latent.query_rank > 0) {
      add_norm("self_attn.q_a_layernorm", latent.query_rank, false, model_.precision);
      add_linear("self_attn.q_b_proj", latent.query_rank, queries);
    }
    add_rotation("self_attn.rotate_queries", model_.heads, latent.rotary_size);
    const auto add_for_each_head = [&](const char* name, Count depth, Count columns, Precision result) {
      add_product(name, {tokens_ * model_.heads, depth, columns, model_.precision, result,
                         Product::Groups{model_.heads, tokens_}});
    };
    if (workload_.is_prefill()) {
      add_linear("self_attn.kv_b_proj", latent.kv_rank, 2 * model_.heads * model_.head_size);
      return add_attention(model_.heads, model_.head_size, latent.rotary_size);
    }
    add_for_each_head("self_attn.kv_b_proj.key", model_.head_size, latent.kv_rank, bf16);
    add_attention(1, latent.kv_rank, latent.rotary_size);
    add_for_each_head("self_attn.kv_b_proj.value", latent.kv_rank, model_.head_size, model_.precision);
  }

  void add_mlp(const std::string& name, Count intermediate) {
    add_linear(name + ".gate_up_proj", model_.hidden, 2 * intermediate);
    add_activation(name + ".act", tokens_, intermediate);
    add_linear(name + ".down_proj", intermediate, model_.hidden);
  }

  void add_experts(const Model::Experts& experts) {
    const Count hidden = model_.hidden;
    const Count rows = tokens_ * experts.chosen;
    const Count row_bytes = hidden * bytes_of(model_.precision);
    const auto with_choice = [&](Launch::Arguments arguments) {
      arguments.insert(arguments.end(), {{"experts", experts.count}, {"chosen", experts.chosen}});
      return arguments;
    };
    const Product::Groups groups{experts.count, tokens_,
                                 static_cast<double>(experts.chosen) / static_cast<double>(experts.count)};
    Tiled up = tile_product({rows, hidden, 2 * experts.intermediate, model_.precision, bf16, groups}, target_);

    add_product("mlp.gate", {tokens_, hidden, experts.count});
    add_rows("mlp.route", "route", tokens_, 4 * experts.count, 12 * experts.chosen, with_choice({}));
    const Launch listing{
        "list_blocks", with_choice({{"tokens", std::min(tokens_, most_tokens_in_pass)}, {"tile_rows", up.tile_rows}})};
    add("mlp.list_blocks", {.launch = [listing](Count, Count) { return Launch(listing); }});
    add_rows("mlp.dispatch", "dispatch", tokens_, row_bytes, experts.chosen * row_bytes,
             with_choice({{"size", hidden}, {"dtype", dtype_of(model_.precision)}}));
    add("mlp.experts.gate_up_proj", std::move(up.op));
    add_activation("mlp.experts.act", rows, experts.intermediate);
    add_product("mlp.experts.down_proj", {rows, experts.intermediate, hidden, model_.precision, bf16, groups});
    const bool has_shared = experts.shared_intermediate > 0;
    if (has_shared) add_mlp("mlp.shared_experts", experts.shared_intermediate);
    add_rows("mlp.mix", "mix", tokens_, 2 * hidden * experts.chosen, 2 * hidden,
             with_choice({{"size", hidden}, {"shared", has_shared ? 1 : 0}}));
  }

  /// Of one layer.
  [[nodiscard]] Count kv_bytes_per_token() const {
    return 2 * (model_.latent ? model_.latent->kv_rank + model_.latent->rotary_size
                              : 2 * model_.kv_heads * model_.head_size);
  }

  void add_layer(bool has_experts) {
    step_.stages.push_back({.prefixes = {}, .appended_bytes = tokens_ * kv_bytes_per_token()});
    add_norm("input_layernorm", model_.hidden, true, model_.precision);
    model_.latent ? add_latent_attention(*model_.latent) : add_grouped_query_attention();
    add_linear("self_attn.o_proj", model_.heads * model_.head_size, model_.hidden);
    add_all_reduce("self_attn");
    add_norm("post_attention_layernorm", model_.hidden, true, model_.precision);
    has_experts ? add_experts(model_.experts.value()) : add_mlp("mlp", model_.intermediate);
    add_all_reduce("mlp");
  }

  void add_embedding() {
    const Count row = 2 * model_.hidden;
    add_rows("model.embed_tokens", "embed", tokens_, 0, row,
             {{"size", model_.hidden}, {"vocabulary", model_.vocabulary}}, model_.vocabulary * row)
        .used_share = std::min(1.0, static_cast<double>(tokens_) / static_cast<double>(model_.vocabulary));
    add_all_reduce("model.embed_tokens");
  }

  void add_head() {
    add_norm("model.norm", model_.hidden, true, bf16);
    add_product("lm_head", {sequences_, model_.hidden, model_.vocabulary});
    for (Operator& op : step_.stages.back().operators) {
      if (model_.ties_embeddings && op.tensor == "lm_head.weight") op.tensor = step_.stages[0].operators[0].tensor;
    }
    const Count logits = model_.vocabulary * workload_.gpus;
    add_collective("lm_head.all_gather", trace::Collective::Kind::all_gather, 2 * sequences_ * logits);
    add_rows("pick_token", "pick_token", sequences_, 2 * logits, 8, {{"vocabulary", logits}});
  }

  void list_tensors() {
    const Count kv_bytes = workload_.batch * round_up(workload_.context, page_tokens) * kv_bytes_per_token();
    const auto list = [&](std::string name, Count bytes) {
      // Two kernels may each take a part of a weight, and the head may take the embedding's.
      std::vector<run::TensorSize>& tensors = step_.tensors;
      if (!tensors.empty() && name == tensors.front().name) return;
      if (tensors.empty() || name != tensors.back().name) tensors.push_back({std::move(name), 0});
      tensors.back().bytes += static_cast<std::uint64_t>(bytes);
    };
    Count activations = 0;
    for (const Step::Stage& stage : step_.stages) {
      for (const std::string& prefix : stage.prefixes) {
        for (const Operator& op : stage.operators) {
          activations = std::max(activations, op.input_bytes + op.output_bytes);
          if (op.name == "self_attn.attend") list(prefix + kv_cache_name, kv_bytes);
          if (op.tensor.ends_with(".weight")) list(prefix + op.tensor, op.tensor_bytes);
        }
      }
    }
    // An engine takes a longer prompt in pieces.
    const Count pieces = workload_.is_prefill() ? divide_up(tokens_, most_tokens_in_pass) : 1;
    list(activations_name, (activations + 2 * tokens_ * model_.hidden) / pieces);
  }

  Model model_;
  const Workload& workload_;
  const Target& target_;
  /// Of one pass.
  Count sequences_;
  Count tokens_;
  Step step_;
};

}  // namespace

Step plan_step(const Model& model, const Workload& workload, const Target& target) {
  if (model.sliding_window && workload.context > *model.sliding_window) {
    throw InputError("{}: its sliding_window of {} is not modelled, so the context must not be longer", model.name,
                     *model.sliding_window);
  }
  const auto layer_bytes = static_cast<double>(model.layers * model.heads * (model.head_size + 512));
  if (static_cast<double>(workload.batch * workload.context) * layer_bytes > 1e18)
    throw InputError("{} sequences of {} tokens fit in no memory", workload.batch, workload.context);
  return StepPlanner(model, workload, target).plan();
}

void keep_only(Step& step, const std::string& pattern) {
  const auto is_dropped = [&](const std::string& name) { return ::fnmatch(pattern.c_str(), name.c_str(), 0) != 0; };
  for (Step::Stage& stage : step.stages) {
    std::erase_if(stage.operators, [&](const Operator& op) { return is_dropped(op.name); });
    if (is_dropped(kv_write_name)) stage.appended_bytes = 0;
  }
  if (std::ranges::all_of(step.stages, [](const Step::Stage& stage) { return stage.operators.empty(); }))
    throw InputError("--only '{}' matches no kernel of the step; a run without it lists them", pattern);
}

}  // namespace warpstack::llm
