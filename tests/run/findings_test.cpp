#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <nlohmann/json.hpp>

#include "base/lists.hpp"
#include "findings/find.hpp"
#include "flash/profiles/profiles.hpp"
#include "gpu/config/machines.hpp"
#include "gpu/load_store/coalescer.hpp"
#include "output/report.hpp"
#include "output/source_files.hpp"
#include "reading_model.hpp"
#include "support/node_builder.hpp"
#include "support/paths.hpp"
#include "support/temp_dir.hpp"
#include "support/trace_builder.hpp"

namespace warpstack::findings {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A trace's run on a small machine, with its findings.
struct Explained {
  explicit Explained(trace::Trace its_trace, gpu::Options its_options = {})
      : trace(std::move(its_trace)), options(std::move(its_options)) {}

  [[nodiscard]] Run as_run() const { return {trace, machine, options, result}; }
  [[nodiscard]] std::vector<Finding> estimated() const { return find_causes(as_run()); }
  [[nodiscard]] std::vector<Finding> measured() const { return measure_gains(as_run()); }
  [[nodiscard]] std::string written_by(void (*write)(const output::Report&, const TextSink&)) const {
    std::string text;
    write({.trace = trace, .settings = machine, .options = options, .result = result, .findings = estimated()},
          [&](std::string_view piece) { text += piece; });
    return text;
  }
  /// The share of the time that this run saves against a slower one.
  [[nodiscard]] double gain_over(const Explained& slow) const {
    return 1 - to_nanoseconds(result.total.duration) / to_nanoseconds(slow.result.total.duration);
  }

  trace::Trace trace;
  gpu::Options options;
  gpu::Settings machine = gpu::load_machine("h100", {"gpc_sizes=[2,2]"});
  run::Result result = run::simulate(trace, machine, options);
};

std::vector<std::string_view> kinds_of(const std::vector<Finding>& findings) {
  return list_of<std::string_view>(findings, &Finding::kind);
}

/// A loop of one shared load, whose lanes are `stride` bytes apart, and of its use.
test::Lines shared_loads(int stride, int trips = 64) {
  test::Lines lines;
  for (int trip = 0; trip < trips; ++trip) {
    lines.push_back(fmt::format("0000 ffffffff 1 R2 LDS 1 R4 4 1 0x0 {}", stride));
    lines.emplace_back("0010 ffffffff 1 R3 FADD 2 R2 R3 0");
  }
  lines.emplace_back("0020 ffffffff 0 EXIT 0 0");
  return lines;
}

trace::Trace kernel_of(const test::Lines& lines, const test::Launch& launch = {.ctas = 4, .threads = 512}) {
  return test::TraceBuilder().kernel(launch, lines).build();
}

TEST(Findings, AReplayGainsWhatTheRepairedKernelDoes) {
  const Explained slow(kernel_of(shared_loads(32)));
  const Explained fixed(kernel_of(shared_loads(4)));
  const std::vector<Finding> found = slow.measured();
  ASSERT_THAT(kinds_of(found), ElementsAre("bank_conflicts"));
  EXPECT_TRUE(found[0].is_replayed);
  EXPECT_NEAR(found[0].gain, fixed.gain_over(slow), 1e-6);
  EXPECT_THAT(found[0].text(), HasSubstr("at pc 0x0000. These accesses take 8.0 wavefronts per request where 1.0"));
  EXPECT_FALSE(slow.estimated().at(0).is_replayed);
  EXPECT_THAT(fixed.measured(), IsEmpty());
}

TEST(Findings, ALaterLevelGetsOnlyWhatTheEarlierLeaves) {
  const Explained slow(kernel_of(shared_loads(32, 256), {.ctas = 1, .threads = 512}));
  const std::vector<Finding> found = slow.measured();
  ASSERT_THAT(kinds_of(found), ElementsAre("bank_conflicts", "idle_sms"));
  EXPECT_LT(found[0].gain + found[1].gain, 1);
}

TEST(Findings, LaunchesOfOneFunctionShareAFindingAndARow) {
  test::TraceBuilder builder;
  builder.kernel({.ctas = 4, .threads = 512, .name = "quick"}, shared_loads(4));
  for (const int ctas : {4, 8, 4}) builder.kernel({.ctas = ctas, .threads = 512, .name = "slow"}, shared_loads(32));
  const Explained run(builder.build());
  const auto findings = nlohmann::json::parse(run.written_by(output::write_json)).at("findings");
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0]["name"], "slow");
  EXPECT_EQ(findings[0]["launches"], 3);
  EXPECT_THAT(run.written_by(output::write_summary),
              testing::ContainsRegex("2 +slow +2 .*\n +3 +slow +1 .*\n +1 +quick +1 "));
  EXPECT_THAT(run.written_by(output::write_all_kernels),
              testing::ContainsRegex("1 +quick .*\n +2 +slow .*\n +3 +slow .*\n +4 +slow "));
}

TEST(Findings, AKernelThatAnotherHidesGainsNothing) {
  const Explained run(test::TraceBuilder()
                          .kernel({.threads = 32, .stream = 1, .name = "long"}, shared_loads(4, 2048))
                          .kernel({.ctas = 3, .threads = 256, .stream = 2, .name = "hidden"}, shared_loads(32))
                          .build());
  for (const Finding& finding : run.measured()) EXPECT_LT(finding.gain, 0.03) << finding.text();
}

