#include "executor/runtime/graph.hpp"

#include <queue>

#include "executor/runtime/runtime.hpp"
#include "instrument/graph_order.hpp"

namespace warpstack::executor::runtime {

void Graph::copy_from(const Graph& other) {
  nodes = other.nodes;
  for (Node& node : nodes) {
    node.graph = this;
    node.original = &other.nodes[node.position];
  }
}

Graph::Node& Graph::add(Work work, std::vector<std::size_t> after) {
  return nodes.emplace_back(Node{this, nodes.size(), std::move(work), std::move(after)});
}

Graph::Node& Graph::copy_of(const Node* original) {
  require(original != nullptr && original->position < nodes.size() && nodes[original->position].original == original);
  return nodes[original->position];
}

std::vector<Graph::Node> Graph::in_order() const {
  std::vector<std::vector<std::size_t>> followers(nodes.size());
  std::vector<std::size_t> awaited(nodes.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (const Node& node : nodes) {
    for (const std::size_t earlier : node.after) followers[earlier].push_back(node.position);
    awaited[node.position] = node.after.size();
    if (node.after.empty()) ready.push(node.position);
  }
  std::vector<Node> ordered;
  std::vector<std::size_t> new_positions(nodes.size());
  while (!ready.empty()) {
    const std::size_t next = ready.top();
    ready.pop();
    new_positions[next] = ordered.size();
    for (std::size_t& earlier : ordered.emplace_back(nodes[next]).after) earlier = new_positions[earlier];
    for (const std::size_t follower : followers[next]) {
      if (--awaited[follower] == 0) ready.push(follower);
    }
  }
  require(ordered.size() == nodes.size());
  return ordered;
}

void Graph::launch(Context& context, instrument::Queue launcher) const {
  const auto run = [](const Node& node, instrument::Queue queue) {
    if (node.enabled) node.work.run(queue);
  };
  // A graph inside another keeps to the chain of its node.
  if (launcher.chain != 0) {
    for (const Node& node : in_order()) run(node, launcher);
    return;
  }
  instrument::run_in_chains(
      in_order(), launcher, [&](const auto& change) { context.session().change_order(change); },
      [](const Node& /*node*/, instrument::Queue queue) { return queue; }, run);
}

}  // namespace warpstack::executor::runtime
