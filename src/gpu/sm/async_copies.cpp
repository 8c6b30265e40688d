#include "gpu/sm/async_copies.hpp"

#include <bit>

#include "base/error.hpp"
#include "gpu/load_store/copy_lines.hpp"
#include "trace/limits.hpp"
#include "trace/listed_copy.hpp"

namespace warpstack::gpu {
namespace {

std::int32_t checked_copy_size(std::uint64_t bytes, const Warp& warp) {
  if (bytes <= trace::max_copy_bytes) return static_cast<std::int32_t>(bytes);
  throw InputError("{}: kernel {} copies {} bytes at pc {:#06x}, and the limit is {}", warp.launch->kernel.origin,
                   warp.launch->kernel.id, bytes, warp.operation->pc, trace::max_copy_bytes);
}

}  // namespace

void AsyncCopies::copy_tensor(const Warp& warp, const Operands& operands) {
  const Launch& launch = *warp.launch;
  const auto copy = trace::from_values<trace::TensorCopy>(operands.values);
  if (copy.tensor_map >= launch.tensor_maps.size()) {
    throw InputError("{}: kernel {} uses tensor map {} at pc {:#06x}, but has {}", launch.kernel.origin,
                     launch.kernel.id, copy.tensor_map, warp.operation->pc, launch.tensor_maps.size());
  }
  if (warp.operation->multicasts && copy.multicast == 0) return;
  const trace::TensorMap& map = launch.tensor_maps[copy.tensor_map];
  const std::int32_t bytes = checked_copy_size(map.bytes_of(copy), warp);
  const std::int64_t rows_outside = append_tile(map, copy, tma_.lines());
  if (warp.operation->type == RequestType::bulk_read) tma_.append_zeros(rows_outside);
  start(warp, copy.map_address, {.mbarrier = SharedAddress(copy.mbarrier), .bytes = bytes}, copy.multicast);
}

void AsyncCopies::copy_bulk(const Warp& warp, const Operands& operands) {
  const auto copy = trace::from_values<trace::BulkCopy>(operands.values);
  const std::int32_t bytes = checked_copy_size(copy.bytes, warp);
  if (warp.operation->multicasts && copy.multicast == 0) return;
  const SharedAddress mbarrier(copy.mbarrier);
  if (warp.operation->space == isa::MemorySpace::shared) return copy_in_cluster(warp, mbarrier, bytes);
  append_range(modifies(warp.operation->type) ? copy.destination : copy.source, bytes, tma_.lines());
  start(warp, 0, {.mbarrier = mbarrier, .bytes = bytes}, copy.multicast);
}

void AsyncCopies::copy_listed(const Warp& warp, const Operands& operands) {
  const trace::ListedCopy copy(operands.values);
  const std::int32_t bytes = checked_copy_size(copy.bytes, warp);
  const SharedAddress mbarrier(copy.mbarrier);
  if (warp.operation->space == isa::MemorySpace::shared) return copy_in_cluster(warp, mbarrier, bytes);
  copy.for_each_range([this](Address first, std::int64_t size) { append_range(first, size, tma_.lines()); });
  start(warp, 0, {.mbarrier = mbarrier, .bytes = bytes}, copy.multicast);
}

void AsyncCopies::copy_in_cluster(const Warp& warp, SharedAddress mbarrier, std::int32_t bytes) {
  const Cycle sent =
      shared_memory_.send_to_cluster(bytes, sm_.now + sm_.settings.tma.start_latency, sm_.counts_of(warp));
  sync_.update_mbarrier(sm_.cta_of(warp), mbarrier.rank(), {{mbarrier, 0, -bytes}, bytes}, sent);
}

void AsyncCopies::start(const Warp& warp, Address descriptor, TmaUnit::Delivery delivery, std::uint64_t multicast) {
  const RequestType type = warp.operation->type;
  if (modifies(type)) shared_memory_.share_banks(delivery.bytes, sm_.now, sm_.counts_of(warp));
  delivery.cta = sm_.cta_of(warp).handle;
  delivery.is_paired = warp.operation->is_paired;
  delivery.multicast = static_cast<std::uint16_t>(multicast);
  submit(warp, {.type = type, .descriptor = descriptor, .delivery = delivery});
}

void AsyncCopies::submit(const Warp& warp, TmaUnit::Job job) {
  job.kernel = warp.launch->slot;
  job.origin = sm_.origin_of(warp);
  job.runs_ahead = warp.operation->reliefs.runs_ahead;
  // Tensor maps are parameters as a rule, which the launch has brought into L2.
  job.descriptor_line = line_of(warp.launch->constants + job.descriptor % warp.launch->program.parameter_bytes());
  tma_.submit(job, sm_.now, *sm_.statistics);
  deliver();
}

void AsyncCopies::receive(const Packet& reply) {
  if (reply.type == RequestType::bulk_read)
    shared_memory_.share_banks(count_of(reply.sectors) * sector_bytes, sm_.now, (*sm_.statistics)[reply.kernel]);
  tma_.receive(reply, sm_.now, *sm_.statistics);
  deliver();
}

/// A multicast is read once, by the CTA that asked for it, and passed on to the others.
void AsyncCopies::deliver() {
  for (const TmaUnit::Delivery& load : tma_.delivered) {
    Cta* const cta = sm_.resident(load.cta);
    if (cta == nullptr) continue;
    const RemoteUpdate update{
        {.barrier = load.mbarrier, .bytes = -load.bytes, .waited_for_flash = load.waited_for_flash}, load.bytes};
    if (load.is_paired) {
      deliver_to_pairs(*cta, load, update.update);
      continue;
    }
    if (load.multicast == 0) sync_.update_mbarrier(*cta, load.mbarrier.rank(), update, load.at);
    for (const int rank : SetBits(load.multicast)) sync_.update_mbarrier(*cta, rank, update, load.at);
  }
  tma_.delivered.clear();
}

void AsyncCopies::deliver_to_pairs(Cta& cta, const TmaUnit::Delivery& load, const MbarrierUpdate& update) {
  for (const int rank : SetBits(load.multicast == 0 ? 1U << cta.rank : load.multicast)) {
    const int listener = (rank & ~1) | (load.mbarrier.rank() & 1);
    if (rank != cta.rank) sync_.update_mbarrier(cta, rank, {.data_bytes = load.bytes}, load.at);
    sync_.update_mbarrier(cta, listener, {update}, load.at);
  }
}

void AsyncCopies::store_remotely(const Warp& warp, trace::LaneMask mask, const Operands& operands) {
  const int bytes = warp.operation->access_bytes;
  const int lanes = std::popcount(mask);
  const Cycle sent =
      shared_memory_.send_to_cluster(bytes * lanes, sm_.now + sm_.settings.sync.mbarrier_latency, sm_.counts_of(warp));
  for (int n = 0; n < lanes; ++n) {
    const SharedAddress mbarrier(trace::LaneValues{operands.values}[n]);
    sync_.update_mbarrier(sm_.cta_of(warp), mbarrier.rank(), {{mbarrier, 0, -bytes}, bytes}, sent);
  }
}

}  // namespace warpstack::gpu
