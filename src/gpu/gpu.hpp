#pragma once

#include <variant>
#include <vector>

#include "engine/component_group.hpp"
#include "engine/exchange.hpp"
#include "engine/system.hpp"
#include "gpu/cache/l2_prefetch_unit.hpp"
#include "gpu/cache/l2_slice.hpp"
#include "gpu/copy/copy_engines.hpp"
#include "gpu/dispatch/dispatcher.hpp"
#include "gpu/event_reporter.hpp"
#include "gpu/kernel_statistics.hpp"
#include "gpu/node/collective_unit.hpp"
#include "gpu/node/peer_memory.hpp"

namespace warpstack::gpu {

class CrossbarPort;
class Sm;

/// The components of a GPU and the wires between them. gpu.cpp has what the host and the dispatcher do, and window.cpp
/// the rest of a synchronisation window.
///
/// In each window the dispatcher, the copy engines, the collectives, the SMs, the crossbar's request side, the L2
/// slices, the memory tiers and the crossbar's reply side run in turn, each component alone to the window's end. A
/// message that goes back against that order takes at least one window to arrive, so the components of one step can run
/// on different threads.
class Gpu : public Device {
 public:
  /// What a GPU is connected to. All must outlive it.
  struct Connections {
    const ReplayObserver& replay;
    std::span<Observer* const> observers;
    HostLink& host;
    std::vector<MemoryTier*> tiers;
    /// The GPU's time starts at 0, and the observers' at this then.
    Time epoch{};
    /// Only if it works with other GPUs.
    CollectiveUnit* collectives = nullptr;
    PeerMemory* peers = nullptr;
  };

  /// It is part of `system` for as long as it lives.
  Gpu(System& system, const Settings& settings, Connections connections);
  ~Gpu() override;
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  /// Gives the launch its slot. It must live until `finish`.
  void start(Launch& launch, Time now, Time first_cta_at);
  /// Why the GPU has interrupted its system.
  using Interruption = std::variant<KernelEnd, CopyEnd, Released>;
  [[nodiscard]] const Interruption& interruption() const { return interruption_; }
  void start(const Transfer& transfer, Time launch_delay) { copies_.start(transfer, launch_delay); }
  Counts take_counts_of_copies() { return statistics_.take_counts_of_copies(); }
  /// Ends the waits of a dependent launch for the kernel before it.
  void release_dependent(Launch& launch, Time at);
  /// For a kernel that has ended, or that is cut off. Fills in its counts, and frees its slot.
  void finish(const Launch& launch, Time at, KernelRun& run);

  /// Of the kernels that still run.
  [[nodiscard]] std::int64_t ended_ctas() const { return dispatcher_.ended_ctas(); }
  [[nodiscard]] const KernelStatistics& statistics() const { return statistics_; }

  /// Leaves in L2 as much as fits of a copy's bytes from `first` to `end`. It takes no time.
  void preload(const trace::Copy& copy, std::uint64_t first, std::uint64_t end);
  /// Has L2 start with this much of somebody else's dirty data. Call it before anything runs.
  void leave_dirty(std::int64_t bytes) { dirty_lines_per_slice_ = bytes / line_bytes / slices_.size(); }
  /// The write-backs that L2 still owes to a tier, which count in that slot.
  std::vector<Packet> dirty_lines_of(const MemoryTier& tier, KernelSlot slot);

  /// Only during a heartbeat, and after the launches.
  void serialize(Archive& archive);

 private:
  /// A CTA on its way to an SM.
  struct Arrival {
    Placement placement;
    trace::TracedCta traced;
    CtaHandle handle;
  };

  [[nodiscard]] Time lookahead() const override;
  Time next_event() override;
  bool dispatch(Time start, Time end) override;
  void run_window(Time end) override;
  bool unblock() override;
  [[nodiscard]] std::vector<std::string> describe_blocked() const override;

  std::unique_ptr<L2Slice> build_slice(int id);
  bool run_copies(Time end);
  bool run_collectives(Time end);
  [[nodiscard]] bool runs_kernels() const;
  void prefetch_code(const Launch& launch, Time at);
  void place_ctas(Time now);
  void join_clusters();
  void wake_pollers(Time at);
  void follow_spread(Time now);
  void stretch_latencies();

  template <class Component, class Collect, class Run>
  void run_step(ComponentGroup<Component>& components, int together, Collect collect, Run run);
  void run_sms();
  void deliver_messages_of(int sm);
  void run_requests();
  void run_slices();
  void read_slice_logs();
  void run_tiers();
  void run_replies();
  void to_sm(const Packet& packet);
  void to_crossbar(const Packet& packet);
  void to_slice(const Packet& packet);
  void to_engine(const Packet& reply);

  System& system_;
  const Settings& machine_;
  /// The machine, with memory latencies that follow the speed of the SMs.
  Settings settings_ = machine_;
  std::vector<MemoryTier*> tiers_;
  CollectiveUnit* collectives_;
  PeerMemory* peers_;
  Topology topology_;
  SmClock sm_clock_;
  KernelStatistics statistics_;
  EventReporter events_;
  Dispatcher dispatcher_;
  CopyEngines copies_;
  L2PrefetchUnit l2_prefetcher_;
  ComponentGroup<Sm> sms_;
  ComponentGroup<CrossbarPort> crossbar_;
  ComponentGroup<L2Slice> slices_;
  Exchange<Packet> from_sms_;
  Exchange<Packet> to_slices_;
  Exchange<Packet> from_slices_;
  Exchange<Packet> to_tiers_;
  Exchange<Packet> to_engines_;
  std::vector<std::uint8_t> has_messages_;
  std::vector<Arrival> arrivals_;
  std::vector<Launch*> running_;
  /// SMs whose spin waits may have ended.
  std::vector<int> pollers_;
  Interruption interruption_;
  /// Takes what policies count outside any kernel.
  Counts uncharged_;
  std::int64_t dirty_lines_per_slice_ = 0;
  Time window_end_{};
  /// All threads work on this window.
  bool is_shared_ = false;
  KernelSlot next_slot_ = 0;
};

}  // namespace warpstack::gpu
