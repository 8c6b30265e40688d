#include "run/matrix_rows.hpp"

#include <algorithm>
#include <numeric>

#include "run/sampling/cta_walker.hpp"
#include "trace/launches.hpp"

namespace warpstack::run {
namespace {

using RowBytes = decltype(gpu::MatrixLayouts::row_bytes);

/// In lines, or 0 if the lines are not the pieces of rows.
std::uint64_t row_length_of(std::span<const std::uint64_t> lines) {
  std::uint64_t length = 0;
  for (std::size_t n = 1; n < lines.size(); ++n) {
    if (lines[n] != lines[n - 1] + 1) length = std::gcd(length, lines[n] - lines.front());
  }
  return length > 1 ? length : 0;
}

class RowFinder {
 public:
  RowFinder(const trace::Trace& trace, gpu::FlashOptions& options)
      : trace_(trace), placement_(options.placement_of(trace.commands())), row_bytes_(options.layouts.row_bytes) {}

  /// Looks at ever more CTAs for as long as that shows new matrices, such as those of other experts.
  void look_at(std::size_t command) {
    constexpr std::uint64_t first_ctas = 8;
    follow_until(command);
    const std::uint64_t ctas = trace_.kernel_at(command).traced_ctas;
    if (ctas == 0) return;
    CtaWalker walker(trace_, command);
    for (std::uint64_t taken = std::min(first_ctas, ctas);; taken = std::min(4 * taken, ctas)) {
      const std::size_t known = row_bytes_.size();
      for (std::uint64_t n = 0; n < taken; ++n) look_at(walker, n * ctas / taken);
      if (row_bytes_.size() == known || taken == ctas) return;
    }
  }

 private:
  void follow_until(std::size_t command) {
    placement_.follow_until(command);
    for (; seen_ < placement_.chosen().size(); ++seen_) {
      const gpu::ChosenRange& range = placement_.chosen()[seen_];
      sizes_[range.address] = range.bytes;
    }
  }

  /// A long walk might reach the ends of the rows, where the pieces meet, and a short one may have seen only every
  /// n-th row. So it goes on once more after the first sign of a matrix.
  void look_at(CtaWalker& walker, std::uint64_t cta) {
    constexpr std::uint64_t most_steps = 4096;
    RowBytes found;
    for (std::uint64_t steps = 16; steps <= most_steps; steps *= 2) {
      const bool is_last = !found.empty();
      note_rows(walker.walk(cta, steps).lines, found);
      if (is_last) break;
    }
    row_bytes_.merge(found);
  }

  void note_rows(std::span<const std::uint64_t> lines, RowBytes& found) const {
    for (auto line = lines.begin(); line != lines.end();) {
      const auto after = sizes_.upper_bound(*line * line_bytes);
      const auto first = line++;
      if (after == sizes_.begin()) continue;
      const auto [address, bytes] = *std::prev(after);
      if (*first * line_bytes >= address + bytes) continue;
      line = std::lower_bound(first, lines.end(), divide_up<Address>(address + bytes, line_bytes));
      if (const std::uint64_t length = row_length_of({first, line}); length > 0) {
        std::uint64_t& row_bytes = found[{address, bytes}];
        row_bytes = std::gcd(row_bytes, length * line_bytes);
      }
    }
  }

  const trace::Trace& trace_;
  gpu::FlashPlacement placement_;
  RowBytes& row_bytes_;
  /// Of the latest range that a rule has chosen at each address.
  std::map<Address, std::uint64_t> sizes_;
  std::size_t seen_ = 0;
};

}  // namespace

void find_matrix_rows(const trace::Trace& trace, gpu::FlashOptions& options) {
  if (options.layouts.order == flash::MatrixLayout::Order::row_major) return;
  RowFinder finder(trace, options);
  for (const auto& [command, kernel] : trace::launches_in(trace)) finder.look_at(command);
}

}  // namespace warpstack::run
