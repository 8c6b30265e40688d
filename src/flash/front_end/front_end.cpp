#include "flash/front_end/front_end.hpp"

#include <algorithm>
#include <utility>

namespace warpstack::flash {
namespace {

std::uint64_t frames_of(const Settings& settings) {
  const FrontEndSettings& front_end = settings.front_end;
  const double mebibytes = front_end.attachment == "cached" ? front_end.cache : front_end.buffer;
  return std::max<std::uint64_t>(1, static_cast<std::uint64_t>(mebibytes * mib) / settings.geometry.page_bytes);
}

}  // namespace

FrontEnd::FrontEnd(const Settings& settings, Server& flash)
    : flash_(flash),
      layout_{.page_bytes = static_cast<std::uint32_t>(settings.geometry.page_bytes)},
      capacity_(settings.geometry.total_bytes()),
      latency_(settings.front_end.latency),
      free_frames_(frames_of(settings)),
      // A window that filled the frames would evict its own pages before they are read.
      policy_{static_cast<std::uint32_t>(std::min<std::uint64_t>(settings.front_end.prefetch, free_frames_ / 2)),
              settings.front_end.prefetch_on == "miss"} {
  end_prefetch_at(capacity_);
}

void FrontEnd::submit(const Request& access) {
  check_request(access, capacity_);
  advance(access.arrival);
  ++pending_;
  (access.direction == Direction::read ? counts_.asked_bytes : counts_.stored_bytes) += access.bytes;
  const std::uint64_t pages =
      (access.address + access.bytes - 1) / layout_.page_bytes - access.address / layout_.page_bytes + 1;
  const PoolIndex index = accesses_.add({{access}, static_cast<std::uint32_t>(pages)});
  layout_.for_each_extent(access.address, access.bytes,
                          [&](const Extent& extent) { touch(extent, access.direction, index); });
  take_flash_completions();
}

void FrontEnd::advance(Time time) {
  while (now_ < time || flash_.next_event() <= now_) {
    now_ = std::max(now_, std::min(time, flash_.next_event()));
    flash_.advance(now_);
    take_flash_completions();
  }
}

void FrontEnd::end_prefetch_at(std::uint64_t address) {
  prefetch_ends_.insert(divide_up<std::uint64_t>(std::min(address, capacity_), layout_.page_bytes));
}

void FrontEnd::prefetch(std::uint64_t address, std::uint64_t bytes) {
  if (address >= capacity_ || bytes == 0) return;
  const std::uint64_t end = address + std::min(bytes, capacity_ - address);
  prefetch_pages({address / layout_.page_bytes, divide_up<std::uint64_t>(end, layout_.page_bytes)});
  take_flash_completions();
}

void FrontEnd::flush() {
  std::vector<std::uint64_t> dirty;
  std::copy_if(evictable_.begin(), evictable_.end(), std::back_inserter(dirty),
               [&](std::uint64_t number) { return pages_.at(number).is_dirty; });
  std::sort(dirty.begin(), dirty.end());
  for (const std::uint64_t number : dirty) {
    Page& page = pages_.at(number);
    write_back(number, page, Transfer::nobody);
    page.is_dirty = false;
  }
  take_flash_completions();
}

void FrontEnd::forget() {
  free_frames_ += evictable_.remove_if(
      [&](std::uint64_t number) { return !pages_.at(number).is_dirty && pages_.erase(number) > 0; });
}

void FrontEnd::touch(const Extent& extent, Direction direction, PoolIndex access) {
  const auto [entry, is_new] = pages_.try_emplace(extent.page);
  Page& page = entry->second;
  PageRange ahead;
  if (direction == Direction::read) {
    ahead = count_read(extent.page, page);
    page.is_wanted = true;
  } else {
    page.is_dirty = true;
    page.is_whole = page.is_whole || page.written.add(extent, layout_.page_bytes);
  }
  page.waiters.push_back(access);

  if (is_new) {
    const bool must_wait = !without_frame_.empty() || !has_frame_to_give();
    counts_.frame_waits += must_wait ? 1 : 0;
    must_wait ? without_frame_.push(extent.page) : give_frame(extent.page);
  } else if (std::exchange(page.is_idle, false)) {
    evictable_.erase(page.age);
    fill(extent.page);
  }
  if (ahead.first < ahead.end)
    prefetch_pages({ahead.first, std::min(ahead.end, *prefetch_ends_.upper_bound(extent.page))});
}

PageRange FrontEnd::count_read(std::uint64_t number, Page& page) {
  if (!page.is_whole && !page.is_wanted) {
    ++counts_.misses;
    return policy_.after_miss(number, policy_.distance > 0 && pages_.contains(number - 1));
  }
  ++(page.is_idle ? counts_.hits : counts_.merges);
  if (!std::exchange(page.is_unused_prefetch, false)) return {};
  ++counts_.useful_prefetches;
  return policy_.after_first_use(number);
}

void FrontEnd::prefetch_pages(PageRange range) {
  for (std::uint64_t number = range.first; number < range.end; ++number) {
    if (!without_frame_.empty() || !has_frame_to_give()) return;
    if (!pages_.try_emplace(number, Page{.is_wanted = true, .is_unused_prefetch = true}).second) continue;
    ++counts_.prefetches;
    give_frame(number);
  }
}

void FrontEnd::give_frame(std::uint64_t number) {
  if (free_frames_ > 0) {
    --free_frames_;
    return fill(number);
  }
  const auto victim = pages_.extract(evictable_.front());
  evictable_.pop_front();
  victim.mapped().is_dirty ? write_back(victim.key(), victim.mapped(), number) : fill(number);
}

void FrontEnd::give_frames_to_waiting_pages() {
  for (; !without_frame_.empty() && has_frame_to_give(); without_frame_.pop()) give_frame(without_frame_.front());
}

void FrontEnd::fill(std::uint64_t number) {
  const Page& page = pages_.at(number);
  page.is_wanted && !page.is_whole ? send({Transfer::Kind::load, number}) : settle(number, Status::ok);
}

void FrontEnd::settle(std::uint64_t number, Status status) {
  Page& page = pages_.at(number);
  for (const PoolIndex index : page.waiters) {
    Access& access = accesses_[index];
    access.completion.status = std::max(access.completion.status, status);
    if (--access.pages_left > 0) continue;
    access.completion.finished = now_ + latency_;
    completions.push_back(access.completion);
    accesses_.remove(index);
    --pending_;
  }
  page.waiters.clear();
  page.is_wanted = false;
  page.is_idle = true;
  page.age = evictable_.insert(evictable_.end(), number);
}

void FrontEnd::write_back(std::uint64_t number, const Page& page, std::uint64_t heir) {
  ++counts_.write_backs;
  ++pending_;
  send({page.is_whole ? Transfer::Kind::write_back : Transfer::Kind::complete_for_write_back, number, heir});
}

void FrontEnd::send(const Transfer& transfer) {
  const Request request{.arrival = now_,
                        .address = transfer.page * layout_.page_bytes,
                        .bytes = layout_.page_bytes,
                        .direction = transfer.kind == Transfer::Kind::write_back ? Direction::write : Direction::read,
                        .id = transfers_.add(transfer)};
  if (on_request) on_request(request);
  flash_.submit(request);
}

void FrontEnd::take_flash_completions() {
  // Ending one transfer may start another, and that may add to the list.
  for (std::size_t n = 0; n < flash_.completions.size(); ++n) {  // NOLINT(modernize-loop-convert)
    const auto index = static_cast<PoolIndex>(flash_.completions[n].request.id);
    const Transfer transfer = transfers_[index];
    transfers_.remove(index);
    end_transfer(transfer, flash_.completions[n].status);
    give_frames_to_waiting_pages();
  }
  flash_.completions.clear();
}

void FrontEnd::end_transfer(Transfer transfer, Status status) {
  switch (transfer.kind) {
    case Transfer::Kind::load:
      pages_.at(transfer.page).is_whole |= status == Status::ok;
      return settle(transfer.page, status);
    case Transfer::Kind::complete_for_write_back:
      transfer.kind = Transfer::Kind::write_back;
      return send(transfer);
    case Transfer::Kind::write_back:
      --pending_;
      counts_.failed_write_backs += status == Status::ok ? 0 : 1;
      if (transfer.heir != Transfer::nobody) fill(transfer.heir);
  }
}

void FrontEnd::persist(Archive& archive) {
  archive(completions, free_frames_, prefetch_ends_, now_, pending_, accesses_, transfers_, pages_, evictable_,
          without_frame_, counts_);
  for (auto age = evictable_.begin(); age != evictable_.end(); ++age) pages_.at(*age).age = age;
}

}  // namespace warpstack::flash
