#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "trace/collective.hpp"

namespace warpstack::instrument {

/// A collective as a program asks for it.
struct CollectiveCall {
  trace::Collective collective;
  trace::Group group;
  /// Tells apart the communicators of this process. The calls on one of them run one after another, in any streams.
  std::uint64_t communicator = 0;
  std::uint32_t device = 0;
  std::uint64_t stream = 0;
  /// Messages that are sent together wait for all their streams, and hold up all of them.
  std::set<std::uint64_t> other_streams;
};

/// One thread's calls between `ncclGroupStart` and `ncclGroupEnd`, which may nest.
class CallBatch {
 public:
  void open() { ++depth_; }
  void close() { depth_ -= depth_ > 0 ? 1 : 0; }
  /// The messages of one communicator become one call.
  void add(CollectiveCall call);
  /// Nothing while it is open. Equal messages to and from every member come as an all-to-all.
  std::vector<CollectiveCall> take();

 private:
  int depth_ = 0;
  std::vector<CollectiveCall> calls_;
};

/// Memory that a collective reads or writes.
struct CollectiveBuffer {
  Address address = 0;
  std::uint64_t bytes = 0;
  bool is_written = false;
};

std::vector<CollectiveBuffer> buffers_of(const CollectiveCall& call);

}  // namespace warpstack::instrument
