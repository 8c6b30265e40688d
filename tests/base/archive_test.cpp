#include "base/archive.hpp"

#include <gtest/gtest.h>

#include <set>

#include "base/error.hpp"
#include "base/fifo.hpp"

namespace warpstack {
namespace {

struct WithPointer {
  int* number = nullptr;
};
static_assert(Plain<std::array<double, 2>> && !Plain<WithPointer> && !Plain<std::string>);

template <class... Values>
std::string saved(Values&... values) {
  Archive archive;
  archive(values...);
  return archive.saved();
}

TEST(Archive, ReplacesWhatContainersHeldBefore) {
  using State = std::tuple<std::multimap<int, std::string>, std::set<int>, std::optional<int>, std::vector<bool>>;
  State state{{{1, "b"}, {1, "a"}, {0, ""}}, {4, 2}, std::nullopt, {true, false, true}};
  State other{{{7, "c"}}, {9}, 3, {false}};
  const std::string bytes = saved(state);
  Archive{bytes}(other);
  EXPECT_EQ(other, state);
}

TEST(Archive, KeepsTheOrderOfAQueueThatHasWrappedRound) {
  Fifo<int> queue;
  for (int n = 0; n < 11; ++n) {
    queue.push(n);
    if (queue.size() > 5) queue.pop();
  }
  const std::string bytes = saved(queue);
  Fifo<int> other;
  Archive{bytes}(other);
  ASSERT_EQ(other.size(), 5);
  for (int n = 0; n < 5; ++n) EXPECT_EQ(other[n], 6 + n);
}

TEST(Archive, LeadsPointersToTheNewTargetsAndDropsStaleOnes) {
  std::vector<int> before(4);
  std::vector<int> after(4);
  int elsewhere = 0;
  std::array<int*, 3> pointers{&before[3], &elsewhere, nullptr};
  Archive out;
  out.add_targets(std::span(before));
  out(pointers);
  Archive in(out.saved());
  in.add_targets(std::span(after));
  in(pointers);
  EXPECT_EQ(pointers, (std::array<int*, 3>{&after[3], nullptr, nullptr}));
}

TEST(Archive, DoesNotReadPastItsEnd) {
  std::int64_t number = 0;
  EXPECT_THROW(Archive{"short"}(number), Failure);
}

TEST(Archive, TakesNoMemoryForMoreItemsThanItHasBytes) {
  std::size_t count = 1000;
  const std::string bytes = saved(count);
  std::vector<std::string> items;
  EXPECT_THROW(Archive{bytes}(items), Failure);
  EXPECT_EQ(items.capacity(), 0);
}

}  // namespace
}  // namespace warpstack
