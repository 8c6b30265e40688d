#include "gpu/config/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace warpstack::gpu {
namespace {

constexpr int most_sms = 4096;
constexpr std::int64_t most_l2_bytes = 4096 * mib;

bool is_power_of_two(int value) { return std::has_single_bit(static_cast<unsigned>(value)); }

void check_sm(const Settings& settings) {
  const SmSettings& sm = settings.sm;
  if (sm.warps % sm.sub_cores != 0 || sm.warps > sm.sub_cores * most_warps_per_sub_core) {
    sm.in.refuse("warps", fmt::format("must be a multiple of sm.sub_cores ({}), with at most {} for each", sm.sub_cores,
                                      most_warps_per_sub_core));
  }
  const SharedSettings& shared = settings.shared;
  if (!is_power_of_two(shared.banks)) shared.in.refuse("banks", "must be a power of two");
  if (!std::is_sorted(shared.carveouts.begin(), shared.carveouts.end())) {
    shared.in.refuse("carveouts", "must be in ascending order");
  }
  if (shared.carveouts.back() >= settings.l1.size) {
    settings.l1.in.refuse("size",
                          fmt::format("must exceed the largest of shared.carveouts ({} KiB)", shared.carveouts.back()));
  }
}

void check_memory(const Settings& settings) {
  const L2Settings& l2 = settings.l2;
  if (l2.slices % l2.partitions != 0) l2.in.refuse("slices", "must be a multiple of l2.partitions, which may be 1");
  if (!is_power_of_two(l2.fetch_sectors)) l2.in.refuse("fetch_sectors", "must be 1, 2 or 4");
  if (l2.bytes() > most_l2_bytes) {
    l2.in.refuse("slice_size", fmt::format("makes L2 larger than the limit of {} MiB", most_l2_bytes / mib));
  }
  const DramSettings& dram = settings.dram;
  if (2 * (dram.refresh + dram.activate) > dram.refresh_interval) {
    dram.in.refuse("refresh_interval", "must be at least twice dram.refresh plus dram.activate");
  }
}

}  // namespace

std::string_view Settings::checked() const {
  return validated ? "measured" : compared ? "compared with published times" : "not checked";
}

int Settings::sms() const { return std::accumulate(gpc_sizes.begin(), gpc_sizes.end(), 0); }

int Settings::loose_sms() const { return std::min(launch.loose_sms, gpc_sizes.front() / 2) / 2 * 2; }

int Settings::controllers_per_slice() const {
  return std::max(1, (dram.channels * dram.pseudo_channels + l2.slices / 2) / l2.slices);
}

double Settings::pseudo_channels_per_controller() const {
  return static_cast<double>(dram.channels * dram.pseudo_channels) / (controllers_per_slice() * l2.slices);
}

double Settings::peer_bandwidth() const {
  return node.has_nvlink ? node.nvlink_bandwidth * node.nvlink_efficiency
                         : std::min(host.read_bandwidth, host.write_bandwidth);
}

void check(const Settings& settings) {
  if (settings.sms() > most_sms) settings.in.refuse("gpc_sizes", fmt::format("adds up to more than {} SMs", most_sms));
  check_sm(settings);
  check_memory(settings);
}

}  // namespace warpstack::gpu
