#pragma once

#include <cstdint>

#include "base/json_writer.hpp"
#include "run/result.hpp"

namespace warpstack::run {

/// What a trace is to a language model, which only its user knows.
struct ModelStep {
  enum class Kind : std::uint8_t { prefill, decode };

  Kind kind = Kind::decode;
  /// Those of the prompts, or those that the step generates for all its sequences.
  std::int64_t tokens = 1;
  /// How often the run takes the step. Figures are those of the mean pass.
  int passes = 1;
};

void write_tokens_json(JsonWriter& json, const ModelStep& step, const Result& result);
void write_tokens_summary(const ModelStep& step, const Result& result, const TextSink& out);

}  // namespace warpstack::run
