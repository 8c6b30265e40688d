#include "flash/thermal/refresher.hpp"

#include <limits>

namespace warpstack::flash {

Refresher::Refresher(const Settings& settings, DeviceCounts& counts)
    : settings_(settings.retention),
      counts_(counts),
      layout_(layout_of(settings.geometry)),
      pages_(settings.geometry.pages_per_stack()),
      blocks_(settings.geometry.blocks_per_plane() * layout_.planes) {}

void Refresher::note(const Request& request, Time now) {
  layout_.for_each_extent(request.address, request.bytes, [&](const Extent& extent) {
    const BlockId id = extent.page - extent.page / layout_.planes % layout_.pages_per_block * layout_.planes;
    Block& block = block_at(id);
    const bool is_new = !std::exchange(block.is_touched, true);
    if (request.direction == Direction::read) {
      if (++block.reads >= settings_.refresh_reads) make_due(id, block);
    } else if (is_new || extent.page == id) {
      block.written_at = damage_;
      block.reads = 0;
    }
    watch(id, block);
  });
  start_due(now);
}

void Refresher::age(double damage, Time now) {
  damage_ = damage;
  while (next_due() <= damage_) {
    const auto [date, id] = ageing_.top();
    ageing_.pop();
    Block& block = block_at(id);
    block.is_ageing = false;
    block.written_at > date ? watch(id, block) : make_due(id, block);
  }
  start_due(now);
}

void Refresher::finish(const Request& request, Time now) {
  const BlockId id = request.id;
  const std::uint64_t next = request.address / layout_.page_bytes + layout_.planes;
  if (request.direction == Direction::write) ++counts_[DeviceCounter::refreshed_pages];
  if (next < pages_ && next < id + std::uint64_t{layout_.pages_per_block} * layout_.planes) {
    return request_page(id, next, request.direction, now);
  }
  if (request.direction == Direction::read) return request_page(id, id, Direction::write, now);

  ++counts_[DeviceCounter::refreshed_blocks];
  --running_;
  Block& block = block_at(id);
  block = {.written_at = damage_, .is_touched = true, .is_ageing = block.is_ageing};
  watch(id, block);
  start_due(now);
}

double Refresher::next_due() const {
  return ageing_.empty() ? std::numeric_limits<double>::infinity() : ageing_.top().first + settings_.refresh_damage;
}

void Refresher::watch(BlockId id, Block& block) {
  if (!std::exchange(block.is_ageing, true)) ageing_.emplace(block.written_at, id);
}

void Refresher::make_due(BlockId id, Block& block) {
  if (!std::exchange(block.is_due, true)) due_.push(id);
}

void Refresher::start_due(Time now) {
  for (; !due_.empty() && running_ < settings_.concurrent_refreshes; due_.pop()) {
    ++running_;
    request_page(due_.front(), due_.front(), Direction::read, now);
  }
}

void Refresher::request_page(BlockId id, std::uint64_t page, Direction direction, Time now) {
  requests.push({.arrival = now,
                 .address = page * layout_.page_bytes,
                 .bytes = layout_.page_bytes,
                 .direction = direction,
                 .refresh = true,
                 .id = id});
}

}  // namespace warpstack::flash
