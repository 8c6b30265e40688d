// The probes and the decoder together: a kernel's trace must hold what the executor does with the unpatched kernel.

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

#include "emulator/host_executor.hpp"
#include "instrument/patch.hpp"
#include "kernels.hpp"
#include "steps.hpp"
#include "trace/file.hpp"
#include "trace/trace.hpp"
#include "tracer/record/kernel_recorder.hpp"
#include "tracer/record/log_reader.hpp"
#include "tracer/record/logging_code.hpp"

namespace warpstack::test {
namespace {

class Recording : public WithKernels {
 protected:
  explicit Recording(const isa::Generation& generation = isa::hopper)
      : file_(&generation == &isa::hopper ? "kernels.cubin" : fmt::format("sm_{}.cubin", generation.nvcc_target)),
        gpu_(generation.architecture) {}

  /// The rings are so small that warps wait for room and positions wrap.
  void SetUp() override {
    WithKernels::SetUp();
    memory_.resize((place_.host_bytes() + tracer::log_layout::cursor_bytes) / 8);
    place_.host_memory = reinterpret_cast<Address>(memory_.data());
    place_.cursors = place_.host_memory + place_.host_bytes();
  }

  WarpSteps watch(const char* name, const HostLaunch& launch) {
    return steps_in(gpu_.watch(gpu_.load(module()), name, launch));
  }

  trace::Trace record(
      const char* name, const HostLaunch& launch, const std::function<void()>& on_record = [] {}) {
    tracer::Plan plan(isa::read_kernel(module(), name, disassembler()));
    // These kernels have no mbarriers, so the plan would not suspect a queue.
    for (tracer::Site& site : plan.sites)
      site.takes_from_queue = plan.code.instructions[site.position].opcode.is(isa::Op::ATOMG);
    isa::Cubin rewritten = module();
    tracer::add_logging(rewritten, plan, place_);

    trace::File file = trace::File::temporary("recorded");
    trace::TraceWriter writer([&](std::string_view bytes) { file.append(bytes); });
    trace::Kernel kernel{.grid = launch.grid, .block = launch.block, .cluster = cluster};
    std::ranges::fill(memory_, 0);
    tracer::LogRings rings(reinterpret_cast<std::byte*>(memory_.data()), place_);
    tracer::KernelRecorder recorder(plan, kernel, writer, std::bind_front(&tracer::LogRings::grant, &rings));
    const auto take = [&](const tracer::Record& record) {
      on_record();
      recorder.take(record);
    };
    tracer::LogReader reader(rings, plan, kernel.grid.volume(), take, [&] { recorder.serve_queue(); });
    gpu_.run(gpu_.load(rewritten), name, launch);
    reader.finish();
    const trace::WrittenKernel written = recorder.finish();
    writer.add({.action = kernel}, written);
    writer.finish();
    return trace::Trace(std::move(file));
  }

  [[nodiscard]] isa::Cubin module() const { return edited ? *edited : cubin(file_.c_str()); }

  std::optional<isa::Cubin> edited;
  trace::Dim3 cluster{1, 1, 1};

