#include "executor/cta.hpp"

#include "executor/warp.hpp"

namespace warpstack::executor {

Cta::Cta(const RunningLaunch& launch, std::uint32_t rank, std::byte* shared_memory)
    : launch_(launch),
      rank_(rank),
      shared_memory_(shared_memory),
      warpgroups_(divide_up<std::size_t>(launch.shape.warps_per_cta(), warps_per_group)) {
  if (launch.recorder != nullptr) recorder_.emplace(*launch.recorder, launch.shape.warps_per_cta());
}

void Cta::start(const trace::Dim3& coordinate, std::uint64_t position) {
  coordinate_ = coordinate;
  position_ = position;
  live_warps_ = launch_.shape.warps_per_cta();
  for (NamedBarrier& barrier : barriers_) barrier.arrived_warps = 0;
  if (recorder_) recorder_->start(position);
}

void Cta::arrive(Warp& warp, const BarrierArrival& arrival, bool waits) {
  NamedBarrier& barrier = barriers_.at(arrival.number);
  if (barrier.arrived_warps++ == 0) {
    barrier.first = arrival;
    barrier.threads = barrier.votes = 0;
  }
  barrier.threads += std::popcount(arrival.lanes);
  barrier.votes += std::popcount(arrival.votes);
  if (waits) barrier.waiting.push_back(&warp);
  open_if_complete(barrier);
}

void Cta::open_if_complete(NamedBarrier& barrier) const {
  const int named = static_cast<int>(divide_up<std::uint32_t>(barrier.first.threads, warp_size));
  // A barrier for the whole CTA does not wait for warps that have exited, even if it names their number.
  const int expected = named == 0 || named == launch_.shape.warps_per_cta() ? live_warps_ : named;
  if (barrier.arrived_warps == 0 || barrier.arrived_warps < expected) return;
  for (Warp* warp : barrier.waiting) warp->leave_barrier(barrier.result(barrier.first.reduction));
  barrier.waiting.clear();
  barrier.arrived_warps = 0;
}

std::optional<std::array<Warp*, Cta::warps_per_group>> Cta::gather_warpgroup(Warp& warp) {
  std::array<Warp*, warps_per_group>& group = warpgroups_[warp.number() / warps_per_group];
  group[warp.number() % warps_per_group] = &warp;
  if (std::ranges::count(group, nullptr) > 0) return std::nullopt;
  return std::exchange(group, {});
}

void Cta::end_warp() {
  --live_warps_;
  for (NamedBarrier& barrier : barriers_) {
    if (barrier.arrived_warps > 0) open_if_complete(barrier);
  }
  if (live_warps_ == 0 && recorder_) recorder_->end(coordinate_);
}

}  // namespace warpstack::executor
