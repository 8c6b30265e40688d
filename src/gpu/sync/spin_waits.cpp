#include "gpu/sync/spin_waits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace warpstack::gpu {
namespace {

/// A warp that polls many words at once, each written only twice, is looking back for a result. It goes on as soon as
/// each has been written once: it is chance that it saw some of the second writes when it was traced.
void relax_look_backs(std::span<SpinWaits::Event> events, std::span<const trace::Flag> flags) {
  const auto polls_beside = [](const SpinWaits::Event& one, const SpinWaits::Event& other) {
    return one.place == other.place && one.writes > 0 && other.writes > 0;
  };
  for (std::size_t n = 0; n + 1 < events.size(); ++n) {
    if (!polls_beside(events[n], events[n + 1])) continue;
    for (SpinWaits::Event& event : events.subspan(n, 2)) {
      if (event.flag <= flags.size() && flags[event.flag - 1].writes.size() == 2) event.writes = 1;
    }
  }
}

}  // namespace

void SpinWaits::add(std::span<const trace::Flag> flags) {
  for (const trace::Flag& flag : flags) {
    const auto number = static_cast<std::uint32_t>(flags_.size());
    flags_.push_back({.address = flag.address});
    for (const auto& [cta, warp, step] : flag.writes) events_.push_back({{cta, warp, step + 1}, number, 0});
    for (const trace::Flag::Wait& wait : flag.waits) {
      if (wait.writes > 0) events_.push_back({wait.load, number, wait.writes});
    }
  }
}

SpinWaits::SpinWaits(std::span<const trace::Flag> flags, const DataWaits& data_waits, const RacingLoops& racing)
    : flags_(1) {
  add(flags);
  first_data_flag_ = flags_.size();
  add(data_waits.flags);
  for (const auto& [first, steps] : data_waits.repeats) events_.push_back({.place = first, .skipped = steps});
  for (std::uint32_t n = 0; n < racing.passages.size(); ++n)
    events_.push_back({.place = racing.passages[n].start, .skipped = racing.passages[n].steps, .passage = n});
  std::ranges::sort(events_, {}, [](const Event& event) {
    return std::tuple(event.place.cta, event.place.warp, event.place.step, event.writes, event.skipped, event.flag);
  });
  relax_look_backs(events_, flags);
}

std::span<const SpinWaits::Event> SpinWaits::events_of(std::uint64_t cta, int warp) const {
  const auto warp_of = [](const Event& event) {
    return std::pair(event.place.cta, static_cast<int>(event.place.warp));
  };
  return {std::ranges::lower_bound(events_, std::pair(cta, warp), {}, warp_of),
          std::ranges::upper_bound(events_, std::pair(cta, warp), {}, warp_of)};
}

Cycle SpinWaits::ready_at(std::uint32_t flag, std::uint64_t writes) const {
  const Flag& word = flags_[flag];
  if (writes <= word.written_at.size()) return word.written_at[writes - 1];
  return writes <= word.waived ? word.waived_at : never;
}

std::string SpinWaits::describe(std::uint32_t flag, std::uint64_t writes) const {
  if (flag == predecessor) return "the end of the kernel before";
  return fmt::format("the word at {:#x}, which has had {} of {} writes", flags_[flag].address,
                     flags_[flag].written_at.size(), writes);
}

void SpinWaits::write(std::uint32_t flag, Cycle visible_at, std::vector<int>& woken) {
  std::vector<Cycle>& times = flags_[flag].written_at;
  times.push_back(times.empty() ? visible_at : std::max(visible_at, times.back()));
  wake(flag, woken);
}

void SpinWaits::wait(std::uint32_t flag, std::uint64_t writes, int sm, std::vector<int>& woken) {
  if (ready_at(flag, writes) != never) return woken.push_back(sm);
  flags_[flag].waiters.push_back({writes, sm});
}

void SpinWaits::waive_waits(Cycle at, std::vector<int>& woken) {
  for (std::uint32_t flag = predecessor + 1; flag < flags_.size(); ++flag) {
    Flag& word = flags_[flag];
    if (word.waiters.empty()) continue;
    word.waived = std::ranges::min(word.waiters, {}, &Waiter::writes).writes;
    word.waived_at = at;
    wake(flag, woken);
  }
}

void SpinWaits::wake(std::uint32_t flag, std::vector<int>& woken) {
  std::erase_if(flags_[flag].waiters, [&](const Waiter& waiter) {
    if (ready_at(flag, waiter.writes) == never) return false;
    woken.push_back(waiter.sm);
    return true;
  });
}

}  // namespace warpstack::gpu
