#include <fmt/format.h>

#include <algorithm>

#include "base/text_table.hpp"
#include "output/report.hpp"
#include "output/sections.hpp"
#include "output/timeline.hpp"
#include "run/coverage.hpp"
#include "run/figures.hpp"
#include "run/traced_card.hpp"
#include "trace/kernel_name.hpp"
#include "trace/malformed.hpp"

namespace warpstack::output {
namespace {

/// A stall's part of all warp cycles, or a unit's use of its capacity.
struct NamedShare {
  std::string_view name;
  std::string_view description;
  double share = 0;
};
using NamedShares = std::vector<NamedShare>;

double quotient(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

NamedShares largest_first(NamedShares shares) {
  std::erase_if(shares, [](const NamedShare& one) { return one.share <= 0; });
  std::stable_sort(shares.begin(), shares.end(), [](const auto& a, const auto& b) { return a.share > b.share; });
  return shares;
}

NamedShares stall_shares(const run::Figures& figures) {
  const std::int64_t warp_cycles = figures.counts.warp_cycles();
  NamedShares shares;
  for (const auto& stall : gpu::all_stalls) {
    shares.push_back({stall.name, stall.description, quotient(figures.counts[stall.key], warp_cycles)});
  }
  return largest_first(shares);
}

NamedShares unit_shares(const run::Figures& figures) {
  NamedShares shares;
  for (std::size_t i = 0; i < gpu::all_units.size(); ++i) {
    shares.push_back({gpu::all_units[i].name, gpu::all_units[i].description, figures.unit_use[i]});
  }
  return largest_first(shares);
}

/// The largest, and up to two more that reach 1%.
std::string top_shares(const NamedShares& shares) {
  std::vector<std::string> parts;
  for (const NamedShare& one : shares) {
    if (parts.size() == 3 || (!parts.empty() && one.share < 0.01)) break;
    parts.push_back(fmt::format("{} {:.0f}%", one.name, 100 * one.share));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string hit_rate(std::int64_t reads, std::int64_t misses) {
  return reads == 0 ? "-" : fmt::format("{:.0f}%", 100 * quotient(reads - misses, reads));
}

std::string microseconds(Time time) { return fmt::format("{:.2f}", to_nanoseconds(time) / 1e3); }

/// With a `~` if it is an estimate.
std::string time_of(const run::Figures& figures) {
  return (figures.error > Time{} ? "~" : "") + microseconds(figures.duration);
}

void write_heading(const Report& report, const TextSink& out) {
  out(fmt::format("{}, {}, {} on {}{}\n", counted(report.result.kernels.size(), "kernel"),
                  counted(report.result.total.counts[gpu::Counter::warp_instructions], "warp instruction"),
                  report.options.cold ? "cold caches" : "caches carried over", trace::printable(report.settings.name),
                  report.settings.validated  ? ""
                  : report.settings.compared ? " (compared with published times, but not validated against hardware)"
                                             : " (not validated against hardware)"));
  if (const std::optional<trace::Device> card = run::traced_card(report.trace))
    out(fmt::format("traced on GPU {}: {}, with {}\n", report.result.device, card->name, counted(card->sms, "SM")));
  if (const run::Result& shown = report.result; shown.gpus > 1) {
    out(shown.other_ranks.empty()
            ? fmt::format("rank {} stands for all {} GPUs\n", shown.rank, shown.gpus)
            : fmt::format("of {} GPUs, the kernels listed are those of rank {}, which has the most to do\n", shown.gpus,
                          shown.rank));
  }
  if (const std::string gaps = run::describe_gaps(report.trace); !gaps.empty())
    out(fmt::format("incomplete: {}, so times and totals cover only what the trace holds\n", gaps));
  if (!report.result.sample) return;
  out(fmt::format("sampled: times with ~ are estimates, and {} that repeat others have no row of their own\n",
                  counted(report.result.kernels.size() - report.result.sample->kernels, "kernel")));
}

void write_times(const Report& report, const Rows& rows, const TextSink& out) {
  using enum gpu::Counter;
  const bool has_groups = std::ranges::any_of(rows, [](const Row& row) { return row.launches > 1 && row.id != "all"; });
  std::vector<TextTable::Column> columns{
      numeric("id"),  "kernel",          numeric("cycles"), numeric("launch"), numeric("time (us)"),
      numeric("IPC"), numeric("L1 hit"), numeric("L2 hit"), "bound by"};
  if (has_groups) columns.insert(columns.begin() + 2, {numeric("launches"), numeric("share")});
  TextTable table(columns);
  Time all{};
  for (const run::KernelResult& kernel : report.result.kernels) all += kernel.figures.duration;
  for (const auto& [id, name, launches, figures, kernel] : rows) {
    const gpu::Counts& counts = figures.counts;
    std::vector<std::string> cells{id,
                                   name,
                                   with_commas(figures.cycles),
                                   with_commas(figures.launch_cycles),
                                   time_of(figures),
                                   fmt::format("{:.2f}", quotient(counts[warp_instructions], figures.cycles)),
                                   hit_rate(counts[l1_read_sectors], counts[l1_read_misses]),
                                   hit_rate(counts[l2_read_sectors], counts[l2_read_misses]),
                                   figures.bound};
    const std::string share =
        id == "all" ? "" : fmt::format("{:.1f}%", 100 * quotient(figures.duration.count(), all.count()));
    if (has_groups) cells.insert(cells.begin() + 2, {with_commas(launches), share});
    table.add(std::move(cells));
  }
  table.write_apart(out);
  if (has_groups) out("launches of the same name and shape are added up; --all-kernels lists each\n");
  const run::CopyTotals& copies = report.result.copies;
  if (copies.copies > 0) {
    out(fmt::format("{} copies and fills move {} bytes in {} us, and add {} us to the total\n",
                    with_commas(copies.copies), with_commas(copies.bytes), microseconds(copies.duration),
                    microseconds(copies.added)));
  }
  if (copies.outside_run > Time{}) {
    out(fmt::format("not in the total: {} us of uploads before the first kernel and downloads after the last\n",
                    microseconds(copies.outside_run)));
  }
}

void write_causes(const Rows& rows, const TextSink& out) {
  TextTable table({numeric("id"), "top stalls", "busiest units"});
  for (const Row& row : rows) {
    NamedShares stalls = stall_shares(row.figures);
    std::erase_if(stalls, [](const NamedShare& one) { return one.name == "issued"; });
    table.add({row.id, top_shares(stalls), top_shares(unit_shares(row.figures))});
  }
  table.write_apart(out);
}

void write_shares(const NamedShares& shares, const std::string& heading, const TextSink& out) {
  TextTable table({heading, numeric("share"), ""});
  for (const NamedShare& one : shares) {
    table.add({std::string(one.name), fmt::format("{:.1f}%", 100 * one.share), std::string(one.description)});
  }
  table.write_apart(out, "  ");
}

void write_breakdown(const Report& report, const run::Figures& figures, const TextSink& out) {
  out(fmt::format("  {} us, {} of which {} are launch cost; bound by {}\n", time_of(figures),
                  counted(figures.cycles, "cycle"), with_commas(figures.launch_cycles), figures.bound));
  write_shares(stall_shares(figures), "warp cycles", out);
  write_shares(unit_shares(figures), "unit use", out);
  write_power_breakdown(figures, out);

  TextTable table({"counter", numeric("count"), ""});
  for (const auto& counter : gpu::all_counters) {
    const std::int64_t count = figures.counts[counter.key];
    if (count != 0) table.add({std::string(counter.name), with_commas(count), std::string(counter.description)});
  }
  const std::vector<CounterDescription>& of_policies = report.settings.in.counters();
  for (std::size_t n = 0; n < of_policies.size(); ++n) {
    const std::int64_t count = figures.counts.of_policies()[n];
    table.add({of_policies[n].key, (count < 0 ? "-" : "") + with_commas(std::abs(count)),
               trace::printable(of_policies[n].description)});
  }
  table.write_apart(out, "  ");
}

void write_layers(const Report& report, std::size_t most_rows, const TextSink& out) {
  if (report.result.layers.empty()) return;
  const std::vector<run::LayerResult> layers =
      report.result.layers.size() <= most_rows
          ? report.result.layers
          : run::sum_by_layer(report.trace, report.result.kernels, report.settings, true);
  Time all{};
  for (const run::LayerResult& layer : layers) all += layer.figures.duration;
  TextTable table({"layer", "phase", numeric("kernels"), numeric("time (us)"), numeric("share"),
                   numeric(report.result.total.power ? "energy (mJ)" : ""), "bound by", "busiest units"});
  for (const auto& [layer, phase, kernels, figures] : layers) {
    table.add({layer.empty() ? "(none)" : trace::printable(layer), std::string(trace::name_of(phase)),
               with_commas(kernels), time_of(figures),
               fmt::format("{:.1f}%", 100 * quotient(figures.duration.count(), all.count())),
               figures.power ? fmt::format("{:.3f}", 1e3 * figures.power->draw.joules()) : "", figures.bound,
               top_shares(unit_shares(figures))});
  }
  table.write_apart(out);
}

void write_hot_instructions(const run::KernelResult& kernel, const TextSink& out) {
  const std::int64_t warp_cycles = kernel.figures.counts.warp_cycles();
  TextTable table({numeric("pc"), "waited for longest", numeric("share"), numeric("executed"), ""});
  for (const run::HotInstruction& hot : kernel.hot_instructions) {
    table.add({fmt::format("{:04x}", hot.pc), trace::printable(hot.opcode),
               fmt::format("{:.1f}%", 100 * quotient(hot.counts.stalled, warp_cycles)),
               with_commas(hot.counts.executed),
               hot.line == 0 ? "" : fmt::format("{}:{}", trace::printable(hot.file), hot.line)});
  }
  table.write_apart(out, "  ");
}

void write_sparklines(const Report& report, const run::KernelResult& kernel, const TextSink& out) {
  constexpr std::size_t width = 72;
  if (kernel.timeline.empty()) return;
  out(fmt::format("\nkernel {} over its {} us\n", report.launch_of(kernel).id, microseconds(kernel.figures.duration)));
  for (const gpu::Counter counter : timeline_counters) {
    if (kernel.figures.counts[counter] == 0) continue;
    out(fmt::format("  {:18} |{}|\n", gpu::declaration_of(counter).name,
                    sparkline(series_of(kernel.timeline, counter), width)));
  }
  if (kernel.watts_over_time.empty()) return;
  const std::vector<std::int64_t> watts(kernel.watts_over_time.begin(), kernel.watts_over_time.end());
  out(fmt::format("  {:18} |{}| up to {} W\n", "power_w", sparkline(watts, width), std::ranges::max(watts)));
}

void write_tables(const Report& report, const Rows& rows, std::size_t most_layers, const TextSink& out) {
  write_heading(report, out);
  write_times(report, rows, out);
  write_causes(rows, out);
  write_power_summary(report, rows, out);
  write_layers(report, most_layers, out);
  write_ranks_summary(report, out);
  if (report.result.flash) write_flash_summary(report, *report.result.flash, out);
  if (report.step) write_tokens_summary(*report.step, report.result, out);
  for (const Row& row : rows) {
    if (row.kernel != nullptr) write_sparklines(report, *row.kernel, out);
  }
  write_source_summary(report, out);
}

/// With more layers than this, those that differ only in a number share a row.
constexpr std::size_t layers_of_summary = 12;
constexpr std::size_t layers_of_listing = 40;

}  // namespace

void write_summary(const Report& report, const TextSink& out) {
  constexpr std::size_t most_findings = 5;
  write_tables(report, rows_of_summary(report), layers_of_summary, out);
  write_findings_summary(report, most_findings, out);
}

void write_all_kernels(const Report& report, const TextSink& out) {
  write_tables(report, rows_of_all_launches(report), layers_of_listing, out);
  write_findings_summary(report, report.findings.size(), out);
}

void write_details(const Report& report, const TextSink& out) {
  const Rows rows = rows_of_all_launches(report);
  write_heading(report, out);
  write_times(report, rows, out);
  write_power_summary(report, rows, out);
  write_layers(report, layers_of_listing, out);
  write_ranks_summary(report, out);
  for (const run::KernelResult& kernel : report.result.kernels) {
    if (kernel.estimated == run::Estimated::repeat) continue;
    const trace::Kernel& launch = report.launch_of(kernel);
    out(fmt::format("\nkernel {}: {}\n", launch.id, trace::printable(trace::demangled(launch.name))));
    out(fmt::format("  {} of {}; {} on an SM at once, limited by {}\n", counted(launch.grid.volume(), "CTA"),
                    counted(launch.block.volume(), "thread"), kernel.ctas_per_sm, kernel.occupancy_limit));
    write_breakdown(report, kernel.figures, out);
    write_hot_instructions(kernel, out);
    write_sparklines(report, kernel, out);
  }
  if (report.result.kernels.size() > 1) {
    out("\nall kernels\n");
    write_breakdown(report, report.result.total, out);
  }
  if (report.result.flash) write_flash_summary(report, *report.result.flash, out);
  if (report.step) write_tokens_summary(*report.step, report.result, out);
  write_source_summary(report, out);
  write_findings_summary(report, report.findings.size(), out);
}

}  // namespace warpstack::output
