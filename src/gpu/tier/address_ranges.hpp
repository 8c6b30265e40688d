#pragma once

#include <algorithm>
#include <map>

#include "gpu/common/packet.hpp"

namespace warpstack::gpu {

/// Ranges of a program's addresses, each with a value. They do not overlap.
template <class Value>
class AddressRanges {
 public:
  struct Range {
    Address first = 0;
    Address end = 0;
    Value value{};
  };

  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  [[nodiscard]] const Range* at(Address address) const {
    const auto after = ranges_.upper_bound(address);
    return after == ranges_.begin() || std::prev(after)->second.end <= address ? nullptr : &std::prev(after)->second;
  }

  void set(Address first, std::uint64_t bytes, Value value) {
    forget(first, bytes);
    if (const Address end = end_of(first, bytes); end > first) ranges_[first] = {first, end, value};
  }

  void forget(Address first, std::uint64_t bytes) {
    const Address end = end_of(first, bytes);
    auto next = ranges_.upper_bound(first);
    if (next != ranges_.begin() && std::prev(next)->second.end > first) --next;
    while (first < end && next != ranges_.end() && next->first < end) {
      const Range cut = next->second;
      next = ranges_.erase(next);
      if (cut.first < first) ranges_[cut.first] = {cut.first, first, cut.value};
      if (cut.end > end) ranges_[end] = {end, cut.end, cut.value};
    }
  }

  void serialize(auto& archive) { archive(ranges_); }

 private:
  /// What the model keeps in the upper half of the address space stays in DRAM.
  static Address end_of(Address first, std::uint64_t bytes) {
    return first >= local_memory_base ? first : first + std::min(bytes, local_memory_base - first);
  }

  std::map<Address, Range> ranges_;
};

}  // namespace warpstack::gpu
