#include "gpu/node/matching.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text_table.hpp"
#include "trace/malformed.hpp"

namespace warpstack::gpu {
namespace {

using trace::Collective;

class Matcher {
 public:
  explicit Matcher(const trace::Trace& trace) : trace_(trace), commands_(trace.commands()) {
    if (trace.devices().size() < 2) return;
    for (const trace::Device& device : trace.devices_with_kernels()) ranks_[device.number] = device.rank_or_number();
  }

  Matching match() && {
    for (std::size_t position = 0; position < commands_.size(); ++position) {
      if (const auto* collective = std::get_if<Collective>(&commands_[position].action)) add(position, *collective);
      if (ranks_.size() > 1) tie_edges(position);
    }
    if (ranks_.size() < 2) return std::move(matching_);
    for (const auto& [group, members] : calls_) match_calls(trace_.groups().at(group), members);
    for (const auto& [route, ends] : messages_) match_messages(route, ends);
    return std::move(matching_);
  }

 private:
  /// The positions of each member's collectives.
  using Calls = std::map<std::uint32_t, std::vector<std::size_t>>;
  /// A group, a sender and a receiver.
  using Route = std::tuple<std::uint64_t, std::uint32_t, std::uint32_t>;
  struct MessagePlace {
    std::size_t command = 0;
    std::size_t message = 0;
  };
  struct Ends {
    std::vector<MessagePlace> sends;
    std::vector<MessagePlace> receives;
  };

  Rendezvous new_rendezvous(int parties) { return {2 * rendezvous_++, parties}; }
  [[nodiscard]] const Collective& collective_at(std::size_t position) const {
    return std::get<Collective>(commands_[position].action);
  }
  [[nodiscard]] std::uint32_t rank_at(std::size_t position) const { return ranks_.at(commands_[position].device); }
  /// The trace's own word for it is better than the group's, which may only be a guess.
  [[nodiscard]] std::uint32_t rank_of(const trace::Group& group, std::uint32_t member) const {
    const auto seen = first_calls_.find({group.id, member});
    return seen == first_calls_.end() ? group.rank_of(member) : rank_at(seen->second);
  }

  void add(std::size_t position, const Collective& collective) {
    const bool has_messages = collective.kind == Collective::Kind::send_receive;
    std::vector<Rendezvous>& transfers = matching_[position].transfers;
    while (transfers.size() < (has_messages ? collective.messages.size() : 1)) transfers.push_back(new_rendezvous(1));
    if (ranks_.size() < 2) return;
    const std::size_t first = first_calls_.try_emplace({collective.group, collective.member}, position).first->second;
    if (commands_[first].device != commands_[position].device) {
      throw InputError("ranks {} and {} are both member {} of group {:x}", rank_at(first), rank_at(position),
                       collective.member, collective.group);
    }
    if (!has_messages) return calls_[collective.group][collective.member].push_back(position);
    for (std::size_t n = 0; n < collective.messages.size(); ++n) {
      const Collective::Message& message = collective.messages[n];
      if (message.peer == collective.member) continue;
      (message.sends ? messages_[{collective.group, collective.member, message.peer}].sends
                     : messages_[{collective.group, message.peer, collective.member}].receives)
          .push_back({position, n});
    }
  }

  void tie_edges(std::size_t position) {
    const std::uint32_t device = commands_[position].device;
    for (const std::uint64_t earlier : commands_[position].after) {
      const std::uint32_t other = commands_[earlier].device;
      if (other == device || !ranks_.contains(device) || !ranks_.contains(other)) continue;
      const Rendezvous edge = new_rendezvous(2);
      matching_[position].awaited.push_back(edge);
      matching_[earlier].signalled.push_back(edge);
    }
  }

