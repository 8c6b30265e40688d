// `warpstack trace` from end to end, with the real injected library in a program on the emulated driver.

#include "tracing.hpp"

namespace warpstack::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Tracing, RecordsKernelsCopiesAndAllocationsAndPassesOutputAndStatusThrough) {
  const Outcome outcome = trace("double fail");
  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.out, "2\n");
  EXPECT_THAT(outcome.err, testing::MatchesRegex("warpstack: run.wst: 1 kernel, [0-9]+ warp instructions\n"));
  EXPECT_THAT(files(), ElementsAre("run.wst"));

  const trace::Trace recorded = result();
  EXPECT_THAT(recorded.warnings(), testing::IsEmpty());
  ASSERT_EQ(recorded.commands().size(), 4);
  const auto& allocation = std::get<trace::Allocation>(recorded.commands()[0].action);
  EXPECT_EQ(std::get<trace::Copy>(recorded.commands()[1].action).destination, allocation.address);
  EXPECT_EQ(std::get<trace::Kernel>(recorded.commands()[2].action).name, "scale");
  EXPECT_EQ(std::get<trace::Allocation>(recorded.commands()[3].action),
            (trace::Allocation{trace::Allocation::Kind::release, allocation.address, 4}));
  EXPECT_EQ(run_shell(folder.path(), "warpstack sim run.wst").status, 0);
}

TEST_F(Tracing, LaunchesAreChosenByNumberNameAndRange) {
  EXPECT_EQ(trace("ranges", "--range 'out*'").out, "32\n");
  EXPECT_THAT(ctas(), ElementsAre(2, 3));
  EXPECT_THAT(of_kernels(&trace::Kernel::ranges),
              ElementsAre(ElementsAre("outer"), ElementsAre("outer", "inn\u00e9r")));
  trace("ranges", "--profiler-range --kernel 2");
  EXPECT_THAT(ctas(), ElementsAre(4));
  EXPECT_THAT(of_kernels(&trace::Kernel::id), ElementsAre(2));
}

TEST_F(Tracing, ASampleRecordsRepresentativesAndRunsEveryLaunch) {
  const Outcome outcome = trace("repeats", "--sample");
  EXPECT_EQ(outcome.out, "2048\n");
  EXPECT_THAT(outcome.err, HasSubstr("sampled: they stand for 3 more"));
  // The first four launches each follow something else.
  EXPECT_THAT(ctas(), ElementsAre(1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 2));
  EXPECT_THAT(of_kernels(&trace::Kernel::registers_per_thread), testing::Each(testing::Gt(0)));
  EXPECT_THAT(result().warnings(), testing::IsEmpty());
  EXPECT_THAT(run_shell(folder.path(), "warpstack sim run.wst").err, HasSubstr("sampled: 8 of 11 kernels"));
}

TEST_F(Tracing, TracedAndUntracedLaunchesShareTheirVariables) {
  EXPECT_EQ(trace("variables", "--kernel 1,3").out, "100\n201\n302\n3\n");
  EXPECT_THAT(of_kernels(&trace::Kernel::id), ElementsAre(1, 3));
}

TEST_F(Tracing, EventsBecomeEdgesAndAttributesAreKept) {
  trace("streams");
  EXPECT_THAT(order(), ElementsAre("1@2", "2@3", "3@3<1"));
  EXPECT_EQ(of_kernels(&trace::Kernel::cluster).back(), (trace::Dim3{3, 1, 1}));
  EXPECT_THAT(of_kernels(&trace::Kernel::shared_bytes), ElementsAre(0, 0, 64));
}

TEST_F(Tracing, ANonBlockingStreamIsMarked) {
  trace("streams");
  const trace::Trace recorded = result();
  std::vector<bool> marks;
  for (const trace::Command& command : recorded.commands()) {
    if (std::holds_alternative<trace::Kernel>(command.action)) marks.push_back(command.non_blocking);
  }
  EXPECT_THAT(marks, ElementsAre(true, false, false));
}

TEST_F(Tracing, AGraphRunsOnceWithItsOrderAndItsChanges) {
  EXPECT_EQ(trace("graph").out, "8\n96\n");
  EXPECT_THAT(order(), ElementsAre("2@2", "1@3", "3@2<1", "2@2", "1@3<3", "4@2<1"));
  EXPECT_THAT(of_kernels(&trace::Kernel::launch), testing::Each(trace::LaunchKind::graph));
  EXPECT_EQ(trace("graph", "--kernel 6").out, "8\n96\n");
  EXPECT_THAT(ctas(), ElementsAre(4));
}

TEST_F(Tracing, AnUpdateKeepsWhichNodesAreEnabledAndWhatTheyAreCalled) {
  const Outcome outcome = trace("updated-graph");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "5\n175\n");
  EXPECT_THAT(ctas(), ElementsAre(1, 1, 1));
}

TEST_F(Tracing, EachCommandKnowsItsGpu) {
  trace("double second-gpu streams");
  const trace::Trace recorded = result();
  ASSERT_EQ(recorded.devices_with_kernels().size(), 2);
  const trace::Device second = recorded.devices()[1];
  EXPECT_EQ(second.name, "Emulated GPU");
  EXPECT_EQ(second.sms, 2);
  const trace::Trace part = recorded.on_device(second);
  const auto is_kernel = [](const trace::Command& one) { return std::holds_alternative<trace::Kernel>(one.action); };
  EXPECT_EQ(std::ranges::count_if(part.commands(), is_kernel), 3);
}

