#include "run/sampling/flash_footprint.hpp"

#include <algorithm>

#include "run/sampling/cta_walker.hpp"
#include "trace/launches.hpp"

namespace warpstack::run {
namespace {

/// Sorts ranges, and joins those that meet.
template <class Range>
void join_ranges(std::vector<Range>& ranges) {
  std::ranges::sort(ranges, {}, &Range::first);
  std::size_t kept = 0;
  for (const Range range : ranges) {
    if (kept == 0 || ranges[kept - 1].end < range.first) ranges[kept++] = range;
    ranges[kept - 1].end = std::max(ranges[kept - 1].end, range.end);
  }
  ranges.resize(kept);
}

void add_lines(const std::vector<std::uint64_t>& lines, std::vector<trace::AddressRange>& ranges) {
  for (const std::uint64_t line : lines) {
    const Address first = line * line_bytes;
    if (!ranges.empty() && ranges.back().end == first) {
      ranges.back().end += line_bytes;
      continue;
    }
    if (ranges.size() == ranges.capacity()) {
      join_ranges(ranges);
      ranges.reserve(2 * ranges.size());
    }
    ranges.push_back({first, first + line_bytes});
  }
}

/// Calls `take(first, end)` for each piece of the ranges that lies between two edges.
void split_at(const std::set<Address>& edges, const std::vector<trace::AddressRange>& ranges, const auto& take) {
  for (auto [first, end] : ranges) {
    for (auto edge = edges.upper_bound(first); edge != edges.end() && *edge < end; ++edge)
      take(std::exchange(first, *edge), *edge);
    take(first, end);
  }
}

std::vector<trace::AddressRange> relocated(const std::vector<trace::AddressRange>& ranges,
                                           const trace::Relocation& relocation) {
  if (relocation.offset == 0) return ranges;
  std::set<Address> edges;
  for (const auto [first, end] : *relocation.ranges) edges.insert({first, end});
  std::vector<trace::AddressRange> moved;
  split_at(edges, ranges, [&](Address first, Address end) {
    moved.push_back({relocation(first), relocation(first) + (end - first)});
  });
  return moved;
}

}  // namespace

FlashFootprints::FlashFootprints(const trace::Trace& trace, const gpu::FlashOptions& options)
    : trace_(trace),
      page_bytes_(options.settings.geometry.page_bytes),
      placement_(options.placement_of(trace.commands())) {
  gpu::FlashPlacement whole = placement_;
  whole.follow_until(trace.commands().size());
  end_page_ = whole.used_bytes() / page_bytes_;
  for (const gpu::PlacedRange& range : whole.history()) edges_.insert({range.address, range.address + range.bytes});
  for (const auto& [command, kernel] : trace::launches_in(trace)) ++originals_[identity_of(command)].copies_to_come;
}

FlashFootprint FlashFootprints::next(std::size_t command) {
  placement_.follow_until(command);
  const Touched touched = touched_by(command);
  return {pages_of(touched.all), !pages_of(touched.written).empty()};
}

FlashFootprints::Identity FlashFootprints::identity_of(std::size_t command) const {
  return {trace_.body_of(command).piece, std::get<trace::Kernel>(trace_.commands()[command].action).id};
}

FlashFootprints::Touched FlashFootprints::touched_by(std::size_t command) {
  const trace::Relocation& relocation = trace_.body_of(command).alteration.relocation;
  Original& original = originals_.at(identity_of(command));
  Touched touched = original.touched ? Touched{relocated(original.touched->all, relocation),
                                               relocated(original.touched->written, relocation)}
                                     : walk(command);
  if (--original.copies_to_come == 0) {
    original.touched.reset();
  } else if (!original.touched && relocation.offset == 0) {
    original.touched = touched;
  }
  return touched;
}

FlashFootprints::Touched FlashFootprints::walk(std::size_t command) const {
  Touched touched;
  CtaWalker walker(trace_, command);
  for (std::uint64_t cta = 0; cta < std::get<trace::Kernel>(trace_.commands()[command].action).traced_ctas; ++cta) {
    const CtaWork& work = walker.walk(cta);
    add_lines(work.lines, touched.all);
    add_lines(work.written_lines, touched.written);
  }
  for (Ranges* ranges : {&touched.all, &touched.written}) {
    join_ranges(*ranges);
    ranges->shrink_to_fit();
  }
  return touched;
}

std::vector<flash::PageRange> FlashFootprints::pages_of(const Ranges& ranges) const {
  std::vector<flash::PageRange> pages;
  split_at(edges_, ranges, [&](Address first, Address end) {
    if (const auto extent = placement_.extent_of(first, end))
      pages.push_back({extent->first / page_bytes_, divide_up(extent->second, page_bytes_)});
  });
  join_ranges(pages);
  return pages;
}

}  // namespace warpstack::run