 private:
  std::string file_;
  HostExecutor gpu_;
  tracer::log_layout::Place place_{.ring_bytes = 1024};
  std::vector<std::uint64_t> memory_;
};

TEST_F(Recording, PathsMasksAndAddressesAreThoseOfTheOriginal) {
  std::vector<float> in(60);
  std::iota(in.begin(), in.end(), 0.F);
  std::vector<float> out(in.size());
  // The last warp of each CTA is partial, and the count cuts through another.
  const HostLaunch launch{
      .grid = {3, 3, 2}, .block = {21, 1, 2}, .parameters = parameters_of(in.data(), out.data(), 2.F, 50)};
  const trace::Trace trace = record("scale", launch);
  EXPECT_EQ(out[49], 98);
  EXPECT_EQ(out[50], 0);
  EXPECT_EQ(steps_in(trace), watch("scale", launch));

  const auto& kernel = std::get<trace::Kernel>(trace.commands()[0].action);
  EXPECT_EQ(kernel.shared_window, executor::DeviceMemory::shared_window);
  EXPECT_EQ(kernel.local_window, executor::DeviceMemory::local_window);
  EXPECT_EQ(trace.read_kernel(0)->cta_coordinate(16), (trace::Dim3{1, 2, 1}));
}

TEST_F(Recording, ALoopThatRereadsOneAddressKeepsEveryTurn) {
  const int one = 1;
  std::vector<int> out(64);
  const HostLaunch launch{.block = {64, 1, 1}, .parameters = parameters_of(&one, out.data(), 40)};
  const trace::Trace trace = record("reread", launch);
  EXPECT_EQ(out[63], 40);
  EXPECT_EQ(steps_in(trace), watch("reread", launch));
}

TEST_F(Recording, WaitsAreFoldedAndKeepWhatReleasedThem) {
  std::vector<int> flags{1, 0, 0, 0};
  const HostLaunch launch{.grid = {3, 1, 1}, .block = {64, 1, 1}, .parameters = parameters_of(flags.data())};
  const trace::Trace trace = record("relay", launch);
  EXPECT_EQ(flags[3], 4);

  // The last CTA waits longest, and the first not at all.
  const WarpSteps steps = steps_in(trace);
  flags = {1, 0, 0, 0};
  EXPECT_EQ(steps, watch("relay", launch));
  EXPECT_EQ(steps.at({2, 1}).size(), steps.at({0, 1}).size());
  // A lane that has to wait lets the others exit meanwhile, and the one turn of its loop before that stays.
  constexpr std::size_t turn = 4;
  for (const std::uint32_t cta : {1, 2}) EXPECT_EQ(steps.at({cta, 0}).size(), steps.at({0, 0}).size() + turn);

  const auto reader = trace.read_kernel(0);
  const auto opcode_at = [&](const trace::StepPlace& place) {
    return reader->code()
        .instructions[steps.at({place.cta, place.warp})[place.step].pc / isa::word_bytes]
        .opcode.text()
        .substr(0, 3);
  };
  std::vector<std::string> waits;
  for (const trace::Flag& flag : reader->flags()) {
    for (const auto& [load, seen] : flag.waits) {
      const trace::StepPlace& write = flag.writes[seen - 1];
      waits.push_back(fmt::format("{} {}.{} after {} {}.{}", opcode_at(load), load.cta, load.warp, opcode_at(write),
                                  write.cta, write.warp));
    }
  }
  EXPECT_THAT(waits,
              testing::UnorderedElementsAre("LDG 1.0 after STG 0.1", "LDG 1.1 after STG 0.1", "LDG 2.0 after STG 1.1",
                                            "LDG 2.1 after STG 1.1", "LDS 0.1 after STS 0.0", "LDS 1.1 after STS 1.0",
                                            "LDS 2.1 after STS 2.0"));
}

TEST_F(Recording, ALockThatOneThreadTakesForItsCtaKeepsOneAttempt) {
  int lock = 0;
  std::vector<int> counts(64);
  const trace::Trace trace = record(
      "lock_for_cta", {.grid = {4, 1, 1}, .block = {64, 1, 1}, .parameters = parameters_of(&lock, counts.data())});
  EXPECT_THAT(counts, testing::Each(4));
  const WarpSteps steps = steps_in(trace);
  for (const auto& [place, path] : steps) EXPECT_EQ(path.size(), steps.at({0, place.second}).size());
  const auto reader = trace.read_kernel(0);
  ASSERT_EQ(reader->flags().size(), 1);
  EXPECT_EQ(reader->flags()[0].waits.size(), 3);
}

TEST_F(Recording, ACtaThatRunsSlowlyStillGetsItsShareOfAQueue) {
  std::uint64_t queue = 0;
  std::array<int, 3> taken{};
  std::atomic<int> ticks = 0;
  const std::jthread ticker([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++ticks) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  });
  const HostLaunch launch{.grid = {3, 1, 1},
                          .block = {1, 1, 1},
                          .parameters = parameters_of(&queue, taken.data(), &ticks, 60, std::uint64_t{1})};
  watch("take_items", launch);
  EXPECT_LT(taken[0], 5);
  queue = 0;
  record("take_items", launch);
  EXPECT_THAT(taken, testing::Each(testing::AllOf(testing::Ge(16), testing::Le(23))));
}

class RecordingOn : public Recording, public testing::WithParamInterface<std::uint32_t> {
 protected:
  RecordingOn() : Recording(*isa::find_generation(GetParam())) {}

