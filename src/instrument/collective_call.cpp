#include "instrument/collective_call.hpp"

#include <algorithm>
#include <utility>

#include "trace/ranks.hpp"

namespace warpstack::instrument {
namespace {

using trace::Collective;

void recognize_all_to_all(CollectiveCall& call) {
  Collective& collective = call.collective;
  if (collective.messages.size() != std::size_t{2} * call.group.size) return;
  const std::uint64_t share = collective.messages.front().bytes;
  std::set<std::pair<bool, std::uint32_t>> directions;
  for (const Collective::Message& message : collective.messages) {
    if (message.bytes != share || !directions.emplace(message.sends, message.peer).second) return;
  }
  for (const Collective::Message& message : std::exchange(collective.messages, {})) {
    if (message.peer == 0) (message.sends ? collective.source : collective.destination) = message.address;
  }
  collective.kind = Collective::Kind::all_to_all;
  collective.bytes = share * call.group.size;
}

}  // namespace

void CallBatch::add(CollectiveCall call) {
  const auto is_same_exchange = [&](const CollectiveCall& earlier) {
    return earlier.communicator == call.communicator && earlier.collective.kind == Collective::Kind::send_receive &&
           call.collective.kind == Collective::Kind::send_receive;
  };
  const auto earlier = std::ranges::find_if(calls_, is_same_exchange);
  if (earlier == calls_.end()) return calls_.push_back(std::move(call));
  std::ranges::copy(call.collective.messages, std::back_inserter(earlier->collective.messages));
  if (call.stream != earlier->stream) earlier->other_streams.insert(call.stream);
}

std::vector<CollectiveCall> CallBatch::take() {
  if (depth_ > 0) return {};
  std::ranges::for_each(calls_, recognize_all_to_all);
  return std::exchange(calls_, {});
}

std::vector<CollectiveBuffer> buffers_of(const CollectiveCall& call) {
  const Collective& collective = call.collective;
  std::vector<CollectiveBuffer> buffers{
      {collective.source, trace::source_bytes_of(collective, call.group.size)},
      {collective.destination, trace::destination_bytes_of(collective, call.group.size), true}};
  for (const Collective::Message& message : collective.messages)
    buffers.push_back({message.address, message.bytes, !message.sends});
  std::erase_if(buffers, [](const CollectiveBuffer& buffer) { return buffer.address == 0 || buffer.bytes == 0; });
  return buffers;
}

}  // namespace warpstack::instrument
