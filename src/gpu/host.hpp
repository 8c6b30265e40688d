#pragma once

#include <map>
#include <memory>
#include <optional>

#include "gpu/dispatch/command_order.hpp"
#include "gpu/dispatch/sm_shares.hpp"
#include "gpu/gpu.hpp"
#include "gpu/node/rank.hpp"
#include "gpu/options.hpp"
#include "gpu/tier/flash_tier.hpp"
#include "gpu/tier/host_memory.hpp"
#include "trace/set_up.hpp"

namespace warpstack::gpu {

/// Plays the part of the host for one GPU: it starts the commands of that GPU's trace, and reports their ends.
class Host {
 public:
  /// What the hosts of a run have in common.
  struct Run {
    const Settings& settings;
    const Options& options;
    std::shared_ptr<Workers> workers;
    Node& node;
    /// Called between windows.
    std::function<void()> on_pause;
  };

  /// All must outlive it. `positions` are as for `Rank`.
  Host(const trace::Trace& trace, std::span<const std::size_t> positions, int gpu, const Run& run,
       ReplayObserver observer);

  /// Runs until all is done, or until it has to hear from other GPUs first. Returns when it next has something to do.
  Time advance();
  [[nodiscard]] bool is_done() const { return is_done_; }
  /// For when no GPU has anything to do. Returns whether this one could give up some wait.
  bool unblock() { return !is_done_ && system_.unblock(); }
  [[noreturn]] void report_deadlock() const { system_.report_deadlock(); }
  [[nodiscard]] const Rank& rank() const { return rank_; }
  /// Once all hosts are done.
  void end_run(std::uint32_t device);

  void serialize(Archive& archive);

 private:
  struct Running {
    std::unique_ptr<Launch> launch;
    Time start{};
    /// The counts so far at the end of each interval of the timeline.
    std::vector<Counts> samples;
    /// Of a collective: how long it waited for other ranks.
    Time waited{};
  };

  void build_gpu();
  void run_cold();
  void start_cold(std::size_t command);
  void preload_copies_before(std::size_t command);
  void preload(const trace::Command& command);

  [[nodiscard]] std::optional<std::size_t> next_command();
  /// Returns whether all commands have ended.
  bool run_warm();
  [[nodiscard]] bool is_busy() const { return !running_.empty() || running_copies_ > 0 || !rank_.is_idle(); }
  [[nodiscard]] bool is_timed(std::size_t command) const;
  void start(std::size_t command);
  void pass(std::size_t command);
  void start_copy(std::size_t command);
  Launch& start_kernel(std::size_t command);
  void start_flows(const Launch& launch);
  [[nodiscard]] std::unique_ptr<Launch> open_launch(std::size_t command);
  void follow_memory_until(std::size_t command);
  [[nodiscard]] bool is_in_flash(Address first, std::uint64_t bytes) const;

  [[nodiscard]] trace::Kernel kernel_near(std::size_t command) const;
  [[nodiscard]] bool is_in_graph(const trace::Kernel& kernel) const;
  [[nodiscard]] Time delay_before(const trace::Kernel& kernel) const;
  [[nodiscard]] Time launch_delay(const Launch& launch) const;

  /// There is none at the horizon, nor at a limit of the run, where all kernels that run are cut off.
  std::optional<Gpu::Interruption> run_until_interrupted();
  bool is_at_limit(Time now);
  void on_heartbeat(Time now);
  void handle(const KernelEnd& end);
  void handle(const CopyEnd& end);
  void handle(const Released& released);
  void end_command(std::size_t command);
  void finish(const KernelEnd& end);
  void write_back_if_done(KernelSlot slot);

  void sample_until(Time now, Running& kernel) const;
  [[nodiscard]] std::vector<Counts> timeline_of(Running& kernel, const KernelRun& run) const;
  void report_progress() const;

  const trace::Trace& trace_;
  const Run& run_;
  const Settings& settings_ = run_.settings;
  const Options& options_ = run_.options;
  Settings chip_;
  ReplayObserver observer_;
  LimitWatch limits_{options_.limits};
  System system_{run_.workers};
  CommandOrder order_{trace_.commands()};
  trace::SetUp set_up_{trace_.commands()};
  SmShares shares_{trace_.commands(), trace_.devices().empty() ? 0 : trace_.devices().front().sms, settings_};
  HostMemory host_{trace_.commands(), settings_};
  bool uses_host_ = host_.is_used() && !options_.host_memory_in_hbm;
  Rank rank_;
  std::vector<std::size_t> kernel_commands_;
  /// Kernels, and the copies and collectives that take time.
  std::int64_t timed_commands_ = 0;
  std::int64_t ended_commands_ = 0;
  int running_copies_ = 0;
  std::size_t cold_command_ = 0;
  bool is_done_ = false;
  std::unique_ptr<FlashTier> flash_;
  std::optional<Gpu> gpu_;
  std::map<KernelSlot, Running> running_;
  std::map<std::string, std::size_t> functions_;
  std::int64_t launches_ = 0;
  std::int64_t issued_ = 0;
  std::int64_t beats_ = 0;
  Time gpu_built_at_{};
  /// On the GPU's own clock.
  Time now_{};
};

}  // namespace warpstack::gpu
