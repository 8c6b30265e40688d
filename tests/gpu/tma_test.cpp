#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "gpu/load_store/copy_lines.hpp"
#include "sass_bench.hpp"
#include "support/input_error.hpp"

namespace warpstack::test {
namespace {

using gpu::Counter;
using gpu::Stall;

constexpr Address full = 0x400;
constexpr Address map_place = 0x7c00'0000'0000;
constexpr int map_sectors = sectors_per_line;

class Tma : public testing::Test, public SassBench {
 protected:
  /// From issuing a load that hits in L2 to having waited for it.
  [[nodiscard]] static double round_trip(const SassBench& bench, int bytes) {
    const auto load = [&](Sass& code, int n) {
      code.expect_bytes(full, bytes).bulk_load(buffer, bytes, full).await(full, n % 2);
    };
    return bench.cycles_of(load, Sass().create(full, 1));
  }

  /// On a 256 x 256 tensor with a box of 64 x 8.
  [[nodiscard]] gpu::KernelRun run_tiles(const Sass& code) const {
    return run({.program = [&](int, int) { return code; }, .tensor_maps = {tensor_map_of({256, 256}, {64, 8})}});
  }
  static trace::TensorCopy tile_at(int column, int row) {
    return {.map_address = map_place, .mbarrier = full, .coordinates = {column, row}};
  }
  static Sass load_tile(int column, int row) {
    return Sass()
        .create(full, 1)
        .expect_bytes(full, 64 * 8 * 2)
        .tile("UTMALDG.2D", tile_at(column, row))
        .await(full, 0);
  }
};

TEST_F(Tma, ALoadTakesAnL2HitAndItsOwnLatencies) {
  const double l2 = sm_cycles_of_l2(settings.interconnect.request_latency + settings.l2.latency +
                                    settings.interconnect.reply_latency);
  EXPECT_NEAR(round_trip(*this, 128),
              l2 + settings.tma.start_latency + settings.tma.finish_latency + settings.sync.mbarrier_latency, 8);
}

TEST_F(Tma, EachFurtherLineTakesTheLineInterval) {
  const SassBench slow({"tma.line_interval=3"});
  EXPECT_NEAR((round_trip(slow, 8192) - round_trip(slow, 4096)) / 32, 3, 0.1);
}

TEST_F(Tma, CreditsLimitWhatIsInFlight) {
  EXPECT_GT(round_trip(SassBench({"tma.read_credits=8"}), 4096), 3 * round_trip(*this, 128));
}

TEST_F(Tma, ATileReadsItsRowsAndGoesRoundL1) {
  const gpu::Counts counts = run_tiles(load_tile(64, 8)).counts;
  EXPECT_EQ(counts[Counter::l2_read_sectors], 8 * 4 + map_sectors);
  EXPECT_EQ(counts[Counter::l1_read_sectors], 0);
}

TEST_F(Tma, ColumnsOutsideTheTensorAreFilledInAndStillCount) {
  EXPECT_EQ(run_tiles(load_tile(-32, 0)).counts[Counter::tma_read_sectors], 8 * 2 + map_sectors);
}

TEST_F(Tma, EachRowOutsideTheTensorReadsASectorOfZeros) {
  EXPECT_EQ(run_tiles(load_tile(-32, 253)).counts[Counter::tma_read_sectors], 3 * 2 + 5 + map_sectors);
  EXPECT_EQ(run_tiles(load_tile(256, 0)).counts[Counter::tma_read_sectors], 8 + map_sectors);
}

TEST_F(Tma, OnlyALoadReadsZeros) {
  for (const char* opcode : {"UTMASTG.2D", "UTMAPF.L2.2D"})
    EXPECT_EQ(run_tiles(Sass().tile(opcode, tile_at(0, 256))).counts[Counter::tma_read_sectors], map_sectors) << opcode;
}

TEST_F(Tma, RowsOfZerosQueueOnTheLinkOfTheirGpc) {
  const SassBench bench({"tma.zero_row_interval=4", "l2.partitions=1", "gpc_sizes=16"});
  const auto cycles = [&](int ctas) {
    const auto program = [](int, int) {
      return Sass().create(full, 1).expect_bytes(full, 64 * 128 * 2).tile("UTMALDG.2D", tile_at(0, 256)).await(full, 0);
    };
    const SassKernel kernel{.program = program, .ctas = ctas, .tensor_maps = {tensor_map_of({256, 256}, {64, 128})}};
    return bench.sm_cycles(bench.run(kernel).duration);
  };
  EXPECT_NEAR((cycles(16) - cycles(8)) / (8 * 128) / sm_cycles_of_l2(4), 1, 0.05);
}

TEST_F(Tma, ATensorMapIsAmongTheParametersThatTheLaunchHasBroughtIntoL2) {
  const SassKernel kernel{.program = [](int, int) { return Sass().op("UTMACCTL.PF [UR4]").at(map_place).pause(1000); }};
  const gpu::Counts counts = run_all(native_trace({kernel}), settings).front().counts;
  EXPECT_EQ(counts[Counter::l2_read_hits], map_sectors);
  EXPECT_EQ(counts[Counter::l2_read_misses], 0);
}

TEST_F(Tma, ATensorMapIsFetchedOnce) {
  EXPECT_EQ(run_tiles(load_tile(0, 0).tile("UTMAPF.L2.2D", tile_at(0, 8))).counts[Counter::descriptor_misses], 1);
}

TEST_F(Tma, PrefetchingTheTensorMapSavesARoundTrip) {
  const auto waited = [&](Address prefetched) {
    const Sass code = Sass().op("UTMACCTL.PF [UR4]").at(prefetched).pause(1000).append(load_tile(0, 0));
    return static_cast<double>(run_tiles(code).counts[Stall::mbarrier]);
  };
  EXPECT_NEAR(waited(map_place) / waited(map_place + 128), 0.55, 0.1);
}

TEST_F(Tma, APrefetchFillsL2AndSendsNothingBack) {
  const SassKernel kernel{.program = [](int, int) {
    return Sass().op("UBLKPF.L2 [UR4], UR6").with({0, buffer, 4096}).pause(2000);
  }};
  const gpu::Counts counts = run_all(native_trace({kernel}), settings).front().counts;
  EXPECT_GE(counts[Counter::dram_read_sectors], 4096 / sector_bytes);
  EXPECT_EQ(counts[gpu::Unit::sm_replies], 0);
}

TEST_F(Tma, StoresWriteAndReductionsAreAtomic) {
  EXPECT_EQ(run_tiles(Sass().tile("UTMASTG.2D", tile_at(0, 252))).counts[Counter::l2_write_sectors], 4 * 4);
  EXPECT_EQ(run_tiles(Sass().tile("UTMAREDG.2D.ADD", tile_at(0, 0))).counts[Counter::l2_atomic_sectors], 8 * 4);
}

TEST_F(Tma, ACommitGroupEndsWhenItsStoresHaveLeft) {
  constexpr int bytes = 16384;
  const auto store = [](Sass& code, int) {
    code.op("UBLKCP.G.S [UR4], [UR6], UR8").with({buffer, 0, bytes}).op("r0 | UTMACMDFLUSH").op("DEPBAR.LE SB0, 0x0");
  };
  EXPECT_NEAR(cycles_of(store) / (bytes / settings.interconnect.sm_request_width), 1.05, 0.05);
}

TEST_F(Tma, AKernelLastsUntilItsStoresHaveLanded) {
  const gpu::KernelRun stored = run(Sass().op("UBLKCP.G.S [UR4], [UR6], UR8").with({buffer, 0, 65536}));
  EXPECT_GT(sm_cycles(stored.duration - stored.launch_cost), 65536 / settings.interconnect.sm_request_width);
}

TEST_F(Tma, AMulticastReadsOnceAndCompletesInEveryCta) {
  const auto program = [](int cta, int) {
    Sass code = Sass().create(full, 1).expect_bytes(full, 4096).sync_cluster();
    if (cta == 0) code.bulk_load(buffer, 4096, full, 0b1111);
    return code.await(full, 0).sync_cluster();
  };
  EXPECT_EQ(run({.program = program, .ctas = 4, .cluster = 4}).counts[Counter::l2_read_sectors], 4096 / sector_bytes);
}

TEST_F(Tma, AMulticastToNobodyDoesNothing) {
  Sass code = Sass().create(full, 1).bulk_load(buffer, 4096, full);
  code.lines.back().text = "UBLKCP.S.G.MULTICAST [UR4], [UR6], UR8";
  EXPECT_EQ(run(code).counts[Counter::tma_read_sectors], 0);
}

TEST_F(Tma, AnAbsurdCopyIsRefused) {
  EXPECT_THAT(input_error_of([&] { return run(Sass().bulk_load(buffer, 1 << 30, full)); }),
              testing::HasSubstr("copies 1073741824 bytes"));
  EXPECT_THAT(input_error_of([&] { return run(load_tile(0, 0)); }), testing::HasSubstr("uses tensor map 0"));
}

std::multiset<Address> sectors_of(const trace::TensorMap& map, const trace::TensorCopy& copy) {
  Fifo<gpu::LineAccess> lines;
  gpu::append_tile(map, copy, lines);
  std::multiset<Address> sectors;
  for (; !lines.empty(); lines.pop()) {
    for (const int sector : SetBits(lines.front().sectors))
      sectors.insert(gpu::number_of(lines.front().line) * sectors_per_line + sector);
  }
  return sectors;
}

RC_GTEST_PROP(TensorTile, CoversTheSectorsOfItsElementsInsideTheTensor, ()) {
  const auto rank = *rc::gen::inRange<std::size_t>(1, 6);
  std::vector<int> sizes{16 * *rc::gen::inRange(1, 9)};
  std::vector<int> box{8 * *rc::gen::inRange(1, 9)};
  trace::TensorCopy copy{.coordinates = {std::int64_t{8} * *rc::gen::inRange(-4, 16)}};
  while (sizes.size() < rank) {
    copy.coordinates[sizes.size()] = *rc::gen::inRange(-1, 3);
    sizes.push_back(*rc::gen::inRange(1, 5));
    box.push_back(*rc::gen::inRange(1, 4));
  }
  const trace::TensorMap map(tensor_map_of(sizes, box));

  std::set<Address> expected;
  for (std::int64_t element = 0; element < map.tile_bytes / 2; ++element) {
    std::int64_t offset = 0;
    bool inside = true;
    for (std::int64_t d = 0, rest = element, stride = 2; d < std::ssize(sizes); rest /= box[d], stride *= sizes[d++]) {
      const std::int64_t place = copy.coordinates[d] + rest % box[d];
      inside &= place >= 0 && place < sizes[d];
      offset += place * stride;
    }
    if (inside) expected.insert((buffer + offset) / sector_bytes);
  }
  RC_ASSERT(std::ranges::equal(sectors_of(map, copy), expected));
}

TEST(TensorTile, OfIm2colIsConsecutivePixelsFromTheFiltersOffset) {
  auto bytes = tensor_map_of({16, 4, 4, 2}, {16, 1, 1, 1});
  bytes[8] |= 1;
  bytes[60] = 3 - 1;
  std::fill_n(&bytes[56], 4, 0);
  const Address first = buffer / sector_bytes;
  EXPECT_THAT(sectors_of(trace::TensorMap(bytes), {.im2col_offsets = 0x0101, .coordinates = {0, 2, 0, 0}}),
              testing::ElementsAre(first + 7, first + 9));
}

TEST(TensorTile, OfIm2colWrapsAtItsCornersAndReadsNoPadding) {
  auto bytes = tensor_map_of({16, 4, 4, 2}, {16, 1, 1, 1});
  bytes[8] |= 1;
  bytes[60] = 4 - 1;
  std::fill_n(&bytes[56], 4, 0xff);  // A filter of 3 x 3 with a padding of 1.
  const Address first = buffer / sector_bytes;
  EXPECT_THAT(sectors_of(trace::TensorMap(bytes), {.coordinates = {0, 1, 0, 0}}),
              testing::ElementsAre(first + 1, first + 2, first + 4));
}

}  // namespace
}  // namespace warpstack::test
