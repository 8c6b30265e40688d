#include "tune/measurements.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "support/input_error.hpp"
#include "support/paths.hpp"
#include "support/temp_dir.hpp"

namespace warpstack::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using tune::Measurements;

std::string refusal_of(const std::string& rows) {
  return input_error_of([&] { Measurements::parse(std::string(tune::measurements_header) + rows, "m.csv"); });
}

TEST(Measurements, OfTheFirstFormatCanStillBeRead) {
  const Measurements all = Measurements::read(fixture_path("measurements-1.csv"));
  EXPECT_EQ(all.find("card", "name")->text, "Made-up GPU");
  EXPECT_THAT(all.find("sm_clock", "spinning")->numbers, ElementsAre(1754.8));
  EXPECT_EQ(all.find("sm_clock", "spinning")->unit, "MHz");
  EXPECT_THAT(all.find("cta_replacement", "last_act=nothing warps=1 p10;p50;p90")->numbers, ElementsAre(280, 350, 410));
  EXPECT_EQ(all.find("sm_clock", "idle"), nullptr);
  EXPECT_TRUE(all.cases_of("absent").empty());
}

TEST(Measurements, AreReadAsPeopleSaveThem) {
  TempDir folder;
  for (const char* text : {
           "benchmark,case,value,unit\nb,c p1;p2,1.5 2,ns",
           "\xef\xbb\xbf\"Benchmark\",\"Case\",\"Value\",\"Unit\"\r\n\"b\",\"c p1;p2\",\"1.5 2\",\"ns\"\r\n,,,\r\n",
           "sep=;\nOur H100\n\nbenchmark;case;value;unit\n# first run\nb;\"c p1;p2\";1,5 2;ns;;\n",
           "unit\tvalue\tnote\tcase\tbenchmark\nns\t +1.5  2e0 \t\tc p1;p2\tb\n",
           "benchmark,case,value,unit\nb,c p1;p2,1.5 2,ns\nbenchmark,case,value,unit\nb,c p1;p2,1.50 2,ns\n",
       }) {
    const Measurements all = Measurements::read(folder.write("m.csv", text));
    ASSERT_NE(all.find("b", "c p1;p2"), nullptr) << text;
    EXPECT_THAT(all.find("b", "c p1;p2")->numbers, ElementsAre(1.5, 2)) << text;
    EXPECT_EQ(all.find("b", "c p1;p2")->unit, "ns");
  }
}

TEST(Measurements, ThatAreMalformedNameTheirLine) {
  EXPECT_THAT(refusal_of("a,b,1,ns\na,c,fast,ns\n"), HasSubstr("m.csv:3: 'fast' is not a number"));
  EXPECT_THAT(refusal_of("a,b,\"1,979\",MHz\n"), HasSubstr("m.csv:2: '1,979' is not a number"));
  EXPECT_EQ(refusal_of("a,b,1,5,ns\n"), "m.csv:2: has 5 cells under 4 headings; a cell that holds ',' needs quotes");
  EXPECT_EQ(refusal_of("a,b,1,ns\na,c,2"), "m.csv:3: has 3 cells under 4 headings; the file may be cut off");
  EXPECT_EQ(refusal_of("a,\"b,1,ns\n"), "m.csv:2: a quote is not closed; the file may be cut off");
  EXPECT_EQ(refusal_of("a,b,1,ns\n\na,b,2,ns\n"), "m.csv:4: a 'b' differs from the same row at m.csv:2; keep one");
  EXPECT_EQ(refusal_of("a,b,1,ns\na,b,1,us\n"), "m.csv:3: a 'b' differs from the same row at m.csv:2; keep one");
  EXPECT_EQ(refusal_of(""), "m.csv: holds no measurements");
  EXPECT_THAT(input_error_of([] { Measurements::parse("a,b,1,ns\n", "m.csv"); }), HasSubstr("m.csv: has no header"));
}

TEST(Measurements, WithSemicolonsRefuseAPointThatCouldGroupThousands) {
  const auto refusal = [](const std::string& rows) {
    return input_error_of([&] { Measurements::parse("benchmark;case;value;unit\n" + rows, "m.csv"); });
  };
  EXPECT_EQ(refusal("a;b;1.979;MHz\na;c;4.5;ns\n"), "no error");
  EXPECT_THAT(refusal("a;b;1.979;MHz\na;c;4,5;ns\n"),
              HasSubstr("m.csv:3: numbers have both decimal points and commas"));
}

TEST(Measurements, PastTheLimitAreRefused) {
  TempDir folder;
  const auto endless = folder.write("m.csv", std::string(9 << 20, 'x'));
  EXPECT_THAT(input_error_of([&] { Measurements::read(endless); }), HasSubstr("is longer than"));
  EXPECT_THAT(input_error_of([] { Measurements::read("/dev/zero"); }), HasSubstr("is not text"));
}

RC_GTEST_PROP(Measurements, AreReadOrRefusedWhateverTheyHold, ()) {
  const auto rows = *rc::gen::container<std::string>(rc::gen::elementOf(std::string(",,,,\n\n\" #1.e-a")));
  const std::string outcome = refusal_of(rows);
  RC_ASSERT(outcome == "no error" || outcome.starts_with("m.csv:"));
  RC_ASSERT(outcome.find('\n') == std::string::npos);
}

}  // namespace
}  // namespace warpstack::test
