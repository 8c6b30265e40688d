#include "gpu/load_store/load_store_unit.hpp"

#include <bit>

#include "base/bits.hpp"
#include "gpu/load_store/shared_banks.hpp"

namespace warpstack::gpu {
namespace {

using isa::MemorySpace;

/// Each CTA of a cluster has one of these in the shared window, in order of rank.
constexpr Address window_bytes = 16 * mib;

MemorySpace space_of(const LoadStoreUnit::Issued& issued) {
  if (issued.operation.space != MemorySpace::generic) return issued.operation.space;
  const trace::Kernel& kernel = issued.launch.kernel;
  const auto is_in = [&](Address window, Address bytes) { return window != 0 && issued.addresses[0] - window < bytes; };
  if (is_in(kernel.local_window, window_bytes)) return MemorySpace::local;
  return is_in(kernel.shared_window, window_bytes * kernel.cluster.volume()) ? MemorySpace::shared
                                                                             : MemorySpace::global;
}

/// Of an access to shared memory.
int remote_bytes_of(const LoadStoreUnit::Issued& issued) {
  if (issued.operation.space != MemorySpace::generic) return 0;
  int lanes = 0;
  for (int n = 0; n < std::popcount(issued.mask); ++n) {
    lanes += SharedAddress(issued.addresses[n] - issued.launch.kernel.shared_window).rank() != issued.rank ? 1 : 0;
  }
  return lanes * issued.operation.access_bytes;
}

}  // namespace

LoadStoreUnit::LoadStoreUnit(const Settings& settings, SmPort& port, int sm)
    : settings_(settings),
      port_(port),
      stacks_(local_memory_base + local_bytes_per_warp * most_warps_per_sm * sm),
      loads_(settings.l1.return_queues),
      l1_(settings.l1, port, loads_, sm),
      cluster_link_(Unit::cluster_link, time_per_sector(Clock(settings.sm.clock), settings.sync.cluster_width),
                    Time{}) {}

void LoadStoreUnit::issue(const Issued& issued, Cycle now, Statistics& statistics) {
  const Operation& operation = issued.operation;
  Entry entry{.operation = &operation,
              .request = {.type = operation.type,
                          .floating = operation.floating,
                          .kernel = issued.launch.slot,
                          .origin = {operation.pc, static_cast<std::uint8_t>(issued.warp)}},
              .passes = 1,
              .sub_core = static_cast<std::uint8_t>(issued.sub_core),
              .uses_l1 = operation.action == Action::async_commit || operation.action == Action::async_arrive};
  if (operation.has_addresses && operation.space != MemorySpace::none && issued.mask != 0) {
    const MemorySpace space = space_of(issued);
    if (space == MemorySpace::shared) {
      pass_through_banks(issued, entry, statistics);
    } else {
      split_into_lines(issued, space, entry, statistics.profile_of(issued.launch.slot));
    }
  }
  if (issued.copy_passes > 0) add_copy_passes(issued.copy_passes, entry, statistics[issued.launch.slot]);
  if (entry.uses_l1 && returns_data(operation.type)) entry.request.load = loads_.open(operation, issued.warp);
  ++departures_[issued.sub_core].entered;
  queue_.push(entry);
  if (queue_.size() == 1) advance(now, statistics);
}

void LoadStoreUnit::pass_through_banks(const Issued& issued, Entry& entry, Statistics& statistics) const {
  const Operation& operation = issued.operation;
  const int bytes = std::min<int>(std::popcount(issued.mask), operation.address_lanes) * operation.access_bytes;
  const int passes = shared_passes(operation, issued.mask, issued.addresses, settings_.shared);
  const int conflicts = std::max(passes - divide_up(bytes, word_bytes * settings_.shared.banks), 0);
  entry.passes = static_cast<std::uint16_t>(operation.reliefs.has_no_conflicts ? passes - conflicts : passes);
  entry.remote_bytes = static_cast<std::uint16_t>(remote_bytes_of(issued));
  statistics[issued.launch.slot][Counter::shared_bank_conflicts] += conflicts;
  statistics.profile_of(issued.launch.slot).accesses[issued.launch.program.position_of(operation)] +=
      {.requests = 1, .wavefronts = passes, .excess_wavefronts = conflicts};
}

void LoadStoreUnit::split_atomic(const Issued& issued, LineAccesses& accesses, CodeProfile& profile) const {
  const Operation& operation = issued.operation;
  const int lanes = std::popcount(issued.mask);
  if (operation.reliefs.has_no_conflicts) [[unlikely]] {
    const Address own_words = stacks_ + local_bytes_per_warp * issued.warp;
    coalesce_atomic({.base = own_words, .stride = operation.access_bytes}, lanes, operation.access_bytes, accesses);
  } else {
    coalesce_atomic(issued.addresses, lanes, operation.access_bytes, accesses);
  }
  for (LineAccess& access : std::span(accesses.lines).first(accesses.count)) {
    // A compare-and-swap carries two operands.
    if (operation.atomic_kind == Operation::AtomicKind::compare_and_swap) access.passes *= 2;
    profile.atomic_passes[hash_of(number_of(access.line)) % CodeProfile::atomic_buckets] += access.passes;
  }
}

void LoadStoreUnit::split_into_lines(const Issued& issued, MemorySpace space, Entry& entry, CodeProfile& profile) {
  const Operation& operation = issued.operation;
  thread_local LineAccesses accesses;
  if (space == MemorySpace::local) {
    coalesce_local(issued.addresses, issued.mask, operation.access_bytes, stacks_ + local_bytes_per_warp * issued.warp,
                   accesses);
  } else if (operation.action == Action::atomic) {
    split_atomic(issued, accesses, profile);
  } else {
    coalesce(issued.addresses, std::popcount(issued.mask), operation.access_bytes, accesses);
    if (operation.reliefs.is_coalesced) [[unlikely]]
      make_consecutive(issued.addresses[0] / operation.access_bytes, accesses);
  }
  for (int n = 0; n < accesses.count; ++n) {
    l1_.prefetch(accesses.lines[n].line);
    lines_.push(accesses.lines[n]);
  }

  entry.uses_l1 = true;
  entry.request.local = space == MemorySpace::local;
  entry.request.type = l1_.route(operation.type, entry.request.local);
  entry.lines = static_cast<std::uint8_t>(accesses.count);
  entry.passes =
      static_cast<std::uint16_t>(std::max(divide_up(accesses.count, settings_.l1.lookups), accesses.data_passes));
  profile.accesses[issued.launch.program.position_of(operation)] +=
      {.requests = 1,
       .sectors = accesses.sectors,
       .excess_sectors = accesses.sectors - accesses.needed_sectors,
       .wavefronts = entry.passes,
       .excess_wavefronts = entry.passes - divide_up(accesses.needed_sectors, sectors_per_line)};
}

void LoadStoreUnit::add_copy_passes(int passes, Entry& entry, Counts& counts) const {
  // Data that bypasses L1 is not read from the banks first.
  entry.waits_for_mmas = entry.lines > 0 && entry.request.type == RequestType::read;
  entry.passes = static_cast<std::uint16_t>(entry.waits_for_mmas
                                                ? entry.passes + passes
                                                : std::max(divide_up<int>(entry.lines, settings_.l1.lookups), passes));
  counts[Counter::shared_wavefronts] += passes;
}

void LoadStoreUnit::receive(const Packet& reply, Cycle now, Statistics& statistics) {
  l1_.receive(reply, now);
  if (!queue_.empty()) advance(now, statistics);
}

void LoadStoreUnit::advance(Cycle now, Statistics& statistics) {
  free_at_ = std::max(free_at_, now);
  for (; !queue_.empty(); queue_.pop()) {
    Entry& entry = queue_.front();
    Counts& counts = statistics[entry.request.kernel];
    if (!present_lines(entry, counts)) return;
    finish(entry, counts);
  }
}

bool LoadStoreUnit::present_lines(Entry& entry, Counts& counts) {
  for (; entry.lines_done < entry.lines; lines_.pop()) {
    if (!l1_.access(entry.request, lines_.front(), entry.lines_done, free_at_, counts)) return false;
    if (++entry.lines_done < entry.lines && entry.lines_done % settings_.l1.lookups == 0) ++free_at_;
  }
  return true;
}

void LoadStoreUnit::finish(const Entry& entry, Counts& counts) {
  const Operation& operation = *entry.operation;
  const int warp = entry.request.origin.warp;
  const int passes_done = entry.lines > 0 ? (entry.lines - 1) / settings_.l1.lookups : 0;
  const int passes_left = entry.passes - passes_done;
  const Cycle last_pass = (entry.waits_for_mmas ? after_passes(free_at_, passes_left) : free_at_ + passes_left) - 1;
  free_at_ = std::max(last_pass + 1, entry.uses_l1 ? port_.free_at() - settings_.l1.request_buffer : 0);
  counts[Unit::l1] += entry.passes;

  Departures& departures = departures_[entry.sub_core];
  departures.at[departures.left++ % departures.at.size()] = last_pass;

  if (operation.read_counter != no_counter) {
    loads_.completions.push_back({&operation, warp, last_pass + settings_.l1.release_latency, true});
  }
  if (!entry.uses_l1) counts[Counter::shared_wavefronts] += entry.passes;
  // Passes of different instructions can follow each other every cycle, but those of one cannot.
  const Cycle pass_latency = settings_.l1.pass_latency;
  const Cycle slower = (entry.passes - 1) * (pass_latency - 1) + (operation.result_width - 1) * pass_latency;
  if (entry.request.load != no_index) {
    loads_.arrive(entry.request.load, last_pass + settings_.l1.latency + slower);
  } else {
    Cycle latency = settings_.shared.latency + slower;
    if (entry.remote_bytes > 0) {
      latency +=
          send_to_cluster(entry.remote_bytes, last_pass, counts) - last_pass + 2 * settings_.sync.cluster_latency;
    }
    loads_.completions.push_back({&operation, warp, last_pass + (returns_data(operation.type) ? latency : 0)});
  }
}

Cycle LoadStoreUnit::after_passes(Cycle from, int passes) const {
  if (from >= mmas_end_) return from + passes;
  const double beside_mmas = static_cast<double>(mmas_end_ - from) * share_left_by_mmas_;
  return passes <= beside_mmas ? from + std::llround(passes / share_left_by_mmas_)
                               : mmas_end_ + passes - std::llround(beside_mmas);
}

void LoadStoreUnit::share_banks(int bytes, Cycle now, Counts& counts) {
  owed_passes_ += settings_.tma.bank_passes * bytes / line_bytes;
  const auto passes = static_cast<int>(owed_passes_);
  owed_passes_ -= passes;
  free_at_ = std::max(free_at_, now) + passes;
  if (matrices_read_at_ > now) matrices_read_at_ += passes;
  counts[Unit::l1] += passes;
}

Cycle LoadStoreUnit::read_matrices(int passes, Cycle from, Cycle duration, Counts& counts) {
  counts[Unit::l1] += passes;
  counts[Counter::shared_wavefronts] += passes;
  matrices_read_at_ = std::max(matrices_read_at_, from) + passes;
  // Even MMAs that read in every cycle let an access through now and then.
  constexpr double least_share = 1.0 / 16;
  share_left_by_mmas_ = std::max(1 - static_cast<double>(passes) / static_cast<double>(duration), least_share);
  mmas_end_ = std::max(from + duration, matrices_read_at_);
  // Queued instructions have counted on passes that it takes.
  const auto overlap = static_cast<double>(std::min(free_at_ - from, duration));
  if (overlap > 0) free_at_ = after_passes(free_at_, static_cast<int>(overlap * (1 - share_left_by_mmas_)));
  return mmas_end_;
}

Cycle LoadStoreUnit::send_to_cluster(int bytes, Cycle from, Counts& counts) {
  const Clock clock(settings_.sm.clock);
  counts[Counter::cluster_bytes] += bytes;
  cluster_link_.reserve(clock.time_of(from), divide_up(bytes, sector_bytes), counts);
  return clock.cycle_at(cluster_link_.free_at());
}

Cycle LoadStoreUnit::room_at(int sub_core) const {
  const Departures& departures = departures_[sub_core];
  const std::int64_t must_leave = departures.entered - settings_.l1.queue;
  if (must_leave < 0) return 0;
  return must_leave < departures.left ? departures.at[must_leave % departures.at.size()] : never;
}

}  // namespace warpstack::gpu
