#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "live/device/world.hpp"
#include "live/rewrite/indices.hpp"
#include "live/rewrite/known_maps.hpp"

namespace warpstack::live {

struct Span {
  Address first = 0;
  Address end = 0;

  [[nodiscard]] std::uint64_t bytes() const { return end - first; }
  [[nodiscard]] bool holds(Address address) const { return address >= first && address < end; }
  auto operator<=>(const Span&) const = default;
};

/// Memory that lives in flash.
struct FlashRange {
  Span span;
  /// The array that it is part of. A pointer to anywhere in that, or just past it, can lead into the range.
  Span object = span;
  bool is_writable = true;
  /// In capacity mode, `DeviceRange::changed`. Otherwise 0.
  Address changed = 0;
  /// Set as it is added.
  FlashPage page = 0;
  /// Whether an index can lead to it from another array.
  Indices indices = Indices::may_leave_array;
  /// For the report.
  std::string name;
};

/// How a launch's parameters lead to ranges.
struct Exposure {
  /// The offsets of the words that point into a range's array.
  std::vector<std::uint32_t> pointers;
  KnownMaps maps;
  Indices indices = Indices::may_leave_array;

  auto operator<=>(const Exposure&) const = default;
};

/// The ranges of a process, and where each lies in the flash.
class Ranges {
 public:
  Ranges(std::uint32_t page_bytes, std::uint64_t pages) : page_bytes_(page_bytes), pages_(pages) {}

  /// Throws InputError, and changes nothing, if it overlaps another or does not fit.
  const FlashRange& add(FlashRange range);
  void remove(Address first);

  /// Throws InputError if there is none.
  FlashRange& starting_at(Address first);
  [[nodiscard]] const FlashRange* holding(Address address) const;
  /// The starts of those that overlap a span.
  [[nodiscard]] std::vector<Address> within(Span span) const;
  /// The ranges that some pointer among a launch's parameters can lead to, each once. Every aligned word counts as a
  /// pointer, which finds those in structs and tensor maps too.
  [[nodiscard]] std::vector<const FlashRange*> reached_from(std::string_view parameters) const;
  /// `start` is the parameters' offset among the launch's constants. Maps are looked for only if asked.
  [[nodiscard]] Exposure exposure_of(std::string_view parameters, std::uint32_t start, bool with_maps) const;
  /// What holds for all ranges.
  [[nodiscard]] Indices indices() const {
    return open_to_indices_ > 0 ? Indices::may_leave_array : Indices::stay_in_array;
  }
  [[nodiscard]] std::size_t size() const { return by_address_.size(); }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] FlashPage page_of(const FlashRange& range, Address address) const;

  /// Probes count in pieces of `piece_bytes`, which are pages or parts of them.
  void fill(RangeTable& table, std::uint32_t piece_bytes) const;

 private:
  /// Calls `visit` with the offset of each pointer among the parameters, and a range that it can lead to.
  template <class Visit>
  void for_each_pointer(std::string_view parameters, Visit visit) const;
  [[nodiscard]] std::uint64_t find_room(std::uint64_t pages) const;
  [[nodiscard]] std::uint64_t pages_of(Span span) const;

  std::uint32_t page_bytes_;
  std::uint64_t pages_;
  std::map<Address, FlashRange> by_address_;
  /// From first page to number of pages.
  std::map<std::uint64_t, std::uint64_t> taken_;
  /// Freed pages are used again only after the flash's end, so that a new range does not find them in the tag cache.
  std::uint64_t next_page_ = 0;
  std::uint64_t bytes_ = 0;
  std::size_t open_to_indices_ = 0;
};

}  // namespace warpstack::live
