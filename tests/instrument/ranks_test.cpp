// The recording of collectives, ranks and peers, with stand-ins for the driver and for NCCL.

#include "tracer/session/ranks.hpp"

#include "instrument/host/detour.hpp"
#include "tracing.hpp"

namespace warpstack::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class TracingRanks : public Tracing {
 protected:
  template <class Action>
  [[nodiscard]] std::vector<std::pair<trace::Command, Action>> all() const {
    std::vector<std::pair<trace::Command, Action>> found;
    const trace::Trace recorded = result();
    for (const trace::Command& command : recorded.commands()) {
      if (const auto* action = std::get_if<Action>(&command.action)) found.emplace_back(command, *action);
    }
    return found;
  }

  /// Each as `KIND BYTES TYPE MEMBER/SIZE`.
  [[nodiscard]] std::vector<std::string> collectives() const {
    std::vector<std::string> texts;
    for (const auto& [command, one] : all<trace::Collective>()) {
      texts.push_back(fmt::format("{} {} {} {}/{}", name_of(one.kind), bytes_of(one), one.type, one.member,
                                  result().groups().at(one.group).size));
    }
    return texts;
  }

  [[nodiscard]] std::vector<int> ranks() const {
    std::vector<int> numbers;
    for (const trace::Device& device : result().devices_with_kernels())
      numbers.push_back(device.rank ? static_cast<int>(*device.rank) : -1);
    return numbers;
  }
};

TEST_F(TracingRanks, CallsAreRecordedHoweverNcclIsLinkedAndItsOwnWorkIsNot) {
  for (const char* name : {"driver_program", "static_program"}) {
    SCOPED_TRACE(name);
    const Outcome outcome = run("-- " + program("collectives", name));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, "44");
    EXPECT_THAT(outcome.err, HasSubstr("7 collectives"));
    EXPECT_THAT(collectives(),
                ElementsAre("all-reduce 32 bfloat16 1/4", "all-gather 256 float32 1/4", "reduce 32 float32 1/2",
                            "send-receive 96 float32 1/2", "all-to-all 128 float32 1/4", "send-receive 280 float32 1/4",
                            "all-reduce 4 float32 0/1"));
    EXPECT_THAT(of_kernels(&trace::Kernel::id), ElementsAre(1, 2));
    EXPECT_THAT(ranks(), ElementsAre(1));
    EXPECT_EQ(all<trace::Copy>().size(), 1);
    const auto allocations = all<trace::Allocation>();
    ASSERT_EQ(allocations.size(), 2);
    const auto calls = all<trace::Collective>();
    const Address buffer = allocations[allocations[0].second.bytes == 4096 ? 0 : 1].second.address;
    EXPECT_EQ(calls[0].second.source, buffer);
    EXPECT_EQ(calls[0].second.destination, buffer + 64);
    EXPECT_EQ(calls[0].second.group, 0xa11);
    EXPECT_EQ(calls[2].second.root, 1);
    // The second has another stream, but the same communicator.
    ASSERT_THAT(calls[1].first.after, testing::Not(testing::IsEmpty()));
    EXPECT_NE(calls[1].first.stream, calls[0].first.stream);
    EXPECT_EQ(result().commands()[std::ranges::max(calls[1].first.after)], calls[0].first);
  }
}

TEST_F(TracingRanks, KernelsOfANcclThatCannotBeFollowedRunAndTheTraceSaysWhatItLacks) {
  for (const auto& [command, reason] :
       {std::pair(program("collectives", "stripped_program"), "has no symbol ncclCommCount"),
        {"env -u NVTX_INJECTION64_PATH " + program("captured"), "without NVTX"}}) {
    EXPECT_EQ(run("-- " + command).status, 1);
    EXPECT_THAT(result().warnings(),
                ElementsAre(testing::AllOf(HasSubstr("the trace lacks their collectives"), HasSubstr(reason))));
    EXPECT_THAT(of_kernels(&trace::Kernel::name), testing::Each("scale"));
  }
}

