// TMA, warpgroup MMAs and clusters, from tma_load.cu, wgmma.cu, wgmma_overlap.cu and cluster_traffic.cu.

#include <fmt/core.h>

#include <algorithm>

#include "base/lists.hpp"
#include "tune/rules.hpp"

namespace warpstack::tune {
namespace {

/// Once the unit's queue is full, copies are issued at its own pace.
double between_copies(Card& card, const char* box) {
  constexpr std::size_t copies = 32;
  const std::vector<double>& stamps =
      card.series("tma_issue", fmt::format("box={} each_of_{}_then_all_landed", box, copies), "cycles", copies);
  return stamps[copies - 1] - stamps[copies - 2];
}

/// With A in registers, nothing but the tensor cores holds an MMA up.
double warpgroup_latency(Card& card) {
  return card.cycles("wgmma_latency", "f16 rs n=128") - card.cycles("wgmma_interval", "f16 rs n=128 warpgroups=1");
}

/// MMAs are issued quickly until the queue is full.
double warpgroup_queue(Card& card) {
  const std::vector<double>& stamps = card.series("wgmma_queue", "f16 ss n=256 each_of_16_then_all_done", "cycles", 16);
  const double interval = card.cycles("wgmma_interval", "f16 ss n=256 warpgroups=1");
  std::size_t queued = 1;
  while (queued < stamps.size() && stamps[queued] - stamps[queued - 1] < interval / 3) ++queued;
  return static_cast<double>(queued);
}

/// A load from another CTA's shared memory goes there and back. Rank 0 is the loading CTA itself.
double cluster_latency(Card& card) {
  const std::vector<double>& by_rank = card.series("remote_shared_latency", "cluster=8 by_rank", "cycles", 2);
  return (mean(std::span(by_rank).subspan(1)) - by_rank.front()) / 2;
}

/// What running MMAs add to each of a warp's independent instructions.
double slowed_by_mmas(Card& card, const char* opcode) {
  const std::string beside = fmt::format("{} beside f16 ss n=256 instruction;mma", opcode);
  return card.series("wgmma_overlap", beside, "cycles", 2).front() -
         card.cycles("wgmma_overlap", fmt::format("{} alone", opcode));
}

/// A warp that issues in every cycle slows the MMAs too. In the model, it pays for both.
double issue_delay(Card& card) {
  const std::vector<double>& beside =
      card.series("wgmma_overlap", "FFMA beside f16 ss n=256 instruction;mma", "cycles", 2);
  const double mma_alone = card.cycles("wgmma_interval", "f16 ss n=256 warpgroups=1");
  return slowed_by_mmas(card, "FFMA") * beside[1] / mma_alone;
}

/// The most tensor maps that are used in turn without a fetch from L2.
double descriptors(Card& card) {
  const auto latency = [&](int maps) {
    return card.cycles("tma_descriptor", fmt::format("going_round maps={}", maps));
  };
  const double fetched = card.cycles("tma_descriptor", "first_use map_in=l2 prefetch=0");
  int kept = 1;
  for (const int maps : {8, 16, 32, 64, 128, 256}) kept = 2 * latency(maps) < latency(1) + fetched ? maps : kept;
  return kept;
}

/// Each such pair of SMs is a group of its own.
double loose_sms(Card& card) {
  const std::vector<double>& groups = card.series("gpc_map", "cluster_group_by_sm", "group");
  return static_cast<double>(
      std::ranges::count_if(groups, [&](double group) { return std::ranges::count(groups, group) == 2; }));
}

/// The SMs of the largest GPC share its link, and nearly all their rows are zeros.
double zero_row_interval(Card& card) {
  const gpu::Settings& machine = card.machine;
  const double per_row = card.value("tma_outside", fmt::format("rows_inside=1 sms={}", machine.sms()), "cycles/row");
  return per_row / std::ranges::max(machine.gpc_sizes) * machine.l2.clock / machine.sm.clock;
}

/// What four lines from TMA add to a round of shared loads that take the banks in every cycle.
double bank_passes(Card& card) {
  const auto round = [&](const char* name) { return card.value("l1_fill", name, "cycles/round"); };
  return (round("UBLKCP bytes=512") - round("UBLKCP bytes=0")) / 4;
}

}  // namespace

Rules async_rules() {
  return {
      {.key = "tma.copy_interval", .read = [](Card& card) { return between_copies(card, "16x1"); }},
      {.key = "tma.line_interval",
       .read = [](Card& card) { return between_copies(card, "16x256") / 256; },
       .step = 0.01},
      {.key = "tma.zero_row_interval", .read = zero_row_interval, .step = 0.01},
      {.key = "tma.bank_passes", .read = bank_passes, .step = 0.05},
      {.key = "tensor.warpgroup_latency", .read = warpgroup_latency},
      {.key = "tensor.warpgroup_queue", .read = warpgroup_queue},
      {.key = "tensor.issue_delay", .read = issue_delay},
      {.key = "tensor.pipe_delay", .read = [](Card& card) { return slowed_by_mmas(card, "SHF"); }},
      {.key = "tma.descriptors", .read = descriptors},
      {.key = "launch.loose_sms", .read = loose_sms},
      {.key = "sync.cluster_latency", .read = cluster_latency},
      as_measured("sync.cluster_width", "remote_shared_bandwidth", "store one_to_one cluster=2 clusters=1",
                  "bytes/cycle"),
  };
}

}  // namespace warpstack::tune
