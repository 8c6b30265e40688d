#pragma once

#include <algorithm>
#include <vector>

#include "instrument/stream_order.hpp"

namespace warpstack::instrument {

/// Runs the nodes of a graph on chains that are as independent as the graph allows. Each node has `after`, the
/// positions of earlier nodes. `change_order` takes a change to a `StreamOrder`, `queue_of` may move a node's queue to
/// another GPU, and `run` takes a node and its queue.
void run_in_chains(const auto& nodes, Queue launcher, const auto& change_order, const auto& queue_of, const auto& run) {
  // No event of a program has such a handle.
  constexpr EventKey start_of_graph = EventKey{1} << 63;
  const auto end_of_node = [](std::size_t position) { return start_of_graph + 1 + position; };
  const auto record = [&](EventKey event, Queue queue) {
    change_order([=](StreamOrder& order) { order.record(event, queue); });
  };
  const auto wait = [&](Queue queue, EventKey event) {
    change_order([=](StreamOrder& order) { order.wait(queue, event); });
  };

  record(start_of_graph, launcher);
  std::vector<std::size_t> chain_ends;
  for (std::size_t position = 0; position < nodes.size(); ++position) {
    const std::vector<std::size_t>& after = nodes[position].after;
    const auto chain = static_cast<std::uint32_t>(std::ranges::find_first_of(chain_ends, after) - chain_ends.begin());
    chain_ends.resize(std::max<std::size_t>(chain_ends.size(), chain + 1));
    chain_ends[chain] = position;

    Queue queue = queue_of(nodes[position], launcher);
    queue.chain = chain + 1;
    wait(queue, start_of_graph);
    for (const std::size_t earlier : after) wait(queue, end_of_node(earlier));
    run(nodes[position], queue);
    record(end_of_node(position), queue);
  }
  for (const std::size_t last : chain_ends) wait(launcher, end_of_node(last));
}

}  // namespace warpstack::instrument