TEST_F(TracingRanks, ACapturedCollectiveIsInEachReplay) {
  EXPECT_EQ(trace("captured").out, "16");
  std::string sequence;
  const trace::Trace recorded = result();
  for (const trace::Command& command : recorded.commands()) {
    if (const auto* kernel = std::get_if<trace::Kernel>(&command.action))
      sequence += std::to_string(kernel->traced_ctas);
    if (std::holds_alternative<trace::Collective>(command.action)) sequence += 'c';
  }
  EXPECT_EQ(sequence, "1c21c2");
  const auto [command, collective] = all<trace::Collective>().at(0);
  EXPECT_EQ(collective.launch, trace::LaunchKind::graph);
  EXPECT_EQ(command.stream, all<trace::Kernel>().at(0).first.stream);
}

TEST_F(TracingRanks, ProcessesOnOneCardAreARankEachAndAgreeOnTheirGroups) {
  const std::string both = fmt::format("MEMBER=3 RANK=7 {0} && MEMBER=0 RANK=4 {0}", program("collectives"));
  EXPECT_EQ(run("-- sh -c " + shell_word(both), "WORLD_SIZE=8").status, 0);
  EXPECT_THAT(ranks(), ElementsAre(4, 7));
  const auto calls = all<trace::Collective>();
  ASSERT_EQ(calls.size(), 14);
  EXPECT_EQ(calls[0].second.group, calls[7].second.group);
  EXPECT_NE(calls[2].second.group, calls[9].second.group);
  const trace::Trace recorded = result();
  EXPECT_TRUE(std::ranges::any_of(recorded.groups(), [](const auto& entry) { return entry.second.size == 8; }));
}

TEST_F(TracingRanks, AnOldNcclIsFollowedWithAWarningAboutItsGroups) {
  EXPECT_EQ(run("-- " + program("collectives"), "FAKE_NCCL_VERSION=22105").status, 0);
  EXPECT_EQ(result().groups().size(), 3);
  EXPECT_THAT(result().warnings(), ElementsAre(HasSubstr("NCCL before 2.25")));
}

TEST_F(TracingRanks, RanksInOneProcessDoNotWaitForEachOtherForEver) {
  for (const char* step : {"thread-per-rank", "one-thread"}) {
    const Outcome outcome = run("-- timeout 60 " + program(step));
    ASSERT_EQ(outcome.status, 0) << step << outcome.err;
    EXPECT_THAT(ranks(), ElementsAre(1, 0));
    EXPECT_THAT(ctas(), ElementsAre(1, 1));
    EXPECT_EQ(collectives().size(), 2);
  }
  const Outcome outcome = run("-- timeout 60 " + program("one-thread-in-turn"));
  EXPECT_THAT(outcome.err, HasSubstr("waits for a rank whose collective this thread has yet to start"));
  EXPECT_THAT(ctas(), ElementsAre(0, 1));
}

TEST_F(TracingRanks, CopiesAndMappingsNameTheOtherGpu) {
  trace("peers");
  const auto copies = all<trace::Copy>();
  ASSERT_EQ(copies.size(), 4);
  using Peers = std::pair<std::optional<std::uint32_t>, std::optional<std::uint32_t>>;
  const auto peers_of = [&](int n) { return Peers(copies[n].second.destination_peer, copies[n].second.source_peer); };
  EXPECT_EQ(peers_of(1), Peers());
  EXPECT_EQ(peers_of(2), Peers(1, std::nullopt));
  EXPECT_EQ(peers_of(3), Peers(std::nullopt, 1));
  const auto [command, mapping] = all<trace::Allocation>().back();
  EXPECT_EQ(mapping.kind, trace::Allocation::Kind::peer);
  EXPECT_EQ(mapping.owner, result().devices().at(1).uuid);
  EXPECT_EQ(command.device, 0);
}

