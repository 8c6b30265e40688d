#pragma once

#include <array>
#include <functional>
#include <memory>

#include "gpu/cache/line_allocator.hpp"
#include "gpu/cache/mshr_file.hpp"
#include "gpu/cache/tag_array.hpp"
#include "gpu/common/statistics.hpp"
#include "gpu/load_store/coalescer.hpp"
#include "gpu/load_store/load_tracker.hpp"
#include "gpu/noc/sm_port.hpp"

namespace warpstack::gpu {

/// The sectored, write-through data cache of one SM, with the credits that bound what the SM has in flight.
class L1Cache {
 public:
  /// What all lines of one instruction have in common.
  struct Request {
    RequestType type = RequestType::read;
    bool local = false;
    bool floating = false;
    KernelSlot kernel = 0;
    /// The `LoadTracker` entry to tell when data arrives.
    PoolIndex load = no_index;
    Origin origin;
  };

  L1Cache(const L1Settings& settings, SmPort& port, LoadTracker& loads, int sm);

  /// Gives the cache what shared memory leaves, and empties it unless the machine keeps it between kernels.
  void begin_kernel(std::int64_t carveout_bytes);
  void invalidate() { tags_.reset(bytes_); }

  /// What becomes of an instruction's request type on a machine whose accesses bypass L1.
  [[nodiscard]] RequestType route(RequestType type, bool local) const {
    return type == RequestType::read && is_bypassed(local) ? RequestType::uncached_read : type;
  }

  /// `part` counts the lines of the instruction. Returns false, and does nothing, while it lacks a credit or an MSHR.
  bool access(const Request& request, const LineAccess& access, int part, Cycle now, Counts& counts);
  void receive(const Packet& reply, Cycle now);

  /// If set, hears of each access, and whether it hit.
  std::function<void(const CacheAccess& access, bool is_hit, KernelSlot kernel, Cycle at)> on_access;

  /// Asks the host for what `access` will touch.
  void prefetch(LineAddress line) const {
    const CacheSet set = tags_.set_of(line);
    set.prefetch_groups();
    warpstack::prefetch(&set[0]);
  }
  /// Asks the host for what `receive` will touch. Stage 1 follows the pointers that stage 0 asked for.
  void prefetch(const Packet& reply, int stage) const {
    if (reply.type != RequestType::read) return;
    stage == 0 ? mshrs_.prefetch_mshr(reply.token) : mshrs_.prefetch_waiter(reply.token);
  }

  /// L2 has not yet acknowledged some write of the kernel.
  [[nodiscard]] bool is_writing(KernelSlot kernel) const { return writes_of_kernel_[kernel] > 0; }

  void serialize(auto& archive) {
    archive(bytes_, tags_, allocator_, *prefetcher_, mshrs_, waits_for_mshr_, most_reads_, read_credits_used_,
            reads_in_flight_, writes_in_flight_, recent_writes_, writes_of_kernel_);
  }

 private:
  struct RecentWrite {
    LineAddress line{};
    SectorMask sectors = 0;
    Cycle open_until = 0;
  };

  /// One line of one instruction on its way through the cache.
  struct Access {
    const Request& request;
    LineAccess line;
    std::uint8_t part;
    Cycle now;
    Counts& counts;
    bool is_prefetch = false;
  };

  [[nodiscard]] bool is_bypassed(bool local) const { return local ? bypasses_local_ : bypasses_global_; }
  [[nodiscard]] CacheAccess for_policies(const Access& access) const;
  [[nodiscard]] bool can_read() const;
  void count_in_flight(const Packet& packet, int change);
  [[nodiscard]] bool lacks_mshr(const LineAccess& access) const;
  CacheLine& line_for(const CacheSet& set, const Access& access);
  /// Forgets the sectors, apart from those that are on their way.
  void drop(const LineAccess& access);
  void read(const Access& access);
  void run_prefetcher(const Access& read, Prefetcher::Outcome outcome);
  void write(Access access);
  void bypass(const Access& access);
  void send(const Access& access, const LineAccess& line, PoolIndex token);

  const L1Settings& settings_;
  SmPort& port_;
  LoadTracker& loads_;
  std::uint16_t sm_;
  bool bypasses_global_ = settings_.bypass != "none";
  bool bypasses_local_ = settings_.bypass == "all";
  bool stores_allocate_ = settings_.write_policy == "allocate" && !bypasses_global_;
  bool stores_evict_ = settings_.write_policy == "evict";
  std::int64_t bytes_ = 0;
  TagArray tags_;
  LineAllocator allocator_;
  std::unique_ptr<Prefetcher> prefetcher_;
  bool prefetches_ = prefetcher_->is_active();
  MshrFile<PoolIndex> mshrs_;
  bool waits_for_mshr_ = false;
  int most_reads_ = 0;
  int read_credits_used_ = 0;
  int reads_in_flight_ = 0;
  int writes_in_flight_ = 0;
  std::array<RecentWrite, 8> recent_writes_{};
  std::array<int, kernel_slots> writes_of_kernel_{};
};

}  // namespace warpstack::gpu
