#pragma once

#include <string>

#include "base/parameters.hpp"

namespace warpstack::gpu {

/// How GPUs of this kind are joined.
struct NodeSettings {
  Section in;
  int gpus = in.integer("gpus", "GPUs", {1, 1 << 20}, "GPUs in a node. Ranks fill one node after another.");
  bool has_nvlink =
      in.choice("link", {"nvlink", "pcie"},
                "What joins them: NVLink through a switch, or the PCIe link that host.* describes.") == "nvlink";
  double nvlink_bandwidth = in.number("nvlink_bandwidth", "GB/s", {0.01, 1e6},
                                      "The nominal rate of all of a GPU's NVLinks in one direction.");
  double nvlink_efficiency =
      in.number("nvlink_efficiency", "", {0.01, 1}, "The share of that rate which is left for data beside headers.");
  Time nvlink_latency = in.time("nvlink_latency", {1, 1e6}, "From one GPU's L2 through the switch to another's.");
  bool switch_reduces =
      in.flag("switch_reduces", "Whether the NVLink switch can add up and multicast data, as in NVLS.");
  double network_bandwidth = in.number("network_bandwidth", "GB/s", {0.01, 1e6},
                                       "The rate of each GPU's port to other nodes, in one direction.");
  Time network_latency = in.time("network_latency", {1, 1e9}, "From a GPU to one in another node.");
};

/// How a library's kernel hands data from one GPU to the next. Its time on the SMs is in their cycles.
struct ProtocolSettings {
  Section in;
  std::string name;
  int channels = in.integer("channels", "CTAs", {1, 1024}, "The most CTAs that work on one collective.");
  double channel_bytes =
      in.number("channel_bytes", "KiB", {0.01, 1e6}, "A collective gets a channel for each so much that a step moves.");
  double width = in.number("width", "bytes/SM cycle", {0.01, 1e4}, "What one channel can move between GPUs.");
  double efficiency = in.number("efficiency", "", {0.01, 1}, "The share of the link's data that is payload.");
  int latency = in.integer("latency", "SM cycles", {0, 1e9}, "What a collective takes to set up and to finish.");
  int step_latency =
      in.integer("step_latency", "SM cycles", {0, 1e9}, "What each step from GPU to GPU adds to the link's latency.");
  double slice = in.number("slice", "KiB", {0, 1e6}, "What a channel moves before its steps overlap.");
};

struct CollectiveSettings {
  Section in;
  bool has_vllm_kernels =
      in.choice("library", {"nccl", "vllm"}, "NCCL alone, or vLLM's own all-reduce with NCCL for the rest.") == "vllm";
  std::string algorithm =
      in.choice("algorithm", {"auto", "ring", "tree", "switch", "one_shot", "two_shot"},
                "The algorithm of each collective that it can do. Otherwise, and with auto, the quickest is taken.");
  std::string protocol = in.choice("protocol", {"auto", "ll", "ll128", "simple"},
                                   "The protocol of rings and trees. With auto, the quickest is taken.");
  int warps = in.integer("warps", "warps", {1, 32}, "Warps in the CTA of a channel.");
  int registers = in.integer("registers", "registers", {1, 255}, "Registers of each of its threads.");
  double copy_width =
      in.number("copy_width", "bytes/SM cycle", {0.01, 1e4}, "What one channel can copy within its GPU.");
  int buffer =
      in.integer("buffer", "KiB", {1, 1 << 20},
                 "Each channel's room for data that it receives. A send that fits does not wait for its receiver.");
  int vllm_buffer = in.integer("vllm_buffer", "KiB", {1, 1 << 30}, "The largest all-reduce that vLLM does itself.");
  ProtocolSettings ll{in.section("ll"), "ll"};
  ProtocolSettings ll128{in.section("ll128"), "ll128"};
  ProtocolSettings simple{in.section("simple"), "simple"};
  ProtocolSettings nvls{in.section("nvls"), "nvls"};
  ProtocolSettings p2p{in.section("p2p"), "p2p"};
  ProtocolSettings vllm{in.section("vllm"), "vllm"};
};

}  // namespace warpstack::gpu
