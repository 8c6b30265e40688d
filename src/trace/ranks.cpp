#include "trace/ranks.hpp"

#include <algorithm>
#include <set>

#include "trace/limits.hpp"

namespace warpstack::trace {

std::uint64_t source_bytes_of(const Collective& collective, std::uint32_t members) {
  if (collective.kind == Collective::Kind::broadcast && collective.member != collective.root) return 0;
  return collective.kind == Collective::Kind::all_gather ? collective.bytes / members : collective.bytes;
}

std::uint64_t destination_bytes_of(const Collective& collective, std::uint32_t members) {
  if (collective.kind == Collective::Kind::reduce && collective.member != collective.root) return 0;
  return collective.kind == Collective::Kind::reduce_scatter ? collective.bytes / members : collective.bytes;
}

void find_ranks_of_groups(std::span<const Command> commands, std::span<const Device> devices,
                          std::map<std::uint64_t, Group>& groups) {
  std::map<std::uint32_t, std::uint32_t> ranks;
  for (const Device& device : devices) ranks[device.number] = device.rank_or_number();
  std::map<std::uint64_t, std::map<std::uint32_t, std::uint32_t>> callers;
  for (const Command& command : commands) {
    if (const auto* call = std::get_if<Collective>(&command.action))
      callers[call->group][call->member] = ranks[command.device];
  }
  for (const auto& [id, members] : callers) {
    Group& group = groups.at(id);
    if (!group.ranks.empty() || members.size() < group.size) continue;
    for (const auto& [member, rank] : members) group.ranks.push_back(rank);
  }
}

void spell_out_uneven_all_to_alls(std::span<Command> commands, const std::map<std::uint64_t, Group>& groups) {
  // By group and member: whether each call is an all-to-all, among those and the sends and receives.
  std::map<std::uint64_t, std::map<std::uint32_t, std::vector<bool>>> patterns;
  for (const Command& command : commands) {
    const auto* call = std::get_if<Collective>(&command.action);
    if (call != nullptr && (call->kind == Collective::Kind::all_to_all || call->kind == Collective::Kind::send_receive))
      patterns[call->group][call->member].push_back(call->kind == Collective::Kind::all_to_all);
  }
  std::set<std::uint64_t> uneven;
  for (const auto& [group, members] : patterns) {
    const auto differ = [](const auto& a, const auto& b) { return a.second != b.second; };
    const auto has_messages = [](const auto& member) { return std::ranges::count(member.second, false) > 0; };
    // With a member missing, the trace will be refused, and its group may be of any size.
    if (members.size() == groups.at(group).size && members.size() <= max_devices &&
        std::ranges::any_of(members, has_messages) && std::ranges::adjacent_find(members, differ) != members.end())
      uneven.insert(group);
  }
  for (Command& command : commands) {
    auto* call = std::get_if<Collective>(&command.action);
    if (call == nullptr || call->kind != Collective::Kind::all_to_all || !uneven.contains(call->group)) continue;
    const std::uint32_t size = groups.at(call->group).size;
    const std::uint64_t shard = call->bytes / size;
    const auto part_of = [&](Address buffer, std::uint32_t peer) { return buffer == 0 ? 0 : buffer + peer * shard; };
    for (std::uint32_t peer = 0; peer < size; ++peer) {
      call->messages.push_back({true, peer, part_of(call->source, peer), shard});
      call->messages.push_back({false, peer, part_of(call->destination, peer), shard});
    }
    call->kind = Collective::Kind::send_receive;
    call->bytes = 0;
  }
}

}  // namespace warpstack::trace
