#include "run/ranks.hpp"

#include <algorithm>
#include <utility>

#include "run/figures.hpp"

namespace warpstack::run {
namespace {

/// In order, and with those that touch joined.
std::vector<Interval> joined_intervals(std::vector<Interval> intervals) {
  std::ranges::sort(intervals, {}, &Interval::start);
  std::vector<Interval> joined;
  for (const Interval& one : intervals) {
    if (joined.empty() || joined.back().end < one.start) joined.push_back(one);
    joined.back().end = std::max(joined.back().end, one.end);
  }
  return joined;
}

}  // namespace

void find_exposed_communication(Result& result) {
  std::vector<Interval> computing;
  computing.reserve(result.kernels.size());
  for (const KernelResult& kernel : result.kernels)
    computing.push_back({kernel.start, kernel.start + kernel.figures.duration});
  computing = joined_intervals(std::move(computing));
  result.computing = {};
  for (const auto& [start, end] : computing) result.computing += end - start;

  Communication& all = result.communication;
  all = {.collectives = std::move(all.collectives), .counts = all.counts};
  std::vector<CollectiveResult*> by_start;
  by_start.reserve(all.collectives.size());
  for (CollectiveResult& collective : all.collectives) by_start.push_back(&collective);
  std::ranges::stable_sort(by_start, {}, &CollectiveResult::start);
  // Where collectives overlap, the time counts for the one that started first.
  Time at{};
  auto kernels = computing.begin();
  for (CollectiveResult* collective : by_start) {
    const Time end = collective->start + collective->duration;
    collective->exposed = {};
    all.waited += collective->waited;
    for (at = std::max(at, collective->start); at < end;) {
      while (kernels != computing.end() && kernels->end <= at) ++kernels;
      const bool is_hidden = kernels != computing.end() && kernels->start <= at;
      const Time until = kernels == computing.end() ? end : std::min(end, is_hidden ? kernels->end : kernels->start);
      if (!is_hidden) {
        all.exposed_intervals.push_back({at, until});
        collective->exposed += until - at;
      }
      all.duration += until - at;
      at = until;
    }
    all.exposed += collective->exposed;
  }
}

std::string bound_of_run(const Result& result) {
  const std::string bound = result.kernels.empty() ? result.total.bound : main_bound_of(result.kernels);
  Time under_it{};
  for (const KernelResult& kernel : result.kernels)
    under_it += kernel.figures.bound == bound ? kernel.figures.duration : Time{};
  return result.communication.exposed > under_it ? "communication" : bound;
}

std::uint32_t world_size_of(const trace::Trace& trace) {
  const auto is_collective = [](const trace::Command& one) {
    return std::holds_alternative<trace::Collective>(one.action);
  };
  std::uint32_t ranks = 1;
  for (const auto& [id, group] : trace.groups()) ranks = std::max(ranks, group.size);
  return ranks > 1 && std::ranges::any_of(trace.commands(), is_collective) ? ranks : 1;
}

Result join_ranks(std::vector<Result> results, const trace::Trace& trace, std::span<const trace::Device> gpus) {
  for (std::size_t n = 0; n < gpus.size(); ++n) {
    results[n].device = gpus[n].number;
    results[n].rank = gpus[n].rank_or_number();
  }
  std::ranges::stable_sort(results, {}, &Result::rank);
  // The trace alone decides this, so that runs on other machines can be compared kernel by kernel.
  const auto busiest = std::ranges::max_element(results, {}, [&](const Result& result) {
    std::uint64_t instructions = 0;
    for (const KernelResult& kernel : result.kernels) instructions += trace.kernel_at(kernel.command).warp_instructions;
    return instructions;
  });
  Result joined = std::move(*busiest);
  results.erase(busiest);
  joined.gpus = results.empty() ? world_size_of(trace) : static_cast<std::uint32_t>(results.size()) + 1;
  for (Result& other : results) {
    for (const auto& [mnemonic, count] : std::exchange(other.unknown_opcodes, {}))
      joined.unknown_opcodes[mnemonic] += count;
  }
  joined.other_ranks = std::move(results);
  return joined;
}

std::vector<const Result*> all_ranks_of(const Result& result) {
  std::vector ranks{&result};
  for (const Result& other : result.other_ranks) ranks.push_back(&other);
  std::ranges::stable_sort(ranks, {}, &Result::rank);
  return ranks;
}

std::optional<double> joules_of_all_gpus(const Result& result) {
  double joules = 0;
  for (const Result* rank : all_ranks_of(result)) {
    if (!rank->total.power) return std::nullopt;
    joules += rank->total.power->draw.joules();
  }
  return joules * result.gpus / static_cast<double>(result.other_ranks.size() + 1);
}

}  // namespace warpstack::run
