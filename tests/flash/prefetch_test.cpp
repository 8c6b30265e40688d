#include <rapidcheck/gtest.h>

#include <set>

#include "flash/matrix_layout.hpp"
#include "flash/page_cache/page_cache.hpp"
#include "flash/rig.hpp"

namespace warpstack::flash {
namespace {

/// Reads from a page cache of 256 frames, and waits for each round of reads.
struct Reader {
  explicit Reader(const Overrides& overrides) : settings(nominal(Overrides{"front_end.buffer=4"} + overrides)) {}

  void ask(std::uint64_t address, std::uint32_t bytes = page_size) {
    cache.submit({.arrival = now, .address = address, .bytes = bytes}, {.launch = launch});
  }
  void wait(Time more = {}) {
    while (cache.pending() > 0) now = cache.step();
    cache.advance(now += more);
  }
  /// As a GEMM does: a quarter of a page of each row at a time.
  void read_rows(std::uint64_t rows, std::uint64_t pages_in_row) {
    for (std::uint64_t column = 0; column < pages_in_row * page_size; column += page_size / 4, wait()) {
      for (std::uint64_t row = 0; row < rows; ++row) ask(row * pages_in_row * page_size + column, page_size / 4);
    }
  }
  /// One launch, which is followed by a long pause.
  std::int64_t misses_of(std::uint64_t first, std::uint64_t end) {
    const std::int64_t before = count(CacheCounter::misses);
    for (++launch; first < end; wait()) ask(first++ * page_size);
    wait(std::chrono::milliseconds(1));
    return count(CacheCounter::misses) - before;
  }
  [[nodiscard]] std::int64_t count(CacheCounter counter) const { return cache.counts()[counter]; }

  Settings settings;
  Device device{settings, Mode::reference};
  PageCache cache{settings, device};
  Time now{};
  std::uint64_t launch = 0;
};

const std::vector<Overrides> careful_prefetchers{{"front_end.prefetch=4096"}, {"front_end.prefetcher=tensor_order"}};

TEST(CarefulPrefetch, NeverThrashesWhereReadaheadDoes) {
  const auto pages_read = [](const Overrides& overrides, std::uint64_t rows) {
    Reader reader(overrides);
    reader.read_rows(rows, 8);
    return static_cast<double>(reader.count(CacheCounter::pages_taken_in)) / static_cast<double>(8 * rows);
  };
  EXPECT_GT(pages_read({"front_end.prefetcher=readahead", "front_end.prefetch=4096"}, 200), 1.4);
  for (const Overrides& overrides : careful_prefetchers) {
    for (const std::uint64_t rows : {100, 150, 200, 250}) EXPECT_LT(pages_read(overrides, rows), 1.1) << rows;
  }
}

TEST(CarefulPrefetch, RunsAheadOfManyRows) {
  Reader plain({});
  plain.read_rows(4, 256);
  for (const Overrides& overrides : careful_prefetchers) {
    Reader reader(overrides);
    reader.read_rows(4, 256);
    EXPECT_LT(reader.now, plain.now / 4);
  }
}

TEST(CarefulPrefetch, HoldsBackWhileItsPagesGoUnread) {
  Reader reader({"front_end.prefetch=64", "front_end.prefetch_on=miss"});
  for (std::uint64_t n = 0; n < 4000; ++n, reader.wait()) reader.ask(n * 100 * page_size);
  EXPECT_LT(reader.count(CacheCounter::prefetches), 4000 / 4);
}

TEST(TensorOrder, FetchesTheNextTensorWhileTheFlashIsIdleAndLearnsToSkipUnreadOnes) {
  Reader reader({"front_end.prefetcher=tensor_order"});
  // Each layer has a dense tensor of 64 pages, and experts of 1,000 pages of which only the last are read.
  for (std::uint64_t first = 0; first < 5000; first += 1064) {
    for (const std::uint64_t page : {first, first + 64}) reader.cache.start_tensor_at(page * page_size);
  }
  std::vector<std::int64_t> misses;
  for (std::uint64_t first = 0; first < 4000; first += 1064) {
    misses.push_back(reader.misses_of(first, first + 64));
    reader.misses_of(first + 1000, first + 1010);
  }
  EXPECT_GT(misses.front(), 0);
  EXPECT_EQ(misses.back(), 0);
  EXPECT_FALSE(reader.cache.holds_address((3 * 1064 + 150) * std::uint64_t{page_size}));
}

TEST(BlockPrefetch, FetchesTheAlignedBlockOfAMiss) {
  Reader reader({"front_end.prefetcher=block", "front_end.block.size=128"});
  EXPECT_EQ(reader.misses_of(13, 20), 2);
  EXPECT_EQ(reader.count(CacheCounter::pages_taken_in), 16);
}

TEST(StaggeredPages, SpreadReadsAPowerOfTwoApartOverTheChannels) {
  const auto duration = [](const char* staggered) {
    Reader reader({staggered});
    for (std::uint64_t n = 0; n < 64; ++n) reader.ask(n * same_channel * page_size);
    reader.wait();
    return reader.now;
  };
  EXPECT_LT(duration("front_end.staggered=true"), duration("front_end.staggered=false") / 3);
}

TEST(MatrixLayout, PutsATileInAPageOrAColumnInARun) {
  const MatrixLayout tiled(MatrixLayout::Order::tiled, 10, 32);
  EXPECT_EQ(tiled.place_of(31 * 10, 1280), 31);
  EXPECT_EQ(tiled.place_of(1, 1280), 32);
  // Of 128 rows, a column of 16-bit numbers takes two lines.
  const MatrixLayout transposed(MatrixLayout::Order::column_major, 10, 32);
  EXPECT_EQ(transposed.place_of(64 * 10, 1280), 1);
  EXPECT_EQ(transposed.place_of(1, 1280), 64 * 2);
}

RC_GTEST_PROP(MatrixLayout, GivesEachLineAPlaceOfItsOwnWithinItsExtent, ()) {
  const MatrixLayout layout(*rc::gen::element(MatrixLayout::Order::tiled, MatrixLayout::Order::column_major),
                            *rc::gen::inRange(0, 9), *rc::gen::inRange(1, 33));
  const auto size = *rc::gen::inRange<std::uint64_t>(1, 1500);
  std::set<std::uint64_t> places;
  for (std::uint64_t line = 0; line < size; ++line) {
    const std::uint64_t place = layout.place_of(line, size);
    const auto [first, end] = layout.extent_of(line, line + 1, size);
    if (place >= first && place < end && end <= size) places.insert(place);
  }
  RC_ASSERT(places.size() == size);
}

}  // namespace
}  // namespace warpstack::flash
