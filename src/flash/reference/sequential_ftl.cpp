#include "flash/reference/sequential_ftl.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace warpstack::flash {
namespace {

/// A run is like its pages one by one only if reads cannot come between them, no sense waits for a transfer, and no
/// other plane shares their commands.
std::uint32_t least_run_of(const Settings& settings) {
  const bool has_runs = settings.sequential.least_run > 0 && !settings.queue.read_priority &&
                        settings.channel.full_duplex && settings.geometry.page_buffers > 1 &&
                        settings.geometry.planes == 1 &&
                        std::in_range<decltype(Operation::pages)>(settings.geometry.pages_per_block);
  return has_runs ? settings.sequential.least_run : std::numeric_limits<std::uint32_t>::max();
}

}  // namespace

SequentialFtl::SequentialFtl(const Settings& settings, Activity& activity)
    : InPlaceFtl(settings),
      settings_(settings.sequential),
      repairs_(settings_.on_violation == "repair"),
      least_run_(least_run_of(settings)),
      activity_(activity),
      channels_(layout.channels.count.value),
      blocks_(settings.geometry.blocks_per_plane() * layout.planes) {}

void SequentialFtl::write(const SubRequest& piece, Time now) {
  const std::uint64_t page = piece.extent.page;
  const auto start = [&] {
    return writes_.add({.place = layout.locate(page),
                        .gathered_bytes = piece.extent.bytes,
                        .first_request = piece.request,
                        .since = now});
  };
  if (piece.extent.bytes == layout.page_bytes && !gathering_.contains(page)) return offer(start(), now);

  const auto [entry, is_first] = gathering_.try_emplace(page);
  if (is_first) {
    entry->second = start();
    timers_.push({now, page});
    deadline = timers_.front().started + settings_.gather_time;
    return;
  }
  const PoolIndex index = entry->second;
  PageWrite& write = writes_[index];
  write.further_requests.push_back(piece.request);
  write.gathered_bytes += piece.extent.bytes;
  if (write.gathered_bytes < layout.page_bytes) return;
  gathering_.erase(entry);
  offer(index, now);
}

void SequentialFtl::expire(Time now) {
  const Timer timer = timers_.front();
  timers_.pop();
  deadline = timers_.empty() ? no_event : timers_.front().started + settings_.gather_time;

  const auto entry = gathering_.find(timer.page);
  if (entry == gathering_.end() || writes_[entry->second].since != timer.started) return;
  const PoolIndex index = entry->second;
  gathering_.erase(entry);
  ++activity_.counts[DeviceCounter::gather_timeouts];
  repairs_ ? offer(index, now) : answer(index, Status::incomplete_page);
}

void SequentialFtl::finish(const Operation& operation, Time now) {
  const PageWrite& write = writes_[operation.tag];
  Channel& channel = channels_[write.place.channel];
  activity_.write_slot_seconds += to_seconds(now - write.since);
  answer(operation.tag, Status::ok);
  --channel.pending;
  accept(channel, now);
}

void SequentialFtl::offer(PoolIndex write, Time now) {
  Channel& channel = channels_[writes_[write].place.channel];
  channel.held.push(write);
  accept(channel, now);
}

void SequentialFtl::accept(Channel& channel, Time now) {
  for (; !channel.held.empty() && channel.pending < settings_.pending_writes; channel.held.pop()) {
    const PoolIndex write = channel.held.front();
    writes_[write].since = now;
    if (issue(write)) {
      ++channel.pending;
    } else {
      answer(write, Status::out_of_order);
    }
    if (channel.held.size() > 2) writes_.prefetch(channel.held[2]);
    if (channel.held.size() > 1) blocks_.expect(block_of(writes_[channel.held[1]].place));
  }
}

bool SequentialFtl::issue(PoolIndex write) {
  const Location place = writes_[write].place;
  const std::uint32_t page = place.row % layout.pages_per_block;
  const std::uint32_t first_row = place.row - page;
  Block& block = blocks_[block_of(place)];
  const std::uint32_t written = layout.pages_per_block - block.free_pages;
  if (page != 0 && page != written && !repairs_) return false;

  const bool rewrites = page != 0 && page < written;
  const std::uint32_t end = rewrites ? written : page + 1;
  if (page == 0 || rewrites) {
    activity_.most_erases = std::max<std::int64_t>(activity_.most_erases, ++block.erases);
  } else {
    activity_.counts[DeviceCounter::padded_pages] += page - written;
  }
  if (rewrites) {
    rewrite(place, end, writes_[write].gathered_bytes >= layout.page_bytes);
  } else {
    if (page == 0) operations.push_back({Action::erase, Priority::write, place.plane, first_row});
    program(place.plane, first_row + (page == 0 ? 0 : written), first_row + end);
  }
  block.free_pages = layout.pages_per_block - end;
  operations.back().tag = write;
  return true;
}

/// All go into one queue, which keeps them in order.
void SequentialFtl::rewrite(const Location& place, std::uint32_t pages, bool replaces_page) {
  ++activity_.counts[DeviceCounter::block_rewrites];
  const std::uint32_t first_row = place.row - place.row % layout.pages_per_block;
  const bool is_run = pages >= least_run_;
  if (!is_run) {
    for (std::uint32_t row = first_row; row < first_row + pages; ++row) {
      if (row != place.row || !replaces_page)
        operations.push_back({Action::read, Priority::write, place.plane, row, layout.page_bytes});
    }
    operations.push_back({Action::erase, Priority::write, place.plane, first_row});
  }
  program(place.plane, first_row, first_row + pages);
  if (is_run) operations.back().reread_pages = pages - (replaces_page ? 1 : 0);
}

void SequentialFtl::program(std::uint32_t plane, std::uint32_t first, std::uint32_t end) {
  const std::uint16_t pages = end - first >= least_run_ ? end - first : 1;
  for (std::uint32_t row = first; row < end; row += pages)
    operations.push_back({Action::program, Priority::write, plane, row, layout.page_bytes, no_index, no_index, pages});
}

void SequentialFtl::answer(PoolIndex write, Status status) {
  answers.push_back({writes_[write].first_request, status});
  for (const PoolIndex request : writes_[write].further_requests) answers.push_back({request, status});
  writes_.remove(write);
}

void SequentialFtl::serialize(Archive& archive) {
  Ftl::serialize(archive);
  archive(writes_, gathering_, timers_, channels_, blocks_);
}

}  // namespace warpstack::flash
