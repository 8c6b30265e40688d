#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/fifo.hpp"
#include "policies/flash_prefetcher/flash_prefetcher.hpp"

namespace warpstack {

/// Runs ahead of any number of sequential streams, such as the rows of a matrix, for a prefetcher that `spends_pages`.
///
/// Each page that a stream reads moves its front on by one page, and by more if the read had to wait, so its lead grows
/// until it hides the latency. Two limits keep it from doing harm: it takes only spare frames, and it pays for each
/// page from a credit that only useful prefetches restore.
class PageStreams {
 public:
  using Pages = FlashPrefetcher::Pages;
  using Outcome = FlashPrefetcher::Outcome;

  PageStreams(const FlashPrefetcher::Context& cache, std::uint64_t longest_lead)
      : frames_(cache.frames),
        longest_lead_(std::min(longest_lead, frames_ - frames_ / 4)),
        full_queues_(2 * cache.busy_reads),
        starts_on_any_miss_(cache.starts_on_any_miss),
        credit_(2 * static_cast<std::int64_t>(cache.busy_reads) * page_price),
        history_(longest_lead_ == 0 ? 0 : std::min<std::uint64_t>(8 * frames_, 1 << 21)) {}

  [[nodiscard]] std::uint64_t longest_lead() const { return longest_lead_; }

  /// The frames that prefetches may take. Rows that are read in step finish their pages together and then all need
  /// new ones, so the most that this launch has had in use is held back, and an eighth for other misses.
  [[nodiscard]] std::int64_t room(const Pages& pages) const {
    const std::uint64_t needed_again = most_in_use_ - std::min(most_in_use_, pages.pages_in_use());
    return static_cast<std::int64_t>(pages.spare_frames() - needed_again - (frames_ - most_room()));
  }
  [[nodiscard]] std::uint64_t most_room() const { return frames_ - frames_ / 8; }

  /// Takes the first read of a page.
  void follow(const PageAccess& read, Outcome outcome, Pages& pages) {
    if (read.by.launch > launch_) start_launch(read, pages);
    ++reads_;
    most_in_use_ = std::max(most_in_use_, pages.pages_in_use());
    // The program has come round to pages that it has read before.
    if (was_read(read.page)) ++pass_;
    history_[read.page % history_.size()] = {read.page, pass_};
    watch(read.page, pages);
    const std::int64_t earned = outcome == Outcome::miss ? reward_for_miss : reward_for_use;
    credit_ = std::min(credit_ + earned, static_cast<std::int64_t>(frames_) * page_price);

    auto stream = stream_at(read.page);
    // A miss behind the front shows that the stream is of an earlier pass.
    if (outcome == Outcome::miss && stream != streams_.end() && read.page < stream->second.front) {
      streams_.erase(std::exchange(stream, streams_.end()));
    }
    if (stream == streams_.end()) {
      if (outcome == Outcome::miss && !starts_on_any_miss_ && !pages.holds(read.page - 1)) return;
      if (streams_.size() == frames_) streams_.erase(streams_.begin());
      stream = streams_.try_emplace(read.page, Stream{.started = reads_ - 1}).first;
    }
    stream->second.front = std::max(stream->second.front, read.page + 1);
    const bool is_late = outcome == Outcome::miss || pages.is_on_its_way(read.page);
    // A longer lead does not help against full queues, and would only keep misses waiting.
    const bool grows = is_late && pages.reads_under_way() < full_queues_;
    advance(stream, grows ? steps_when_late : 1,
            std::min(read.page + 1 + lead_of(*stream, read.page), pages.end_of_data(read.page)), pages);
  }

  void serialize(Archive& archive) {
    archive(credit_, reads_, most_in_use_, launch_, pass_, history_, streams_, watched_);
  }

 private:
  struct Stream {
    /// The page that it fetches next.
    std::uint64_t front = 0;
    /// What `reads_` was at its start.
    std::uint64_t started = 0;
  };
  /// By first page.
  using Streams = std::map<std::uint64_t, Stream>;
  struct Read {
    std::uint64_t page = 0;
    std::uint64_t pass = 0;
  };

  static constexpr int steps_when_late = 4;
  /// The credit lasts while two of three prefetches are of use. Misses earn a little, so that it always tries again.
  static constexpr std::int64_t page_price = 8;
  static constexpr std::int64_t reward_for_use = 12;
  static constexpr std::int64_t reward_for_miss = 1;

  /// The stream that has fetched the page, or would fetch it next.
  Streams::iterator stream_at(std::uint64_t page) {
    const auto after = streams_.upper_bound(page);
    return after != streams_.begin() && page <= std::prev(after)->second.front ? std::prev(after) : streams_.end();
  }

  /// Each stream may take the share of the frames that it has of the reads, so that all are equally far ahead in time.
  [[nodiscard]] std::uint64_t lead_of(const Streams::value_type& stream, std::uint64_t page) const {
    const std::uint64_t fair = most_room() * (page + 1 - stream.first) / (reads_ - stream.second.started);
    return std::min(std::max<std::uint64_t>(fair, 1), longest_lead_);
  }

  void advance(Streams::iterator stream, int steps, std::uint64_t end, Pages& pages) {
    std::int64_t allowed = std::min(room(pages), credit_ / page_price);
    for (std::uint64_t& front = stream->second.front; steps > 0 && front < end; --steps) {
      // A stream runs into the one after it, whose first pages have been read already.
      if (const auto next = std::next(stream); next != streams_.end() && next->first <= front) {
        front = std::max(front, next->second.front);
        streams_.erase(next);
        continue;
      }
      if (!was_read(front) && !pages.holds(front)) {
        if (allowed-- <= 0) return;
        credit_ -= page_price;
        pages.prefetch(front);
        watch(front, pages);
      }
      ++front;
    }
  }

  [[nodiscard]] bool was_read(std::uint64_t page) const {
    const Read& latest = history_[page % history_.size()];
    return latest.page == page && latest.pass == pass_;
  }

  /// A page that is never used in full must not keep its frame for ever.
  void watch(std::uint64_t page, Pages& pages) {
    watched_.push(page);
    if (watched_.size() <= 4 * frames_) return;
    pages.give_up(watched_.front());
    watched_.pop();
  }

  /// Gives up all that earlier launches have left, but for the lead of the stream that this one goes on with.
  void start_launch(const PageAccess& read, Pages& pages) {
    std::erase_if(streams_, [&](const auto& stream) {
      return was_read(stream.second.front - 1) || !pages.holds(stream.second.front - 1);
    });
    const auto stream = stream_at(read.page);
    const FlashPrefetcher::PageSpan lead{pages.tensor_at(read.page).first,
                                         stream == streams_.end() ? 0 : stream->second.front};
    for (std::size_t left = watched_.size(); left > 0; --left) {
      const std::uint64_t page = watched_.front();
      watched_.pop();
      page >= lead.first&& page < lead.end && !was_read(page) ? watched_.push(page) : pages.give_up(page);
    }
    launch_ = read.by.launch;
    most_in_use_ = 0;
    ++pass_;
  }

  std::uint64_t frames_;
  std::uint64_t longest_lead_;
  std::uint64_t full_queues_;
  bool starts_on_any_miss_;
  std::int64_t credit_;
  std::uint64_t most_in_use_ = 0;
  std::uint64_t reads_ = 0;
  std::uint64_t launch_ = 0;
  std::uint64_t pass_ = 1;
  /// A direct-mapped table of the pages that were read, which reaches further back than the page cache.
  std::vector<Read> history_;
  Streams streams_;
  Fifo<std::uint64_t> watched_;
};

}  // namespace warpstack
