#include "run/sampling/traits.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "trace/launch_classes.hpp"

namespace warpstack::run {
namespace {

std::vector<std::uint64_t> some_lines_of(const CtaWork& work) {
  const std::size_t count = std::min<std::size_t>(work.lines.size(), 64);
  std::vector<std::uint64_t> lines(count);
  for (std::size_t n = 0; n < count; ++n) lines[n] = work.lines[n * work.lines.size() / count];
  return lines;
}

int eighths_of(const std::vector<std::uint64_t>& lines, const auto& counts) {
  return static_cast<int>(
      divide_up<std::size_t>(8 * std::ranges::count_if(lines, counts), std::max<std::size_t>(lines.size(), 1)));
}

}  // namespace

TraitFinder::TraitFinder(const trace::Trace& trace, const gpu::Settings& settings)
    : trace_(trace), l2_bytes_(l2_bytes_of(settings)) {}

TraitFinder::Traits TraitFinder::next(std::size_t command) {
  const auto& kernel = std::get<trace::Kernel>(trace_.commands()[command].action);
  CtaWalker walker(trace_, command);
  const CtaWork& work = walker.walk(0);
  const std::string amounts =
      fmt::format("{} {}", level_of(kernel.warp_instructions, 0.01), level_of(work.lines.size(), 0.25));
  const std::vector<std::uint64_t> lines = some_lines_of(work);
  const auto [known, is_new] = reaches_.try_emplace(amounts + ' ' + trace::shape_of(kernel));
  if (is_new) known->second = reach_of(kernel, walker);

  // L2 keeps a line for less than its size suggests, since both partitions may hold a copy. So there are two limits.
  const auto used_within = [&](std::int64_t bytes) {
    return eighths_of(lines, [&](std::uint64_t line) {
      const auto use = last_use_.find(line);
      return use != last_use_.end() && bytes_entered_ - use->second < bytes;
    });
  };
  const int surely_cached = used_within(l2_bytes_ / 2);
  Traits traits{fmt::format("{} {} {}", amounts, surely_cached, used_within(l2_bytes_)), known->second};

  for (const std::uint64_t line : lines) last_use_[line] = bytes_entered_;
  bytes_entered_ += traits.reach.bytes * (8 - surely_cached) / 8;
  if (last_use_.size() > 2 * lines_kept_ + 64 * kib) {
    std::erase_if(last_use_, [&](const auto& use) { return bytes_entered_ - use.second >= l2_bytes_; });
    lines_kept_ = last_use_.size();
  }
  return traits;
}

Reach TraitFinder::reach_of(const trace::Kernel& kernel, CtaWalker& walker) const {
  TouchedMemory touched;
  std::uint64_t ctas = 0;
  while (ctas < kernel.traced_ctas && touched.bytes() < l2_bytes_)
    touched.add(walker.walk(kernel.traced_ctas - ++ctas));
  return {touched.bytes(), ctas};
}

}  // namespace warpstack::run
