// Large and hostile inputs under a cap on memory, which sanitizers cannot run with.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/program.hpp"
#include "support/temp_dir.hpp"
#include "support/trace_builder.hpp"

namespace warpstack::test {
namespace {

using testing::HasSubstr;

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  all.reserve(text.size() * times);
  for (std::size_t n = 0; n < times; ++n) all += text;
  return all;
}

class MemoryCap : public testing::Test {
 protected:
  [[nodiscard]] Outcome within(int megabytes, const std::string& command) const {
    return run_shell(folder.path(), fmt::format("ulimit -v {}; {}", 1000 * megabytes, command));
  }

  /// Streams of xz may follow each other, so a long file costs no time to make.
  void write_xz(const std::string& name, const std::string& start, const std::string& part, std::size_t parts,
                const std::string& end = "") {
    const auto packed = [&](const std::string& text) {
      folder.write("text", text);
      return run_shell(folder.path(), "xz -0 <text").out;
    };
    folder.write(name, packed(start) + repeated(packed(part), parts) + packed(end));
  }

  static std::string header(const Launch& launch) {
    const std::string text = kernel_text(launch, [](int, int) { return Lines{}; });
    return text.substr(0, text.find("#BEGIN_TB"));
  }

  void expect_refusal(const std::string& arguments, const std::string& cause) const {
    const Outcome outcome = within(1000, "warpstack " + arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << arguments;
  }

  TempDir folder;
};

TEST_F(MemoryCap, DecompressionBombsAreRefused) {
  write_xz("blank.traceg.xz", header({}), std::string(mib, '\n'), 10'000);
  expect_refusal("sim blank.traceg.xz", "64 MiB of text hold no instruction");
  write_xz("line.traceg.xz", header({}), std::string(mib, '0'), 10'000);
  expect_refusal("sim line.traceg.xz", "a line is longer than 16 MiB");
  write_xz("kernelslist.g", "", repeated("kernel\n", 100'000), 10'000);
  expect_refusal("sim kernelslist.g", "at most 16777216 commands");
  write_xz("comments.trace", "", repeated("# 1\n", 250'000), 10'000);
  expect_refusal("flash replay comments.trace", "16 MiB of text hold no row");
}

TEST_F(MemoryCap, AbsurdCountsAndEndlessFilesAreRefused) {
  folder.write("warps.traceg", "-grid dim = (1,1,1)\n-block dim = (4000000000,32,1)\n#\n");
  expect_refusal("sim warps.traceg", "a block must have 1 to 32768 threads");
  folder.write("self.toml", "extends = 'self.toml'\n");
  expect_refusal("machines self.toml", "makes a cycle");
  expect_refusal("flash bench --profile self.toml", "makes a cycle");
  folder.write("rows.csv", "name,cycles\n" + repeated("k,1\n", 3'000'000));
  expect_refusal("report -o r.html rows.csv", "at most 1048576 kernels");
  folder.write("cells.csv", "name,cycles" + std::string(40'000'000, ','));
  expect_refusal("report -o r.html cells.csv", "more than 1048576 cells");
  folder.write("list.json", R"({"kernels": [], "x": [)" + repeated("0,", 40'000'000));
  expect_refusal("report -o r.html list.json", "more than 4194304 values");
  expect_refusal("report -o r.html /dev/zero", "is not text");
}

TEST_F(MemoryCap, ARawTraceOfTenTimesTheCapIsReadWithItsCtasInterleaved) {
  std::string turn;
  for (int cta = 0; cta < 100; ++cta) {
    turn += fmt::format("{} 0 0 0 0010 ffffffff 0 STG.E 2 R4 R2 4 0{} 0\n", cta, repeated(" 0x00007f0000001000", 32));
  }
  write_xz("big.trace.xz", header({.ctas = 100}), repeated(turn, 100), 125);
  const Outcome outcome = within(80, "warpstack inspect big.trace.xz");
  EXPECT_THAT(outcome.out, HasSubstr("1,250,000 warp instructions")) << outcome.err;
}

TEST_F(MemoryCap, OneWarpOfMillionsOfInstructionsIsConvertedAndSimulated) {
  const std::string turn = "0000 ffffffff 1 R2 LDG.E 1 R4 4 1 0x10000 4 0\n0010 ffffffff 0 BRA 1 R2 0 0\n";
  write_xz("long.traceg.xz", header({}) + "#BEGIN_TB\nthread block = 0,0,0\nwarp = 0\ninsts = 4000000\n",
           repeated(turn, 20'000), 100, "#END_TB\n");
  const Outcome outcome = within(80, "warpstack convert long.traceg.xz -o long.wst && warpstack sim long.wst");
  EXPECT_THAT(outcome.out, HasSubstr("4,000,000 warp instructions")) << outcome.err;
}

TEST_F(MemoryCap, FlashFollowsThePagesTouchedAndNotTheCapacityOrTheTracesLength) {
  // Addresses are reserved for the whole capacity, so this looks at the memory in use.
  const Outcome outcome =
      within(1000, R"(awk 'BEGIN { for (n = 0; n < 2e6; ++n) print 1000 * n, 0, n % 999 * 2e6, 32, (n % 50 > 0) }' |
      warpstack flash replay - --set geometry.capacity=32768 --json -)");
  const nlohmann::json result = nlohmann::json::parse(outcome.out);
  EXPECT_EQ(result.at("completed"), 2'000'000);
  EXPECT_LT(result.at("host").at("peak_memory_bytes"), 80 * mib);
}

}  // namespace
}  // namespace warpstack::test
