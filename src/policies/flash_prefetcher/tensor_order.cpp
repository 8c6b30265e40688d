#include <algorithm>
#include <map>
#include <set>

#include "policies/flash_prefetcher/page_streams.hpp"

namespace warpstack {

/// A model reads its tensors in the same order in every step, and they lie in that order. So the time in which a kernel
/// leaves the flash idle can go to the kernels after it.
class FlashTensorOrder : public FlashPrefetcher {
 public:
  using FlashPrefetcher::FlashPrefetcher;

  void on_read(const PageAccess& read, Outcome outcome, Pages& pages) override {
    if (outcome == Outcome::hit || !spends_pages()) return;
    follow_tensors(read, outcome, pages);
    streams_.follow(read, outcome, pages);
    if (outcome == Outcome::useful_prefetch) on_arrival(pages);
  }

  void on_arrival(Pages& pages) override {
    std::int64_t room = streams_.room(pages) - static_cast<std::int64_t>(streams_.most_room() - ahead_frames_);
    // It starts a few at a time, so that the misses of a new kernel find the queues short.
    room = std::min({room, static_cast<std::int64_t>(cache.busy_reads - pages.reads_under_way()), most_at_once});
    while (room > 0 && cursor_ < end_of_data_) {
      Head& head = head_at_cursor(pages);
      if (sparse_sizes_.contains(head.tensor.end - head.tensor.first)) {
        cursor_ = head.tensor.end;
        continue;
      }
      if (!pages.holds(cursor_)) {
        pages.prefetch(cursor_);
        ++head.fetched;
        ++pages_ahead_;
        --room;
      }
      head.end = ++cursor_;
    }
  }

  [[nodiscard]] bool spends_pages() const override { return streams_.longest_lead() > 0; }
  [[nodiscard]] std::uint64_t reach() const override { return std::max(ahead_frames_, streams_.longest_lead()); }
  void serialize(Archive& archive) override {
    archive(streams_, launch_, cursor_, end_of_data_, heads_, sparse_sizes_);
  }

 private:
  /// The start of a tensor, which was fetched ahead of its kernel.
  struct Head {
    PageSpan tensor;
    std::uint64_t end = 0;
    std::uint64_t fetched = 0;
    std::uint64_t used = 0;
  };

  static constexpr std::int64_t most_at_once = 64;

  Head& head_at_cursor(const Pages& pages) {
    if (!heads_.empty() && cursor_ < heads_.rbegin()->second.tensor.end) return heads_.rbegin()->second;
    const PageSpan tensor = pages.tensor_at(cursor_);
    return heads_[tensor.first] = {tensor, cursor_};
  }

  void follow_tensors(const PageAccess& read, Outcome outcome, Pages& pages) {
    const PageSpan tensor = pages.tensor_at(read.page);
    const auto head = heads_.find(tensor.first);
    if (head != heads_.end() && outcome == Outcome::useful_prefetch && read.page < head->second.end)
      ++head->second.used;
    if (tensor.end - tensor.first < least_pages_) return;
    if (read.by.launch > launch_) start_launch(tensor, pages);
    launch_ = std::max(launch_, read.by.launch);
    // Once reads have overtaken the cursor, the rest of their tensor is left to the streams.
    cursor_ = std::max(cursor_, outcome == Outcome::miss ? tensor.end : tensor.first);
    end_of_data_ = pages.end_of_data(read.page);
  }

  /// Gives up the heads that the program has passed, or all if it has gone back, as to its first layer.
  void start_launch(const PageSpan& tensor, Pages& pages) {
    const bool has_gone_back = tensor.end < (heads_.empty() ? cursor_ : heads_.begin()->first);
    if (has_gone_back) cursor_ = tensor.end;
    for (auto next = heads_.begin(); next != heads_.end() && (has_gone_back || next->first < tensor.first);
         next = heads_.erase(next)) {
      const auto& [passed, end, fetched, used] = next->second;
      for (std::uint64_t page = passed.first; page < end; ++page) pages.give_up(page);
      if (!has_gone_back && 2 * used < fetched && passed.end - passed.first >= least_pages_)
        sparse_sizes_.insert(passed.end - passed.first);
    }
  }

  std::uint64_t lead_ =
      integer("lead", 65536, "pages", {1, 1 << 24}, "How far it may run ahead of a sequence of reads.");
  int ahead_ = integer("ahead", 50, "%", {0, 100},
                       "The next tensors are fetched while less than this share of the page cache is in use.");
  int least_tensor_ = integer("least_tensor", 256, "KiB", {0, 1 << 30},
                              "Reads of smaller tensors, such as a norm's, do not show where the program is.");
  PageStreams streams_{cache, lead_};
  std::uint64_t ahead_frames_ = std::min(cache.frames * ahead_ / 100, streams_.most_room());
  std::uint64_t least_pages_ = least_tensor_ * kib / cache.page_bytes;
  PolicyCounter pages_ahead_ = counter("pages_ahead", "pages", "Pages fetched before any kernel read their tensor.");
  std::uint64_t launch_ = 0;
  std::uint64_t cursor_ = 0;
  std::uint64_t end_of_data_ = 0;
  /// By first page.
  std::map<std::uint64_t, Head> heads_;
  /// Of tensors whose heads went unread, such as experts. Each layer has tensors of the same sizes, so they are
  /// skipped.
  std::set<std::uint64_t> sparse_sizes_;
};

WARPSTACK_POLICY(
    FlashTensorOrder, "tensor_order",
    "Works as `throttled` does, and whenever the flash is idle also fetches the next tensors in the order in "
    "which they were placed.");

}  // namespace warpstack