TEST(Findings, ExposedCommunicationGainsTheTimeOfItsCollectives) {
  test::NodeBuilder with(2);
  test::NodeBuilder without(2);
  for (const std::uint32_t rank : {0, 1}) {
    with.on(rank).sleep(4096).call(trace::Collective::Kind::all_gather, mib).sleep(4096);
    without.on(rank).sleep(4096).sleep(4096);
  }
  const Explained slow(with.build());
  const std::vector<Finding> found = slow.measured();
  ASSERT_THAT(kinds_of(found), ElementsAre("exposed_communication"));
  EXPECT_NEAR(found[0].gain, Explained(without.build()).gain_over(slow), 0.01);
  EXPECT_NEAR(found[0].gain, slow.estimated().at(0).gain, 0.02);
}

TEST(Findings, FlashGainsWhatItsBaselineShows) {
  run::ReadingModel model;
  model.tensor("weight", run::weights, mib);
  const trace::Trace trace = model.read({run::weights, 64}).build();
  const flash::Profile profile = flash::load_profile("nominal", {});
  gpu::FlashOptions flash{.settings = profile.settings, .rules = {flash::PlaceRule::parse("weight")}};
  const Finding known = Explained(trace, {.flash = &flash}).estimated().at(0);
  EXPECT_EQ(known.kind, "flash_memory");
  EXPECT_TRUE(known.is_replayed);
  flash.skips_baseline = true;
  const Explained alone(trace, {.flash = &flash});
  EXPECT_FALSE(alone.estimated().at(0).is_replayed);
  EXPECT_NEAR(alone.measured().at(0).gain, known.gain, 1e-6);
}

TEST(SourceView, ALoadIsChargedWithTheWaitForIt) {
  const test::Lines lines{"0000 ffffffff 1 R2 LDG.E 1 R4 4 1 0x10000 128", "0010 ffffffff 1 R6 LDS 1 R4 4 1 0x0 4",
                          "0020 ffffffff 1 R3 FADD 2 R2 R6 0", "0030 ffffffff 0 EXIT 0 0"};
  const Explained run(kernel_of(lines, {}), {.profiles_stalls = true});
  const auto code = nlohmann::json::parse(run.written_by(output::write_json)).at("source").at(0).at("instructions");
  EXPECT_GT(code[2]["stalls"]["global_memory"], 300);
  EXPECT_EQ(code[0]["caused_stalls"], code[2]["stalls"]["global_memory"]);
  EXPECT_FALSE(code[1].contains("caused_stalls"));
  EXPECT_EQ(code[0]["sectors"], 32);
  EXPECT_EQ(code[0]["excess_sectors"], 28);
}

TEST(SourceView, AccountsForEveryStallAndChangesNone) {
  const auto keep = [](const trace::Kernel& kernel) {
    return kernel.warp_instructions < 20'000 && !kernel.cooperative;
  };
  const trace::Trace trace = trace::Trace::open(test::source_path("examples/features.wst"), keep);
  const gpu::Settings machine = gpu::load_machine("h100", {});
  const run::Result viewed = run::simulate(trace, machine, {.threads = 2, .profiles_stalls = true});
  EXPECT_EQ(viewed.total.counts, run::simulate(trace, machine).total.counts);
  gpu::StallCounts all;
  for (const run::FunctionProfile& function : viewed.functions) {
    for (const gpu::StallCounts& stalls : function.details.stalls) all += stalls;
  }
  all.waited[gpu::Stall::issued] = viewed.total.counts[gpu::Stall::issued];
  for (const auto& stall : gpu::all_stalls)
    EXPECT_EQ(all.waited[stall.key], viewed.total.counts[stall.key]) << stall.name;
  EXPECT_GT(all.caused, all.waited[gpu::Stall::global_memory] / 2);
}

TEST(SourceView, ReadsOnlySourceFiles) {
  test::TempDir folder;
  folder.write("a.cu", "one\r\ntwo\n");
  folder.write("secret", "key\n");
  std::filesystem::create_symlink(folder / "secret", folder / "link.cu");
  EXPECT_THAT(output::lines_of_source("/elsewhere/src/a.cu", std::array{folder.path()}), ElementsAre("one", "two"));
  for (const char* name : {"secret", "link.cu", "gone.cu"})
    EXPECT_THAT(output::lines_of_source(folder / name, {}), IsEmpty());
}

RC_GTEST_PROP(Coalescing, KeepsTheBytesAndStaysWithinTheLines, ()) {
  const int bytes = 1 << *rc::gen::inRange(0, 5);
  const int lanes = *rc::gen::inRange(1, 33);
  const int items = *rc::gen::element(40, 400, 40'000);
  trace::LaneAddresses addresses{.strided = false};
  for (Address& address : addresses.listed)
    address = Address{1} * bytes * *rc::gen::resize(100, rc::gen::inRange(0, items));
  gpu::LineAccesses before;
  gpu::coalesce(addresses, lanes, bytes, before);
  gpu::LineAccesses after = before;
  gpu::make_consecutive(addresses[0] / bytes, after);
  int sectors = 0;
  for (const gpu::LineAccess& access : std::span(after.lines).first(after.count)) {
    sectors += gpu::count_of(access.sectors);
    RC_ASSERT(access.sectors <= all_sectors);
    RC_ASSERT(std::ranges::count(std::span(before.lines).first(before.count), access.line, &gpu::LineAccess::line) ==
              1);
  }
  RC_ASSERT(sectors == before.needed_sectors);
}

}  // namespace
}  // namespace warpstack::findings
