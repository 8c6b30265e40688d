#pragma once

#include "base/json_writer.hpp"
#include "output/report.hpp"
#include "output/rows.hpp"
#include "run/result.hpp"

// The parts of a report that only some runs have.
namespace warpstack::output {

/// The parts of each format that a run with flash adds.
void write_flash_json(JsonWriter& json, const Report& report, const run::FlashResult& flash);
void write_flash_summary(const Report& report, const run::FlashResult& flash, const TextSink& out);

/// The object `power` of a result: the coefficients and what holds for the whole run, or why there are none.
void write_power_json(JsonWriter& json, const Report& report);
/// For a terminal: a line for each kernel and what the limit does to the run, or why there is no power.
void write_power_summary(const Report& report, const Rows& rows, const TextSink& out);
/// For a terminal: a line for each component.
void write_power_breakdown(const run::Figures& figures, const TextSink& out);

/// The parts that a run with several GPUs or with collectives adds.
void write_collectives_json(JsonWriter& json, const Report& report, const run::Result& rank);
void write_node_json(JsonWriter& json, const run::Result& result);
/// Adds members to the object that is being written.
void write_rank_times_json(JsonWriter& json, const run::Result& rank);
void write_ranks_summary(const Report& report, const TextSink& out);

void write_findings_json(JsonWriter& json, const Report& report);
/// For a terminal: up to `most` of them.
void write_findings_summary(const Report& report, std::size_t most, const TextSink& out);

/// The source view: the code of the functions that take longest, with what each instruction did.
void write_source_json(JsonWriter& json, const Report& report);
void write_source_summary(const Report& report, const TextSink& out);

void write_tokens_json(JsonWriter& json, const run::ModelStep& step, const run::Result& result);
void write_tokens_summary(const run::ModelStep& step, const run::Result& result, const TextSink& out);

}  // namespace warpstack::output
