#include "tune/measure/profiler.hpp"

#include <fmt/format.h>

#include "analysis/read/csv_formats.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "hardware/profile/metrics.hpp"

namespace warpstack::tune {
namespace {

/// With only two metrics, an H100's empty kernel took a tenth longer than with those of `profile`, so a kernel that is
/// timed gets all of them. One that times itself must run in a single pass.
std::string metrics_for(Program::Kind kind) {
  if (kind != Program::Kind::counted) return std::string(hardware::metric_of("duration_ns")->name);
  return joined(hardware::profiled_metrics, ",", &hardware::Metric::name);
}

/// A counter of each launch of one of profiled.cu's kernels.
std::vector<double> counts_of(const analysis::KernelTable& table, std::string_view kernel, std::string_view counter) {
  std::vector<double> values;
  for (const analysis::KernelRecord& record : table.kernels) {
    const double value = record.value(table.columns.find(counter));
    if (record.launch.name.find(kernel) != std::string::npos && analysis::has_value(value)) values.push_back(value);
  }
  return values;
}

double typical_count(const analysis::KernelTable& table, std::string_view kernel, std::string_view counter) {
  const std::vector<double> values = counts_of(table, kernel, counter);
  if (values.empty()) throw InputError("{}: has no {} for {}", profiler_log, counter, kernel);
  return median(values);
}

std::string rows_of_writes(const analysis::KernelTable& table) {
  const auto kibibytes = [&](std::string_view kernel, std::string_view counter) {
    return typical_count(table, kernel, counter) * sector_bytes / kib;
  };
  return fmt::format(
      "dirty_data,left_by_profiler,{:.5g},KiB\ndirty_data,left_by_writes,{:.5g},KiB\n"
      "l1_write_merge,halves fmas_between=0;2;4;8;16;32,{},sectors\n",
      kibibytes("reading_kernel", "dram_write_sectors"),
      kibibytes("writing_kernel", "l2_write_sectors") - kibibytes("writing_kernel", "dram_write_sectors"),
      fmt::join(counts_of(table, "halves_kernel", "l2_write_sectors"), " "));
}

}  // namespace

Job under_profiler(const std::filesystem::path& ncu, const std::vector<std::string>& command, Program::Kind kind) {
  Job job{.command = {ncu, "--clock-control=none", "--cache-control=all", "--profile-from-start=off",
                      fmt::format("--metrics={}", metrics_for(kind)), "--csv", "--page=raw", "--print-units=base",
                      fmt::format("--log-file={}", profiler_log)},
          .limit = std::chrono::minutes(2),
          // Numbers are written as the locale has them.
          .environment = {"LC_ALL=C"}};
  job.command.insert(job.command.end(), command.begin(), command.end());
  return job;
}

std::string rows_from_counters(std::string_view log) {
  TableReader rows(profiler_log, log);
  if (!rows.find_header(analysis::is_ncu_header)) throw InputError("{}: has no table", profiler_log);
  const analysis::KernelTable table = analysis::read_ncu_export(rows);
  const double empty = typical_count(table, "empty_kernel", "duration_ns");
  return fmt::format(
      "launch_interval,profiled ctas=1 warps=1,{:.5g},ns\nl2_clock,spinning,{:.5g},MHz\n"
      "dependent_launch,profiled extra,{:.5g},ns\n{}",
      empty, typical_count(table, "long_kernel", "l2_mhz"),
      typical_count(table, "dependent_kernel", "duration_ns") - empty, rows_of_writes(table));
}

}  // namespace warpstack::tune
