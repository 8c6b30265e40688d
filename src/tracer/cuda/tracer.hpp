#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>

#include "instrument/cuda/kernel_copy.hpp"
#include "instrument/cuda/listener.hpp"
#include "instrument/cuda/modules.hpp"
#include "tracer/record/log_reader.hpp"
#include "tracer/session/session.hpp"

namespace warpstack::tracer {

/// The listener that records traces. A traced launch returns only when its kernel has ended, and until then holds up
/// other threads' traced launches in its context. Nothing else waits for it, since its kernel may be waiting for
/// another GPU's.
class Tracer : public instrument::Listener {
 public:
  Tracer(const instrument::Driver& driver, instrument::Modules& modules, Labels& labels)
      : driver_(driver),
        modules_(modules),
        labels_(labels),
        session_(labels, std::bind_front(&instrument::Driver::describe_device, &driver)) {}

  /// Calls a member of the session, which takes one thread at a time.
  auto with_session(auto member, const auto&... arguments) {
    const std::lock_guard lock(mutex_);
    return (session_.*member)(arguments...);
  }
  void start(const std::filesystem::path& path, Selection selection, std::filesystem::path success_marker = {});
  Session::Totals stop();
  /// For a process that is exiting, perhaps in the middle of a launch.
  void stop_if_idle();

  bool listening() override { return started_; }
  std::unique_ptr<instrument::Substitute> launching(const instrument::Launch& launch) override;
  bool wants_graph(std::span<const std::string> kernels, bool has_collectives) override {
    return (has_collectives && with_session(&Session::in_window, true)) || with_session(&Session::choose_any, kernels);
  }
  instrument::Origin origin() override;
  void communicated(const instrument::CollectiveCall& call, instrument::Queue queue) override;
  void missed_collective(std::string_view reason) override { with_session(&Session::miss_collective, reason); }
  void copied(const trace::Copy& copy, instrument::Queue queue) override;
  void allocated(const trace::Allocation& allocation) override;
  void ordered(const instrument::OrderChange& change) override { with_session(&Session::change_order, change); }
  void host_waited(const instrument::OrderChange& change) override { ordered(change); }
  void waits_for_value() override { has_value_waits_ = true; }
  void profiling(bool on) override { with_session(&Session::set_profiling, on); }
  void warned(std::string_view problem) override { with_session(&Session::warn_once, problem); }
  void failed(std::string_view problem) override { with_session(&Session::report_error, problem); }

 private:
  class TracedLaunch;

  struct Instrumented {
    std::weak_ptr<const std::string> image;
    std::optional<Plan> plan;
    std::optional<instrument::KernelCopy> copy;
    /// Why there is no copy.
    std::string obstacle;
  };

  struct Context {
    /// Held for the whole of a traced launch, since they share the log.
    std::mutex mutex;
    std::optional<LogRings> log;
    /// A launch failed, and may have left anything in the log.
    bool log_is_dirty = true;
    /// Nothing until they have been tested.
    std::optional<bool> probes_are_sound;
    std::map<CUfunction, Instrumented> kernels;
  };

  Label label_of(const instrument::Launch& launch);
  static trace::Kernel describe(const instrument::Launch& launch, std::uint64_t id, Label label);
  void add_attributes(const instrument::Launch& launch, trace::Kernel& kernel) const;
  void prepare_log(Context& context, CUstream stream);
  Instrumented& instrument(Context& context, const instrument::Launch& launch);
  /// On a generation that no card of ours has run, a context's first probes go into a test kernel. Throws Failure if
  /// they do not work there.
  void require_sound_probes(Context& context, const isa::Generation& generation, CUstream stream);
  /// Throws Failure if the stream waits for something that only this thread can do.
  void wait_until_idle(CUstream stream) const;
  Context& current_context();

  const instrument::Driver& driver_;
  instrument::Modules& modules_;
  Labels& labels_;
  std::atomic<bool> started_ = false;
  std::atomic<bool> has_value_waits_ = false;
  /// Shared by the launches that are under way, which a recording must outlast.
  std::shared_timed_mutex recording_mutex_;
  /// For the two members below. It is never held while waiting for the GPU.
  std::mutex mutex_;
  Session session_;
  std::map<unsigned long long, Context> contexts_;
};

}  // namespace warpstack::tracer
