#include "analysis/report/live_page.hpp"

#include <nlohmann/json.hpp>

#include "analysis/report/page.hpp"
#include "base/error.hpp"
#include "base/text_file.hpp"
#include "base/units.hpp"

namespace warpstack::analysis {
namespace {

std::vector<LiveRun::Row> live_rows_in(const nlohmann::json& list) {
  std::vector<LiveRun::Row> rows;
  for (const nlohmann::json& row : list) rows.push_back({row.at("name"), row.at("launches"), row.at("gpu_ns")});
  return rows;
}

void write_live_rows(JsonWriter& json, const std::vector<LiveRun::Row>& rows) {
  json.objects(rows, [&](const LiveRun::Row& row) {
    json.key("name").value(row.name);
    json.key("launches").value(row.launches);
    json.key("ns").value(row.gpu_ns);
  });
}

}  // namespace

std::optional<LiveRun> read_live_run(const std::filesystem::path& path) {
  // It has a row for each of up to 65,535 ranges. Results of `sim` can be far larger, and are not read twice.
  constexpr std::uintmax_t most_bytes = 32 * mib;
  if (std::error_code ignored; std::filesystem::file_size(path, ignored) > most_bytes) return std::nullopt;
  const std::string text = bytes_of_file(path);
  if (text.find("\"modeled_launches\"") == std::string::npos) return std::nullopt;
  const nlohmann::json report = nlohmann::json::parse(text, nullptr, false);
  if (!report.is_object() || !report.contains("modeled_launches")) return std::nullopt;
  try {
    // Reports of earlier releases have no breakdown.
    const nlohmann::json none = nlohmann::json::array();
    const auto rows_at = [&](const char* key) { return live_rows_in(report.contains(key) ? report.at(key) : none); };
    LiveRun run{report.at("profile").at("name"),
                report.at("mode"),
                {},
                rows_at("by_kernel"),
                rows_at("by_tensor"),
                report.at("warnings")};
    for (const char* key : {"time_scale", "modeled_ns", "wall_ns", "read_bytes", "written_bytes", "mean_latency_ns",
                            "modeled_launches", "most_placed_bytes"}) {
      run.figures.emplace_back(key, report.at(key));
    }
    if (const std::string error = report.at("error"); !error.empty()) run.warnings.insert(run.warnings.begin(), error);
    return run;
  } catch (const nlohmann::json::exception&) {
    throw InputError("{}: is not as 'warpstack live' writes its report", path.string());
  }
}

void write_live_page(const LiveRun& run, const TextSink& out) {
  const auto describe = [&](JsonWriter& json) {
    json.key("profile").value(run.profile);
    json.key("mode").value(run.mode);
    json.key("figures").map(run.figures);
    write_live_rows(json.key("kernels"), run.kernels);
    write_live_rows(json.key("tensors"), run.tensors);
    json.key("warnings").list(run.warnings);
  };
  write_page({"live"}, describe, out);
}

}  // namespace warpstack::analysis
