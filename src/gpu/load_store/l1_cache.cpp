#include "gpu/load_store/l1_cache.hpp"

namespace warpstack::gpu {

L1Cache::L1Cache(const L1Settings& settings, SmPort& port, LoadTracker& loads, int sm)
    : settings_(settings),
      port_(port),
      loads_(loads),
      sm_(static_cast<std::uint16_t>(sm)),
      tags_(settings.size * kib, settings.ways),
      allocator_(settings.replacement, sm, tags_.shape()),
      prefetcher_(settings.prefetcher.make({})) {}

void L1Cache::begin_kernel(std::int64_t carveout_bytes) {
  const std::int64_t space = settings_.size * kib - carveout_bytes;
  const std::int64_t bytes = space - std::min(settings_.reserved * kib, space / (2 * kib) * kib);
  if (!settings_.flush && bytes == bytes_) return;
  bytes_ = bytes;
  tags_.reset(bytes_);
  allocator_.reshape(tags_.shape());
  // Every read in flight needs a line to land in, cached or not.
  most_reads_ = tags_.shape().sets * tags_.shape().ways;
}

bool L1Cache::can_read() const { return reads_in_flight_ < most_reads_ && read_credits_used_ < settings_.read_credits; }

void L1Cache::count_in_flight(const Packet& packet, int change) {
  if (returns_data(packet.type)) {
    reads_in_flight_ += change;
    read_credits_used_ += change * divide_up(count_of(packet.sectors), 2);
  } else {
    writes_in_flight_ += change;
    writes_of_kernel_[packet.kernel] += change;
  }
}

bool L1Cache::access(const Request& request, const LineAccess& access, int part, Cycle now, Counts& counts) {
  if (returns_data(request.type) ? !can_read() : writes_in_flight_ >= settings_.write_credits) return false;
  if (request.type == RequestType::read && lacks_mshr(access)) {
    counts[Counter::l1_mshr_stalls] += std::exchange(waits_for_mshr_, true) ? 0 : 1;
    return false;
  }
  waits_for_mshr_ = false;

  const Access taken{request, access, static_cast<std::uint8_t>(part), now, counts};
  if (on_access) {
    const CacheLine* const line = tags_.set_of(access.line).peek(access.line);
    const bool uses_cache = request.type == RequestType::read || request.type == RequestType::write;
    on_access(for_policies(taken), uses_cache && line != nullptr && without(access.sectors, line->present) == 0,
              request.kernel, now);
  }
  if (request.type == RequestType::read) {
    read(taken);
  } else {
    request.type == RequestType::write ? write(taken) : bypass(taken);
  }
  return true;
}

CacheAccess L1Cache::for_policies(const Access& access) const {
  const Request& request = access.request;
  return {address_of(access.line.line), request.origin.pc, sm_, request.origin.warp, access.part, access.line.sectors,
          modifies(request.type),       access.is_prefetch};
}

bool L1Cache::lacks_mshr(const LineAccess& access) const {
  return settings_.mshrs > 0 && mshrs_.in_use() >= settings_.mshrs &&
         needs_mshr(tags_.set_of(access.line).peek(access.line), access.sectors);
}

CacheLine& L1Cache::line_for(const CacheSet& set, const Access& access) {
  CacheLine evicted;
  return allocator_.line_for(set, for_policies(access), evicted, access.counts);
}

void L1Cache::read(const Access& access) {
  const auto& [request, wanted, part, now, counts, is_prefetch] = access;
  const CacheSet set = tags_.set_of(wanted.line);
  CacheLine& line = line_for(set, access);
  const SectorMask missing = without(wanted.sectors, line.present);
  counts[request.local ? Counter::local_read_sectors : Counter::l1_read_sectors] += count_of(wanted.sectors);
  counts[request.local ? Counter::local_read_misses : Counter::l1_read_misses] += count_of(missing);
  if (!request.local) counts[Counter::l1_read_hits] += count_of(wanted.sectors & line.present);

  if (missing != 0) send(access, {.line = wanted.line, .sectors = missing}, mshrs_.expect(line, missing));
  if (mshrs_.arriving(line, wanted.sectors) != 0) {
    loads_.expect(request.load);
    mshrs_.wait(line, wanted.sectors, request.load);
  }
  if (!prefetches_) return;
  using Outcome = Prefetcher::Outcome;
  if (missing != 0) return run_prefetcher(access, Outcome::miss);
  const bool was_prefetched = set.unmark(set.way_of(line), CacheSet::Mark::prefetched);
  counts[Counter::l1_useful_prefetches] += was_prefetched ? 1 : 0;
  run_prefetcher(access, was_prefetched ? Outcome::prefetch_hit : Outcome::hit);
}

void L1Cache::run_prefetcher(const Access& read, Prefetcher::Outcome outcome) {
  charge(*prefetcher_, read.counts).on_read(for_policies(read), outcome);
  for (const auto& [address, sectors] : prefetcher_->prefetches) {
    const Access access{read.request, {line_of(address), sectors}, read.part, read.now, read.counts, true};
    const CacheSet set = tags_.set_of(access.line.line);
    const CacheLine* const cached = set.peek(access.line.line);
    const SectorMask missing = without(sectors, cached == nullptr ? 0 : cached->present);
    if (missing == 0 || !can_read() || lacks_mshr(access.line)) continue;
    CacheLine& line = line_for(set, access);
    set.mark(set.way_of(line), CacheSet::Mark::prefetched);
    read.counts[Counter::l1_prefetch_sectors] += count_of(missing);
    send(access, {.line = line.address, .sectors = missing}, mshrs_.expect(line, missing));
  }
  prefetcher_->prefetches.clear();
}

void L1Cache::write(Access access) {
  auto& [request, written, part, now, counts, is_prefetch] = access;
  const CacheSet set = tags_.set_of(written.line);
  counts[request.local ? Counter::local_write_sectors : Counter::l1_write_sectors] += count_of(written.sectors);
  if (const CacheLine* line = request.local ? nullptr : set.peek(written.line))
    counts[Counter::l1_write_hits] += count_of(written.sectors & line->present);
  if (request.local ? !bypasses_local_ : stores_allocate_) {
    if (const SectorMask whole = without(written.sectors, written.partial)) line_for(set, access).present |= whole;
  } else if (stores_evict_) {
    drop(written);
  }

  RecentWrite& recent = recent_writes_[number_of(written.line) % recent_writes_.size()];
  if (recent.line == written.line && now < recent.open_until) {
    counts[Counter::merged_write_sectors] += count_of(written.sectors & recent.sectors);
    written.sectors = without(written.sectors, recent.sectors);
    written.partial &= written.sectors;
    recent.sectors |= written.sectors;
  } else {
    recent = {written.line, written.sectors, now + settings_.write_merge_window};
  }
  if (written.sectors != 0) send(access, written, no_index);
}

void L1Cache::drop(const LineAccess& access) {
  if (CacheLine* const line = tags_.set_of(access.line).find(access.line))
    line->present = without(line->present, without(access.sectors, mshrs_.arriving(*line, all_sectors)));
}

void L1Cache::bypass(const Access& access) {
  const auto& [request, line, part, now, counts, is_prefetch] = access;
  if (modifies(request.type)) {
    drop(line);
  } else {
    const bool local = request.local && request.type == RequestType::uncached_read;
    counts[local ? Counter::local_read_sectors : Counter::l1_read_sectors] += count_of(line.sectors);
    counts[local ? Counter::local_read_misses : Counter::l1_read_misses] += count_of(line.sectors);
  }
  if (request.load != no_index) loads_.expect(request.load);
  send(access, line, request.load);
}

void L1Cache::send(const Access& access, const LineAccess& line, PoolIndex token) {
  const Request& request = access.request;
  Packet& packet = port_.outbox.emplace_back();
  packet.line = line.line;
  packet.token = token;
  packet.pc = request.origin.pc;
  packet.warp = request.origin.warp;
  packet.part = access.part;
  packet.passes = line.passes;
  packet.type = request.type;
  packet.sectors = line.sectors;
  packet.partial = line.partial;
  packet.kernel = request.kernel;
  packet.floating = request.floating;
  packet.from_prefetcher = access.is_prefetch;
  count_in_flight(packet, 1);
  port_.send_last(access.now, access.counts);
}

void L1Cache::receive(const Packet& reply, Cycle now) {
  count_in_flight(reply, -1);
  const auto arrive = [&](PoolIndex load) {
    loads_.arrive(load, now + settings_.fill_latency, reply.waited_for_flash);
  };
  if (reply.type == RequestType::read) {
    mshrs_.receive(reply.token, reply.sectors, arrive);
  } else if (reply.token != no_index) {
    arrive(reply.token);
  }
}

}  // namespace warpstack::gpu
