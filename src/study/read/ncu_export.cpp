#include "study/read/ncu_export.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>

#include "hardware/profile/metrics.hpp"
#include "study/read/ncu_samples.hpp"
#include "study/read/numbers.hpp"
#include "trace/malformed.hpp"

namespace warpstack::study {
namespace {

using hardware::Metric;
using hardware::Quantity;

/// How many of `base` one `unit` is, if it is that with a decimal prefix or with none. A Kbyte is 1,000 bytes.
double multiple_of(std::string_view base, std::string_view unit) {
  if (unit == base) return 1;
  if (unit.size() != base.size() + 1 || !unit.ends_with(base)) return no_value;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  return power == std::string_view::npos ? no_value : std::pow(1000.0, static_cast<double>(power + 1));
}

double nanoseconds_in(std::string_view unit) {
  if (unit == "ns" || unit == "nsecond") return 1;
  if (unit == "us" || unit == "usecond" || unit == "\u00b5s" || unit == "\u03bcs") return 1e3;
  if (unit == "ms" || unit == "msecond") return 1e6;
  return unit == "s" || unit == "second" ? 1e9 : no_value;
}

/// The factor from one of Nsight Compute's units to ours, or `no_value`.
double scale_of(Quantity quantity, std::string unit) {
  constexpr std::string_view cycles_per = "cycle/";
  constexpr double sector_bytes = 32;
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  switch (quantity) {
    case Quantity::nanoseconds:
      return nanoseconds_in(unit);
    case Quantity::megahertz:
      if (unit.starts_with(cycles_per)) return 1e3 / nanoseconds_in(unit.substr(cycles_per.size()));
      return multiple_of("hz", unit) / 1e6;
    case Quantity::bytes:
      return multiple_of("byte", unit);
    case Quantity::sectors:
      return std::fmax(multiple_of("sector", unit), multiple_of("byte", unit) / sector_bytes);
    case Quantity::count:
      break;
  }
  return std::fmax(std::fmax(multiple_of("cycle", unit), multiple_of("inst", unit)), multiple_of("", unit));
}

/// What a metric's name or label stands for.
struct Meaning {
  const Metric* metric = nullptr;
  /// It only fills a gap that the metric itself leaves.
  bool alternative = false;
  bool sampled = false;
};

Meaning meaning_of(const std::string& heading) {
  static const std::map<std::string, Meaning> meanings = [] {
    std::map<std::string, Meaning> all;
    for (const Metric& metric : hardware::profiled_metrics) {
      all[std::string(metric.name)] = {&metric};
      all[heading_of(metric.label)] = {&metric};
      all[std::string(metric.alternative)] = {.metric = &metric, .alternative = true};
    }
    for (const Metric& metric : hardware::sampled_metrics) {
      all[std::string(metric.name)] = {.metric = &metric, .sampled = true};
    }
    all.erase("");
    return all;
  }();
  const auto found = meanings.find(heading);
  return found == meanings.end() ? Meaning{} : found->second;
}

class NcuReader {
 public:
  explicit NcuReader(CsvRows& rows) : rows_(rows), numbers_(rows, table_) {
    for (const Metric& metric : hardware::profiled_metrics) table_.columns.add(metric.counter, rows.place());
  }

  KernelTable read() && {
    while (rows_.next()) {
      if (rows_.follows_header()) begin_export();
      if (rows_.column("metric_value")) {
        read_details_row();
      } else {
        read_raw_row();
      }
    }
    numbers_.finish();
    for (const auto& [kernel, sampled] : sampled_) {
      KernelRecord& record = table_.kernels[kernel];
      record.timeline = timeline_of(sampled, record.value(table_.columns.find("duration_ns")));
    }
    restore_launch_order(table_.kernels);
    // Nsight Compute numbers only the launches that it profiled, so its ids are not a trace's.
    for (KernelRecord& kernel : table_.kernels) kernel.launch.id.reset();
    return std::move(table_);
  }

 private:
  void begin_export() {
    if (rows_.column("invocations")) {
      rows_.refuse("this is a summary, without single launches; export it again without --print-summary");
    }
    units_.assign(rows_.headings().size(), "");
    kernels_by_id_.clear();
  }

  /// A row for each kernel, below one row of units.
  void read_raw_row() {
    const CsvRows::Cells& headings = rows_.headings();
    if (rows_.follows_header() && text("kernel_name").empty()) {
      for (std::size_t n = 0; n < headings.size(); ++n) units_[n] = rows_.cell(n);
      return;
    }
    rows_.expect_cells(headings.size());
    const std::size_t kernel = add_kernel();
    for (std::size_t n = 0; n < headings.size(); ++n) read_metric(kernel, headings[n], units_[n], rows_.cell(n));
  }

