#pragma once

#include <cstdint>

#include "policies/page_access.hpp"
#include "policies/policy.hpp"

namespace warpstack {

/// Names the pages that the flash's page cache fetches before a read asks for them.
class FlashPrefetcher : public Policy {
 public:
  static constexpr PolicyKind kind{"flash_prefetcher", "Names the pages that the flash's page cache fetches early."};
  struct Context {
    std::uint64_t frames = 1;
    std::uint32_t page_bytes = 4096;
    /// The settings `front_end.prefetch` and `front_end.prefetch_on`. See `uses_distance`.
    int distance = 0;
    bool starts_on_any_miss = false;
    /// The page reads that must be under way to keep the flash busy.
    std::uint64_t busy_reads = 1;
  };

  /// From `first` to before `end`.
  struct PageSpan {
    std::uint64_t first = 0;
    std::uint64_t end = 0;
  };

  enum class Outcome : std::uint8_t {
    miss,
    /// The page is there or on its way.
    hit,
    /// The first hit on a page that was prefetched.
    useful_prefetch,
  };

  /// The page cache, as it was before the read.
  class Pages {
   public:
    /// Whether the page is there or on its way.
    [[nodiscard]] virtual bool holds(std::uint64_t page) const = 0;
    [[nodiscard]] virtual bool is_on_its_way(std::uint64_t page) const = 0;
    [[nodiscard]] virtual std::uint64_t reads_under_way() const = 0;
    /// The frames that are empty or hold a spent page. See `spends_pages`.
    [[nodiscard]] virtual std::uint64_t spare_frames() const = 0;
    /// The pages that have been used and are not spent.
    [[nodiscard]] virtual std::uint64_t pages_in_use() const = 0;
    /// The placed tensor or allocation that holds `page`. Where none are known, all data is one.
    [[nodiscard]] virtual PageSpan tensor_at(std::uint64_t page) const = 0;
    /// The first page after the stretch of placed data that holds `page`.
    [[nodiscard]] virtual std::uint64_t end_of_data(std::uint64_t page) const = 0;
    /// Any page may be named. It is fetched after the read's own, unless it is held, lies past the end of the flash,
    /// or would have to wait for a frame.
    virtual void prefetch(std::uint64_t page) = 0;
    /// Calls a page spent, if it is held. A prefetched page is spent only until it is read.
    virtual void give_up(std::uint64_t page) = 0;

   protected:
    ~Pages() = default;
  };

  FlashPrefetcher(PolicySetup& setup, const Context& context) : Policy(setup), cache(context) {}

  virtual void on_read(const PageAccess& read, Outcome outcome, Pages& pages) = 0;
  /// A read of the flash has ended, so there may be room for another.
  virtual void on_arrival(Pages& /*pages*/) {}
  /// A prefetched page was evicted before any read asked for it.
  virtual void on_useless_prefetch(std::uint64_t /*page*/) {}
  /// Whether it follows the context's `distance` and `starts_on_any_miss`. If not, their settings are refused.
  [[nodiscard]] virtual bool uses_distance() const { return false; }
  /// If so, a page is *spent* once all of it has been used. Spent pages are evicted first, the least recently used one
  /// first, and the replacement policy chooses only when there is none.
  [[nodiscard]] virtual bool spends_pages() const { return false; }
  /// How many pages past the last that a kernel reads it may fetch. A sampled run needs to know.
  [[nodiscard]] virtual std::uint64_t reach() const { return 0; }

  const Context cache;
};

}  // namespace warpstack
