// Several GPUs against other people's measurements and tools.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/node_builder.hpp"
#include "support/paths.hpp"
#include "support/program.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

using Collectives = trace::Collective::Kind;

TEST(PublishedCollectives, AreWithinTheirLimits) {
  SKIP_WITHOUT_SHARED("public-measurements/collectives.csv.xz");
  const TempDir folder;
  const Outcome outcome =
      run_shell(folder.path(), shell_word(source_path("scripts/check_collectives.py")) + " " +
                                   shell_word(shared_path("public-measurements/collectives.csv.xz")) + " warpstack");
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
}

class Chakra : public testing::Test {
 protected:
  void SetUp() override {
    if (run_shell(folder.path(), python + " -c 'import chakra.schema.protobuf.et_def_pb2'").status != 0)
      GTEST_SKIP() << "needs mlc-chakra in .venv";
  }

  nlohmann::json json_from(const std::string& command) const {
    const Outcome outcome = run_shell(folder.path(), command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return nlohmann::json::parse(outcome.out);
  }
  nlohmann::json exported(NodeBuilder& node) const {
    node.write(folder / "t.wst");
    return json_from("warpstack sim t.wst --chakra et --json -");
  }
  [[nodiscard]] nlohmann::json nodes_of(int rank) const {
    return json_from(python + " " + shell_word(source_path("tests/long/chakra_reader.py")) + " et." +
                     std::to_string(rank) + ".et")
        .at("nodes");
  }

  TempDir folder;
  std::string python = shell_word(source_path(".venv/bin/python"));
};

TEST_F(Chakra, KeepsTheSumOfShortKernelsAndTheirOrder) {
  NodeBuilder node(2);
  node.on(0);
  for (int n = 0; n < 50; ++n) node.sleep(512);
  const nlohmann::json result = exported(node.on(0, 2).after(9).call(Collectives::all_reduce, mib));
  const nlohmann::json nodes = nodes_of(1);
  ASSERT_EQ(nodes.size(), 51);
  double microseconds = 0;
  for (const nlohmann::json& one : nodes)
    microseconds += one.at("type") == "COMP_NODE" ? one.at("us").get<double>() : 0;
  EXPECT_NEAR(microseconds, result.at("node").at("compute_ns").get<double>() / 1e3, 0.51);
  EXPECT_EQ(nodes[1].at("after"), nlohmann::json{nodes[0].at("id")});
  EXPECT_EQ(nodes[50].at("after"), nlohmann::json{nodes[9].at("id")});
  EXPECT_EQ(nodes[50].at("type"), "COMM_COLL_NODE");
  EXPECT_EQ(nodes[50].at("comm_type"), 0);
  EXPECT_EQ(nodes[50].at("comm_size"), mib);
  EXPECT_EQ(nodes[50].at("is_cpu_op"), false);
}

TEST_F(Chakra, GivesEachRankOfAMeshItsOwnGroups) {
  NodeBuilder node(6);
  node.group({1, 2, {0, 1}}).group({2, 3, {0, 2, 4}});
  exported(node.on(0).call(Collectives::all_gather, 4096, 1).call(Collectives::reduce_scatter, 3072, 2));
  const nlohmann::json groups = nlohmann::json::parse(read_file(folder / "et.groups.json"));
  const nlohmann::json nodes = nodes_of(3);
  EXPECT_EQ(groups.at(nodes[0].at("pg_name").get<std::string>()), (nlohmann::json{2, 3}));
  EXPECT_EQ(groups.at(nodes[1].at("pg_name").get<std::string>()), (nlohmann::json{1, 3, 5}));
  EXPECT_EQ(nodes[0].at("comm_size"), 2048);
  EXPECT_EQ(nodes[1].at("comm_type"), 7);
}

TEST_F(Chakra, HasBothEndsOfAMessage) {
  NodeBuilder node(2);
  exported(node.on(0).exchange({{.peer = 1, .bytes = 96}}).on(1).exchange({{.sends = true, .peer = 0, .bytes = 96}}));
  for (const int rank : {0, 1}) {
    const nlohmann::json end = nodes_of(rank).at(0);
    EXPECT_EQ(end.at("type"), rank == 0 ? "COMM_RECV_NODE" : "COMM_SEND_NODE");
    EXPECT_EQ((nlohmann::json{end.at("comm_src"), end.at("comm_dst"), end.at("comm_size")}),
              (nlohmann::json{1, 0, 96}));
  }
}

}  // namespace
}  // namespace warpstack::test
