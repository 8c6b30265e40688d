#include "engine/workers.hpp"

#include <gmock/gmock.h>

#include <stdexcept>

namespace warpstack::test {
namespace {

TEST(WorkerThreads, VisitEveryItemOnceInEveryLoop) {
  Workers workers(3);
  for (std::size_t items = 0; items < 40; ++items) {
    std::vector<int> visits(items);
    workers.for_each(items, [&](std::size_t item, int) { ++visits[item]; });
    EXPECT_THAT(visits, testing::Each(1));
  }
}

TEST(WorkerThreads, PassAnErrorOnAndStayUsable) {
  Workers workers(2);
  const auto fail = [](std::size_t item, int) {
    if (item == 5) throw std::runtime_error("item 5");
  };
  EXPECT_THROW(workers.for_each(16, fail), std::runtime_error);
  EXPECT_NO_THROW(workers.for_each(5, fail));
}

TEST(WorkerThreads, WakeFromTheirSleepAndMayBecomeFewer) {
  Workers workers(4, true);
  for (int loop = 0; loop < 400; ++loop) {
    if (loop % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    workers.can_help();
    std::vector<int> visits(37);
    workers.for_each(visits.size(), [&](std::size_t item, int) { ++visits[item]; });
    ASSERT_THAT(visits, testing::Each(1));
  }
}

/// A period in which the threads share the items evenly, and the calling thread has its core for `cpu` of the time.
ThreadGovernor::Period period_with(int threads, double cpu, double waiting = 0) {
  return {
      .wall = 1, .cpu = cpu, .on_items = 0.9 - waiting, .waiting = waiting, .own_items = 1, .all_items = 1.0 * threads};
}

TEST(ThreadGovernor, KeepsAllThreadsOnAQuietHost) {
  ThreadGovernor governor(16);
  for (int period = 0; period < 100; ++period) {
    governor.review(period_with(governor.threads(), 1));
    ASSERT_EQ(governor.threads(), 16);
  }
}

TEST(ThreadGovernor, SeldomTriesASecondThreadOnABusyHostAndReturnsWhenItIsQuiet) {
  ThreadGovernor governor(2);
  int shared = 0;
  for (int period = 0; period < 1000; ++period) {
    governor.review(period_with(governor.threads(), 0.6));
    shared += governor.threads() - 1;
  }
  EXPECT_LT(shared, 25);
  for (int period = 0; period < 65; ++period) governor.review(period_with(governor.threads(), 1));
  EXPECT_EQ(governor.threads(), 2);
}

TEST(ThreadGovernor, HalvesThreadsThatMostlyWaitForEachOther) {
  ThreadGovernor governor(16);
  governor.review(period_with(16, 1, 0.6));
  EXPECT_EQ(governor.threads(), 8);
}

}  // namespace
}  // namespace warpstack::test
