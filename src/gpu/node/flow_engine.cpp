#include "gpu/node/flow_engine.hpp"

#include <algorithm>

namespace warpstack::gpu {
namespace {

constexpr std::int64_t lines_per_step = 16;

std::int64_t lines_in(std::uint64_t bytes) {
  return static_cast<std::int64_t>(divide_up<std::uint64_t>(bytes, line_bytes));
}

/// What arrives in a channel's buffer is read from there again.
std::array<Flow::Access, 4> accesses_of(const Flow& flow) {
  Flow::Access unstaged = flow.staged;
  unstaged.type = RequestType::coherent_read;
  return {flow.source, flow.staged, unstaged, flow.destination};
}

}  // namespace

std::int64_t FlowEngine::Running::part_of(std::int64_t whole, std::int64_t first_steps) const {
  return std::llround(static_cast<double>(whole) * (static_cast<double>(first_steps) / static_cast<double>(steps)));
}

FlowEngine::FlowEngine(const Settings& settings, PeerLink& link)
    : settings_(settings), link_(link), port_(settings), inbox_(Clock(settings.l2.clock)) {}

void FlowEngine::start(PoolIndex id, const Flow& flow, Time at) {
  std::int64_t lines = 0;
  for (const Flow::Access& access : accesses_of(flow)) lines += lines_in(access.bytes);
  running_[id] = {.flow = flow, .steps = std::max<std::int64_t>(lines / lines_per_step, 1), .ready_at = at};
  agenda_.emplace(at, id);
}

Time FlowEngine::next_event(const Running& running) const {
  if (running.done == running.steps)
    return running.in_flight == 0 ? std::max(running.ready_at + running.flow.latency, running.answered_at)
                                  : end_of_time;
  const int credits = running.flow.channels * (settings_.l1.read_credits + settings_.l1.write_credits);
  return running.in_flight < credits ? running.ready_at : end_of_time;
}

Time FlowEngine::next_event() const {
  return std::min(inbox_.next_event(), agenda_.empty() ? end_of_time : agenda_.begin()->first);
}

std::optional<FlowEngine::End> FlowEngine::run_until(Time end, bool is_alone, Statistics& statistics,
                                                     const Preload& preload) {
  inbox_.take_before(end, due_);
  for (const Packet& reply : due_) take_reply(reply);
  while (!agenda_.empty() && agenda_.begin()->first < end) {
    const auto [at, id] = agenda_.extract(agenda_.begin()).value();
    Running& running = running_.at(id);
    if (running.done < running.steps) {
      take_step(id, running, is_alone, statistics[running.flow.slot]);
      schedule(id, running);
      continue;
    }
    const Flow::Access& result = running.flow.destination;
    if (running.has_skipped)
      preload({.kind = trace::Copy::Kind::fill, .destination = result.buffer, .bytes = result.bytes});
    running_.erase(id);
    return End{id, at};
  }
  return std::nullopt;
}

void FlowEngine::schedule(PoolIndex id, const Running& running) {
  if (const Time next = next_event(running); next < end_of_time) agenda_.emplace(next, id);
}

void FlowEngine::take_reply(const Packet& reply) {
  Running& running = running_.at(reply.token);
  const bool was_held_up = next_event(running) == end_of_time;
  --running.in_flight;
  running.answered_at = reply.at;
  if (!was_held_up) return;
  if (running.done < running.steps) running.ready_at = std::max(running.ready_at, reply.at);
  schedule(reply.token, running);
}

void FlowEngine::take_step(PoolIndex id, Running& running, bool is_alone, Counts& counts) {
  std::int64_t steps = 1;
  running.has_skipped = is_alone && !running.flow.uses_tier;
  if (running.has_skipped) {
    // A kernel that starts meanwhile misses the competition of about this much.
    constexpr Time skipped = std::chrono::microseconds(1);
    constexpr std::int64_t most_leaps = 1024;
    const std::int64_t leaps = std::clamp<std::int64_t>(running.flow.transfer / skipped, 1, most_leaps);
    steps = std::min(divide_up(running.steps, leaps), running.steps - running.done);
    count_lines(running, steps, counts);
  } else {
    send_lines(id, running);
  }
  use_ports(running, steps, counts);
  running.done += steps;
}

void FlowEngine::send_lines(PoolIndex id, Running& running) {
  for (const Flow::Access& access : accesses_of(running.flow)) {
    const std::int64_t first = running.part_of(lines_in(access.bytes), running.done);
    const std::int64_t count = running.share_of(lines_in(access.bytes), 1);
    for (std::int64_t line = first; line < first + count; ++line) {
      outbox.push_back(
          port_.to_l2(Engine::collective, {.at = running.ready_at,
                                           .line = line_of(access.buffer) + line % lines_in(access.buffer_bytes),
                                           .token = id,
                                           .type = access.type,
                                           .sectors = all_sectors,
                                           .kernel = running.flow.slot}));
    }
    running.in_flight += count;
  }
}

void FlowEngine::count_lines(const Running& running, std::int64_t steps, Counts& counts) const {
  using enum Counter;
  const Flow& flow = running.flow;
  const auto sectors = [&](std::uint64_t bytes) { return running.share_of(lines_in(bytes), steps) * sectors_per_line; };
  const bool spills = std::cmp_greater(
      flow.source.buffer_bytes + flow.staged.buffer_bytes + flow.destination.buffer_bytes, settings_.l2.bytes());
  const std::int64_t read = sectors(flow.source.bytes) + sectors(flow.staged.bytes);
  const std::int64_t written = sectors(flow.staged.bytes) + sectors(flow.destination.bytes);
  const std::int64_t missed = spills ? std::min(read, sectors(flow.source.buffer_bytes)) : 0;
  counts[l2_requests] += (read + written) / sectors_per_line;
  counts[l2_read_sectors] += read;
  counts[l2_read_hits] += read - missed;
  counts[l2_read_misses] += missed;
  counts[l2_write_sectors] += written;
  counts[dram_read_sectors] += missed;
  counts[dram_write_sectors] += spills ? written : 0;
}

void FlowEngine::use_ports(Running& running, std::int64_t steps, Counts& counts) {
  const Flow& flow = running.flow;
  const auto share = [&](Time whole) { return Time{running.share_of(whole.count(), steps)}; };
  const Time at = running.ready_at;
  running.ready_at = std::max({at + share(flow.transfer), link_.send(at, share(flow.sending), counts),
                               link_.receive(at, share(flow.receiving), counts),
                               link_.send_to_network(at, share(flow.sending_to_network)),
                               link_.receive_from_network(at, share(flow.receiving_from_network))});
  counts[Counter::link_sectors] += running.share_of(flow.link_sectors, steps);
  counts[Counter::network_sectors] += running.share_of(flow.network_sectors, steps);
}

}  // namespace warpstack::gpu
