#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "trace/launch_labels.hpp"

namespace warpstack::trace {

/// Ranks that take part in collectives together: a communicator of NCCL, or a process group of PyTorch.
struct Group {
  /// The same in every member's process.
  std::uint64_t id = 0;
  std::uint32_t size = 1;
  /// The `Device::rank` of each member, in the group's order. Empty if the recording could not tell.
  std::vector<std::uint32_t> ranks;

  [[nodiscard]] std::uint32_t rank_of(std::uint32_t member) const { return ranks.empty() ? member : ranks[member]; }
  bool operator==(const Group&) const = default;
};

/// One rank's call of a collective. It stands for the library's kernel, which the trace does not hold. The members of a
/// group make their calls in the same order.
struct Collective {
  enum class Kind : std::uint8_t {
    all_reduce,
    all_gather,
    reduce_scatter,
    all_to_all,
    broadcast,
    reduce,
    /// Only `messages`, which is also what an uneven all-to-all, a gather or a scatter comes to.
    send_receive,
  };

  /// A send or a receive. Those between two members are paired in the order of their calls.
  struct Message {
    bool sends = false;
    /// A member of the group.
    std::uint32_t peer = 0;
    Address address = 0;
    std::uint64_t bytes = 0;

    bool operator==(const Message&) const = default;
  };

  Kind kind = Kind::all_reduce;
  /// A `Group::id`, and the caller's place in that group.
  std::uint64_t group = 0;
  std::uint32_t member = 0;
  /// Of the larger of its two buffers, as nccl-tests counts.
  std::uint64_t bytes = 0;
  /// Of its elements, as PyTorch spells it: `bfloat16`.
  std::string type;
  /// 0 if the recording could not tell.
  Address source = 0;
  Address destination = 0;
  /// The member that a broadcast comes from, or that a reduce goes to.
  std::uint32_t root = 0;
  std::vector<Message> messages;

  LaunchKind launch = LaunchKind::stream;
  std::string layer;
  Phase phase = Phase::unknown;

  bool operator==(const Collective&) const = default;
};

inline constexpr std::array<std::string_view, 7> collective_names{
    "all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast", "reduce", "send-receive"};

inline std::string_view name_of(Collective::Kind kind) { return collective_names.at(static_cast<std::size_t>(kind)); }
constexpr bool has_root(Collective::Kind kind) {
  return kind == Collective::Kind::broadcast || kind == Collective::Kind::reduce;
}

/// The size of a collective, or the sum of its messages.
inline std::uint64_t bytes_of(const Collective& collective) {
  std::uint64_t bytes = collective.bytes;
  for (const Collective::Message& message : collective.messages) bytes += message.bytes;
  return bytes;
}

}  // namespace warpstack::trace
