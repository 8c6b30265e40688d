#pragma once

#include <map>
#include <set>
#include <vector>

#include "gpu/tier/flash_tier.hpp"
#include "trace/trace.hpp"

namespace warpstack::run {

/// The pages of flash that a launch touches.
struct FlashFootprint {
  /// Ascending, and apart from each other.
  std::vector<flash::PageRange> pages;
  bool writes = false;
};

/// Follows a trace's launches in order. It walks all CTAs of each, but only once for all loops and repeats.
class FlashFootprints {
 public:
  FlashFootprints(const trace::Trace& trace, const gpu::FlashOptions& options);

  FlashFootprint next(std::size_t command);
  /// The page after the last that the trace ever places.
  [[nodiscard]] std::uint64_t end_page() const { return end_page_; }

 private:
  using Ranges = std::vector<trace::AddressRange>;
  struct Touched {
    Ranges all;
    Ranges written;
  };
  struct Original {
    std::size_t copies_to_come = 0;
    std::optional<Touched> touched;
  };
  using Identity = std::pair<trace::native::PieceRef, std::uint64_t>;

  [[nodiscard]] Identity identity_of(std::size_t command) const;
  Touched touched_by(std::size_t command);
  [[nodiscard]] Touched walk(std::size_t command) const;
  [[nodiscard]] std::vector<flash::PageRange> pages_of(const Ranges& ranges) const;

  const trace::Trace& trace_;
  std::uint64_t page_bytes_;
  gpu::FlashPlacement placement_;
  std::uint64_t end_page_ = 0;
  /// The addresses at which a placed range ever starts or ends.
  std::set<Address> edges_;
  std::map<Identity, Original> originals_;
};

}  // namespace warpstack::run
