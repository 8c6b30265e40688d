#include "gpu/gpu.hpp"

#include <algorithm>
#include <utility>

#include "gpu/noc/crossbar_port.hpp"
#include "gpu/sm/sm.hpp"

namespace warpstack::gpu {

Gpu::Gpu(System& system, const Settings& settings, Connections connections)
    : system_(system),
      machine_(settings),
      tiers_(std::move(connections.tiers)),
      collectives_(connections.collectives),
      peers_(connections.peers),
      topology_(settings),
      sm_clock_(settings.sm.clock),
      statistics_(system.workers().count()),
      events_(connections.replay, connections.observers, connections.epoch, statistics_.of_thread()),
      dispatcher_(settings, topology_, sm_clock_),
      copies_(settings, connections.host, std::bind_front(&Gpu::preload, this)),
      l2_prefetcher_(settings),
      sms_(topology_.sms(),
           [this](int id) {
             return std::make_unique<Sm>(settings_, sm_clock_, id, crossbar_[topology_.gpc_of(id)].cache(),
                                         events_.wanted().l1_accesses);
           }),
      crossbar_(topology_.gpcs(),
                [this](int id) { return std::make_unique<CrossbarPort>(settings_, topology_, sm_clock_, id); }),
      slices_(settings.l2.slices, [this](int id) { return build_slice(id); }),
      from_sms_(sms_.size(), crossbar_.size()),
      to_slices_(crossbar_.size(), slices_.size()),
      from_slices_(slices_.size() / settings.l2.partitions, crossbar_.size()),
      to_tiers_(slices_.size() / settings.l2.partitions, 1),
      to_engines_(slices_.size() / settings.l2.partitions, 1),
      has_messages_(sms_.size()) {
  if (peers_ != nullptr) {
    peers_->attach(statistics_.of_thread());
    tiers_.push_back(peers_);
  }
  system_.add(*this);
}

Gpu::~Gpu() { system_.remove(*this); }

std::unique_ptr<L2Slice> Gpu::build_slice(int id) {
  auto slice = std::make_unique<L2Slice>(
      settings_, topology_, id, tiers_,
      L2Slice::Logs{l2_prefetcher_.is_active() || events_.wanted().l2_accesses, events_.wanted().dram_requests});
  slice->leave_dirty(dirty_lines_per_slice_);
  return slice;
}

Time Gpu::lookahead() const {
  const Clock l2(machine_.l2.clock);
  constexpr std::chrono::microseconds longest{1};
  const Time least = std::min({Time(longest), l2.time_of(machine_.interconnect.reply_latency),
                               l2.time_of(machine_.l2.fabric_latency), machine_.dram.latency,
                               Clock(machine_.sm.clock)
                                   .time_of(std::min({machine_.launch.retire_latency, machine_.sync.cluster_latency,
                                                      machine_.sync.poll_latency}))});
  double fastest = 1;
  for (const Launch* launch : running_) fastest = std::max(fastest, launch->spread ? launch->spread->speed : 1);
  const Time to_peers = collectives_ == nullptr && peers_ == nullptr ? least : machine_.peer_latency();
  return std::max(Time{1}, std::min(to_peers, std::chrono::floor<Time>(least / fastest)));
}

Time Gpu::next_event() {
  Time next = std::min({dispatcher_.next_event(), copies_.next_event(), sms_.next_event(), crossbar_.next_event(),
                        slices_.next_event()});
  for (const MemoryTier* tier : tiers_) next = std::min(next, tier->next_event());
  return collectives_ == nullptr ? next : std::min(next, collectives_->next_event());
}

void Gpu::start(Launch& launch, Time now, Time first_cta_at) {
  // Slots go round, so that a write-back that outlasts its kernel is not counted against the next one.
  while (next_slot_ == copy_slot || std::ranges::count(running_, next_slot_, &Launch::slot) > 0) ++next_slot_;
  launch.slot = next_slot_++;
  statistics_.open(launch);
  running_.push_back(&launch);
  events_.kernel_started(launch, now);
  dispatcher_.start(launch, first_cta_at, statistics_.of_thread());
  if (!settings_.ideal.fetch) prefetch_code(launch, std::max(now, first_cta_at - settings_.launch.prefetch_lead));
}

void Gpu::prefetch_code(const Launch& launch, Time at) {
  const std::int64_t code_bytes = std::min(launch.program.code_bytes(), settings_.launch.code_prefetch * kib);
  for (int gpc = 0; gpc < topology_.gpcs(); ++gpc) {
    CrossbarPort& port = crossbar_.wake(gpc, at);
    port.cache().forget_constants();
    const Time code_asked = port.prefetch(RequestType::code, line_of(launch.code), code_bytes, launch.slot, at);
    if (!launch.prefetches_parameters) continue;
    port.prefetch(RequestType::constant, line_of(launch.constants), launch.program.parameter_bytes(), launch.slot,
                  code_asked);
  }
}

void Gpu::finish(const Launch& launch, Time at, KernelRun& run) {
  events_.kernel_ended(launch, at);
  run.counts = statistics_.counts_of(launch);
  run.instructions = statistics_.instructions_of(launch);
  run.profile = statistics_.profile_of(launch);
  sms_.for_each_built(
      [&](Sm& sm) { run.counts[Counter::occupied_sm_cycles] += sm.ctas().uncounted_occupied_cycles(launch.slot); });
  statistics_.close(launch);
  std::erase(running_, &launch);
}

/// The oldest spread kernel that is under way sets the speed of the SMs.
void Gpu::follow_spread(Time now) {
  const auto leader = std::ranges::find_if(running_, [this](const Launch* launch) {
    return launch->spread && launch->spin_waits.ready_at(SpinWaits::predecessor, 1) != never &&
           statistics_.issued_by(*launch) > launch->spread->start_up;
  });
  now = std::max(now, window_end_);
  if (!sm_clock_.set_speed(leader == running_.end() ? 1 : (*leader)->spread->speed, now)) return;
  sms_.for_each_awake([&](int sm) { sms_.wake(sm, now); });
  stretch_latencies();
}

/// A stand-in waits as many of its cycles for memory as a real SM would, or it would not need as much in flight.
void Gpu::stretch_latencies() {
  const auto stretched = [this](auto latency) { return static_cast<decltype(latency)>(sm_clock_.stretched(latency)); };
  settings_.interconnect.request_latency = stretched(machine_.interconnect.request_latency);
  settings_.interconnect.reply_latency = stretched(machine_.interconnect.reply_latency);
  settings_.l2.latency = stretched(machine_.l2.latency);
  settings_.l2.fabric_latency = stretched(machine_.l2.fabric_latency);
  settings_.dram.latency = Time(stretched(machine_.dram.latency.count()));
}

bool Gpu::dispatch(Time start, Time end) {
  follow_spread(start);
  const std::optional<KernelEnd> ended = dispatcher_.run_until(end, statistics_.of_thread());
  if (!dispatcher_.outbox.empty()) place_ctas(start);
  if (ended) {
    interruption_ = *ended;
    return false;
  }
  return run_copies(end) && (collectives_ == nullptr || run_collectives(end));
}

bool Gpu::runs_kernels() const {
  return std::ranges::any_of(running_, [](const Launch* launch) { return !launch->is_collective; });
}

bool Gpu::run_collectives(Time end) {
  if (collectives_->next_event() >= end) return true;
  const std::optional<Released> released =
      collectives_->run_until(end, !runs_kernels() && copies_.is_idle(), statistics_.of_thread(),
                              [this](const trace::Copy& copy) { preload(copy, 0, copy.bytes); });
  std::vector<Packet>& requests = collectives_->flows().outbox;
  for (const Packet& packet : requests) slices_.wake(packet.slice, packet.at).receive(packet);
  requests.clear();
  if (released) interruption_ = *released;
  return !released;
}

bool Gpu::run_copies(Time end) {
  if (copies_.next_event() >= end) return true;
  const std::optional<CopyEnd> copied = copies_.run_until(end, !running_.empty(), statistics_.of_thread()[copy_slot]);
  for (const Packet& packet : copies_.outbox) slices_.wake(packet.slice, packet.at).receive(packet);
  copies_.outbox.clear();
  if (copied) interruption_ = *copied;
  return !copied;
}

void Gpu::place_ctas(Time now) {
  constexpr std::size_t fewest_ctas_to_share = 4;
  for (const Placement& placement : dispatcher_.outbox) {
    sms_.wake(placement.sm, now);
    arrivals_.push_back({placement, placement.launch->reader->find_cta(placement.cta.position)});
  }
  dispatcher_.outbox.clear();
  const auto accept = [this](Arrival& arrival) {
    const auto& [launch, cta, sm, at, ends_cluster] = arrival.placement;
    arrival.handle = sms_[sm].accept_cta(*launch, arrival.traced, at);
  };
  if (system_.workers().count() == 1 || arrivals_.size() < fewest_ctas_to_share) {
    std::ranges::for_each(arrivals_, accept);
  } else {
    system_.workers().for_each(sms_.size(), [&](std::size_t sm, int) {
      for (Arrival& arrival : arrivals_) {
        if (std::cmp_equal(arrival.placement.sm, sm)) accept(arrival);
      }
    });
  }
  join_clusters();
  arrivals_.clear();
}

void Gpu::join_clusters() {
  std::vector<CtaHandle> cluster;
  for (const auto& [placement, traced, handle] : arrivals_) {
    if (placement.launch->clusters.empty()) continue;
    cluster.resize(placement.launch->kernel.cluster.volume());
    cluster[placement.cta.rank] = handle;
    if (!placement.ends_cluster) continue;
    for (int rank = 0; rank < std::ssize(cluster); ++rank) {
      if (cluster[rank].sm != CtaHandle::nowhere)
        sms_[cluster[rank].sm].ctas().join_cluster(cluster[rank], rank, cluster);
    }
    cluster.clear();
  }
}

void Gpu::wake_pollers(Time at) {
  for (const int sm : pollers_)
    sms_.wake(sm, at).receive(ClusterMessage{.to = {sm}, .at = sm_clock_.cycle_at(at), .content = RetrySpinWaits{}});
  pollers_.clear();
}

void Gpu::release_dependent(Launch& launch, Time at) {
  launch.spin_waits.write(SpinWaits::predecessor, sm_clock_.cycle_at(at), pollers_);
  wake_pollers(at);
}

/// A trace notes every write that a poll may have seen, so it can name one by a CTA for which this GPU has no room
/// yet. The CTAs of a cooperative launch really do wait for each other.
bool Gpu::unblock() {
  for (Launch* launch : running_) {
    const std::size_t before = pollers_.size();
    if (!launch->kernel.cooperative || launch->spin_waits.has_guesses())
      launch->spin_waits.waive_waits(sm_clock_.cycle_at(window_end_), pollers_);
    statistics_.of_thread()[launch->slot][Counter::waived_waits] += static_cast<std::int64_t>(pollers_.size() - before);
  }
  const bool any = !pollers_.empty();
  wake_pollers(window_end_);
  return any;
}

std::vector<std::string> Gpu::describe_blocked() const {
  std::vector<std::string> warps;
  sms_.for_each_built([&](const Sm& sm) { sm.describe_blocked_warps(warps); });
  return warps;
}

void Gpu::preload(const trace::Copy& copy, std::uint64_t first, std::uint64_t end) {
  const L2Settings& l2 = settings_.l2;
  if (!l2.keeps_copies || copy.kind == trace::Copy::Kind::device_to_host || copy.row_bytes() == 0) return;
  // However short a row is, it takes a line.
  const std::uint64_t fitting = l2.bytes() / line_bytes * std::min<std::uint64_t>(copy.row_bytes(), line_bytes);
  const AddressDecoder decoder(settings_);
  for (Transfer rest{.copy = copy, .sent_bytes = end - std::min(end - first, fitting)}; rest.sent_bytes < end;) {
    const LineAddress line = line_of(rest.take(line_bytes - rest.peek().destination % line_bytes).destination);
    for (int partition = 0; partition < l2.partitions; ++partition)
      slices_[decoder.slice_for(line, partition)].preload(line, uncharged_);
  }
}

std::vector<Packet> Gpu::dirty_lines_of(const MemoryTier& tier, KernelSlot slot) {
  std::vector<Packet> lines;
  slices_.for_each_built([&](L2Slice& slice) { slice.list_dirty_lines(tier, lines); });
  for (const Packet& line : lines) statistics_.of_thread()[slot][tier.counter_of(line)] += count_of(line.sectors);
  return lines;
}

void Gpu::serialize(Archive& archive) {
  archive(running_, dirty_lines_per_slice_, window_end_, next_slot_, sm_clock_, events_, dispatcher_, copies_,
          l2_prefetcher_, crossbar_, sms_, slices_);
  for (const Launch* launch : running_) statistics_.serialize(archive, *launch);
  statistics_.serialize_copies(archive);
  stretch_latencies();
}

}  // namespace warpstack::gpu
