#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "base/fifo.hpp"
#include "policies/flash_prefetcher/flash_prefetcher.hpp"

namespace warpstack {

/// Runs ahead of any number of sequential streams, such as the rows of a matrix, for a prefetcher that `spends_pages`.
///
/// A stream is fetched in batches. The first read of a batch starts the next, which is twice as long if that read had
/// to wait. Two limits keep it from doing harm: it takes only spare frames, and it pays for each page from a credit
/// that only useful prefetches restore.
class PageStreams {
 public:
  using Pages = FlashPrefetcher::Pages;
  using Outcome = FlashPrefetcher::Outcome;

  PageStreams(const FlashPrefetcher::Context& cache, std::uint64_t longest_batch)
      : frames_(cache.frames),
        longest_batch_(std::min(longest_batch, frames_ / 2)),
        starts_on_any_miss_(cache.starts_on_any_miss),
        credit_(2 * static_cast<std::int64_t>(cache.busy_reads) * page_price),
        history_(longest_batch_ == 0 ? 0 : std::min<std::uint64_t>(8 * frames_, 1 << 21)) {}

  [[nodiscard]] std::uint64_t longest_batch() const { return longest_batch_; }

  /// The frames that prefetches may take. Rows that are read in step finish their pages together and then all need
  /// new ones, so the most that this launch has had in use is held back, and an eighth for other misses.
  [[nodiscard]] std::int64_t room(const Pages& pages) const {
    const std::uint64_t needed_again = most_in_use_ - std::min(most_in_use_, pages.pages_in_use());
    return static_cast<std::int64_t>(pages.spare_frames() - needed_again - (frames_ - most_room()));
  }
  [[nodiscard]] std::uint64_t most_room() const { return frames_ - frames_ / 8; }

  /// Takes the first read of a page.
  void follow(const PageAccess& read, Outcome outcome, Pages& pages) {
    if (read.by.launch > launch_) start_launch(read.by.launch, pages);
    most_in_use_ = std::max(most_in_use_, pages.pages_in_use());
    // The program has come round to pages that it has read before.
    if (was_read(read.page)) ++pass_;
    history_[read.page % history_.size()] = {read.page, pass_};
    watch(read.page, pages);
    const std::int64_t earned = outcome == Outcome::miss ? reward_for_miss : reward_for_use;
    credit_ = std::min(credit_ + earned, static_cast<std::int64_t>(frames_) * page_price);

    if (const auto stream = next_batches_.extract(read.page)) {
      const auto [first, length] = stream.mapped();
      const bool is_late = outcome == Outcome::miss || pages.is_on_its_way(read.page);
      return fetch({first, is_late ? 2 * length : length}, pages.end_of_data(read.page), pages);
    }
    if (outcome == Outcome::miss && (starts_on_any_miss_ || pages.holds(read.page - 1)))
      fetch({read.page + 1, first_batch}, pages.end_of_data(read.page), pages);
  }

  void on_useless_prefetch(std::uint64_t page) { next_batches_.erase(page); }

  void serialize(Archive& archive) {
    archive(credit_, most_in_use_, launch_, pass_, history_, next_batches_, watched_);
  }

 private:
  struct Batch {
    std::uint64_t first = 0;
    std::uint64_t length = 0;
  };
  struct Read {
    std::uint64_t page = 0;
    std::uint64_t pass = 0;
  };

  static constexpr std::uint64_t first_batch = 4;
  /// The credit lasts while two of three prefetches are of use. Misses earn a little, so that it always tries again.
  static constexpr std::int64_t page_price = 8;
  static constexpr std::int64_t reward_for_use = 12;
  static constexpr std::int64_t reward_for_miss = 1;

  void fetch(Batch batch, std::uint64_t end_of_data, Pages& pages) {
    batch.length = std::min(batch.length, longest_batch_);
    const std::uint64_t end = std::min(batch.first + batch.length, end_of_data);
    std::int64_t allowed = std::min(room(pages), credit_ / page_price);
    bool has_fetched = false;
    for (std::uint64_t page = batch.first; page < end; ++page) {
      // A stream runs into the one after it, whose first pages have been read already.
      if (was_read(page) || pages.holds(page)) continue;
      if (allowed-- <= 0) return;
      if (!std::exchange(has_fetched, true)) next_batches_[page] = {end, batch.length};
      credit_ -= page_price;
      pages.prefetch(page);
      watch(page, pages);
    }
  }

  [[nodiscard]] bool was_read(std::uint64_t page) const {
    const Read& latest = history_[page % history_.size()];
    return latest.page == page && latest.pass == pass_;
  }

  /// A page that is never used in full must not keep its frame for ever.
  void watch(std::uint64_t page, Pages& pages) {
    watched_.push(page);
    if (watched_.size() > 4 * frames_) give_up_oldest(pages);
  }
  void give_up_oldest(Pages& pages) {
    pages.give_up(watched_.front());
    watched_.pop();
  }
  void start_launch(std::uint64_t launch, Pages& pages) {
    launch_ = launch;
    most_in_use_ = 0;
    ++pass_;
    while (!watched_.empty()) give_up_oldest(pages);
  }

  std::uint64_t frames_;
  std::uint64_t longest_batch_;
  bool starts_on_any_miss_;
  std::int64_t credit_;
  std::uint64_t most_in_use_ = 0;
  std::uint64_t launch_ = 0;
  std::uint64_t pass_ = 1;
  /// A direct-mapped table of the pages that were read, which reaches further back than the page cache.
  std::vector<Read> history_;
  /// By the page whose first read starts it.
  std::map<std::uint64_t, Batch> next_batches_;
  Fifo<std::uint64_t> watched_;
};

}  // namespace warpstack
