#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "trace/kernel.hpp"

namespace warpstack::instrument {

/// Virtual memory that is mapped but not yet accessible. An allocator that grows, as PyTorch's does with expandable
/// segments, maps many equal pieces for one tensor and then opens them with one call, which makes them one allocation.
/// Threads may share it.
class Mappings {
 public:
  /// Says whether a handle of physical memory now stands for memory of another process.
  void set_imported(std::uint64_t handle, bool is_imported) {
    const std::lock_guard lock(mutex_);
    imported_.erase(handle);
    if (is_imported) imported_.insert(handle);
  }

  void map(Address first, std::uint64_t bytes, std::uint64_t handle = 0) {
    using enum trace::Allocation::Kind;
    const std::lock_guard lock(mutex_);
    pieces_[first] = {imported_.contains(handle) ? peer : allocate, first, bytes};
  }

  /// Takes out the pieces that start in a range, and joins those of this process that touch.
  std::vector<trace::Allocation> open(Address first, std::uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    std::vector<trace::Allocation> joined;
    for (auto piece = pieces_.lower_bound(first); piece != pieces_.end() && piece->first - first < bytes;
         piece = pieces_.erase(piece)) {
      const auto is_own = [](const trace::Allocation& one) { return one.kind == trace::Allocation::Kind::allocate; };
      const bool continues = !joined.empty() && joined.back().address + joined.back().bytes == piece->first;
      if (continues && is_own(joined.back()) && is_own(piece->second)) {
        joined.back().bytes += piece->second.bytes;
      } else {
        joined.push_back(piece->second);
      }
    }
    return joined;
  }

 private:
  std::mutex mutex_;
  std::map<Address, trace::Allocation> pieces_;
  std::set<std::uint64_t> imported_;
};

}  // namespace warpstack::instrument
