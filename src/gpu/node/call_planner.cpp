#include "gpu/node/call_planner.hpp"

#include <algorithm>
#include <set>

#include "trace/limits.hpp"
#include "trace/ranks.hpp"

namespace warpstack::gpu {
namespace {

using collective::Kind;

/// A recording may not know where a buffer is.
Flow::Access access_of(RequestType type, Address buffer, std::uint64_t bytes, int passes = 1) {
  const Address unknown = channel_base + (type == RequestType::write ? 2 : 1) * trace::max_collective_bytes;
  return {buffer == 0 ? unknown : buffer, bytes, passes * bytes, type};
}

}  // namespace

bool CallPlanner::takes_time(const trace::Collective& collective) const {
  if (collective.kind == Kind::send_receive) return !collective.messages.empty();
  return collective.bytes > 0 &&
         (trace_.groups().at(collective.group).size > 1 || collective.source != collective.destination);
}

int CallPlanner::node_of(const trace::Group& group, std::uint32_t member) const {
  return static_cast<int>(group.rank_of(member) / machine_.node.gpus);
}

int CallPlanner::nodes_of(const trace::Group& group) {
  int& count = nodes_[group.id];
  if (count > 0) return count;
  std::set<int> nodes;
  for (std::uint32_t member = 0; member < group.size; ++member) nodes.insert(node_of(group, member));
  return count = static_cast<int>(nodes.size());
}

Flow CallPlanner::flow_of(const collective::Plan& plan, bool sends, bool receives) const {
  const collective::Schedule& schedule = plan.schedule;
  Flow flow{.channels = plan.channels, .is_send = !receives, .transfer = plan.transfer, .latency = plan.latency};
  if (sends) {
    flow.sending = plan.on_link;
    flow.sending_to_network = plan.on_network;
    flow.link_sectors = std::llround(schedule.link_bytes / sector_bytes);
    flow.network_sectors = std::llround(schedule.network_bytes / sector_bytes);
  }
  if (receives) {
    flow.receiving = plan.on_link;
    flow.receiving_from_network = plan.on_network;
    const auto staged = static_cast<std::uint64_t>(schedule.staged_bytes);
    flow.staged = {channel_base, std::min<std::uint64_t>(staged, plan.channels * kib * machine_.collective.buffer),
                   staged};
  }
  return flow;
}

Call CallPlanner::plan(const trace::Collective& collective) {
  const trace::Group& group = trace_.groups().at(collective.group);
  const Kind kind = collective.kind;
  if (kind == Kind::send_receive) return plan_messages(collective, group);
  const collective::Plan plan = collective::plan_for(
      {kind, static_cast<double>(collective.bytes), collective.type, static_cast<int>(group.size), nodes_of(group)},
      machine_);
  Flow flow = flow_of(plan, true, true);
  flow.source = access_of(RequestType::coherent_read, collective.source, trace::source_bytes_of(collective, group.size),
                          plan.schedule.source_reads);
  flow.destination =
      access_of(RequestType::write, collective.destination, trace::destination_bytes_of(collective, group.size));
  return {std::string(plan.algorithm), std::string(plan.protocol), plan.channels, {flow}};
}

/// A channel sends and receives at once.
Call CallPlanner::plan_messages(const trace::Collective& collective, const trace::Group& group) const {
  const auto sends = std::ranges::count(collective.messages, true, &trace::Collective::Message::sends);
  const auto sharers = static_cast<int>(std::max(sends, std::ssize(collective.messages) - sends));
  Call call{.algorithm = "direct", .protocol = machine_.collective.p2p.name};
  int sending = 0;
  int receiving = 0;
  for (const trace::Collective::Message& message : collective.messages) {
    const collective::Plan plan =
        collective::plan_for({.kind = Kind::send_receive,
                              .bytes = static_cast<double>(message.bytes),
                              .ranks = message.peer == collective.member ? 1 : 2,
                              .nodes = node_of(group, message.peer) == node_of(group, collective.member) ? 1 : 2},
                             machine_, sharers);
    (message.sends ? sending : receiving) += plan.channels;
    Flow& flow = call.flows.emplace_back(flow_of(plan, message.sends, !message.sends));
    (message.sends ? flow.source : flow.destination) =
        access_of(message.sends ? RequestType::coherent_read : RequestType::write, message.address, message.bytes);
  }
  call.channels = std::min({std::max(sending, receiving), machine_.collective.p2p.channels, machine_.sms()});
  return call;
}

}  // namespace warpstack::gpu
