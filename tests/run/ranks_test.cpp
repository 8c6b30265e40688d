// Several ranks, and collectives among kernels.

#include <random>

#include "node_bench.hpp"
#include "output/report.hpp"
#include "run/checkpoint.hpp"
#include "support/input_error.hpp"
#include "support/temp_dir.hpp"
#include "trace/repeat.hpp"

namespace warpstack::run {
namespace {

using enum trace::Collective::Kind;
using testing::HasSubstr;

const CollectiveResult& first_collective(const Result& result) { return result.communication.collectives.at(0); }

Time lone_all_reduce(std::uint64_t bytes, const Overrides& overrides = {}) {
  return run_on_node(NodeBuilder(4).on(0).call(all_reduce, bytes), overrides).total.duration;
}

std::string refusal_of(NodeBuilder& ranks) {
  return test::input_error_of([&] { run_on_node(ranks); });
}

TEST(Ranks, OneStandsForAllThatAreAlike) {
  const auto traced = [](std::uint32_t ranks) {
    NodeBuilder node(4);
    for (std::uint32_t rank = 0; rank < ranks; ++rank)
      node.on(rank).access({}).call(all_reduce, 64 * kib).access({}).on(rank, 2).call(all_gather, 256 * kib);
    return run_on_node(node);
  };
  const Result one = traced(1);
  const Result all = traced(4);
  EXPECT_EQ(one.gpus, 4);
  ASSERT_EQ(all.other_ranks.size(), 3);
  for (const Result* rank : all_ranks_of(all)) {
    EXPECT_EQ(rank->end, one.end);
    EXPECT_EQ(rank->total.counts, one.total.counts);
  }
  EXPECT_DOUBLE_EQ(joules_of_all_gpus(all).value(), joules_of_all_gpus(one).value());
}

TEST(Ranks, AllWaitForTheLast) {
  NodeBuilder node(4);
  for (std::uint32_t rank = 0; rank < 4; ++rank)
    node.on(rank).sleep(rank == 2 ? 65'536 : 1024).call(all_reduce, 64 * kib);
  const Result result = run_on_node(node);
  const Time late = rank_of(result, 2).computing - rank_of(result, 0).computing;
  EXPECT_GT(microseconds_of(late), 30);
  EXPECT_NEAR(microseconds_of(first_collective(rank_of(result, 0)).waited), microseconds_of(late), 0.5);
  EXPECT_EQ(first_collective(rank_of(result, 2)).waited, Time{});
  EXPECT_NEAR(microseconds_of(rank_of(result, 0).end),
              microseconds_of(rank_of(result, 2).computing + lone_all_reduce(64 * kib)), 0.5);
}

TEST(Ranks, OfDifferentGroupsDoNotWaitForEachOther) {
  NodeBuilder node(4);
  node.group({1, 2, {0, 1}}).group({2, 2, {2, 3}});
  for (std::uint32_t rank = 0; rank < 4; ++rank)
    node.on(rank).sleep(rank == 3 ? 65'536 : 1024).call(all_reduce, kib, 1 + rank / 2);
  const Result result = run_on_node(node);
  EXPECT_LT(2 * rank_of(result, 0).end, rank_of(result, 2).end);
  EXPECT_EQ(rank_of(result, 0).total.duration, std::max(rank_of(result, 2).end, rank_of(result, 3).end));
}

TEST(Ranks, AGroupAcrossNodesUsesTheNetwork) {
  const auto sectors = [](std::uint32_t other, gpu::Counter counter) {
    return run_on_node(NodeBuilder(16).group({1, 2, {0, other}}).on(0).call(all_gather, mib, 1)).total.counts[counter];
  };
  EXPECT_EQ(sectors(7, gpu::Counter::link_sectors), mib / 2 / sector_bytes);
  EXPECT_EQ(sectors(7, gpu::Counter::network_sectors), 0);
  EXPECT_EQ(sectors(8, gpu::Counter::network_sectors), mib / 2 / sector_bytes);
}

TEST(Ranks, OfAGroupThatNamesNoneAreThoseThatCall) {
  NodeBuilder node(16);
  node.group({1, 2});
  for (const std::uint32_t member : {0, 1})
    node.on(8 * member).add(trace::Collective{.kind = all_gather, .group = 1, .member = member, .bytes = mib});
  EXPECT_EQ(run_on_node(node).total.counts[gpu::Counter::network_sectors], mib / 2 / sector_bytes);
}

TEST(Ranks, AGroupOfOneInPlaceTakesNoTime) {
  const trace::Collective in_place{.bytes = mib, .type = "float32"};
  EXPECT_EQ(run_on_node(NodeBuilder(1).on(0).sleep(1024).add(in_place)).total.duration,
            run_on_node(NodeBuilder(1).on(0).sleep(1024)).total.duration);
  EXPECT_EQ(first_collective(run_on_node(NodeBuilder(1).on(0).call(all_reduce, mib))).algorithm, "copy");
}

TEST(Overlap, AKernelBesideACollectiveHidesIt) {
  const Result serial = run_on_node(NodeBuilder(4).on(0).call(all_reduce, 256 * kib).sleep(131'072));
  const Result beside = run_on_node(NodeBuilder(4).on(0).call(all_reduce, 256 * kib).on(0, 2).sleep(131'072));
  EXPECT_EQ(serial.communication.exposed, serial.communication.duration);
  EXPECT_EQ(serial.computing + serial.communication.exposed, serial.total.duration);
  EXPECT_EQ(beside.communication.exposed, Time{});
  EXPECT_NEAR(microseconds_of(beside.communication.duration), microseconds_of(serial.communication.duration), 1);
}

TEST(Overlap, ACollectiveTakesSmsFromAFullWave) {
  const auto kernel_time = [](bool is_beside) {
    NodeBuilder node(4);
    if (is_beside) node.on(0).call(all_reduce, mib);
    return run_on_node(node.on(0, 2).sleep(8192, 8)).kernels.at(0).figures.duration;
  };
  EXPECT_GT(kernel_time(true), scaled(kernel_time(false), 1.6));
}

TEST(Overlap, ACollectiveWaitsForSms) {
  const Result result = run_on_node(NodeBuilder(4).on(0).sleep(65'536, 8).on(0, 2).call(all_reduce, kib));
  EXPECT_GT(result.communication.exposed, scaled(lone_all_reduce(kib), 0.6));
  EXPECT_EQ(first_collective(result).waited, Time{});
}

TEST(Overlap, ACollectiveTakesDramFromAKernel) {
  const Overrides narrow{"dram.channels=2", "collective.warps=1", "collective.registers=1"};
  const auto kernel_time = [&](bool is_beside) {
    NodeBuilder node(4);
    if (is_beside) node.on(0).call(all_reduce, mib);
    return run_on_node(node.on(0, 2).access({.ctas = 32, .rounds = 16}), narrow).kernels.at(0).figures.duration;
  };
  EXPECT_GT(kernel_time(true), scaled(kernel_time(false), 1.3));
}

TEST(Overlap, TwoCollectivesShareTheLink) {
  const Overrides ring{"collective.algorithm=ring", "collective.copy_width=1000"};
  const Result both =
      run_on_node(NodeBuilder(4).on(0).call(all_reduce, 16 * mib).on(0, 2).call(all_reduce, 16 * mib), ring);
  EXPECT_NEAR(to_nanoseconds(both.total.duration) / to_nanoseconds(lone_all_reduce(16 * mib, ring)), 1.9, 0.12);
}

TEST(Overlap, TheNextKernelFindsTheResultInL2) {
  const Result result =
      run_on_node(NodeBuilder(4).on(0).call(all_reduce, 64 * kib).access({.first = NodeBuilder::destination}));
  const gpu::Counts& counts = result.kernels.at(0).figures.counts;
  EXPECT_LT(20 * counts[gpu::Counter::dram_read_sectors], counts[gpu::Counter::l2_read_sectors]);
}

TEST(Messages, APipelineRunsStageAfterStage) {
  NodeBuilder node(2);
  node.on(0).sleep(32'768).exchange({{.sends = true, .peer = 1, .bytes = mib}});
  node.on(1).exchange({{.peer = 0, .bytes = mib}}).sleep(32'768);
  const Result result = run_on_node(node);
  EXPECT_GT(rank_of(result, 1).kernels.at(0).start, rank_of(result, 0).computing + from_nanoseconds(mib / 40.0));
  EXPECT_EQ(rank_of(result, 0).total.counts[gpu::Counter::link_sectors], mib / sector_bytes);
  EXPECT_EQ(rank_of(result, 1).total.counts[gpu::Counter::link_sectors], 0);
}

TEST(Messages, OfOneCallGoOnSeparately) {
  NodeBuilder node(3);
  node.on(0).exchange({{.sends = true, .peer = 1, .bytes = mib}, {.peer = 2, .bytes = mib}});
  node.on(1).exchange({{.peer = 0, .bytes = mib}}).exchange({{.sends = true, .peer = 2, .bytes = mib}});
  node.on(2).exchange({{.peer = 1, .bytes = mib}}).exchange({{.sends = true, .peer = 0, .bytes = mib}});
  EXPECT_GT(run_on_node(node).total.duration, from_nanoseconds(3 * mib / 40.0));
}

TEST(Messages, OnlyThoseThatFitTheBufferNeedNoReceiver) {
  const auto both_send_first = [](std::uint64_t bytes) {
    NodeBuilder node(2);
    for (const std::uint32_t rank : {0, 1})
      node.on(rank)
          .exchange({{.sends = true, .peer = 1 - rank, .bytes = bytes}})
          .exchange({{.peer = 1 - rank, .bytes = bytes}});
    return refusal_of(node);
  };
  EXPECT_EQ(both_send_first(64 * kib), "no error");
  EXPECT_THAT(both_send_first(65 * kib), HasSubstr("wait for each other"));
}

TEST(Messages, PairWithTheAllToAllOfARankThatSawItAsEven) {
  NodeBuilder node(2);
  node.on(0).call(all_to_all, 2 * mib);
  node.on(1).exchange({{true, 0, 0, mib}, {false, 0, 0, mib}, {true, 1, 0, 64}, {false, 1, 0, 64}});
  const Result result = run_on_node(node);
  for (const Result* rank : all_ranks_of(result))
    EXPECT_EQ(rank->total.counts[gpu::Counter::link_sectors], mib / sector_bytes);
}

TEST(Events, OrderTheGpusOfOneProcess) {
  NodeBuilder node(2, true);
  node.on(0).sleep(32'768);
  const Result result = run_on_node(node.on(1).after(node.last()).sleep(1024));
  EXPECT_GT(rank_of(result, 1).kernels.at(0).start, rank_of(result, 0).end);
  EXPECT_EQ(result.total.duration, rank_of(result, 1).end);
}

TEST(BadRanks, ThatDisagreeAreNamed) {
  EXPECT_THAT(refusal_of(NodeBuilder(2).on(0).call(all_reduce, kib).on(1).call(all_reduce, 2 * kib)),
              testing::ContainsRegex(
                  "collective 1 .*rank 0 calls all-reduce of 1,024 bytes.*rank 1 calls all-reduce of 2,048"));
  EXPECT_THAT(refusal_of(NodeBuilder(2).on(0).call(all_reduce, kib).on(1).call(all_reduce, kib).call(broadcast, kib)),
              testing::ContainsRegex("collective 2 .*rank 1 calls broadcast.*rank 0 never does"));
  EXPECT_THAT(refusal_of(NodeBuilder(2).on(0).exchange({{.sends = true, .peer = 1, .bytes = 8}}).on(1).sleep(1)),
              HasSubstr("rank 0 sends 1 message to rank 1, which receives 0"));
}

TEST(BadRanks, ThatAreMissingAreNamed) {
  EXPECT_THAT(refusal_of(NodeBuilder(4).on(0).call(all_reduce, kib).on(2).call(all_reduce, kib)),
              HasSubstr("no such call of ranks 1, 3;"));
}

TEST(BadRanks, ThatCallGroupsInOppositeOrdersAreNamed) {
  NodeBuilder node(2);
  node.group({0xa, 2}).group({0xb, 2});
  node.on(0)
      .call(all_reduce, kib, 0xa)
      .call(all_gather, kib, 0xb)
      .on(1)
      .call(all_gather, kib, 0xb)
      .call(all_reduce, kib, 0xa);
  EXPECT_THAT(refusal_of(node),
              testing::ContainsRegex("rank 0 waits in all-reduce.*group a.*rank 1 waits in all-gather.*group b"));
}

TEST(BadRanks, InADamagedFileAreRefusedWhenItIsOpened) {
  const auto refusal_with = [](const trace::Collective& call) { return refusal_of(NodeBuilder(2).on(0).add(call)); };
  EXPECT_THAT(refusal_with({.group = 7}), HasSubstr("group is missing"));
  EXPECT_THAT(refusal_with({.member = 2}), HasSubstr("outside its group"));
  EXPECT_THAT(refusal_with({.kind = send_receive, .messages = {{.peer = 2}}}), HasSubstr("outside its group"));
  EXPECT_THAT(refusal_with({.bytes = ~std::uint64_t{0}}), HasSubstr("at most"));
  EXPECT_THAT(refusal_of(NodeBuilder(2).group({1, 3, {0}}).on(0).sleep(1)), HasSubstr("wrong number of ranks"));
}

TEST(Layers, AreRepeatedWithTheirCollectives) {
  NodeBuilder node(4);
  node.on(0).add(trace::Allocation{trace::Allocation::Kind::tensor, NodeBuilder::memory, mib, "layers.0.weight"});
  const trace::Trace layer =
      node.sleep(1024, 1, "layers.0").call(all_reduce, kib, 0, "layers.0").sleep(1024, 1, "head").build();
  EXPECT_EQ(simulate(trace::repeat_layers(layer, 3), small_node()).communication.collectives.size(), 3);
}

TEST(Layers, ThatAreSampledKeepTheirCollectives) {
  NodeBuilder node(4);
  node.on(0);
  for (int layer = 0; layer < 100; ++layer) node.access({}).call(all_reduce, 16 * kib);
  const trace::Trace trace = node.build();
  const Result full = simulate(trace, small_node());
  const Result sampled = simulate(trace, small_node(), {.sample = true});
  EXPECT_LT(sampled.sample->kernels, 50);
  EXPECT_EQ(sampled.communication.collectives.back().command, full.communication.collectives.back().command);
  EXPECT_LT(std::chrono::abs(sampled.total.duration - full.total.duration), sampled.total.error);
  EXPECT_LT(sampled.total.relative_error(), 0.05);
}

TEST(Layers, ThatAreAllSimulatedCountACopyBesideACollectiveOnce) {
  NodeBuilder node(4);
  node.on(0)
      .access({})
      .call(all_reduce, mib)
      .on(0, 2)
      .add(trace::Copy{trace::Copy::Kind::fill, NodeBuilder::memory, 0, 8 * mib});
  const trace::Trace trace = node.build();
  EXPECT_EQ(simulate(trace, small_node(), {.sample = true}).total.duration,
            simulate(trace, small_node()).total.duration);
}

/// Ranks of one process that do different work, reach into each other's memory, and communicate in two streams.
class RandomRanks : public testing::TestWithParam<unsigned> {
 protected:
  static trace::Trace make(unsigned seed) {
    constexpr std::uint32_t ranks = 3;
    std::mt19937 random(seed);
    const auto memory_of = [](std::uint32_t rank) { return NodeBuilder::memory + rank * 64 * mib; };
    NodeBuilder node(ranks, seed % 2 == 0);
    for (std::uint32_t rank = 0; rank < ranks; ++rank)
      node.on(rank, 9).add(trace::Allocation{trace::Allocation::Kind::allocate, memory_of(rank), 64 * mib});
    for (int step = 0; step < 4; ++step) {
      const auto kind = static_cast<trace::Collective::Kind>(random() % 6);
      const std::uint64_t bytes = 1 + random() % (64 * kib);
      for (std::uint32_t rank = 0; rank < ranks; ++rank) {
        node.on(rank).access(
            {memory_of(random() % ranks), static_cast<std::uint32_t>(1 + random() % 12), 3, random() % 2 == 0});
        node.on(rank, 2).after(node.last()).call(kind, bytes);
      }
    }
    return node.build();
  }

  [[nodiscard]] std::string json_with(const gpu::Options& options) const {
    std::string json;
    output::write_json({trace_, machine_, {}, simulate(trace_, machine_, options)},
                       [&](std::string_view text) { json += text; });
    return json;
  }

  const trace::Trace trace_ = make(GetParam());
  const gpu::Settings machine_ = small_node();
};

INSTANTIATE_TEST_SUITE_P(Seeds, RandomRanks, testing::Range(0U, 4U));

TEST_P(RandomRanks, GiveTheSameOnAnyNumberOfThreads) { EXPECT_EQ(json_with({.threads = 3}), json_with({})); }

TEST_P(RandomRanks, GoOnFromCheckpointsAsIfUnbroken) {
  const test::TempDir folder;
  std::optional<std::string> json;
  int stops = 0;
  while (!json) {
    int pauses = 61;
    Checkpoint checkpoint(folder / "saved", {"a", "1"},
                          [&] { return pauses-- > 0 ? Checkpoint::Action::go_on : Checkpoint::Action::stop; });
    try {
      json = json_with({.checkpointer = &checkpoint});
    } catch (const Checkpoint::Stopped&) {
      ++stops;
    }
  }
  EXPECT_GE(stops, 3);
  EXPECT_EQ(json, json_with({}));
}

TEST_P(RandomRanks, SpendAllTheirTimeComputingOrCommunicating) {
  const Result result = simulate(trace_, machine_);
  for (const Result* rank : all_ranks_of(result)) EXPECT_EQ(rank->computing + rank->communication.exposed, rank->end);
}

}  // namespace
}  // namespace warpstack::run
