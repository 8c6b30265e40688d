#include "analysis/correlate/replay.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "gpu/config/machines.hpp"
#include "hardware/profile/metrics.hpp"
#include "output/fields.hpp"
#include "output/timeline.hpp"
#include "trace/host_side.hpp"
#include "trace/launches.hpp"

namespace warpstack::analysis {
namespace {

struct MeasuredClock {
  const char* column;
  const char* parameter;
};
constexpr std::array measured_clocks{MeasuredClock{"sm_mhz", "sm.clock"}, MeasuredClock{"l2_mhz", "l2.clock"},
                                     MeasuredClock{"dram_mhz", "dram.clock"}};

void store_figures(const run::Figures& figures, KernelRecord& record, Columns& columns) {
  for (const output::Field& field : output::figure_fields(figures)) {
    const auto store = [&](double number) {
      record.set(columns.add(field.dotted_name(), record.launch.place), number);
    };
    if (const auto* count = std::get_if<std::int64_t>(&field.value)) store(static_cast<double>(*count));
    if (const auto* number = std::get_if<double>(&field.value)) store(*number);
  }
}

Timeline simulated_timeline(const run::KernelResult& kernel, Time interval) {
  Timeline timeline{.interval_ns = to_nanoseconds(interval)};
  for (const gpu::Counter counter : output::timeline_counters) {
    const std::vector<std::int64_t> counts = output::series_of(kernel.timeline, counter);
    timeline.series[std::string(gpu::declaration_of(counter).name)].assign(counts.begin(), counts.end());
  }
  return timeline;
}

class Replayer {
 public:
  Replayer(const CorrelationRequest& request, bool cold, Correlation& correlation, const run::Progress& progress)
      : request_(request),
        cold_(cold),
        correlation_(correlation),
        progress_(progress),
        partners_(correlation.simulated.kernels.size()) {
    for (const Pair pair : correlation.pairs) partners_[pair.simulated] = &correlation.measured_of(pair);
  }

  void replay(const std::vector<PendingTrace>& traces) {
    if (correlation_.at_measured_clocks) check_clocks();
    for (const PendingTrace& pending : traces)
      all_instructions_ += static_cast<double>(trace::warp_instructions_in(pending.trace));
    for (const PendingTrace& pending : traces) {
      if (!correlation_.at_measured_clocks) {
        simulate(pending.trace, pending.first_row, request_.machine, pending.as_one);
        continue;
      }
      const std::vector<std::size_t> host_memory = trace::commands_about_host_memory(pending.trace.commands());
      std::size_t row = pending.first_row;
      for (const auto& [command, kernel] : trace::launches_in(pending.trace)) {
        if (partners_[row] != nullptr)
          simulate(pending.trace.alone(command, host_memory), row, machine_at_clocks_of(*partners_[row]));
        ++row;
      }
    }
  }

 private:
  /// The SM clock is what a card changes under load, so it must be known. The others may stay nominal.
  void check_clocks() {
    const KernelTable& measured = correlation_.measured;
    for (const auto& [column, parameter] : measured_clocks) {
      measured.refuse_faulty(column);
      const auto lacking = std::find_if(partners_.begin(), partners_.end(), [&, name = column](const auto* partner) {
        return partner != nullptr && !has_value(partner->value(measured.columns.find(name)));
      });
      if (lacking == partners_.end()) continue;
      const std::string message = fmt::format("{}: has no {}; collect {} for it", (*lacking)->launch.place, column,
                                              hardware::metric_of(column)->name);
      if (column == measured_clocks.front().column) throw InputError("{}, or leave out --measured-clocks", message);
      correlation_.warnings.push_back(fmt::format("{}; without it, {} stays nominal", message, parameter));
    }
  }

  [[nodiscard]] GivenValues machine_at_clocks_of(const KernelRecord& partner) const {
    GivenValues machine = request_.machine;
    for (const auto& [column, parameter] : measured_clocks) {
      const double megahertz = partner.value(correlation_.measured.columns.find(column));
      if (has_value(megahertz)) machine[parameter] = {.value = megahertz, .place = partner.launch.place};
    }
    return machine;
  }

  void simulate(const trace::Trace& trace, std::size_t first_row, const GivenValues& machine, bool as_one = false) {
    gpu::Options options{.cold = cold_, .threads = request_.threads, .adapts_threads = true};
    if (!as_one) options.timeline_interval = measured_interval(trace, first_row);
    const auto instructions = static_cast<double>(trace::warp_instructions_in(trace));
    const run::Result result = run::simulate(
        trace, gpu::make_settings(machine), options,
        [&](double fraction) {
          if (progress_) progress_((done_instructions_ + fraction * instructions) / all_instructions_);
        },
        {}, request_.power);
    done_instructions_ += instructions;

    KernelTable& table = correlation_.simulated;
    if (as_one) store_figures(result.total, table.kernels[first_row], table.columns);
    for (std::size_t n = 0; n < result.kernels.size() && !as_one; ++n) {
      KernelRecord& record = table.kernels[first_row + n];
      store_figures(result.kernels[n].figures, record, table.columns);
      if (options.timeline_interval)
        record.timeline = simulated_timeline(result.kernels[n], *options.timeline_interval);
    }
    for (const std::string& warning : result.warnings) warn_once(warning);
    for (const auto& [mnemonic, count] : result.unknown_opcodes) {
      warn_once(fmt::format("the unknown opcode {} was timed as an integer instruction", mnemonic));
    }
  }

  [[nodiscard]] std::optional<Time> measured_interval(const trace::Trace& trace, std::size_t row) const {
    for (const KernelRecord* partner : std::span(partners_).subspan(row, trace::launches_in(trace).size())) {
      if (partner == nullptr || partner->timeline.empty()) continue;
      return from_nanoseconds(std::clamp(partner->timeline.interval_ns, 100.0, 1e9));
    }
    return std::nullopt;
  }

  void warn_once(const std::string& warning) {
    if (std::ranges::count(correlation_.warnings, warning) == 0) correlation_.warnings.push_back(warning);
  }

  const CorrelationRequest& request_;
  bool cold_;
  Correlation& correlation_;
  const run::Progress& progress_;
  /// By simulated row; null for an unpaired kernel.
  std::vector<const KernelRecord*> partners_;
  double all_instructions_ = 0;
  double done_instructions_ = 0;
};

}  // namespace

KernelTable launches_of(const trace::Trace& trace, const std::string& path, bool with_power) {
  run::Figures zeros;
  if (with_power) zeros.power.emplace();
  KernelTable table;
  const auto shape = [](trace::Dim3 size) { return Shape{size.x, size.y, size.z}; };
  for (const auto& [command, kernel] : trace::launches_in(trace)) {
    table.kernels.push_back({.launch = {.place = fmt::format("{}: kernel {}", path, kernel.id),
                                        .id = kernel.id,
                                        .name = kernel.name,
                                        .grid = shape(kernel.grid),
                                        .block = shape(kernel.block)}});
    // Zeros stand for what the model will give, so that a counter that it lacks is also found early.
    store_figures(zeros, table.kernels.back(), table.columns);
  }
  return table;
}

void replay_traces(const std::vector<PendingTrace>& traces, const CorrelationRequest& request, bool cold,
                   Correlation& correlation, const run::Progress& progress) {
  Replayer(request, cold, correlation, progress).replay(traces);
}

}  // namespace warpstack::analysis
