#include "llm/bench.hpp"

#include <atomic>
#include <future>
#include <map>
#include <mutex>

#include "base/archive.hpp"
#include "base/lists.hpp"
#include "base/output_file.hpp"
#include "base/parameter_text.hpp"
#include "base/process.hpp"
#include "base/text_file.hpp"
#include "run/digest.hpp"
#include "run/figures.hpp"
#include "run/plugins/plugin.hpp"

namespace warpstack::llm {
namespace {

/// A file starts with the digest of the rest, so that a damaged one counts as absent.
std::optional<Measurement> read_measurement(const std::filesystem::path& file) {
  const std::string bytes = bytes_of_file(file);
  const std::string_view saved = std::string_view(bytes).substr(std::min(bytes.size(), run::digest_of("").size()));
  if (!bytes.starts_with(run::digest_of(saved))) return std::nullopt;
  Archive archive(saved);
  return archive.carry(Measurement{});
}

void write_measurement(const std::filesystem::path& file, Measurement measurement) {
  Archive archive;
  archive(measurement);
  write_file(file, run::digest_of(archive.saved()) + archive.saved());
}

/// An upload with no source takes no time, and only leaves its data in L2.
trace::Trace with_warm_inputs(const trace::Trace& recorded) {
  trace::Trace warm = recorded.without_commands();
  for (std::size_t position = 0; position < recorded.commands().size(); ++position) {
    trace::Command command = recorded.commands()[position];
    command.after.clear();
    warm.add(command, recorded.body_of(position));
    const auto* tensor = std::get_if<trace::Allocation>(&command.action);
    if (tensor == nullptr || tensor->kind != trace::Allocation::Kind::tensor || tensor->name != "input") continue;
    warm.add({.action = trace::Copy{.destination = tensor->address, .bytes = tensor->bytes}, .stream = command.stream});
  }
  return warm;
}

void note_flash(const flash::Assessment& seen, const flash::Settings& settings, Measurement& measurement) {
  using flash::CacheCounter;
  const double page_bytes = settings.geometry.page_bytes;
  measurement.cost.flash_bytes = page_bytes * static_cast<double>(seen.counts[flash::DeviceCounter::pages_sensed]);
  measurement.cost.flash_joules = flash::joules_of(flash::work_of(seen.counts), settings);
  measurement.bound = fmt::format("flash {}", flash::name_of(seen.bottleneck.binding));
  const flash::CacheCounts cache = seen.page_cache.value_or(flash::CacheCounts{});
  measurement.unread_bytes =
      page_bytes * static_cast<double>(cache[CacheCounter::prefetches] - cache[CacheCounter::useful_prefetches]);
}

}  // namespace

void Cost::add(const Cost& other, double weight) {
  for (double Cost::*sum :
       {&Cost::nanoseconds, &Cost::launch_nanoseconds, &Cost::launches, &Cost::flash_bytes, &Cost::flash_joules})
    this->*sum += weight * other.*sum;
  const auto add_counts = [&](const auto& declarations) {
    for (const auto& one : declarations)
      counts[one.key] += std::llround(std::clamp(weight * static_cast<double>(other.counts[one.key]), -1e17, 1e17));
  };
  add_counts(gpu::all_counters);
  add_counts(gpu::all_units);
}

void Cost::set_flash_bytes(double bytes) {
  if (flash_bytes > 0) flash_joules *= bytes / flash_bytes;
  flash_bytes = bytes;
}

run::Figures Cost::figures(const gpu::Settings& machine) const {
  return run::figures_of(from_nanoseconds(nanoseconds), from_nanoseconds(launch_nanoseconds), 0, counts, machine);
}

std::string digest_of_parameters(const Section& settings) {
  std::string text;
  for (const Parameter& parameter : settings.declared())
    text += parameter.key + '=' + to_toml(parameter.given.value) + '\n';
  for (const run::Plugin& plugin : run::loaded_plugins())
    text += plugin.is_used_by(settings.declared()) ? plugin.digest : "";
  return run::digest_of(text);
}

void append_collective(trace::Trace& trace, trace::Collective collective, Count gpus) {
  collective.launch = trace::LaunchKind::graph;
  trace.add(trace::Group{.id = collective.group, .size = static_cast<std::uint32_t>(gpus)});
  trace.add({.action = std::move(collective), .stream = trace.commands().back().stream});
}

Bench::Bench(std::string compiled_for, int threads, run::Progress progress)
    : recorder_(std::move(compiled_for)),
      threads_(threads),
      progress_(std::move(progress)),
      program_digest_(run::digest_of_files({own_program()})) {}

std::filesystem::path Bench::file_for(const Experiment& experiment, const std::string& machine_digest) const {
  std::string key = fmt::format("{} {} {} {}", program_digest_, machine_digest,
                                recorder_.trace_of(experiment.launches).stem().string(), experiment.has_warm_inputs);
  if (const gpu::FlashOptions* flash = experiment.flash) {
    key += fmt::format(" {} {} {}", digest_of_parameters(flash->settings.in), static_cast<int>(flash->mode),
                       static_cast<int>(flash->layouts.order));
  }
  if (const auto& collective = experiment.collective)
    key += fmt::format(" {} {} {}", name_of(collective->kind), collective->bytes, experiment.gpus);
  return recorder_.cache() / (run::digest_of(key) + ".cost");
}

Measurement Bench::simulate(const Experiment& experiment, const gpu::Settings& machine) const {
  trace::Trace trace = trace::Trace::open(recorder_.trace_of(experiment.launches));
  if (experiment.has_warm_inputs) trace = with_warm_inputs(trace);
  if (experiment.collective) append_collective(trace, *experiment.collective, experiment.gpus);
  const gpu::Options options{.launch = trace::LaunchKind::graph, .flash = experiment.flash};
  const run::Result result = run::simulate(trace, machine, options, {}, nullptr, power::Choice{});

  const run::Figures& total = result.total;
  if (experiment.collective) {
    const Time time = total.duration - result.kernels.front().figures.duration;
    return {{.nanoseconds = to_nanoseconds(time), .launches = 1, .counts = result.communication.counts},
            "communication"};
  }
  Measurement measurement{{.nanoseconds = to_nanoseconds(total.duration),
                           .launch_nanoseconds = to_nanoseconds(Clock(machine.sm.clock).time_of(total.launch_cycles)),
                           .launches = 1,
                           .counts = total.counts},
                          total.bound};
  if (result.flash) note_flash(result.flash->assessment, experiment.flash->settings, measurement);
  measurement.warnings = run::preflight(trace, machine).warnings;
  return measurement;
}

std::vector<Measurement> Bench::measure(std::span<const Experiment> experiments, const gpu::Settings& machine) const {
  const std::string machine_digest = digest_of_parameters(machine.in);
  std::map<std::filesystem::path, Measurement> by_file;
  std::vector<std::pair<const Experiment*, std::filesystem::path>> open;
  std::vector<Launches> traces;
  std::vector<std::filesystem::path> files;
  for (const Experiment& experiment : experiments) {
    const std::filesystem::path& file = files.emplace_back(file_for(experiment, machine_digest));
    const std::optional<Measurement> known = read_measurement(file);
    if (!by_file.emplace(file, known.value_or(Measurement{})).second || known) continue;
    open.emplace_back(&experiment, file);
    traces.push_back(experiment.launches);
  }
  recorder_.record(traces);

  std::atomic<std::size_t> next = 0;
  std::mutex telling;
  std::size_t done = 0;
  const auto work = [&] {
    for (std::size_t n = next++; n < open.size(); n = next++) {
      const auto& [experiment, file] = open[n];
      write_measurement(file, by_file.at(file) = simulate(*experiment, machine));
      const std::scoped_lock lock(telling);
      if (progress_) progress_(static_cast<double>(++done) / static_cast<double>(open.size()));
    }
  };
  std::vector<std::future<void>> workers;
  while (workers.size() < std::min<std::size_t>(threads_, open.size()))
    workers.push_back(std::async(std::launch::async, work));
  for (std::future<void>& worker : workers) worker.get();

  return list_of<Measurement>(files, [&](const std::filesystem::path& file) { return by_file.at(file); });
}

}  // namespace warpstack::llm
