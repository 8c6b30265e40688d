#include "live/report.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/counter_formats.hpp"
#include "base/parameter_formats.hpp"
#include "base/text_table.hpp"
#include "flash/report.hpp"

namespace warpstack::live {
namespace {

using enum Counter;

/// Waits that overshoot by more than this share say more about the emulator than about the flash.
constexpr double tolerated_lateness = 0.1;

double share_of(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string describe_ns(double ns) { return flash::describe_seconds(ns * 1e-9); }
std::uint64_t requests_in(const Counts& counts) { return counts[page_reads] + counts[page_writes]; }
double mean_latency_ns(const Counts& counts) { return share_of(counts[latency_ps], requests_in(counts)) / 1e3; }

void write_breakdown(JsonWriter& json, const Breakdown::Table& table) {
  json.objects(by_time(table), [&](const auto& row) {
    json.key("name").value(row.first);
    json.key("launches").value(row.second.launches);
    json.key("gpu_ns").value(std::llround(row.second.gpu_ns));
  });
}

void write_longest(const char* heading, const Breakdown::Table& all, const TextSink& out) {
  constexpr std::size_t most_rows = 5;
  TextTable table({{heading}, numeric("Launches"), numeric("GPU time")});
  for (const auto& [name, row] : by_time(all)) {
    if (table.size() < most_rows) table.add({shortened(name, 70), with_commas(row.launches), describe_ns(row.gpu_ns)});
  }
  if (!all.empty()) table.write_apart(out);
}

}  // namespace

std::string Report::error() const {
  const Counts& counts = record.counts;
  if (!record.error.text().empty()) return std::string(record.error.text());
  if (record.was_used()) return "";
  if (counts[most_ranges] == 0) {
    return options.place.empty()
               ? "nothing was modelled: the program registered no range, and no --place rule was given"
               : "nothing was modelled: no allocation matched a --place rule";
  }
  return "nothing was modelled: no kernel with probes touched a range";
}

bool Report::emulator_sets_pace() const {
  const Counts& counts = record.counts;
  const double booking = share_of(counts[booking_ns], requests_in(counts));
  return share_of(counts[late_ns], counts[waited_ns]) > tolerated_lateness ||
         booking > mean_latency_ns(counts) * options.time_scale * (1 + tolerated_lateness);
}

std::vector<std::string> Report::warnings() const {
  std::vector<std::string> all = profile.warnings;
  const Counts& counts = record.counts;
  if (emulator_sets_pace()) {
    // Nothing is booked in capacity mode.
    const std::string booking =
        counts[booking_ns] == 0
            ? ""
            : fmt::format(", and a request of {} took it {}", describe_ns(mean_latency_ns(counts) * options.time_scale),
                          describe_ns(share_of(counts[booking_ns], requests_in(counts))));
    all.push_back(
        fmt::format("the emulator, not the flash, set the pace: waits were {:.0f}% too long{}; raise the time scale",
                    100 * share_of(counts[late_ns], counts[waited_ns]), booking));
  }
  if (counts[unmodeled_launches] > 0) {
    all.push_back(
        fmt::format("launches that could reach the flash and were not timed: {}", counts[unmodeled_launches]));
  }
  if (counts[untimed_copies] > 0) {
    all.push_back(
        fmt::format("copies and fills that read or wrote the flash and were not timed: {}", counts[untimed_copies]));
  }
  if (counts[untimed_collectives] > 0) {
    all.push_back(
        fmt::format("collectives that read or wrote the flash and were not timed: {}", counts[untimed_collectives]));
  }
  return all;
}

void Report::write_json(JsonWriter& json) const {
  const Counts& counts = record.counts;
  json.key("schema").value(1);
  json.key("mode").value(options.mode_name());
  json.key("time_scale").value(options.time_scale);
  json.key("modeled_ns").value(counts[busy_ps] / 1000);
  json.key("overhead_ns").value(counts[rewriting_ns] + counts[gate_ns]);
  json.key("wall_ns").value(wall.count());
  json.key("mean_latency_ns").value(mean_latency_ns(counts));
  json.key("read_bytes").value(counts[page_reads] * profile.settings.geometry.page_bytes);
  json.key("written_bytes").value(counts[page_writes] * profile.settings.geometry.page_bytes);
  write_counters(json, all_counters, counts);
  write_policy_counters(json, profile.settings.in.counters(), record.flash_counts.of_policies());
  write_breakdown(json.key("by_kernel"), breakdown.kernels);
  write_breakdown(json.key("by_tensor"), breakdown.tensors);
  json.key("emulator_sets_pace").value(emulator_sets_pace());
  json.key("uncovered").array([&] {
    for (const Note& note : record.uncovered) {
      if (!note.text().empty()) json.value(note.text());
    }
  });
  if (record.thermal) flash::write_thermal_record(json.key("thermal"), *record.thermal);
  if (const auto& agreement = record.agreement) {
    json.key("hybrid").object([&] {
      json.key("windows").value(agreement->windows);
      json.key("mean_error").value(agreement->mean_error);
      json.key("worst_error").value(agreement->worst_error);
      json.key("occupancy").value(agreement->factor);
    });
  }
  json.key("error").value(error());
  json.key("warnings").list(warnings());
  json.key("synthetic").value(!profile.settings.validated);
  write_values(json.key("profile"), profile.settings.in.declared());
}

void Report::write_text(const TextSink& out) const {
  const Counts& counts = record.counts;
  const flash::Settings& settings = profile.settings;
  const auto in_mib = [](std::uint64_t bytes) { return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / mib); };
  const auto time = [](std::uint64_t ns) { return describe_ns(static_cast<double>(ns)); };
  TextTable table({{"Flash"},
                   {fmt::format("{}{}, {} mode, time scale {}", shortened(settings.name, 40),
                                settings.validated ? "" : " (synthetic)", options.mode_name(), options.time_scale)}});
  table.add(
      {"Placed", fmt::format("{} in {}", in_mib(counts[most_placed_bytes]), counted(counts[most_ranges], "range"))});
  table.add({"Launches", fmt::format("{} modelled, {} unmodelled, {} refused, {} out of reach",
                                     with_commas(counts[modeled_launches]), with_commas(counts[unmodeled_launches]),
                                     with_commas(counts[refused_launches]), with_commas(counts[native_launches]))});
  if (counts[thinned_launches] > 0) {
    table.add({"Thinned", fmt::format("{} ran with fewer CTAs at once, which a time scale above 1 avoids",
                                      with_commas(counts[thinned_launches]))});
  }
  table.add(
      {"Traffic",
       fmt::format("{} read, {} written, mean latency {}", in_mib(counts[page_reads] * settings.geometry.page_bytes),
                   in_mib(counts[page_writes] * settings.geometry.page_bytes), describe_ns(mean_latency_ns(counts)))});
  if (counts[cache_misses] > 0) {
    table.add({"Cache", fmt::format("{} hits, {} misses, {} evictions, {} write-backs", with_commas(counts[cache_hits]),
                                    with_commas(counts[cache_misses]), with_commas(counts[evictions]),
                                    with_commas(counts[write_backs]))});
  }
  if (counts[paged_launches] > 0) {
    table.add({"Paging",
               fmt::format("{} launches, {} page faults, {} pages written back", with_commas(counts[paged_launches]),
                           with_commas(counts[page_faults]), with_commas(counts[page_outs]))});
  }
  if (record.thermal) table.add({"Temperature", flash::describe_thermal_record(*record.thermal)});
  flash::describe_policy_counters(table, settings, record.flash_counts.of_policies());
  table.add({"Modelled time", time(counts[busy_ps] / 1000)});
  table.add({"Host service", time(counts[service_ns])});
  table.add(
      {"Overhead", fmt::format("{} rewriting, {} at launches", time(counts[rewriting_ns]), time(counts[gate_ns]))});
  table.add({"Wall time", time(wall.count())});
  for (const Note& note : record.uncovered) {
    if (!note.text().empty()) table.add({"Not covered", std::string(note.text())});
  }
  table.write(out);
  write_longest("Kernel", breakdown.kernels, out);
  write_longest("Tensor", breakdown.tensors, out);
}

}  // namespace warpstack::live
