#include <gmock/gmock.h>

#include "base/lists.hpp"
#include "llm/step.hpp"
#include "support/input_error.hpp"

namespace warpstack::llm {
namespace {

using test::input_error_of;
using testing::HasSubstr;

constexpr Target h100{.sms = 132, .shared_bytes = 227 * kib};

std::string config_with(const std::string& more) {
  return R"({"model_type": "llama", "hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 2,
             "num_attention_heads": 8, "vocab_size": 1000)" +
         more + "}";
}

double bytes_in(const Model& model, const Workload& workload, std::string_view ending) {
  const Step step = plan_step(model, workload, h100);
  double bytes = 0;
  for (const auto& [name, size] : step.tensors) bytes += name.ends_with(ending) ? static_cast<double>(size) : 0;
  return bytes;
}

TEST(Model, TheBuiltInOnesHaveTheirPublishedParameters) {
  for (const auto& [name, billions] : {std::pair{"llama3-8b", 8.03},
                                       {"llama3-70b", 70.55},
                                       {"llama3-405b", 405.85},
                                       {"qwen3-30b", 30.53},
                                       {"qwen3-235b", 235.09},
                                       {"deepseek-v3", 671.03}}) {
    for (const auto kind : {run::ModelStep::Kind::decode, run::ModelStep::Kind::prefill})
      EXPECT_NEAR(bytes_in(load_model(name, Precision::bf16), {kind}, ".weight") / 2e9, billions, 0.01) << name;
  }
}

TEST(Model, AWeightThatTwoKernelsShareIsHeldOnceAndWhole) {
  const Model model = load_model("llama3-8b");
  Count divided = 0;
  for (Count batch = 128; batch < 5000; batch += 331) {
    const Step step = plan_step(model, {.batch = batch}, h100);
    divided +=
        std::ranges::count_if(step.stages[1].operators, [](const Operator& op) { return op.name.ends_with(".rest"); });
    EXPECT_EQ(step.tensors.size(), plan_step(model, {}, h100).tensors.size());
    EXPECT_EQ(bytes_in(model, {.batch = batch}, ".weight"), bytes_in(model, {}, ".weight"));
  }
  EXPECT_GT(divided, 0);
}

TEST(Model, APatternKeepsSomeKernelsAndAllTensors) {
  const Step whole = plan_step(load_model("llama3-8b"), {}, h100);
  Step step = whole;
  keep_only(step, "mlp.*_proj");
  EXPECT_THAT(list_of(step.stages[1].operators, &Operator::name),
              testing::ElementsAre("mlp.gate_up_proj", "mlp.down_proj"));
  EXPECT_EQ(step.tensors.size(), whole.tensors.size());
  EXPECT_THAT(input_error_of([&] { keep_only(step, "ffn*"); }), HasSubstr("'ffn*' matches no kernel"));
}

TEST(Model, TheKvCacheHasWholePagesOfEachSequence) {
  const Workload two_pages_each{.batch = 3, .context = page_tokens + 1};
  constexpr double tokens = 3 * 2 * page_tokens;
  EXPECT_EQ(bytes_in(load_model("llama3-70b"), two_pages_each, ".kv_cache"), tokens * 320 * kib);
  EXPECT_EQ(bytes_in(load_model("qwen3-235b"), two_pages_each, ".kv_cache"), tokens * 188 * kib);
  EXPECT_EQ(bytes_in(load_model("deepseek-v3"), two_pages_each, ".kv_cache"), tokens * 61 * 576 * 2);
}

TEST(Model, EightBitsLeaveTheEmbeddingAndTheHeadInBf16) {
  EXPECT_NEAR(bytes_in(load_model("llama3-70b", Precision::int8), {}, ".weight") / (1 << 30), 67.7, 0.05);
  const std::string fp8 = R"(, "quantization_config": {"quant_method": "fp8"})";
  EXPECT_EQ(parse_model(config_with(fp8), "c").precision, Precision::fp8);
  EXPECT_EQ(parse_model(config_with(fp8), "c", Precision::bf16).precision, Precision::bf16);
}

TEST(Model, TiedEmbeddingsAreHeldOnce) {
  const auto weights = [](const char* more) { return bytes_in(parse_model(config_with(more), "c"), {}, ".weight"); };
  EXPECT_EQ(weights("") - weights(R"(, "tie_word_embeddings": true)"), 1008 * 512 * 2);
}

TEST(Model, GpusShareTheHeadsAndAddTheirResultsTwiceInEachLayer) {
  const Model model = load_model("llama3-70b");
  const auto kv_on = [&](Count gpus) { return bytes_in(model, {.gpus = gpus}, ".kv_cache"); };
  EXPECT_EQ(kv_on(8), kv_on(1) / 8);
  EXPECT_EQ(kv_on(16), kv_on(8));
  const Step step = plan_step(model, {.batch = 4, .gpus = 8}, h100);
  std::vector<std::uint64_t> sizes;
  for (const Operator& op : step.stages.at(1).operators) {
    if (op.collective) sizes.push_back(op.collective->bytes);
  }
  EXPECT_THAT(sizes, testing::ElementsAre(4 * 8192 * 2, 4 * 8192 * 2));
}

TEST(Model, BadInputIsRefusedByName) {
  for (const auto& [more, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"(, "architectures": ["MambaForCausalLM"])", "MambaForCausalLM"},
           {R"(, "head_dim": 80)", "head_dim is 80"},
           {R"(, "num_key_value_heads": 3)", "num_key_value_heads must divide"},
           {R"(, "hidden_size": "wide")", "hidden_size must be a whole number"},
           {R"(, "vocab_size": null)", "vocab_size is missing"},
           {R"(, "quantization_config": {"quant_method": "awq", "bits": 4})", "awq"},
           {",", "is not JSON"}}) {
    EXPECT_THAT(input_error_of([text = config_with(more)] { parse_model(text, "c"); }), HasSubstr(cause));
  }
  EXPECT_THAT(input_error_of([] { load_model("llama3-7b"); }), HasSubstr("nothing is downloaded"));
  EXPECT_THAT(input_error_of([] { plan_step(load_model("llama3-8b"), {.gpus = 3}, h100); }),
              HasSubstr("3 GPUs do not divide its num_attention_heads of 32"));
  const Model windowed = parse_model(config_with(R"(, "sliding_window": 100)"), "c");
  EXPECT_THAT(input_error_of([&] { plan_step(windowed, {.context = 101}, h100); }), HasSubstr("sliding_window"));
}

}  // namespace
}  // namespace warpstack::llm
