#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "base/archive.hpp"
#include "base/fifo.hpp"
#include "base/pool.hpp"
#include "flash/counters.hpp"
#include "flash/page_cache/host_ftl.hpp"
#include "flash/page_cache/written_parts.hpp"
#include "flash/request.hpp"
#include "flash/settings.hpp"

namespace warpstack::flash {

/// Where a program's accesses become requests for whole pages. A read of a page that is on its way or still here costs
/// no new request, stores are gathered and written back later, and prefetch starts here.
///
/// It has a fixed number of frames, and a policy chooses which clean page to evict. A dirty page is written back once
/// half of the frames have changed hands since its last use, so that many programs overlap and its frame is clean in
/// time. If no frame is clean, accesses wait and prefetches are dropped.
///
/// An access appears in `completions` as soon as its data is here, stamped `latency()` later. A caller that advances
/// in windows no longer than that never learns of a completion too late.
class PageCache final : public Server, private FlashPrefetcher::Pages {
 public:
  /// Only the page cache may use `flash` from now on.
  PageCache(const Settings& settings, Server& flash);

  void submit(const Request& access) override { submit(access, {}); }
  void submit(const Request& access, const Requester& by);
  void advance(Time time) override;
  [[nodiscard]] Time next_event() const override { return flash_.next_event(); }
  /// Includes write-backs, but not prefetches.
  [[nodiscard]] std::int64_t pending() const override { return pending_; }

  /// Tells that the flash holds data up to here. Otherwise it is taken to end with the highest page that was used.
  void fill_until(std::uint64_t address);
  /// Marks the end of an allocation, as prefetchers are told.
  void end_prefetch_at(std::uint64_t address);
  void start_tensor_at(std::uint64_t address) { tensor_starts_.insert(address / layout_.page_bytes); }
  /// As `front_end.staggered` does. Call it before the first access.
  void stagger() { is_staggered_ = true; }
  /// Starts writing back every dirty page that is not busy, in order of address.
  void flush();
  /// Forgets every clean page that is not busy, as before a cold run.
  void forget();

  [[nodiscard]] bool holds_address(std::uint64_t address) const { return holds(address / layout_.page_bytes); }
  [[nodiscard]] Time latency() const { return latency_; }
  [[nodiscard]] const CacheCounts& counts() const { return counts_; }
  void serialize(Archive& archive);

  /// If set, hears of each request to the flash, in order of arrival.
  std::function<void(const Request&)> on_request;

 private:
  using Frame = FlashReplacement::Frame;

  struct Access {
    Completion completion;
    std::uint32_t pages_left = 0;
  };
  struct Page {
    /// It has a frame and nobody waits for it. Unless it is being written, it is in `dirty_` or `spent_`, or else
    /// unpinned for the replacement policy.
    bool is_idle = false;
    bool is_being_written = false;
    bool is_whole = false;
    bool is_dirty = false;
    /// It must be read from the flash unless it is whole.
    bool is_wanted = false;
    bool is_unused_prefetch = false;
    bool is_spent = false;
    Frame frame = no_index;
    /// What accesses have covered, if none overlapped.
    std::uint64_t used_bytes = 0;
    /// The count of `pages_taken_in` when it joined `dirty_`.
    std::int64_t listed_at = 0;
    std::list<std::uint64_t>::iterator age;
    std::vector<PoolIndex> waiters;
    WrittenParts written;

    [[nodiscard]] int in_use() const { return used_bytes > 0 && !is_spent ? 1 : 0; }
    [[nodiscard]] bool is_unpinned() const { return is_idle && !is_being_written && !is_dirty; }
    void serialize(auto& archive) {
      archive(is_idle, is_being_written, is_whole, is_dirty, is_wanted, is_unused_prefetch, is_spent, frame, used_bytes,
              listed_at, waiters, written);
    }
  };
  /// A request to the flash.
  struct Transfer {
    enum class Kind : std::uint8_t { load, complete_for_write_back, write_back, move };

    Kind kind = Kind::load;
    std::uint64_t page = 0;
  };

  [[nodiscard]] bool holds(std::uint64_t page) const override { return pages_.contains(page); }
  [[nodiscard]] bool is_on_its_way(std::uint64_t page) const override;
  [[nodiscard]] std::uint64_t reads_under_way() const override { return reads_under_way_; }
  [[nodiscard]] std::uint64_t spare_frames() const override {
    return frames_ - page_in_frame_.size() + forgotten_frames_.size() + spent_.size();
  }
  [[nodiscard]] std::uint64_t pages_in_use() const override { return pages_in_use_; }
  [[nodiscard]] FlashPrefetcher::PageSpan tensor_at(std::uint64_t page) const override;
  [[nodiscard]] std::uint64_t end_of_data(std::uint64_t page) const override;
  void prefetch(std::uint64_t page) override { to_prefetch_.push_back(page); }
  void give_up(std::uint64_t page) override;

  void touch(const Extent& extent, const PageAccess& access, PoolIndex waiter);
  FlashPrefetcher::Outcome count_read(Page& page);
  void start_prefetches();
  [[nodiscard]] bool has_frame_to_give() const;
  void give_frame(const PageAccess& access);
  Frame take_frame();
  Frame evict_victim();
  void give_frames_to_waiting_pages();
  /// The page has its frame.
  void fill(std::uint64_t number);
  void settle(std::uint64_t number, Status status);
  /// An idle page waits for its eviction if it is clean, and otherwise for its write-back.
  void enlist(std::uint64_t number, Page& page);
  void delist(const Page& page);
  void write_back(std::uint64_t number);
  void program(std::uint64_t number);
  void end_write_back(std::uint64_t number);
  [[nodiscard]] std::uint64_t place_of(std::uint64_t page) const;
  void read(const Transfer& transfer);
  void send(const Transfer& transfer, Direction direction, std::uint64_t flash_page);
  void take_flash_completions();
  void end_transfer(Transfer transfer, Status status);

  const PageCacheSettings& settings_;
  Server& flash_;
  Layout layout_;
  std::uint64_t capacity_;
  /// Both count those of all stacks.
  std::uint64_t channels_;
  std::uint64_t banks_;
  bool is_staggered_;
  Time latency_;
  std::uint64_t frames_;
  std::int64_t write_back_age_;
  std::unique_ptr<FlashReplacement> replacement_;
  std::unique_ptr<FlashPrefetcher> prefetcher_;
  bool spends_pages_;
  std::vector<std::uint64_t> to_prefetch_;
  Requester latest_reader_;
  /// In pages.
  std::set<std::uint64_t> prefetch_ends_;
  std::set<std::uint64_t> tensor_starts_;

  Time now_{};
  std::int64_t pending_ = 0;
  Pool<Access> accesses_;
  Pool<Transfer> transfers_;
  std::unordered_map<std::uint64_t, Page> pages_;
  /// For each frame that has been used.
  std::vector<std::uint64_t> page_in_frame_;
  std::vector<Frame> forgotten_frames_;
  std::uint64_t unpinned_frames_ = 0;
  /// The least recently used first.
  std::list<std::uint64_t> dirty_;
  std::list<std::uint64_t> spent_;
  std::uint64_t reads_under_way_ = 0;
  std::uint64_t pages_in_use_ = 0;
  std::size_t pages_being_written_ = 0;
  Fifo<PageAccess> without_frame_;
  /// Whether a page was evicted before all of it had been used.
  SparseTable<bool> left_early_;
  /// Only a device with the OCP write rules needs one.
  std::optional<HostFtl> ftl_;
  CacheCounts counts_;
};

}  // namespace warpstack::flash
