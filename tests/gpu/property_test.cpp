#include <fmt/core.h>
#include <rapidcheck/gtest.h>

#include <array>
#include <list>
#include <set>

#include "gpu/cache/tag_array.hpp"
#include "gpu/load_store/coalescer.hpp"
#include "random_trace.hpp"
#include "support/alternatives.hpp"
#include "support/input_error.hpp"

namespace warpstack::test {
namespace {

using gpu::Counter;

class RandomTrace : public testing::TestWithParam<unsigned> {
 protected:
  const trace::Trace trace_ = random_trace(GetParam(), 60);
  const Bench bench_{small_chip()};

  void expect_conservation(const std::vector<gpu::KernelRun>& runs) const {
    ASSERT_EQ(runs.size(), trace_.commands().size());
    for (const gpu::KernelRun& run : runs) {
      const auto& kernel = std::get<trace::Kernel>(trace_.commands()[run.command].action);
      const gpu::Counts& counts = run.counts;
      EXPECT_EQ(counts[Counter::warp_instructions], kernel.warp_instructions);
      EXPECT_EQ(counts[Counter::ctas], kernel.traced_ctas);
      EXPECT_EQ(counts[Counter::l1_read_hits] + counts[Counter::l1_read_misses], counts[Counter::l1_read_sectors]);
      EXPECT_EQ(counts[Counter::l2_read_hits] + counts[Counter::l2_read_misses], counts[Counter::l2_read_sectors]);
      EXPECT_EQ(counts[Counter::l1_read_misses] + counts[Counter::local_read_misses],
                counts[Counter::l2_read_sectors] + counts[Counter::merged_read_sectors]);
      EXPECT_EQ(counts[Counter::l1_write_sectors] + counts[Counter::local_write_sectors],
                counts[Counter::l2_write_sectors] + counts[Counter::merged_write_sectors]);
      for (const auto& stall : gpu::all_stalls) EXPECT_GE(counts[stall.key], 0) << stall.name;
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Seeds, RandomTrace, testing::Range(0U, 8U));

TEST_P(RandomTrace, ConservesInstructionsAndSectors) { expect_conservation(run_all(trace_, bench_.settings)); }

TEST_P(RandomTrace, FinishesWithEveryQueueAtItsMinimum) {
  const Bench starved(
      small_chip({"l1.queue=1", "l1.read_credits=1", "l1.write_credits=1", "l1.request_buffer=0", "l1.return_queues=1",
                  "l1.ways=1", "l2.ways=1", "l2.slice_size=2", "dram.write_queue=1", "dram.reorder_depth=1",
                  "dram.banks=1", "fetch.code_size=1", "fetch.constant_lines=1", "gpc_cache.size=2",
                  "tensor.warpgroup_queue=1", "sm.ctas=1", "l1.mshrs=1", "l2.mshrs=1"}));
  expect_conservation(run_all(trace_, starved.settings));
}

TEST_P(RandomTrace, ConservesSectorsWithManyWaysAndPartitions) {
  const Bench large(small_chip({"gpc_sizes=[2,2,2,2]", "l2.slices=12", "l2.partitions=4", "l1.ways=64", "l2.ways=37"}));
  const auto runs = run_all(trace_, large.settings);
  expect_conservation(runs);
  EXPECT_TRUE(same_results(runs, run_all(trace_, large.settings, {.threads = 3})));
}

TEST_P(RandomTrace, GivesTheSameResultsOnAnyNumberOfThreads) {
  const auto alone = run_all(trace_, bench_.settings);
  EXPECT_TRUE(same_results(alone, run_all(trace_, bench_.settings)));
  EXPECT_TRUE(same_results(alone, run_all(trace_, bench_.settings, {.threads = 2})));
}

/// Only a window with many parts at work is shared out, and the small chip has too few.
TEST_P(RandomTrace, GivesTheSameResultsWhenThreadsShareEveryStep) {
  const Bench wide(small_chip({"gpc_sizes=[4,6,6]", "l2.slices=12"}));
  for (const trace::Trace& trace : {trace_, pipelined_trace(GetParam())}) {
    EXPECT_TRUE(same_results(run_all(trace, wide.settings), run_all(trace, wide.settings, {.threads = 3})));
  }
}

TEST_P(RandomTrace, GoesOnFromItsSavedStateAsIfUnbroken) {
  const gpu::Options options{.cold = GetParam() % 4 == 0};
  for (const auto& [trace, windows] : {std::pair(trace_, 37), {pipelined_trace(GetParam()), 3}}) {
    EXPECT_TRUE(same_results(run_with_breaks(windows, trace, bench_.settings, options),
                             run_all(trace, bench_.settings, options)));
  }
}

TEST_P(RandomTrace, WithCopiesHostMemoryAndContextsIgnoresThreadsAndBreaks) {
  const trace::Trace trace = hosted_trace(GetParam());
  const Bench wide(small_chip({"gpc_sizes=[4,6,6]", "l2.slices=12", "l2.slice_size=4", "host.fault_latency=5000"}));
  const auto alone = run_all(trace, wide.settings);
  EXPECT_GT(alone.at(0).counts[Counter::host_read_sectors], 0);
  EXPECT_TRUE(same_results(alone, run_all(trace, wide.settings, {.threads = 2})));
  EXPECT_TRUE(same_results(alone, run_with_breaks(29, trace, wide.settings)));
}

TEST_P(RandomTrace, OfAPipelineConservesSectorsAndIgnoresThreads) {
  const trace::Trace trace = pipelined_trace(GetParam());
  const auto alone = run_all(trace, bench_.settings);
  const gpu::Counts& counts = alone.at(0).counts;
  EXPECT_EQ(counts[Counter::tma_read_sectors], counts[Counter::l2_read_sectors] + counts[Counter::merged_read_sectors]);
  EXPECT_EQ(counts[Counter::tma_write_sectors], counts[Counter::l2_write_sectors]);
  EXPECT_TRUE(same_results(alone, run_all(trace, bench_.settings, {.threads = 2})));
}

TEST_P(RandomTrace, OfAPipelineFinishesWithEveryQueueAtItsMinimum) {
  const Bench starved(small_chip(
      {"tma.read_credits=1", "tma.write_credits=1", "tma.descriptors=1", "l1.queue=1", "tensor.warpgroup_queue=1"}));
  EXPECT_EQ(run_all(pipelined_trace(GetParam()), starved.settings).at(0).counts[Counter::ctas], 6);
}

TEST_P(RandomTrace, HasATimelineThatAddsUpAndChangesNothing) {
  const Time interval = std::chrono::nanoseconds(100 + 300 * GetParam());
  const auto runs = run_all(trace_, bench_.settings, {.timeline_interval = interval, .watched_warps = {{0, 0}}});
  EXPECT_TRUE(same_results(runs, run_all(trace_, bench_.settings)));
  for (const gpu::KernelRun& run : runs) {
    gpu::Counts sum;
    for (const gpu::Counts& counts : run.timeline) sum += counts;
    EXPECT_EQ(sum, run.counts);
    EXPECT_EQ(run.timeline.size(), divide_up(run.duration.count(), interval.count()));
  }
}

TEST_P(RandomTrace, ChargesEveryWarpCycleToAnInstruction) {
  for (const gpu::KernelRun& run : run_all(trace_, bench_.settings)) {
    gpu::InstructionCounts sum;
    for (const gpu::InstructionCounts& tally : run.instructions) sum += tally;
    std::int64_t cycles = 0;
    for (const auto& stall : gpu::all_stalls) cycles += run.counts[stall.key];
    EXPECT_EQ(sum.executed + sum.stalled, cycles);
  }
}

TEST_P(RandomTrace, AccountsForEveryCycleOfALoneWarp) {
  const gpu::KernelRun run = bench_.cold({}, [](int cta, int warp) {
    Lines lines = random_program(GetParam(), 200)(cta, warp);
    // Long enough for every load to finish, since a warp that has issued everything is no longer stalled.
    const Lines ending = Asm().at(2000).op("NANOSLEEP #100000").exit();
    lines.insert(lines.end(), ending.begin(), ending.end());
    return lines;
  });
  std::int64_t cycles = 0;
  for (const auto& stall : gpu::all_stalls) cycles += run.counts[stall.key];
  EXPECT_EQ(cycles, run.sm_active_cycles - bench_.settings.launch.cta_latency);
}

TEST(Parameters, EveryOneChangesSomeResult) {
  const Overrides base = small_chip({"fetch.code_size=8", "sm.warps=32", "gpc_sizes=[4,2]"});
  const trace::Trace trace = random_trace(1, 100);
  const trace::Trace pipelined = pipelined_trace(1);
  const trace::Trace dependent = native_trace({{.program = [](int, int) { return Sass(); }, .dependent_launch = true}});
  const Lines load = Asm().access("R2 = LDG.E R4", buffer, 4).exit();
  const trace::Trace reread = TraceBuilder().copy_to_device(buffer, 128).kernel({}, load).kernel({}, load).build();
  const trace::Trace uneven =
      TraceBuilder().kernel({.threads = 256, .stream = 1}, load).kernel({.ctas = 6, .stream = 2}, load).build();
  const trace::Trace hosted = hosted_trace(1);
  const auto load_outside = [](int, int) {
    Sass code = Sass()
                    .op("w0 | S2R R1, SR_CTAID.X")
                    .op("m01 | FFMA R1, R2, R4, R6", 8)
                    .create(0x400, 1)
                    .expect_bytes(0x400, 64 * 32 * 2);
    return code.tile("UTMALDG.2D", {.map_address = buffer, .mbarrier = 0x400, .coordinates = {0, 64}}).await(0x400, 0);
  };
  const trace::Trace outside =
      native_trace({{.program = load_outside, .tensor_maps = {tensor_map_of({64, 64}, {64, 32})}}});
  const std::array<std::pair<const trace::Trace&, gpu::Options>, 9> cases{
      {{dependent, {.cold = true}},
       {reread, {}},
       {uneven, {}},
       {outside, {}},
       {trace, {}},
       {pipelined, {}},
       {hosted, {}},
       {trace, {.cold = true}},
       {trace, {.launch = trace::LaunchKind::graph}}}};
  const gpu::Settings usual = gpu::load_machine("h100", base);
  std::vector<std::vector<gpu::KernelRun>> usual_runs;
  usual_runs.reserve(cases.size());
  for (const auto& [traced, mode] : cases) usual_runs.push_back(run_all(traced, usual, mode));

  // The case that showed one parameter is likely to show the next.
  std::size_t turn = 0;
  const auto changes_a_result = [&](const std::string& assignment) {
    Overrides overrides = base;
    overrides.push_back(assignment);
    bool changed = false;
    // A value that is refused shows nothing.
    input_error_of([&] {
      const gpu::Settings settings = gpu::load_machine("h100", overrides);
      for (std::size_t tried = 0; tried < cases.size() && !changed; ++tried) {
        changed = !same_results(usual_runs[turn], run_all(cases[turn].first, settings, cases[turn].second));
        if (!changed) turn = (turn + 1) % cases.size();
      }
    });
    return changed;
  };
  // These describe the machine in results, warnings and refusals, and are tested there.
  const std::set<std::string> labels{"compared", "sm.runs_unknown_opcodes", "name", "validated", "architecture"};
  // These decide what fits and what `dram.channels` is, and are tested with the memory plan.
  const std::set<std::string> package{"dram.stacks", "dram.stack_capacity", "dram.stack_channels", "dram.reserved"};
  for (const Parameter& parameter : usual.in.declared()) {
    // These need several GPUs, and run/collective_test.cpp does the same for them.
    const bool is_of_node = parameter.key.starts_with("node.") || parameter.key.starts_with("collective.");
    // These need Blackwell's code, and tensor_memory_test.cpp has a test for each.
    if (parameter.key.starts_with("tensor_memory.") || parameter.key == "launch.cancel_latency") continue;
    if (is_of_node || labels.contains(parameter.key) || package.contains(parameter.key)) continue;
    const std::vector<std::string> values = alternatives(parameter);
    EXPECT_TRUE(std::any_of(values.begin(), values.end(), [&](const std::string& value) {
      return changes_a_result(parameter.key + "=" + value);
    })) << parameter.key;
  }
}

RC_GTEST_PROP(CacheSet, AgreesWithAPlainLruList, (const std::vector<std::uint8_t>& lines)) {
  const int ways = *rc::gen::inRange(1, 41);
  gpu::TagArray tags(std::int64_t{ways} * line_bytes, ways);
  const gpu::CacheSet set = tags[0];
  std::list<gpu::LineAddress> by_age;
  for (const std::uint8_t number : lines) {
    const auto line = gpu::LineAddress{number % (ways + 8U)};
    const bool expected = std::erase(by_age, line) > 0;
    RC_ASSERT((set.find(line) != nullptr) == expected);
    if (!expected) static_cast<void>(set.replace(set.least_recently_used(), line));
    by_age.push_front(line);
    by_age.resize(std::min<std::size_t>(by_age.size(), ways));
  }
}

RC_GTEST_PROP(Coalescer, FindsExactlyTheSectorsThatLanesTouch, (std::uint16_t first, std::int8_t step)) {
  const int bytes = 1 << *rc::gen::inRange(0, 5);
  const int lanes = *rc::gen::inRange(1, 33);
  const trace::LaneAddresses addresses{.base = buffer + Address{16} * first,
                                       .stride = std::int64_t{bytes} * (step % 20)};
  std::set<Address> expected;
  for (int lane = 0; lane < lanes; ++lane) expected.insert(addresses[lane] / sector_bytes);

  gpu::LineAccesses accesses;
  gpu::coalesce(addresses, lanes, bytes, accesses);
  std::multiset<Address> found;
  for (const gpu::LineAccess& access : std::span(accesses.lines).first(accesses.count)) {
    for (const int sector : SetBits(access.sectors))
      found.insert(gpu::number_of(access.line) * sectors_per_line + sector);
  }
  RC_ASSERT(std::equal(found.begin(), found.end(), expected.begin(), expected.end()));
}

RC_GTEST_PROP(AddressHash, CoversEveryPlaceOnceInEachRound, (std::uint32_t round)) {
  const auto places = *rc::gen::inRange<std::uint32_t>(1, 200);
  std::set<std::uint32_t> seen;
  for (std::uint32_t n = 0; n < places; ++n)
    seen.insert(hashed_interleave(std::uint64_t{round} * places + n, places).unit);
  RC_ASSERT(seen.size() == places);
  RC_ASSERT(*seen.rbegin() == places - 1);
}

}  // namespace
}  // namespace warpstack::test
