#pragma once

#include <functional>
#include <list>
#include <set>
#include <unordered_map>
#include <vector>

#include "base/archive.hpp"
#include "base/fifo.hpp"
#include "base/pool.hpp"
#include "flash/counters.hpp"
#include "flash/front_end/prefetch_policy.hpp"
#include "flash/front_end/written_parts.hpp"
#include "flash/request.hpp"
#include "flash/settings.hpp"

namespace warpstack::flash {

/// Where a program's accesses become requests for whole pages. A read of a page that is on its way or still here costs
/// no new request, stores are gathered and written back on eviction, and prefetch starts here.
///
/// It has a fixed number of frames, and evicts the least recently used page. A frame is never taken from a page that
/// someone waits for; if all are busy, accesses wait and prefetches are dropped.
///
/// An access appears in `completions` as soon as its data is here, stamped `latency()` later. A caller that advances
/// in windows no longer than that never learns of a completion too late.
class FrontEnd : public Server {
 public:
  /// Only the front end may use `flash` from now on.
  FrontEnd(const Settings& settings, Server& flash);

  void submit(const Request& access) override;
  void advance(Time time) override;
  [[nodiscard]] Time next_event() const override { return flash_.next_event(); }
  /// Includes write-backs, but not prefetches.
  [[nodiscard]] std::int64_t pending() const override { return pending_; }

  /// Marks the end of an allocation, which automatic prefetch will not pass.
  void end_prefetch_at(std::uint64_t address);
  /// A program's hint, at the time to which the front end has advanced.
  void prefetch(std::uint64_t address, std::uint64_t bytes);
  /// Starts writing back every changed page that is not busy, in order of address.
  void flush();
  /// Forgets every unchanged page that is not busy, as before a cold run.
  void forget();

  [[nodiscard]] Time latency() const { return latency_; }
  [[nodiscard]] const FrontEndCounts& counts() const { return counts_; }
  void persist(Archive& archive);

  /// If set, hears of each request to the flash, in order of arrival.
  std::function<void(const Request&)> on_request;

 private:
  struct Access {
    Completion completion;
    std::uint32_t pages_left = 0;
  };
  struct Page {
    /// It has a frame and nobody waits for it, so it is in `evictable_`.
    bool is_idle = false;
    bool is_whole = false;
    bool is_dirty = false;
    /// It must be read from the flash unless it is whole.
    bool is_wanted = false;
    bool is_unused_prefetch = false;
    std::list<std::uint64_t>::iterator age;
    std::vector<PoolIndex> waiters;
    WrittenParts written;

    void persist(auto& archive) {
      archive(is_idle, is_whole, is_dirty, is_wanted, is_unused_prefetch, waiters, written);
    }
  };
  /// A request to the flash.
  struct Transfer {
    enum class Kind : std::uint8_t { load, complete_for_write_back, write_back };
    static constexpr std::uint64_t nobody = ~std::uint64_t{0};

    Kind kind = Kind::load;
    std::uint64_t page = 0;
    /// The page that gets the frame after a write-back.
    std::uint64_t heir = nobody;
  };

  void touch(const Extent& extent, Direction direction, PoolIndex access);
  /// Returns what to prefetch.
  PageRange count_read(std::uint64_t number, Page& page);
  void prefetch_pages(PageRange range);
  [[nodiscard]] bool has_frame_to_give() const { return free_frames_ > 0 || !evictable_.empty(); }
  void give_frame(std::uint64_t number);
  void give_frames_to_waiting_pages();
  /// The page has its frame.
  void fill(std::uint64_t number);
  void settle(std::uint64_t number, Status status);
  void write_back(std::uint64_t number, const Page& page, std::uint64_t heir);
  void send(const Transfer& transfer);
  void take_flash_completions();
  void end_transfer(Transfer transfer, Status status);

  Server& flash_;
  Layout layout_;
  std::uint64_t capacity_;
  Time latency_;
  std::uint64_t free_frames_;
  PrefetchPolicy policy_;
  /// In pages.
  std::set<std::uint64_t> prefetch_ends_;

  Time now_{};
  std::int64_t pending_ = 0;
  Pool<Access> accesses_;
  Pool<Transfer> transfers_;
  std::unordered_map<std::uint64_t, Page> pages_;
  /// The least recently used first.
  std::list<std::uint64_t> evictable_;
  Fifo<std::uint64_t> without_frame_;
  FrontEndCounts counts_;
};

}  // namespace warpstack::flash
