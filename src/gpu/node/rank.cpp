#include "gpu/node/rank.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gpu/node/channel_kernel.hpp"

namespace warpstack::gpu {

Node::Node(const trace::Trace& trace, const Settings& machine, bool is_cold)
    : cold(is_cold),
      gpus(trace.devices().size() > 1 ? trace.devices_with_kernels() : trace.devices()),
      matching(cold ? Matching() : match_ranks(trace)),
      network(std::max(static_cast<int>(gpus.size()), 1), machine.peer_latency()),
      planner(trace, machine) {
  if (std::ranges::any_of(matching, [](const auto& entry) { return !entry.second.transfers.empty(); }))
    channel_kernel = make_channel_kernel(machine);
}

Rank::Rank(const trace::Trace& trace, std::span<const std::size_t> positions, Node& node, int gpu,
           const Settings& machine, HostLink& host)
    : trace_(trace),
      positions_(positions),
      node_(node),
      gpu_(gpu),
      link_(machine, host),
      collectives_(machine, node.network, gpu, link_),
      peers_(trace.commands(), node.gpus, gpu, node.cold, machine, node.network, link_) {
  if (peers_.is_used() && !node.cold) node.network.expect_packets();
}

const Ties* Rank::ties_of(std::size_t command) const {
  const auto ties = node_.matching.find(positions_.empty() ? command : positions_[command]);
  return ties == node_.matching.end() ? nullptr : &ties->second;
}

bool Rank::must_wait(std::size_t command, Time now) {
  const Ties* const ties = ties_of(command);
  if (ties == nullptr || ties->awaited.empty() || has_waited_.erase(command) > 0) return false;
  has_waited_.insert(command);
  collectives_.await(command, ties->awaited, now);
  return true;
}

void Rank::start(std::size_t command, std::span<const Flow> flows, Time now) {
  collectives_.start(command, flows, ties_of(command)->transfers, now);
}

void Rank::on_end(std::size_t command, Time now) {
  if (const Ties* const ties = ties_of(command)) collectives_.signal(ties->signalled, now);
}

std::string Rank::describe_wait() const {
  if (is_idle()) return "";
  const std::uint32_t rank = node_.gpus.empty() ? 0 : node_.gpus[gpu_].rank_or_number();
  for (const std::size_t command : collectives_.held()) {
    const auto* collective = std::get_if<trace::Collective>(&trace_.commands()[command].action);
    if (collective != nullptr && !has_waited_.contains(command))
      return fmt::format("rank {} waits in {} in group {:x}", rank, describe(*collective), collective->group);
  }
  return fmt::format("rank {} waits for an event of another GPU", rank);
}

}  // namespace warpstack::gpu
