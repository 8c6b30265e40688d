#include <algorithm>

#include "base/json_writer.hpp"
#include "base/parameter_formats.hpp"
#include "output/fields.hpp"
#include "output/memory_report.hpp"
#include "output/policy_list.hpp"
#include "output/report.hpp"
#include "output/sections.hpp"
#include "output/timeline.hpp"
#include "run/coverage.hpp"
#include "run/figures.hpp"
#include "run/ranks.hpp"
#include "run/traced_card.hpp"

namespace warpstack::output {
namespace {

/// Raised when a key changes its meaning or goes away.
constexpr int json_schema = 1;

/// A machine whose policies count nothing has the object too.
void write_figures(JsonWriter& json, const Report& report, const Fields& fields) {
  write_members(json, fields);
  if (report.settings.in.counters().empty()) json.key("policy_counters").object([] {});
}

void write_options(JsonWriter& json, const Report& report) {
  const gpu::Options& options = report.options;
  const char* launch = options.launch == trace::LaunchKind::graph ? "graph" : "stream";
  json.object([&] {
    json.key("cold").value(options.cold);
    json.key("launch").value(options.launch ? launch : "as traced");
    json.key("sample").value(report.result.sample.has_value());
    json.key("repeat").value(report.repeats);
  });
}

void write_trace(JsonWriter& json, const trace::Trace& trace, std::uint32_t device) {
  json.object([&] {
    json.key("complete").value(run::describe_gaps(trace).empty());
    const std::optional<trace::Device> card = run::traced_card(trace);
    if (!card) return;
    json.key("card").value(card->name);
    json.key("device").value(device);
    json.key("sms").value(card->sms);
  });
}

void write_timeline(JsonWriter& json, Time interval, const run::KernelResult& kernel) {
  json.object([&] {
    json.key("interval_ns").value(to_nanoseconds(interval));
    json.key("series").object([&] {
      for (const gpu::Counter counter : timeline_counters) {
        json.key(gpu::declaration_of(counter).name).list(series_of(kernel.timeline, counter));
      }
    });
    if (!kernel.watts_over_time.empty()) json.key("power_w").list(kernel.watts_over_time);
  });
}

void write_kernel(JsonWriter& json, const Report& report, const run::KernelResult& kernel) {
  write_figures(json, report, kernel_fields(report.trace.commands()[kernel.command], kernel, report.settings));
  json.key("hot_instructions").objects(kernel.hot_instructions, [&](const run::HotInstruction& instruction) {
    json.key("pc").value(instruction.pc);
    json.key("opcode").value(instruction.opcode);
    json.key("file").value(instruction.file);
    json.key("line").value(instruction.line);
    json.key("executed").value(instruction.counts.executed);
    json.key("stall_cycles").value(instruction.counts.stalled);
  });
  if (const auto interval = report.options.timeline_interval) write_timeline(json.key("timeline"), *interval, kernel);
}

void write_layer(JsonWriter& json, const Report& report, const run::LayerResult& layer) {
  json.key("layer").value(layer.layer);
  json.key("phase").value(trace::name_of(layer.phase));
  json.key("kernels").value(layer.kernels);
  write_figures(json, report, figure_fields(layer.figures, report.settings.in.counters()));
}

void write_copies(JsonWriter& json, const run::CopyTotals& copies) {
  json.object([&] {
    json.key("copies").value(copies.copies);
    json.key("bytes").value(copies.bytes);
    json.key("duration_ns").value(to_nanoseconds(copies.duration));
    json.key("added_ns").value(to_nanoseconds(copies.added));
    json.key("outside_run_ns").value(to_nanoseconds(copies.outside_run));
  });
}

void write_work(JsonWriter& json, const Report& report, const run::Result& rank) {
  json.key("kernels").objects(rank.kernels, [&](const auto& kernel) { write_kernel(json, report, kernel); });
  json.key("layers").objects(rank.layers, [&](const auto& layer) { write_layer(json, report, layer); });
  json.key("total").object(
      [&] { write_figures(json, report, figure_fields(rank.total, report.settings.in.counters())); });
  write_copies(json.key("copies"), rank.copies);
  if (report.result.has_ranks()) write_collectives_json(json.key("collectives"), report, rank);
}

void write_ranks(JsonWriter& json, const Report& report) {
  write_node_json(json.key("node"), report.result);
  json.key("ranks").objects(run::all_ranks_of(report.result), [&](const run::Result* rank) {
    write_rank_times_json(json, *rank);
    if (!report.result.other_ranks.empty()) write_work(json, report, *rank);
  });
}

void write_sample(JsonWriter& json, const run::SampleResult& sample, const run::Figures& total) {
  json.object([&] {
    json.key("error").value(total.relative_error());
    json.key("kernels").value(sample.kernels);
    json.key("cut_kernels").value(sample.cut_kernels);
    json.key("warp_instructions").value(sample.warp_instructions);
    json.key("duration_ns").value(to_nanoseconds(sample.duration));
  });
}

/// The trace's own warnings are `FILE: text`, and paths belong under `host`.
void write_warnings(JsonWriter& json, const Report& report) {
  const std::vector<std::string>& with_path = report.trace.warnings();
  json.list(report.result.warnings, [&](const std::string& warning) {
    return std::ranges::count(with_path, warning) > 0 ? warning.substr(warning.rfind(": ") + 2) : warning;
  });
}

void write_host(JsonWriter& json, const Host& host, int threads) {
  json.object([&] {
    json.key("version").value(host.version);
    json.key("trace").value(host.trace_path);
    json.key("threads").value(threads);
    json.key("wall_seconds").value(host.wall_seconds);
    json.key("cpu_seconds").value(host.cpu_seconds);
    json.key("peak_memory_bytes").value(host.peak_memory_bytes);
  });
}

}  // namespace

void write_json(const Report& report, const TextSink& out) {
  const run::Result& result = report.result;
  JsonWriter json(out, 3);
  json.object([&] {
    json.key("schema").value(json_schema);
    write_values(json.key("gpu"), report.settings.in.declared());
    json.key("checked").value(report.settings.checked());
    write_options(json.key("options"), report);
    std::vector<Parameter> parameters = report.settings.in.declared();
    if (report.options.flash != nullptr)
      std::ranges::copy(report.options.flash->settings.in.declared(), std::back_inserter(parameters));
    write_plugins(json.key("plugins"), parameters);
    write_trace(json.key("trace"), report.trace, result.device);
    json.key("peaks").map(run::peaks_of(report.settings));
    write_findings_json(json.key("findings"), report);
    write_work(json, report, result);
    if (report.options.profiles_stalls) write_source_json(json.key("source"), report);
    if (result.has_ranks()) write_ranks(json, report);
    if (result.sample) write_sample(json.key("sample"), *result.sample, result.total);
    if (report.step) write_tokens_json(json.key("tokens"), *report.step, result);
    write_power_json(json.key("power"), report);
    write_memory_json(json.key("memory"), result.memory);
    if (result.flash) write_flash_json(json.key("flash"), report, *result.flash);
    json.key("unknown_opcodes").map(result.unknown_opcodes);
    write_warnings(json.key("warnings"), report);
    write_host(json.key("host"), report.host, report.options.threads);
  });
}

}  // namespace warpstack::output
