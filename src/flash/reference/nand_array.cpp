#include "flash/reference/nand_array.hpp"

#include <bit>
#include <utility>

namespace warpstack::flash {
namespace {

/// How far down its queue a bank looks for partners. It keeps the host's work per command bounded.
constexpr int partner_search_depth = 4096;

}  // namespace

NandArray::NandArray(const Settings& settings, Activity& activity)
    : settings_(settings),
      activity_(activity),
      layout_(layout_of(settings.geometry)),
      pages_per_block_(layout_.pages_per_block),
      durations_(settings, 1),
      buffers_per_bank_(settings.geometry.page_buffers),
      banks_(layout_.banks()),
      buffers_(banks_.size() * buffers_per_bank_),
      channels_(layout_.channels.count.value, Channel{RoundRobinArbiter(layout_.banks_in_channel.count.value)}) {
  for (std::uint32_t id = 0; id < banks_.size(); ++id) banks_[id].channel = id / layout_.banks_in_channel.count.value;
}

void NandArray::enqueue(const Operation& operation) {
  const std::uint32_t id = bank_of(operation);
  Bank& bank = banks_[id];
  const PoolIndex index = operations_.add(operation);
  if (buffers_per_bank_ > 0 && operation.priority == Priority::read && buffers_of(id).hold(operation.page)) {
    ++activity_.counts[DeviceCounter::page_buffer_hits];
    queue_data(bank, index);
  } else {
    const bool waits_behind_writes = operation.priority == Priority::read && !settings_.queue.read_priority;
    const int priority = static_cast<int>(waits_behind_writes ? Priority::write : operation.priority);
    bank.waiting[priority].push(operations_, index);
    bank.used_priorities |= 1 << priority;
  }
  review(id);
}

inline void NandArray::mark_changed(std::uint32_t id) {
  Channel& channel = channels_[id];
  if (!std::exchange(channel.is_changed, true)) channel.next_changed = std::exchange(first_changed_, id);
}

void NandArray::review(std::uint32_t id) {
  Bank& bank = banks_[id];
  bool can_start = bank.unsent == 0;
  while (buffers_per_bank_ > 0 && bank.used_priorities != 0) {
    const Operation& next = operations_[bank.waiting[std::countr_zero(bank.used_priorities)].first];
    can_start = next.action == Action::read ? buffers_of(id).can_sense() : bank.unsent == 0;
    if (next.action != Action::read || !buffers_of(id).hold(next.page)) break;
    ++activity_.counts[DeviceCounter::page_buffer_hits];
    queue_data(bank, pop_waiting(bank));
  }
  const bool ready = can_start && bank.used_priorities != 0 && bank.running.empty();
  channels_[bank.channel].arbiter.set(id - bank.channel * layout_.banks_in_channel.count.value, ready);
  if (ready) mark_changed(bank.channel);
}

inline PoolIndex NandArray::pop_waiting(Bank& bank) {
  OperationList& queue = bank.waiting[std::countr_zero(bank.used_priorities)];
  const PoolIndex index = queue.pop(operations_);
  if (queue.empty()) bank.used_priorities &= bank.used_priorities - 1;
  return index;
}

inline void NandArray::queue_data(Bank& bank, PoolIndex read) {
  ++bank.unsent;
  channels_[bank.channel].data.push(operations_, read);
  mark_changed(bank.channel);
}

void NandArray::serve(std::uint32_t id, Time now) {
  Channel& channel = channels_[id];
  const bool full_duplex = settings_.channel.full_duplex;
  const auto is_sending_command = [&] { return channel.will_wake || channel.command_ends > now; };
  channel.is_changed = false;
  if (!channel.data.empty() && !channel.is_sending_data && (full_duplex || !is_sending_command())) send_data(id, now);
  if (channel.is_sending_data && !full_duplex) return;
  while (!channel.arbiter.empty() && !is_sending_command())
    send_command(id * layout_.banks_in_channel.count.value + channel.arbiter.take(), now);
  const bool has_work = !channel.arbiter.empty() || (!channel.data.empty() && !channel.is_sending_data);
  if (has_work && !std::exchange(channel.will_wake, true)) command_sent_.push(channel.command_ends, id);
}

inline void NandArray::send_data(std::uint32_t id, Time now) {
  Channel& channel = channels_[id];
  const std::uint32_t bytes = operations_[channel.data.first].bytes;
  const Time duration = durations_.transfer(bytes);
  channel.is_sending_data = true;
  activity_.outward_busy[id] += duration;
  activity_.counts[DeviceCounter::channel_bytes] += bytes;
  data_sent_.push(now + duration, id);
}

void NandArray::send_command(std::uint32_t id, Time now) {
  Bank& bank = banks_[id];
  DeviceCounts& counts = activity_.counts;
  const int planes = form_command(bank);
  const Operation& leader = operations_[bank.running.first];
  const Action action = leader.action;
  Time duration = durations_.command(action, planes);
  if (action == Action::read) counts[DeviceCounter::pages_sensed] += planes;
  if (action == Action::erase) counts[DeviceCounter::blocks_erased] += planes;
  if (action == Action::program) {
    counts[DeviceCounter::pages_programmed] += planes;
    for (PoolIndex index = bank.running.first; index != no_index; index = operations_[index].next) {
      duration += durations_.transfer(operations_[index].bytes);
      counts[DeviceCounter::channel_bytes] += operations_[index].bytes;
    }
  }
  ++counts[DeviceCounter::commands];
  counts[DeviceCounter::multiplane_commands] += planes > 1 ? 1 : 0;
  if (buffers_per_bank_ > 0) action == Action::read ? buffers_of(id).start_sense() : buffers_of(id).clear();

  bank.started = now;
  channels_[bank.channel].command_ends = now + duration;
  activity_.inward_busy[bank.channel] += duration;
  const Time start = leader.reread_pages > 0 ? now + reread_and_erase(leader, bank.channel, now) : now;
  Time end = start + duration + durations_.cells(action, pages_per_block_.remainder(leader.page));
  if (leader.pages > 1) end += time_in_a_row(action, leader.pages - 1, bank.channel, now);
  (action == Action::read ? sensed_ : written_).push(end, id);
}

Time NandArray::reread_and_erase(const Operation& run, std::uint32_t channel_id, Time now) {
  ++activity_.counts[DeviceCounter::blocks_erased];
  ++activity_.counts[DeviceCounter::commands];
  activity_.inward_busy[channel_id] += durations_.command(Action::erase, 1);
  const Time last_transfer = durations_.transfer(run.bytes);
  return time_in_a_row(Action::read, run.reread_pages, channel_id, now) + last_transfer + durations_.whole_erase();
}

/// Banks that run at one pace fall out of each other's way after their first pages, so the channel holds them up only
/// if all their data together is too much for it.
Time NandArray::time_in_a_row(Action action, std::int64_t pages, std::uint32_t channel_id, Time now) {
  const bool reads = action == Action::read;
  const Time commands = pages * durations_.command(action, 1);
  const Time transfers = pages * durations_.transfer(layout_.page_bytes);
  activity_.counts[reads ? DeviceCounter::pages_sensed : DeviceCounter::pages_programmed] += pages;
  activity_.counts[DeviceCounter::commands] += pages;
  activity_.counts[DeviceCounter::channel_bytes] += pages * layout_.page_bytes;
  const Time inward = reads ? commands : commands + transfers;
  activity_.inward_busy[channel_id] += inward;
  if (reads) activity_.outward_busy[channel_id] += transfers;

  Time& runs_end = channels_[channel_id].runs_end[static_cast<std::size_t>(action)];
  runs_end = std::max(runs_end, now) + (reads ? transfers : inward);
  return std::max(inward + pages * durations_.mean_cells(action), runs_end - now);
}

int NandArray::form_command(Bank& bank) {
  OperationList& queue = bank.waiting[std::countr_zero(bank.used_priorities)];
  const Operation& leader = operations_[queue.first];
  const std::uint32_t planes = layout_.planes_in_bank.count.value;
  OperationList partners;
  std::uint32_t joined = 1;
  if (leader.next != no_index && planes > 1) {
    const std::uint32_t page_in_block = leader.page % layout_.pages_per_block;
    const std::uint32_t first_plane = leader.plane - leader.plane % planes;
    std::uint64_t used = std::uint64_t{1} << (leader.plane - first_plane);
    PoolIndex previous = queue.first;
    for (int seen = 0; seen < partner_search_depth && joined < planes && previous != queue.last; ++seen) {
      const Operation& other = operations_[operations_[previous].next];
      if (other.action != leader.action) break;
      const std::uint64_t plane = std::uint64_t{1} << (other.plane - first_plane);
      if ((used & plane) != 0 || pages_per_block_.remainder(other.page) != page_in_block) {
        previous = operations_[previous].next;
        continue;
      }
      used |= plane;
      ++joined;
      partners.push(operations_, queue.remove_after(operations_, previous));
    }
  }
  bank.running.push(operations_, pop_waiting(bank));
  while (!partners.empty()) bank.running.push(operations_, partners.pop(operations_));
  return static_cast<int>(joined);
}

void NandArray::end_sense(std::uint32_t id, Time now) {
  Bank& bank = banks_[id];
  if (buffers_per_bank_ > 0) buffers_of(id).end_sense(operations_[bank.running.first].page);
  while (!bank.running.empty()) queue_data(bank, bank.running.pop(operations_));
  if (buffers_per_bank_ == 0) return;
  activity_.bank_busy[id] += now - bank.started;
  review(id);
}

OperationList NandArray::end_write(std::uint32_t id, Time now) {
  const OperationList ended = std::exchange(banks_[id].running, {});
  activity_.bank_busy[id] += now - banks_[id].started;
  review(id);
  return ended;
}

OperationList NandArray::end_data(std::uint32_t channel_id, Time now) {
  Channel& channel = channels_[channel_id];
  OperationList ended;
  ended.push(operations_, channel.data.pop(operations_));
  channel.is_sending_data = false;
  if (!channel.data.empty() || !channel.arbiter.empty()) mark_changed(channel_id);

  const Operation& read = operations_[ended.first];
  const std::uint32_t id = bank_of(read);
  Bank& bank = banks_[id];
  --bank.unsent;
  if (buffers_per_bank_ > 0) buffers_of(id).release(read.page);
  if (buffers_per_bank_ == 0 && bank.unsent == 0) activity_.bank_busy[id] += now - bank.started;
  if (bank.used_priorities != 0) review(id);
  return ended;
}

void NandArray::wake(std::uint32_t channel) {
  channels_[channel].will_wake = false;
  mark_changed(channel);
}

}  // namespace warpstack::flash
