#include "gpu/copy/copy_engines.hpp"

#include <algorithm>

namespace warpstack::gpu {
namespace {

using Kind = trace::Copy::Kind;

/// A kernel that starts meanwhile misses the competition of at most this much.
constexpr std::uint64_t least_skipped_bytes = mib;

Engine engine_for(Kind kind) {
  return kind == Kind::host_to_device   ? Engine::upload
         : kind == Kind::device_to_host ? Engine::download
                                        : Engine::device_copy;
}

/// So that no size that a trace may name takes long.
std::uint64_t bytes_to_skip(const Transfer& transfer) {
  constexpr std::uint64_t most_steps = 1024;
  return std::max(least_skipped_bytes, transfer.copy.bytes / most_steps);
}

std::int64_t sectors_in(std::uint64_t bytes) { return static_cast<std::int64_t>(bytes / sector_bytes); }

}  // namespace

CopyEngines::CopyEngines(const Settings& settings, HostLink& link, Preload preload)
    : settings_(settings),
      link_(link),
      preload_(std::move(preload)),
      port_(settings),
      clock_(settings.l2.clock),
      l2_bytes_(settings.l2.bytes()),
      credits_(settings.sms() * settings.l1.write_credits),
      link_credits_(1 + static_cast<int>(2 * to_nanoseconds(settings.host.latency + settings.dram.latency) *
                                         std::max(settings.host.read_bandwidth, settings.host.write_bandwidth) /
                                         line_bytes)),
      inbox_(clock_) {}

void CopyEngines::start(Transfer transfer, Time launch_delay) {
  const Time delay = transfer.crosses_link() ? settings_.host.copy_latency : launch_delay;
  transfer.ready_at = transfer.done_at = transfer.queued_at + delay;
  engines_[static_cast<std::size_t>(engine_for(transfer.copy.kind))].push(transfer);
}

Time CopyEngines::next_event(const Transfer& transfer) const {
  if (transfer.bytes_left() == 0) return transfer.in_flight == 0 ? transfer.done_at : end_of_time;
  const int credits = transfer.crosses_link() ? link_credits_ : credits_;
  return transfer.in_flight < credits ? transfer.ready_at : end_of_time;
}

Time CopyEngines::next_event() const {
  Time next = inbox_.next_event();
  for (const Fifo<Transfer>& queue : engines_) {
    if (!queue.empty()) next = std::min(next, next_event(queue[0]));
  }
  return next;
}

std::optional<CopyEnd> CopyEngines::run_until(Time end, bool kernels_run, Counts& counts) {
  inbox_.take_before(end, due_);
  for (const Packet& reply : due_) take_reply(reply);
  for (int number = 0; number < std::ssize(engines_); ++number) {
    Fifo<Transfer>& queue = engines_[number];
    while (!queue.empty() && next_event(queue.front()) < end) {
      Transfer& transfer = queue.front();
      if (transfer.bytes_left() == 0) {
        const CopyEnd ended{transfer.command, transfer.queued_at, transfer.done_at};
        queue.pop();
        if (!queue.empty()) queue.front().ready_at = queue.front().done_at = std::max(queue.front().ready_at, ended.at);
        return ended;
      }
      const bool is_alone = !kernels_run && !transfer.uses_tier;
      if (is_alone && transfer.crosses_link()) {
        skip_link_copy(transfer, counts);
      } else if (is_alone && transfer.time_per_l2 > Time{} && transfer.bytes_left() > l2_bytes_) {
        skip_middle(transfer, counts);
      } else {
        send_piece(transfer, number);
      }
    }
  }
  return std::nullopt;
}

void CopyEngines::skip_link_copy(Transfer& transfer, Counts& counts) {
  const std::uint64_t bytes = std::min(transfer.bytes_left(), bytes_to_skip(transfer));
  const Time through_l2 = clock_.time_of(settings_.interconnect.request_latency + settings_.l2.latency +
                                         settings_.interconnect.reply_latency);
  const bool is_upload = transfer.copy.kind == Kind::host_to_device;
  transfer.done_at = is_upload ? link_.read(transfer.ready_at, bytes) + through_l2
                               : link_.write(transfer.ready_at + through_l2, bytes);
  transfer.ready_at += (is_upload ? link_.to_gpu : link_.to_host).time_of(bytes);
  counts[is_upload ? Counter::l2_write_sectors : Counter::l2_read_sectors] += sectors_in(bytes);
  transfer.sent_bytes += bytes;
  if (transfer.bytes_left() >= l2_bytes_) {
    counts[is_upload ? Counter::dram_write_sectors : Counter::dram_read_sectors] += sectors_in(bytes);
  } else if (is_upload) {
    preload_(transfer.copy, transfer.sent_bytes - bytes, transfer.sent_bytes);
  }
}

void CopyEngines::skip_middle(Transfer& transfer, Counts& counts) const {
  const std::uint64_t bytes = std::min(transfer.bytes_left() - l2_bytes_, bytes_to_skip(transfer));
  transfer.sent_bytes += bytes;
  transfer.ready_at += scaled(transfer.time_per_l2, static_cast<double>(bytes) / static_cast<double>(l2_bytes_));
  counts[Counter::peer_read_sectors] += transfer.copy.source_peer ? sectors_in(bytes) : 0;
  counts[Counter::peer_write_sectors] += transfer.copy.destination_peer ? sectors_in(bytes) : 0;
  for (const Counter counter : {Counter::l2_write_sectors, Counter::dram_write_sectors})
    counts[counter] += sectors_in(bytes);
  for (const Counter counter : {Counter::l2_read_sectors, Counter::l2_read_misses, Counter::dram_read_sectors})
    counts[counter] += transfer.copy.kind == Kind::fill ? 0 : sectors_in(bytes);
}

void CopyEngines::send_piece(Transfer& transfer, int engine) {
  const bool reads_l2 = transfer.copy.kind == Kind::device_to_device || transfer.copy.kind == Kind::device_to_host;
  const Transfer::Piece rest = transfer.peek();
  const bool writes_l2 = transfer.copy.kind != Kind::device_to_host;
  const Address into_line =
      std::max(reads_l2 ? rest.source % line_bytes : 0, writes_l2 ? rest.destination % line_bytes : 0);
  const Transfer::Piece piece = transfer.take(line_bytes - into_line);
  ++transfer.in_flight;
  if (reads_l2) {
    send(RequestType::coherent_read, piece.source, piece.bytes, transfer.ready_at, engine, writes_.add(piece));
  } else {
    const Time at = transfer.crosses_link() ? link_.read(transfer.ready_at, piece.bytes) : transfer.ready_at;
    send(RequestType::write, piece.destination, piece.bytes, at, engine, no_index);
  }

  if (transfer.sent_bytes >= l2_bytes_ && transfer.filled_l2_at == Time{}) transfer.filled_l2_at = transfer.ready_at;
  if (transfer.sent_bytes >= 2 * l2_bytes_ && transfer.time_per_l2 == Time{})
    transfer.time_per_l2 = transfer.ready_at - transfer.filled_l2_at;
}

void CopyEngines::take_reply(const Packet& reply) {
  Transfer& transfer = engines_[reply.part].front();
  Time done = reply.at;
  if (reply.type != RequestType::write) {
    const Transfer::Piece piece = writes_[reply.token];
    writes_.remove(reply.token);
    if (!transfer.crosses_link())
      return send(RequestType::write, piece.destination, piece.bytes, reply.at, reply.part, no_index);
    done = link_.write(reply.at, piece.bytes);
  }
  --transfer.in_flight;
  transfer.done_at = std::max(transfer.done_at, done);
  // A download reads ahead of the link, which would otherwise be idle for a trip to DRAM again and again.
  transfer.ready_at = std::max({transfer.ready_at, reply.at, done - settings_.host.latency - settings_.dram.latency});
}

void CopyEngines::send(RequestType type, Address first, std::uint64_t bytes, Time at, int engine, PoolIndex token) {
  const std::uint64_t begin = first % line_bytes;
  const std::uint64_t end = std::min<std::uint64_t>(begin + bytes, line_bytes);
  const auto sectors =
      static_cast<SectorMask>((1U << divide_up<std::uint64_t>(end, sector_bytes)) - (1U << begin / sector_bytes));
  outbox.push_back(port_.to_l2(
      static_cast<Engine>(engine),
      {.at = at, .line = line_of(first), .token = token, .type = type, .sectors = sectors, .kernel = copy_slot}));
}

}  // namespace warpstack::gpu