TEST_F(TracingRanks, APythonProgramThatKnowsNothingOfUsReportsItsRankAndItsCollectives) {
  folder.write("program.py", R"(import ctypes, sys, types
bytes = exec = None
ctypes.CDLL("libcuda.so.1").cuInit(0)
import torch.distributed.distributed_c10d as c10d
c10d._update_default_pg()
probe = sys.modules["_warpstack_injected._probe"]
group = dict(ranks=(ctypes.c_uint32 * 2)(1, 5), size=2, member=1, group=9, type=b"int8")
probe.add_collectives([probe.Collective(kind=1, bytes=64, **group)])
probe.add_collectives([probe.Collective(kind=6, bytes=8, root=0, sends=sends, **group) for sends in (0, 1)])
)");
  std::filesystem::create_directories(folder / "torch/distributed");
  folder.write("torch/__init__.py", "");
  folder.write("torch/distributed/distributed_c10d.py", R"(import types
_world = types.SimpleNamespace(pg_map={})
def _update_default_pg(): _world.pg_map[0] = ("gloo", None)
def _new_process_group_helper(): pass
def is_initialized(): return bool(_world.pg_map)
def get_rank(): return 5
def get_world_size(): return 8
)");
  if (run_shell(folder.path(), "python3 -c 'import ctypes, sys; sys.exit(sys.version_info < (3, 10))'").status != 0)
    GTEST_SKIP() << "needs Python 3.10";
  const Outcome outcome = run(fmt::format("-- env LD_PRELOAD={} ASAN_OPTIONS=detect_leaks=0 python3 -B program.py",
                                          shell_word(WARPSTACK_ASAN_RUNTIME)));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(collectives(), ElementsAre("all-gather 64 int8 1/2", "send-receive 16 int8 1/2"));
  EXPECT_THAT(ranks(), ElementsAre(5));
  EXPECT_THAT(result().groups().at(9).ranks, ElementsAre(1, 5));
}

TEST(Ranks, AProcessLendsItsRankToOneGpuAndOnlyIfItsLauncherKnewOfAllRanks) {
  tracer::Ranks ranks(tracer::Membership{5, 8});
  ranks.note_kernel(0);
  ranks.note_kernel(1);
  EXPECT_EQ(ranks.of(0), 5);
  EXPECT_EQ(ranks.of(1), std::nullopt);
  ranks.note_collective(1, {1, 2});
  EXPECT_EQ(ranks.of(0), std::nullopt);
  EXPECT_EQ(ranks.of(1), 5);
  ranks.note_collective(1, {11, 16});
  ranks.note_collective(1, {3, 4});
  EXPECT_EQ(ranks.of(1), 11);
}

TEST(Detour, TheInstructionsThatNcclsFunctionsStartWithAreDecodedWholeOrNotAtAll) {
  using Bytes = std::vector<std::uint8_t>;
  const std::vector<std::pair<Bytes, std::optional<std::size_t>>> cases{
      {{0x55}, {}},                                // push rbp
      {{0x41, 0x57}, {}},                          // push r15
      {{0xf3, 0x0f, 0x1e, 0xfa}, {}},              // endbr64
      {{0x49, 0x89, 0xf6}, {}},                    // mov r14, rsi
      {{0x31, 0xc0}, {}},                          // xor eax, eax
      {{0x66, 0x0f, 0xef, 0xc0}, {}},              // pxor xmm0, xmm0
      {{0x48, 0x81, 0xec, 0x88, 1, 0, 0}, {}},     // sub rsp, 0x188
      {{0xc6, 0x44, 0x24, 0x0f, 0}, {}},           // mov byte [rsp+15], 0
      {{0x48, 0xb8, 1, 2, 3, 4, 5, 6, 7, 8}, {}},  // movabs rax, ...
      {{0x0f, 0xb6, 0x05, 1, 2, 3, 4}, 3},         // movzx eax, byte [rip+...]
      {{0x80, 0x3d, 1, 2, 3, 4, 0}, 2},            // cmp byte [rip+...], 0
      {{0xe8, 1, 2, 3, 4}, 1}};                    // call ...
  for (const auto& [code, distance_at] : cases) {
    EXPECT_EQ(instrument::decode_in_prologue(code), (instrument::HostInstruction{code.size(), distance_at}));
    EXPECT_EQ(instrument::decode_in_prologue(std::span(code).first(code.size() - 1)), std::nullopt);
  }
  for (const Bytes& return_or_short_branch : {Bytes{0xc3}, Bytes{0x74, 0x10}})
    EXPECT_EQ(instrument::decode_in_prologue(return_or_short_branch), std::nullopt);
}

}  // namespace
}  // namespace warpstack::test
