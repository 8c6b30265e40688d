#include "output/sections.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text_table.hpp"
#include "run/ranks.hpp"

namespace warpstack::output {
namespace {

constexpr const char* what_tokens_cover = "GPU work only, and no host time";

/// Of the mean pass.
struct TokenFigures {
  const run::ModelStep& step;
  const run::Result& result;
  bool is_prefill = step.kind == run::ModelStep::Kind::prefill;
  double nanoseconds = to_nanoseconds(std::max(result.total.duration, Time{1})) / step.passes;
  double per_second = 1e9 * static_cast<double>(step.tokens) / nanoseconds;
  double joules_each = run::joules_of_all_gpus(result).value_or(0) / static_cast<double>(step.tokens * step.passes);
};

}  // namespace

void write_tokens_json(JsonWriter& json, const run::ModelStep& step, const run::Result& result) {
  const TokenFigures tokens{step, result};
  json.object([&] {
    json.key("step").value(tokens.is_prefill ? "prefill" : "decode");
    json.key("count").value(step.tokens);
    json.key("passes").value(step.passes);
    if (tokens.is_prefill) json.key("first_token_ns").value(tokens.nanoseconds);
    json.key("per_s").value(tokens.per_second);
    if (result.total.power) json.key("joules_each").value(tokens.joules_each);
    json.key("covers").value(what_tokens_cover);
  });
}

void write_tokens_summary(const run::ModelStep& step, const run::Result& result, const TextSink& out) {
  const TokenFigures tokens{step, result};
  const std::string error =
      result.sample ? fmt::format(" (sampled, within {:.1f}%)", 100 * result.total.relative_error()) : "";
  const std::string passes = step.passes > 1 ? fmt::format(", the mean of {} passes", step.passes) : "";
  TextTable table({{tokens.is_prefill ? "prefill" : "decode"},
                   {fmt::format("{}{}; {}", counted(step.tokens, "token"), passes, what_tokens_cover)}});
  table.add({tokens.is_prefill ? "time to first token" : "time",
             fmt::format("{:.3f} ms{}", tokens.nanoseconds / 1e6, error)});
  table.add({"tokens per second", fmt::format("{:.1f}", tokens.per_second)});
  if (result.total.power) table.add({"joules per token", fmt::format("{:.3g}", tokens.joules_each)});
  table.write_apart(out);
}

}  // namespace warpstack::output
