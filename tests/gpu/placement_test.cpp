#include "gpu/tier/placement.hpp"

#include <gtest/gtest.h>

namespace warpstack::test {
namespace {

using Kind = trace::Allocation::Kind;

/// For each of the first four MiB from 1 GiB, whether it is in flash after these events.
std::string in_flash_after(const std::vector<trace::Allocation>& events, const std::string& rule) {
  std::vector<trace::Command> commands;
  for (trace::Allocation event : events) {
    event.address = 1024 * mib + event.address * mib;
    event.bytes *= mib;
    commands.push_back({event});
  }
  const std::array rules{flash::PlaceRule::parse(rule)};
  gpu::FlashPlacement placement(commands, rules, 4096);
  placement.follow_until(commands.size());
  std::string marks;
  for (Address n = 0; n < 4; ++n) marks += placement.flash_address_of(gpu::line_of((1024 + n) * mib)) ? 'F' : '-';
  return marks;
}

TEST(Placement, AFreedTensorLeavesTheFlashAndItsNeighbourStays) {
  const std::vector<trace::Allocation> events{{Kind::allocate, 0, 4},
                                              {Kind::tensor, 0, 1, "kv.0"},
                                              {Kind::tensor, 2, 1, "kv.1"},
                                              {Kind::release, 0, 1, "kv.0"}};
  EXPECT_EQ(in_flash_after(events, "kv.*"), "--F-");
  EXPECT_EQ(in_flash_after(events, "size>=1MiB"), "FFFF");
}

TEST(Placement, UnmappingPartOfAnAllocationLeavesTheRest) {
  EXPECT_EQ(in_flash_after({{Kind::allocate, 0, 4}, {Kind::release, 1, 2}}, "size>=4MiB"), "F--F");
}

}  // namespace
}  // namespace warpstack::test