TEST_F(Tracing, AGraphRunsOnceOnADriverThatIgnoresTheSwap) {
  const Outcome outcome = run("-- " + program("graph"), "EMULATOR_IGNORES_CHANGES=1");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "8\n96\n");
  EXPECT_THAT(result().warnings(), testing::Contains(HasSubstr("does not let warpstack take a graph's place")));
}

TEST_F(Tracing, ThreadsAndChildProcessesGoIntoOneTrace) {
  const Outcome outcome = run("-- sh -c " + shell_word(program("threads") + " && " + program("double leave")));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(order(), ElementsAre("1@2", "1@3", "1@4", "1@5"));
  EXPECT_THAT(result().warnings(), testing::IsEmpty());
  EXPECT_THAT(files(), ElementsAre("run.wst"));
}

TEST_F(Tracing, FinishedKernelsSurviveACrashAnInterruptAndAFullDisk) {
  for (const auto& [ending, status] : {std::pair("crash", 137), {"interrupt", 130}, {"fill-disk double double", 1}}) {
    SCOPED_TRACE(ending);
    std::filesystem::remove(folder / "run.wst");
    const Outcome outcome = trace(std::string("double ") + ending);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(ctas(), ElementsAre(1));
    EXPECT_THAT(result().warnings(), ElementsAre(HasSubstr("did not finish")));
    if (status == 1) {
      EXPECT_THAT(outcome.err, testing::ContainsRegex("kernel 2 .scale. is not traced: .*cannot write"));
      EXPECT_EQ(outcome.out, "2\n2\n2\n");
    }
  }
}

TEST_F(Tracing, AKernelThatCannotBeRewrittenRunsUnchangedAndIsNamed) {
  const Outcome outcome = trace("other-architecture double");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "7\n2\n");
  EXPECT_THAT(outcome.err, HasSubstr("kernel 1 (scale) is not traced: its code is for sm_75"));
  EXPECT_THAT(ctas(), ElementsAre(0, 1));
  const Outcome simulated = run_shell(folder.path(), "warpstack sim run.wst");
  EXPECT_EQ(simulated.status, 0) << simulated.err;
  EXPECT_THAT(simulated.err, HasSubstr("0 of the 1 CTAs of kernel 1"));
}

TEST_F(Tracing, ProbesThatPassTheirTestLeaveNoSignOfIt) {
  const Outcome outcome = run("-- " + program("double double"), "WARPSTACK_TEST_PROBES=1");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "2\n2\n");
  EXPECT_THAT(ctas(), ElementsAre(1, 1));
}

TEST_F(Tracing, ProbesThatFailTheirTestStayOutOfTheProgram) {
  const Outcome outcome = run("-- " + program("double"), "WARPSTACK_TEST_PROBES=1 EMULATOR_UNDOES_REWRITING=1");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "2\n");
  EXPECT_THAT(outcome.err, HasSubstr("does not work on this GPU, as a test kernel shows: the driver ran it unchanged"));
  EXPECT_THAT(outcome.err, HasSubstr("(scale) is not traced: the tracer failed its test"));
}

TEST_F(Tracing, ADriverThatIgnoresTheSubstituteIsNoticed) {
  const Outcome outcome = run("-- " + program("double"), "EMULATOR_IGNORES_CHANGES=1");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("is not traced: the driver ran it unchanged"));
}

TEST_F(Tracing, EachObstacleHasItsMessageAndLeavesAnOlderTraceAlone) {
  struct Case {
    std::string arguments, variables;
    int status;
    const char* message;
  };
  const std::string runs = "-- " + program("double");
  for (const Case& one : std::vector<Case>{
           {"-- " + program(""), "", 1, "the program launched no kernel, so run.wst was not written"},
           {"--kernel gemm " + runs, "", 1, "no kernel that the options select"},
           {runs, "EMULATOR_HAS_PROFILER=1", 1, "another profiler is attached"},
           {runs, "EMULATOR_REFUSES_CALLBACK=307", 1, "CUPTI refuses its callback number 307"},
           {runs, "CUDA_INJECTION64_PATH=/opt/other.so", 1, "another profiler is attached"},
           {runs, "WARPSTACK_NVDISASM=/nowhere", 1, "WARPSTACK_NVDISASM is '/nowhere', which is not a program"},
           {"--kernel 5-2 " + runs, "", 2, "rising range"},
           {"-- ./absent", "", 2, "no such program"},
           {"-- cat run.wst", "", 2, "part of the command"},
           {"", "", 2, "-- COMMAND is required"}}) {
    SCOPED_TRACE(one.message);
    folder.write("run.wst", "older");
    const Outcome outcome = run(one.arguments, one.variables);
    EXPECT_EQ(outcome.status, one.status);
    EXPECT_THAT(outcome.err, HasSubstr(one.message));
    EXPECT_EQ(read_file(folder / "run.wst"), "older");
    EXPECT_THAT(files(), ElementsAre("run.wst"));
  }
}

TEST_F(Tracing, AMissingDriverIsNamed) {
  folder.write("libcuda.so.1", "not a library");
  const Outcome outcome = run("-- true", "LD_LIBRARY_PATH=.");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("this needs NVIDIA's driver"));
}

TEST_F(Tracing, TheProgramGetsItsArgumentsAsTheyWereGiven) {
  EXPECT_EQ(run(R"(-- printf '<%s>' '[a,b]' '' -o -- 'x y' '"q"' --help)").out,
            R"(<[a,b]><><-o><--><x y><"q"><--help>)");
}

}  // namespace
}  // namespace warpstack::test
