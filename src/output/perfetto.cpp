#include "output/perfetto.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/json_writer.hpp"
#include "output/timeline.hpp"
#include "run/ranks.hpp"
#include "trace/kernel_name.hpp"
#include "trace/limits.hpp"

namespace warpstack::output {
namespace {

constexpr int kernels_process = 1;
constexpr int warps_process = 2;
constexpr int first_sm_process = 1000;
constexpr int processes_per_gpu = 10'000;

/// Microseconds. Viewers round starts and lengths to nanoseconds separately, which would make neighbours overlap.
std::string stamp(std::chrono::nanoseconds time) {
  return fmt::format("{}.{:03}", time.count() / 1000, time.count() % 1000);
}
std::chrono::nanoseconds whole_nanoseconds(Time time) { return std::chrono::floor<std::chrono::nanoseconds>(time); }

}  // namespace

PerfettoWriter::PerfettoWriter(const trace::Trace& trace, const gpu::Options& options, TextSink out)
    : trace_(trace), options_(options), out_(std::move(out)) {
  out_(R"({"displayTimeUnit":"ns","traceEvents":[)");
}

void PerfettoWriter::finish(const run::Result& result) {
  for (const run::Result* rank : run::all_ranks_of(result)) {
    for (const run::KernelResult& kernel : rank->kernels) add_power(kernel);
    for (const auto& [start, end] : rank->communication.exposed_intervals)
      slice(row(rank->device, kernels_process, "Kernels", "exposed communication"), "exposed", start, end, "");
  }
  out_("\n]}\n");
}

void PerfettoWriter::add_power(const run::KernelResult& kernel) {
  const auto watts_from = [&](Time at, double watts) {
    counter(kernel.command, "power", kernel.start + at, fmt::format(R"("W":{:.1f})", watts));
  };
  if (kernel.figures.power && !options_.timeline_interval) watts_from({}, kernel.figures.power->draw.watts());
  for (std::int64_t n = 0; n < std::ssize(kernel.watts_over_time); ++n)
    watts_from(n * *options_.timeline_interval, kernel.watts_over_time[n]);
}

void PerfettoWriter::add(const gpu::KernelRun& run) {
  const trace::Kernel& kernel = trace_.kernel_at(run.command);
  slice(stream_row(run.command), trace::short_name(kernel.name), run.start, run.start + run.duration,
        fmt::format(R"("id":{},"name":{},"layer":{},"CTAs":{})", kernel.id, json_string(trace::demangled(kernel.name)),
                    json_string(kernel.layer), kernel.traced_ctas));
  if (options_.timeline_interval) rates(run);
}

void PerfettoWriter::add(const gpu::CopyRun& run) {
  constexpr std::array names{"copy to the GPU", "copy to the host", "copy within the GPU", "fill"};
  const auto& copy = std::get<trace::Copy>(trace_.commands()[run.command].action);
  slice(stream_row(run.command),
        copy.is_between_gpus() ? "copy between GPUs" : names.at(static_cast<std::size_t>(copy.kind)), run.start,
        run.start + run.duration, fmt::format(R"("bytes":{})", copy.bytes));
}

void PerfettoWriter::add(const gpu::CollectiveRun& run) {
  const auto& call = std::get<trace::Collective>(trace_.commands()[run.command].action);
  slice(stream_row(run.command), trace::name_of(call.kind), run.start, run.start + run.duration,
        fmt::format(R"("bytes":{},"ranks":{},"layer":{},"algorithm":"{}","protocol":"{}","waited us":{})",
                    trace::bytes_of(call), trace_.groups().at(call.group).size, json_string(call.layer), run.algorithm,
                    run.protocol, stamp(whole_nanoseconds(run.waited))));
}

void PerfettoWriter::rates(const gpu::KernelRun& run) {
  const Time end = run.start + run.duration;
  for (const gpu::Counter key : timeline_counters) {
    if (run.counts[key] == 0) continue;
    const auto rate_from = [&](Time at, double per_microsecond) {
      counter(run.command, gpu::declaration_of(key).name, at, fmt::format(R"("per us":{:.6g})", per_microsecond));
    };
    Time at = run.start;
    for (const gpu::Counts& counts : run.timeline) {
      const Time length = std::min(*options_.timeline_interval, end - at);
      rate_from(at, static_cast<double>(counts[key]) * 1e3 / to_nanoseconds(length));
      at += length;
    }
    rate_from(end, 0);
  }
}

void PerfettoWriter::add(const gpu::CtaRun& run) {
  const trace::Command& command = trace_.commands()[run.command];
  const auto* const kernel = std::get_if<trace::Kernel>(&command.action);
  slice(row(command.device, first_sm_process + run.sm, fmt::format("SM {:03}", run.sm),
            fmt::format("CTA slot {:02}", run.place)),
        kernel != nullptr ? fmt::format("kernel {}", kernel->id) : "collective", run.start, run.end,
        fmt::format(R"("CTA":{})", run.cta));
}

void PerfettoWriter::add(const gpu::WarpIssue& issue) {
  const Row warp =
      row(trace_.commands()[issue.command].device, warps_process, "Warps",
          fmt::format("stream {} CTA {} warp {}", trace_.commands()[issue.command].stream, issue.cta, issue.warp));
  const std::string place = fmt::format(R"("pc":"{:#06x}","line":{},"cycle":{})", issue.instruction->pc,
                                        issue.instruction->source_line, issue.at / sm_cycle_);
  if (issue.ready > issue.waits_from) {
    slice(warp, fmt::format("wait: {}", gpu::declaration_of(issue.reason).name), issue.waits_from, issue.ready, place);
  }
  if (issue.at > issue.ready) slice(warp, "wait: pipe or turn", issue.ready, issue.at, place);
  slice(warp, issue.instruction->opcode.text(), issue.at, issue.at + sm_cycle_, place);
}

int PerfettoWriter::process_of(std::uint32_t device, int process) const {
  if (gpus_.size() < 2) return process;
  const auto gpu = std::ranges::lower_bound(gpus_, device, {}, &trace::Device::number);
  return process + processes_per_gpu * static_cast<int>(gpu - gpus_.begin());
}

PerfettoWriter::Row PerfettoWriter::stream_row(std::size_t command) {
  const trace::Command& queued = trace_.commands()[command];
  return row(queued.device, kernels_process, "Kernels", fmt::format("stream {}", queued.stream));
}

PerfettoWriter::Row PerfettoWriter::row(std::uint32_t device, int process, const std::string& group,
                                        const std::string& name) {
  process = process_of(device, process);
  if (named_processes_.insert(process).second) {
    const std::string rank =
        gpus_.size() < 2 ? "" : fmt::format("Rank {}: ", gpus_[process / processes_per_gpu].rank_or_number());
    event(fmt::format(R"("ph":"M","pid":{},"name":"process_name","args":{{"name":"{}{}"}})", process, rank, group));
  }
  // A thread whose number is that of a process would be taken for its main thread.
  constexpr std::uint64_t first_thread = processes_per_gpu * trace::max_devices;
  const auto [entry, is_new] = threads_.try_emplace({process, name}, first_thread + threads_.size());
  if (is_new) {
    event(fmt::format(R"("ph":"M","pid":{},"tid":{},"name":"thread_name","args":{{"name":"{}"}})", process,
                      entry->second, name));
  }
  return {process, entry->second};
}

void PerfettoWriter::slice(Row row, std::string_view name, Time start, Time end, std::string_view arguments) {
  event(fmt::format(R"("ph":"X","pid":{},"tid":{},"name":{},"ts":{},"dur":{},"args":{{{}}})", row.process, row.thread,
                    json_string(name), stamp(whole_nanoseconds(start)),
                    stamp(whole_nanoseconds(end) - whole_nanoseconds(start)), arguments));
}

/// It belongs to the kernel's stream, because kernels of different streams overlap.
void PerfettoWriter::counter(std::size_t command, std::string_view name, Time at, std::string_view value) {
  event(fmt::format(R"("ph":"C","pid":{},"name":"stream {} {}","ts":{},"args":{{{}}})",
                    process_of(trace_.commands()[command].device, kernels_process), trace_.commands()[command].stream,
                    name, stamp(whole_nanoseconds(at)), value));
}

void PerfettoWriter::event(const std::string& members) {
  out_(fmt::format("{}\n{{{}}}", std::exchange(empty_, false) ? "" : ",", members));
}

}  // namespace warpstack::output
