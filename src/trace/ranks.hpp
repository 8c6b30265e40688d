#pragma once

#include <map>
#include <span>

#include "trace/device.hpp"
#include "trace/kernel.hpp"

// The ranks of collectives: what each holds, and what only all of them together know.
namespace warpstack::trace {

/// The bytes of one member's two buffers, in a group of that size.
std::uint64_t source_bytes_of(const Collective& collective, std::uint32_t members);
std::uint64_t destination_bytes_of(const Collective& collective, std::uint32_t members);

/// Gives a group its `ranks` if it has none, and the trace has a call of each member.
void find_ranks_of_groups(std::span<const Command> commands, std::span<const Device> devices,
                          std::map<std::uint64_t, Group>& groups);

/// An uneven all-to-all may be even on some ranks, which then call it one, while the others only send and receive. So
/// in a group whose members differ in that, each all-to-all becomes its messages.
void spell_out_uneven_all_to_alls(std::span<Command> commands, const std::map<std::uint64_t, Group>& groups);

}  // namespace warpstack::trace