  /// A row for each metric of each kernel.
  void read_details_row() {
    rows_.expect_cells(*rows_.column("metric_value") + 1);
    if (text("id").empty()) rows_.refuse("the row has no ID to say which launch it belongs to");
    const auto [entry, is_new] = kernels_by_id_.try_emplace(fmt::format("{} {}", text("process_id"), text("id")));
    if (is_new) entry->second = add_kernel();
    if (table_.kernels[entry->second].launch.name != text("kernel_name")) {
      rows_.refuse(fmt::format("ID {} belongs to two kernels; keep the header of each export", text("id")));
    }
    // With `--print-metric-name label-name`, the name follows the label in brackets.
    std::string_view name = text("metric_name");
    if (name.find("__") != std::string_view::npos) name.remove_prefix(name.find_last_of(" (") + 1);
    read_metric(entry->second, heading_of(name), text("metric_unit"), text("metric_value"));
  }

  std::size_t add_kernel() {
    if (text("kernel_name").empty()) rows_.refuse("the row has no kernel name");
    table_.add({.launch = {.place = rows_.place(),
                           .id = whole_number(text("id")),
                           .name = std::string(text("kernel_name")),
                           .grid = read_shape("grid_size"),
                           .block = read_shape("block_size")}});
    exact_.emplace_back();
    return table_.kernels.size() - 1;
  }

  void read_metric(std::size_t kernel, const std::string& name, std::string_view unit, std::string_view cell) {
    if (name == hardware::device_name_metric && table_.device.empty()) table_.device = cell;
    if (name.starts_with(hardware::context_switch_metrics)) read_switches(kernel, cell);
    const Meaning meaning = meaning_of(name);
    if (meaning.metric == nullptr) return;
    const double scale = scale_of(meaning.metric->quantity, std::string(unit));
    if (meaning.sampled) return read_series(kernel, meaning.metric->counter, scale, cell);

    const std::size_t column = *table_.columns.find(meaning.metric->counter);
    if (meaning.alternative && exact_[kernel].test(column)) return;
    exact_[kernel].set(column, !meaning.alternative);
    // A total may be followed by its instances in brackets.
    const std::string_view total = cell.substr(0, cell.find(" ("));
    if (has_value(scale)) return numbers_.read(kernel, column, total, scale);
    if (total.empty() || total == "n/a") return;
    numbers_.fault(column, unit.empty() ? "it has no unit; keep the export's units"
                                        : fmt::format("the unit {} is not known", trace::excerpt(unit)));
  }

  void read_series(std::size_t kernel, std::string_view counter, double scale, std::string_view cell) {
    std::optional<Samples> samples = samples_of(cell);
    if (!samples || !has_value(scale)) return;
    for (Sample& sample : *samples) sample.count *= scale;
    sampled_[kernel].series[std::string(counter)] = std::move(*samples);
  }

  void read_switches(std::size_t kernel, std::string_view cell) {
    const Samples states = samples_of(cell).value_or(Samples{});
    const auto switched_in = std::find_if(states.begin(), states.end(), [](Sample state) { return state.count > 0; });
    if (switched_in != states.end()) sampled_[kernel].switches_ns.push_back(switched_in->time_ns);
  }

  [[nodiscard]] std::optional<Shape> read_shape(std::string_view heading) const {
    const std::optional<Shape> shape = shape_of(text(heading));
    if (shape || text(heading).empty()) return shape;
    rows_.refuse(fmt::format("{}: {} is not a shape such as (8, 1, 1)", heading, trace::excerpt(text(heading))));
  }

  [[nodiscard]] std::string_view text(std::string_view heading) const { return rows_.cell(rows_.column(heading)); }

  CsvRows& rows_;
  KernelTable table_;
  NumberReader numbers_;
  std::vector<std::string> units_;
  std::map<std::string, std::size_t> kernels_by_id_;
  /// For each kernel, the columns that have had their own metric.
  std::vector<std::bitset<hardware::profiled_metrics.size()>> exact_;
  std::map<std::size_t, SampledKernel> sampled_;
};

}  // namespace

bool is_ncu_header(const CsvRows::Cells& headings) {
  const auto is_metric = [](const std::string& heading) {
    return heading == "metric_name" || heading.find("__") != std::string::npos;
  };
  return std::find(headings.begin(), headings.end(), "kernel_name") != headings.end() &&
         std::any_of(headings.begin(), headings.end(), is_metric);
}

KernelTable read_ncu_export(CsvRows& rows) { return NcuReader(rows).read(); }

}  // namespace warpstack::study
