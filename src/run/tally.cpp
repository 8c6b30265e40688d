#include "run/tally.hpp"

#include <algorithm>

#include "run/figures.hpp"
#include "run/like_launches.hpp"
#include "run/ranks.hpp"
#include "trace/accelsim/inference.hpp"

namespace warpstack::run {

void note_unknown_opcodes(const trace::Code& code, Result& result) {
  const std::vector<isa::OpClass> classes = trace::accelsim::timed_classes(code);
  for (std::size_t n = 0; n < classes.size(); ++n) {
    const isa::Opcode& opcode = code.instructions[n].opcode;
    if (classes[n] == isa::OpClass::unknown) ++result.unknown_opcodes[std::string(opcode.mnemonic())];
  }
}

Time Tally::extend(Time start, Time duration) {
  const Time later = std::min(duration, start + duration - end_);
  end_ = start + duration;
  return later;
}

/// A copy that ended while a kernel ran has added nothing from the kernel's start on. Returns what it had been given.
Time Tally::take_back_from(Time start) {
  Time taken{};
  while (!copied_spans_.empty() && copied_spans_.back().end > start) {
    CopiedSpan& span = copied_spans_.back();
    const Time hidden = span.end - std::max(span.start, start);
    taken += hidden;
    result_.copy_times[span.command] -= hidden;
    if (span.is_beside_kernels) result_.copies.added_beside_kernels -= hidden;
    span.end -= hidden;
    if (span.end == span.start) copied_spans_.pop_back();
  }
  result_.copies.added -= taken;
  return taken;
}

std::size_t Tally::add_to_function(const gpu::KernelRun& run, const trace::Code& code) {
  const std::uint64_t key = function_key(trace_.kernel_at(run.command), code);
  const auto [entry, is_new] = function_positions_.try_emplace(key, result_.functions.size());
  FunctionProfile& function =
      is_new ? result_.functions.emplace_back(FunctionProfile{key}) : result_.functions[entry->second];
  gpu::add_each(function.instructions, run.instructions);
  function.details += run.profile;
  return entry->second;
}

void Tally::add(gpu::KernelRun&& run, const trace::Code& code) {
  if (run.counts[gpu::Counter::unknown_instructions] > 0) note_unknown_opcodes(code, result_);
  // What a kernel spends while another still runs does not add to the run.
  const Time added = extend(run.start, run.duration) + take_back_from(run.start);
  result_.kernels.push_back(
      {.command = run.command,
       .function = add_to_function(run, code),
       .start = run.start,
       .added = added,
       .ctas_per_sm = run.occupancy.ctas_per_sm,
       .occupancy_limit = std::string(run.occupancy.limit),
       .shared_carveout_bytes = run.occupancy.carveout_bytes,
       .figures = figures_of(run.duration, run.launch_cost, run.sm_active_cycles, run.counts, settings_),
       .hot_instructions = hottest_of(code, run.instructions),
       .timeline = std::move(run.timeline)});
  if (trace_.kernel_at(run.command).traced_ctas == 0) result_.kernels.back().figures.bound = "not traced";
  launch_cost_ += std::clamp(added - (run.duration - run.launch_cost), Time{}, run.launch_cost);
  sm_active_cycles_ += std::min(run.sm_active_cycles, Clock(settings_.sm.clock).cycle_at(added));
  counts_ += run.counts;
}

void Tally::add(const gpu::CopyRun& run, bool is_beside_kernels) {
  CopyTotals& copies = result_.copies;
  if (run.is_set_up) return static_cast<void>(copies.outside_run += run.duration);
  const Time added = extend(run.start, run.duration);
  result_.copy_times[run.command] = added;
  ++copies.copies;
  copies.bytes += static_cast<std::int64_t>(std::get<trace::Copy>(trace_.commands()[run.command].action).bytes);
  copies.duration += run.duration;
  copies.added += added;
  if (is_beside_kernels) copies.added_beside_kernels += added;
  copied_spans_.push_back({run.command, end_ - added, end_, is_beside_kernels});
  copies.counts += run.counts;
  counts_ += run.counts;
}

void Tally::add(const gpu::CollectiveRun& run) {
  result_.communication.collectives.push_back({.command = run.command,
                                               .start = run.start,
                                               .duration = run.duration,
                                               .waited = run.waited,
                                               .algorithm = run.algorithm,
                                               .protocol = run.protocol,
                                               .channels = run.channels});
  result_.communication.counts += run.counts;
  end_of_collectives_ = run.start + run.duration;
  counts_ += run.counts;
}

Figures Tally::figures_until(Time end) const {
  return figures_of(end, launch_cost_, sm_active_cycles_, counts_, settings_);
}

Result Tally::finish(Time run_end) && {
  std::ranges::sort(result_.kernels, {}, &KernelResult::command);
  std::ranges::sort(result_.communication.collectives, {}, &CollectiveResult::command);
  result_.layers = sum_by_layer(trace_, result_.kernels, settings_);
  result_.total = figures_until(run_end);
  result_.end = end();
  find_exposed_communication(result_);
  result_.total.bound = bound_of_run(result_);
  return std::move(result_);
}

}  // namespace warpstack::run
