#pragma once

#include <driver_types.h>

#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "executor/context.hpp"

namespace warpstack::executor::runtime {

/// One command for a stream or a graph, with its arguments copied.
struct Work {
  cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
  std::function<void(instrument::Queue)> run = [](instrument::Queue) {};
};

struct Graph {
  struct Node {
    Graph* graph = nullptr;
    std::size_t position = 0;
    Work work;
    /// The positions of the nodes that it waits for.
    std::vector<std::size_t> after;
    /// In a copy of a graph, the node that it was made from.
    const Node* original = nullptr;
    bool enabled = true;
  };

  Graph() = default;
  /// Replaces this graph's nodes.
  void copy_from(const Graph& other);
  Node& add(Work work, std::vector<std::size_t> after);
  /// Throws Refusal if no node was made from that one.
  Node& copy_of(const Node* original);
  /// Each comes after all that it waits for, and has their new positions. Throws Refusal for a cycle.
  [[nodiscard]] std::vector<Node> in_order() const;
  void launch(Context& context, instrument::Queue launcher) const;

  /// Their addresses are the program's handles.
  std::deque<Node> nodes;
};

}  // namespace warpstack::executor::runtime
