#include "gpu/cache/l2_slice.hpp"

#include <algorithm>

namespace warpstack::gpu {
namespace {

using Mark = CacheSet::Mark;

/// Widens `sectors` to whole aligned groups of `group` sectors.
SectorMask whole_groups(SectorMask sectors, int group) {
  if (group == 1 || sectors == 0) return sectors;
  if (group == sectors_per_line) return all_sectors;
  return static_cast<SectorMask>(((sectors | sectors >> 1) & 0b0101) * 0b11);
}

bool can_coalesce(const Packet& read) {
  return read.type != RequestType::coherent_read && read.type != RequestType::prefetch && !read.stays_apart;
}

bool is_data_from_sm(const Packet& packet) { return packet.route == Route::request && !is_fetch(packet.type); }

/// The bit of `CacheLine::sharers` for the peer that sent the packet, if one did.
std::uint16_t sharer_of(const Packet& packet) { return packet.route == Route::forwarded ? 1U << packet.partition : 0; }

}  // namespace

L2Slice::L2Slice(const Settings& settings, const Topology& topology, int id, std::span<MemoryTier* const> tiers,
                 Logs wanted)
    : logs(std::move(wanted)),
      settings_(settings.l2),
      id_(id),
      always_hits_(settings.ideal.l2),
      clock_(settings_.clock),
      decoder_(settings),
      tags_(settings_.slice_size * kib, settings_.ways),
      allocator_(settings_.replacement, id, tags_.shape(), settings_.copy_age),
      read_port_(Unit::l2_reads, time_per_sector(clock_, settings_.read_width), clock_.period()),
      write_port_(Unit::l2_writes, time_per_sector(clock_, settings_.write_width), clock_.period()),
      fill_time_(time_per_sector(clock_, settings_.fill_width)),
      atomic_unit_(settings_),
      peers_(settings_, id, outbox),
      memory_(settings, id, decoder_, tiers, outbox),
      inbox_(clock_),
      coalescer_(topology, settings_.merged_reads) {
  if (logs.keeps_dram_requests) memory_.dram_log = &logs.dram_requests;
}

void L2Slice::run_until(Time end, Statistics& statistics) {
  thread_local std::vector<Packet> due;
  thread_local std::vector<Location> locations;
  inbox_.take_before(end, due);
  locate(due, locations);
  for (std::size_t n = 0; n < due.size(); ++n) handle(due[n], locations[n], statistics);

  memory_.run_until(end, inbox_, statistics);
  for (; !held_acknowledgements_.empty() && !memory_.is_backed_up(); held_acknowledgements_.pop()) {
    reply(held_acknowledgements_.front(), std::max(end, held_acknowledgements_.front().at));
  }
}

L2Slice::Location L2Slice::locate(LineAddress line) const {
  const AddressDecoder::Home home = decoder_.home_of(line);
  return {home, tags_[decoder_.set_of(home)]};
}

/// The tags are far larger than the host's caches. Asking for a whole window's at once overlaps the host's misses.
void L2Slice::locate(std::span<const Packet> packets, std::vector<Location>& locations) {
  if (locations.size() < packets.size()) locations.resize(packets.size());
  for (std::size_t n = 0; n < packets.size(); ++n) {
    if (packets[n].route == Route::fill) {
      mshrs_.prefetch_mshr(packets[n].token);
    } else {
      locations[n] = locate(packets[n].line);
      locations[n].set.prefetch_groups();
    }
    coalescer_.prefetch(packets[n]);
  }
  for (std::size_t n = 0; n < packets.size(); ++n) {
    const CacheSet& set = locations[n].set;
    packets[n].route == Route::fill ? mshrs_.prefetch_waiter(packets[n].token)
                                    : allocator_.prefetch_line(set, packets[n].line);
    if (packets[n].type == RequestType::write && is_home(locations[n]) &&
        set.count(Mark::dirty) >= settings_.dirty_ways)
      prefetch(&set[set.way_with_age(set.greatest_age(Mark::dirty))]);
  }
}

void L2Slice::handle(Packet& packet, const Location& location, Statistics& statistics) {
  now_ = packet.at;
  if (packet.route == Route::fill) return fill(packet, statistics);
  if (packet.route == Route::invalidate) return invalidate(packet.line, location);
  if (packet.route == Route::tier || packet.route == Route::staged || packet.route == Route::relayed)
    return memory_.receive(packet, location.home);

  Counts& counts = statistics[packet.kernel];
  if (packet.route == Route::prefetch) return prefetch_line(packet, location, counts);
  if (packet.route == Route::reply) return reply(packet, now_ + clock_.time_of(settings_.latency));
  if (packet.reads_zeros()) {
    ++counts[Counter::l2_read_sectors];
    ++counts[Counter::l2_read_hits];
    return reply(packet, now_ + clock_.time_of(settings_.latency));
  }
  if (packet.route == Route::request && memory_.bypasses_l2(packet, counts)) return;
  if (!lacks_mshr(packet, location)) return serve(packet, location, counts);
  ++counts[Counter::l2_mshr_stalls];
  pool_of(location).waiting.push(packet);
}

bool L2Slice::lacks_mshr(const Packet& packet, const Location& location) {
  if (settings_.mshrs == 0 || pool_of(location).in_use < settings_.mshrs) return false;
  const bool fetches = packet.type != RequestType::write && (is_home(location) || !is_atomic(packet.type));
  return fetches && needs_mshr(location.set.peek(packet.line), packet.sectors);
}

void L2Slice::serve(Packet& packet, const Location& location, Counts& counts) {
  counts[Counter::l2_requests] += is_data_from_sm(packet) ? 1 : 0;
  if (is_atomic(packet.type)) {
    if (packet.route == Route::request) counts[Counter::l2_atomic_sectors] += count_of(packet.sectors);
    if (!is_home(location)) {
      invalidate(packet.line, location);
      return peers_.send(packet, Route::forwarded, decoder_.partition_of(location.home.slice), now_, packet.payload(),
                         counts);
    }
  }
  const Access access{packet, location, line_for(packet, location, counts), counts};
  if (logs.keeps_accesses) log(access);
  if (packet.type == RequestType::write) return write(access);
  is_atomic(packet.type) ? mark_dirty(access) : read(access);
  answer_when_present(access);
}

CacheLine& L2Slice::line_for(const Packet& packet, const Location& location, Counts& counts) {
  CacheLine evicted;
  CacheLine& line = allocator_.line_for(location.set, packet.access(), evicted, counts);
  if (!is_home(location)) location.set.mark(location.set.way_of(line), Mark::remote_copy);
  if (always_hits_) line.present = all_sectors;
  if (evicted.dirty != 0) write_back(evicted.address, evicted.dirty, packet, counts);
  return line;
}

/// An access that two slices see is logged by the first that looks it up.
void L2Slice::log(const Access& access) {
  using Outcome = Prefetcher::Outcome;
  const auto& [packet, location, line, counts] = access;
  if (packet.route != Route::request && !is_atomic(packet.type)) return;
  Outcome outcome = without(packet.sectors, line.present) == 0 ? Outcome::hit : Outcome::miss;
  if (outcome == Outcome::hit && !modifies(packet.type) &&
      location.set.unmark(location.set.way_of(line), Mark::prefetched)) {
    outcome = Outcome::prefetch_hit;
    ++counts[Counter::l2_useful_prefetches];
  }
  logs.accesses.push_back({packet, outcome});
}

void L2Slice::prefetch_line(Packet& packet, const Location& location, Counts& counts) {
  const CacheLine* const cached = location.set.peek(packet.line);
  if ((cached != nullptr && without(packet.sectors, cached->present) == 0) || lacks_mshr(packet, location)) return;
  CacheLine& line = line_for(packet, location, counts);
  location.set.mark(location.set.way_of(line), Mark::prefetched);
  counts[Counter::l2_prefetch_sectors] += count_of(fetch_missing({packet, location, line, counts}));
}

void L2Slice::read(const Access& access) {
  auto& [packet, location, line, counts] = access;
  line.sharers |= sharer_of(packet);
  if (!is_data_from_sm(packet)) return;
  const int sectors = count_of(packet.sectors);
  if (can_coalesce(packet) && coalescer_.join(packet)) {
    counts[Counter::merged_read_sectors] += sectors;
    return;
  }
  const int hits = count_of(packet.sectors & line.present);
  counts[Counter::l2_read_sectors] += sectors;
  counts[Counter::l2_read_hits] += hits;
  counts[Counter::l2_read_misses] += sectors - hits;
}

void L2Slice::write(const Access& access) {
  const auto& [packet, location, line, counts] = access;
  if (packet.route == Route::request) counts[Counter::l2_write_sectors] += count_of(packet.sectors);
  // A sector that is written in part is fetched only if somebody reads it.
  line.present |= without(packet.sectors, packet.partial);
  if (!is_home(location))
    return peers_.forward_write(packet, decoder_.partition_of(location.home.slice), write_port_, counts);
  mark_dirty(access);
  line.sharers |= sharer_of(packet);
  answer(packet, now_, counts);
}

void L2Slice::answer_when_present(const Access& access) {
  fetch_missing(access);
  if (mshrs_.arriving(access.line, access.packet.sectors) == 0) return answer(access.packet, now_, access.counts);
  mshrs_.wait(access.line, access.packet.sectors, access.packet);
}

SectorMask L2Slice::fetch_missing(const Access& access) {
  const auto& [packet, location, line, counts] = access;
  const SectorMask missing = without(packet.sectors, line.present);
  if (missing == 0) return 0;
  if (settings_.mshrs > 0 && line.mshr == no_index) ++pool_of(location).in_use;
  Packet fetch = packet;
  fetch.type = RequestType::read;
  fetch.route = Route::fill;
  fetch.merged = fetch.shares_reply = false;
  fetch.sectors = without(whole_groups(missing, settings_.fetch_sectors), line.present);
  fetch.token = mshrs_.expect(line, fetch.sectors);
  is_home(location) ? memory_.send(fetch, location.home, counts)
                    : peers_.send(fetch, Route::forwarded, decoder_.partition_of(location.home.slice), now_, 0, counts);
  return fetch.sectors;
}

void L2Slice::fill(const Packet& packet, Statistics& statistics) {
  const Time stored = write_port_.reserve(now_, count_of(packet.sectors) * fill_time_, statistics[packet.kernel]);
  const int mshrs_before = mshrs_.in_use();
  mshrs_.receive(packet.token, packet.sectors, [&](Packet& waiter) {
    if (packet.waited_for_flash) waiter.waited_for_flash = true;
    answer(waiter, stored, statistics[waiter.kernel]);
  });
  if (settings_.mshrs == 0 || mshrs_.in_use() == mshrs_before) return;

  MshrPool& pool = pool_of(locate(packet.line));
  for (--pool.in_use; !pool.waiting.empty(); pool.waiting.pop()) {
    Packet& waiter = pool.waiting.front();
    const Location location = locate(waiter.line);
    if (lacks_mshr(waiter, location)) return;
    waiter.at = now_;
    serve(waiter, location, statistics[waiter.kernel]);
  }
}

void L2Slice::answer(const Packet& packet, Time stored, Counts& counts) {
  const Time latency = clock_.time_of(settings_.latency);
  const int sectors = count_of(packet.sectors);
  if (modifies(packet.type)) {
    const Time done = packet.type == RequestType::write ? write_port_.reserve(now_, packet.payload(), counts)
                                                        : atomic_unit_.perform(packet, now_, counts);
    const Time way_back = packet.route == Route::forwarded ? peers_.latency() : Time{};
    return acknowledge(packet, std::max(done, stored) + latency + way_back);
  }
  if (packet.merged || packet.type == RequestType::prefetch) return reply(packet, stored + latency);

  const Time found = std::max(read_port_.reserve(now_, sectors, counts), stored);
  if (packet.route == Route::forwarded)
    return peers_.send(packet, Route::fill, packet.partition, found, sectors, counts);
  coalescer_.close(packet, found + clock_.time_of(settings_.merge_window));
  reply(packet, found + latency);
}

void L2Slice::acknowledge(const Packet& packet, Time leaves) {
  if (held_acknowledgements_.empty() && !memory_.is_backed_up()) return reply(packet, leaves);
  Packet held = packet;
  held.at = leaves;
  held.waited_for_flash = held.waited_for_flash || memory_.is_backed_up_by_tiers();
  held_acknowledgements_.push(held);
}

void L2Slice::reply(const Packet& packet, Time leaves) { post(outbox, packet, leaves).route = Route::reply; }

void L2Slice::mark_dirty(const Access& access) {
  const auto& [packet, location, line, counts] = access;
  for (const int partition : SetBits(line.sharers & ~sharer_of(packet)))
    peers_.send(packet, Route::invalidate, partition, now_, 0, counts);
  line.sharers &= sharer_of(packet);

  const CacheSet& set = location.set;
  line.dirty |= packet.sectors;
  set.mark(set.way_of(line), Mark::dirty);
  if (set.count(Mark::dirty) <= settings_.dirty_ways) return;
  const int oldest = set.way_with_age(set.greatest_age(Mark::dirty));
  set.unmark(oldest, Mark::dirty);
  write_back(set[oldest].address, std::exchange(set[oldest].dirty, 0), packet, counts);
}

void L2Slice::write_back(LineAddress line, SectorMask sectors, const Packet& cause, Counts& counts) {
  if (always_hits_) return;
  memory_.send({.at = now_,
                .line = line,
                .pc = cause.pc,
                .sm = cause.sm,
                .warp = cause.warp,
                .type = RequestType::write,
                .sectors = sectors,
                .kernel = cause.kernel},
               decoder_.home_of(line), counts);
}

void L2Slice::invalidate(LineAddress address, const Location& location) {
  if (CacheLine* const line = location.set.find(address)) line->present = mshrs_.arriving(*line, all_sectors);
}

void L2Slice::leave_dirty(std::int64_t lines) {
  Counts uncharged;
  for (std::int64_t n = 0; n < lines; ++n) {
    const CacheSet set = tags_[decoder_.set_of(n)];
    const Address address = foreign_base + n * settings_.slices * line_bytes;
    CacheLine evicted;
    CacheLine& line = allocator_.line_for(set, {.address = address, .is_write = true}, evicted, uncharged);
    line.dirty = all_sectors;
    for (const Mark mark : {Mark::dirty, Mark::remote_copy}) set.mark(set.way_of(line), mark);
  }
}

void L2Slice::list_dirty_lines(const MemoryTier& tier, std::vector<Packet>& write_backs) {
  for (const CacheLine& line : tags_.lines()) {
    if (line.dirty != 0 && tier.holds(line.address))
      write_backs.push_back({.line = line.address, .type = RequestType::write, .sectors = line.dirty});
  }
}

void L2Slice::preload(LineAddress address, Counts& counts) {
  const Location location = locate(address);
  if (!is_home(location)) return invalidate(address, location);
  const CacheAccess copy{.address = address_of(address), .sectors = all_sectors, .is_write = true};
  CacheLine evicted;
  allocator_.line_for(location.set, copy, evicted, counts).present = all_sectors;
}

}  // namespace warpstack::gpu
