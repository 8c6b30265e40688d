#pragma once

#include <gmock/gmock.h>

#include "gpu/config/machines.hpp"
#include "run/ranks.hpp"
#include "run/simulate.hpp"
#include "support/node_builder.hpp"

namespace warpstack::run {

using test::NodeBuilder;
using Overrides = std::vector<std::string>;

/// Eight SMs, a small L2 and 520 GB/s of DRAM, with a link to match.
inline gpu::Settings small_node(const Overrides& more = {}) {
  Overrides overrides{"gpc_sizes=[4,4]",          "l2.slices=8",
                      "l2.slice_size=32",         "dram.channels=8",
                      "node.nvlink_bandwidth=50", "node.nvlink_efficiency=0.8",
                      "collective.buffer=64"};
  for (const char* protocol : {"ll", "ll128", "simple", "nvls", "p2p", "vllm"})
    overrides.push_back(std::string("collective.") + protocol + ".channels=4");
  overrides.insert(overrides.end(), more.begin(), more.end());
  return gpu::load_machine("h100", overrides);
}

inline Result run_on_node(NodeBuilder& ranks, const Overrides& overrides = {}, const gpu::Options& options = {}) {
  return simulate(ranks.build(), small_node(overrides), options);
}

inline double microseconds_of(Time time) { return to_nanoseconds(time) / 1e3; }

inline const Result& rank_of(const Result& result, std::size_t rank) { return *all_ranks_of(result).at(rank); }

}  // namespace warpstack::run
