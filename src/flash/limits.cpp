#include "flash/limits.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "flash/curve_media.hpp"
#include "flash/reference/durations.hpp"

namespace warpstack::flash {
namespace {

/// Banks wait for a slow channel, and queues fill up behind both. Of all that are this busy, the cause is named.
constexpr double saturated = 0.9;
/// Below this, nothing is called a limit.
constexpr double loaded = 0.7;
/// Throttling for less of the time than this is not.
constexpr double mostly_throttled = 0.5;
/// Even a short time without any service decides a run.
constexpr double noticeably_halted = 0.1;
/// So many refetches add a third to the flash's work, and to the waits for it.
constexpr double thrashing = 0.25;

/// The two ways in which a buffer is too small.
struct BufferUse {
  /// The share of the time in which some page waited for a frame.
  double full = 0;
  double refetched = 0;
};

Time busiest_channel(const Activity& activity, bool full_duplex) {
  Time most{};
  for (std::size_t n = 0; n < activity.inward_busy.size(); ++n) {
    const Time inward = activity.inward_busy[n];
    const Time outward = activity.outward_busy[n];
    most = std::max(most, full_duplex ? std::max(inward, outward) : inward + outward);
  }
  return most;
}

PerLimit use_of(const Settings& settings, const StackRecord& stack, double seconds) {
  using enum Limit;
  const Activity& activity = stack.activity;
  const auto bytes =
      static_cast<double>(activity.counts[DeviceCounter::read_bytes] + activity.counts[DeviceCounter::written_bytes]);
  PerLimit use;
  use[queue_depth] = activity.queue_seconds / settings.queue.depth / seconds;
  use[channels] = to_seconds(busiest_channel(activity, settings.channel.full_duplex)) / seconds;
  use[banks] = to_seconds(*std::max_element(activity.bank_busy.begin(), activity.bank_busy.end())) / seconds;
  use[bandwidth_cap] = bytes / (settings.queue.bandwidth_cap * bytes_per_gb) / seconds;
  use[pending_writes] =
      activity.write_slot_seconds / settings.geometry.channels / settings.sequential.pending_writes / seconds;
  use[temperature] = stack.thermal ? 1 - stack.thermal->share_in(ThermalState::normal) : 0;
  return use;
}

std::optional<Limit> binding_limit(const PerLimit& use, double halted, const BufferUse& frames) {
  using enum Limit;
  const Limit busiest = std::max({bandwidth_cap, channels, banks, pending_writes, queue_depth}, [&](Limit a, Limit b) {
    return std::min(use[a], saturated) < std::min(use[b], saturated);
  });
  if (halted >= noticeably_halted) return temperature;
  if (frames.refetched >= thrashing) return buffer;
  // Frames also run out behind a device that is busy for as long, and more of them would not help then.
  if (frames.full >= noticeably_halted && use[busiest] < loaded * frames.full) return buffer;
  if (use[busiest] < loaded) return std::nullopt;
  return use[temperature] >= mostly_throttled ? temperature : busiest;
}

}  // namespace

PerLimit ceilings_of(const Settings& settings, Direction direction, double speed) {
  using enum Limit;
  const GeometrySettings& geometry = settings.geometry;
  const bool reads = direction == Direction::read;
  const bool is_sequential = settings.mapping.kind == "sequential";
  const Action action = reads ? Action::read : Action::program;
  const Durations durations(settings, speed);
  const double transfer = to_seconds(durations.transfer(geometry.page_bytes));
  const double erase = to_seconds(durations.cells(Action::erase, 0)) / geometry.pages_per_block;
  const double cells = to_seconds(durations.mean_cells(action)) + (is_sequential && !reads ? erase : 0);
  const double lone_command = to_seconds(durations.command(action, 1));
  const double shared_command = to_seconds(durations.command(action, geometry.planes)) / geometry.planes;
  const double command = std::min(lone_command, shared_command);
  const double in_media = lone_command + cells + transfer;
  const double bytes = static_cast<double>(geometry.page_bytes) * geometry.stacks;

  PerLimit ceilings;
  for (const auto& limit : all_limits) ceilings[limit.key] = std::numeric_limits<double>::infinity();
  if (settings.timing.has_curve()) {
    const double step = step_of_read_curve(settings.timing, settings.timing.curve_pages.back());
    ceilings[queue_depth] = bytes * speed * 1e9 / (reads ? step : to_nanoseconds(settings.timing.program));
    return ceilings;
  }
  ceilings[queue_depth] = bytes * settings.queue.depth / (in_media + to_seconds(settings.timing.controller));
  ceilings[channels] = bytes * geometry.channels /
                       (reads && settings.channel.full_duplex ? std::max(command, transfer) : command + transfer);
  const double in_bank = shared_command + cells / geometry.planes + (reads && geometry.page_buffers > 1 ? 0 : transfer);
  ceilings[banks] = bytes * static_cast<double>(geometry.banks_per_stack()) / std::min(in_bank, in_media);
  ceilings[bandwidth_cap] = settings.queue.bandwidth_cap * bytes_per_gb * geometry.stacks;
  if (is_sequential && !reads) {
    ceilings[pending_writes] = bytes * geometry.channels * settings.sequential.pending_writes / in_media;
  }
  return ceilings;
}

Limit lowest_of(const PerLimit& ceilings) {
  return std::ranges::min(all_limits, {}, [&](const auto& limit) { return ceilings[limit.key]; }).key;
}

std::uint64_t busy_reads_of(const Settings& settings) {
  constexpr double margin = 1.5;
  const PerLimit ceilings = ceilings_of(settings, Direction::read);
  // Full queues allow their ceiling, so a lower one takes that share of them.
  const double share = std::fmin(ceilings[lowest_of(ceilings)] / ceilings[Limit::queue_depth], 1);
  return static_cast<std::uint64_t>(std::ceil(margin * share * settings.queue.depth * settings.geometry.stacks));
}

Bottleneck bottleneck_of(const Settings& settings, std::span<const StackRecord> stacks, Time duration,
                         const CacheCounts& page_cache) {
  Bottleneck result;
  double halted = 0;
  for (const StackRecord& stack : stacks) {
    if (const auto& thermal = stack.thermal) {
      halted = std::max(halted, thermal->state == ThermalState::shutdown ? 1 : thermal->share_in(ThermalState::severe));
    }
    if (duration <= Time{}) continue;
    const PerLimit use = use_of(settings, stack, to_seconds(duration));
    for (const auto& limit : all_limits) result.use[limit.key] = std::clamp(use[limit.key], result.use[limit.key], 1.0);
  }
  const auto share = [](std::int64_t part, std::int64_t whole) {
    return part > 0 ? static_cast<double>(part) / static_cast<double>(std::max(part, whole)) : 0;
  };
  const BufferUse frames{share(page_cache[CacheCounter::frame_wait_ps], duration.count()),
                         share(page_cache[CacheCounter::refetches], page_cache[CacheCounter::pages_taken_in])};
  result.use[Limit::buffer] = std::max(frames.full, frames.refetched);
  result.binding = binding_limit(result.use, halted, frames);
  return result;
}

}  // namespace warpstack::flash
