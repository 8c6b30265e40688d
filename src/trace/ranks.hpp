#pragma once

#include <map>
#include <span>

#include "trace/device.hpp"
#include "trace/kernel.hpp"

// What one rank could not know when it was recorded, and the ranks together do.
namespace warpstack::trace {

/// Gives a group its `ranks` if it has none, and the trace has a call of each member.
void find_ranks_of_groups(std::span<const Command> commands, std::span<const Device> devices,
                          std::map<std::uint64_t, Group>& groups);

/// An uneven all-to-all may be even on some ranks, which then call it one, while the others only send and receive. So
/// in a group whose members differ in that, each all-to-all becomes its messages.
void spell_out_uneven_all_to_alls(std::span<Command> commands, const std::map<std::uint64_t, Group>& groups);

}  // namespace warpstack::trace
