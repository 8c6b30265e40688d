#include "live/ranges.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/lists.hpp"
#include "live/device/tiles.hpp"

namespace warpstack::live {
namespace {

/// Probes take an address whose upper half is 0 for none, and keep other things in its top bytes.
constexpr Span addresses{Address{1} << 32, Job::content + 1};

}  // namespace

std::uint64_t Ranges::pages_of(Span span) const { return (span.end - 1) / page_bytes_ - span.first / page_bytes_ + 1; }

FlashPage Ranges::page_of(const FlashRange& range, Address address) const {
  return range.page + static_cast<FlashPage>(address / page_bytes_ - range.span.first / page_bytes_);
}

std::uint64_t Ranges::find_room(std::uint64_t pages) const {
  for (std::uint64_t start : {next_page_, std::uint64_t{0}}) {
    for (auto next = taken_.lower_bound(start); next != taken_.end() && next->first < start + pages; ++next) {
      start = next->first + next->second;
    }
    if (start + pages <= pages_) return start;
  }
  throw InputError("the flash has no room for {} more bytes: it holds {}, and {} are placed", pages * page_bytes_,
                   pages_ * page_bytes_, bytes_);
}

const FlashRange& Ranges::add(FlashRange range) {
  const Span span = range.span;
  if (span.end == span.first) throw InputError("a range cannot be empty");
  if (span.end < span.first || !addresses.holds(span.first) || !addresses.holds(span.end)) {
    throw InputError("{} bytes at {:#x} are not device memory", span.bytes(), span.first);
  }
  if (const std::vector<Address> others = within(span); !others.empty()) {
    throw InputError("the range of {} bytes at {:#x} overlaps the one at {:#x}", span.bytes(), span.first, others[0]);
  }
  if (size() == RangeTable::most_ranges) throw InputError("there can be at most {} ranges", RangeTable::most_ranges);
  const std::uint64_t page = find_room(pages_of(span));
  range.page = static_cast<FlashPage>(page);
  taken_[page] = pages_of(span);
  next_page_ = page + pages_of(span);
  bytes_ += span.bytes();
  open_to_indices_ += range.indices == Indices::may_leave_array ? 1 : 0;
  if (range.name.empty()) range.name = fmt::format("range at {:#x}", span.first);
  return by_address_[span.first] = std::move(range);
}

void Ranges::remove(Address first) {
  const FlashRange& range = by_address_.at(first);
  taken_.erase(range.page);
  bytes_ -= range.span.bytes();
  open_to_indices_ -= range.indices == Indices::may_leave_array ? 1 : 0;
  by_address_.erase(first);
}

FlashRange& Ranges::starting_at(Address first) {
  const auto found = by_address_.find(first);
  if (found == by_address_.end()) throw InputError("no range starts at {:#x}", first);
  return found->second;
}

const FlashRange* Ranges::holding(Address address) const {
  const auto next = by_address_.upper_bound(address);
  return next != by_address_.begin() && std::prev(next)->second.span.holds(address) ? &std::prev(next)->second
                                                                                    : nullptr;
}

std::vector<Address> Ranges::within(Span span) const {
  const FlashRange* at_start = holding(span.first);
  std::vector<Address> starts;
  for (auto entry = by_address_.lower_bound(at_start != nullptr ? at_start->span.first : span.first);
       entry != by_address_.end() && entry->first < span.end; ++entry) {
    starts.push_back(entry->first);
  }
  return starts;
}

template <class Visit>
void Ranges::for_each_pointer(std::string_view parameters, Visit visit) const {
  for (std::uint32_t offset = 0; offset + sizeof(Address) <= parameters.size(); offset += 4) {
    Address pointer = 0;
    std::memcpy(&pointer, parameters.data() + offset, sizeof pointer);
    // A range between this one and the pointer would be part of the same object.
    const auto next = by_address_.upper_bound(pointer);
    for (const auto neighbour : {next == by_address_.begin() ? by_address_.end() : std::prev(next), next}) {
      if (neighbour == by_address_.end()) continue;
      const FlashRange& range = neighbour->second;
      // A framework's next tensor starts just there.
      const bool is_end = pointer == range.object.end && range.indices == Indices::may_leave_array;
      if (range.object.holds(pointer) || is_end) visit(offset, range);
    }
  }
}

std::vector<const FlashRange*> Ranges::reached_from(std::string_view parameters) const {
  std::vector<const FlashRange*> reached;
  for_each_pointer(parameters,
                   [&](std::uint32_t /*offset*/, const FlashRange& range) { find_or_add(reached, &range); });
  return reached;
}

Exposure Ranges::exposure_of(std::string_view parameters, std::uint32_t start, bool with_maps) const {
  Exposure exposure{.indices = indices()};
  for_each_pointer(parameters, [&](std::uint32_t offset, const FlashRange& /*range*/) {
    if (exposure.pointers.empty() || exposure.pointers.back() != offset) exposure.pointers.push_back(offset);
  });
  // Whatever could be a map is read as one. What is said of the others is never asked.
  for (std::uint32_t n = divide_up(start, KnownMaps::alignment); with_maps && n < KnownMaps::count; ++n) {
    std::array<Cell, KnownMaps::alignment / sizeof(Cell)> cells{};
    const std::uint32_t offset = n * KnownMaps::alignment - start;
    if (offset + sizeof cells > parameters.size()) break;
    std::memcpy(cells.data(), parameters.data() + offset, sizeof cells);
    MapView map;
    map.load(reinterpret_cast<Address>(cells.data()), false);
    if (!addresses.holds(map.base())) continue;
    const Address end = map.end(Copy::most_dimensions);
    const auto next = by_address_.lower_bound(map.base());
    const bool overlaps = holding(map.base()) != nullptr || (next != by_address_.end() && next->first < end);
    if (holding(map.base()) != nullptr) exposure.maps.in_flash |= Cell{1} << n;
    if (!overlaps && end > map.base()) exposure.maps.outside |= Cell{1} << n;
  }
  return exposure;
}

void Ranges::fill(RangeTable& table, std::uint32_t piece_bytes) const {
  std::fill(std::begin(table.directory), std::end(table.directory), RangeTable::Candidates{});
  std::fill(std::begin(table.by_start), std::end(table.by_start), DeviceRange{});
  std::uint16_t number = 0;
  for (const auto& [first, range] : by_address_) {
    const auto piece =
        static_cast<FlashPage>((std::uint64_t{range.page} * page_bytes_ + first % page_bytes_) / piece_bytes);
    table.ranges[number] = {first, range.span.end, reinterpret_cast<std::uint8_t*>(range.changed), piece,
                            range.is_writable};
    table.by_start[RangeTable::guess_for(first)] = table.ranges[number];
    const std::uint64_t granules = ((range.span.end - 1) >> granule_shift) - (first >> granule_shift) + 1;
    for (std::uint64_t n = 0; n < std::min<std::uint64_t>(granules, RangeTable::buckets); ++n) {
      RangeTable::Candidates& candidates = table.directory[RangeTable::bucket_of(first + n * granule_bytes)];
      candidates = {candidates.end == 0 ? number : candidates.first, static_cast<std::uint16_t>(number + 1)};
    }
    ++number;
  }
  table.count = number;
  for (std::uint32_t n = 0; n < table.count; ++n) {
    const DeviceRange gap{.first = table.ranges[n].end,
                          .end = n + 1 < table.count ? table.ranges[n + 1].first : addresses.end,
                          .is_gap = true};
    DeviceRange& place = table.by_start[RangeTable::guess_for(gap.first)];
    if (gap.first < gap.end && place.end == 0) place = gap;
  }
}

}  // namespace warpstack::live
