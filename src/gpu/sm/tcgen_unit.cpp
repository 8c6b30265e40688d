#include "gpu/sm/tcgen_unit.hpp"

#include <bit>

#include "base/error.hpp"
#include "isa/tensor_memory.hpp"

namespace warpstack::gpu {

void TcgenUnit::multiply(Warp& warp, const Operands& operands) {
  // Whatever the type, a dense MMA reads this much of each row of A and column of B, and is as deep as 16 halves.
  constexpr int row_bytes = 32;
  constexpr int depth = 16;
  const Settings& settings = sm_.settings;
  const Operation& operation = *warp.operation;
  const isa::MmaDescriptor mma(warp.launch->reader->code().instructions[warp.cursor.step().instruction].opcode.op(),
                               static_cast<std::uint32_t>(trace::LaneValues{operands.values}[0]));
  const auto [m, n, k] = mma.shape;
  const int ctas = operation.is_paired ? 2 : 1;
  const bool reads_a = operation.count != 0;
  // Each CTA of a pair holds half of B. Alone, a CTA leaves idle the lanes for which it has no rows.
  const int bytes = ((reads_a ? m / ctas : 0) + n / ctas * (mma.is_sparse ? 2 : 1)) * row_bytes;
  const int rows = std::max(m, isa::tensor_memory_lanes) / ctas;
  const int busy = divide_up(rows * n * depth, settings.sm.sub_cores * settings.tensor_memory.mma_rate);
  const int least = reads_a ? settings.tensor_memory.shared_interval : settings.tensor_memory.least_interval;
  enqueue(warp, {bytes / (4 * settings.shared.banks), std::max(busy, least)});

  Counts& counts = sm_.counts_of(warp);
  counts[Unit::tensor] += std::int64_t{busy} * settings.sm.sub_cores * ctas;
  for (const Counter flops : {Counter::tensor_flops, flops_counter(mma.type)})
    counts[flops] += std::int64_t{2} * m * n * k;
}

void TcgenUnit::copy(Warp& warp) {
  const int passes = warp.operation->count;
  enqueue(warp, {passes, std::max(passes, 1)});
}

void TcgenUnit::enqueue(Warp& warp, PairedWork work) {
  const Cycle end = tensor_.occupy(work.shared_passes, work.duration, sm_.now, sm_.counts_of(warp));
  // Copies are short, and must not make the queue seem so.
  if (warp.operation->action == Action::tcgen_mma) {
    const Cycle room = end - Cycle{sm_.settings.tensor_memory.queue - 1} * std::max(work.duration, work.shared_passes);
    warp.earliest = longer(warp.earliest, Wait(std::max(room, sm_.now), Stall::tensor));
  }
  const Cta& cta = sm_.cta_of(warp);
  if (const int peer = cta.rank ^ 1; warp.operation->is_paired && peer < std::ssize(cta.cluster))
    sync_.send(cta.cluster[peer], sm_.now, work);
}

void TcgenUnit::commit(const Warp& warp, const Operands& operands) {
  Cta& cta = sm_.cta_of(warp);
  const SharedAddress mbarrier(operands.addresses[0]);
  const Cycle at = std::max(tensor_.free_at() + sm_.settings.tensor_memory.mma_latency,
                            sm_.now + sm_.settings.sync.mbarrier_latency);
  if (!warp.operation->multicasts) return sync_.update_mbarrier(cta, mbarrier.rank(), {{mbarrier, 1}}, at);
  for (const int rank : SetBits(trace::LaneValues{operands.values}[0] & 0xffff))
    sync_.update_mbarrier(cta, rank, {{mbarrier, 1}}, at);
}

void TcgenUnit::take_columns(int warp, const Operands& operands) {
  const Request request{warp, static_cast<int>(trace::LaneValues{operands.values}[0] & 0xff) * isa::columns_per_block};
  Warp& asking = sm_.warps[warp];
  if (request.columns > sm_.settings.tensor_memory.columns) {
    throw InputError("{}: kernel {} asks for {} columns of tensor memory, and {} has {}", asking.launch->kernel.origin,
                     asking.launch->kernel.id, request.columns, sm_.settings.name, sm_.settings.tensor_memory.columns);
  }
  if (grant(request)) return;
  asking.earliest = Wait::open_ended(Stall::tensor);
  requests_.push_back(request);
}

bool TcgenUnit::grant(const Request& request) {
  if (request.columns > free_columns_) return false;
  free_columns_ -= request.columns;
  held_columns_[sm_.warps[request.warp].cta] += request.columns;
  return true;
}

/// The first CTA of a pair has taken the columns for both, so the other holds none here.
Release TcgenUnit::give_columns(const Warp& warp, const Operands& operands) {
  const int blocks = std::popcount(~trace::LaneValues{operands.values}[0] & isa::all_column_blocks);
  const int columns = std::min(blocks * isa::columns_per_block, held_columns_[warp.cta]);
  held_columns_[warp.cta] -= columns;
  free_columns_ += columns;
  Release release{.earliest = Wait(sm_.now + warp.operation->latency, Stall::tensor)};
  std::erase_if(requests_, [&](const Request& request) {
    const bool is_granted = grant(request);
    if (is_granted) release.warps |= SmWarpSet{1} << request.warp;
    return is_granted;
  });
  return release;
}

}  // namespace warpstack::gpu
