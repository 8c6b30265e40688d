#include "random_trace.hpp"

namespace warpstack::test {
namespace {

using gpu::Counter;

/// Each CTA is one tile of a scan. It publishes its own sum, reads earlier tiles one by one, and publishes the total.
class LookBack : public testing::Test, public SassBench {
 protected:
  struct Scan {
    int tiles = 4;
    /// How far each tile looked back under the tracer, at most.
    int traced_depth = 1;
    /// Each tile starts so much later than the one before.
    int stagger = 0;
    /// The tracer saw the CTAs draw their tiles in reverse order.
    bool is_reversed = false;
    int shared_bytes = 0;
  };

  LookBack() : SassBench(small_chip()) {}

  static Address status_of(int tile) { return buffer + static_cast<Address>(tile) * line_bytes; }

  static Sass code_of(const Scan& scan, int tile) {
    Sass code;
    code.go_to(8).op("ATOMG.E.ADD.STRONG.GPU PT, R8, [R6.64], R1").lanes(0);
    code.repeat(tile * scan.stagger / Sass::pause_cycles, [](Sass& wait, int) { wait.go_to(9).op("s10 | NOP"); });
    code.go_to(0).op("STG.E.STRONG.GPU [R2.64], R1").at(status_of(tile));
    if (tile == 0) return code.go_to(5);
    for (int back = 1; back <= std::min(tile, scan.traced_depth); ++back) {
      code.go_to(1).op("w0 | LDG.E.STRONG.GPU R1, [R4.64]").at(status_of(tile - back));
      code.op("m01 | ISETP.GE.AND P0, PT, R1, RZ, PT").op("@P0 BRA 0x10");
    }
    return code.op("STG.E.STRONG.GPU [R2.64], R1").at(status_of(tile));
  }

  static SassKernel kernel_of(const Scan& scan) {
    const auto cta_of = [=](int tile) { return scan.is_reversed ? scan.tiles - 1 - tile : tile; };
    const auto step_at = [&](int tile, std::size_t position) {
      const Sass code = code_of(scan, tile);
      const auto step = std::ranges::find(code.lines, position, &Sass::Line::position) - code.lines.begin();
      return trace::StepPlace{static_cast<std::uint64_t>(cta_of(tile)), 0, static_cast<std::uint64_t>(step)};
    };
    SassKernel kernel{.program = [=](int cta, int) { return code_of(scan, cta_of(cta)); },
                      .ctas = scan.tiles,
                      .shared_bytes = scan.shared_bytes};
    for (int tile = 0; tile + 1 < scan.tiles; ++tile) {
      kernel.flags.push_back({status_of(tile), false, {step_at(tile, 0)}, {{step_at(tile + 1, 1), 1}}});
      if (tile > 0) kernel.flags.back().writes.push_back(step_at(tile, 4));
    }
    return kernel;
  }

  [[nodiscard]] std::int64_t looks_in(const Scan& scan) const {
    return run(kernel_of(scan)).counts[Counter::l1_read_sectors];
  }
};

TEST_F(LookBack, DoesNotDependOnTheTracedDepth) {
  EXPECT_EQ(run(kernel_of({.traced_depth = 1})).duration, run(kernel_of({.traced_depth = 3})).duration);
}

TEST_F(LookBack, GoesPastTilesThatHaveNoTotalYet) { EXPECT_GT(looks_in({.traced_depth = 1}), Scan().tiles - 1); }

TEST_F(LookBack, EndsAtATileThatHasItsTotal) {
  EXPECT_EQ(looks_in({.traced_depth = 3, .stagger = 3000}), Scan().tiles - 1);
}

TEST_F(LookBack, TheFirstCtaToStartDrawsTheFirstTile) {
  const Scan in_order{.tiles = 3 * settings.sms(), .shared_bytes = 200 * kib};
  Scan reversed = in_order;
  reversed.is_reversed = true;
  const gpu::KernelRun late = run(kernel_of(reversed));
  EXPECT_EQ(late.counts[Counter::waived_waits], 0);
  EXPECT_EQ(late.duration, run(kernel_of(in_order)).duration);
}

/// Each lane updates a word by compare-and-swap.
class Swap : public testing::Test, public SassBench {
 protected:
  struct Update {
    std::string computes = "FADD R3, R2, R9";
    /// Between the words of neighbouring lanes.
    int stride = 4;
    int traced_turns = 1;
    int ctas = 1;
    /// Each CTA starts so much later than the one before.
    int stagger = 0;
  };

  Swap() : SassBench(small_chip()) {}

  [[nodiscard]] std::int64_t swaps_in(const Update& update) const {
    const auto program = [=](int cta, int) {
      Sass code;
      code.go_to(16).pause(cta * update.stagger);
      return code.repeat(update.traced_turns, [&](Sass& turn, int) {
        turn.go_to(0).op(update.computes).op("w0 | ATOMG.E.CAS.STRONG.GPU PT, R3, [R4.64], R2, R3");
        turn.at(buffer, update.stride).op("m01 | ISETP.NE.AND P0, PT, R2, R3, PT").op("@P0 BRA 0x0");
      });
    };
    const int sectors_each = update.stride == 0 ? 1 : sectors_per_line;
    return run({.program = program, .ctas = update.ctas}).counts[Counter::l2_atomic_sectors] / sectors_each;
  }
};

TEST_F(Swap, WithoutARivalSucceedsAtOnce) { EXPECT_EQ(swaps_in({.traced_turns = 5}), 1); }

TEST_F(Swap, LanesOnOneWordSucceedOneByOne) { EXPECT_EQ(swaps_in({.stride = 0}), trace::warp_size); }

TEST_F(Swap, FailsOnlyIfAnotherCtaCameBetween) {
  EXPECT_EQ(swaps_in({.ctas = 2, .stagger = 2000}), 2);
  EXPECT_GT(swaps_in({.ctas = 4}), 4);
}

TEST_F(Swap, AMaximumSeldomChangesItsWord) {
  EXPECT_LT(swaps_in({.computes = "FMNMX R3, R2, R9, !PT", .stride = 0}), trace::warp_size / 3);
}

TEST_F(Swap, ALoopThatProbesOtherWordsRunsAsTraced) {
  EXPECT_EQ(swaps_in({.computes = "IADD3 R4, R4, 0x4, RZ", .traced_turns = 5}), 5);
}

}  // namespace
}  // namespace warpstack::test
