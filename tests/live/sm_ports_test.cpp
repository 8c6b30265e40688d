#include "live/sm_ports.hpp"

#include <gtest/gtest.h>

#include "flash/device.hpp"
#include "flash/profiles/profiles.hpp"

namespace warpstack::test {
namespace {

/// How long one SM takes to read a line of each of so many pages, in reads of an idle flash.
double reads_in_a_row(std::uint64_t pages, bool is_tma) {
  const flash::Profile profile = flash::load_profile("ocp-grade2", {"timing.read=100000", "geometry.stacks=4"});
  flash::Device device(profile.settings, flash::Mode::reference);
  flash::PageCache page_cache(profile.settings, device);
  live::SmPorts ports(page_cache);
  for (std::uint64_t page = 0; page < pages; ++page)
    ports.submit({.address = page * profile.settings.geometry.page_bytes, .bytes = live::SmPorts::line_bytes},
                 {3, is_tma});
  Time end{};
  while (ports.next_event() != flash::no_event || page_cache.pending() > 0) {
    ports.next_event() < page_cache.next_event() ? ports.step() : static_cast<void>(page_cache.step());
    for (const flash::Completion& line : std::exchange(page_cache.completions, {}))
      end = ports.answer(line.finished, {3, is_tma});
  }
  return to_nanoseconds(end) / 100'000;
}

TEST(LiveLines, AnSmHasOnlyAsManyLinesOnTheirWayAsItHasCredits) {
  EXPECT_NEAR(reads_in_a_row(216, false), 1, 0.05);
  EXPECT_NEAR(reads_in_a_row(217, false), 2, 0.05);
  EXPECT_NEAR(reads_in_a_row(512, true), 1, 0.05);
  EXPECT_NEAR(reads_in_a_row(1025, true), 3, 0.1);
}

}  // namespace
}  // namespace warpstack::test
