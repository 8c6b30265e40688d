// Demand paging, with threads of the host as the warps.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "host_gpu.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

using live::Cell;
using testing::HasSubstr;

class LivePaging : public testing::Test {
 protected:
  static constexpr Address cache = 2 * mib;
  static constexpr Address bytes = 8 * cache + 104;
  static constexpr Address page = live::Paging::page_bytes;

  LivePaging() {
    std::filesystem::resize_file(folder.write("a", ""), bytes);
    file = rig.emulator.map_file(folder / "a", 0, bytes, true);
    rig.launch({file});
  }

  /// What a probe and its instruction do. Returns the word as it was.
  Cell add(Address offset, Cell amount) {
    const std::uint32_t kind = 3 | live::Access::reads | (amount == 0 ? 0 : live::Access::writes);
    live::PagedAccess access{.address = file + offset, .is_left = 1};
    Cell before = 0;
    while (on_paged_access(rig.world(), access, kind), access.goes != 0)
      before = live::platform::add(*reinterpret_cast<Cell*>(access.address), amount);
    return before;
  }

  /// Copies bytes as TMA does, with all their pages at once.
  std::vector<Cell> copy_in_bulk(Address offset, std::uint32_t size) {
    live::ThreadState thread;
    const live::Copy copy{.address = file + offset, .extra = size / 16};
    on_paged_copy(rig.world(), thread, copy, live::CopyForm::is_bulk);
    std::vector<Cell> words;
    for (Address at = 0; at < size; at += page)
      words.push_back(live::platform::load(*reinterpret_cast<Cell*>(copy.address + at)));
    on_paged_copy(rig.world(), thread, copy, live::CopyForm::is_bulk | live::CopyForm::is_issued);
    return words;
  }

  Cell in_file(Address offset) {
    Cell word = 0;
    std::ifstream(folder / "a")
        .seekg(static_cast<std::streamoff>(offset))
        .read(reinterpret_cast<char*>(&word), sizeof word);
    return word;
  }
  std::string error() { return std::string(rig.emulator.update_record().error.text()); }

  TempDir folder;
  LiveRig rig{{.overrides = {"front_end.cache=2"}}};
  Address file = 0;
};

TEST_F(LivePaging, WarpsThatContendForFramesLoseNoUpdateAndSeeNoOtherPage) {
  ASSERT_TRUE(rig.pages);
  // The upper half of each page's first word names the page.
  std::vector<Address> offsets;
  for (Address lap = 0; lap < 4; ++lap) {
    for (Address n = 0; n < 3; ++n) offsets.push_back(lap * cache + n * page);
  }
  for (const Address offset : offsets) add(offset, offset << 32);
  constexpr int warps = 3;
  constexpr int steps = 40;
  std::vector<std::jthread> threads;
  threads.reserve(warps);
  for (int warp = 0; warp < warps; ++warp) {
    threads.emplace_back([&, warp] {
      std::mt19937 random(warp);
      for (int step = 0; step < steps; ++step) {
        const Address offset = offsets[random() % offsets.size()];
        EXPECT_EQ(add(offset, 1) >> 32, offset);
        if (step % 8 != 0) continue;
        const Address first = offset / cache * cache;
        const std::vector<Cell> words = copy_in_bulk(first, 3 * page);
        for (Address n = 0; n < 3; ++n) EXPECT_EQ(words[n] >> 32, first + n * page);
      }
    });
  }
  threads.clear();
  rig.emulator.flush();
  Cell updates = 0;
  for (const Address offset : offsets) updates += in_file(offset) - (offset << 32);
  EXPECT_EQ(updates, warps * steps);
}

TEST_F(LivePaging, AMissReadsItsPagesAndOnlyAChangedPageIsProgrammed) {
  add(0, 0);
  add(8, 0);
  add(cache, 5);
  add(0, 0);
  EXPECT_EQ(in_file(cache), 5);
  const live::Counts counts = rig.counts();
  EXPECT_EQ(counts[live::Counter::page_faults], 3);
  EXPECT_EQ(counts[live::Counter::page_reads], 3 * page / LiveRig::page);
  EXPECT_EQ(counts[live::Counter::page_writes], page / LiveRig::page);
  EXPECT_GT(counts[live::Counter::busy_ps], rig.emulator.profile().settings.timing.program.count());
}

TEST_F(LivePaging, ChangesSurviveAsTheCacheChangesHandsAndTheFileKeepsItsSize) {
  add(bytes - 8, 3);
  rig.emulator.prepare_copy({.destination = file + bytes - 8, .bytes = 8});
  *reinterpret_cast<Cell*>(file + bytes - 8) += 4;
  rig.launch({file});
  EXPECT_EQ(add(bytes - 8, 1), 7);
  rig.emulator.remove(file);
  EXPECT_EQ(in_file(bytes - 8), 8);
  EXPECT_EQ(std::filesystem::file_size(folder / "a"), bytes);
}

TEST_F(LivePaging, AFileAtAFreedAddressDoesNotShowTheOldPages) {
  std::filesystem::resize_file(folder.write("b", ""), bytes);
  rig.emulator.map_file(folder / "b", 0, bytes, false);
  add(0, 9);
  rig.emulator.remove(file);
  std::filesystem::resize_file(folder.write("c", ""), bytes);
  ASSERT_EQ(rig.emulator.map_file(folder / "c", 0, bytes, true), file);
  rig.launch({file});
  EXPECT_EQ(add(0, 0), 0);
}

TEST_F(LivePaging, AFullDiskStopsTheKernelAndKeepsWhatWasFlushed) {
  add(cache, 1);
  rig.emulator.flush();
  add(cache, 1);
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{cache, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &full);
  EXPECT_THROW(add(0, 0), std::runtime_error);
  ::setrlimit(RLIMIT_FSIZE, &usual);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  EXPECT_THAT(error(), HasSubstr("cannot write: File too large"));
  EXPECT_EQ(in_file(cache), 1);
  EXPECT_EQ(rig.launch({file}), live::Verdict::refused);
}

TEST_F(LivePaging, ATruncatedFileStopsTheKernel) {
  std::filesystem::resize_file(folder / "a", cache);
  EXPECT_THROW(add(cache, 0), std::runtime_error);
  EXPECT_THAT(error(), HasSubstr("it was truncated while mapped"));
}

TEST_F(LivePaging, AnAddressOutsideEveryFileStopsTheKernel) {
  EXPECT_THROW(add(round_up(bytes, cache), 0), std::runtime_error);
  EXPECT_THAT(error(), HasSubstr("no file is mapped at"));
}

TEST_F(LivePaging, ACopyThatNeedsAFrameTwiceStopsTheKernel) {
  EXPECT_THROW(copy_in_bulk(0, cache + page), std::runtime_error);
  EXPECT_THAT(error(), HasSubstr("the cache is too small for one warp"));
}

}  // namespace
}  // namespace warpstack::test
