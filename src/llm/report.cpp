#include "llm/report.hpp"

#include <fmt/format.h>

#include "base/json_writer.hpp"
#include "base/text_table.hpp"
#include "output/memory_report.hpp"
#include "trace/convert.hpp"
#include "trace/malformed.hpp"

namespace warpstack::llm {
namespace {

std::string_view step_name_of(const Workload& workload) { return workload.is_prefill() ? "prefill" : "decode"; }
std::string_view precision_name_of(const Model& model) {
  return precision_names.at(static_cast<std::size_t>(model.precision));
}

/// The parts of a step that a page shows side by side.
std::map<std::string_view, double> time_by_kind(const Answer& answer) {
  std::map<std::string_view, double> times{
      {"attention", 0}, {"mlp", 0}, {"communication", 0}, {"other", 0}, {"flash", 0}};
  for (const Answer::Part& part : answer.parts) {
    const double in_hbm = std::min(part.hbm_nanoseconds, part.nanoseconds);
    times[part.bound == "communication"        ? "communication"
          : part.name.starts_with("self_attn") ? "attention"
          : part.name.starts_with("mlp")       ? "mlp"
                                               : "other"] += in_hbm;
    times["flash"] += part.nanoseconds - in_hbm;
  }
  return times;
}

void write_optional(JsonWriter& json, std::string_view key, std::optional<double> value) {
  if (value) json.key(key).value(*value);
}

void write_flash_json(JsonWriter& json, const flash::Settings& settings, const SteadyFlash& flash) {
  json.key("name").value(settings.name);
  json.key("stacks").value(settings.geometry.stacks);
  json.key("read_bytes_per_s").value(flash.read);
  json.key("written_bytes_per_s").value(flash.written);
  write_optional(json, "celsius", flash.celsius);
  write_optional(json, "lifetime_years", flash.lifetime_years);
  write_optional(json, "write_lifetime_years", flash.write_lifetime_years);
}

void describe_flash(TextTable& table, const Answer& answer, const SteadyFlash& flash) {
  table.add({"slowdown by flash", fmt::format("{:.2f}, against unlimited HBM", answer.slowdown())});
  table.add(
      {"flash traffic", fmt::format("{:.0f} GB/s read, {:.3g} GB/s written", flash.read / 1e9, flash.written / 1e9)});
  if (flash.celsius)
    table.add({"flash temperature", fmt::format("{:.0f} °C{}", *flash.celsius, flash.speed < 1 ? ", throttled" : "")});
  if (flash.lifetime_years) table.add({"flash lifetime", fmt::format("{:.1f} years", *flash.lifetime_years)});
}

void write_parts(const Answer& answer, const TextSink& out) {
  std::vector<TextTable::Column> columns{{"kernel"}, numeric("calls"), numeric("µs each"), numeric("share"), {"bound"}};
  TextTable table(columns);
  for (const Answer::Part& part : answer.parts) {
    table.add({part.name, fmt::format("{:.0f}", part.calls), fmt::format("{:.1f}", part.nanoseconds / part.calls / 1e3),
               fmt::format("{:.1f}%", 100 * part.nanoseconds / answer.nanoseconds), part.bound});
  }
  table.write_apart(out);
}

}  // namespace

void write_json(const Question& question, const Answer& answer, const TextSink& out) {
  JsonWriter json(out, 2);
  json.object([&] {
    json.key("schema").value("warpstack-llm-1");
    json.key("model").value(question.model.name);
    json.key("weights").value(precision_name_of(question.model));
    json.key("machine").value(question.machine.name);
    json.key("checked").value(question.machine.checked());
    if (!question.only.empty()) json.key("only").value(question.only);
    json.key("gpus").value(answer.workload.gpus);
    json.key("step").value(step_name_of(answer.workload));
    json.key("batch").value(answer.workload.batch);
    if (question.seeks_batch) json.key("batch_limit").value(answer.batch_limit);
    json.key("context").value(answer.workload.context);
    json.key("step_ns").value(answer.nanoseconds);
    json.key("tokens_per_s").value(answer.tokens_per_second());
    if (const std::optional<double> joules = answer.joules_per_token()) {
      json.key("joules_per_token").value(*joules);
      json.key("tokens_per_joule").value(1 / *joules);
    }
    json.key("limit").value(answer.limit());
    json.key("sm_mhz").value(answer.megahertz);
    if (answer.draw) {
      json.key("power_w").value(answer.draw->watts());
      json.key("celsius").value(answer.draw->celsius);
    }
    json.key("time_ns").map(time_by_kind(answer));
    output::write_memory_json(json.key("memory"), answer.memory);
    if (answer.flash) {
      json.key("slowdown").value(answer.slowdown());
      json.key("flash").object([&] { write_flash_json(json, question.profile.value().settings, *answer.flash); });
    }
    json.key("kernels").objects(answer.parts, [&](const Answer::Part& part) {
      json.key("name").value(part.name);
      json.key("calls").value(part.calls);
      json.key("duration_ns").value(part.nanoseconds);
      json.key("hbm_duration_ns").value(part.hbm_nanoseconds);
      json.key("bound").value(part.bound);
    });
    json.key("warnings").list(answer.warnings);
  });
}

void write_summary(const Question& question, const Answer& answer, const TextSink& out) {
  const Workload& workload = answer.workload;
  const std::string flash =
      question.profile ? fmt::format(" with {} of {}", counted(question.profile->settings.geometry.stacks, "stack"),
                                     question.profile->settings.name)
                       : "";
  out(trace::printable(fmt::format("{} in {} on {} × {}{}", question.model.name, precision_name_of(question.model),
                                   workload.gpus, question.machine.name, flash)) +
      '\n');
  write_parts(answer, out);

  TextTable table({{std::string(step_name_of(workload))},
                   {fmt::format("{} of {}{}", counted(workload.batch, "sequence"), counted(workload.context, "token"),
                                question.seeks_batch ? ", limited by " + answer.batch_limit : "")}});
  table.add({workload.is_prefill() ? "time to first token" : "time per token",
             fmt::format("{:.3f} ms", answer.nanoseconds / 1e6)});
  table.add({"tokens per second", fmt::format("{:.1f}", answer.tokens_per_second())});
  if (const std::optional<double> joules = answer.joules_per_token())
    table.add({"tokens per joule", fmt::format("{:.3g}", 1 / *joules)});
  table.add({"limit", fmt::format("{}, for {:.0f}% of the time", answer.limit(),
                                  100 * answer.bounds.at(answer.limit()) / answer.nanoseconds)});
  if (answer.draw) {
    table.add({"each GPU", fmt::format("{:.0f} W and {:.0f} °C at {:.0f} MHz", answer.draw->watts(),
                                       answer.draw->celsius, answer.megahertz)});
  }
  if (!question.only.empty()) table.add({"these figures cover", trace::printable("only " + question.only)});
  if (!question.machine.validated) table.add({"the machine was", std::string(question.machine.checked())});
  output::describe_memory(table, answer.memory);
  if (answer.flash) describe_flash(table, answer, *answer.flash);
  table.write_apart(out);
}

void write_layer_trace(const Question& question, Count batch, const Recorder& recorder,
                       const std::filesystem::path& path) {
  const Step step = question.plan(batch);
  Launches launches;
  // By the number of kernels before each.
  std::map<std::size_t, trace::Collective> collectives;
  for (const Step::Stage* stage : {&step.stages.front(), &step.stages.end()[-2], &step.stages.back()}) {
    const std::string prefix = stage->prefixes.front().empty() ? "" : "model.layers.0.";
    for (const Operator& op : stage->operators) {
      if (op.collective) {
        (collectives[launches.size()] = *op.collective).layer = prefix + op.name;
        continue;
      }
      launches.push_back(op.launch(op.units, op.steps));
      launches.back().layer = prefix + op.name;
      launches.back().tensor = prefix + op.tensor;
    }
  }
  recorder.record({&launches, 1});
  const trace::Trace recorded = trace::Trace::open(recorder.trace_of(launches));
  trace::Trace whole = recorded.without_commands();
  for (std::size_t position = 0, kernels = 0; position < recorded.commands().size(); ++position) {
    trace::Command command = recorded.commands()[position];
    command.after.clear();
    auto* const kernel = std::get_if<trace::Kernel>(&command.action);
    if (kernel != nullptr) kernel->launch = trace::LaunchKind::graph;
    whole.add(command, recorded.body_of(position));
    if (kernel != nullptr && collectives.contains(++kernels))
      append_collective(whole, collectives.at(kernels), question.workload.gpus);
  }
  trace::save(whole, path);
}

}  // namespace warpstack::llm
