#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "base/lists.hpp"
#include "base/text_table.hpp"
#include "output/sections.hpp"
#include "trace/kernel_name.hpp"
#include "trace/malformed.hpp"

namespace warpstack::output {
namespace {

using findings::Finding;

void write_wrapped(std::string_view text, std::string_view indent, const TextSink& out) {
  constexpr std::size_t width = 100;
  while (!text.empty()) {
    const std::size_t end = text.size() <= width ? text.size() : std::min(text.rfind(' ', width), text.size());
    out(fmt::format("{}{}\n", indent, text.substr(0, end)));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

/// Such as ` in kernel 4, gemm (12 launches)`.
std::string whose(const Report& report, const Finding& finding) {
  if (finding.is_of_run) return "";
  const trace::Kernel& launch = report.launch_of(*finding.kernel());
  const std::size_t launches = finding.launches();
  return fmt::format(" in kernel {}, {}{}", launch.id, trace::short_name(launch.name),
                     launches > 1 ? fmt::format(" ({} launches)", with_commas(launches)) : "");
}

void write_finding(JsonWriter& json, const Report& report, const Finding& finding) {
  const Finding::Case& worst = finding.worst();
  if (finding.kernel() == nullptr) {
    json.key("kernel").value(std::numeric_limits<double>::quiet_NaN());
  } else {
    json.key("kernel").value(report.launch_of(*finding.kernel()).id);
    json.key("name").value(report.launch_of(*finding.kernel()).name);
  }
  json.key("kind").value(finding.kind);
  json.key("text").value(finding.text());
  json.key("gain").value(std::round(finding.gain * 1e6) / 1e6);
  json.key("replayed").value(finding.is_replayed);
  json.key("scope").value(finding.is_of_run ? "run" : "kernel");
  if (!finding.is_of_run) json.key("function").value(finding.kernel()->function);
  json.key("launches").value(finding.launches());
  json.key("title").value(worst.diagnosis.title);
  json.key("where").value(finding.where());
  json.key("evidence").value(worst.diagnosis.evidence);
  json.key("advice").value(worst.diagnosis.advice);
  json.key("lines").objects(worst.places, [&](const findings::Place& place) {
    json.key("file").value(place.file);
    json.key("line").value(place.line);
  });
  json.key("pcs").list(worst.pcs);
}

}  // namespace

void write_findings_json(JsonWriter& json, const Report& report) {
  json.objects(report.findings, [&](const Finding& finding) { write_finding(json, report, finding); });
}

void write_findings_summary(const Report& report, std::size_t most, const TextSink& out) {
  if (report.findings.empty()) return;
  const bool are_replayed = std::ranges::all_of(report.findings, &Finding::is_replayed);
  out(fmt::format("\nfindings, by the share of the run's time that a repair would save{}\n",
                  are_replayed ? ", as replays show" : "; ~ is an estimate, which --gains measures"));
  for (const Finding& finding : at_most(most, report.findings)) {
    const findings::Diagnosis& diagnosis = finding.worst().diagnosis;
    const std::string gain =
        fmt::format("{}{:.{}f}%", finding.is_replayed ? "" : "~", 100 * finding.gain, finding.gain < 0.095 ? 1 : 0);
    const std::string where = trace::printable(finding.where());
    out(fmt::format("\n{:>6}  {}{}{}{}\n", gain, diagnosis.title, whose(report, finding), where.empty() ? "" : ", ",
                    where));
    write_wrapped(diagnosis.evidence + ' ' + diagnosis.advice, "        ", out);
  }
  if (report.findings.size() > most)
    out(fmt::format("\n--all-kernels, the JSON and a report have {} more\n",
                    with_commas(report.findings.size() - most)));
}

}  // namespace warpstack::output
