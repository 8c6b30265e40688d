#pragma once

#include <string_view>

#include "gpu/collective/algorithm.hpp"

namespace warpstack::gpu::collective {

/// How a task is done, and what it takes on a GPU that does nothing else.
struct Plan {
  std::string_view algorithm;
  std::string_view protocol;
  int channels = 1;
  /// The part of the time that does not grow with the size once the steps overlap, and the part that does.
  Time latency{};
  Time transfer{};
  /// How long each direction of the link, and of the network's port, is busy.
  Time on_link{};
  Time on_network{};
  Schedule schedule;
};

/// The quickest that the machine's settings allow. `sharers` such tasks divide one kernel's channels among them.
Plan plan_for(const Task& task, const Settings& machine, int sharers = 1);

/// No plan has more.
int most_channels(const Settings& machine);

}  // namespace warpstack::gpu::collective
