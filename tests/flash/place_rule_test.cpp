#include "flash/place_rule.hpp"

#include <gmock/gmock.h>

#include "support/input_error.hpp"

namespace warpstack::flash {
namespace {

std::pair<std::uint64_t, std::uint64_t> bounds_of(const char* text) {
  const PlaceRule rule = PlaceRule::parse(text);
  return {rule.least, rule.most};
}

TEST(PlaceRules, ReadSizesHoweverTheyAreTyped) {
  for (const char* text : {"size>=16MiB", "size >= 16 MiB", "SIZE>=16mib", "size>=16777216", "size>16777215B",
                           "size>=0x1000000", "size>=0.015625GiB"}) {
    EXPECT_EQ(bounds_of(text).first, 16 * mib) << text;
  }
  EXPECT_THAT(bounds_of("size<2KB"), testing::Pair(0, 1999));
  EXPECT_THAT(bounds_of("size=1KiB"), testing::Pair(1024, 1024));
}

TEST(PlaceRules, ReadRangesWithAnEndOrASize) {
  EXPECT_THAT(bounds_of("0x1000-0x3000"), testing::Pair(0x1000, 0x2fff));
  EXPECT_THAT(bounds_of("0X1000 + 8KiB"), testing::Pair(0x1000, 0x2fff));
}

TEST(PlaceRules, ChooseAllocationsByOrder) {
  const PlaceRule rule = PlaceRule::parse("allocation=2-3");
  EXPECT_FALSE(rule.chooses_allocation(1, 2));
  EXPECT_TRUE(rule.chooses_allocation(3, 1));
}

TEST(PlaceRules, TakeAnythingElseAsAGlobOfWholeNames) {
  EXPECT_TRUE(PlaceRule::parse("*.mlp.*.weight").chooses_name("layers.0.mlp.up.weight"));
  EXPECT_TRUE(PlaceRule::parse("sizes[0]").chooses_name("sizes[0]"));
  EXPECT_FALSE(PlaceRule::parse("mlp").chooses_name("layers.0.mlp.up.weight"));
  EXPECT_FALSE(PlaceRule::parse("*").chooses_name(""));
}

TEST(PlaceRules, MayEndInAShare) {
  const PlaceRule rule = PlaceRule::parse("a@b.*@12.5%");
  EXPECT_EQ(rule.share, 0.125);
  EXPECT_TRUE(rule.chooses_name("a@b.weight"));
  EXPECT_EQ(bounds_of("size>=1KiB@50%").first, 1024);
}

TEST(PlaceRules, RefuseWhatIsAmbiguousOrImpossible) {
  const std::vector<std::pair<const char*, const char*>> cases{{"size>=16M", "a unit is KiB"},
                                                               {"size>=1,5GiB", "a unit is KiB"},
                                                               {"allocation=1,2", "',2' is left over"},
                                                               {"size>=", "a number is missing"},
                                                               {"size>=-1", "out of range"},
                                                               {"size>=nan", "out of range"},
                                                               {"0x2000-0x1000", "must end after"},
                                                               {"0x1000-2000", "a range is"},
                                                               {"0xffffffffffffffff+2", "must end after"},
                                                               {"allocation=0", "from 1"},
                                                               {"", "empty"},
                                                               {"a@101%", "a share is"},
                                                               {"a@%", "a share is"},
                                                               {"a@nan%", "a share is"},
                                                               {"@5%", "empty"}};
  for (const auto& one : cases) {
    EXPECT_THAT(test::input_error_of([&] { return PlaceRule::parse(one.first); }), testing::HasSubstr(one.second))
        << one.first;
  }
}

}  // namespace
}  // namespace warpstack::flash
