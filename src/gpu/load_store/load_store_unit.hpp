#pragma once

#include <array>

#include "base/fifo.hpp"
#include "gpu/common/statistics.hpp"
#include "gpu/dispatch/launch.hpp"
#include "gpu/load_store/l1_cache.hpp"

namespace warpstack::gpu {

/// The in-order pipeline that an SM's shared-memory accesses, shuffles and L1 accesses all pass through.
///
/// It works ahead of the SM's clock: an instruction is timed as soon as it is issued, unless L1 is out of credits or
/// MSHRs.
class LoadStoreUnit {
 public:
  /// One warp's execution of a memory instruction.
  struct Issued {
    const Operation& operation;
    const Launch& launch;
    int warp;
    int sub_core;
    /// The lanes that access memory. None may, if an async copy only fills in zeros.
    trace::LaneMask mask;
    const trace::LaneAddresses& addresses;
    /// That of its CTA in the cluster.
    int rank;
    /// Those with which an async copy writes shared memory.
    int copy_passes = 0;
  };

  LoadStoreUnit(const Settings& settings, SmPort& port, int sm);

  void issue(const Issued& issued, Cycle now, Statistics& statistics);
  void receive(const Packet& reply, Cycle now, Statistics& statistics);
  /// Takes the shared-memory banks for a copy. That slows instructions of this pipeline and warpgroup MMAs alike.
  void share_banks(int bytes, Cycle now, Counts& counts);
  /// A warpgroup MMA reads its operands ahead of this pipeline's instructions. Returns when it is done, which is after
  /// `duration` unless the banks hold it up.
  Cycle read_matrices(int passes, Cycle from, Cycle duration, Counts& counts);
  /// Returns when the last byte has left for another SM, or has come from one.
  Cycle send_to_cluster(int bytes, Cycle from, Counts& counts);

  /// When the sub-core's queue has room; `never` while that depends on a reply.
  [[nodiscard]] Cycle room_at(int sub_core) const;
  [[nodiscard]] std::size_t stalled_instructions() const { return queue_.size(); }

  L1Cache& l1() { return l1_; }
  /// Every instruction ends up here: a load with its data, and a store when its registers have been read.
  std::vector<Completion>& completions() { return loads_.completions; }

  void serialize(auto& archive) {
    archive(loads_, l1_, queue_, lines_, cluster_link_, free_at_, matrices_read_at_, mmas_end_, share_left_by_mmas_,
            owed_passes_, departures_);
  }

 private:
  struct Entry {
    const Operation* operation = nullptr;
    L1Cache::Request request;
    std::uint16_t passes = 0;
    /// Of an access to another CTA's shared memory.
    std::uint16_t remote_bytes = 0;
    /// Its lines at the front of `lines_`, and how many of them L1 has taken.
    std::uint8_t lines = 0;
    std::uint8_t lines_done = 0;
    std::uint8_t sub_core = 0;
    bool uses_l1 = false;
    /// An async copy that bypasses L1 writes as TMA does, and not in the passes that MMAs leave.
    bool waits_for_mmas = true;

    void serialize(auto& archive) {
      archive(operation, request, passes, remote_bytes, lines, lines_done, sub_core, uses_l1, waits_for_mmas);
    }
  };

  /// When each of a sub-core's latest instructions left the queue.
  struct Departures {
    std::int64_t entered = 0;
    std::int64_t left = 0;
    std::array<Cycle, 64> at{};
  };

  void pass_through_banks(const Issued& issued, Entry& entry, Statistics& statistics) const;
  void split_into_lines(const Issued& issued, isa::MemorySpace space, Entry& entry, CodeProfile& profile);
  void split_atomic(const Issued& issued, LineAccesses& accesses, CodeProfile& profile) const;
  void add_copy_passes(int passes, Entry& entry, Counts& counts) const;
  void advance(Cycle now, Statistics& statistics);
  /// Returns false if L1 could not take all the lines.
  bool present_lines(Entry& entry, Counts& counts);
  void finish(const Entry& entry, Counts& counts);
  /// An instruction gets the passes that warpgroup MMAs leave.
  [[nodiscard]] Cycle after_passes(Cycle from, int passes) const;

  const Settings& settings_;
  SmPort& port_;
  Address stacks_;
  LoadTracker loads_;
  L1Cache l1_;
  Fifo<Entry> queue_;
  Fifo<LineAccess> lines_;
  Link cluster_link_;
  Cycle free_at_ = 0;
  Cycle matrices_read_at_ = 0;
  Cycle mmas_end_ = 0;
  double share_left_by_mmas_ = 1;
  /// What copies have taken of a pass so far.
  double owed_passes_ = 0;
  std::array<Departures, most_sub_cores> departures_{};
};

}  // namespace warpstack::gpu
