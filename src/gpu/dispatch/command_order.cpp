#include "gpu/dispatch/command_order.hpp"

#include <algorithm>

namespace warpstack::gpu {

CommandOrder::CommandOrder(std::span<const trace::Command> commands)
    : followers_(commands.size()), unfinished_before_(commands.size()) {
  find_dependents(commands);
  constexpr std::uint64_t default_stream = 0;
  std::map<std::uint64_t, std::size_t> last_in_blocking;
  std::map<std::uint64_t, std::size_t> last_in_non_blocking;
  for (std::size_t position = 0; position < commands.size(); ++position) {
    const trace::Command& command = commands[position];
    auto& last_in_stream =
        command.non_blocking && command.stream != default_stream ? last_in_non_blocking : last_in_blocking;
    const auto follow = [&](std::size_t earlier) {
      followers_[earlier].push_back(position);
      ++unfinished_before_[position];
    };
    for (const std::uint64_t earlier : command.after) {
      if (earlier < position) follow(earlier);
    }
    if (command.stream == default_stream) {
      for (const auto& [stream, last] : last_in_stream) follow(last);
      last_in_stream.clear();
    } else if (const auto own = last_in_stream.find(command.stream); own != last_in_stream.end()) {
      follow(own->second);
    } else if (const auto common = last_in_stream.find(default_stream); common != last_in_stream.end()) {
      follow(common->second);
    }
    last_in_stream[command.stream] = position;
    if (unfinished_before_[position] == 0) ready_.insert(position);
  }
}

void CommandOrder::find_dependents(std::span<const trace::Command> commands) {
  std::map<std::uint64_t, std::size_t> last_in_stream;
  for (std::size_t position = 0; position < commands.size(); ++position) {
    const auto* kernel = std::get_if<trace::Kernel>(&commands[position].action);
    const auto [last, is_first] = last_in_stream.try_emplace(commands[position].stream, position);
    if (!is_first && kernel != nullptr && kernel->dependent_launch) dependents_[last->second] = position;
    last->second = position;
  }
}

std::optional<std::size_t> CommandOrder::dependent_of(std::size_t command) const {
  const auto found = dependents_.find(command);
  return found == dependents_.end() ? std::nullopt : std::optional(found->second);
}

void CommandOrder::trigger(std::size_t command) {
  const std::size_t dependent = dependents_.at(command);
  const std::size_t edges = std::erase(followers_[command], dependent);
  unfinished_before_[dependent] -= edges;
  if (edges > 0 && unfinished_before_[dependent] == 0) ready_.insert(dependent);
}

std::optional<std::size_t> CommandOrder::next() const {
  return ready_.empty() ? std::nullopt : std::optional(*ready_.begin());
}

void CommandOrder::finish(std::size_t command) {
  for (const std::size_t follower : followers_[command]) {
    if (--unfinished_before_[follower] == 0) ready_.insert(follower);
  }
}

}  // namespace warpstack::gpu
