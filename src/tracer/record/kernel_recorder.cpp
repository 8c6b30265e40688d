#include "tracer/record/kernel_recorder.hpp"

#include <bit>
#include <limits>
#include <utility>

namespace warpstack::tracer {

struct KernelRecorder::Warp {
  /// The lanes that have not exited.
  trace::LaneMask live = 0;
  /// Inside a polling loop, the records of the current iteration. They are dropped if the same lanes go round again.
  std::vector<std::uint64_t> iteration;
  /// The lanes that wait for the others in front of a barrier, and the latest one's record.
  trace::LaneMask joining = 0;
  std::vector<std::uint64_t> barrier;
  /// Reads of flags, which get their time from the next record.
  std::vector<std::pair<FlagLog::Access, bool>> reads_and_whether_shared;
};

struct KernelRecorder::Cta {
  trace::Dim3 coordinate;
  std::uint64_t position = 0;
  std::vector<Warp> warps;
  std::vector<trace::WarpWriter> writers;
  std::uint32_t live_warps = 0;
  /// The warp whose record is being taken.
  std::uint32_t current = 0;
  FlagLog shared_accesses;
};

struct alignas(64) KernelRecorder::Ring {
  std::unordered_map<std::uint32_t, std::unique_ptr<Cta>> running;
  std::vector<std::unique_ptr<Cta>> spare;
  FlagLog global_accesses;
  std::vector<trace::Flag> shared_flags;
  trace::LaneAddresses addresses{.strided = false};
  trace::Values values;
};

std::uint64_t position_of_cta(const trace::Dim3& coordinate, const trace::Dim3& grid, const trace::Dim3& cluster) {
  return (grid / cluster).index_of(coordinate / cluster) * cluster.volume() + cluster.index_of(coordinate % cluster);
}

KernelRecorder::KernelRecorder(const Plan& plan, trace::Kernel& kernel, trace::TraceWriter& trace,
                               QueueOrder::Grant grant)
    : plan_(plan),
      kernel_(kernel),
      writer_(trace, kernel.warps_per_cta(), plan.code.instructions.size()),
      rings_(log_layout::rings),
      grant_(std::move(grant)) {
  constexpr std::uint64_t most_ctas = std::numeric_limits<std::uint32_t>::max();
  if (kernel.grid.volume() > most_ctas) throw InputError("its grid has more than {} CTAs", most_ctas);
  if (kernel.grid.volume() <= log_layout::grants && std::ranges::any_of(plan.sites, &Site::takes_from_queue)) {
    queue_order_.emplace(kernel.grid.volume() / kernel.cluster.volume(), kernel.cluster.volume(), grant_);
  }
}

KernelRecorder::~KernelRecorder() = default;

void KernelRecorder::take(const Record& record) {
  Ring& ring = rings_[record.cta() % log_layout::rings];
  Cta& cta = cta_of(ring, record);
  cta.current = record.warp();
  if (cta.current >= cta.warps.size() || (record.active() & ~cta.warps[cta.current].live) != 0) {
    throw Failure("the log has a record from a thread that is not running");
  }

  // The clock wraps in four seconds, which a kernel may spend without touching a flag.
  if (plan_.timed) time_of(record);

  count_work(cta, record);

  const Site& site = record.site();
  std::vector<std::uint64_t>& iteration = cta.warps[cta.current].iteration;
  const bool starts_iteration = site.polling_loop == site.first();
  if (!iteration.empty()) {
    const Record start(plan_, iteration.data());
    if (&site == &start.site() && record.active() == start.active()) {
      iteration.clear();
    } else if (starts_iteration || site.polling_loop != start.site().polling_loop) {
      end_iteration(ring, cta);
    }
  }
  const bool ends_lanes = site.exits && record.lanes_where(site.runs.back().guard) != 0;
  if ((starts_iteration || !iteration.empty()) && !ends_lanes) {
    iteration.insert(iteration.end(), record.words().begin(), record.words().end());
    return;
  }
  end_iteration(ring, cta);
  Warp& warp = cta.warps[cta.current];
  if (site.joins_lanes) {
    warp.joining |= record.active();
    warp.barrier.assign(record.words().begin(), record.words().end());
  } else {
    add_steps(ring, cta, record);
  }
  // The missing lanes have either come or exited.
  if (warp.joining != 0 && warp.joining == warp.live) {
    warp.joining = 0;
    add_steps(ring, cta, Record(plan_, warp.barrier.data()));
  }
  if (cta.live_warps == 0) end_cta(ring, record.cta());
}

void KernelRecorder::count_work(const Cta& cta, const Record& record) {
  const bool takes = record.site().takes_from_queue;
  if (!queue_order_) {
    if (takes) grant_(record.cta(), record.position());
    return;
  }
  const std::uint64_t cluster = cta.position / kernel_.cluster.volume();
  // The rings of a cluster's CTAs are read at different times, so its first CTA stands for all.
  if (cta.position % kernel_.cluster.volume() == 0 && !record.site().polling_loop) {
    queue_order_->add_work(cluster, record.words().size_bytes());
  }
  if (takes) queue_order_->request(cluster, record.cta(), record.position());
}

void KernelRecorder::serve_queue() {
  if (queue_order_) queue_order_->serve(std::chrono::steady_clock::now());
}

KernelRecorder::Cta& KernelRecorder::cta_of(Ring& ring, const Record& record) {
  const std::uint32_t number = record.cta();
  if (const auto found = ring.running.find(number); found != ring.running.end()) return *found->second;
  if (number >= kernel_.grid.volume() || &record.site() != &plan_.sites.front()) {
    throw Failure("the log has a record from a CTA that is not running");
  }
  std::call_once(started_, [&] {
    const auto [shared_high, local_low, local_high] = plan_.window_scalars();
    kernel_.shared_window = Address{record.scalar(shared_high)} << 32;
    kernel_.local_window = Address{record.scalar(local_high)} << 32 | record.scalar(local_low);
    recent_time_ = record.nanoseconds();
  });

  const std::uint32_t warps = kernel_.warps_per_cta();
  if (ring.spare.empty()) {
    ring.spare.push_back(std::make_unique<Cta>());
    ring.spare.back()->warps.resize(warps);
    ring.spare.back()->writers.assign(warps, trace::WarpWriter(writer_));
  }
  Cta& cta = *(ring.running[number] = std::move(ring.spare.back()));
  ring.spare.pop_back();

  const trace::Dim3& grid = kernel_.grid;
  cta.coordinate = {number % grid.x, number / grid.x % grid.y, number / grid.x / grid.y};
  cta.position = position_of(cta.coordinate);
  cta.live_warps = warps;
  for (Warp& warp : cta.warps) warp.live = trace::all_lanes;
  cta.warps.back().live >>= std::uint64_t{warps} * trace::warp_size - kernel_.block.volume();
  return cta;
}

std::uint64_t KernelRecorder::position_of(const trace::Dim3& coordinate) {
  const std::uint64_t in_grid = position_of_cta(coordinate, kernel_.grid, kernel_.cluster);
  if (!plan_.cancels_ctas) return in_grid;
  const std::uint64_t size = kernel_.cluster.volume();
  const std::lock_guard lock(places_mutex_);
  return place_of_cluster_.try_emplace(in_grid / size, place_of_cluster_.size()).first->second * size + in_grid % size;
}

void KernelRecorder::end_iteration(Ring& ring, Cta& cta) {
  std::vector<std::uint64_t>& iteration = cta.warps[cta.current].iteration;
  for (std::size_t next = 0; next < iteration.size();) {
    const Record record(plan_, &iteration[next]);
    add_steps(ring, cta, record);
    next += record.words().size();
  }
  iteration.clear();
}

void KernelRecorder::add_steps(Ring& ring, Cta& cta, const Record& record) {
  Warp& warp = cta.warps[cta.current];
  for (auto& [read, shared] : warp.reads_and_whether_shared) {
    read.time = time_of(record);
    keep_flag_access(ring, cta, read, shared);
  }
  warp.reads_and_whether_shared.clear();

  const Site& site = record.site();
  trace::LaneMask mask = 0;
  for (const Site::GuardedRun& run : site.runs) {
    mask = record.lanes_where(run.guard);
    cta.writers[cta.current].add({run.first, mask}, run.count);
    if (run.last() == site.position) add_operands(ring, cta, record, mask);
  }
  if (!site.exits) return;
  warp.live &= ~(site.position == site.runs.back().last() ? mask & record.lanes_where(site.condition) : mask);
  if (warp.live == 0) --cta.live_warps;
}

void KernelRecorder::add_operands(Ring& ring, Cta& cta, const Record& record, trace::LaneMask mask) {
  const Site& site = record.site();
  trace::WarpWriter& writer = cta.writers[cta.current];
  if (site.address && mask != 0) {
    record.read_addresses(*site.address, mask, ring.addresses.listed.data());
    writer.add_addresses(ring.addresses);
    if (site.reads_flag || site.writes_flag) note_flag_access(ring, cta, record, std::popcount(mask));
  }
  if (site.values != trace::ValueLayout::none) {
    read_step_values(record, plan_.kernel.code[site.position], mask, tensor_maps_, ring.values);
    writer.add_values(ring.values);
  }
}

void KernelRecorder::note_flag_access(Ring& ring, Cta& cta, const Record& record, int lanes) {
  constexpr Address window_bytes = Address{1} << 32;
  const Site& site = record.site();
  const trace::StepPlace place{cta.position, cta.current, cta.writers[cta.current].steps() - 1};
  for (int n = 0; n < lanes; ++n) {
    const Address address = ring.addresses.listed[n];
    if (n > 0 && address == ring.addresses.listed[n - 1]) continue;
    const bool shared = !site.address->wide_uniform || address - kernel_.shared_window < window_bytes;
    const FlagLog::Access access{shared ? address % window_bytes : address, {}, place};
    if (site.reads_flag) cta.warps[cta.current].reads_and_whether_shared.emplace_back(access, shared);
    if (site.writes_flag) keep_flag_access(ring, cta, {access.address, time_of(record), place, true}, shared);
  }
}

void KernelRecorder::keep_flag_access(Ring& ring, Cta& cta, FlagLog::Access access, bool shared) {
  // Most stores to shared memory are no flags. They count towards the limit only while their CTA runs.
  if (access.is_write ? lost_writes_ : lost_reads_) return;
  const std::size_t kept = ++flag_accesses_;
  if (kept > max_flag_accesses) lost_reads_ = true;
  if (kept > max_with_flag_writes) lost_writes_ = true;
  (shared ? cta.shared_accesses : ring.global_accesses).add(access);
}

void KernelRecorder::end_cta(Ring& ring, std::uint32_t number) {
  Cta& cta = *ring.spare.emplace_back(std::move(ring.running.extract(number).mapped()));
  if (queue_order_) queue_order_->end_cta(cta.position / kernel_.cluster.volume());
  writer_.add_cta_at(cta.position, cta.coordinate, cta.writers);
  std::size_t dropped = cta.shared_accesses.size();
  if (dropped == 0) return;
  for (trace::Flag& flag : cta.shared_accesses.take_flags(true)) {
    dropped -= flag.writes.size() + flag.waits.size();
    ring.shared_flags.push_back(std::move(flag));
  }
  flag_accesses_ -= dropped;
}

std::chrono::nanoseconds KernelRecorder::time_of(const Record& record) {
  const std::int64_t recent = recent_time_.load(std::memory_order_relaxed);
  const std::int64_t time =
      recent + static_cast<std::int32_t>(record.nanoseconds() - static_cast<std::uint32_t>(recent));
  constexpr std::int64_t refresh = 1 << 24;
  if (time > recent + refresh) recent_time_.store(time, std::memory_order_relaxed);
  return std::chrono::nanoseconds(time);
}

trace::WrittenKernel KernelRecorder::finish() {
  FlagLog global;
  for (const Ring& ring : rings_) {
    if (!ring.running.empty()) throw Failure("the log ends before CTA {} does", ring.running.begin()->first);
    global.add_all(ring.global_accesses);
  }
  std::vector<trace::Flag> flags = global.take_flags(false, lost_reads_);
  for (const Ring& ring : rings_) flags.insert(flags.end(), ring.shared_flags.begin(), ring.shared_flags.end());
  if (lost_writes_) flags.clear();

  kernel_.tensor_maps = tensor_maps_.all();
  const trace::WrittenKernel written = writer_.finish(plan_.code, std::move(flags));
  // CUPTI does not promise that the driver takes a function that is put in its parameters.
  if (written.ctas == 0) throw Failure("the driver ran it unchanged");
  if (plan_.cancels_ctas)
    kernel_.cancelled_ctas = kernel_.grid.volume() - place_of_cluster_.size() * kernel_.cluster.volume();
  if (written.ctas + kernel_.cancelled_ctas != kernel_.grid.volume()) {
    throw Failure("the log holds {} of its {} CTAs", written.ctas, kernel_.grid.volume());
  }
  return written;
}

}  // namespace warpstack::tracer
