#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "trace/kernel.hpp"

namespace warpstack::tracer {

/// Follows a process's device memory from its start, and tells a recording what it has not heard yet.
class AllocationLog {
 public:
  struct Entry {
    trace::Allocation allocation;
    std::uint32_t device = 0;
  };

  /// The release of a whole allocation needs no size.
  void add(const Entry& entry);
  /// The kernels that run before a recording are taken to have moved all managed memory to the GPU.
  void note_unrecorded_launch();
  /// A new recording starts, and has heard of nothing.
  void rewind();
  /// Releases come first, since a new allocation may take the place of one, and tensors last, since they lie in one.
  std::vector<Entry> take_pending();

 private:
  struct Held {
    std::uint64_t bytes = 0;
    std::uint32_t device = 0;
    bool is_reported = false;
    trace::Allocation::Kind kind = trace::Allocation::Kind::allocate;
    std::string owner;
  };

  void release_tensor(const Entry& entry);
  /// One unmapping may undo several mappings, or part of one.
  void release_memory(Address first, std::uint64_t bytes);

  std::map<Address, Held> held_;
  bool has_new_allocations_ = false;
  bool has_managed_in_host_ = false;
  std::vector<Entry> releases_;
  std::vector<Entry> tensors_;
};

}  // namespace warpstack::tracer
