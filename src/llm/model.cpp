#include "llm/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/parameter_files.hpp"
#include "base/suggest.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"
#include "trace/malformed.hpp"

namespace warpstack::llm {
namespace {

using Json = nlohmann::json;

constexpr std::array model_files{
#include "models.inc"
};

struct Architecture {
  std::string_view model_type;
  std::string_view class_name;
  /// The key that counts its experts, if it has any.
  const char* experts = nullptr;
  bool norms_heads = false;
  bool is_latent = false;
};

constexpr std::array<Architecture, 9> architectures{{
    {"llama", "LlamaForCausalLM"},
    {"mistral", "MistralForCausalLM"},
    {"mixtral", "MixtralForCausalLM", "num_local_experts"},
    {"qwen2", "Qwen2ForCausalLM"},
    {"qwen2_moe", "Qwen2MoeForCausalLM", "num_experts"},
    {"qwen3", "Qwen3ForCausalLM", nullptr, true},
    {"qwen3_moe", "Qwen3MoeForCausalLM", "num_experts", true},
    {"deepseek_v2", "DeepseekV2ForCausalLM", "n_routed_experts", false, true},
    {"deepseek_v3", "DeepseekV3ForCausalLM", "n_routed_experts", false, true},
}};

/// TMA needs rows of whole 16 bytes, in any precision.
constexpr Count row_multiple = 16;
constexpr Count widest = 1 << 18;
constexpr Count most_heads = 1024;

/// Hugging Face writes `null` for a key that does not apply, so that counts as absent.
class Config {
 public:
  Config(const Json& root, const std::string& name) : root_(root), name_(name) {}

  [[noreturn]] void refuse(const std::string& cause) const { throw InputError("{}: {}", name_, cause); }

  [[nodiscard]] const Json* find(const char* pointer) const {
    const Json::json_pointer place(std::string("/") + pointer);
    return root_.contains(place) && !root_[place].is_null() ? &root_[place] : nullptr;
  }

  [[nodiscard]] std::string text(const char* key) const {
    const Json* value = find(key);
    return value != nullptr && value->is_string() ? value->get<std::string>() : "";
  }

  [[nodiscard]] bool flag(const char* key, bool otherwise) const {
    const Json* value = find(key);
    if (value != nullptr && !value->is_boolean()) refuse(fmt::format("{} must be true or false", key));
    return value == nullptr ? otherwise : value->get<bool>();
  }

  /// It may be 0 if that is what its absence means.
  [[nodiscard]] Count count(const char* key, Count most, std::optional<Count> otherwise = {}) const {
    const Json* value = find(key);
    if (value == nullptr && otherwise) return *otherwise;
    if (value == nullptr) refuse(fmt::format("{} is missing", key));
    const Count least = otherwise == 0 ? 0 : 1;
    const double number = value->is_number() ? value->get<double>() : -1;
    if (number < static_cast<double>(least) || number > static_cast<double>(most) || number != std::floor(number))
      refuse(fmt::format("{} must be a whole number from {} to {}", key, least, most));
    return static_cast<Count>(number);
  }

  [[nodiscard]] Count width(const char* key, std::optional<Count> otherwise = {}) const {
    const Count size = count(key, widest, otherwise);
    if (size % row_multiple != 0)
      refuse(fmt::format("{} is {}, and must be a multiple of {}", key, size, row_multiple));
    return size;
  }

  /// A size that one tile of an attention kernel spans.
  [[nodiscard]] Count tile(const char* key, Count most, std::optional<Count> otherwise = {}) const {
    const Count size = count(key, widest, otherwise);
    if (size < 32 || size > most || !std::has_single_bit(static_cast<std::uint64_t>(size)))
      refuse(fmt::format("{} is {}, and the attention kernels take powers of two from 32 to {}", key, size, most));
    return size;
  }

