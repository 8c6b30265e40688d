// One collective on idle GPUs, against arithmetic.

#include <random>

#include "node_bench.hpp"
#include "run/lone_collective.hpp"
#include "support/alternatives.hpp"
#include "support/input_error.hpp"

namespace warpstack::run {
namespace {

using enum trace::Collective::Kind;

CollectiveResult lone(trace::Collective::Kind kind, std::uint32_t gpus, std::uint64_t bytes,
                      const Overrides& overrides = {}, const std::string& type = "bfloat16") {
  return time_collective({.kind = kind, .bytes = bytes, .type = type}, gpus, gpu::load_machine("h100", overrides));
}

/// A link of 100 GB/s, and channels that never limit it.
Overrides slow_link(const Overrides& more) {
  Overrides overrides{"node.nvlink_bandwidth=125", "node.nvlink_efficiency=0.8", "collective.copy_width=10000",
                      "collective.nvls.efficiency=1"};
  overrides.insert(overrides.end(), more.begin(), more.end());
  return overrides;
}

/// Of the size, as the link or the network carries it at 100 GB/s.
double times_sent(trace::Collective::Kind kind, std::uint32_t gpus, const Overrides& more) {
  constexpr std::uint64_t bytes = 1'000'000'000;
  const Time added =
      lone(kind, gpus, 2 * bytes, slow_link(more)).duration - lone(kind, gpus, bytes, slow_link(more)).duration;
  return to_nanoseconds(added) * 100 / bytes;
}

TEST(Collective, ARingSendsAllShardsButOneInEachRound) {
  EXPECT_NEAR(times_sent(all_reduce, 8, {"collective.algorithm=ring"}), 2 * 7.0 / 8, 0.01);
  EXPECT_NEAR(times_sent(all_gather, 4, {}), 3.0 / 4, 0.01);
  EXPECT_NEAR(times_sent(reduce_scatter, 2, {}), 1.0 / 2, 0.01);
  EXPECT_NEAR(times_sent(broadcast, 8, {}), 1, 0.01);
}

TEST(Collective, TheSwitchTakesTheDataOnceAndAShard) { EXPECT_NEAR(times_sent(all_reduce, 8, {}), 1 + 1.0 / 8, 0.01); }

TEST(Collective, ATreeSendsTheDataUpAndDown) {
  EXPECT_NEAR(times_sent(all_reduce, 8, {"collective.algorithm=tree"}), 2, 0.01);
}

TEST(Collective, AnAllToAllKeepsOneShard) { EXPECT_NEAR(times_sent(all_to_all, 4, {}), 3.0 / 4, 0.01); }

TEST(Collective, RingsBetweenNodesUseEveryPort) {
  // Each of 4 ports of 10 GB/s carries a quarter of 7 shards.
  EXPECT_NEAR(times_sent(all_gather, 8, {"node.gpus=4", "node.network_bandwidth=10"}), 7.0 / 8 / 4 * 10, 0.02);
}

TEST(Collective, AnAllToAllSendsMostShardsToOtherNodes) {
  EXPECT_NEAR(times_sent(all_to_all, 16, {"node.gpus=4", "node.network_bandwidth=10"}), 12.0 / 16 * 10, 0.05);
}

TEST(Collective, PcieHasTheHostsRateAndNoSwitch) {
  const Overrides pcie{"node.link=pcie", "host.read_bandwidth=25", "host.write_bandwidth=25"};
  EXPECT_NEAR(times_sent(all_reduce, 4, pcie), 1.5 * 100 / 25, 0.05);
  EXPECT_NE(lone(all_reduce, 4, 4 * mib, pcie).protocol, "ll128");
}

TEST(Collective, EachStepOfARingTakesTheLinksLatency) {
  const auto with_latency = [](const char* latency) {
    return lone(all_reduce, 8, 64, {"collective.algorithm=ring", latency}).duration;
  };
  // The ranks also agree on the start and on the end.
  EXPECT_NEAR(to_nanoseconds(with_latency("node.nvlink_latency=1500") - with_latency("node.nvlink_latency=500")),
              (14 + 2) * 1000, 100);
}

TEST(Collective, ManyNodesTakeATreeForLittleData) {
  const CollectiveResult tree = lone(all_reduce, 512, 4 * kib, {"node.switch_reduces=false"});
  EXPECT_EQ(tree.algorithm, "tree");
  EXPECT_LT(10 * tree.duration, lone(all_reduce, 512, 4 * kib, {"collective.algorithm=ring"}).duration);
}

TEST(Collective, TheQuickestProtocolFollowsTheSize) {
  EXPECT_EQ(lone(all_gather, 8, 4 * kib).protocol, "ll");
  EXPECT_EQ(lone(all_gather, 8, 16 * mib).protocol, "ll128");
  EXPECT_EQ(lone(all_gather, 8, 1024 * mib).protocol, "simple");
  EXPECT_EQ(lone(all_gather, 8, 4 * kib, {"collective.protocol=simple"}).protocol, "simple");
}

TEST(Collective, LittleDataTakesFewSms) {
  EXPECT_EQ(lone(all_reduce, 8, kib).channels, 1);
  EXPECT_EQ(lone(all_reduce, 4, 64 * mib, {"collective.algorithm=ring"}).channels, 24);
}

TEST(Collective, TheSwitchCannotAddBytes) {
  EXPECT_EQ(lone(all_reduce, 8, 256 * mib).algorithm, "switch");
  EXPECT_EQ(lone(all_reduce, 8, 256 * mib, {}, "int8").algorithm, "ring");
}

TEST(Collective, VllmLoadsFromItsPeersUpToItsBuffer) {
  const Overrides vllm{"collective.library=vllm"};
  EXPECT_EQ(lone(all_reduce, 8, 16 * kib, vllm).algorithm, "one_shot");
  EXPECT_EQ(lone(all_reduce, 8, 4 * mib, vllm).algorithm, "two_shot");
  EXPECT_EQ(lone(all_reduce, 8, 256 * mib, vllm).algorithm, "switch");
  EXPECT_EQ(lone(all_reduce, 16, 16 * kib, vllm).duration, lone(all_reduce, 16, 16 * kib).duration);
}

TEST(Collective, SlowDramLimitsIt) {
  // 8 channels move 335 GB/s, and the input and the result each cross them.
  EXPECT_GT(to_nanoseconds(lone(all_reduce, 2, 1024 * mib, {"dram.channels=8"}).duration), 2.0 * 1024 * mib / 335);
}

TEST(Collective, MoreDataOrASlowerLinkIsNeverQuicker) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 24; ++trial) {
    const auto kind = static_cast<trace::Collective::Kind>(random() % 6);
    const std::uint32_t gpus = 2 + random() % 30;
    const std::uint64_t bytes = (1 + random() % 1000) << (random() % 18);
    SCOPED_TRACE(testing::Message() << name_of(kind) << ' ' << gpus << ' ' << bytes);
    const Time usual = scaled(lone(kind, gpus, bytes).duration, 0.97);
    EXPECT_GT(lone(kind, gpus, 2 * bytes).duration, usual);
    EXPECT_GT(lone(kind, gpus, bytes, {"node.nvlink_bandwidth=200"}).duration, usual);
  }
}

