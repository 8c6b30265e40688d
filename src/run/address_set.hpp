#pragma once

#include <algorithm>
#include <map>

#include "base/units.hpp"

namespace warpstack::run {

/// A union of ranges of addresses, which knows its size.
class AddressSet {
 public:
  void add(Address first, std::uint64_t bytes) {
    remove(first, bytes);
    if (bytes > 0) insert(first, end_of(first, bytes));
  }

  void remove(Address first, std::uint64_t bytes) {
    const Address end = end_of(first, bytes);
    auto next = ends_.upper_bound(first);
    if (next != ends_.begin() && std::prev(next)->second > first) --next;
    while (first < end && next != ends_.end() && next->first < end) {
      const auto [from, to] = *next;
      next = ends_.erase(next);
      bytes_ -= to - from;
      if (from < first) insert(from, first);
      if (to > end) insert(end, to);
    }
  }

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  static Address end_of(Address first, std::uint64_t bytes) { return first + std::min(bytes, ~first); }
  void insert(Address first, Address end) {
    ends_[first] = end;
    bytes_ += end - first;
  }

  /// By first address.
  std::map<Address, Address> ends_;
  std::uint64_t bytes_ = 0;
};

}  // namespace warpstack::run
