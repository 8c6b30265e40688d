#include "executor/cluster.hpp"

#include "executor/instructions/mbarrier.hpp"
#include "executor/warp.hpp"

namespace warpstack::executor {
namespace {

trace::Dim3 coordinate_in(const trace::Dim3& box, std::uint64_t index) {
  return {static_cast<std::uint32_t>(index % box.x), static_cast<std::uint32_t>(index / box.x % box.y),
          static_cast<std::uint32_t>(index / box.x / box.y)};
}

std::size_t bytes_per_cta(const RunningLaunch& launch) {
  return launch.shared_bytes + std::size_t{launch.local_bytes} * warp_size * launch.shape.warps_per_cta();
}

}  // namespace

Cluster::Cluster(const RunningLaunch& launch)
    : launch_(launch), memory_(bytes_per_cta(launch) * launch.shape.cluster_shape().volume()), known_bytes_(memory_) {
  const std::uint64_t size = launch.shape.cluster_shape().volume();
  std::byte* local_memory = memory_.data() + size * launch.shared_bytes;
  for (std::uint32_t rank = 0; rank < size; ++rank) {
    Cta& cta = ctas_.emplace_back(launch, rank, memory_.data() + std::size_t{rank} * launch.shared_bytes);
    for (int n = 0; n < launch.shape.warps_per_cta(); ++n) {
      warps_.push_back(std::make_unique<Warp>(launch, *this, cta, n, local_memory));
      local_memory += std::size_t{launch.local_bytes} * warp_size;
    }
  }
}

Cluster::~Cluster() = default;

trace::Dim3 Cluster::first_cta_of(std::uint64_t number) const {
  const trace::Dim3 shape = launch_.shape.cluster_shape();
  const trace::Dim3 outer = coordinate_in(launch_.shape.grid / shape, number);
  return {outer.x * shape.x, outer.y * shape.y, outer.z * shape.z};
}

void Cluster::start(std::uint64_t number, std::uint64_t position, UpdateQueue& updates) {
  const trace::Dim3 first = first_cta_of(number);
  for (Cta& cta : ctas_) {
    const trace::Dim3 inner = coordinate_in(launch_.shape.cluster_shape(), cta.rank());
    cta.start({first.x + inner.x, first.y + inner.y, first.z + inner.z}, position * ctas_.size() + cta.rank());
  }
  for (const std::unique_ptr<Warp>& warp : warps_) warp->start();
  // With shapes, memory counts as missing until it is written.
  if (!launch_.has_shapes) std::ranges::fill(memory_, std::byte{});
  known_bytes_.clear();
  for (Cta& cta : ctas_) {
    if (launch_.program.uses_tensor_memory) prepare_tensor_memory(cta);
  }
  updates_ = &updates;
  live_warps_ = warps_.size();
  barrier_arrivals_ = barrier_openings_ = cycles_ = instructions_ = 0;
  is_stalled_ = false;
}

/// The compiler keeps its books on tensor memory in reserved shared memory, which the driver's own code sets up.
void Cluster::prepare_tensor_memory(Cta& cta) {
  cta.tensor_memory.start();
  const std::uint32_t reserved = std::min(launch_.program.generation->first_shared_address, launch_.shared_bytes);
  std::fill_n(cta.shared_memory(), reserved, std::byte{});
  if (launch_.has_shapes) known_bytes_.mark(cta.shared_memory(), reserved, true);
  // The mbarrier is followed by the parity to wait for. At first, only the pair's first CTA may go on.
  const std::array<std::uint64_t, 2> meeting{Mbarrier::first_state(1), cta.rank() % 2 == 0 ? 1U : 0U};
  if (const auto& place = launch_.shape.function->pair_mbarrier; place && *place <= reserved - sizeof meeting)
    std::memcpy(cta.shared_memory() + *place, meeting.data(), sizeof meeting);
}

Progress Cluster::run() {
  constexpr std::uint64_t instructions_per_round = 200'000;
  const std::uint64_t end = instructions_ + instructions_per_round;
  Progress overall = Progress::none;
  while (!done() && instructions_ < end) {
    Progress pass = Progress::none;
    for (const std::unique_ptr<Warp>& warp : warps_) {
      if (warp->state() == Warp::State::ready) pass = std::max(pass, warp->run());
    }
    is_stalled_ = false;
    overall = std::max(overall, pass);
    if (pass != Progress::some) break;
  }
  return overall;
}

Progress Cluster::take_turn() {
  Progress progress = Progress::none;
  has_turn_ = true;
  for (const std::unique_ptr<Warp>& warp : warps_) {
    if (warp->state() == Warp::State::awaits_turn) progress = std::max(progress, warp->take_turn());
  }
  has_turn_ = false;
  return progress;
}

void Cluster::note_stall() {
  constexpr std::uint64_t millisecond = 1'000'000;
  is_stalled_ = true;
  sleep(millisecond);
}

void Cluster::report_deadlock() const {
  // A warp that polls says more than those that wait for it at a barrier.
  const auto rank = [](const std::unique_ptr<Warp>& warp) { return warp->state(); };
  (*std::ranges::min_element(warps_, {}, rank))->report_deadlock();
}

void Cluster::set_times(std::int64_t round, std::int64_t turn) {
  round_time_ = round;
  turn_time_ = turn;
}

void Cluster::add_instructions(std::uint64_t count) {
  cycles_ += count;
  instructions_ += count;
}

void Cluster::sleep(std::uint64_t nanoseconds) { cycles_ += nanoseconds * launch_.device.sm_megahertz / 1000; }

/// Writes to global memory take effect at the cluster's turn, and other reads see it as the round found it.
void Cluster::stamp(DetailedStep& step, bool writes) {
  step.shared_time = ++shared_time_;
  step.global_time = writes || has_turn_ ? ++turn_time_ : round_time_;
}

std::uint64_t Cluster::arrive_at_barrier() {
  const std::uint64_t before = barrier_openings_;
  ++barrier_arrivals_;
  open_barrier_if_complete();
  return before;
}

void Cluster::end_warp(bool has_arrived) {
  --live_warps_;
  barrier_arrivals_ -= has_arrived ? 1 : 0;
  open_barrier_if_complete();
}

void Cluster::open_barrier_if_complete() {
  if (barrier_arrivals_ == 0 || barrier_arrivals_ < live_warps_) return;
  barrier_arrivals_ = 0;
  ++barrier_openings_;
}

}  // namespace warpstack::executor