TEST(Collective, EveryParameterChangesSomeResult) {
  const auto traced = [](std::uint32_t gpus, trace::Collective::Kind kind, std::uint64_t bytes) {
    NodeBuilder ranks(gpus);
    ranks.on(0).call(kind, bytes);
    return ranks.build();
  };
  NodeBuilder crowded(2);
  crowded.on(0).call(all_gather, 256 * kib).on(0, 2).access({.ctas = 96, .rounds = 2});
  const std::array traces{traced(8, all_reduce, 64 * kib), traced(4, all_reduce, 8 * mib), traced(16, all_to_all, mib),
                          traced(2, all_to_all, 128 * kib), crowded.build()};
  const auto outcome = [&](const trace::Trace& trace, const Overrides& overrides) {
    const Result result = simulate(trace, small_node(overrides), {}, {}, {}, power::Choice{});
    return std::pair(result.total.duration, result.total.counts);
  };
  const auto setting_for = [](const std::string& key) -> Overrides {
    for (const std::string protocol : {"ll", "ll128", "simple"}) {
      if (key.starts_with("collective." + protocol + "."))
        return {"collective.algorithm=ring", "collective.protocol=" + protocol};
    }
    if (key.starts_with("collective.vllm")) return {"collective.algorithm=two_shot"};
    return key.starts_with("collective.nvls") || key == "node.switch_reduces" ? Overrides{"collective.algorithm=switch"}
                                                                              : Overrides{};
  };
  const gpu::Settings usual = small_node();
  for (const Parameter& parameter : usual.in.declared()) {
    if (!parameter.key.starts_with("node.") && !parameter.key.starts_with("collective.")) continue;
    const Overrides base = setting_for(parameter.key);
    bool changed = false;
    for (std::size_t n = 0; n < traces.size() && !changed; ++n) {
      const auto before = outcome(traces[n], base);
      for (const std::string& value : test::alternatives(parameter)) {
        Overrides overrides = base;
        overrides.push_back(parameter.key + "=" + value);
        test::input_error_of([&] { changed = changed || outcome(traces[n], overrides) != before; });
      }
    }
    EXPECT_TRUE(changed) << parameter.key;
  }
}

}  // namespace
}  // namespace warpstack::run
