#pragma once

#include "base/text_sink.hpp"
#include "llm/answer.hpp"

namespace warpstack::llm {

/// docs/guides/llm.md lists the keys.
void write_json(const Question& question, const Answer& answer, const TextSink& out);
void write_summary(const Question& question, const Answer& answer, const TextSink& out);

/// Writes a trace of the whole kernels of the embedding, the last layer and the head, for `sim --repeat`.
void write_layer_trace(const Question& question, Count batch, const Recorder& recorder,
                       const std::filesystem::path& path);

}  // namespace warpstack::llm
