#pragma once

#include "base/json_writer.hpp"
#include "base/text_table.hpp"
#include "run/memory_plan.hpp"

namespace warpstack::output {

/// What fits where, as an object, and as rows for a table of two columns.
void write_memory_json(JsonWriter& json, const run::MemoryPlan& plan);
void describe_memory(TextTable& table, const run::MemoryPlan& plan);

}  // namespace warpstack::output
