#include "gpu/tier/flash_tier.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/text_table.hpp"

namespace warpstack::gpu {
namespace {

Route route_of(const flash::PageCacheSettings& front_end) {
  if (front_end.is_in_hbm()) return Route::staged;
  return front_end.attachment == "behind_hbm" ? Route::relayed : Route::fill;
}

}  // namespace

FlashTier::FlashTier(const FlashOptions& options, std::span<const trace::Command> commands, const Settings& machine)
    : settings_(options.settings),
      route_(route_of(settings_.front_end)),
      decoder_(machine),
      placement_(options.placement_of(commands)),
      device_(settings_, options.mode, flash::Device::Check::against_reference),
      page_cache_(settings_, device_),
      inbox_(Clock(machine.l2.clock)) {
  FlashPlacement whole = placement_;
  whole.follow_until(commands.size());
  placed_ = whole.history();
  for (const PlacedRange& range : placed_) page_cache_.start_tensor_at(range.flash_address);
  // CTAs read their tiles in step, and all would ask the same channel.
  if (options.layouts.order == flash::MatrixLayout::Order::tiled) page_cache_.stagger();
  page_cache_.fill_until(whole.used_bytes());
  // Prefetch runs on from one range into the next, which is usually the next that a model uses.
  page_cache_.end_prefetch_at(whole.used_bytes());
  page_cache_.on_request = [this, &options](const flash::Request& request) {
    if (route_ == Route::staged) move_through_cache(request);
    if (options.on_request) options.on_request(request);
  };
}

void FlashTier::attach(Time epoch) {
  epoch_ = epoch;
  window_end_ = {};
  page_cache_.advance(epoch);
  page_cache_.forget();
  outbox.clear();
}

Time FlashTier::next_event() const {
  if (!page_cache_.completions.empty()) return window_end_;
  const Time flash_event = page_cache_.pending() > 0 ? page_cache_.next_event() - epoch_ : end_of_time;
  return std::min(inbox_.next_event(), std::clamp(flash_event, window_end_, end_of_time));
}

void FlashTier::run_until(Time end) {
  window_end_ = end;
  inbox_.take_before(end, due_);
  for (const Packet& packet : due_) submit(packet);
  page_cache_.advance(epoch_ + end - Time{1});
  for (const flash::Completion& completion : page_cache_.completions) answer(completion);
  page_cache_.completions.clear();
}

Time FlashTier::write_back(std::vector<Packet> dirty_lines, Time now) {
  inbox_.take_before(window_end_ + std::chrono::microseconds(1), due_);
  for (const Packet& packet : due_) submit(packet);
  std::ranges::sort(dirty_lines, {}, &Packet::line);
  // Lines that complete a page in the buffer go first, or the others might push it out.
  std::stable_partition(dirty_lines.begin(), dirty_lines.end(), [this](const Packet& packet) {
    return page_cache_.holds_address(placement_.flash_address_of(packet.line).value_or(0));
  });
  for (Packet& packet : dirty_lines) {
    packet.at = now;
    submit(packet);
  }
  if (page_cache_.counts()[flash::CacheCounter::stored_bytes] == 0) return {};

  Time end = epoch_ + now;
  page_cache_.advance(end);
  for (page_cache_.flush(); page_cache_.pending() > 0; page_cache_.flush()) {
    end = std::max(end, page_cache_.step());
    outbox.clear();
  }
  if (page_cache_.counts()[flash::CacheCounter::failed_write_backs] > 0) {
    throw Failure("the flash refused to write back {}",
                  counted(page_cache_.counts()[flash::CacheCounter::failed_write_backs], "page"));
  }
  write_back_ += end - epoch_ - now;
  return end - epoch_ - now;
}

void FlashTier::submit(const Packet& packet) {
  latest_kernel_ = packet.kernel;
  const int first_sector = std::countr_zero(packet.sectors);
  page_cache_.submit(
      {.arrival = epoch_ + packet.at,
       .address = placement_.flash_address_of(packet.line).value_or(0) + first_sector * sector_bytes,
       .bytes = static_cast<std::uint32_t>((std::bit_width(packet.sectors) - first_sector) * sector_bytes),
       .direction = packet.type == RequestType::write ? flash::Direction::write : flash::Direction::read,
       .id = accesses_.add({packet, epoch_})},
      {kernels_[packet.kernel].kernel, packet.pc, packet.sm, packet.warp, kernels_[packet.kernel].launch});
}

void FlashTier::answer(const flash::Completion& completion) {
  if (completion.status != flash::Status::ok) {
    throw Failure("the flash refused an access after {:.6g} s: {}", flash::to_seconds(completion.finished),
                  name_of(completion.status));
  }
  const auto index = static_cast<PoolIndex>(completion.request.id);
  const auto [packet, epoch] = accesses_[index];
  accesses_.remove(index);
  if (epoch != epoch_) return;

  const Time at = std::max(completion.finished - epoch_, window_end_);
  if (packet.type == RequestType::write) {
    post(outbox, packet, at);
    if (route_ != Route::fill) post(outbox, packet, at).route = route_;
    return;
  }
  Packet& data = post(outbox, packet, at);
  data.route = route_;
  data.waited_for_flash = completion.latency() > page_cache_.latency();
}

void FlashTier::move_through_cache(const flash::Request& request) {
  const Time at = std::max(request.arrival - epoch_, window_end_);
  for (std::uint32_t offset = 0; offset < request.bytes; offset += line_bytes) {
    const LineAddress line = line_of(request.address + offset);
    outbox.push_back({.at = at,
                      .line = line,
                      .slice = static_cast<std::uint16_t>(decoder_.home_of(line).slice),
                      .type = request.direction == flash::Direction::read ? RequestType::write : RequestType::prefetch,
                      .route = Route::staged,
                      .sectors = all_sectors,
                      .kernel = latest_kernel_});
  }
}

FlashRun FlashTier::assess(Time duration) {
  page_cache_.advance(duration);
  return {placed_, flash::assess(settings_, device_, duration, page_cache_.counts()), write_back_};
}

}  // namespace warpstack::gpu
