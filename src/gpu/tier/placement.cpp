#include "gpu/tier/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace warpstack::gpu {

FlashPlacement::FlashPlacement(std::span<const trace::Command> commands, std::span<const flash::PlaceRule> rules,
                               std::uint64_t page_bytes, MatrixLayouts layouts)
    : commands_(commands),
      rules_(rules),
      page_bytes_(page_bytes),
      layouts_(std::move(layouts)),
      has_matched_(rules.size()) {
  for (std::size_t n = 0; n < rules.size(); ++n) {
    has_matched_[n] = rules[n].kind == flash::PlaceRule::Kind::addresses;
    if (has_matched_[n])
      choose(n, rules[n].text, rules[n].least, rules[n].most - rules[n].least + 1, {.is_permanent = true});
  }
}

void FlashPlacement::follow_until(std::size_t command) {
  for (; followed_ < command; ++followed_) {
    if (const auto* allocation = std::get_if<trace::Allocation>(&commands_[followed_].action)) follow(*allocation);
  }
}

FlashPlacement::Ranges::const_iterator FlashPlacement::range_at(Address address) const {
  const auto after = ranges_.upper_bound(address);
  return after == ranges_.begin() || std::prev(after)->second.end <= address ? ranges_.end() : std::prev(after);
}

std::optional<std::uint64_t> FlashPlacement::flash_address_of(LineAddress line) const {
  const auto found = range_at(address_of(line));
  if (found == ranges_.end()) return std::nullopt;
  const auto& [first, range] = *found;
  const std::uint64_t place =
      range.layout.place_of(number_of(line) - first / line_bytes, (range.end - first) / line_bytes);
  return range.flash_address + place * line_bytes;
}

std::optional<std::pair<std::uint64_t, std::uint64_t>> FlashPlacement::extent_of(Address first, Address end) const {
  const auto found = range_at(first);
  if (found == ranges_.end()) return std::nullopt;
  const auto& [start, range] = *found;
  const auto [from, to] = range.layout.extent_of(
      (first - start) / line_bytes, divide_up<Address>(end - start, line_bytes), (range.end - start) / line_bytes);
  return std::pair(range.flash_address + from * line_bytes, range.flash_address + to * line_bytes);
}

bool FlashPlacement::overlaps(Address first, std::uint64_t bytes) const {
  const auto after = ranges_.lower_bound(first + bytes);
  return after != ranges_.begin() && std::prev(after)->second.end > first;
}

void FlashPlacement::follow(const trace::Allocation& allocation) {
  if (allocation.kind == trace::Allocation::Kind::release) return release(allocation);
  const bool is_whole = allocation.kind == trace::Allocation::Kind::allocate;
  if (is_whole) ++allocations_;
  bool is_decided = false;
  for (std::size_t n = 0; n < rules_.size(); ++n) {
    if (!rules_[n].chooses_name(allocation.name) &&
        !(is_whole && rules_[n].chooses_allocation(allocations_, allocation.bytes)))
      continue;
    has_matched_[n] = true;
    if (std::exchange(is_decided, true)) continue;
    choose(n, allocation.name.empty() ? fmt::format("allocation {}", allocations_) : allocation.name,
           allocation.address, allocation.bytes, {.tensor = is_whole ? 0 : allocation.address});
  }
}

void FlashPlacement::choose(std::size_t rule, const std::string& name, Address first, std::uint64_t bytes, Range kind) {
  // What the model keeps in the upper half of the address space stays in DRAM.
  if (first >= local_memory_base || bytes == 0) return;
  bytes = std::min(bytes, local_memory_base - first);
  const auto matrix = layouts_.row_bytes.find({first, bytes});
  const std::uint64_t row_bytes = matrix == layouts_.row_bytes.end() ? 0 : matrix->second;
  kind.layout = {layouts_.order, row_bytes / line_bytes, page_bytes_ / line_bytes};

  const std::uint64_t unit = kind.layout.moves_lines() ? kind.layout.band() * line_bytes : page_bytes_;
  const double share = rules_[rule].share;
  const std::uint64_t kept =
      share == 0 ? bytes : static_cast<std::uint64_t>((1 - share) * static_cast<double>(bytes)) / unit * unit;
  chosen_.push_back({rule, first, bytes, kept});
  if (kept < bytes) place(name, first + kept, round_up<Address>(first + bytes, line_bytes), kind, row_bytes);
}

void FlashPlacement::place(const std::string& name, Address first, Address end, const Range& kind,
                           std::uint64_t row_bytes) {
  first -= first % line_bytes;
  auto next = ranges_.upper_bound(first);
  if (next != ranges_.begin()) first = std::max(first, std::prev(next)->second.end);
  while (first < end) {
    const Address gap_end = next == ranges_.end() ? end : std::min(end, next->first);
    if (first < gap_end) {
      const std::uint64_t flash_address = take_room(gap_end - first);
      ranges_.emplace(first, Range{gap_end, flash_address, kind.is_permanent, kind.tensor, kind.layout});
      history_.push_back({name, first, gap_end - first, flash_address, row_bytes});
      held_bytes_ += gap_end - first;
    }
    first = next == ranges_.end() ? end : (next++)->second.end;
  }
}

std::uint64_t FlashPlacement::take_room(std::uint64_t bytes) {
  const std::uint64_t room = round_up(bytes, page_bytes_);
  if (const auto freed = free_rooms_.extract(room)) return freed.mapped();
  used_bytes_ += room;
  return used_bytes_ - room;
}

void FlashPlacement::split_at(Address address) {
  const auto after = ranges_.lower_bound(address);
  if (after == ranges_.begin()) return;
  auto& [first, range] = *std::prev(after);
  if (range.end <= address || range.is_permanent || range.layout.moves_lines() || (address - first) % page_bytes_ != 0)
    return;
  Range rest = range;
  rest.flash_address += address - first;
  range.end = address;
  ranges_.emplace(address, rest);
}

void FlashPlacement::release(const trace::Allocation& freed) {
  const bool is_tensor = !freed.name.empty();
  const Address first = is_tensor ? freed.address - freed.address % line_bytes : freed.address;
  const Address end = freed.address + freed.bytes;
  if (!is_tensor) {
    split_at(first);
    split_at(end);
  }
  for (auto range = ranges_.lower_bound(first); range != ranges_.end() && range->first < end;) {
    if (range->second.is_permanent || (is_tensor && range->second.tensor != freed.address)) {
      ++range;
      continue;
    }
    free_rooms_.emplace(round_up(range->second.end - range->first, page_bytes_), range->second.flash_address);
    held_bytes_ -= range->second.end - range->first;
    range = ranges_.erase(range);
  }
}

}  // namespace warpstack::gpu
