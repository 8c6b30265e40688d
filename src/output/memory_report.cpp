#include "output/memory_report.hpp"

#include <fmt/core.h>

#include "trace/malformed.hpp"

namespace warpstack::output {

void write_memory_json(JsonWriter& json, const run::MemoryPlan& plan) {
  json.object([&] {
    json.key("total_bytes").value(plan.total_bytes);
    json.key("hbm_bytes").value(plan.hbm.bytes);
    json.key("hbm_capacity_bytes").value(plan.hbm.capacity);
    json.key("flash_bytes").value(plan.flash.bytes);
    json.key("flash_capacity_bytes").value(plan.flash.capacity);
    json.key("rules").objects(plan.parts, [&](const run::MemoryPlan::Part& part) {
      json.key("rule").value(part.rule);
      json.key("hbm_bytes").value(part.hbm_bytes);
      json.key("flash_bytes").value(part.flash_bytes);
    });
  });
}

void describe_memory(TextTable& table, const run::MemoryPlan& plan) {
  using run::describe_bytes;
  const auto add = [&](const char* name, const run::MemoryPlan::Tier& tier) {
    table.add({name, fmt::format("{} of {}", describe_bytes(tier.bytes), describe_bytes(tier.capacity))});
  };
  add("in HBM", plan.hbm);
  if (plan.flash.capacity > 0) add("in flash", plan.flash);
  for (const auto& [rule, hbm_bytes, flash_bytes] : plan.parts) {
    if (plan.parts.size() == 1 && hbm_bytes == 0) return;
    table.add({"", fmt::format("{}: {} in HBM, {} in flash", trace::printable(rule), describe_bytes(hbm_bytes),
                               describe_bytes(flash_bytes))});
  }
}

}  // namespace warpstack::output
