#include "gpu/collective/plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace warpstack::gpu::collective {
namespace {

struct Algorithm {
  std::string_view name;
  Schedule (*schedule)(const Task& task, const Settings& machine);
};

constexpr std::array algorithms{Algorithm{"ring", ring},         Algorithm{"tree", tree},
                                Algorithm{"switch", in_switch},  Algorithm{"one_shot", one_shot},
                                Algorithm{"two_shot", two_shot}, Algorithm{"direct", direct}};

/// No setting may take a collective to the end of time.
Time bounded(double nanoseconds) {
  constexpr double longest = 1e12;
  return from_nanoseconds(std::min(nanoseconds, longest));
}

Time time_to_move(double bytes, double gigabytes_per_second) { return bounded(bytes / gigabytes_per_second); }

/// Small collectives stay in L2. Of larger ones, the buffers are read there too, soon after they were written.
Time time_in_dram(const Task& task, const Schedule& schedule, const Settings& machine) {
  const DramSettings& dram = machine.dram;
  const bool has_one_shard = task.kind == Kind::all_gather || task.kind == Kind::reduce_scatter;
  const double bytes = task.bytes + (has_one_shard ? task.shard() : task.bytes) + schedule.staged_bytes;
  return time_to_move(std::max(bytes - static_cast<double>(machine.l2.bytes()), 0.0),
                      dram.channels * dram.pseudo_channels * sector_bytes / to_nanoseconds(dram.sector_time()));
}

Plan timed(const Task& task, const Schedule& schedule, const ProtocolSettings& protocol, const Settings& machine,
           int sharers) {
  const int most = std::max(std::min(protocol.channels, machine.sms()) / sharers, 1);
  const double channels = std::clamp<double>(
      schedule.separate_peers * std::ceil(schedule.chunk_bytes / (protocol.channel_bytes * kib)), 1, most);
  const double gigahertz = machine.sm.clock / 1e3;
  const double channel_rate = protocol.width * schedule.parallel_peers * gigahertz;
  const double per_channel = (schedule.link_bytes + schedule.network_bytes) / channels;
  const Clock clock(machine.sm.clock);
  const Time step = clock.time_of(protocol.step_latency);

  Plan plan{.protocol = protocol.name,
            .channels = static_cast<int>(channels),
            .on_link = time_to_move(schedule.link_bytes, protocol.efficiency * machine.peer_bandwidth()),
            .on_network = time_to_move(schedule.network_bytes, protocol.efficiency * machine.node.network_bandwidth),
            .schedule = schedule};
  plan.latency = clock.time_of(protocol.latency) +
                 bounded(schedule.steps * to_nanoseconds(step + machine.peer_latency())) +
                 bounded(schedule.network_steps * to_nanoseconds(step + machine.node.network_latency)) +
                 time_to_move(std::min(per_channel, protocol.slice * kib), channel_rate);
  plan.transfer = std::max({plan.on_link, plan.on_network, time_to_move(per_channel, channel_rate)}) +
                  time_to_move(schedule.copied_bytes / channels, machine.collective.copy_width * gigahertz);
  plan.transfer = std::max(plan.transfer, time_in_dram(task, schedule, machine));
  return plan;
}

}  // namespace

Plan plan_for(const Task& task, const Settings& machine, int sharers) {
  if (task.ranks == 1) {
    const Schedule copy{.chunk_bytes = task.bytes, .copied_bytes = task.bytes};
    Plan plan = timed(task, copy, machine.collective.p2p, machine, sharers);
    plan.algorithm = "copy";
    plan.latency = {};
    return plan;
  }
  std::vector<Plan> plans;
  for (const Algorithm& algorithm : algorithms) {
    const Schedule schedule = algorithm.schedule(task, machine);
    for (const ProtocolSettings* protocol : schedule.protocols)
      plans.emplace_back(timed(task, schedule, *protocol, machine, sharers)).algorithm = algorithm.name;
  }
  const CollectiveSettings& wanted = machine.collective;
  return *std::ranges::min_element(plans, {}, [&](const Plan& plan) {
    return std::tuple(plan.algorithm != wanted.algorithm, plan.protocol != wanted.protocol,
                      plan.latency + plan.transfer);
  });
}

int most_channels(const Settings& machine) {
  const CollectiveSettings& library = machine.collective;
  return std::min(machine.sms(), std::max({library.ll.channels, library.ll128.channels, library.simple.channels,
                                           library.nvls.channels, library.p2p.channels, library.vllm.channels}));
}

}  // namespace warpstack::gpu::collective
