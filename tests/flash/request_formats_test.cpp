#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "flash/replay/request_trace.hpp"
#include "support/input_error.hpp"

namespace warpstack::flash {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

RequestTrace trace_of(const std::string& text, RequestTrace::Options options = {}) {
  options.capacity = 1 << 30;
  const auto source = [text, offset = std::size_t{0}](std::span<char> buffer) mutable {
    const std::size_t size = text.copy(buffer.data(), buffer.size(), offset);
    offset += size;
    return size;
  };
  return {{"f", source}, options};
}

std::string drained(RequestTrace& trace) {
  std::string lines;
  while (const std::optional<Request> request = trace.next()) lines += to_trace_line(*request);
  return lines;
}

std::string in_mqsims_columns(const std::string& text, const RequestTrace::Options& options = {}) {
  RequestTrace trace = trace_of(text, options);
  return drained(trace);
}

std::string refusal_of(const std::string& text, const RequestTrace::Options& options = {}) {
  return test::input_error_of([&] { in_mqsims_columns(text, options); });
}

/// One request as each format spells it. `us` counts from a whole second.
std::string row_in(std::string_view format, std::uint64_t us, std::uint64_t sector, std::uint64_t sectors, bool reads) {
  const std::uint64_t offset = 512 * sector;
  const std::uint64_t bytes = 512 * sectors;
  const std::string seconds = fmt::format("{}.{:06}", 1'456'135'200 + us / 1'000'000, us % 1'000'000);
  const char letter = reads ? 'R' : 'W';
  if (format == "alibaba") return fmt::format("7,{},{},{},{}\n", letter, offset, bytes, 1'577'808'144'000'000 + us);
  if (format == "fiu")
    return fmt::format("{} 20782 gzip {} {} {} 6 0 56f11b711d91\n", 89'968'195'792'462 + 1000 * us, sector, sectors,
                       letter);
  if (format == "msr") {
    return fmt::format("{},hm,1,{},{},{},1234\n", 128'166'372'003'061'629 + 10 * us, reads ? "Read" : "Write", offset,
                       bytes);
  }
  if (format == "spc") return fmt::format("2,{},{},{},{}\n", sector, bytes, reads ? 'r' : 'w', seconds);
  if (format == "systor") return fmt::format("{}000,0.000806000,{},4,{},{}\n", seconds, letter, offset, bytes);
  std::string events;
  for (const char action : {'Q', 'G', 'D', 'C'})
    events +=
        fmt::format("  8,16   3  1  {}000  697  {}  {}S {} + {} [a b]\n", seconds, action, letter, sector, sectors);
  return events;
}

TEST(RequestFormats, RandomRequestsReadTheSameInEach) {
  std::mt19937_64 random(1);
  for (const char* format : {"alibaba", "blkparse", "fiu", "msr", "spc", "systor"}) {
    std::string text;
    std::string wanted;
    for (std::uint64_t n = 0, us = 0; n < 200; ++n, us += random() % 30'000) {
      const std::uint64_t sector = random() % 1'000'000;
      const std::uint64_t sectors = 1 + random() % 256;
      const bool reads = random() % 2 == 0;
      text += row_in(format, us, sector, sectors, reads);
      wanted += fmt::format("{} 0 {} {} {:d}\n", 1000 * us, sector, sectors, reads);
    }
    EXPECT_EQ(in_mqsims_columns(text), wanted) << format;
    EXPECT_EQ(in_mqsims_columns(text, {.given = {.format = &request_format_named(format)}}), wanted) << format;
  }
}

TEST(RequestFormats, AHeaderGivesTheColumnsAndTheirUnits) {
  for (const char* text : {"device_id,opcode,offset,length,timestamp\n0,R,1024,4096,50\n0,W,0,512,52\n",
                           "Size;Offset;IOType;LUN;Response;Timestamp\n4096;1024;R;0;0,1;7,5\n512;0;W;0;0,1;7,500002\n",
                           "time_us,dev,lba,size,op\n5,0,2,8,1\n7,0,0,1,0\n",
                           "# time(ms) device sector sectors op\n0.001 0 2 8 1\n0.003 0 0 1 0\n",
                           "Arrival Time (us) Device Start Sector Size Type\n5 0 2 8 1\n7 0 0 1 0\n",
                           "ts_ns,offset_bytes,size,is_write,latency\n0,1024,4096,0,9\n2000,0,512,1,9\n",
                           "Time (100ns),lba,size_bytes,op\n0,2,4096,R\n20,0,512,W\n"})
    EXPECT_EQ(in_mqsims_columns(text), "0 0 2 8 1\n2000 0 0 1 0\n") << text;
}

TEST(RequestFormats, TencentsZeroReadsAndItsSecondsGetAWarning) {
  RequestTrace trace = trace_of("1538323200,16,8,0,1063\n1538323201,32,0,1,1063\n1538323202,32,1,1,1063\n");
  EXPECT_EQ(drained(trace), "0 0 16 8 1\n2000000000 0 32 1 0\n");
  EXPECT_THAT(trace.warnings(), testing::ElementsAre(HasSubstr("skipped 1 row"), HasSubstr("whole seconds")));
}

TEST(RequestFormats, WhatCouldBeReadInTwoWaysIsRefusedWithTheOptionThatSettlesIt) {
  const std::pair<std::string, std::string> doubts[] = {
      {"timestamp,disk,offset,len,op\n5,0,0,8,R\n",
       "--time-unit, such as ns or us, for its times, and --sector-bytes 1"},
      {"timestamp,disk,lba,len,op\n5,0,0,8,R\n", "--time-unit"},
      {"time_ns,disk,offset,len,op\n5,0,0,8,R\n", "--sector-bytes 1"},
      {"time_ns,disk,lba,len,iotype\n5,0,0,8,1\n", "--format mqsim if 1 reads"},
      {"1600000000000000 0 0 4096 1\n", "--time-unit us"},
      {"1600000000000 0 0 8 1\n", "--time-unit ms"},
      {"128166372003061629 0 0 8 1\n", "--time-unit 100ns"},
      {"1600000000 0 0 8 1\n1600000000 0 0 8 1\n1600000001 0 0 8 1\n", "--time-unit s"},
      {"7,R,0,512,5\n", "--format alibaba"},
      {"100 0 64 R 8\n", "--format spc"},
      {"0.25 0 0 8 1\n", "--time-unit"},
      {"1538323200,16,8,0,1\n", "--format mqsim or --format tencent"},
      {"7,R,0,512,1600000000000005\n9,R,0,512,1600000000000006\n", "f:2: the device is 9, not 7; pass --merge-devices"},
      {"0 0 4000000000 16 1\n", "--wrap-addresses"}};
  for (const auto& [text, advice] : doubts) EXPECT_THAT(refusal_of(text), HasSubstr(advice)) << text;
  EXPECT_EQ(in_mqsims_columns("1600000000 0 0 8 1\n1600005000 0 0 8 1\n"), "0 0 0 8 1\n5000 0 0 8 1\n");
  EXPECT_THAT(refusal_of("7,R,0,512,1600000000000005\n", {.given = {.sector_bytes = 512}}),
              HasSubstr("nothing to change"));
}

TEST(RequestFormats, OptionsGiveTheUnits) {
  EXPECT_EQ(in_mqsims_columns("1600000000000000 0 1024 4096 1\n1600000000000003 0 0 512 0\n",
                              {.given = {.time_unit = 100ns, .sector_bytes = 1}}),
            "0 0 2 8 1\n300 0 0 1 0\n");
  EXPECT_EQ(in_mqsims_columns("1.000 0 0 8 1\n1.250 0 0 8 1\n", {.given = {.time_unit = 1ms}}),
            "0 0 0 8 1\n250000 0 0 8 1\n");
  EXPECT_EQ(in_mqsims_columns("1.456135200013118000e+09,0,R,0,0,512\n1.456135200013120000e+09,0,R,0,0,512\n"),
            "0 0 0 1 1\n2000 0 0 1 1\n");
  EXPECT_EQ(parse_time_unit("100ns"), 100ns);
  EXPECT_EQ(parse_time_unit("0.5 µs"), 500ns);
  for (const char* text : {"", "100", "0ns", "-1us", "2s", "nan ns"}) EXPECT_FALSE(parse_time_unit(text)) << text;
}

TEST(RequestFormats, LogsArePutInOrderAndCanBeNarrowedToADevice) {
  const std::string log = "device_id,opcode,offset,length,timestamp\n7,R,512,512,6\n9,R,0,512,1\n7,W,1024,512,4\n";
  EXPECT_EQ(in_mqsims_columns(log, {.only_device = 7}), "0 0 2 1 0\n2000 0 1 1 1\n");
  EXPECT_EQ(in_mqsims_columns(log, {.merge_devices = true}), "0 0 0 1 1\n3000 0 2 1 0\n5000 0 1 1 1\n");
}

TEST(RequestFormats, BlkparseGivesWhatWasIssuedOrElseWhatWasQueued) {
  const std::string queued = "8,0 0 1 0.000001000 5 Q R 16 + 4 [x]\n8,0 0 2 0.000002000 5 Q R 20 + 4 [x]\n";
  const std::string issued =
      "8,0 0 3 0.000003000 5 D R 16 + 8 [x]\n8,0 0 4 0.000004000 5 D FWS [x]\n8,0 0 5 0.000005000 5 D DS 0 + 8 [x]\n";
  const std::string summary = "CPU0 (8,0):\n Reads Queued: 2, 4KiB\t Writes Queued: 0, 0KiB\n";
  EXPECT_EQ(in_mqsims_columns("Input file sda.blktrace.0 added\n" + queued + issued + summary), "0 0 16 8 1\n");
  EXPECT_EQ(in_mqsims_columns(queued, {.only_device = parse_device("8,0")}), "0 0 16 4 1\n1000 0 20 4 1\n");
}

TEST(RequestFormats, WrappingKeepsEveryRequestAndItsSize) {
  RequestTrace trace = trace_of("0 0 64 16 1\n1 0 2097160 16 1\n2 0 4194300 16 0\n", {.wraps_addresses = true});
  EXPECT_EQ(drained(trace), "0 0 64 16 1\n1 0 8 16 1\n2 0 2097136 16 0\n");
  EXPECT_EQ(trace.wrapped(), 2);
}

}  // namespace
}  // namespace warpstack::flash
