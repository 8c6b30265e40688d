#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <random>

#include "host_gpu.hpp"
#include "support/input_error.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

constexpr Address granule = live::granule_bytes;

class LiveCapacity : public testing::Test {
 protected:
  /// Of a new file of zeros.
  Address map(const std::string& name, std::uint64_t bytes, bool is_writable = true) {
    std::filesystem::resize_file(folder.write(name, ""), bytes);
    return rig.emulator.map_file(folder / name, 0, bytes, is_writable);
  }
  /// What a kernel and its probe do.
  void store(Address address, char value) {
    *reinterpret_cast<char*>(address) = value;
    rig.access(address, live::Access::writes, 0);
  }
  char in_file(const std::string& name, std::uint64_t offset) {
    return static_cast<char>(std::ifstream(folder / name).seekg(static_cast<std::streamoff>(offset)).get());
  }
  [[nodiscard]] bool has_complained_of(std::string_view text) {
    return rig.emulator.update_record().error.text().find(text) != std::string_view::npos;
  }

  TempDir folder;
  LiveRig rig{{.overrides = {"front_end.cache=6"}}};
};

TEST_F(LiveCapacity, FilesFarLargerThanTheCacheKeepEveryByte) {
  constexpr std::uint64_t bytes = 6 * granule + 100;
  const std::array<Address, 2> files{map("0", bytes), map("1", bytes)};
  std::map<Address, char> expected;
  std::mt19937 random(3);
  for (int n = 0; n < 40; ++n) {
    const Address file = files[random() % 2];
    const Address address = file + random() % 7 * granule + random() % 2 * 99;
    rig.emulator.stage({address, address + 1});
    ASSERT_EQ(rig.launch({file}, live::Reach::parameters), live::Verdict::modeled);
    ASSERT_FALSE(rig.pages);
    ASSERT_EQ(*reinterpret_cast<char*>(address), expected[address]);
    if (n % 3 != 0) store(address, expected[address] = static_cast<char>(n));
  }
  rig.emulator.flush();
  for (const auto& [address, value] : expected) {
    const int file = rig.emulator.ranges().holding(address)->span.first == files[0] ? 0 : 1;
    EXPECT_EQ(in_file(std::to_string(file), address - files[file]), value);
  }
  EXPECT_EQ(std::filesystem::file_size(folder / "0"), bytes);
  EXPECT_EQ(rig.gpu.frames, 3);
  EXPECT_FALSE(rig.gpu.unmapped_under_kernel);
  EXPECT_GT(rig.counts()[live::Counter::evictions], 10);
}

TEST_F(LiveCapacity, WritesThatNoProbeSawSurviveEvictionAndAFlush) {
  const Address file = map("a", 8 * granule);
  std::map<Address, char> expected;
  std::mt19937 random(5);
  for (int n = 1; n < 30; ++n) {
    const Address offset = random() % (8 * granule);
    rig.emulator.stage({file + offset, file + offset + 1});
    *reinterpret_cast<char*>(file + offset) = expected[offset] = static_cast<char>(n);
  }
  rig.emulator.flush();
  for (const auto& [offset, value] : expected) EXPECT_EQ(in_file("a", offset), value);
  const std::uint64_t write_backs = rig.counts()[live::Counter::write_backs];
  rig.emulator.flush();
  EXPECT_EQ(rig.counts()[live::Counter::write_backs], write_backs);
}

TEST_F(LiveCapacity, APitchedCopyStagesAndProgramsTheGranulesOfItsRowsAndNoOthers) {
  const Address file = map("a", 3 * granule);
  EXPECT_TRUE(rig.emulator.prepare_copy({.destination = file, .bytes = 8, .rows = 2, .destination_pitch = 2 * granule})
                  .empty());
  rig.emulator.flush();
  EXPECT_EQ(rig.counts()[live::Counter::cache_misses], 2);
  EXPECT_EQ(rig.counts()[live::Counter::write_backs], 2);
}

TEST_F(LiveCapacity, ACollectiveHasItsBuffersStagedAndItsResultSaved) {
  const Address file = map("a", 8 * granule);
  const instrument::CollectiveCall call{.collective = {.kind = trace::Collective::Kind::all_gather,
                                                       .bytes = 2 * granule,
                                                       .source = file,
                                                       .destination = file + 5 * granule},
                                        .group = {.size = 2}};
  rig.emulator.stage_collective(call);
  *reinterpret_cast<char*>(file + 7 * granule - 1) = 7;
  rig.emulator.note_collective(call);
  rig.emulator.flush();
  EXPECT_EQ(rig.counts()[live::Counter::cache_misses], 3);
  EXPECT_EQ(rig.counts()[live::Counter::write_backs], 2);
  EXPECT_EQ(rig.counts()[live::Counter::untimed_collectives], 1);
  EXPECT_EQ(in_file("a", 7 * granule - 1), 7);
}

TEST_F(LiveCapacity, AnUnseenWriteToAReadOnlyFileIsAnError) {
  const Address file = map("a", 100, false);
  rig.emulator.stage({file, file + 1});
  *reinterpret_cast<char*>(file) = 7;
  EXPECT_THROW(rig.emulator.flush(), Failure);
  EXPECT_TRUE(has_complained_of("read-only range"));
  EXPECT_EQ(in_file("a", 0), 0);
}