 private:
  const Json& root_;
  const std::string& name_;
};

const Architecture& architecture_of(const Config& config) {
  const std::string class_name = config.text("architectures/0");
  const std::string given = class_name.empty() ? config.text("model_type") : class_name;
  if (given.empty()) config.refuse("it has neither architectures nor model_type, so it is no model's config.json");
  for (const Architecture& known : architectures) {
    if (given == known.class_name || given == known.model_type) return known;
  }
  config.refuse(fmt::format("the architecture {} is unknown; those known are {}", trace::excerpt(given),
                            joined(architectures, ", ", &Architecture::class_name)));
}

Precision precision_of(const Config& config) {
  if (config.find("quantization_config") == nullptr) return Precision::bf16;
  const std::string method = config.text("quantization_config/quant_method");
  if (method.ends_with("fp8") || config.text("quantization_config/quant_algo") == "FP8") return Precision::fp8;
  for (const char* key : {"quantization_config/bits", "quantization_config/config_groups/group_0/weights/num_bits"}) {
    if (config.count(key, 64, 0) != 8) continue;
    return config.text("quantization_config/config_groups/group_0/weights/type") == "float" ? Precision::fp8
                                                                                            : Precision::int8;
  }
  if (config.flag("quantization_config/load_in_8bit", false)) return Precision::int8;
  config.refuse(
      fmt::format("its quantization {} is not of 8 bits; choose a precision with --weights", trace::excerpt(method)));
}

void read_attention(const Config& config, const Architecture& architecture, Model& model) {
  model.heads = config.count("num_attention_heads", most_heads);
  if (architecture.is_latent) {
    model.kv_heads = 1;
    model.head_size = config.tile("qk_nope_head_dim", 128);
    model.latent = {.query_rank = config.width("q_lora_rank", 0),
                    .kv_rank = config.tile("kv_lora_rank", 512),
                    .rotary_size = config.tile("qk_rope_head_dim", 64)};
    if (config.count("v_head_dim", widest) != model.head_size) config.refuse("v_head_dim must equal qk_nope_head_dim");
    return;
  }
  model.kv_heads = config.count("num_key_value_heads", most_heads, model.heads);
  model.head_size = config.tile("head_dim", 256, model.hidden / model.heads);
  model.norms_heads = architecture.norms_heads;
  if (model.heads % model.kv_heads != 0) config.refuse("num_key_value_heads must divide num_attention_heads");
  if (const Count window = config.count("sliding_window", 1 << 30, 0);
      window > 0 && config.flag("use_sliding_window", true))
    model.sliding_window = window;
}

Model::Experts experts_of(const Config& config, const char* count_key, const Model& model) {
  // Newer versions of transformers write this key for every architecture.
  const char* const key = config.find(count_key) == nullptr && config.find("num_local_experts") != nullptr
                              ? "num_local_experts"
                              : count_key;
  Model::Experts experts{.count = config.count(key, 4096)};
  experts.chosen = config.count("num_experts_per_tok", std::min<Count>(experts.count, 32));
  experts.intermediate = config.width("moe_intermediate_size", model.intermediate);
  experts.shared_intermediate = config.width("shared_expert_intermediate_size", 0) +
                                config.count("n_shared_experts", 16, 0) * experts.intermediate;
  experts.dense_layers = config.count("first_k_dense_replace", model.layers, 0);
  for (const char* period : {"decoder_sparse_step", "moe_layer_freq"}) {
    if (config.count(period, widest, 1) != 1) config.refuse(fmt::format("{} must be 1", period));
  }
  if (config.find("mlp_only_layers/0") != nullptr) config.refuse("mlp_only_layers must be empty");
  return experts;
}

}  // namespace

Model Model::shard(Count gpus) const {
  const auto divide = [&](Count& size, const char* key, Count multiple) {
    if (size % (gpus * multiple) != 0) {
      throw InputError("{}: {} GPUs do not divide its {} of {}{}", name, gpus, key, size,
                       size % gpus == 0 ? fmt::format(" into multiples of {}", multiple) : "");
    }
    size /= gpus;
  };
  Model part = *this;
  divide(part.heads, "num_attention_heads", 1);
  // With more GPUs than KV heads, several hold the same one.
  if (gpus % kv_heads == 0) part.kv_heads = gpus;
  divide(part.kv_heads, "num_key_value_heads", 1);
  if (!has_experts(0)) divide(part.intermediate, "intermediate_size", row_multiple);
  if (part.experts) {
    divide(part.experts->intermediate, "moe_intermediate_size", row_multiple);
    divide(part.experts->shared_intermediate, "shared_expert_intermediate_size", row_multiple);
  }
  // Engines pad the vocabulary.
  part.vocabulary = round_up(divide_up(vocabulary, gpus), row_multiple);
  return part;
}

std::vector<std::string> built_in_models() { return list_of(model_files, &BuiltInFile::name); }

Model parse_model(std::string_view text, const std::string& name, std::optional<Precision> precision) {
  Json root;
  try {
    root = Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string cause = error.what();
    throw InputError("{}: is not JSON: {}", name, cause.substr(cause.find("] ") + 2, 200));
  }
  const Config config(root, name);
  const Architecture& architecture = architecture_of(config);
  Model model{.name = name,
              .layers = config.count("num_hidden_layers", 4096),
              .hidden = config.width("hidden_size"),
              .intermediate = config.width("intermediate_size"),
              .vocabulary = config.count("vocab_size", 1 << 22),
              .ties_embeddings = config.flag("tie_word_embeddings", false),
              .precision = precision ? *precision : precision_of(config)};
  read_attention(config, architecture, model);
  if (architecture.experts != nullptr) model.experts = experts_of(config, architecture.experts, model);
  return model;
}

std::optional<std::string> file_of_model(const std::string& name_or_path) {
  if (std::ranges::count(model_files, name_or_path, &BuiltInFile::name) > 0) return std::nullopt;
  std::error_code ignored;
  std::filesystem::path path = name_or_path;
  if (std::filesystem::is_directory(path, ignored)) return path / "config.json";
  if (std::filesystem::exists(path, ignored)) return path;
  throw InputError("'{}' is neither a file nor a built-in model, and nothing is downloaded; those built in are {}{}",
                   name_or_path, fmt::join(built_in_models(), ", "), did_you_mean(name_or_path, built_in_models()));
}

Model load_model(const std::string& name_or_path, std::optional<Precision> precision) {
  if (const auto file = file_of_model(name_or_path)) return parse_model(read_text_file(*file, mib), *file, precision);
  return parse_model(std::ranges::find(model_files, name_or_path, &BuiltInFile::name)->text, name_or_path, precision);
}

}  // namespace warpstack::llm
