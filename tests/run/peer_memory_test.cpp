// Loads, stores and copies that cross the link.

#include "node_bench.hpp"

namespace warpstack::run {
namespace {

using gpu::Counter;
using MemoryKind = trace::Allocation::Kind;

/// Of `small_node`.
constexpr double link_rate = 40;

/// Rank 0 owns the memory, and each other rank of its process accesses it.
Result accessed_by(std::uint32_t peers, const NodeBuilder::Accesses& accesses, const Overrides& overrides = {}) {
  NodeBuilder node(peers + 1, true);
  node.on(0).add(trace::Allocation{MemoryKind::allocate, NodeBuilder::memory, 64 * mib}).sleep(1);
  for (std::uint32_t rank = 1; rank <= peers; ++rank) node.on(rank).access(accesses);
  return run_on_node(node, overrides);
}

double rate_of_each(std::uint32_t peers, bool writes) {
  const auto duration = [&](std::uint32_t ctas) {
    return accessed_by(peers, {.ctas = ctas, .rounds = 16, .writes = writes}).total.duration;
  };
  return 16 * 4 * 16 * 512 / to_nanoseconds(duration(32) - duration(16));
}

TEST(PeerMemory, ALoadCrossesTheLinkTwice) {
  const auto duration = [](const char* latency) {
    return accessed_by(1, {.ctas = 1, .rounds = 10, .are_dependent = true}, {latency}).total.duration;
  };
  EXPECT_NEAR(to_nanoseconds(duration("node.nvlink_latency=1500") - duration("node.nvlink_latency=500")), 10 * 2 * 1000,
              600);
}

TEST(PeerMemory, LoadsAndStoresGoAtTheLinksRate) {
  EXPECT_NEAR(rate_of_each(1, false), link_rate, 2);
  EXPECT_NEAR(rate_of_each(1, true), link_rate, 2);
}

TEST(PeerMemory, ReadersShareTheOwnersLink) { EXPECT_NEAR(rate_of_each(3, false), link_rate / 3, 1); }

TEST(PeerMemory, TheOwnersDramServesIt) {
  const Result result = accessed_by(1, {});
  constexpr std::int64_t sectors = 4 * 4 * 8 * 512 / sector_bytes;
  EXPECT_EQ(rank_of(result, 1).total.counts[Counter::peer_read_sectors], sectors);
  EXPECT_EQ(rank_of(result, 1).total.counts[Counter::l2_read_sectors], 0);
  EXPECT_GE(rank_of(result, 0).total.counts[Counter::dram_read_sectors], sectors);
  const double link_joules =
      rank_of(result, 1).total.power->draw[power::Component::links] * rank_of(result, 1).total.power->draw.seconds;
  EXPECT_NEAR(link_joules, sectors * result.power.model->link.sector * 1e-12, 1e-12);
}

TEST(PeerMemory, ARankAloneServesWhatItAsksFor) {
  NodeBuilder node(8);
  const Result result =
      run_on_node(node.on(0).add(trace::Allocation{MemoryKind::peer, NodeBuilder::memory, mib, "", "5"}).access({}));
  EXPECT_GT(result.total.counts[Counter::peer_read_sectors], 0);
  EXPECT_EQ(result.total.counts[Counter::l2_read_sectors], result.total.counts[Counter::peer_read_sectors]);
}

TEST(PeerMemory, OfAnotherProcessOnTheSameCardIsLocal) {
  NodeBuilder node(1);
  node.on(0).add(trace::Allocation{MemoryKind::peer, NodeBuilder::memory, mib, "", "0"});
  EXPECT_EQ(run_on_node(node.access({})).total.counts[Counter::peer_read_sectors], 0);
}

TEST(PeerMemory, OtherProcessesHaveAddressesOfTheirOwn) {
  NodeBuilder node(2);
  node.on(0).add(trace::Allocation{MemoryKind::allocate, NodeBuilder::memory, mib}).sleep(1).on(1).access({});
  EXPECT_EQ(rank_of(run_on_node(node), 1).total.counts[Counter::peer_read_sectors], 0);
}

TEST(PeerMemory, ACopyGoesAtTheLinksRate) {
  for (const bool pushes : {true, false}) {
    trace::Copy copy{trace::Copy::Kind::device_to_device, NodeBuilder::destination, NodeBuilder::source, 16 * mib};
    (pushes ? copy.destination_peer : copy.source_peer) = 1;
    const Result result = run_on_node(NodeBuilder(2, true).on(1).sleep(1).on(0).add(copy));
    EXPECT_NEAR(16 * mib / to_nanoseconds(result.total.duration), link_rate, 2.5);
    const gpu::Counts& counts = rank_of(result, 0).total.counts;
    EXPECT_EQ(counts[Counter::peer_read_sectors] + counts[Counter::peer_write_sectors], 16 * mib / sector_bytes);
  }
}

}  // namespace
}  // namespace warpstack::run
