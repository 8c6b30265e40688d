#pragma once

#include <string>
#include <vector>

#include "base/parameters.hpp"
#include "gpu/config/async_settings.hpp"
#include "gpu/config/host_settings.hpp"
#include "gpu/config/launch_settings.hpp"
#include "gpu/config/memory_settings.hpp"
#include "gpu/config/node_settings.hpp"
#include "gpu/config/sm_settings.hpp"
#include "policies/choice.hpp"
#include "policies/observer/observer.hpp"

namespace warpstack::gpu {

/// Parts that cost nothing, for finding how much they could give.
struct IdealSettings {
  Section in;
  bool fetch = in.flag("fetch", "Whether code and constants always hit in the SM.");
  bool l2 = in.flag("l2", "Whether every access hits in L2, so that DRAM is not used.");
  bool memory = in.flag("memory", "Whether the GPC answers every request at once, so that L2 is not used either.");
};

/// A whole machine. It never changes during a run.
struct Settings {
  Section in;
  std::string name = in.text("name", "What results call this machine.");
  bool validated = in.flag("validated", "Whether these values were checked against a real card.");
  bool compared = in.flag("compared", "Whether they were compared with times that others published for the card.");
  int architecture = in.integer("architecture", "", {10, 999}, "The compute capability, as 10 × major + minor.");
  std::vector<int> gpc_sizes = in.integers(
      "gpc_sizes", "SMs", {1, 64}, "SMs in each GPC. The GPCs are spread evenly over the partitions of L2, in order.");
  LaunchSettings launch{in.section("launch")};
  SmSettings sm{in.section("sm")};
  PipesSettings pipes{in.section("pipes")};
  TensorSettings tensor{in.section("tensor")};
  TensorMemorySettings tensor_memory{in.section("tensor_memory")};
  FetchSettings fetch{in.section("fetch")};
  SharedSettings shared{in.section("shared")};
  L1Settings l1{in.section("l1")};
  TmaSettings tma{in.section("tma")};
  SyncSettings sync{in.section("sync")};
  GpcCacheSettings gpc_cache{in.section("gpc_cache")};
  InterconnectSettings interconnect{in.section("interconnect")};
  L2Settings l2{in.section("l2")};
  DramSettings dram{in.section("dram")};
  HostSettings host{in.section("host")};
  NodeSettings node{in.section("node")};
  CollectiveSettings collective{in.section("collective")};
  IdealSettings ideal{in.section("ideal")};
  std::vector<PolicyChoice<Observer>> observers = PolicyChoice<Observer>::all(in.section("observer"));

  /// How far the machine was checked, as results say it.
  [[nodiscard]] std::string_view checked() const;
  [[nodiscard]] int sms() const;
  /// `launch.loose_sms`, cut to whole pairs in half of the first GPC.
  [[nodiscard]] int loose_sms() const;
  /// Each slice has its share of the pseudo-channels, rounded to whole ones that are wider or narrower to make up for
  /// it.
  [[nodiscard]] int controllers_per_slice() const;
  [[nodiscard]] double pseudo_channels_per_controller() const;
  /// Of the link between the GPUs of a node, whichever kind it is: GB/s of data in each direction, and one way's time.
  [[nodiscard]] double peer_bandwidth() const;
  [[nodiscard]] Time peer_latency() const { return node.has_nvlink ? node.nvlink_latency : host.latency; }
};

/// Throws `InputError` if parameters contradict each other.
void check(const Settings& settings);

}  // namespace warpstack::gpu
