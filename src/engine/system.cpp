#include "engine/system.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace warpstack {

Device* System::run(const Heartbeat& heartbeat, const Time& horizon) {
  Time window = end_of_time;
  for (const Device* device : devices_) window = std::min(window, device->lookahead());
  while (true) {
    const Time start = next_event();
    if (start + window > horizon) return nullptr;
    if (start >= end_of_time) {
      if (!unblock()) report_deadlock();
      continue;
    }
    if (!heartbeat(start)) return nullptr;
    for (Device* device : devices_) {
      if (!device->dispatch(start, start + window)) return device;
    }
    for (Device* device : devices_) device->run_window(start + window);
  }
}

Time System::next_event() {
  Time next = end_of_time;
  for (Device* device : devices_) next = std::min(next, device->next_event());
  return next;
}

bool System::unblock() { return std::ranges::any_of(devices_, &Device::unblock); }

void System::report_deadlock() const {
  constexpr std::size_t most_listed = 16;
  std::vector<std::string> warps;
  for (const Device* device : devices_) std::ranges::move(device->describe_blocked(), std::back_inserter(warps));
  const std::size_t blocked = warps.size();
  if (blocked > most_listed) {
    warps.resize(most_listed);
    warps.push_back(fmt::format("and {} more", blocked - most_listed));
  }
  throw Failure("the run cannot progress: {} warps wait for something that will not come\n  {}", blocked,
                fmt::join(warps, "\n  "));
}

}  // namespace warpstack
