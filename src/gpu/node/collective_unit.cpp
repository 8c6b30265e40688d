#include "gpu/node/collective_unit.hpp"

#include <algorithm>

namespace warpstack::gpu {

void CollectiveUnit::start(std::size_t command, std::span<const Flow> flows, std::span<const Rendezvous> starts,
                           Time now) {
  held_[command] = {.since = now, .open_parts = flows.size()};
  for (std::size_t n = 0; n < flows.size(); ++n) {
    const Flow& flow = flows[n];
    const bool is_eager = flow.is_send && flow.source.bytes <= buffer_bytes_;
    const PoolIndex part = parts_.add({command, flow, starts[n], is_eager, is_eager});
    if (is_eager) {
      network_.arrive(gpu_, starts[n], now, false);
      flows_.start(part, flow, now + network_.latency());
    } else {
      wait_at(starts[n], part, now);
    }
  }
}

void CollectiveUnit::await(std::size_t command, std::span<const Rendezvous> edges, Time now) {
  held_[command] = {.since = now, .open_parts = edges.size()};
  for (const Rendezvous edge : edges) wait_at(edge, parts_.add({.command = command, .has_started = true}), now);
}

void CollectiveUnit::signal(std::span<const Rendezvous> edges, Time now) {
  for (const Rendezvous edge : edges) network_.arrive(gpu_, edge, now, false);
}

void CollectiveUnit::wait_at(Rendezvous rendezvous, PoolIndex part, Time now) {
  waiting_[rendezvous.id] = part;
  network_.arrive(gpu_, rendezvous, now, true);
}

Time CollectiveUnit::next_event() const {
  const auto& releases = network_.mailbox_of(gpu_).releases;
  return std::min(flows_.next_event(), releases.empty() ? end_of_time : releases.begin()->first);
}

std::optional<Released> CollectiveUnit::run_until(Time end, bool is_alone, Statistics& statistics,
                                                  const FlowEngine::Preload& preload) {
  auto& releases = network_.mailbox_of(gpu_).releases;
  while (!releases.empty() && releases.begin()->first < end) {
    const auto [at, rendezvous] = releases.extract(releases.begin()).value();
    const PoolIndex index = waiting_.extract(rendezvous).mapped();
    Part& part = parts_[index];
    if (std::exchange(part.has_started, true)) {
      if (const std::optional<Released> released = close(index, at)) return released;
      continue;
    }
    Held& command = held_.at(part.command);
    command.waited = at - network_.latency() - command.since;
    flows_.start(index, part.flow, at);
  }
  while (const std::optional<FlowEngine::End> ended = flows_.run_until(end, is_alone, statistics, preload)) {
    const Part& part = parts_[ended->id];
    if (!part.is_eager) {
      wait_at(part.start.end(), ended->id, ended->at);
      continue;
    }
    network_.arrive(gpu_, part.start.end(), ended->at, false);
    if (const std::optional<Released> released = close(ended->id, ended->at)) return released;
  }
  return std::nullopt;
}

std::optional<Released> CollectiveUnit::close(PoolIndex part, Time at) {
  const std::size_t command = parts_[part].command;
  parts_.remove(part);
  if (--held_.at(command).open_parts > 0) return std::nullopt;
  return Released{command, at, held_.extract(command).mapped().waited};
}

std::vector<std::size_t> CollectiveUnit::held() const {
  std::vector<std::size_t> commands;
  commands.reserve(held_.size());
  for (const auto& [command, state] : held_) commands.push_back(command);
  return commands;
}

}  // namespace warpstack::gpu