TEST_F(LiveCapacity, AMissCostsReadsADirtyEvictionProgramsAndTheClockSparesWhatIsUsed) {
  const Address file = map("a", 8 * granule);
  const auto use = [&](Address n) { rig.emulator.stage({file + n * granule, file + n * granule + 1}); };
  use(0);
  rig.launch({file});
  store(file, 1);
  EXPECT_EQ(rig.counts()[live::Counter::page_reads], 128);
  EXPECT_GT(rig.counts()[live::Counter::busy_ps], 11'334'000);
  for (const Address n : {1, 2, 3, 1, 4, 1}) use(n);
  EXPECT_EQ(rig.counts()[live::Counter::cache_misses], 5);
  EXPECT_EQ(rig.counts()[live::Counter::page_writes], 128);
}

TEST_F(LiveCapacity, ALaunchPagesUnlessAllFilesFitOrItsPartWasStaged) {
  const Address small = map("small", granule);
  rig.launch({}, live::Reach::anywhere);
  EXPECT_FALSE(rig.pages);
  EXPECT_EQ(*reinterpret_cast<char*>(small), 0) << "a pointer in memory may lead there";
  const Address huge = map("huge", 64 * granule);
  EXPECT_EQ(rig.launch({huge + 5}, live::Reach::parameters), live::Verdict::modeled);
  EXPECT_TRUE(rig.pages);
  rig.emulator.stage({huge + 50 * granule, huge + 53 * granule});
  rig.launch({huge}, live::Reach::parameters);
  EXPECT_FALSE(rig.pages);
  rig.launch({huge}, live::Reach::anywhere);
  EXPECT_TRUE(rig.pages) << "nothing was promised of the small file";
  EXPECT_THROW(rig.emulator.prepare_copy({.source = huge, .bytes = 4 * granule}), Failure);
}

TEST_F(LiveCapacity, AFailedWriteBackKeepsTheDataAndBlocksLaunchesUntilAFlush) {
  const Address file = map("a", 2 * granule);
  rig.launch({file});
  store(file + granule, 7);
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{granule, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &full);
  EXPECT_THROW(rig.emulator.flush(), Failure);
  EXPECT_THROW(rig.emulator.remove(file), Failure);
  ::setrlimit(RLIMIT_FSIZE, &usual);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  EXPECT_EQ(rig.launch({file}), live::Verdict::refused);
  rig.emulator.flush();
  EXPECT_EQ(in_file("a", granule), 7);
  EXPECT_EQ(rig.launch({file}), live::Verdict::modeled);
}

TEST_F(LiveCapacity, ATruncatedFileIsAnErrorAndIsNotExtended) {
  const Address file = map("a", 2 * granule);
  rig.emulator.stage({file, file + 1});
  rig.launch({file});
  store(file, 7);
  std::filesystem::resize_file(folder / "a", 10);
  EXPECT_THROW(rig.emulator.stage({file + granule, file + granule + 1}), Failure);
  EXPECT_THROW(rig.emulator.flush(), Failure);
  EXPECT_EQ(std::filesystem::file_size(folder / "a"), 10);
}

TEST_F(LiveCapacity, AReadOnlyFileIsNeverWritten) {
  const Address file = map("a", 100, false);
  rig.launch({file});
  store(file, 7);
  EXPECT_THROW(rig.emulator.flush(), Failure);
  EXPECT_TRUE(has_complained_of("read-only range"));
  EXPECT_EQ(in_file("a", 0), 0);
}

TEST_F(LiveCapacity, FailuresRollBackAndUnregisteringWaitsForKernels) {
  const Address file = map("a", 100);
  for (const auto& [offset, bytes] : {std::pair<Address, Address>(0, 101), {99, 1}, {0, 0}, {~Address{0}, 2}}) {
    EXPECT_THROW(rig.emulator.map_file(folder / "a", offset, bytes, false), InputError);
  }
  EXPECT_THROW(rig.emulator.map_file(folder.path(), 0, 1, false), InputError);
  EXPECT_THROW(map("larger than the flash", Address{1025} << 30), InputError);
  EXPECT_EQ(rig.gpu.reservations, 1);
  rig.gpu.fails_next_map = true;
  EXPECT_THROW(rig.emulator.stage({file, file + 1}), Failure);
  EXPECT_EQ(rig.launch({file}), live::Verdict::modeled);
  EXPECT_EQ(rig.gpu.frames, 1);
  store(file + 99, 9);
  rig.emulator.remove(file);
  EXPECT_FALSE(rig.gpu.unmapped_under_kernel);
  EXPECT_EQ(in_file("a", 99), 9);
  EXPECT_EQ(map("b", 100), file) << "its addresses are free again";
}

TEST(LiveWriteBack, GranulesInAnyOrderCostOneProgramForEachPage) {
  TempDir folder;
  LiveRig rig({.profile = "ocp-grade2", .overrides = {"front_end.cache=2"}});
  std::filesystem::resize_file(folder.write("a", ""), 64 * granule);
  const Address file = rig.emulator.map_file(folder / "a", 0, 64 * granule, true);
  for (const Address n : {40, 8, 56, 24}) {
    rig.emulator.stage({file + n * granule, file + n * granule + 1});
    *reinterpret_cast<char*>(file + n * granule) = 1;
  }
  rig.emulator.flush();
  const flash::Settings& settings = rig.emulator.profile().settings;
  EXPECT_EQ(rig.counts()[live::Counter::page_writes], 4 * granule / settings.geometry.page_bytes);
  EXPECT_LT(rig.counts()[live::Counter::busy_ps], 4 * (settings.timing.erase + 4 * settings.timing.program).count());
}

TEST(LiveGate, NothingRunsUnmodelledBesideAFile) {
  TempDir folder;
  LiveRig rig({.allow_unmodeled = true});
  rig.emulator.map_file(folder.write("a", "x"), 0, 1, false);
  EXPECT_EQ(rig.launch({}, live::Reach::anywhere, "it is odd"), live::Verdict::refused);
}

}  // namespace
}  // namespace warpstack::test