  void refuse_missing(const trace::Group& group, const Calls& members) const {
    constexpr std::size_t most_named = 8;
    std::vector<std::uint32_t> missing;
    for (std::uint32_t member = 0; member < group.size && missing.size() < most_named; ++member) {
      if (!members.contains(member)) missing.push_back(rank_of(group, member));
    }
    if (missing.empty()) return;
    const std::size_t call = members.begin()->second.front();
    const std::size_t unnamed = group.size - members.size() - missing.size();
    throw InputError(
        "rank {} calls {} in a group of {}, and the trace has no such call of {} {}{}; trace every rank, or let one "
        "stand for all with --device N",
        rank_at(call), describe(collective_at(call)), group.size, missing.size() == 1 ? "rank" : "ranks",
        fmt::join(missing, ", "), unnamed == 0 ? "" : fmt::format(" and {} more", unnamed));
  }

  void match_calls(const trace::Group& group, const Calls& members) {
    refuse_missing(group, members);
    const auto length = [](const auto& member) { return member.second.size(); };
    const std::vector<std::size_t>& longest = std::ranges::max_element(members, {}, length)->second;
    const auto terms = [](const Collective& one) { return std::tie(one.kind, one.bytes, one.type, one.root); };
    for (std::size_t n = 0; n < longest.size(); ++n) {
      const Rendezvous common = new_rendezvous(static_cast<int>(group.size));
      const Collective& expected = collective_at(longest[n]);
      for (const auto& [member, calls] : members) {
        if (n == calls.size() || terms(collective_at(calls[n])) != terms(expected)) {
          throw InputError("ranks disagree about collective {} of group {:x}: rank {} calls {}, and rank {} {}", n + 1,
                           group.id, rank_at(longest[n]), describe(expected), rank_at(calls.front()),
                           n == calls.size() ? "never does" : "calls " + describe(collective_at(calls[n])));
        }
        matching_[calls[n]].transfers = {common};
      }
    }
  }

  void match_messages(const Route& route, const Ends& ends) {
    const auto& [group, sender, receiver] = route;
    const std::uint32_t from = rank_of(trace_.groups().at(group), sender);
    const std::uint32_t to = rank_of(trace_.groups().at(group), receiver);
    if (ends.sends.size() != ends.receives.size()) {
      throw InputError("ranks disagree in group {:x}: rank {} sends {} to rank {}, which receives {}", group, from,
                       counted(ends.sends.size(), "message"), to, ends.receives.size());
    }
    const auto bytes_at = [&](MessagePlace place) {
      return collective_at(place.command).messages[place.message].bytes;
    };
    for (std::size_t n = 0; n < ends.sends.size(); ++n) {
      if (bytes_at(ends.sends[n]) != bytes_at(ends.receives[n])) {
        throw InputError("ranks disagree about message {} from rank {} to rank {}: {} bytes are sent and {} expected",
                         n + 1, from, to, with_commas(bytes_at(ends.sends[n])),
                         with_commas(bytes_at(ends.receives[n])));
      }
      const Rendezvous common = new_rendezvous(2);
      for (const MessagePlace end : {ends.sends[n], ends.receives[n]})
        matching_[end.command].transfers[end.message] = common;
    }
  }

  const trace::Trace& trace_;
  std::span<const trace::Command> commands_;
  /// By `Device::number`.
  std::map<std::uint32_t, std::uint32_t> ranks_;
  /// By group and member.
  std::map<std::pair<std::uint64_t, std::uint32_t>, std::size_t> first_calls_;
  /// By group.
  std::map<std::uint64_t, Calls> calls_;
  std::map<Route, Ends> messages_;
  std::uint64_t rendezvous_ = 0;
  Matching matching_;
};

}  // namespace

Matching match_ranks(const trace::Trace& trace) { return Matcher(trace).match(); }

std::string describe(const Collective& collective) {
  return fmt::format("{} of {} of {}{}", trace::name_of(collective.kind), counted(trace::bytes_of(collective), "byte"),
                     trace::excerpt(collective.type),
                     has_root(collective.kind) ? fmt::format(" with root {}", collective.root) : "");
}

}  // namespace warpstack::gpu
