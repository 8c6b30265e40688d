#include <gmock/gmock.h>

#include "flash/limits.hpp"
#include "gpu/config/machines.hpp"
#include "run/simulate.hpp"
#include "run/spec.hpp"
#include "support/trace_builder.hpp"

namespace warpstack::test {
namespace {

using Settings = std::vector<std::string>;

constexpr Address matrix_base = 0x7d00'0000'0000;
constexpr int gemm_ctas = 8;
constexpr int gemm_rows = 32 * gemm_ctas;

/// As in a GEMM, each CTA goes along 32 rows, 512 bytes at a time, with a few loads in flight.
WarpProgram along_rows(Address first, int row_bytes) {
  return [=](int cta, int warp) {
    Lines lines;
    for (int n = 0; n < row_bytes / 512 * 8; ++n) {
      const Address address = first + Address{1} * (32 * cta + 8 * warp + n % 8) * row_bytes + n / 8 * 512;
      lines.push_back(
          fmt::format("{:04x} ffffffff 1 R{} LDG.E.128 1 R2 16 1 {:#x} 16", n % 4 * 16, 8 + n % 4 * 4, address));
    }
    return lines;
  };
}

/// Two matrices of 2 and 4 MiB.
const trace::Trace& two_gemms() {
  static const trace::Trace trace = [] {
    TraceBuilder builder;
    for (const int n : {1, 2}) {
      builder.add(trace::Allocation{trace::Allocation::Kind::tensor, matrix_base + n * 8 * mib,
                                    std::uint64_t{gemm_rows} * n * 8192, fmt::format("{}.weight", n)});
    }
    for (const int n : {1, 2})
      builder.kernel({.ctas = gemm_ctas, .threads = 128}, along_rows(matrix_base + n * 8 * mib, n * 8192));
    return builder.build();
  }();
  return trace;
}

struct FlashDesign {
  std::string layout;
  Settings flash;
  /// Takes away a reason for which more buffer may cost time.
  Settings held_with_buffer;
};

void PrintTo(const FlashDesign& design, std::ostream* out) { *out << design.layout << ' ' << design.flash.front(); }

/// A stack of 48 GB/s with 2 MiB of buffer, unless the overrides say otherwise.
flash::Profile small_stack(const FlashDesign& design, const Settings& more) {
  Settings all{"geometry.channels=2", "geometry.banks=16", "channel.rate=4000", "front_end.stack_buffer=2"};
  for (const Settings* part : {&design.flash, &more}) all.insert(all.end(), part->begin(), part->end());
  return flash::load_profile("ocp-grade2", all);
}

run::Result run_on(const FlashDesign& design, const Settings& more = {}, const std::string& rule = "*.weight") {
  static const gpu::Settings machine =
      gpu::load_machine("h100", {"gpc_sizes=[2,2]", "l2.slices=4", "l2.slice_size=64", "dram.channels=4"});
  const flash::Profile profile = small_stack(design, more);
  const gpu::FlashOptions flash =
      run::RunSpec{.place = {rule}, .layout = design.layout, .skip_baseline = true}.flash_options(profile.settings);
  return run::simulate(two_gemms(), machine, {.flash = &flash}, {}, nullptr, power::Choice{});
}

class BetterFlash : public testing::TestWithParam<FlashDesign> {};

// CTAs in step ask the same few banks. A buffer that is just too small puts them out of step, which saves 6%.
INSTANTIATE_TEST_SUITE_P(
    Designs, BetterFlash,
    testing::Values(FlashDesign{"row-major", {"front_end.prefetch=0"}, {"front_end.staggered=true"}},
                    FlashDesign{"row-major", {"front_end.prefetch=4096", "front_end.attachment=behind_hbm"}},
                    FlashDesign{"tiled", {"front_end.prefetcher=tensor_order"}}));

TEST_P(BetterFlash, IsNeverSlowerAndNeverBeatsItsBandwidth) {
  const std::vector<Settings> ladders{
      {"geometry.stacks=1", "geometry.stacks=2", "geometry.stacks=3", "geometry.stacks=8"},
      {"front_end.stack_buffer=0.5", "front_end.stack_buffer=1.25", "front_end.stack_buffer=3",
       "front_end.stack_buffer=16"},
      {"timing.read=20000", "timing.read=5000", "timing.read=4000", "timing.read=1000"}};
  for (const Settings& ladder : ladders) {
    double quickest = 1;
    for (const std::string& rung : ladder) {
      Settings chosen = rung.starts_with("front_end.") ? GetParam().held_with_buffer : Settings();
      chosen.push_back(rung);
      const double seconds = flash::to_seconds(run_on(GetParam(), chosen).total.duration);
      EXPECT_LE(seconds, 1.03 * quickest) << rung;
      quickest = std::min(quickest, seconds);
      const flash::PerLimit ceilings =
          flash::ceilings_of(small_stack(GetParam(), {rung}).settings, flash::Direction::read);
      EXPECT_GE(seconds, 6 * mib / ceilings[flash::lowest_of(ceilings)]) << rung;
    }
  }
}

TEST(Layouts, TilesFitABufferThatRowsOverflow) {
  const Settings tight{"front_end.stack_buffer=0.5"};
  const run::FlashResult rows = run_on({"row-major", tight}).flash.value();
  EXPECT_GT(rows.assessment.read_amplification, 2);
  EXPECT_EQ(rows.assessment.bottleneck.binding, flash::Limit::buffer);

  const run::FlashResult tiles = run_on({"tiled", tight}).flash.value();
  EXPECT_EQ(tiles.assessment.read_amplification, 1);
  EXPECT_EQ(tiles.placed.at(0).row_bytes, 8192);
  EXPECT_EQ(tiles.placed.at(1).row_bytes, 16384);
}

TEST(Layouts, APartOfAMatrixStartsWithAWholeTile) {
  const run::Result result = run_on({"tiled", {}}, {}, "2.weight@30%");
  EXPECT_EQ(result.flash->placed.at(0).bytes, 96 * 16384);
  EXPECT_EQ(result.total.counts[gpu::Counter::flash_read_sectors] * sector_bytes, result.memory.flash.bytes);
}

}  // namespace
}  // namespace warpstack::test
