#include "flash/page_cache/page_cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/bits.hpp"

namespace warpstack::flash {

PageCache::PageCache(const Settings& settings, Server& flash)
    : settings_(settings.front_end),
      flash_(flash),
      layout_{.page_bytes = static_cast<std::uint32_t>(settings.geometry.page_bytes)},
      capacity_(settings.geometry.total_bytes()),
      channels_(static_cast<std::uint64_t>(settings.geometry.channels) * settings.geometry.stacks),
      banks_(channels_ * settings.geometry.banks_per_channel()),
      is_staggered_(settings_.staggered),
      latency_(settings.front_end.latency),
      frames_(settings.frames()),
      write_back_age_(static_cast<std::int64_t>(divide_up<std::uint64_t>(frames_, 2))),
      replacement_(settings_.replacement.make({frames_})),
      prefetcher_(settings.make_prefetcher()),
      spends_pages_(prefetcher_->spends_pages()),
      left_early_(capacity_ / layout_.page_bytes) {
  if (settings.mapping.kind == "sequential") ftl_.emplace(settings.geometry);
  end_prefetch_at(capacity_);
  replacement_->count_into(counts_.of_policies().data());
  prefetcher_->count_into(counts_.of_policies().data());
}

void PageCache::submit(const Request& access, const Requester& by) {
  check_request(access, capacity_);
  advance(access.arrival);
  ++pending_;
  const bool is_write = access.direction == Direction::write;
  counts_[is_write ? CacheCounter::stored_bytes : CacheCounter::asked_bytes] += access.bytes;
  const std::uint64_t pages =
      (access.address + access.bytes - 1) / layout_.page_bytes - access.address / layout_.page_bytes + 1;
  const PoolIndex index = accesses_.add({{access}, static_cast<std::uint32_t>(pages)});
  layout_.for_each_extent(access.address, access.bytes, [&](const Extent& extent) {
    touch(extent, {extent.page, now_, by, is_write}, index);
  });
  take_flash_completions();
}

void PageCache::advance(Time time) {
  while (now_ < time || flash_.next_event() <= now_) {
    const Time next = std::max(now_, std::min(time, flash_.next_event()));
    if (!without_frame_.empty()) counts_[CacheCounter::frame_wait_ps] += (next - now_).count();
    now_ = next;
    flash_.advance(now_);
    take_flash_completions();
  }
}

void PageCache::fill_until(std::uint64_t address) {
  if (ftl_) ftl_->fill_until(divide_up<std::uint64_t>(std::min(address, capacity_), layout_.page_bytes));
}

void PageCache::end_prefetch_at(std::uint64_t address) {
  prefetch_ends_.insert(divide_up<std::uint64_t>(std::min(address, capacity_), layout_.page_bytes));
}

std::uint64_t PageCache::end_of_data(std::uint64_t page) const {
  const auto end = prefetch_ends_.upper_bound(page);
  return end == prefetch_ends_.end() ? page : *end;
}

bool PageCache::is_on_its_way(std::uint64_t page) const {
  const auto entry = pages_.find(page);
  return entry != pages_.end() && entry->second.is_wanted;
}

FlashPrefetcher::PageSpan PageCache::tensor_at(std::uint64_t page) const {
  const auto next = tensor_starts_.upper_bound(page);
  return {next == tensor_starts_.begin() ? 0 : *std::prev(next),
          next == tensor_starts_.end() ? end_of_data(page) : *next};
}

void PageCache::give_up(std::uint64_t page) {
  const auto entry = pages_.find(page);
  if (!spends_pages_ || entry == pages_.end() || entry->second.is_spent) return;
  const bool is_listed = entry->second.is_unpinned();
  if (is_listed) delist(entry->second);
  pages_in_use_ -= entry->second.in_use();
  entry->second.is_spent = true;
  if (is_listed) enlist(page, entry->second);
}

void PageCache::flush() {
  dirty_.sort();
  while (!dirty_.empty()) write_back(dirty_.front());
  take_flash_completions();
}

void PageCache::forget() {
  for (Frame frame = page_in_frame_.size(); frame-- > 0;) {
    const auto entry = pages_.find(page_in_frame_[frame]);
    if (entry == pages_.end() || entry->second.frame != frame || !entry->second.is_unpinned()) continue;
    delist(entry->second);
    pages_in_use_ -= entry->second.in_use();
    pages_.erase(entry);
    forgotten_frames_.push_back(frame);
  }
}

void PageCache::touch(const Extent& extent, const PageAccess& access, PoolIndex waiter) {
  const auto [entry, is_new] = pages_.try_emplace(extent.page);
  Page& page = entry->second;
  const bool was_unused = page.is_unused_prefetch;
  if (!access.is_write) {
    latest_reader_ = access.by;
    prefetcher_->on_read(access, count_read(page), *this);
  }
  if (page.is_idle && !page.is_being_written) delist(page);
  if (page.frame != no_index) replacement_->on_hit(page.frame, access);
  if (access.is_write) {
    page.is_dirty = true;
    page.is_whole = page.is_whole || page.written.add(extent, layout_.page_bytes);
  } else {
    page.is_wanted = true;
  }
  pages_in_use_ -= page.in_use();
  page.used_bytes += extent.bytes;
  page.is_spent = spends_pages_ && ((page.is_spent && !was_unused) || page.used_bytes >= layout_.page_bytes);
  pages_in_use_ += page.in_use();
  page.waiters.push_back(waiter);

  if (is_new) {
    counts_[CacheCounter::frame_waits] += !without_frame_.empty() || !has_frame_to_give() ? 1 : 0;
    without_frame_.push(access);
    give_frames_to_waiting_pages();
  } else if (std::exchange(page.is_idle, false)) {
    fill(extent.page);
  }
  start_prefetches();
}

FlashPrefetcher::Outcome PageCache::count_read(Page& page) {
  using enum FlashPrefetcher::Outcome;
  if (!page.is_whole && !page.is_wanted) {
    ++counts_[CacheCounter::misses];
    return miss;
  }
  ++counts_[page.is_idle ? CacheCounter::hits : CacheCounter::merges];
  if (!std::exchange(page.is_unused_prefetch, false)) return hit;
  ++counts_[CacheCounter::useful_prefetches];
  return useful_prefetch;
}

void PageCache::start_prefetches() {
  for (const std::uint64_t number : to_prefetch_) {
    if (!without_frame_.empty() || !has_frame_to_give()) break;
    if (number >= capacity_ / layout_.page_bytes) continue;
    if (!pages_.try_emplace(number, Page{.is_wanted = true, .is_unused_prefetch = true}).second) continue;
    ++counts_[CacheCounter::prefetches];
    give_frame({.page = number, .at = now_, .by = latest_reader_, .is_prefetch = true});
  }
  to_prefetch_.clear();
}

bool PageCache::has_frame_to_give() const {
  return unpinned_frames_ > 0 || !forgotten_frames_.empty() || page_in_frame_.size() < frames_;
}

PageCache::Frame PageCache::take_frame() {
  if (!forgotten_frames_.empty()) {
    const Frame frame = forgotten_frames_.back();
    forgotten_frames_.pop_back();
    return frame;
  }
  if (page_in_frame_.size() == frames_) return evict_victim();
  page_in_frame_.emplace_back();
  return page_in_frame_.size() - 1;
}

PageCache::Frame PageCache::evict_victim() {
  const Frame frame = spent_.empty() ? replacement_->victim() : pages_.at(spent_.front()).frame;
  if (frame >= frames_) settings_.replacement.refuse(fmt::format("chose frame {} of only {}", frame, frames_));
  const auto victim = pages_.extract(page_in_frame_[frame]);
  const Page& page = victim.mapped();
  if (!page.is_unpinned()) settings_.replacement.refuse(fmt::format("chose frame {}, which is pinned", frame));
  delist(page);
  pages_in_use_ -= page.in_use();
  if (page.used_bytes < layout_.page_bytes) left_early_[victim.key()] = true;
  if (page.is_unused_prefetch) prefetcher_->on_useless_prefetch(victim.key());
  return frame;
}

void PageCache::give_frame(const PageAccess& access) {
  const std::uint64_t number = access.page;
  const Frame frame = take_frame();
  page_in_frame_[frame] = number;
  pages_.at(number).frame = frame;
  replacement_->on_fill(frame, access);
  ++counts_[CacheCounter::pages_taken_in];
  if (left_early_.read(number)) {
    ++counts_[CacheCounter::refetches];
    left_early_[number] = false;
  }
  fill(number);
  while (!dirty_.empty() &&
         counts_[CacheCounter::pages_taken_in] - pages_.at(dirty_.front()).listed_at >= write_back_age_)
    write_back(dirty_.front());
}

void PageCache::give_frames_to_waiting_pages() {
  for (; !without_frame_.empty() && has_frame_to_give(); without_frame_.pop()) give_frame(without_frame_.front());
  while (!dirty_.empty() && pages_being_written_ < without_frame_.size()) write_back(dirty_.front());
}

void PageCache::fill(std::uint64_t number) {
  const Page& page = pages_.at(number);
  page.is_wanted && !page.is_whole ? read({Transfer::Kind::load, number}) : settle(number, Status::ok);
}

void PageCache::settle(std::uint64_t number, Status status) {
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
  if (!page.is_being_written) enlist(number, page);
}

void PageCache::enlist(std::uint64_t number, Page& page) {
  if (page.is_dirty) {
    page.listed_at = counts_[CacheCounter::pages_taken_in];
    page.age = dirty_.insert(dirty_.end(), number);
    return;
  }
  ++unpinned_frames_;
  if (page.is_spent) {
    page.age = spent_.insert(spent_.end(), number);
  } else {
    replacement_->on_unpin(page.frame);
  }
}

void PageCache::delist(const Page& page) {
  if (page.is_dirty) return static_cast<void>(dirty_.erase(page.age));
  --unpinned_frames_;
  if (page.is_spent) {
    spent_.erase(page.age);
  } else {
    replacement_->on_pin(page.frame);
  }
}

/// The page keeps its frame and serves accesses meanwhile. A store makes it dirty again.
void PageCache::write_back(std::uint64_t number) {
  Page& page = pages_.at(number);
  delist(page);
  page.is_dirty = false;
  page.is_being_written = true;
  ++pages_being_written_;
  ++counts_[CacheCounter::write_backs];
  ++pending_;
  page.is_whole ? program(number) : read({Transfer::Kind::complete_for_write_back, number});
}

void PageCache::program(std::uint64_t number) {
  const HostFtl::Write write = ftl_ ? ftl_->write(place_of(number)) : HostFtl::Write{.to = place_of(number)};
  // A bank works in order, so the moves need not wait for one another here.
  for (const HostFtl::Move& move : write.moves) send({Transfer::Kind::move}, Direction::read, move.from);
  for (const HostFtl::Move& move : write.moves) send({Transfer::Kind::move}, Direction::write, move.to);
  counts_[CacheCounter::moved_pages] += std::ssize(write.moves);
  send({Transfer::Kind::write_back, number}, Direction::write, write.to);
}

void PageCache::end_write_back(std::uint64_t number) {
  Page& page = pages_.at(number);
  page.is_being_written = false;
  --pages_being_written_;
  --pending_;
  if (page.is_idle) enlist(number, page);
}

std::uint64_t PageCache::place_of(std::uint64_t page) const {
  if (!is_staggered_) return page;
  const std::uint64_t first = page - page % banks_;
  if (first + banks_ > capacity_ / layout_.page_bytes) return page;
  const std::uint64_t round = page / channels_;
  const std::uint64_t rounds = banks_ / channels_;
  return first + (round + hash_of(first) % rounds) % rounds * channels_ +
         (page + hash_of(round) % channels_) % channels_;
}

void PageCache::read(const Transfer& transfer) {
  const std::uint64_t page = place_of(transfer.page);
  if (ftl_) ftl_->fill_until(page + 1);
  reads_under_way_ += transfer.kind == Transfer::Kind::load ? 1 : 0;
  send(transfer, Direction::read, ftl_ ? ftl_->locate(page) : page);
}

void PageCache::send(const Transfer& transfer, Direction direction, std::uint64_t flash_page) {
  const Request request{.arrival = now_,
                        .address = flash_page * layout_.page_bytes,
                        .bytes = layout_.page_bytes,
                        .direction = direction,
                        .id = transfers_.add(transfer)};
  if (on_request) on_request(request);
  flash_.submit(request);
}

void PageCache::take_flash_completions() {
  // Ending one transfer may start another, and that may add to the list.
  for (std::size_t n = 0; n < flash_.completions.size(); ++n) {  // NOLINT(modernize-loop-convert)
    const auto index = static_cast<PoolIndex>(flash_.completions[n].request.id);
    const Transfer transfer = transfers_[index];
    transfers_.remove(index);
    end_transfer(transfer, flash_.completions[n].status);
    give_frames_to_waiting_pages();
    if (transfer.kind != Transfer::Kind::load) continue;
    --reads_under_way_;
    prefetcher_->on_arrival(*this);
    start_prefetches();
  }
  flash_.completions.clear();
}

void PageCache::end_transfer(Transfer transfer, Status status) {
  switch (transfer.kind) {
    case Transfer::Kind::load:
      pages_.at(transfer.page).is_whole |= status == Status::ok;
      return settle(transfer.page, status);
    case Transfer::Kind::complete_for_write_back:
      pages_.at(transfer.page).is_whole |= status == Status::ok;
      return program(transfer.page);
    case Transfer::Kind::write_back:
      counts_[CacheCounter::failed_write_backs] += status == Status::ok ? 0 : 1;
      return end_write_back(transfer.page);
    case Transfer::Kind::move:
      return;
  }
}

void PageCache::serialize(Archive& archive) {
  archive(completions, *replacement_, *prefetcher_, prefetch_ends_, now_, pending_, accesses_, transfers_, pages_,
          page_in_frame_, forgotten_frames_, unpinned_frames_, dirty_, pages_being_written_, without_frame_,
          left_early_, counts_, spent_, reads_under_way_, pages_in_use_, latest_reader_);
  if (ftl_) archive(*ftl_);
  for (auto* list : {&dirty_, &spent_}) {
    for (auto age = list->begin(); age != list->end(); ++age) pages_.at(*age).age = age;
  }
}

}  // namespace warpstack::flash