  /// Runs a kernel on an array with probes and without, and returns the array.
  template <class Value>
  std::vector<Value> expect_same(const char* name, HostLaunch launch, std::vector<Value> given, auto... parameters) {
    SCOPED_TRACE(name);
    std::vector<Value> values = given;
    launch.parameters = parameters_of(values.data(), parameters...);
    const WarpSteps watched = in_order(watch(name, launch));
    const std::vector<Value> expected = values;
    EXPECT_NE(expected, given);
    std::ranges::copy(given, values.begin());
    const trace::Trace trace = record(name, launch);
    EXPECT_EQ(values, expected);
    EXPECT_FALSE(std::get<trace::Kernel>(trace.commands()[0].action).lacks_ctas());
    EXPECT_EQ(first_difference(in_order(steps_in(trace)), watched), "");
    return values;
  }

  /// Where lanes part ways, those that wait for room in the log let the others go first.
  bool paths_take_turns = false;

 private:
  [[nodiscard]] WarpSteps in_order(WarpSteps warps) const {
    if (!paths_take_turns) return warps;
    for (auto& [place, steps] : warps) std::ranges::stable_sort(steps, {}, &SeenStep::mask);
    return warps;
  }
};
INSTANTIATE_TEST_SUITE_P(Generations, RecordingOn, testing::Values(80, 100, 120));

TEST_P(RecordingOn, ProbesChangeNoResultAndGiveTheExecutorsTrace) {
  expect_same("generic_spaces", {.grid = {2, 1, 2}, .block = {5, 3, 4}}, std::vector(256, 7));
  expect_same("jump_table", {.block = {40, 1, 1}}, std::vector(40, 0));
  expect_same("named_barriers", {.block = {128, 1, 1}}, std::vector(256, 0), 64);
  expect_same("relay", {.grid = {2, 1, 1}, .block = {64, 1, 1}}, std::vector{1, 0, 0});
}

TEST_P(RecordingOn, HardControlFlowKeepsItsMeaning) {
  for (const char* name : {"call_functions", "diverged_barrier"}) {
    const tracer::Plan plan(isa::read_kernel(module(), name, disassembler()));
    isa::Cubin rewritten = module();
    tracer::add_logging(rewritten, plan, {});
    EXPECT_NO_THROW(instrument::check_patch(plan.kernel, rewritten, disassembler())) << name;
  }
}

using RecordingOnAmpere = RecordingOn;
INSTANTIATE_TEST_SUITE_P(Generations, RecordingOnAmpere, testing::Values(80));

TEST_P(RecordingOnAmpere, AKernelMayKeepDataInTheStackPointersRegister) {
  const isa::KernelCode kernel = isa::read_kernel(module(), "jump_table", disassembler());
  isa::Assembler first(*kernel.generation);
  first.move(isa::stack_pointer, 3U);
  edited = module();
  std::vector<isa::Word> words = edited->elf().items<isa::Word>(kernel.sections[0].index);
  words[0] = first.words()[0];
  edited->replace_code(kernel.sections[0].index, words);
  expect_same("jump_table", {.block = {40, 1, 1}}, std::vector(40, 0));
}

using RecordingOnBlackwell = RecordingOn;
INSTANTIATE_TEST_SUITE_P(Generations, RecordingOnBlackwell, testing::Values(100, 120));

TEST_P(RecordingOnBlackwell, CancelledCtasAreNotMissed) {
  paths_take_turns = true;
  // The executor's 16 SMs hold two of these each.
  const std::vector<int> done_by = expect_same("take_over", {.grid = {40}, .block = {1024}}, std::vector(40, 0));
  EXPECT_THAT(done_by, testing::Each(testing::AllOf(testing::Ge(1), testing::Le(32))));
}

using RecordingWithTensorMemory = RecordingOn;
INSTANTIATE_TEST_SUITE_P(Generations, RecordingWithTensorMemory, testing::Values(100));

TEST_P(RecordingWithTensorMemory, APairsMmaKeepsItsShape) {
  constexpr std::uint32_t sums_in_fp32 = 1 << 4;
  constexpr std::uint32_t shape = 256 / 16 << 24 | 32 / 8 << 17 | sums_in_fp32;
  cluster = {2, 1, 1};
  paths_take_turns = true;
  const std::vector<float> sums =
      expect_same("pair_product", {.grid = {4}, .block = {128}}, std::vector(512, 0.F), shape);
  for (std::size_t n = 0; n < sums.size(); ++n) ASSERT_EQ(sums[n], n / 128 % 2 == 0 ? 32 : 64) << n;
}

TEST(RecordingOfABarrier, AWarpArrivesOnceWhenEachLaneHasComeOrExited) {
  const tracer::Plan plan(kernel_from({"NOP", "WARPSYNC.COLLECTIVE.ALL 0x60", "SHF.L.U32 R12, R12, 0x10, RZ",
                                       "LOP3.LUT R12, R12, 0xf, R10, 0xf8, !PT", "BAR.SYNC.DEFER_BLOCKING R12, R12",
                                       "ENDCOLLECTIVE", "EXIT"}));
  ASSERT_EQ(plan.sites.size(), 3);
  trace::File file = trace::File::temporary("recorded");
  trace::TraceWriter writer([&](std::string_view bytes) { file.append(bytes); });
  trace::Kernel kernel{.grid = {1}, .block = {trace::warp_size}};
  tracer::KernelRecorder recorder(plan, kernel, writer, {});
  const auto log = [&](std::uint64_t site, trace::LaneMask lanes) {
    std::vector<std::uint64_t> words{site << tracer::log_layout::thread_bits << 32, lanes};
    words.resize(plan.sites[site].lanes_at(0));
    words.insert(words.end(), trace::warp_size, 3);
    words.insert(words.end(), trace::warp_size, 64);
    recorder.take(tracer::Record(plan, words.data()));
  };
  log(0, trace::all_lanes);
  log(1, 0x0000'ffff);
  log(1, 0x00ff'0000);
  log(2, 0xff00'0000);
  log(2, 0x00ff'ffff);
  const trace::WrittenKernel written = recorder.finish();
  writer.add({.action = kernel}, written);
  writer.finish();

  const trace::Trace trace(std::move(file));
  const auto reader = trace.read_kernel(0);
  std::vector<trace::WarpCursor> warps(1);
  reader->open_cta(0, warps);
  std::vector<std::uint32_t> path;
  for (trace::Values values; !warps[0].done(); warps[0].advance()) {
    if (path.emplace_back(warps[0].step().instruction) != 4) continue;
    warps[0].read_values(values);
    EXPECT_EQ(trace::from_values<trace::NamedBarrier>(values), (trace::NamedBarrier{3, 64}));
  }
  EXPECT_THAT(path, testing::ElementsAre(0, 6, 1, 2, 3, 4, 5, 6));
}

TEST_F(Recording, AKernelRunsToItsEndWhenItsRecordsCannotBeKept) {
  const int one = 1;
  std::vector<int> out(32);
  EXPECT_THROW(
      record("reread", {.parameters = parameters_of(&one, out.data(), 30)}, [] { throw Failure("the disk is full"); }),
      Failure);
  EXPECT_EQ(out[0], 30);
}

TEST(CtaOrder, TheCtasOfAClusterAreTogether) {
  std::vector<std::uint64_t> positions;
  positions.reserve(12);
  for (std::uint32_t n = 0; n < 12; ++n)
    positions.push_back(tracer::position_of_cta({n % 3, n / 3, 0}, {3, 4, 1}, {1, 2, 1}));
  EXPECT_THAT(positions, testing::ElementsAre(0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11));
}

TEST(FlagLog, KeepsWritesThatNobodyReadOnlyIfReadsAreMissing) {
  for (const bool lacks_reads : {false, true}) {
    tracer::FlagLog log;
    log.add({8, {}, {0, 0, 4}, true});
    EXPECT_EQ(log.take_flags(false, lacks_reads).size(), lacks_reads ? 1 : 0);
  }
}

TEST(FlagLog, ALockWaitsForTheReleaseAndNotForItself) {
  using std::chrono::nanoseconds;
  tracer::FlagLog log;
  log.add({8, nanoseconds(50), {1, 0, 4}, false});
  log.add({8, nanoseconds(40), {1, 0, 4}, true});
  log.add({8, nanoseconds(30), {0, 0, 9}, true});
  log.add({8, nanoseconds(20), {0, 0, 4}, false});
  log.add({8, nanoseconds(10), {0, 0, 4}, true});
  log.add({16, nanoseconds(10), {0, 0, 5}, true});
  const trace::Flag expected{8, false, {{0, 0, 4}, {0, 0, 9}, {1, 0, 4}}, {{{1, 0, 4}, 2}}};
  EXPECT_THAT(log.take_flags(false), testing::ElementsAre(expected));
}

}  // namespace
}  // namespace warpstack::test
