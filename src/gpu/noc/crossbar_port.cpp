#include "gpu/noc/crossbar_port.hpp"

namespace warpstack::gpu {

CrossbarPort::CrossbarPort(const Settings& settings, const Topology& topology, const SmClock& sm_clock, int id)
    : settings_(settings),
      clock_(settings.l2.clock),
      sm_clock_(sm_clock),
      decoder_(settings),
      partition_(topology.partition_of(id)),
      first_sm_(topology.first_sm_of(id)),
      cache_(settings.gpc_cache),
      request_link_(Unit::gpc_requests, time_per_sector(clock_, settings.interconnect.gpc_request_width),
                    time_per_item(clock_, settings.interconnect.gpc_request_rate)),
      reply_link_(Unit::gpc_replies, time_per_sector(clock_, settings.interconnect.gpc_reply_width), Time{}),
      sm_reply_links_(settings.gpc_sizes[id],
                      Link(Unit::sm_replies,
                           time_per_sector(Clock(settings.sm.clock), settings.interconnect.sm_reply_width), Time{})),
      requests_(clock_),
      replies_(clock_) {}

Time CrossbarPort::prefetch(RequestType type, LineAddress first, std::int64_t bytes, KernelSlot kernel, Time at) {
  const Time line_time = sectors_per_line * time_per_sector(clock_, settings_.gpc_cache.fill_width);
  for (std::int64_t n = 0; n * line_bytes < bytes; n += GpcCache::lines_per_fetch) {
    // It asks for no sectors, since no SM wants an answer. The SM's number leads L2's reply back to this GPC.
    requests_.push({.at = at + n * line_time,
                    .line = first + n,
                    .sm = static_cast<std::uint16_t>(first_sm_),
                    .type = type,
                    .kernel = kernel});
  }
  return at + bytes / line_bytes * line_time;
}

void CrossbarPort::send_requests_until(Time end, Statistics& statistics) {
  thread_local std::vector<Packet> due;
  requests_.take_before(end, due);
  for (const Packet& packet : due) {
    is_fetch(packet.type) ? fetch(packet, statistics[packet.kernel]) : to_slice(packet, statistics[packet.kernel]);
  }
}

void CrossbarPort::send_replies_until(Time end, Statistics& statistics) {
  thread_local std::vector<Packet> due;
  replies_.take_before(end, due);
  for (const Packet& packet : due) {
    Counts& counts = statistics[packet.kernel];
    const bool has_data = returns_data(packet.type);
    const int sectors = has_data ? count_of(packet.sectors) : 0;
    Time here = packet.at;
    if (packet.reads_zeros()) {
      here = reply_link_.reserve(here, time_per_item(clock_, 1 / settings_.tma.zero_row_interval), counts);
    } else if (has_data) {
      here = reply_link_.reserve(here, packet.shares_reply ? 0 : sectors, counts);
    }
    if (is_fetch(packet.type)) {
      cache_.fill(packet, [&](const Packet& request) { to_sm(request, here); });
    } else {
      // Acknowledgements take no room on the link but keep their place in line, so an SM gets its replies in order.
      Link& link = sm_reply_links_[packet.sm - first_sm_];
      to_sm(packet, sm_clock_.chip_time(link.reserve(sm_clock_.sm_time(here), sectors, counts)));
    }
  }
}

void CrossbarPort::to_slice(const Packet& packet, Counts& counts) {
  const Time leaves = request_link_.reserve(packet.at, packet.payload(), counts);
  if (settings_.ideal.memory) {
    Packet reply = packet;
    reply.at = leaves;
    reply.route = Route::reply;
    return replies_.push(reply);
  }
  post(to_slices, packet, leaves + clock_.time_of(settings_.interconnect.request_latency)).slice =
      static_cast<std::uint16_t>(decoder_.slice_for(packet.line, partition_));
}

void CrossbarPort::to_sm(const Packet& packet, Time leaves) {
  post(to_sms, packet, leaves + clock_.time_of(settings_.interconnect.reply_latency));
}

void CrossbarPort::fetch(const Packet& packet, Counts& counts) {
  const bool waits = cache_.fetch(packet, [&](LineAddress line, PoolIndex token) {
    Packet request = packet;
    request.line = line;
    request.token = token;
    request.sectors = all_sectors;
    to_slice(request, counts);
  });
  if (!waits && packet.sectors != 0) to_sm(packet, packet.at);
}

}  // namespace warpstack::gpu
