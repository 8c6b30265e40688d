#include "gpu/load_store/tma_unit.hpp"

#include <algorithm>

namespace warpstack::gpu {

TmaUnit::TmaUnit(const TmaSettings& settings, const Clock& clock, SmPort& port, std::vector<Completion>& completions)
    : settings_(settings),
      clock_(clock),
      line_time_(time_per_item(clock, 1 / settings.line_interval)),
      port_(port),
      completions_(completions) {}

void TmaUnit::append_zeros(std::int64_t rows) {
  for (; rows > 0; --rows)
    lines_.push({line_of(zeros_base) + hash_of(std::uint64_t{++zeros_read_} << 16 | port_.sm()), 1});
}

void TmaUnit::submit(const Job& job, Cycle now, Statistics& statistics) {
  const std::size_t lines = lines_.size() - submitted_lines_;
  submitted_lines_ += lines;
  if (modifies(job.type)) writes_of_kernel_[job.kernel] += static_cast<int>(lines);
  const PoolIndex load = job.type == RequestType::bulk_read && lines > 0 ? loads_.add({job.delivery, lines}) : 0;
  queue_.push({job, clock_.time_of(now + settings_.start_latency), lines, load});
  if (queue_.size() == 1) advance(now, statistics);
}

void TmaUnit::receive(const Packet& reply, Cycle now, Statistics& statistics) {
  if (reply.token == descriptor_token) {
    for (Descriptor& descriptor : descriptors_) descriptor.arrived |= descriptor.line == reply.line;
  } else if (modifies(reply.type)) {
    --writes_in_flight_;
    --writes_of_kernel_[reply.kernel];
  } else {
    --reads_in_flight_;
    if (reply.waited_for_flash && reply.type == RequestType::bulk_read)
      loads_[reply.token].delivery.waited_for_flash = true;
    if (reply.type == RequestType::bulk_read && --loads_[reply.token].lines_due == 0) {
      if (!loads_[reply.token].is_delivered) deliver(loads_[reply.token].delivery, now);
      loads_.remove(reply.token);
    }
  }
  if (!queue_.empty()) advance(now, statistics);
}

void TmaUnit::advance(Cycle now, Statistics& statistics) {
  free_at_ = std::max(free_at_, clock_.time_of(now));
  for (; !queue_.empty(); queue_.pop()) {
    Queued& next = queue_.front();
    Counts& counts = statistics[next.job.kernel];
    if (!next.started && !start(next, counts)) return;
    if (!send_lines(next, counts)) return;
  }
}

bool TmaUnit::start(Queued& next, Counts& counts) {
  const Job& job = next.job;
  free_at_ = std::max({free_at_, next.earliest, next_start_});
  if (job.descriptor != 0) {
    const bool only_fetches_descriptor = job.type == RequestType::prefetch && next.lines_left == 0;
    if (!descriptor_of(job, counts).arrived && !only_fetches_descriptor) return false;
  }
  next.started = true;
  if (job.flush.operation != nullptr) {
    const Cycle sent = std::max(clock_.cycle_at(free_at_), port_.free_at());
    for (const bool is_early : {true, false})
      completions_.push_back({job.flush.operation, job.flush.warp, sent, is_early});
    return true;
  }
  next_start_ = free_at_ + clock_.time_of(settings_.copy_interval);
  if (job.type == RequestType::bulk_read && next.lines_left == 0) deliver(job.delivery, clock_.cycle_at(free_at_));
  return true;
}

bool TmaUnit::send_lines(Queued& next, Counts& counts) {
  const Job& job = next.job;
  const bool writes = modifies(job.type);
  int& in_flight = writes ? writes_in_flight_ : reads_in_flight_;
  for (; next.lines_left > 0; --next.lines_left, --submitted_lines_, lines_.pop()) {
    if (in_flight == (writes ? settings_.write_credits : settings_.read_credits)) return false;
    ++in_flight;
    const LineAccess& access = lines_.front();
    counts[writes ? Counter::tma_write_sectors : Counter::tma_read_sectors] += count_of(access.sectors);
    counts[Unit::tma] += line_time_.count();
    port_.outbox.push_back({.line = access.line,
                            .token = next.load,
                            .pc = job.origin.pc,
                            .warp = job.origin.warp,
                            .passes = access.passes,
                            .type = job.type,
                            .sectors = access.sectors,
                            .partial = access.partial,
                            .kernel = job.kernel,
                            .stays_apart = job.delivery.multicast != 0});
    port_.send_last(clock_.cycle_at(free_at_), counts);
    free_at_ += line_time_;
    if (job.runs_ahead && next.lines_left == 1 && job.delivery.cta.serial <= filled_up_to_) [[unlikely]] {
      loads_[next.load].is_delivered = true;
      deliver(job.delivery, clock_.cycle_at(free_at_));
    }
  }
  return true;
}

const TmaUnit::Descriptor& TmaUnit::descriptor_of(const Job& job, Counts& counts) {
  const Address address = job.descriptor;
  const auto found = std::ranges::find(descriptors_, address, &Descriptor::address);
  if (found != descriptors_.end()) {
    std::rotate(found, found + 1, descriptors_.end());
    return descriptors_.back();
  }
  if (std::ssize(descriptors_) == settings_.descriptors) descriptors_.erase(descriptors_.begin());
  ++counts[Counter::descriptor_misses];
  counts[Counter::tma_read_sectors] += sectors_per_line;
  port_.outbox.push_back({.line = job.descriptor_line,
                          .token = descriptor_token,
                          .pc = job.origin.pc,
                          .warp = job.origin.warp,
                          .type = RequestType::bulk_read,
                          .sectors = all_sectors,
                          .kernel = job.kernel});
  port_.send_last(clock_.cycle_at(free_at_), counts);
  return descriptors_.emplace_back(Descriptor{address, job.descriptor_line});
}

void TmaUnit::deliver(Delivery delivery, Cycle at) {
  delivery.at = at + settings_.finish_latency;
  filled_up_to_ = std::max(filled_up_to_, delivery.cta.serial);
  delivered.push_back(delivery);
}

}  // namespace warpstack::gpu
