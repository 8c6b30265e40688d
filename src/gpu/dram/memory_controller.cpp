#include "gpu/dram/memory_controller.hpp"

#include <algorithm>

namespace warpstack::gpu {

MemoryController::MemoryController(const DramSettings& settings, double refresh_phase, double share)
    : settings_(settings),
      sector_time_(scaled(settings.sector_time(), 1 / share)),
      activate_gap_(scaled(settings.activate_gap, 1 / share)),
      banks_(settings.banks),
      scheduler_(settings.scheduler.make({settings.banks})),
      row_policy_(settings.row_policy.make({settings.banks})),
      next_refresh_(std::chrono::round<Time>(settings.refresh_interval * refresh_phase)) {}

void MemoryController::enqueue(const Packet& packet, const AddressMap::DramAddress& address) {
  Request& request = (packet.type == RequestType::write ? writes_ : reads_).extend();
  request.packet = packet;
  request.row = address.row;
  request.bank = static_cast<int>(address.bank);
  next_decision_ = std::min(next_decision_, std::max(packet.at, bus_free_at_));
}

void MemoryController::run_until(Time end, std::vector<Packet>& fills, Statistics& statistics) {
  for (; !relayed_.empty(); relayed_.pop()) {
    const Packet& packet = relayed_.front();
    use_bus(packet, std::max(packet.at, bus_free_at_), fills, statistics[packet.kernel]);
  }
  while (next_decision_ < end) {
    const Time now = next_decision_;
    refresh_until(now);
    choose_direction(now);
    const Fifo<Request>& other = writing_ ? reads_ : writes_;
    next_decision_ = other.empty() || other[0].packet.at <= now ? end_of_time : other[0].packet.at;
    if (queue().empty()) continue;

    charge(*scheduler_, statistics[queue()[0].packet.kernel]);
    const int picked = settings_.scheduler.checked(scheduler_->pick(*this, now), size(), "request");
    if (const Time ready = ready_at(picked); ready > now) {
      next_decision_ = std::min(next_decision_, ready);
    } else {
      serve(picked, now, fills, statistics[queue()[picked].packet.kernel]);
      next_decision_ = reads_.empty() && writes_.empty() ? end_of_time : bus_free_at_;
    }
  }
}

int MemoryController::size() const { return std::min(static_cast<int>(queue().size()), settings_.reorder_depth); }

DramRequest MemoryController::request(int position) const {
  const Request& request = queue()[position];
  return {request.packet.access(), request.packet.at, request.bank, request.row};
}

bool MemoryController::is_row_hit(int position) const {
  return banks_[queue()[position].bank].open_row == queue()[position].row;
}

Time MemoryController::ready_at(int position) const { return std::max(row_ready_at(queue()[position]), bus_free_at_); }

/// Rows are opened in the background, as early as the request's arrival and the bank allow.
Time MemoryController::row_ready_at(const Request& request) const {
  const Bank& bank = banks_[request.bank];
  if (bank.open_row == request.row) return request.packet.at;
  const Time closed =
      std::max(request.packet.at, bank.changeable_at) + (bank.open_row == no_row ? Time{} : settings_.precharge);
  return std::max(closed, next_activation_) + settings_.activate;
}

void MemoryController::refresh_until(Time now) {
  const Time interval = settings_.refresh_interval;
  if (now - next_refresh_ > 2 * interval) next_refresh_ += ((now - next_refresh_) / interval - 1) * interval;
  const auto groups = static_cast<std::size_t>(settings_.refresh_groups);
  for (; next_refresh_ <= now; next_refresh_ += interval / settings_.refresh_groups) {
    for (std::size_t bank = next_group_; bank < banks_.size(); bank += groups) {
      banks_[bank] = {.changeable_at = next_refresh_ + settings_.refresh};
    }
    if (++next_group_ == groups) next_group_ = 0;
  }
}

/// Each direction keeps the bus for a batch while it has work. Reads then keep it until a batch of writes has gathered.
void MemoryController::choose_direction(Time now) {
  const bool reads_wait = !reads_.empty() && reads_[0].packet.at <= now;
  const bool writes_wait = !writes_.empty() && writes_[0].packet.at <= now;
  const bool batch_served = served_in_batch_ >= settings_.write_batch;
  const bool writes_gathered = queued_writes() >= settings_.write_batch;
  const bool turn = writing_ ? reads_wait && (!writes_wait || batch_served)
                             : writes_wait && (!reads_wait || (batch_served && writes_gathered));
  if (!turn) return;
  bus_free_at_ += writing_ ? settings_.write_to_read : settings_.read_to_write;
  writing_ = !writing_;
  served_in_batch_ = 0;
}

inline void MemoryController::use_bus(const Packet& packet, Time now, std::vector<Packet>& fills, Counts& counts) {
  const Time transfer = count_of(packet.sectors) * sector_time_;
  bus_free_at_ = now + transfer;
  counts[Unit::dram] += transfer.count();
  if (packet.type == RequestType::read) post(fills, packet, bus_free_at_ + settings_.latency);
}

void MemoryController::serve(int position, Time now, std::vector<Packet>& fills, Counts& counts) {
  const Request& served = queue()[position];
  Bank& bank = banks_[served.bank];
  ++counts[is_row_hit(position) ? Counter::dram_row_hits : Counter::dram_activations];
  if (!is_row_hit(position)) {
    const Time opened = row_ready_at(served) - settings_.activate;
    bank = {.open_row = served.row, .changeable_at = opened + settings_.row_active};
    next_activation_ = opened + activate_gap_;
  }
  use_bus(served.packet, now, fills, counts);
  bank.changeable_at = std::max(bank.changeable_at, bus_free_at_ + (writing_ ? settings_.write_recovery : Time{}));
  ++served_in_batch_;
  counts[writing_ ? Counter::dram_write_sectors : Counter::dram_read_sectors] += count_of(served.packet.sectors);

  const DramRequest for_policies = request(position);
  (writing_ ? writes_ : reads_).erase(position);
  charge(*scheduler_, counts).on_served(for_policies);
  if (charge(*row_policy_, counts).closes_row(for_policies, *this, now))
    bank = {.changeable_at = bank.changeable_at + settings_.precharge};
}

}  // namespace warpstack::gpu
