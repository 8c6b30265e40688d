#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flash/matrix_layout.hpp"
#include "flash/place_rule.hpp"
#include "gpu/common/packet.hpp"
#include "trace/kernel.hpp"

namespace warpstack::gpu {

struct PlacedRange {
  std::string name;
  Address address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t flash_address = 0;
  /// 0 unless its rows are laid out in another order.
  std::uint64_t row_bytes = 0;
};

/// What a rule has chosen, of which the first `kept_bytes` stay in HBM.
struct ChosenRange {
  std::size_t rule = 0;
  Address address = 0;
  std::uint64_t bytes = 0;
  std::uint64_t kept_bytes = 0;
};

/// How a program's matrices lie in flash.
struct MatrixLayouts {
  flash::MatrixLayout::Order order = flash::MatrixLayout::Order::row_major;
  /// By the address and the size of a chosen range. The others are no matrices.
  std::map<std::pair<Address, std::uint64_t>, std::uint64_t> row_bytes;
};

/// Which of a program's memory lives in flash, and where, as its allocations come and go. Ranges follow each other in
/// the order in which they appear, each from the start of a page. A released range leaves its place to one of its size.
/// The first rule that chooses a range decides how much of it is in flash.
class FlashPlacement {
 public:
  /// Both spans must outlive it.
  FlashPlacement(std::span<const trace::Command> commands, std::span<const flash::PlaceRule> rules,
                 std::uint64_t page_bytes, MatrixLayouts layouts = {});

  /// Takes in the allocations before this command, unless it has already.
  void follow_until(std::size_t command);
  [[nodiscard]] std::optional<std::uint64_t> flash_address_of(LineAddress line) const;
  /// The flash addresses between which some bytes lie. Those must be in one range, or in none.
  [[nodiscard]] std::optional<std::pair<std::uint64_t, std::uint64_t>> extent_of(Address first, Address end) const;
  [[nodiscard]] bool holds(LineAddress line) const { return range_at(address_of(line)) != ranges_.end(); }
  [[nodiscard]] bool overlaps(Address first, std::uint64_t bytes) const;
  [[nodiscard]] std::uint64_t held_bytes() const { return held_bytes_; }

  /// These four cover all that it has followed so far.
  [[nodiscard]] const std::vector<PlacedRange>& history() const { return history_; }
  [[nodiscard]] std::uint64_t used_bytes() const { return used_bytes_; }
  [[nodiscard]] const std::vector<ChosenRange>& chosen() const { return chosen_; }
  [[nodiscard]] bool has_matched(std::size_t rule) const { return has_matched_[rule]; }

  void serialize(auto& archive) { follow_until(archive.carry(followed_)); }

 private:
  struct Range {
    Address end = 0;
    std::uint64_t flash_address = 0;
    bool is_permanent = false;
    /// The start of the tensor that it was placed for, or 0.
    Address tensor = 0;
    flash::MatrixLayout layout;
  };
  using Ranges = std::map<Address, Range>;

  [[nodiscard]] Ranges::const_iterator range_at(Address address) const;
  void follow(const trace::Allocation& allocation);
  void choose(std::size_t rule, const std::string& name, Address first, std::uint64_t bytes, Range kind);
  /// Places the parts of a range that are not in flash yet.
  void place(const std::string& name, Address first, Address end, const Range& kind, std::uint64_t row_bytes);
  std::uint64_t take_room(std::uint64_t bytes);
  void release(const trace::Allocation& freed);
  /// Makes a range start at this address, if one lies across it.
  void split_at(Address address);

  std::span<const trace::Command> commands_;
  std::span<const flash::PlaceRule> rules_;
  std::uint64_t page_bytes_;
  MatrixLayouts layouts_;
  std::size_t followed_ = 0;
  std::uint64_t allocations_ = 0;
  std::uint64_t used_bytes_ = 0;
  std::uint64_t held_bytes_ = 0;
  std::vector<bool> has_matched_;
  std::vector<ChosenRange> chosen_;
  /// By first address.
  Ranges ranges_;
  /// Flash addresses, by size.
  std::multimap<std::uint64_t, std::uint64_t> free_rooms_;
  std::vector<PlacedRange> history_;
};

}  // namespace warpstack::gpu
