#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "instrument/cuda/listener.hpp"

namespace warpstack::instrument {

/// What was known as a node was captured, and cannot be read from its graph.
struct NodeNote {
  Origin origin;
  /// A collective stands for it.
  bool is_hidden = false;
};

/// Keeps what a replay needs to know about a capture. Threads may share it.
///
/// A collective may have no node of its own or several, so an event's node is added to mark its place. The event tells
/// which collective it is, also in clones of the graph.
class CaptureNotes {
 public:
  void add(CUgraphNode node, NodeNote note) {
    const std::lock_guard lock(mutex_);
    nodes_[node] = std::move(note);
  }
  /// The driver uses the handles of a destroyed graph again.
  void forget(CUgraphNode node) {
    const std::lock_guard lock(mutex_);
    nodes_.erase(node);
  }
  [[nodiscard]] NodeNote of(CUgraphNode node) const {
    const std::lock_guard lock(mutex_);
    const auto found = nodes_.find(node);
    return found == nodes_.end() ? NodeNote() : found->second;
  }

  void add(CUevent mark, CollectiveCall call) {
    const std::lock_guard lock(mutex_);
    marks_[mark] = std::make_shared<const CollectiveCall>(std::move(call));
  }
  /// Null for an event of the program's.
  [[nodiscard]] std::shared_ptr<const CollectiveCall> marked_by(CUevent event) const {
    const std::lock_guard lock(mutex_);
    const auto found = marks_.find(event);
    return found == marks_.end() ? nullptr : found->second;
  }

 private:
  mutable std::mutex mutex_;
  std::map<CUgraphNode, NodeNote> nodes_;
  std::map<CUevent, std::shared_ptr<const CollectiveCall>> marks_;
};

}  // namespace warpstack::instrument
